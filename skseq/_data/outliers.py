"""Find the training values that are outliers or missing-value codes."""

from collections.abc import Callable

import numpy as np

from .._training import config
from .._typing import Flags, Floats, Ints

_MEDIAN_SAMPLE_SIZE = 4096  # the most values from which the median is estimated
_ROUNDING_TOLERANCE = 1e-13  # a relative distance from the median below this is rounding error

# Missing-value codes.
_NINES = np.array([999.0, 9999.0, 99999.0, 999999.0, 999.9, 9999.9, 999.99, 9999.99])
_NEGATIVE_CODES = np.array([*-_NINES, -32768.0, -32767.0, -(2.0**31)])
_SHORT_CODES = np.array([-99.0, -99.9, -99.99])  # too likely as data, unless they repeat
_POSITIVE_CODES = np.array([*_NINES, 32767.0, 65535.0, 2.0**31 - 1])
_SHORT_CODE_LIMIT = -100  # a negative code below this needs no repetition
_MIN_RESERVED_CODE = 1000  # only positive codes above this are reserved for later data
_FILL_VALUE = 1e20  # a common fill value in climate data
_FILL_VALUE_DISTANCE = 1e15  # any value beyond this relative distance is a fill value
_CLIP_LIMIT = 1e30  # values are clipped to this magnitude, so that they fit in float32
_UNIT_MAXIMUM_TOLERANCE = 1e-9  # a column whose maximum is this close to 1 may be min-max scaled


def _is_code(values: Floats, codes: Floats) -> Flags:
    return np.isin(values.astype(np.float32), codes.astype(np.float32))


def _is_below_range(codes: Floats, low: float, high: float) -> Flags:
    """Mark negative codes that no continuation of the range from low to high would reach."""
    return (low >= 0) | (low - codes > high - low)


def find_reserved_codes(low: float, high: float) -> Floats:
    """Return the usual missing-value codes that cannot be data in a column with this range."""
    positive = _POSITIVE_CODES[
        max(_MIN_RESERVED_CODE, high + config.OUTLIER_DISTANCE_RATIO * (high - low))
        < _POSITIVE_CODES
    ]
    codes = np.append(_NEGATIVE_CODES[_is_below_range(_NEGATIVE_CODES, low, high)], positive)
    return np.union1d(codes, codes.astype(np.float32))


def _is_negative_code(values: Floats) -> Flags:
    return _is_code(np.clip(values, -_CLIP_LIMIT, 0), np.append(_NEGATIVE_CODES, _SHORT_CODES))


def _find_negative_codes(values: Floats) -> Floats:
    if values.min(initial=0.0) > _SHORT_CODES[0]:
        return values[:0]
    is_code = _is_negative_code(values)
    if is_code.all() or not is_code.any():
        return values[:0]
    codes, counts = np.unique(values[is_code], return_counts=True)
    is_plausible = (counts > 1) | (codes < _SHORT_CODE_LIMIT)
    others = values[~is_code]
    return codes[is_plausible & _is_below_range(codes, others.min(), others.max())]


def find_series_with_codes(values: Floats, offsets: Ints) -> list[int]:
    """Return the series that ``mask_negative_codes`` may change, in (rows, columns) values."""
    rows, columns = np.nonzero(values <= _SHORT_CODES[0])
    is_code = _is_negative_code(values[rows, columns])
    return np.unique(np.searchsorted(offsets, rows[is_code], side="right") - 1).tolist()


def mask_negative_codes(actual: Floats) -> Floats:
    """Replace codes such as -999 by NaN in (rows, columns) values that are to be scored.

    No model takes part, so that all candidates of a search are scored on the same values.
    """
    for position, column in enumerate(actual.T):
        if len(codes := _find_negative_codes(column[~np.isnan(column)])):
            actual = actual.copy()
            actual[np.isin(column, codes), position] = np.nan
    return actual


