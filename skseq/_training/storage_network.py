"""Train one storage network, by Adam and truncated backpropagation through time."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from .._kernels.storage import backpropagate_stores, run_stores
from .._model.storage import StorageNetwork, count_history_rows
from .._model.training_data import TrainingData
from .._typing import Flags, Floats, Ints
from . import config
from .optimizers import AdamMoments
from .settings import TrainingSettings
from .validation import find_drifting_columns


class StorageLoss:
    """The weighted pseudo-Huber loss of a storage network, on one segment of rows after another.

    Parameters
    ----------
    data : TrainingData
        The inputs and the targets.
    scales : ndarray of shape (layers, stores)
        As in ``StorageNetwork``. Its dtype is that of the computation.

    Attributes
    ----------
    weights, gradients : list of ndarray
        As in ``StorageNetwork``; views of ``flat_weights`` and ``flat_gradient``.
    levels : list of ndarray of shape (stores, segment rows)
        The scaled levels of each layer in the last segment.
    """

    def __init__(self, data: TrainingData, scales: Floats) -> None:
        dtype = scales.dtype
        inputs = data.inputs[:, data.feedback_output_indices < 0]
        self._inputs = np.vstack([inputs.T, np.ones(len(inputs))]).astype(dtype, "C")
        self._targets = np.nan_to_num(data.targets.T).astype(dtype, "C")
        target_weights = data.row_weights * ~np.isnan(data.targets.T)
        self._target_weights = (target_weights / target_weights.max()).astype(dtype, "C")
        self._is_start = data.history_lengths == 1
        self._scales = scales
        layer_count, count = scales.shape
        heights = len(self._inputs) + 2 * count * (np.arange(layer_count + 1) > 0)
        sizes = heights * np.append(np.full(layer_count, 3 * count), data.output_count)
        self.flat_weights, self.flat_gradient = np.zeros((2, sizes.sum()), dtype)
        self.weights, self.gradients = (
            [
                part.reshape(height, -1)
                for part, height in zip(np.split(flat, sizes.cumsum()[:-1]), heights, strict=True)
            ]
            for flat in (self.flat_weights, self.flat_gradient)
        )
        self._last_levels = np.zeros_like(scales)
        self.levels: list[Floats] = []

    def evaluate_segment(self, rows: slice) -> tuple[float, float]:
        """Continue from the last segment; return the weighted squared error, and its weight.

        ``gradients`` receives the gradient of the loss, which ignores the earlier segments.
        """
        count = self._scales.shape[1]
        is_start = self._is_start[rows]
        features = [self._inputs[:, rows]]
        layer_gates = []
        for weights, scales, levels in zip(
            self.weights[:-1], self._scales, self._last_levels, strict=True
        ):
            gates = weights.T @ features[-1]
            outputs = np.empty((len(self.weights[-1]), len(is_start)), gates.dtype)
            outputs[2 * count :] = features[0]
            run_stores(gates, is_start, scales, levels, outputs)
            layer_gates.append(gates)
            features.append(outputs)
        self.levels = [outputs[:count] for outputs in features[1:]]
        errors = self.weights[-1].T @ features[-1] - self._targets[:, rows]
        adjoints = errors * self._target_weights[:, rows]
        squared_error = float(np.vdot(errors, adjoints))
        adjoints /= np.sqrt(errors**2 + config.STORAGE_HUBER_WIDTH**2)
        for layer in reversed(range(len(self.weights))):
            np.matmul(features[layer], adjoints.T, out=self.gradients[layer])
            if layer:
                output_adjoints = np.dot(self.weights[layer][: 2 * count], adjoints)
                adjoints = layer_gates[layer - 1]
                scales = self._scales[layer - 1]
                backpropagate_stores(adjoints, is_start, scales, features[layer], output_adjoints)
        return squared_error, float(self._target_weights[:, rows].sum())


def find_gate_inputs(data: TrainingData) -> Flags:
    """Mark the exogenous inputs that do not drift. Only the linear readout may extrapolate one."""
    return (data.feedback_output_indices < 0) & ~find_drifting_columns(data, data.inputs)


def _iterate_training_segments(
    loss: StorageLoss, target_rows: Ints, history_length: int, rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """Cycle through the rows that targets depend on; yield the results of segments with targets."""
    row_count = target_rows[-1] + 1
    segment_count = max(round(row_count / config.STORAGE_SEGMENT_LENGTH), 1)
    while True:
        shifts = np.pad(rng.uniform(-0.25, 0.25, segment_count - 1), 1)
        offsets = np.rint((np.arange(segment_count + 1) + shifts) * row_count / segment_count)
        starts, stops = offsets[:-1].astype(int), offsets[1:].astype(int)
        is_needed = target_rows[np.searchsorted(target_rows, starts)] < stops + history_length
        for rows in map(slice, starts[is_needed], stops[is_needed]):
            if (result := loss.evaluate_segment(rows))[1]:
                yield result


def _initialize_weights(
    loss: StorageLoss, rates: Floats, is_gate_input: Flags, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Draw the weights. Return flat masks of those that are trained, and of those that decay."""
    count = rates.shape[1]
    for weights in loss.weights:
        weights[:-1] = 1.0
    is_decayed = loss.flat_weights.copy()
    loss.flat_weights[:] = 1.0
    for weights in loss.weights[:-1]:
        weights[-1 - len(is_gate_input) : -1] = is_gate_input[:, None]
    is_trained = loss.flat_weights.copy()
    for weights, layer_rates in zip(loss.weights[:-1], rates, strict=True):
        scale = config.STORAGE_INPUT_GAIN / np.sqrt(len(weights) - 1)
        weights[:-1] *= rng.normal(0.0, scale, weights[:-1].shape)
        weights[-1] = np.pad(np.arctanh(2 * layer_rates - 1), count)
    loss.weights[-1][:] = 0.0
    return is_trained, is_decayed


