"""Fill gaps from both sides, by minimizing the one-step errors of the whole series.

The missing values are solved in overlapping blocks. A *segment* is the (rows, columns) part of the
series that a block affects, and its *cells* are the (row, replayed column) indices of the block.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .._typing import Floats, Ints
from .columns import ColumnRoles
from .program import Program

_RESPONSE_LENGTH = 160  # rows over which the effect of a value is computed
_BLOCK_SIZE = 256  # missing values that are solved together,
_MAX_BLOCK_SIZE = 1024  # or up to this many, so that a block ends with a whole gap
_MAX_BLOCK_ROWS = 8 * _RESPONSE_LENGTH
_BLOCK_OVERLAP = 64  # missing values that the next block solves again
_FINITE_DIFFERENCE_STEP = 1e-5  # in standard deviations
_MAX_ITERATIONS = 4
_STEP_LENGTHS = 0.4 ** np.arange(6)  # of the backtracking line search
_TOLERANCE = 1e-3  # the relative decrease in the squared error that ends the iterations
_MIN_ROWS_PER_COLUMN = 10  # to estimate the covariance of the errors
_COVARIANCE_SHRINKAGE = 1e-3


def _compute_whitening_matrix(errors: Floats) -> Floats:
    """Decorrelate (rows, replayed) errors, so that an observed column informs a missing one."""
    errors = errors[~np.isnan(errors).any(axis=1)]
    column_count = errors.shape[1]
    if len(errors) < _MIN_ROWS_PER_COLUMN * column_count:
        return np.eye(column_count)
    covariance = errors.T @ errors / len(errors)
    covariance += np.diag(_COVARIANCE_SHRINKAGE * covariance.diagonal() + 1e-18)
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _find_block_end(gap_rows: Ints, observed_rows: Ints, first: int) -> tuple[int, int]:
    """Return where the block from missing value ``first`` stops, and where its overlap starts.

    ``gap_rows`` has the row of each missing value, and the results are indices into it.
    """
    row_limit = np.searchsorted(gap_rows, gap_rows[first] + _MAX_BLOCK_ROWS)
    last_row = gap_rows[min(first + _BLOCK_SIZE, row_limit) - 1]
    gap_end = observed_rows[min(np.searchsorted(observed_rows, last_row), len(observed_rows) - 1)]
    stop = min(int(np.searchsorted(gap_rows, gap_end, side="right")), first + _MAX_BLOCK_SIZE)
    if stop == len(gap_rows):
        return stop, stop
    first_coupled = int(np.searchsorted(gap_rows, gap_rows[stop] - _RESPONSE_LENGTH))
    return stop, max(first_coupled, stop - _BLOCK_OVERLAP, (first + stop + 1) // 2)


class Smoother:
    """Gauss-Newton on the missing values.

    For a linear model whose responses decay within ``_RESPONSE_LENGTH`` rows, this approximates the
    Kalman smoother.

    Parameters
    ----------
    program : Program
        The model.
    columns : ColumnRoles
        The columns of its rows.
    """

    def __init__(self, program: Program, columns: ColumnRoles) -> None:
        self._program = program
        self._replayed = columns.replayed
        self._outputs = columns.replayed_outputs
        self._slopes, self._intercepts = columns.compute_input_conversion()
        self._delay = int(columns.is_supervised)  # rows until an output appears as an input
        self._scale = np.abs(columns.mapping.scale[columns.replayed])

    def _convert_to_inputs(self, outputs: Floats) -> Floats:
        return outputs[:, self._outputs] * self._slopes + self._intercepts

    def smooth_series(self, rows: Floats, predicted: Floats) -> Floats:
        """Return the (rows, replayed) columns of one series, given their one-step predictions."""
        values = rows[:, self._replayed]
        rows = rows.copy()
        is_missing = np.isnan(values)
        observed_rows = np.flatnonzero(~is_missing.all(axis=1))
        if len(observed_rows) == 0:
            return predicted
        # Rows before the first observation start from it; those after the last stay a forecast.
        estimates = predicted.copy()
        estimates[: observed_rows[0]] = np.where(is_missing, predicted, values)[observed_rows[0]]
        gap_rows, gap_columns = np.nonzero(is_missing[: observed_rows[-1] + 1])
        if len(gap_rows) == 0:
            return values
        whitening = _compute_whitening_matrix((values - predicted)[1:] / self._scale)
        state = self._program.create_states()
        state_row = 0
        first = 0
        while first < len(gap_rows):
            stop, overlap_start = _find_block_end(gap_rows, observed_rows, first)
            start_row = max(gap_rows[first] - self._delay, 0)
            self._program.advance_states(state, rows[state_row:start_row])
            state_row = start_row
            segment = slice(start_row, gap_rows[stop - 1] + _RESPONSE_LENGTH)
            cells = gap_rows[first:stop] - start_row, gap_columns[first:stop]
            estimates[segment][cells] = self._solve_block(
                state, rows[segment].copy(), cells, estimates[segment][cells], whitening, start_row
            )
            final_rows = gap_rows[first:overlap_start]
            final_columns = gap_columns[first:overlap_start]
            rows[final_rows, self._replayed[final_columns]] = estimates[final_rows, final_columns]
            first = overlap_start
        return rows[:, self._replayed]

    def _compute_residuals(self, state: Floats, segment: Floats) -> Floats:
        """Return the standardized (rows - delay, replayed) one-step errors."""
        outputs = self._program.advance_states(state.copy(), segment)
        predicted = self._convert_to_inputs(outputs)[: len(segment) - self._delay]
        errors = segment[self._delay :, self._replayed] - predicted
        return np.where(np.isnan(errors), 0.0, errors / self._scale)

    def _compute_jacobian(self, state: Floats, segment: Floats, cells: tuple[Ints, Ints]) -> Floats:
        """Return (cells, rows, replayed): each residual's derivative, by finite differences."""
        gap_rows, gap_columns = cells
        count = len(gap_rows)
        cell_indices = np.arange(count)
        length = min(_RESPONSE_LENGTH, len(segment) - gap_rows[0])
        response_rows = gap_rows[:, None] + np.arange(length)
        padded = np.vstack([segment, np.full((length, segment.shape[1]), np.nan)])
        states = self._program.create_states(count + 1)  # before each cell, and at the end
        states[0] = state
        stops = np.concatenate([[0], gap_rows, [response_rows[-1, -1] + 1]])
        reference = self._convert_to_inputs(
            self._program.advance_states(states, padded[: stops[-1]], stops, is_continuous=True)
        )
        perturbed = padded[response_rows]
        steps = _FINITE_DIFFERENCE_STEP * self._scale[gap_columns]
        perturbed[cell_indices, 0, self._replayed[gap_columns]] += steps
        offsets = length * np.arange(count + 1)
        outputs = self._program.advance_states(states, np.concatenate(perturbed), offsets)
        predicted = self._convert_to_inputs(outputs).reshape(count, length, -1)
        response = (predicted - reference[response_rows]) / self._scale / _FINITE_DIFFERENCE_STEP
        jacobian = np.zeros((count, len(padded) + 1, len(self._replayed)))
        jacobian[cell_indices[:, None], response_rows + self._delay] = -response
        jacobian[cell_indices, gap_rows, gap_columns] += 1.0
        is_observed = ~np.isnan(segment[:, self._replayed])
        return (jacobian[:, : len(segment)] * is_observed)[:, self._delay :]

    def _solve_block(
        self,
        state: Floats,
        segment: Floats,
        cells: tuple[Ints, Ints],
        values: Floats,
        whitening: Floats,
        start_row: int,
    ) -> Floats:
        """Improve the ``values`` of the cells, given the state before the segment."""
        segment_cells = cells[0], self._replayed[cells[1]]
        # Nothing predicts the first row of a series.
        scored_rows = slice(int(start_row == 0 and not self._delay), None)

        def compute_whitened_residuals(candidate: Floats) -> Floats:
            segment[segment_cells] = candidate
            return (self._compute_residuals(state, segment)[scored_rows] @ whitening).ravel()

        residuals = compute_whitened_residuals(values)
        for _ in range(_MAX_ITERATIONS):
            jacobian = self._compute_jacobian(state, segment, cells)[:, scored_rows] @ whitening
            jacobian = jacobian.reshape(len(values), -1)
            normal_matrix = jacobian @ jacobian.T
            normal_matrix += np.diag(1e-10 * normal_matrix.diagonal() + 1e-10)
            step = -cho_solve(cho_factor(normal_matrix), jacobian @ residuals)
            step *= self._scale[cells[1]]
            previous_error = residuals @ residuals
            for length in _STEP_LENGTHS:
                residuals = compute_whitened_residuals(values + length * step)
                if residuals @ residuals < previous_error:
                    values = values + length * step
                    break
            if previous_error - residuals @ residuals < _TOLERANCE * previous_error:
                break
        return values
