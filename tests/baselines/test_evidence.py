"""Hyperparameter estimation by evidence maximization."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq._baselines.evidence import Hyperprior, Moments, maximize_evidence


def test_evidence_maximization_recovers_true_variances(rng):
    X = rng.normal(size=(2000, 200))
    weights = rng.normal(size=200) * np.repeat([1.0, 0.1], 100)
    y = X @ weights + 0.5 * rng.normal(size=2000)
    prior = Hyperprior(np.eye(2).repeat(100, axis=0), np.zeros(2), np.full(2, 5.0))
    evidence = maximize_evidence(Moments(X.T @ X, X.T @ y, y @ y, 2000), prior, None)
    assert evidence.noise_variance == pytest.approx(0.25, rel=0.1)
    assert_allclose(evidence.weight_variances[[0, -1]], [1.0, 0.01], rtol=0.35)
