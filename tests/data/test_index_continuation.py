"""Forecast indexes and missing timestamps, through the public methods."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.pipeline import make_pipeline

from skseq import DWTTransformer, SequenceMinMaxScaler, backtest

from ..conftest import replay_only
from ..panels.cases import make_regressor
from ..series import make_nonlinear_ar_series, make_river_frame

BERLIN = "Europe/Berlin"
INDEXES = {
    "noon": pd.date_range("2021-01-01 12:00", periods=70),
    "spring hours": pd.date_range("2021-03-25 12:00", periods=70, freq="h", tz=BERLIN),
    "autumn hours": pd.date_range("2021-10-28 12:00", periods=70, freq="h", tz=BERLIN),
    "hours across DST change": pd.date_range("2021-10-30", periods=70, freq="h", tz=BERLIN),
    "spring days": pd.date_range("2021-01-25 09:00", periods=70, tz=BERLIN),
    "autumn days": pd.date_range("2021-08-29", periods=70, tz=BERLIN),
    "days across DST change": pd.date_range("2021-03-01", periods=70, tz=BERLIN),
    "local six hours": pd.date_range("2021-03-20", periods=70, freq="6h").tz_localize(BERLIN),
    "UTC days in Berlin": pd.date_range("2021-03-01", periods=70, tz="UTC").tz_convert(BERLIN),
    "weeks": pd.date_range("2021-01-01", periods=70, freq="W-SAT"),
    "month ends": pd.date_range("2001-01-31", periods=70, freq="ME"),
    "month starts": pd.date_range("2001-01-01", periods=70, freq="MS"),
    "mid months": pd.date_range("2001-01-15", periods=70, freq=pd.DateOffset(months=1)),
    "quarters": pd.date_range("2001-01-01", periods=70, freq="QE"),
    "years": pd.date_range("1901-01-01", periods=70, freq="YS", unit="s"),
    "ancient days": pd.date_range("1600-01-01", periods=70, unit="s"),
    "business days": pd.bdate_range("2021-01-01", periods=70),
    "business month ends": pd.date_range("2001-01-01", periods=70, freq="BME"),
    "six-day weeks": pd.bdate_range("2021-01-01", periods=70, freq="C", weekmask="1111110"),
    "periods": pd.period_range("2001-01", periods=70, freq="M"),
    "elapsed": pd.timedelta_range(0, periods=70, freq="250ms"),
}


@pytest.fixture(scope="module")
def array_forecast():
    values = make_nonlinear_ar_series(60)
    return make_regressor().fit(values).forecast(values, n_steps=10)


@pytest.mark.parametrize("has_declared_freq", [True, False])
@pytest.mark.parametrize("name", INDEXES)
def test_forecast_continues_time_index(array_forecast, name, has_declared_freq):
    index = INDEXES[name].rename("time")
    values = make_nonlinear_ar_series(60)
    series = pd.Series(
        values,
        index[:60] if has_declared_freq else index[list(np.arange(60))].append(index[:0]),
        name="x",
    )
    if not has_declared_freq and isinstance(series.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        series.index.freq = None
    model = make_regressor().fit(series)
    actual = model.forecast(series, n_steps=10)
    assert actual.index.equals(index[60:])
    assert (actual.name, actual.index.name, actual.index.dtype) == ("x", "time", index.dtype)
    assert_array_equal(actual, array_forecast)
    assert model.forecast(series.iloc[[-1]], n_steps=10).index.equals(index[60:])
    assert (
        model.stream(series[:50]).update(values[50:]).forecast(n_steps=10).index.equals(index[60:])
    )


@pytest.mark.parametrize("name", INDEXES)
@replay_only
def test_missing_timestamp_equals_nan_row(make_small_regressor, name):
    with_nan = pd.Series(make_nonlinear_ar_series(70), INDEXES[name])
    with_nan.iloc[[10, 67]] = np.nan
    model = make_small_regressor(K=2, input_memory=4).fit(with_nan.dropna())
    reference_model = make_small_regressor(K=2, input_memory=4).fit(with_nan)
    assert_series_equal(
        model.complete(with_nan.dropna()), reference_model.complete(with_nan), check_freq=False
    )
    assert_array_equal(
        model.predict(with_nan.dropna()), reference_model.predict(with_nan)[with_nan.notna()]
    )


def test_missing_timestamps_equal_nan_rows_in_transform_and_backtest(make_small_regressor):
    with_nan = make_river_frame(120)
    with_nan.iloc[[10, 100]] = np.nan
    dwt = DWTTransformer().fit(with_nan)
    assert_frame_equal(
        dwt.transform(with_nan.dropna()), dwt.transform(with_nan).loc[with_nan.dropna().index]
    )
    pipeline = make_pipeline(SequenceMinMaxScaler(), make_small_regressor(replayed="flow")).fit(
        with_nan.dropna()
    )
    actual, expected = (
        backtest(pipeline, X, n_steps=4, start="2020-04-01") for X in (with_nan.dropna(), with_nan)
    )
    assert_frame_equal(actual.to_frame(), expected.to_frame())


@pytest.mark.parametrize(
    "convert_index",
    [
        lambda index: index.strftime("%Y-%m-%d"),
        lambda index: index.date,
        lambda index: index.astype("timestamp[s][pyarrow]"),
    ],
)
def test_string_date_and_arrow_labels_are_parsed_as_timestamps(make_small_regressor, convert_index):
    frame = make_river_frame(60)
    model = make_small_regressor().fit(frame)
    converted = frame.set_axis(convert_index(frame.index))
    actual = model.forecast(converted, n_steps=3)
    assert list(actual.index) == list(pd.date_range("2020-03-01", periods=3))
    with pytest.raises(ValueError, match="newest first"):
        model.predict(converted[::-1])


def test_forecast_continues_integer_index(make_small_regressor):
    series = pd.Series(make_nonlinear_ar_series(40), range(1900, 2100, 5))
    assert list(make_small_regressor().fit(series).forecast(series, n_steps=2).index) == [
        2100,
        2105,
    ]


def test_supervised_forecast_continues_index_of_y(make_small_regressor):
    flow = make_river_frame(80).flow
    X = flow[:-1].to_frame()
    y = flow[1:]
    model = make_small_regressor().fit(X, y)
    actual = model.forecast(X, y, n_steps=2)
    assert (actual.name, actual.index[0]) == ("flow", flow.index[-1] + pd.Timedelta("1D"))
    assert model.predict(X).index.equals(X.index)


def test_shifted_targets_stay_aligned_across_missing_timestamps(make_small_regressor):
    nan_flow = make_river_frame(120).flow
    nan_flow.iloc[100:104] = np.nan
    without_rows, with_nan_rows = (
        (flow[:-1].to_frame(), flow[1:]) for flow in (nan_flow.dropna(), nan_flow)
    )
    assert_series_equal(
        *(
            make_small_regressor().fit(*arguments).forecast(*arguments, n_steps=3)
            for arguments in (without_rows, with_nan_rows)
        )
    )
    options = {"n_steps": 2, "start": 95, "stride": 3, "refit": 3}
    actual, expected = (
        backtest(make_small_regressor(early_stopping=True), *X_and_y, **options)
        for X_and_y in (without_rows, with_nan_rows)
    )
    assert_array_equal(actual.actual, expected.actual)
    assert_allclose(actual.forecast, expected.forecast, atol=0.5)
    with pytest.raises(ValueError, match="asfreq"):
        make_small_regressor().fit(without_rows[0][:100], without_rows[1][:100])


def test_iso_strings_with_changing_utc_offsets_are_continued(make_small_regressor):
    index = INDEXES["hours across DST change"]
    series = pd.Series(
        make_nonlinear_ar_series(60), [timestamp.isoformat() for timestamp in index[:60]]
    )
    actual = make_small_regressor().fit(series).forecast(series, n_steps=10)
    assert (actual.index == index[60:]).all()


def test_business_hour_frequency_is_inferred_with_missing_timestamp(make_small_regressor):
    index = pd.date_range("2024-01-01 09:00", periods=81, freq="bh")
    series = pd.Series(make_nonlinear_ar_series(80), index[:80])
    model = make_small_regressor().fit(series)
    incomplete = series.drop(index[40])
    assert len(model.complete(incomplete)) == 80
    assert model.forecast(incomplete, n_steps=1).index[0] == index[80]
