"""The filter bank, against a Kalman filter in matrix form and against exact series."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq._model.columns import ColumnMapping
from skseq._training import config
from skseq._training.origins import SeriesRows
from skseq._training.state_space import build_filter_banks

MAPPING = ColumnMapping(np.array([3.0]), np.array([2.0]), np.array([-1]), *np.zeros((2, 1), int))
PATTERN = np.array([0.8, 0.7, 1.0, 1.4, 1.3, 0.8])


def build_model(values, periods=()):
    data = SeriesRows(values[:, None], np.array([0, len(values)]), MAPPING, np.ones(len(values)))
    return build_filter_banks(data, np.array(periods, int), (), 32)


def predict_values(model, values, n_steps=0):
    rows = np.append(values, np.full(n_steps, np.nan))[:, None]
    return model.compile_program(MAPPING).predict(rows, np.array([0, len(rows)]))[:, 0]


def run_kalman_filter(values, parameters):
    noise, level_variance, variance, damping, is_transient, initial_variance, _ = parameters
    transition = np.array([[1, 1 - is_transient], [0, damping]])
    observation = np.array([1, is_transient])
    state = np.zeros(2)
    covariance = np.diag([1e8, initial_variance])
    predictions = []
    for value in values:
        predictions.append(observation @ state)
        if not np.isnan(value):
            gain = covariance @ observation / (observation @ covariance @ observation + noise)
            state = state + gain * (value - predictions[-1])
            covariance = covariance - np.outer(gain, observation @ covariance)
        state = transition @ state
        covariance = transition @ covariance @ transition.T + np.diag([level_variance, variance])
    return predictions


@pytest.mark.parametrize("index", range(len(config.FILTERS)))
def test_each_filter_matches_matrix_kalman_filter(rng, index):
    values = rng.normal(0.1, 1, 60).cumsum() + rng.normal(size=60)
    values[[5, 20, 21, 22, 40]] = np.nan
    model = build_model(values)
    filters = np.vstack([model.filters[:-1, [index] * 8], np.full(8, 1 / 8)])
    model = model._replace(filters=filters, variants=model.variants[:1])
    expected = run_kalman_filter(values, filters[:, 0])
    assert_allclose(predict_values(model, values)[1:], expected[1:], atol=1e-5)


@pytest.mark.parametrize("is_multiplicative", [False, True])
def test_trend_and_season_are_continued_from_three_cycles(is_multiplicative):
    trend = 100 + 2 * np.arange(24.0)
    season = np.resize(PATTERN, 24)
    values = trend * season if is_multiplicative else trend + 100 * season - 300
    forecast = predict_values(build_model(values, [6]), values[:18], 6)[18:]
    seasonal_naive_error = np.abs(values[18:] - values[12:18]).mean()
    assert np.abs(forecast - values[18:]).mean() < 0.4 * seasonal_naive_error


def test_two_seasons_are_kept(rng):
    signal = np.resize(10 * PATTERN, 210) + np.resize(3 * rng.normal(size=42), 210)
    values = signal + 0.1 * rng.normal(size=210)
    forecast = predict_values(build_model(values, [6, 42]), values[:168], 42)[168:]
    assert np.abs(forecast - signal[168:]).mean() < 0.2


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_predictions_scale_with_series(rng, factor):
    values = np.resize(PATTERN, 80) * np.exp(0.05 * rng.normal(size=80).cumsum())
    model = build_model(values, [6])
    expected = factor * predict_values(model, values, 20)[1:]
    assert_allclose(predict_values(model, factor * values, 20)[1:], expected, rtol=1e-9)


def test_forecast_is_unchanged_if_it_is_fed_back(rng):
    values = np.resize(PATTERN, 40) + 0.1 * rng.normal(size=40)
    model = build_model(values, [6])
    expected = predict_values(model, values, 15)
    assert_allclose(predict_values(model, np.append(values, expected[40:]))[40:], expected[40:])


def test_isolated_spike_is_limited_and_level_shift_is_followed(rng):
    values = 10 + rng.normal(size=100)
    model = build_model(values)
    assert predict_values(model, np.r_[values, 500, 10, 10], 5)[-1] < 13
    assert predict_values(model, np.r_[values, [500] * 12], 1)[-1] == pytest.approx(500, rel=0.1)


@pytest.mark.parametrize("values", [[2, 15], [0, 0, 0, 10], [0, 12, 11, 13, 12]])
def test_forecast_of_short_launch_grows_at_most_linearly(values):
    forecast = predict_values(build_model(np.ones(3)), np.array(values, float), 30)
    assert forecast[-1] < 15 + 30 * 13
