"""The experiments of Szita and Lőrincz (2004), with their solvers and with the default."""

from functools import cache

import numpy as np

from skseq import SequenceReplayRegressor

from . import report
from .tasks import compute_forecast_error, make_batch_forecaster, make_mackey_glass_split

PAPER_PARAMETERS = {"activation": "saturated", "K": 3, "alpha": 1, "learning_rate": 0.1, "tol": 0}
SOLVERS = {
    "refined": {"solver": "refined", **PAPER_PARAMETERS},
    "basic": {"solver": "basic", **PAPER_PARAMETERS},
    "default": {},
}
COLORS = {"refined": "C1", "basic": "C2", "default": "C0"}
SEEDS = range(20)
NEURON_COUNTS = (4, 6, 8, 12, 16, 20)


@cache
def fit_forecaster(solver, seed, n_neurons=12, max_iter=100):
    model = SequenceReplayRegressor(
        n_neurons, max_iter=max_iter, random_state=seed, **SOLVERS[solver]
    )
    train, _ = make_mackey_glass_split(seed)
    return make_batch_forecaster(model.fit(train))


def compute_errors(solver, n_neurons=12, max_iter=100, in_sample=False, **options):
    """Return the forecast error for each seed, on the training series if ``in_sample``."""
    errors = []
    for seed in SEEDS:
        forecast_batch = fit_forecaster(solver, seed, n_neurons, max_iter)
        train, test = make_mackey_glass_split(seed)
        errors.append(
            compute_forecast_error(forecast_batch, train if in_sample else test, **options)
        )
    return np.array(errors)


def _plot_quantiles(ax, x, errors, solver, label=None, line_style="-"):
    lower, median, upper = np.quantile(errors, [0.1, 0.5, 0.9], axis=1)
    ax.semilogy(x, median, line_style, marker=".", color=COLORS[solver], label=label or solver)
    ax.fill_between(x, lower, upper, color=COLORS[solver], alpha=0.15, lw=0)


def _plot_forecasts():
    figure, axes = report.create_figure(2, sharey=True)
    actual = make_mackey_glass_split(0)[1][:40]
    for ax, solver in zip(axes, ("refined", "default"), strict=True):
        ax.plot(actual, color="k", lw=2.5, alpha=0.3, label="series")
        for max_iter, line_style in zip((5, 15, 50), (":", "--", "-"), strict=True):
            forecast = fit_forecaster(solver, 0, 12, max_iter)(actual[None, :20], 20)[0]
            label = f"{max_iter} iterations"
            ax.plot(range(20, 40), forecast, line_style, color=COLORS[solver], lw=1, label=label)
        ax.axvline(19.5, color="0.5", lw=0.8)
        ax.set(title=solver, xlabel="row", ylim=(-1.7, 1.1))
        ax.legend(ncols=2, fontsize="small", loc="lower left")
    report.save_figure("replay_iterations", figure)


def _plot_errors():
    figure, axes = report.create_figure(2, 2, height=6)
    neuron_ax, context_ax, iteration_ax, noise_ax = axes.ravel()
    context_lengths = (1, 2, 4, 6, 8, 10, 15, 20, 30)
    iteration_counts = (5, 15, 50, 100)
    noise_stds = (0.001, 0.01, 0.03, 0.1, 0.3)
    for solver in ("refined", "default"):
        errors = [compute_errors(solver, count) for count in NEURON_COUNTS]
        _plot_quantiles(neuron_ax, NEURON_COUNTS, errors, solver, f"{solver}, test")
        errors = [compute_errors(solver, count, in_sample=True) for count in NEURON_COUNTS]
        _plot_quantiles(neuron_ax, NEURON_COUNTS, errors, solver, f"{solver}, training", "--")
        errors = [compute_errors(solver, context_length=length) for length in context_lengths]
        _plot_quantiles(context_ax, context_lengths, errors, solver)
        errors = [compute_errors(solver, noise_std=noise_std) for noise_std in noise_stds]
        _plot_quantiles(noise_ax, noise_stds, errors, solver)
    for solver, line_style in (("refined", "-"), ("basic", "--")):
        errors = [compute_errors(solver, max_iter=count) for count in iteration_counts]
        _plot_quantiles(iteration_ax, iteration_counts, errors, solver, line_style=line_style)
    noise_ax.set_xscale("log")
    neuron_ax.set_xticks(NEURON_COUNTS)
    labels = ("neurons", "context length", "iterations", "context noise (standard deviation)")
    for ax, label in zip(axes.ravel(), labels, strict=True):
        ax.set(xlabel=label, ylabel="mean squared error")
        ax.legend(fontsize="small", loc=(0.5, 0.55) if ax is neuron_ax else "best")
    report.save_figure("replay_errors", figure)


def _write_error_table():
    cases = {f"{count} neurons": {"n_neurons": count} for count in (4, 6, 12, 20)}
    cases |= {"12 neurons, training data": {"in_sample": True}}
    cases |= {f"context length {length}": {"context_length": length} for length in (4, 30)}
    cases |= {f"context noise, sd {std}": {"noise_std": std} for std in (0.01, 0.1)}
    rows = []
    for name, options in cases.items():
        row = [name]
        for solver in SOLVERS:
            errors = compute_errors(solver, **options)
            row += [np.mean(errors), np.std(errors)]
        rows.append(row)
    header = ["Case", *(label for solver in SOLVERS for label in (solver, "sd"))]
    report.write_table("replay_paper", header, rows)


def reproduce_replay_paper(data_directory):
    _plot_forecasts()
    _plot_errors()
    _write_error_table()


PARTS = {"replay_paper": reproduce_replay_paper}
