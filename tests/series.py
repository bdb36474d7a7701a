"""Generators of small synthetic series."""

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from scipy.signal import fftconvolve


def make_sine_wave(n_samples, period=8.0, noise=0.0, seed=0):
    """Return a unit-amplitude sine wave plus Gaussian noise of standard deviation ``noise``."""
    wave = np.sin(2 * np.pi * np.arange(n_samples) / period)
    return wave + noise * np.random.default_rng(seed).standard_normal(n_samples)


def make_nonlinear_ar_series(n_samples, seed=0):
    """Return a nonlinear AR(2) series, which a linear baseline alone predicts poorly."""
    noise = 0.05 * np.random.default_rng(seed).standard_normal(n_samples)
    x = np.zeros(n_samples)
    for t in range(2, n_samples):
        x[t] = np.cos(2.5 * x[t - 1]) + 0.3 * x[t - 2] + noise[t]
    return x


def make_rossler_series(n_samples):
    """Return the first coordinate of the Rössler system, with about 30 samples per cycle."""

    def compute_derivative(state, _):
        x, y, z = state
        return -y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)

    times = 0.2 * np.arange(200 + n_samples)
    return odeint(compute_derivative, [1.0, 1.0, 0.0], times, rtol=1e-10, atol=1e-10)[200:, 0]


def make_river_frame(n_samples, seed=0):
    """Return a daily frame whose positive ``flow`` depends on ``rain`` and the day of the week."""
    rng = np.random.default_rng(seed)
    index = pd.date_range("2020-01-01", periods=n_samples, name="day")
    rain = rng.exponential(1.0, n_samples)
    log_flow = np.zeros(n_samples)
    for t in range(1, n_samples):
        log_flow[t] = 0.7 * log_flow[t - 1] + 0.3 * rain[t] + 0.2 * (index[t].weekday() == 6)
        log_flow[t] += 0.05 * rng.standard_normal()
    return pd.DataFrame({"flow": np.exp(log_flow), "rain": rain}, index)


def make_flow_with_gap():
    """Return a frame with 160 days of ``flow``, in which rows 130 to 134 are NaN."""
    flow = make_river_frame(160)[["flow"]]
    flow.iloc[130:135] = np.nan
    return flow


def make_gated_series(n_rows, lag_weights, rng):
    """Return white noise x, and y: x multiplied by a gate that depends on its filtered past."""
    x = rng.normal(size=n_rows)
    gate = np.tanh(2 * fftconvolve(x, lag_weights / np.linalg.norm(lag_weights))[:n_rows])
    return x, gate * x + 0.1 * rng.normal(size=n_rows)


def make_hann_weights(min_lag, max_lag):
    return np.append(np.zeros(min_lag), np.hanning(max_lag + 1 - min_lag))
