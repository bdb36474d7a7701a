"""Find the integer periods that many series share, from as few as two cycles."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges, enumerate_segments
from .._kernels.periods import sum_slot_terms
from .._typing import Floats, Ints


class PeriodConfig(NamedTuple):
    """The tuned constants of the search. ``_training/config.py`` sets and explains them."""

    max_count: int
    max_period: int
    max_series_length: int
    max_value_count: int
    variance_ratios: tuple[float, ...]
    common_periods: tuple[int, ...]
    common_log_odds: float
    other_log_odds: float


def _whiten_series(values: Floats, offsets: Ints, config: PeriodConfig) -> Floats:
    """Return (series, rows) AR(1) residuals of differences, for the newest rows of each column."""
    max_count = config.max_value_count // min(np.diff(offsets).max(), config.max_series_length)
    stops = offsets[1:][:: (len(offsets) - 2) * values.shape[1] // max_count + 1]
    lengths = stops - offsets[np.searchsorted(offsets, stops) - 1]
    lengths = np.minimum(lengths, config.max_series_length)
    table = np.full((len(lengths), max(lengths.max(), 3), values.shape[1]), np.nan)
    cells = np.arange(len(lengths)).repeat(lengths), enumerate_segments(lengths)
    table[cells] = values[concatenate_ranges(stops - lengths, lengths)]
    differences = np.diff(np.concatenate(table.swapaxes(1, 2))[:max_count])
    is_known = ~np.isnan(differences)
    differences = np.nan_to_num(differences)
    differences /= np.abs(differences).max(axis=1, keepdims=True) + 1e-300
    means = differences.sum(axis=1, keepdims=True) / np.maximum(is_known.sum(axis=1)[:, None], 1)
    differences -= means * is_known
    differences *= np.abs(differences) > 1e-9  # those of a ramp are rounding error
    products = np.sum(differences[:, 1:] * differences[:, :-1], axis=1, keepdims=True)
    slopes = products / (np.sum(differences**2, axis=1, keepdims=True) + 1e-300)
    residuals = differences[:, 1:] - slopes * differences[:, :-1]
    return np.where(is_known[:, 1:] & is_known[:, :-1], residuals, np.nan)


def _compute_log_bayes_factors(residuals: Floats, periods: Ints, config: PeriodConfig) -> Floats:
    """Compare a random mean for each slot of a period with none. Each series may have either."""
    is_known = 1.0 - np.isnan(residuals)
    counts = is_known.sum(axis=1)
    residuals = np.nan_to_num(residuals)
    norms = np.linalg.norm(residuals, axis=1)
    residuals /= np.maximum(norms, 1e-9)[:, None]
    ratios = np.array(config.variance_ratios)
    precisions = 1 + ratios * np.arange(residuals.shape[1] + 1)[:, None]
    tables = np.stack([np.log(precisions), ratios / precisions], axis=1)
    sums = np.empty((len(periods), len(residuals), 2, len(ratios)))
    sum_slot_terms(
        residuals, is_known, periods, tables, np.empty((2, periods.max(initial=0))), sums
    )
    log_factors = -sums[:, :, 0] - counts[:, None] * np.log1p(-sums[:, :, 1])
    log_factors = np.logaddexp.reduce(log_factors / 2, axis=2) - np.log(len(ratios))
    # A few large values coincide by chance, so evidence is discounted by the kurtosis, over 3.
    kurtosis = counts * np.sum(residuals**4, axis=1)
    log_factors = np.minimum(log_factors, log_factors / np.maximum(kurtosis / 3, 1))
    has_two_cycles = (counts + 2 >= 2 * periods[:, None]) & (norms > 1e-9)
    return np.sum(np.logaddexp(log_factors, 0) - np.log(2), axis=1, where=has_two_cycles)


def _subtract_slot_means(residuals: Floats, period: int) -> Floats:
    slots = np.arange(residuals.shape[1]) % period + period * np.arange(len(residuals))[:, None]
    counts = np.bincount(slots.ravel(), ~np.isnan(residuals).ravel())
    sums = np.bincount(slots.ravel(), np.nan_to_num(residuals).ravel())
    return residuals - (sums / np.maximum(counts, 1))[slots]


def find_periods(
    values: Floats,
    offsets: Ints,
    natural_periods: tuple[int, ...],
    base_period: int | None,
    config: PeriodConfig,
) -> list[int]:
    """Add periods one at a time, while their posterior odds exceed 1, and return them sorted.

    Parameters
    ----------
    values : ndarray of shape (rows, columns)
        Concatenated series. Each column of each counts equally.
    offsets : ndarray of shape (series + 1,)
        The rows at which they start.
    natural_periods : tuple of int
        Those of the time index, which have even odds. The first is the result if none is found.
    base_period : int or None
        A known period, which is added first.
    config : PeriodConfig
        The tuned constants.
    """
    residuals = _whiten_series(values, offsets, config)
    max_length = int(np.diff(offsets).max())
    periods = np.arange(2, min(config.max_period, max_length // 2) + 1)
    periods = np.union1d(periods, [m for m in natural_periods if m < max_length]).astype(np.int64)
    found = [] if base_period is None else [base_period]
    is_common = np.isin(periods, config.common_periods)
    log_odds = np.where(is_common, config.common_log_odds, config.other_log_odds - np.log(periods))
    log_odds[np.isin(periods, natural_periods)] = 0.0
    while len(found) < config.max_count and len(periods):
        if found:
            if found[-1] >= residuals.shape[1]:
                break
            residuals = _subtract_slot_means(residuals, found[-1])
            # A changing season leaks into neighboring periods, so only multiples may follow.
            is_eligible = (periods % found[-1] == 0) | np.isin(periods, natural_periods)
            log_odds[~is_eligible | (found[-1] % periods == 0)] = -np.inf
        posterior = log_odds.copy()
        is_tested = np.isfinite(log_odds)
        posterior[is_tested] += _compute_log_bayes_factors(residuals, periods[is_tested], config)
        if posterior.max() <= 0:
            break
        best = int(periods[posterior.argmax()])
        is_divisor = (best % periods == 0) & np.isin(periods, natural_periods) & (posterior > 0)
        found.append(int(periods[is_divisor].min(initial=best)))
    return sorted(found) or [period for period in natural_periods[:1] if period < max_length]
