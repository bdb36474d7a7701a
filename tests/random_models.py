"""Random models and training data for comparing kernels with naive implementations."""

import numpy as np

from skseq._arrays import convert_lengths_to_offsets
from skseq._model.arx import ARXModel
from skseq._model.network import NetworkEnsemble
from skseq._model.replay import ReplayModel
from skseq._model.training_data import TrainingData
from skseq._training.config import OUTPUT_LIMITER

SEEDS = range(12)


def make_random_model_and_data(seed, n_members=1, for_streaming=False):
    """Return a small ReplayModel with random sizes and weights, and data with missing values.

    ``for_streaming`` adds the features that only the stream kernel implements: several AR orders,
    a warm-up period, the output limiter and missing exogenous inputs.
    """
    rng = np.random.default_rng(seed)
    n_neurons = rng.choice([1, 3, 8, 11, 17])
    n_outputs = rng.integers(1, 4)
    n_exogenous = rng.integers(3)
    feedback_output_indices = rng.permutation(
        [*rng.permutation(n_outputs)[: rng.integers(1, n_outputs + 1)], *[-1] * n_exogenous]
    )
    n_inputs = len(feedback_output_indices)
    lag_order = rng.integers(1, 12)
    orders = np.unique([0, lag_order // 2, lag_order]) if for_streaming else np.zeros(1, int)
    coef = rng.normal(
        0, 0.3 / np.sqrt(n_inputs * lag_order), (len(orders), n_outputs, n_inputs * lag_order)
    )
    baseline = ARXModel(
        np.full(n_inputs, lag_order), orders, coef, rng.normal(0, 0.1, (len(orders), n_outputs))
    )
    lags = np.full(n_inputs, min(lag_order, 3))
    n_features = rng.integers(2, 12)
    mixing = rng.normal(0, 0.3, (lags.sum() + n_outputs + 1, n_features))
    hidden = rng.normal(
        0, 0.8 / np.sqrt(n_neurons + n_features), (n_members, n_neurons + n_features, n_neurons)
    )
    readout = rng.normal(0, 0.1, (n_members, n_outputs, n_features + n_neurons))
    network = NetworkEnsemble(
        mixing,
        hidden,
        readout,
        seed % 3,
        *((3, 5) if for_streaming else (1, 1)),
        np.tile([-0.2, 0.1], (n_outputs, 1)) * (1 if for_streaming else np.inf),
        OUTPUT_LIMITER,
    )

    sequence_offsets = convert_lengths_to_offsets(rng.integers(1, 30, 3))
    inputs = rng.normal(size=(sequence_offsets[-1], n_inputs))
    targets = rng.normal(size=(sequence_offsets[-1], n_outputs))
    is_missing = (rng.random(inputs.shape) < 0.25) & (
        (feedback_output_indices >= 0) | for_streaming
    )
    is_missing[sequence_offsets[:-1]] = False
    inputs[is_missing] = np.nan
    targets[rng.random(targets.shape) < 0.2] = np.nan
    training_data = TrainingData(inputs, targets, sequence_offsets, feedback_output_indices)
    return ReplayModel(baseline, lags, network), training_data
