"""One row of a filter bank: weight its filters by their errors, and predict the next value.

``bank_format.py`` describes the layout. Nothing here depends on the scale of a series. A missing
row changes no weight, scale or profile, so every step of a forecast is direct.
"""

import numpy as np

from . import bank_format as layout
from .bank_filters import (
    adjust_row,
    advance_filters,
    get_buffered_row,
    get_variant,
    get_variant_array,
    sum_seasons,
    update_cycles,
    update_seasons,
)
from .jit import compile_inline
from .program_format import (
    BANK_PREDICTION,
    BANK_SCALE,
    CURRENT_VALUE,
    INPUT_FIELD_COUNT,
    INPUT_LINE,
    IS_OVERRIDDEN,
    PREVIOUS_TARGET,
)
from .simd import (
    VECTOR_WIDTH,
    Pointer,
    Vector,
    clip_vector,
    fill_vector,
    find_minimum,
    load_vector,
    offset_pointer,
    select_maxima,
    select_minima,
    store_vector,
    sum_vector,
)

_MIN_ERROR_RATE = 0.05  # of the moving averages of the errors
_ROBUSTNESS = 4.0  # in mean squared errors; a much larger squared error counts no more than this
_INVERSE_TEMPERATURE = 0.25  # a Gaussian likelihood would have 0.5
_MIN_RANGE_COUNT = 20  # observations that establish the range of a series
_MAX_FEATURE = 10.0
_FEEDBACK_TOLERANCE = 1e-9  # in error scales
_ROUNDING_ERROR = 1e-14  # relative


@compile_inline
def _get_error_scale(state: Pointer) -> float:
    """Return the unit of the features and of the correction; 0 if it is only rounding error."""
    scale = (state[layout.MEAN_ERROR] + state[layout.MEAN_DIFFERENCE]) / 2
    return scale if scale > _ROUNDING_ERROR * abs(state[layout.LAST_VALUE]) else 0.0


@compile_inline
def _get_form_scale(table: Pointer, state: Pointer) -> float:
    """Return the unit of the regression: effects multiply a root, and else add."""
    return state[layout.MEAN_FORM if table[layout.USES_ROOT] else layout.MEAN_DEVIATION]


@compile_inline
def _describe_second_form(table: Pointer, state: Pointer) -> tuple[float, bool, float]:
    """Return the regression's effect, whether the form is a root, and its maximum."""
    effect = state[layout.LAST_REGRESSION] * _get_form_scale(table, state)
    return effect, table[layout.USES_ROOT] > 0, state[layout.MAX_FORM]


@compile_inline
def _predict_values(
    pair: Pointer,
    is_transient: Vector,
    season: float,
    form: float,
    second_form: tuple[float, bool, float],
) -> Vector:
    """Return the predictions of the levels and components in ``pair``, for a variant's form."""
    effect, uses_root, limit = second_form
    values = load_vector(pair, layout.LEVEL) + is_transient * load_vector(pair, layout.COMPONENT)
    if not form > 0.0:
        return values + season
    values = values + (season + effect)
    if not uses_root:
        return values
    # Above the range of the series, the fourth power is continued by its tangent.
    values = select_maxima(fill_vector(0.0), values)
    roots = select_minima(fill_vector(limit), values)
    return roots * roots * (roots * (4.0 * values - 3.0 * roots))


@compile_inline
def _normalize_weights(constants: Pointer, state: Pointer, totals: Vector) -> None:
    """Apply the prior, given the sum of each filter's ``WEIGHT`` over the variants."""
    priors = load_vector(constants, layout.PRIOR_WEIGHT)
    factors = priors * (1.0 / sum_vector(priors * totals))
    store_vector(state, layout.WEIGHT_FACTOR, factors)
    store_vector(state, layout.FILTER_WEIGHT, factors * totals)


