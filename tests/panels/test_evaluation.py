"""Backtests, metrics, cross-validation, intervals and displays on long frames."""

import pickle
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.preprocessing import FunctionTransformer

from skseq import (
    BandsDisplay,
    DWTTransformer,
    ForecastDisplay,
    RollingOriginSplit,
    backtest,
    check_causality,
    forecast_interval,
    make_replay_scorer,
)

from .cases import (
    DAYS,
    STEPS,
    assert_same_series,
    convert_layout,
    convert_to_columns,
    get_key_options,
    make_regressor,
    make_sales,
    split_by_store,
)

# "d" starts after the first origin of a backtest, and "e" ends before it.
UNITS = make_sales(STEPS | {"d": np.arange(31, 40), "e": np.arange(10)})[["store", "day", "units"]]


@cache
def fit_before(step, layout="pandas"):
    return make_regressor(layout).fit(convert_layout(UNITS[UNITS.day < DAYS[step]], layout))


def forecast_by_hand(model, step, stores, n_steps=3):
    history = UNITS[(UNITS.day < DAYS[step]) & UNITS.store.isin(list(stores))]
    forecasts = model.forecast(history, n_steps=n_steps).rename(columns={"units": "forecast"})
    return forecasts.merge(UNITS).assign(origin=DAYS[step])


def compute_scale(store, step, period=7):
    history = split_by_store(UNITS)[store].units.asfreq("D")[: DAYS[step - 1]]
    return history.diff(period if len(history) > period else 1).abs().mean()


@pytest.mark.parametrize(("layout", "refit"), [("index", "auto"), ("polars", True)])
def test_backtest_equals_forecasts_of_models_fitted_before_origins(layout, refit):
    X = convert_layout(UNITS, layout)
    start = -10 if refit == "auto" else "2024-01-31"
    result = backtest(fit_before(40, layout), X, n_steps=3, start=start, stride=5, refit=refit)
    parts = [
        forecast_by_hand(fit_before(30), 30, "abc"),
        forecast_by_hand(fit_before(30 if refit == "auto" else 35), 35, "abd"),
    ]
    expected = pd.concat(parts).sort_values(["store", "day"], ignore_index=True)
    actual = convert_to_columns(result.to_frame()).sort_values(["store", "time"], ignore_index=True)
    assert result.refitted
    assert result.origins.tolist() == [30, 35, 27, 17, 22, 4]
    assert_array_equal(actual[["store", "origin", "time"]], expected[["store", "origin", "day"]])
    assert_allclose(actual[["actual", "forecast"]], expected[["units", "forecast"]])


def test_named_metrics_equal_their_definitions(capsys):
    result = backtest(fit_before(30), UNITS, n_steps=3, start=-10, stride=5, verbose=True)
    assert not result.refitted
    assert "6/6" in capsys.readouterr().err
    frame = result.to_frame()
    errors = (frame.actual - frame.forecast).abs()
    assert result.error("mae") == pytest.approx(errors.mean())
    assert result.error("mse") == pytest.approx((errors**2).mean())
    assert result.error("rmse") == pytest.approx((errors**2).mean() ** 0.5)
    assert result.error("smape") == pytest.approx(
        200 * (errors / (frame.actual + frame.forecast)).mean()
    )
    for season_length in (None, 2):
        scales = {
            key: compute_scale(key, 35 if key == "d" else 30, season_length or 7) for key in "abcd"
        }
        scaled = errors / frame.store.map(scales)
        by_series = scaled.groupby(frame.store, sort=False).mean()
        by_step = scaled.groupby([frame.step, frame.store]).mean().groupby("step").mean()
        options = {"metric": "mase", "season_length": season_length}
        assert result.error(**options) == pytest.approx(by_series.mean())
        assert_allclose(result.error_by_step(**options), by_step)
        assert_allclose(
            result.error_by_series(**options).set_index("store").error[by_series.index], by_series
        )
    with pytest.raises(ValueError, match=r"metric must be.*'mase'"):
        result.error("mape")


def test_mase_omits_series_with_zero_scale():
    sales = UNITS.assign(units=UNITS.units.mask((UNITS.store == "a") & (UNITS.day < DAYS[37]), 4.0))
    result = backtest(fit_before(30, "index"), convert_layout(sales, "index"), n_steps=3, start=-3)
    errors = result.error_by_series("mase")
    assert np.isnan(errors["a"])
    assert result.error("mase") == pytest.approx((errors["b"] + errors["d"]) / 2)


def test_start_is_a_time_if_times_are_integers():
    X = convert_layout(UNITS.assign(day=100 + (UNITS.day - DAYS[0]).dt.days), "index")
    result = backtest(make_regressor().fit(X), X, n_steps=3, start=137)
    assert result.refitted
    assert set(result.to_frame().origin) == {137}


@pytest.mark.parametrize("layout", ["index", "polars"])
def test_scorer_scores_only_rows_after_common_cut(layout):
    X = convert_layout(UNITS, layout)
    cv = RollingOriginSplit(2, n_steps=3, stride=7, **get_key_options(layout))
    expected = []
    for (train, test), step, stores in zip(cv.split(X), (30, 37), ("abc", "abd"), strict=True):
        assert_array_equal(train, np.flatnonzero(UNITS.day < DAYS[step]))
        assert_array_equal(test, np.flatnonzero(UNITS.day < DAYS[step + 3]))
        frame = forecast_by_hand(fit_before(step), step, stores)
        errors = (frame.units - frame.forecast).abs().groupby(frame.store).mean()
        expected.append(-np.mean([errors[store] / compute_scale(store, step) for store in stores]))
    scorer = make_replay_scorer(3, metric="mase")
    assert_allclose(cross_val_score(make_regressor(layout), X, cv=cv, scoring=scorer), expected)


