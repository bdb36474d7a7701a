"""The memory layout of a filter bank, which forecasts one output from its own past.

A bank has several *variants*. Each adjusts the series in its own way: it reads one of two *forms*,
and subtracts its own seasonal profiles. The first form is the series itself. The second is its
fourth root, or again the series, minus a regression on covariates. Each variant runs the same
``VECTOR_WIDTH`` Kalman *filters* on the result, one in each element of a vector.

A *variant array* has a scalar for each variant, and is padded to ``ARRAY_SIZE``: whole vectors,
with at least one spare element.

A bank's state does not move with the window of ``program_format.py``, and starts as zeros.
"""

from .simd import VECTOR_WIDTH

# The bank's table in the code: sizes, addresses in the window, addresses in the state, the periods,
# and the index of the first slot of each period.
VARIANT_COUNT, PERIOD_COUNT, BUFFER_LENGTH, CHECKPOINT_INTERVAL, USES_ROOT, MIN_HISTORY = range(6)
INPUT_INDEX, PREVIOUS_OUTPUT, OVERRIDE_LINES, OWN_LINES = range(6, 10)
STATE_START, STATE_SIZE, VARIANT_ARRAYS, SEASONS, PERIOD_STATES, BUFFER = range(10, 16)
ARRAY_SIZE, FEATURE_COUNT, PERIODS = range(16, 19)

# Its constants: a vector for each parameter of the filters, some scalars, and then the variants.
# A filter has a level and an AR(1) component, which is the slope or else a transient.
(
    NOISE_VARIANCE,
    LEVEL_VARIANCE,
    COMPONENT_VARIANCE,
    DAMPING,
    IS_TRANSIENT,
    INITIAL_VARIANCE,
    PRIOR_WEIGHT,
    VALUE_OFFSET,  # a scalar: from a standardized value to one proportional to the caller's
) = range(0, 8 * VECTOR_WIDTH, VECTOR_WIDTH)
MEMORY_LENGTH, MAX_STEP = range(VALUE_OFFSET + 1, VALUE_OFFSET + 3)
# A series whose largest magnitude is within these limits is left to the program's other model.
MIN_MAGNITUDE, MAX_MAGNITUDE = range(MAX_STEP + 1, MAX_STEP + 3)
# Variant arrays: the form, and for each period the least seasonal gain and a prior count of cycles.
VARIANTS = VALUE_OFFSET + VECTOR_WIDTH

# Its own lines: it reads the regression, and writes the others.
REGRESSION, FORM_LEVEL, FORM_SCALE, FEATURES = range(4)
RECENT_ERROR_COUNT = 4  # among the features
LAGGED_CYCLE_COUNT = 3  # of each period, among the features
OTHER_FEATURE_COUNT = 6  # besides those, and one for each variant
MAX_HISTORY_MEMORIES = 4  # a longer history counts as this multiple of MEMORY_LENGTH
MAX_ZERO_FRACTION = 0.05  # with more zeros, the fourth power of a mean root is far below the mean

# Its state starts with scalars,
(
    ROW_COUNT,  # since the first observation
    OBSERVED_COUNT,
    MISSING_COUNT,  # since the last observation
    LAST_VALUE,
    LAST_PREDICTION,
    LAST_REGRESSION,
    ERROR_COUNT,
    MEAN_ERROR,
    MEAN_SQUARED_ERROR,
    DIFFERENCE_COUNT,
    MEAN_DIFFERENCE,
    LOSS_COUNT,
    MEAN_FORM,
    MEAN_DEVIATION,
    MIN_VALUE,
    MAX_VALUE,
    MAX_FORM,  # of the second form, or 0
    WAS_CLIPPED,  # the last observation
    ZERO_COUNT,
    RECENT_ERRORS,
) = range(20)
# then vectors: each filter's covariance matrix, the factor on its weights, and their scaled sum,
(
    LEVEL_COVARIANCE,
    CROSS_COVARIANCE,
    COMPONENT_COVARIANCE,
    WEIGHT_FACTOR,
    FILTER_WEIGHT,
    VARIANT_STATES,
) = range(3 * VECTOR_WIDTH, 9 * VECTOR_WIDTH, VECTOR_WIDTH)
# and these for each variant. A checkpoint is a copy that gets no later observations.
(
    LEVEL,
    COMPONENT,
    CHECKPOINT_LEVEL,
    CHECKPOINT_COMPONENT,
    LOSS,
    WEIGHT,
    PREDICTION,  # replaced by the squared error once the row is observed
    VARIANT_SIZE,
) = range(0, 8 * VECTOR_WIDTH, VECTOR_WIDTH)
# Variant arrays for one row: the seasonal sum, the form minus that sum, and the change of the sum.
SEASON, ADJUSTED_VALUE, SEASON_CHANGE, VARIANT_ARRAY_COUNT = range(4)
# For each slot of each period in turn: a variant array of seasonal values, then a count as a spare.
# For each period: the sum of the last cycle and the mean slope, in each form, and two counts.
CYCLE_SUM, SLOPE, SLOPE_COUNT, ESTIMATED_CYCLES, PERIOD_STATE_SIZE = 0, 2, 4, 5, 6
# For each row of a circular buffer: both forms, and the error, which is NaN if the row is missing.
BUFFERED_ERROR, BUFFER_WIDTH = 2, 3

# The lines of the calendar layer: the hour, the day of the week, and the time of year.
HOUR_COUNT, WEEKDAY_COUNT, YEAR_FEATURE_COUNT = 24, 7, 4
