"""The ARX baselines, which differ in how they choose the lag order and the noise level."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._arrays import forward_fill
from .._model.arx import ARXModel
from .._model.training_data import TrainingData, build_lag_matrix
from .._typing import Flags, Floats
from .base import BaselineConfig, BaselineFit
from .evidence import MIN_NOISE_VARIANCE
from .posterior import ARXPosterior, EvidenceFits
from .seasonality import find_spectral_peaks
from .stability import stabilize_model

_COMPARISON_ROW_COUNT = 1000  # limits the cost of comparing two models


class FixedOrderARX(NamedTuple):
    """An ARX model of a given lag order."""

    lag_order: int
    config: BaselineConfig

    def fit(self, data: TrainingData) -> BaselineFit:
        """Fit the model, and run it along the data."""
        return _fit_arx(data, self.lag_order, self.config)


class GainLimitedARX(NamedTuple):
    """An ARX model that assumes some noise, so that it does not amplify errors in its inputs.

    On smooth, noise-free data the best linear weights are huge and cancel. A network that must
    correct them in a feedback loop learns far more slowly than one that starts from small weights.
    """

    lag_order: int
    config: BaselineConfig

    def fit(self, data: TrainingData) -> BaselineFit:
        """Fit the model, and run it along the data."""
        return _fit_arx(data, self.lag_order, self.config, noise_floor=self.config.noise_floor)


class AutoOrderARX(NamedTuple):
    """A long, seasonal ARX model, extended where its residuals or a season need more lags."""

    config: BaselineConfig

    def fit(self, data: TrainingData) -> BaselineFit:
        """Fit the model, and run it along the data."""
        config = self.config
        calendar_count = len(data.calendar_inputs)
        weight_count = int(
            config.max_weight_count / data.output_count**config.output_count_exponent
            - calendar_count
        )
        lags_per_input = weight_count // max(data.input_count - calendar_count, 1)
        max_order = data.limit_lag_order(
            min(config.max_lag_order, lags_per_input), config.max_warmup_fraction
        )
        order = min(config.default_lag_order, max_order)
        frequencies = find_spectral_peaks(data, config)
        evidence_fits: EvidenceFits = {}
        fit_order = partial(
            _fit_arx, data, config=config, frequencies=frequencies, evidence_fits=evidence_fits
        )
        fit = fit_order(order)
        seasonal_orders = config.seasonal_cycle_count * 2 * np.pi / np.concatenate(frequencies)
        seasonal_orders = seasonal_orders.astype(np.int64)
        required_order = seasonal_orders[seasonal_orders <= max_order].max(
            initial=_find_last_significant_lag(data, fit, order, max_order, config)
        )
        if required_order == order:
            return fit
        return fit_order(int(required_order), shorter=fit.model)


def _find_last_significant_lag(
    data: TrainingData, fit: BaselineFit, order: int, max_order: int, config: BaselineConfig
) -> int:
    """Return a lag order that covers every significant residual cross-correlation.

    The residuals are compared with each input and with its innovations, at the lags from ``order``
    to ``max_order``. The variance of each sum of products is robust to heteroscedasticity.
    """
    if max_order == order:
        return order
    residuals = np.nan_to_num(data.targets - fit.predictions)
    residuals[data.history_lengths < order] = 0.0
    innovations = np.diff(fit.inputs, axis=0, prepend=0.0)
    innovations[:, data.replayed] = np.roll(residuals[:, data.replayed_outputs], 1, axis=0)
    regressors = np.hstack([innovations, fit.inputs])[:, np.tile(~data.is_calendar, 2)]
    size = fft.next_fast_len(len(residuals) + max_order, real=True)

    def cross_correlate(first: Floats, second: Floats) -> Floats:
        spectrum = fft.rfft(first.T, size)[:, None] * fft.rfft(second.T, size).conj()
        return fft.irfft(spectrum, size)[..., order:max_order]

    products = cross_correlate(residuals, regressors)
    variances = cross_correlate(residuals**2, regressors**2)
    is_significant = products**2 > config.cross_correlation_threshold**2 * (variances + 1e-9)
    extra_lags = np.flatnonzero(is_significant.any(axis=(0, 1)))
    if len(extra_lags) == 0:
        return order
    return int(order + extra_lags[-1] + 1)


def _fit_arx(
    data: TrainingData,
    lag_order: int,
    config: BaselineConfig,
    *,
    noise_floor: float = MIN_NOISE_VARIANCE,
    frequencies: Sequence[Floats] = (),
    shorter: ARXModel | None = None,
    evidence_fits: EvidenceFits | None = None,
) -> BaselineFit:
    """Fit an ARX model, alternating with the imputation of missing inputs.

    A ``shorter`` model is used for the histories that are too short for this one to do better.
    """
    lags = np.where(data.is_calendar, 1, lag_order)
    is_incomplete = np.isnan(data.inputs).any(axis=1)
    is_usable = data.has_target & (data.history_lengths >= lag_order)
    if (is_usable & ~is_incomplete).sum() > config.min_complete_fraction * is_usable.sum():
        is_usable &= ~is_incomplete
    inputs = forward_fill(data.inputs, data.sequence_offsets)
    posterior = ARXPosterior(data, lags, noise_floor, frequencies, config, evidence_fits)

    def fit_model(is_fitted: Flags, *, is_prior_fixed: bool) -> ARXModel:
        model = posterior.fit_mean(imputed, is_fitted, is_prior_fixed=is_prior_fixed)
        return stabilize_model(data, model, config)

    for _ in range(config.imputation_pass_count if is_incomplete.any() else 1):
        imputed = data._replace(inputs=inputs)
        model = fit_model(is_usable, is_prior_fixed=False)
        if shorter is not None:
            model = _merge_low_orders(imputed, is_usable, model, shorter)
        fit = BaselineFit.from_model(model, data)
        inputs = fit.inputs
    return fit._replace(refit=lambda rows: fit_model(is_usable & ~rows, is_prior_fixed=True))


def _merge_low_orders(
    data: TrainingData, is_usable: Flags, model: ARXModel, shorter: ARXModel
) -> ARXModel:
    """Take each AR order but the last from whichever model has the lower error at that order."""
    matching_orders = np.searchsorted(shorter.orders, model.orders, side="right") - 1
    coef = np.stack([model.coef, shorter.resize_lags(model.lags).coef[matching_orders]])
    intercept = np.stack([model.intercept, shorter.intercept[matching_orders]])
    rows = np.flatnonzero(is_usable)[:: is_usable.sum() // _COMPARISON_ROW_COUNT + 1]
    predictions = coef @ build_lag_matrix(data.inputs, rows, model.lags).T + intercept[..., None]
    errors = np.nansum((predictions - data.targets[rows].T) ** 2, axis=(2, 3))
    choices = (errors[1] < errors[0]).astype(int)
    choices[-1] = 0
    indices = np.arange(len(choices))
    return model._replace(coef=coef[choices, indices], intercept=intercept[choices, indices])
