"""Datasets and error metrics common to the benchmarks."""

import copy
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular, toeplitz

from skseq._fitted import set_fitted_attributes
from skseq._regressors.base import get_causal_model
from skseq.datasets import make_mackey_glass


class RealSeries(NamedTuple):
    name: str
    n_rows: int
    n_train: int
    n_steps: int
    reference_error: float  # of the best peer in an independent, earlier run

    def load_values(self, data_directory):
        column = pd.read_csv(data_directory / f"{self.name}.csv").iloc[:, -1]
        return column.astype(float).interpolate().to_numpy()[: self.n_rows]

    def compute_error(self, forecast_batch, values):
        """Return the mean squared forecast error, divided by the variance of the test rows."""
        contexts, actual = make_windows(values, self.n_train, 200, self.n_steps)
        residuals = forecast_batch(contexts, self.n_steps) - actual
        return np.mean(residuals**2) / values[self.n_train :].var()


REAL_SERIES = [
    RealSeries("santafe_laser", 3000, 1000, 10, 0.0729),
    RealSeries("sunspots_monthly", 2820, 2000, 12, 0.218),
    RealSeries("co2_weekly", 2284, 1600, 13, 0.00943),
    RealSeries("melbourne_temperature", 3652, 2500, 7, 0.452),
    RealSeries("eunite_load", 4000, 3000, 24, 0.54),
    RealSeries("ecg_mitbih_208", 4000, 3000, 10, 0.213),
    RealSeries("santafe_b_breathing", 3000, 2000, 5, 0.78),
    RealSeries("nile_minima", 663, 460, 5, 0.952),
    RealSeries("ethernet_traffic", 4000, 2800, 5, 0.835),
    RealSeries("video_vbr", 1000, 700, 5, 0.466),
    RealSeries("nh_temperature", 1632, 1140, 5, 0.871),
    RealSeries("campito_tree_rings", 4000, 2800, 5, 0.75),
    RealSeries("glacial_varves", 634, 440, 5, 0.656),
    RealSeries("dji_volatility", 4000, 2500, 5, 0.895),
]
LONG_MEMORY_SLICE = slice(7, None)


def make_windows(values, first_origin, context_length, n_steps, stride=1):
    """Return the context window and the next ``n_steps`` values at each origin."""
    origins = np.arange(first_origin, len(values) - n_steps + 1, stride)[:, None]
    return values[origins + np.arange(-context_length, 0)], values[origins + np.arange(n_steps)]


def make_batch_forecaster(model):
    """Wrap a fitted skseq regressor as the peers' ``forecast_batch(contexts, n_steps)``."""
    return lambda contexts, n_steps: model.forecast(contexts[..., None], n_steps=n_steps)[..., 0]


def make_mackey_glass_split(seed):
    """Return 200 training values, and the next 200 as test values."""
    return np.split(make_mackey_glass(400, random_state=seed)[:, 0], 2)


def make_noisy_mackey_glass(n_rows):
    series = make_mackey_glass(n_rows, random_state=0)[:, 0]
    return series + 0.05 * np.random.default_rng(0).normal(size=n_rows)


def compute_forecast_error(forecast_batch, values, context_length=10, n_steps=10, noise_std=0.0):
    """Return the mean squared error over all origins, with Gaussian noise on the contexts."""
    contexts, actual = make_windows(values, context_length, context_length, n_steps)
    contexts = contexts + noise_std * np.random.default_rng(0).standard_normal(contexts.shape)
    return np.mean((forecast_batch(contexts, n_steps) - actual) ** 2)


def compute_optimal_residuals(values, hurst, n_steps=1):
    """Return the residuals of the optimal predictor of fractionally differenced noise."""
    lags = np.arange(1, len(values))
    d = hurst - 0.5
    lower = cholesky(toeplitz(np.append(1, np.cumprod((lags - 1 + d) / (lags - d)))), lower=True)
    innovations = solve_triangular(lower, values, lower=True)
    return np.triu(lower, 1 - n_steps) @ innovations


def time_call(function, n_repeats=1):
    """Return the result of ``function()``, and its minimum duration in seconds."""
    durations = []
    for _ in range(n_repeats):
        start_time = perf_counter()
        result = function()
        durations.append(perf_counter() - start_time)
    return result, min(durations)


def measure_seconds(function, n_repeats=1):
    """Return the minimum duration of ``function()`` over ``n_repeats`` calls."""
    return time_call(function, n_repeats)[1]


def compute_geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def remove_networks(regressor):
    """Return a copy of a fitted replay regressor in which only the selected baseline predicts."""
    model = get_causal_model(regressor)
    network = model.weights.network
    weights = model.weights._replace(
        network=network._replace(readout=0 * network.readout), fallback=None
    )
    state_space = model.state_space and model.state_space._replace(regression=None, correction=None)
    model = model.from_weights(model.columns, model.limits, weights, state_space)
    return set_fitted_attributes(copy.copy(regressor), {"_fitted_model": model})
