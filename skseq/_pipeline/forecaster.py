"""Forecast with any fitted estimator, from any origins, in the raw columns of X."""

from functools import cached_property

import numpy as np

from .._data.containers import count_columns, get_format
from .._data.dataset import Dataset, Series
from .._data.future import append_future, check_horizon
from .._data.horizon import Horizon, ListHorizon, PanelHorizon
from .._data.local_time import build_dataset_rows, read_times
from .._data.long_rows import find_key_positions
from .._data.outliers import find_series_with_codes, mask_negative_codes
from .._data.panel_dataset import PanelDataset
from .._data.panel_future import find_omitted_columns, read_exog_rows, read_panel_exog
from .._data.reader import check_target_presence
from .._model.columns import ColumnRoles
from .._model.distribution import Histories
from .._model.fitted_model import FittedModel, build_no_feedback_error
from .._regressors.base import get_causal_model, get_training_rows
from .._typing import Data, Floats, Ints
from . import validation
from .feedback import find_model_feedback, find_target_feedback, replace_predicted_values
from .joint import JointConversion, read_features, transform_panel_future
from .panels import check_series_independent, find_static_inputs
from .steps import Steps, read_step_times
from .supervised import SupervisedPath
from .units import UnitConversion
from .unsupervised import UnsupervisedPath
from .unwrapping import UnwrappedEstimator


def build_model_rows(
    estimator: UnwrappedEstimator, model: FittedModel | None, steps: Steps, series: Series
) -> Floats:
    """Return the rows that the model reads, on the grid. X may run past the end of y."""
    assert model is not None
    if steps.transformers:
        features = series.X.index.expand_to_grid(read_features(steps))
    else:
        features = series.X.to_grid_values()
    times = read_step_times(steps, series.X.index, model.columns)
    if series.y is None:
        return model.columns.build_rows(features, times=times)
    targets = estimator.encode_targets(series.y.to_grid_values())
    if targets.shape[1] != (output_count := model.columns.output_count):
        raise ValueError(f"y must have {output_count} column(s), as in the fit.")
    padding = np.full((len(features) - len(targets), output_count), np.nan)
    return model.columns.build_rows(features, np.vstack([targets, padding]), times)


