"""Detect one-hot calendar columns, whose lags are redundant given their current values."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._training import config
from .._typing import Flags, Floats, Ints


def _has_equal_durations(is_active: Flags, is_consecutive: Flags) -> bool:
    """Return whether most runs of a group's categories have about the same length.

    ``is_active`` has shape (rows, categories). ``is_consecutive`` has shape (rows - 1,), and marks
    the pairs of adjacent rows that are both observed and in the same series.
    """
    changes = np.flatnonzero((is_active[1:] != is_active[:-1]).any(axis=1) | ~is_consecutive)
    is_complete_run = is_consecutive[changes[1:]] & is_consecutive[changes[:-1]]
    durations = np.diff(changes)[is_complete_run]
    if len(durations) == 0:
        return False
    return (
        np.mean(np.abs(durations / np.median(durations) - 1) <= config.CALENDAR_DURATION_TOLERANCE)
        >= config.MIN_CALENDAR_CONSISTENCY
    )


def find_calendar_columns(values: Floats, offsets: Ints) -> Flags:
    """Mark the binary columns that are active in a fixed order, each for the same duration.

    ``values`` has the shape (rows, columns). One category of a group may have been dropped.
    """
    is_calendar = np.zeros(values.shape[1], dtype=bool)
    if values.shape[1] < config.MIN_CALENDAR_CATEGORIES:
        return is_calendar
    is_high = values == np.fmax.reduce(values)
    is_missing = np.isnan(values)
    is_binary = (is_high | is_missing | (values == np.fmin.reduce(values))).all(axis=0)
    if len(binary_columns := np.flatnonzero(is_binary)) < config.MIN_CALENDAR_CATEGORIES:
        return is_calendar
    is_active = is_high[:, binary_columns]
    is_observed = is_missing[:, binary_columns].sum(axis=1) < len(binary_columns)
    is_consecutive = is_observed[1:] & is_observed[:-1]
    is_consecutive[offsets[1:-1] - 1] = False
    falling_edges = (is_active[:-1] & ~is_active[1:])[is_consecutive].astype(np.float32)
    rising_edges = (~is_active[:-1] & is_active[1:])[is_consecutive].astype(np.float32)
    # Column k succeeds column j if most rising edges of k coincide with falling edges of j.
    edge_counts = np.maximum(falling_edges.sum(axis=0)[:, None], rising_edges.sum(axis=0))
    is_successor = falling_edges.T @ rising_edges >= np.maximum(
        config.MIN_CALENDAR_CONSISTENCY * edge_counts - 1, 1
    )
    is_successor &= falling_edges.T @ rising_edges > edge_counts / 2
    groups = connected_components(is_successor, directed=False)[1]
    for group in np.flatnonzero(np.bincount(groups) >= config.MIN_CALENDAR_CATEGORIES):
        members = is_active[:, groups == group]
        is_one_hot = np.mean(members[is_observed].sum(axis=1) == 1) >= config.MIN_ONE_HOT_FRACTION
        if is_one_hot and _has_equal_durations(members, is_consecutive):
            is_calendar[binary_columns[groups == group]] = True
    return is_calendar
