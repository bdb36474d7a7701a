"""Forecast errors of skseq and its peers on synthetic and real series."""

from collections import defaultdict

import numpy as np
import pandas as pd

from skseq import RecurrentMultiscaleRegressor, SequenceReplayRegressor
from skseq.datasets import make_long_memory, make_mackey_glass

from . import peers, report, tasks
from .tasks import (
    LONG_MEMORY_SLICE,
    REAL_SERIES,
    compute_forecast_error,
    compute_geometric_mean,
    make_batch_forecaster,
    make_windows,
    measure_seconds,
)

REGRESSORS = {"replay": SequenceReplayRegressor, "multiscale": RecurrentMultiscaleRegressor}
# On the real series the multiscale regressor selects the same models.
REPLAY_ONLY = {"replay": SequenceReplayRegressor}


def benchmark_mackey_glass(data_directory):
    errors_by_method = defaultdict(list)
    for seed in range(10):
        train, test = tasks.make_mackey_glass_split(seed)
        model = SequenceReplayRegressor(random_state=seed).fit(train)
        error = compute_forecast_error(make_batch_forecaster(model), test)
        errors_by_method["**skseq, default**"].append(error)
        mean = train.mean()
        std = train.std()
        for name, peer in peers.make_mackey_glass_peers(seed).items():
            peer.fit((train - mean) / std)
            error = compute_forecast_error(peer.forecast_batch, (test - mean) / std)
            errors_by_method[name].append(std**2 * error)
    rows = [
        [name, np.mean(errors), np.median(errors), np.max(errors)]
        for name, errors in errors_by_method.items()
    ]
    report.write_table("mackey_glass", ["Method", "Mean", "Median", "Worst"], rows)


def benchmark_long_horizon(data_directory):
    series = make_mackey_glass(3000 + 40 * 1084, sampling=1, scale=False, random_state=0)[:, 0]
    train = np.tanh(series[:3000] - 1)
    test_segments = np.tanh(series[3000:] - 1).reshape(40, 1084)
    model = SequenceReplayRegressor(random_state=0).fit(train)
    forecasts = make_batch_forecaster(model)(test_segments[:, :1000], 84)
    residuals = np.arctanh(forecasts[:, -1]) - np.arctanh(test_segments[:, -1])
    normalized_rmse = np.sqrt(np.mean(residuals**2)) / series.std()
    rows = [["skseq, default", normalized_rmse]]
    report.write_table("far_ahead", ["Method", "Error at step 84"], rows)


def _evaluate_real_series(series, data_directory):
    """Return the error of each peer and each regressor on one series, and the reference error."""
    values = series.load_values(data_directory)
    values = (values - values[: series.n_train].mean()) / values[: series.n_train].std()
    train = values[: series.n_train]
    errors = {}
    for name, peer in peers.make_real_series_peers(series.n_steps).items():
        errors[name] = series.compute_error(peer.fit(train).forecast_batch, values)
    for name, regressor_class in REGRESSORS.items():
        model = regressor_class(random_state=0).fit(train)
        errors[name] = series.compute_error(make_batch_forecaster(model), values)
    return errors | {"reference": series.reference_error}


def benchmark_real_series(data_directory):
    errors = pd.DataFrame(
        {series.name: _evaluate_real_series(series, data_directory) for series in REAL_SERIES}
    ).T
    best_peer_errors = errors.iloc[:, :5].min(axis=1)
    rows = [[name, *row] for name, row in errors.iterrows()]
    report.write_table("real_series", ["Series", *errors], rows)

    rows = []
    for label, denominator in {
        "best peer": best_peer_errors,
        "reference": errors.reference,
    }.items():
        for name in REGRESSORS:
            ratios = errors[name] / denominator
            row = [f"{name} / {label}"]
            for subset in (ratios, ratios[LONG_MEMORY_SLICE]):
                row += [compute_geometric_mean(subset), max(subset)]
            rows.append(row)
    header = [
        "Error ratio",
        "All 14: geometric mean",
        "worst",
        "Long-memory 7: geometric mean",
        "worst",
    ]
    report.write_table("real_summary", header, rows)

    figure, ax = report.create_figure(height=4.5)
    for name, marker in zip(REGRESSORS, "os", strict=True):
        ax.plot(errors[name] / best_peer_errors, errors.index, marker, label=name, alpha=0.8)
    ax.axvline(1, color="0.5")
    ax.set(xlabel="error relative to the best of five peers (lower is better)", xlim=(0, None))
    ax.invert_yaxis()
    ax.legend(loc="lower left")
    report.save_figure("real_series", figure)


def benchmark_reliability(data_directory):
    rows = []
    for name, regressor_class in REPLAY_ONLY.items():
        worst_seed_ratios = []
        peak_excursions = []
        reference_ratios = []
        for series in REAL_SERIES:
            values = series.load_values(data_directory)
            contexts = make_windows(values, series.n_train, 200, 1)[0][::50]
            errors = []
            for seed in range(10):
                model = regressor_class(random_state=seed).fit(values[: series.n_train])
                forecast_batch = make_batch_forecaster(model)
                errors.append(series.compute_error(forecast_batch, values))
                forecasts = np.concatenate(
                    [forecast_batch(contexts[:, -length:], 1000) for length in (1, 10, 200)]
                )
                peak_excursions.append(np.abs(forecasts - values.mean()).max() / np.ptp(values))
            worst_seed_ratios.append(max(errors) / np.median(errors))
            reference_ratios.append(np.array(errors) / series.reference_error)
        geometric_means = np.exp(np.log(reference_ratios).mean(axis=0))
        worst_series = REAL_SERIES[np.argmax(worst_seed_ratios)]
        rows.append(
            [
                name,
                f"{geometric_means.min():.3f} to {geometric_means.max():.3f}",
                f"{max(worst_seed_ratios):.2f} ({worst_series.name})",
                max(peak_excursions),
            ]
        )
    header = [
        "Regressor",
        "Error / reference, geometric mean",
        "Worst seed / median seed",
        "Peak excursion / range",
    ]
    report.write_table("reliability", header, rows)


