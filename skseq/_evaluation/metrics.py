"""Apply a metric to forecasts, leaving out missing targets."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .._arrays import enumerate_segments
from .._data.panel import iterate_groups
from .._parameters import COUNT, check_parameter
from .._typing import Floats, Ints

Metric: TypeAlias = Callable[[Floats, Floats], float] | str

METRIC_NAMES = ("mse", "rmse", "mae", "mase", "smape", "quantile_loss")
SCALED_METRICS = ("mase", "quantile_loss")
DECILES = np.arange(1, 10) / 10
# The poor forecast in is_greater_better is the reversed target times this factor, plus a bias.
_POOR_FORECAST_FACTOR = 1.5


class Forecasts(NamedTuple):
    """The forecasts from the origins of some series, ordered by series."""

    actual: Floats  # (origins, n_steps, outputs), with NaN for a missing target
    forecast: Floats  # likewise
    series_ids: Ints  # (origins,): positions in ``histories``
    histories: list[Floats]  # the (rows, outputs) targets before each series' first origin
    season_lengths: Ints  # (series,): the default period of MASE
    quantiles: Floats  # (origins, n_steps, outputs, levels)
    levels: Floats  # of the quantiles; there may be none


def check_metric(metric: Metric, season_length: int | None) -> None:
    """Raise ``ValueError`` unless ``metric`` is callable or is one of ``METRIC_NAMES``."""
    if not callable(metric) and not (isinstance(metric, str) and metric in METRIC_NAMES):
        raise ValueError(
            f"metric must be a function such as mean_absolute_error, or one of {METRIC_NAMES}; "
            f"got {metric!r}."
        )
    check_parameter("season_length", season_length, None, COUNT)


def _average_by_group(values: Floats, groups: Ints, group_count: int) -> Floats:
    """Return the (groups, columns) means of (rows, columns) values, ignoring NaN."""
    means = np.full((group_count, values.shape[1]), np.nan)
    for column, mean in zip(values.T, means.T, strict=True):
        is_known = ~np.isnan(column)
        counts = np.bincount(groups[is_known], minlength=group_count)
        sums = np.bincount(groups[is_known], column[is_known], group_count)
        np.divide(sums, counts, out=mean, where=counts > 0)
    return means


def _compute_naive_scales(histories: list[Floats], periods: Ints) -> Floats:
    """Return the (series, outputs) mean absolute seasonal differences, and NaN in place of 0.

    A history with no two values one period apart uses the differences of consecutive rows.
    """
    lengths = np.array([len(history) for history in histories])
    values = np.concatenate(histories)
    series_ids = np.arange(len(lengths)).repeat(lengths)
    positions = enumerate_segments(lengths)

    def average_differences(lags: Ints) -> Floats:
        rows = np.flatnonzero(positions >= lags[series_ids])
        differences = np.abs(values[rows] - values[rows - lags[series_ids[rows]]])
        return _average_by_group(differences, series_ids[rows], len(lengths))

    scales = average_differences(periods)
    if np.isnan(scales).any():
        scales = np.where(np.isnan(scales), average_differences(np.ones_like(periods)), scales)
    return np.where(scales > 0, scales, np.nan)


def _apply_function(function: Callable[..., float], actual: Floats, forecast: Floats) -> float:
    """Return the mean of a metric over those columns of (rows, outputs) that have a target."""
    scores = [
        function(y_true[is_known], y_pred[is_known])
        for y_true, y_pred, is_known in zip(actual.T, forecast.T, ~np.isnan(actual.T), strict=True)
        if is_known.any()
    ]
    return float(np.mean(scores)) if scores else np.nan


def check_has_quantiles(results: Forecasts) -> None:
    """Raise ``ValueError`` if there are only point forecasts."""
    if len(results.levels) == 0:
        raise ValueError("This backtest has no quantiles. Call backtest with quantiles=.")


def _compute_quantile_losses(results: Forecasts) -> Floats:
    """Return twice the mean pinball loss of each value, which for a median is its error."""
    check_has_quantiles(results)
    errors = results.actual[..., None] - results.quantiles
    return 2 * np.maximum(results.levels * errors, (results.levels - 1) * errors).mean(axis=-1)


def compute_errors(
    metric: Metric, results: Forecasts, season_length: int | None, groups: Ints | int = 0
) -> Floats:
    """Compute a metric for each group of forecast values, and average it over the outputs.

    Parameters
    ----------
    metric : callable or str
        Takes the actual and the forecast values of one output, or is one of ``METRIC_NAMES``.
    results : Forecasts
        The values. Those whose ``actual`` is NaN are omitted.
    season_length : int or None
        The period of MASE, in place of ``results.season_lengths``.
    groups : int or ndarray of int, broadcastable to (origins, n_steps)
        The group of each value, from 0.

    Returns
    -------
    ndarray of shape (groups,)
        The metric, or NaN for a group with no value to score.
    """
    check_metric(metric, season_length)
    origin_count, n_steps, output_count = results.actual.shape
    group_ids = np.broadcast_to(groups, (origin_count, n_steps)).ravel()
    group_count = int(group_ids.max()) + 1
    actual = results.actual.reshape(-1, output_count)
    forecast = results.forecast.reshape(-1, output_count)
    if callable(metric):
        members = iterate_groups(group_ids, group_count)
        return np.array([_apply_function(metric, actual[rows], forecast[rows]) for rows in members])
    if (np.isnan(forecast) & ~np.isnan(actual)).any():
        raise ValueError(f"The forecast contains NaN, so metric={metric!r} is undefined.")
    losses = np.abs(actual - forecast)
    if metric == "quantile_loss":
        losses = _compute_quantile_losses(results).reshape(actual.shape)
    if metric in ("mse", "rmse"):
        losses = losses**2
    elif metric == "smape":
        losses = 200 * losses / np.where(losses == 0, 1, np.abs(actual) + np.abs(forecast))
    elif metric in SCALED_METRICS:  # average within each series first, so that all count equally
        series_count = len(results.histories)
        periods = results.season_lengths
        periods = periods if season_length is None else np.full(series_count, season_length)
        pairs = group_ids * series_count + results.series_ids.repeat(n_steps)
        pairs, pair_ids = np.unique(pairs, return_inverse=True)
        group_ids, series_ids = np.divmod(pairs, series_count)
        scales = _compute_naive_scales(results.histories, periods)
        losses = _average_by_group(losses, pair_ids, len(pairs)) / scales[series_ids]
    errors = _average_by_group(losses, group_ids, group_count)
    errors = np.sqrt(errors) if metric == "rmse" else errors
    return _average_by_group(errors.T, np.zeros(output_count, np.int64), 1)[0]


def is_greater_better(metric: Metric, results: Forecasts) -> bool:
    """Return whether a metric is greater for a perfect forecast than for a poor one."""
    if not callable(metric):
        return False
    actual = results.actual
    poor_forecast = _POOR_FORECAST_FACTOR * actual[::-1, ::-1] + np.nanstd(actual) + 1.0
    perfect_value, poor_value = (
        compute_errors(metric, results._replace(forecast=forecast), None)[0]
        for forecast in (actual, np.nan_to_num(poor_forecast, nan=1.0))
    )
    if not (perfect_value < poor_value or perfect_value > poor_value):
        raise ValueError(
            f"It is unclear whether the metric {getattr(metric, '__name__', metric)} is a score or "
            f"a loss: it gives {perfect_value} for a perfect forecast and {poor_value} for a poor "
            "one. Pass greater_is_better=True or False."
        )
    return bool(perfect_value > poor_value)
