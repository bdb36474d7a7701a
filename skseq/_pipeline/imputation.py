"""Fill gaps through steps that work row by row."""

import numpy as np

from .._arrays import find_differences, forward_fill
from .._data.containers import get_labels, replace_columns, take_rows, to_two_dimensions
from .._data.conversion import find_numeric_columns, widen_floats
from .._data.dataset import Dataset, Table
from .._data.index import SeriesIndex
from .._data.local_time import read_times
from .._data.long_rows import find_key_positions
from .._data.panel_dataset import PanelDataset
from .._regressors.base import get_causal_model
from .._typing import Data, Floats, Ints
from .feedback import find_model_feedback
from .inversion import Inverter
from .joint import JointConversion
from .steps import StepError, Steps, expand_table, read_columns, read_step_times
from .unsupervised import UnsupervisedPath
from .unwrapping import UnwrappedEstimator


def _build_lookback_error(steps: Steps) -> StepError:
    return StepError(
        "complete needs steps that work row by row, and keep replayed columns apart from the "
        f"others. The step {steps.label} would propagate a gap to neighboring rows; use "
        "the regressor without it."
    )


def _run_on_placeholders(
    estimator: UnwrappedEstimator,
    X: Table,
    table: Data,
    columns: Ints,
    values: Floats,
    offsets: Ints,
) -> tuple[Floats, Floats, Table, Steps]:
    """Run the steps on the grid ``table`` of X, whose numeric ``columns`` hold ``values``.

    The steps see placeholders, so that none of them rejects a gap or imputes it. Returns the
    forward filled values, the placeholders, the table of those, and the steps on it.
    """
    has_gap = np.isnan(values).any(axis=0)
    filled = forward_fill(values, offsets).copy()
    first_values = np.nan_to_num(
        filled[np.isnan(filled).argmin(axis=0), np.arange(len(columns))], nan=1
    )
    placeholders = np.where(np.isnan(filled), first_values, filled)
    data = replace_columns(widen_floats(table), columns[has_gap], placeholders.T[has_gap])
    X = X._replace(data=data, index=SeriesIndex(len(values), get_labels(table)))
    return filled, placeholders, X, Steps.from_estimator(estimator, X)


def _expand_series(X: Table, columns: Ints) -> tuple[Data, Ints, Floats, Ints]:
    """Return the last arguments of ``_run_on_placeholders`` for one series."""
    table = expand_table(to_two_dimensions(X.data), X.index, columns[:0])
    return table, columns, X.to_grid_values(columns), np.array([0, X.index.row_count])


def _impute_values(
    estimator: UnwrappedEstimator,
    X: Table,
    table: Data,
    numeric_columns: Ints,
    values: Floats,
    offsets: Ints,
    smooth: bool,
    panel_times: Floats | None = None,
) -> Floats:
    """Return the numeric columns on the grid, with predictions in the replayed columns' gaps.

    The model fills the gaps in transformed units, and the steps are then inverted at those rows.
    Gaps in the other numeric columns are forward filled. With several series, a model that reads
    the calendar needs the ``panel_times``.
    """
    model = get_causal_model(estimator.regressor)
    features = model.columns.replayed
    is_gap = np.isnan(values)
    filled, placeholders, placeholder_table, steps = _run_on_placeholders(
        estimator, X, table, numeric_columns, values, offsets
    )
    if steps.declaration.lookback and steps.declaration.is_trusted:
        raise _build_lookback_error(steps)
    replayed, dependencies, *_ = find_model_feedback(steps, model)
    positions = np.searchsorted(numeric_columns, replayed)
    is_replayed_gap = is_gap[:, positions]
    gap_rows = np.flatnonzero(is_replayed_gap.any(axis=1))
    if len(gap_rows):
        inputs = read_columns(steps.stages[-1]).copy()
        exogenous = model.columns.exogenous
        if np.isnan(filled).any():  # the model replaces what precedes the first value by its mean
            is_unknown = (
                np.isnan(filled) @ steps.declaration.dependencies[numeric_columns][:, exogenous]
            )
            inputs[:, exogenous] = np.where(
                is_unknown & steps.declaration.is_trusted, np.nan, inputs[:, exogenous]
            )
        inputs[:, features] = np.where(
            is_replayed_gap @ dependencies[replayed], np.nan, inputs[:, features]
        )
        raw_values = placeholders[:, positions]

        def transform_candidates(candidates: Floats, stop: int | None) -> Data:
            """Transform (gap rows, replayed) raw values by the first ``stop`` steps, or by all."""
            raw_values[gap_rows] = candidates
            outputs = steps.transform(
                replace_columns(steps.table, replayed, raw_values.T.copy()), stop
            )
            if stop is None:
                is_changed = find_differences(steps.features, read_columns(outputs))
                is_changed[np.ix_(gap_rows, features)] = False
                if is_changed.any():
                    raise _build_lookback_error(steps)
            return take_rows(outputs, gap_rows)

        initial_values = raw_values[gap_rows]
        lower_bounds: Floats = np.full(len(replayed), -np.inf)
        if model.columns.is_supervised:  # the limits are those of y, which the columns repeat
            is_bounded = model.get_lower_bounds()[model.columns.replayed_outputs] == 0
            lower_bounds[(dependencies[replayed] @ is_bounded) & (raw_values.min(axis=0) >= 0)] = (
                0.0
            )
        else:
            path = UnsupervisedPath(steps, placeholder_table, model, replayed, False, len(values))
            lower_bounds = path.get_lower_bounds(gap_rows)
            encoded_lower_bounds = (
                path.encode_lower_bounds(lower_bounds[0]) if path.is_outer_only else None
            )
            model = model.replace_lower_bounds(
                np.full(len(features), -np.inf)
                if encoded_lower_bounds is None
                else encoded_lower_bounds
            )
        scales = np.abs(model.columns.mapping.scale[features])
        inverter = Inverter(steps, replayed, features, scales, len(values))
        # This call only checks that a value in a gap changes no other row or feature.
        transform_candidates(np.tile(inverter.get_quantiles(0.5), (len(initial_values), 1)), None)
        times = panel_times if len(offsets) > 2 else read_step_times(steps, X.index, model.columns)
        rows = model.columns.build_rows(inputs, times=times)
        targets = model.impute_gaps(rows, offsets, smooth)[gap_rows][:, features]
        roots = np.maximum(
            inverter.invert_features(
                transform_candidates, targets, initial_values, lower_bounds == 0
            ),
            lower_bounds,
        )
        cells = np.ix_(gap_rows, positions)
        filled[cells] = np.where(is_gap[cells], roots, values[cells])
    return filled


