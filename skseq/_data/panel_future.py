"""The rows after the series of a long frame, with ``exog`` matched by key and time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets
from .._typing import Data, Flags, Floats, Ints
from .containers import (
    ContainerFormat,
    count_columns,
    describe_column,
    get_format,
    is_pandas,
    take_columns,
    take_rows,
    to_narwhals,
    to_two_dimensions,
)
from .conversion import check_finite, to_float_array
from .future import MAX_CLOSURE_SPAN_RATIO, Future, build_unexpected_exog_error
from .long_rows import LongRows, is_long_frame, read_long_rows
from .panel import PanelIndex, Timeline, iterate_groups


class PanelFuture(NamedTuple):
    """The rows that the forecasts of all series run over, and their exogenous values."""

    steps: Ints  # (series, n_steps): the returned rows, from 0 after each history; closures skip
    columns: Ints  # the columns of X that exog holds
    exog: Data = None  # those columns, with one row for each element of steps

    @property
    def offsets(self) -> Ints:
        """The offsets of the series in the concatenated future rows."""
        return convert_lengths_to_offsets(self.steps[:, -1] + 1)

    @property
    def output_rows(self) -> Ints:
        """Those of the concatenated future rows that are returned."""
        return (self.offsets[:-1, None] + self.steps).ravel()

    def to_float_rows(self, column_count: int, names: Any) -> Floats:
        """Return the concatenated future rows, with NaN in the columns that exog lacks."""
        rows = np.full((self.offsets[-1], column_count), np.nan)
        if len(self.columns):
            rows[self.output_rows[:, None], self.columns] = to_float_array(self.exog, "exog")
            check_finite(rows, names, "exog")
        return rows

    def select_series(self, position: int) -> Future:
        """Return the future rows of one series."""
        steps = self.steps[position]
        if len(self.columns) == 0:
            return Future(int(steps[-1]) + 1)
        exog = take_rows(self.exog, slice(position * len(steps), (position + 1) * len(steps)))
        return Future(int(steps[-1]) + 1, exog, steps)

    def build_output(self, values: Floats, container: ContainerFormat, panel: PanelIndex) -> Data:
        """Return the (future rows, outputs) values as a long frame that continues ``panel``."""
        values = values[self.output_rows]
        if container.quantile_levels and not panel.layout.is_index:  # key columns are not nested
            names = container.list_column_labels(values.shape[1], is_nested=False)
            container = ContainerFormat(container.library, False, names)
            values = values.reshape(len(values), -1)
        table = panel.layout.convert_format(container).build_table(values)
        series_ids = np.arange(len(self.steps)).repeat(self.steps.shape[1])
        return panel.assign_labels(table, series_ids, (panel.lengths[:, None] + self.steps).ravel())


def _match_series(panel: PanelIndex, exog: LongRows) -> Ints:
    """Return the series of the history for each row of exog, and -1 for any other key."""
    expected = panel.layout.keys
    actual = exog.layout.keys
    if expected is None:
        if exog.series_count > 1:
            raise ValueError(f"X is one series, but exog has {exog.series_count} keys.")
        return exog.series_ids
    if actual.nlevels != expected.nlevels:
        raise ValueError(f"exog must have the keys {expected.names}; it has {actual.names}.")
    if actual.names != expected.names and set(actual.names) == set(expected.names):
        actual = actual.reorder_levels(expected.names)
    positions = expected.get_indexer(actual)
    if len(absent := np.setdiff1d(np.arange(len(expected)), positions)):
        raise ValueError(
            f"exog has no row for {panel.layout.describe_series(absent[0])}; {len(absent)} of "
            f"{len(expected)} series are missing. Its first key is {exog.layout.get_key(0)!r}."
        )
    return positions[exog.series_ids]


def _locate_in_timeline(timeline: Timeline, times: Any, future_count: int) -> Ints:
    """Return the row of each of some times in an extended timeline, or -1."""
    grid = timeline.extend_times(future_count)
    is_naive = [getattr(index, "tz", None) is None for index in (grid, times)]
    if grid.dtype.kind != times.dtype.kind or is_naive[0] != is_naive[1]:
        raise ValueError(f"The times of exog are {times.dtype}, but those of X are {grid.dtype}.")
    times = times if is_naive[0] else times.tz_convert(grid.tz)
    rows = grid.get_indexer(times)
    frequency = timeline.end.frequency
    if frequency and frequency.unit in ("jittered", "month"):  # future times are approximate
        tolerance = np.timedelta64(int(frequency.duration / 2), "us")
        nearest = grid.get_indexer(times, method="nearest", tolerance=tolerance)
        rows = np.where((rows >= 0) | np.isin(nearest, rows), rows, nearest)
    return rows


def _align_rows(panel: PanelIndex, exog: LongRows, n_steps: int) -> tuple[Ints, Ints]:
    """Return the (series, n_steps) future rows to forecast, and the row of exog for each.

    A time that exog has for no series is a closure, such as a holiday, and is skipped if the
    timeline has closures of that length too.
    """
    exog.sort_rows("exog")  # raises for duplicates
    series_ids = _match_series(panel, exog)
    rows = np.flatnonzero(series_ids >= 0)
    series_ids = series_ids[rows]
    max_gaps = np.array([timeline.end.max_gap for timeline in panel.timelines])
    future_counts = MAX_CLOSURE_SPAN_RATIO * (n_steps + max_gaps)
    sizes = np.array([len(timeline.times) for timeline in panel.timelines]) + future_counts
    timeline_offsets = convert_lengths_to_offsets(sizes)
    positions = np.empty(len(rows), np.int64)  # in the concatenated timelines
    for group, members in enumerate(iterate_groups(panel.timeline_ids[series_ids], len(sizes))):
        located = _locate_in_timeline(panel.timelines[group], exog.times, int(future_counts[group]))
        located = np.where(located < 0, -1, located + timeline_offsets[group])
        positions[members] = located[exog.time_codes[rows[members]]]

    origins = (timeline_offsets[panel.timeline_ids] + panel.starts + panel.lengths)[:, None]
    open_positions = np.append(np.unique(positions), -1)
    ranks = np.searchsorted(open_positions[:-1], origins) + np.arange(n_steps)
    steps = open_positions[np.minimum(ranks, len(open_positions) - 1)] - origins
    gaps = np.diff(steps, prepend=-1) - 1
    is_open = ((gaps >= 0) & (gaps <= max_gaps[panel.timeline_ids, None])).all(axis=1)
    steps[~is_open | (steps[:, -1] >= future_counts[panel.timeline_ids])] = np.arange(n_steps)

    width = timeline_offsets[-1] + 1
    actual = series_ids * width + positions
    expected = np.arange(len(steps))[:, None] * width + origins + steps
    order = np.argsort(actual)
    matches = order[np.minimum(np.searchsorted(actual[order], expected), len(order) - 1)]
    if len(missing := np.argwhere(actual[matches] != expected)):
        position, step = missing[0]
        row = panel.lengths[position] + steps[position, step]
        times, _ = panel.locate_times(np.array([position]), np.array([row]))
        raise ValueError(
            f"exog has no row at {times[0]} for {panel.layout.describe_series(position)}, which is "
            f"step {step + 1} of n_steps={n_steps} after its history; "
            f"{len(np.unique(missing[:, 0]))} series lack rows. Add them, with NaN if a value is "
            "unknown."
        )
    return steps, rows[matches]


def _find_missing_cells(table: Data, column: int) -> Flags:
    if is_pandas(table):
        return table.iloc[:, column].isna().to_numpy()
    cells = to_narwhals(table)[:, column]
    return np.isnan(cells.to_numpy()) if cells.dtype.is_float() else cells.is_null().to_numpy()


def read_exog_rows(exog: Data, panel: PanelIndex) -> LongRows | None:
    """Read the keys and times of ``exog``, which must be a long frame or None."""
    if exog is None:
        return None
    columns = panel.layout.columns
    if not is_long_frame(exog, columns, expects_steps=True):
        kind = "index levels" if panel.layout.is_index else "columns"
        raise ValueError(
            f"X is a long frame, so exog must be one too, with the {kind} "
            f"{[*columns.id_columns, columns.time_column]}; got a {type(exog).__name__} without."
        )
    last_time = panel.timelines[0].times[-1:]
    return read_long_rows(exog, columns, "exog", last_time if last_time.dtype.kind == "M" else None)


def find_omitted_columns(exog: LongRows | None, names: Sequence[Any], columns: Ints) -> Ints:
    """Return those ``columns`` of X, which have these ``names``, that exog lacks."""
    actual = [] if exog is None else get_format(exog.data).column_names or []
    if actual == [None] and len(columns) == 1:  # an unnamed Series
        return columns[:0]
    return columns[np.array([names[column] not in actual for column in columns], dtype=bool)]


def read_panel_exog(
    exog: LongRows | None,
    panel: PanelIndex,
    names: Sequence[Any],
    columns: Ints,
    optional_columns: Ints,
    n_steps: int,
) -> PanelFuture:
    """Select the exogenous ``columns`` of X, by ``names``, for the rows after each series.

    The ``optional_columns`` may be omitted, as static attributes are.
    """
    omitted = find_omitted_columns(exog, names, columns)
    if len(required := np.setdiff1d(omitted, optional_columns)):
        raise ValueError(
            f"exog must hold the next {n_steps} rows of each series in the exogenous "
            f"{', '.join(describe_column(names, column) for column in required.tolist())}. Only a "
            "column that is constant within each series, in both the training data and X, is "
            "carried forward."
        )
    if exog is None:
        return PanelFuture(np.tile(np.arange(n_steps), (len(panel.starts), 1)), columns[:0])
    if len(columns) == 0:
        raise build_unexpected_exog_error()
    steps, rows = _align_rows(panel, exog, n_steps)
    columns = np.setdiff1d(columns, omitted)
    if len(columns) == 0:
        return PanelFuture(steps, columns)
    actual = get_format(exog.data).column_names or []
    table = to_two_dimensions(exog.data)
    if count_columns(table) > 1:
        table = take_columns(table, [actual.index(names[column]) for column in columns])
    table = take_rows(table, rows.ravel())
    for position, column in enumerate(columns.tolist()):
        is_empty = _find_missing_cells(table, position).reshape(steps.shape).all(axis=1)
        if is_empty.any() and column not in optional_columns:
            raise ValueError(
                f"exog has no value in {describe_column(names, column)} for the forecast of "
                f"{panel.layout.describe_series(int(is_empty.argmax()))}: it is all NaN."
            )
    return PanelFuture(steps, columns, table)
