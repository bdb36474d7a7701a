"""The prior on the weights of an ARX model."""

from typing import NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets, join_diagonal_blocks
from .._model.training_data import TrainingData
from .._typing import Floats, Ints
from .base import BaselineConfig
from .evidence import Hyperprior

FIXED_LEVEL = "fixed"
LOCAL_LEVEL = "local"
RANDOM_WALK = "random_walk"


class LagPrior(NamedTuple):
    """The weights on [lags, 1] are ``mean + basis @ v``, with v drawn from the hyperprior.

    Without a fixed level, the weights on a replayed input have a known sum, so its first weight
    follows from the others: ``weights[first] = offset[first] - constraint @ weights[free]``.
    """

    mean: Floats  # (weights,)
    basis: Floats  # (weights, basis functions)
    hyperprior: Hyperprior
    offset: Floats  # (weights,)
    firsts: Ints  # the indices of the weights that follow from others,
    constraints: Floats  # (firsts, weights): 1 for the weights of the same input
    free: Ints  # the indices of the other weights

    def embed_weights(self, indices: Ints, values: Floats) -> Floats:
        """Return (weights, columns) changes, given those of the free weights at ``indices``."""
        weights = np.zeros((len(self.mean), values.shape[1]))
        weights[indices] = values
        weights[self.firsts] = -self.constraints @ weights
        return weights


def _build_hyperprior(design: Floats, *parameters: tuple[float, float]) -> Hyperprior:
    """Take the (mean, deviation) of each hyperparameter."""
    mean, deviation = np.array(parameters).T
    return Hyperprior(design, mean, deviation)


def _concatenate_hyperpriors(priors: list[Hyperprior]) -> Hyperprior:
    designs, means, deviations = zip(*priors, strict=True)
    return Hyperprior(
        join_diagonal_blocks(designs), np.concatenate(means), np.concatenate(deviations)
    )


def _build_lag_basis(
    lag_count: int, has_octaves: bool, config: BaselineConfig
) -> tuple[Floats, Hyperprior]:
    """Return one basis function for each lag and, if ``has_octaves``, a triangle for each octave.

    The variance of each kind decays as a power of the lag.
    """
    log_lags = np.log(np.arange(1, lag_count + 1))
    design = np.column_stack([np.ones(lag_count), -log_lags])
    prior = _build_hyperprior(design, config.lag_log_variance, config.decay_exponent)
    if lag_count == 1 or not has_octaves:
        return np.eye(lag_count), prior
    octaves = np.arange(1, np.ceil(np.log2(lag_count)) + 1)
    triangles = np.maximum(1 - np.abs(log_lags[:, None] / np.log(2) - octaves), 0)
    design = np.column_stack([np.ones(len(octaves)), -np.log(2) * octaves])
    octave_prior = _build_hyperprior(design, config.octave_log_variance, config.decay_exponent)
    return np.hstack([np.eye(lag_count), triangles]), _concatenate_hyperpriors(
        [prior, octave_prior]
    )


def _build_seasonal_basis(
    lag_count: int, frequencies: Floats, config: BaselineConfig
) -> tuple[Floats, Hyperprior]:
    """Return four damped sinusoids for each frequency, with one variance for the four."""
    lags = np.arange(lag_count)[:, None, None]
    envelopes = (1 - lags / lag_count) ** np.repeat(
        config.seasonal_envelope_exponents, 2
    ) / lag_count
    sinusoids = np.cos(lags * frequencies[:, None] + np.pi / 2 * np.arange(4)) * envelopes
    prior = _build_hyperprior(np.ones((4, 1)), config.seasonal_log_variance)
    return sinusoids.reshape(lag_count, -1), _concatenate_hyperpriors([prior] * len(frequencies))


def _compute_local_level_weights(lag_count: int, differencing_order: float) -> Floats:
    """Return the AR weights of fractional differencing (Hosking 1981), scaled to sum to 1."""
    weights = np.cumprod(1 - (1 + differencing_order) / np.arange(1, lag_count + 1))
    return weights / weights.sum()


