"""Recursive forecasts that feed each prediction back through the Pipeline steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from skseq import (
    DWTTransformer,
    InterpolationBank,
    SequenceMinMaxScaler,
    backtest,
    check_causality,
    forecast,
)

from ..conftest import parametrize_alternating
from ..series import make_flow_with_gap, make_nonlinear_ar_series, make_river_frame


def compute_running_mean(X):
    return np.cumsum(X, axis=0) / np.arange(1, len(X) + 1)[:, None]


FEATURE_STEPS = {
    "dwt": lambda: [DWTTransformer("db2", 3)],
    "decimated": lambda: [DWTTransformer("db2", 2, decomposition="decimated"), InterpolationBank()],
    "dwt and tanh": lambda: [DWTTransformer("db2", 1), FunctionTransformer(np.tanh)],
    "polynomial": lambda: [PolynomialFeatures(include_bias=False)],
    "unbounded": lambda: [FunctionTransformer(lambda X: np.hstack([X, compute_running_mean(X)]))],
}


@parametrize_alternating("final_estimator", ["skseq", "skseq", "ridge"])  # one for each class
@pytest.mark.parametrize("name", FEATURE_STEPS)
def test_recursive_forecast_equals_repeated_predict(
    make_small_regressor, rng, name, final_estimator
):
    series = make_nonlinear_ar_series(161)
    X = np.column_stack([rng.normal(size=160), series[:-1]])
    y = series[1:]
    if name in ("dwt", "decimated"):
        X[70:95, 0] = X[100:103, 1] = y[99:102] = np.nan
    is_training_row = ~np.isnan(y) | (final_estimator == "skseq")
    pipeline = make_pipeline(
        *FEATURE_STEPS[name](), Ridge() if final_estimator == "ridge" else make_small_regressor()
    )
    pipeline.fit(X[is_training_row], y[is_training_row])
    result = backtest(pipeline, X, y, n_steps=6, start=3, stride=13, refit=False)
    for origin, actual in zip(result.origins, result.forecast, strict=True):
        rows = X[:origin]
        values = [y[origin - 1]]
        for k in range(6):
            rows = np.vstack([rows, [X[origin + k, 0], values[-1]]])
            values.append(pipeline.predict(rows)[-1])
        assert_allclose(actual, values[1:], atol=1e-8)
    assert_allclose(
        forecast(pipeline, X[:origin], y[:origin], n_steps=6, exog=X[origin:, 0]), actual
    )


def test_list_forecast_equals_single_sequence_forecast(make_small_regressor):
    sequences = [make_nonlinear_ar_series(length, seed=length) for length in (60, 90)]
    pipeline = make_pipeline(SequenceMinMaxScaler(), make_small_regressor()).fit(sequences)
    assert_allclose(
        forecast(pipeline, sequences, n_steps=3)[0], forecast(pipeline, sequences[0], n_steps=3)
    )


def test_backtest_through_forward_fill_step_equals_predict():
    X = make_flow_with_gap()[:-1]
    y = make_flow_with_gap().flow[1:]
    pipeline = make_pipeline(FunctionTransformer(pd.DataFrame.ffill), Ridge()).fit(X[:120], y[:120])
    result = backtest(pipeline, X, y, n_steps=1, start=112, stride=20, refit=False)
    assert_allclose(result.forecast[:, 0], pipeline.predict(X)[result.origins])


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
def test_float32_backtest_matches_float64(make_small_regressor, convert):
    X = convert(make_river_frame(100).to_numpy(np.float32))
    pipeline = make_pipeline(StandardScaler(), make_small_regressor(replayed=0)).fit(X)
    check_causality(pipeline, X)
    float32_result, float64_result = (
        backtest(pipeline, data, n_steps=3, start=80) for data in (X, X.astype(float))
    )
    assert_allclose(float32_result.forecast, float64_result.forecast, rtol=1e-6)


def test_backtest_through_time_based_rolling_window_equals_predict(make_small_regressor):
    X = make_river_frame(80)[["flow"]][:-1]
    y = make_river_frame(80).flow[1:]
    weekly_mean = FunctionTransformer(
        lambda table: table.assign(week=table.flow.rolling("7D").mean())
    )
    pipeline = make_pipeline(weekly_mean, make_small_regressor()).fit(X, y)
    result = backtest(pipeline, X, y, n_steps=1, start=70, refit=False)
    assert_allclose(result.forecast[:, 0], pipeline.predict(X)[70:])


def test_in_place_step_does_not_modify_input(make_small_regressor):
    X = make_river_frame(100).to_numpy().copy()
    pipeline = make_pipeline(StandardScaler(copy=False), make_small_regressor()).fit(X.copy())
    expected = forecast(
        make_pipeline(StandardScaler(), make_small_regressor()).fit(X), X, n_steps=3
    )
    assert_allclose(forecast(pipeline, X, n_steps=3), expected)
    assert_array_equal(X, make_river_frame(100).to_numpy())


def test_parallel_feature_union_matches_serial_on_time_indexed_frame():
    flow = make_river_frame(101).flow
    X = flow[:-1].to_frame()
    y = flow[1:]
    forecasts = [
        forecast(make_pipeline(union, Ridge()).fit(X, y), X, y, n_steps=3)
        for n_jobs in (None, 2)
        for union in [make_union(SequenceMinMaxScaler(), DWTTransformer(level=2), n_jobs=n_jobs)]
    ]
    pd.testing.assert_series_equal(*forecasts)


def test_pipeline_fitted_on_single_series_forecasts_list(make_small_regressor):
    series = np.exp(make_nonlinear_ar_series(200))
    pipeline = make_pipeline(
        FunctionTransformer(lambda values: np.log(values)), make_small_regressor()
    )
    pipeline.fit(series)
    actual = forecast(pipeline, [series[:100], series[100:]], n_steps=2)
    assert_allclose(actual[1], forecast(pipeline, series[100:], n_steps=2))
