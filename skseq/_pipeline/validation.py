"""Checks of the steps on the history. They may raise, but never change how a forecast is made."""

import numpy as np

from .._arrays import find_differences
from .._data.containers import (
    copy_table,
    count_columns,
    describe_column,
    get_labels,
    is_collection,
    take_rows,
)
from .._data.conversion import find_numeric_columns
from .._data.dataset import Dataset, Series, Table
from .._data.index import read_index
from .._data.long_rows import has_long_index
from .._data.outliers import mask_negative_codes
from .._data.panel_dataset import PanelDataset
from .._data.training_rows import Fingerprint
from .._model.fitted_model import FittedModel
from .._regressors.base import get_training_rows
from .._typing import Floats, Ints
from .declarations import describe_step, is_row_wise_estimator
from .panels import check_keys_kept
from .steps import Steps, read_columns
from .unwrapping import UnwrappedEstimator

_LOOK_AHEAD_CHECK_COUNT = 3  # the history is truncated by 1 to this many rows to detect look-ahead
_LOOKBACK_CHECK_COUNT = 6  # the number of rows at which a declared lookback is verified
_TARGET_CHECK_STRIDE = 3  # the distance between the rows on which a target transformer is tested


def check_causal_steps(steps: Steps) -> None:
    """Raise if the user's steps read later rows, or more earlier ones than they declare."""
    lookback = steps.declaration.lookback
    period = steps.declaration.period
    if steps.declaration.is_trusted:
        return
    table = steps.table
    row_count = table.shape[0]
    is_missing = np.isnan(read_columns(table, find_numeric_columns(table)))
    is_gap_end = is_missing[:-1] & ~is_missing[1:]
    gap_ends = [np.flatnonzero(column)[-1] + 1 for column in is_gap_end.T if column.any()]
    for prefix_length in np.unique(
        [*range(row_count - _LOOK_AHEAD_CHECK_COUNT, row_count), *gap_ends]
    ):
        if prefix_length > 0:
            outputs = steps.transform(take_rows(table, slice(prefix_length)))
            if (
                is_changed := steps.compare_features(outputs, slice(prefix_length)).any(axis=1)
            ).any():
                raise steps.build_look_ahead_error(int(is_changed.argmax()))
    if lookback is None or lookback + 1 >= row_count:
        return
    for row in np.linspace(lookback + 1, row_count - 1, _LOOKBACK_CHECK_COUNT).astype(int):
        start = (row - lookback) // period * period
        outputs = steps.transform(take_rows(table, slice(start, row + 1)))
        last_row = take_rows(outputs, slice(row - start, None))
        if steps.compare_features(last_row, slice(row, row + 1)).any():
            raise ValueError(
                f"The skseq_lookback of the step {steps.label} is too short: the output for "
                f"row {row} depends on more than the {lookback} rows before it. Increase it, or "
                "remove it to use the whole history."
            )


def check_row_wise_targets(estimator: UnwrappedEstimator, y: Floats) -> None:
    """Raise if the transform of y reads other rows, since forecasts are converted one by one."""
    if all(map(is_row_wise_estimator, estimator.target_transformers)):
        return
    rows = np.arange(len(y))[::-_TARGET_CHECK_STRIDE]
    if find_differences(estimator.encode_targets(y)[rows], estimator.encode_targets(y[rows])).any():
        names = " or ".join(map(describe_step, estimator.target_transformers))
        raise ValueError(
            f"The transformer {names} of the TransformedTargetRegressor does not work row by row, "
            "so a forecast cannot be converted back. Fit without y, and make it a Pipeline step."
        )


