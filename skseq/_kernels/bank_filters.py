"""The Kalman filters and the seasonal profiles of a filter bank; see ``bank_format.py``.

In this file, ``table``, ``constants`` and ``state`` point to those of one bank, and ``row`` counts
from the first observation.
"""

import numpy as np

from . import bank_format as layout
from .jit import compile_inline
from .simd import (
    VECTOR_WIDTH,
    Pointer,
    Vector,
    fill_vector,
    load_vector,
    offset_pointer,
    select_maxima,
    store_vector,
)


@compile_inline
def get_variant(state: Pointer, index: int) -> Pointer:
    """Return the state of a variant."""
    return offset_pointer(state, layout.VARIANT_STATES + index * layout.VARIANT_SIZE)


@compile_inline
def get_variant_array(table: Pointer, state: Pointer, index: int) -> Pointer:
    """Return a variant array of the state, such as ``SEASON``."""
    return offset_pointer(state, table[layout.VARIANT_ARRAYS] + index * table[layout.ARRAY_SIZE])


@compile_inline
def _select_forms(constants: Pointer, start: int, first: float, second: float) -> Vector:
    """Return the value for the form of each variant in the vector at ``start``."""
    is_second = load_vector(constants, layout.VARIANTS + start)
    return (1.0 - is_second) * first + is_second * second


@compile_inline
def get_buffered_row(table: Pointer, state: Pointer, row: int) -> Pointer:
    """Return a recent row. The length of the buffer is a power of two."""
    index = row & (table[layout.BUFFER_LENGTH] - 1)
    return offset_pointer(state, table[layout.BUFFER] + layout.BUFFER_WIDTH * index)


@compile_inline
def _get_slot(table: Pointer, state: Pointer, period_index: int, row: int) -> Pointer:
    """Return the seasonal values of a row, for one period."""
    slot = np.int64(np.uint64(row) % np.uint64(table[layout.PERIODS + period_index]))
    slot += table[layout.PERIODS + table[layout.PERIOD_COUNT] + period_index]
    return offset_pointer(state, table[layout.SEASONS] + slot * table[layout.ARRAY_SIZE])


@compile_inline
def sum_seasons(table: Pointer, state: Pointer, period_count: int, row: int) -> None:
    """Set ``SEASON`` to the sum of a row's seasonal values for the first periods."""
    seasons = get_variant_array(table, state, layout.SEASON)
    start = 0
    while start < table[layout.ARRAY_SIZE]:
        total = fill_vector(0.0)
        for j in range(period_count):
            total = total + load_vector(_get_slot(table, state, j, row), start)
        store_vector(seasons, start, total)
        start += VECTOR_WIDTH


@compile_inline
def adjust_row(table: Pointer, constants: Pointer, state: Pointer, row: int) -> None:
    """Subtract ``SEASON`` from the forms of a buffered row, and reset ``SEASON_CHANGE``."""
    values = get_buffered_row(table, state, row)
    seasons = get_variant_array(table, state, layout.SEASON)
    adjusted = get_variant_array(table, state, layout.ADJUSTED_VALUE)
    changes = get_variant_array(table, state, layout.SEASON_CHANGE)
    start = 0
    while start < table[layout.ARRAY_SIZE]:
        forms = _select_forms(constants, start, values[0], values[1])
        store_vector(adjusted, start, forms - load_vector(seasons, start))
        store_vector(changes, start, fill_vector(0.0))
        start += VECTOR_WIDTH


@compile_inline
def _advance_covariances(
    constants: Pointer, state: Pointer, is_observed: bool, is_first: bool, damping: Vector
) -> tuple[Vector, Vector]:
    """Apply the measurement and time updates; return the gains of the levels and components."""
    is_transient = load_vector(constants, layout.IS_TRANSIENT)
    noise = load_vector(constants, layout.NOISE_VARIANCE)
    level = load_vector(state, layout.LEVEL_COVARIANCE)
    cross = load_vector(state, layout.CROSS_COVARIANCE)
    component = load_vector(state, layout.COMPONENT_COVARIANCE)
    level_gain = component_gain = fill_vector(0.0)
    if is_first:  # the limit of the update below for a level of infinite variance
        level_gain = fill_vector(1.0)
        component = load_vector(constants, layout.INITIAL_VARIANCE)
        level = noise + is_transient * component
        cross = 0.0 - is_transient * component
    elif is_observed:
        level_product = level + is_transient * cross
        component_product = cross + is_transient * component
        precision = 1.0 / (level_product + is_transient * component_product + noise)
        level_gain = level_product * precision
        component_gain = component_product * precision
        level = level - level_gain * level_product
        cross = cross - level_gain * component_product
        component = component - component_gain * component_product
    is_slope = 1.0 - is_transient
    level = level + is_slope * (2.0 * cross + component)
    store_vector(
        state, layout.LEVEL_COVARIANCE, level + load_vector(constants, layout.LEVEL_VARIANCE)
    )
    store_vector(state, layout.CROSS_COVARIANCE, damping * (cross + is_slope * component))
    component = damping * damping * component + load_vector(constants, layout.COMPONENT_VARIANCE)
    store_vector(state, layout.COMPONENT_COVARIANCE, component)
    return level_gain, component_gain


