"""The coverage of prediction intervals, and the cost of the predictive distribution."""

import timeit
from unittest import mock

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

from skseq import SequenceReplayRegressor, backtest, forecast_samples
from skseq._regressors import fitting
from skseq.datasets import make_long_memory, make_mackey_glass

from . import report
from .competitions import load_panels
from .demand import TEST_LENGTH, load_frames
from .jobs import make_river_model, read_table
from .tasks import time_call

BOUNDS = [0.05, 0.95]
HOURS = {"night": range(1, 5), "peak": range(16, 20)}
HOURLY_STEPS = {"1 to 3": slice(3), "22 to 24": slice(21, 24), "145 to 168": slice(144, 168)}


def make_garch_series(length, rng):
    values = np.empty(length)
    variance = 1.0
    for row, noise in enumerate(rng.normal(size=length)):
        values[row] = np.sqrt(variance) * noise
        variance = 0.05 + 0.1 * values[row] ** 2 + 0.85 * variance
    return values


def make_monthly_series(length, rng):
    months = np.arange(length)
    level = 100 + rng.uniform(0, 1) * months + rng.uniform(0, 2) * rng.normal(size=length).cumsum()
    season = 1 + rng.uniform(0.05, 0.3) * np.sin(2 * np.pi * (months / 12 + rng.random()))
    return level * season * (1 + 0.04 * rng.normal(size=length))


def make_count_series(length, rng):
    log_rates = rng.uniform(0.5, 3) + 0.3 * np.sin(2 * np.pi * np.arange(length) / 7)
    return rng.poisson(np.exp(log_rates + lfilter([0.04], [1, -0.98], rng.normal(size=length))))


# For each process: its generator, the training rows, the horizon, and the number of series.
PROCESSES = {
    "GARCH(1, 1)": (make_garch_series, 1000, 20, 40),
    "geometric walk": (lambda n, rng: np.exp(np.cumsum(rng.normal(0.004, 0.03, n))), 500, 20, 100),
    "counts": (make_count_series, 365, 14, 60),
    "monthly": (make_monthly_series, 72, 12, 600),
    "long memory": (
        lambda n, rng: make_long_memory(n, random_state=int(rng.integers(2**31)))[:, 0],
        1000,
        20,
        40,
    ),
    "noisy Mackey-Glass": (
        lambda n, rng: (
            make_mackey_glass(n, random_state=int(rng.integers(2**31)))[:, 0]
            + rng.normal(0, 0.1, n)
        ),
        1000,
        20,
        20,
    ),
}


def _find_covered(result):
    """Return (origins, steps) of 1 within the interval and 0 outside; NaN for a missing value."""
    lower, upper = np.moveaxis(result.quantiles, -1, 0)
    is_covered = (lower <= result.actual) & (result.actual <= upper)
    return np.where(np.isnan(result.actual), np.nan, is_covered).reshape(len(lower), -1)


