"""Selection between candidates, and the attributes that report it."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from skseq import SequenceReplayRegressor
from skseq._training.member import list_stages

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_rossler_series, make_sine_wave


def compute_forecast_error(model, series, context_length, n_steps):
    windows = sliding_window_view(series, context_length + n_steps)[::5, :, None]
    forecasts = model.forecast(windows[:, :context_length], n_steps=n_steps)
    return np.mean((forecasts - windows[:, context_length:]) ** 2) / series.var()


@pytest.fixture(scope="module")
def flow_fit():
    series = make_rossler_series(1500)
    model = SequenceReplayRegressor(n_members=2, max_iter=50, random_state=0)
    return model.fit(series[:1000]), series[1000:]


def test_noise_free_flow_is_forecast_precisely(flow_fit):
    model, test_series = flow_fit
    assert compute_forecast_error(model, test_series, 100, 30) < 1e-4


def test_validation_scores_start_with_selected_candidate(flow_fit):
    model, _ = flow_fit
    selected_name, *other_names = model.validation_scores_
    assert selected_name.endswith(f", {model.input_memory_} lags")
    assert {"naive", "linear", "recurrent, 4 lags"} <= set(other_names)
    assert list(model.validation_scores_.values()) == sorted(model.validation_scores_.values())
    assert model.K_ in list_stages(32)


def test_history_shorter_than_selected_lag_order_uses_fallback_network():
    """Each value is a function of the last two, plus a smaller term at lag 20."""
    rng = np.random.default_rng(0)
    x = 0.02 * rng.normal(size=1500)
    for t in range(20, len(x)):
        x[t] += np.cos(2.5 * x[t - 1]) + 0.3 * x[t - 2] + 0.1 * x[t - 20]
    model = SequenceReplayRegressor(K=1, n_members=1, random_state=0)
    model.fit(x[:1000])
    assert model.input_memory_ >= 20
    short_error = compute_forecast_error(model, x[1000:], 10, 1)
    assert short_error < 0.1 * compute_forecast_error(model, x[1000:], 8, 1)


@pytest.mark.parametrize(("noise", "max_error"), [(0.0, 1e-4), (0.05, 0.05)])
def test_chaotic_map_is_learned_despite_unpredictable_late_steps(rng, noise, max_error):
    """The Hénon map, which is unpredictable after a few steps if it is observed with noise."""
    x = np.zeros(700)
    for t in range(2, len(x)):
        x[t] = 1 - 1.4 * x[t - 1] ** 2 + 0.3 * x[t - 2]
    x += noise * rng.normal(size=len(x))
    model = SequenceReplayRegressor(n_members=1, max_iter=40, random_state=0).fit(x[:400])
    assert compute_forecast_error(model, x[400:], 20, 1) < max_error


@pytest.mark.parametrize("residual_noise", [0.0, 1e-6])
def test_constant_validation_block_does_not_select_naive_forecast(rng, residual_noise):
    waves = [make_sine_wave(100, period=17, noise=0.05, seed=seed) for seed in range(4)]
    constants = list(residual_noise * rng.normal(size=(2, 100)))
    model = SequenceReplayRegressor(n_members=1, max_iter=10, random_state=0)
    assert compute_forecast_error(model.fit(waves + constants), waves[0], 60, 30) < 0.05


def test_output_that_is_constant_in_validation_block_does_not_decide_selection():
    wave = make_sine_wave(640, period=17.3, noise=0.05)
    X = np.column_stack([wave, np.arange(640) > 200])
    model = SequenceReplayRegressor(n_members=1, max_iter=10, random_state=0).fit(X[:600])
    assert np.std(model.forecast(X[:600], n_steps=40)[:, 0] - wave[600:]) < 0.07


def test_naive_scores_match_direct_computation():
    series = make_sine_wave(200, period=10, noise=0.1)
    scores = SequenceReplayRegressor(K=3, max_iter=1, random_state=0).fit(series).validation_scores_
    (seasonal_name,) = (name for name in scores if name.startswith("seasonal naive"))
    period = int(seasonal_name.split()[-1])
    assert period % 10 == 0
    values = series / series.std()
    first = 200 - (199 - 15) // 4  # the last quarter of the targets that have 16 rows of history
    for name, lags in {"naive": [1, 2, 3], seasonal_name: [period] * 3}.items():
        targets = [np.arange(first + step, 200) for step in range(3)]
        errors = [
            np.mean((values[rows] - values[rows - lag]) ** 2)
            for rows, lag in zip(targets, lags, strict=True)
        ]
        expected = np.exp(np.average(np.log(errors), weights=list(map(len, targets))))
        assert scores[name] == pytest.approx(expected, rel=1e-9)


def test_linear_score_is_out_of_sample(rng):
    """The dynamics change in the validation block, which a fit to that block would have learned."""
    series = np.append(make_sine_wave(300, period=8), make_sine_wave(100, period=5))
    series += 0.01 * rng.normal(size=400)
    model = SequenceReplayRegressor(K=1, max_iter=1, random_state=0).fit(series)
    in_sample_error = np.mean((model.predict(series) - series)[305:] ** 2) / series.var()
    assert model.validation_scores_["linear"] > 2 * in_sample_error


def test_seasonal_naive_is_selected_for_long_repeating_pattern(rng):
    pattern = rng.normal(size=40)
    model = SequenceReplayRegressor(random_state=0).fit(np.tile(pattern, 3))
    assert next(iter(model.validation_scores_)) == "seasonal naive, period 40"
    assert_allclose(model.forecast(np.tile(pattern, 3), n_steps=80), np.tile(pattern, 2))


@parametrize_alternating("seed", range(3))
def test_white_noise_selects_baseline_without_networks(make_default_regressor, seed):
    series = np.random.default_rng(seed).normal(size=300)
    model = make_default_regressor().fit(series)
    assert next(iter(model.validation_scores_)) in ("linear", "state space")
    assert model.n_members_ == 0
    assert np.mean(model.predict(series)[100:] ** 2) < 0.12


@pytest.mark.parametrize("noise", [0.0, 1e-3])
@pytest.mark.parametrize("curvature", [0.0, 1e-5])
def test_trend_with_cycle_is_extrapolated(curvature, noise):
    """A fixed-level network could fit these too, but is attenuated outside the training range."""
    time = np.arange(1400)
    series = 0.01 * time + curvature * time**2 + make_sine_wave(1400, period=17.3, noise=noise)
    model = SequenceReplayRegressor(n_members=1, max_iter=32, random_state=0).fit(series[:700])
    assert_allclose(model.forecast(series[:1370], n_steps=30), series[1370:], atol=0.05)


@pytest.mark.parametrize(("n_neurons", "K", "input_memory"), [(3, 1, 2), (5, 7, 20), (4, 12, 40)])
def test_explicit_parameters_are_honored(n_neurons, K, input_memory):
    model = SequenceReplayRegressor(
        n_neurons, K=K, input_memory=input_memory, n_members=1, max_iter=10, random_state=0
    ).fit(make_nonlinear_ar_series(300))
    assert (model.n_neurons_, model.K_, model.input_memory_) == (n_neurons, K, input_memory)
    names = set(model.validation_scores_) - {"linear"}
    assert len(names) == 3
    assert all(name.endswith(f", {input_memory} lags") for name in names)


def test_long_replay_is_not_worse_than_short_at_its_horizon():
    series = make_rossler_series(1200)
    noisy = series + 0.05 * series.std() * np.random.default_rng(0).normal(size=1200)
    errors = {}
    for K in (4, 30):
        model = SequenceReplayRegressor(K=K, input_memory=16, n_members=1, random_state=0)
        errors[K] = compute_forecast_error(model.fit(noisy[:800]), noisy[800:], 50, 30)
    assert errors[30] < min(errors[4], 0.05)


def test_series_without_validation_block_compares_only_baselines(make_default_regressor, rng):
    scores = make_default_regressor().fit(rng.normal(size=20)).validation_scores_
    assert set(scores) == {"linear", "state space"}


def test_stages_grow_from_one_step_to_replay_length():
    for K in range(1, 200):
        stages = list_stages(K)
        assert (stages[0], stages[-1]) == (1, K)
        assert all(1 < ratio < 6 for ratio in np.divide(stages[1:], stages[:-1]))
