"""A sampling frequency: the rows that timestamps fall on, and the timestamps that follow."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._typing import Ints
from .timestamps import get_ticks

# Durations are in microseconds.
HOUR = 3600 * 10**6
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 365.25 / 12 * DAY
MONTH_ANCHORS = ("MS", "ME", "BMS", "BME")
WORKING_DAYS = (0, 1, 2, 3, 4)
_TICKS_PER_MICROSECOND = {"s": 1e-6, "ms": 1e-3, "us": 1.0, "ns": 1e3}
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday, with Monday as 0
_STEP_ROUNDING_TOLERANCE = 1e-12  # the relative distance of a step from a whole number of ticks
_OFFSET_SAMPLE_STEPS = 40  # the steps over which the duration of a pandas offset is averaged
_MAX_JITTER = 0.2  # the deviation of an interval from a whole number of steps, in steps
_MAX_JITTERED_GAP = 4  # steps; after a longer outage a logger may resume at any phase


class Frequency(NamedTuple):
    """Consecutive rows are ``step`` units apart.

    ====================  ====================================================================
    ``unit``              What is counted
    ====================  ====================================================================
    "elapsed", "local"    Microseconds of UTC, or of local time
    "jittered"            Elapsed microseconds, to the nearest step
    "weekdays"            The days in ``slots``, with Monday as 0
    "times_of_week"       The times in ``slots``, in microseconds from Monday 00:00
    "days_of_month"       The days in ``slots``; 31 is the last day of any month
    "month"               Months, on any day; future rows are on the day in ``slots``
    "MS", "ME", ...       Months, on that pandas anchor
    "period[M]", ...      Periods of that dtype
    "@WOM-3FRI", ...      Steps of the pandas offset with that alias
    "year", "integer"     Integer labels; only years are checked for order and gaps
    ====================  ====================================================================

    ``offset`` is the ``freq`` that an index declares. It overrides the unit, and is not saved.
    """

    unit: str
    step: float
    slots: tuple[int, ...] = ()
    offset: Any = None

    @property
    def duration(self) -> float:
        """The mean time from one row to the next, or NaN if it is unknown."""
        if self.offset is not None or self.unit.startswith(("@", "period[")):
            return self.step * _measure_offset(self.offset or self.unit)
        slot_count = max(len(self.slots), 1)
        durations = {
            **dict.fromkeys(("elapsed", "local", "jittered"), 1.0),
            **dict.fromkeys(("weekdays", "times_of_week"), WEEK / slot_count),
            **dict.fromkeys((*MONTH_ANCHORS, "month", "days_of_month"), MONTH / slot_count),
            "year": 12 * MONTH,
        }
        return self.step * durations.get(self.unit, np.nan)

    def locate_rows(self, times: Any, reference: int = -1) -> Ints | None:
        """Return the row of each increasing timestamp, from 0; None if one is between rows."""
        if self.unit == "jittered" and self.offset is None:
            return _locate_jittered(times, self.step) if times.dtype.kind in "mM" else None
        counts = count_units(times, self, reference)
        if counts is None:
            return None
        step = self.step * (get_tick_rate(times) if self._counts_ticks else 1)
        if round(step) < 1 or abs(step - round(step)) > _STEP_ROUNDING_TOLERANCE * step:
            return None
        rows, remainders = np.divmod(counts - counts[0], round(step))
        return None if remainders.any() or (rows[1:] <= rows[:-1]).any() else rows

    @property
    def _counts_ticks(self) -> bool:
        return self.unit in ("elapsed", "jittered") and self.offset is None

    def generate_timestamps(self, first: Any, rows: Ints) -> Any:
        """Return the timestamps of consecutive ``rows``; ``first`` is an index of row 0 alone."""
        import pandas as pd

        if self.unit in ("year", "integer"):
            step = int(self.step)
            start = int(first[0]) + step * int(rows[0])
            return pd.RangeIndex(start, start + step * len(rows), step, name=first.name)
        if isinstance(first, pd.PeriodIndex):
            ordinals = first.asi8[0] + int(self.step) * rows
            return pd.PeriodIndex.from_ordinals(ordinals, freq=first.freq, name=first.name)
        if self._counts_ticks:
            ticks = np.rint(rows * (self.step * get_tick_rate(first))).astype(np.int64)
            return first.repeat(len(rows)) + ticks.astype(f"timedelta64[{first.unit}]")
        times = self._generate_local(first.tz_localize(None), rows)
        if first.tz is not None:
            times = times.tz_localize(first.tz, np.ones(len(rows), bool), "shift_forward")
        return times.as_unit(first.unit).rename(first.name)

    def _generate_local(self, first: Any, rows: Ints) -> Any:
        import pandas as pd

        if self.offset is not None or self.unit not in ("times_of_week", "days_of_month", "month"):
            offset = self.to_pandas_offset()
            start = first[0] + offset * int(rows[0]) if rows[0] else first[0]
            return pd.date_range(start, periods=len(rows), freq=offset, unit=first.unit)
        (count,) = np.asarray(count_units(first, self))
        slots = np.array(self.slots or first.day)  # format 1 did not save the day of the month
        cycles, slot_indices = np.divmod(count + int(self.step) * rows, len(slots))
        slots = slots[slot_indices]
        if self.unit == "times_of_week":
            ticks = cycles * WEEK + slots - EPOCH_WEEKDAY * DAY
        else:
            starts, ends = (_get_month_starts(cycles + shift) for shift in (0, 1))
            ticks = np.minimum(starts + slots - 1, ends - 1) * DAY + first.as_unit("us").asi8 % DAY
        return pd.DatetimeIndex(ticks.astype("datetime64[us]"))

    def to_pandas_offset(self) -> Any:
        """Return the pandas offset from one row to the next."""
        import pandas as pd

        step = int(self.step)
        if self.offset is not None:
            return self.offset
        if self.unit == "local" and step % DAY == 0:
            return pd.offsets.Day(step // DAY)
        if self.unit == "local":
            return pd.tseries.frequencies.to_offset(pd.Timedelta(step, "us"))
        if self.unit == "weekdays" and self.slots == WORKING_DAYS:
            return pd.offsets.BDay(step)
        if self.unit == "weekdays":
            return pd.offsets.CDay(step, weekmask=_get_weekmask(self.slots))
        return pd.tseries.frequencies.to_offset(self.unit.lstrip("@")) * step


@lru_cache(maxsize=64)
def _measure_offset(offset: Any) -> float:
    """Return the mean duration of a pandas offset, or of a unit that names one."""
    import pandas as pd

    if isinstance(offset, str):
        offset = (
            Frequency(offset, 1).to_pandas_offset()
            if offset[0] == "@"
            else pd.PeriodDtype(offset).freq
        )
    start = pd.Timestamp("2001-01-01").as_unit("us") + offset
    return (start + offset * _OFFSET_SAMPLE_STEPS - start) / pd.Timedelta(
        _OFFSET_SAMPLE_STEPS, "us"
    )


def _get_weekmask(weekdays: tuple[int, ...]) -> str:
    return "".join(str(int(day in weekdays)) for day in range(7))


def _get_month_starts(months: Ints) -> Ints:
    """Convert months since 1970 to days since 1970."""
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def get_tick_rate(times: Any) -> float:
    """Return the ticks of an index in one microsecond."""
    return _TICKS_PER_MICROSECOND[times.unit]


def get_local_time(times: Any, reference: int = -1) -> Ints:
    """Return local time in microseconds since 1970.

    In a fixed UTC offset, daily rows from a zone with daylight saving time are an hour apart in
    their time of day. They all get the time of day of row ``reference``.
    """
    if times.tz is None:
        return times.as_unit("us").asi8
    local = times.tz_localize(None).as_unit("us").asi8
    shifts = (local - local[reference] + HOUR) % DAY - HOUR
    is_fixed_offset = times.tz.utcoffset(None) is not None
    if is_fixed_offset and np.isin(shifts, (-HOUR, 0, HOUR)).all():
        return local - shifts if (np.diff(local) >= DAY - HOUR).all() else local
    return local


def split_months(local: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the month since 1970, the day from 1, and the length of the month, of local times."""
    months = local.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
    starts = _get_month_starts(months)
    return months, local // DAY - starts + 1, _get_month_starts(months + 1) - starts