def check_series_kept_apart(estimator: UnwrappedEstimator, dataset: Dataset) -> None:
    """Raise if the Pipeline was fitted to many series that a step read as one table."""
    if estimator.transformers and isinstance(dataset, PanelDataset):
        longest = dataset.series[int(dataset.panel.lengths.argmax())]
        check_keys_kept(estimator, Steps.from_estimator(estimator, longest.X))
    if not dataset.is_collection or len(dataset.series) < 2 or not estimator.transformers:
        return
    tables = [series.X.data for series in dataset.series]
    stages = [*estimator.transformers, estimator.regressor]
    fitted_count = next(
        (stage.n_features_in_ for stage in stages if hasattr(stage, "n_features_in_")), 1
    )
    is_merged = (
        len(tables[0].shape) == 1
        and fitted_count > 1
        and all(map(is_row_wise_estimator, stages[:1]))
    )
    fingerprint = (
        get_training_rows(estimator.regressor).fingerprint if estimator.is_native else None
    )
    is_user_code = not all(map(is_row_wise_estimator, estimator.transformers[:1]))
    if is_user_code and fingerprint is not None and len(fingerprint.offsets) == 2:
        try:
            outputs = stages[0].transform([copy_table(table) for table in tables])
        except (AttributeError, TypeError, ValueError):  # so it was not fitted to a list
            outputs = tables
        feature_count = estimator.regressor.n_features_in_
        is_merged = not is_collection(outputs) and count_columns(outputs) == feature_count
    if is_merged:
        raise ValueError(
            f"X is a list of {len(tables)} sequences, but the step {describe_step(stages[0])} "
            "turned such a list into one table when it was fitted. Use steps that accept lists, "
            "such as SequenceMinMaxScaler, or transform each sequence before the fit."
        )


def check_index_not_created(steps: Steps, X: Table) -> None:
    """Raise if a step makes a time index that shows missing rows, which X does not."""
    if X.index.layout is None and has_long_index(steps.stages[-1]):
        raise ValueError(
            f"The step {steps.label} makes a long frame, but X is not one, so its series cannot be "
            "told apart. Set the MultiIndex before the Pipeline."
        )
    labels = get_labels(steps.stages[-1])
    if X.index.times is None and labels is not None and labels.dtype.kind == "M":
        index = read_index(labels, len(labels), "the transformed X", None)
        if index.grid_rows is not None:
            raise ValueError(
                f"The step {steps.label} sets a time index, in which timestamps are missing. "
                "Set the index before the Pipeline, so that they are treated as gaps."
            )


def check_codes_masked(
    steps: Steps, X: Table, columns: Ints, model: FittedModel, rows: Floats
) -> None:
    """Raise if the steps turn a missing-value code in some raw ``columns`` into data.

    ``rows`` is the (grid rows, model columns) input of the model.
    """
    values = X.to_grid_values(columns)
    is_code = np.isnan(mask_negative_codes(values)) & ~np.isnan(values)
    is_masked = np.isnan(rows[:, model.columns.replayed]).any(axis=1, keepdims=True)
    if len(cells := np.argwhere(is_code & ~is_masked)):
        row, position = cells[0]
        column = describe_column(X.container.column_names, int(columns[position]))
        raise ValueError(
            f"X holds {values[row, position]:g} in {column}, {X.index.describe_row(row)}, which is "
            f"a missing-value code, but the step {steps.label} treats it as data. Replace it "
            'by NaN, as with na_values= in read_csv, or set outliers="keep".'
        )


def check_index_kept(
    steps: Steps, series: Series, model: FittedModel, rows: Floats, fingerprint: Fingerprint | None
) -> None:
    """Raise if the steps hide missing timestamps, unless the training rows have none.

    ``rows`` is the (grid rows, model columns) input of the model.
    """
    if fingerprint is None or steps.has_time_index():
        return
    X = series.X
    targets = (series.y or X).index.select_given(rows[:, model.columns.mapping.target_columns])
    offsets = np.array([0, len(targets)])
    grid_rows = np.asarray(X.index.grid_rows)
    for _, start, stop in fingerprint.find_alignments(
        model.columns.standardize_targets(targets), offsets, offsets[1:]
    ):
        if 0 <= start < stop <= len(targets) and (np.diff(grid_rows[start:stop]) == 1).all():
            return
    step = next(
        step
        for position, step in enumerate(steps.transformers)
        if not steps.select_range(0, position + 1).has_time_index()
    )
    raise ValueError(
        f"X lacks {X.index.row_count - X.index.given_count} timestamp(s), but the step "
        f"{describe_step(step)} drops the time index, so the regressor cannot have seen any gaps "
        'in its training rows. Call set_output(transform="pandas") on the Pipeline, or asfreq() '
        "on X, and fit again."
    )
