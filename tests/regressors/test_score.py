"""The ``score`` method."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from ..series import make_nonlinear_ar_series, make_river_frame


def test_score_is_r2_over_rows_with_observed_target(make_small_regressor):
    series = make_nonlinear_ar_series(200)
    series[[0, 70]] = np.nan
    model = make_small_regressor().fit(series)
    scored_rows = np.delete(np.arange(200), [0, 1, 70])
    assert model.score(series) == pytest.approx(
        r2_score(series[scored_rows], model.predict(series)[scored_rows])
    )


def test_score_applies_one_sample_weight_per_input_row(make_small_regressor, rng):
    series = make_river_frame(120).flow.drop(make_river_frame(120).index[[40, 41]])
    weights = rng.exponential(size=len(series))
    model = make_small_regressor().fit(series)
    expected = r2_score(series[1:], model.predict(series)[1:], sample_weight=weights[1:])
    assert model.score(series, sample_weight=weights) == pytest.approx(expected)
    assert model.score(series) != pytest.approx(expected)
    with pytest.raises(ValueError, match="sample_weight must have one value for each of the 118"):
        model.score(series, sample_weight=weights[1:])
