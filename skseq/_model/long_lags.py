"""A model whose networks read a few windows of the inputs, of any width and at any lag."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges
from .._kernels.algebra import SATURATED
from .._typing import Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .network import NetworkEnsemble
from .program import Program
from .program_builder import ProgramBuilder
from .state_space import StateSpaceModel

# Applied with the dilations 1, 2 ... 2^(j-1), it gives a triangle of 2^(j+1) - 1 rows.
SMOOTHING_FILTER = np.array([0.25, 0.5, 0.25])


class LongLagModel(NamedTuple):
    """A linear baseline, corrected by networks on triangular windows of the whitened inputs."""

    baseline: ARXModel
    whitening_filters: Floats  # (inputs, taps)
    windows: Ints  # (windows, 3): the input, the level j of the triangle, and its newest lag
    mixing: Floats  # (windows + 1, features): they read [windows, 1] @ mixing, clipped to [-1, 1]
    network_lags: Ints  # (inputs,): how many of the newest values the networks read as well
    network: NetworkEnsemble

    @property
    def history_length(self) -> int:
        """The number of rows that the windows span."""
        _, levels, lags = self.windows.T
        return int((lags + 2 * 2**levels).max())

    def add_window_layers(self, builder: ProgramBuilder) -> Ints:
        """Add the filters, and return the address of each window."""
        inputs, levels, lags = self.windows.T
        taps = np.empty_like(lags)
        for index in np.unique(inputs):
            line = builder.input_lines[index]
            weights = self.whitening_filters[index]
            dilation = 1
            for level in range(levels[inputs == index].max() + 1):
                is_read = (inputs == index) & (levels == level)
                output = builder.allocate_lines(1, lags[is_read].max(initial=2 * 2**level) + 1)
                taps[is_read] = output + lags[is_read]
                addresses = line + dilation * np.arange(len(weights))
                builder.add_layer(addresses, output, weights[:, None])
                line, weights, dilation = output[0], SMOOTHING_FILTER, 2**level
        builder.declare_history_length(self.history_length)
        return taps

    def add_tap_layers(self, builder: ProgramBuilder, activation: int = SATURATED) -> Ints:
        """Return the addresses of the features, the newest values and the baseline's outputs."""
        windows = self.add_window_layers(builder)
        features = builder.allocate_lines(self.mixing.shape[1], 1)
        builder.add_layer(
            windows, features, self.mixing[:-1], self.mixing[-1], activation=activation
        )
        newest = concatenate_ranges(builder.input_lines, self.network_lags)
        return np.concatenate([features, newest, builder.baseline_lines])

    def compile_program(
        self, mapping: ColumnMapping, state_space: StateSpaceModel | None = None
    ) -> Program:
        """Compile the model for rows with these columns. A ``state_space`` overrides it."""
        builder = ProgramBuilder(mapping, self.baseline)
        taps = self.add_tap_layers(builder)
        self.network.add_layers(builder, taps, builder.correction_lines)
        if state_space is not None:
            state_space.add_layers(builder)
        return builder.build_program(ranges=self.network.ranges, limiter=self.network.limiter)
