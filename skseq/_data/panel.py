"""The time grid of all series in a long frame."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets, enumerate_segments
from .._typing import Data, Floats, Ints
from .frequency import Frequency
from .frequency_inference import get_max_row_count, has_same_duration, infer_frequency
from .index import SeriesEnd, SeriesIndex
from .long_layout import LongLayout
from .long_rows import LongRows
from .timestamps import convert_to_numbers, is_year_index

# A series is coarser than its timeline if it has this many intervals, all nearly equal and above 1.
_MIN_COARSE_INTERVALS = 8
_COARSE_INTERVAL_TOLERANCE = 0.2  # the range of those intervals, relative to the shortest
_STEP_TOLERANCE = 0.1  # in steps; months and local days vary in length


class Timeline(NamedTuple):
    """A regular grid that several series share."""

    times: Any  # of every row
    end: SeriesEnd

    def extend_times(self, count: int) -> Any:
        """Return the times, followed by ``count`` future ones."""
        return self.times.append(self.end.get_future_labels(count)) if count > 0 else self.times


def iterate_groups(group_ids: Ints, group_count: int) -> Iterator[Any]:
    """Yield an indexer of the members of each group, in their original order."""
    if group_count == 1:
        yield slice(None)
        return
    boundaries = np.cumsum(np.bincount(group_ids, minlength=group_count))[:-1]
    yield from np.split(np.argsort(group_ids, kind="stable"), boundaries)


class PanelIndex(NamedTuple):
    """The rows of a long frame on the concatenated grids of its series.

    All series are on one timeline, unless they differ in phase or frequency.
    """

    layout: LongLayout
    timelines: list[Timeline]
    timeline_ids: Ints  # (series,)
    starts: Ints  # (series,): the row of its timeline at which each series starts
    offsets: Ints  # of the series in the grid
    grid_rows: Ints  # (given rows,): the grid row of each of the caller's rows

    @classmethod
    def from_end(cls, layout: LongLayout, end: SeriesEnd) -> "PanelIndex":
        """Return the index of the last row of the only series in ``layout``."""
        label = end.add_rows(-1).get_future_labels(1) if end.added_count else end.label
        zero = np.zeros(1, np.int64)
        return cls(layout, [Timeline(label, end)], zero, zero, np.arange(2), zero)

    @property
    def lengths(self) -> Ints:
        """The number of grid rows of each series."""
        return np.diff(self.offsets)

    @property
    def has_gaps(self) -> bool:
        """Whether any series lacks a timestamp."""
        return bool(len(self.grid_rows) < self.offsets[-1])

    def find_source_rows(self) -> Ints:
        """Return the caller's row for each grid row, and -1 for a missing timestamp."""
        rows = np.full(self.offsets[-1], -1)
        rows[self.grid_rows] = np.arange(len(self.grid_rows))
        return rows

    def expand_to_grid(self, values: Floats) -> Floats:
        """Return the caller's (rows, columns) values on the grid, with NaN for missing rows."""
        grid = np.full((self.offsets[-1], values.shape[1]), np.nan)
        grid[self.grid_rows] = values
        return grid

    def locate_times(self, series_ids: Ints, rows: Ints) -> tuple[Any, Ints]:
        """Return an index of times, and the position in it of a row of each of ``series_ids``.

        ``rows`` count from the start of the series, and may be after its end.
        """
        timeline_ids = self.timeline_ids[series_ids]
        positions = self.starts[series_ids] + rows
        sizes = np.array([len(timeline.times) for timeline in self.timelines])
        future_count = max(int((positions - sizes[timeline_ids]).max()) + 1, 0)
        first, *others = (timeline.extend_times(future_count) for timeline in self.timelines)
        positions += convert_lengths_to_offsets(sizes + future_count)[timeline_ids]
        times = first.append(others)
        is_used = np.bincount(positions, minlength=len(times)) > 0
        return times[is_used], (np.cumsum(is_used) - 1)[positions]

    def enumerate_rows(self, future_lengths: Ints | None = None) -> tuple[Ints, Ints]:
        """Return the series of each grid row and its row in that series; or of future rows."""
        lengths = self.lengths if future_lengths is None else future_lengths
        series_ids = np.repeat(np.arange(len(lengths)), lengths)
        rows = enumerate_segments(lengths)
        return series_ids, rows if future_lengths is None else rows + self.lengths[series_ids]

    def assign_labels(self, table: Data, series_ids: Ints, rows: Ints) -> Data:
        """Label each row of ``table`` with the key and the time of a row of a series."""
        return self.layout.assign_labels(table, series_ids, *self.locate_times(series_ids, rows))

    def count_rows_before(self, times: Floats, side: Any = "left") -> Ints:
        """Return the (times, series) numbers of grid rows before each of some times.

        ``times`` are as from ``convert_to_numbers``. With ``side="right"``, a row at a time counts.
        """
        positions = np.column_stack(
            [
                np.searchsorted(convert_to_numbers(line.times), times, side)
                for line in self.timelines
            ]
        )
        return np.clip(positions[:, self.timeline_ids] - self.starts, 0, self.lengths)

    def get_time_span(self) -> Floats:
        """Return the first and the last time, as from ``convert_to_numbers``."""
        ends = np.array([convert_to_numbers(line.times[[0, -1]]) for line in self.timelines])
        return np.array([ends.min(), ends.max()])

    def get_common_times(self) -> Any:
        """Return the times at which all series are cut: the longest timeline, to the last time."""
        longest = max(self.timelines, key=lambda timeline: len(timeline.times))
        if len(self.timelines) == 1 or len(longest.times) == 1:
            return longest.times
        numbers = convert_to_numbers(longest.times)
        step_count = (self.get_time_span()[1] - numbers[-1]) / np.diff(numbers).mean()
        return longest.extend_times(int(step_count + _STEP_TOLERANCE))

    def get_series_index(self, position: int, given_rows: Ints) -> SeriesIndex:
        """Return the index of one series, whose ``given_rows`` count from its start."""
        timeline = self.timelines[self.timeline_ids[position]]
        times = timeline.times[self.starts[position] + given_rows]
        grid_rows = given_rows if given_rows[-1] >= len(given_rows) else None
        return SeriesIndex(len(times), times, times, timeline.end.frequency, grid_rows)


