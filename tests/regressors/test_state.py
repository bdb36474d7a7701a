"""Isolation of state between calls, and reproducibility."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skseq import SequenceReplayRegressor

from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave

NONLINEAR_SERIES = make_nonlinear_ar_series(200)
SINE_SERIES = make_sine_wave(150, noise=0.2)


def test_hidden_state_recovers_from_out_of_range_inputs():
    series = make_nonlinear_ar_series(1500)
    model = SequenceReplayRegressor(input_memory=4, n_members=2, random_state=0).fit(series[:1000])
    perturbed = series.copy()
    perturbed[1100:1105] *= 10
    assert_allclose(model.predict(perturbed)[1200:], model.predict(series)[1200:], atol=1e-6)


def test_inference_methods_do_not_mutate_model(make_small_regressor):
    model = make_small_regressor().fit(NONLINEAR_SERIES)
    initial_pickle = pickle.dumps(model)
    expected_predictions = model.predict(NONLINEAR_SERIES)
    expected_forecast = model.forecast(NONLINEAR_SERIES, n_steps=9)
    model.predict(SINE_SERIES)
    model.complete(np.append(SINE_SERIES, np.nan), smooth=True)
    model.stream(SINE_SERIES).update(NONLINEAR_SERIES)
    assert_array_equal(model.predict(NONLINEAR_SERIES), expected_predictions)
    assert_array_equal(model.forecast(NONLINEAR_SERIES, n_steps=9), expected_forecast)
    assert pickle.dumps(model) == initial_pickle


def test_refit_discards_previous_state(make_small_regressor):
    refitted = make_small_regressor().fit(make_river_frame(60)).fit(SINE_SERIES)
    assert_array_equal(
        refitted.predict(NONLINEAR_SERIES),
        make_small_regressor().fit(SINE_SERIES).predict(NONLINEAR_SERIES),
    )
    assert not hasattr(refitted, "feature_names_in_")


def test_fit_depends_on_random_state_but_not_n_jobs(make_small_regressor):
    serial, parallel, reseeded = (
        make_small_regressor(K=1, **options) for options in ({}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert_array_equal(
        serial.fit(NONLINEAR_SERIES).predict(NONLINEAR_SERIES),
        parallel.fit(NONLINEAR_SERIES).predict(NONLINEAR_SERIES),
    )
    assert not np.array_equal(
        serial.predict(NONLINEAR_SERIES), reseeded.fit(NONLINEAR_SERIES).predict(NONLINEAR_SERIES)
    )


@pytest.mark.parametrize("seed", [None, 3])
def test_fit_does_not_change_global_random_state(make_small_regressor, seed):
    initial_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    make_small_regressor(random_state=seed).fit(NONLINEAR_SERIES)
    assert pickle.dumps(np.random.get_state()) == initial_state  # noqa: NPY002


def test_each_sequence_starts_from_initial_state(make_small_regressor):
    model = make_small_regressor().fit([NONLINEAR_SERIES])
    assert_array_equal(
        model.predict([NONLINEAR_SERIES, SINE_SERIES])[1], model.predict([SINE_SERIES])[0]
    )
    assert_array_equal(
        model.predict(SINE_SERIES),
        make_small_regressor().fit(NONLINEAR_SERIES).predict(SINE_SERIES),
    )
    stacked = np.stack([NONLINEAR_SERIES[:150], SINE_SERIES])[..., None]
    assert_array_equal(model.predict(stacked)[1, :, 0], model.predict(SINE_SERIES))
    assert model.forecast(stacked, n_steps=3).shape == (2, 3, 1)


@pytest.mark.parametrize(
    "invalid_X", [np.full((50, 2), np.nan), np.array([[1.0, np.inf]] * 9), [1.0]]
)
def test_failed_fit_leaves_model_and_input_unchanged(make_small_regressor, invalid_X):
    model = make_small_regressor().fit(NONLINEAR_SERIES)
    initial_pickle = pickle.dumps(model)
    original_X = copy.deepcopy(invalid_X)
    with pytest.raises(ValueError, match=r"NaN|infinity|at least 2 rows"):
        model.fit(invalid_X)
    assert pickle.dumps(model) == initial_pickle
    assert_array_equal(invalid_X, original_X)


def test_input_is_neither_modified_nor_referenced(make_small_regressor):
    series = NONLINEAR_SERIES.copy()
    series[[5, 50]] = np.nan
    original = series.copy()
    model = make_small_regressor().fit(series)
    filled = model.complete(series, smooth=True)
    expected = model.predict(SINE_SERIES)
    assert_array_equal(series, original)
    series[:] = filled[:] = 0.0
    assert_array_equal(model.predict(SINE_SERIES), expected)


def test_set_params_does_not_affect_fitted_model(make_small_regressor):
    model = make_small_regressor().fit(NONLINEAR_SERIES)
    expected = model.forecast(NONLINEAR_SERIES, n_steps=5)
    model.set_params(n_neurons=7, activation="identity", replayed=[], K=2)
    assert_allclose(copy.deepcopy(model).forecast(NONLINEAR_SERIES, n_steps=5), expected)


@pytest.mark.parametrize("method", ["predict", "score", "complete", "stream"])
def test_unfitted_model_raises_not_fitted_error(make_small_regressor, method):
    with pytest.raises(NotFittedError):
        getattr(make_small_regressor(), method)(NONLINEAR_SERIES)
