"""The features that the replay model's networks read, and the training problems on them."""

import numpy as np
from scipy.linalg import block_diag

from .._arrays import concatenate_ranges, convert_lengths_to_offsets, enumerate_segments
from .._baselines.base import BaselineFit
from .._model.network import NetworkEnsemble
from .._model.replay import ReplayModel
from .._model.training_data import TrainingData, build_lag_matrix
from .._typing import Floats, Ints
from . import config
from .problem import TrainingProblem


def _compute_taps(data: TrainingData, baseline: BaselineFit, network_lags: Ints) -> Floats:
    """Return the (rows, taps + 1) values that ``ReplayModel`` passes to its networks, and 1."""
    lengths = data.history_lengths
    lag_matrix = build_lag_matrix(baseline.inputs, np.arange(len(lengths)), network_lags)
    is_short = lengths < network_lags.max()
    lag_matrix[is_short] *= enumerate_segments(network_lags) < lengths[is_short, None]
    return np.hstack([lag_matrix, baseline.predictions, np.ones((len(lengths), 1))])


def build_training_problem(
    data: TrainingData, model: ReplayModel, baseline: BaselineFit
) -> TrainingProblem:
    """Compute a model's features and their Jacobian, given its baseline's run along the data."""
    lags = model.baseline.lags
    lag_offsets = convert_lengths_to_offsets(lags)
    mixing = model.network.mixing
    # Differentiate with respect to every value that the baseline reads.
    lag_tap_jacobian = np.zeros((lags.sum(), model.network_lags.sum()))
    tap_rows = concatenate_ranges(lag_offsets[:-1], model.network_lags)
    lag_tap_jacobian[tap_rows, np.arange(len(tap_rows))] = 1.0
    baseline_jacobian = model.baseline.coef[-1].T
    feature_jacobian = np.hstack([lag_tap_jacobian, baseline_jacobian]) @ mixing[:-1]
    oldest_first = lag_offsets[data.replayed] + np.arange(lags.max())[::-1, None]
    return TrainingProblem(
        data,
        model,
        reference_inputs=baseline.inputs[:, data.replayed],
        features=_compute_taps(data, baseline, model.network_lags) @ mixing,
        baseline_predictions=baseline.predictions,
        feedback_jacobian=np.hstack([feature_jacobian, baseline_jacobian])[oldest_first.ravel()],
    )


def _build_problem(
    data: TrainingData, baseline: BaselineFit, lags: Ints, mixing: Floats
) -> TrainingProblem:
    """Return a problem whose features are ``[taps, 1] @ mixing``, scaled to unit mean square."""
    baseline = baseline._replace(
        model=baseline.model.resize_lags(np.maximum(baseline.model.lags, lags))
    )
    start_length = warmup_length = 1
    if len(data.replayed):
        start_length = int(lags.max())
        warmup_length = max(start_length, config.MIN_WARMUP_LENGTH)
        warmup_length = data.limit_lag_order(warmup_length, config.MAX_WARMUP_FRACTION)
    network = NetworkEnsemble.create_untrained(mixing, start_length, warmup_length)
    problem = build_training_problem(data, ReplayModel(baseline.model, lags, network), baseline)
    features = problem.features[data.history_lengths >= lags.max()]
    scales = np.maximum(np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)), 1e-6)
    return problem._replace(
        model=problem.model._replace(network=network._replace(mixing=mixing / scales)),
        features=problem.features / scales,
        feedback_jacobian=problem.feedback_jacobian / np.append(scales, np.ones(data.output_count)),
    )


def count_features_per_input(data: TrainingData) -> int:
    """Return how many features of each input a network reads by default."""
    divisor = max((~data.is_calendar).sum(), 1) ** config.NETWORK_LAG_EXPONENT
    return max(config.MIN_NETWORK_LAG_ORDER, int(config.NETWORK_LAG_ORDER / divisor))


def build_shift_invariant_problem(
    data: TrainingData, baseline: BaselineFit, network_lag_order: int
) -> TrainingProblem:
    """Return a problem whose networks read recent values, minus the baseline's prediction.

    So a series may drift to any level. They also read the predictions of outputs not fed back.
    """
    lags = np.minimum(baseline.model.lags, network_lag_order)
    mixing = np.eye(lags.sum() + data.output_count + 1)
    feedback_outputs = data.feedback_output_indices.repeat(lags)
    replayed_taps = np.flatnonzero(feedback_outputs >= 0)
    prediction_taps = lags.sum() + feedback_outputs[replayed_taps]
    mixing[prediction_taps, replayed_taps] = -1.0
    return _build_problem(data, baseline, lags, np.delete(mixing, prediction_taps, axis=1))


def _build_lag_basis(lag_count: int, feature_count: int) -> Floats:
    """Return (lags, features) triangles that widen with the lag; the identity if there is room."""
    if lag_count <= feature_count:
        return np.eye(lag_count)
    positions = np.linspace(0, 1, feature_count) ** config.LAG_SPACING_EXPONENT
    knots = np.arange(feature_count) + np.round(positions * (lag_count - feature_count))
    lags = np.arange(lag_count)
    return np.column_stack([np.interp(lags, knots, unit) for unit in np.eye(feature_count)])


def build_fixed_level_problem(
    data: TrainingData, baseline: BaselineFit, lag_order: int, feature_count: int
) -> TrainingProblem:
    """Return a problem whose networks read ``lag_order`` rows, as some features for each input.

    If those do not determine the baseline's predictions, the networks read these as well.
    """
    lags = np.where(data.is_calendar, 1, lag_order)
    prediction_count = data.output_count * (lag_order > feature_count)
    mixing = block_diag(
        *(_build_lag_basis(lag_count, feature_count) for lag_count in lags),
        np.eye(data.output_count, prediction_count),
        1.0,
    )
    return _build_problem(data, baseline, lags, mixing)