def _backtest_process(name, seed):
    make_series, length, n_steps, _ = PROCESSES[name]
    series = make_series(length + length // 10 + n_steps, np.random.default_rng([1, seed]))
    model = SequenceReplayRegressor(random_state=seed)
    return _find_covered(backtest(model, series, n_steps=n_steps, start=length, quantiles=BOUNDS))


def _format_coverage(name, covered):
    parts = covered[:, 0], covered[:, -1], covered
    return [name, covered.shape[1], *(f"{np.nanmean(part):.1%}" for part in parts)]


def benchmark_coverage(data_directory):
    rows = []
    for name, (_, length, _, count) in PROCESSES.items():
        parts = Parallel(-1)(delayed(_backtest_process)(name, seed) for seed in range(count))
        rows.append(_format_coverage(f"{name}, {count} of {length:,} rows", np.vstack(parts)))
    rng = np.random.default_rng(2)
    panel = [scale * make_monthly_series(90, rng) for scale in np.geomspace(1e-2, 1e4, 2000)]
    model = SequenceReplayRegressor(random_state=0)
    parts = list(map(_find_covered, backtest(model, panel, n_steps=12, start=72, quantiles=BOUNDS)))
    rows.append(_format_coverage("monthly panel, smallest 200", np.vstack(parts[:200])))
    rows.append(_format_coverage("monthly panel, largest 200", np.vstack(parts[-200:])))
    river = read_table(data_directory, "durance_river")
    result = backtest(make_river_model(), river, n_steps=7, start=3103, quantiles=BOUNDS)
    rows.append(_format_coverage("river flow, after a log", _find_covered(result)))
    report.write_table(
        "coverage", ["Series", "Horizon", "First step", "Last step", "All steps"], rows
    )


def _measure_hourly_coverage(frame):
    model = SequenceReplayRegressor(replayed=frame.columns[0], random_state=0)
    result = backtest(model, frame, n_steps=168, start=-TEST_LENGTH, quantiles=BOUNDS)
    covered = _find_covered(result)
    hours = result.to_frame().time.dt.hour.to_numpy().reshape(covered.shape)
    return [
        np.nanmean(covered[:, steps][np.isin(hours[:, steps], selected)])
        for selected in HOURS.values()
        for steps in HOURLY_STEPS.values()
    ]


def benchmark_hourly_coverage(data_directory):
    rows = []
    for name, frame in load_frames(data_directory).items():
        stops = len(frame) - TEST_LENGTH * np.arange(4)
        results = Parallel(-1)(delayed(_measure_hourly_coverage)(frame[:stop]) for stop in stops)
        for period, values in {
            "last period": results[0],
            "four periods": np.mean(results, 0),
        }.items():
            rows.append([f"{name}, {period}", *(f"{value:.0%}" for value in values)])
    header = [f"{hours}, {steps}" for hours in HOURS for steps in HOURLY_STEPS]
    report.write_table("hourly_coverage", ["Hours and steps", *header], rows)


def _time_fastest_call(function):
    return min(timeit.repeat(function, number=1, repeat=20))


def benchmark_sample_paths(data_directory):
    from lightgbm import LGBMRegressor
    from skforecast.recursive import ForecasterRecursive
    from sklearn.linear_model import Ridge

    values = load_frames(data_directory)["Victoria electricity"].iloc[:2000, 0].to_numpy()
    series = pd.Series(values, name="y")
    model = SequenceReplayRegressor(random_state=0).fit(series)
    peers = [
        ForecasterRecursive(x, lags=48) for x in (Ridge(), LGBMRegressor(n_jobs=1, verbose=-1))
    ]
    for peer in peers:
        peer.fit(series, store_in_sample_residuals=True)
    rows = []
    for n_steps in (24, 168):
        seconds = _time_fastest_call(lambda n=n_steps: forecast_samples(model, series, n_steps=n))
        peer_seconds = [
            _time_fastest_call(
                lambda n=n_steps, peer=peer: peer.predict_bootstrapping(n, n_boot=1000)
            )
            for peer in peers
        ]
        cells = [f"{report.format_duration(x)} ({x / seconds:.1f} times)" for x in peer_seconds]
        rows.append([n_steps, report.format_duration(seconds), *cells])
    report.write_table(
        "sample_paths", ["Steps", "skseq", "skforecast, ridge", "skforecast, LightGBM"], rows
    )


def _measure_added_time(datasets, **options):
    """Return the time to learn the distribution, over that of the rest of ``fit``."""
    calibrate_model = fitting.calibrate_model
    times = []

    def time_calibration(*arguments):
        model, seconds = time_call(lambda: calibrate_model(*arguments))
        times.append(seconds)
        return model

    with mock.patch.object(fitting, "calibrate_model", time_calibration):
        model = SequenceReplayRegressor(random_state=0, **options)
        _, total = time_call(lambda: [model.fit(X) for X in datasets])
    return sum(times) / (total - sum(times))


def benchmark_calibration_time(data_directory):
    SequenceReplayRegressor(max_iter=1).fit(np.sin(np.arange(100.0)))  # loads the kernels
    panels = load_panels(data_directory).values()
    fractions = {
        "one model for each competition panel": [
            _measure_added_time([panel.histories], season_length=panel.period) for panel in panels
        ],
        "one for each of a panel's first 20 series": [
            _measure_added_time(panel.histories[:20], season_length=panel.period)
            for panel in panels
        ],
        "hourly demand": [
            _measure_added_time([frame], replayed=frame.columns[0])
            for frame in load_frames(data_directory).values()
        ],
    }
    rows = [[name, f"{np.median(x):.0%}", f"{max(x):.0%}"] for name, x in fractions.items()]
    report.write_table("calibration_time", ["Fits", "Median", "Most"], rows)


PARTS = {
    "coverage": benchmark_coverage,
    "hourly_coverage": benchmark_hourly_coverage,
    "sample_paths": benchmark_sample_paths,
    "calibration_time": benchmark_calibration_time,
}
