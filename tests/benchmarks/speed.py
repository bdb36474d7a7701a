"""Run times of skseq and its peers, measured in the same run on one thread."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skseq import (
    DWTTransformer,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
    backtest,
    make_replay_scorer,
)
from skseq._model.arx import ARXModel
from skseq._model.network import NetworkEnsemble
from skseq._model.replay import ReplayModel
from skseq._model.training_data import TrainingData
from skseq._training.loss import ReplayLoss
from skseq._training.problem import TrainingProblem
from skseq._training.rollout_graph import build_rollout_graph
from skseq._training.settings import TrainingSettings

from . import peers, report, tasks
from .accuracy import REGRESSORS
from .tasks import (
    REAL_SERIES,
    compute_geometric_mean,
    make_batch_forecaster,
    make_noisy_mackey_glass,
    measure_seconds,
    time_call,
)

HEADER = ["Task", "Peer", "skseq time", "Peer time", "Speedup"]


def _format_row(task, peer_name, skseq_seconds, peer_seconds):
    return [
        task,
        peer_name,
        report.format_duration(skseq_seconds),
        report.format_duration(peer_seconds),
        peer_seconds / skseq_seconds,
    ]


def _time_default_fits(data_directory):
    durations = []
    for series in REAL_SERIES:
        train = series.load_values(data_directory)[: series.n_train]
        train = (train - train.mean()) / train.std()
        skseq_seconds = [
            measure_seconds(lambda: regressor_class(random_state=0).fit(train), 2)
            for regressor_class in REGRESSORS.values()
        ]
        lstm_seconds = measure_seconds(lambda: peers.TorchForecaster().fit(train))
        durations.append([*skseq_seconds, lstm_seconds])
    *seconds_by_regressor, lstm_seconds = np.transpose(durations)
    for name, seconds in zip(REGRESSORS, seconds_by_regressor, strict=True):
        yield _format_row(
            f"Default {name} fit, 14 real series",
            "early-stopped LSTM",
            compute_geometric_mean(seconds),
            compute_geometric_mean(lstm_seconds),
        )
        worst_index = np.argmax(seconds / lstm_seconds)
        yield _format_row(
            f"... worst case, {REAL_SERIES[worst_index].name}",
            "early-stopped LSTM",
            seconds[worst_index],
            lstm_seconds[worst_index],
        )


def _time_fits_to_peer_error():
    """Time one network at the smallest ``max_iter`` whose mean error is at most the peer's."""
    splits = [tasks.make_mackey_glass_split(seed) for seed in range(5)]

    def measure_error_and_time(fit_forecaster):
        runs = [
            time_call(lambda: fit_forecaster(seed, train)) for seed, (train, _) in enumerate(splits)
        ]
        errors = [
            tasks.compute_forecast_error(forecast_batch, test)
            for (forecast_batch, _), (_, test) in zip(runs, splits, strict=True)
        ]
        return np.mean(errors), np.mean([seconds for _, seconds in runs])

    def fit_skseq(max_iter, seed, train):
        model = SequenceReplayRegressor(
            n_neurons=8,
            K=1,
            input_memory=4,
            n_members=1,
            early_stopping=False,
            max_iter=max_iter,
            random_state=seed,
        )
        return make_batch_forecaster(model.fit(train))

    def fit_peer(name, seed, train):
        mean = train.mean()
        std = train.std()
        peer = peers.make_mackey_glass_peers(seed)[name].fit((train - mean) / std)
        return lambda contexts, n_steps: (
            peer.forecast_batch((contexts - mean) / std, n_steps) * std + mean
        )

    skseq_results = [
        measure_error_and_time(partial(fit_skseq, max_iter))
        for max_iter in (6, 8, 10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 80, 100)
    ]
    for name in ("LSTM", "echo state", "kernel ridge"):
        peer_error, peer_seconds = measure_error_and_time(partial(fit_peer, name))
        skseq_seconds = next(
            (seconds for error, seconds in skseq_results if error <= peer_error), np.inf
        )
        task = f"Fit to the peer's Mackey-Glass error, {peer_error:.1e}"
        yield _format_row(task, name, skseq_seconds, peer_seconds)


def _time_predictions():
    series = make_noisy_mackey_glass(100_000)
    single_network = SequenceReplayRegressor(
        12, n_members=1, input_memory=1, early_stopping=False, max_iter=5
    )
    lstm = peers.TorchForecaster()
    rnn = peers.TorchForecaster(torch.nn.RNN, 12)
    for model_name, model, peer_name, peer in [
        ("default replay", SequenceReplayRegressor(random_state=0), "LSTM, 32 units", lstm),
        ("default multiscale", REGRESSORS["multiscale"](random_state=0), "LSTM, 32 units", lstm),
        ("one 12-neuron network", single_network, "`torch.nn.RNN`, 12 units", rnn),
    ]:
        model.fit(series[:2000])
        skseq_seconds = measure_seconds(lambda: model.predict(series), 5)
        peer_seconds = measure_seconds(lambda: peer.predict(series), 5)
        task = f"`predict`, 100,000 rows, {model_name}"
        yield _format_row(task, peer_name, skseq_seconds, peer_seconds)


