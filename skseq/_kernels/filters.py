"""Causal FIR filters."""

import numpy as np

from .._typing import Floats, Ints
from .jit import compile_kernel

_CHUNK_SIZE = 2048  # rows that stay in cache while every tap is applied to them


@compile_kernel
def apply_dilated_filter(
    x: Floats, offsets: Ints, taps: Floats, dilation: int, repeats_first_value: bool
) -> Floats:
    """Return ``y[t] = sum(taps[k] * x[t - k * dilation])`` within each series of a flat ``x``.

    Before its start, a series repeats its first value if ``repeats_first_value``, else it is 0.
    """
    y = np.zeros(len(x))
    for series in range(len(offsets) - 1):
        series_start = offsets[series]
        series_stop = offsets[series + 1]
        padding = x[series_start] if repeats_first_value else 0.0
        for start in range(series_start, series_stop, _CHUNK_SIZE):
            stop = min(start + _CHUNK_SIZE, series_stop)
            for k in range(len(taps)):
                tap = taps[k]
                padding_stop = min(max(start, series_start + k * dilation), stop)
                for t in range(start, padding_stop):
                    y[t] += tap * padding
                delayed = x[padding_stop - k * dilation :]
                target = y[padding_stop:stop]
                for t in range(len(target)):
                    target[t] += tap * delayed[t]
    return y
