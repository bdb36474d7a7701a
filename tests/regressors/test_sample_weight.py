"""``fit(sample_weight=)``."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseq import SequenceReplayRegressor

from ..series import make_nonlinear_ar_series


@pytest.mark.parametrize(("weight", "expected_slope"), [(0, 1.0), (1, 0.0), (3, -0.5)])
def test_slope_is_weighted_mean_of_two_regimes(make_default_regressor, rng, weight, expected_slope):
    x = rng.choice([-1.0, 1.0], 600)
    is_reversed = rng.permutation(600) < 300
    model = make_default_regressor(input_memory=1, n_members=1, max_iter=2)
    model.fit(x, np.where(is_reversed, -x, x), sample_weight=np.where(is_reversed, weight, 1))
    assert np.mean(model.predict(x) * x) == pytest.approx(expected_slope, abs=0.07)


def test_row_of_weight_zero_is_input_but_not_target(rng):
    """Odd rows are noise, which the next row repeats."""
    series = rng.normal(size=101).repeat(2)[1:]
    model = SequenceReplayRegressor(input_memory=2, K=1, n_members=1, max_iter=1)
    model.fit(series, sample_weight=np.arange(201) % 2 == 0)
    assert_allclose(model.predict(series)[4::2], series[4::2], atol=1e-3)


@pytest.mark.parametrize("solver", ["auto", "basic"])
def test_only_ratios_of_routed_weights_matter(rng, solver):
    X = make_nonlinear_ar_series(80)[:, None]
    weights = rng.uniform(0, 2, 80)
    model = SequenceReplayRegressor(3, K=2, solver=solver, n_members=1, max_iter=2, random_state=0)
    scaled = StandardScaler().fit_transform(X)
    unweighted = model.fit(scaled).predict(scaled)
    expected = model.fit(scaled, sample_weight=weights).predict(scaled)
    assert not np.allclose(unweighted, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(scaler, model.set_fit_request(sample_weight=True))
        assert_allclose(pipeline.fit(X, sample_weight=1024 * weights).predict(X), expected)


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.inf, 1], [1, np.nan, 1], [0, 0, 0], [1, 1]])
def test_invalid_weights_raise(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        SequenceReplayRegressor().fit([1.0, 2.0, 4.0], sample_weight=weights)
