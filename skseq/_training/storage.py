"""Fit the storage model, as a candidate and in its final form."""

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets
from .._baselines.arx import FixedOrderARX
from .._baselines.base import BaselineFit
from .._model.arx import ARXModel
from .._model.network import NetworkEnsemble
from .._model.program_builder import ProgramBuilder
from .._model.replay import ReplayModel
from .._model.storage import StorageModel, StorageNetwork, add_simulation_layers, count_history_rows
from .._model.training_data import TrainingData
from .._threads import map_in_threads
from .._typing import Flags, Floats
from . import config
from .assembly import TrainingResult
from .features import build_training_problem
from .problem import Candidate, TrainingProblem
from .settings import TrainingSettings
from .storage_network import find_gate_inputs, train_storage_network


def _train_members(
    data: TrainingData, is_hidden: Flags, level: int, settings: TrainingSettings
) -> tuple[list[StorageNetwork], Floats]:
    """Train without the targets of some rows; return the members and their mean loss curve."""
    is_gate_input = find_gate_inputs(data)
    data = data._replace(targets=np.where(is_hidden[:, None], np.nan, data.targets))
    members, curves = zip(
        *map_in_threads(
            lambda index: train_storage_network(data, is_gate_input, level, settings, index),
            range(settings.n_members),
            settings.n_jobs,
        ),
        strict=True,
    )
    return list(members), np.mean(curves, axis=0)


def _build_problem(
    data: TrainingData, members: list[StorageNetwork], baseline: ARXModel, is_hidden: Flags
) -> TrainingProblem:
    """Model the errors of a simulation outside some rows; return the sum as a baseline."""
    builder = ProgramBuilder(
        data.mapping, ARXModel.from_constant(0.0, data.input_count, data.output_count)
    )
    simulated = data.run_program(builder.build_program(add_simulation_layers(builder, members, 1)))
    offsets = np.zeros_like(data.inputs)
    offsets[1:, data.replayed] = simulated[:-1, data.replayed_outputs]
    offsets[data.sequence_offsets[:-1]] = 0.0
    errors = data._replace(
        inputs=data.inputs - offsets,
        targets=np.where(is_hidden[:, None], np.nan, data.targets - simulated),
    )
    lag_order = errors.limit_lag_order(config.STORAGE_ERROR_LAG_ORDER, config.MAX_WARMUP_FRACTION)
    arx = FixedOrderARX(lag_order, config.BASELINE).fit(errors).model
    arx = ARXModel(arx.lags, arx.orders[:1], arx.coef[-1:], arx.intercept[-1:])
    fit = BaselineFit.from_model(arx, errors)
    fit = fit._replace(inputs=fit.inputs + offsets, predictions=fit.predictions + simulated)
    # The network has no feature but the constant.
    lags = np.ones_like(arx.lags)
    mixing = np.eye(data.input_count + data.output_count + 1)[:, -1:]
    network = NetworkEnsemble.create_untrained(mixing, 1, 1)
    problem = build_training_problem(data, ReplayModel(arx, lags, network), fit)
    return problem._replace(model=StorageModel(members, arx, baseline, 1, network))


def build_storage_candidate(
    data: TrainingData,
    baseline: ARXModel,
    is_validation: Flags,
    level: int,
    settings: TrainingSettings,
) -> Candidate:
    """Return a candidate with one member, trained without the targets of the validation rows."""
    members, _ = _train_members(data, is_validation, level, settings._replace(n_members=1))
    problem = _build_problem(data, members, baseline, is_validation)
    return Candidate("storage", problem, settings._replace(max_iter=0), is_preferred=True)


def _choose_start_length(data: TrainingData, model: StorageModel, K: int) -> int:
    """Return the history length from which stores that start empty beat the baseline."""
    # The starts of a panel's series show how it is used. Restarts within them only make up a count.
    rows = np.flatnonzero(data.has_target & ~np.isnan(data.inputs).any(axis=1))
    series_starts, restarts = (
        indices[:: len(indices) // config.STORAGE_RESTART_COUNT + 1]
        for indices in (data.sequence_offsets[:-1], rows)
    )
    starts = np.append(series_starts, restarts[len(data.sequence_lengths) :])
    lengths = np.minimum(
        data.remaining_lengths[starts], count_history_rows(model.members[0].scales)
    )
    segments = data.select_rows(
        concatenate_ranges(starts, lengths), convert_lengths_to_offsets(lengths)
    )
    # Hide the replayed inputs in every other block of K rows, to score forecasts.
    phases = np.arange(len(starts)).repeat(lengths) % K
    is_hidden = (segments.history_lengths - 1 + phases) % (2 * K) >= K
    segments.inputs[np.ix_(is_hidden, data.replayed)] = np.nan
    errors = [
        segments.row_weights
        * np.nansum((segments.run_program(program) - segments.targets) ** 2, axis=1)
        for program in (
            ProgramBuilder(data.mapping, model.baseline).build_program(),
            model.compile_program(data.mapping),
        )
    ]
    return int(np.bincount(segments.history_lengths, errors[0] - errors[1]).cumsum().argmin()) + 1


def train_storage_model(
    data: TrainingData, result: TrainingResult, level: int, settings: TrainingSettings
) -> TrainingResult:
    """Replace the member of a selected candidate by an ensemble that is trained on all rows."""
    is_hidden = np.zeros(len(data.inputs), dtype=bool)
    members, loss_curve = _train_members(data, is_hidden, level, settings)
    model = _build_problem(data, members, result.model.baseline, is_hidden).model
    model = model._replace(
        start_length=_choose_start_length(data, model, settings.K), network=result.model.network
    )
    return result._replace(model=model, loss_curve=loss_curve, K=1)
