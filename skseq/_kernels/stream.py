"""Inference: run a compiled model along rows. ``program_format.py`` describes the memory layout.

A row is computed in this order: standardize the columns; select each input, screening or imputing
it; the linear baseline; the layers, whose result is the correction; the limited sum of the two.
A filter bank is a layer that overrides that sum.
In this file, ``lines`` points to the window and ``length`` is the history length.
"""

import numpy as np

from .._typing import Floats, Ints
from .algebra import compute_dot_product
from .bank import run_filter_bank
from .covariates import write_calendar_features, write_relative_change
from .jit import compile_inline, compile_kernel
from .layers import apply_layer
from .program_format import (
    BANK_CORRECTION,
    BANK_PREDICTION,
    BANK_SCALE,
    CALENDAR_LAYER,
    CLAMP_COUNT,
    CURRENT_VALUE,
    DISABLE_THRESHOLD,
    FEEDBACK_OUTPUT,
    FILTER_BANK_LAYER,
    IMPUTED_VALUE,
    INNOVATION_LIMIT,
    INPUT_FIELD_COUNT,
    INPUT_LINE,
    IS_FORECAST,
    IS_OVERRIDDEN,
    LAYER_SIZE,
    LIMIT_COUNT,
    LOWER_BOUND,
    MONITOR_LINE_COUNT,
    OBSERVED_MAX,
    OBSERVED_MIN,
    OUTPUT_ROW,
    OVERRIDE_LINE_COUNT,
    PREVIOUS_TARGET,
    REJECTED_VALUE,
    RELATIVE_CHANGE_LAYER,
    SEGMENT_SIZE,
    SOURCE_STATE,
    START_ROW,
    STOP_ROW,
    STORAGE_LAYER,
    TARGET_STATE,
    TRAINING_MAX,
    TRAINING_MIN,
    Header,
    Layer,
)
from .simd import VECTOR_WIDTH, Pointer, get_pointer, offset_pointer
from .storage import write_stores
from .volatility import update_tracker

_ACCEPT, _REJECT, _RESTART = range(3)
_UNSCREENED_ROWS = 4  # at the start of a series, which establish its scale


@compile_inline
def _copy_values(source: Pointer, target: Pointer, count: int) -> None:
    for j in range(count):
        target[j] = source[j]


@compile_inline
def _screen_observation(
    value: float, predicted: float, monitor: Pointer, limits: Pointer, length: int, order_count: int
) -> int:
    """Gate an observation by its innovation, in spans of the training range or of the series.

    Beyond one span, the outputs are clamped for enough observations to fill the lag window.
    Beyond the limit, the first value is rejected, and a second one starts a new series.
    """
    action = _ACCEPT
    innovation = abs(value - predicted)
    span = limits[TRAINING_MAX] - limits[TRAINING_MIN]
    span = max(span, monitor[OBSERVED_MAX] - monitor[OBSERVED_MIN])
    if innovation > span > 0.0 and (length >= _UNSCREENED_ROWS or monitor[CLAMP_COUNT] > 0.0):
        if innovation > limits[INNOVATION_LIMIT] * span:
            if monitor[REJECTED_VALUE] != monitor[REJECTED_VALUE]:
                monitor[REJECTED_VALUE] = value
                return _REJECT
            monitor[OBSERVED_MIN] = monitor[OBSERVED_MAX] = monitor[REJECTED_VALUE]
            action = _RESTART
        monitor[CLAMP_COUNT] = order_count + _UNSCREENED_ROWS
    monitor[OBSERVED_MIN] = min(monitor[OBSERVED_MIN], value)
    monitor[OBSERVED_MAX] = max(monitor[OBSERVED_MAX], value)
    monitor[CLAMP_COUNT] = max(monitor[CLAMP_COUNT] - 1.0, 0.0)
    monitor[REJECTED_VALUE] = np.nan
    return action


@compile_inline
def _clear_history(header: Header, code: Pointer, lines: Pointer) -> None:
    """Zero everything but the current row and the monitors."""
    for j in range(header.input_count):
        entry = offset_pointer(code, header.input_table + INPUT_FIELD_COUNT * j)
        is_last = j + 1 == header.input_count
        stop = header.input_lines_size if is_last else entry[INPUT_FIELD_COUNT + INPUT_LINE]
        for address in range(entry[INPUT_LINE] + 1, stop):
            lines[address] = 0.0
    for address in range(header.output_lines, header.window_size):
        lines[address] = 0.0


