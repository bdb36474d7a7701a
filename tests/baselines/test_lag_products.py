import numpy as np
import pytest

from skseq._baselines.lag_products import compute_lag_products
from skseq._model.training_data import TrainingData


@pytest.mark.parametrize("seed", range(8))
def test_products_equal_those_of_the_explicit_lag_matrix(seed):
    rng = np.random.default_rng(seed)
    lags = rng.integers(1, 7, size=rng.integers(1, 4))
    inputs = rng.normal(size=(40, len(lags)))
    targets = rng.normal(size=(40, 2))
    weights = rng.random(40) if seed % 2 else np.ones(40)
    rows = np.flatnonzero(rng.random(40) < 0.9)
    data = TrainingData(inputs, targets, np.array([0, 40]), -np.ones(len(lags), int), (), weights)

    lag_matrix = [
        [inputs[t - lag, j] * (t >= lag) for j, count in enumerate(lags) for lag in range(count)]
        for t in rows
    ]
    values = np.column_stack([lag_matrix, np.ones(len(rows)), targets[rows]])
    expected = (values.T * weights[rows]) @ values
    np.testing.assert_allclose(compute_lag_products(data, rows, lags), expected, atol=1e-12)
