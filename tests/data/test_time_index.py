"""Timestamp parsing and frequency inference."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from skseq import SequenceMinMaxScaler, SequenceReplayRegressor, forecast
from skseq._data.index import read_index

from ..conftest import replay_only
from ..series import make_nonlinear_ar_series, make_river_frame


def continue_index(labels, n_steps=3):
    index = read_index(pd.Index(labels), len(labels), "X", None)
    return index.get_end().get_future_labels(n_steps), index.row_count


MONTHS = pd.date_range("2015", periods=60, freq="MS")
HOURS = pd.date_range("2024-01-01", periods=24 * 56, freq="h")
DAYS = pd.date_range("2021-03-14", periods=300)
SCHEDULES = {
    "day_29": pd.DatetimeIndex(
        [pd.Timestamp("2015-01-29") + pd.DateOffset(months=k) for k in range(53)]
    ),
    "day_30_quarterly": pd.DatetimeIndex(
        [pd.Timestamp("2015-05-30") + pd.DateOffset(months=3 * k) for k in range(31)]
    ),
    "semi_monthly": pd.date_range("2015", periods=60, freq="SMS"),
    "semi_monthly_end": pd.date_range("2015", periods=60, freq="SME"),
    "dekads": DAYS[DAYS.day.isin([1, 11, 21])],
    "third_friday": pd.date_range("2015", periods=40, freq="WOM-3FRI"),
    "three_weekdays": DAYS[DAYS.day_of_week.isin([0, 2, 4])],
    "business_hours": pd.date_range("2024-01-01 09:00", periods=202, freq="bh"),
    "short_business_hours": pd.date_range("2024-01-03 09:00", periods=66, freq="bh"),
    "daily_opening_hours": HOURS[(HOURS.hour >= 6) & (HOURS.hour < 22)][:-14],
    "short_saturdays": HOURS[
        (HOURS.hour >= 9) & (HOURS.hour < np.array([18] * 5 + [13, 0])[HOURS.day_of_week])
    ][:-47],
    "zoned_opening_hours": (HOURS + pd.Timedelta("60D"))[(HOURS.hour >= 8) & (HOURS.hour < 18)][
        :-8
    ].tz_localize("Europe/Berlin"),
    "three_readings": HOURS[HOURS.hour.isin([8, 13, 20])][:-1],
    "nanoseconds": pd.to_timedelta(250 * np.arange(50), "ns"),
    "years": pd.Index(np.arange(1900, 2000, 2)),
}


@pytest.mark.parametrize("name", [name for name in SCHEDULES if name != "third_friday"])
def test_schedule_is_continued_despite_missing_timestamp(name):
    index = SCHEDULES[name]
    for labels in (list(index[:-3]), list(index[:-3].delete(11))):
        future, row_count = continue_index(labels)
        assert list(future) == list(index[-3:])
        assert row_count == len(index) - 3


@pytest.mark.parametrize("name", SCHEDULES)
def test_unpickled_model_continues_schedule(name):
    series = pd.Series(make_nonlinear_ar_series(len(SCHEDULES[name])), list(SCHEDULES[name]))
    model = SequenceReplayRegressor(2, n_members=1, max_iter=1).fit(series.iloc[:-5])
    model = pickle.loads(pickle.dumps(model)).partial_fit(series.iloc[-5:-3])
    assert list(model.forecast(series.iloc[-5:-3], n_steps=3).index) == list(series.index[-3:])


@pytest.mark.parametrize("seed", range(10))
def test_jittered_timestamps_are_continued(seed):
    rng = np.random.default_rng(seed)
    step = pd.Timedelta(str(rng.choice(["1s", "333333us", "5min", "1h", "1D", "7D"])))
    grid = pd.Timestamp("2024-01-01") + step * np.arange(203)
    timestamps = pd.DatetimeIndex(grid + step * rng.uniform(-0.05, 0.05, 203)).round("ms")
    future, row_count = continue_index(timestamps[:200].delete([20, 90, 91]))
    assert row_count == 200
    assert abs(future - pd.DatetimeIndex(grid[200:])).max() < 0.06 * step


@pytest.mark.parametrize("seed", range(10))
def test_frequency_is_inferred_with_randomly_missing_timestamps(seed):
    rng = np.random.default_rng(seed)
    for grid, kept_fraction in (
        (DAYS, 0.15),
        (DAYS, 0.5),
        (HOURS[:400], 0.3),
        (HOURS[:520], 0.7),
        (MONTHS, 0.6),
    ):
        rows = np.flatnonzero(rng.random(len(grid) - 1) < kept_fraction)
        future, row_count = continue_index(grid[rows], 1)
        assert (future[0], row_count) == (grid[rows[-1] + 1], rows[-1] - rows[0] + 1)


def test_monthly_frequency_is_inferred_with_varying_day_of_month(rng):
    timestamps = MONTHS + pd.to_timedelta(rng.integers(0, 28, 60), "D")
    future, row_count = continue_index(timestamps[:-3].delete(7))
    assert row_count == 57
    assert future.to_period("M").equals(MONTHS[-3:].to_period("M"))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda index: [str(timestamp) for timestamp in index],
        lambda index: [pd.Timestamp(str(timestamp)) for timestamp in index],
    ],
)
@pytest.mark.parametrize("alias", ["D", "B", "MS"])
def test_local_schedule_is_continued_across_utc_offset_changes(convert, alias):
    index = pd.date_range("2023-10-01", periods=63, freq=alias, tz="Europe/Berlin")
    future, row_count = continue_index(convert(index[:-3].delete(30)))
    assert row_count == 60
    assert list(future.tz_localize(None)) == list(index[-3:].tz_localize(None))


@pytest.mark.parametrize(
    "date_format",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%d/%m/%Y %H:%M",
    ],
)
def test_date_strings_are_continued_and_descending_order_raises(date_format):
    labels = DAYS[:-3].strftime(date_format)
    assert list(continue_index(labels)[0]) == list(DAYS[-3:])
    with pytest.raises(ValueError, match="newest first"):
        continue_index(labels[::-1])


@pytest.mark.parametrize("date_format", ["%Y-%m", "%m/%Y", "%b %Y", "%b-%y"])
def test_month_strings_are_continued(date_format):
    assert list(continue_index(MONTHS[:-3].strftime(date_format))[0]) == list(MONTHS[-3:])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", "c"],
        ["run 3", "run 2", "run 1"],
        ["3", "2", "1"],
        [2, 1, 0],
        ["Mon", "Tue", "Wed"],
    ],
)
def test_non_temporal_labels_fall_back_to_row_numbers(labels):
    assert list(continue_index(labels, 1)[0]) == [3]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), "'01/02/2015'.*dayfirst"),
        (pd.to_datetime(MONTHS.strftime("%d/%m/%Y"), format="%m/%d/%Y"), "swapped.*dayfirst"),
        (pd.to_datetime(DAYS.strftime("%d/%m/%Y"), format="mixed"), "swapped.*dayfirst"),
        ([*DAYS[:20].strftime("%Y-%m-%d"), "Total"], "row 20 holds 'Total'"),
        (np.arange(2020, 1990, -1), "newest first"),
        (MONTHS.strftime("%YM%m")[::-1], "newest first"),
        (DAYS[:200:7].strftime("%G-W%V")[::-1], "newest first"),
        (DAYS.strftime("%a %m/%d/%Y")[::-1], "newest first"),
        (MONTHS.append(MONTHS[-1:] + pd.Timedelta("14D")), "not evenly"),
        (DAYS[::7].append(DAYS[-4:-3]), "not evenly"),
        (pd.Index(np.arange(50.0, 0, -0.5), name="time"), "newest first"),
        (
            HOURS[:99].insert(50, HOURS[49] + pd.Timedelta("30min")),
            r"not evenly.*row 50 \(2024-01-03 01:30",
        ),
    ],
)
def test_invalid_index_raises_with_cause(labels, message):
    with pytest.raises(ValueError, match=message):
        continue_index(labels)


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    ("fit_frequency", "history_frequency"),
    [("h", "D"), ("D", "h"), ("D", "W"), ("D", "MS"), ("MS", "QS"), ("B", "D")],
)
@replay_only
def test_history_at_different_frequency_raises(
    make_small_regressor, fit_frequency, history_frequency, is_declared
):
    def make_series(alias):
        index = pd.date_range("2024", periods=40, freq=alias)
        return pd.Series(make_nonlinear_ar_series(40), index if is_declared else list(index))

    for model in (
        make_small_regressor(),
        make_pipeline(SequenceMinMaxScaler(), make_small_regressor()),
    ):
        with pytest.raises(ValueError, match="frequency of X is one row in"):
            forecast(
                model.fit(make_series(fit_frequency)), make_series(history_frequency), n_steps=1
            )


def test_missing_year_equals_nan_row(make_small_regressor):
    with_nan = pd.Series(make_nonlinear_ar_series(60), pd.Index(range(1950, 2010), name="year"))
    with_nan.iloc[55] = np.nan
    assert_array_equal(
        *(
            make_small_regressor().fit(X).forecast(X, n_steps=2)
            for X in (with_nan, with_nan.dropna())
        )
    )


def test_series_of_mixed_frequencies_keep_their_frequencies(make_small_regressor):
    series = [
        pd.Series(make_nonlinear_ar_series(40), pd.date_range("2024", periods=40, freq=alias))
        for alias in ("B", "D")
    ]
    actual = make_small_regressor().fit(series).forecast(series, n_steps=3)
    assert [result.index.freqstr for result in actual] == ["B", "D"]


def test_row_numbers_near_2000_are_not_parsed_as_years(make_small_regressor):
    model = make_small_regressor().fit(make_river_frame(60).flow)
    history = pd.Series(make_nonlinear_ar_series(100), range(1850, 1950))
    for X in (history, history.drop(1900)):
        assert_array_equal(model.forecast(X, n_steps=2), model.forecast(X.to_numpy(), n_steps=2))
