"""The ``Dataset`` of a long frame, whose operations are vectorized over the series."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._typing import Data, Floats, Ints
from .containers import ContainerFormat, get_format, get_labels, is_pandas, take_rows
from .conversion import to_float_array
from .dataset import Dataset, Series, Table, check_row_values, convert_to_local_times
from .frequency import Frequency
from .long_layout import prepend_key_columns
from .panel import PanelIndex


class _LazySeries(Sequence[Series]):
    """A sequence of series, each of which is built when it is first requested."""

    def __init__(self, build_series: Callable[[int], Series], count: int) -> None:
        self._build_series = build_series
        self._positions = range(count)
        self._cache: dict[int, Series] = {}

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        position = self._positions[position]
        if position not in self._cache:
            self._cache[position] = self._build_series(position)
        return self._cache[position]


class PanelDataset(Dataset):
    """The series of a long frame, in the order of their first rows.

    Parameters
    ----------
    inputs : tuple of (X, y)
        The caller's arguments.
    tables : Series
        Their columns in all rows, in the caller's order. The indexes only count those rows.
    panel, target_panel : PanelIndex
        The keys and times of X and of y. They are one object, unless y has shifted times.
    keeps_keys : bool
        Whether the tables of X keep their keys and times, as Pipeline steps need.
    """

    def __init__(
        self,
        inputs: tuple[Data, Data],
        tables: Series,
        panel: PanelIndex,
        target_panel: PanelIndex,
        keeps_keys: bool,
    ) -> None:
        self.inputs = inputs
        self.tables = tables
        self.panel = panel
        self.target_panel = target_panel
        self.offsets = panel.offsets
        self.is_collection = False
        self.series = _LazySeries(self._build_series, len(panel.starts))
        self._keeps_keys = keeps_keys

    @cached_property
    def source_rows(self) -> Ints:
        """The caller's row for each grid row, and -1 for a missing timestamp."""
        return self.panel.find_source_rows()

    def get_given_rows(self, position: int) -> Ints:
        """Return the caller's rows of a series, in time order."""
        rows = self.source_rows[self.offsets[position] : self.offsets[position + 1]]
        return rows[rows >= 0]

    def _build_series(self, position: int) -> Series:
        rows = self.get_given_rows(position)

        def build_table(table: Table, panel: PanelIndex, keeps_keys: bool) -> Table:
            index = panel.get_series_index(
                position, panel.grid_rows[rows] - panel.offsets[position]
            )
            data = take_rows(table.data, rows)
            if keeps_keys:
                index = index._replace(layout=panel.layout.select_series(position))
                if is_pandas(data) and not panel.layout.is_index:
                    data = data.reset_index(drop=True)
            elif is_pandas(data):
                data = data.set_axis(index.times)
            return table._replace(data=data, index=index)

        X, y = self.tables
        return Series(
            build_table(X, self.panel, self._keeps_keys),
            y and build_table(y, self.target_panel, False),
        )

    def read_columns(self, columns: Ints | None = None) -> Floats:
        """Return some columns of X, or all, as (grid rows, columns) floats."""
        return self.panel.expand_to_grid(self.tables.X.to_grid_values(columns))

    @cached_property
    def targets(self) -> Floats | None:
        """y, of shape (rows, outputs)."""
        y = self.tables.y
        return None if y is None else self.target_panel.expand_to_grid(y.to_grid_values())

    def _list_frequencies(self) -> list[Frequency | None]:
        return [timeline.end.frequency for timeline in self.panel.timelines]

    def get_season_lengths(self) -> Ints:
        """Return the shortest natural period of each series' frequency, or 1 if it has none."""
        return super().get_season_lengths()[self.panel.timeline_ids]

    def get_local_times(self, future_lengths: Ints | None = None) -> np.ndarray:
        """Return the local time of each grid row or future row; see ``Dataset``."""
        times, codes = self.panel.locate_times(*self.panel.enumerate_rows(future_lengths))
        return convert_to_local_times(times, len(times))[codes]

    def read_row_values(self, argument: Data, name: str) -> Floats:
        """Read an argument that has one number for each given row, as a vector on the grid."""
        values = to_float_array(argument, name)
        check_row_values(values, len(self.panel.grid_rows), name)
        return self.target_panel.expand_to_grid(values)[:, 0]

    def take_before(self, rows: Sequence[int] | Ints) -> tuple[Data, Data]:
        """Return the caller's X and y, with each series cut before a row of its grid."""
        stops = np.repeat(self.offsets[:-1] + rows, self.panel.lengths)
        is_before = np.arange(len(stops)) < stops
        kept = np.flatnonzero(
            is_before[self.panel.grid_rows] & is_before[self.target_panel.grid_rows]
        )
        X, y = self.inputs
        return take_rows(X, kept), None if y is None else take_rows(y, kept)

    def build_output(
        self,
        values: Floats,
        convert_format: Callable[[ContainerFormat], ContainerFormat] = lambda container: container,
        include_missing: bool = False,
        include_keys: bool = True,
    ) -> Data:
        """Return ``values`` for the given rows in the caller's order, or for the whole grid."""
        panel = self.panel
        container = convert_format(self.tables.X.container)
        if include_missing and panel.has_gaps:
            table = panel.layout.convert_format(container).build_table(values)
            return panel.assign_labels(table, *panel.enumerate_rows())
        X = self.inputs[0]
        if panel.layout.is_index or not include_keys:
            return container.build_table(values[panel.grid_rows], get_labels(X))
        table = panel.layout.convert_format(container).build_table(values[panel.grid_rows])
        return prepend_key_columns(table, X, panel.layout.columns.names)

    def build_completed(self, values: Floats) -> Data:
        """Return (grid rows, columns) values in place of X, in its order of columns."""
        table = self.build_output(values, include_missing=True)
        return (
            table if self.panel.layout.is_index else table[get_format(self.inputs[0]).column_names]
        )

    def describe_row(self, row: int) -> str:
        """Name one of the concatenated rows in a message."""
        position = int(np.searchsorted(self.offsets, row, side="right")) - 1
        times, _ = self.panel.locate_times(np.array([position]), row - self.offsets[[position]])
        return f"time {times[0]} of {self.panel.layout.describe_series(position)}"
