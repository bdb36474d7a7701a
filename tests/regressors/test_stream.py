"""Incremental forecasting with ``stream``."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave


def test_stream_forecast_equals_batch_forecast(make_small_regressor):
    series = make_nonlinear_ar_series(205)
    series[202] = np.nan
    model = make_small_regressor().fit(series[:200])
    expected = model.forecast(series, n_steps=7)
    assert_array_equal(
        model.stream(series[:200]).update(series[200:]).forecast(n_steps=7), expected
    )
    for convert in (float, np.atleast_1d, np.atleast_2d, lambda value: [value]):
        stream = model.stream(series[:200])
        for value in series[200:]:
            stream.update(convert(value)).forecast(n_steps=2)
        assert_array_equal(stream.forecast(n_steps=7), expected)


def test_supervised_stream_forecast_equals_batch_forecast(make_small_regressor):
    X = make_nonlinear_ar_series(100)[:-1, None]
    y = make_nonlinear_ar_series(100)[1:]
    model = make_small_regressor().fit(X, y)
    stream = model.stream(X[:90], y[:90]).update(X[90], y[90]).update(X[91:], y[91:])
    assert_array_equal(stream.forecast(n_steps=3), model.forecast(X, y, n_steps=3))


def test_stream_tracks_timestamps_and_rejects_invalid_updates(make_small_regressor):
    frame = make_river_frame(110)
    history = frame[:105].drop(frame.index[102])
    exog = frame[105:]
    model = make_small_regressor(replayed="flow").fit(frame[:100])
    stream = (
        model.stream(frame[:100])
        .update(history.iloc[100])
        .update(history.iloc[101].to_dict())
        .update(history[102:])
    )
    for invalid_rows, message in [
        (history[-1:], "must start at"),
        (np.array([np.inf, 0.0]), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            stream.update(invalid_rows)
    expected = model.forecast(history, n_steps=5, exog=exog)
    pd.testing.assert_frame_equal(stream.forecast(n_steps=5, exog=exog), expected)


def test_stream_has_constant_size_and_is_unaffected_by_refit(make_small_regressor):
    series = make_nonlinear_ar_series(5000)
    model = make_small_regressor().fit(series[:200])
    stream = model.stream(series[:1000])
    expected = model.forecast(series, n_steps=3)
    initial_size = len(pickle.dumps(stream))
    model.fit(make_sine_wave(50))
    stream = pickle.loads(pickle.dumps(stream.update(series[1000:])))
    assert abs(len(pickle.dumps(stream)) - initial_size) < 100
    assert_array_equal(stream.forecast(n_steps=3), expected)