def _replace_gaps(table: Data, columns: Ints, values: Floats, filled: Floats) -> Data:
    """Replace those ``columns`` of a table whose (rows, columns) ``values`` have a gap."""
    has_gap = np.isnan(values).any(axis=0)
    return replace_columns(widen_floats(table), columns[has_gap], filled.T[has_gap])


def _impute_series(estimator: UnwrappedEstimator, X: Table, smooth: bool) -> Data:
    table = to_two_dimensions(X.data)
    columns = find_numeric_columns(table)
    table, _, values, offsets = _expand_series(X, columns)
    filled = _impute_values(estimator, X, table, columns, values, offsets, smooth)
    if X.container.is_flat:
        return X.container.build_table(filled, get_labels(table))
    return _replace_gaps(table, columns, values, filled)


def _can_impute_jointly(
    estimator: UnwrappedEstimator, dataset: PanelDataset, columns: Ints, values: Floats
) -> bool:
    """Return whether all series, whose ``columns`` hold ``values``, share one conversion."""
    model = get_causal_model(estimator.regressor)
    if model.columns.is_supervised or len(dataset.series) == 1:
        return False
    X = dataset.series[int(dataset.panel.lengths.argmax())].X
    *_, X, steps = _run_on_placeholders(estimator, X, *_expand_series(X, columns))
    if not steps.declaration.is_row_wise:
        return False
    feedback = find_model_feedback(steps, model)
    if not feedback.is_direct:
        return False
    path = UnsupervisedPath(steps, X, model, feedback.replayed, False, X.index.row_count)
    replayed_values = values[:, np.searchsorted(columns, feedback.replayed)]
    return JointConversion.from_path(path, replayed_values) is not None


def _impute_panel(estimator: UnwrappedEstimator, dataset: PanelDataset, smooth: bool) -> Data:
    X = dataset.tables.X
    panel = dataset.panel
    table = to_two_dimensions(X.data)
    columns = np.setdiff1d(
        find_numeric_columns(table), find_key_positions(table, panel.layout.columns)
    )
    values = dataset.read_columns(columns)
    source_rows = dataset.source_rows  # a missing timestamp is a copy of the row before it
    previous = np.maximum.accumulate(np.arange(len(source_rows)) * (source_rows >= 0))
    grid = panel.assign_labels(take_rows(table, source_rows[previous]), *panel.enumerate_rows())
    if _can_impute_jointly(estimator, dataset, columns, values):
        times = read_times(dataset, get_causal_model(estimator.regressor).columns)
        filled = _impute_values(estimator, X, grid, columns, values, dataset.offsets, smooth, times)
    else:
        filled = np.concatenate(
            [
                _impute_values(estimator, item.X, *_expand_series(item.X, columns), smooth)
                for item in dataset.series
            ]
        )
    if X.container.is_flat:
        return dataset.build_completed(filled)
    if not panel.has_gaps:
        return _replace_gaps(table, columns, values, filled[panel.grid_rows])
    return _replace_gaps(grid, columns, values, filled)


def impute_dataset(estimator: UnwrappedEstimator, dataset: Dataset, smooth: bool) -> Data:
    """Return X on its grid, with its gaps filled and its other columns in their dtypes."""
    if isinstance(dataset, PanelDataset):
        return _impute_panel(estimator, dataset, smooth)
    return dataset.join_results([_impute_series(estimator, X, smooth) for X, _ in dataset.series])
