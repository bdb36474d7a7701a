"""Activations and matrix products for one layer, on raw pointers."""

from typing import TypeAlias

from .jit import compile_helper
from .simd import (
    HAS_AVX512,
    VECTOR_WIDTH,
    Pointer,
    Vector,
    clip_vector,
    fill_vector,
    load_vector,
    mask_unit_interval,
    offset_pointer,
    store_vector,
    sum_vector,
)

# A pointer to the first row of a matrix, and the stride from one row to the next.
StridedMatrix: TypeAlias = tuple[Pointer, int]

ACTIVATIONS = ("identity", "tanh", "saturated")
IDENTITY, TANH, SATURATED = range(3)
TANH_LIMIT = 19.0  # beyond it, tanh rounds to 1
# The columns in one tile of a matrix product. All its accumulators must fit in registers.
_TILE_WIDTH = 2 * VECTOR_WIDTH if HAS_AVX512 else VECTOR_WIDTH


@compile_helper
def compute_bounded_tanh(x: Vector) -> Vector:
    """Return the tanh of a vector or a float, whose magnitude is at most ``TANH_LIMIT``.

    It is seven terms of Lambert's continued fraction at x / 8, doubled three times by
    tanh(2a) = 2 tanh(a) / (1 + tanh(a)^2). That is exact to rounding, with a single division.
    """
    a = x * 0.125
    s = a * a
    numerator = a * (((s + 378.0) * s + 17325.0) * s + 135135.0)
    denominator = ((28.0 * s + 3150.0) * s + 62370.0) * s + 135135.0
    for _ in range(3):
        doubled = 2.0 * numerator * denominator
        denominator = numerator * numerator + denominator * denominator
        numerator = doubled
    return numerator / denominator


@compile_helper
def apply_activation(x: Vector, activation: int) -> Vector:
    """Apply the function ``ACTIVATIONS[activation]``."""
    if activation == IDENTITY:
        return x
    if activation == SATURATED:
        return clip_vector(x, 1.0)
    return compute_bounded_tanh(clip_vector(x, TANH_LIMIT))


@compile_helper
def differentiate_activation(output: Vector, activation: int) -> Vector:
    """Return the derivative of the activation at the point where its value is ``output``."""
    if activation == TANH:
        return 1.0 - output * output
    return mask_unit_interval(output) if activation == SATURATED else fill_vector(1.0)


@compile_helper
def compute_dot_product(a: Pointer, b: Pointer, size: int) -> float:
    """Return the inner product of two arrays of any size."""
    older = newer = fill_vector(0.0)
    i = 0
    while i + VECTOR_WIDTH <= size:  # two accumulators in rotation hide the latency of an addition
        updated = older + load_vector(a, i) * load_vector(b, i)
        older = newer
        newer = updated
        i += VECTOR_WIDTH
    result = sum_vector(older + newer)
    while i < size:
        result += a[i] * b[i]
        i += 1
    return result


@compile_helper
def load_pair(pointer: Pointer, distance: int) -> tuple[Vector, Vector]:
    """Load the vector at ``pointer``, and the one ``distance`` elements after it."""
    return load_vector(pointer, 0), load_vector(pointer, distance)


@compile_helper
def _store_pair(pointer: Pointer, distance: int, pair: tuple[Vector, Vector]) -> None:
    store_vector(pointer, 0, pair[0])
    store_vector(pointer, distance, pair[1])


@compile_helper
def add_scaled_pair(
    total: tuple[Vector, Vector], factor: float, pair: tuple[Vector, Vector]
) -> tuple[Vector, Vector]:
    """Return ``total + factor * pair``."""
    return total[0] + factor * pair[0], total[1] + factor * pair[1]


@compile_helper
def add_matrix_product(
    out: StridedMatrix,
    left: StridedMatrix,
    left_column_stride: int,
    right: StridedMatrix,
    shape: tuple[int, int, int],
) -> None:
    """Compute ``out += left @ right``.

    ``shape`` is (rows of out, columns of left, columns of out); the last is rounded up to whole
    vectors. A tile is a pair of vectors by four rows, or by one row for the remainder. A single
    vector is paired with itself, and where tiles are one vector wide the compiler drops the copy.
    """
    y, y_stride = out
    x, x_stride = left
    w, w_stride = right
    row_count, inner_count, column_count = shape
    tiled_count = row_count - row_count % 4
    for column in range(0, column_count, _TILE_WIDTH):
        distance = _TILE_WIDTH - VECTOR_WIDTH if column + VECTOR_WIDTH < column_count else 0
        for row in range(0, tiled_count, 4):
            tile = offset_pointer(y, row * y_stride + column)
            row_0 = load_pair(tile, distance)
            row_1 = load_pair(offset_pointer(tile, y_stride), distance)
            row_2 = load_pair(offset_pointer(tile, 2 * y_stride), distance)
            row_3 = load_pair(offset_pointer(tile, 3 * y_stride), distance)
            for j in range(inner_count):
                weights = load_pair(offset_pointer(w, j * w_stride + column), distance)
                factors = offset_pointer(x, row * x_stride + j * left_column_stride)
                row_0 = add_scaled_pair(row_0, factors[0], weights)
                row_1 = add_scaled_pair(row_1, factors[x_stride], weights)
                row_2 = add_scaled_pair(row_2, factors[2 * x_stride], weights)
                row_3 = add_scaled_pair(row_3, factors[3 * x_stride], weights)
            _store_pair(tile, distance, row_0)
            _store_pair(offset_pointer(tile, y_stride), distance, row_1)
            _store_pair(offset_pointer(tile, 2 * y_stride), distance, row_2)
            _store_pair(offset_pointer(tile, 3 * y_stride), distance, row_3)
        for row in range(tiled_count, row_count):
            tile = offset_pointer(y, row * y_stride + column)
            a = load_pair(tile, distance)
            b = c = (fill_vector(0.0), fill_vector(0.0))
            for j in range(inner_count):  # three accumulators in rotation
                weights = load_pair(offset_pointer(w, j * w_stride + column), distance)
                updated = add_scaled_pair(a, x[row * x_stride + j * left_column_stride], weights)
                a = b
                b = c
                c = updated
            _store_pair(tile, distance, (a[0] + b[0] + c[0], a[1] + b[1] + c[1]))
