"""Score each value by its one-step error, with earlier spikes left out of the history."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import find_differences
from .._kernels import volatility as layout
from .._model.distribution import ErrorDistribution, Histories, OriginForecasts
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.unwrapping import unwrap_estimator
from .._regressors.base import get_causal_model
from .._training.distribution import create_prior_distribution
from .._typing import Data, Flags, Floats
from .uncertainty import ForecastUncertainty

_SPIKE_SCORE = 4.0  # a value beyond it is left out of the history of later rows,
_MAX_SPIKE_LENGTH = 2  # unless this many rows or seasons before it are beyond it too
# Each pass over the data leaves out the spikes of the one before. Some of those were only effects
# of an earlier spike, so every second pass may drop spikes, but adds none.
_MAX_PASSES = 15
_MIN_ERROR_COUNT = 3  # before the first score of a series
_MAX_UNSCORED_ROWS = 12  # of its first season, which show the size of the seasonal changes
_MIN_RELATIVE_SPREAD = 1e-3  # of a series' deviation; an exact model has transients of that size
_ROUNDING_ERROR = 1e-12  # relative


def _find_spikes(scores: Floats, period: int) -> Flags:
    """Mark large (rows, outputs) scores, unless they persist or recur in every period."""
    is_large = np.abs(scores) > _SPIKE_SCORE
    is_spike = is_large.copy()
    for stride in {1, period}:
        is_continued = np.zeros_like(is_large)
        is_continued[_MAX_SPIKE_LENGTH * stride :] = True
        for lag in stride * np.arange(1, _MAX_SPIKE_LENGTH + 1):
            is_continued[lag:] &= is_large[:-lag]
        is_spike &= ~is_continued
    return is_spike


def _compute_scores(
    distribution: ErrorDistribution, histories: Histories, actual: Floats
) -> Floats:
    """Return the (rows, outputs) scores of the actual values, given the histories before each."""
    rows = np.arange(len(actual) + 1)
    predictions = np.nan_to_num(histories.predictions)
    forecasts = OriginForecasts(rows[:-1], histories.offsets, predictions, rows)
    spreads = distribution.compute_spreads(histories, forecasts)
    fields = spreads.description.transpose(2, 0, 1)
    deviations = distribution.compute_standard_deviations(spreads)
    # During its warm-up and its first season, a model may do no better than the mean.
    row_counts = fields[layout.ROW_COUNT]
    is_warm = row_counts > max(distribution.warmup_length, distribution.period)
    floors = fields[layout.DEVIATION] * np.where(is_warm, _MIN_RELATIVE_SPREAD, np.sqrt(np.pi / 2))
    deviations = np.maximum(deviations, floors)
    deviations += _ROUNDING_ERROR * np.maximum(np.abs(actual), np.abs(predictions)) + 1e-300
    counts = np.where(is_warm, row_counts - 1, fields[layout.ERROR_COUNT])
    has_history = (counts >= _MIN_ERROR_COUNT) & (
        row_counts >= min(distribution.period, _MAX_UNSCORED_ROWS)
    )
    return has_history * (actual - predictions) / deviations


def _make_model_predictor(forecaster: PipelineForecaster) -> Callable[[Flags], Histories]:
    """Return a function that runs the model with some of its targets missing."""
    model = forecaster.model
    assert model is not None
    columns = model.columns
    offsets = forecaster.dataset.offsets
    original_rows = forecaster.model_rows

    def predict_without(is_spike: Flags) -> Histories:
        rows = original_rows.copy()
        indices, outputs = np.nonzero(is_spike)
        rows[indices, columns.mapping.target_columns[outputs]] = np.nan
        if columns.is_supervised:  # the next row of X repeats the target
            is_repeated = np.roll(is_spike[:, columns.replayed_outputs], 1, axis=0)
            is_repeated[offsets[:-1]] = False
            indices, inputs = np.nonzero(is_repeated)
            rows[indices, columns.replayed[inputs]] = np.nan
        return model.build_histories(rows, offsets)

    return predict_without


def _make_pipeline_predictor(
    forecaster: PipelineForecaster, uncertainty: ForecastUncertainty, actual: Floats
) -> Callable[[Flags], Histories]:
    """Return a function that runs the steps with some values replaced by their last predictions."""
    dataset = forecaster.dataset
    raw_predictions = dataset.split_rows(np.full(actual.shape, np.nan))

    def predict_without(is_spike: Flags) -> Histories:
        parts = []
        for position, flags in enumerate(dataset.split_rows(is_spike)):
            conversion = uncertainty.get_conversion(position)
            replacements = np.where(flags[:, conversion.columns], raw_predictions[position], np.nan)
            raw_predictions[position] = forecaster.predict_with_replacements(position, replacements)
            parts.append(conversion.encode_values(raw_predictions[position]))
        targets = np.where(is_spike, np.nan, actual)
        return Histories.from_targets(targets, np.concatenate(parts), dataset.offsets)

    return predict_without


def score_anomalies(estimator: Any, X: Data, y: Data = None) -> Data:
    """Return each value's one-step error, in predicted standard deviations.

    A score depends only on its own row and earlier ones. Up to two consecutive values that score
    beyond 4 are left out of the history of later rows, so a spike does not flag the rows after it.

    Parameters
    ----------
    estimator : fitted skseq regressor, Pipeline, TransformedTargetRegressor or search
        The estimator, which is not modified.
    X : array-like, frame, or a list of those
        The sequences, in their raw columns.
    y : array-like, optional
        Their targets, if ``fit`` had them. Then y is scored, and otherwise the replayed columns.

    Returns
    -------
    array-like, frame, or a list of those
        A score for each row and predicted column: positive above the prediction, NaN for a missing
        value, and 0 for the first four values of a series, or up to twelve of a seasonal one.
    """
    unwrapped = unwrap_estimator(estimator)
    if not unwrapped.is_native:
        raise ValueError(
            f"score_anomalies needs one of skseq's regressors; got {unwrapped.regressor!r}."
        )
    dataset = unwrapped.read_dataset(X, y)
    forecaster = PipelineForecaster(unwrapped, dataset, requires_feedback=False)
    uncertainty = ForecastUncertainty(forecaster, 1)
    replayed = forecaster.feedback.replayed
    actual = dataset.read_columns(replayed) if dataset.targets is None else dataset.targets
    if forecaster.runs_jointly:
        actual = uncertainty.get_conversion(0).encode_values(actual)
    else:
        parts = enumerate(dataset.split_rows(actual))
        actual = np.concatenate([uncertainty.get_conversion(i).encode_values(x) for i, x in parts])
    if uncertainty.is_saved:
        distribution = uncertainty.distribution
        predict_without = _make_model_predictor(forecaster)
    else:  # a distribution that is learned from X would look ahead
        period = int(dataset.get_season_lengths().min())
        warmup_length = get_causal_model(unwrapped.regressor).warmup_length
        distribution = create_prior_distribution(actual.shape[1], period, warmup_length)
        predict_without = _make_pipeline_predictor(forecaster, uncertainty, actual)
    is_spike = np.zeros(actual.shape, dtype=bool)
    scores: Floats = np.zeros(actual.shape)
    for pass_index in range(_MAX_PASSES):
        previous_scores = scores
        scores = _compute_scores(distribution, predict_without(is_spike), actual)
        is_found = _find_spikes(scores, distribution.period)
        # A Pipeline's replacements come from the pass before, so they must converge as well.
        has_replacements = is_found.any() and not uncertainty.is_saved
        if np.array_equal(is_found, is_spike) and not (
            has_replacements and find_differences(previous_scores, scores).any()
        ):
            break
        is_spike = is_found & is_spike if pass_index % 2 else is_found
    conversion = uncertainty.get_conversion(0)
    target_format, _ = dataset.series[0].describe_output(replayed)
    return dataset.build_output(
        (scores * conversion.signs)[:, conversion.columns],
        lambda container: container.select_columns(replayed) if y is None else target_format,
    )
