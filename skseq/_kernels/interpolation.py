"""Piecewise linear lookup in tables with one uniform grid."""

from .._typing import Floats, Ints
from .jit import compile_kernel


@compile_kernel
def interpolate_in_place(
    points: Floats, start: float, spacing: float, tables: Floats, table_indices: Ints
) -> None:
    """Replace ``points[i, j]`` by its value in the row ``table_indices[j]`` of the tables.

    Their columns are at ``start + spacing * k``, and their outer segments extend without limit.
    """
    last_segment = tables.shape[1] - 2.0
    for i in range(points.shape[0]):
        for j in range(points.shape[1]):
            position = (points[i, j] - start) / spacing
            segment = int(min(max(position, 0.0), last_segment))
            low = tables[table_indices[j], segment]
            points[i, j] = low + (position - segment) * (
                tables[table_indices[j], segment + 1] - low
            )
