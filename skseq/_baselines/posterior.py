"""The posterior mean of an ARX model's weights, for every AR order."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from .._arrays import convert_lengths_to_offsets, enumerate_segments
from .._model.arx import ARXModel
from .._model.training_data import TrainingData
from .._typing import Flags, Floats, Ints
from .base import BaselineConfig
from .evidence import EvidenceFit, Moments, factorize_precision, maximize_evidence
from .lag_prior import FIXED_LEVEL, LagPrior, add_own_past, build_shared_prior
from .lag_products import compute_lag_products

EvidenceFits = dict[int, dict[str, EvidenceFit]]  # for each output and level prior


def _list_orders(lag_order: int, config: BaselineConfig) -> Ints:
    """Return every low order, and then geometrically spaced ones up to ``lag_order``."""
    exponents = np.arange(np.log(lag_order) / np.log(config.order_ratio))
    sparse = np.ceil(config.dense_order_count * config.order_ratio**exponents).astype(np.int64)
    orders = np.concatenate([np.arange(config.dense_order_count + 1), sparse, [lag_order]])
    return np.unique(np.minimum(orders, lag_order))


def _solve_nested_orders(
    moments: Moments, prior: LagPrior, evidence: EvidenceFit, min_orders: Ints, orders: Ints
) -> Floats:
    """Return the (orders, weights) posterior means, given that the weights beyond an order are 0.

    ``min_orders`` holds the lowest order that includes each weight. Sort the weights by it, and
    write their prior covariance as U U' with U upper triangular. With w = U v, truncating w is
    truncating v, so one factorization serves every order.
    """
    free = prior.free[np.argsort(min_orders[prior.free], kind="stable")]
    free = free[min_orders[free] <= orders[-1]]
    covariance_root = prior.basis[free] * np.sqrt(evidence.weight_variances)
    deviations = np.linalg.norm(covariance_root, axis=1, keepdims=True)
    reversed_root = (covariance_root / deviations)[::-1]
    # The factor of correlation / 1e-12 + I, times 1e-6, is that of correlation + 1e-12 I.
    reversed_factor = factorize_precision(reversed_root @ reversed_root.T, 1e-12)
    upper = deviations * reversed_factor[::-1, ::-1] * 1e-6
    basis = prior.embed_weights(free, upper)
    gram, cross_products, _, _ = moments.subtract_weights(prior.offset).change_basis(basis)
    lower = factorize_precision(gram, evidence.noise_variance)
    prior_mean = lapack.dtrtrs(upper, prior.mean[free])[0]
    right_side = cross_products / evidence.noise_variance + prior_mean
    forward_solution = lapack.dtrtrs(lower, right_side, lower=True)[0]
    truncated = forward_solution[:, None] * (min_orders[free, None] <= orders)
    return (basis @ lapack.dtrtrs(lower, truncated, lower=True, trans=1)[0]).T + prior.offset


class ARXPosterior:
    """Fits each output under each level prior, and averages the results by their evidence.

    Parameters
    ----------
    data : TrainingData
        Gives the roles of the inputs.
    lags : ndarray of shape (inputs,)
        The number of values to read of each input.
    noise_floor : float
        The least noise variance to assume.
    frequencies : list of ndarray
        The spectral peaks of each output, or an empty list.
    config : BaselineConfig
        The tuned constants.
    evidence_fits : dict, optional
        Those of a fit with another lag order, to start from. It is updated.
    """

    def __init__(
        self,
        data: TrainingData,
        lags: Ints,
        noise_floor: float,
        frequencies: Sequence[Floats],
        config: BaselineConfig,
        evidence_fits: EvidenceFits | None = None,
    ) -> None:
        self._lags = lags
        self._noise_floor = noise_floor
        self._config = config
        self._orders = _list_orders(int(lags.max()), config)
        starts = convert_lengths_to_offsets(lags)
        # Order 0 has the intercept, which is the last weight, and the current exogenous values.
        self._min_orders = np.append(enumerate_segments(lags) + 1, 0)
        self._min_orders[starts[:-1][data.feedback_output_indices < 0]] = 0
        levels = config.level_log_odds if len(data.replayed) else [FIXED_LEVEL]
        shared = {level: build_shared_prior(data, lags, level, config) for level in levels}
        self._priors = [{FIXED_LEVEL: shared[FIXED_LEVEL]} for _ in range(data.output_count)]
        for j, output in zip(data.replayed, data.replayed_outputs, strict=True):
            block = slice(starts[j], starts[j + 1])
            peaks = frequencies[output] if frequencies else np.empty(0)
            self._priors[output] = {
                level: add_own_past(prior, block, level, peaks, config)
                for level, prior in shared.items()
            }
        self._evidence_fits = {} if evidence_fits is None else evidence_fits

    def _maximize_evidence(self, output: int, moments: Moments) -> None:
        fits = self._evidence_fits.setdefault(output, {})
        for level, prior in self._priors[output].items():
            fits[level] = maximize_evidence(
                moments.subtract_weights(prior.mean).change_basis(prior.basis),
                prior.hyperprior,
                fits.get(level),
                self._noise_floor,
            )

    def _average_levels(self, output: int, moments: Moments) -> Floats:
        """Return the (orders, weights) of one output."""
        config = self._config
        fits = self._evidence_fits[output]
        log_odds = np.array([fits[key].log_evidence + config.level_log_odds[key] for key in fits])
        odds = np.exp((log_odds - log_odds.max()) / config.softmax_temperature)
        weights = np.zeros((len(self._orders), len(self._min_orders)))
        for level, probability in zip(fits, odds / odds.sum(), strict=True):
            if level == FIXED_LEVEL or probability > 1e-12:
                prior = self._priors[output][level]
                orders = self._orders if probability > 1e-12 else self._orders[:1]
                means = _solve_nested_orders(moments, prior, fits[level], self._min_orders, orders)
                weights[1 : len(orders)] += probability * means[1:]
                # Before any observation, only a fixed level predicts anything.
                weights[0] += (level == FIXED_LEVEL) * means[0]
        return weights

    def fit_mean(self, data: TrainingData, is_usable: Flags, *, is_prior_fixed: bool) -> ARXModel:
        """Return the posterior mean, given data without missing inputs.

        It is fitted to the usable rows, unless an output has no target in any of them. The prior
        is that of the call before if ``is_prior_fixed``, and is otherwise optimized from there.
        """
        weight_count = len(self._min_orders)
        weights = np.empty((len(self._orders), data.output_count, weight_count))
        previous_rows = np.empty(0, dtype=np.int64)
        for output, is_known in enumerate(~np.isnan(data.targets.T)):
            is_fitted = is_known & is_usable
            rows = np.flatnonzero(is_fitted if is_fitted.any() else is_known)
            if not np.array_equal(rows, previous_rows):
                products = compute_lag_products(data, rows, self._lags)
                previous_rows = rows
            target = weight_count + output
            moments = Moments(
                gram=products[:weight_count, :weight_count],
                cross_products=products[:weight_count, target],
                target_sum_of_squares=products[target, target],
                row_count=data.row_weights[rows].sum(),
            )
            if not is_prior_fixed:
                self._maximize_evidence(output, moments)
            weights[:, output] = self._average_levels(output, moments)
        return ARXModel(self._lags, self._orders, weights[..., :-1].copy(), weights[..., -1].copy())
