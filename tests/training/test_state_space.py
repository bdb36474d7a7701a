"""The state-space candidate through the regressors: scales, seasons, covariates and calendars."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseq import SequenceReplayRegressor, backtest, check_causality, complete, forecast

WEEK = np.array([1.0, 0.9, 0.8, 1.0, 1.2, 1.6, 1.3])
QUICK_OPTIONS = {"n_neurons": 4, "n_members": 1, "max_iter": 7, "input_memory": 2, "K": 7}


def make_regressor(**options):
    return SequenceReplayRegressor(random_state=0, **QUICK_OPTIONS | options)


def make_panel(rng, series_count, length=70, max_scale=1e3):
    """Return (series, rows, 1) weekly patterns with 5% noise."""
    scales = np.geomspace(1, max_scale, series_count)[:, None]
    noise = 1 + 0.05 * rng.normal(size=(series_count, length))
    return (scales * np.resize(WEEK, length) * noise)[..., None]


def get_selected_name(model):
    return next(iter(model.validation_scores_))


@pytest.mark.parametrize("row_count", [24, 36])
def test_monthly_season_is_kept_from_two_cycles(make_default_regressor, rng, row_count):
    pattern = 100 + 30 * rng.normal(size=12)
    values = np.resize(pattern, row_count) + 2 * rng.normal(size=row_count)
    series = pd.Series(values, pd.date_range("2020", periods=row_count, freq="MS"))
    model = make_default_regressor(max_iter=2).fit(series)
    assert model.season_length_.tolist() == [12]
    assert np.abs(model.forecast(series, n_steps=12) - pattern).mean() < 4


@pytest.mark.parametrize(("value", "expected"), [(1, []), (7, [7]), ([14, 3], [3, 14]), ([], [])])
def test_explicit_season_length_is_used(rng, value, expected):
    model = make_regressor(season_length=value, max_iter=1).fit(make_panel(rng, 1)[0])
    assert model.season_length_.tolist() == expected


def test_scaling_one_series_scales_only_its_forecast(make_small_regressor, rng):
    panel = make_panel(rng, 60, 35)
    factors = np.append(np.ones(59), 1e6)[:, None, None]
    model = make_small_regressor(K=7, input_memory=2, n_members=1)
    expected = model.fit(panel).forecast(panel, n_steps=7)
    assert_allclose(
        expected / panel.mean(axis=1)[:, None],
        np.tile(WEEK[:, None] / WEEK.mean(), (60, 1, 1)),
        rtol=0.2,
    )
    actual = model.fit(factors * panel).forecast(factors * panel, n_steps=7)
    assert_allclose(actual, factors * expected, rtol=1e-3)
    assert_allclose(model.forecast(1e-7 * panel[0], n_steps=7), 1e-7 * expected[0], rtol=1e-3)


def test_unfamiliar_scale_is_forecast_if_autoregression_is_selected(rng):
    time = np.arange(103)
    panel = 10 + 3 * np.sin(time / 2.77 + np.arange(6)[:, None]) + 0.01 * rng.normal(size=(6, 103))
    model = make_regressor(input_memory=8).fit(list(panel[:, :100]))
    assert not get_selected_name(model).startswith("state space")
    for factor in (1e-4, 1, 1e4):
        actual = model.forecast(factor * panel[0, :100], n_steps=3)
        assert_allclose(actual / factor, panel[0, 100:], rtol=0.15)


def test_autoregression_serves_history_without_two_cycles(rng):
    series = np.sin(np.arange(60) * np.pi / 6) + 0.02 * rng.normal(size=60)
    model = SequenceReplayRegressor(n_members=1, max_iter=2, random_state=0).fit(series[:48])
    assert get_selected_name(model) == "state space"
    assert_allclose(model.forecast(series[3:12], n_steps=6), series[12:18], atol=0.4)


def test_correction_learns_what_series_share(rng):
    """Each innovation is reversed at the second step after it, which no filter models."""
    noise = rng.normal(size=(40, 102))
    panel = ((noise[:, 2:] - noise[:, :-2]) * np.geomspace(1, 1e4, 40)[:, None])[..., None] + 1e5
    model = make_regressor(K=1, season_length=1).fit(panel)
    assert get_selected_name(model) == "state space, corrected"
    assert model.n_members_ == 1
    assert (
        model.validation_scores_["state space, corrected"]
        < 0.8 * model.validation_scores_["state space"]
    )


def test_intermittent_demand_is_forecast_at_its_mean(rng):
    scales = np.geomspace(1, 100, 30)[:, None, None]
    panel = scales * (rng.random((30, 150, 1)) < 0.15) * (1 + rng.poisson(5, (30, 150, 1)))
    forecasts = make_regressor().fit(panel).forecast(panel, n_steps=7)
    assert np.mean(forecasts / scales) == pytest.approx(np.mean(panel / scales), rel=0.25)


def test_price_effect_is_shared_between_price_levels(rng):
    discounts = rng.uniform(0.6, 1, (16, 87, 1))
    units = make_panel(rng, 16, 87) / discounts**2
    prices = discounts * rng.permutation(np.geomspace(1, 100, 16))[:, None, None]
    history = np.concatenate([units, prices], axis=2)[:, :80]
    model = make_regressor(replayed=0).fit(history)
    forecasts = model.forecast(history, n_steps=7, exog=prices[:, 80:])
    assert np.mean(np.abs(forecasts / units[:, 80:] - 1)) < 0.12


def test_covariate_is_used_in_small_panel(rng):
    promotions = 1.0 * (rng.random((3, 42, 1)) < 0.3)
    units = make_panel(rng, 3, 42) * (1 + promotions)
    history = np.concatenate([units, promotions], axis=2)[:, :35]
    model = make_regressor(replayed=0, n_neurons=24).fit(history)
    forecasts = model.forecast(history, n_steps=7, exog=promotions[:, 35:])
    assert np.mean(np.abs(forecasts / units[:, 35:] - 1)) < 0.15


def test_code_in_small_series_is_masked(rng):
    panel = make_panel(rng, 6, max_scale=1e6)
    expected = panel.copy()
    expected[0, [30, 66]] = np.nan
    panel[0, [30, 66]] = 99999
    with pytest.warns(UserWarning, match="99999.*row 30 of sequence 0"):
        model = make_regressor(max_iter=1).fit(panel)
    assert_array_equal(model.forecast(panel, n_steps=3), model.forecast(expected, n_steps=3))


def test_leading_gap_is_filled_at_scale_of_its_series(rng):
    panel = make_panel(rng, 3)
    panel[0, :2] = np.nan
    assert_array_equal(
        make_regressor(max_iter=1).fit(panel).complete(panel)[0, :2, 0], panel[0, 2, 0]
    )


@pytest.fixture(scope="module")
def calendar_fit():
    """Hourly demand that follows local time, whose last three days include a change of offset."""
    times = pd.date_range(end="2024-04-01 23:00", periods=400, freq="h", tz="Europe/Berlin")
    noise = 0.1 * np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"demand": 5 + 3.0 * (times.hour % 24 >= 17) + noise}, times)
    model = make_regressor(season_length=1, n_neurons=3)
    return model.fit(frame[:350]), frame


def test_calendar_model_follows_local_time_through_every_route(calendar_fit):
    model, frame = calendar_fit
    assert "weekly calendar" in get_selected_name(model)
    expected = model.forecast(frame[:350], n_steps=50)
    assert_allclose(expected, frame[350:], atol=0.7)
    with_gap = frame.mask(np.arange(400)[:, None] >= 350)
    stream = model.stream(frame[:340]).update(frame[340:349]).update(frame.to_numpy()[349])
    for actual in (
        stream.forecast(n_steps=50),
        pickle.loads(pickle.dumps(model)).forecast(frame[:350], n_steps=50),
        model.complete(with_gap)[350:],
        model.predict(with_gap)[350:],
        backtest(model, frame, n_steps=50, start=350).forecast[0],
    ):
        assert_allclose(actual, expected, rtol=1e-12)
    check_causality(model, frame)


def test_calendar_model_is_forecast_through_pipeline_steps(calendar_fit):
    model, frame = calendar_fit
    expected = model.forecast(frame[:350], n_steps=50)
    undeclared = make_pipeline(FunctionTransformer(lambda table: table + 0).fit(frame), model)
    assert_allclose(forecast(undeclared, frame[:350], n_steps=50), expected, rtol=1e-6)
    scaler = StandardScaler(with_mean=False, with_std=False).set_output(transform="pandas")
    with_gap = frame.drop(frame.index[360:370])
    actual = complete(make_pipeline(scaler.fit(frame), model), with_gap)
    assert_allclose(actual, model.complete(with_gap), rtol=1e-9)


def test_calendar_model_raises_for_other_local_time(calendar_fit):
    model, frame = calendar_fit
    with pytest.raises(ValueError, match="calendar=False"):
        model.predict(frame.reset_index(drop=True))
    with pytest.raises(ValueError, match=r"Europe/Berlin.*UTC.*tz_convert"):
        model.predict(frame.tz_convert("UTC"))
    assert_array_equal(
        model.predict(frame.tz_convert("dateutil/Europe/Berlin")), model.predict(frame)
    )


def test_calendar_false_equals_plain_array(calendar_fit):
    _, frame = calendar_fit
    model = make_regressor(season_length=1, n_neurons=3, calendar=False)
    actual = model.fit(frame).predict(frame)
    assert_array_equal(actual, model.fit(frame.to_numpy()).predict(frame.to_numpy()))
