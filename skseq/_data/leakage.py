"""Find exogenous columns that were computed from the target, and so are not known in advance.

A *delay* of d means that the column reads the target of d rows earlier, and none later.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_factor, cho_solve

from .._typing import Floats
from .matching import MIN_PAIRS

MAX_CHECKED_OUTPUTS = 8  # only the first outputs are checked for leakage, to limit the cost
_MAX_DELAY = 400  # the longest delay that is searched, in rows
_MIN_ROWS_PER_DELAY = 4  # the longest delay is also limited to the series length divided by this
_COPY_SAMPLE_SIZE = 48  # the rows on which a column is compared with the shifted target
_COPY_TOLERANCE = 1e-9  # 1 minus the squared correlation, below which a column is a copy
_MIN_FILTER_LAGS = 4  # with fewer lags, no filter is fitted
_MIN_ROWS_PER_LAG = 1.5  # the complete rows that are needed for each filter coefficient
_RIDGE = 1e-12  # added to the diagonal of the Gram matrix, relative to its first entry
_FILTER_TOLERANCE = 1e-7  # residual variance, as a fraction of the column's
_MIN_INNOVATION_RATIO = 100  # the target's innovation variance must exceed that tolerance by this
_MIN_RELATIVE_WEIGHT = 1e-2  # a lag is used if its weight exceeds this fraction of the largest
_WEIGHT_SUM_TOLERANCE = 1e-2  # the distance from 1 of the sum of the weights of an average


def _compute_squared_correlations(first: Floats, second: Floats) -> Floats:
    """Return squared Pearson correlations over pairwise complete rows, or 0 where undefined.

    ``first`` has shape (rows, m) and ``second`` (rows, n). The result has shape (m, n).
    """
    a, b = (values - np.fmin.reduce(values) for values in (first, second))
    has_a, has_b = (1.0 - np.isnan(values) for values in (a, b))
    a = np.nan_to_num(a)
    b = np.nan_to_num(b)
    counts = np.maximum(has_a.T @ has_b, 1)
    sum_a = a.T @ has_b
    sum_b = has_a.T @ b
    variances = ((a**2).T @ has_b - sum_a**2 / counts) * (has_a.T @ b**2 - sum_b**2 / counts)
    is_defined = (counts >= MIN_PAIRS) & (variances > 0)
    covariances = a.T @ b - sum_a * sum_b / counts
    return np.divide(covariances**2, variances, out=0 * counts, where=is_defined)


def find_lag_column(exogenous: Floats, target: Floats) -> tuple[int, int] | None:
    """Return the column and delay of the most recent copy of the target, up to scale and offset.

    ``exogenous`` has shape (rows, columns), and ``target`` (rows,).
    """
    max_delay = min(_MAX_DELAY, len(target) // _MIN_ROWS_PER_DELAY)
    if max_delay < 2 or exogenous.shape[1] == 0:
        return None
    spaced_rows = np.linspace(max_delay, len(target) - max_delay - 1, _COPY_SAMPLE_SIZE)
    rows = np.unique(spaced_rows.astype(np.int64))
    shifted = target[rows[:, None] - np.arange(-max_delay, max_delay + 1)]
    is_copy = _compute_squared_correlations(exogenous[rows], shifted) > 1 - _COPY_TOLERANCE
    is_copy &= (np.abs(np.diff(exogenous[rows], axis=0)) > 0).sum(axis=0)[:, None] >= MIN_PAIRS
    # A column that also matches later targets is a season or a trend, which is known in advance.
    matches_future = is_copy[:, : max_delay + 1].any(axis=1, keepdims=True)
    delays, columns = np.nonzero((is_copy[:, max_delay + 1 :] & ~matches_future).T)
    return (int(columns[0]), int(delays[0]) + 1) if len(columns) else None


def find_filter_column(exogenous: Floats, target: Floats) -> tuple[int, int] | None:
    """Return the column and delay of the most recent exact linear filter of the target.

    That covers rolling and exponential means, differences and wavelet bands. The input of a
    noise-free system is also a filter of its output, with a delay of 0; so at that delay only an
    average counts. ``exogenous`` has shape (rows, columns), and ``target`` (rows,).
    """
    lag_count = min(_MAX_DELAY, len(target) // _MIN_ROWS_PER_DELAY)
    if lag_count < _MIN_FILTER_LAGS:
        return None
    windows = sliding_window_view(target, lag_count)[-2 * lag_count :, ::-1]
    columns = exogenous[-2 * lag_count :]
    is_complete = ~np.isnan(windows).any(axis=1)
    columns = columns[is_complete]
    is_continuous = (np.diff(np.sort(columns, axis=0), axis=0) > 0).sum(axis=0) >= MIN_PAIRS
    candidates = np.flatnonzero(is_continuous & ~np.isnan(columns).any(axis=0))
    if len(candidates) == 0 or len(columns) < _MIN_ROWS_PER_LAG * lag_count:
        return None
    lags, columns = (
        values - values.mean(axis=0) for values in (windows[is_complete], columns[:, candidates])
    )
    gram = lags.T @ lags
    variance = gram[0, 0]
    if variance == 0:
        return None
    factor = cho_factor(gram[::-1, ::-1] + _RIDGE * variance * np.eye(lag_count))
    if factor[0][-1, -1] ** 2 < _MIN_INNOVATION_RATIO * _FILTER_TOLERANCE * variance:
        return None  # the target is itself an exact filter of its past, as is any matching cycle
    weights = cho_solve(factor, (lags.T @ columns)[::-1])[::-1]
    errors = np.sum((columns - lags @ weights) ** 2, axis=0)
    is_filter = errors < _FILTER_TOLERANCE * np.sum(columns**2, axis=0)
    is_used = np.abs(weights) > _MIN_RELATIVE_WEIGHT * np.abs(weights).max(axis=0)
    delays = is_used.argmax(axis=0)
    is_average = (is_used.sum(axis=0) > 1) & ~(is_used & (weights < 0)).any(axis=0)
    has_unit_sum = np.abs(weights.sum(axis=0) - 1) < _WEIGHT_SUM_TOLERANCE
    is_leak = is_filter & ((delays > 0) | (is_average & has_unit_sum))
    if not is_leak.any():
        return None
    position = np.flatnonzero(is_leak)[delays[is_leak].argmin()]
    return int(candidates[position]), int(delays[position])