def _tie_hyperparameters(prior: Hyperprior, tied: Ints) -> Hyperprior:
    """Merge the ``tied`` hyperparameters into one, and drop those without an effect."""
    design, means, deviations = prior
    if len(tied):
        design[:, tied[0]] = design[:, tied].sum(axis=1)
        design[:, tied[1:]] = 0.0
    is_used = design.any(axis=0)
    return Hyperprior(design[:, is_used], means[is_used], deviations[is_used])


def _build_input_basis(
    lag_count: int, level: str, config: BaselineConfig
) -> tuple[Floats, Hyperprior]:
    """Return the basis of one input's weights, which sum to 0 unless the ``level`` is fixed."""
    basis, prior = _build_lag_basis(lag_count, level != RANDOM_WALK, config)
    if level == RANDOM_WALK:  # one weight for each first difference
        return (basis - np.eye(lag_count, k=-1))[:, :-1], prior._replace(design=prior.design[:-1])
    if level == LOCAL_LEVEL:
        level_weights = _compute_local_level_weights(lag_count, config.differencing_order)
        basis -= np.outer(level_weights, basis.sum(axis=0))
    return basis, prior


def build_shared_prior(
    data: TrainingData, lags: Ints, level: str, config: BaselineConfig
) -> LagPrior:
    """Return the part of the prior that all outputs share, with a mean of 0.

    Unless the ``level`` is fixed, the weights on each replayed input sum to 0.
    """
    weight_count = lags.sum() + 1
    starts = convert_lengths_to_offsets(lags)
    is_constrained = (data.feedback_output_indices >= 0) & (level != FIXED_LEVEL)
    firsts = starts[:-1][is_constrained]
    indices = np.arange(weight_count)
    constraints = 1.0 * (firsts[:, None] <= indices) * (indices < starts[1:, None][is_constrained])
    kinds = list(zip(lags, np.where(is_constrained, level, FIXED_LEVEL), strict=True))
    blocks = {kind: _build_input_basis(*kind, config) for kind in set(kinds)}
    bases, priors = zip(*(blocks[kind] for kind in kinds), strict=True)
    is_fixed = level == FIXED_LEVEL
    intercept = config.fixed_intercept_log_variance if is_fixed else config.drift_log_variance
    hyperprior = _concatenate_hyperpriors([*priors, _build_hyperprior(np.ones((1, 1)), intercept)])
    # Calendar indicators have one common variance, so that no category is selected by chance.
    first_indices = convert_lengths_to_offsets(np.array([len(prior.mean) for prior in priors]))[:-1]
    hyperprior = _tie_hyperparameters(hyperprior, first_indices[data.is_calendar])
    basis = join_diagonal_blocks([*bases, np.ones((1, 1))])
    zeros = np.zeros(weight_count)
    return LagPrior(
        zeros, basis, hyperprior, zeros, firsts, constraints, np.delete(indices, firsts)
    )


def add_own_past(
    prior: LagPrior, block: slice, level: str, frequencies: Floats, config: BaselineConfig
) -> LagPrior:
    """Return the prior of an output whose own past has the weights in ``block``.

    They gain sinusoids at the angular ``frequencies``. Unless the ``level`` is fixed they sum to 1,
    so a shift of the history shifts the prediction equally. They are then regularized toward the
    newest value for a random walk, and toward fractional differencing for a local level.
    """
    lag_count = block.stop - block.start
    if level != FIXED_LEVEL:
        offset = prior.offset.copy()
        offset[block.start] = 1.0
        mean = prior.mean.copy()
        level_weights = _compute_local_level_weights(lag_count, config.differencing_order)
        mean[block] = offset[block] if level == RANDOM_WALK else level_weights
        prior = prior._replace(mean=mean, offset=offset)
    if len(frequencies) == 0:
        return prior
    sinusoids, seasonal_prior = _build_seasonal_basis(lag_count, frequencies, config)
    if level != FIXED_LEVEL:
        sinusoids[0] -= sinusoids.sum(axis=0)
    return prior._replace(
        basis=np.hstack(
            [prior.basis, np.pad(sinusoids, [(block.start, len(prior.mean) - block.stop), (0, 0)])]
        ),
        hyperprior=_concatenate_hyperpriors([prior.hyperprior, seasonal_prior]),
    )
