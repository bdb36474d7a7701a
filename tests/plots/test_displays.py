"""``ForecastDisplay`` and ``BandsDisplay``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_absolute_error

from skseq import (
    BandsDisplay,
    DWTTransformer,
    ForecastDisplay,
    RecurrentMultiscaleRegressor,
    backtest,
)

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_river_frame


@parametrize_alternating(
    "convert_index",
    [lambda frame: frame, pd.DataFrame.to_period, lambda frame: frame.tz_localize("CET")],
)
def test_forecast_display_plots_values_at_their_timestamps(make_small_regressor, convert_index):
    frame = convert_index(make_river_frame(130))
    model = make_small_regressor().fit(frame[:120])
    display = ForecastDisplay.from_estimator(
        model, frame[:120], n_steps=10, truth=frame[120:], output="rain"
    )
    display.figure_.canvas.draw()
    lines = {line.get_label(): line.get_xydata() for line in display.ax_.lines}
    assert_array_equal(lines["history"][:, 1], frame.rain[70:120])
    assert_array_equal(lines["truth"][:, 1], frame.rain[120:])
    assert_array_equal(lines["forecast"][:, 1], model.forecast(frame[:120], n_steps=10).rain)
    assert_allclose(lines["forecast"][:, 0], lines["history"][-1, 0] + np.arange(1, 11), atol=0.05)
    interval_vertices = display.ax_.collections[0].get_paths()[0].vertices[:, 1]
    assert interval_vertices.max() == display.interval.upper.rain.max()


def test_forecast_display_plots_array_against_row_numbers(make_small_regressor):
    X = make_nonlinear_ar_series(80)[:-1]
    y = make_nonlinear_ar_series(80)[1:]
    display = ForecastDisplay.from_estimator(
        make_small_regressor().fit(X, y), X, y, n_steps=3, coverage=None
    )
    assert_array_equal(display.ax_.lines[1].get_xdata(), [79, 80, 81])


def test_from_backtest_plots_error_by_step(make_small_regressor):
    result = backtest(
        make_small_regressor().fit(make_nonlinear_ar_series(80)),
        make_nonlinear_ar_series(120),
        n_steps=4,
        start=80,
    )
    ax = ForecastDisplay.from_backtest(result, metric=mean_absolute_error).ax_
    assert_array_equal(
        ax.lines[0].get_xydata().T, [[1, 2, 3, 4], result.error_by_step(mean_absolute_error)]
    )
    assert ax.get_ylabel() == "mean absolute error"


@pytest.mark.parametrize("estimator_class", [DWTTransformer, RecurrentMultiscaleRegressor])
def test_bands_display_plots_input_and_each_band(estimator_class):
    frame = make_river_frame(64)
    display = BandsDisplay.from_estimator(
        estimator_class(level=2, decomposition="decimated").fit(frame), frame, column="rain"
    )
    assert [ax.get_ylabel() for ax in display.axes_] == ["rain", "A2", "D2", "D1"]
    assert_allclose(
        display.axes_[1].lines[0].get_ydata(), frame.rain.to_numpy().reshape(-1, 4).sum(axis=1) / 2
    )


@pytest.mark.parametrize(
    ("basis", "labels"),
    [("packet", ["P2_0", "P2_1", "P2_2", "P2_3"]), ("pyramid", ["A2", "D2", "D1"])],
)
def test_bands_display_plots_bands_of_fitted_basis(basis, labels):
    series = make_nonlinear_ar_series(32)
    dwt = DWTTransformer(level=2, basis=basis).fit(series)
    axes = BandsDisplay.from_estimator(dwt, series).axes_[1:]
    assert [ax.get_ylabel() for ax in axes] == labels
    assert_allclose([ax.lines[0].get_ydata() for ax in axes], dwt.transform(series).T)


@pytest.mark.parametrize(
    ("basis", "band_count", "axes", "message"),
    [
        ("other", 4, None, "basis must be"),
        ("packet", 3, None, "basis='packet'; got 3"),
        ("packet", 128, None, "limit is 64 bands; got 128"),
        ("packet", 4, [None] * 4, "axes must have 5 elements"),
    ],
)
def test_bands_display_rejects_invalid_band_count_or_basis(basis, band_count, axes, message):
    with pytest.raises(ValueError, match=message):
        BandsDisplay(np.ones(8), np.ones((8, band_count)), basis=basis).plot(axes)


@pytest.mark.parametrize("alias", ["MS", "D"])
def test_forecast_is_within_limits_of_pandas_axes(make_small_regressor, alias):
    series = pd.Series(make_nonlinear_ar_series(60), pd.date_range("2015", periods=60, freq=alias))
    ax = series.plot()
    ForecastDisplay(forecast=make_small_regressor().fit(series).forecast(series, n_steps=6)).plot(
        ax
    )
    ax.figure.canvas.draw()
    history, forecast = (line.get_xydata()[:, 0] for line in ax.lines)
    assert_array_equal(forecast, history[-1] + np.arange(1, 7))
    assert ax.get_xlim()[0] <= history[0] < forecast[-1] <= ax.get_xlim()[1] < forecast[-1] + 10


def test_timedelta_index_is_plotted_in_minutes(make_small_regressor):
    series = pd.Series(make_nonlinear_ar_series(60), pd.to_timedelta(np.arange(60), "min"))
    model = make_small_regressor().fit(series)
    ax = ForecastDisplay.from_estimator(model, series, n_steps=2, coverage=None).ax_
    assert (ax.get_xlabel(), list(ax.lines[1].get_xdata())) == ("minutes", [60, 61])


def test_series_name_is_not_parsed_as_mathtext(make_small_regressor):
    series = pd.Series(make_nonlinear_ar_series(60), name="cost_$_per_unit_$")
    forecast_display = ForecastDisplay.from_estimator(
        make_small_regressor().fit(series), series, n_steps=2, coverage=None
    )
    bands_display = BandsDisplay.from_estimator(DWTTransformer(level=1).fit(series), series)
    for ax in (forecast_display.ax_, bands_display.axes_[0]):
        ax.figure.canvas.draw()
        assert ax.get_ylabel() == series.name


def test_truth_is_drawn_at_its_timedelta_labels():
    series = pd.Series(np.arange(30.0), pd.to_timedelta(np.arange(30), unit="D"))
    display = ForecastDisplay(forecast=series[20:], truth=series[23:26]).plot()
    truth_line = next(line for line in display.ax_.lines if line.get_label() == "truth")
    assert list(truth_line.get_xdata()) == [23, 24, 25]