def test_scorer_finds_training_rows_of_row_wise_regressor():
    frame = convert_layout(UNITS[UNITS.store != "b"], "index")
    y = frame.units.groupby("store").shift(-1).dropna()
    X = frame.loc[y.index]
    days = X.index.get_level_values("day")
    model = Ridge().fit(X[days < DAYS[38]], y[days < DAYS[38]])
    expected = np.mean(np.abs(model.predict(X[days == DAYS[38]]) - y[days == DAYS[38]]))
    assert make_replay_scorer(1, metric="mae")(model, X, y) == pytest.approx(-expected)


def test_refits_that_predict_different_columns_raise():
    sales = UNITS.assign(returns=(UNITS.day > DAYS[32]) * 1.0)
    with pytest.raises(ValueError, match=r"\['units', 'returns'\].*replayed="):
        backtest(make_regressor("pandas"), sales, n_steps=2, start=-10, stride=7, refit=True)


def test_scorer_warms_up_on_series_that_fit_never_saw():
    train, test = next(GroupKFold(2).split(UNITS, groups=UNITS.store))
    model = make_regressor("pandas").fit(UNITS.iloc[train])
    series = list(split_by_store(UNITS.iloc[test]).values())
    reference = make_regressor().fit(list(split_by_store(UNITS.iloc[train]).values()))
    scorer = make_replay_scorer(2)
    assert scorer(model, UNITS.iloc[test]) == pytest.approx(scorer(reference, series))


def test_splitter_without_key_columns_raises_in_scorer():
    sales = UNITS[UNITS.store < "d"].sort_values(["store", "day"])
    cv = RollingOriginSplit(1, n_steps=3)
    with pytest.raises(ValueError, match="same id_column"):
        cross_val_score(
            make_regressor("pandas"),
            sales,
            cv=cv,
            scoring=make_replay_scorer(3),
            error_score="raise",
        )


def test_scorer_and_splitter_saved_without_new_parameters_load():
    scorer = make_replay_scorer(3, metric="mase")
    splitter = RollingOriginSplit(1, n_steps=3)
    del vars(scorer)["season_length"], splitter.id_column, splitter.time_column
    scorer, splitter = pickle.loads(pickle.dumps((scorer, splitter)))
    assert scorer == make_replay_scorer(3, metric="mase")
    assert repr(splitter) == repr(RollingOriginSplit(1, n_steps=3))


def test_interval_equals_list_of_series():
    series = split_by_store(UNITS)
    reference = make_regressor().fit(list(series.values()))
    expected = forecast_interval(reference, list(series.values()), n_steps=2)
    actual = forecast_interval(fit_before(40, "polars"), convert_layout(UNITS, "polars"), n_steps=2)
    for bound, expected_bounds in zip(actual, expected, strict=True):
        assert_same_series(bound, dict(zip(series, expected_bounds, strict=True)))


def test_causality_check_compares_times_across_series():
    check_causality(fit_before(40, "polars"), convert_layout(UNITS, "polars"))
    direct = DWTTransformer("db2", 1, decomposition="direct", **get_key_options("pandas"))
    with pytest.raises(ValueError, match="DWTTransformer looks ahead"):
        check_causality(direct.fit(UNITS), UNITS)
    X = convert_layout(UNITS, "index").sort_index()
    check_causality(FunctionTransformer(lambda frame: frame.groupby("store").shift()), X)
    with pytest.raises(ValueError, match=r"looks ahead.*after time 2024"):
        check_causality(FunctionTransformer(lambda frame: frame.shift()), X)


@pytest.mark.parametrize("layout", ["index", "polars"])
def test_displays_draw_selected_series(layout):
    model = fit_before(30, layout)
    history = convert_layout(UNITS[UNITS.day < DAYS[30]], layout)
    truth = convert_layout(UNITS[UNITS.day >= DAYS[30]], layout)
    display = ForecastDisplay.from_estimator(
        model, history, n_steps=3, coverage=None, truth=truth, series=["c", "a"]
    )
    assert [ax.get_title() for ax in display.axes_] == ["c", "a"]
    expected = forecast_by_hand(fit_before(30), 30, "c")
    history_line, truth_line, forecast_line = display.ax_.lines
    assert_allclose(history_line.get_ydata(), split_by_store(UNITS)["c"].units[:27])
    assert_allclose(truth_line.get_ydata(), expected.units)
    assert_allclose(forecast_line.get_ydata(), expected.forecast)
    with pytest.raises(ValueError, match=r"series must be a key.*'z'"):
        display.plot(series="z")
    dwt = DWTTransformer(level=1, **get_key_options(layout)).fit(history)
    bands = BandsDisplay.from_estimator(dwt, history, series="c").bands
    assert_allclose(bands, split_by_store(convert_to_columns(dwt.transform(history)))["c"])
    plt.close("all")
