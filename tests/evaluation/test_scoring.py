"""Cross-validation with ``make_replay_scorer`` and ``RollingOriginSplit``."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skseq import (
    DWTTransformer,
    RollingOriginSplit,
    SequenceReplayRegressor,
    backtest,
    make_replay_scorer,
)

from ..conftest import parametrize_alternating, replay_only
from ..series import make_nonlinear_ar_series, make_sine_wave
from .cases import CONTAINERS, STEPS


def compute_backtest_scores(estimator, X, y, splits, n_steps):
    scores = []
    for train, test in splits:
        arguments = [
            [data[:stop] for data in (X, y) if data is not None]
            for stop in (len(train), test[-1] + 1)
        ]
        model = clone(estimator).fit(*arguments[0])
        scores.append(
            -backtest(model, *arguments[1], n_steps=n_steps, start=len(train), refit=False).error()
        )
    return scores


def test_scorer_equals_negated_backtest_error(make_small_regressor):
    long_series = make_nonlinear_ar_series(90)
    short_series = make_nonlinear_ar_series(60, seed=1)
    model = make_small_regressor().fit(long_series)
    scorer = make_replay_scorer(5, warmup=20, metric=mean_absolute_error)
    results = backtest(model, [long_series, short_series], n_steps=5, start=20, refit=False)
    errors = np.concatenate([np.abs(result.forecast - result.actual) for result in results])
    unpickled_scorer = pickle.loads(pickle.dumps(scorer))
    actual = unpickled_scorer(model, [long_series, short_series, short_series[:9]])
    assert actual == pytest.approx(-errors.mean())
    with pytest.raises(ValueError, match="at least 25 rows"):
        scorer(model, short_series[:24])


@pytest.mark.parametrize("scoring", [None, make_replay_scorer(5)])
def test_grid_search_scores_list_of_sequences(make_small_regressor, scoring):
    sequences = [make_sine_wave(length, noise=0.1, seed=length) for length in (20, 31, 45, 50)]
    search = GridSearchCV(
        make_small_regressor(), {"K": [1, 3]}, cv=2, scoring=scoring, error_score="raise"
    )
    assert np.isfinite(search.fit(sequences).cv_results_["mean_test_score"]).all()


@parametrize_alternating(
    ("container", "is_supervised", "steps"),
    [
        ("dated", False, "bare"),
        ("numbered", False, "bare"),
        ("array", True, "bare"),
        ("polars", True, "scaler"),
    ],
)
def test_scorer_uses_training_rows_as_history(
    make_small_regressor, container, is_supervised, steps
):
    values = make_nonlinear_ar_series(181)
    X = CONTAINERS[container](values[:-1])
    y = values[1:] if is_supervised else None
    model = make_pipeline(*STEPS[steps](), make_small_regressor())
    cv = TimeSeriesSplit(2, test_size=12)
    actual = cross_val_score(model, X, y, cv=cv, scoring=make_replay_scorer(6), error_score="raise")
    assert_allclose(actual, compute_backtest_scores(model, X, y, cv.split(X), 6))


@pytest.mark.parametrize("name", [*STEPS, "ridge", "forest"])
@replay_only
def test_rolling_origin_split_scores_only_rows_after_training(make_small_regressor, name):
    values = make_nonlinear_ar_series(181)
    X = values[:-1, None]
    y = values[1:] if name not in STEPS else None
    third_party_models = {
        "ridge": make_pipeline(DWTTransformer(), Ridge()),
        "forest": RandomForestRegressor(5, random_state=0),
    }
    model = (
        make_pipeline(*STEPS[name](), make_small_regressor())
        if name in STEPS
        else third_party_models[name]
    )
    cv = RollingOriginSplit(2, n_steps=5, stride=20)
    actual = cross_val_score(model, X, y, cv=cv, scoring=make_replay_scorer(5), error_score="raise")
    assert [(len(train), len(test)) for train, test in cv.split(X)] == [(155, 160), (175, 180)]
    assert_allclose(actual, compute_backtest_scores(model, X, y, cv.split(X), 5))


def test_rolling_origin_split_rejects_lists_and_short_series():
    with pytest.raises(ValueError, match="list of sequences"):
        next(RollingOriginSplit(n_steps=2).split([make_nonlinear_ar_series(30)] * 9))
    with pytest.raises(ValueError, match="at least 32 rows; got 31"):
        next(RollingOriginSplit(n_steps=10).split(make_nonlinear_ar_series(31)))


def test_fold_without_history_uses_warmup_or_raises(rng):
    series = 5 * np.tile(rng.normal(size=40), 15) + rng.normal(size=600)
    model = SequenceReplayRegressor(input_memory=45, max_iter=2, random_state=0).fit(series[:500])
    scorer = make_replay_scorer(4)
    expected = backtest(model, series, n_steps=4, start=560).error()
    assert scorer(model, series[500:]) == pytest.approx(-expected, rel=0.02)
    for row_count in (40, 4):
        with pytest.raises(ValueError, match=r"RollingOriginSplit\(n_steps=4\)"):
            scorer(model, series[500 : 500 + row_count])


@pytest.mark.parametrize(
    ("metric", "sign"),
    [
        (r2_score, 1),
        (mean_absolute_error, -1),
        (lambda y_true, y_pred: -mean_squared_error(y_true, y_pred), 1),
    ],
)
def test_scorer_sign_follows_greater_is_better(make_small_regressor, metric, sign):
    series = make_sine_wave(200, noise=0.3)
    model = make_small_regressor().fit(series[:120])
    metric_value = backtest(model, series[120:], n_steps=3, start=30).error(metric)
    for greater_is_better, expected in (
        ("auto", sign * metric_value),
        (True, metric_value),
        (False, -metric_value),
    ):
        scorer = make_replay_scorer(
            3, warmup=30, metric=metric, greater_is_better=greater_is_better
        )
        assert scorer(model, series[120:]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="greater_is_better"):
        make_replay_scorer(3, warmup=30, metric=lambda y_true, y_pred: 1.0)(model, series[120:])


@pytest.mark.parametrize("is_supervised", [False, True])
@pytest.mark.parametrize("step", [FunctionTransformer(lambda X: X + 0), DWTTransformer(level=1)])
@replay_only
def test_scorer_uses_training_rows_as_history_through_stateful_steps(
    make_small_regressor, step, is_supervised
):
    values = make_nonlinear_ar_series(301)
    X = CONTAINERS["array" if is_supervised else "dated"](values[:-1])
    y = values[1:] if is_supervised else None
    # The step pads the start of a fold, which would dominate the error of an accurate model.
    model = make_pipeline(step, make_small_regressor(activation="identity"))
    cv = TimeSeriesSplit(2, test_size=80)
    actual = cross_val_score(model, X, y, cv=cv, scoring=make_replay_scorer(1), error_score="raise")
    assert_allclose(actual, compute_backtest_scores(model, X, y, cv.split(X), 1), rtol=0.25)


def test_rolling_origin_split_scores_n_steps_rows_with_stochastic_regressor():
    values = make_nonlinear_ar_series(201)
    model = RandomForestRegressor(20, random_state=np.random.RandomState(0))
    options = {
        "cv": RollingOriginSplit(2, n_steps=5),
        "scoring": make_replay_scorer(
            5, metric=lambda y_true, y_pred: len(y_true), greater_is_better=True
        ),
    }
    assert list(cross_val_score(model, values[:-1, None], values[1:], **options)) == [5, 5]
