"""The input of an estimator: any number of series, each on a regular time grid."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets
from .._typing import Data, Floats, Ints
from .containers import ContainerFormat, is_collection, take_columns, take_rows
from .conversion import check_finite, to_float_array
from .frequency import Frequency
from .frequency_inference import has_same_duration
from .index import SeriesIndex
from .natural_periods import get_natural_periods


class Table(NamedTuple):
    """The X or the y of one series: the caller's rows in their original dtypes, and their index."""

    data: Data
    container: ContainerFormat
    index: SeriesIndex  # type: ignore[assignment]  # hides tuple.index
    name: str

    def to_grid_values(self, columns: Ints | None = None) -> Floats:
        """Return numeric columns as (grid rows, columns) floats. It may be the caller's memory."""
        data = self.data
        names = self.container.column_names
        if columns is not None and not self.container.is_flat:
            data = take_columns(data, columns)
            names = [column if names is None else names[column] for column in columns.tolist()]
        values = to_float_array(data, self.name)
        check_finite(values, names, self.name)
        return self.index.expand_to_grid(values)


class Series(NamedTuple):
    """One series. Its y, if it has one, has as many given rows and grid rows as its X."""

    X: Table
    y: Table | None

    @property
    def row_count(self) -> int:
        """The number of rows of the grid."""
        return self.X.index.row_count

    def describe_output(self, replayed: Ints) -> tuple[ContainerFormat, SeriesIndex]:
        """Return the format and index that a forecast continues: y's, unless only X has times."""
        if self.y is None:
            return self.X.container.select_columns(replayed), self.X.index
        uses_y_labels = self.X.index.times is None and self.y.container.library != "numpy"
        if self.y.index.times is not None or uses_y_labels:
            return self.y.container, self.y.index
        return self.y.container._replace(library=self.X.container.library), self.X.index

    def get_target_labels(self) -> Any:
        """Return the pandas label of the predicted value in each row of the grid."""
        labels = self.describe_output(np.empty(0, np.int64))[1].get_grid_labels()
        is_on_grid = labels is not None and len(labels) == self.row_count
        return labels if is_on_grid else self.X.index.get_grid_labels()

    def take_before(self, row: int) -> tuple[Data, Data]:
        """Return the caller's X and y before a row of the grid."""
        count = int(self.X.index.count_given_before(row))
        if self.y is None:
            return take_rows(self.X.data, slice(count)), None
        count = min(count, int(self.y.index.count_given_before(row)))
        X_rows = self.X.index.grid_rows
        y_rows = self.y.index.grid_rows
        if X_rows is not None and y_rows is not None:
            while count > 1 and X_rows[count - 1] != y_rows[count - 1]:
                count -= 1  # X and a shifted y must end on the same side of a gap
        return take_rows(self.X.data, slice(count)), take_rows(self.y.data, slice(count))


