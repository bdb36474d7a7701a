"""Learn an ``ErrorDistribution`` from forecasts whose actual values are known."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from .._arrays import concatenate_ranges, enumerate_segments
from .._kernels import volatility as layout
from .._model.copula import ErrorCopula
from .._model.distribution import (
    NORMAL_SCORES,
    NORMAL_WEIGHTS,
    RESIDUAL_LEADS,
    ErrorDistribution,
    Histories,
    OriginForecasts,
    compute_lead_weights,
)
from .._typing import Flags, Floats, Ints
from . import config
from .copula import compute_independent_fractions, fit_copula

_LEVELS = ndtr(NORMAL_SCORES)
_ROUNDING_ERROR = 1e-13  # relative to the forecast
_MAX_ITERATIONS = 30  # of Fisher scoring,
_TOLERANCE = 0.01  # which ends when no log spread changes by more


class _OutputErrors(NamedTuple):
    """The (values,) errors of one output, over their base spreads."""

    errors: Floats
    weights: Floats  # 0 for a value to ignore
    leads: Ints
    features: Floats  # (values, features)


def _build_lead_basis(leads: Ints, lead_count: int) -> Floats:
    """Return a constant, and a ramp for each doubling of the lead."""
    ramp_starts = np.arange(-1, (lead_count - 1).bit_length())
    return np.clip(np.log2(leads + 1)[:, None] - ramp_starts, 0, 1)


def _fit_spread(sample: _OutputErrors, lead_count: int) -> tuple[Floats, Floats, Floats]:
    """Return the coefficients and lead terms of the log spread, and the residuals.

    They maximize a posterior with a Gaussian prior and a Laplace likelihood.
    """
    lead_weights = compute_lead_weights(sample.leads, lead_count)[:, None]
    basis = _build_lead_basis(sample.leads, lead_count)
    design = np.hstack([sample.features, lead_weights * sample.features, basis])
    near, far, deviations = np.array(config.SPREAD_PRIOR).T
    center = np.concatenate([near, far, np.zeros(basis.shape[1])])
    lead_deviations = np.full(basis.shape[1], config.LEAD_TERM_DEVIATION)
    precisions = np.concatenate([deviations, deviations, lead_deviations]) ** -2.0
    covariance = np.linalg.inv((design.T * sample.weights) @ design + np.diag(precisions))
    weights = center
    for _ in range(_MAX_ITERATIONS):
        ratios = np.minimum(np.abs(sample.errors) * np.exp(-design @ weights), config.MAX_RESIDUAL)
        gradient = (sample.weights * (ratios - 1)) @ design - precisions * (weights - center)
        step = covariance @ gradient
        max_change = np.abs(design @ step).max(initial=0.0)
        weights = weights + step / max(max_change, 1.0)
        if max_change < _TOLERANCE:
            break
    coefficients, lead_coefficients = np.split(weights, [2 * layout.FEATURE_COUNT])
    lead_terms = _build_lead_basis(np.arange(lead_count), lead_count) @ lead_coefficients
    return coefficients.reshape(2, -1), lead_terms, sample.errors * np.exp(-design @ weights)


def _compute_weighted_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return np.interp(levels, (totals - weights[order] / 2) / totals[-1], values[order])


def _tabulate_prior() -> Floats:
    """Return the quantiles of a Student's t distribution whose mean absolute value is 1."""
    quantiles = stdtrit(config.RESIDUAL_DEGREES_OF_FREEDOM, _LEVELS)
    return quantiles / (np.abs(quantiles) @ NORMAL_WEIGHTS)


def _tabulate_residuals(residuals: Floats, weights: Floats, leads: Ints) -> Floats:
    """Return (RESIDUAL_LEADS, NORMAL_SCORES) quantiles, each mixed with the shorter lead's.

    A bias of the past forecasts seldom persists, but skew does. So the residuals are shifted by
    the least amount that puts 0 between their mean and their median.
    """
    prior = _tabulate_prior()
    groups = np.searchsorted(2 * RESIDUAL_LEADS[:-1], leads)
    tables = []
    for group in range(len(RESIDUAL_LEADS)):
        table = prior
        if (is_member := groups == group).any():
            values = residuals[is_member]
            counts = weights[is_member] / np.count_nonzero(np.bincount(leads[is_member]))
            median = _compute_weighted_quantiles(values, counts, np.array([0.5]))[0]
            shift = sorted([0, median, np.average(values, weights=counts)])[1]
            table = _compute_weighted_quantiles(
                np.append(values - shift, prior),
                np.append(counts, config.PRIOR_RESIDUAL_COUNT * NORMAL_WEIGHTS),
                _LEVELS,
            )
            prior = (table - table[::-1]) / 2
        tables.append(table)
    return np.array(tables)


def _compute_medians(values: Floats, is_valid: Flags) -> Floats:
    """Return the median of the valid cells in each column, or 0 if there are none."""
    columns = [column[flags] for column, flags in zip(values.T, is_valid.T, strict=True)]
    return np.array([np.median(column) if len(column) else 0.0 for column in columns])


