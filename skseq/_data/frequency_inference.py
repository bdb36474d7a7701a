"""Find the frequency of timestamps: of all that fit, the one with the fewest missing rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import betaln

from .._typing import Ints
from .frequency import (
    DAY,
    EPOCH_WEEKDAY,
    HOUR,
    MONTH,
    MONTH_ANCHORS,
    WEEK,
    WORKING_DAYS,
    Frequency,
    count_units,
    get_local_time,
    get_tick_rate,
    split_months,
)
from .timestamps import build_dayfirst_error, get_ticks, swap_day_and_month

_MAX_GAP_RATIO = 100  # the grid rows that are allowed for each given row
_MAX_GAP_ALLOWANCE = 10_000  # the grid rows that are allowed in addition
_DURATION_TOLERANCE = 0.15  # the relative difference in duration between equivalent frequencies

# Off-grid rows: most intervals are multiples of the median interval, and a few are not.
_MULTIPLE_TOLERANCE = 0.12  # the distance from a multiple, in median intervals
_MIN_MULTIPLE_FRACTION = 0.85  # of the intervals, which must be such multiples

# Schedules: only some slots of a cycle are used, such as the working days of a week.
_CLOSURE_SIGNIFICANCE = 1e-3  # the significance level of the test in _is_schedule
_MIN_SCHEDULE_CYCLES = 1.2  # the cycles that the timestamps must span for that test
_MIN_WORKING_DAYS = 4  # so many distinct weekdays are a schedule without that test, given the span
_MIN_WORKING_DAYS_SPAN = 21  # the days that the timestamps must then exceed
_MAX_SLOT_COUNT_RATIO = 2.5  # the rows in the median slot, over the rows in the rarest slot
_MAX_DAYS_OF_MONTH = 6  # the slots of a monthly schedule

_MIN_MONTH_FRACTION = 0.85  # monthly frequencies are tried from this mean interval, in months
_MIN_DRIFT_INTERVALS = 8  # so many strictly monotonic intervals are a drift, and not jitter

# Evidence that timestamps are coarser than the known frequency.
_MIN_EQUAL_INTERVALS = 3  # the intervals that are needed if all are equal
_MIN_UNEQUAL_INTERVALS = 8  # the intervals that are needed otherwise
_MIN_INTERVAL_TO_RANGE_RATIO = 5  # the shortest interval over the range of nearly equal intervals

# Swapped day and month. Both ratios are grid rows for each given row.
_MIN_SUSPECT_SPAN_RATIO = 1.25  # from this ratio, the swapped dates are tried
_MAX_SWAPPED_SPAN_RATIO = 1.1  # below this ratio, the swapped dates count as regular


def get_max_row_count(given_count: int) -> int:
    """Return the most rows, missing ones included, that so many timestamps may span."""
    return _MAX_GAP_RATIO * given_count + _MAX_GAP_ALLOWANCE


def _infer_step(counts: Ints, natural_step: int = 0) -> int | None:
    """Return the greatest common interval, unless it is due to jitter or to a few off-grid rows."""
    intervals = np.diff(counts)
    if (shortest := int(intervals.min())) <= 0:
        return None
    if shortest == intervals.max():
        return shortest
    step = int(np.gcd.reduce(intervals))
    median = np.sort(intervals)[len(intervals) // 2]
    ratios = intervals / median
    is_multiple = (np.abs(ratios - np.rint(ratios)) <= _MULTIPLE_TOLERANCE) & (ratios > 0.5)
    has_off_grid_rows = median != step and is_multiple.mean() >= _MIN_MULTIPLE_FRACTION
    return step if step in (shortest, natural_step) and not has_off_grid_rows else None


def _fit_unit(times: Any, unit: str, slots: tuple[int, ...] = ()) -> Iterator[Frequency]:
    """Yield the frequency in a unit, if the timestamps have one."""
    counts = count_units(times, Frequency(unit, 1, slots))
    natural_step = {"local": DAY, "elapsed": 0}.get(unit, 1)
    if counts is not None and (step := _infer_step(counts, natural_step)):
        yield Frequency(unit, step / get_tick_rate(times) if unit == "elapsed" else step, slots)


def _is_schedule(row_count: int, used_count: int, slot_count: float, cycle_count: float) -> bool:
    """Test whether the unused slots of a cycle are closures, against rows missing at random.

    ``row_count`` timestamps occupy ``used_count`` of the ``slot_count`` slots in a cycle, and span
    ``cycle_count`` cycles. The p-value is the probability that so many slots are empty in every
    cycle, with a Bonferroni correction for the choice of those slots.
    """
    unused_count = slot_count - used_count
    missing_rate = 1 - row_count / (slot_count * cycle_count)
    if min(used_count, unused_count) < 1 or missing_rate <= 0 or cycle_count < _MIN_SCHEDULE_CYCLES:
        return False
    log_combinations = -np.log(slot_count + 1) - betaln(used_count + 1, unused_count + 1)
    log_probability = log_combinations + unused_count * cycle_count * np.log(missing_rate)
    return bool(log_probability < np.log(_CLOSURE_SIGNIFICANCE))


def _suggest_weekdays(local_times: Ints) -> Iterator[tuple[int, ...]]:
    """Yield the sets of working days that the timestamps may follow."""
    days = np.unique(local_times // DAY + EPOCH_WEEKDAY)
    weekdays = tuple(np.unique(days % 7).tolist())
    span = days[-1] - days[0] + 1
    is_daily = (np.diff(days) == 1).any()
    if 1 < len(weekdays) < 7 and (
        (is_daily and len(weekdays) >= _MIN_WORKING_DAYS and span > _MIN_WORKING_DAYS_SPAN)
        or _is_schedule(len(days), len(_find_used_slots(days % 7)), 7, span / 7)
    ):
        yield weekdays
    if is_daily and weekdays[-1] < 5 and days[-1] // 7 > days[0] // 7:
        yield WORKING_DAYS


def _find_used_slots(phases: Ints) -> Ints:
    """Return the distinct phases, or none unless they repeat and none is rare."""
    slots, counts = np.unique(phases, return_counts=True)
    return slots if _MAX_SLOT_COUNT_RATIO * counts.min() >= np.median(counts) >= 2 else slots[:0]


def _suggest_opening_hours(local_times: Ints) -> Iterator[Frequency]:
    """Yield weekly schedules: the same hours on each working day, or other hours on each."""
    resolution = int(np.gcd.reduce(np.append(np.diff(local_times), DAY)))
    span = local_times[-1] - local_times[0] + resolution
    hours = _find_used_slots(local_times % DAY)
    day_count = len(np.unique(local_times // DAY))
    is_all_day = len(hours) == DAY // resolution
    if is_all_day or _is_schedule(len(local_times), len(hours), DAY / resolution, day_count):
        for weekdays in [*_suggest_weekdays(local_times), *[range(7)] * (not is_all_day)]:
            slots = (DAY * np.array(weekdays)[:, None] + hours).ravel()
            yield Frequency("times_of_week", 1, tuple(slots.tolist()))
    slots = _find_used_slots((local_times + EPOCH_WEEKDAY * DAY) % WEEK)
    if _is_schedule(len(local_times), len(slots), WEEK / resolution, span / WEEK):
        yield Frequency("times_of_week", 1, tuple(slots.tolist()))


def _find_days_of_month(local_times: Ints) -> Ints:
    """Return the day of each row; a month's last day is 31 unless a longer month shows another."""
    _, days, month_lengths = split_months(local_times)
    is_last = days == month_lengths
    latest = days[~is_last].max(initial=0)
    return np.where(is_last, np.where(days <= latest, latest, 31), days)