def _compute_relative_distances(values: Floats) -> Floats | None:
    """Return deviations from the median, over the largest ordinary one; None if none is extreme."""
    median = np.median(values[:: len(values) // _MEDIAN_SAMPLE_SIZE + 1])
    deviations = values - median
    distances = np.sort(np.abs(deviations))[len(values) // 2 :]
    is_rounding_error = distances[:-1] <= _ROUNDING_TOLERANCE * max(
        abs(median), min(distances[-1], 1.0)
    )
    gaps = np.flatnonzero(
        (distances[1:] > config.OUTLIER_DISTANCE_RATIO * distances[:-1]) & ~is_rounding_error
    )
    return deviations / distances[gaps[0]] if len(gaps) else None


def _is_periodic(starts: Ints) -> bool:
    """Return whether events start at multiples of one interval, as monthly ones nearly do."""
    if len(starts) < config.MIN_PERIODIC_EVENTS:
        return False
    intervals = np.diff(starts)
    tolerance = (
        config.PERIOD_TOLERANCE
        if len(starts) > config.MIN_PERIODIC_EVENTS
        else config.STRICT_PERIOD_TOLERANCE
    )
    return (
        np.mean(np.abs(intervals / np.median(intervals) - 1) <= tolerance)
        > config.MIN_PERIODIC_FRACTION
    )


def _is_outlier_group(column: Floats, rows: Ints, distance: float, are_adjacent: Flags) -> bool:
    """Return whether the extreme values of a group of similar magnitude are outliers.

    Parameters
    ----------
    column : ndarray of shape (rows,)
        All values of the column.
    rows : ndarray of int, of shape (group size,)
        The rows of the group, in increasing order.
    distance : float
        The signed relative distance of the group's value that is nearest to the median.
    are_adjacent : ndarray of bool, of shape (group size - 1,)
        Whether successive rows of the group have no other observed value between them.
    """
    starts = rows[np.append(True, ~are_adjacent)]
    if len(rows) == 1:
        return True
    is_periodic = _is_periodic(starts)
    is_level_shift = len(starts) == 1 and np.isnan(column[rows[-1] + 1 :]).all()
    is_rare = len(rows) <= config.MAX_OUTLIER_FRACTION * len(column) and not is_level_shift
    value = column[rows[0]]
    is_constant = (column[rows] == value).all()
    is_min_max_scaled = value == 0 and abs(np.nanmax(column) - 1) < _UNIT_MAXIMUM_TOLERANCE
    if is_constant and distance < 0 and (value < 0 or is_min_max_scaled):  # a code, maybe rescaled
        return is_rare or not (is_periodic or len(starts) == 1)
    # The more a value recurs, the farther it must be to count as an outlier.
    is_pattern = len(starts) >= config.MIN_PATTERN_EVENTS and not is_constant
    min_distance = (
        config.MIN_PATTERN_OUTLIER_DISTANCE if is_pattern else config.MIN_OUTLIER_DISTANCE
    )
    return is_rare and not is_periodic and abs(distance) > min_distance


def find_outlier_values(column: Floats, is_explained: Callable[[Ints], bool]) -> Floats:
    """Return the distinct values of a column that are to be treated as missing.

    These are missing-value codes, and extreme values that do not persist, do not recur, and are
    not at rows for which ``is_explained`` holds.
    """
    observed = np.flatnonzero(~np.isnan(column))
    outliers = [_find_negative_codes(column[observed])]
    if len(outliers[0]):
        observed = observed[~np.isin(column[observed], outliers[0])]
    values = column[observed]
    distances = (
        _compute_relative_distances(values) if len(values) >= config.MIN_OUTLIER_ROWS else None
    )
    if distances is None:
        return outliers[0]
    extreme_indices = np.flatnonzero(np.abs(distances) > 1)
    extreme_indices = extreme_indices[np.argsort(distances[extreme_indices])]
    ratios = distances[extreme_indices[1:]] / distances[extreme_indices[:-1]]
    is_new_group = (ratios > config.OUTLIER_DISTANCE_RATIO) | (
        ratios < 1 / config.OUTLIER_DISTANCE_RATIO
    )
    for group in map(np.sort, np.split(extreme_indices, np.flatnonzero(is_new_group) + 1)):
        rows = observed[group]
        is_code = _is_code(np.clip(values[group], 0, _CLIP_LIMIT), _POSITIVE_CODES)
        is_code |= np.abs(distances[group]) > _FILL_VALUE_DISTANCE
        distance = distances[group][np.abs(distances[group]).argmin()]
        is_outlier = is_code.all() or _is_outlier_group(column, rows, distance, np.diff(group) == 1)
        if is_outlier and not is_explained(rows):
            outliers.append(np.unique(values[group]))
    return np.concatenate(outliers)


def find_panel_outliers(
    column: Floats, offsets: Ints, is_explained: Callable[[Ints], bool]
) -> Floats:
    """Apply ``find_outlier_values`` to concatenated series, which may differ in scale.

    A value that is ordinary for its own series is data. A long positive code is found within its
    series, even if another series is larger.
    """
    pooled = find_outlier_values(column, is_explained)
    if len(offsets) == 2:
        return pooled
    long_codes = _POSITIVE_CODES[_POSITIVE_CODES > _MIN_RESERVED_CODE]
    outliers = [_find_negative_codes(column[~np.isnan(column)])]
    is_suspect = np.isin(column, np.setdiff1d(pooled, outliers[0]))
    is_code = _is_code(np.clip(column, 0, _CLIP_LIMIT), long_codes)
    for index in np.unique(np.searchsorted(offsets, np.flatnonzero(is_suspect | is_code), "right")):
        rows = slice(*offsets[index - 1 : index + 1])
        values = column[rows]
        observed_count = (~np.isnan(values)).sum()
        if observed_count >= config.MIN_OUTLIER_ROWS:
            local = find_outlier_values(values, lambda _: False)
            suspects = np.intersect1d(local, values[is_suspect[rows] | is_code[rows]])
            extreme_rows = rows.start + np.flatnonzero(np.isin(values, suspects))
            if len(suspects) and not is_explained(extreme_rows):
                outliers.append(suspects)
        elif 2 * is_suspect[rows].sum() < observed_count:
            outliers.append(values[is_suspect[rows]])
    return np.unique(np.concatenate(outliers))


def has_coincident_event(rows: Ints, others: Floats, direction: int) -> bool:
    """Return whether one of ``others`` (rows, columns) has a rare event at most of some rows.

    The event may also be a few rows later, if ``direction`` is 1, or earlier, if it is -1.
    """
    for column in others.T:
        codes = np.append(_NEGATIVE_CODES, _POSITIVE_CODES)
        is_code = _is_code(np.clip(column, -_CLIP_LIMIT, _CLIP_LIMIT), codes) | (
            np.abs(column) == _FILL_VALUE
        )
        column = np.where(is_code, np.median(column[~np.isnan(column)]), column)  # explains nothing
        distances = np.abs(column - np.nanmedian(column))
        is_event = distances > config.EVENT_DISTANCE_RATIO * np.nanquantile(
            distances, 1 - config.MAX_EVENT_RATE
        )
        for width in (1, config.EVENT_WINDOW_LENGTH):
            counts = np.convolve(is_event[::-direction], np.ones(width))[: len(column)]
            is_near_event = counts[::-direction] > 0
            if (
                is_near_event.mean() <= config.MAX_EVENT_RATE
                and is_near_event[rows].mean() > config.MIN_COINCIDENCE_FRACTION
            ):
                return True
    return False
