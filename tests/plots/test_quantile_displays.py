"""The fan chart of ``ForecastDisplay``, and ``CoverageDisplay``."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skseq import CoverageDisplay, ForecastDisplay, backtest, forecast_quantiles

from ..panels.cases import LAYOUTS, convert_layout, make_regressor, make_sales
from ..series import make_river_frame

LEVELS = (0.9, 0.1, 0.5, 0.25, 0.75)


def get_band_limits(band):
    """Return the lower and the upper edge of a filled area, with shape (2, n_steps)."""
    x, y = band.get_paths()[0].vertices.T
    return pd.Series(y).groupby(x).agg(["min", "max"]).to_numpy().T


def assert_draws_fan(ax, expected):
    """Compare the artists with (n_steps, levels) quantiles in the order of ``LEVELS``."""
    outer, inner = map(get_band_limits, ax.collections)
    assert_allclose([outer[1], outer[0], ax.lines[-1].get_ydata(), *inner], np.transpose(expected))


@pytest.mark.parametrize("output_count", [1, 2])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_fan_chart_draws_nested_bands_in_place_of_interval(convert, output_count):
    values = make_river_frame(80).iloc[:, :output_count]
    model = make_regressor().fit(convert(values))
    display = ForecastDisplay.from_estimator(
        model, convert(values), n_steps=4, quantiles=LEVELS, output=output_count - 1
    )
    display.figure_.canvas.draw()
    expected = forecast_quantiles(model, convert(values), n_steps=4, quantiles=LEVELS)
    assert_draws_fan(display.ax_, np.reshape(np.asarray(expected), (4, output_count, -1))[:, -1])
    labels = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert labels == ["history", "forecast", "10% to 90%", "25% to 75%", "50% quantile"]


@pytest.mark.parametrize("columns", [["units"], ["price", "units"]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_fan_chart_selects_series_of_long_frame(layout, columns):
    sales = make_sales()[["store", "day", *columns]]
    X = convert_layout(sales, layout)
    model = make_regressor(layout).fit(X)
    options = {"n_steps": 3, "quantiles": LEVELS}
    display = ForecastDisplay.from_estimator(model, X, series="c", output="units", **options)
    expected = forecast_quantiles(
        model, convert_layout(sales[sales.store == "c"], layout), **options
    )
    assert_draws_fan(display.ax_, expected.to_numpy()[:, -len(LEVELS) :].astype(float))


def test_fan_chart_of_one_step_is_vertical_bar():
    display = ForecastDisplay(forecast=[2.0], quantiles=[[1.0, 4.0]], quantile_levels=[0.2, 0.8])
    assert_array_equal(display.plot().ax_.collections[0].get_segments(), [[[0, 1], [0, 4]]])


@pytest.mark.parametrize(("levels", "message"), [(None, "got None"), ([0.5], "1 quantile_levels")])
def test_fan_chart_rejects_levels_that_do_not_match(levels, message):
    with pytest.raises(ValueError, match=message):
        ForecastDisplay(
            forecast=np.ones(3), quantiles=np.ones((3, 2)), quantile_levels=levels
        ).plot()


@pytest.fixture(scope="module")
def river_backtests():
    frames = [make_river_frame(150, seed) for seed in range(2)]
    frames[0].iloc[120:125] = np.nan
    model = make_regressor(non_negative=False).fit(frames[0][:100])
    return backtest(model, frames, n_steps=3, start=100, refit=False, quantiles=LEVELS)


def compute_observed_levels(results, cells):
    actual = np.concatenate([result.actual[cells].ravel() for result in results])
    quantiles = np.vstack([result.quantiles[cells].reshape(-1, len(LEVELS)) for result in results])
    return (actual[:, None] < quantiles).sum(axis=0) / np.isfinite(actual).sum()


def test_coverage_display_plots_observed_against_nominal_levels(river_backtests):
    pooled = CoverageDisplay.from_backtest(river_backtests)
    assert_allclose(pooled.observed, compute_observed_levels(river_backtests, np.s_[:]))
    result = river_backtests[0]
    display = CoverageDisplay.from_backtest(result, step=3, output=1, ax=pooled.ax_)
    expected = compute_observed_levels([result], np.s_[:, 2, 1])
    assert_allclose(display.ax_.lines[-1].get_xydata().T, np.sort([LEVELS, expected]))
    assert [line.get_label() for line in display.ax_.lines] == ["calibrated", "observed", "step 3"]


def test_ties_at_zero_are_not_miscalibration():
    counts = np.random.default_rng(0).poisson(0.3, 400).astype(float)
    result = backtest(make_regressor(), counts, n_steps=1, start=300, quantiles=[0.02])
    assert np.mean(result.actual <= result.quantiles[..., 0]) > 0.5
    assert CoverageDisplay.from_backtest(result).observed < 0.1


def test_coverage_display_rejects_invalid_arguments(river_backtests):
    frame = make_river_frame(60)
    model = make_regressor().fit(frame[:50])
    other_levels = backtest(model, frame, n_steps=1, start=50, quantiles=[0.5])
    for result, options, message in [
        (backtest(model, frame, n_steps=1, start=50), {}, "has no quantiles"),
        ([other_levels, *river_backtests], {}, "same quantile_levels"),
        ([], {}, "no actual value"),
        (river_backtests, {"step": 4}, "step must be"),
        (river_backtests, {"output": 2}, "output must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            CoverageDisplay.from_backtest(result, **options)
    with pytest.raises(ValueError, match="must both have shape"):
        CoverageDisplay([0.1, 0.9], [0.5]).plot()
