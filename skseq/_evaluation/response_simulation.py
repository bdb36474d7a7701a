"""Run a fitted estimator on a series in which one cell of X is replaced."""

from typing import NamedTuple

import numpy as np

from .._data.containers import get_column, replace_columns, to_two_dimensions
from .._data.conversion import to_float_array
from .._data.dataset import Dataset, Table
from .._model.fitted_model import FittedModel
from .._pipeline import validation
from .._pipeline.forecaster import PipelineForecaster, build_model_rows
from .._pipeline.steps import Steps
from .._pipeline.supervised import SupervisedPath
from .._pipeline.units import IDENTITY, UnitConversion, get_positive_values
from .._pipeline.unsupervised import UnsupervisedPath
from .._pipeline.unwrapping import UnwrappedEstimator
from .._regressors.base import get_causal_model
from .._typing import Floats, Ints


class Replacement(NamedTuple):
    """Independent experiments on a series. Each copies the cell of a source row to its origin."""

    position: int  # of the series in the dataset
    column: int  # of the raw X
    origins: Ints  # increasing grid rows
    sources: Ints  # a grid row for each origin


def _replace_cells(X: Table, column: int, rows: Ints, sources: Ints) -> Table:
    """Return X with the cells of the grid rows ``sources`` in ``rows``, in the column's dtype."""
    table = to_two_dimensions(X.data)
    order = np.arange(X.index.given_count)
    order[X.index.count_given_before(rows)] = X.index.count_given_before(sources)
    return X._replace(data=replace_columns(table, [column], [get_column(table, column)[order]]))


