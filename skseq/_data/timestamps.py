"""Read a pandas index as timestamps, and check their order.

pandas is optional, so it is imported only after one of its objects has been passed.
"""

import re
import warnings
from datetime import datetime
from typing import Any

import numpy as np

_MIN_YEAR = 1600  # the smallest integer label that is read as a year from its value alone
_MAX_YEAR = 2100  # the largest such label
_MIN_LAST_YEAR = 1900  # the labels must also reach this year
_TWO_DIGIT_YEAR_LIMIT = 2040  # a two-digit year that parses to this or later is 100 years earlier
_MAX_UNPARSED_FRACTION = 0.5  # if more labels fail to parse, the index does not hold dates

_TIME_NAME = re.compile(r"(?i)date|time|datetime|timestamp|ds")
YEAR_NAME = re.compile(r"(?i)(?!.*of[_ ])(.*[_ ])?(year|yr)")
_YEAR = r"(?<!\d)(1[6-9]|20)\d\d"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(
    rf"(?i)(?!.*{_YEAR}.*/{_YEAR})\s*([a-z]{{3,9}},? )?"
    rf"(\d{{4}}(\d{{4}}|[-/.]\d\d?|-?Q\d)?\s*$|\d\d?[-/.]\d{{4}}\s*$|\d+[-/.]\d\d?[-/.]\d+"
    rf"|\d{{8}}[T ]\d|.*\b{_MONTH}\W+\d|.*\d\W*{_MONTH}(\b|\d))"
)
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d$")
_SORT_HINT = (
    "Sort the rows by time, as with sort_index(); if the labels are not times, use "
    "reset_index(drop=True)."
)


def is_year_index(index: Any) -> bool:
    """Return whether integer labels are years, by the name of the index or by their range."""
    if YEAR_NAME.fullmatch(str(index.name)):
        return True
    if index.min() < _MIN_YEAR or not _MIN_LAST_YEAR <= index.max() <= _MAX_YEAR:
        return False
    return bool((np.diff(index) != 1).any())  # consecutive years behave as row numbers


