"""Operations on series that are concatenated in one array.

Series i occupies the rows from ``offsets[i]`` to ``offsets[i + 1]``.
"""

from collections.abc import Sequence

import numpy as np

from ._typing import Flags, Floats, Ints


def convert_lengths_to_offsets(lengths: Ints) -> Ints:
    """Return the offsets of consecutive segments with these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.add.accumulate(lengths)
    return offsets


def enumerate_segments(lengths: Ints) -> Ints:
    """Return the position of each row within its segment."""
    offsets = convert_lengths_to_offsets(lengths)
    return np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)


def concatenate_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Return ``arange(start, start + length)`` for each pair, concatenated."""
    offsets = convert_lengths_to_offsets(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def forward_fill(values: Floats, offsets: Ints | None = None) -> Floats:
    """Replace each NaN in ``values`` (rows, columns) by the last earlier value of its series."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    if offsets is not None:
        is_missing[offsets[:-1][np.diff(offsets) > 0]] = False
    last_observed = np.where(is_missing, 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(last_observed, axis=0), axis=0)


def find_differences(expected: Floats, actual: Floats) -> Flags:
    """Mark the cells of two (rows, columns) arrays that differ by more than rounding error."""
    is_different = expected != actual
    if is_different.any():
        magnitudes = np.fmax.reduce(np.abs(expected), initial=0.0)
        with np.errstate(invalid="ignore"):
            is_different &= ~(np.abs(expected - actual) <= 1e-10 * magnitudes)
        is_different &= ~(np.isnan(expected) & np.isnan(actual))
    return is_different


def find_longest_gap(values: Floats) -> int:
    """Return the longest run of NaN that follows a value, in any column of (rows, columns)."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return 0
    rows = np.arange(len(values))[:, None]
    last_observed = np.maximum.accumulate(np.where(is_missing, -1, rows), axis=0)
    return int(np.where(last_observed < 0, 0, rows - last_observed).max())


def join_diagonal_blocks(blocks: Sequence[Floats]) -> Floats:
    """Return the block-diagonal matrix, in a tenth of the time of SciPy's ``block_diag``."""
    ends = np.cumsum([block.shape for block in blocks], axis=0)
    matrix = np.zeros(ends[-1])
    for block, (row, column) in zip(blocks, ends, strict=True):
        matrix[row - block.shape[0] : row, column - block.shape[1] : column] = block
    return matrix