@compile_inline
def _update_weights(table: Pointer, constants: Pointer, state: Pointer, value: float) -> None:
    """Weight each filter by a tempered likelihood of its one-step and its checkpoint's errors."""
    variant_count = table[layout.VARIANT_COUNT]
    forms = offset_pointer(constants, layout.VARIANTS)
    seasons = get_variant_array(table, state, layout.SEASON)
    is_transient = load_vector(constants, layout.IS_TRANSIENT)
    second_form = _describe_second_form(table, state)
    total = fill_vector(0.0)
    for index in range(variant_count):
        variant = get_variant(state, index)
        pair = offset_pointer(variant, layout.CHECKPOINT_LEVEL)
        near = value - load_vector(variant, layout.PREDICTION)
        far = value - _predict_values(pair, is_transient, seasons[index], forms[index], second_form)
        squares = store_vector(variant, layout.PREDICTION, near * near + far * far)
        total = total + squares * load_vector(variant, layout.WEIGHT)
    mean_square = sum_vector(total * load_vector(state, layout.WEIGHT_FACTOR))
    state[layout.ERROR_COUNT] += 1.0
    rate = max(1.0 / state[layout.ERROR_COUNT], _MIN_ERROR_RATE)
    error = value - state[layout.LAST_PREDICTION]
    state[layout.MEAN_ERROR] += rate * (abs(error) - state[layout.MEAN_ERROR])
    state[layout.MEAN_SQUARED_ERROR] += rate * (mean_square - state[layout.MEAN_SQUARED_ERROR])
    for lag in range(layout.RECENT_ERROR_COUNT - 1, 0, -1):
        state[layout.RECENT_ERRORS + lag] = state[layout.RECENT_ERRORS + lag - 1]
    state[layout.RECENT_ERRORS] = error
    variance = _ROBUSTNESS * state[layout.MEAN_SQUARED_ERROR] + mean_square
    if variance <= (_ROUNDING_ERROR * value) ** 2 + 1e-280:  # so far the series is constant
        return
    discount = 1.0 - 1.0 / constants[layout.MEMORY_LENGTH]
    state[layout.LOSS_COUNT] = discount * state[layout.LOSS_COUNT] + 1.0
    min_losses = fill_vector(np.inf)
    for index in range(variant_count):
        variant = get_variant(state, index)
        losses = load_vector(variant, layout.PREDICTION) * (1.0 / variance)
        losses = losses + discount * load_vector(variant, layout.LOSS)
        min_losses = select_minima(store_vector(variant, layout.LOSS, losses), min_losses)
    min_loss = find_minimum(min_losses)
    has_zeros = state[layout.ZERO_COUNT] > layout.MAX_ZERO_FRACTION * state[layout.OBSERVED_COUNT]
    excludes_root = has_zeros and table[layout.USES_ROOT] > 0
    rate = _INVERSE_TEMPERATURE * state[layout.LOSS_COUNT] / (8.0 * (min_loss + 1e-12))
    total = fill_vector(0.0)
    for index in range(variant_count):
        variant = get_variant(state, index)
        weights = 1.0 / (1.0 + rate * (load_vector(variant, layout.LOSS) - min_loss))
        for _ in range(3):  # (1 + x / 8) ** -8 is a heavy-tailed exp(-x)
            weights = weights * weights
        if excludes_root and forms[index] > 0.0:
            weights = fill_vector(0.0)
        total = total + store_vector(variant, layout.WEIGHT, weights)
    _normalize_weights(constants, state, total)


@compile_inline
def _update_scales(
    table: Pointer, constants: Pointer, state: Pointer, value: float, form: float, row: int
) -> None:
    """Update the mean absolute seasonal difference, and the moving level of the second form."""
    lag = table[layout.PERIODS] if table[layout.PERIOD_COUNT] else 1
    if row > 0:
        earlier = get_buffered_row(table, state, row - (lag if row >= lag else 1))[0]
        state[layout.DIFFERENCE_COUNT] *= row != lag  # until then, it is the first difference
        state[layout.DIFFERENCE_COUNT] += 1.0
        deviation = abs(value - earlier) - state[layout.MEAN_DIFFERENCE]
        state[layout.MEAN_DIFFERENCE] += deviation / state[layout.DIFFERENCE_COUNT]
    if row + 1 == lag or row + 1 == 2 * lag:  # the errors so far are those of a worse profile
        state[layout.ERROR_COUNT] = min(state[layout.ERROR_COUNT], 1.0)
    state[layout.OBSERVED_COUNT] += 1.0
    rate = 1.0 / min(state[layout.OBSERVED_COUNT], constants[layout.MEMORY_LENGTH])
    state[layout.MEAN_FORM] += rate * (form - state[layout.MEAN_FORM])
    deviation = abs(form - state[layout.MEAN_FORM])
    state[layout.MEAN_DEVIATION] += rate * (deviation - state[layout.MEAN_DEVIATION])
    state[layout.LAST_VALUE] = value
    state[layout.MIN_VALUE] = min(state[layout.MIN_VALUE], value)
    state[layout.MAX_VALUE] = max(state[layout.MAX_VALUE], value)
    state[layout.MAX_FORM] = max(state[layout.MAX_FORM], form)


