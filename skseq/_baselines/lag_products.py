"""The Gram matrix of a regression on lags, from its near-Toeplitz structure."""

import numpy as np

from .._arrays import convert_lengths_to_offsets, enumerate_segments
from .._model.training_data import TrainingData, build_lag_matrix
from .._typing import Floats, Ints

_CHUNK_SIZE = 8192  # rows of the lag matrix that exist at once


def _compute_shift_changes(inputs: Floats, row_weights: Floats, lags: Ints) -> Floats:
    """Return the change in the Gram matrix of the lags when each grows by one.

    That is the same sum over rows that are one earlier, so only rows where the weight changes
    contribute.
    """
    changes = np.diff(row_weights, append=0.0)
    rows = np.flatnonzero(changes)
    total: Floats = np.zeros((lags.sum(), lags.sum()))
    for chunk in np.array_split(rows, len(rows) // _CHUNK_SIZE + 1):
        lag_matrix = build_lag_matrix(inputs, chunk, lags)
        total += (lag_matrix.T * changes[chunk]) @ lag_matrix
    return total


def compute_lag_products(data: TrainingData, rows: Ints, lags: Ints) -> Floats:
    """Return the weighted Gram matrix of [lags, 1, targets] over some rows."""
    row_weights = np.zeros(len(data.inputs))
    row_weights[rows] = data.row_weights[rows]
    lag_count = int(lags.sum())
    size = lag_count + 1 + data.output_count
    firsts = convert_lengths_to_offsets(lags)[:-1]
    unlagged = np.append(firsts, np.arange(lag_count, size))
    current = np.column_stack([data.inputs, np.ones(len(row_weights)), np.nan_to_num(data.targets)])
    weighted = np.multiply(current.T, row_weights, order="C")
    products = np.zeros((size, size))
    products[np.ix_(unlagged, unlagged)] = weighted @ current
    for first, count, values in zip(firsts, lags, data.inputs.T, strict=True):
        if count > 1:
            padded = np.append(np.zeros(count - 1), values)[:-1]
            for index, column in zip(unlagged, weighted, strict=True):
                products[index, first + 1 : first + count] = np.correlate(padded, column)[::-1]
    products[:, unlagged] = products[unlagged].T
    changes = _compute_shift_changes(data.inputs, row_weights, lags)
    is_lagged = enumerate_segments(lags) > 0
    for row in np.flatnonzero(is_lagged):
        np.add(
            products[row - 1, : lag_count - 1],
            changes[row - 1, :-1],
            out=products[row, 1:lag_count],
            where=is_lagged[1:],
        )
    return products