def _weight_leads(lead_count: int) -> Floats:
    """Give weight to a few leads in each doubling, since neighbors have nearly the same errors."""
    exponents = np.arange(0, np.log2(lead_count), 1 / config.LEADS_PER_DOUBLING)
    leads = np.append(np.rint(2**exponents), lead_count) - 1
    return config.LEAD_WEIGHT * np.isin(np.arange(lead_count), leads)


def create_prior_distribution(
    output_count: int, period: int, warmup_length: int
) -> ErrorDistribution:
    """Return the distribution without data, whose spread grows as for a random walk."""
    zeros = np.zeros(output_count)
    response = np.ones((2, output_count, 1))
    return ErrorDistribution(
        period,
        warmup_length,
        default_errors=zeros,
        default_levels=zeros,
        is_proportional=zeros > 0,
        lead_terms=np.log([[1], [2]]) / 2 + zeros,
        coefficients=np.array(config.SPREAD_PRIOR).T[:2, None].repeat(output_count, axis=1),
        residuals=np.tile(_tabulate_prior(), (len(RESIDUAL_LEADS), output_count, 1)),
        copula=ErrorCopula(np.eye(output_count), np.arange(output_count)[:, None], response, 1),
        optimism=zeros + 1,
        out_of_sample_errors=zeros,
        min_errors=zeros,
    )


def fit_error_distribution(
    histories: Histories,
    forecasts: OriginForecasts,
    row_weights: Floats,
    period: int,
    warmup_length: int,
) -> ErrorDistribution:
    """Learn the distribution from forecasts that end within their series.

    Parameters
    ----------
    histories : Histories
        The series.
    forecasts : OriginForecasts
        The forecasts. The response is learned from those whose origins are consecutive rows.
    row_weights : ndarray of shape (rows,)
        The weight of each target.
    period, warmup_length : int
        As in ``ErrorDistribution``.
    """
    targets = histories.rows[:, histories.target_columns]
    lengths = np.diff(forecasts.value_offsets)
    leads = enumerate_segments(lengths)
    rows = concatenate_ranges(forecasts.origins, lengths)
    lead_count = max(int(lengths.max(initial=0)), 2)
    row_count = max(int((~np.isnan(histories.predictions)).any(axis=1).sum()), 1)
    distribution = create_prior_distribution(targets.shape[1], period, warmup_length)
    description = distribution.describe_forecasts(histories, forecasts)
    recent_errors = description[..., layout.RECENT_ERROR]
    errors = targets[rows] - forecasts.values
    has_scale = recent_errors > _ROUNDING_ERROR * np.abs(forecasts.values)
    is_valid = has_scale & np.isfinite(errors) & (row_weights[rows, None] > 0)
    is_valid &= description[..., layout.MISSING_COUNT] == 0
    errors = np.where(is_valid, errors, 0.0)
    is_first = has_scale & (leads == 0)[:, None]
    changes = np.abs(np.diff(targets, axis=0))
    default_errors = _compute_medians(recent_errors, is_first)
    copula = fit_copula(
        forecasts, errors, np.where(has_scale, recent_errors, np.inf), lead_count, period
    )
    distribution = distribution._replace(
        default_errors=np.where(
            default_errors > 0, default_errors, _compute_medians(changes, changes >= 0)
        ),
        default_levels=_compute_medians(np.abs(forecasts.values), is_first),
        is_proportional=(len(histories.offsets) > 2) & (np.fmin.reduce(targets) > 0),
        copula=copula,
        out_of_sample_errors=_compute_medians(description[..., layout.SLOW_ERROR], is_first),
    )
    variances = copula.compute_variances(copula.response).cumsum(axis=0)
    spreads = distribution.estimate_recent_errors(description, forecasts.values)
    errors /= np.where(is_valid, spreads * np.sqrt(variances)[leads], 1.0)
    spacings = row_count / np.maximum(np.bincount(leads, minlength=lead_count), 1)
    fractions = compute_independent_fractions(forecasts, errors, lead_count)
    weights = np.minimum(fractions * spacings[:, None], 1.0) * _weight_leads(lead_count)[:, None]
    weights = weights[leads] * is_valid
    weights *= row_weights[rows, None] / row_weights[row_weights > 0].mean()
    fits = []
    for output in range(targets.shape[1]):
        cells = np.flatnonzero(weights[:, output]), output
        features = description[cells][:, layout.FEATURES :]
        sample = _OutputErrors(errors[cells], weights[cells], leads[cells[0]], features)
        coefficients, lead_terms, residuals = _fit_spread(sample, lead_count)
        fits.append(
            (coefficients, lead_terms, _tabulate_residuals(residuals, sample.weights, sample.leads))
        )
    coefficients, lead_terms, residuals = (
        np.stack(part, axis=1) for part in zip(*fits, strict=True)
    )
    # The mean of the innovations was estimated, and its error accumulates along the response.
    variances += copula.compute_variances(copula.response.cumsum(axis=0)) / row_count
    return distribution._replace(
        lead_terms=lead_terms + np.log(variances) / 2,
        coefficients=coefficients,
        residuals=residuals,
    )
