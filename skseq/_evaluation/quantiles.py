"""Probabilistic forecasts: quantiles, intervals and sample paths."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._data.future import check_horizon
from .._data.horizon import Horizon
from .._kernels.volatility import DESCRIPTION_SIZE
from .._parameters import (
    MAX_VALUES,
    Range,
    check_parameter,
    draw_seed,
    read_interval_levels,
    read_quantile_levels,
)
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.unwrapping import unwrap_estimator
from .._typing import Data, Floats, Ints
from .uncertainty import Evaluation, ForecastUncertainty, make_quantile_evaluation


class Interval(NamedTuple):
    """The lower and upper bounds of a prediction interval, each in the format of the forecast."""

    lower: Data
    upper: Data


def _evaluate_forecasts(
    estimator: Any, X: Data, y: Data, n_steps: int, exog: Data, count: int, evaluate: Evaluation
) -> tuple[Floats, Horizon, Ints]:
    """Return the (count, future rows, outputs) results, their rows, and the replayed columns."""
    unwrapped = unwrap_estimator(estimator)
    forecaster = PipelineForecaster(unwrapped, unwrapped.read_dataset(X, y))
    replayed = forecaster.feedback.replayed
    check_horizon(
        n_steps, max(count, DESCRIPTION_SIZE) * len(forecaster.dataset.series) * len(replayed)
    )
    horizon = forecaster.read_horizon(exog, n_steps)
    # A forecast spans more than n_steps grid rows if exog skips timestamps, such as a holiday.
    uncertainty = ForecastUncertainty(forecaster, int(np.diff(horizon.offsets).max()))
    return uncertainty.evaluate_ahead(horizon, evaluate), horizon, replayed


def forecast_quantiles(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    n_steps: int,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    exog: Data = None,
) -> Data:
    """Return quantiles of each value after the last row. They never cross.

    Parameters
    ----------
    estimator : fitted regressor, Pipeline, TransformedTargetRegressor or search
        The estimator, which is not modified. If it does not end in a skseq regressor, or was saved
        by skseq 0.1, three clones are fitted to parts of the history. Then, and after steps such as
        lags or wavelets, the distribution is learned from the history, which needs 10 rows.
    X : array-like, frame, or a list of those
        The history, in its raw columns.
    y : array-like, optional
        Its targets, if ``fit`` had them.
    n_steps : int
        The forecast horizon, in rows.
    quantiles : sequence of float, default=(0.1, 0.5, 0.9)
        Distinct levels, strictly between 0 and 1.
    exog : array-like, frame, or a list of those, optional
        As in :func:`forecast`.

    Returns
    -------
    ndarray, frame, or a list of those
        An array has the shape of :func:`forecast`, and a last axis of quantiles. A frame has its
        rows, and a column for each level. With several outputs, the columns are a MultiIndex of
        output and level, or are named like "sales_0.1" in polars and beside key columns.
    """
    levels = read_quantile_levels(quantiles)
    values, horizon, replayed = _evaluate_forecasts(
        estimator, X, y, n_steps, exog, len(levels), make_quantile_evaluation(levels)
    )
    return horizon.build_output(np.moveaxis(values, 0, -1), replayed, tuple(levels.tolist()))


def forecast_interval(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    n_steps: int,
    coverage: float = 0.9,
    exog: Data = None,
) -> Interval:
    """Return the central prediction interval of each value after the last row.

    Parameters
    ----------
    estimator, X, y, n_steps
        As in :func:`forecast_quantiles`.
    coverage : float, default=0.9
        The fraction of actual values that should fall within the interval.
    exog : array-like, frame, or a list of those, optional
        As in :func:`forecast`.

    Returns
    -------
    Interval
        A named tuple of ``lower`` and ``upper``, each in the format of the forecast. They are the
        quantiles at ``(1 - coverage) / 2`` and ``(1 + coverage) / 2``.
    """
    evaluate = make_quantile_evaluation(read_interval_levels("coverage", coverage))
    bounds, horizon, replayed = _evaluate_forecasts(estimator, X, y, n_steps, exog, 2, evaluate)
    return Interval(*(horizon.build_output(bound, replayed) for bound in bounds))


def forecast_samples(
    estimator: Any,
    X: Data,
    y: Data = None,
    *,
    n_steps: int,
    n_samples: int = 1000,
    exog: Data = None,
    random_state: Any = None,
) -> Floats | list[Floats]:
    """Draw paths after the last row, with the quantiles of :func:`forecast_quantiles`.

    The steps and outputs of a path are dependent, so a sum or a maximum over them has the right
    distribution. Different series are independent.

    Parameters
    ----------
    estimator, X, y, n_steps
        As in :func:`forecast_quantiles`.
    n_samples : int, default=1000
        The number of paths for each series.
    exog : array-like, frame, or a list of those, optional
        As in :func:`forecast`.
    random_state : int, RandomState or Generator, optional
        Makes the paths reproducible.

    Returns
    -------
    ndarray, or a list with one for each sequence of a list
        The paths, on the first axis. Each has the rows and the predicted columns of
        :func:`forecast`, in the same order.
    """
    check_parameter("n_samples", n_samples, Range(Integral, 1, MAX_VALUES))
    rng = np.random.default_rng(draw_seed(random_state))

    def draw_samples(distribution: Any, spreads: Any, _: Floats) -> Floats:
        return distribution.draw_samples(spreads, int(n_samples), rng)

    samples, horizon, replayed = _evaluate_forecasts(
        estimator, X, y, n_steps, exog, int(n_samples), draw_samples
    )
    return horizon.select_paths(samples, replayed)