def _concatenate_tables(tables: Sequence[Table], columns: Ints | None = None) -> Floats:
    parts = [table.to_grid_values(columns) for table in tables]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class Dataset:
    """Any number of series. ``values`` and ``targets`` concatenate their grids as floats.

    Parameters
    ----------
    series : list of Series
        The series.
    X : array-like, frame, or a list of those
        The caller's input, whose container type is used for results.
    """

    def __init__(self, series: list[Series], X: Data) -> None:
        self.series: Sequence[Series] = series
        self.is_collection = is_collection(X)
        self._is_stacked = isinstance(X, np.ndarray) and X.ndim == 3
        self.offsets = convert_lengths_to_offsets(np.array([item.row_count for item in series]))

    @cached_property
    def values(self) -> Floats:
        """X, of shape (rows, columns)."""
        return self.read_columns()

    def read_columns(self, columns: Ints | None = None) -> Floats:
        """Return some columns of X, or all, as (grid rows, columns) floats."""
        return _concatenate_tables([series.X for series in self.series], columns)

    @cached_property
    def targets(self) -> Floats | None:
        """y, of shape (rows, outputs)."""
        tables = [series.y for series in self.series if series.y is not None]
        return _concatenate_tables(tables) if tables else None

    @property
    def column_names(self) -> list[Any] | None:
        """The names of the columns of X."""
        return self.series[0].X.container.column_names

    @property
    def feature_names(self) -> list[str] | None:
        """The column names, if X is a frame and they are all strings."""
        names = None if self.series[0].X.container.is_flat else self.column_names
        return names if names and all(isinstance(name, str) for name in names) else None

    @property
    def frequency(self) -> Frequency | None:
        """The common frequency of the series, if it can be saved."""
        frequencies = dict.fromkeys(self._list_frequencies())
        known = [item for item in frequencies if item and item.unit != "custom"]
        is_common = known and all(has_same_duration(item, known[0]) for item in known[1:])
        return known[0]._replace(offset=None) if is_common else None

    def _list_frequencies(self) -> list[Frequency | None]:
        return [series.X.index.frequency for series in self.series]

    def get_season_lengths(self) -> Ints:
        """Return the shortest natural period of each series' frequency, or 1 if it has none."""
        return np.array([(*get_natural_periods(item), 1)[0] for item in self._list_frequencies()])

    def get_local_times(self, future_lengths: Ints | None = None) -> np.ndarray:
        """Return the local time of each grid row of X, as naive ``datetime64[us]``.

        With ``future_lengths``, of shape (series,), the result is instead for that many rows after
        each series. A period gives its start, and a series without dates gives NaT.
        """
        parts = []
        for position, series in enumerate(self.series):
            index = series.X.index
            count = index.row_count if future_lengths is None else int(future_lengths[position])
            if index.times is None or count == 0:
                times = None
            elif future_lengths is None:
                times = index.get_grid_labels()
            else:
                times = index.get_end().get_future_labels(count)
            parts.append(convert_to_local_times(times, count))
        return np.concatenate(parts)

    def split_rows(self, values: np.ndarray) -> list[Any]:
        """Split concatenated rows by series."""
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def split_argument(self, argument: Data, name: str) -> list[Data]:
        """Return the part of an argument such as ``exog`` that belongs to each series."""
        return split_by_series(argument, len(self.series) if self.is_collection else None, name)

    def read_row_values(self, argument: Data, name: str) -> Floats:
        """Read an argument that has one number for each given row, as a vector on the grid."""
        parts = []
        for series, part in zip(self.series, self.split_argument(argument, name), strict=True):
            index = series.X.index if series.y is None else series.y.index
            values = to_float_array(part, name)
            check_row_values(values, index.given_count, name)
            parts.append(index.expand_to_grid(values)[:, 0])
        return np.concatenate(parts)

    def take_before(self, rows: Sequence[int] | Ints) -> tuple[Data, Data]:
        """Return the caller's X and y, with each series cut before a row of its grid."""
        parts = [series.take_before(row) for series, row in zip(self.series, rows, strict=True)]
        if not self.is_collection:
            return parts[0]
        return [X for X, _ in parts], None if parts[0][1] is None else [y for _, y in parts]

    def join_results(self, results: Sequence[Data]) -> Data:
        """Return a result for each series, in the container that the series came in."""
        if not self.is_collection:
            return results[0]
        is_stacked = self._is_stacked and isinstance(results[0], np.ndarray)
        return np.stack(results) if is_stacked else list(results)

    def build_output(
        self,
        values: Floats,
        convert_format: Callable[[ContainerFormat], ContainerFormat] = lambda container: container,
        include_missing: bool = False,
        include_keys: bool = True,
    ) -> Data:
        """Return one row of ``values`` for each given row, or for each row of the grid.

        ``include_keys`` selects whether the key and time columns of a long frame are added.
        """
        results = []
        for rows, series in zip(self.split_rows(values), self.series, strict=True):
            index = series.X.index
            container = convert_format(series.X.container)
            if include_missing and index.grid_rows is not None:
                results.append(container.build_table(rows, index.get_grid_labels()))
            else:
                results.append(container.build_table(index.select_given(rows), index.labels))
        return self.join_results(results)

    def build_completed(self, values: Floats) -> Data:
        """Return (grid rows, columns) values in place of X."""
        return self.build_output(values, include_missing=True)

    def describe_row(self, row: int) -> str:
        """Name one of the concatenated rows in a message."""
        position = int(np.searchsorted(self.offsets, row, side="right")) - 1
        text = self.series[position].X.index.describe_row(row - self.offsets[position])
        return text + (f" of sequence {position}" if len(self.series) > 1 else "")


def split_by_series(argument: Data, series_count: int | None, name: str) -> list[Data]:
    """Return the item of a list for each series. ``series_count`` is None if X is no list."""
    if series_count is None:
        return [argument]
    if argument is None:
        return [None] * series_count
    if not isinstance(argument, list | tuple | np.ndarray) or len(argument) != series_count:
        raise ValueError(
            f"X holds {series_count} sequences, so {name} must be a list of {series_count}."
        )
    return list(argument)


def check_row_values(values: Floats, row_count: int, name: str) -> None:
    """Raise unless (rows, columns) ``values`` have one number for each of ``row_count`` rows."""
    if values.shape != (row_count, 1):
        raise ValueError(
            f"{name} must have one value for each of the {row_count} rows of X; "
            f"its shape is {values.shape}."
        )


def convert_to_local_times(times: Any, row_count: int) -> np.ndarray:
    """Return timestamps or periods as naive local ``datetime64[us]``, and other labels as NaT."""
    if times is None or times.dtype.kind not in "MO":
        return np.full(row_count, np.datetime64("NaT", "us"))
    times = times.to_timestamp() if times.dtype.kind == "O" else times.tz_localize(None)
    return times.as_unit("us").to_numpy()
