"""Synthetic series generators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import gammaln

from skseq.datasets import make_long_memory, make_mackey_glass, make_short_memory

GENERATORS = [make_long_memory, make_mackey_glass, make_short_memory]


@pytest.mark.parametrize("make_dataset", GENERATORS)
def test_generator_respects_n_samples_and_random_state(make_dataset):
    assert make_dataset(1).shape == (1, 1)
    assert_array_equal(make_dataset(50, random_state=1), make_dataset(50, random_state=1))
    assert not np.array_equal(make_dataset(50, random_state=1), make_dataset(50, random_state=2))
    with pytest.raises(ValueError, match="n_samples"):
        make_dataset(0)


def test_mackey_glass_satisfies_delay_differential_equation():
    x = make_mackey_glass(1000, sampling=0.1, scale=False, random_state=0)[:, 0]
    delayed = x[:-171]
    assert_allclose(
        np.diff(x)[170:] / 0.1, 0.2 * delayed / (1 + delayed**10) - 0.1 * x[170:-1], atol=1e-12
    )
    assert_array_equal(make_mackey_glass(16, scale=False, random_state=0)[:, 0], x[:960:60])
    assert_allclose(np.quantile(make_mackey_glass(), [0, 1]), [-1, 1])


def estimate_covariance(make_dataset, **options):
    """Return the sample covariance matrix of 24 rows, and the lag of each entry."""
    samples = np.hstack([make_dataset(24, random_state=seed, **options) for seed in range(4000)])
    return samples @ samples.T / 4000, np.abs(np.subtract.outer(*[np.arange(24)] * 2))


@pytest.mark.parametrize("hurst", [0.55, 0.95])
def test_long_memory_matches_theoretical_covariance(hurst):
    actual, lags = estimate_covariance(make_long_memory, hurst=hurst)
    d = hurst - 0.5
    expected = np.exp(gammaln(lags + d) + gammaln(1 - d) - gammaln(lags + 1 - d) - gammaln(d))
    assert_allclose(actual, expected, atol=0.08)


def test_short_memory_is_stationary_from_first_row():
    actual, lags = estimate_covariance(make_short_memory, tau=5)
    assert_allclose(actual, np.exp(-lags / 5), atol=0.08)
