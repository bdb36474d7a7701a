"""A perturbation test for look-ahead: outputs must not depend on later rows."""

from typing import Any

import numpy as np

from .._arrays import find_differences
from .._data.containers import (
    get_column,
    is_collection,
    replace_columns,
    to_one_dimension,
    to_two_dimensions,
)
from .._data.conversion import find_numeric_columns, to_dense_table, to_float_array, widen_floats
from .._data.long_rows import drop_key_columns, find_key_positions, is_long_frame, read_long_rows
from .._pipeline.steps import read_columns
from .._pipeline.unwrapping import find_key_columns
from .._typing import Data, Flags, Floats, Ints

_MIN_NOISE_FACTOR = 0.8  # resampled non-integer values are multiplied by uniform(this, 1)
_EVENLY_SPACED_ROW_COUNT = 10  # the test runs at this many rows, and at the row after each
_MAX_GAP_COLUMNS = 4  # the columns whose missing values are also used as test rows
_MAX_GAP_ROWS = 5  # the missing values that are tested in each of those columns


def _resample_rows(table: Data, is_later: Flags, keys: Ints, rng: np.random.Generator) -> Data:
    """Return a copy of ``table`` in which the rows ``is_later`` are resampled with replacement.

    The columns ``keys`` are unchanged. Text and integer columns get no new values, so a fitted
    encoder still accepts them. The other columns are also multiplied by noise.
    """
    row_count, column_count = table.shape
    later_count = int(is_later.sum())
    numeric_columns = find_numeric_columns(table)
    columns = np.delete(np.arange(column_count), keys).tolist()
    contents = []
    for column in columns:
        rows = np.arange(row_count)
        rows[is_later] = rng.integers(row_count, size=later_count)
        cells = get_column(table, column)[rows]
        if column in numeric_columns:
            values = read_columns(table, np.array([column]))[rows, 0]
            if (np.nan_to_num(values) % 1).any():
                values[is_later] *= rng.uniform(_MIN_NOISE_FACTOR, 1.0, later_count)
                cells = values
        contents.append(cells)
    return replace_columns(table, columns, contents)


def _select_test_steps(table: Data, steps: Ints) -> Ints:
    """Return the time steps after which to perturb: evenly spaced ones, and some in gaps.

    ``steps`` has the time step of each row of ``table``.
    """
    last_test_step = steps.max() - 1
    spaced_steps = np.linspace(0, last_test_step, _EVENLY_SPACED_ROW_COUNT).astype(int)
    next_steps = np.minimum(spaced_steps + 1, last_test_step)
    is_missing = np.isnan(read_columns(table, find_numeric_columns(table)))
    is_missing &= steps[:, None] <= last_test_step
    gap_steps = [steps[column][:_MAX_GAP_ROWS] for column in is_missing.T if column.any()]
    return np.unique(np.concatenate([spaced_steps, next_steps, *gap_steps[:_MAX_GAP_COLUMNS]]))


def _check_table(estimator: Any, X: Data, rng: np.random.Generator) -> None:
    """Test one series, or all series of a long frame together."""
    method = estimator.predict if hasattr(estimator, "predict") else estimator.transform
    columns = find_key_columns(estimator)
    table = widen_floats(to_two_dimensions(X))
    keys = find_key_positions(table, columns)
    steps = np.arange(table.shape[0])
    long_rows = read_long_rows(X, columns, "X") if is_long_frame(X, columns) else None
    if long_rows is not None:
        steps = long_rows.time_codes
    if (step_count := steps.max(initial=-1) + 1) < 2:
        raise ValueError(f"check_causality needs sequences of at least 2 rows; got {step_count}.")

    def compute_output(step: int) -> Floats:
        perturbed = _resample_rows(table, steps > step, keys, rng)
        if len(X.shape) == 1:
            perturbed = to_one_dimension(perturbed, getattr(X, "name", None))
        return to_float_array(drop_key_columns(method(perturbed), columns), "the output")

    expected = compute_output(step_count - 1)
    for step in _select_test_steps(table, steps).tolist():
        is_changed = find_differences(expected, compute_output(step)).any(axis=1) & (steps <= step)
        if is_changed.any():
            label = f"row {step}" if long_rows is None else f"time {long_rows.times[step]}"
            raise ValueError(
                f"{type(estimator).__name__} looks ahead: its output for row "
                f"{is_changed.argmax()} changed when only the rows after {label} did."
            )


def check_causality(estimator: Any, X: Data) -> None:
    """Raise if a fitted estimator or transformer looks ahead.

    The rows after row t are perturbed, and the outputs up to row t must not change. This is tested
    for about 20 values of t across the sequence, and for values of t inside gaps. In a long
    frame t is a time, and the later rows of all series are perturbed together.

    Parameters
    ----------
    estimator : fitted estimator, transformer, Pipeline or search
        Its ``predict`` is tested or, if it has none, its ``transform``.
    X : array-like, frame, or a list of those
        Non-constant data that the estimator accepts.

    Raises
    ------
    ValueError
        If an output depends on a later row. The message names the first such row detected.
    """
    rng = np.random.default_rng(0)
    for series in X if is_collection(X) else [X]:
        _check_table(estimator, to_dense_table(series, "X"), rng)
