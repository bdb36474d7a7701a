"""Input checks and time axis handling for the displays."""

from typing import Any

import numpy as np

from .._data.containers import get_labels, is_collection, is_pandas, take_rows, to_narwhals
from .._data.long_layout import KeyColumns, LongLayout
from .._data.long_rows import is_long_frame, read_long_rows
from .._data.timestamps import parse_timestamps
from .._typing import Data

FIGURE_WIDTH = 8  # in inches
SERIES_COLOR = "0.3"  # the gray level of the input series
_DEFAULT_SERIES_COUNT = 4  # of a long frame, which are drawn if none is selected
_SECONDS_PER_UNIT = {"days": 86_400.0, "hours": 3600.0, "minutes": 60.0, "seconds": 1.0}
# Durations are drawn in the largest unit in which the longest of them is at least this value.
_MIN_DURATION_IN_UNITS = 3


def check_single_sequence(X: Data) -> None:
    """Raise ``ValueError`` if ``X`` is a collection of sequences."""
    if is_collection(X):
        raise ValueError(
            f"A display shows one sequence, but got a list of {len(X)}. Pass a single sequence, "
            "or a long frame with series=."
        )


def select_keys(layout: LongLayout, series: Any) -> list[Any]:
    """Return the keys that the parameter ``series`` selects: by default, the first few."""
    if layout.keys is None:
        if series is not None:
            raise build_no_keys_error(series)
        return [None]
    if series is None:
        return [layout.get_key(i) for i in range(min(len(layout.keys), _DEFAULT_SERIES_COUNT))]
    keys = series if isinstance(series, list) else [series]
    if not keys or any(layout.find_series(key) is None for key in keys):
        raise ValueError(
            f"series must be a key of the long frame, such as {layout.get_key(0)!r}, or a list of "
            f"keys; got {series!r}."
        )
    return keys


def build_no_keys_error(series: Any) -> ValueError:
    """Explain that ``series`` was given for one sequence."""
    return ValueError(f"series={series!r} selects from a long frame, but the data have no keys.")


def extract_series(table: Data, columns: KeyColumns, key: Any) -> Data:
    """Return the rows of one key as a pandas table with a time index, or None if there are none.

    A table that is not a long frame is returned as it is.
    """
    if not is_long_frame(table, columns, expects_steps=key is not None):
        return table
    import pandas as pd

    rows = read_long_rows(table, columns, "the data")
    position = 0 if key is None else rows.layout.find_series(key)
    if position is None:
        return None
    order = rows.sort_rows("the data")
    order = order[rows.series_ids[order] == position]
    data = take_rows(rows.data, order)
    if not is_pandas(data):
        frame = to_narwhals(data)
        data = pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})
    return data.set_axis(rows.times[rows.time_codes[order]])


def get_column_index(
    column: int | str, column_names: list[Any], parameter_name: str, table_name: str
) -> int:
    """Return the index of a column that is given by index or by name.

    ``column_names`` has None for an unnamed column. ``parameter_name`` and ``table_name`` are used
    in the ``ValueError`` that is raised if there is no such column.
    """
    if column not in (column_names if isinstance(column, str) else range(len(column_names))):
        raise ValueError(
            f"{parameter_name}={column!r} is not one of the {len(column_names)} column(s) of "
            f"{table_name}."
        )
    return column_names.index(column) if isinstance(column, str) else column


def get_x_values(table: Data, first_row: int = 0) -> Any:
    """Return the value on the horizontal axis of each row of ``table``.

    These are its timestamps, or else its increasing integer labels, or else row numbers that start
    at ``first_row``. The result is a pandas index or an array, of shape (n_rows,).
    """
    labels = get_labels(table)
    times = None if labels is None else parse_timestamps(labels, "the data")
    if times is not None:
        return times.to_timestamp() if hasattr(times, "to_timestamp") else times
    is_numeric = labels is not None and labels.dtype.kind in "iu" and labels.is_monotonic_increasing
    return labels if is_numeric else first_row + np.arange(len(table))


class TimeAxis:
    """The horizontal axis of a plot, which may already contain a pandas plot.

    Parameters
    ----------
    ax : matplotlib Axes
        The axes to draw on.
    x_values : pandas Index or ndarray of shape (n_rows,)
        A result of ``get_x_values``, which determines the unit and the tick format.
    """

    def __init__(self, ax: Any, x_values: Any) -> None:
        self._ax = ax
        self._x_values = x_values
        # pandas sets ax.freq, and then uses period ordinals of that frequency as coordinates.
        self._pandas_frequency = getattr(ax, "freq", None)
        self._duration_unit = None
        if x_values.dtype.kind == "m" and not ax.has_data():
            max_seconds = np.abs(x_values.total_seconds()).max()
            units = (
                unit
                for unit, unit_seconds in _SECONDS_PER_UNIT.items()
                if max_seconds >= _MIN_DURATION_IN_UNITS * unit_seconds
            )
            self._duration_unit = next(units, "seconds")

    def convert_to_coordinates(self, x_values: Any) -> Any:
        """Convert a result of ``get_x_values`` to the data coordinates of this axis."""
        if x_values.dtype.kind == "m" and self._duration_unit:
            return x_values.total_seconds() / _SECONDS_PER_UNIT[self._duration_unit]
        if x_values.dtype.kind == "M" and self._pandas_frequency:
            return x_values.tz_localize(None).to_period(self._pandas_frequency).asi8
        return x_values

    def format_axis(self) -> None:
        """Set the label, the limits or the tick format. Call this after drawing."""
        from matplotlib.dates import ConciseDateFormatter

        ax = self._ax
        if self._duration_unit:
            ax.set_xlabel(self._duration_unit)
        elif self._pandas_frequency:
            ax.autoscale(axis="x")  # pandas fixed the limits to the range of its plot
        elif self._x_values.dtype.kind == "M":
            ax.xaxis.set_major_formatter(
                ConciseDateFormatter(ax.xaxis.get_major_locator(), tz=self._x_values.tz)
            )
