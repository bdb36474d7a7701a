"""Row alignment of ``predict``, ``forecast`` and ``complete``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseq import backtest

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_sine_wave


def test_prediction_is_aligned_with_its_target_row(make_default_regressor):
    series = make_sine_wave(200, noise=0.01)
    model = make_default_regressor().fit(series)
    predicted = model.predict(series)
    errors = [np.mean((np.roll(predicted, shift) - series)[20:-20] ** 2) for shift in range(-3, 4)]
    assert np.argmin(errors) == 3
    perturbed = np.append(series[:-1], series[-1] + 0.5)
    assert abs(model.forecast(perturbed, n_steps=1) - model.forecast(series, n_steps=1))[0] > 1e-4
    assert_array_equal(model.predict(perturbed), predicted)


@parametrize_alternating("is_supervised", [False, True])
def test_exogenous_pulse_first_affects_its_forecast_step(
    make_default_regressor, rng, is_supervised
):
    rain = rng.exponential(size=300)
    table = np.column_stack([2 * rain, rain])
    arguments = (
        (np.column_stack([np.roll(table[:, 0], 1), rain]), table[:, 0])
        if is_supervised
        else (table,)
    )
    model = make_default_regressor(replayed=0).fit(*arguments)
    without_pulse, with_pulse = (
        model.forecast(*arguments, n_steps=6, exog=np.eye(6)[3] * amplitude) for amplitude in (0, 5)
    )
    assert_array_equal(with_pulse[:3], without_pulse[:3])
    assert_allclose((with_pulse - without_pulse)[3], 10, rtol=1e-3)
    expected = model.forecast(*(array[:250] for array in arguments), n_steps=6, exog=rain[250:256])
    assert_allclose(backtest(model, *arguments, n_steps=6, start=250).forecast[0], expected)


def test_unsupervised_and_supervised_fits_agree(make_small_regressor):
    options = {"K": 4, "input_memory": 4, "early_stopping": True}
    series = make_nonlinear_ar_series(200)
    unsupervised = make_small_regressor(**options).fit(series)
    supervised = make_small_regressor(**options).fit(series[:-1], series[1:])
    assert_array_equal(supervised.replayed_, [0])
    assert_allclose(supervised.predict(series[:-1]), unsupervised.predict(series)[1:], atol=0.02)
    forecast = supervised.forecast(series[:-1], series[1:], n_steps=3)
    assert_allclose(forecast, unsupervised.forecast(series, n_steps=3), atol=0.05)
    assert forecast[0] == pytest.approx(supervised.predict(series)[-1])


def test_completing_trailing_nans_equals_forecast(make_small_regressor):
    series = make_nonlinear_ar_series(200)
    model = make_small_regressor().fit(series)
    filled = model.complete(np.append(series, np.full(7, np.nan)))
    assert_array_equal(filled[:200], series)
    assert_allclose(filled[200:], model.forecast(series, n_steps=7))
