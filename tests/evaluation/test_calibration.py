"""The predictive distribution, against processes whose true distribution is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import expon, norm

from skseq import (
    SequenceReplayRegressor,
    backtest,
    forecast_interval,
    forecast_quantiles,
    forecast_samples,
)

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
WIDTH = 2 * norm.ppf(0.95)  # of a 90% interval, in standard deviations


def fit_linear_model(X, **options):
    return SequenceReplayRegressor(max_iter=1, n_members=1, random_state=0, **options).fit(X)


def compute_widths(model, X, n_steps):
    lower, upper = forecast_interval(model, X, n_steps=n_steps)
    return np.subtract(upper, lower)


@pytest.mark.parametrize("coefficient", [-0.6, 0.0, 0.8, 1.0])
def test_quantiles_and_sum_of_paths_match_autoregressive_process(coefficient, rng):
    series = lfilter([1], [1, -coefficient], rng.normal(size=4000))
    model = fit_linear_model(series, input_memory=2)
    response = coefficient ** np.arange(20)
    deviations = np.sqrt(np.cumsum(response**2))
    means = coefficient * response * series[-1]
    quantiles = forecast_quantiles(model, series, n_steps=20, quantiles=LEVELS)
    probabilities = norm.cdf(quantiles, means[:, None], deviations[:, None])
    assert_allclose(probabilities, np.tile(LEVELS, (20, 1)), atol=0.07)
    assert_allclose(probabilities[:, -1] - probabilities[:, 0], 0.9, atol=0.04)
    paths = forecast_samples(model, series, n_steps=20, n_samples=20_000, random_state=0)
    assert_allclose(paths.sum(axis=1).std(), np.linalg.norm(np.cumsum(response)), rtol=0.12)
    assert_allclose((paths[..., None] < quantiles).mean(axis=0) - LEVELS, 0, atol=0.015)


def test_spread_continues_beyond_calibrated_horizon(rng):
    steps = rng.normal(size=900)
    walk, stationary = steps.cumsum(), lfilter([1], [1, -0.5], steps)
    model = fit_linear_model(walk)
    widths = compute_widths(model, walk, 600)
    assert_allclose(widths[-1] / widths[149], 2, rtol=0.3)
    paths = forecast_samples(model, walk, n_steps=600, random_state=0)
    assert_allclose(np.corrcoef(paths[:, 299], paths[:, -1])[0, 1], np.sqrt(0.5), atol=0.12)
    widths = compute_widths(fit_linear_model(stationary, input_memory=2), stationary, 600)
    assert_allclose(widths[-1], WIDTH / np.sqrt(0.75), rtol=0.2)


def test_missing_history_counts_as_earlier_steps(make_small_regressor, rng):
    walk = rng.normal(size=600).cumsum()
    model = make_small_regressor().fit(walk)
    history = np.append(walk, np.full(30, np.nan))
    assert_allclose(compute_widths(model, history, 2), compute_widths(model, walk, 32)[30:])
    assert_allclose(compute_widths(model, history, 1), WIDTH * np.sqrt(31), rtol=0.3)
    paths = forecast_samples(model, history, n_steps=2, random_state=0)
    assert np.corrcoef(paths.T)[0, 1] > 0.9


def test_spread_follows_volatility(rng):
    series = lfilter([1], [1, -0.5], rng.normal(size=2000) * np.repeat([1, 5] * 5, 200))
    model = fit_linear_model(series)
    calm, volatile = (
        [compute_widths(model, series[: end - lag], 1) for lag in range(0, 60, 10)]
        for end in (1800, 2000)
    )
    assert_allclose([np.mean(calm), np.mean(volatile)], [WIDTH, 5 * WIDTH], rtol=0.25)


def test_spread_follows_time_of_day_without_seasonal_mean(rng):
    times = pd.date_range("2024-01-01", periods=2400, freq="h")
    is_day = (times.hour >= 8) & (times.hour < 20)
    series = pd.Series(rng.normal(size=len(times)) * np.where(is_day, 4, 1), times)
    widths = compute_widths(fit_linear_model(series), series, 48)
    assert_allclose(widths.groupby(is_day[:48]).mean(), [WIDTH, 4 * WIDTH], rtol=0.2)


def test_spread_follows_level_of_growing_series(rng):
    series = np.exp(np.cumsum(0.01 + 0.03 * rng.normal(size=900)))
    model = SequenceReplayRegressor(random_state=0).fit(series[:500])
    result = backtest(model, series, n_steps=3, start=500, quantiles=[0.05, 0.95])
    assert_allclose(result.coverage(0.9), 0.9, atol=0.05)
    naive_errors = result.actual - series[result.origins - 1, None]
    assert result.error("mae") < np.abs(naive_errors).mean()


def test_spread_is_proportional_to_scale_of_unseen_series(rng):
    series = [scale * (20 + rng.normal(size=60).cumsum() / 3) for scale in np.geomspace(1, 1e4, 30)]
    model = fit_linear_model(series)
    for length in (1, 3, 60):
        small, large = (
            compute_widths(model, factor * series[0][:length], 4) for factor in (1e-3, 1e6)
        )
        assert (small > 0).all()
        assert_allclose(large, 1e9 * small, rtol=1e-6)


def test_constant_rows_before_launch_do_not_narrow_interval(make_small_regressor, rng):
    series = np.append(np.zeros(700), rng.poisson(50, 30))
    assert compute_widths(make_small_regressor().fit(series), series, 7).min() > np.sqrt(50)


def test_constant_rows_before_launch_do_not_widen_interval(rng):
    series = np.append(np.zeros(380), rng.poisson(5, 60))
    assert_allclose(
        compute_widths(fit_linear_model(series), series, 1), WIDTH * np.sqrt(5), rtol=0.4
    )


def test_rare_events_have_point_mass_at_zero(rng):
    series = 5.0 * (rng.random(2000) < 0.03)
    model = fit_linear_model(series[:1000])
    result = backtest(model, series, n_steps=6, start=1000, quantiles=[0.05, 0.5])
    assert np.mean(result.quantiles == 0) > 0.99
    paths = np.array(
        forecast_samples(
            model, [series[:stop] for stop in range(1000, 2000, 50)], n_steps=6, random_state=0
        )
    )
    assert_allclose(np.mean(paths > 2), 0.03, rtol=0.6)


def test_declining_series_after_leading_zeros_has_no_mass_at_zero(rng):
    series = np.append(np.zeros(5), 200 - np.arange(120) + rng.normal(size=120))
    quantiles = forecast_quantiles(fit_linear_model(series), series, n_steps=30)
    assert_allclose(quantiles[-1], 51, rtol=0.5)


def test_constant_series_has_no_spread(make_small_regressor):
    series = np.full(50, 3.0)
    assert_allclose(forecast_quantiles(make_small_regressor().fit(series), series, n_steps=3), 3.0)


def test_quantiles_follow_skewed_noise(rng):
    series = rng.exponential(size=6000) - 5
    quantiles = forecast_quantiles(fit_linear_model(series), series, n_steps=2, quantiles=LEVELS)
    assert_allclose(quantiles + 5, [expon.ppf(LEVELS)] * 2, rtol=0.1, atol=0.15)


def test_paths_have_correlation_of_outputs(rng):
    noise = rng.multivariate_normal([0, 0], [[1, -8], [-8, 100]], 2000)
    series = lfilter([1], [1, -0.5], noise, axis=0)
    paths = forecast_samples(fit_linear_model(series), series, n_steps=1, random_state=0)[:, 0]
    assert_allclose(np.corrcoef(paths.T)[0, 1], -0.8, atol=0.06)
    assert_allclose(paths.std(axis=0), [1, 10], rtol=0.15)


def test_paths_have_delayed_effect_of_one_output_on_another(rng):
    walk = rng.normal(size=1001).cumsum()
    series = np.column_stack([walk[1:], walk[:-1] + 0.3 * rng.normal(size=1000)])
    paths = forecast_samples(fit_linear_model(series), series, n_steps=20, random_state=0)
    assert np.corrcoef(paths[:, 9, 0], paths[:, 10, 1])[0, 1] > 0.95
    assert_allclose(paths[..., 1].sum(axis=1).std(), np.linalg.norm(np.arange(20)), rtol=0.25)


def test_overfitted_model_has_out_of_sample_spread(rng):
    noise = rng.normal(size=120)
    options = {"input_memory": 8, "K": 1, "alpha": 1e-3, "early_stopping": False, "max_iter": 30}
    model = SequenceReplayRegressor(n_members=1, random_state=0, **options)
    assert np.std((model.fit(noise).predict(noise) - noise)[20:]) < 0.2
    assert compute_widths(model, noise, 1) > 2.5