@compile_inline
def _select_inputs(
    header: Header, code: Pointer, constants: Pointer, lines: Pointer, length: int
) -> int:
    """Write the newest value of each input, and return the new history length.

    This is the one missing-value rule, for training and inference. A replayed input takes its
    column, or else the previous target, or else the previous output. An exogenous input is forward
    filled, and is its training mean before its first value.
    """
    has_started = length + header.is_open_loop > 0
    is_restart = False
    for j in range(header.input_count):
        entry = offset_pointer(code, header.input_table + INPUT_FIELD_COUNT * j)
        output = entry[FEEDBACK_OUTPUT]
        value = lines[entry[CURRENT_VALUE]]
        if value != value:
            value = lines[entry[PREVIOUS_TARGET]]
        if value == value and output >= 0:
            has_started = True
            action = _screen_observation(
                value,
                lines[entry[IMPUTED_VALUE]],
                offset_pointer(lines, header.monitor_lines + 2 * MONITOR_LINE_COUNT * output),
                offset_pointer(constants, header.limits + LIMIT_COUNT * output),
                length,
                header.order_table_size,
            )
            is_restart |= action == _RESTART
            if action == _REJECT:
                value = np.nan
        if value != value:
            value = lines[entry[IMPUTED_VALUE]]
            step = constants[header.quantization + 2 * j]
            if step > 0.0:
                origin = constants[header.quantization + 2 * j + 1]
                value = np.rint((value - origin) / step) * step + origin
        lines[entry[INPUT_LINE]] = value
    if is_restart:
        _clear_history(header, code, lines)
        length = 0
    return length + has_started


@compile_inline
def _write_outputs(header: Header, constants: Pointer, lines: Pointer) -> None:
    """Add the correction to the baseline, under ``OutputLimiter``; then clamp the sum."""
    peak_decay = constants[header.limiter]
    max_peak = constants[header.limiter + 1]
    attenuation_end = constants[header.limiter + 2]
    attenuation_rate = constants[header.limiter + 3]
    margin = constants[header.limiter + 4]
    min_headroom = constants[header.limiter + 5]
    for j in range(header.output_count):
        baseline = lines[header.baseline_lines + j]
        correction = lines[header.correction_lines + j]
        inverse_span = constants[header.ranges + 2 * j + 1]
        excursion = (baseline - constants[header.ranges + 2 * j]) * inverse_span
        peak = offset_pointer(lines, header.peak_lines + 2 * j)
        peak[0] = min(max(abs(excursion), peak_decay * peak[1]), max_peak)
        gain = min(max(attenuation_rate * (attenuation_end - peak[0]), 0.0), 1.0)
        headroom = margin - (excursion if correction > 0.0 else -excursion)
        headroom = min(max(headroom, min_headroom), 1.0)
        output = baseline + gain * correction / max(abs(correction) * inverse_span / headroom, 1.0)
        override = offset_pointer(lines, header.override_lines + OVERRIDE_LINE_COUNT * j)
        if override[IS_OVERRIDDEN]:
            output = override[BANK_PREDICTION] + override[BANK_SCALE] * override[BANK_CORRECTION]
        monitor = offset_pointer(lines, header.monitor_lines + 2 * MONITOR_LINE_COUNT * j)
        limits = offset_pointer(constants, header.limits + LIMIT_COUNT * j)
        if monitor[CLAMP_COUNT] > 0.0:
            span = limits[TRAINING_MAX] - limits[TRAINING_MIN]
            output = max(output, min(limits[TRAINING_MIN] - span, monitor[OBSERVED_MIN]))
            output = min(output, max(limits[TRAINING_MAX] + span, monitor[OBSERVED_MAX]))
        if output < limits[LOWER_BOUND] and monitor[OBSERVED_MIN] >= limits[DISABLE_THRESHOLD]:
            output = limits[LOWER_BOUND]
        lines[header.output_lines + 2 * j] = output


@compile_inline
def _process_row(
    header: Header,
    code: Pointer,
    constants: Pointer,
    lines: Pointer,
    scratch: Pointer,
    static_state: Pointer,
    length: int,
) -> int:
    """Write the newest value of every line after the columns; return the new history length."""
    for address in range(header.monitor_lines, header.output_lines, 2):
        lines[address] = lines[address + 1]
    length = _select_inputs(header, code, constants, lines, length)
    size = header.input_lines_size
    baseline_address = code[header.order_table + min(length, header.order_table_size - 1)]
    for j in range(header.output_count):
        weights = offset_pointer(constants, baseline_address + j * (size + 1))
        lines[header.baseline_lines + j] = compute_dot_product(weights, lines, size) + weights[size]
        lines[header.correction_lines + j] = 0.0
        lines[header.override_lines + OVERRIDE_LINE_COUNT * j + IS_OVERRIDDEN] = 0.0
    for j in range(header.layer_count):
        entry = offset_pointer(code, header.layer_table + LAYER_SIZE * j)
        layer = Layer(
            entry[0], entry[1], entry[2], entry[3], entry[4], entry[5], entry[6], entry[7],
            entry[8],
        )  # fmt: skip
        table = offset_pointer(code, layer.addresses)
        weights = offset_pointer(constants, layer.weights)
        if layer.activation == FILTER_BANK_LAYER:
            inputs = offset_pointer(code, header.input_table)
            run_filter_bank(table, inputs, weights, lines, static_state, length)
        elif layer.activation == RELATIVE_CHANGE_LAYER:
            write_relative_change(table, weights, lines, length)
        elif layer.activation == STORAGE_LAYER:
            write_stores(table, weights, lines)
        elif layer.activation == CALENDAR_LAYER:
            time = offset_pointer(lines, table[0])
            write_calendar_features(time, weights[0], offset_pointer(lines, table[1]))
        else:
            apply_layer(layer, table, weights, lines, scratch, length)
    _write_outputs(header, constants, lines)
    return length


