"""The weights of the replay regressor."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges
from .._typing import Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .network import NetworkEnsemble
from .program import Program
from .program_builder import ProgramBuilder
from .state_space import StateSpaceModel


class ReplayModel(NamedTuple):
    """A linear baseline, and networks that correct it.

    The networks' taps are the last ``network_lags`` values of each input, newest first, and then
    the baseline's predictions. Until they have warmed up, a ``fallback`` with fewer lags predicts.
    """

    baseline: ARXModel
    network_lags: Ints  # (inputs,)
    network: NetworkEnsemble
    quantization: Floats | None = None  # as in ProgramBuilder.build_program
    fallback: "ReplayModel | None" = None

    def _get_taps(self, builder: ProgramBuilder, predictions: Ints) -> Ints:
        lag_taps = concatenate_ranges(builder.input_lines, self.network_lags)
        return np.concatenate([lag_taps, predictions])

    def add_fallback_layers(self, builder: ProgramBuilder, stop_length: int) -> Ints:
        """Add this model as a correction to the builder's baseline, and return its addresses."""
        identity = np.eye(len(builder.baseline_lines))
        predictions, corrections, totals = np.split(builder.allocate_lines(3 * len(identity), 1), 3)
        builder.add_layer(
            concatenate_ranges(builder.input_lines, self.baseline.lags),
            predictions,
            self.baseline.coef[-1].T,
            self.baseline.intercept[-1],
            stop_length=stop_length,
        )
        taps = self._get_taps(builder, predictions)
        self.network.add_layers(builder, taps, corrections, stop_length=stop_length)
        builder.add_layer(
            np.concatenate([predictions, corrections, builder.baseline_lines]),
            totals,
            np.vstack([identity, identity, -identity]),
            start_length=self.network.warmup_length,
            stop_length=stop_length,
        )
        return totals

    def compile_program(
        self, mapping: ColumnMapping, state_space: StateSpaceModel | None = None
    ) -> Program:
        """Compile the model for rows with these columns. A ``state_space`` overrides it."""
        builder = ProgramBuilder(mapping, self.baseline)
        taps = self._get_taps(builder, builder.baseline_lines)
        corrections = builder.correction_lines
        self.network.add_layers(builder, taps, corrections)
        if self.fallback is not None:
            early = self.fallback.add_fallback_layers(builder, self.network.warmup_length)
            # The networks' correction is 0 until the fallback's is, so their sum selects one.
            weights = np.tile(np.eye(len(corrections)), (2, 1))
            builder.add_layer(np.concatenate([corrections, early]), corrections, weights)
        if state_space is not None:
            state_space.add_layers(builder)
        return builder.build_program(
            ranges=self.network.ranges, limiter=self.network.limiter, quantization=self.quantization
        )