def _check_label_order(index: Any, name: str) -> None:
    """Raise if text that is not parsed, such as "2015-W07" or "Q3 2018", is in descending order."""
    if len(index) < 3 or not re.search(_YEAR, str(index[0])):
        return
    keys = []
    for label in map(str, index[[0, len(index) // 2, -1]]):
        year = re.search(_YEAR, label)
        others = re.findall(r"\d+", re.sub(_YEAR, " ", label))
        keys.append((int(year[0]) if year else 0, *map(int, others)))
    if keys[0] > keys[1] > keys[2] > (0,):
        raise ValueError(
            f"{name} is ordered newest first, from {index[0]!r} to {index[-1]!r}. Reverse it with "
            "iloc[::-1]; if the labels are not times, use reset_index(drop=True)."
        )


def _parse_text(index: Any, name: str, expected: Any) -> Any:
    """Parse date strings. Of the two orders of day and month, only one may give a time series."""
    import pandas as pd

    options = {"errors": "coerce", "utc": bool(_UTC_OFFSET.search(index[0]))}
    is_month_year = re.fullmatch(rf"(?i){_MONTH}-\d\d", index[0])
    candidates = [pd.to_datetime(index, format="%b-%y" if is_month_year else "ISO8601", **options)]
    if is_month_year:
        candidates = [
            candidates[0].where(
                candidates[0].year < _TWO_DIGIT_YEAR_LIMIT, candidates[0] - pd.DateOffset(years=100)
            )
        ]
    if pd.isna(candidates[0][len(index) // 2]):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            candidates = [pd.to_datetime(index, dayfirst=flag, **options) for flag in (False, True)]
    candidates.sort(key=lambda times: (times.isna().sum(), not _is_monotonic(times)))
    times = candidates[0]
    # pandas gives the year 1 to a date that has no year.
    if times.isna().mean() > _MAX_UNPARSED_FRACTION or times.year.min() == 1:
        return None
    if (is_invalid := times.isna() & index.notna()).any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"The index of {name} holds dates, but row {row} holds {index[row]!r}, which is not a "
            f"date like {index[times.notna().argmax()]!r}. Correct or drop that row."
        )
    is_ambiguous = not times.equals(candidates[-1]) and _is_monotonic(candidates[-1])
    if is_ambiguous and expected is not None:  # use the candidate that continues a history
        target = expected.tz_localize(None)[0]
        times = min(
            candidates, key=lambda candidate: abs(candidate.tz_localize(None) - target).min()
        )
    elif is_ambiguous:
        row = int((times != candidates[-1]).argmax())
        raise ValueError(
            f"The dates in the index of {name} are ambiguous: row {row} holds {index[row]!r}, "
            f"which may be {times[row]:%d %B %Y} or {candidates[-1][row]:%d %B %Y}. Parse them "
            "with pd.to_datetime or read_csv, passing dayfirst=True or dayfirst=False."
        )
    return times.tz_convert(pd.Timestamp(index[-1]).tz) if options["utc"] else times


def _is_monotonic(times: Any) -> bool:
    return times.is_monotonic_increasing or times.is_monotonic_decreasing


def parse_timestamps(index: Any, name: str, expected: Any = None) -> Any:
    """Return a pandas index as timestamps, periods, durations or years; None for other labels.

    Timestamps with several UTC offsets are converted to the offset of the last one. Where day and
    month are ambiguous, the result nearest to the ``expected`` index of one timestamp is taken.
    """
    import pandas as pd

    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if len(index) == 0:
        return None
    if isinstance(index, pd.MultiIndex):
        levels = [parse_timestamps(level, name) for level in index.levels]
        if any(times is not None and times.dtype.kind not in "iu" for times in levels):
            raise ValueError(
                f"{name} has a MultiIndex with a time level, but is not a long frame: that is one "
                "frame, not a list, whose last level is time and whose other levels are keys that "
                "are not dates. Use swaplevel(), reorder_levels() or pd.concat()."
            )
        return None
    if index.dtype.kind in "iu" and not index.hasnans and is_year_index(index):
        return index.astype(np.int64)
    if index.dtype.kind in "fiub":
        if _TIME_NAME.fullmatch(str(index.name)):
            check_order(index, name)
        return None
    index = index.astype(object)
    if isinstance(index[0], str):
        is_date = _DATE_TEXT.match(str(index[len(index) // 2]))
        times = _parse_text(index, name, expected) if is_date else None
        if times is None:
            _check_label_order(index, name)
        return times
    if isinstance(index[0], datetime) and index[0].tzinfo is not None:
        return pd.to_datetime(index, utc=True).tz_convert(index.dropna()[-1].tzinfo)
    if index.inferred_type in ("date", "datetime", "datetime64"):
        return pd.to_datetime(index)
    inferred = pd.Index(index.tolist(), name=index.name)
    is_time = isinstance(inferred, pd.PeriodIndex | pd.TimedeltaIndex)
    return inferred if is_time else None


def get_ticks(times: Any) -> np.ndarray:
    """Return the numbers that an index stores, in its native resolution."""
    return times.to_numpy() if times.dtype.kind in "fiu" else times.asi8


def convert_to_numbers(times: Any) -> np.ndarray:
    """Return integer times as floats, and any others as seconds, since 1970 for dates."""
    if times.dtype.kind in "iu":
        return times.to_numpy(np.float64)
    times = times.to_timestamp() if times.dtype.kind == "O" else times
    return times.as_unit("us").asi8 / 1e6


def swap_day_and_month(times: Any) -> Any:
    """Return timestamps as a parser with the other ``dayfirst`` would have read them."""
    import pandas as pd

    local = times.tz_localize(None)
    is_swappable = local.day <= 12
    months = 12 * (local.year - 1970) + np.where(is_swappable, local.day, local.month) - 1
    days = np.where(is_swappable, local.month, local.day) - 1
    dates = months.to_numpy(np.int64).astype("datetime64[M]") + days.astype("timedelta64[D]")
    return pd.DatetimeIndex(dates).as_unit(local.unit) + (local - local.normalize())


def build_dayfirst_error(times: Any, swapped: Any, name: str) -> ValueError:
    """Describe an index in which day and month were swapped."""
    row = int((times.tz_localize(None) != swapped).argmax())
    return ValueError(
        f"Day and month appear to be swapped in the index of {name}: row {row} is "
        f"{times[row]:%d %B %Y}, and the dates are regular only if it is {swapped[row]:%d %B %Y}. "
        "Parse them again with dayfirst=True, or dayfirst=False if that was set."
    )


def check_order(times: Any, name: str) -> None:
    """Raise unless timestamps are strictly increasing."""
    if times.hasnans:
        raise ValueError(
            f"The index of {name} has a missing timestamp at row {times.isna().argmax()}. "
            "Drop such rows."
        )
    ticks = get_ticks(times)
    is_later = ticks[1:] > ticks[:-1]
    if is_later.all():
        return
    if times.has_duplicates:
        raise ValueError(
            f"The timestamp {times[times.duplicated()][0]} is repeated in {name}. Merge such "
            "rows, as with groupby(level=0).mean(), or if they are different series, put their "
            "keys in a MultiIndex before the time."
        )
    if not is_later.any():
        raise ValueError(
            f"{name} is ordered newest first, from {times[0]} to {times[-1]}. {_SORT_HINT}"
        )
    if times.dtype.kind == "M" and _is_monotonic(swapped := swap_day_and_month(times)):
        raise build_dayfirst_error(times, swapped, name)
    row = int(is_later.argmin()) + 1
    raise ValueError(
        f"The rows of {name} are shuffled: row {row} ({times[row]}) follows {times[row - 1]}. Use "
        "sort_index(), split with shuffle=False or TimeSeriesSplit, and give a halving search "
        'resource="max_iter".'
    )