@compile_inline
def _clip_spike(table: Pointer, state: Pointer, value: float) -> float:
    """Limit a value to one span beyond the range of the series, unless the last one was limited."""
    low = min(state[layout.MIN_VALUE], state[layout.LAST_PREDICTION])
    high = max(state[layout.MAX_VALUE], state[layout.LAST_PREDICTION])
    period = table[layout.PERIODS] if table[layout.PERIOD_COUNT] else 0
    has_range = state[layout.MAX_VALUE] > state[layout.MIN_VALUE]
    has_range &= state[layout.OBSERVED_COUNT] >= max(2 * period, _MIN_RANGE_COUNT)
    clipped = value
    if has_range and not state[layout.WAS_CLIPPED]:
        clipped = min(max(value, 2.0 * low - high), 2.0 * high - low)
    state[layout.WAS_CLIPPED] = clipped != value
    return clipped


@compile_inline
def _consume_row(
    table: Pointer, constants: Pointer, state: Pointer, value: float, is_observed: bool
) -> None:
    """Advance the state over the row that it last predicted."""
    row = int(state[layout.ROW_COUNT])
    value = _clip_spike(table, state, value) if is_observed else state[layout.LAST_PREDICTION]
    form = np.sqrt(np.sqrt(max(value, 0.0))) if table[layout.USES_ROOT] else value
    if row == 0:
        state[layout.MEAN_FORM] = form
        state[layout.LAST_PREDICTION] = state[layout.MIN_VALUE] = state[layout.MAX_VALUE] = value
        for index in range(table[layout.VARIANT_COUNT]):
            store_vector(get_variant(state, index), layout.WEIGHT, fill_vector(1.0))
        _normalize_weights(constants, state, fill_vector(float(table[layout.VARIANT_COUNT])))
    buffered = get_buffered_row(table, state, row)
    buffered[0] = value
    buffered[1] = form - state[layout.LAST_REGRESSION] * _get_form_scale(table, state)
    buffered[layout.BUFFERED_ERROR] = (
        value - state[layout.LAST_PREDICTION] if is_observed else np.nan
    )
    update_cycles(table, state, row, is_observed)
    interval = table[layout.CHECKPOINT_INTERVAL]
    first_row = row
    if is_observed:
        state[layout.ZERO_COUNT] += value == 0.0
        if row > 0:
            _update_weights(table, constants, state, value)
        _update_scales(table, constants, state, value, form, row)
        adjust_row(table, constants, state, row)
        first_row = update_seasons(table, constants, state, row)
    is_checkpoint = row == 0 or first_row < row or (row + 1) % interval == 0
    state[layout.ROW_COUNT] += 1.0
    state[layout.MISSING_COUNT] = 0.0 if is_observed else state[layout.MISSING_COUNT] + 1.0
    # Beyond the horizon that the checkpoints test, every trend is damped.
    decay = 1.0 - (state[layout.MISSING_COUNT] > interval) / constants[layout.MEMORY_LENGTH]
    advance_filters(table, constants, state, first_row, row, is_checkpoint, decay)


@compile_inline
def _scale_features(features: Pointer, count: int, factor: float) -> None:
    """Multiply and clip ``count`` values, which fill at least one vector."""
    last = load_vector(features, count - VECTOR_WIDTH)  # may overlap the vector before it
    start = 0
    while start < count - VECTOR_WIDTH:
        scaled = factor * load_vector(features, start)
        store_vector(features, start, clip_vector(scaled, _MAX_FEATURE))
        start += VECTOR_WIDTH
    store_vector(features, count - VECTOR_WIDTH, clip_vector(factor * last, _MAX_FEATURE))


