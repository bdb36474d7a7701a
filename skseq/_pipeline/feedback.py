"""Find the raw columns that a forecast is fed back into."""

from typing import NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets, find_differences
from .._data.containers import count_columns, get_column, get_labels, replace_columns
from .._data.conversion import find_numeric_columns
from .._data.dataset import Dataset, Series
from .._data.matching import FeedbackPairs, find_feedback_pairs
from .._model.fitted_model import FittedModel
from .._typing import Flags, Floats, Ints
from .inversion import build_inversion_error
from .steps import Steps, read_columns

_CONSTANT_PERTURBATION = 0.01  # the relative change to a constant column, or absolute if it is 0


class Feedback(NamedTuple):
    """The raw columns that are fed back, and how."""

    replayed: Ints  # the indices of those raw columns
    dependencies: Flags  # (raw columns, replayed features): whether a feature reads a column
    dropped: Ints  # the raw columns that the steps do not read
    is_direct: bool  # whether the model can feed back its outputs directly, in transformed units
    pairs: FeedbackPairs  # the output of y that each column repeats; empty if not needed


def _perturb_column(steps: Steps, column: int, is_numeric: bool) -> Steps | None:
    """Run the steps with other values in one column; None if they reject those."""
    table = steps.table
    contents = get_column(table, column)[np.roll(np.arange(table.shape[0]), 1)]
    if is_numeric:  # reverse the order of the distinct values, and keep the gaps in place
        contents = read_columns(table, np.array([column]))[:, 0].copy()
        is_observed = ~np.isnan(contents)
        values, ranks = np.unique(contents[is_observed], return_inverse=True)
        if len(values) > 1:
            values = values[::-1]
        else:
            values = (1 + _CONSTANT_PERTURBATION) * values + _CONSTANT_PERTURBATION * (values == 0)
        contents[is_observed] = values[ranks]
    try:
        with np.errstate(all="ignore"):
            return steps.run_on(replace_columns(table, [column], [contents]))
    except ValueError:  # such as an encoder that was fitted to the constant alone
        return None


def find_dependencies(steps: Steps, features: Ints) -> Flags:
    """Return which raw columns some features depend on, with the shape (columns, features).

    The declaration is used if it gives one column for each feature. Otherwise each candidate column
    is perturbed in all rows of the history. Rows with a missing value are ignored, since an imputer
    may fill it from any other column.
    """
    dependencies = steps.declaration.dependencies[:, features].copy()
    dependencies[steps.key_positions] = False
    if (dependencies.sum(axis=0) == 1).all():
        return dependencies
    numeric_columns = find_numeric_columns(steps.table)
    is_complete = ~np.isnan(read_columns(steps.table, numeric_columns)).any(axis=1)
    rows = is_complete | ~is_complete.any()
    expected = read_columns(steps.stages[-1], features)[rows]
    for column in np.flatnonzero(dependencies.any(axis=1)).tolist():
        perturbed = _perturb_column(steps, column, column in numeric_columns)
        actual = (
            expected if perturbed is None else read_columns(perturbed.stages[-1], features)[rows]
        )
        dependencies[column] &= find_differences(expected, actual).any(axis=0)
    return dependencies


def _pair_raw_columns(dataset: Dataset, columns: Ints, history_lengths: Ints) -> FeedbackPairs:
    """Find which of some raw columns hold the previous y.

    ``history_lengths`` has shape (n_series,), and counts the rows before each first origin. Those
    rows are searched first, and all rows if that gives no pair.
    """
    names = [j if dataset.column_names is None else dataset.column_names[j] for j in columns]
    values = dataset.split_rows(dataset.read_columns(columns))
    targets = dataset.split_rows(np.asarray(dataset.targets))
    for lengths in (
        np.minimum(history_lengths, np.diff(dataset.offsets)),
        np.diff(dataset.offsets),
    ):
        X, y = (
            np.concatenate([part[:length] for part, length in zip(parts, lengths, strict=True)])
            for parts in (values, targets)
        )
        if pairs := find_feedback_pairs(X, y, convert_lengths_to_offsets(lengths), names):
            break
    return {int(columns[position]): pair for position, pair in pairs.items()}


