"""Origins, refitting, validation and results of ``backtest``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseq import backtest

from ..conftest import replay_only
from ..series import make_nonlinear_ar_series, make_river_frame


def test_backtest_equals_forecast_from_each_origin(make_small_regressor):
    series = make_nonlinear_ar_series(150)
    series[120] = np.nan
    model = make_small_regressor().fit(series[:100])
    result = backtest(model, series, n_steps=4, start=-50, stride=3)
    assert_array_equal(result.origins, np.arange(100, 147, 3))
    assert_array_equal(result.actual, [series[origin : origin + 4] for origin in result.origins])
    assert_allclose(
        result.forecast, [model.forecast(series[:origin], n_steps=4) for origin in result.origins]
    )
    errors = np.abs(result.forecast - result.actual)
    assert_allclose(result.error_by_step(mean_absolute_error), np.nanmean(errors, axis=0))
    assert result.error() == pytest.approx(np.nanmean(errors**2))


@pytest.mark.parametrize(("refit", "training_lengths"), [(True, [80, 90, 100]), (2, [80, 80, 100])])
def test_refit_uses_only_rows_before_origin(make_small_regressor, refit, training_lengths):
    series = make_nonlinear_ar_series(105)
    result = backtest(make_small_regressor(), series, n_steps=3, start=80, stride=10, refit=refit)
    for origin, training_length, actual in zip(
        result.origins, training_lengths, result.forecast, strict=True
    ):
        assert_allclose(
            actual,
            make_small_regressor()
            .fit(series[:training_length])
            .forecast(series[:origin], n_steps=3),
        )


def test_to_frame_has_one_row_per_origin_step_and_output(make_small_regressor):
    frame = make_river_frame(100)
    model = make_small_regressor().fit(frame[:80])
    result_frame = backtest(model, frame, n_steps=3, start="2020-03-21", stride=5).to_frame()
    assert list(result_frame) == ["origin", "step", "time", "output", "actual", "forecast"]
    assert len(result_frame) == 4 * 3 * 2
    row = result_frame.set_index(["origin", "step", "output"]).loc[
        pd.Timestamp("2020-03-26"), 2, "rain"
    ]
    assert (row.time, row.actual) == (pd.Timestamp("2020-03-27"), frame.rain["2020-03-27"])
    assert row.forecast == pytest.approx(
        model.forecast(frame[:"2020-03-25"], n_steps=2).rain.iloc[1]
    )
    polars_frame = backtest(model, pl.from_pandas(frame), n_steps=3, start=80, stride=5).to_frame()
    assert_allclose(polars_frame["forecast"].to_numpy(), result_frame.forecast)


@pytest.mark.parametrize(
    "options", [{"start": 0}, {"start": 99}, {"start": 0.5}, {"stride": 0}, {"refit": -1}]
)
def test_invalid_option_raises_with_its_name(make_small_regressor, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        backtest(
            make_small_regressor().fit(make_nonlinear_ar_series(100)),
            make_nonlinear_ar_series(100),
            **{"n_steps": 5, "start": 50, **options},
        )


@replay_only
def test_parallel_refits_equal_serial_refits(make_small_regressor):
    options = {"n_steps": 3, "start": 80, "stride": 8, "refit": True}
    series = make_nonlinear_ar_series(100)
    serial = backtest(make_small_regressor(), series, n_jobs=1, **options).forecast
    parallel = backtest(make_small_regressor(), series, n_jobs=2, **options).forecast
    assert_array_equal(serial, parallel)


def test_list_of_series_is_refitted_as_single_model(make_small_regressor):
    series = [make_nonlinear_ar_series(length, seed=length) for length in (50, 62)]
    results = backtest(make_small_regressor(), series, n_steps=4, start=40, stride=10, refit=True)
    for origin_index, origin in enumerate((40, 50)):
        expected = (
            make_small_regressor()
            .fit([values[:origin] for values in series])
            .forecast(series[1][:origin], n_steps=4)
        )
        assert_allclose(results[1].forecast[origin_index], expected)
    assert len(results[0].origins) == 1


@pytest.mark.parametrize(
    ("shift", "compute_feature"),
    [
        (1, lambda y: y.rolling(14).mean()),
        (0, lambda y: y.rolling(7).mean()),
        (2, lambda y: y.ewm(span=5).mean()),
        (1, pd.Series.diff),
    ],
)
def test_column_computed_from_target_raises(make_small_regressor, shift, compute_feature):
    frame = make_river_frame(400)
    frame["summary"] = compute_feature(frame.flow).shift(shift).bfill()
    model = make_small_regressor(replayed="flow", max_iter=1).fit(frame[:300])
    with pytest.raises(ValueError, match="'summary' is computed from the target"):
        backtest(model, frame, n_steps=shift + 1, start=300)
    if shift:
        assert np.isfinite(backtest(model, frame, n_steps=shift, start=300).error())


def test_to_frame_supports_multiindex_columns(make_small_regressor):
    frame = make_river_frame(60).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]), axis=1)
    result_frame = backtest(make_small_regressor(), frame, n_steps=1, start=59).to_frame()
    assert list(result_frame.output) == [("a", 1), ("a", 2)]


def test_list_is_refitted_per_series_if_step_requires_single_table(make_small_regressor):
    series = [make_nonlinear_ar_series(length, seed=length)[:, None] for length in (50, 62)]
    pipeline = make_pipeline(StandardScaler(), make_small_regressor())
    options = {"n_steps": 4, "start": 40, "stride": 10}
    actual = backtest(pipeline, series, **options)[1]
    assert_array_equal(actual.forecast, backtest(pipeline, series[1], **options).forecast)
