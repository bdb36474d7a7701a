"""``SequenceForecaster``: sktime's conformance checks, and equality with skseq's own results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sktime.forecasting.base import ForecastingHorizon
from sktime.utils.estimator_checks import check_estimator

from skseq import SequenceReplayRegressor, forecast, forecast_interval, forecast_quantiles
from skseq.sktime import SequenceForecaster

from .panels.cases import convert_layout, make_exog, make_regressor, make_sales
from .series import make_river_frame

RIVER = make_river_frame(70)
HISTORY = RIVER[:60]


def fit_river_forecaster(rows=HISTORY):
    return SequenceForecaster(make_regressor()).fit(rows.flow, rows[["rain"]])


@pytest.fixture(scope="module")
def river_model():
    return make_regressor(replayed="flow").fit(HISTORY)


def test_sktime_estimator_checks_pass():
    results = check_estimator(SequenceForecaster, verbose=False)
    assert len(results) > 500
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


def test_default_estimator_forecasts_all_columns_of_y():
    y = pd.DataFrame(np.tile([[1.0, 9], [3, 7], [2, 8]], (15, 1)), columns=[5, "b"])
    forecaster = SequenceForecaster().fit(y)
    assert isinstance(forecaster.get_fitted_params()["estimator"], SequenceReplayRegressor)
    assert_frame_equal(forecaster.predict([1, 2, 3]), y[:3].set_axis([45, 46, 47]), atol=0.01)


@pytest.mark.parametrize("is_relative", [True, False])
def test_horizon_with_gaps_selects_rows_of_forecast(river_model, is_relative):
    expected = river_model.forecast(HISTORY, n_steps=5, exog=RIVER).flow.iloc[[1, 4]]
    fh = [2, 5] if is_relative else ForecastingHorizon(expected.index, freq="D")
    actual = fit_river_forecaster().predict(fh, RIVER[["rain"]][60:])
    assert_index_equal(actual.index, expected.index)
    assert_array_equal(actual, expected)
    assert actual.name == "flow"


def test_interval_equals_forecast_interval(river_model):
    expected = forecast_interval(river_model, HISTORY, n_steps=3, coverage=0.8, exog=RIVER)
    actual = fit_river_forecaster().predict_interval([1, 3], RIVER[["rain"]], coverage=0.8)
    assert list(actual.columns) == [("flow", 0.8, "lower"), ("flow", 0.8, "upper")]
    assert_allclose(actual, np.hstack(expected)[[0, 2]])


@pytest.mark.parametrize("is_panel", [False, True])
def test_quantiles_of_several_columns_equal_forecast_quantiles(is_panel):
    y = HISTORY
    if is_panel:
        y = pd.concat({"a": HISTORY, "b": 2 * RIVER[10:]}, names=["gauge"])
    levels = [0.1, 0.5, 0.7]
    expected = forecast_quantiles(make_regressor().fit(y), y, n_steps=2, quantiles=levels)
    actual = SequenceForecaster(make_regressor()).fit(y).predict_quantiles([2], alpha=levels)
    assert_frame_equal(actual, expected[1::2], check_names=False, check_freq=False)


def test_covariates_are_forward_filled_between_steps(river_model):
    exog = RIVER.rain.to_numpy()[[59, 61, 61, 63]]
    expected = river_model.forecast(HISTORY, n_steps=4, exog=exog).flow.iloc[[1, 3]]
    actual = fit_river_forecaster().predict([2, 4], RIVER[["rain"]].iloc[[61, 63]])
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("X", [None, RIVER[["rain"]][:61], RIVER[["flow"]]])
def test_predict_rejects_incomplete_covariates(X):
    with pytest.raises(ValueError, match=r"lacks (2020-03-02|the columns \['rain'\])"):
        fit_river_forecaster().predict([2], X)


@pytest.mark.parametrize("update_params", [False, True])
def test_update_extends_history_and_refits_on_request(river_model, update_params):
    forecaster = fit_river_forecaster()
    for rows in (RIVER[58:64], RIVER[64:65]):  # an overlap, and then a single row
        forecaster.update(rows.flow, rows[["rain"]], update_params=update_params)
    model = clone(river_model).fit(RIVER[:65]) if update_params else river_model
    expected = model.forecast(RIVER[:65], n_steps=3, exog=RIVER).flow
    actual = forecaster.predict([1, 2, 3], RIVER[["rain"]])
    assert_index_equal(actual.index, expected.index)
    assert_array_equal(actual, expected)


def test_update_with_earlier_rows_moves_origin_back(river_model):
    forecaster = fit_river_forecaster().update(HISTORY.flow[40:50], update_params=False)
    expected = river_model.forecast(HISTORY[:50], n_steps=2, exog=RIVER).flow
    assert_array_equal(forecaster.predict([1, 2]), expected)


def test_gap_in_integer_index_is_missing_rows():
    values = RIVER.flow.to_numpy().copy()
    values[60:68] = np.nan
    y = pd.Series(values).dropna()
    forecaster = SequenceForecaster(make_regressor()).fit(y[:60])
    actual = forecaster.update(y[60:], update_params=False).predict([1, 2])
    assert_array_equal(actual, make_regressor().fit(values[:60]).forecast(values, n_steps=2))


@pytest.mark.parametrize("level_count", [2, 3])
def test_panel_is_one_model_that_continues_each_series(level_count):
    def convert_to_panel(frame):
        frame = frame.assign(day=frame.day.dt.to_period("D"), region=frame.store == "b")
        return frame.set_index(["region", "store", "day"][-level_count:]).sort_index()

    sales = convert_to_panel(make_sales())[["units", "price"]]
    prices = convert_to_panel(make_exog("abc"))[["price"]]
    model = make_regressor(replayed="units").fit(sales)
    forecaster = SequenceForecaster(make_regressor()).fit(sales[["units"]], sales[["price"]])
    expected = model.forecast(sales, n_steps=3, exog=prices)
    assert_frame_equal(forecaster.predict([1, 3], prices), expected[np.arange(9) % 3 != 1])

    day = pd.PeriodIndex(["2024-02-11"], freq="D")  # step 2 of "a" and "b", and step 9 of "c"
    expected = model.forecast(sales, n_steps=9, exog=prices)
    actual = forecaster.predict(ForecastingHorizon(day), prices)
    assert_frame_equal(actual, expected[expected.index.isin(day, level=-1)])

    new_rows = expected[-9:-7].join(prices)  # of the last series only
    forecaster.update(new_rows[["units"]] + 1, new_rows[["price"]], update_params=False)
    history = pd.concat([sales, new_rows.assign(units=new_rows.units + 1)])
    expected = model.forecast(history, n_steps=1, exog=prices)
    assert_frame_equal(forecaster.predict(1, prices), expected)


def test_panel_needs_no_future_rows_of_static_columns():
    sales = convert_layout(make_sales(dict.fromkeys("ab", np.arange(30))), "index").sort_index()
    forecaster = SequenceForecaster(make_regressor()).fit(sales[["units"]], sales[["area"]])
    sales = sales[["units", "area"]]
    assert_frame_equal(
        forecaster.predict([1, 2]), make_regressor().fit(sales).forecast(sales, n_steps=2)
    )


def test_irregular_timestamps_need_frequency_in_horizon():
    y = HISTORY.flow.drop(HISTORY.index[[20, 58]])
    forecaster = SequenceForecaster(make_regressor()).fit(y)
    with pytest.raises(ValueError, match="no regular frequency"):
        forecaster.predict([1, 2])
    actual = forecaster.predict(ForecastingHorizon([1, 2], freq="D"))
    assert_array_equal(actual, make_regressor().fit(y).forecast(y, n_steps=2))


def test_pipeline_encodes_categorical_covariates():
    frame = RIVER.assign(rain=np.where(RIVER.rain > 1, "wet", "dry"))
    encoder = make_column_transformer(
        (StandardScaler(), ["flow"]), (OneHotEncoder(sparse_output=False), ["rain"])
    )
    forecaster = SequenceForecaster(make_pipeline(encoder, make_regressor()))
    actual = forecaster.fit(frame.flow[:60], frame[["rain"]]).predict([1, 2])
    model = make_pipeline(encoder, make_regressor(replayed=[0])).fit(frame[:60])
    assert_allclose(actual, forecast(model, frame[:60], n_steps=2, exog=frame).flow)


def test_estimator_must_predict_exactly_y():
    forecaster = SequenceForecaster(make_regressor(replayed=[0, 1]))
    forecaster.fit(HISTORY.flow, RIVER[["rain"]].assign(day=np.arange(70)))
    with pytest.raises(ValueError, match=r"forecasts the columns \['flow', 'rain'\]"):
        forecaster.predict(1)
    with pytest.raises(ValueError, match="forecasts the columns"):
        forecaster.predict_quantiles(1)
    with pytest.raises(TypeError, match="fitted without y; got Ridge"):
        SequenceForecaster(Ridge()).fit(HISTORY.flow)
