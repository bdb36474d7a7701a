"""Forecast a model that was fitted with y, possibly through a target transformer."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._data.conversion import to_float_array
from .._data.index import SeriesIndex
from .._model.fitted_model import FittedModel
from .._typing import Data, Floats, Ints
from .feedback import Feedback
from .recursion import forecast_targets
from .steps import Steps
from .units import UnitConversion, find_lower_bounds, get_positive_values
from .unwrapping import UnwrappedEstimator
from .windows import History

_ORDER_CHECK_COUNT = 16  # the origins that check_target_order uses; it needs at least half of them
_PERMUTATION_ERROR_RATIO = 4  # y is permuted if another order divides the squared error by this


class SupervisedPath:
    """The forecast of y along one series.

    Parameters
    ----------
    estimator : UnwrappedEstimator
        The estimator.
    model : FittedModel or None
        Its model, if it ends in a skseq regressor.
    steps : Steps
        Its steps, on the series.
    index : SeriesIndex
        The rows of the series.
    y : ndarray of shape (rows, outputs)
        Its targets on the grid.
    feedback : Feedback
        The raw columns that hold the previous y.
    """

    def __init__(
        self,
        estimator: UnwrappedEstimator,
        model: FittedModel | None,
        steps: Steps,
        index: SeriesIndex,
        y: Floats,
        feedback: Feedback,
    ) -> None:
        self._estimator = estimator
        self._model = model
        self._steps = steps
        self._index = index
        self._y = y
        self._feedback = feedback
        self.conversion = UnitConversion(estimator.encode_targets, estimator.decode_targets)

    def get_lower_bounds(self, origins: Ints) -> Floats:
        """Return the (origins, outputs) lower bounds in raw units."""
        if self._model is None or self._model.limits.non_negative is False:
            return np.full((len(origins), self._y.shape[1]), -np.inf)
        limits = self._model.limits
        minimum = limits.minimum
        if self._estimator.target_transformers:
            minimum = self.conversion.find_raw_minimum(limits)
        return find_lower_bounds(limits, minimum, self._y, origins)

    def _convert_to_targets(self, outputs: Data) -> Floats:
        """Convert the output of a skseq model, or else that of the steps, to y."""
        if self._model is None:
            if not self._steps.includes_regressor:
                outputs = self._estimator.regressor.predict(outputs)
            outputs = to_float_array(outputs, "the prediction")
        return self._estimator.decode_targets(outputs)

    def forecast_from_origins(self, rows: Floats | None, origins: Ints, n_steps: int) -> Floats:
        """Return (origins, n_steps, outputs) forecasts in raw units.

        ``rows`` is the (grid rows, model columns) input of a skseq model, or None without one.
        """
        model = self._model
        if model is None or not self._estimator.target_transformers:
            return self._forecast_with_model(model, rows, origins, n_steps)
        lower_bounds = self.get_lower_bounds(origins)
        positive_values = get_positive_values(self._y[: origins[0]])
        encoded_lower_bounds = self.conversion.encode_lower_bounds(lower_bounds[0], positive_values)
        if len(encoded_lower_bounds) != model.columns.output_count:
            encoded_lower_bounds = np.full(model.columns.output_count, -np.inf)
        forecasts = self._forecast_with_model(
            model.replace_lower_bounds(encoded_lower_bounds), rows, origins, n_steps
        )
        return np.maximum(forecasts, lower_bounds[:, None])

    def _forecast_with_model(
        self, model: FittedModel | None, rows: Floats | None, origins: Ints, n_steps: int
    ) -> Floats:
        feedback = self._feedback
        if feedback.is_direct and model is not None and rows is not None:
            return self._convert_to_targets(model.forecast_from_origins(rows, origins, n_steps))
        outputs, matches = zip(
            *(feedback.pairs[j] for j in feedback.replayed.tolist()), strict=True
        )
        coefficients, intercepts = np.array([(match.slope, match.offset) for match in matches]).T
        return forecast_targets(
            History(self._steps, self._index, feedback.replayed),
            model,
            rows,
            self._convert_to_targets,
            lambda targets: targets[:, outputs] * coefficients + intercepts,
            self._y[origins - 1],
            origins,
            n_steps,
        )

    def check_target_order(self, rows: Floats | None, history_length: int) -> None:
        """Raise if the columns of y are permuted, where the regressor does not know their names."""
        _, dependencies, _, _, pairs = self._feedback
        if self._model is not None and dependencies.shape[1]:
            outputs = self._model.columns.replayed_outputs
            is_permuted = any(
                dependencies[column].any() and output not in outputs[dependencies[column]]
                for column, (output, _) in pairs.items()
            )
        else:  # compare each output's one-step forecasts with each column
            y = self._y[:history_length]
            origins = (
                np.flatnonzero(~np.isnan(y[1:] + y[:-1]).any(axis=1))[-_ORDER_CHECK_COUNT:] + 1
            )
            if len(origins) < _ORDER_CHECK_COUNT // 2:
                return
            errors = self.forecast_from_origins(rows, origins, 1)[:, 0, :, None] - y[origins, None]
            costs = np.mean(errors**2, axis=0)
            is_permuted = _PERMUTATION_ERROR_RATIO * costs[
                linear_sum_assignment(costs)
            ].sum() < np.trace(costs)
        if is_permuted:
            raise ValueError("The columns of y must be in the order that they had in the fit.")
