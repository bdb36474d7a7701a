"""Forecasts through the packet and pyramid bases of ``DWTTransformer``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skseq import DWTTransformer, InterpolationBank, SequenceReplayRegressor, forecast

from ..naive import forecast_by_predict
from ..series import make_nonlinear_ar_series

pytestmark = pytest.mark.parametrize("basis", ["packet", "pyramid"])


def make_regressor():
    return SequenceReplayRegressor(
        3, K=1, input_memory=4, n_members=2, max_iter=3, early_stopping=False, random_state=0
    )


@pytest.mark.parametrize("kind", [None, "wavelet"])
def test_forecast_with_y_equals_repeated_predict(basis, kind):
    series = make_nonlinear_ar_series(122)
    X = series[:-1, None]
    y = series[1:]
    options = {"wavelet": "db2", "level": 2, "basis": basis}
    steps = [DWTTransformer(**options), make_regressor()]
    if kind is not None:
        dwt = DWTTransformer(decomposition="decimated", **options)
        steps = [dwt, InterpolationBank(kind, **options), Ridge()]
    pipeline = make_pipeline(*steps).fit(X, y)
    assert_allclose(forecast(pipeline, X, y, n_steps=5), forecast_by_predict(pipeline, X, y, 5))


def test_forecast_without_y_continues_sinusoids(basis):
    rows = np.arange(210)
    series = np.sin(0.3 * rows) + 0.5 * np.sin(1.9 * rows)
    pipeline = make_pipeline(DWTTransformer(level=2, basis=basis), make_regressor())
    forecasts = forecast(pipeline.fit(series[:200]), series[:200], n_steps=10)
    assert_allclose(forecasts, series[200:], atol=0.05)
