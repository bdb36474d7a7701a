"""The recursive loop: each forecast value goes back through the steps."""

import warnings
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .._arrays import find_differences, forward_fill
from .._data.conversion import check_finite
from .._model.fitted_model import FittedModel
from .._typing import Data, Floats, Ints
from .inversion import Inverter, build_inversion_error
from .steps import StepError, read_columns
from .windows import AffineWindows, History, Windows

_SLOW_TRANSFORM_COUNT = 20_000  # about a minute


def _iterate_batches(
    history: History, model: FittedModel | None, rows: Floats | None, origins: Ints, n_steps: int
) -> Iterator[tuple[Ints, int | None, Floats]]:
    """Yield the positions of some origins, their lookback, and the model's state at each."""
    if history.declaration.lookback is None and len(origins) * n_steps > _SLOW_TRANSFORM_COUNT:
        warnings.warn(
            f"The whole history is transformed at each of {len(origins) * n_steps:,} steps, which "
            f"is slow. Set skseq_lookback on {history.steps.label}, or use fewer origins.",
            stacklevel=2,
        )
    batches: Iterable[tuple[slice, Floats]] = [(slice(0, None), np.empty((len(origins), 0)))]
    if model is not None and rows is not None:
        batches = model.iterate_origin_states(rows, origins)
    for batch, states in batches:
        for positions, lookback in history.split_origins(origins[batch]):
            yield batch.start + positions, lookback, states[positions]


def _advance_states(model: FittedModel, states: Floats, features: Floats, times: Floats) -> Floats:
    check_finite(features, None, "The transformed X")
    return model.advance_states(states, features, times)


def forecast_targets(
    history: History,
    model: FittedModel | None,
    rows: Floats | None,
    predict: Callable[[Data], Floats],
    convert_to_inputs: Callable[[Floats], Floats],
    last_targets: Floats,
    origins: Ints,
    n_steps: int,
) -> Floats:
    """Forecast y, putting each value into the raw columns of the next row.

    Parameters
    ----------
    history : History
        The raw columns and the steps.
    model, rows : FittedModel and ndarray, or None
        A skseq model, and the rows that it reads along the history.
    predict : callable
        Converts the output of that model, or without one the features, to y.
    convert_to_inputs : callable
        Converts y to the replayed raw columns.
    last_targets : ndarray of shape (origins, outputs)
        The y before each origin.
    origins : ndarray of int
        Rows of the grid, in increasing order.
    n_steps : int
        The horizon.

    Returns
    -------
    ndarray of shape (origins, n_steps, outputs)
        The forecasts.
    """
    forecasts = np.empty((len(origins), n_steps, last_targets.shape[1]))
    for positions, lookback, states in _iterate_batches(history, model, rows, origins, n_steps):
        targets = last_targets[positions]
        # A filter's response to NaN is not linear: it forward fills.
        is_filter = model is not None and lookback and not np.isnan(targets).any()
        windows: Windows | AffineWindows
        if is_filter and (response := history.impulse_response) is not None:
            windows = AffineWindows(history, origins[positions], response, n_steps)
        else:
            windows = Windows(history, origins[positions], lookback, n_steps)
        for step in range(n_steps):
            windows.move_to(step)
            outputs = windows.transform_values(convert_to_inputs(targets))
            if model is not None and rows is not None:
                times = rows[origins[positions] + step, -1]
                outputs = _advance_states(model, states, read_columns(outputs), times)
            forecasts[positions, step] = targets = predict(outputs)
    return forecasts