class PipelineForecaster:
    """A fitted estimator and the series to forecast, which are addressed by their position.

    If the steps are row-wise and keep the replayed columns apart from the others, the model runs
    *directly*, in transformed units. Otherwise each forecast value goes back through the steps.
    Without steps, or if one ``JointConversion`` serves all series, they run *jointly*: in one call.

    Parameters
    ----------
    estimator : UnwrappedEstimator
        The estimator.
    dataset : Dataset
        The series, in their raw columns.
    history_lengths : ndarray of int, of shape (n_series,), optional
        The number of grid rows before the first origin of each series; by default, all rows.
    requires_feedback : bool, default=True
        Whether to raise for a model that only maps inputs to outputs.

    Attributes
    ----------
    model : FittedModel or None
        The model, if the estimator ends in a skseq regressor.
    feedback : Feedback
        The raw columns that are fed back.
    history_lengths : ndarray of int
        The parameter, or its default.
    """

    def __init__(
        self,
        estimator: UnwrappedEstimator,
        dataset: Dataset,
        history_lengths: Ints | None = None,
        *,
        requires_feedback: bool = True,
    ) -> None:
        self.estimator = estimator
        self.dataset = dataset
        model = get_causal_model(estimator.regressor) if estimator.is_native else None
        self.model = model
        self._steps: dict[int, Steps] = {}
        self._rows: dict[int, Floats] = {}
        self._paths: dict[int, SupervisedPath | UnsupervisedPath] = {}
        check_target_presence(model is None or model.columns.is_supervised, dataset.series[0].y)
        validation.check_series_kept_apart(estimator, dataset)
        if isinstance(dataset, PanelDataset) and not estimator.is_bare:
            check_series_independent(estimator, dataset)
        lengths = np.diff(dataset.offsets)
        history_lengths = lengths if history_lengths is None else history_lengths
        self.history_lengths = history_lengths
        longest_position = int(lengths.argmax())
        steps = self.get_steps(longest_position)
        longest_series = dataset.series[longest_position]
        if longest_series.y is None:
            self.feedback = find_model_feedback(steps, model)
        else:
            self.feedback = find_target_feedback(steps, model, dataset, history_lengths)
            if requires_feedback and len(self.feedback.replayed) == 0:
                raise build_no_feedback_error()
            validation.check_row_wise_targets(estimator, longest_series.y.to_grid_values())
        self._is_direct = (
            longest_series.y is None and self.feedback.is_direct and not estimator.is_bare
        )
        if model is not None and steps.transformers:
            self._validate_series(model, steps)
        if len(self.feedback.pairs) > 1:
            path = self._make_path(steps, longest_series, 0)
            if isinstance(path, SupervisedPath):
                rows = model and self.get_model_rows(longest_position)
                path.check_target_order(rows, history_lengths[longest_position])

    def _validate_series(self, model: FittedModel, steps: Steps) -> None:
        """Raise if the steps hide a missing-value code or a missing timestamp from the model."""
        dataset = self.dataset
        replayed = self.feedback.replayed
        for position in () if steps.declaration.is_trusted else range(len(dataset.series)):
            self.get_steps(position)
        if np.isfinite(model.limits.innovation_limit):
            for position in find_series_with_codes(dataset.read_columns(replayed), dataset.offsets):
                rows = self.get_model_rows(position)
                X = dataset.series[position].X
                validation.check_codes_masked(steps, X, replayed, model, rows)
        for position, series in enumerate(
            () if isinstance(dataset, PanelDataset) else dataset.series
        ):
            if series.X.index.grid_rows is not None:
                validation.check_index_kept(
                    self.get_steps(position), series, model, self.get_model_rows(position),
                    get_training_rows(self.estimator.regressor).fingerprint,
                )  # fmt: skip

    @cached_property
    def joint_conversion(self) -> JointConversion | None:
        """The conversion that all series share, if there are several series and some steps."""
        if not self._is_direct or len(self.dataset.series) == 1:
            return None
        path = self._get_history_path(int(self.history_lengths.argmax()))
        assert isinstance(path, UnsupervisedPath)
        return JointConversion.from_path(path, self.dataset.read_columns(self.feedback.replayed))

    @property
    def runs_jointly(self) -> bool:
        """Whether all series run in one call of the model."""
        return self.estimator.is_bare or self.joint_conversion is not None

    @cached_property
    def model_rows(self) -> Floats:
        """``get_model_rows`` of all series, concatenated."""
        assert self.model is not None
        dataset = self.dataset
        columns = self.model.columns
        if self.estimator.is_bare:
            return build_dataset_rows(dataset, columns)
        if self._is_direct and isinstance(dataset, PanelDataset):
            features = read_features(Steps.from_estimator(self.estimator, dataset.tables.X))
            features = dataset.panel.expand_to_grid(features)
            return columns.build_rows(features, times=read_times(dataset, columns))
        return np.concatenate([self.get_model_rows(i) for i in range(len(dataset.series))])

    @cached_property
    def actual_values(self) -> Floats:
        """``get_actual_values`` of all series, concatenated."""
        dataset = self.dataset
        targets = dataset.targets
        values = dataset.read_columns(self.feedback.replayed) if targets is None else targets
        positions = find_series_with_codes(values, dataset.offsets)
        values = values.copy() if positions else values
        for position in positions:
            rows = slice(*dataset.offsets[position : position + 2])
            values[rows] = mask_negative_codes(values[rows])
        return values

    def get_steps(self, position: int) -> Steps:
        """Return the steps applied to a series. They are validated once, and then cached."""
        if position not in self._steps:
            X = self.dataset.series[position].X
            steps = Steps.from_estimator(self.estimator, X)
            self._steps[position] = steps
            if steps.transformers:
                validation.check_causal_steps(steps)
                validation.check_index_not_created(steps, X)
        return self._steps[position]

    def _make_path(
        self, steps: Steps, series: Series, first_origin: int
    ) -> SupervisedPath | UnsupervisedPath:
        """Return the implementation of the forecast for ``series``, with or without y."""
        feedback = self.feedback
        if series.y is not None:
            y = series.y.to_grid_values()
            return SupervisedPath(self.estimator, self.model, steps, series.X.index, y, feedback)
        assert self.model is not None
        return UnsupervisedPath(
            steps, series.X, self.model, feedback.replayed, feedback.is_direct, first_origin
        )

    def get_model_rows(self, position: int) -> Floats:
        """Return the (grid rows, model columns) input of a skseq model for a series."""
        if self.estimator.is_bare:
            return self.model_rows[slice(*self.dataset.offsets[position : position + 2])]
        if position not in self._rows:
            series = self.dataset.series[position]
            self._rows[position] = build_model_rows(
                self.estimator, self.model, self.get_steps(position), series
            )
        return self._rows[position]

    def get_actual_values(self, position: int) -> Floats:
        """Return the (grid rows, outputs) values that are predicted, with NaN for missing ones."""
        return self.actual_values[
            self.dataset.offsets[position] : self.dataset.offsets[position + 1]
        ]

    def read_horizon(self, exog: Data, n_steps: int) -> Horizon:
        """Return the rows after each series. ``exog`` may omit columns that no step reads."""
        dataset = self.dataset
        X = dataset.series[0].X
        names = X.container.column_names
        check_horizon(n_steps, len(dataset.series) * count_columns(X.data))
        columns = np.delete(np.arange(count_columns(X.data)), self.feedback.replayed)
        if isinstance(dataset, PanelDataset):
            return self._read_panel_horizon(dataset, exog, columns, n_steps)
        exogs = dataset.split_argument(exog, "exog")
        columns_by_series: list[Ints] = []
        for series_exog in exogs:
            exog_names = [] if series_exog is None else get_format(series_exog).column_names
            omitted = []
            if exog_names is not None and (names is not None or series_exog is None):
                dropped = self.feedback.dropped
                omitted = [j for j in dropped if names is None or names[j] not in exog_names]
            columns_by_series.append(np.setdiff1d(columns, omitted).astype(np.int64))
        return ListHorizon.from_exog(dataset, exogs, names, columns_by_series, n_steps)

    def _read_panel_horizon(
        self, dataset: PanelDataset, exog: Data, columns: Ints, n_steps: int
    ) -> Horizon:
        """Read a long ``exog``. The columns that it omits repeat the last row of each series."""
        panel = dataset.panel
        names = dataset.column_names or []
        columns = np.setdiff1d(
            columns, find_key_positions(dataset.tables.X.data, panel.layout.columns)
        )
        rows = read_exog_rows(exog, panel)
        dropped = self.feedback.dropped
        omitted = np.setdiff1d(find_omitted_columns(rows, names, columns), dropped)
        static = find_static_inputs(self.estimator, dataset, omitted)
        future = read_panel_exog(rows, panel, names, columns, np.append(dropped, static), n_steps)
        return PanelHorizon(dataset, future)

    def _extend_series(
        self, horizon: Horizon, position: int
    ) -> tuple[Series, Steps, Floats | None]:
        """Return a series followed by its future rows, the steps on it, and the model's rows."""
        self.get_steps(position)  # validates the steps on the history
        series = self.dataset.series[position]
        extended = Series(append_future(series.X, *horizon.select_series(position)), series.y)
        steps = Steps.from_estimator(self.estimator, extended.X)
        rows = self.model and build_model_rows(self.estimator, self.model, steps, extended)
        return extended, steps, rows

    def _build_future_rows(self, horizon: Horizon, columns: ColumnRoles) -> Floats:
        """Return the future rows of a joint run, in which the replayed columns are NaN."""
        dataset = self.dataset
        if self.estimator.is_bare:
            features = horizon.to_float_rows(dataset.values.shape[1], dataset.column_names)
        elif len(columns.exogenous) == 0:
            features = np.empty((horizon.offsets[-1], columns.feature_count))
        elif isinstance(horizon, PanelHorizon):
            features = transform_panel_future(self.estimator, horizon)
        else:
            parts = [
                np.asarray(self._extend_series(horizon, position)[2])[series.row_count :]
                for position, series in enumerate(dataset.series)
            ]
            features = np.concatenate(parts)[:, : columns.feature_count]
        features[:, columns.replayed] = np.nan
        return columns.build_rows(features, times=read_times(dataset, columns, horizon.offsets))

    def run_jointly(self, horizon: Horizon) -> tuple[Floats, Histories]:
        """Return ``forecast_series``, in the units of the model. It needs ``runs_jointly``."""
        model = self._get_joint_model()
        future_rows = self._build_future_rows(horizon, model.columns)
        offsets = self.dataset.offsets
        return model.forecast_series(self.model_rows, offsets, future_rows, horizon.offsets)

    def _get_joint_model(self) -> FittedModel:
        assert self.model is not None
        conversion = self.joint_conversion
        return self.model if conversion is None else conversion.bound_model(self.model)

    def _decode_joint_forecasts(self, values: Floats) -> Floats:
        conversion = self.joint_conversion
        return values if conversion is None else conversion.decode_forecasts(values)

    def forecast_ahead(self, horizon: Horizon) -> Floats:
        """Return the (future rows, outputs) forecasts past the end of each series."""
        if self.runs_jointly:
            return self._decode_joint_forecasts(self.run_jointly(horizon)[0])
        forecasts = []
        for position, series in enumerate(self.dataset.series):
            extended, steps, rows = self._extend_series(horizon, position)
            path = self._make_path(steps, extended, series.row_count)
            origins = np.array([series.row_count])
            n_steps = extended.row_count - series.row_count
            forecasts.append(path.forecast_from_origins(rows, origins, n_steps)[0])
        return np.concatenate(forecasts)

    def forecast_jointly(self, origins: Ints, n_steps: int) -> Floats:
        """Return (origins, n_steps, outputs) forecasts from rows of the concatenated series."""
        model = self._get_joint_model()
        values = model.forecast_from_origins(
            self.model_rows, origins, n_steps, self.dataset.offsets
        )
        return self._decode_joint_forecasts(values)

    def continue_after(self, rows: Floats) -> None:
        """Start each series from the state after ``rows`` (rows, model columns), in model units."""
        self.model = self.model and self.model.replace_initial_state(rows)

    def forecast_from_origins(self, position: int, origins: Ints, n_steps: int) -> Floats:
        """Return (origins, n_steps, outputs) forecasts within a series."""
        check_horizon(n_steps, len(origins) * len(self.feedback.replayed))
        rows = self.model and self.get_model_rows(position)
        if self.model is not None and rows is not None and self.estimator.is_bare:
            return self.model.forecast_from_origins(rows, origins, n_steps)
        path = self._make_path(self.get_steps(position), self.dataset.series[position], origins[0])
        return path.forecast_from_origins(rows, origins, n_steps)

    def predict_with_replacements(self, position: int, replacements: Floats) -> Floats:
        """Return one-step predictions along a series in which some predicted values are replaced.

        Both arrays are (grid rows, outputs), in raw units. A replacement of NaN changes nothing,
        and the prediction of the first row is NaN.
        """
        series = replace_predicted_values(
            self.dataset.series[position], self.feedback, replacements
        )
        steps = Steps.from_estimator(self.estimator, series.X)
        predictions = np.full(replacements.shape, np.nan)
        if len(origins := np.arange(1, len(predictions))):
            path = self._make_path(steps, series, len(predictions))
            predictions[1:] = path.forecast_from_origins(
                build_model_rows(self.estimator, self.model, steps, series), origins, 1
            )[:, 0]
        return predictions

    def _get_history_path(self, position: int) -> SupervisedPath | UnsupervisedPath:
        """Return the path of a series from its first origin, which is cached."""
        if position not in self._paths:
            series = self.dataset.series[position]
            first_origin = max(int(self.history_lengths[position]), 1)
            self._paths[position] = self._make_path(self.get_steps(position), series, first_origin)
        return self._paths[position]

    def get_conversion(self, position: int) -> UnitConversion | None:
        """Return the conversion of the predicted columns by the steps that map them one to one."""
        return self._get_history_path(position).conversion

    def runs_directly(self, position: int) -> bool:
        """Return whether the model feeds back its own outputs, in the units of that conversion."""
        path = self._get_history_path(position)
        return path.is_outer_only if isinstance(path, UnsupervisedPath) else self.feedback.is_direct

    def get_lower_bounds(self, position: int, origins: Ints) -> Floats:
        """Return the (origins, outputs) lower bounds on the forecasts, in raw units."""
        return self._get_history_path(position).get_lower_bounds(origins)
