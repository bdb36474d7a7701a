"""Forecast errors and fit times of skseq and its peers on twelve chaotic flows."""

import numpy as np
import pandas as pd

from skseq import SequenceReplayRegressor

from . import peers, report
from .tasks import compute_geometric_mean, make_batch_forecaster, make_windows, time_call

TRAIN_LENGTH = 2000
CONTEXT_LENGTH = 200
HORIZON = 30
STRIDE = 5
NOISE_STDS = {"noise-free": 0.0, "noisy": 0.05}
MIN_RATIO = 0.1  # so that no single system dominates the geometric mean
PEER_NAMES = ["kernel ridge", "echo state"]
SKSEQ_PARAMETERS = {"skseq": {}, "K=4": {"K": 4}, "K=30": {"K": 30}}


def _evaluate_flow(values, noise_std):
    """Return each method's error against the noise-free values, and its fit time."""
    observed = values + noise_std * np.random.default_rng(1).normal(size=len(values))
    contexts = make_windows(observed, TRAIN_LENGTH, CONTEXT_LENGTH, HORIZON, STRIDE)[0]
    actual = make_windows(values, TRAIN_LENGTH, CONTEXT_LENGTH, HORIZON, STRIDE)[1]
    methods = peers.make_flow_peers(HORIZON, STRIDE) | {
        name: SequenceReplayRegressor(random_state=0, **parameters)
        for name, parameters in SKSEQ_PARAMETERS.items()
    }
    results = {}
    for name, method in methods.items():
        _, results["seconds", name] = time_call(lambda: method.fit(observed[:TRAIN_LENGTH]))
        forecast = method.forecast_batch if name in PEER_NAMES else make_batch_forecaster(method)
        results["error", name] = np.mean((forecast(contexts, HORIZON) - actual) ** 2)
    return results


def _summarize_results(results):
    errors = results["error"]
    seconds = results["seconds"].mean()
    ratios = errors.skseq / errors[PEER_NAMES].min(axis=1)
    replay_length_ratios = errors["K=30"] / errors["K=4"]
    return [
        compute_geometric_mean(np.maximum(ratios, MIN_RATIO)),
        ratios.max(),
        compute_geometric_mean(replay_length_ratios),
        replay_length_ratios.max(),
        report.format_duration(seconds.skseq),
        report.format_duration(seconds[PEER_NAMES].sum()),
    ]


def benchmark_chaotic_flows(data_directory):
    flows = pd.read_csv(data_directory / "chaotic_flows.csv")
    SequenceReplayRegressor(max_iter=1).fit(flows.iloc[:100, 0])  # loads the kernels
    results = {
        label: pd.DataFrame(
            {name: _evaluate_flow(flows[name].to_numpy(), noise_std) for name in flows}
        ).T
        for label, noise_std in NOISE_STDS.items()
    }
    header = [
        "Data",
        "skseq / better peer",
        "worst",
        "K=30 / K=4",
        "worst",
        "skseq fit time",
        "Both peers' searches",
    ]
    rows = [[label, *_summarize_results(table)] for label, table in results.items()]
    report.write_table("flow_summary", header, rows)

    names = [*PEER_NAMES, "skseq"]
    errors = pd.concat([table["error"][names] for table in results.values()], axis=1)
    header = ["System", *names, *(f"{name}, noisy" for name in names)]
    report.write_table("flows", header, [[name, *row] for name, row in errors.iterrows()])


PARTS = {"flows": benchmark_chaotic_flows}
