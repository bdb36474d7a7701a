"""The seasonal periods that a sampling frequency implies."""

import numpy as np

from .frequency import DAY, HOUR, MONTH, WEEK, Frequency

_MINUTE = HOUR // 60
_YEAR = 12 * MONTH
_PERIOD_TOLERANCE = 0.02  # the relative distance of a period from a whole number of rows


def get_natural_periods(frequency: Frequency | None) -> tuple[int, ...]:
    """Return the numbers of rows in the calendar cycles of a frequency, shortest first.

    The cycles are the minute and the hour for intervals below a minute, the day and the week for
    those below a week, and otherwise the year. So hourly data give (24, 168), business days (5,)
    and weekly data (52,). Yearly data, integer steps and None give ().
    """
    if frequency is None or np.isnan(duration := frequency.duration):
        return ()
    if frequency.unit == "times_of_week":
        daily_counts = np.unique(np.array(frequency.slots) // DAY, return_counts=True)[1]
        rows_per_day = daily_counts[0] if np.ptp(daily_counts) == 0 else 0
        ratios = np.array([rows_per_day, len(frequency.slots)]) / frequency.step
    elif duration < _MINUTE:
        ratios = np.array([_MINUTE, HOUR]) / duration
    else:
        is_below_week = duration < (1 - _PERIOD_TOLERANCE) * WEEK
        ratios = np.array([DAY, WEEK] if is_below_week else [_YEAR]) / duration
    periods = np.rint(ratios)
    is_whole = np.abs(ratios - periods) <= _PERIOD_TOLERANCE * periods
    return tuple(np.unique(periods[is_whole & (periods > 1)]).astype(int).tolist())
