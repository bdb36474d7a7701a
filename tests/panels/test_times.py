"""The keys and times of long frames: dtypes, frequencies and invalid input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseq._data.natural_periods import get_natural_periods
from skseq._data.reader import read_dataset

from .cases import LAYOUTS, convert_layout, convert_to_columns, make_regressor, make_sales

VALUES = 5 + np.sin(np.arange(28.0))
MONTHS = pd.date_range("2020-01-31", periods=16, freq="ME")
TIMES = {
    "zoned days": pd.date_range("2024-03-17", periods=16, tz="Europe/Paris"),
    "zoned hours": pd.date_range("2024-03-30 12:00", periods=16, freq="h", tz="Europe/Paris"),
    "business days": pd.bdate_range("2024-01-02", periods=16).as_unit("ms"),
    "dates": pd.Index(MONTHS.date),
    "strings": MONTHS.strftime("%d/%m/%Y"),
    "periods": MONTHS.to_period("M"),
    "durations": pd.to_timedelta(np.arange(16), "min").as_unit("ms"),
    "steps": pd.Index(5 * np.arange(16, dtype=np.int32)),
}


def make_frame(first_times, second_times):
    stores = np.repeat([7, 3], [len(first_times), len(second_times)]).astype(np.int16)
    times = first_times.append(second_times)
    return pd.DataFrame({"store": stores, "day": times, "units": VALUES[: len(times)]})


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        (name, layout)
        for name in TIMES
        for layout in LAYOUTS
        if (name, layout) != ("periods", "polars")
    ],
)
def test_forecast_continues_times_in_their_dtype(name, layout):
    times = TIMES[name]
    X = convert_layout(make_frame(times[:14], times[3:10]), layout)
    result = make_regressor(layout, max_iter=1).fit(X).forecast(X, n_steps=2)
    expected = convert_layout(make_frame(times[14:], times[10:12]), layout)
    if layout == "polars":
        assert result.schema == expected.schema
    pd.testing.assert_frame_equal(
        convert_to_columns(result).iloc[:, :2], convert_to_columns(expected).iloc[:, :2]
    )


def test_several_categorical_keys_keep_their_dtypes():
    frame = make_frame(MONTHS[:10], MONTHS[:10]).assign(kind=pd.Categorical(["x"] * 20, ["y", "x"]))
    for X in (frame, pl.from_pandas(frame)):
        model = make_regressor(id_column=["kind", "store"], time_column="day").fit(X)
        result = model.forecast(X, n_steps=1)
        assert result["kind"].dtype == X["kind"].dtype
        assert list(result["store"]) == [7, 3]


def test_time_column_alone_equals_time_index():
    frame = pd.DataFrame({"day": MONTHS, "units": VALUES[:16]}).drop(index=5)
    dated = frame.set_index("day")
    expected = make_regressor().fit(dated).forecast(dated, n_steps=2)
    X = pl.from_pandas(frame)
    result = make_regressor(time_column="day").fit(X).forecast(X, n_steps=2)
    pd.testing.assert_frame_equal(result.to_pandas(), expected.reset_index())


def test_weekly_series_on_different_weekdays_have_no_gaps():
    mondays = pd.date_range("2024-01-01", periods=14, freq="7D")
    fridays = mondays + pd.Timedelta(days=4)
    frame = make_frame(mondays, fridays).assign(price=np.cos(np.arange(28.0) ** 2))
    frame = convert_layout(frame, "index")
    X = frame.groupby("store").head(12)
    model = make_regressor(replayed="units").fit(X)
    assert len(model.complete(X)) == len(X)
    result = model.forecast(X, n_steps=2, exog=frame)
    assert result.index.equals(frame.groupby("store").tail(2).index)
    assert model.forecast(X.groupby("store").tail(1), n_steps=2, exog=frame).index.equals(
        result.index
    )
    assert_allclose(result.loc[3], model.forecast(X.loc[3], n_steps=2, exog=frame.loc[3]))


def test_forecast_skips_holiday_that_exog_lacks():
    days = TIMES["business days"].delete(11)
    frame = make_frame(days[:14], days[:14]).assign(price=np.cos(np.arange(28.0) ** 2))
    frame = convert_layout(frame, "index")
    X = frame.groupby("store").head(10)
    model = make_regressor(replayed="units").fit(X)
    expected = model.forecast(X.loc[3], n_steps=3, exog=frame.loc[3])
    result = model.forecast(X, n_steps=3, exog=frame).loc[3]
    assert result.index.equals(days[10:13])
    assert_allclose(result, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("make_invalid", "message"),
    [
        (lambda frame: pd.concat([frame, frame[1:2]]), "2024-01-02.* repeated in the series 'a'"),
        (lambda frame: frame.assign(store=frame.store.mask(frame.index == 4)), "'store'.*row 4"),
        (lambda frame: frame.assign(day=frame.day.mask(frame.index == 4)), "'day'.*row 4"),
        (
            lambda frame: frame.assign(day=frame.day.dt.strftime("%Y%m%d").astype(int)),
            "look like dates",
        ),
    ],
)
def test_invalid_keys_raise_with_their_location(layout, make_invalid, message):
    with pytest.raises(ValueError, match=message):
        make_regressor(layout).fit(convert_layout(make_invalid(make_sales()), layout))


def test_multiindex_with_unique_first_level_labels_one_series():
    index = pd.MultiIndex.from_arrays([np.arange(28), np.arange(28) % 3])
    series = pd.Series(VALUES, index)
    assert_allclose(
        make_regressor().fit(series).predict(series), make_regressor().fit(VALUES).predict(VALUES)
    )


def test_local_times_cover_grid_and_future_rows():
    hours = TIMES["zoned hours"]
    local = hours.tz_localize(None)
    frame = make_frame(hours[:13].delete(4), hours[2:5])
    series = [part.set_index("day")[["units"]] for _, part in frame.groupby("store", sort=False)]
    for X in (convert_layout(frame, "index"), series):
        dataset = read_dataset(X)
        assert_array_equal(dataset.get_local_times(), local[:13].append(local[2:5]))
        assert_array_equal(dataset.get_local_times(np.array([3, 1])), local[[13, 14, 15, 5]])
    assert np.isnat(read_dataset(VALUES).get_local_times()).all()


@pytest.mark.parametrize(
    ("frequency", "expected"),
    {
        "YS": (),
        "QS": (4,),
        "ME": (12,),
        "W": (52,),
        "D": (7,),
        "B": (5,),
        "h": (24, 168),
        "bh": (8, 40),
        "30min": (48, 336),
        "s": (60, 3600),
    }.items(),
)
def test_natural_periods_follow_frequency(frequency, expected):
    times = pd.DatetimeIndex(pd.date_range("2001-01-01", periods=200, freq=frequency).to_numpy())
    assert get_natural_periods(read_dataset(pd.Series(1.0, times)).frequency) == expected
