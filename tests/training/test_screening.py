"""The test for nonlinearity that decides whether a default fit trains networks."""

import numpy as np
import pytest
from scipy.signal import lfilter

from skseq import SequenceReplayRegressor
from skseq._baselines.arx import AutoOrderARX
from skseq._model.training_data import TrainingData
from skseq._training import config
from skseq._training.screening import estimate_score_ratio

from ..series import make_rossler_series


def make_linear_series(seed, row_count=800):
    noise = np.random.default_rng(seed).standard_t(4, row_count)
    return lfilter([1.0], [1.0, -0.7], noise)


def simulate_map(compute_next, row_count=800):
    series = 0.2 * np.random.default_rng(0).normal(size=row_count)
    for t in range(50, row_count):
        series[t] += compute_next(series[:t])
    return series


def estimate_ratio(series):
    values = ((series - series.mean()) / series.std())[:, None]
    data = TrainingData(values[:-1], values[1:], np.array([0, len(values) - 1]), np.zeros(1, int))
    return estimate_score_ratio(data, AutoOrderARX(config.BASELINE).fit(data), 0)


@pytest.mark.parametrize("row_count", [60, 800])
@pytest.mark.parametrize("seed", range(4))
def test_linear_series_with_heavy_tails_needs_no_network(seed, row_count):
    assert estimate_ratio(make_linear_series(seed, row_count)) > config.MAX_CHALLENGER_RATIO


@pytest.mark.parametrize(
    "series",
    [
        simulate_map(lambda past: 1.5 * np.cos(2 * past[-1])),
        simulate_map(lambda past: 1.5 * np.cos(2 * past[-40])),
        simulate_map(lambda past: np.cos(2 * (past[-1] + past[-2]))),
        simulate_map(lambda past: past[-1] + 1.5 * np.cos(2 * (past[-1] - past[-2]))),
        make_rossler_series(800),
    ],
    ids=["map", "distant lag", "two lags", "differences", "noise-free flow"],
)
def test_nonlinearity_is_detected(series):
    assert estimate_ratio(series) < config.WEAK_GAIN_RATIO


def test_screened_fit_reports_the_baseline_as_one_iteration():
    series = make_linear_series(0)
    model = SequenceReplayRegressor(random_state=0).fit(series)
    assert next(iter(model.validation_scores_)) == "linear"
    assert not any(name.endswith("lags") for name in model.validation_scores_)
    assert (model.n_members_, model.n_iter_) == (0, 1)
    errors = (model.predict(series) - series)[16:] / series.std()
    assert model.loss_curve_ == pytest.approx([np.mean(errors**2)], rel=0.01)


@pytest.mark.parametrize("options", [{"n_neurons": 4}, {"K": 2}, {"input_memory": 4}])
def test_explicit_parameter_always_trains_networks(options):
    model = SequenceReplayRegressor(n_members=1, max_iter=2, random_state=0, **options)
    scores = model.fit(make_linear_series(0, 100)).validation_scores_
    assert "recurrent, 4 lags" in scores