def _check_steps_are_not_dates(times: Any, name: str) -> None:
    """Raise if integers with gaps are dates in the format YYYYMM or YYYYMMDD."""
    pattern = r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?"
    if times[-1] // 100 > times[0] // 100 and times.astype(str).str.fullmatch(pattern).all():
        raise ValueError(
            f"The times of {name} are integers such as {times[0]}, which look like dates but would "
            'be read as steps. Convert them with pd.to_datetime and format="%Y%m%d" or "%Y%m".'
        )


def _read_timeline(times: Any, name: str, known: Frequency | None) -> tuple[Timeline, Ints]:
    """Return the timeline of distinct, increasing times, and the row of each."""
    is_integer = times.dtype.kind in "iu"
    if is_integer:
        _check_steps_are_not_dates(times, name)
    frequency, rows = infer_frequency(times, name, known)
    if is_integer and frequency and frequency != known and not is_year_index(times):
        frequency = frequency._replace(unit="integer")
    index = SeriesIndex(len(times), times, times, frequency, rows)
    timeline = Timeline(index.get_grid_labels(), index.get_end())
    return timeline, np.arange(len(times)) if rows is None else rows


def _is_timeline_too_fine(positions: Ints, given_offsets: Ints) -> bool:
    """Return whether the series skip rows of their timeline regularly, and not by chance.

    ``positions`` are the timeline rows of the given rows, ordered by series and time.
    """
    counts = np.diff(given_offsets) - 1
    if (positions[given_offsets[1:] - 1] - positions[given_offsets[:-1]] == counts).all():
        return False  # no series skips a row
    intervals = np.delete(np.diff(positions), given_offsets[1:-1] - 1)
    counts = counts[counts > 0]
    starts = convert_lengths_to_offsets(counts)[:-1]
    shortest = np.minimum.reduceat(intervals, starts)
    is_regular = (
        np.maximum.reduceat(intervals, starts) <= (1 + _COARSE_INTERVAL_TOLERANCE) * shortest
    )
    is_coarser = (shortest > 1) & is_regular & (counts >= _MIN_COARSE_INTERVALS)
    return bool(is_coarser.any() or 2 * counts[shortest > 1].sum() > counts.sum())


