"""The dense layers of a program, on one row; ``program_format.py`` describes their layout."""

from .algebra import IDENTITY, apply_activation, compute_dot_product
from .jit import compile_inline
from .program_format import PANEL_WIDTH, Layer
from .simd import VECTOR_WIDTH, Pointer, load_vector, offset_pointer, store_vector


@compile_inline
def _compute_linear_output(layer: Layer, taps: Pointer, weights: Pointer, lines: Pointer) -> float:
    """Return the output of a layer that has one, and no activation."""
    gathered_count = layer.tap_count - layer.run_length
    sum_a = weights[layer.tap_count]
    sum_b = sum_c = 0.0
    for j in range(gathered_count):  # three accumulators in rotation hide the latency of addition
        updated_sum = sum_a + lines[taps[j]] * weights[j]
        sum_a = sum_b
        sum_b = sum_c
        sum_c = updated_sum
    if layer.run_length:
        run = offset_pointer(lines, taps[gathered_count])
        sum_a += compute_dot_product(run, offset_pointer(weights, gathered_count), layer.run_length)
    return sum_a + sum_b + sum_c


@compile_inline
def apply_layer(
    layer: Layer, taps: Pointer, weights: Pointer, lines: Pointer, scratch: Pointer, length: int
) -> None:
    """Write the outputs of a layer into the window ``lines``, for a history of ``length`` rows."""
    tap_count = layer.tap_count
    outputs = offset_pointer(taps, tap_count)
    if not layer.start_length <= length < layer.stop_length or length & (layer.period - 1):
        for j in range(layer.output_count):
            lines[outputs[j]] = 0.0
        return
    if layer.output_count == 1 and layer.activation == IDENTITY:
        lines[outputs[0]] = _compute_linear_output(layer, taps, weights, lines)
        return
    for first in range(0, layer.output_count, PANEL_WIDTH):
        panel = offset_pointer(weights, first * (tap_count + 1))
        bias = offset_pointer(panel, tap_count * PANEL_WIDTH)
        a = load_vector(bias, 0)
        b = load_vector(bias, VECTOR_WIDTH)
        c = load_vector(bias, 2 * VECTOR_WIDTH)
        for j in range(tap_count):
            value = lines[taps[j]]
            a = a + value * load_vector(panel, j * PANEL_WIDTH)
            b = b + value * load_vector(panel, j * PANEL_WIDTH + VECTOR_WIDTH)
            c = c + value * load_vector(panel, j * PANEL_WIDTH + 2 * VECTOR_WIDTH)
        store_vector(scratch, first, a)
        store_vector(scratch, first + VECTOR_WIDTH, b)
        store_vector(scratch, first + 2 * VECTOR_WIDTH, c)
    # Whole vectors of consecutive outputs go straight to the window; the others are scattered.
    is_consecutive = layer.run_length == layer.output_count
    direct_count = layer.output_count & -VECTOR_WIDTH if is_consecutive else 0
    run = offset_pointer(lines, outputs[0])
    first = 0
    while first < layer.output_count:
        activated = apply_activation(load_vector(scratch, first), layer.activation)
        store_vector(run if first < direct_count else scratch, first, activated)
        first += VECTOR_WIDTH
    for j in range(direct_count, layer.output_count):
        lines[outputs[j]] = scratch[j]
