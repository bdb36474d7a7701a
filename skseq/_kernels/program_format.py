"""The memory layout of a program, which ``ProgramBuilder`` writes and ``stream.py`` runs.

A program is two flat arrays: ``code`` holds integers, from a ``Header`` to the size of the state,
and ``constants`` holds floats. The state is a *window* of *delay lines*, the history length, and
the *static state* of any filter banks (``bank_format.py``), which starts at a whole vector.

The value that a line had i rows ago is at the line's address plus i. Each row moves the window back
in memory by one element, which delays every line at once, and then writes the newest value of each
line. So the cost of a row does not depend on the length of the lines.

``constants`` starts with the center and the inverse scale of each column, followed by the scale,
center and lower bound of each emitted value. The header locates everything else.
"""

from typing import NamedTuple

from .simd import VECTOR_WIDTH


class Header(NamedTuple):
    """The sizes of a program, and the addresses of its tables and lines."""

    window_size: int
    column_count: int
    input_count: int
    output_count: int
    layer_count: int
    emitted_count: int
    order_table_size: int  # the lag order of the baseline, plus 1
    is_open_loop: int  # 1 if nothing is fed back; else the history starts at the first observation
    input_lines_size: int  # the lines of the inputs are the start of the window
    scratch_size: int
    # Addresses in the code
    input_table: int  # INPUT_FIELD_COUNT values for each input
    layer_table: int  # a Layer for each layer
    order_table: int  # for each history length, the address of the baseline's weights
    emitted_table: int  # the address in the window of each emitted value
    # Addresses in the constants
    quantization: int  # for each input, the step and origin that its imputed values are rounded to
    ranges: int  # for each output, the midpoint and inverse span of its training range
    limiter: int  # the fields of OutputLimiter
    limits: int  # LIMIT_COUNT values for each output
    # Addresses in the window. These lines have a depth of 2,
    column_lines: int
    monitor_lines: int  # MONITOR_LINE_COUNT for each output
    output_lines: int
    peak_lines: int  # the baseline's recent peak excursion from the midpoint, in spans
    # and these a depth of 1.
    baseline_lines: int
    correction_lines: int
    override_lines: int  # OVERRIDE_LINE_COUNT for each output


class Layer(NamedTuple):
    """``outputs = activation(taps @ weights + bias)``, or zero while the layer is inactive."""

    tap_count: int
    output_count: int
    addresses: int  # in the code: the window addresses of the taps, then of the outputs
    weights: int  # in the constants: for each panel of outputs, a row per tap and one for the bias
    activation: int
    start_length: int  # inactive while the history is shorter than this,
    stop_length: int  # from this length on,
    period: int  # and when its length is not a multiple of this power of two
    # So many of the last outputs, or taps for a single linear output, have consecutive addresses.
    run_length: int


# Values of ``activation`` for layers with their own code, whose tables are at their addresses.
CALENDAR_LAYER, RELATIVE_CHANGE_LAYER, FILTER_BANK_LAYER, STORAGE_LAYER = -1, -2, -3, -4

HEADER_SIZE = len(Header._fields)
LAYER_SIZE = len(Layer._fields)
PANEL_WIDTH = 3 * VECTOR_WIDTH  # the outputs of a layer that are computed together

# A segment: its range of rows, the state that it starts from, the state that receives the result,
# the row of the output at which its emitted values start or -1, and 1 if it hides some columns.
START_ROW, STOP_ROW, SOURCE_STATE, TARGET_STATE, OUTPUT_ROW, IS_FORECAST = range(6)
SEGMENT_SIZE = 6

# An entry of the input table: the input's line; the addresses of its value in this row, in the last
# row's target, and if both are missing; and the output that is fed back to it, or -1.
INPUT_LINE, CURRENT_VALUE, PREVIOUS_TARGET, IMPUTED_VALUE, FEEDBACK_OUTPUT = range(5)
INPUT_FIELD_COUNT = 5

# The limits of an output. All but the last are in standardized units; the last is in spans.
# The lower bound is disabled in a series that has an observation below DISABLE_THRESHOLD.
LOWER_BOUND, TRAINING_MIN, TRAINING_MAX, DISABLE_THRESHOLD, INNOVATION_LIMIT = range(5)
LIMIT_COUNT = 5

# The lines that monitor the observations of an output: their range, the number of them for which
# the output stays clamped, and the value rejected at the last one, or NaN.
MONITOR_LINE_COUNT = 4
OBSERVED_MIN, OBSERVED_MAX, CLAMP_COUNT, REJECTED_VALUE = range(0, 2 * MONITOR_LINE_COUNT, 2)

# The lines by which a filter bank replaces an output with ``prediction + scale * correction``.
IS_OVERRIDDEN, BANK_PREDICTION, BANK_SCALE, BANK_CORRECTION = range(4)
OVERRIDE_LINE_COUNT = 4
