"""Accuracy, lag order selection and stability of the linear baseline (ARX model)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skseq import SequenceReplayRegressor, backtest

from ..conftest import parametrize_alternating, replay_only
from ..series import make_sine_wave

DETERMINISTIC_SERIES = {
    "constant": np.full(120, 7.0),
    "zero": np.zeros(120),
    "ramp": np.arange(1.0, 121),
    "sine": make_sine_wave(120, period=17.3),
    "offset sine": 1e8 + make_sine_wave(120),
    "trend and season": 0.1 * np.arange(120) + make_sine_wave(120, period=12),
}


@parametrize_alternating("name", DETERMINISTIC_SERIES)
def test_deterministic_series_is_extrapolated(make_default_regressor, name):
    history, future = np.split(DETERMINISTIC_SERIES[name], [100])
    assert_allclose(
        make_default_regressor().fit(history).forecast(history, n_steps=20),
        future,
        rtol=0,
        atol=1e-3,
    )


@replay_only
def test_random_walk_error_is_close_to_naive_forecast(make_default_regressor, rng):
    error_ratios = []
    for random_walk in rng.normal(size=(10, 800)).cumsum(axis=1):
        model = make_default_regressor(max_iter=12).fit(random_walk[:400])
        result = backtest(model, random_walk, n_steps=10, start=400)
        error_ratios.append(
            result.error() / np.mean((result.actual.T - random_walk[result.origins - 1]) ** 2)
        )
        long_forecast = model.forecast(random_walk, n_steps=1000)
        assert np.abs(long_forecast - random_walk[-1]).max() < 5 * np.ptp(random_walk)
    assert np.median(error_ratios) <= 1.1
    assert max(error_ratios) <= 1.5


@replay_only
def test_ar_process_is_recovered_for_any_history_length(make_default_regressor, rng):
    series = lfilter([1], [1, -1.2, 0.5], rng.normal(size=5000))
    model = make_default_regressor(max_iter=10).fit(series)
    for length in (2, 5, 30, 1000):
        context_windows = np.lib.stride_tricks.sliding_window_view(series, length)[::40]
        residuals = model.forecast(list(context_windows), n_steps=1) - context_windows[:, -2:] @ [
            [-0.5],
            [1.2],
        ]
        assert np.mean(residuals**2) < 0.03


def test_automatic_lag_order_covers_long_seasonal_period(rng):
    series = np.tile(rng.normal(size=200), 15) + 0.1 * rng.normal(size=3000)
    model = SequenceReplayRegressor(random_state=0, max_iter=5).fit(series[:2500])
    assert model.input_memory_ >= 200
    assert backtest(model, series, n_steps=20, start=2500).error() < 0.05


@replay_only
def test_exponential_growth_gives_bounded_forecast(make_default_regressor):
    series = 1.05 ** np.arange(100)
    assert (
        np.abs(make_default_regressor().fit(series).forecast(series, n_steps=1000)).max()
        < 1e4 * series[-1]
    )


@replay_only
def test_baseline_is_fitted_on_all_rows_of_long_series(make_default_regressor, rng):
    indicator = np.zeros((300_000, 1))
    indicator[rng.choice(300_000, 200, replace=False)] = 1.0
    y = 5 * indicator[:, 0] + rng.normal(size=300_000)
    model = make_default_regressor(n_members=1, max_iter=1, alpha=1e12).fit(indicator, y)
    expected = y[indicator[:, 0] == 1].mean()
    assert model.predict(np.append(np.zeros(600), 1.0))[-1] == pytest.approx(expected, abs=0.02)