def _find_median_day(local_times: Ints) -> int:
    return int(np.sort(_find_days_of_month(local_times))[len(local_times) // 2])


def _fit_jitter(times: Any) -> Iterator[Frequency]:
    """Yield the mean step, rounded as far as the jitter allows."""
    intervals = np.diff(times.asi8) / get_tick_rate(times)
    if len(intervals) >= _MIN_DRIFT_INTERVALS and abs(np.sign(np.diff(intervals)).mean()) == 1:
        return  # a steady drift in the interval is not jitter
    single_step_intervals = intervals[
        np.rint(intervals / np.sort(intervals)[(len(intervals) - 1) // 2]) == 1
    ]
    if len(single_step_intervals) < len(intervals) / 2:
        return
    step = single_step_intervals.mean()
    uncertainty = (
        np.ptp(single_step_intervals)
        * (len(intervals) - len(single_step_intervals) + 1) ** 0.5
        / len(single_step_intervals)
    )
    rounded = (size * round(step / size) for size in (DAY, HOUR, HOUR // 60, 10**6, 10**3))
    yield Frequency(
        "jittered", next((value for value in rounded if abs(value - step) <= uncertainty), step)
    )


def _suggest_frequencies(times: Any) -> Iterator[Frequency]:
    """Yield exact frequencies from the coarsest to the finest, and then approximate ones."""
    import pandas as pd

    if times.dtype.kind not in "mM":
        yield from _fit_unit(times, "year" if times.dtype.kind in "iu" else str(times.dtype))
        return
    if times.dtype.kind == "m":
        yield from _fit_unit(times, "elapsed")
        yield from _fit_jitter(times)
        return
    local_times = get_local_time(times)
    span = local_times[-1] - local_times[0]
    is_monthly = span >= _MIN_MONTH_FRACTION * MONTH * (len(times) - 1)
    if np.ptp(local_times % DAY) or span < DAY:
        yield from _fit_unit(times, "elapsed")
        if np.diff(local_times).min() > 0:
            yield from _fit_unit(times, "local")
            yield from _suggest_opening_hours(local_times)
    else:
        if is_monthly:
            for anchor in MONTH_ANCHORS:
                yield from _fit_unit(times, anchor)
            if np.ptp(_find_days_of_month(local_times)) == 0:
                yield from _fit_unit(times, "month", (_find_median_day(local_times),))
        if span > DAY * (len(times) - 1):
            yield from (Frequency("weekdays", 1, days) for days in _suggest_weekdays(local_times))
        yield from _fit_unit(times, "local")
        days = _find_used_slots(_find_days_of_month(local_times))
        if 1 < len(days) <= _MAX_DAYS_OF_MONTH and _is_schedule(
            len(times), len(days), 31, span / MONTH
        ):
            yield Frequency("days_of_month", 1, tuple(days.tolist()))
    if is_monthly:
        if len(times) > 2 and (
            offset := pd.DatetimeIndex(times.copy(deep=True), freq="infer").freq
        ):
            yield Frequency(f"@{offset.freqstr}", 1)
        yield from _fit_unit(times, "month", (_find_median_day(local_times),))
    yield from _fit_jitter(times)


def _find_densest(times: Any) -> tuple[Frequency, Ints] | None:
    """Return the frequency with the fewest missing rows, and the grid row of each timestamp."""
    best = None
    for frequency in _suggest_frequencies(times):
        rows = frequency.locate_rows(times)
        if rows is not None and (best is None or rows[-1] < best[1][-1]):
            best = frequency, rows
            if rows[-1] == len(times) - 1:
                break
    return best


def _read_declared(times: Any) -> Frequency | None:
    """Return the frequency in the ``freq`` of an index, unless ``tz_convert`` left it stale."""
    import pandas as pd

    offset = getattr(times, "freq", None)
    if isinstance(times, pd.PeriodIndex):
        return Frequency(str(times.dtype), 1) if len(times) == 1 else None
    if offset is None:
        return None
    if isinstance(offset, pd.offsets.Day) and times.dtype.kind == "M":
        is_local = np.ptp(get_local_time(times) % DAY) == 0
        return Frequency("local" if is_local else "elapsed", offset.n * DAY)
    if isinstance(offset, pd.offsets.Tick | pd.offsets.Day):
        return Frequency("elapsed", offset.nanos / 1000)
    declared = Frequency("custom", 1, offset=offset)
    if declared.locate_rows(times[-2:]) is None:
        return None
    inferred = _find_densest(times) if len(times) > 1 else None
    if inferred and inferred[0].step == 1 and has_same_duration(inferred[0], declared):
        return inferred[0]._replace(offset=offset)
    try:
        has_alias = pd.tseries.frequencies.to_offset(offset.freqstr) == offset
    except ValueError:
        has_alias = False
    return declared._replace(unit=f"@{offset.freqstr}") if has_alias else declared


def has_same_duration(first: Frequency, second: Frequency) -> bool:
    """Return whether two frequencies have about the same mean interval, or one is unknown."""
    return not abs(first.duration / second.duration - 1) > _DURATION_TOLERANCE


def _locate_known(times: Any, known: Frequency) -> tuple[Frequency, Ints] | None:
    """Locate timestamps at a known frequency, unless they are clearly coarser."""
    rows = known.locate_rows(times)
    if rows is None:
        return None
    if rows[-1] >= len(rows):
        intervals = np.diff(rows)
        min_interval_count = _MIN_UNEQUAL_INTERVALS if np.ptp(intervals) else _MIN_EQUAL_INTERVALS
        is_coarser = (
            np.gcd.reduce(intervals) > 1
            or np.ptp(intervals) < intervals.min() / _MIN_INTERVAL_TO_RANGE_RATIO
        )
        if len(intervals) >= min_interval_count and is_coarser:
            return None
    if known.unit == "month":  # keep the known day unless these rows are on another
        local_times = get_local_time(times)
        _, days, month_lengths = split_months(local_times)
        if not known.slots or (days != np.minimum(known.slots[0], month_lengths)).any():
            known = known._replace(slots=(_find_median_day(local_times),))
    return known, rows


def _check_day_and_month(times: Any, row_count: float, name: str) -> None:
    """Raise if timestamps that span ``row_count`` rows are regular with day and month swapped."""
    if times.dtype.kind != "M" or row_count < _MIN_SUSPECT_SPAN_RATIO * len(times):
        return
    swapped = swap_day_and_month(times)
    if swapped.is_unique and (located := _find_densest(swapped.sort_values())):
        frequency, rows = located
        if frequency.unit != "jittered" and rows[-1] + 1 < _MAX_SWAPPED_SPAN_RATIO * len(times):
            raise build_dayfirst_error(times, swapped, name)


def infer_frequency(
    times: Any, name: str, known: Frequency | None
) -> tuple[Frequency | None, Ints | None]:
    """Return the frequency of increasing timestamps and, if any row is missing, the row of each.

    The frequency is the declared one, or else the ``known`` one if it fits, or else inferred.
    """
    if declared := _read_declared(times):
        return declared, None
    located = known and _locate_known(times, known)
    if not located and len(times) == 1:
        return Frequency("year", 1) if times.dtype.kind in "iu" else None, None
    located = located or _find_densest(times)
    row_count = located[1][-1] + 1 if located else np.inf
    _check_day_and_month(times, row_count, name)
    if not located or row_count > get_max_row_count(len(times)):
        intervals = np.diff(get_ticks(times))
        median_row = int(np.argsort(intervals)[len(intervals) // 2])
        ratios = intervals / intervals[median_row]
        row = int(
            (intervals if located else np.abs(ratios - np.maximum(np.rint(ratios), 1))).argmax()
        )
        raise ValueError(
            f"The timestamps of {name} are not evenly spaced, even allowing for missing rows: "
            f"the median interval is {times[median_row + 1] - times[median_row]}, but row "
            f"{row + 1} ({times[row + 1]}) follows {times[row]}. Use resample(), or "
            "reset_index(drop=True) to treat the rows as consecutive steps."
        )
    return located[0], located[1] if row_count > len(times) else None


def check_same_frequency(actual: Frequency | None, expected: Frequency | None, name: str) -> None:
    """Raise if a history has another frequency than the training data had."""
    if actual and expected and not has_same_duration(actual, expected):
        raise ValueError(
            f"The frequency of {name} is one row in {_describe_duration(actual.duration)}, but the "
            f"model was fitted to one row in {_describe_duration(expected.duration)}. Convert "
            f"{name} with resample() or asfreq(), or fit the model at this frequency."
        )


def _describe_duration(duration: float) -> str:
    units = {"day": DAY, "hour": HOUR, "minute": HOUR / 60, "second": 10**6}
    unit = next((unit for unit, size in units.items() if duration >= size), "second")
    return f"{duration / units[unit]:.3g} {unit}(s)"
