"""The multiscale regressor on storage systems and at long lags, and the ablation of its bands."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from skseq import RecurrentMultiscaleRegressor, SequenceReplayRegressor, backtest
from skseq._training import band_networks
from skseq._training.replay import fit_fixed_level_model
from skseq.datasets import make_long_memory, make_mackey_glass

from ..series import make_gated_series, make_hann_weights
from ..storage_systems import STORAGE_SYSTEMS
from . import peers, report
from .tasks import compute_geometric_mean, time_call

TRAIN_LENGTH = 2738  # seven and a half years of days
BURN_IN_LENGTH = 500
SYSTEM_SEEDS = (100, 101, 102)


def _make_simulators(seed):
    return {
        "LSTM": peers.TorchSimulator(seed),
        "replay": SequenceReplayRegressor(random_state=seed),
        "band model": RecurrentMultiscaleRegressor(input_memory=3, random_state=seed),
        "multiscale": RecurrentMultiscaleRegressor(random_state=seed),
    }


def _compute_relative_error(actual, predicted):
    return 1 - r2_score(actual, predicted)


def benchmark_runoff(data_directory):
    table = pd.read_csv(data_directory / "durance_river.csv", index_col="date")
    X, y = table.drop(columns="flow_mm").to_numpy(), table.flow_mm.to_numpy()
    RecurrentMultiscaleRegressor(max_iter=1).fit(X[:100], y[:100])  # loads the kernels
    records = []
    predictions = {}
    for seed in range(5):
        for name, model in _make_simulators(seed).items():
            _, seconds = time_call(lambda: model.fit(X[:TRAIN_LENGTH], y[:TRAIN_LENGTH]))
            predicted = model.predict(X)[TRAIN_LENGTH:]
            predictions.setdefault(name, predicted)
            records.append([name, r2_score(y[TRAIN_LENGTH:], predicted), seconds])
    groups = pd.DataFrame(records, columns=["name", "score", "seconds"]).groupby("name", sort=False)
    rows = [
        [
            name,
            *runs.score.agg(["median", "min", "max"]),
            report.format_duration(runs.seconds.mean()),
        ]
        for name, runs in groups
    ]
    report.write_table("runoff", ["Method", "Median R²", "Worst", "Best", "Fit time"], rows)

    figure, ax = report.create_figure()
    dates = pd.to_datetime(table.index[TRAIN_LENGTH:])
    ax.plot(dates, y[TRAIN_LENGTH:], color="0.2", linewidth=1, label="observed")
    for name in ("replay", "multiscale"):
        ax.plot(dates, predictions[name], linewidth=1, label=name)
    ax.set(ylabel="flow (mm per day)")
    ax.legend()
    report.save_figure("runoff", figure)


def _evaluate_storage_system(make_system, seed):
    """Return the error of each simulation, and of forecasts that also read the past output."""
    X, y = (values[BURN_IN_LENGTH:] for values in make_system(8000, seed))
    errors = {}
    for name, model in _make_simulators(seed).items():
        predicted = model.fit(X[:TRAIN_LENGTH], y[:TRAIN_LENGTH]).predict(X)
        errors[name] = _compute_relative_error(y[TRAIN_LENGTH:], predicted[TRAIN_LENGTH:])
    table = np.column_stack([y, X])
    for name in ("replay", "multiscale"):
        model = _make_simulators(seed)[name].set_params(replayed=[0]).fit(table[:TRAIN_LENGTH])
        result = backtest(model, table, n_steps=30, start=TRAIN_LENGTH, stride=7)
        errors[f"{name}, 30 steps"] = result.error("mse") / y[TRAIN_LENGTH:].var()
    return errors


def benchmark_storage_systems(data_directory):
    errors = pd.DataFrame(
        {
            name: pd.DataFrame(
                [_evaluate_storage_system(make_system, seed) for seed in SYSTEM_SEEDS]
            ).apply(compute_geometric_mean)
            for name, make_system in STORAGE_SYSTEMS.items()
        }
    ).T
    rows = [[name, *row] for name, row in errors.iterrows()]
    rows.append(["Geometric mean", *errors.apply(compute_geometric_mean)])
    report.write_table("storage_systems", ["System", *errors], rows)


def _compute_gate_error(model, lag_weights, seed, train_length=20_000):
    rng = np.random.default_rng([len(lag_weights), seed])
    model.fit(*make_gated_series(train_length, lag_weights, rng))
    x, y = make_gated_series(10_000, lag_weights, rng)
    warmup_length = max(600, len(lag_weights) + 100)
    return np.mean((model.predict(x) - y)[warmup_length:] ** 2) / y[warmup_length:].var()


def benchmark_long_lag(data_directory):
    rows = []
    for min_lag, max_lag in ((100, 499), (10, 49), (300, 899), (1000, 1799), (1780, 1799)):
        weights = make_hann_weights(min_lag, max_lag)
        errors = [
            _compute_gate_error(RecurrentMultiscaleRegressor(random_state=seed), weights, seed)
            for seed in range(3)
        ]
        others = [RecurrentMultiscaleRegressor(input_memory=8, random_state=0)]
        if min_lag == 100:
            others += [
                SequenceReplayRegressor(random_state=0),
                peers.TorchForecaster(max_iter=800, window_length=1000, early_stopping=False),
            ]
        row = [f"{min_lag} to {max_lag}", np.median(errors), max(errors)]
        rows.append(
            [*row, *(_compute_gate_error(model, weights, 0) for model in others), "", ""][:6]
        )
    header = ["Lags", "multiscale, median", "worst", "band model", "replay", "LSTM"]
    report.write_table("long_lag", header, rows)


def _evaluate_band_model(seed, **options):
    """Return the error of the band model alone on each task."""

    def make_model(level):
        return RecurrentMultiscaleRegressor(
            level=level, input_memory=4, random_state=seed, **options
        )

    def compute_one_step_error(series, level):
        train, test = np.split(series, 2)
        return _compute_relative_error(test[200:], make_model(level).fit(train).predict(test)[200:])

    X, y = STORAGE_SYSTEMS["snow"](2 * TRAIN_LENGTH, SYSTEM_SEEDS[seed])
    runoff = make_model(4).fit(X[:TRAIN_LENGTH], y[:TRAIN_LENGTH]).predict(X)
    slow_weights = make_hann_weights(0, 47)
    return {
        "H = 0.8": compute_one_step_error(make_long_memory(2000, random_state=seed), 4),
        "Mackey-Glass": compute_one_step_error(make_mackey_glass(2000, random_state=seed), 2),
        "Snow": _compute_relative_error(y[TRAIN_LENGTH:], runoff[TRAIN_LENGTH:]),
        "Slow gate": _compute_gate_error(make_model(4), slow_weights, seed, 5000),
        "Oscillating gate": _compute_gate_error(
            make_model(4), slow_weights * np.cos(2.0 * np.arange(48)), seed, 5000
        ),
    }


def benchmark_band_ablation(data_directory):
    def fit_baseline_alone(data, settings, lag_order):
        return fit_fixed_level_model(data, settings._replace(alpha=1e12), lag_order)

    variants = {
        '`"octave"`': ({}, nullcontext()),
        '`"octave"`, linear band models': (
            {},
            patch.object(band_networks, "fit_fixed_level_model", fit_baseline_alone),
        ),
        '`"packet"`': ({"basis": "packet"}, nullcontext()),
        '`"pyramid"`': ({"basis": "pyramid"}, nullcontext()),
    }
    rows = []
    for name, (options, context) in variants.items():
        with context:
            errors, seconds = time_call(
                lambda: pd.DataFrame([_evaluate_band_model(seed, **options) for seed in range(3)])
            )
        rows.append(
            [
                name,
                *errors.apply(compute_geometric_mean),
                report.format_duration(seconds / errors.size),
            ]
        )
    report.write_table("band_ablation", ["Bands", *errors, "Mean fit time"], rows)


PARTS = {
    "runoff": benchmark_runoff,
    "storage_systems": benchmark_storage_systems,
    "long_lag": benchmark_long_lag,
    "band_ablation": benchmark_band_ablation,
}