def benchmark_short_history(data_directory):
    context_lengths = (2, 5, 10, 30, 100)
    ratios_by_regressor = defaultdict(list)
    for series in REAL_SERIES:
        values = series.load_values(data_directory)
        contexts, actual = make_windows(values, series.n_train, 200, series.n_steps)
        for name, regressor_class in REPLAY_ONLY.items():
            model = regressor_class(random_state=0).fit(values[: series.n_train])
            forecast_batch = make_batch_forecaster(model)
            errors = [
                np.mean((forecast_batch(contexts[:, -length:], series.n_steps) - actual) ** 2)
                for length in (*context_lengths, 200)
            ]
            ratios_by_regressor[name].append(np.array(errors[:-1]) / errors[-1])
    rows = [
        [name, *np.exp(np.log(ratios).mean(axis=0))] for name, ratios in ratios_by_regressor.items()
    ]
    report.write_table("short_history", ["Context length", *context_lengths], rows)


def benchmark_long_memory(data_directory):
    rows = []
    for hurst in (0.55, 0.65, 0.8, 0.95):
        ratios_by_regressor = defaultdict(list)
        for seed in range(10):
            train = make_long_memory(hurst=hurst, random_state=2 * seed)[:, 0]
            test = make_long_memory(hurst=hurst, random_state=2 * seed + 1)[:, 0]
            optimal_error = np.mean(tasks.compute_optimal_residuals(test, hurst)[200:] ** 2)
            for name, regressor_class in REGRESSORS.items():
                residuals = regressor_class(random_state=seed).fit(train).predict(test) - test
                ratios_by_regressor[name].append(np.mean(residuals[200:] ** 2) / optimal_error)
        medians = [f"{np.median(ratios):.3f}" for ratios in ratios_by_regressor.values()]
        rows.append([str(hurst), *medians])
    report.write_table("long_memory", ["H", *REGRESSORS], rows)


def _compute_simulation_rmse(K, seed, train, test):
    model = SequenceReplayRegressor(K=K, replayed="y", random_state=seed).fit(train)
    simulated = model.forecast(test[:50], n_steps=len(test) - 50, exog=test[50:])
    return np.sqrt(np.mean((simulated.y.to_numpy() - test.y[50:]) ** 2))


def benchmark_system_identification(data_directory):
    systems = {
        "cascaded_tanks": (100, 9, "V", 1, 0.33),
        "silverbox": (40, 3, "mV", 1000, 0.26),
    }
    rows = []
    for name, (K, seed_count, unit, unit_scale, published_rmse) in systems.items():
        table = pd.read_csv(data_directory / f"{name}.csv")
        train = table.loc[table.sequence == "train", ["u", "y"]]
        test = table.loc[table.sequence == "test", ["u", "y"]]
        errors = [
            unit_scale * _compute_simulation_rmse(K, seed, train, test)
            for seed in range(seed_count)
        ]
        error_range = f"{min(errors):.3f} to {max(errors):.3f}"
        median = f"{np.median(errors):.3f} {unit}"
        rows.append([name, K, seed_count, median, error_range, f"{published_rmse} {unit}"])
    header = ["System", "K", "Seeds", "Median RMSE", "Range", "Best published black-box RMSE"]
    report.write_table("systems", header, rows)


def _find_unique_continuations(melodies):
    """Return the 16-note contexts that have one 32-note continuation, and those continuations."""
    continuations_by_context = defaultdict(set)
    for melody in melodies:
        for start in range(len(melody) - 16):
            context = tuple(melody[start : start + 16])
            continuations_by_context[context].add(tuple(melody[start + 16 : start + 48]))
    unique = {}
    for context, continuations in continuations_by_context.items():
        longest = max(continuations, key=len)
        # A continuation that the end of its melody truncates must be a prefix of the longest.
        if len(longest) == 32 and all(longest[: len(other)] == other for other in continuations):
            unique[context] = longest
    return np.array(list(unique)), np.array(list(unique.values()))


def benchmark_memorization(data_directory):
    table = pd.read_csv(data_directory / "bach_soprano.csv")
    groups = table.groupby("sequence", sort=False).pitch
    melodies = [pitches.to_numpy() for _, pitches in groups if pitches.notna().all()][:10]
    contexts, actual = _find_unique_continuations(melodies)
    parameters = {"n_neurons": 128, "input_memory": 16, "K": 1, "max_iter": 200}
    model = SequenceReplayRegressor(early_stopping=False, random_state=0, **parameters)
    seconds = measure_seconds(lambda: model.fit(melodies))
    noise = np.random.default_rng(0).normal(size=contexts.shape)
    row = [report.format_parameters(parameters)]
    for noise_std in (0, 0.3):
        forecasts = make_batch_forecaster(model)(contexts + noise_std * noise, 32)
        row.append(f"{np.mean(forecasts.round() == actual):.1%}")
    header = ["Parameters", "Noise-free context", "Noisy context", "Fit time"]
    report.write_table("melodies", header, [[*row, f"{seconds:.0f} s"]])


PARTS = {
    "mackey_glass": benchmark_mackey_glass,
    "far_ahead": benchmark_long_horizon,
    "real_series": benchmark_real_series,
    "reliability": benchmark_reliability,
    "short_history": benchmark_short_history,
    "long_memory": benchmark_long_memory,
    "systems": benchmark_system_identification,
    "melodies": benchmark_memorization,
}
