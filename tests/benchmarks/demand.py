"""Day-ahead and week-ahead forecasts of hourly demand with known covariates, beside LightGBM."""

import numpy as np
import pandas as pd

from skseq import RecurrentMultiscaleRegressor, SequenceReplayRegressor, backtest

from . import report
from .tasks import compute_geometric_mean, remove_networks, time_call

TEST_LENGTH = 84 * 24
HORIZONS = {"day": 24, "week": 168}
LAGS = np.array([*range(1, 25), 48, 72, 96, 120, 144, 167, 168, 169, 336])
# Measured separately with amazon/chronos-2 on 2,048 rows, in the order of load_frames and HORIZONS.
CHRONOS_ERRORS = [149.8, 184.0, 33.8, 45.9]


def load_frames(data_directory):
    """Return dated frames whose first column is the demand."""
    victoria, bikes = (
        pd.read_csv(data_directory / f"{name}.csv", index_col=0, parse_dates=True)
        for name in ("victoria_demand", "bike_sharing")
    )
    return {
        "Victoria electricity": victoria.tz_convert("Australia/Melbourne"),
        "Bike rentals": pd.get_dummies(bikes, columns=["weather"], drop_first=True, dtype=float),
    }


def _evaluate_lightgbm(frame):
    from lightgbm import LGBMRegressor

    values = frame.iloc[:, 0].to_numpy()
    times = frame.index
    covariates = np.column_stack([frame.iloc[:, 1:], times.hour, times.weekday, times.dayofyear])
    start = len(frame) - TEST_LENGTH
    rows = np.arange(LAGS.max(), start)
    model = LGBMRegressor(n_estimators=500, learning_rate=0.05, n_jobs=1, verbose=-1)
    model.fit(np.hstack([values[rows[:, None] - LAGS], covariates[rows]]), values[rows])
    errors = []
    for n_steps in HORIZONS.values():
        origins = np.arange(start, len(frame), n_steps)
        windows = values[origins[:, None] + np.arange(-LAGS.max(), n_steps)]
        actual = windows[:, -n_steps:].copy()
        for step in range(n_steps):
            features = np.hstack([windows[:, LAGS.max() + step - LAGS], covariates[origins + step]])
            windows[:, LAGS.max() + step] = model.booster_.predict(features, num_threads=1)
        errors.append(np.abs(windows[:, -n_steps:] - actual).mean())
    return errors


def _evaluate_skseq(model, frame):
    return [
        backtest(model, frame, n_steps=n_steps, start=-TEST_LENGTH, stride=n_steps).error("mae")
        for n_steps in HORIZONS.values()
    ]


def _evaluate_frame(frame):
    """Return each method's error at each horizon, and its time for the fit and the backtests."""
    options = {"replayed": frame.columns[0], "random_state": 0}
    replay = SequenceReplayRegressor(**options)
    multiscale = RecurrentMultiscaleRegressor(**options)
    history = frame[:-TEST_LENGTH]
    return {
        "LightGBM": time_call(lambda: _evaluate_lightgbm(frame)),
        "replay": time_call(lambda: _evaluate_skseq(replay.fit(history), frame)),
        "multiscale": time_call(lambda: _evaluate_skseq(multiscale.fit(history), frame)),
        "replay, baseline alone": (_evaluate_skseq(remove_networks(replay), frame), np.nan),
    }


def benchmark_hourly_demand(data_directory):
    SequenceReplayRegressor(max_iter=1).fit(np.sin(np.arange(100.0)))  # loads the kernels
    results = {name: _evaluate_frame(frame) for name, frame in load_frames(data_directory).items()}
    errors = pd.DataFrame(
        {
            f"{name}, {horizon} ahead": {method: run[0][index] for method, run in runs.items()}
            for name, runs in results.items()
            for index, horizon in enumerate(HORIZONS)
        }
    ).T
    errors.insert(1, "Chronos-2", CHRONOS_ERRORS)
    ratios = errors.div(errors[["LightGBM", "Chronos-2"]].min(axis=1), axis=0)
    seconds = pd.DataFrame(
        [{method: run[1] for method, run in runs.items()} for runs in results.values()]
    )
    times = seconds.mean().dropna().map(report.format_duration).reindex(errors.columns).fillna("")
    rows = [[name, *row] for name, row in errors.iterrows()]
    rows.append(["Over the better peer, geometric mean", *ratios.apply(compute_geometric_mean)])
    rows.append(["Mean time for a fit and its backtests", *times])
    report.write_table("hourly_demand", ["Job", *errors], rows)


PARTS = {"demand": benchmark_hourly_demand}
