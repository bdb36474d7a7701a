"""Alignment of ``exog`` with the forecast horizon."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline

from skseq import SequenceMinMaxScaler, forecast, forecast_interval

from ..series import make_nonlinear_ar_series, make_river_frame


@pytest.fixture(params=["bare", "pipeline"])
def fit_with_exog(request, make_small_regressor):
    steps = [SequenceMinMaxScaler()] if request.param == "pipeline" else []
    return lambda frame: make_pipeline(*steps, make_small_regressor(replayed="flow")).fit(frame)


@pytest.mark.parametrize("use_pipeline", [False, True])
def test_exog_is_aligned_by_column_name_and_timestamp(make_small_regressor, use_pipeline):
    frame = make_river_frame(110).assign(heat=make_nonlinear_ar_series(110))
    history = frame[:100]
    exog = frame[100:][["rain", "heat"]]
    model = make_small_regressor(replayed="flow")
    model = (make_pipeline(SequenceMinMaxScaler(), model) if use_pipeline else model).fit(history)

    def forecast_with_exog(future_values):
        return forecast(model, history, n_steps=5, exog=future_values)

    for equivalent_exog in (
        exog[["heat", "rain"]],
        frame[100:105],
        frame,
        exog.to_numpy(),
        pl.from_pandas(exog),
    ):
        assert_frame_equal(forecast_with_exog(equivalent_exog), forecast_with_exog(exog))
    exog_with_nan = exog.copy()
    exog_with_nan.iloc[2] = np.nan
    assert_frame_equal(
        forecast_with_exog(exog_with_nan.dropna()), forecast_with_exog(exog_with_nan)
    )
    for invalid_exog, message in [
        (frame[101:], "must start at 2020-04-10"),
        (exog[:4], "too short"),
        (exog.to_numpy()[:4], "too short"),
        (exog[["rain"]], "heat"),
        (exog.tz_localize("UTC"), "indexed by"),
        (None, "exog must hold.*'rain'"),
    ]:
        with pytest.raises(ValueError, match=message):
            forecast_with_exog(invalid_exog)


@pytest.mark.parametrize("holiday_row", [100, 102])
def test_exog_index_determines_forecast_dates_across_holidays(fit_with_exog, holiday_row):
    full_frame = make_river_frame(110).set_axis(pd.bdate_range("2023-08-01", periods=110))
    frame = full_frame.drop(full_frame.index[[40, holiday_row]])
    history = frame[:99]
    exog = frame[99:]
    model = fit_with_exog(history)
    actual = forecast(model, history, n_steps=5, exog=exog)
    assert actual.index.equals(exog.index[:5])
    expected = forecast(model, history, n_steps=6, exog=exog.reindex(full_frame.index[100:]))
    assert_allclose(actual, expected.loc[actual.index], rtol=0.05)
    assert forecast_interval(model, history, n_steps=5, exog=exog).lower.index.equals(actual.index)


def test_exog_is_aligned_by_integer_labels(fit_with_exog):
    frame = make_river_frame(110).reset_index(drop=True)
    history = frame[:100]
    model = fit_with_exog(history)
    expected = forecast(model, history, n_steps=4, exog=frame.rain[100:].to_numpy())
    renumbered = frame[100:].reset_index(drop=True)
    for exog in (frame, frame[90:], frame[100:], renumbered, renumbered[:4]):
        pd.testing.assert_frame_equal(forecast(model, history, n_steps=4, exog=exog), expected)
    for exog, message in (
        (history, "labels 100 to 103"),
        (frame[102:], "labels 100 to 103"),
        (2 * frame, "ambiguous"),
        (frame[:102], "too short"),
    ):
        with pytest.raises(ValueError, match=message):
            forecast(model, history, n_steps=4, exog=exog)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy])
def test_all_nan_exog_column_raises_with_its_name(fit_with_exog, convert):
    frame = make_river_frame(63)
    with pytest.raises(ValueError, match=r"column 'rain'.*all NaN"):
        forecast(
            fit_with_exog(frame[:60]),
            frame[:60],
            n_steps=3,
            exog=convert(np.nan * frame[60:][["rain"]]),
        )


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y", "week %j"])
def test_exog_is_aligned_by_string_labels(make_small_regressor, date_format):
    frame = make_river_frame(64)
    model = make_small_regressor(replayed="flow").fit(frame[:61])
    expected = model.forecast(frame[:61], n_steps=3, exog=frame)
    frame = frame.set_axis(frame.index.strftime(date_format))
    for exog in (frame, frame[61:]):
        assert_array_equal(model.forecast(frame[:61], n_steps=3, exog=exog), expected)


def test_lower_frequency_exog_does_not_change_forecast_index(make_small_regressor):
    hours = pd.date_range("2024-01-01", periods=130, freq="h")
    frame = make_river_frame(130).set_axis(hours)
    model = make_small_regressor(replayed="flow").fit(frame[:72])
    assert model.forecast(frame[:72], n_steps=3, exog=frame[72::24]).index.equals(hours[72:75])