def _read_timelines(
    rows: LongRows, order: Ints, timeline_ids: Ints, name: str, known: Frequency | None
) -> tuple[list[Timeline], Ints]:
    """Return a timeline for each group of series, and the row in it of each row in ``order``."""
    time_codes = rows.time_codes[order]
    timeline_count = int(timeline_ids.max()) + 1
    if timeline_count == 1:
        timeline, positions = _read_timeline(rows.times, name, known)
        return [timeline], positions[time_codes]
    series_ids = rows.series_ids[order]
    groups = list(iterate_groups(timeline_ids[series_ids], timeline_count))
    timelines = {}
    positions = np.empty(len(order), np.int64)
    # The largest group is first, so that short series take its frequency.
    for group in sorted(range(timeline_count), key=lambda group: -len(groups[group])):
        members = groups[group]
        used, codes = np.unique(time_codes[members], return_inverse=True)
        label = f"{rows.layout.describe_series(series_ids[members[0]])} of {name}"
        timelines[group], timeline_rows = _read_timeline(rows.times[used], label, known)
        positions[members] = timeline_rows[codes]
        known = known or timelines[group].end.frequency
    return [timelines[group] for group in range(timeline_count)], positions


def build_panel_index(rows: LongRows, name: str, known: Frequency | None) -> PanelIndex:
    """Locate the rows of a long frame in time, trying the ``known`` frequency first.

    The frequency is inferred once, from the distinct times. If that fails, as for weekly series on
    different weekdays, it is inferred for the series that start together, or else for each one.
    """
    order = rows.sort_rows(name)
    given_counts = np.bincount(rows.series_ids)
    given_offsets = convert_lengths_to_offsets(given_counts)
    first_times = rows.time_codes[order[given_offsets[:-1]]]
    series_ids = np.arange(len(given_counts))
    for timeline_ids in (
        0 * series_ids,
        np.unique(first_times, return_inverse=True)[1],
        series_ids,
    ):
        is_last_grouping = timeline_ids.max() == series_ids[-1]
        try:
            timelines, positions = _read_timelines(rows, order, timeline_ids, name, known)
        except ValueError:
            if is_last_grouping:
                raise
            continue
        if is_last_grouping:
            break
        frequency = timelines[0].end.frequency
        if len(order) == len(series_ids) and known and frequency:  # no series has an interval
            if has_same_duration(frequency, known):
                break
        elif not _is_timeline_too_fine(positions, given_offsets):
            break
    starts = positions[given_offsets[:-1]]
    offsets = convert_lengths_to_offsets(positions[given_offsets[1:] - 1] - starts + 1)
    if offsets[-1] > get_max_row_count(len(order)):
        sparsest = int((np.diff(offsets) - given_counts).argmax())
        raise ValueError(
            f"{name} has {len(order):,} rows, but its series span {offsets[-1]:,} time steps; "
            f"{rows.layout.describe_series(sparsest)} lacks the most. Resample the series."
        )
    grid_rows = np.empty(len(order), np.int64)
    grid_rows[order] = positions + np.repeat(offsets[:-1] - starts, given_counts)
    return PanelIndex(rows.layout, timelines, timeline_ids, starts, offsets, grid_rows)
