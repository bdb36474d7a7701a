"""The lower bound that ``non_negative`` applies to outputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    StandardScaler,
)

from skseq import DWTTransformer, backtest, complete, forecast, forecast_interval

from ..conftest import parametrize_alternating, replay_only
from ..series import make_sine_wave


def make_counts(row_count=300):
    rate = np.maximum(30 * make_sine_wave(row_count, period=12), 0)
    return np.random.default_rng(0).poisson(rate).astype(float)


@parametrize_alternating("convert", [np.asarray, pd.Series, pl.Series])
def test_all_outputs_are_non_negative_for_count_data(make_small_regressor, convert):
    counts = make_counts()
    with_gaps = np.where(np.arange(300) % 50 > 38, np.nan, counts)
    for non_negative in ("auto", False):
        model = make_small_regressor(non_negative=non_negative).fit(convert(counts))
        outputs = [
            model.predict(convert(counts)),
            model.forecast(convert(counts), n_steps=60),
            model.stream(convert(counts)).forecast(n_steps=60),
            model.complete(convert(with_gaps)),
            model.complete(convert(with_gaps), smooth=True),
            backtest(model, convert(counts), n_steps=6, start=200, refit=False).forecast,
            forecast_interval(model, convert(counts), n_steps=12).lower,
        ]
        minima = np.array([np.asarray(output).min() for output in outputs])
        assert (minima == 0).all() if non_negative else (minima < 0).all()


def test_bound_is_per_column_and_can_be_forced(make_small_regressor):
    X = np.column_stack([make_counts(), make_sine_wave(300, 12)])
    assert_array_equal(
        make_small_regressor().fit(X).forecast(X, n_steps=24).min(axis=0) < 0, [False, True]
    )
    assert make_small_regressor(non_negative=True).fit(X).forecast(X, n_steps=24).min() == 0


def compute_difference(X):
    return np.diff(X, axis=0, prepend=X[:1])


PIPELINE_STEPS = {
    "standard": StandardScaler,
    "min_max": MinMaxScaler,
    "power": PowerTransformer,
    "pca": PCA,
    "negated": lambda: FunctionTransformer(np.negative),
    "root": lambda: FunctionTransformer(np.sqrt),
    "dwt": lambda: DWTTransformer(level=1),
    "difference": lambda: FunctionTransformer(compute_difference),
    "undeclared": lambda: FunctionTransformer(lambda X: np.log(X + 1)),
}


@pytest.mark.parametrize("name", PIPELINE_STEPS)
@replay_only
def test_bound_applies_in_original_units_through_pipeline(make_small_regressor, name):
    counts = make_counts()[:, None]
    pipeline = make_pipeline(PIPELINE_STEPS[name](), make_small_regressor()).fit(counts)
    assert 0 <= forecast(pipeline, counts, n_steps=36).min() < 1e-9
    if name not in ("dwt", "difference"):
        assert (
            complete(pipeline, np.where(np.arange(300)[:, None] % 50 > 38, np.nan, counts)).min()
            >= 0
        )
    if name != "power":
        trend = np.arange(900.0, 500, -4)[:, None]
        pipeline = make_pipeline(PIPELINE_STEPS[name](), make_small_regressor(early_stopping=True))
        pipeline.fit(trend)
        assert_allclose(forecast(pipeline, trend, n_steps=5)[:, 0], np.arange(500, 480, -4), atol=2)


def test_scaler_does_not_change_bounded_forecast(make_small_regressor):
    counts = make_counts()[:, None]
    expected = make_small_regressor().fit(counts).forecast(counts, n_steps=36)
    actual = forecast(
        make_pipeline(StandardScaler(), make_small_regressor()).fit(counts), counts, n_steps=36
    )
    assert_allclose(actual, expected, atol=1e-5)


def test_negative_training_value_disables_bound_for_any_history(make_small_regressor):
    series = make_sine_wave(200, period=40)[:, None]
    for step in (MinMaxScaler(), FunctionTransformer(lambda X: X + 0)):
        pipeline = make_pipeline(step, make_small_regressor(early_stopping=True)).fit(series)
        assert forecast(pipeline, series[1:19], n_steps=10).min() < -0.5


def test_bound_applies_in_original_units_through_target_transform(make_default_regressor):
    counts = make_counts()
    model = TransformedTargetRegressor(
        make_default_regressor(max_iter=3), transformer=StandardScaler()
    )
    X = counts[:-1, None]
    y = counts[1:]
    assert 0 <= forecast(model.fit(X, y), X, y, n_steps=36).min() < 1e-9
    trend = np.arange(900.0, 400, -4)
    X = trend[:-1, None]
    y = trend[1:]
    model.set_params(transformer=MinMaxScaler()).fit(X[:100], y[:100])
    assert_allclose(forecast(model, X[:100], y[:100], n_steps=24), y[100:], atol=0.5)
    assert_allclose(model.predict(X)[100:], y[100:], atol=0.5)
    decay = np.exp(np.linspace(4, -1, 125))
    X = decay[:-1, None]
    y = decay[1:]
    pipeline = make_pipeline(FunctionTransformer(np.log), make_default_regressor(max_iter=3))
    model = TransformedTargetRegressor(pipeline, func=np.log, inverse_func=np.exp)
    assert_allclose(model.fit(X[:90], y[:90]).predict(X)[90:], y[90:], rtol=0.01)


@parametrize_alternating("steps", [[], [StandardScaler()], [FunctionTransformer(lambda X: X + 0)]])
def test_negative_value_in_history_disables_automatic_bound(make_small_regressor, steps):
    series = 5 + make_sine_wave(300, period=40, noise=0.1)[:, None] - np.arange(300)[:, None] / 40
    for non_negative, expected_sign in (("auto", -1), (True, 0)):
        pipeline = make_pipeline(
            *steps, make_small_regressor(non_negative=non_negative, early_stopping=True)
        )
        actual = forecast(pipeline.fit(series[:120]), series[:275], n_steps=1)
        assert np.sign(actual.round(9)) == expected_sign
