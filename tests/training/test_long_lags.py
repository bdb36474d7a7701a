"""The long-lag model of the multiscale regressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skseq import RecurrentMultiscaleRegressor
from skseq._baselines.base import BaselineFit
from skseq._model.arx import ARXModel
from skseq._model.long_lags import LongLagModel
from skseq._model.program_builder import ProgramBuilder
from skseq._model.training_data import TrainingData
from skseq._training import config
from skseq._training.long_lags import find_long_lag_model

from ..series import make_gated_series, make_hann_weights


def make_data(inputs, targets):
    offsets = np.array([0, len(inputs)])
    return TrainingData(inputs, targets[:, None], offsets, np.full(inputs.shape[1], -1))


def find_model(inputs, targets):
    data = make_data(inputs, targets)
    arx = ARXModel.from_constant(0.0, data.input_count, 1).resize_lags(np.full(data.input_count, 8))
    return find_long_lag_model(data, BaselineFit.from_model(arx, data), np.ones(len(inputs), bool))


def run_layers(add_layers, model, inputs):
    data = make_data(inputs, inputs[:, 0])
    builder = ProgramBuilder(data.mapping, model.baseline)
    return data.run_program(builder.build_program(add_layers(builder)))


def test_windows_match_convolution_with_triangles(rng):
    inputs = rng.normal(size=(300, 3))
    arx = ARXModel.from_constant(0.0, 3, 1).resize_lags(np.full(3, 3))
    windows = np.array([[2, 0, 0], [0, 3, 1], [2, 0, 70], [0, 1, 0], [2, 5, 101], [0, 0, 1]])
    model = LongLagModel(arx, rng.normal(size=(3, 3)), windows, None, None, None)
    actual = run_layers(model.add_window_layers, model, inputs)
    for values, (index, level, lag) in zip(actual.T, windows, strict=True):
        box = np.ones(2**level) / 2**level
        weights = np.convolve(np.convolve(box, box), model.whitening_filters[index])
        assert_allclose(values, lfilter(np.pad(weights, (lag, 0)), 1, inputs[:, index]), atol=1e-12)


@pytest.mark.parametrize("pole", [0.0, 0.8])
@pytest.mark.parametrize(
    "lag_weights",
    [
        make_hann_weights(100, 499),
        make_hann_weights(1700, 1739),
        np.eye(1500)[-1],
        np.repeat([0.0, 1.0], [900, 60]),
        np.pad(0.9 ** np.arange(50), (600, 0)),
    ],
    ids=["wide", "narrow", "one lag", "rectangle", "exponential"],
)
def test_first_feature_recovers_filter_of_any_shape(rng, lag_weights, pole):
    inputs = lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=(12_000, 2)), axis=0)
    expected = lfilter(lag_weights, 1, inputs[:, 1])
    targets = np.tanh(expected / expected.std()) * inputs[:, 0] + 0.1 * rng.normal(size=12_000)
    model = find_model(inputs, targets)
    actual = run_layers(model.add_tap_layers, model, inputs)[:, 0]
    assert np.corrcoef(actual, expected)[0, 1] > 0.97
    assert np.abs(run_layers(model.add_tap_layers, model, 10 * inputs)[:, 0]).max() == 1


@pytest.mark.parametrize("pole", [0.0, 0.95])
def test_unrelated_series_rarely_have_windows(rng, pole):
    tables = lfilter([1], [1, -pole], rng.standard_t(3, size=(20, 3000, 3)), axis=1)
    assert sum(find_model(table[:, :2], table[:, 2]) is not None for table in tables) <= 3


def test_gate_on_narrow_distant_window_is_learned(rng):
    x, y = make_gated_series(7000, make_hann_weights(800, 819), rng)
    model = RecurrentMultiscaleRegressor(level=1, n_members=1, max_iter=30, random_state=0)
    model.fit(x[:5000], y[:5000])
    assert next(iter(model.validation_scores_)).startswith("long lags")
    assert np.mean((model.predict(x) - y)[5000:] ** 2) < 0.06 * y.var()


def test_replayed_series_is_forecast_through_delay_beyond_baseline(rng):
    series = rng.normal(size=4500)
    for t in range(700, len(series)):
        series[t] = 0.3 * series[t] + 0.95 * series[t - 700]
    model = RecurrentMultiscaleRegressor(
        level=1, n_members=1, max_iter=10, season_length=[1], random_state=0
    )
    forecast = model.fit(series[:4000]).forecast(series[:4000], n_steps=500)
    assert np.mean((forecast - series[4000:]) ** 2) < 1.5 * 0.3**2


def test_limited_search_finds_carrier_in_last_column(rng, monkeypatch):
    monkeypatch.setattr(config, "MAX_CORRELATED_VALUES", 2000 * 20)
    inputs = rng.normal(size=(2000, 10))
    model = find_model(inputs, inputs[:, 9] * np.roll(inputs[:, 8], 200))
    assert [8, 0, 200] in model.windows.tolist()
