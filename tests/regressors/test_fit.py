"""Options of ``fit``, and series of extreme scale or length."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skseq import SequenceReplayRegressor

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave


@pytest.mark.parametrize(
    "series",
    [
        make_nonlinear_ar_series(60),
        make_nonlinear_ar_series(200),
        make_sine_wave(150, noise=0.2),
        make_river_frame(100),
    ],
)
def test_all_members_are_kept_without_early_stopping(make_small_regressor, series):
    assert make_small_regressor().fit(series).n_members_ == 2


def test_verbose_prints_progress_bar(make_small_regressor, capsys):
    make_small_regressor(verbose=True).fit(make_nonlinear_ar_series(100))
    assert "iterations" in capsys.readouterr().err


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_forecast_is_scale_equivariant(make_small_regressor, scale):
    series = make_nonlinear_ar_series(150)
    model = make_small_regressor(K=4)  # long replays of this chaotic series amplify rounding errors
    scaled_forecast = model.fit(scale * series).forecast(scale * series, n_steps=3)
    assert_allclose(
        scaled_forecast / scale,
        model.fit(series).forecast(series, n_steps=3),
        atol=1e-4,
    )


@parametrize_alternating("early_stopping", [True, False])
def test_very_short_series_gives_bounded_forecast(make_small_regressor, rng, early_stopping):
    for length in range(2, 31):
        series = rng.normal(size=length)
        model = make_small_regressor(early_stopping=early_stopping).fit(series)
        assert np.abs(model.forecast(series, n_steps=30)).max() < 100


@pytest.mark.parametrize("method", ["predict", "complete"])
def test_simulation_needs_one_observed_output(method, rng):
    inputs = rng.normal(size=200)
    X = np.column_stack([inputs, lfilter([1.0], [1.0, -0.9], inputs)])
    call = getattr(SequenceReplayRegressor(replayed=[1], max_iter=1).fit(X), method)
    unobserved = X * [1, np.nan]
    with pytest.raises(ValueError, match="no observed value of a replayed column"):
        call(unobserved)
    unobserved[0] = X[0]
    assert np.abs(np.reshape(call(unobserved), (200, -1))[50:, -1] - X[50:, 1]).max() < 0.1
