"""Time and memory as functions of the data size, the core count and the input container."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
from sklearn.pipeline import make_pipeline

import skseq
from skseq._training.loss import ReplayLoss
from skseq.datasets import make_long_memory

from . import report
from .accuracy import REGRESSORS
from .report import format_duration
from .tasks import make_noisy_mackey_glass, measure_seconds

SINGLE_THREAD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
}
FIT_SCRIPT = """
import time, numpy as np, skseq
from scipy.signal import lfilter
noise = np.random.default_rng(0).normal(size={shape})
X = np.tanh(lfilter([0.5], [1, -0.9], noise, axis=-2)) + 0.05 * noise[..., ::-1, :]
skseq.{class_name}(max_iter=1).fit(X.ravel()[:200])
start_time = time.perf_counter()
skseq.{class_name}(random_state=0).fit(X)
print(time.perf_counter() - start_time)
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024)
"""


def run_python(code, **variables):
    environment = os.environ | SINGLE_THREAD_ENVIRONMENT | variables
    return subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)


def benchmark_fit_scaling(data_directory):
    shapes = {f"{n:,} rows": (n, 1) for n in (200, 1000, 10_000, 100_000, 1_000_000)}
    shapes |= {f"{n:,} sequences of 30 rows": (n, 30, 1) for n in (1000, 10_000)}
    shapes |= {f"{n:,} rows of 20 columns": (n, 20) for n in (1000, 10_000)}
    shapes["1,000 rows of 2 columns"] = (1000, 2)
    shapes |= {f"72 rows of {n} columns": (72, n) for n in (8, 20, 40, 80)}
    rows = []
    for name, shape in shapes.items():
        row = [name]
        for regressor_class in REGRESSORS.values():
            output = run_python(FIT_SCRIPT.format(shape=shape, class_name=regressor_class.__name__))
            seconds, megabytes = map(float, output.split())
            row += [format_duration(seconds), f"{megabytes:.0f} MB"]
        rows.append(row)
    header = ["Default fit", "replay", "peak memory", "multiscale", "peak memory"]
    report.write_table("growth", header, rows)


def benchmark_overheads(data_directory):
    script = (
        "import skseq; x = skseq.datasets.make_short_memory(200);"
        "skseq.SequenceReplayRegressor().fit(x).predict(x)"
    )
    import_seconds = measure_seconds(lambda: run_python("import sklearn.base"), 3)
    with tempfile.TemporaryDirectory() as cache_directory:

        def run_small_fit():
            run_python(script, NUMBA_CACHE_DIR=cache_directory)

        uncached_seconds = measure_seconds(run_small_fit)
        cached_seconds = measure_seconds(run_small_fit, 3)
    durations = {
        "Import and first small fit, including compilation": uncached_seconds,
        "The same with cached kernels, excluding the scikit-learn import": (
            cached_seconds - import_seconds
        ),
        "`make_long_memory(1_000_000)`": measure_seconds(lambda: make_long_memory(10**6)),
    }
    rows = [[label, format_duration(seconds)] for label, seconds in durations.items()]

    series = make_noisy_mackey_glass(3000)[:, None]
    for name, regressor_class in REGRESSORS.items():
        serial_seconds, parallel_seconds = (
            measure_seconds(lambda: regressor_class(n_jobs=n_jobs, random_state=0).fit(series), 2)
            for n_jobs in (1, 2)
        )
        rows.append([f"Speedup of a {name} fit with `n_jobs=2`", serial_seconds / parallel_seconds])
    model = skseq.SequenceReplayRegressor(random_state=0)
    options = {"n_steps": 5, "start": 2000, "stride": 125, "refit": True}
    serial_seconds = measure_seconds(lambda: skseq.backtest(model, series, n_jobs=1, **options))
    parallel_seconds = measure_seconds(
        lambda: skseq.backtest(model, series, n_jobs=2, **options), 2
    )
    rows.append(["Speedup of eight refits with `n_jobs=2`", serial_seconds / parallel_seconds])

    matrix = np.ones((1500, 1500))
    peak_flop_rate = 2 * 1500**3 / measure_seconds(lambda: matrix @ matrix.copy(), 3)
    rows.append(["Matrix multiplication on one core", f"{peak_flop_rate / 1e9:.0f} GFLOP/s"])
    efficiency = _measure_flop_rate(model, series) / peak_flop_rate
    rows.append(["Default replay fit, as a fraction of that rate", f"{efficiency:.0%}"])
    report.write_table("overheads", ["Measurement", "Result"], rows)


def _measure_flop_rate(model, series):
    """Return the operations in rollouts, sketches and factorizations per second of a whole fit."""
    flop_counts = []

    def patch_with_counter(method_name, count_flops):
        method = getattr(ReplayLoss, method_name)

        def count_and_call(loss, *arguments):
            flop_counts.append(count_flops(len(loss.rows), loss.weight_count, *arguments))
            return method(loss, *arguments)

        return mock.patch.object(ReplayLoss, method_name, count_and_call)

    with (
        patch_with_counter("compute_value", lambda n_nodes, n_weights, _: 2 * n_nodes * n_weights),
        patch_with_counter(
            "_run_backward_pass",
            lambda n_nodes, n_weights, _, sketch: (
                4 * n_nodes * n_weights + (len(sketch) > 1) * len(sketch) * n_weights**2
            ),
        ),
        patch_with_counter("estimate_hessian", lambda n_nodes, n_weights, *_: n_weights**3 / 3),
    ):
        model.fit(series)
    return sum(flop_counts) / measure_seconds(lambda: model.fit(series), 2)


def _build_calls(X, **keys):
    """Return the public calls by name, for estimators that are fitted to ``X``."""
    replay = skseq.SequenceReplayRegressor(random_state=0, **keys).fit(X)
    multiscale = skseq.RecurrentMultiscaleRegressor(random_state=0, **keys).fit(X)
    scaler = skseq.SequenceMinMaxScaler(**keys)
    pipeline = make_pipeline(scaler, skseq.SequenceReplayRegressor(random_state=0, **keys)).fit(X)
    scorer = skseq.make_replay_scorer(10, warmup=20)
    ahead = {"n_steps": 10}
    rolling = {"n_steps": 10, "start": 20, "refit": False}
    return {
        "`predict`": replay.predict,
        "`predict`, multiscale": multiscale.predict,
        "`score`": replay.score,
        "`forecast`, 10 steps": partial(replay.forecast, **ahead),
        "`forecast`, 10 steps, multiscale": partial(multiscale.forecast, **ahead),
        "`forecast_quantiles`": partial(skseq.forecast_quantiles, replay, **ahead),
        "`forecast_interval`": partial(skseq.forecast_interval, replay, **ahead),
        "`forecast_samples`, 100 paths": partial(
            skseq.forecast_samples, replay, n_samples=100, **ahead
        ),
        "`score_anomalies`": partial(skseq.score_anomalies, replay),
        "`complete`, 1% missing": replay.complete,
        "`complete(smooth=True)`": partial(replay.complete, smooth=True),
        "`backtest`, 10 steps from every row": partial(skseq.backtest, replay, **rolling),
        "Scorer on the same origins": partial(scorer, replay),
        "Pipeline `forecast`": partial(skseq.forecast, pipeline, **ahead),
        "Pipeline `forecast_quantiles`": partial(skseq.forecast_quantiles, pipeline, **ahead),
        "Pipeline `complete`": partial(skseq.complete, pipeline),
        "Pipeline `backtest`": partial(skseq.backtest, pipeline, **rolling),
        "Scaler `transform`": scaler.transform,
        "DWT `transform`, db4 at level 4": skseq.DWTTransformer("db4", 4, **keys).fit(X).transform,
        "Bank `transform`": skseq.InterpolationBank(**keys).fit(X).transform,
    }


def _measure_call(call, X):
    """Return the least time of three calls, or the time of one if it takes over 0.25 s."""
    seconds = measure_seconds(lambda: call(X))
    return seconds if seconds > 0.25 else min(seconds, measure_seconds(lambda: call(X), 2))


def benchmark_interfaces(data_directory):
    series = make_noisy_mackey_glass(100_000)[:, None]
    series[5::100] = np.nan
    frame = pd.DataFrame(series, pd.date_range("2000", periods=len(series), freq="h"), ["x"])
    inputs = {
        "array, 200 rows": series[:200],
        "pandas, 200": frame[:200],
        "array, 100,000": series,
        "pandas, 100,000": frame,
        "polars, 100,000": pl.from_pandas(frame),
        "1,000 arrays of 100": np.split(series, 1000),
        "1,000 frames of 100": [frame[i : i + 100] for i in range(0, len(frame), 100)],
    }
    keys, steps = np.divmod(np.arange(len(series)), 100)
    long_frame = pd.DataFrame({"key": keys.astype(str), "step": steps, "x": series[:, 0]})
    long_inputs = {
        "long pandas, 200": long_frame[:200],
        "long pandas, 1,000 of 100": long_frame,
        "long polars, 1,000 of 100": pl.from_pandas(long_frame),
    }
    first_series = long_frame[:2000].assign(key="0", step=np.arange(2000))
    long_calls = _build_calls(first_series, id_column="key", time_column="step")
    rows = []
    for name, call in _build_calls(series[:2000]).items():
        seconds = [_measure_call(call, X) for X in inputs.values()]
        seconds += [_measure_call(long_calls[name], X) for X in long_inputs.values()]
        rows.append([name, *map(format_duration, seconds)])
    report.write_table("interfaces", ["Call", *inputs, *long_inputs], rows)


PARTS = {
    "growth": benchmark_fit_scaling,
    "overheads": benchmark_overheads,
    "interfaces": benchmark_interfaces,
}
