"""Predictions do not depend on future rows."""

import numpy as np
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skseq import DWTTransformer, backtest, check_causality, make_replay_scorer

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_river_frame


@parametrize_alternating("seed", range(3))
def test_white_noise_scores_near_zero(make_default_regressor, seed):
    noise = np.random.default_rng(seed).normal(size=3000)
    model = make_default_regressor().fit(noise[:1000])
    assert -0.05 < model.score(noise[1000:]) <= 0.02
    assert model.n_members_ <= 1


@parametrize_alternating("variant", ["series", "supervised", "ridge"])
def test_dwt_pipeline_does_not_beat_naive_forecast_of_random_walk(
    make_small_regressor, rng, variant
):
    random_walk = rng.normal(size=2500).cumsum()
    train, test = (
        (segment,) if variant == "series" else (segment[:-1, None], segment[1:])
        for segment in np.split(random_walk, [1000])
    )
    pipeline = make_pipeline(
        DWTTransformer("db2", 3),
        Ridge() if variant == "ridge" else make_small_regressor(early_stopping=True),
    )
    error = -make_replay_scorer(10, warmup=50)(pipeline.fit(*train), *test)
    naive_error = np.mean(
        [np.mean((random_walk[1050 + k :] - random_walk[1050:-k]) ** 2) for k in range(1, 11)]
    )
    assert 0.95 * naive_error < error < (10 if variant == "ridge" else 1.5) * naive_error


def test_outlier_in_last_row_does_not_change_backtest_forecasts(make_small_regressor):
    series = make_nonlinear_ar_series(200)
    model = make_small_regressor().fit(series[:150])
    expected, actual = (
        backtest(model, X, n_steps=5, start=150) for X in (series, [*series[:-1], 1e6])
    )
    assert_array_equal(actual.forecast, expected.forecast)


def test_default_predict_and_complete_are_causal(make_small_regressor):
    frame = make_river_frame(150)
    frame.iloc[[0, 30, 31, 90], 0] = frame.iloc[[0, 1, 60], 1] = np.nan
    model = make_small_regressor(replayed="flow").fit(frame)
    check_causality(model, frame)
    assert_array_equal(model.complete(frame[:32]), model.complete(frame)[:32])
