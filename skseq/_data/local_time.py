"""The local time of each row, for a model that reads the calendar."""

import re
from typing import Any

import numpy as np

from .._model.columns import ColumnRoles
from .._typing import Floats, Ints
from .dataset import Dataset, convert_to_local_times
from .index import SeriesEnd
from .panel_dataset import PanelDataset


def convert_to_days(times: np.ndarray) -> Floats:
    """Convert ``datetime64`` values to days since 1970, with NaN for NaT."""
    return (times - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def _get_zone_name(times: Any) -> str:
    """Return the IANA name of the time zone, whichever library provides it, or else its text."""
    text = str(getattr(times, "tz", None))
    match = re.search(r"[A-Z]\w+(/[A-Z][\w+-]+)+", text)
    return match[0] if match else text


def list_time_zones(dataset: Dataset) -> list[str]:
    """Return the names of the time zones of X, with "None" for times without one."""
    series = [dataset.series[0]] if isinstance(dataset, PanelDataset) else dataset.series
    return sorted({_get_zone_name(item.X.index.times) for item in series})


def _check_days(days: Floats, zones: list[str], columns: ColumnRoles) -> Floats:
    if np.isnan(days).any():
        raise ValueError(
            "The model reads the calendar of its training data, but X has no timestamps. Give X "
            "its time index, or fit with calendar=False."
        )
    if columns.time_zones and len(columns.time_zones) == 1 and zones != columns.time_zones:
        raise ValueError(
            f"The model reads the local time in the time zone {columns.time_zones[0]}, but X has "
            f"the time zone {', '.join(zones)}. Convert X with tz_convert or tz_localize."
        )
    return days


def read_times(
    dataset: Dataset, columns: ColumnRoles, future_offsets: Ints | None = None
) -> Floats | None:
    """Return the ``times`` for ``build_rows``: of the grid, or else of some rows after it."""
    if columns.time_zones is None:
        return None
    times = dataset.get_local_times(None if future_offsets is None else np.diff(future_offsets))
    return _check_days(convert_to_days(times), list_time_zones(dataset), columns)


def read_label_times(labels: Any, row_count: int, columns: ColumnRoles) -> Floats | None:
    """Return the ``times`` for ``build_rows`` of rows with these timestamps."""
    if columns.time_zones is None:
        return None
    days = convert_to_days(convert_to_local_times(labels, row_count))
    return _check_days(days, [_get_zone_name(labels)], columns)


def read_following_times(end: SeriesEnd, row_count: int, columns: ColumnRoles) -> Floats | None:
    """Return the ``times`` for ``build_rows`` of the rows after the end of one series."""
    if columns.time_zones is None:
        return None
    return read_label_times(end.get_future_labels(row_count), row_count, columns)


def build_dataset_rows(dataset: Dataset, columns: ColumnRoles) -> Floats:
    """Return the rows that a model reads for X, and for y if the dataset has one."""
    return columns.build_rows(dataset.values, dataset.targets, read_times(dataset, columns))
