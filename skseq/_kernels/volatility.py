"""Track the size of one-step errors along a series, and describe it at forecast origins.

Each output has its own *tracker*, a row of floats with the layout below. Every feature is the log
of a ratio, so none depends on the units of a series.
"""

import numpy as np

from .._typing import Floats, Ints
from .jit import compile_helper, compile_kernel
from .simd import Pointer, get_pointer, offset_pointer

(
    TARGET_COLUMN,
    PERIOD,
    WARMUP_LENGTH,
    MIN_ERROR,  # a smaller error counts as this
    MIN_VALUE,
    _MIN_POSITIVE_VALUE,  # or 0 if there is none
    _ROW_COUNT,  # since the first observation
    _MISSING_COUNT,  # since the last one
    _ERROR_COUNT,
    _LARGE_ERROR_COUNT,  # in a row
    _FAST_ERROR,  # moving averages of the absolute error,
    _MEDIUM_ERROR,
    _SLOW_ERROR,
    _MEDIUM_LEVEL,  # of the absolute value,
    _SLOW_LEVEL,
    _MEAN,  # and of the value and its absolute deviation
    _DEVIATION,
    _ZERO_FRACTION,
    _DRIFT,  # a discounted sum of the signed errors, which behaves like a multi-step error
    _MEAN_DRIFT,
    SLOTS,  # for each row of the period: a count, and the relative error and drift, less 1
) = range(21)
SLOT_SIZE = 3

# The description of one output at one step of a forecast ends with the features.
RECENT_ERROR, SLOW_ERROR, ERROR_COUNT, ROW_COUNT, MISSING_COUNT, MINIMUM, DEVIATION = range(7)
ZERO_GAP = 7  # the least positive value if the minimum is 0, and otherwise 0
ZERO_FRACTION, FEATURES = range(8, 10)
FEATURE_COUNT = 9
DESCRIPTION_SIZE = FEATURES + FEATURE_COUNT

_FAST_RATE, _MEDIUM_RATE, _SLOW_RATE = 0.25, 0.05, 0.005
_MEAN_RATE = 0.02  # for the mean, the deviation, the zeros and the drift
_SLOT_RATE = 0.08
_MIN_RELATIVE_ERROR = 1e-7  # of the deviation; a smaller one is rounding error
_DRIFT_DISCOUNT = 0.85
_MAX_ERROR_RATIO = 8.0  # a larger error counts as this multiple of the average,
_MAX_CLIPPED_COUNT = 2.0  # for as many rows as a spike and the return from it take
_WARMUP_ERROR_COUNT = 3.0  # the errors of a model's warm-up count as no more than this many


@compile_helper
def _update_average(tracker: Pointer, address: int, value: float, rate: float) -> None:
    tracker[address] += max(rate, 1.0 / tracker[_ERROR_COUNT]) * (value - tracker[address])


@compile_helper
def _get_slot(tracker: Pointer, step: int) -> Pointer:
    index = (int(tracker[_ROW_COUNT]) + step) % int(tracker[PERIOD])
    return offset_pointer(tracker, SLOTS + SLOT_SIZE * index)


@compile_helper
def _add_error(tracker: Pointer, value: float, prediction: float) -> None:
    error = max(abs(value - prediction), tracker[MIN_ERROR])
    limit = _MAX_ERROR_RATIO * max(tracker[_FAST_ERROR], tracker[_SLOW_ERROR])
    is_large = error > limit and tracker[_ERROR_COUNT] > _WARMUP_ERROR_COUNT
    tracker[_LARGE_ERROR_COUNT] = is_large * (tracker[_LARGE_ERROR_COUNT] + 1.0)
    if 0.0 < tracker[_LARGE_ERROR_COUNT] <= _MAX_CLIPPED_COUNT:
        error = limit
    signed_error = min(max(value - prediction, -error), error)
    tracker[_DRIFT] = _DRIFT_DISCOUNT * tracker[_DRIFT] + signed_error
    drift = max(abs(tracker[_DRIFT]), 2.0 * tracker[MIN_ERROR])
    tracker[_ERROR_COUNT] += 1.0
    if tracker[_ROW_COUNT] <= tracker[WARMUP_LENGTH]:
        tracker[_ERROR_COUNT] = min(tracker[_ERROR_COUNT], _WARMUP_ERROR_COUNT)
    elif tracker[PERIOD] > 1.0 and min(tracker[_MEDIUM_ERROR], tracker[_MEAN_DRIFT]) > 0.0:
        slot = _get_slot(tracker, 0)
        slot[0] += 1.0
        rate = max(_SLOT_RATE, 1.0 / (slot[0] + 2.0))
        slot[1] += rate * (min(error / tracker[_MEDIUM_ERROR], _MAX_ERROR_RATIO) - 1.0 - slot[1])
        slot[2] += rate * (min(drift / tracker[_MEAN_DRIFT], _MAX_ERROR_RATIO) - 1.0 - slot[2])
    level = (abs(value) + abs(prediction)) / 2
    _update_average(tracker, _FAST_ERROR, error, _FAST_RATE)
    _update_average(tracker, _MEDIUM_ERROR, error, _MEDIUM_RATE)
    _update_average(tracker, _SLOW_ERROR, error, _SLOW_RATE)
    _update_average(tracker, _MEDIUM_LEVEL, level, _MEDIUM_RATE)
    _update_average(tracker, _SLOW_LEVEL, level, _SLOW_RATE)
    _update_average(tracker, _MEAN_DRIFT, drift, _MEAN_RATE)
    _update_average(tracker, _ZERO_FRACTION, 1.0 * (value == 0.0), _MEAN_RATE)
    _update_average(tracker, _MEAN, value, _MEAN_RATE)
    _update_average(tracker, _DEVIATION, abs(value - tracker[_MEAN]), _MEAN_RATE)