@compile_kernel
def run_program(
    code: Ints,
    constants: Floats,
    workspace: Floats,
    states: Floats,
    rows: Floats,
    segments: Ints,
    hidden_columns: Ints,
    out: Floats,
) -> None:
    """Run the (segments, ``SEGMENT_SIZE``) ``segments`` in order, each from one state to another.

    ``rows`` is (rows, columns), and ``out`` is (output rows, emitted values). In a forecast
    segment, the ``hidden_columns`` are read as NaN. ``workspace`` is the scratch space of the
    layers, followed by the memory that the window moves through.
    """
    c = get_pointer(code)
    header = Header(
        c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8], c[9], c[10], c[11], c[12], c[13],
        c[14], c[15], c[16], c[17], c[18], c[19], c[20], c[21], c[22], c[23], c[24],
    )  # fmt: skip
    memory = get_pointer(workspace)
    values = get_pointer(constants)
    units = offset_pointer(values, 2 * header.column_count)
    window_size = header.window_size
    last_position = len(workspace) - window_size
    state_size = states.shape[1]
    static_start = (window_size + VECTOR_WIDTH) & -VECTOR_WIDTH
    for index in range(len(segments)):
        segment = offset_pointer(get_pointer(segments), index * SEGMENT_SIZE)
        source = offset_pointer(get_pointer(states), segment[SOURCE_STATE] * state_size)
        target = offset_pointer(get_pointer(states), segment[TARGET_STATE] * state_size)
        static_state = offset_pointer(target, static_start)
        if segment[SOURCE_STATE] != segment[TARGET_STATE]:
            static_size = state_size - static_start
            _copy_values(offset_pointer(source, static_start), static_state, static_size)
        position = last_position
        _copy_values(source, offset_pointer(memory, position), window_size)
        length = int(source[window_size])
        emitted = offset_pointer(get_pointer(out), segment[OUTPUT_ROW] * header.emitted_count)
        emitted_count = header.emitted_count if segment[OUTPUT_ROW] >= 0 else 0
        hidden_count = len(hidden_columns) * segment[IS_FORECAST]
        for t in range(segment[START_ROW], segment[STOP_ROW]):
            if position == header.scratch_size:
                window = offset_pointer(memory, position)
                _copy_values(window, offset_pointer(memory, last_position), window_size)
                position = last_position
            position -= 1
            lines = offset_pointer(memory, position)
            row = offset_pointer(get_pointer(rows), t * header.column_count)
            columns = offset_pointer(lines, header.column_lines)
            for j in range(header.column_count):
                columns[2 * j] = (row[j] - values[2 * j]) * values[2 * j + 1]
            for j in range(hidden_count):
                columns[2 * get_pointer(hidden_columns)[j]] = np.nan
            length = _process_row(header, c, values, lines, memory, static_state, length)
            for j in range(emitted_count):
                value = lines[c[header.emitted_table + j]] * units[3 * j] + units[3 * j + 1]
                is_at_bound = abs(value - units[3 * j + 2]) < 1e-14 * abs(units[3 * j + 1])
                emitted[j] = units[3 * j + 2] if is_at_bound else value
            emitted = offset_pointer(emitted, emitted_count)
        _copy_values(offset_pointer(memory, position), target, window_size)
        target[window_size] = length


@compile_kernel
def push_rows(
    code: Ints,
    constants: Floats,
    buffer: Floats,
    trackers: Floats,
    rows: Floats,
    rejected_values: Floats,
) -> int:
    """Advance the state at the start of ``buffer``, and return the number of rows consumed.

    This is ``run_program`` with few arguments, since for one row the call is most of the cost. The
    rest of ``buffer`` is the workspace. ``rows`` may have any shape; if it holds one of the
    ``rejected_values``, nothing is consumed. The (outputs, size) ``trackers`` advance as well.
    """
    values = rows.ravel()
    column_count = code[1]
    state_size = code[len(code) - 1]
    for value in values:
        for rejected_value in rejected_values:
            if value == rejected_value:
                return 0
    row_count = len(values) // column_count
    outputs = np.empty((row_count, code[5]))
    segments = np.zeros((1, SEGMENT_SIZE), np.int64)
    segments[0, STOP_ROW] = row_count
    run_program(
        code,
        constants,
        buffer[state_size:],
        buffer[:state_size].reshape((1, -1)),
        values.reshape((row_count, column_count)),
        segments,
        code[:0],
        outputs,
    )
    for j in range(len(trackers)):
        tracker = offset_pointer(get_pointer(trackers), j * trackers.shape[1])
        for t in range(row_count):
            update_tracker(tracker, get_pointer(values[t * column_count :]), outputs[t, j])
    return row_count
