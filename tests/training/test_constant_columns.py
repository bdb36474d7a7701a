"""Training on data with constant columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ..conftest import replay_only
from ..series import make_nonlinear_ar_series


@pytest.mark.parametrize("is_supervised", [False, True])
def test_constant_exogenous_column_does_not_change_forecast(
    make_small_regressor, rng, is_supervised
):
    series = make_nonlinear_ar_series(201)
    X = np.column_stack([series[:-1], rng.normal(size=200)])
    X_with_constants = np.column_stack([np.full(200, 7.0), X[:, 0], np.zeros(200), X[:, 1]])
    y = series[1:] if is_supervised else None
    expected = make_small_regressor(replayed=0).fit(X, y).forecast(X, y, n_steps=4, exog=np.ones(4))
    model = make_small_regressor(replayed=1).fit(X_with_constants, y)
    assert_array_equal(
        model.forecast(X_with_constants, y, n_steps=4, exog=np.ones((4, 3))), expected
    )
    assert_array_equal(model.replayed_, [1])


@replay_only
def test_constant_target_column_does_not_degrade_other_targets(make_default_regressor):
    series = make_nonlinear_ar_series(900)
    errors = []
    for X in (series[:, None], np.column_stack([series, np.full(900, 3.0)])):
        predicted = make_default_regressor(K=1, n_members=2).fit(X[:600]).predict(X)
        errors.append(np.mean((predicted[600:, 0] - series[600:]) ** 2))
    assert_allclose(predicted[:, 1], 3.0)
    assert errors[1] < 3 * errors[0]
