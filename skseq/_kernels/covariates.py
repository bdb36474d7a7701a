"""The covariates of the state-space model that no linear layer can compute."""

import numpy as np

from . import bank_format as layout
from .jit import compile_helper
from .simd import Pointer, offset_pointer

_DAYS_PER_YEAR = 365.2425
_RELATIVE_GAIN = 4.0  # so that a change of a quarter is a feature of unit size
_MAX_RELATIVE_CHANGE = 2.0


@compile_helper
def write_relative_change(table: Pointer, constants: Pointer, lines: Pointer, length: int) -> None:
    """Compare an input with the moving average of its magnitude in this series.

    ``table`` has the addresses of the input, that average and the result. ``constants`` has the
    offset that undoes the centering of the input, and the memory length of the average.
    """
    value = lines[table[0]] + constants[0]
    average = offset_pointer(lines, table[1])
    rate = 1.0 / min(max(length, 1), constants[1])
    average[0] = average[1] + rate * (abs(value) - average[1])
    change = value / average[0] - 1.0 if average[0] > 1e-14 * abs(constants[0]) else 0.0
    lines[table[2]] = _RELATIVE_GAIN * min(max(change, -_MAX_RELATIVE_CHANGE), _MAX_RELATIVE_CHANGE)


@compile_helper
def write_calendar_features(time: Pointer, step: float, features: Pointer) -> None:
    """Encode a local time, in days since 1970. A missing one is the previous time plus a step."""
    if np.isnan(time[0]):
        time[0] = time[1] + step
    for index in range(layout.HOUR_COUNT + layout.WEEKDAY_COUNT + layout.YEAR_FEATURE_COUNT):
        features[index] = 0.0
    if np.isnan(time[0]):
        return
    hours = np.rint(time[0] * 86400.0) / 3600.0
    hour = int(np.floor(hours))
    features[hour % layout.HOUR_COUNT] = 2.0 * (1.0 + hour - hours)
    features[(hour + 1) % layout.HOUR_COUNT] = 2.0 * (hours - hour)
    features[layout.HOUR_COUNT + hour // layout.HOUR_COUNT % layout.WEEKDAY_COUNT] = 1.5
    year = offset_pointer(features, layout.HOUR_COUNT + layout.WEEKDAY_COUNT)
    year[0] = np.sin(2.0 * np.pi / _DAYS_PER_YEAR * time[0])
    year[1] = np.cos(2.0 * np.pi / _DAYS_PER_YEAR * time[0])
    year[2] = 2.0 * year[0] * year[1]
    year[3] = year[1] * year[1] - year[0] * year[0]
