"""Rolling-origin evaluation (Tashman, 2000): forecasts paired with the actual values."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from .._data.containers import ContainerFormat
from .._data.dataset import Dataset
from .._data.panel_dataset import PanelDataset
from .._data.reader import InputSchema, read_dataset
from .._parameters import COUNT, FLAG, JOBS, STEPS, check_parameter, read_quantile_levels
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.unwrapping import (
    UnwrappedEstimator,
    accepts_many_series,
    clone_for_refit,
    find_key_columns,
    fit_before,
    unwrap_estimator,
)
from .._typing import Data, Floats, Ints
from .backtest_result import Backtest
from .origins import (
    SeriesForecasts,
    concatenate_forecasts,
    evaluate_origins,
    locate_training_rows,
)
from .schedule import build_schedule
from .scoring import ReplayScorer

_ReplayScorer = ReplayScorer  # searches that were saved in format 1 refer to this name


class _Fold(NamedTuple):
    """The forecasts of one fitted model."""

    results: dict[int, SeriesForecasts]  # by the position of the series
    container: ContainerFormat  # the format of the predicted columns


def _evaluate_fold(
    forecaster: PipelineForecaster,
    origins: dict[int, Ints],
    n_steps: int,
    levels: Floats,
    progress: Any = None,
) -> _Fold:
    """Forecast each series from its origins, and advance a progress bar if there is one."""
    results = {}
    for position, result in evaluate_origins(forecaster, origins, n_steps, levels):
        results[position] = result
        if progress is not None:
            progress.update(len(result.actual))
    container, _ = forecaster.dataset.series[0].describe_output(forecaster.feedback.replayed)
    return _Fold(results, container)


def _overlaps_training_rows(
    forecaster: PipelineForecaster, origins: dict[int, Ints], n_steps: int
) -> bool:
    """Return whether any scored row is a training row, or True if that cannot be determined."""
    scored_starts, scored_stops = np.zeros((2, len(forecaster.dataset.series)), np.int64)
    for position, rows in origins.items():
        scored_starts[position] = rows[0]
        scored_stops[position] = rows[-1] + n_steps
    matches = locate_training_rows(forecaster, scored_starts)
    if matches is None:
        return True
    positions, training_starts, training_stops = matches.T
    overlap_starts = np.maximum(training_starts, scored_starts[positions])
    return bool((overlap_starts < np.minimum(training_stops, scored_stops[positions])).any())


def _read_fold(
    unwrapped: UnwrappedEstimator, dataset: Dataset, inputs: tuple[Data, Data], stops: Ints
) -> tuple[Dataset, Ints]:
    """Read the first ``stops`` rows of each series; later ones may have an unknown category.

    A series with missing timestamps is not cut. The second result is the new position of each
    series, which is -1 if a long frame loses it.
    """
    if not isinstance(dataset, PanelDataset):
        if all(series.X.index.grid_rows is None for series in dataset.series):
            inputs = dataset.take_before(stops)
        return unwrapped.read_dataset(*inputs), np.arange(len(stops))
    lengths = dataset.panel.lengths
    has_gaps = np.add.reduceat(dataset.source_rows < 0, dataset.offsets[:-1]) > 0
    stops = np.where(has_gaps & (stops > 0), lengths, stops)
    fold = unwrapped.read_dataset(*dataset.take_before(stops))
    assert isinstance(fold, PanelDataset)
    keys = fold.panel.layout.keys
    positions = np.arange(1) if keys is None else keys.get_indexer(dataset.panel.layout.keys)
    if (fold.panel.lengths[positions] != stops)[stops > 0].any():
        raise ValueError(
            "The rows before start show another frequency than all of X. Choose a later start, or "
            "add the missing timestamps as rows of NaN."
        )
    return fold, positions


def _refit_and_evaluate(
    estimator: Any,
    dataset: Dataset,
    inputs: tuple[Data, Data],
    train_lengths: Ints,
    origins: dict[int, Ints],
    n_steps: int,
    levels: Floats,
) -> _Fold:
    """Fit a clone to the start of each series, and forecast from ``origins``.

    ``train_lengths`` has shape (n_series,), and counts grid rows.
    """
    unwrapped = unwrap_estimator(fit_before(estimator, dataset, train_lengths))
    stops = train_lengths.copy()
    for position, rows in origins.items():
        stops[position] = rows[-1] + n_steps
    fold_dataset, positions = _read_fold(unwrapped, dataset, inputs, stops)
    history_lengths = np.zeros(len(fold_dataset.series), np.int64)
    history_lengths[positions[positions >= 0]] = train_lengths[positions >= 0]
    forecaster = PipelineForecaster(unwrapped, fold_dataset, history_lengths)
    fold_origins = {int(positions[position]): rows for position, rows in origins.items()}
    results, container = _evaluate_fold(forecaster, fold_origins, n_steps, levels)
    return _Fold(dict(zip(origins, results.values(), strict=True)), container)


def _build_backtests(
    dataset: Dataset, origins: dict[int, Ints], folds: list[_Fold], levels: Floats, refitted: bool
) -> list[Backtest]:
    """Concatenate the folds: into one result for a long frame, and otherwise for each series."""
    container = folds[0].container
    for fold in folds:
        if fold.container != container:
            raise ValueError(
                f"One refit predicts the columns {container.column_names} and another "
                f"{fold.container.column_names}, as when a column is constant within each series "
                "before the first origin. Set replayed= to the columns to predict."
            )
    season_lengths = dataset.get_season_lengths()
    is_panel = isinstance(dataset, PanelDataset)
    backtests = []
    for group in [list(origins)] if is_panel else [[position] for position in origins]:
        parts = [[fold.results[i] for fold in folds if i in fold.results] for i in group]
        results = concatenate_forecasts(parts, season_lengths[group], levels)
        positions = np.array(group)
        rows = np.concatenate([origins[position] for position in group])
        panel = labels = None
        if isinstance(dataset, PanelDataset):
            panel = dataset.target_panel
            given_counts = np.append(0, np.cumsum(dataset.source_rows >= 0))
            starts = dataset.offsets[positions[results.series_ids]]
            given_rows = given_counts[starts + rows] - given_counts[starts]
        else:
            series = dataset.series[group[0]]
            labels = series.get_target_labels()
            given_rows = series.X.index.count_given_before(rows)
        outputs = 0 if container.is_flat else slice(None)
        actual = results.actual[..., outputs]
        forecast = results.forecast[..., outputs]
        backtests.append(
            Backtest(
                given_rows, actual, forecast, refitted, results, container, rows, labels, panel,
                positions,
            )
        )  # fmt: skip
    return backtests


def backtest(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    n_steps: int,
    start: Any,
    stride: int = 1,
    refit: bool | int | str = "auto",
    quantiles: Sequence[float] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Forecast from rolling origins, each given all earlier rows.

    Exogenous columns count as known in advance. Only origins with ``n_steps`` rows left are used.
    All series of a long frame have the same origin times, and each is skipped at those for which
    it has no earlier row or too few later ones.

    Parameters
    ----------
    estimator : regressor, Pipeline, TransformedTargetRegressor or fitted search
        The estimator, which is not modified. A search is refitted with its best parameters.
    X : array-like, frame, or a list of those
        The sequences, in their raw columns.
    y : array-like, optional
        Their targets, if ``fit`` takes them.
    n_steps : int
        The length of each forecast.
    start : int or time
        The first origin: a row, counted from the end if negative, or a time of the index. In a
        long frame it counts the time steps of the whole frame, so -n is n steps before the end of
        the series that ends last. If the times are integers, a positive ``start`` is a time.
    stride : int, default=1
        The time steps from one origin to the next.
    refit : "auto", bool or int, default="auto"
        "auto" uses the estimator as it is if no scored row was among its training rows. Otherwise
        it fits one clone to the rows before ``start``, as it also does if the estimator is
        unfitted, or if its training rows are unknown because it is not a skseq regressor. False
        uses the estimator as it is. True fits a clone at every origin, and an integer n at every
        n-th origin. Multiple sequences are refitted as one model, if every step accepts a list.
        A long frame always is, on the rows of all series before the time of the origin.
    quantiles : sequence of float, optional
        The levels of quantiles to forecast as well, as in :func:`forecast_quantiles`.
    n_jobs : int, optional
        The number of refits to run in parallel, with joblib.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Backtest, or a list with one for each sequence of a list
        ``origins``, ``actual`` and ``forecast``, with methods for errors and for a tidy frame.
    """
    check_parameter("n_steps", n_steps, STEPS)
    check_parameter("stride", stride, COUNT)
    check_parameter("refit", refit, "auto", *FLAG, COUNT)
    check_parameter("n_jobs", n_jobs, *JOBS)
    check_parameter("verbose", verbose, *FLAG, COUNT)
    levels = np.empty(0) if quantiles is None else read_quantile_levels(quantiles)
    unwrapped = None
    if refit == "auto" or not refit:
        try:
            unwrapped = unwrap_estimator(estimator)
        except NotFittedError:
            if not refit:
                raise
    if unwrapped is None:
        dataset = read_dataset(X, y, InputSchema(key_columns=find_key_columns(estimator)))
    else:
        dataset = unwrapped.read_dataset(X, y)
    schedule = build_schedule(dataset, start, n_steps, stride)
    origins = schedule.origins
    forecaster = None
    if unwrapped is not None and (unwrapped.is_native or not refit):
        forecaster = PipelineForecaster(unwrapped, dataset, schedule.count_training_rows(0))
        if refit and _overlaps_training_rows(forecaster, origins, n_steps):
            forecaster = None
    if forecaster is None and dataset.is_collection and not accepts_many_series(estimator):
        options = {"n_steps": n_steps, "start": start, "stride": stride, "n_jobs": n_jobs}
        options["quantiles"] = quantiles
        return [
            backtest(clone_for_refit(estimator), *series, refit=refit, verbose=verbose, **options)
            for series in zip(X, dataset.split_argument(y, "y"), strict=True)
        ]
    origin_count = sum(map(len, origins.values()))
    with (
        tqdm(total=origin_count, desc="backtest", unit=" origins")
        if verbose
        else nullcontext() as progress
    ):
        if forecaster is not None:
            folds = [_evaluate_fold(forecaster, origins, n_steps, levels, progress)]
        else:
            folds = []
            for fold in Parallel(n_jobs, return_as="generator" if verbose else "list")(
                delayed(_refit_and_evaluate)(estimator, dataset, (X, y), *split, n_steps, levels)
                for split in schedule.split_folds(None if refit == "auto" else int(refit))
            ):
                folds.append(fold)
                if progress is not None:
                    progress.update(sum(len(result.actual) for result in fold.results.values()))
    backtests = _build_backtests(dataset, origins, folds, levels, refitted=forecaster is None)
    return backtests if dataset.is_collection else backtests[0]
