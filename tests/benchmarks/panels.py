"""Time and memory on long frames with many series."""

import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean

import skseq

from . import report
from .report import format_duration
from .scaling import run_python
from .tasks import measure_seconds

KEYS = {"id_column": "unique_id", "time_column": "ds"}
ROW_COUNT = 100  # of each series
STEP_COUNT = 14
ROUND_COUNT = 7
FORECAST_SCRIPT = "from tests.benchmarks.panels import write_forecast_table; write_forecast_table()"
GROWTH_SCRIPT = """
import pandas as pd, skseq, time
data = pd.read_pickle({path!r})
model = skseq.SequenceReplayRegressor(random_state=0, **{keys})
for X in (data[:5000], data):  # the first pass loads the kernels
    seconds = [time.perf_counter()]
    model.fit(X)
    seconds.append(time.perf_counter())
    model.forecast(X, n_steps={n_steps})
    seconds.append(time.perf_counter())
    skseq.forecast_quantiles(model, X, n_steps={n_steps})
    seconds.append(time.perf_counter())
print(*seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


def make_daily_panel(series_count):
    """Return daily series with a random level, a random walk, a weekly season and noise."""
    rng = np.random.default_rng(0)
    shape = series_count, ROW_COUNT
    logs = rng.normal(4, 1, (series_count, 1)) + rng.normal(0, 0.02, shape).cumsum(axis=1)
    phases = 2 * np.pi * (np.arange(ROW_COUNT) / 7 + rng.random((series_count, 1)))
    seasons = 1 + rng.uniform(0.05, 0.3, (series_count, 1)) * np.sin(phases)
    keys = np.array([f"id_{index}" for index in range(series_count)], dtype=object)
    return pd.DataFrame(
        {
            "unique_id": keys.repeat(ROW_COUNT),
            "ds": np.tile(pd.date_range("2020-01-01", periods=ROW_COUNT), series_count),
            "y": (seasons * np.exp(logs + rng.normal(0, 0.05, shape))).ravel(),
        }
    )


def _compare_forecasts(model, data, frequency, date_feature):
    peer = MLForecast(
        [lightgbm.LGBMRegressor(n_jobs=1, verbose=-1)],
        freq=frequency,
        lags=list(range(1, 15)),
        lag_transforms={1: [RollingMean(7)]},
        date_features=[date_feature],
    ).fit(data)
    calls = [
        lambda: model.forecast(data, n_steps=STEP_COUNT),
        lambda: peer.predict(STEP_COUNT),
        lambda: peer.predict(STEP_COUNT, new_df=data),
    ]
    rounds = [[measure_seconds(call) for call in calls] for _ in range(ROUND_COUNT)]
    seconds, *peer_seconds = np.min(rounds, axis=0)
    cells = [format_duration(seconds)]
    for value in peer_seconds:
        cells += [format_duration(value), value / seconds]
    return cells


def write_forecast_table():
    data = make_daily_panel(10_000)
    model = skseq.SequenceReplayRegressor(random_state=0, **KEYS).fit(data)
    rows = [
        ["pandas", *_compare_forecasts(model, data, "D", "dayofweek")],
        ["polars", *_compare_forecasts(model, pl.from_pandas(data), "1d", "weekday")],
    ]
    header = ["Frame", "skseq `forecast`", "mlforecast `predict`", "Speedup"]
    report.write_table("panel-forecast", [*header, "With `new_df`", "Speedup"], rows)


def benchmark_panel_forecast(data_directory):
    # polars reads its thread count when it is imported, so this needs a new process.
    print(run_python(FORECAST_SCRIPT, PYTHONPATH=str(Path(__file__).parents[2])))


def benchmark_panel_growth(data_directory):
    rows = []
    totals = []
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory) / "panel.pickle")
        for series_count in (10_000, 100_000):
            make_daily_panel(series_count).to_pickle(path)
            output = run_python(GROWTH_SCRIPT.format(path=path, keys=KEYS, n_steps=STEP_COUNT))
            *times, megabytes = map(float, output.split())
            totals.append(times[-1] - times[0])
            durations = map(format_duration, [*np.diff(times), totals[-1]])
            rows.append(
                [f"{series_count:,}", *durations, totals[-1] / totals[0], f"{megabytes:.0f} MB"]
            )
    header = ["Series", "`fit`", "`forecast`", "`forecast_quantiles`", "Total", "Relative total"]
    report.write_table("panel-growth", [*header, "Peak memory"], rows)


PARTS = {"panel-forecast": benchmark_panel_forecast, "panel-growth": benchmark_panel_growth}