@compile_inline
def advance_filters(
    table: Pointer,
    constants: Pointer,
    state: Pointer,
    first_row: int,
    row: int,
    is_checkpoint: bool,
    decay: float,
) -> None:
    """Apply the measurement and time updates for the buffered rows from ``first_row`` to ``row``.

    If that is one row, ``adjust_row`` has been called. With several, or at row 0, the filters start
    again. The damping of each component is multiplied by ``decay``.
    """
    adjusted = get_variant_array(table, state, layout.ADJUSTED_VALUE)
    changes = get_variant_array(table, state, layout.SEASON_CHANGE)
    is_transient = load_vector(constants, layout.IS_TRANSIENT)
    is_slope = 1.0 - is_transient
    damping = decay * load_vector(constants, layout.DAMPING)
    is_first = first_row < row or row == 0
    for t in range(first_row, row + 1):
        is_observed = not np.isnan(get_buffered_row(table, state, t)[layout.BUFFERED_ERROR])
        if first_row < row:
            sum_seasons(table, state, table[layout.PERIOD_COUNT], t)
            adjust_row(table, constants, state, t)
        if is_first:
            for index in range(table[layout.VARIANT_COUNT]):
                store_vector(get_variant(state, index), layout.LEVEL, fill_vector(0.0))
                store_vector(get_variant(state, index), layout.COMPONENT, fill_vector(0.0))
        gains = _advance_covariances(constants, state, is_observed, is_first, damping)
        is_first &= not is_observed
        for index in range(table[layout.VARIANT_COUNT]):
            variant = get_variant(state, index)
            level = load_vector(variant, layout.LEVEL)
            component = load_vector(variant, layout.COMPONENT)
            if is_observed:
                innovation = adjusted[index] - level - is_transient * component
                # The levels must not absorb the part of the deviation that the profiles took.
                level = level + gains[0] * (innovation - changes[index])
                component = component + gains[1] * innovation
            store_vector(variant, layout.LEVEL, level + is_slope * component)
            store_vector(variant, layout.COMPONENT, damping * component)
            if not is_checkpoint:
                level = load_vector(variant, layout.CHECKPOINT_LEVEL)
                component = load_vector(variant, layout.CHECKPOINT_COMPONENT)
            store_vector(variant, layout.CHECKPOINT_LEVEL, level + is_slope * component)
            store_vector(variant, layout.CHECKPOINT_COMPONENT, damping * component)


@compile_inline
def _get_period_state(table: Pointer, state: Pointer, period_index: int) -> Pointer:
    start = table[layout.PERIOD_STATES] + layout.PERIOD_STATE_SIZE * period_index
    return offset_pointer(state, start)


@compile_inline
def update_cycles(table: Pointer, state: Pointer, row: int, is_observed: bool) -> None:
    """Add a buffered row to the sum over the last cycle, and to the mean slope, of each period."""
    values = get_buffered_row(table, state, row)
    for j in range(table[layout.PERIOD_COUNT]):
        period = table[layout.PERIODS + j]
        cycle = _get_period_state(table, state, j)
        earlier = get_buffered_row(table, state, row - period)  # zeros before the first row
        has_slope = is_observed and row >= period and not np.isnan(earlier[layout.BUFFERED_ERROR])
        cycle[layout.SLOPE_COUNT] += has_slope
        for form in range(2):
            change = values[form] - earlier[form]
            cycle[layout.CYCLE_SUM + form] += change
            if has_slope:
                deviation = change / period - cycle[layout.SLOPE + form]
                cycle[layout.SLOPE + form] += deviation / cycle[layout.SLOPE_COUNT]


