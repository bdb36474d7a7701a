"""Convergence of the optimizers and of the Szita-Lőrincz solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq import SequenceReplayRegressor
from skseq._regressors.base import get_causal_model
from skseq._training.optimizers import WeightPrior, iterate_variable_projection
from skseq.datasets import make_mackey_glass

from .. import naive
from ..conftest import parametrize_alternating
from ..kernels.test_rollout import build_compiled_loss
from ..random_models import SEEDS, make_random_model_and_data
from ..series import make_nonlinear_ar_series


def compute_replay_error(model, series):
    windows = np.lib.stride_tricks.sliding_window_view(series[:, 0], 20)[..., None]
    return np.mean((model.forecast(windows[:, :10], n_steps=10) - windows[:, 10:]) ** 2)


@pytest.mark.parametrize("solver", ["basic", "refined"])
def test_published_solvers_match_naive_implementation(solver):
    x = make_mackey_glass(40, random_state=0)[:, 0]
    options = {"activation": "saturated", "K": 3, "alpha": 0.5, "learning_rate": 0.3, "max_iter": 6}
    model = SequenceReplayRegressor(3, solver=solver, random_state=0, **options).fit(5 * x + 7)
    hidden = get_causal_model(model).weights.network.hidden[0]
    assert ((hidden[3:] >= 0) & (hidden[3:] <= 1)).all()
    expected = naive.fit_szita_lorincz(x, hidden[3:].T, 3, 0.5, 0.3, 6, solver == "refined")
    assert_allclose(hidden[:3].T, expected, atol=1e-9)
    assert np.abs(model.forecast(50 * x, n_steps=20) - 7).max() <= 5 + 1e-9


def test_published_configuration_reaches_expected_error():
    series = make_mackey_glass(400, random_state=0)
    model = SequenceReplayRegressor(solver="refined", activation="saturated", K=3, random_state=0)
    assert 0.03 < compute_replay_error(model.fit(series[:200]), series[200:]) < 0.2


@pytest.mark.parametrize("seed", range(2))
def test_default_solver_forecasts_mackey_glass_accurately(seed):
    series = make_mackey_glass(400, random_state=seed)
    model = SequenceReplayRegressor(random_state=seed).fit(series[:200])
    assert compute_replay_error(model, series[200:]) < 1e-5


@parametrize_alternating(
    ("solver", "activation"),
    [("lm", "tanh"), ("lm", "saturated"), ("lbfgs", "saturated"), ("lbfgs", "tanh")],
)
def test_optimizers_approach_noise_floor(make_default_regressor, solver, activation):
    series = make_nonlinear_ar_series(1600)
    model = make_default_regressor(
        solver=solver, activation=activation, K=1, n_members=2, max_iter=40
    )
    errors = (model.fit(series[:1000]).predict(series) - series)[1000:]
    # The noise variance is 0.05**2. A linear model's error is about 60 times that.
    assert 0.8 * 0.05**2 < np.mean(errors**2) < 4.5 * 0.05**2
    assert model.n_iter_ == len(model.loss_curve_)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


def test_identity_activation_gives_affine_model():
    series = make_nonlinear_ar_series(300)
    model = SequenceReplayRegressor(
        activation="identity", early_stopping=False, max_iter=5, random_state=0
    )
    first_input = series[:100]
    second_input = series[100:200]
    model.fit(series)
    assert_allclose(
        model.predict((first_input + second_input) / 2),
        (model.predict(first_input) + model.predict(second_input)) / 2,
        atol=1e-9,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_variable_projection_zeroes_readout_gradient(seed):
    model, training_data = make_random_model_and_data(seed)
    training_data = training_data._replace(inputs=np.nan_to_num(training_data.inputs))
    loss, weights = build_compiled_loss(model, training_data, K=1)
    prior = WeightPrior(0 * weights, np.ones(len(weights)), 1.0)
    initial_error = loss.compute_value(weights)
    initial_gradient = loss.compute_gradient()
    optimizer = iterate_variable_projection(loss, weights, prior, 20, np.random.default_rng(0))
    next(optimizer)
    previous_error = loss.compute_value(next(optimizer))
    weights = next(optimizer)
    assert loss.compute_value(weights) < initial_error
    # Each step solves a ridge regression whose penalty is the error before it, per target.
    gradient = loss.compute_gradient() + previous_error / 20 * weights
    readout = slice(model.network.hidden.size, None)
    assert np.abs(gradient[readout]).max() < 1e-9 * np.abs(initial_gradient[readout]).max()
