"""The training problems of the feed-forward networks that read bands or windows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from .._baselines.base import BaselineFit
from .._kernels.algebra import IDENTITY
from .._model.band_layers import add_band_layers
from .._model.bands import BandStages
from .._model.columns import ColumnMapping
from .._model.long_lags import LongLagModel
from .._model.multiscale import MultiscaleModel
from .._model.network import NetworkEnsemble
from .._model.program import Program
from .._model.program_builder import ProgramBuilder
from .._model.training_data import TrainingData
from .._typing import Floats, Ints
from . import config
from .problem import TrainingProblem

# Adds layers, and returns the addresses of the taps. The last are the baseline's predictions.
TapCompiler = Callable[[ProgramBuilder], Ints]


def _linearize_stages(stages: BandStages) -> BandStages:
    """Return the stages with each band's model reduced to its linear baseline."""
    networks = []
    for band in stages.networks:
        inactive = band.model.network._replace(readout=0 * band.model.network.readout)
        networks.append(band._replace(model=band.model._replace(network=inactive)))
    return stages._replace(networks=networks)


def _compute_impulse_responses(program: Program, data: TrainingData, lag_count: int) -> Floats:
    """Return a linear program's (lags * replayed, taps) responses, oldest lag first."""
    replayed_count = len(data.replayed)
    zero_row = np.append(np.zeros(data.input_count), np.full(data.output_count, np.nan))
    state = program.create_states()
    # Run until every band is active.
    program.advance_states(state, np.tile(zero_row, (int(data.sequence_lengths.max()), 1)))
    # The first run has no impulse.
    rows = np.tile(zero_row, (1 + replayed_count, lag_count, 1))
    rows[1 + np.arange(replayed_count), 0, data.replayed] = 1.0
    offsets = lag_count * np.arange(len(rows) + 1)
    taps = program.advance_states(state.repeat(len(rows), axis=0), np.concatenate(rows), offsets)
    reference, *responses = taps.reshape(len(rows), lag_count, -1)
    return np.concatenate(np.stack(responses, axis=1)[::-1] - reference[::-1, None])


def _build_problem(
    data: TrainingData,
    baseline: BaselineFit,
    model: MultiscaleModel | LongLagModel,
    K: int,
    add_taps: TapCompiler,
    add_linear_taps: TapCompiler,
) -> TrainingProblem:
    """Return the problem, with the taps that the inference kernel computes.

    Within a rollout the taps must respond to the fed-back values, and a ``TrainingProblem`` can
    represent only a linear response. So there they are those of ``add_linear_taps``.
    """

    def compile_tap_program(add_layers: TapCompiler) -> Program:
        builder = ProgramBuilder(data.mapping, baseline.model)
        return builder.build_program(add_layers(builder))

    taps = data.run_program(compile_tap_program(add_taps))
    tap_count = taps.shape[1]
    active_counts = np.maximum((taps != 0).sum(axis=0), 1)
    tap_scales = np.sqrt(np.einsum("ij,ij->j", taps, taps) / active_counts)
    is_feature = tap_scales > 1e-6
    if isinstance(model, MultiscaleModel):  # a replayed output's prediction is not shift-invariant
        is_feature[tap_count - data.output_count + data.replayed_outputs] = False

    def convert_to_features(values: Floats, constant: float = 1.0) -> Floats:
        scaled = values[:, is_feature] / tap_scales[is_feature]
        return np.column_stack([scaled, np.full(len(values), constant)])

    responses: Floats = np.empty((0, tap_count))
    branch_features = None
    if K > 1:
        linear_program = compile_tap_program(add_linear_taps)
        responses = _compute_impulse_responses(linear_program, data, K - 1)
        branch_features = convert_to_features(data.run_program(linear_program))
    warmup_length = 1
    if len(data.replayed):
        warmup_length = data.limit_lag_order(
            config.RECONSTRUCTION_WARMUP_LENGTH, config.BASELINE.max_warmup_fraction
        )
    mixing = block_diag(np.eye(tap_count)[:, is_feature] / tap_scales[is_feature], 1.0)
    network = NetworkEnsemble.create_untrained(mixing, 1, warmup_length)
    return TrainingProblem(
        data,
        model._replace(baseline=baseline.model, network=network),
        reference_inputs=baseline.inputs[:, data.replayed],
        features=convert_to_features(taps),
        baseline_predictions=baseline.predictions,
        feedback_jacobian=np.hstack(
            [convert_to_features(responses, 0.0), responses[:, -data.output_count :]]
        ),
        branch_features=branch_features,
    )


def build_reconstruction_problem(
    data: TrainingData,
    stages: BandStages,
    mapping: ColumnMapping,
    band_lags: int,
    K: int,
    is_shift_invariant: bool,
    baseline: BaselineFit,
) -> TrainingProblem:
    """Return the problem on the bands. In a rollout, each band's model is its baseline alone."""
    network = NetworkEnsemble.create_untrained(np.empty((0, 0)), 1, 1)
    model = MultiscaleModel(stages, baseline.model, band_lags, is_shift_invariant, network)
    add_taps = partial(
        add_band_layers, mapping=mapping, band_lags=band_lags, is_shift_invariant=is_shift_invariant
    )
    return _build_problem(
        data,
        baseline,
        model,
        K,
        partial(add_taps, stages=stages),
        partial(add_taps, stages=_linearize_stages(stages)),
    )


def build_long_lag_problem(
    data: TrainingData, model: LongLagModel, K: int, baseline: BaselineFit
) -> TrainingProblem:
    """Return the problem on a model's windows. In a rollout, the features are not clipped."""
    add_linear_taps = partial(model.add_tap_layers, activation=IDENTITY)
    problem = _build_problem(data, baseline, model, K, model.add_tap_layers, add_linear_taps)
    length = data.limit_lag_order(model.history_length, config.BASELINE.max_warmup_fraction)
    return problem._replace(min_training_length=length)