@compile_inline
def _estimate_profiles(
    table: Pointer, constants: Pointer, state: Pointer, period_index: int, row: int
) -> None:
    """Set the profiles of a period to the shrunken slot means of the detrended buffer."""
    size = table[layout.ARRAY_SIZE]
    period = table[layout.PERIODS + period_index]
    slopes = offset_pointer(_get_period_state(table, state, period_index), layout.SLOPE)
    first = max(row + 1 - table[layout.BUFFER_LENGTH], 0)
    first_sum = second_sum = count = 0.0
    for t in range(first, row + 1):
        values = get_buffered_row(table, state, t)
        if not np.isnan(values[layout.BUFFERED_ERROR]):
            first_sum += values[0] - slopes[0] * t
            second_sum += values[1] - slopes[1] * t
            count += 1.0
    seasons = get_variant_array(table, state, layout.SEASON)
    prior_counts = offset_pointer(constants, layout.VARIANTS + (2 + 2 * period_index) * size)
    for first_row in range(first, first + period):
        slot = _get_slot(table, state, period_index, first_row)
        for start in range(0, size, VECTOR_WIDTH):
            total = fill_vector(0.0)
            slot_count = 0.0
            t = first_row
            while t <= row:
                values = get_buffered_row(table, state, t)
                if not np.isnan(values[layout.BUFFERED_ERROR]):
                    sum_seasons(table, state, period_index, t)
                    deviations = _select_forms(
                        constants,
                        start,
                        values[0] - (first_sum / count + slopes[0] * t),
                        values[1] - (second_sum / count + slopes[1] * t),
                    )
                    total = total + (deviations - load_vector(seasons, start))
                    slot_count += 1.0
                t += period
            store_vector(
                slot, start, total / (max(slot_count, 1.0) + load_vector(prior_counts, start))
            )
            slot[table[layout.VARIANT_COUNT]] = slot_count


@compile_inline
def _update_profiles(
    table: Pointer, constants: Pointer, state: Pointer, period_index: int, row: int
) -> None:
    """Move a row's slot toward its deviation from the trend, which the last cycle gives."""
    size = table[layout.ARRAY_SIZE]
    period = table[layout.PERIODS + period_index]
    cycle = _get_period_state(table, state, period_index)
    values = get_buffered_row(table, state, row)
    lag = (period - 1) / 2
    first = values[0] - (cycle[layout.CYCLE_SUM] / period + cycle[layout.SLOPE] * lag)
    second = values[1] - (cycle[layout.CYCLE_SUM + 1] / period + cycle[layout.SLOPE + 1] * lag)
    if table[layout.PERIOD_COUNT] > 1:  # else it is still the sum that predicted the row
        sum_seasons(table, state, period_index + 1, row)
    seasons = get_variant_array(table, state, layout.SEASON)
    changes = get_variant_array(table, state, layout.SEASON_CHANGE)
    min_gains = offset_pointer(constants, layout.VARIANTS + (1 + 2 * period_index) * size)
    slot = _get_slot(table, state, period_index, row)
    slot_count = slot[table[layout.VARIANT_COUNT]] + 1.0
    start = 0
    while start < size:
        rates = 1.0 / (slot_count + load_vector(min_gains, size + start))
        rates = select_maxima(load_vector(min_gains, start), rates)
        deviations = _select_forms(constants, start, first, second) - load_vector(seasons, start)
        store_vector(slot, start, load_vector(slot, start) + rates * deviations)
        store_vector(changes, start, load_vector(changes, start) + rates * deviations)
        start += VECTOR_WIDTH
    slot[table[layout.VARIANT_COUNT]] = slot_count


@compile_inline
def update_seasons(table: Pointer, constants: Pointer, state: Pointer, row: int) -> int:
    """Update the profiles after an observation, and return the first row that the filters need.

    After one cycle and after two, a period's profiles are estimated from the buffer. The filters
    then run along it again, so that no part of the season stays in a level or a slope.
    """
    first_row = row
    for j in range(table[layout.PERIOD_COUNT]):
        cycle = _get_period_state(table, state, j)
        if cycle[layout.ESTIMATED_CYCLES] == 2:
            _update_profiles(table, constants, state, j, row)
            continue
        cycle_count = min((row + 1) // table[layout.PERIODS + j], 2)
        if cycle_count > cycle[layout.ESTIMATED_CYCLES]:
            cycle[layout.ESTIMATED_CYCLES] = cycle_count
            _estimate_profiles(table, constants, state, j, row)
            first_row = max(row + 1 - table[layout.BUFFER_LENGTH], 0)
    return first_row
