"""Forecast from rolling origins, and locate a model's training rows in a dataset."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets
from .._data.containers import count_columns, describe_column, to_two_dimensions
from .._data.conversion import find_numeric_columns
from .._data.future import check_horizon
from .._data.leakage import MAX_CHECKED_OUTPUTS, find_filter_column, find_lag_column
from .._data.panel_dataset import PanelDataset
from .._data.training_rows import convert_to_seconds
from .._kernels.volatility import DESCRIPTION_SIZE
from .._parameters import MAX_VALUES
from .._pipeline.forecaster import PipelineForecaster
from .._regressors.base import get_training_rows
from .._typing import Floats, Ints
from .metrics import Forecasts
from .uncertainty import ForecastUncertainty, make_quantile_evaluation

_MAX_LEAKAGE_SERIES = 8  # the series of a long frame share columns, so only the longest are checked


def _check_target_leakage(forecaster: PipelineForecaster, position: int, n_steps: int) -> None:
    """Raise ``ValueError`` if an exogenous column leaks the target within the forecast horizon."""
    series = forecaster.dataset.series[position]
    if count_columns(series.X.data) == len(forecaster.feedback.replayed):
        return
    numeric_columns = find_numeric_columns(to_two_dimensions(series.X.data))
    columns = np.setdiff1d(
        numeric_columns, np.append(forecaster.feedback.replayed, forecaster.feedback.dropped)
    )
    if len(columns) == 0:
        return
    values = series.X.to_grid_values(columns)
    for target in forecaster.get_actual_values(position).T[:MAX_CHECKED_OUTPUTS]:
        for find_column, verb in (
            (find_lag_column, "repeats"),
            (find_filter_column, "is computed from"),
        ):
            leak = find_column(values, target)
            if leak is None:
                continue
            column_index, delay = leak
            if delay < n_steps:
                label = describe_column(series.X.container.column_names, int(columns[column_index]))
                raise ValueError(
                    f"X's {label} {verb} the target of {delay} row(s) earlier, so over "
                    f"n_steps={n_steps} it would reveal the future. Compute it in a Pipeline step, "
                    "or drop it: skseq's regressors compute lags internally."
                )


class SeriesForecasts(NamedTuple):
    """The forecasts from some origins of one series."""

    actual: Floats  # (origins, n_steps, outputs), with NaN for a missing target
    forecast: Floats  # likewise
    history: Floats  # the (rows, outputs) targets before the first origin
    quantiles: Floats  # (origins, n_steps, outputs, levels)


def _evaluate_jointly(
    forecaster: PipelineForecaster,
    uncertainty: ForecastUncertainty | None,
    origins: dict[int, Ints],
    n_steps: int,
    levels: Floats,
) -> Iterator[tuple[int, SeriesForecasts]]:
    """Do ``evaluate_origins`` in one run of the model, and yield views of its results."""
    positions = sorted(origins)
    counts = np.array([len(origins[position]) for position in positions])
    rows = np.concatenate([origins[position] for position in positions])
    rows = rows + forecaster.dataset.offsets[positions].repeat(counts)
    forecasts = forecaster.forecast_jointly(rows, n_steps)
    windows = forecaster.actual_values[rows[:, None] + np.arange(n_steps)]
    quantiles: Floats = np.empty((*forecasts.shape, 0))
    if uncertainty is not None:
        values = uncertainty.evaluate_jointly(rows, forecasts, make_quantile_evaluation(levels))
        quantiles = np.moveaxis(values, 0, -1).reshape(*forecasts.shape, -1)
    starts = dict(zip(positions, convert_lengths_to_offsets(counts).tolist(), strict=False))
    for position, series_origins in origins.items():
        part = slice(starts[position], starts[position] + len(series_origins))
        history = forecaster.get_actual_values(position)[: series_origins[0]]
        yield position, SeriesForecasts(windows[part], forecasts[part], history, quantiles[part])


def evaluate_origins(
    forecaster: PipelineForecaster, origins: dict[int, Ints], n_steps: int, levels: Floats
) -> Iterator[tuple[int, SeriesForecasts]]:
    """Forecast some series from each of their origins, after checking for target leakage.

    Parameters
    ----------
    forecaster : PipelineForecaster
        The estimator and the dataset.
    origins : dict of int to ndarray of int
        For the position of a series in the dataset: the grid row of the first value of each
        forecast, in increasing order.
    n_steps : int
        The forecast horizon.
    levels : ndarray
        The levels of the quantiles to forecast, which may be none.

    Yields
    ------
    position : int
        A key of ``origins``.
    forecasts : SeriesForecasts
        The result for that series.
    """
    checked = list(origins)
    if isinstance(dataset := forecaster.dataset, PanelDataset):
        lengths = dataset.panel.lengths
        checked = sorted(checked, key=lambda position: -lengths[position])[:_MAX_LEAKAGE_SERIES]
    for position in checked:
        _check_target_leakage(forecaster, position, n_steps)
    uncertainty = ForecastUncertainty(forecaster, n_steps) if len(levels) else None
    origin_count = sum(map(len, origins.values()))
    value_count = origin_count * n_steps * forecaster.actual_values.shape[1]
    value_count *= max(len(levels), DESCRIPTION_SIZE) if len(levels) else 1
    is_joint = forecaster.runs_jointly and (uncertainty is None or uncertainty.is_saved)
    if is_joint and len(origins) > 1 and value_count <= MAX_VALUES:
        yield from _evaluate_jointly(forecaster, uncertainty, origins, n_steps, levels)
        return
    for position, rows in origins.items():
        actual = forecaster.get_actual_values(position)
        forecasts = forecaster.forecast_from_origins(position, rows, n_steps)
        windows = actual[rows[:, None] + np.arange(n_steps)]
        quantiles: Floats = np.empty((*forecasts.shape, 0))
        if uncertainty is not None:
            check_horizon(n_steps, forecasts[:, 0].size * max(len(levels), DESCRIPTION_SIZE))
            values = uncertainty.evaluate_origins(
                position, rows, forecasts, make_quantile_evaluation(levels)
            )
            quantiles = np.moveaxis(values, 0, -1).reshape(*forecasts.shape, -1)
        yield position, SeriesForecasts(windows, forecasts, actual[: rows[0]], quantiles)


def concatenate_forecasts(
    parts: list[list[SeriesForecasts]], season_lengths: Ints, levels: Floats
) -> Forecasts:
    """Join results that are indexed by series and then by fold."""
    origin_counts = [sum(len(fold.actual) for fold in folds) for folds in parts]
    return Forecasts(
        np.concatenate([fold.actual for folds in parts for fold in folds]),
        np.concatenate([fold.forecast for folds in parts for fold in folds]),
        np.arange(len(parts)).repeat(origin_counts),
        [folds[0].history for folds in parts],
        season_lengths,
        np.concatenate([fold.quantiles for folds in parts for fold in folds]),
        levels,
    )


def match_training_values(forecaster: PipelineForecaster, history_lengths: Ints) -> Ints | None:
    """Find the training rows of a skseq model by value, as in ``locate_training_rows``."""
    fingerprint = get_training_rows(forecaster.estimator.regressor).fingerprint
    if forecaster.model is None or fingerprint is None:
        return None
    dataset = forecaster.dataset
    rows = forecaster.model_rows
    targets = forecaster.model.columns.select_standardized_targets(rows)
    return fingerprint.find_alignments(targets, dataset.offsets, history_lengths)


def locate_training_rows(forecaster: PipelineForecaster, history_lengths: Ints) -> Ints | None:
    """Find the model's training rows in the dataset of ``forecaster``.

    Rows are matched by timestamp if both have timestamps, and otherwise by value.

    Parameters
    ----------
    forecaster : PipelineForecaster
        The estimator and the dataset.
    history_lengths : ndarray of int, of shape (n_series,)
        The number of grid rows before the first origin of each series.

    Returns
    -------
    ndarray of shape (n_matches, 3), or None if the training rows are unknown
        The index of a series, and a start and a stop row on its grid, which may be out of range.
    """
    model = forecaster.model
    training_rows = model and get_training_rows(forecaster.estimator.regressor)
    if model is None or not training_rows or training_rows.fingerprint is None:
        return None
    dataset = forecaster.dataset
    if np.isnan(training_rows.time_span[0]):
        return match_training_values(forecaster, history_lengths)
    if isinstance(dataset, PanelDataset):
        starts = dataset.panel.count_rows_before(training_rows.time_span[:1])[0]
        stops = dataset.panel.count_rows_before(training_rows.time_span[1:], "right")[0]
        return np.column_stack([np.arange(len(starts)), starts, stops])[starts < stops]
    times = [convert_to_seconds(series.X.index.times) for series in dataset.series]
    if any(seconds is None for seconds in times):
        return match_training_values(forecaster, history_lengths)
    start_time, end_time = training_rows.time_span
    matches = []
    for position, (series, seconds) in enumerate(zip(dataset.series, times, strict=True)):
        grid_rows = series.X.index.select_given(np.arange(series.row_count))
        matched_rows = grid_rows[(seconds >= start_time) & (seconds <= end_time)]
        if len(matched_rows):
            matches.append([position, matched_rows[0], matched_rows[-1] + 1])
    return np.array(matches, dtype=np.int64).reshape(-1, 3)