def _count_slots(cycles: Ints, phases: Ints, slots: Ints, limits: Any) -> Ints | None:
    """Return the slot number of each timestamp, counted over all cycles; None if one has no slot.

    ``cycles`` and ``phases`` have shape (rows,): the week or month of each timestamp, and its
    position in that cycle. ``slots`` is sorted. ``limits``, such as month lengths, caps each slot.
    """
    slot_indices = np.minimum(np.searchsorted(slots, phases), len(slots) - 1)
    is_on_slot = np.minimum(slots[slot_indices], limits) == phases
    return cycles * len(slots) + slot_indices if is_on_slot.all() else None


def count_units(times: Any, frequency: Frequency, reference: int = -1) -> Ints | None:
    """Return timestamps in whole units of a frequency; None if one is between two units."""
    import pandas as pd

    unit = "@" if frequency.offset is not None else frequency.unit
    if isinstance(times, pd.PeriodIndex):
        return times.asi8 if unit in ("period", str(times.dtype)) else None
    if times.dtype.kind in "iu":
        return get_ticks(times) if unit in ("year", "integer") else None
    if unit == "elapsed":
        return times.asi8
    if times.dtype.kind != "M" or unit.startswith(("period", "year", "integer")):
        return None
    local = get_local_time(times, reference)
    slots = np.array(frequency.slots)
    if unit == "local":
        return local
    if unit == "month":
        return split_months(local)[0]
    if unit == "times_of_week":
        return _count_slots(*np.divmod(local + EPOCH_WEEKDAY * DAY, WEEK), slots, WEEK)
    naive = pd.DatetimeIndex(local.astype("datetime64[us]"))
    if unit.startswith("@"):
        grid = pd.date_range(naive[0], naive[-1], freq=frequency.to_pandas_offset(), unit="us")
        rows = grid.get_indexer(naive)
        return rows if rows.min() >= 0 else None
    if np.ptp(local % DAY):
        return None
    if unit == "weekdays":
        return _count_slots(*np.divmod(local // DAY + EPOCH_WEEKDAY, 7), slots, 7)
    months, days, month_lengths = split_months(local)
    if unit == "days_of_month":
        return _count_slots(months, days, slots, month_lengths)
    is_anchored = naive + pd.tseries.frequencies.to_offset(unit) * 0 == naive
    return months if is_anchored.all() else None


def _locate_jittered(times: Any, step: float) -> Ints | None:
    """Return the nearest row of each timestamp, or None if the jitter is too large."""
    intervals = np.diff(times.asi8) / (step * get_tick_rate(times))
    counts = np.rint(intervals).astype(np.int64)
    is_regular = (np.abs(intervals - counts) <= _MAX_JITTER) | (counts > _MAX_JITTERED_GAP)
    return np.append(0, np.cumsum(counts)) if (is_regular & (counts > 0)).all() else None