@compile_helper
def update_tracker(tracker: Pointer, row: Pointer, prediction: float) -> None:
    """Consume one row. A series has no errors while it is constant, nor without a prediction."""
    value = row[int(tracker[TARGET_COLUMN])]
    if value == value:
        is_constant = tracker[_ERROR_COUNT] == 0.0 and value == tracker[MIN_VALUE]
        if tracker[_ROW_COUNT] > 0.0 and not is_constant and prediction == prediction:
            _add_error(tracker, value, prediction)
        tracker[MIN_VALUE] = min(tracker[MIN_VALUE], value)
        if value > 0.0 and not 0.0 < tracker[_MIN_POSITIVE_VALUE] < value:
            tracker[_MIN_POSITIVE_VALUE] = value
        tracker[_MISSING_COUNT] = 0.0
        tracker[_ROW_COUNT] += 1.0
    elif tracker[_ROW_COUNT] > 0.0:
        tracker[_MISSING_COUNT] += 1.0
        tracker[_ROW_COUNT] += 1.0


@compile_helper
def _compute_log_ratio(numerator: float, denominator: float) -> float:
    return np.log(min(max(numerator / denominator, 0.05), 30.0))


@compile_helper
def _describe_step(tracker: Pointer, step: int, forecast: float, out: Pointer) -> None:
    error = max(tracker[_MEDIUM_ERROR], _MIN_RELATIVE_ERROR * tracker[_DEVIATION])
    out[RECENT_ERROR] = error
    out[SLOW_ERROR] = tracker[_SLOW_ERROR]
    out[ERROR_COUNT] = tracker[_ERROR_COUNT]
    out[ROW_COUNT] = tracker[_ROW_COUNT] - tracker[_MISSING_COUNT]
    out[MISSING_COUNT] = tracker[_MISSING_COUNT]
    out[DEVIATION] = tracker[_DEVIATION]
    out[ZERO_GAP] = tracker[_MIN_POSITIVE_VALUE] * (tracker[MIN_VALUE] == 0.0)
    out[ZERO_FRACTION] = tracker[_ZERO_FRACTION]
    out[MINIMUM] = tracker[MIN_VALUE]
    if not error > 0.0:
        return
    features = offset_pointer(out, FEATURES)
    slot = _get_slot(tracker, step)
    features[0] = _compute_log_ratio(tracker[_FAST_ERROR], error)
    features[1] = _compute_log_ratio(tracker[_SLOW_ERROR], error)
    features[2] = _compute_log_ratio(tracker[_MEAN_DRIFT] * np.sqrt(1 - _DRIFT_DISCOUNT**2), error)
    features[3] = _compute_log_ratio(tracker[_DEVIATION] + error, 2.0 * error)
    features[4] = _compute_log_ratio(1.0 + slot[1], 1.0)
    features[5] = _compute_log_ratio(1.0 + slot[2], 1.0)
    if tracker[MIN_VALUE] >= 0.0:  # otherwise the level has an arbitrary origin
        level = tracker[_MEDIUM_LEVEL] + error
        features[6] = _compute_log_ratio(abs(forecast) + error, level)
        features[7] = _compute_log_ratio(level, tracker[_SLOW_LEVEL] + error)
        features[8] = _compute_log_ratio(level, 20.0 * error) / 2


@compile_kernel
def describe_forecasts(
    trackers: Floats,
    rows: Floats,
    predictions: Floats,
    offsets: Ints,
    origins: Ints,
    origin_offsets: Ints,
    forecasts: Floats,
    value_offsets: Ints,
    out: Floats,
) -> None:
    """Run a copy of the (outputs, size) ``trackers`` along each series, up to its last origin.

    ``predictions`` is (rows, outputs). Series i has the increasing rows
    ``origins[origin_offsets[i]:origin_offsets[i + 1]]``, and origin j has the (steps, outputs)
    ``forecasts[value_offsets[j]:value_offsets[j + 1]]``. ``out`` is zeros of the shape (values,
    outputs, DESCRIPTION_SIZE).
    """
    output_count, size = trackers.shape
    buffer = np.empty(size)
    tracker = get_pointer(buffer)
    for series in range(len(offsets) - 1):
        for output in range(output_count):
            for j in range(size):
                buffer[j] = trackers[output, j]
            start = offsets[series]
            for index in range(origin_offsets[series], origin_offsets[series + 1]):
                for t in range(start, origins[index]):
                    row = offset_pointer(get_pointer(rows), t * rows.shape[1])
                    update_tracker(tracker, row, predictions[t, output])
                start = origins[index]
                for j in range(value_offsets[index], value_offsets[index + 1]):
                    cell = (j * output_count + output) * out.shape[2]
                    step = j - value_offsets[index]
                    description = offset_pointer(get_pointer(out), cell)
                    _describe_step(tracker, step, forecasts[j, output], description)
