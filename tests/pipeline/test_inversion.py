"""Inversion of Pipeline steps to return forecasts in the original units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from skseq import DWTTransformer, SequenceMinMaxScaler, backtest, forecast

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave

INVERTIBLE_STEPS = {
    "scaler": SequenceMinMaxScaler,
    "standard": StandardScaler,
    "log": lambda: FunctionTransformer(np.log, np.exp, check_inverse=False),
    "box-cox": lambda: PowerTransformer("box-cox"),
    "yeo-johnson": PowerTransformer,
    "pca": PCA,
}


@pytest.mark.parametrize("name", INVERTIBLE_STEPS)
def test_forecast_is_inverse_transformed_to_original_units(make_small_regressor, name):
    X = np.column_stack([make_river_frame(150).flow, np.exp(3 * make_nonlinear_ar_series(150))])
    pipeline = make_pipeline(INVERTIBLE_STEPS[name](), make_small_regressor(non_negative=False))
    pipeline.fit(X)
    step, model = pipeline
    expected = step.inverse_transform(model.forecast(step.transform(X), n_steps=6))
    assert_allclose(forecast(pipeline, X, n_steps=6), expected, rtol=1e-6)
    result = backtest(pipeline, X, n_steps=3, start=120, stride=7, refit=False)
    assert_allclose(result.forecast[2], forecast(pipeline, X[:134], n_steps=3), rtol=1e-6)


def test_log_step_without_inverse_func_is_inverted(make_small_regressor):
    flow = make_river_frame(120).flow
    pipeline = make_pipeline(FunctionTransformer(np.log), make_small_regressor()).fit(flow)
    expected = np.exp(pipeline[-1].forecast(np.log(flow), n_steps=5))
    pd.testing.assert_series_equal(forecast(pipeline, flow, n_steps=5), expected)


@pytest.mark.parametrize("wraps_pipeline", [False, True])
def test_transformed_target_is_inverted(make_small_regressor, wraps_pipeline):
    flow = make_river_frame(150).flow.to_numpy()
    X = flow[:-1, None]
    y = flow[1:]
    log_step = FunctionTransformer(np.log)

    def wrap_with_log_target(model):
        return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)

    model = (
        wrap_with_log_target(make_pipeline(log_step, make_small_regressor()))
        if wraps_pipeline
        else make_pipeline(log_step, wrap_with_log_target(make_small_regressor()))
    )
    expected = (
        make_small_regressor().fit(np.log(X), np.log(y)).forecast(np.log(X), np.log(y), n_steps=5)
    )
    assert_allclose(forecast(model.fit(X, y), X, y, n_steps=5), np.exp(expected))


@parametrize_alternating("convert", [np.asarray, pd.Series, pl.Series])
def test_series_forecast_is_inverted_through_dwt(make_small_regressor, convert):
    series = convert(np.sin(np.arange(240) / 3) + 5)
    pipeline = make_pipeline(DWTTransformer("db2", 2), make_small_regressor(early_stopping=True))
    pipeline.fit(series[:200])
    assert_allclose(forecast(pipeline, series[:200], n_steps=40), series[200:], atol=0.02)


@pytest.mark.parametrize("is_nested", [False, True])
def test_inverse_transform_is_preferred_to_numerical_inversion(
    make_small_regressor, rng, is_nested
):
    X = np.maximum(8 * make_sine_wave(400, 20) + 2 + 0.3 * rng.normal(size=400), 0)[:, None]
    step = QuantileTransformer(n_quantiles=100)
    pipeline = make_pipeline(
        make_column_transformer((step, [0])) if is_nested else step, make_small_regressor()
    )
    pipeline.fit(X)
    step.fit(X)
    predicted = pipeline[-1].forecast(step.transform(X), n_steps=30)
    assert_allclose(forecast(pipeline, X, n_steps=30), step.inverse_transform(predicted), atol=1e-9)


def test_inverse_transform_of_subclassed_step_is_used(make_small_regressor):
    class CustomQuantileTransformer(QuantileTransformer):
        pass

    X = np.round(3 * make_nonlinear_ar_series(300))[:, None]
    pipelines = [
        make_pipeline(
            transformer_class(n_quantiles=50), make_small_regressor(early_stopping=True)
        ).fit(X)
        for transformer_class in (CustomQuantileTransformer, QuantileTransformer)
    ]
    assert_allclose(*(forecast(pipeline, X, n_steps=5) for pipeline in pipelines))


def test_prediction_outside_range_of_step_raises(make_small_regressor):
    X = np.linspace(-3, 0.5, 80)[:, None]
    pipeline = make_pipeline(FunctionTransformer(np.tanh), make_small_regressor()).fit(X)
    with pytest.raises(ValueError, match="no raw value gives the predicted"):
        forecast(pipeline, X, n_steps=200)