def _time_gradients(n_neurons, K=8):
    """Time the loss and gradient of one RNN on 64 sequences, with equal origins, in float64."""
    x = make_noisy_mackey_glass(64 * 51).reshape(64, 51, 1)
    data = TrainingData(
        np.concatenate(x[:, :-1]), np.concatenate(x[:, 1:]), 50 * np.arange(65), np.zeros(1, int)
    )
    features = np.column_stack([data.inputs, np.ones(3200)])
    baseline = ARXModel.from_constant(0.0, 1, 1)
    model = ReplayModel(baseline, baseline.lags, NetworkEnsemble.create_untrained(np.eye(2), 1, 1))
    problem = TrainingProblem(data, model, data.inputs, features, 0 * data.targets, np.eye(1, 3))
    settings = TrainingSettings(n_neurons, K, "lbfgs", 1, 1.0, 1, False, 1, 0.0, None, 0)
    graph = build_rollout_graph(
        problem, settings._replace(is_recurrent=False), np.random.default_rng(0)
    )
    loss = ReplayLoss(problem, graph, settings)

    rnn = torch.nn.RNN(1, n_neurons, batch_first=True).double()
    cell = torch.nn.RNNCell(1, n_neurons).double()
    readout = torch.nn.Linear(n_neurons, 1).double()
    values = torch.tensor(x)
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
        setattr(cell, name, getattr(rnn, f"{name}_l0"))
    branch_rows = graph.links[3200:, 0].reshape(-1, K - 1)
    targets = torch.tensor(data.targets[branch_rows])
    residual_weights = torch.tensor(graph.node_weights[3200:])

    def run_torch_backward():
        rnn.zero_grad()
        readout.zero_grad()
        states = rnn(values[:, :-1])[0]
        total = (readout(states) - values[:, 1:]).square().sum() / K
        state = states.reshape(3200, -1)[graph.origins]
        outputs = [readout(state)]
        for _ in range(K - 1):
            outputs.append(readout(state := cell(outputs[-1], state)))
        total = total + (torch.stack(outputs[1:], 1) - targets).square().ravel() @ residual_weights
        total.backward()
        return total.item()

    tensors = [
        rnn.weight_hh_l0.T,
        rnn.weight_ih_l0,
        rnn.bias_ih_l0 + rnn.bias_hh_l0,
        torch.zeros(1),
        readout.bias,
        readout.weight,
    ]
    flat_weights = np.concatenate([tensor.detach().numpy() for tensor in tensors], axis=None)
    skseq_loss, skseq_seconds = time_call(
        lambda: (loss.compute_value(flat_weights), loss.compute_gradient())[0], 9
    )
    torch_loss, torch_seconds = time_call(run_torch_backward, 9)
    np.testing.assert_allclose(skseq_loss, torch_loss)
    task = f"Loss and gradient, {n_neurons} neurons, K = {K}"
    return _format_row(task, "batched PyTorch", skseq_seconds, torch_seconds)


def _time_backtests():
    series = pd.Series(make_noisy_mackey_glass(3000))
    options = {"n_jobs": 1, "show_progress": False, "suppress_warnings": True}
    folds = TimeSeriesFold(10, 2000, fold_stride=1, verbose=False)
    forecaster = ForecasterRecursive(Ridge(), 30)
    peer_seconds = measure_seconds(
        lambda: backtesting_forecaster(forecaster, series, folds, "mean_squared_error", **options),
        2,
    )
    for name, steps in [
        ("no transformer", []),
        ("scaler", [SequenceMinMaxScaler()]),
        ("DWT", [DWTTransformer("db2", 3)]),
    ]:
        for input_label, data in [("series", (series,)), ("with y", (series.shift(), series))]:
            model = make_pipeline(*steps, SequenceReplayRegressor(max_iter=10, random_state=0))
            model.fit(*(values[:2000] for values in data))
            seconds = measure_seconds(lambda: backtest(model, *data, n_steps=10, start=2000), 3)
            task = f"`backtest`, 1,000 origins of 10 steps, {name}, {input_label}"
            yield _format_row(task, "skforecast, ridge", seconds, peer_seconds)
        seconds = measure_seconds(
            lambda: make_replay_scorer(10)(model, *(values[1990:] for values in data)), 3
        )
        task = f"Scorer on the same data, {name}, with y"
        yield _format_row(task, "skforecast, ridge", seconds, peer_seconds)


def _time_streaming():
    series = make_noisy_mackey_glass(12_000)[:, None]
    stream = SequenceReplayRegressor(random_state=0).fit(series[:2000]).stream(series[:2000])
    rows = list(series[2000:])
    tensors = list(torch.tensor(series[2000:, None], dtype=torch.float32))
    cell = torch.nn.LSTMCell(1, 32)
    readout = torch.nn.Linear(32, 1)

    @torch.no_grad()
    def run_torch_cell(state=None):
        for row in tensors:
            readout((state := cell(row, state))[0])

    skseq_seconds = measure_seconds(lambda: [stream.update(row) for row in rows], 5)
    torch_seconds = measure_seconds(run_torch_cell, 3)
    return _format_row(
        "One row through `stream`",
        "PyTorch LSTM cell and readout",
        skseq_seconds / 1e4,
        torch_seconds / 1e4,
    )


def benchmark_against_peers(data_directory):
    rows = [
        *_time_default_fits(data_directory),
        *_time_fits_to_peer_error(),
        *_time_predictions(),
        _time_gradients(64),
        _time_gradients(128),
        *_time_backtests(),
        _time_streaming(),
    ]
    report.write_table("speed", HEADER, rows)


PARTS = {"against_peers": benchmark_against_peers}