@compile_inline
def _write_features(table: Pointer, constants: Pointer, state: Pointer, features: Pointer) -> None:
    """Complete the features, which start with the prediction of each variant."""
    prediction = state[layout.LAST_PREDICTION]
    row = int(state[layout.ROW_COUNT])
    missing_count = int(state[layout.MISSING_COUNT])
    scale = _get_error_scale(state)
    count = table[layout.VARIANT_COUNT]
    for index in range(count):
        features[index] -= prediction
    for lag in range(layout.RECENT_ERROR_COUNT):
        features[count + lag] = state[layout.RECENT_ERRORS + lag]
    count += layout.RECENT_ERROR_COUNT
    for j in range(table[layout.PERIOD_COUNT]):
        period = table[layout.PERIODS + j]
        source = row - (missing_count // period * period if missing_count >= period else 0)
        for _ in range(layout.LAGGED_CYCLE_COUNT):
            source -= period
            values = get_buffered_row(table, state, source)
            error = values[layout.BUFFERED_ERROR]
            is_known = source >= max(row - table[layout.BUFFER_LENGTH], 0) and error == error
            features[count] = values[0] - prediction if is_known else 0.0
            features[count + 1] = error if is_known else 0.0
            count += 2
    features[count] = state[layout.LAST_VALUE] - prediction
    count += 1
    inverse_scale = 1.0 / scale if scale > 0.0 else 0.0
    _scale_features(features, table[layout.FEATURE_COUNT], inverse_scale)
    step = min(missing_count + 1.0, constants[layout.MAX_STEP])
    length = min(
        state[layout.OBSERVED_COUNT], layout.MAX_HISTORY_MEMORIES * constants[layout.MEMORY_LENGTH]
    )
    features[count] = 1.0 / step
    features[count + 1] = np.log(step) - 1.5 if missing_count else -1.5
    features[count + 2] = np.log(length) - 3.5
    features[count + 3] = np.log(min(abs(state[layout.LAST_VALUE]) * inverse_scale, 1e3) + 1) - 2.0
    features[count + 4] = 2.0 * (state[layout.MEAN_ERROR] * inverse_scale - 1.0)


@compile_inline
def _is_overriding(table: Pointer, constants: Pointer, state: Pointer) -> bool:
    """Return whether the history is long enough, and not of a scale that another model serves."""
    count = state[layout.OBSERVED_COUNT]
    magnitude = max(state[layout.MAX_VALUE], -state[layout.MIN_VALUE])
    is_small = 0.0 < magnitude < constants[layout.MIN_MAGNITUDE] and count >= _MIN_RANGE_COUNT
    is_large = magnitude >= constants[layout.MAX_MAGNITUDE]
    return count >= table[layout.MIN_HISTORY] and (is_small or is_large)


@compile_inline
def run_filter_bank(
    table: Pointer,
    inputs: Pointer,
    constants: Pointer,
    lines: Pointer,
    states: Pointer,
    length: int,
) -> None:
    """Consume the newest value of the bank's input, and write its lines for the current row.

    ``inputs`` is the program's input table, and ``states`` its static state.
    """
    state = offset_pointer(states, table[layout.STATE_START])
    if length <= 1 and state[layout.ROW_COUNT] > 0.0:  # the series has restarted
        for address in range(table[layout.STATE_SIZE]):
            state[address] = 0.0
    entry = offset_pointer(inputs, INPUT_FIELD_COUNT * table[layout.INPUT_INDEX])
    offset = constants[layout.VALUE_OFFSET]
    value = lines[entry[INPUT_LINE]] + offset
    value *= abs(value) > _ROUNDING_ERROR * abs(offset)
    is_observed = not (
        np.isnan(lines[entry[CURRENT_VALUE]]) and np.isnan(lines[entry[PREVIOUS_TARGET]])
    )
    # An output that the caller feeds back is no observation. But 0 and a constant do recur.
    tolerance = _FEEDBACK_TOLERANCE * state[layout.MEAN_DIFFERENCE]
    is_observed &= (
        value == 0
        or abs(lines[entry[INPUT_LINE]] - lines[table[layout.PREVIOUS_OUTPUT]]) >= tolerance
    )
    if is_observed or state[layout.ROW_COUNT] > 0.0:
        _consume_row(table, constants, state, value, is_observed)
    own_lines = offset_pointer(lines, table[layout.OWN_LINES])
    features = offset_pointer(own_lines, layout.FEATURES)
    state[layout.LAST_REGRESSION] = own_lines[layout.REGRESSION]
    own_lines[layout.FORM_LEVEL] = state[layout.MEAN_FORM]
    own_lines[layout.FORM_SCALE] = _get_form_scale(table, state)
    override = offset_pointer(lines, table[layout.OVERRIDE_LINES])
    override[IS_OVERRIDDEN] = _is_overriding(table, constants, state)
    override[BANK_SCALE] = _get_error_scale(state)
    if state[layout.ROW_COUNT] == 0.0:
        for index in range(table[layout.FEATURE_COUNT]):
            features[index] = 0.0
        override[BANK_PREDICTION] = 0.0
        return
    sum_seasons(table, state, table[layout.PERIOD_COUNT], int(state[layout.ROW_COUNT]))
    forms = offset_pointer(constants, layout.VARIANTS)
    seasons = get_variant_array(table, state, layout.SEASON)
    is_transient = load_vector(constants, layout.IS_TRANSIENT)
    second_form = _describe_second_form(table, state)
    filter_weights = load_vector(state, layout.FILTER_WEIGHT)
    total = fill_vector(0.0)
    for index in range(table[layout.VARIANT_COUNT]):
        variant = get_variant(state, index)
        values = _predict_values(variant, is_transient, seasons[index], forms[index], second_form)
        store_vector(variant, layout.PREDICTION, values)
        total = total + values * load_vector(variant, layout.WEIGHT)
        features[index] = sum_vector(values * filter_weights)
    state[layout.LAST_PREDICTION] = sum_vector(total * load_vector(state, layout.WEIGHT_FACTOR))
    override[BANK_PREDICTION] = state[layout.LAST_PREDICTION] - offset
    _write_features(table, constants, state, features)