def find_model_feedback(steps: Steps, model: FittedModel | None) -> Feedback:
    """Trace the features that a skseq model replays back to raw columns."""
    declaration = steps.declaration
    features = np.empty(0, np.int64) if model is None else model.columns.replayed
    dependencies = find_dependencies(steps, features)
    replayed = np.flatnonzero(dependencies.any(axis=1))
    if len(features) and len(replayed) == 0:
        reason = "the output does not depend on X, as when the history is too short"
        raise build_inversion_error(steps, reason)
    if steps.transformers and not np.isin(replayed, find_numeric_columns(steps.table)).all():
        raise build_inversion_error(steps, "they are computed from a non-numeric column")
    is_separate = len(features) > 0 and np.array_equal(declaration.find_outputs(replayed), features)
    dropped = np.flatnonzero(~declaration.dependencies.any(axis=1))
    return Feedback(replayed, dependencies, dropped, declaration.is_row_wise and is_separate, {})


def find_target_feedback(
    steps: Steps, model: FittedModel | None, dataset: Dataset, history_lengths: Ints
) -> Feedback:
    """Find the raw columns that are fed back in a model that was fitted with y.

    These are the columns from ``find_model_feedback``, and any others that hold the previous y.
    There may be none. ``history_lengths`` has shape (n_series,), and counts the rows before each
    first origin.
    """
    feedback = find_model_feedback(steps, model)
    replayed, dependencies, dropped, is_direct, _ = feedback
    if model is not None and not steps.transformers and len(replayed) == 0:
        return feedback._replace(is_direct=True)
    output_count = count_columns(np.asarray(dataset.targets))
    is_affine = bool(steps.declaration.is_affine[steps.declaration.find_outputs(replayed)].all())
    if is_direct and is_affine and output_count == 1:
        return feedback
    is_complete = dependencies.shape[1] >= output_count or (is_direct and not steps.transformers)
    candidates = replayed if is_complete else find_numeric_columns(steps.table)
    candidates = np.setdiff1d(candidates, np.append(dropped, steps.key_positions))
    pairs = _pair_raw_columns(dataset, candidates, history_lengths) if len(candidates) else {}
    is_paired = set(pairs) >= set(replayed)
    # A step such as an imputer or a clip transforms a fed-back value differently from the model.
    is_direct &= set(pairs) <= set(replayed) and (is_affine or not is_paired)
    replayed = np.union1d(replayed, list(pairs)).astype(np.int64)
    if len(replayed) == 0:
        return feedback._replace(is_direct=True)
    if not (is_direct or is_paired):
        raise ValueError(
            "To feed a forecast back through these steps, X[t + 1] must equal y[t] in the raw "
            "replayed columns, on a history of at least 9 rows."
        )
    return Feedback(replayed, dependencies, dropped, is_direct, pairs)


def replace_predicted_values(series: Series, feedback: Feedback, replacements: Floats) -> Series:
    """Return a series with the (grid rows, outputs) ``replacements`` that are not NaN."""
    is_replaced = ~np.isnan(replacements)
    if not is_replaced.any():
        return series
    X, y = series
    inputs = X.to_grid_values(feedback.replayed).copy()
    if y is None:
        inputs[is_replaced] = replacements[is_replaced]
    else:
        targets = np.where(is_replaced, replacements, y.to_grid_values())
        y = y._replace(data=y.index.select_given(targets))
        for index, column in enumerate(feedback.replayed.tolist()):
            # Without a pair the model runs directly, and reads y in place of a missing input.
            output, match = feedback.pairs.get(column, (0, None))
            rows = np.flatnonzero(is_replaced[:-1, output])
            values = match.slope * targets[rows, output] + match.offset if match else np.nan
            inputs[rows + 1, index] = values
    inputs = X.index.select_given(inputs)
    if X.container.is_flat:
        return Series(X._replace(data=X.container.build_table(inputs, get_labels(X.data))), y)
    return Series(X._replace(data=replace_columns(X.data, feedback.replayed, inputs.T)), y)
