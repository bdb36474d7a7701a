"""Give each column its role and its units, and find the values to treat as missing."""

import warnings
from collections.abc import Iterable, Sequence
from functools import cache, partial
from numbers import Integral
from typing import Any

import numpy as np

from .._model.columns import ColumnMapping, ColumnRoles, compute_center_and_scale, mask_values
from .._training import config
from .._typing import Floats, Ints
from .calendar import find_calendar_columns
from .containers import describe_column
from .dataset import Dataset
from .matching import (
    FeedbackPairs,
    explain_mismatch,
    find_feedback_pairs,
    fit_affine_match,
    match_columns,
    pair_successive_rows,
)
from .outliers import find_panel_outliers, find_reserved_codes, has_coincident_event
from .panel_dataset import PanelDataset
from .reader import check_observed

_MAX_EXPLAINED_OUTPUTS = 8  # that are searched for the cause of a mismatch
_MAX_EXPLAINED_COLUMNS = 32


def find_static_columns(values: Floats, offsets: Ints) -> Ints:
    """Return the columns of (rows, columns) values that are constant within each series."""
    varies = np.fmin.reduceat(values, offsets[:-1]) < np.fmax.reduceat(values, offsets[:-1])
    return np.flatnonzero(~varies.any(axis=0))


def _is_auto(replayed: Any) -> bool:
    return isinstance(replayed, str) and replayed == "auto"


def _resolve_replayed(replayed: Any, names: Sequence[Any] | None, feature_count: int) -> list[int]:
    """Return the positions of the columns that the parameter ``replayed`` selects."""
    is_list = isinstance(replayed, Iterable) and not isinstance(replayed, str)
    columns = []
    for item in replayed if is_list else [replayed]:
        if isinstance(item, str) and names is not None and item in names:
            columns.append(list(names).index(item))
        elif isinstance(item, Integral) and not isinstance(item, bool):
            if not -feature_count <= int(item) < feature_count:
                raise ValueError(f"replayed holds {item}, but X has {feature_count} column(s).")
            columns.append(int(item) % feature_count)
        else:
            unnamed = "X has no column names (in a Pipeline, keep them with set_output)"
            detail = f"the columns of X are {list(names)}" if names else unnamed
            raise ValueError(
                f'replayed must be "auto", or column names or positions; got {item!r}, '
                f"and {detail}."
            )
    if len(set(columns)) < len(columns):
        raise ValueError(f"replayed names a column twice: {replayed!r}.")
    return columns


def _warn_of_mismatch(X: Floats, y: Floats, dataset: Dataset, outputs: set[int]) -> None:
    next_rows, targets = pair_successive_rows(X, y, dataset.offsets)
    for output in sorted(outputs)[:_MAX_EXPLAINED_OUTPUTS]:
        target = targets[:, output]
        matches = match_columns(next_rows, target)
        for column in list(dict.fromkeys([*matches, *range(X.shape[1])]))[:_MAX_EXPLAINED_COLUMNS]:
            if reason := explain_mismatch(next_rows[:, column], target, matches.get(column)):
                label = describe_column(dataset.column_names, column)
                warnings.warn(f"X's {label} is not replayed: it {reason}.", stacklevel=6)
                return


def _pair_with_targets(X: Floats, y: Floats, dataset: Dataset, replayed: Any) -> FeedbackPairs:
    if _is_auto(replayed):
        pairs = find_feedback_pairs(X, y, dataset.offsets, dataset.column_names)
        unpaired = set(range(y.shape[1])) - {output for output, _ in pairs.values()}
        _warn_of_mismatch(X, y, dataset, unpaired)
        return pairs
    next_rows, targets = pair_successive_rows(X, y, dataset.offsets)
    pairs = {}
    outputs = list(range(y.shape[1]))
    for column in _resolve_replayed(replayed, dataset.column_names, X.shape[1]):
        options = [(i, fit_affine_match(next_rows[:, column], targets[:, i])) for i in outputs]
        best = max(options, key=lambda option: option[1].agreement, default=None)
        if best is None or best[1].agreement <= config.MIN_DECLARED_AGREEMENT:
            raise ValueError(
                f"replayed names {describe_column(dataset.column_names, column)}, but no target "
                "is its next value: X[t + 1] must equal y[t] there, up to scale and offset. To "
                "predict a column of X itself, call fit(X) without y."
            )
        pairs[column] = best
        outputs.remove(best[0])
    return pairs


def _describe_row_column(dataset: Dataset, column: int) -> str:
    X, y = dataset.series[0]
    feature_count = dataset.values.shape[1]
    if y is None or column < feature_count:
        return f"{describe_column(X.container.column_names, column)} of X"
    return f"{describe_column(y.container.column_names, column - feature_count)} of y"


