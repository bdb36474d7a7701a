"""The rollout kernel against the naive loss and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq._baselines.base import BaselineFit
from skseq._training.features import build_training_problem
from skseq._training.loss import ReplayLoss
from skseq._training.rollout_graph import build_rollout_graph
from skseq._training.settings import TrainingSettings

from .. import naive
from ..random_models import SEEDS, make_random_model_and_data


def build_compiled_loss(model, training_data, K, with_restarts=False):
    """Return the loss over every origin, and the model's weights as a flat vector."""
    baseline_fit = BaselineFit.from_model(model.baseline, training_data)
    problem = build_training_problem(training_data, model, baseline_fit)
    n_neurons = model.network.hidden.shape[2]
    activation = model.network.activation
    settings = TrainingSettings(n_neurons, K, "lm", activation, 1.0, 1, False, 1, 0.0, None, 0)
    graph = build_rollout_graph(
        problem, settings._replace(is_recurrent=with_restarts), np.random.default_rng(0)
    )
    weights = np.append(model.network.hidden, model.network.readout)
    return ReplayLoss(problem, graph, settings), weights


@pytest.mark.parametrize("K", [1, 2, 7])
@pytest.mark.parametrize("seed", SEEDS)
def test_loss_matches_naive_implementation(seed, K):
    model, training_data = make_random_model_and_data(seed)
    loss, weights = build_compiled_loss(model, training_data, K)
    assert loss.compute_value(weights) == pytest.approx(
        naive.compute_replay_loss(model, training_data, K), rel=1e-10
    )


@pytest.mark.parametrize("K", [1, 5])
@pytest.mark.parametrize("seed", SEEDS)
def test_gradient_matches_finite_differences(seed, K):
    loss, weights = build_compiled_loss(*make_random_model_and_data(seed), K, with_restarts=True)
    perturbations = 1e-6 * np.eye(len(weights))
    expected = [
        (loss.compute_value(weights + delta) - loss.compute_value(weights - delta)) / 4e-6
        for delta in perturbations
    ]
    loss.compute_value(weights)
    assert_allclose(loss.compute_gradient(), expected, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize("seed", [1, 4, 6])
def test_mean_sketched_hessian_matches_gauss_newton_matrix(seed, rng):
    loss, weights = build_compiled_loss(*make_random_model_and_data(seed), 3, with_restarts=True)

    def compute_residuals(perturbed_weights):
        loss.compute_value(perturbed_weights)
        return (np.sqrt(loss.residual_weights) * loss.residuals).ravel()

    perturbations = 1e-6 * np.eye(len(weights))
    differences = [
        compute_residuals(weights + delta) - compute_residuals(weights - delta)
        for delta in perturbations
    ]
    jacobian = np.array(differences).T / 2e-6
    expected = jacobian.T @ jacobian
    loss.compute_value(weights)
    actual = np.mean([loss.estimate_hessian(rng, 1.5) for _ in range(300)], axis=0)
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)
