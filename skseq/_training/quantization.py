"""Memorize sequences whose values lie on a coarse grid, as notes and symbols do.

A memorized sequence replays only if small errors in the fed-back values decay, and an exact fit has
no errors to learn that from. So the networks train on noisy copies, and feedback is rounded.

A *quantization* is an (inputs, 2) array: the step and the origin of each input's grid, or zeros.
"""

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets, enumerate_segments
from .._baselines.base import BaselineFit
from .._model.training_data import TrainingData
from .._typing import Floats
from . import config
from .features import build_training_problem
from .problem import TrainingProblem


def detect_quantization(data: TrainingData) -> Floats:
    """Return the quantization of the replayed inputs."""
    quantization = np.zeros((data.input_count, 2))
    for input_index, output in zip(data.replayed, data.replayed_outputs, strict=True):
        values = np.unique(data.targets[:, output].round(9))
        steps = np.diff(values[~np.isnan(values)])
        if len(steps) and steps.min() > config.MIN_QUANTIZATION_STEP:
            multiples = steps / steps.min()
            if np.allclose(multiples, multiples.round(), rtol=0, atol=1e-3):
                quantization[input_index] = steps.min(), values[0]
    return quantization


def select_memorized_inputs(
    data: TrainingData, quantization: Floats, predictions: Floats, warmup_length: int
) -> Floats:
    """Keep the quantization where the (rows, outputs) predictions round to the targets.

    Rounding a prediction that is only an estimate would bias it.
    """
    errors = np.abs(predictions - data.targets)[data.history_lengths >= warmup_length]
    errors = errors[:, data.feedback_output_indices]
    correct_counts = (errors < quantization[:, 0] / 2).sum(axis=0)
    is_memorized = correct_counts >= config.MIN_MEMORIZED_FRACTION * (errors >= 0).sum(axis=0)
    return quantization * is_memorized[:, None]


def _add_noisy_segments(
    data: TrainingData, quantization: Floats, context_length: int, rng: np.random.Generator
) -> TrainingData:
    """Append segments from random starts, with quantization noise on their context windows."""
    remaining_lengths = data.remaining_lengths
    is_start = (remaining_lengths >= context_length) & ~np.isnan(data.inputs).any(axis=1)
    starts = rng.permutation(np.flatnonzero(is_start))[: config.MAX_AUGMENTED_SEGMENTS]
    horizons = rng.geometric(1 / config.MEAN_AUGMENTED_HORIZON, len(starts))
    lengths = np.minimum(context_length - 1 + horizons, remaining_lengths[starts])
    rows = concatenate_ranges(starts, lengths)
    noise = quantization[:, 0] / np.sqrt(12) * rng.standard_normal((len(rows), data.input_count))
    is_context = enumerate_segments(lengths)[:, None] < context_length
    offsets = convert_lengths_to_offsets(np.append(data.sequence_lengths, lengths))
    augmented = data.select_rows(np.append(np.arange(len(data.inputs)), rows), offsets)
    augmented.inputs[len(data.inputs) :] += noise * is_context
    return augmented


def draw_noisy_problem(
    problem: TrainingProblem, quantization: Floats, rng: np.random.Generator
) -> TrainingProblem:
    """Return the problem with noisy segments, and neurons that start early enough to settle."""
    data = _add_noisy_segments(problem.data, quantization, problem.warmup_length, rng)
    settling_start = max(problem.warmup_length - config.MIN_SETTLING_ROWS, 1)
    network = problem.model.network._replace(start_length=min(problem.start_length, settling_start))
    model = problem.model._replace(network=network)
    return build_training_problem(data, model, BaselineFit.from_model(model.baseline, data))
