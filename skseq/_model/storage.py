"""Networks of gated stores, which simulate the outputs from the exogenous inputs."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges
from .._kernels.algebra import TANH
from .._kernels.program_format import STORAGE_LAYER
from .._typing import Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .network import NetworkEnsemble
from .program import Program
from .program_builder import ProgramBuilder
from .state_space import StateSpaceModel

_HISTORY_TIME_CONSTANTS = 8


def count_history_rows(scales: Floats) -> int:
    """Estimate the rows that a network depends on. A store's scale is its initial outflow rate."""
    return round(_HISTORY_TIME_CONSTANTS / scales.min())


class StorageNetwork(NamedTuple):
    """Layers of stores, and a linear readout of the last one.

    A layer and the readout read z: the outputs of the layer before, if any; the exogenous inputs;
    and 1. With ``[a, r, v] = z @ weights`` and ``gate(x) = (1 + tanh(x)) / 2``, a layer computes,
    from levels that start at 0::

        filled = level + gate(a) * v
        outflow = gate(r) * filled
        level = clip(filled - outflow, -capacity, capacity)
        outputs = [scale * level, outflow]
    """

    weights: list[Floats]  # (len(z), 3 * stores) for each layer, and then (len(z), outputs)
    scales: Floats  # (layers, stores)
    capacities: Floats  # (layers, stores)

    def add_layers(self, builder: ProgramBuilder, inputs: Ints) -> Ints:
        """Add the stores to a program, and return the addresses that the readout reads."""
        count = self.scales.shape[1]
        taps = inputs
        constants = np.stack([self.scales, self.capacities], axis=2)
        for weights, layer_constants in zip(self.weights[:-1], constants, strict=True):
            gates, outputs = np.split(builder.allocate_lines(5 * count, 1), [3 * count])
            levels = builder.allocate_lines(count, 2)
            gate_weights, supply_weights = np.split(weights, [2 * count], axis=1)
            builder.add_layer(
                taps, gates[: 2 * count], gate_weights[:-1], gate_weights[-1], activation=TANH
            )
            builder.add_layer(taps, gates[2 * count :], supply_weights[:-1], supply_weights[-1])
            table = np.array([count, gates[0], levels[0], outputs[0]])
            builder.add_special_layer(STORAGE_LAYER, table, layer_constants)
            taps = np.concatenate([outputs, inputs])
        return taps


def add_simulation_layers(
    builder: ProgramBuilder, members: list[StorageNetwork], depth: int
) -> Ints:
    """Add some networks, and return lines of some depth that hold the mean of their outputs."""
    inputs = builder.input_lines[builder.mapping.feedback_output_indices < 0]
    taps = np.concatenate([member.add_layers(builder, inputs) for member in members])
    readouts = np.array([member.weights[-1] for member in members]) / len(members)
    lines = builder.allocate_lines(readouts.shape[2], depth)
    builder.add_layer(taps, lines, np.concatenate(readouts[:, :-1]), readouts[:, -1].sum(axis=0))
    builder.declare_history_length(count_history_rows(members[0].scales))
    return lines


class StorageModel(NamedTuple):
    """A simulation by storage networks plus an ARX model of its errors, or else the baseline."""

    members: list[StorageNetwork]
    error_model: ARXModel  # has one AR order; its replayed inputs are the errors of the simulation
    baseline: ARXModel
    start_length: int  # the history length from which the stores replace the baseline
    network: NetworkEnsemble  # is inactive

    @property
    def active_member_count(self) -> int:
        """The number of storage networks."""
        return len(self.members)

    def compile_program(
        self, mapping: ColumnMapping, state_space: StateSpaceModel | None = None
    ) -> Program:
        """Compile the model for rows with these columns. A ``state_space`` overrides it."""
        lags = self.error_model.lags
        builder = ProgramBuilder(
            mapping, self.baseline.resize_lags(np.maximum(self.baseline.lags, lags))
        )
        simulated = add_simulation_layers(builder, self.members, lags.max() + 1)
        outputs = mapping.feedback_output_indices
        input_taps = concatenate_ranges(builder.input_lines, lags)
        is_replayed = (outputs >= 0).repeat(lags)
        simulated_taps = concatenate_ranges(simulated[outputs] + 1, lags)[is_replayed]
        weights = self.error_model.coef[-1].T
        identity = np.eye(len(simulated))
        builder.add_layer(
            np.concatenate([simulated, input_taps, simulated_taps, builder.baseline_lines]),
            builder.correction_lines,
            np.vstack([identity, weights, -weights[is_replayed], -identity]),
            self.error_model.intercept[-1],
            start_length=self.start_length,
        )
        if state_space is not None:
            state_space.add_layers(builder)
        return builder.build_program()
