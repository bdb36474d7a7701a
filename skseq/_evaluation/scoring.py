"""A scorer for multi-step forecasts, which can use the training rows as history."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import mean_squared_error

from .._data.containers import take_rows
from .._data.conversion import to_float_array
from .._data.dataset import Series
from .._data.panel_dataset import PanelDataset
from .._data.timestamps import convert_to_numbers
from .._model.fitted_model import FittedModel
from .._parameters import COUNT, FLAG, STEPS, check_parameter
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.steps import Steps
from .._pipeline.unwrapping import clone_for_refit, fit_before, unwrap_estimator
from .._regressors.base import get_training_rows
from .._typing import Data, Floats, Ints
from .metrics import (
    DECILES,
    SCALED_METRICS,
    Metric,
    check_metric,
    compute_errors,
    is_greater_better,
)
from .origins import concatenate_forecasts, evaluate_origins, locate_training_rows
from .panel_scoring import count_training_rows

# The fraction of a test fold that is used as warm-up, if the model starts from its initial state.
# It depends on the fold alone, so that all candidates are scored on the same rows.
_WARMUP_FRACTION = 0.6
_MAX_WARMUP_ERROR_RATIO = 1.3  # the squared error after a warm-up, over that with the full history
_NEGLIGIBLE_ERROR = 1e-4  # a squared error that is always accepted, as a fraction of the variance
_WARMUP_TEST_ORIGINS = 128  # the number of origins at which those two errors are compared
# To measure the transient of steps without a declared lookback, 1 / this of the rows is dropped.
_TRANSIENT_SHIFT_DIVISOR = 10
_TRANSIENT_TOLERANCE = 1e-2  # the change that counts as a transient, relative to a feature's range
_CONTINUITY_TOLERANCE = 1e-6  # between X[0] and the last training y, relative to a column's range
_REFIT_TOLERANCE = 1e-9  # the relative difference below which two fits predict the same
_MAX_SEED_VARIATION_RATIO = 1.5  # between two fits, relative to the effect of another random_state


def _count_rows_since_training(forecaster: PipelineForecaster) -> int | None:
    """Return the number of rows between the last training row and the test fold.

    The result is None unless the index, or the last training y, shows that the fold follows the
    training rows.
    """
    model = forecaster.model
    training_rows = get_training_rows(forecaster.estimator.regressor)
    index = forecaster.dataset.series[0].X.index
    if model is None or len(training_rows.recent) == 0:
        return None
    if training_rows.end is not None and index.labels is not None:
        end = training_rows.end.to_end()
        labels = index.labels if index.times is None else index.times
        if labels.dtype.kind == end.label.dtype.kind and labels.is_monotonic_increasing:
            try:
                gap = int(end.locate_rows(labels[:1], "X")[0])
            except ValueError:  # the frequency or the index type differs
                return None
            if end.is_time or gap == 0:
                return gap if 0 <= gap <= index.row_count else None
    columns = model.columns
    if not columns.is_supervised:
        return None
    last_targets = training_rows.recent[-1:, columns.mapping.target_columns]
    if pairs := forecaster.feedback.pairs:
        y = forecaster.estimator.decode_targets(last_targets)[0]
        expected = np.array([match.slope * y[i] + match.offset for i, match in pairs.values()])
        values = forecaster.dataset.series[0].X.to_grid_values(np.array(list(pairs)))
    else:
        expected = columns.convert_to_inputs(last_targets)[0]
        values = forecaster.get_model_rows(0)[:, columns.replayed]
    tolerance = _CONTINUITY_TOLERANCE * (np.fmax.reduce(values) - np.fmin.reduce(values))
    return 0 if (np.abs(values[0] - expected) <= tolerance).all() else None


def _find_end_of_training(forecaster: PipelineForecaster) -> int | None:
    """Return the row after the last training row in the test fold, or None if it contains none."""
    matches = locate_training_rows(forecaster, np.diff(forecaster.dataset.offsets))
    return None if matches is None or len(matches) == 0 else int(matches[:, 2].max())


def _count_transient_rows(steps: Steps) -> int:
    """Count the leading rows of a fold whose features would change if earlier rows were given."""
    if steps.declaration.lookback is not None:
        return steps.declaration.lookback
    features = steps.features
    shift = max(len(features) // _TRANSIENT_SHIFT_DIVISOR, 1)
    if shift >= len(features) or np.isnan(features).all(axis=0).any():
        return len(features)
    shifted = steps.run_on(take_rows(steps.table, slice(shift, None))).features
    if shifted.shape[1] != features.shape[1]:
        return len(features)
    tolerance = _TRANSIENT_TOLERANCE * (np.fmax.reduce(features) - np.fmin.reduce(features))
    is_transient = np.abs(shifted - features[shift:]) > tolerance
    is_transient |= np.isnan(shifted) != np.isnan(features[shift:])
    return int(np.flatnonzero(is_transient.any(axis=1)).max(initial=-1)) + 1


def _is_warmup_sufficient(model: FittedModel, rows: Floats, warmup: int, n_steps: int) -> bool:
    """Return whether forecasts from ``warmup`` rows are about as accurate as from all rows.

    ``rows`` has shape (n_rows, n_columns), and contains the model's last training rows.
    """
    first_origin = max(warmup + 1, min(model.history_length, len(rows) // 2))
    if warmup >= model.history_length or first_origin > len(rows) - n_steps:
        return True
    origins = np.unique(
        np.linspace(first_origin, len(rows) - n_steps, _WARMUP_TEST_ORIGINS).astype(int)
    )
    targets = model.columns.mapping.target_columns
    windows = rows[origins[:, None] + np.arange(-warmup, n_steps)]
    actual = windows[:, warmup:, targets].copy()
    windows[:, warmup:, np.append(model.columns.replayed, targets)] = np.nan
    offsets = windows.shape[1] * np.arange(len(origins) + 1)
    predictions = model.replay_series(np.concatenate(windows), offsets)
    warmup_forecasts = predictions.reshape(*windows.shape[:2], -1)[:, warmup:]
    full_forecasts = model.forecast_from_origins(rows, origins, n_steps)
    warmup_error, full_error = (
        np.nansum(((forecasts - actual) / model.columns.mapping.scale[targets]) ** 2) / actual.size
        for forecasts in (warmup_forecasts, full_forecasts)
    )
    return bool(warmup_error <= _MAX_WARMUP_ERROR_RATIO * full_error + _NEGLIGIBLE_ERROR)


def _was_fitted_to_prefix(estimator: Any, forecaster: PipelineForecaster, row_counts: Ints) -> bool:
    """Return whether a non-skseq regressor was fitted to the first ``row_counts`` rows of a fold.

    It does not store its training rows, so a clone is fitted to that prefix. Their predictions must
    agree, up to the variation between random seeds.
    """
    dataset = forecaster.dataset
    X = dataset.take_before(row_counts)[0]

    def predict_after_refit(**parameters: Any) -> Floats:
        clone = clone_for_refit(estimator).set_params(**parameters)
        return to_float_array(fit_before(clone, dataset, row_counts).predict(X), "y")

    try:
        expected = predict_after_refit()
    except ValueError:  # too few rows to fit, or a frozen estimator
        return False
    distance = np.mean(np.abs(to_float_array(estimator.predict(X), "y") - expected))
    if distance <= _REFIT_TOLERANCE * np.mean(np.abs(expected)):
        return True
    seeds = {
        name: 1
        for name, value in clone_for_refit(estimator).get_params().items()
        if name.endswith("random_state") and not np.isscalar(value)
    }
    if not seeds:
        return False
    seed_variation = np.mean(np.abs(predict_after_refit(**seeds) - expected))
    return bool(distance <= _MAX_SEED_VARIATION_RATIO * seed_variation)


@dataclass(frozen=True)
class ReplayScorer:
    """The ``scoring=`` callable that :func:`make_replay_scorer` returns, with its parameters."""

    n_steps: int
    warmup: int | str
    metric: Metric
    greater_is_better: bool | str = "auto"
    season_length: int | None = None  # an earlier saved scorer lacks it, and reads this default

    def __call__(self, estimator: Any, X: Data, y: Data = None) -> float:
        """Return the metric of a backtest over a test fold, negated if it is a loss."""
        unwrapped = unwrap_estimator(estimator)
        forecaster = PipelineForecaster(unwrapped, unwrapped.read_dataset(X, y))
        dataset = forecaster.dataset
        lengths = np.diff(dataset.offsets)
        first_origins = self._choose_first_origins(estimator, forecaster)
        origin_counts = lengths - self.n_steps + 1 - first_origins
        if len(positions := np.flatnonzero(origin_counts > 0)) == 0:
            nearest = origin_counts.argmax()
            hint = ", with the regressor's id_column and time_column" * isinstance(
                dataset, PanelDataset
            )
            raise ValueError(
                f"n_steps={self.n_steps} after {first_origins[nearest]} rows of history needs a "
                f"test fold with a sequence of at least {first_origins[nearest] + self.n_steps} "
                f"rows; got {lengths[nearest]}. Use longer folds, or "
                f"cv=RollingOriginSplit(n_steps={self.n_steps}){hint}."
            )
        origins = {i: first_origins[i] + np.arange(origin_counts[i]) for i in positions.tolist()}
        levels = DECILES if self.metric == "quantile_loss" else np.empty(0)
        forecaster.history_lengths = first_origins
        parts = [
            [result] for _, result in evaluate_origins(forecaster, origins, self.n_steps, levels)
        ]
        results = concatenate_forecasts(parts, dataset.get_season_lengths()[positions], levels)
        value = float(compute_errors(self.metric, results, self.season_length)[0])
        is_score = self.greater_is_better
        if is_score == "auto":
            is_score = not np.isnan(value) and is_greater_better(self.metric, results)
        return value if is_score else -value

    def _choose_first_origins(self, estimator: Any, forecaster: PipelineForecaster) -> Ints:
        """Return the first grid row to score in each series, or its length to skip it."""
        dataset = forecaster.dataset
        lengths = np.diff(dataset.offsets)
        if self.warmup != "auto":
            return np.full(len(lengths), int(self.warmup))
        warmups = np.minimum((_WARMUP_FRACTION * lengths).astype(np.int64), lengths - self.n_steps)
        warmups = np.maximum(warmups, 1)
        if dataset.is_collection:  # whole series, which have no earlier rows
            return warmups
        counts = None
        if isinstance(dataset, PanelDataset):
            counts = self._count_panel_training_rows(estimator, forecaster, dataset)
        if counts is not None:
            return np.where(counts > 0, counts, lengths)
        if len(lengths) > 1 or not self._can_follow_training_rows(forecaster):
            return warmups
        series = dataset.series[0]
        return np.array([self._choose_first_origin(estimator, forecaster, series, int(warmups[0]))])

    @staticmethod
    def _can_follow_training_rows(forecaster: PipelineForecaster) -> bool:
        """Return whether a one-series fold has the key, if any, of the last training row."""
        dataset = forecaster.dataset
        if forecaster.model is None or not isinstance(dataset, PanelDataset):
            return True
        last_key = get_training_rows(forecaster.estimator.regressor).last_key
        return last_key in (None, dataset.panel.layout.get_key_texts(0))

    def _count_panel_training_rows(
        self, estimator: Any, forecaster: PipelineForecaster, dataset: PanelDataset
    ) -> Ints | None:
        """Return the grid rows of each series up to the end of training, if the fold has them."""
        if forecaster.model is not None:
            return count_training_rows(forecaster, dataset)
        times = convert_to_numbers(dataset.panel.get_common_times()[-self.n_steps :])
        counts = dataset.panel.count_rows_before(times[:1])[0]
        is_prefix = counts.any() and _was_fitted_to_prefix(estimator, forecaster, counts)
        return counts if is_prefix else None

    def _choose_first_origin(
        self, estimator: Any, forecaster: PipelineForecaster, series: Series, warmup: int
    ) -> int:
        """Return the first grid row to score in the only ``series`` of a fold.

        The first of these cases that applies decides:

        1. The fold contains training rows: scoring starts after them.
        2. The fold follows the training rows: these become its history, which modifies
           ``forecaster``. Only the transient of the Pipeline steps is skipped.
        3. The start of the fold is used as warm-up. Too short a warm-up raises ``ValueError``.
        """
        row_count = series.row_count
        last_origin = row_count - self.n_steps
        model = forecaster.model
        recent_rows = model and get_training_rows(forecaster.estimator.regressor).recent
        if recent_rows is None:
            given_rows = series.X.index.select_given(np.arange(row_count))
            split_row = int(given_rows[max(len(given_rows) - self.n_steps - 1, 0)]) + 1
            if 1 < split_row <= last_origin and _was_fitted_to_prefix(
                estimator, forecaster, np.array([split_row])
            ):
                return split_row
            gap = None
        elif (stop := _find_end_of_training(forecaster)) is not None:
            return stop if 0 < stop < row_count else warmup
        elif (gap := _count_rows_since_training(forecaster)) is not None:
            forecaster.continue_after(
                np.vstack([recent_rows, np.full((gap, recent_rows.shape[1]), np.nan)])
            )
            if self.metric in SCALED_METRICS:  # the scale needs rows, the same for all candidates
                return warmup
            if forecaster.feedback.is_direct:
                return 0
        transient_count = _count_transient_rows(forecaster.get_steps(0))
        is_warmed_up = transient_count < warmup
        if model is None or recent_rows is None or gap is not None:
            if self.metric != "quantile_loss":  # whose distribution is learned from the warm-up
                warmup = min(transient_count + 1, warmup)
        elif is_warmed_up:
            is_warmed_up = _is_warmup_sufficient(
                model, recent_rows, warmup - transient_count, self.n_steps
            )
        if warmup <= last_origin and not is_warmed_up:
            raise ValueError(
                f"The test fold has {row_count} rows, and {warmup} of them are too few to warm up "
                "this model, so its score would be that of a cold start. Use "
                f"cv=RollingOriginSplit(n_steps={self.n_steps}), whose folds include their "
                "history, or longer folds."
            )
        return warmup


def make_replay_scorer(
    n_steps: int,
    *,
    warmup: int | str = "auto",
    metric: Metric = mean_squared_error,
    greater_is_better: bool | str = "auto",
    season_length: int | None = None,
) -> ReplayScorer:
    """Make a ``scoring=`` callable that evaluates multi-step forecasts.

    Use it to compare values of ``K``, which one-step errors do not distinguish well.

    Parameters
    ----------
    n_steps : int
        The length of each forecast.
    warmup : int or "auto", default="auto"
        The number of rows of the test fold before the first origin, which the model reads from its
        initial state. "auto" scores the rows after the training rows, if the fold includes those or
        if its index or y shows that it follows them. Otherwise it warms up on 60% of the fold, and
        raises ``ValueError`` if that is too few rows.
    metric : callable or str, default=mean_squared_error
        A callable takes the actual and the forecast values. The names are as in
        :meth:`Backtest.error`, and "quantile_loss" scores the nine deciles.
    greater_is_better : bool or "auto", default="auto"
        Whether the metric is a score, such as ``r2_score``, and not a loss. "auto" compares its
        values for a perfect forecast and a poor one.
    season_length : int, optional
        The period of "mase" and "quantile_loss", the same for all candidates. The default is the
        shortest natural period of the time index, such as 12 for monthly data, or else 1.

    Returns
    -------
    ReplayScorer
        ``scorer(estimator, X, y=None)`` is the metric of a backtest from every row after the
        warm-up, pooled over the sequences that are long enough, and negated if it is a loss.
    """
    check_parameter("n_steps", n_steps, STEPS)
    check_parameter("warmup", warmup, "auto", COUNT)
    check_parameter("greater_is_better", greater_is_better, "auto", *FLAG)
    check_metric(metric, season_length)
    return ReplayScorer(
        int(n_steps),
        warmup if warmup == "auto" else int(warmup),
        metric,
        greater_is_better,
        None if season_length is None else int(season_length),
    )