def train_storage_network(
    data: TrainingData, is_gate_input: Flags, level: int, settings: TrainingSettings, index: int
) -> tuple[StorageNetwork, Floats]:
    """Return member ``index`` and its loss curve. The ``level`` sets the initial time constants."""
    rng = np.random.default_rng([settings.seed, index])
    count = config.STORE_COUNT_RATIO * settings.n_neurons
    octaves = np.maximum(level * np.array(config.STORAGE_OCTAVE_FRACTIONS), 1)
    rates = 2 ** -np.linspace(1, octaves, count, axis=1)
    loss = StorageLoss(data, rates.astype(np.float32))
    is_trained, is_decayed = _initialize_weights(
        loss, rates, is_gate_input[data.feedback_output_indices < 0], rng
    )
    target_rows = np.flatnonzero(data.has_target)
    iteration_count = np.ceil(config.STORAGE_ITERATION_FACTOR * np.sqrt(len(target_rows)))
    step_count = int(min(iteration_count, settings.max_iter)) * config.STEPS_PER_ITERATION
    schedule = np.minimum(np.linspace(1 / config.ADAM_DECAY_FRACTION, 0, step_count, False), 1)
    retentions = np.exp(-config.STORAGE_WEIGHT_DECAY * settings.alpha * schedule / step_count)
    moments = AdamMoments(loss.flat_weights)
    segments = islice(
        _iterate_training_segments(loss, target_rows, count_history_rows(rates), rng), step_count
    )
    results = []
    for step, result in enumerate(segments):
        results.append(result)
        loss.flat_weights *= 1 - is_decayed * float(1 - retentions[step])
        learning_rate = float(config.STORAGE_LEARNING_RATE * schedule[step])
        loss.flat_weights -= learning_rate * moments.compute_step(is_trained * loss.flat_gradient)
        if step % config.STEPS_PER_ITERATION == 0:
            settings.iteration_callback()
    loss.evaluate_segment(slice(None))
    capacities = config.STORAGE_CAPACITY_FACTOR * np.abs(loss.levels).max(axis=2) / rates
    network = StorageNetwork(
        [weights.astype(np.float64) for weights in loss.weights],
        rates,
        capacities,
    )
    losses, totals = np.reshape(results, (-1, config.STEPS_PER_ITERATION, 2)).sum(axis=1).T
    return network, losses / totals