def find_outliers(rows: Floats, dataset: Dataset, exogenous: Ints) -> Floats:
    """Warn of the outliers in the rows, and return them as ``ColumnRoles.masked_values``."""
    predicted = np.setdiff1d(np.arange(rows.shape[1]), exogenous)

    @cache
    def get_covariates() -> Floats:
        values = rows[:, exogenous]
        return values[:, ~find_calendar_columns(values, dataset.offsets)]

    def is_explained(column: int, extreme_rows: Ints) -> bool:
        if column in exogenous:
            return has_coincident_event(extreme_rows, rows[:, predicted], 1)
        # With y, a replayed column of X is one row behind the target that it repeats.
        return has_coincident_event(extreme_rows, get_covariates(), -1) or (
            column < dataset.values.shape[1] < rows.shape[1]
            and has_coincident_event(np.maximum(extreme_rows - 1, 0), get_covariates(), -1)
        )

    masked = []
    for column, values in enumerate(rows.T):
        outliers = find_panel_outliers(values, dataset.offsets, partial(is_explained, column))
        if len(outliers):
            is_outlier = np.isin(values, outliers)
            first = int(is_outlier.argmax())
            others = f", and so are {is_outlier.sum() - 1} more" if is_outlier.sum() > 1 else ""
            warnings.warn(
                f"The value {values[first]:g} in {_describe_row_column(dataset, column)}, "
                f"{dataset.describe_row(first)}, "
                f"is an outlier. It is treated as missing{others}. To fit every value, "
                'set outliers="keep".',
                stacklevel=5,
            )
            values = values[~is_outlier]
        codes = find_reserved_codes(np.fmin.reduce(values), np.fmax.reduce(values))
        masked += [(column, value) for value in np.union1d(outliers, codes)]
    return np.array(masked, dtype=np.float64).reshape(-1, 2)


def infer_column_roles(dataset: Dataset, replayed: Any, outliers: str) -> tuple[ColumnRoles, Ints]:
    """Return the roles of the columns, and the offsets of the series once split at their breaks."""
    X = dataset.values
    y = dataset.targets
    feature_count = X.shape[1]
    check_observed(X, dataset.column_names, "X")
    inputs = np.arange(feature_count)
    feedback_outputs = np.full(feature_count, -1)
    pairs: FeedbackPairs = {}
    y_table = dataset.series[0].y
    target_names = y_table.container.column_names if y_table else None
    if y is None:
        if _is_auto(replayed):
            is_panel = isinstance(dataset, PanelDataset) and len(dataset.series) > 1
            varying = np.delete(inputs, find_static_columns(X, dataset.offsets) if is_panel else [])
            selected = varying if len(varying) else inputs
        else:
            selected = np.array(_resolve_replayed(replayed, dataset.column_names, feature_count))
        if len(targets := np.sort(selected)) == 0:
            raise ValueError("replayed is empty and there is no y, so nothing is to be predicted.")
        inputs[targets] = -1
        feedback_outputs[targets] = np.arange(len(targets))
        rows = X
    else:
        check_observed(y, target_names, "y")
        targets = feature_count + np.arange(y.shape[1])
        pairs = _pair_with_targets(X, y, dataset, replayed)
        feedback_outputs[list(pairs)] = [output for output, _ in pairs.values()]
        rows = np.hstack([X, y])

    masked_values: Floats = np.empty((0, 2))
    if outliers == "auto":
        masked_values = find_outliers(rows, dataset, np.flatnonzero(feedback_outputs < 0))
        rows = mask_values(rows, masked_values)
    center, scale = compute_center_and_scale(rows)
    offsets = dataset.offsets
    for column, (output, match) in pairs.items():
        is_break = match.is_mismatch & ~np.isnan(rows[1:, column] + rows[:-1, targets[output]])
        offsets = np.union1d(offsets, np.flatnonzero(is_break) + 1)
        center[column] = match.slope * center[targets[output]] + match.offset
        scale[column] = match.slope * scale[targets[output]]

    # A constant exogenous column is no input, so that it does not change the fit at all.
    features = rows[:, :feature_count]
    is_used = (feedback_outputs >= 0) | (np.fmin.reduce(features) < np.fmax.reduce(features))
    is_used |= ~is_used.any()
    mapping = ColumnMapping(center, scale, inputs[is_used], feedback_outputs[is_used], targets)
    is_flat = y_table is not None and y_table.container.is_flat
    return ColumnRoles(mapping, feature_count, target_names, is_flat, masked_values), offsets
