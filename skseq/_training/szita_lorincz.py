"""The "basic" and "refined" algorithms of Szita and Lőrincz (2004).

The network is ``u[t] = sigma(F u[t - 1] + G [x[t], 1])`` on data scaled to [-1, 1], and its first
neurons are the outputs. Only F is learned. Letters and equation numbers are the paper's.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lstsq

from .._kernels.algebra import IDENTITY, SATURATED, TANH
from .._model.arx import ARXModel
from .._model.network import NetworkEnsemble
from .._model.program_builder import ProgramBuilder
from .._model.replay import ReplayModel
from .._model.training_data import TrainingData
from .._parameters import MAX_PUBLISHED_NEURONS
from .._typing import Floats
from . import config
from .assembly import TrainingResult
from .sampling import sample_training_data
from .settings import TrainingSettings

PUBLISHED_SOLVERS = ("basic", "refined")
_ACTIVATION_FUNCTIONS: dict[int, Callable[[Floats], Floats]] = {
    IDENTITY: np.positive,
    TANH: np.tanh,
    SATURATED: lambda x: np.clip(x, -1, 1),
}


def is_published_model(model: ReplayModel) -> bool:
    """Return whether a model came from these solvers, which give it an empty baseline."""
    return bool(model.baseline.orders[-1] == 0)


def _initialize_model(data: TrainingData, settings: TrainingSettings) -> ReplayModel:
    """Return the network with F = 0. Its mixing and its readout scale the data."""
    neuron_count = settings.n_neurons
    input_count = data.input_count
    output_count = data.output_count
    if not output_count <= neuron_count <= MAX_PUBLISHED_NEURONS:
        raise ValueError(
            f"solver={settings.solver!r} needs n_neurons from {output_count}, one for each output, "
            f"to the limit of {MAX_PUBLISHED_NEURONS}; got {neuron_count}."
        )
    columns = np.hstack([data.inputs, data.targets])
    low = np.nanmin(columns, axis=0)
    high = np.nanmax(columns, axis=0)
    for pair in np.column_stack([data.replayed, input_count + data.replayed_outputs]):
        low[pair] = low[pair].min()
        high[pair] = high[pair].max()
    input_center, output_center = np.split((high + low) / 2, [input_count])
    input_scale, output_scale = np.split(np.where(high > low, (high - low) / 2, 1.0), [input_count])
    mixing = np.zeros((input_count + output_count + 1, input_count + 1))
    mixing[:input_count, :input_count] = np.diag(1 / input_scale)
    mixing[-1] = np.append(-input_center / input_scale, 1.0)
    G = np.random.default_rng(settings.seed).random((input_count + 1, neuron_count))
    readout = np.hstack(
        [
            np.zeros((output_count, input_count)),
            output_center[:, None],
            output_scale[:, None] * np.eye(output_count, neuron_count),
        ]
    )
    network = NetworkEnsemble(
        mixing,
        hidden=np.vstack([np.zeros((neuron_count, neuron_count)), G])[None],
        readout=readout[None],
        activation=settings.activation,
        start_length=1,
        warmup_length=1,
        ranges=np.tile([-np.inf, np.inf], (output_count, 1)),
        limiter=config.OUTPUT_LIMITER,
    )
    baseline = ARXModel.from_constant(0.0, input_count, output_count)
    return ReplayModel(baseline, baseline.lags, network)


def _compute_states(data: TrainingData, model: ReplayModel) -> Floats:
    """Return the (rows, neurons) state after each row: equation 7."""
    builder = ProgramBuilder(data.mapping, model.baseline)
    taps = np.concatenate([builder.input_lines, builder.baseline_lines])
    neurons = model.network.add_layers(builder, taps, builder.correction_lines)
    return data.run_program(builder.build_program(neurons))


def _solve_linearized_loss(
    F: Floats,
    U: Floats,
    input_terms: Floats,
    targets: Floats,
    data: TrainingData,
    settings: TrainingSettings,
) -> Floats:
    """Return the F that minimizes equation 11 plus the penalty of equation 17.

    Sigma is taken as the identity. ``U[t]`` is the state before row t, ``input_terms[t]`` is
    G [x[t], 1], and ``targets`` is (rows, outputs).
    """
    neuron_count = len(F)
    remaining_lengths = data.remaining_lengths
    normal_matrix = settings.alpha * np.eye(neuron_count**2)
    right_side = np.zeros((neuron_count, neuron_count))
    observation_matrix = np.eye(targets.shape[1], neuron_count)  # H F^k
    forced_response = np.zeros_like(input_terms)
    for k in range(min(settings.K, remaining_lengths.max())):
        forced_response = forced_response @ F.T + np.roll(input_terms, -k, axis=0)
        residuals = np.roll(targets, -k, axis=0) - forced_response[:, : targets.shape[1]]
        for h, residual in zip(observation_matrix, residuals.T, strict=True):
            is_used = (remaining_lengths > k) & ~np.isnan(residual)
            weighted = U[is_used] * np.roll(data.row_weights, -k)[is_used, None]
            normal_matrix += np.kron(np.outer(h, h), weighted.T @ U[is_used])
            right_side += np.outer(h, residual[is_used] @ weighted)
        observation_matrix = observation_matrix @ F
    return lstsq(normal_matrix, right_side.ravel(), lapack_driver="gelsy")[0].reshape(F.shape)


def fit_published_model(
    data: TrainingData,
    settings: TrainingSettings,
    learning_rate: float,
    initial_model: ReplayModel | None = None,
) -> TrainingResult:
    """Return the model with F trained, and its mean squared one-step error at each iteration."""
    data = sample_training_data(data, settings.seed)
    model = initial_model or _initialize_model(data, settings)
    mixing, (hidden,), (readout,) = model.network[:3]
    input_count = data.input_count
    F = hidden[: hidden.shape[1]].T
    G = hidden[hidden.shape[1] :]
    output_scale = readout[:, input_count + 1 :].diagonal()
    targets = (data.targets - readout[:, input_count]) / output_scale
    observed = data.inputs * mixing.diagonal()[:input_count] + mixing[-1, :input_count]
    observed = np.column_stack([np.nan_to_num(observed), np.ones(len(targets))])
    is_missing = np.isnan(data.inputs[:, data.replayed])
    is_first_row = (data.history_lengths == 1)[:, None]
    loss_curve = []
    states = _compute_states(data, model)
    for _ in range(settings.max_iter):
        if not np.abs(states).max() < 1e50:
            raise ValueError(
                f"solver={settings.solver!r} diverged. Lower learning_rate or raise alpha."
            )
        U = np.where(is_first_row, 0.0, np.roll(states, 1, axis=0))
        inputs = observed.copy()
        inputs[:, data.replayed] += is_missing * U[:, data.replayed_outputs]
        input_terms = inputs @ G
        step = _solve_linearized_loss(F, U, input_terms, targets, data, settings) - F
        next_states = _ACTIVATION_FUNCTIONS[settings.activation](U @ F.T + input_terms)  # eq. 15
        F = F + learning_rate * step  # equation 12
        model = model._replace(network=model.network._replace(hidden=np.vstack([F.T, G])[None]))
        states = next_states if settings.solver == "refined" else _compute_states(data, model)
        errors = (states[:, : data.output_count] - targets) * output_scale
        loss_curve.append(np.nanmean(errors**2))
        settings.iteration_callback()
        if np.linalg.norm(step) <= settings.tol * np.linalg.norm(F):
            break
    return TrainingResult(model, np.array(loss_curve), settings.K, {})
