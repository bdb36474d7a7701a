"""Automatic refitting when a backtest would score training rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from skseq import SequenceReplayRegressor, backtest

from ..conftest import replay_only
from ..series import make_nonlinear_ar_series, make_river_frame
from .cases import CONTAINERS, STEPS

# Training rows are matched by their values, so the model needs no lag selection.
FAST_OPTIONS = {"max_iter": 1, "input_memory": 2, "K": 1}


@pytest.mark.parametrize(
    ("container", "steps"), [*zip(CONTAINERS, [*STEPS, "bare"], strict=True), ("array", "scaler")]
)
@replay_only
def test_default_backtest_refits_only_if_scored_rows_overlap_training_rows(
    make_small_regressor, container, steps
):
    X = CONTAINERS[container](make_nonlinear_ar_series(200))
    pipeline = make_pipeline(*STEPS[steps](), make_small_regressor(**FAST_OPTIONS))
    options = {"n_steps": 3, "start": 150, "stride": 20}
    expected = backtest(clone(pipeline).fit(X[:150]), X, **options)
    assert not expected.refitted
    assert not backtest(clone(pipeline).fit(X[20:120]), X, **options).refitted
    for training_rows in (X, X[:151], X[160:], X[155:185], None):
        actual = backtest(
            pipeline if training_rows is None else clone(pipeline).fit(training_rows), X, **options
        )
        assert actual.refitted
        assert_array_equal(actual.forecast, expected.forecast)


def test_partial_or_revised_training_rows_are_detected(make_small_regressor, rng):
    series = make_nonlinear_ar_series(3000)
    model = pickle.loads(pickle.dumps(make_small_regressor(max_iter=1).fit(series)))
    revised = np.append(series[:2900], rng.normal(size=100))
    for X, start in ((series[1000:1060], 40), (series.astype(np.float32), -50), (revised, 2900)):
        assert backtest(model, X, n_steps=2, start=start).refitted
    assert not backtest(model, make_nonlinear_ar_series(300, seed=1), n_steps=2, start=100).refitted
    frame = make_river_frame(150)
    assert backtest(make_small_regressor().fit(frame), frame + 0.3, n_steps=2, start=100).refitted


@pytest.mark.parametrize("seed", range(5))
@replay_only
def test_repetitive_series_is_not_detected_as_training_rows(make_small_regressor, seed):
    counts = np.random.default_rng(seed).poisson(0.1, 900).astype(float)
    for series in (counts, np.tile([1.0, 3.0, 2.0], 300)):
        model = make_small_regressor(**FAST_OPTIONS).fit(series[:600])
        assert not backtest(model, series, n_steps=2, start=600).refitted
        assert backtest(model, series, n_steps=2, start=590).refitted


def test_partial_fit_rows_are_detected_as_training_rows():
    series = make_nonlinear_ar_series(1500)
    model = SequenceReplayRegressor(3, n_members=1, max_iter=2, random_state=0).fit(series[:500])
    for start in range(500, 1400, 100):
        model.partial_fit(series[start : start + 100])
    assert backtest(model, series, n_steps=2, start=1399).refitted
    assert backtest(model, series[700:900], n_steps=2, start=150).refitted
    assert not backtest(model, series, n_steps=2, start=1400).refitted


@pytest.mark.parametrize("refit", ["auto", np.True_, 25])
@pytest.mark.parametrize("container", ["array", "numbered", "polars"])
def test_third_party_regressor_is_refitted_on_rows_before_origin(rng, container, refit):
    values = rng.normal(size=181)
    X = CONTAINERS[container](values[:-1])
    y = CONTAINERS[container](values[1:])
    model = KNeighborsRegressor(1).fit(X, y)
    assert backtest(model, X, y, n_steps=1, start=150, refit=False).error() < 1e-20
    assert backtest(model, X, y, n_steps=1, start=150, refit=refit).error() > 0.5


@pytest.mark.parametrize("rate", [0.05, 0.3, 1.0, 5.0])
@replay_only
def test_new_count_data_is_not_detected_as_training_rows(make_small_regressor, rate):
    for seed in range(4):
        counts = np.random.default_rng(seed).poisson(rate, 1500).astype(float)
        model = make_small_regressor(**FAST_OPTIONS).fit(counts[:1000])
        assert not backtest(model, counts[1000:], n_steps=2, start=20).refitted
        assert backtest(model, counts[300:], n_steps=2, start=690).refitted
