"""Anomaly scores, against the innovations of a known process."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseq import DWTTransformer, score_anomalies

from ..conftest import replay_only

INNOVATIONS = np.random.default_rng(1).normal(size=600)
SERIES = lfilter([1], [1, -0.9], INNOVATIONS)
SPIKES = [300, 305, 400, 401]


def add_spikes(series, height=15.0):
    return series + height * np.isin(np.arange(len(series)), SPIKES)


def find_flagged_rows(scores):
    return np.flatnonzero(np.abs(scores) > 4).tolist()


def test_scores_are_standardized_innovations(make_small_regressor):
    model = make_small_regressor().fit(7 * SERIES)
    scores = score_anomalies(model, 7 * SERIES)
    assert scores[0] == 0
    assert np.std((scores - INNOVATIONS)[30:]) < 0.4
    assert_allclose(score_anomalies(model, 7 * SERIES[:200]), scores[:200])


@replay_only
@pytest.mark.parametrize("is_supervised", [False, True])
@pytest.mark.parametrize(
    "steps",
    [[], [StandardScaler()], [FunctionTransformer(np.negative)], [DWTTransformer(level=1)]],
    ids=["bare", "scaler", "decreasing", "wavelets"],
)
def test_spike_does_not_flag_later_rows(make_small_regressor, steps, is_supervised):
    def split_series(x):
        return (np.append(0, x[:-1])[:, None], x) if is_supervised else (x[:, None],)

    model = make_pipeline(*steps, make_small_regressor()).fit(*split_series(SERIES))
    scores = score_anomalies(model, *split_series(add_spikes(SERIES))).ravel()
    scores[:30] = 0  # row 24 has an innovation of five times the size of those before it
    assert find_flagged_rows(scores) == SPIKES
    assert (scores[SPIKES] > 0).all()


@replay_only
def test_spike_does_not_flag_next_season(make_small_regressor):
    series = 10 * np.sin(np.arange(600) * np.pi / 6) + INNOVATIONS
    model = make_small_regressor(season_length=12).fit(series)
    assert find_flagged_rows(score_anomalies(model, add_spikes(series, -30))) == SPIKES


@replay_only
def test_outlier_that_fit_masked_is_scored(make_small_regressor):
    series = add_spikes(SERIES, 1e6)
    series[100] = np.nan
    with pytest.warns(UserWarning, match="is an outlier"):
        model = make_small_regressor().fit(series)
    scores = score_anomalies(model, series)
    assert find_flagged_rows(scores) == SPIKES
    assert_array_equal(np.isnan(scores), np.isnan(series))


@replay_only
def test_level_shift_is_flagged_briefly(make_small_regressor):
    walk = INNOVATIONS.cumsum()
    scores = score_anomalies(make_small_regressor().fit(walk), walk + 20 * (np.arange(600) >= 300))
    assert 300 in find_flagged_rows(scores)
    assert set(find_flagged_rows(scores)) <= set(range(300, 304))


@replay_only
def test_model_without_feedback_scores_y(make_small_regressor, rng):
    X = rng.normal(size=(600, 1))
    y = 5 * X[:, 0] + INNOVATIONS
    assert (
        find_flagged_rows(score_anomalies(make_small_regressor().fit(X, y), X, add_spikes(y)))
        == SPIKES
    )


@replay_only
def test_long_frame_keeps_its_row_order(make_small_regressor):
    series = [SERIES, 1000 * add_spikes(SERIES)]
    index = pd.MultiIndex.from_product([["a", "b"], range(600)])
    frame = pd.DataFrame({"y": np.hstack(series)}, index).sample(frac=1, random_state=0)
    scores = score_anomalies(make_small_regressor().fit(frame), frame)
    assert scores.index.equals(frame.index)
    assert sorted(scores.index[scores.y.abs() > 4]) == [("b", row) for row in SPIKES]


@replay_only
def test_scores_through_steps_do_not_look_ahead(make_small_regressor):
    model = make_pipeline(DWTTransformer(level=1), make_small_regressor()).fit(SERIES[:300])
    changed = np.append(add_spikes(SERIES)[:450], 10 * SERIES[450:])
    assert_allclose(
        score_anomalies(model, changed)[:450], score_anomalies(model, changed[:450]), atol=1e-6
    )


@replay_only
@pytest.mark.parametrize("noise", [0, 1])
def test_seasonal_series_has_no_false_alarm(make_default_regressor, noise):
    series = np.tile([30.0, 30, 30, 30, 30, 0, 0], 20) + noise * INNOVATIONS[:140]
    assert find_flagged_rows(score_anomalies(make_default_regressor().fit(series), series)) == []


@replay_only
def test_many_nearby_spikes_are_separated(make_small_regressor):
    series = SERIES.copy()
    series[300:312:2] += 20
    scores = score_anomalies(make_small_regressor().fit(SERIES), series)
    assert find_flagged_rows(scores) == [*range(300, 312, 2)]


@replay_only
def test_recurring_spike_becomes_part_of_season(make_small_regressor):
    series = 10 * np.sin(np.arange(600) * np.pi / 6) + INNOVATIONS
    model = make_small_regressor(season_length=12).fit(series)
    series[300::12] += 10
    scores = score_anomalies(model, series)[300::12]
    assert scores[6:10].max() < 0.7 * scores[:2].min()


@replay_only
def test_spike_within_long_first_season_is_flagged(make_small_regressor):
    series = np.tile(np.sin(np.arange(100) * np.pi / 50), 6) + INNOVATIONS
    model = make_small_regressor(season_length=100).fit(series)
    series[60] += 30
    assert find_flagged_rows(score_anomalies(model, series[:80])) == [60]


def test_other_regressor_raises():
    arguments = SERIES[:-1, None], SERIES[1:]
    with pytest.raises(ValueError, match="needs one of skseq's regressors"):
        score_anomalies(Ridge().fit(*arguments), *arguments)
