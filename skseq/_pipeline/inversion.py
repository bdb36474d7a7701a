"""Find the raw values that some steps would turn into given features."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from .._data.containers import (
    count_columns,
    replace_columns,
    take_rows,
    to_one_dimension,
    to_two_dimensions,
)
from .._data.conversion import find_numeric_columns
from .._typing import Data, Floats, Ints
from .root_finding import find_roots
from .steps import StepError, Steps, drop_index, read_columns

# Takes (rows, replayed) raw values and a count of steps, or None for all. Returns their output.
Evaluator = Callable[[Floats, int | None], Data]

# A user-defined inverse_transform is tested on non-adjacent rows of the history.
_INVERSE_TEST_STRIDE = 3  # the distance between those rows
_MAX_INVERSE_TEST_ROWS = 16  # the last such rows are used
_MIN_INVERSE_TEST_ROWS = 3  # with fewer, root finding is used instead
_INVERSE_TOLERANCE = 1e-6  # the round-trip error, relative to the range of a column
_RESIDUAL_TOLERANCE = 1e-4  # the residual of an accepted root, in standard deviations of a feature
_RELATIVE_RESIDUAL_TOLERANCE = 1e-6  # added to it, relative to the magnitude of the target
_LOWER_BOUND_TOLERANCE = 1e-3  # a root below this fraction of its column's range is at the bound 0
_INJECTIVITY_QUANTILES = (0.2, 0.8)  # of the history: the two values that check_injective tests
_INJECTIVITY_TOLERANCE = 1e-3  # their round-trip error, relative to the range of a column
_CHUNK_SIZE = 2**20  # values in the rows that are transformed together


def build_inversion_error(steps: Steps, reason: str) -> StepError:
    """Return the error for steps that cannot be inverted to raw units."""
    return StepError(
        f"The step {steps.label} cannot be inverted for the replayed columns: {reason}. Fit "
        "with y, which is never transformed, or set replayed= to columns that the steps map one "
        "to one."
    )


def _compute_scales(values: Floats) -> Floats:
    """Return the range of each column of (rows, columns); if that is 0, its magnitude or 1."""
    spans = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))
    magnitudes = np.nan_to_num(np.fmax.reduce(np.abs(values)))
    return np.where(spans > 0, spans, np.where(magnitudes > 0, magnitudes, 1.0))


class Inverter:
    """Inverts the last steps by their ``inverse_transform``, and the others by root finding.

    With more features than raw columns, as after a wavelet transform, the result is the weighted
    least-squares solution.

    Parameters
    ----------
    steps : Steps
        The steps, on the real history.
    replayed, features : ndarray of int
        The columns of their input to solve for, and those of their output that are given.
    feature_scales : ndarray of shape (features,) or None
        The scale of each of those features; by default, their range in the history.
    history_length : int
        The number of leading rows that may be used to test inverses and to compute scales.
    """

    def __init__(
        self,
        steps: Steps,
        replayed: Ints,
        features: Ints,
        feature_scales: Floats | None,
        history_length: int,
    ) -> None:
        self._steps = steps
        self.replayed = replayed
        self.features = features
        self._history = slice(max(history_length, 1))
        if feature_scales is None:
            feature_scales = _compute_scales(
                read_columns(steps.stages[-1], features)[self._history]
            )
        self.feature_scales = feature_scales
        values = read_columns(steps.stages[0], replayed)[self._history]
        self._scales = _compute_scales(values)
        self._sorted_values = [np.sort(column[~np.isnan(column)]) for column in values.T]
        self.is_overdetermined = len(features) > len(replayed)
        # The columns that are tracked at each stage from the features back to the root finding.
        self._tracked = {len(steps.transformers): features}
        self.root_step_count = len(steps.transformers)
        while self.root_step_count and not self.is_overdetermined:
            if (inputs := self._find_invertible_inputs(self.root_step_count - 1)) is None:
                break
            self.root_step_count -= 1
            self._tracked[self.root_step_count] = inputs

    @property
    def finds_root_of_all_steps(self) -> bool:
        """Whether no step is inverted by ``inverse_transform``."""
        return self.root_step_count == len(self._steps.transformers)

    def get_quantiles(self, fraction: float) -> Floats:
        """Return a quantile of each raw column in the history, or 1 if it has no value."""
        columns = [values if len(values) else [1.0] for values in self._sorted_values]
        return np.array([values[round(fraction * (len(values) - 1))] for values in columns])

    def _find_invertible_inputs(self, position: int) -> Ints | None:
        """Return the inputs that the inverse of a step recovers from its tracked outputs."""
        step = self._steps.transformers[position]
        declaration = self._steps.declarations[position]
        tracked = self._tracked[position + 1]
        inputs = self.replayed if position == 0 else declaration.find_inputs(tracked)
        stage, outputs = self._steps.stages[position : position + 2]
        if declaration.inverse is not None:
            if not np.array_equal(declaration.find_outputs(inputs), tracked):
                return None
            recovered = declaration.inverse(np.zeros((1, count_columns(outputs))))
            if not np.isnan(recovered[:, inputs]).any():
                return inputs
        is_identity = isinstance(step, FunctionTransformer) and step.inverse_func is None
        if declaration.is_trusted or is_identity or not hasattr(step, "inverse_transform"):
            return None
        # The user's inverse is used if it recovers non-adjacent rows from their outputs alone.
        inputs = np.intersect1d(inputs, find_numeric_columns(to_two_dimensions(stage)))
        rows = np.arange(stage.shape[0])[self._history][::-_INVERSE_TEST_STRIDE][
            :_MAX_INVERSE_TEST_ROWS
        ][::-1]
        expected = read_columns(stage, inputs)[rows]
        try:
            actual = read_columns(step.inverse_transform(take_rows(outputs, rows)), inputs)
        except (IndexError, KeyError, ValueError):  # it needs the whole series
            return None
        if actual.shape != expected.shape or len(rows) < _MIN_INVERSE_TEST_ROWS:
            return None
        is_close = np.abs(actual - expected) <= _INVERSE_TOLERANCE * _compute_scales(expected)
        return inputs if (is_close | np.isnan(expected)).all() else None

    def _invert_step(
        self, position: int, values: Floats, evaluate: Callable[[int], Data]
    ) -> Floats:
        """Apply the inverse of one step to its (rows, tracked outputs) ``values``."""
        tracked = self._tracked[position + 1]
        declaration = self._steps.declarations[position]
        if declaration.inverse is not None:
            outputs: Any = np.zeros((len(values), declaration.dependencies.shape[1]))
            outputs[:, tracked] = values
            return declaration.inverse(outputs)[:, self._tracked[position]]
        table = evaluate(position + 1)
        outputs = replace_columns(to_two_dimensions(table), tracked, values.T)
        if len(table.shape) == 1:
            outputs = to_one_dimension(outputs, getattr(table, "name", None))
        inputs = self._steps.transformers[position].inverse_transform(outputs)
        return read_columns(inputs, self._tracked[position])

    def invert_features(
        self, evaluate: Evaluator, targets: Floats, start: Floats, is_bounded: Any
    ) -> Floats:
        """Return the raw values whose features are ``targets``.

        Parameters
        ----------
        evaluate : callable
            Applies the steps to candidate raw values; see ``Evaluator``.
        targets : ndarray of shape (rows, features)
            The required output of the steps.
        start : ndarray of shape (rows, replayed)
            The initial guess for root finding.
        is_bounded : bool or ndarray of bool, broadcastable to (rows, replayed)
            Where True, a target that only a negative value could reach gives 0.

        Returns
        -------
        ndarray of shape (rows, replayed)
            The raw values.
        """
        stop = len(self._steps.transformers)
        values = targets
        with np.errstate(all="ignore"):
            for position in reversed(range(self.root_step_count, stop)):
                values = self._invert_step(position, values, partial(evaluate, start))
            if not np.isfinite(values).all() and self.root_step_count < stop:
                return self._solve_for_inputs(evaluate, stop, targets, start, is_bounded)
            if self.root_step_count == 0:
                return values
            return self._solve_for_inputs(evaluate, self.root_step_count, values, start, is_bounded)

    def _solve_for_inputs(
        self, evaluate: Evaluator, stop: int, targets: Floats, start: Floats, is_bounded: Any
    ) -> Floats:
        """Invert the first ``stop`` steps by root finding. For the arguments, see ``invert``."""
        tracked = self._tracked[stop]
        uses_all_steps = stop == len(self._steps.transformers)
        scales = self.feature_scales
        if not uses_all_steps:
            scales = _compute_scales(read_columns(self._steps.stages[stop], tracked)[self._history])

        def compute_residuals(values: Floats) -> Floats:
            outputs = evaluate(values, None if uses_all_steps else stop)
            return (read_columns(outputs, tracked) - targets) / scales

        roots, residuals, is_determined = find_roots(compute_residuals, start, self._scales)
        is_at_bound = is_bounded & (roots < _LOWER_BOUND_TOLERANCE * self._scales)
        tolerance = _RESIDUAL_TOLERANCE + _RELATIVE_RESIDUAL_TOLERANCE * np.abs(targets / scales)
        exceeds_tolerance: Any = (np.abs(residuals) > tolerance).any(axis=1) & (
            not self.is_overdetermined
        )
        if np.isnan(residuals).all(axis=1).any():
            reason = "the output is NaN, as when the history is too short or has a gap"
            raise build_inversion_error(self._steps, reason)
        if not is_determined.all():
            raise build_inversion_error(self._steps, "several raw values give the same output")
        if (is_unreachable := exceeds_tolerance & ~is_at_bound.any(axis=1)).any():
            reason = f"no raw value gives the predicted {targets[is_unreachable.argmax()]}"
            raise build_inversion_error(self._steps, reason)
        return np.where(exceeds_tolerance[:, None] & is_at_bound, 0.0, roots)

    def check_injective(self, evaluate: Evaluator) -> None:
        """Raise unless a low and a high value of the history are each recovered from the other."""
        if self.root_step_count == 0:
            return
        low, high = (self.get_quantiles(q)[None] for q in _INJECTIVITY_QUANTILES)
        for expected, start in ((low, high), (high, low)):
            targets = read_columns(evaluate(expected, None), self.features)
            actual = self.invert_features(evaluate, targets, start, False)
            is_different = np.abs(actual - expected) > _INJECTIVITY_TOLERANCE * self._scales
            if is_different.any() and self.finds_root_of_all_steps:
                reason = f"{expected[0]} and {actual[0]} give the same output"
                raise build_inversion_error(self._steps, reason)

    def evaluate_rows(self, values: Floats, stop: int | None = None) -> Data:
        """Transform (rows, replayed) raw values by row-wise steps that read no other column."""
        table = take_rows(self._steps.table, np.zeros(len(values), dtype=np.int64))
        return self._steps.transform(
            replace_columns(drop_index(table), self.replayed, values.T), stop
        )

    def invert_rows(self, targets: Floats, is_bounded: Any = False) -> Floats:
        """Invert ``evaluate_rows``: map (..., features) ``targets`` to (..., replayed) values."""
        rows = targets.reshape(-1, targets.shape[-1])
        shape = (*targets.shape[:-1], len(self.replayed))
        is_bounded = np.broadcast_to(is_bounded, shape).reshape(len(rows), -1)
        chunk_rows = max(_CHUNK_SIZE // max(map(count_columns, self._steps.stages)), 1)
        parts = []
        for first_row in range(0, len(rows), chunk_rows):
            chunk = slice(first_row, first_row + chunk_rows)
            start = np.tile(self.get_quantiles(0.5), (len(rows[chunk]), 1))
            parts.append(
                self.invert_features(self.evaluate_rows, rows[chunk], start, is_bounded[chunk])
            )
        return np.concatenate(parts).reshape(shape)
