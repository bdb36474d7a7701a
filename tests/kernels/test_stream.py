"""The stream kernel against the naive model, and its output limiter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq._arrays import convert_lengths_to_offsets
from skseq._kernels.algebra import TANH
from skseq._model.arx import ARXModel
from skseq._model.network import NetworkEnsemble
from skseq._model.program_builder import ProgramBuilder
from skseq._model.replay import ReplayModel
from skseq._model.training_data import TrainingData
from skseq._training.config import OUTPUT_LIMITER

from .. import naive
from ..random_models import SEEDS, make_random_model_and_data


@pytest.mark.parametrize("seed", SEEDS)
def test_stream_kernel_matches_naive_implementation(seed):
    model, training_data = make_random_model_and_data(seed, n_members=2, for_streaming=True)
    expected = []
    for sequence in np.split(training_data.inputs, training_data.sequence_offsets[1:-1]):
        naive_model = naive.NaiveReplayModel(model, training_data.feedback_output_indices)
        expected += [naive_model.process_row(x) for x in sequence]
    program = model.compile_program(training_data.mapping)
    assert_allclose(training_data.run_program(program), expected, atol=1e-12)


def test_output_limiter_bounds_undamped_oscillation():
    """The correction is proportional to velocity, so without the limiter the amplitude diverges."""
    oscillator_coef = np.array([[[2 * np.cos(0.9), -1.0]]])
    baseline = ARXModel(np.array([2]), np.zeros(1, int), oscillator_coef, np.zeros((1, 1)))
    velocity_mixing = np.array([[0.0], [-1.0], [1.0], [0.0]])
    readout = np.array([[[0.3, 0.0]]])
    network = NetworkEnsemble(
        velocity_mixing,
        np.zeros((1, 2, 1)),
        readout,
        0,
        1,
        1,
        np.array([[-0.5, 0.5]]),
        OUTPUT_LIMITER,
    )
    inputs = np.append([0.0, 0.2], np.full(3000, np.nan))[:, None]
    training_data = TrainingData(
        inputs, inputs, convert_lengths_to_offsets([len(inputs)]), np.zeros(1, int)
    )
    program = ReplayModel(baseline, baseline.lags, network).compile_program(training_data.mapping)
    outputs = training_data.run_program(program)
    assert 0.5 < np.abs(outputs).max() < 2


@pytest.mark.parametrize("seed", SEEDS)
def test_fallback_predicts_until_networks_have_warmed_up(seed):
    fallback, training_data = make_random_model_and_data(seed, n_members=2)
    training_data = training_data._replace(inputs=np.nan_to_num(training_data.inputs))
    fallback = fallback._replace(network=fallback.network._replace(warmup_length=3))
    network = fallback.network
    model = fallback._replace(
        baseline=fallback.baseline._replace(coef=-fallback.baseline.coef),
        network=network._replace(readout=2 * network.readout, start_length=6, warmup_length=8),
    )
    own_outputs, fallback_outputs, actual = (
        training_data.run_program(variant.compile_program(training_data.mapping))
        for variant in (model, fallback, model._replace(fallback=fallback))
    )
    lengths = training_data.history_lengths[:, None]
    expected = np.where((lengths >= 3) & (lengths < 8), fallback_outputs, own_outputs)
    assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_forecasts_from_origins_of_many_series_match_naive_implementation(seed):
    model, training_data = make_random_model_and_data(seed, n_members=2, for_streaming=True)
    rng = np.random.default_rng(seed)
    feedback = training_data.feedback_output_indices
    offsets = np.array([0, 9, 12, 30])
    origins = np.array([1, 3, 4, 13, 14, 25])  # none in the second series
    step_counts = np.array([2, 6, 1, 3, 4, 5])
    inputs = rng.normal(size=(offsets[-1], len(feedback)))
    expected = []
    for start, origin, step_count in zip([0, 0, 0, 12, 12, 12], origins, step_counts, strict=True):
        sequence = inputs[start : origin + step_count].copy()
        sequence[origin - start :, feedback >= 0] = np.nan
        naive_model = naive.NaiveReplayModel(model, feedback)
        expected += [naive_model.process_row(x) for x in sequence][origin - start :]
    mapping = training_data.mapping
    rows = np.full((len(inputs), len(mapping.center)), np.nan)
    rows[:, mapping.input_columns] = inputs
    actual = model.compile_program(mapping).forecast_from_origins(
        rows,
        offsets,
        origins,
        convert_lengths_to_offsets(step_counts),
        mapping.input_columns[feedback >= 0],
    )
    assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("depth", [1, 2])  # with a depth of 1, the neurons are consecutive
@pytest.mark.parametrize("neuron_count", [7, 8, 24, 25, 59])
def test_dense_layers_match_matrix_products(rng, neuron_count, depth):
    inputs = rng.normal(size=(5, 3))
    training_data = TrainingData(inputs, inputs[:, :1], np.array([0, 5]), np.full(3, -1))
    builder = ProgramBuilder(training_data.mapping, ARXModel.from_constant(0.0, 3, 1))
    neurons = builder.allocate_lines(neuron_count, depth)
    output = builder.allocate_lines(1, 1)
    hidden, bias = rng.normal(size=(3, neuron_count)), rng.normal(size=neuron_count)
    readout = rng.normal(size=(3 + neuron_count, 1))
    builder.add_layer(builder.input_lines, neurons, hidden, bias, activation=TANH)
    builder.add_layer(np.append(builder.input_lines, neurons), output, readout, 0.5)
    activations = np.tanh(inputs @ hidden + bias)
    expected = np.hstack([activations, np.hstack([inputs, activations]) @ readout + 0.5])
    program = builder.build_program(np.append(neurons, output))
    assert_allclose(training_data.run_program(program), expected, atol=1e-12)
