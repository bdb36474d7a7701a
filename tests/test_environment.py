"""Behavior across processes, threads, installations and Dask clusters."""

import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import skseq
from skseq import RollingOriginSplit, SequenceReplayRegressor, make_replay_scorer

from .conftest import parametrize_alternating
from .panels.cases import KEYS, make_regressor, make_sales
from .series import make_nonlinear_ar_series
from .subprocesses import start_python_process

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
FIT_SCRIPT = """
import sys, numpy as np, skseq
x = np.sin(np.arange(200.0) ** 1.1)
for regressor_class in (skseq.SequenceReplayRegressor, skseq.RecurrentMultiscaleRegressor):
    assert np.isfinite(regressor_class().fit(x).predict(x)).all()
assert "sktime" not in sys.modules
"""


def fit_and_predict(model):
    return model.fit(make_nonlinear_ar_series(200)).predict(make_nonlinear_ar_series(200))


def test_default_fit_prints_nothing_creates_no_files_and_skips_sktime(tmp_path):
    assert start_python_process(FIT_SCRIPT, tmp_path).communicate() == ("", "")
    assert list(tmp_path.iterdir()) == []


def test_kernel_runs_without_writable_cache_directory(tmp_path):
    """A regular file occupies each cache directory's path, so even root cannot create it."""
    package_directory = shutil.copytree(
        Path(skseq.__file__).parent,
        tmp_path / "skseq",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for init_file in package_directory.rglob("__init__.py"):
        (init_file.parent / "__pycache__").touch()
    unwritable_path = str(package_directory / "__pycache__" / "home")
    environment = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], unwritable_path)
    # Every kernel has the same cache, and this one compiles fastest.
    code = "import skseq; skseq.DWTTransformer().fit_transform(range(99)); print(skseq.__file__)"
    process = start_python_process(code, tmp_path, PYTHONPATH=str(tmp_path), **environment)
    stdout, stderr = process.communicate()
    assert (Path(stdout.strip()).resolve().parent, stderr) == (package_directory.resolve(), "")
    assert not list(tmp_path.rglob("*.nbi"))


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_in_forked_process_gives_same_predictions(make_small_regressor):
    expected = fit_and_predict(make_small_regressor(n_jobs=2))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(
            pool.apply_async(fit_and_predict, [make_small_regressor(n_jobs=2)]).get(120), expected
        )


def test_concurrent_fits_agree_and_restore_blas_thread_limits(make_small_regressor):
    expected = fit_and_predict(make_small_regressor())
    initial_threadpool_info = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for actual in pool.map(fit_and_predict, [make_small_regressor() for _ in range(4)]):
            assert_array_equal(actual, expected)
    assert threadpool_info() == initial_threadpool_info


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_sigint_stops_fit_and_worker_threads(tmp_path, n_jobs):
    code = f"""
import signal, threading, time, numpy as np, skseq
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.random.default_rng(0).normal(size=3000)
options = dict(n_neurons=64, input_memory=4, early_stopping=False, tol=0, alpha=0, n_jobs={n_jobs})
skseq.SequenceReplayRegressor(max_iter=1, **options).fit(x[:100])
model = skseq.SequenceReplayRegressor(max_iter=10**6, **options)
threading.Timer(0.5, lambda: print("fitting", flush=True)).start()
try:
    model.fit(x)
except KeyboardInterrupt:
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join()
    print("stopped", hasattr(model, "n_iter_"))
"""
    with start_python_process(code, tmp_path) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "stopped False\n"
        finally:
            process.kill()


def test_dask_search_with_empty_cache_recovers_from_worker_failure(tmp_path):
    # joblib scatters each argument above 1,000 bytes, and Dask cannot recompute scattered data
    # after a worker fails. 120 rows are 960 bytes, so the series is serialized with each task.
    series = make_nonlinear_ar_series(120)
    scorer = make_replay_scorer(5)
    marker_path = str(tmp_path / "worker_exited")

    def score_or_exit_once(estimator, X, y=None):
        if estimator.K == 3 and not os.path.exists(marker_path):
            open(marker_path, "w").close()
            os._exit(1)
        return scorer(estimator, X)

    def compute_search_scores(scoring, n_jobs=None):
        # This solver compiles only the inference kernel.
        model = SequenceReplayRegressor(solver="basic", max_iter=10, random_state=0)
        grid = {"n_neurons": [4, 8], "K": [1, 3]}
        search = GridSearchCV(model, grid, cv=TimeSeriesSplit(3), scoring=scoring, n_jobs=n_jobs)
        return search.fit(series).cv_results_["mean_test_score"]

    def compute_panel_scores(n_jobs=None):
        model = make_regressor("pandas", solver="basic", replayed="units")
        cv = RollingOriginSplit(2, n_steps=5, **KEYS)
        search = GridSearchCV(model, {"n_neurons": [2, 4]}, cv=cv, scoring=scorer, n_jobs=n_jobs)
        return search.fit(make_sales()).cv_results_["mean_test_score"]

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    environment = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, env=environment, **options) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        # Both workers write the fastest kernel to the empty cache at once. One compiles the
        # inference kernel, which the other then loads.
        client.run(lambda: skseq.DWTTransformer().fit_transform(series))
        model = SequenceReplayRegressor(solver="basic", max_iter=1)
        client.submit(lambda: model.fit(series).forecast(series, n_steps=1)).result()
        scores_without_failure = compute_search_scores(scorer, -1)
        panel_scores = compute_panel_scores(-1)
        scores_after_worker_failure = compute_search_scores(score_or_exit_once, -1)
    assert list(tmp_path.glob("cache/**/*.nbi"))
    assert os.path.exists(marker_path)
    assert np.isfinite([*scores_without_failure, *panel_scores]).all()
    assert panel_scores[0] != panel_scores[1]
    assert_allclose(panel_scores, compute_panel_scores(), rtol=1e-9)
    assert_allclose(
        [scores_without_failure, scores_after_worker_failure],
        [compute_search_scores(scorer)] * 2,
        rtol=1e-9,
    )


@parametrize_alternating(
    "make_config_context",
    [
        lambda: sklearn.config_context(transform_output="pandas"),
        lambda: sklearn.config_context(transform_output="polars", assume_finite=True),
        lambda: joblib.parallel_config(prefer="processes", n_jobs=2),
        lambda: joblib.parallel_config(backend="loky"),
    ],
)
def test_global_configuration_does_not_change_results(make_small_regressor, make_config_context):
    X = make_nonlinear_ar_series(150)[:, None]

    def compute_forecasts():
        pipeline = make_pipeline(
            StandardScaler(), skseq.DWTTransformer(level=1), make_small_regressor(n_jobs=2)
        )
        return [
            skseq.forecast(model.fit(X), X, n_steps=3)
            for model in (pipeline, make_small_regressor(n_jobs=2))
        ]

    expected = compute_forecasts()
    with make_config_context():
        assert_allclose(compute_forecasts(), expected, rtol=1e-6)


def test_fit_in_thread_completes_after_main_thread_exits(tmp_path):
    code = """
import threading, numpy as np, skseq
def fit_after_main_thread():
    threading.main_thread().join()
    model = skseq.SequenceReplayRegressor(max_iter=2, n_jobs=2)
    print(model.fit(np.sin(np.arange(99.0))).n_features_in_)
threading.Thread(target=fit_after_main_thread).start()
"""
    assert start_python_process(code, tmp_path).communicate() == ("1\n", "")
