"""Imputation from earlier and later rows by ``complete(smooth=True)``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

from skseq import SequenceReplayRegressor
from skseq.datasets import make_mackey_glass, make_short_memory

from ..conftest import parametrize_alternating


@parametrize_alternating("is_supervised", [False, True])
def test_smoothing_matches_gaussian_conditional_mean(make_default_regressor, is_supervised):
    series = make_short_memory(8000, tau=8, random_state=0)[:, 0]
    model = make_default_regressor(max_iter=10).fit(
        *((series[:-1], series[1:]) if is_supervised else (series,))
    )
    with_gaps = series[:900].copy()
    is_missing = np.arange(900) % 12 > 5
    is_missing[-6:] = False
    with_gaps[is_missing] = np.nan
    covariance = toeplitz(np.exp(-np.arange(900) / 8))
    expected = covariance[is_missing][:, ~is_missing] @ np.linalg.solve(
        covariance[~is_missing][:, ~is_missing], with_gaps[~is_missing]
    )
    assert_allclose(model.complete(with_gaps, smooth=True)[is_missing], expected, atol=0.15)


def test_smoothing_reduces_imputation_error_of_nonlinear_model():
    series = make_mackey_glass(700, random_state=0)[:, 0]
    model = SequenceReplayRegressor(n_members=1, max_iter=20, random_state=0).fit(series[:300])
    with_gaps = np.where(np.arange(700) % 50 >= 35, np.nan, series)[300:-20]
    causal_error, smoothed_error = (
        np.mean((model.complete(with_gaps, smooth=smooth) - series[300:-20]) ** 2)
        for smooth in (False, True)
    )
    assert smoothed_error < causal_error / 2


def test_smoothing_uses_correlated_columns_of_same_row(make_default_regressor, rng):
    common_factor = rng.normal(size=(500, 1))
    X = common_factor + 0.05 * rng.normal(size=(500, 2))
    X[200:210, 0] = np.nan
    assert_allclose(
        make_default_regressor(max_iter=5).fit(X).complete(X, smooth=True)[200:210, 0],
        common_factor[200:210, 0],
        atol=0.2,
    )


@pytest.mark.parametrize("other_value", [-0.5, 1e4])
def test_smoothing_of_one_series_is_independent_of_the_others(make_small_regressor, other_value):
    """A negative value disables the lower bound, and large errors loosen the outlier screening."""
    series = np.maximum(np.sin(np.arange(400) / 3), 0)
    model = make_small_regressor().fit(series)
    with_gaps = series[:200].copy()
    with_gaps[np.arange(200) % 25 > 17] = np.nan
    with_gaps[-1] = series[199]
    with_gaps[117] = 50.0
    other = series.copy()
    other[::2] = other_value
    expected = model.complete(with_gaps, smooth=True)
    assert expected.min() == 0
    assert_allclose(model.complete([with_gaps, other], smooth=True)[0], expected, atol=1e-9)
