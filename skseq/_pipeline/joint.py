"""Forecast all series in one run of the model, where no step treats them differently."""

from typing import NamedTuple

import numpy as np

from .._data.containers import get_column, get_format, replace_columns, take_rows, to_two_dimensions
from .._data.conversion import check_finite
from .._data.dataset import Table
from .._data.future import Future, append_future
from .._data.horizon import PanelHorizon
from .._data.index import SeriesIndex
from .._model.fitted_model import FittedModel
from .._typing import Floats
from .steps import Steps, drop_index, read_columns
from .unsupervised import UnsupervisedPath
from .unwrapping import UnwrappedEstimator


class JointConversion(NamedTuple):
    """The row-wise steps of a model that runs directly, with the same bounds in every series."""

    path: UnsupervisedPath  # of any one series
    lower_bounds: Floats  # (replayed,), in raw units
    model_bounds: Floats  # the same in the units of the model

    @classmethod
    def from_path(cls, path: UnsupervisedPath, values: Floats) -> "JointConversion | None":
        """Return None unless ``path`` serves all the (rows, replayed) raw ``values``.

        It does not if its inverse is found from the history, or if a history may disable a bound.
        """
        if not (path.is_outer_only and path.has_explicit_inverse):
            return None
        if (lower_bounds := path.find_constant_bounds(values)) is None:
            return None
        return cls(path, lower_bounds, path.encode_lower_bounds(lower_bounds))

    def bound_model(self, model: FittedModel) -> FittedModel:
        """Return the model with the lower bounds of the raw columns."""
        return model.replace_lower_bounds(self.model_bounds)

    def decode_forecasts(self, values: Floats) -> Floats:
        """Convert (..., outputs) forecasts to raw units."""
        return self.path.decode_forecasts(values, self.lower_bounds)


def read_features(steps: Steps) -> Floats:
    """Return the output of the steps as floats. Raise if a value is infinite."""
    features = read_columns(steps.stages[-1])
    check_finite(features, get_format(steps.stages[-1]).column_names, "The transformed X")
    return features


def transform_panel_future(estimator: UnwrappedEstimator, horizon: PanelHorizon) -> Floats:
    """Return the (future rows, features) output of row-wise steps, with NaN in skipped rows.

    The columns that exog lacks repeat the last row of their series.
    """
    dataset, future = horizon
    X = dataset.tables.X
    series_ids = np.arange(len(future.steps)).repeat(future.steps.shape[1])
    count = len(series_ids)
    table = drop_index(take_rows(X.data, dataset.source_rows[dataset.offsets[1:] - 1][series_ids]))
    index = SeriesIndex(count)
    if len(future.columns):
        rows = Future(count, future.exog, np.arange(count))
        extended = append_future(Table(table, X.container, index, X.name), rows, future.columns)
        exog = take_rows(extended.data, slice(count, None))  # in the dtypes of the history
        contents = [get_column(exog, column) for column in future.columns.tolist()]
        table = replace_columns(to_two_dimensions(table), future.columns, contents)
    panel = dataset.panel
    table = panel.assign_labels(table, series_ids, (panel.lengths[:, None] + future.steps).ravel())
    given = read_features(Steps.from_estimator(estimator, X._replace(data=table, index=index)))
    features = np.full((future.offsets[-1], given.shape[1]), np.nan)
    features[future.output_rows] = given
    return features
