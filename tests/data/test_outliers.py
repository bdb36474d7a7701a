"""Outliers, missing-value codes and sensor faults."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skseq import DWTTransformer, SequenceReplayRegressor, backtest, forecast

from ..conftest import parametrize_alternating, replay_only
from ..series import make_sine_wave

CONTAINERS = [np.asarray, pd.Series, pl.Series]


def make_series(row_count=400):
    return 20 + make_sine_wave(row_count, period=12, noise=0.2)


def replace_rows(rows, values, series=None):
    series = make_series() if series is None else series.copy()
    series[rows] = values
    return series


IRREGULAR_ROWS = np.random.default_rng(1).choice(390, 40, replace=False)
VALID_EXTREMES = {
    "level_shift": replace_rows(slice(-4, None), 90 + make_sine_wave(4)),
    "constant_shift": replace_rows(slice(-4, None), 90.0),
    "burst": replace_rows(slice(200, 203), [300.0, 500.0, 200.0]),
    "periodic": replace_rows(slice(30, None, 91), 5e4),
    "twice": replace_rows([100, 300], [90.0, 95.0]),
    "irregular": replace_rows(IRREGULAR_ROWS[:8], 1e3 * np.arange(1, 9)),
    "closed_days": replace_rows(IRREGULAR_ROWS[:8], 0.0, make_series() + 80),
    "other_series": [make_series(), 1e4 * make_series(5)],
}
FAULTS = {
    "single": ([200], 90.0),
    "last_row": ([399], -90.0),
    "two_extremes": ([50, 333], [1e6, 3e6]),
    "extreme_run": ([200, 201], 1e6),
    "three_extremes": ([100, 195, 300], 1e6),
    "five_extremes": (IRREGULAR_ROWS[:5], 1e6 * np.arange(1, 6)),
    "frequent_code": (IRREGULAR_ROWS, -999.0),
    "mostly_code": (slice(60, 300), -9999.0),
    "trailing_code": (slice(-5, None), 9999.0),
    "unusual_code": (IRREGULAR_ROWS, -200.0),
    "fill_value": (slice(100, 104), 1e20),
}


@parametrize_alternating("name", VALID_EXTREMES)
def test_persistent_or_recurring_extremes_are_not_masked(make_small_regressor, name):
    auto_model, keep_model = (
        make_small_regressor(outliers=policy).fit(VALID_EXTREMES[name])
        for policy in ("auto", "keep")
    )
    assert_array_equal(auto_model.loss_curve_, keep_model.loss_curve_)


@pytest.mark.parametrize(
    ("name", "convert"), [(name, CONTAINERS[i % 3]) for i, name in enumerate(FAULTS)]
)
@replay_only
def test_fault_is_treated_as_missing(make_small_regressor, name, convert):
    faulty = convert(replace_rows(*FAULTS[name]))
    with_nan = replace_rows(FAULTS[name][0], np.nan)
    with pytest.warns(UserWarning, match=rf"row {np.isnan(with_nan).argmax()},.*outliers=\"keep\""):
        model = make_small_regressor(K=2, input_memory=4).fit(faulty)
    assert_allclose(
        model.forecast(faulty, n_steps=6),
        make_small_regressor(K=2, input_memory=4).fit(with_nan).forecast(with_nan, n_steps=6),
    )
    if name in ("frequent_code", "mostly_code"):
        assert model.score(faulty) == pytest.approx(model.score(with_nan))
    assert not np.allclose(
        make_small_regressor(K=2, input_memory=4, outliers="keep").fit(faulty).predict(with_nan),
        model.predict(with_nan),
    )


def test_missing_value_code_near_positive_data_is_masked(make_small_regressor):
    with pytest.warns(UserWarning, match="-999"):
        make_small_regressor().fit(
            replace_rows(IRREGULAR_ROWS, -999.0, 1000 * make_series() - 17_000)
        )


@pytest.mark.parametrize("scaler_class", [StandardScaler, MinMaxScaler])
@pytest.mark.parametrize("rows", [IRREGULAR_ROWS, [37, 38, 39, 350], [80, 160, 240, 320]])
@replay_only
def test_missing_value_code_is_masked_after_scaler_and_not_scored(
    make_small_regressor, scaler_class, rows
):
    X = replace_rows(rows, -999.0)[:, None]
    with pytest.warns(UserWarning, match="treated as missing"):
        pipeline = make_pipeline(scaler_class(), make_small_regressor()).fit(X[:300])
    assert backtest(pipeline, X, n_steps=3, start=300).error() < 0.2


@parametrize_alternating(("delay", "is_supervised"), [(0, False), (2, False), (2, True), (0, True)])
def test_extreme_explained_by_binary_indicator_is_learned(
    make_default_regressor, delay, is_supervised
):
    indicator = replace_rows([200], 1.0, np.zeros(400))
    y = make_series() + 300 * np.roll(indicator, delay)
    arguments = (
        (np.column_stack([np.roll(y, 1), indicator]), y)
        if is_supervised
        else (np.column_stack([y, indicator]),)
    )
    model = make_default_regressor(replayed=0, max_iter=8).fit(*arguments)
    assert model.forecast(*arguments, n_steps=3, exog=[1, 0, 0]).ravel()[delay] > 250


def test_calendar_column_does_not_prevent_masking(make_small_regressor):
    X = np.column_stack([replace_rows([200], 900.0), np.eye(24)[np.arange(400) % 24]])
    with pytest.warns(UserWarning, match="900 in column 0"):
        make_small_regressor(replayed=0, max_iter=1).fit(X)


def test_outlier_or_missing_value_code_in_history_is_masked(make_small_regressor):
    model = make_small_regressor().fit(make_series())
    for rows, value in (
        ([398], 1e4),
        ([399], -1e4),
        (slice(395, 399), -9999.0),
        (slice(397, 400), 9999.0),
    ):
        history = replace_rows(rows, value)
        expected = model.forecast(replace_rows(rows, np.nan), n_steps=8)
        assert_array_equal(model.forecast(history, n_steps=8), expected)
        stream = model.stream(history[:390])
        for row in history[390:, None]:
            stream.update(row)
        assert_array_equal(stream.forecast(n_steps=8), expected)


@parametrize_alternating("seed", range(8))
def test_forecast_magnitude_is_bounded_by_sensor_fault(make_default_regressor, seed):
    rng = np.random.default_rng(seed)
    series = make_sine_wave(600, period=rng.uniform(20, 80), noise=1e-4)
    model = make_default_regressor(max_iter=5).fit(series)
    for amplitude in (6.0, 30.0, 1e5):
        fault = (
            amplitude
            * rng.choice([np.ones(6), rng.uniform(0.8, 1, 6) * (-1) ** np.arange(6)])[
                : rng.integers(1, 7)
            ]
        )
        for recovered_count in (0, 1, 5, 20):
            history = np.concatenate(
                [series[:500], fault, series[500 + len(fault) :][:recovered_count]]
            )
            assert np.abs(model.forecast(history, n_steps=200)).max() <= amplitude * (1 + 1e-9)


def test_persistent_level_shift_resets_state(make_small_regressor):
    model = make_small_regressor().fit(make_series())
    history = replace_rows(slice(300, 320), 1e4)
    expected = model.forecast(history[321:], n_steps=8)
    assert_allclose(model.forecast(history, n_steps=8), expected)


def test_series_at_different_scale_is_not_masked(make_small_regressor):
    auto_model, keep_model = (
        make_small_regressor(outliers=policy).fit(make_series()) for policy in ("auto", "keep")
    )
    rescaled = 1e3 * make_series()
    assert_allclose(auto_model.predict(rescaled)[50:], keep_model.predict(rescaled)[50:], rtol=0.05)


def test_covariate_value_999_correlated_with_target_is_not_masked(make_default_regressor, rng):
    price = rng.choice([19.0, 29.0, 39.0, 999.0], 400, p=[0.31, 0.31, 0.31, 0.07])
    X = np.column_stack([2 * price + 0.1 * rng.normal(size=400), price])
    actual = make_default_regressor(replayed=0).fit(X).forecast(X, n_steps=2, exog=[999.0, 19.0])
    assert_allclose(actual[:, 0], [1998, 38], atol=1)


def test_missing_value_codes_in_same_row_are_all_masked(make_small_regressor):
    X = np.column_stack([replace_rows([100, 250], 9999.0)] * 2)
    with pytest.warns(UserWarning, match="9999") as caught_warnings:
        make_small_regressor(replayed=0).fit(X)
    assert len(caught_warnings) == 2


def test_smoothing_ignores_outlier(make_small_regressor):
    model = make_small_regressor(early_stopping=True).fit(make_series())
    with_gaps = replace_rows(slice(200, 203), np.nan)
    filled = model.complete(replace_rows([204], 1e6, with_gaps), smooth=True)
    assert_allclose(filled[200:203], make_series()[200:203], atol=0.7)


def test_partial_fit_masks_outlier_but_not_level_shift():
    model = SequenceReplayRegressor(max_iter=2, random_state=0).fit(make_series(480))
    with pytest.warns(UserWarning, match=r"1e\+06"):
        model.partial_fit(replace_rows([10], 1e6, make_series(24)))
    assert model.forecast(replace_rows([399], 1e4), n_steps=1) < 25
    with pytest.warns(UserWarning, match="treated as missing"):
        model.partial_fit([500.0])
    for value in 500 + make_sine_wave(6, noise=0.1):  # a persistent shift is not masked
        model.partial_fit([value])


@replay_only
def test_missing_value_code_before_dwt_step_raises(make_small_regressor):
    X = replace_rows(IRREGULAR_ROWS, -999.0)[:, None]
    pipeline = make_pipeline(DWTTransformer(), make_small_regressor(input_memory=2)).fit(X)
    with pytest.raises(ValueError, match=r"-999 in column 0, row \d+.*DWTTransformer"):
        forecast(pipeline, X, n_steps=1)


@parametrize_alternating("row", [0, 123, 290])
def test_extreme_outlier_is_treated_as_missing(make_default_regressor, row):
    with_outlier = make_sine_wave(300, noise=0.1)
    with_nan = make_sine_wave(300, noise=0.1)
    with_outlier[row] = 1e6
    with_nan[row] = np.nan
    with pytest.warns(UserWarning, match=f"row {row},"):
        model = make_default_regressor().fit(with_outlier)
    expected = make_default_regressor().fit(with_nan).forecast(with_nan, n_steps=8)
    assert_allclose(model.forecast(with_outlier, n_steps=8), expected)
    assert model.complete(with_outlier)[row] == 1e6


def test_rare_binary_pulses_are_not_outliers(make_small_regressor):
    pulses = np.zeros(300)
    pulses[[50, 200]] = 1.0
    assert make_small_regressor().fit(pulses, 3 * pulses).score(pulses, 3 * pulses) > 0.99
