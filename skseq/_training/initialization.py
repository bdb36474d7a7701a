"""The initial hidden weights of a network, with the shape (state + features, neurons)."""

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats
from . import config


def draw_hidden_weights(
    state_size: int, feature_count: int, neuron_count: int, rng: np.random.Generator
) -> Floats:
    """Return orthogonal recurrent weights above Gaussian ones; the last feature is the bias."""
    gaussian = rng.standard_normal((neuron_count, neuron_count))
    orthogonal = lapack.dorgqr(*lapack.dgeqrf(gaussian)[:2])[0]
    input_weights = config.INITIAL_INPUT_GAIN * rng.standard_normal((feature_count, neuron_count))
    input_weights /= np.sqrt(max(feature_count - 1, 1))
    input_weights[-1] = config.INITIAL_BIAS_SCALE * rng.standard_normal(neuron_count)
    return np.vstack([config.INITIAL_SPECTRAL_RADIUS * orthogonal[:state_size], input_weights])


def initialize_from_hessian(hidden: Floats, features: Floats, residuals: Floats) -> None:
    """Align pairs of neurons, in place, with significant principal Hessian directions (Li 1992).

    These are the directions of the (rows, features) along which the (rows,) residuals curve most.
    Neurons with random weights barely respond to a product of two inputs among many.
    """
    row_count = len(features)
    input_count = features.shape[1] - 1
    if not 0 < input_count < row_count:
        return
    mean = features[:, :-1].mean(axis=0)
    z = features[:, :-1] - mean
    variances, axes = np.linalg.eigh(z.T @ z / row_count)
    whitening = axes / np.sqrt(variances + config.HESSIAN_RIDGE)
    z = z @ whitening
    curvatures, axes = np.linalg.eigh((z.T * (residuals - residuals.mean())) @ z / row_count)
    squared_norms = np.einsum("ij,ij->i", z, z)
    noise_curvature = np.sqrt(np.mean((residuals * squared_norms) ** 2) / input_count / row_count)
    pair_count = int(config.HESSIAN_NEURON_FRACTION * hidden.shape[1] / 2)
    largest = np.argsort(-np.abs(curvatures))[:pair_count]
    is_significant = np.abs(curvatures[largest]) > config.HESSIAN_SIGNIFICANCE * noise_curvature
    gain = config.INITIAL_INPUT_GAIN
    for i, axis in enumerate(largest[is_significant]):
        direction = gain * whitening @ axes[:, axis]
        hidden[-input_count - 1 : -1, 2 * i : 2 * i + 2] = direction[:, None]
        hidden[-1, 2 * i : 2 * i + 2] = np.array([-gain, gain]) - mean @ direction