class ResponseSimulator:
    """Computes the outputs from a replaced cell onward, with any predictions fed back.

    Parameters
    ----------
    estimator : UnwrappedEstimator
        The estimator.
    dataset : Dataset
        The series, in their raw columns.

    Attributes
    ----------
    steps : Steps
        The steps, applied to the longest series.
    replayed : ndarray of int
        The raw columns that are fed back; empty for an open-loop model.
    is_supervised : bool
        Whether the fit had a y.
    is_direct : bool
        Whether the model continues from its state at each origin, in transformed units. Otherwise
        each origin needs a pass over the whole series.
    """

    def __init__(self, estimator: UnwrappedEstimator, dataset: Dataset) -> None:
        self._estimator = estimator
        self._dataset = dataset
        self._model = model = get_causal_model(estimator.regressor) if estimator.is_native else None
        longest = dataset.series[int(np.diff(dataset.offsets).argmax())]
        validation.check_series_kept_apart(estimator, dataset)
        self.steps = steps = Steps.from_estimator(estimator, longest.X)
        self.is_supervised = model is None or model.columns.is_supervised
        self.is_direct = model is not None and steps.declaration.is_row_wise
        self.replayed: Ints = np.empty(0, np.int64)
        self._forecaster: PipelineForecaster | None = None  # stays None for an open-loop model
        if model and self.is_direct and len(model.columns.replayed) == 0 and longest.y is None:
            return  # an open-loop model does not read y
        forecaster = PipelineForecaster(estimator, dataset, requires_feedback=False)
        self.replayed = forecaster.feedback.replayed
        if len(self.replayed):
            self._forecaster = forecaster
            has_conversion = self.is_supervised or steps.declaration.is_one_to_one(self.replayed)
            self.is_direct = estimator.is_bare or (forecaster.feedback.is_direct and has_conversion)

    def simulate_outputs(self, replacement: Replacement, n_steps: int) -> Floats:
        """Return the (origins, n_steps, outputs) raw outputs, from the row of each origin on.

        Without y, a replaced value of a replayed column is an observation, and the forecast starts
        in the next row. Lag 0 then holds that value, and 0 for the other outputs.
        """
        position, column, origins, sources = replacement
        is_observation = not self.is_supervised and column in self.replayed
        if self.is_direct:
            outputs = self._continue_from_states(replacement, n_steps, is_observation)
        else:
            run_series = self._forecast_series if self._forecaster else self._predict_series
            outputs = np.array(
                [
                    run_series(Replacement(position, column, origins[[i]], sources[[i]]), n_steps)
                    for i in range(len(origins))
                ]
            )
        if is_observation:
            values = self._dataset.series[position].X.to_grid_values(self.replayed)
            is_replaced = self.replayed == column
            outputs[:, 0] = np.where(is_replaced, values[sources], 0.0)
        return outputs

    def _replace_input(self, replacement: Replacement) -> tuple[Table, Steps]:
        """Return X with the cells of all origins replaced, and the steps applied to it."""
        position, column, origins, sources = replacement
        X = _replace_cells(self._dataset.series[position].X, column, origins, sources)
        return X, Steps.from_estimator(self._estimator, X)

    def _build_rows(self, position: int, X: Table, steps: Steps) -> Floats:
        """Return the (grid rows, model columns) input of the model for a variant of a series."""
        series = self._dataset.series[position]._replace(X=X)
        return build_model_rows(self._estimator, self._model, steps, series)

    def _get_bounded_model(self, position: int) -> tuple[FittedModel, UnitConversion, Floats]:
        """Return the model with the bounds of a forecast, its units, and the raw lower bounds."""
        estimator = self._estimator
        model = self._model
        assert model is not None
        if self._forecaster is None or estimator.is_bare:
            conversion = UnitConversion(estimator.encode_targets, estimator.decode_targets)
            return model, IDENTITY if estimator.is_bare else conversion, np.array(-np.inf)
        conversion = self._forecaster.get_conversion(position) or IDENTITY
        end = np.array([self._dataset.series[position].row_count])
        lower_bounds = self._forecaster.get_lower_bounds(position, end)[0]
        positive_values = get_positive_values(self._forecaster.get_actual_values(position))
        encoded = conversion.encode_lower_bounds(lower_bounds, positive_values)
        if len(encoded) != model.columns.output_count:
            encoded = np.full(model.columns.output_count, -np.inf)
        return model.replace_lower_bounds(encoded), conversion, lower_bounds

    def _continue_from_states(
        self, replacement: Replacement, n_steps: int, is_observation: bool
    ) -> Floats:
        """Simulate all origins in one pass over the series, as row-wise steps allow."""
        position, _, origins, _ = replacement
        model, conversion, lower_bounds = self._get_bounded_model(position)
        if self._forecaster is None:
            X = self._dataset.series[position].X
            rows = self._build_rows(position, X, Steps.from_estimator(self._estimator, X))
        else:
            rows = self._forecaster.get_model_rows(position)
        windows = rows[origins[:, None] + np.arange(n_steps)]
        windows[:, 0] = self._build_rows(position, *self._replace_input(replacement))[origins]
        # NaN makes the model feed back its own output, as in a forecast.
        windows[:, 1:, model.columns.replayed] = np.nan
        if not is_observation:
            windows[:, :, model.columns.mapping.target_columns] = np.nan
        outputs = []
        offsets = np.array([0, n_steps])
        for start, origin, window in zip(np.append(0, origins), origins, windows, strict=False):
            model = model.replace_initial_state(rows[start:origin])
            run_model = model.replay_series if self._forecaster else model.predict
            outputs.append(run_model(window, offsets))
        values = np.concatenate(outputs)
        decoded = np.maximum(conversion.decode_values(values), lower_bounds)
        return decoded.reshape(len(origins), n_steps, -1)

    def _predict_series(self, replacement: Replacement, n_steps: int) -> Floats:
        """Return the (n_steps, outputs) predictions of an open-loop model, for one origin."""
        X, steps = self._replace_input(replacement)
        origin = replacement.origins[0]
        if self._model is not None:
            rows = self._build_rows(replacement.position, X, steps)[: origin + n_steps]
            outputs = self._model.predict(rows, np.array([0, len(rows)]))
        else:
            outputs = steps.stages[-1]
            if not steps.includes_regressor:
                outputs = self._estimator.regressor.predict(outputs)
            outputs = X.index.expand_to_grid(to_float_array(outputs, "the prediction"))
        return self._estimator.decode_targets(outputs[origin : origin + n_steps])

    def _forecast_series(self, replacement: Replacement, n_steps: int) -> Floats:
        """Return the (n_steps, outputs) forecast through the steps, for one origin."""
        assert self._forecaster is not None
        position, column, origins, sources = replacement
        model = self._model
        feedback = self._forecaster.feedback
        series = self._dataset.series[position]
        X, steps = self._replace_input(replacement)
        rows = model and self._build_rows(position, X, steps)
        if series.y is not None:
            y = series.y.to_grid_values().copy()
            if column in feedback.pairs:  # the first step reads this column from the previous y
                output, match = feedback.pairs[column]
                value = series.X.to_grid_values(np.array([column]))[sources, 0]
                y[origins - 1, output] = (value - match.offset) / match.slope
            path = SupervisedPath(self._estimator, model, steps, X.index, y, feedback)
            return path.forecast_from_origins(rows, origins, n_steps)[0]
        assert model is not None
        first_lag = int(column in self.replayed)
        origins = origins + first_lag
        outputs = np.zeros((n_steps, len(self.replayed)))
        if first_lag < n_steps:
            outputs[first_lag:] = UnsupervisedPath(
                steps, X, model, self.replayed, feedback.is_direct, origins[0]
            ).forecast_from_origins(rows, origins, n_steps - first_lag)[0]
        return outputs
