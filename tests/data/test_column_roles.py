"""Inference of replayed and exogenous columns from X and y."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split

from skseq import backtest

from ..series import make_nonlinear_ar_series, make_sine_wave


def test_replayed_columns_are_inferred_up_to_affine_transform(make_small_regressor, rng):
    nonlinear = make_nonlinear_ar_series(200)
    sinusoid = make_sine_wave(200, noise=0.1)
    X = np.column_stack([rng.normal(size=199), 3 - 2 * sinusoid[:-1], nonlinear[:-1]])
    y = np.column_stack([nonlinear[1:], sinusoid[1:]])
    model = make_small_regressor().fit(X, y)
    assert_array_equal(model.replayed_, [1, 2])
    actual = model.forecast(X, y, n_steps=2, exog=np.zeros(2))
    future_rows = [[0, 3 - 2 * targets[1], targets[0]] for targets in (y[-1], actual[0])]
    assert_allclose(model.predict(np.vstack([X, future_rows]))[-2:], actual)


def test_dropped_rows_split_supervised_data_into_sequences(make_small_regressor):
    series = make_nonlinear_ar_series(301)
    X = series[:-1, None]
    y = series[1:]
    model = make_small_regressor().fit(
        np.delete(X, np.s_[100:200], 0), np.delete(y, np.s_[100:200])
    )
    assert_allclose(
        model.predict(X),
        make_small_regressor().fit([X[:100], X[200:]], [y[:100], y[200:]]).predict(X),
    )


def test_model_without_replayed_columns_predicts_but_cannot_forecast(make_small_regressor, rng):
    x = rng.normal(size=300)
    y = np.convolve(x, [0, 1, -0.5])[:300]
    model = make_small_regressor().fit(x, y)
    assert model.score(x, y) > 0.999
    with pytest.raises(ValueError, match="use predict"):
        model.forecast(x, y, n_steps=3)
    with pytest.warns(UserWarning, match="K=3 has no effect"):
        make_small_regressor(K=3).fit(x, y)


def test_inexact_lagged_target_warns_with_probable_cause(make_small_regressor):
    series = np.exp(make_nonlinear_ar_series(300))
    X = series[:-1, None]
    y = series[1:]
    with pytest.warns(UserWarning, match="log"):
        make_small_regressor().fit(np.log(X), y)
    with pytest.warns(UserWarning, match="shuffled"):
        make_small_regressor().fit(*train_test_split(X, y, random_state=0)[::2])
    is_kept = np.arange(299) % 6 > 0
    with pytest.warns(UserWarning, match="rows were dropped"):
        make_small_regressor().fit(X[is_kept], y[is_kept])


def test_lagged_target_columns_raise_in_multi_step_backtest(make_small_regressor):
    windows = np.lib.stride_tricks.sliding_window_view(make_nonlinear_ar_series(300), 4)
    X = windows[:, :3]
    y = windows[:, 3]
    model = make_small_regressor().fit(X, y)
    assert backtest(model, X, y, n_steps=1, start=200).error() < y.var()
    with pytest.raises(ValueError, match="column 1 repeats the target"):
        backtest(model, X, y, n_steps=5, start=200)
