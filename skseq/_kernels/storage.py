"""A layer of gated stores, for inference and for training. ``_model/storage.py`` has the equations.

The *gates* are the tanh of each store's intake gate, the tanh of each outflow gate, and each
supply. The *outputs* are each store's scaled level, and then each outflow. In training, time is the
last axis of both.
"""

from .._typing import Flags, Floats
from .algebra import TANH_LIMIT, compute_bounded_tanh
from .jit import compile_helper, compile_kernel
from .simd import Pointer, get_pointer, offset_pointer


@compile_helper
def _advance_store(level: float, intake: float, rate: float, supply: float) -> tuple[float, float]:
    """Return the new level and the outflow."""
    filled = level + (0.5 + 0.5 * intake) * supply
    outflow = (0.5 + 0.5 * rate) * filled
    return filled - outflow, outflow


@compile_helper
def write_stores(table: Pointer, constants: Pointer, lines: Pointer) -> None:
    """Advance a layer in a program.

    ``table`` has the store count, and the addresses of the gates, the levels and the outputs.
    ``constants`` has the scale and the capacity of each store.
    """
    count = table[0]
    gates = offset_pointer(lines, table[1])
    levels = offset_pointer(lines, table[2])
    outputs = offset_pointer(lines, table[3])
    for j in range(count):
        previous = levels[2 * j + 1]
        level, outflow = _advance_store(previous, gates[j], gates[count + j], gates[2 * count + j])
        level = min(max(level, -constants[2 * j + 1]), constants[2 * j + 1])
        levels[2 * j] = level
        outputs[j] = constants[2 * j] * level
        outputs[count + j] = outflow


@compile_kernel
def run_stores(
    gates: Floats, is_start: Flags, scales: Floats, levels: Floats, outputs: Floats
) -> None:
    """Turn preactivations into ``gates``, advance the ``levels``, and write the ``outputs``."""
    count = len(scales)
    values = get_pointer(gates)
    for i in range(2 * count * len(is_start)):
        values[i] = compute_bounded_tanh(min(max(float(values[i]), -TANH_LIMIT), TANH_LIMIT))
    for j in range(count):
        level = float(levels[j])
        for t in range(len(is_start)):
            level, outflow = _advance_store(
                0.0 if is_start[t] else level,
                gates[j, t],
                gates[count + j, t],
                gates[2 * count + j, t],
            )
            outputs[j, t] = scales[j] * level
            outputs[count + j, t] = outflow
        levels[j] = level


@compile_kernel
def backpropagate_stores(
    gates: Floats, is_start: Flags, scales: Floats, outputs: Floats, adjoints: Floats
) -> None:
    """Replace the ``gates`` by the adjoints of their preactivations, given those of the outputs.

    Those ``adjoints`` are overwritten.
    """
    count = len(scales)
    for j in range(count):
        intakes, rates, supplies = gates[j], gates[count + j], gates[2 * count + j]
        level_adjoints, outflow_adjoints = adjoints[j], adjoints[count + j]
        levels, outflows = outputs[j], outputs[count + j]
        scale = scales[j]
        carried = 0.0
        for t in range(len(is_start) - 1, -1, -1):
            level_adjoint = carried + scale * level_adjoints[t]
            difference = outflow_adjoints[t] - level_adjoint
            filled_adjoint = level_adjoint + (0.5 + 0.5 * rates[t]) * difference
            carried = 0.0 if is_start[t] else filled_adjoint
            level_adjoints[t] = filled_adjoint
            outflow_adjoints[t] = difference
        for t in range(len(is_start)):  # apart from the recursion, this loop is vectorized
            intake, rate = intakes[t], rates[t]
            filled = levels[t] / scale + outflows[t]
            intakes[t] = 0.5 * level_adjoints[t] * supplies[t] * (1.0 - intake * intake)
            rates[t] = 0.5 * outflow_adjoints[t] * filled * (1.0 - rate * rate)
            supplies[t] = (0.5 + 0.5 * intake) * level_adjoints[t]
