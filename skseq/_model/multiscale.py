"""The weights of the multiscale regressor: band stages, and the reconstruction that reads them."""

from typing import NamedTuple

import numpy as np

from .._arrays import forward_fill
from .._typing import Floats, Ints
from .arx import ARXModel
from .band_layers import add_band_layers
from .bands import BandStages
from .columns import ColumnMapping
from .network import NetworkEnsemble
from .program import Program
from .program_builder import ProgramBuilder
from .replay import ReplayModel
from .state_space import StateSpaceModel
from .training_data import select_inputs_and_targets


class MultiscaleModel(NamedTuple):
    """The causal form: a linear baseline on the inputs, corrected by networks on the bands."""

    stages: BandStages
    baseline: ARXModel
    band_lags: int  # the values of each band that the networks read
    is_shift_invariant: bool  # if so, they read only changes in the mean of the replayed inputs
    network: NetworkEnsemble

    def compile_program(
        self, mapping: ColumnMapping, state_space: StateSpaceModel | None = None
    ) -> Program:
        """Compile every stage and any ``state_space``, for rows with the columns of X and y."""
        builder = ProgramBuilder(mapping, self.baseline)
        if self.network.active_member_count:
            taps = add_band_layers(
                builder, self.stages, mapping, self.band_lags, self.is_shift_invariant
            )
            self.network.add_layers(builder, taps, builder.correction_lines)
        if state_space is not None:
            state_space.add_layers(builder)
        return builder.build_program(ranges=self.network.ranges, limiter=self.network.limiter)


class DirectMultiscaleModel(NamedTuple):
    """The published form, which looks ahead. Its reconstruction reads only the band networks."""

    stages: BandStages
    is_idwt: bool  # as in BandStages.predict_direct
    reconstruction_mapping: ColumnMapping
    reconstruction: ReplayModel

    @property
    def baseline(self) -> ARXModel:
        """The linear part of the reconstruction."""
        return self.reconstruction.baseline

    @property
    def network(self) -> NetworkEnsemble:
        """The networks of the reconstruction."""
        return self.reconstruction.network

    def compile_program(self, mapping: ColumnMapping) -> Program:
        """Compile the reconstruction alone. It reads the result of ``transform_rows``."""
        return self.reconstruction.compile_program(self.reconstruction_mapping)

    def transform_rows(
        self,
        band_programs: tuple[Program, ...],
        rows: Floats,
        offsets: Ints,
        mapping: ColumnMapping,
    ) -> Floats:
        """Run the band stages on rows with the columns of X and y."""
        inputs = select_inputs_and_targets(rows, offsets, mapping)[0]
        inputs = mapping.unstandardize_inputs(np.nan_to_num(forward_fill(inputs, offsets)))
        features = self.stages.predict_direct(band_programs, inputs, offsets, self.is_idwt)
        return np.hstack([features, np.full((len(rows), len(mapping.target_columns)), np.nan)])
