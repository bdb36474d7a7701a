"""Three applied tasks, run with the public API of skseq and with the peers."""

import numpy as np
import pandas as pd
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from statsmodels.tsa.statespace.structural import UnobservedComponents

from skseq import SequenceReplayRegressor, backtest

from . import report


def read_table(data_directory, name):
    return pd.read_csv(data_directory / f"{name}.csv", index_col=0, parse_dates=True)


def make_river_model(seed=0):
    columns = make_column_transformer(
        (FunctionTransformer(np.log), ["flow_mm"]), ("passthrough", ["precip_mm", "temp_c"])
    )
    return make_pipeline(columns, SequenceReplayRegressor(replayed=[0], K=7, random_state=seed))


def evaluate_river_flow(data_directory, seed):
    data = read_table(data_directory, "durance_river")[: 3103 + 104 * 7]
    model = make_river_model(seed).fit(data[:3103])
    return backtest(model, data, n_steps=7, start=3103, stride=7).error(mean_absolute_error)


def read_electricity_load(data_directory):
    data = read_table(data_directory, "eunite_load")
    return data.assign(half_hour=data.index.strftime("%H:%M"), weekday=data.index.day_name())


def evaluate_electricity_load(data_directory, seed):
    data = read_electricity_load(data_directory)
    columns = make_column_transformer(("passthrough", ["load"]), remainder=OneHotEncoder())
    model = make_pipeline(columns, SequenceReplayRegressor(replayed=[0], K=48, random_state=seed))
    model.fit(data[:-1488])
    return backtest(model, data, n_steps=48, start=-1488, stride=48).error(mean_absolute_error)


def make_co2_gaps(data_directory):
    """Return the CO2 series, a copy with 100 gaps of 8 weeks, and the mask of those gaps."""
    co2 = read_table(data_directory, "co2_weekly").co2
    valid_starts = [
        start
        for start in range(104, len(co2) - 16, 20)
        if co2.iloc[start - 1 : start + 9].notna().all()
    ]
    gap_starts = np.random.default_rng(0).choice(valid_starts, 100, replace=False)
    is_masked = np.isin(np.arange(len(co2)), gap_starts[:, None] + np.arange(8))
    return co2, co2.mask(is_masked), is_masked


def evaluate_gap_filling(data_directory, seed):
    actual, observed, is_masked = make_co2_gaps(data_directory)
    model = SequenceReplayRegressor(random_state=seed).fit(observed)
    return [
        (model.complete(observed, smooth=smooth) - actual)[is_masked].abs().mean()
        for smooth in (False, True)
    ]


def _backtest_skforecast(regressor, lag_order, y, exog, start, n_steps):
    forecaster = ForecasterRecursive(
        regressor, lag_order, transformer_y=StandardScaler(), transformer_exog=StandardScaler()
    )
    folds = TimeSeriesFold(n_steps, start, verbose=False)
    options = {"exog": exog, "n_jobs": 1, "show_progress": False, "suppress_warnings": True}
    return backtesting_forecaster(forecaster, y, folds, "mean_absolute_error", **options)[1].pred


def _evaluate_peers(data_directory):
    """Yield the name and the mean absolute error of the peer for each task."""
    data = read_table(data_directory, "durance_river")[: 3103 + 104 * 7].asfreq("D")
    log_flow = np.log(data.flow_mm.interpolate())
    exog = data[["precip_mm", "temp_c"]]
    forecasts = np.exp(_backtest_skforecast(Ridge(), 30, log_flow, exog, 3103, 7))
    yield "skforecast, ridge on 30 lags", (forecasts - data.flow_mm).abs().mean()

    data = pd.get_dummies(read_electricity_load(data_directory), dtype=float).asfreq("30min")
    regressor = HistGradientBoostingRegressor(random_state=0)
    exog = data.drop(columns="load")
    forecasts = _backtest_skforecast(regressor, 336, data.load, exog, len(data) - 1488, 48)
    yield "skforecast, boosting on 336 lags", (forecasts - data.load).abs().mean()

    actual, observed, is_masked = make_co2_gaps(data_directory)
    seasonality = [{"period": 365.25 / 7, "harmonics": 3}]
    model = UnobservedComponents(observed.to_numpy(), "lltrend", freq_seasonal=seasonality)
    result = model.fit(disp=False, maxiter=200)
    smoothed = result.smoother_results.smoothed_forecasts[0]
    for name, values in (("filter", result.fittedvalues), ("smoother", smoothed)):
        yield f"statsmodels, Kalman {name}", (values - actual)[is_masked].abs().mean()


def benchmark_applied_tasks(data_directory):
    errors_by_seed = [
        [
            evaluate_river_flow(data_directory, seed),
            evaluate_electricity_load(data_directory, seed),
            *evaluate_gap_filling(data_directory, seed),
        ]
        for seed in range(5)
    ]
    reference_errors = {
        "River flow, mm": 0.252,
        "Day-ahead load, MW": 20.4,
        "Gap filling, causal, ppm": 0.335,
        "Gap filling, smoothed, ppm": 0.283,
    }
    rows = []
    for (name, reference_error), errors, (peer_name, peer_error) in zip(
        reference_errors.items(),
        np.transpose(errors_by_seed),
        _evaluate_peers(data_directory),
        strict=True,
    ):
        error_range = f"{errors.min():.3g} to {errors.max():.3g}"
        rows.append([name, np.median(errors), error_range, peer_name, peer_error, reference_error])
    header = ["Task", "skseq", "Range over 5 seeds", "Peer", "Peer error", "Reference"]
    report.write_table("everyday", header, rows)


PARTS = {"everyday": benchmark_applied_tasks}
