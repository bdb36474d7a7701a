"""The sums over the slots of many candidate periods, for the search for seasons."""

import numpy as np

from .._typing import Floats, Ints
from .jit import compile_kernel


@compile_kernel
def sum_slot_terms(
    values: Floats, is_known: Floats, periods: Ints, tables: Floats, work: Floats, out: Floats
) -> None:
    """Sum two terms for each prior over the slots of each period in each series.

    ``values`` and ``is_known`` are (series, rows), and are 0 for a missing value. ``tables`` is
    (rows + 1, 2, priors): for each count of known values in a slot, a term, and a factor on their
    squared sum. ``work`` is (2, largest period). ``out`` is (periods, series, 2, priors).
    """
    row_count = values.shape[1]
    for index in range(len(periods)):
        period = periods[index]
        for series in range(len(values)):
            for slot in range(period):
                work[0, slot] = work[1, slot] = 0.0
            for start in range(0, row_count, period):
                for slot in range(min(period, row_count - start)):
                    work[0, slot] += values[series, np.uint64(start + slot)]
                    work[1, slot] += is_known[series, np.uint64(start + slot)]
            for prior in range(tables.shape[2]):
                total = square_total = 0.0
                for slot in range(period):
                    count = np.uint64(work[1, slot])
                    total += tables[count, 0, prior]
                    square_total += tables[count, 1, prior] * work[0, slot] ** 2
                out[index, series, 0, prior] = total
                out[index, series, 1, prior] = square_total
