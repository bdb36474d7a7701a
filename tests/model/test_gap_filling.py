"""Imputation of missing values by ``complete``."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from ..conftest import parametrize_alternating
from ..series import make_sine_wave


@parametrize_alternating("gaps", [[0], [0, 1, 2, 150, 299], np.arange(60, 200), 0.35])
def test_complete_fills_gaps_and_preserves_observed_values(make_default_regressor, rng, gaps):
    true_values = make_sine_wave(300, period=12, noise=0.05)
    series = true_values.copy()
    series[rng.random(300) < gaps if isinstance(gaps, float) else gaps] = np.nan
    model = make_default_regressor().fit(series)
    is_missing = np.isnan(series)
    assert np.isfinite(model.predict(series)).all()
    assert_allclose(model.forecast(series, n_steps=12), make_sine_wave(12, period=12), atol=0.25)
    for smooth in (False, True):
        filled = model.complete(series, smooth=smooth)
        assert_array_equal(filled[~is_missing], true_values[~is_missing])
        assert np.isfinite(filled).all()
        assert np.mean((filled - true_values)[30:] ** 2) < 0.05
