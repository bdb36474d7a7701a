"""Pipeline steps on a long frame: checks that they keep the series apart, and static columns.

``fit`` gives the steps the whole frame, whereas a forecast may give them one series at a time.
"""

import numpy as np

from .._data.column_roles import find_static_columns
from .._data.long_rows import encode_column, is_long_frame
from .._data.panel_dataset import PanelDataset
from .._fitted import get_key_columns
from .._regressors.base import get_training_rows
from .._typing import Ints
from .declarations import describe_step
from .feedback import find_dependencies
from .steps import Steps
from .unwrapping import UnwrappedEstimator

# Without training data to consult, a column is static if it is constant in series this long.
_MIN_STATIC_ROWS = 20


def check_keys_kept(estimator: UnwrappedEstimator, steps: Steps) -> None:
    """Raise if the steps hide the keys of a long frame from a skseq regressor."""
    if not estimator.is_native:
        return
    columns = get_key_columns(estimator.regressor)
    stages = steps.stages[: len(estimator.transformers) + 1]
    has_keys = [is_long_frame(stage, columns, expects_steps=True) for stage in stages]
    if not has_keys[-1]:
        step = estimator.transformers[max(has_keys.index(False) - 1, 0)]
        raise ValueError(
            f"X is a long frame, but its keys and times do not reach the regressor after the step "
            f"{describe_step(step)}, so a fit merges all series into one. Call "
            'set_output(transform="pandas") on the Pipeline, keep the index in custom steps or '
            "give the regressor id_column and time_column, and fit again."
        )


def check_series_independent(estimator: UnwrappedEstimator, dataset: PanelDataset) -> None:
    """Raise if the steps transform a series differently on its own than in the whole frame."""
    steps = Steps.from_estimator(estimator, dataset.series[0].X)
    if steps.declaration.is_row_wise:
        return
    frame_steps = Steps.from_estimator(estimator, dataset.tables.X)
    for position, series in enumerate(dataset.series):
        outputs = Steps.from_estimator(estimator, series.X).stages[-1]
        if frame_steps.compare_features(outputs, dataset.get_given_rows(position)).any():
            raise _build_cross_series_error(steps, dataset.panel.layout.describe_series(position))


def _build_cross_series_error(steps: Steps, series_label: str) -> ValueError:
    suspects = [
        describe_step(step)
        for step, declaration in zip(steps.transformers, steps.declarations, strict=True)
        if not declaration.is_row_wise
    ]
    return ValueError(
        f"The step {' or '.join(suspects)} reads across series, or depends on the row order: its "
        f"output for {series_label} changes when it is given that series alone, in time order. "
        "Sort X by time and compute within each key, as with "
        "groupby(key).shift(). Give a skseq transformer a MultiIndex, or id_column and time_column."
    )


def find_static_inputs(estimator: UnwrappedEstimator, dataset: PanelDataset, columns: Ints) -> Ints:
    """Return those raw ``columns`` that may be carried forward.

    They are constant within each series of ``dataset``, and the features that are computed from
    them were so in the training data of a skseq regressor.
    """
    if len(columns) == 0:
        return columns
    frame_steps = Steps.from_estimator(estimator, dataset.tables.X)
    codes = np.column_stack([encode_column(frame_steps.table, column) for column in columns])
    values = dataset.panel.expand_to_grid(np.where(codes < 0, np.nan, codes))
    is_constant = np.isin(np.arange(len(columns)), find_static_columns(values, dataset.offsets))
    is_distinctive = np.fmin.reduce(values) < np.fmax.reduce(values)
    if not estimator.is_native:
        is_long_enough = np.median(dataset.panel.lengths) >= _MIN_STATIC_ROWS
        return columns[is_constant & is_distinctive & is_long_enough]
    static = get_training_rows(estimator.regressor).static_columns
    varying = np.delete(np.arange(estimator.regressor.n_features_in_), static)
    if len(varying) == 0 or not is_constant.any():
        return columns[is_constant]
    is_declared = frame_steps.declaration.dependencies[np.ix_(columns, varying)].any(axis=1)
    if (is_declared & is_constant).any():
        # A perturbation is evidence only if it changes some feature.
        features = np.arange(estimator.regressor.n_features_in_)
        actual = find_dependencies(frame_steps, features)[columns]
        is_declared &= actual[:, varying].any(axis=1) | ~actual.any(axis=1)
    return columns[is_constant & ~is_declared]
