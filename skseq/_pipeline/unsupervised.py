"""Forecast a model that was fitted without y, by inverting the Pipeline steps."""

from typing import Any

import numpy as np

from .._data.dataset import Table
from .._model.fitted_model import FittedModel
from .._typing import Floats, Ints
from .inversion import Inverter
from .recursion import forecast_series
from .steps import Steps, read_columns
from .units import UnitConversion, find_lower_bounds, get_positive_values
from .windows import History


class UnsupervisedPath:
    """The forecast of the replayed columns of one series.

    The leading steps that only change the units of those columns, row by row, are the *outer*
    steps. The forecast runs in their output units, through the *inner* steps that follow, and is
    converted back once at the end. If the model runs directly, every step is an outer step.

    Parameters
    ----------
    steps : Steps
        All the steps.
    X : Table
        Their input.
    model : FittedModel
        The model after them.
    replayed : ndarray of int
        The raw columns that are fed back.
    is_direct : bool
        Whether the model runs directly.
    first_origin : int
        The first row that is forecast; no later value is used.
    """

    def __init__(
        self,
        steps: Steps,
        X: Table,
        model: FittedModel,
        replayed: Ints,
        is_direct: bool,
        first_origin: int,
    ) -> None:
        self._X = X
        self._model = model
        self._replayed = replayed
        self._values = X.to_grid_values(replayed)
        self._history_length = int(X.index.count_given_before(first_origin))
        self._positive_values = get_positive_values(self._values[:first_origin])
        self._feature_scales = np.abs(model.columns.mapping.scale[model.columns.replayed])

        outer_step_count = 0
        columns = replayed
        for declaration in steps.declarations:
            is_outer = declaration.is_row_wise and declaration.is_one_to_one(columns)
            if not (is_direct or is_outer):
                break
            columns = declaration.find_outputs(columns)
            outer_step_count += 1
        outer = steps.select_range(0, outer_step_count)
        self._inner = steps.select_range(outer_step_count)
        self.is_outer_only = outer_step_count == len(steps.transformers)
        self._inner_replayed = columns
        scales = self._feature_scales if self.is_outer_only else None
        self._inverter = Inverter(outer, replayed, columns, scales, self._history_length)
        self._inverter.check_injective(self._inverter.evaluate_rows)
        self.has_explicit_inverse = self._inverter.root_step_count == 0
        self.conversion = None
        if outer.declaration.is_one_to_one(replayed):
            permutation = outer.declaration.dependencies[np.ix_(replayed, columns)]
            self.conversion = UnitConversion.from_inverter(self._inverter, permutation)

    def _is_inner_identity(self) -> bool:
        """Return whether the model's replayed features are the inner steps' input, unchanged."""
        inner = self._inner
        rows = slice(self._history_length)
        inputs = read_columns(inner.stages[0], self._inner_replayed)[rows]
        outputs = read_columns(inner.stages[-1], self._model.columns.replayed)[rows]
        return np.array_equal(inputs, outputs, equal_nan=True)

    def _find_training_minimum(self) -> Floats:
        """Return the raw training minimum of each column, or 0 if it cannot be recovered."""
        limits = self._model.limits
        is_known = self.conversion and (self.is_outer_only or self._is_inner_identity())
        if limits.non_negative == "auto" and self.conversion and is_known:
            return self.conversion.find_raw_minimum(limits)
        return np.zeros(len(self._replayed))

    def get_lower_bounds(self, origins: Ints) -> Floats:
        """Return the (origins, replayed) lower bounds in raw units.

        If the raw training minimum cannot be recovered, the minimum before each origin is used.
        """
        minimum = self._find_training_minimum()
        return find_lower_bounds(self._model.limits, minimum, self._values, origins)

    def find_constant_bounds(self, values: Floats) -> Floats | None:
        """Return the (replayed,) raw lower bounds, or None if some ``values`` may disable one."""
        minimum = self._find_training_minimum()
        bounds = self._model.limits.get_lower_bounds(minimum)
        widest = self._model.limits.get_lower_bounds(np.fmin(minimum, np.fmin.reduce(values)))
        return bounds if np.array_equal(bounds, widest) else None

    def encode_lower_bounds(self, lower_bounds: Floats) -> Floats:
        """Convert (..., replayed) raw lower bounds to the units after the outer steps."""
        if self.conversion is None:
            return np.full((*lower_bounds.shape[:-1], len(self._inner_replayed)), -np.inf)
        return self.conversion.encode_lower_bounds(lower_bounds, self._positive_values)

    def forecast_from_origins(self, rows: Any, origins: Ints, n_steps: int) -> Floats:
        """Return (origins, n_steps, replayed) forecasts in raw units.

        ``rows`` is the (grid rows, model columns) input of the model.
        """
        lower_bounds = self.get_lower_bounds(origins)
        inner_lower_bounds = self.encode_lower_bounds(lower_bounds)
        model = self._model
        if self.is_outer_only:
            model = model.replace_lower_bounds(inner_lower_bounds[0])
            values = model.forecast_from_origins(rows, origins, n_steps)
        else:
            features = model.columns.replayed
            model = model.replace_lower_bounds(np.full(len(features), -np.inf))
            history = History(self._inner, self._X.index, self._inner_replayed)
            inverter = Inverter(
                self._inner,
                self._inner_replayed,
                features,
                self._feature_scales,
                self._history_length,
            )
            values = forecast_series(
                history, model, rows, inverter, inner_lower_bounds, origins, n_steps
            )
        return self.decode_forecasts(values, lower_bounds[:, None])

    def decode_forecasts(self, values: Floats, lower_bounds: Floats) -> Floats:
        """Invert the outer steps on (..., columns) values, and apply the raw ``lower_bounds``."""
        return np.maximum(self._inverter.invert_rows(values, lower_bounds == 0), lower_bounds)
