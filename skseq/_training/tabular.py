"""Train feed-forward networks on a table of features, by Adam on the Huber loss."""

import math

import numpy as np

from .._kernels.algebra import SATURATED, TANH
from .._model.network import NetworkEnsemble
from .._typing import Flags, Floats
from . import config
from .optimizers import AdamMoments
from .settings import TrainingSettings

_CHUNK_SIZE = 512  # rows that are gathered at once, so that they stay in cache


def _apply_activation(values: Floats, activation: int) -> tuple[Floats, Floats]:
    """Return the outputs of the neurons, and their derivatives."""
    if activation == TANH:
        outputs = np.tanh(values)
        return outputs, 1 - outputs * outputs
    limit = 1.0 if activation == SATURATED else np.inf
    return np.clip(values, -limit, limit), (np.abs(values) < limit).astype(values.dtype)


class _Networks:
    """The members' float32 weights. They read the same batch, so one product serves them all.

    Attributes
    ----------
    weights : ndarray
        The flat weights, of which the other attributes are views.
    first_layer : ndarray of shape (members, neurons + outputs, features)
        The hidden weights, and then those of the linear term.
    readout : ndarray of shape (members, outputs, neurons)
        The weights on the neurons.
    """

    def __init__(
        self,
        settings: TrainingSettings,
        feature_count: int,
        output_count: int,
        rng: np.random.Generator,
    ) -> None:
        self._activation = settings.activation
        shape = (settings.n_members, settings.n_neurons + output_count, feature_count)
        size = math.prod(shape)
        readout_size = settings.n_members * output_count * settings.n_neurons
        self.weights = np.zeros(size + readout_size, np.float32)
        self.first_layer = self.weights[:size].reshape(shape)
        self.readout = self.weights[size:].reshape(settings.n_members, output_count, -1)
        hidden = self.first_layer[:, : settings.n_neurons]
        hidden[:] = rng.normal(size=hidden.shape) * config.TABULAR_INPUT_GAIN / feature_count**0.5

    def compute_gradient(
        self, inputs: Floats, targets: Floats, target_weights: Floats, huber_width: float
    ) -> Floats:
        """Return the flat gradient, for (batch, features) inputs and (outputs, batch) targets."""
        member_count, _, neuron_count = self.readout.shape
        flat_values = self.first_layer.reshape(-1, inputs.shape[1]) @ inputs.T
        values = flat_values.reshape(member_count, -1, len(inputs))
        neurons, slopes = _apply_activation(values[:, :neuron_count], self._activation)
        errors = values[:, neuron_count:] + self.readout @ neurons - targets
        adjoints = (errors / huber_width).clip(-1, 1) * target_weights
        # The values are replaced by their adjoints.
        values[:, neuron_count:] = adjoints
        np.multiply(
            np.einsum("mon,mob->mnb", self.readout, adjoints), slopes, values[:, :neuron_count]
        )
        return np.concatenate([flat_values @ inputs, adjoints @ neurons.swapaxes(1, 2)], axis=None)


def train_tabular_network(
    taps: Floats,
    is_used: Flags,
    targets: Floats,
    weights: Floats,
    settings: TrainingSettings,
    epoch_count: int,
    huber_width: float,
) -> NetworkEnsemble:
    """Return ``settings.n_members`` networks, each with a linear term, that predict the targets.

    Parameters
    ----------
    taps : ndarray of shape (samples, taps)
        The inputs, of about unit size.
    is_used : ndarray of shape (taps,)
        Those that the networks read.
    targets, weights : ndarray of shape (samples, outputs)
        The targets, and the weight of each; 0 where one is missing.
    settings : TrainingSettings
        The size of the networks, and the limit on the iterations.
    epoch_count : int
        The passes over the samples, within that limit.
    huber_width : float
        The error, over the median absolute target, beyond which the loss is linear.
    """
    rng = np.random.default_rng(settings.seed)
    rows = rng.permutation(np.flatnonzero(weights.any(axis=1)))
    row_count = len(rows)
    # A batch is a slice of the shuffled rows, which wrap around.
    batch_size = min(config.BATCH_SIZE, row_count)
    rows = np.append(rows, rows[:batch_size])
    features = np.ones((len(rows), is_used.sum() + 1), np.float32)
    for start in range(0, len(rows), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        features[chunk, :-1] = taps[rows[chunk]][:, is_used]
    magnitudes = np.abs(np.where(weights > 0, targets, np.nan))
    units = np.array(
        [np.median(column[column > 0]) if (column > 0).any() else 0.0 for column in magnitudes.T]
    )
    targets = np.clip(np.nan_to_num(targets[rows].T) / (units[:, None] + 1e-30), -1e6, 1e6)
    targets = targets.astype(np.float32, order="C")
    weights = (weights[rows].T / weights[rows].mean()).astype(np.float32, order="C")
    networks = _Networks(settings, features.shape[1], len(targets), rng)
    step_count = min(
        settings.max_iter * config.TABULAR_STEPS_PER_ITERATION,
        max(epoch_count * row_count // config.BATCH_SIZE, config.MIN_TABULAR_STEPS),
    )
    moments = AdamMoments(networks.weights)
    decay = config.WEIGHT_DECAY * settings.alpha
    for step in range(step_count):
        start = step * batch_size % row_count
        batch = slice(start, start + batch_size)
        gradient = networks.compute_gradient(
            features[batch], targets[:, batch], weights[:, batch], huber_width
        )
        rate = config.TABULAR_LEARNING_RATE * min(
            (1 - step / step_count) / config.ADAM_DECAY_FRACTION, 1
        )
        networks.weights -= rate * moments.compute_step(gradient)
        networks.weights /= 1 + rate * decay
        if step % config.TABULAR_STEPS_PER_ITERATION == 0:
            settings.iteration_callback()
    hidden, linear = np.split(networks.first_layer, [settings.n_neurons], axis=1)
    mixing = np.eye(len(is_used) + 1)[:, np.append(is_used, True)]
    return NetworkEnsemble.create_untrained(mixing, 0, 0)._replace(
        hidden=hidden.swapaxes(1, 2).astype(np.float64, order="C"),
        readout=np.concatenate([linear, networks.readout], axis=2) * units[:, None],
        activation=settings.activation,
    )