class _SeriesStepper:
    """Solves for the raw values of one step of a forecast without y."""

    def __init__(self, history: History, model: FittedModel, inverter: Inverter) -> None:
        self._history = history
        self._model = model
        self._inverter = inverter
        self._exogenous = model.columns.exogenous

    def _check_exogenous(self, expected: Floats, actual: Floats) -> None:
        columns = self._exogenous
        is_changed = find_differences(expected[:, columns], actual[:, columns]).any(axis=0)
        if is_changed.any():
            raise StepError(
                f"The step {self._history.steps.label} computes the exogenous feature "
                f"{columns[is_changed.argmax()]} from the very value that the model predicts, as a "
                "rolling window without shift(1), a wavelet transform or KNNImputer does. Shift "
                'that feature by one row, leave replayed="auto", or fit with y.'
            )

    def check_steps(self, origin: int, lookback: int | None) -> None:
        """Try the extremes of the history in the first predicted row."""
        windows = Windows(self._history, np.array([origin]), lookback, 1)
        windows.move_to(0)
        low, high = (self._inverter.get_quantiles(fraction)[None] for fraction in (0.0, 1.0))
        high = np.where(high > low, high, high + 0.01 * np.abs(high) + 0.01 * (high == 0))
        self._check_exogenous(*(read_columns(windows.transform_values(x)) for x in (low, high)))
        self._inverter.check_injective(windows.transform_values)

    def forecast_affine(
        self,
        windows: AffineWindows,
        response: Floats,
        states: Floats,
        start: Floats,
        lower_bounds: Floats,
        times: Floats,
    ) -> None:
        """Fill ``windows.forecasts``, by linear least squares."""
        inverter = self._inverter
        jacobian = response[0][:, inverter.features] / inverter.feature_scales
        norms = np.maximum(np.linalg.norm(jacobian, axis=1), 1e-300)
        if np.linalg.matrix_rank(jacobian / norms[:, None], tol=1e-7) < len(jacobian):
            raise build_inversion_error(self._history.steps, "several raw values give one output")
        gain = np.linalg.pinv(jacobian / norms[:, None]) / norms / inverter.feature_scales[:, None]
        for step in range(windows.forecasts.shape[1]):
            windows.move_to(step)
            features = windows.transform_values(start)
            predicted = _advance_states(self._model, states, features, times[:, step])
            values = start + (predicted - features[:, inverter.features]) @ gain
            features = windows.transform_values(np.maximum(values, lower_bounds))
            self._model.replace_last_rows(states, features)

    def forecast_by_inversion(
        self, windows: Windows, states: Floats, start: Floats, lower_bounds: Floats, times: Floats
    ) -> None:
        """Fill ``windows.forecasts``."""
        inverter = self._inverter

        def transform_values(values: Floats, stop: int | None) -> Data:
            outputs = windows.transform_values(values, stop)
            if stop is None and len(self._exogenous):
                self._check_exogenous(features, read_columns(outputs))
            return outputs

        for step in range(windows.forecasts.shape[1]):
            windows.move_to(step)
            features = read_columns(windows.transform_values(start)).copy()
            predicted = _advance_states(self._model, states, features, times[:, step])
            roots = inverter.invert_features(transform_values, predicted, start, lower_bounds == 0)
            start = np.maximum(roots, lower_bounds)
            # The model feeds back its own output, unless the raw values cannot reproduce it.
            is_inexact = (start == lower_bounds).any(axis=1) | inverter.is_overdetermined
            if is_inexact.any() or not inverter.finds_root_of_all_steps:
                features = read_columns(transform_values(start, None)).copy()
            features[np.ix_(~is_inexact, inverter.features)] = np.nan
            windows.forecasts[:, step] = start
            self._model.replace_last_rows(states, features)


def forecast_series(
    history: History,
    model: FittedModel,
    rows: Floats,
    inverter: Inverter,
    lower_bounds: Floats,
    origins: Ints,
    n_steps: int,
) -> Floats:
    """Forecast the replayed columns, by finding the raw values that give each predicted row.

    ``rows`` are those that the model reads along the history. ``lower_bounds`` has the shape
    (origins, replayed), and the result (origins, n_steps, replayed).
    """
    stepper = _SeriesStepper(history, model, inverter)
    response = history.impulse_response
    if response is None or len(model.columns.exogenous):
        stepper.check_steps(origins[0], next(history.split_origins(origins[:1]))[1])
    starts = forward_fill(history.values[: origins[-1]])[origins - 1]
    starts = np.where(np.isnan(starts), inverter.get_quantiles(0.5), starts)
    forecasts = np.empty((len(origins), n_steps, len(history.replayed)))
    for positions, lookback, states in _iterate_batches(history, model, rows, origins, n_steps):
        windows: Windows | AffineWindows
        times = rows[origins[positions, None] + np.arange(n_steps), -1]  # if the model reads any
        arguments = states, starts[positions], lower_bounds[positions], times
        if response is not None:
            windows = AffineWindows(history, origins[positions], response, n_steps)
            stepper.forecast_affine(windows, response, *arguments)
        else:
            windows = Windows(history, origins[positions], lookback, n_steps)
            stepper.forecast_by_inversion(windows, *arguments)
        forecasts[positions] = windows.forecasts
    return forecasts
