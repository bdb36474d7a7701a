"""Where the rows of a series lie in time, and the labels of the rows that follow."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Data, Floats, Ints
from .containers import is_pandas
from .conversion import MANY_SERIES_HINT
from .frequency import DAY, Frequency, get_local_time, get_tick_rate
from .frequency_inference import get_max_row_count, infer_frequency
from .long_layout import LongLayout
from .timestamps import check_order, get_ticks, parse_timestamps

_PHASE_WINDOW = 9  # the last rows, whose median jitter is removed from future timestamps
_MAX_HOLIDAY = 4 * DAY  # the working time that a schedule of working days may skip
_DAYS_PER_WORKING_DAY = 1.4  # 7 / 5, since Frequency.duration is averaged over the whole week


class SeriesEnd(NamedTuple):
    """The end of a series: its last label, and the rows that were added without labels."""

    label: Any  # a pandas index of one element, or None for an array
    frequency: Frequency | None
    added_count: int = 0
    max_gap: int = 0  # the most consecutive rows that may be missing because of a closure

    @property
    def is_time(self) -> bool:
        """Whether the label is a time, as opposed to a row number."""
        return self.label is not None and (not self.frequency or self.frequency.unit != "integer")

    def has_same_label(self, other: "SeriesEnd") -> bool:
        """Return whether two series with pandas labels end at the same row."""
        is_same = self.label is not None and self.label.equals(other.label)
        return is_same and self.added_count == other.added_count

    def parse_timestamps(self, labels: Any, name: str) -> Any:
        """Parse the labels of later rows, in the order of day and month that continues this."""
        is_dated = self.label.dtype.kind == "M" and self.frequency and labels.dtype.kind != "M"
        return parse_timestamps(labels, name, self.get_future_labels(1) if is_dated else None)

    def add_rows(self, count: int) -> "SeriesEnd":
        """Return the end after some more rows."""
        return self._replace(added_count=self.added_count + count)

    def _get_frequency(self) -> Frequency:
        if self.frequency is None:
            raise ValueError("One timestamp does not show the frequency. Pass at least 2 rows.")
        return self.frequency

    def get_future_labels(self, count: int) -> Any:
        """Return the pandas labels of the next rows, or None for an array."""
        if self.label is None:
            return None
        rows = self.added_count + 1 + np.arange(count)
        return self._get_frequency().generate_timestamps(self.label, rows)

    def locate_rows(self, times: Any, name: str) -> Ints:
        """Return the row of each timestamp, with 0 for the next row and below 0 for the past."""
        check_order(times, name)
        frequency = self._get_frequency()
        label = self.label
        is_naive = [getattr(index, "tz", None) is None for index in (times, label)]
        is_comparable = times.dtype.kind == label.dtype.kind and is_naive[0] == is_naive[1]
        if not is_comparable or (times.dtype.kind == "O" and times.dtype != label.dtype):
            raise ValueError(
                f"{name} is indexed by {times.dtype}, but the history by {label.dtype}."
            )
        if not is_naive[0]:
            is_placeholder = str(label.tz) == "UTC" and frequency.unit != "elapsed"
            zone = times.tz if is_placeholder else label.tz
            label = label.tz_convert(zone)
            times = times.tz_convert(zone)
        threshold = label[0]
        if frequency.unit == "jittered":
            threshold += np.timedelta64(int(frequency.step / 2), "us")
        later = times[times > threshold]
        joined = label.append(later) if len(later) else label
        rows = frequency.locate_rows(joined, reference=0)
        if rows is None and frequency.unit in ("elapsed", "local"):
            rows = Frequency("jittered", frequency.step).locate_rows(joined)
        if rows is None or rows[-1] - self.added_count > get_max_row_count(len(times)):
            raise ValueError(
                f"The timestamps of {name}, from {later[0]} to {later[-1]}, do not continue the "
                f"frequency of the history, whose next row is at {self.get_future_labels(1)[0]}."
            )
        return np.append(np.full(len(times) - len(later), -1), rows[1:] - 1 - self.added_count)


class LastTimestamp(NamedTuple):
    """A ``SeriesEnd`` in plain values. A time zone is stored as UTC, and read from later rows."""

    ticks: int
    dtype: str
    frequency: Frequency
    added_count: int

    @classmethod
    def from_end(cls, end: SeriesEnd) -> "LastTimestamp | None":
        """Return the serializable form, or None if the frequency cannot be saved."""
        if end.frequency is None or end.frequency.unit == "custom":
            return None
        label = end.label.tz_convert("UTC") if getattr(end.label, "tz", None) else end.label
        frequency = end.frequency._replace(offset=None)
        return cls(int(get_ticks(label)[0]), str(label.dtype), frequency, end.added_count)

    def to_end(self) -> SeriesEnd:
        """Invert ``from_end``."""
        import pandas as pd

        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, pd.PeriodDtype):
            label = pd.PeriodIndex.from_ordinals([self.ticks], freq=dtype.freq)
        else:
            label = pd.Index(np.array([self.ticks]), dtype=dtype)
        return SeriesEnd(label, self.frequency, self.added_count)


class SeriesIndex(NamedTuple):
    """The rows that the caller gave, on the regular *grid* that includes missing timestamps."""

    given_count: int
    labels: Any = None  # the caller's pandas index
    times: Any = None  # the labels as timestamps, if they are
    frequency: Frequency | None = None
    grid_rows: Ints | None = None  # of the given rows, if any row is missing
    layout: LongLayout | None = None  # of this series alone, if its table keeps keys and times

    @property
    def row_count(self) -> int:
        """The number of rows of the grid."""
        return self.given_count if self.grid_rows is None else int(self.grid_rows[-1]) + 1

    def count_given_before(self, row: Any) -> Any:
        """Return how many given rows precede a row of the grid, or each of an array of rows."""
        if self.grid_rows is None:
            return np.minimum(row, self.given_count)
        return np.searchsorted(self.grid_rows, row)

    def expand_to_grid(self, values: Floats) -> Floats:
        """Insert a row of NaN for each missing timestamp."""
        if self.grid_rows is None:
            return values
        grid = np.full((self.row_count, values.shape[1]), np.nan)
        grid[self.grid_rows] = values
        return grid

    def select_given(self, values: np.ndarray) -> np.ndarray:
        """Invert ``expand_to_grid``."""
        return values if self.grid_rows is None else values[self.grid_rows]

    def get_grid_labels(self) -> Any:
        """Return the pandas label of every row of the grid."""
        if self.grid_rows is None or self.frequency is None:
            return self.labels if self.times is None else self.times
        times = self.times
        rows = np.arange(self.row_count)
        if self.frequency.unit == "jittered":
            ticks = np.interp(rows, self.grid_rows, times.asi8 - times.asi8[0]).astype(np.int64)
            grid = times[:1].repeat(len(rows)) + ticks.astype(f"timedelta64[{times.unit}]")
        else:
            first = times[:1]
            if getattr(times, "tz", None) and self.frequency.unit != "elapsed":
                shift = get_local_time(times)[0] - get_local_time(first)[0]
                first = (first + np.timedelta64(int(shift), "us")).as_unit(times.unit)
            grid = self.frequency.generate_timestamps(first, rows)
        if grid[self.grid_rows].equals(times):
            return grid
        rows[self.grid_rows] = len(grid) + np.arange(len(times))
        return grid.append(times)[rows]

    def assign_labels(self, table: Data, labels: Any) -> Data:
        """Return a table of this series with other labels, wherever it keeps them."""
        if self.layout is None:
            return table.set_axis(labels) if is_pandas(table) else table
        rows = np.arange(len(labels))
        return self.layout.assign_labels(table, 0 * rows, labels, rows)

    def get_end(self) -> SeriesEnd:
        """Return the end of the series, which does not reference the earlier labels."""
        if self.times is None:
            return SeriesEnd(None, None) if self.labels is None else _get_integer_end(self.labels)
        label = self.times[-1:].copy(deep=True)
        frequency = self.frequency
        rows = np.arange(self.given_count) if self.grid_rows is None else self.grid_rows
        max_gap = 0 if self.grid_rows is None else int(np.diff(rows).max()) - 1
        if frequency and frequency.unit in ("weekdays", "times_of_week"):
            max_gap = max(max_gap, int(_DAYS_PER_WORKING_DAY * _MAX_HOLIDAY / frequency.duration))
        if frequency and frequency.unit == "jittered":
            ticks = (self.times.asi8 - label.asi8)[-_PHASE_WINDOW:]
            step = frequency.step * get_tick_rate(label)
            phase = np.median(ticks + step * (rows[-1] - rows[-_PHASE_WINDOW:]))
            label += np.timedelta64(int(phase), label.unit)
        return SeriesEnd(label, frequency, max_gap=max_gap)

    def describe_row(self, row: int) -> str:
        """Name a row of the grid in a message."""
        label = "" if self.times is None else f" ({self.get_grid_labels()[row]})"
        return f"row {self.count_given_before(row)}{label}"


def _get_integer_end(labels: Any) -> SeriesEnd:
    """Continue integer labels by their common step, and any others by their count."""
    import pandas as pd

    last = len(labels) - 1
    step = 1
    max_gap = 0
    if labels.dtype.kind in "iu" and not labels.hasnans:
        intervals = np.diff(labels.to_numpy(np.int64))
        last = int(labels.max())
        if len(intervals) and intervals.min() == intervals.max() > 0:
            step = int(intervals[0])
        max_gap = int(intervals.max(initial=step)) - step
    label = pd.RangeIndex(last, last + 1, name=labels.name)
    return SeriesEnd(label, Frequency("integer", step), max_gap=max_gap)


def read_index(labels: Any, row_count: int, name: str, known: Frequency | None) -> SeriesIndex:
    """Locate the rows of a table in time, trying the ``known`` frequency first."""
    if labels is None:
        return SeriesIndex(row_count)
    times = parse_timestamps(labels, name)
    if known and known.unit != "year" and labels.dtype.kind in "iu" and labels.name is None:
        times = None  # row numbers, since the training data had timestamps
    if times is not None:
        check_order(times, name)
        return SeriesIndex(row_count, labels, times, *infer_frequency(times, name, known))
    if labels.dtype.kind == "O" and 1 < labels.get_level_values(0).nunique() < len(labels):
        raise ValueError(
            f"The index of {name} repeats its labels, so it may hold several sequences. If it is "
            f"one, use reset_index(drop=True), or skiprows= for a title in a file. "
            f"If not, {MANY_SERIES_HINT}"
        )
    return SeriesIndex(row_count, labels)
