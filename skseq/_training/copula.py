"""Learn how forecast errors depend on each other, from forecasts with consecutive origins."""

import numpy as np

from .._arrays import concatenate_ranges, enumerate_segments
from .._model.copula import ErrorCopula
from .._model.distribution import OriginForecasts
from .._typing import Floats, Ints
from . import config


def _find_successors(forecasts: OriginForecasts) -> tuple[Ints, Ints, Ints]:
    """Return values, those of the same lead in a forecast from the next row, and that lead."""
    lengths = np.diff(forecasts.value_offsets)
    pairs = np.flatnonzero(np.diff(forecasts.origins) == 1)
    shared_lengths = np.minimum(lengths[pairs] - 1, lengths[pairs + 1])
    values = concatenate_ranges(forecasts.value_offsets[pairs], shared_lengths)
    successors = values + lengths[pairs].repeat(shared_lengths)
    return values, successors, enumerate_segments(shared_lengths)


def _sum_by_lead(values: Floats, leads: Ints, lead_count: int) -> Floats:
    """Return the (lead_count, ...) sums of an array whose first axis has these leads."""
    columns = values.reshape(len(values), np.prod(values.shape[1:])).T
    sums = np.column_stack([np.bincount(leads, column, lead_count) for column in columns])
    return sums.reshape(lead_count, *values.shape[1:]).astype(np.float64)


def _compute_mixing(errors: Floats) -> Floats:
    """Return the Cholesky factor of the correlation of (origins, outputs) one-step errors."""
    errors = np.clip(errors, -config.MAX_RESIDUAL, config.MAX_RESIDUAL)
    covariance = errors.T @ errors + np.eye(errors.shape[1])
    deviations = np.sqrt(covariance.diagonal())
    return np.linalg.cholesky(covariance / deviations / deviations[:, None])


def _choose_sources(innovations: Floats, revisions: Floats) -> Ints:
    """Return each output, and those whose (origins, outputs) errors most revise its forecast."""
    strengths = np.abs(np.sign(revisions).T @ np.sign(innovations))
    np.fill_diagonal(strengths, np.inf)
    return np.argsort(-strengths, axis=1, kind="stable")[:, : config.MAX_RESPONSE_SOURCES]


def fit_copula(
    forecasts: OriginForecasts, errors: Floats, scales: Floats, lead_count: int, period: int
) -> ErrorCopula:
    """Regress the revision of a forecast, after one more row, on that row's errors.

    That is exact for a linear model. ``errors`` and their ``scales`` are (values, outputs). An
    error to ignore is 0, and an unknown scale is infinite.
    """
    values, successors, leads = _find_successors(forecasts)
    errors = errors / scales
    innovations = errors[values - leads]
    revisions = (forecasts.values[successors] - forecasts.values[values + 1]) / scales[values]
    revisions = np.nan_to_num(revisions, posinf=0.0, neginf=0.0)
    sources = _choose_sources(innovations[leads == 0], revisions[leads == 0])
    penalty = np.diag(np.append(1e-9, np.ones(sources.shape[1] - 1)))
    response = np.empty((lead_count, *sources.shape))
    for output, indices in enumerate(sources):
        inputs = innovations[:, indices]
        sizes = np.mean(inputs**2, axis=1, keepdims=True) / config.RESPONSE_ERROR_SCALE**2
        weighted = inputs / (1 + sizes)
        squares = _sum_by_lead(weighted[:, :, None] * inputs[:, None], leads + 1, lead_count)
        products = _sum_by_lead(weighted * revisions[:, [output]], leads + 1, lead_count)
        response[:, output] = np.linalg.solve(squares + penalty, products[..., None])[..., 0]
    response[0, :, 0] = 1.0
    return ErrorCopula(
        _compute_mixing(errors[forecasts.value_offsets[:-1]]), sources, response, period
    )


def compute_independent_fractions(
    forecasts: OriginForecasts, errors: Floats, lead_count: int
) -> Floats:
    """Return (leads, outputs): the independent errors that each row as an origin is worth.

    It follows from the correlation between the normalized errors from neighboring origins.
    """
    values, successors, leads = _find_successors(forecasts)
    errors = np.clip(errors, -config.MAX_RESIDUAL, config.MAX_RESIDUAL)
    first, second = errors[values], errors[successors]
    products = _sum_by_lead(2 * first * second, leads, lead_count)
    squares = _sum_by_lead((first**2 + second**2) * (first * second != 0), leads, lead_count)
    correlations = np.divide(products, squares, np.ones(squares.shape), where=squares > 0)
    fractions = (1 - correlations**2) / (1 + correlations**2)
    return np.maximum(fractions, 1 / np.arange(1, lead_count + 1)[:, None])
