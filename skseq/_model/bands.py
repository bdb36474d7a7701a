"""The first two stages of the multiscale model: wavelet bands, and a network for each band."""

from typing import NamedTuple

import numpy as np

from .._arrays import convert_lengths_to_offsets, enumerate_segments
from .._typing import Floats, Ints
from .columns import ColumnMapping
from .program import Program
from .replay import ReplayModel
from .scaling import MinMaxScaling
from .wavelets import BandInterpolator, WaveletTransform, has_coefficient


def select_coefficients(
    band: Floats, offsets: Ints, stride: int, phase_count: int = 1
) -> tuple[Floats, Ints, Ints]:
    """Sample the (rows, columns) values of one band at every ``stride``-th row.

    Each further phase adds the series that are sampled one row earlier. Returns the
    (coefficients, columns), the offsets of the series in them, and the row of each.
    """
    rows = np.flatnonzero(has_coefficient(offsets, np.array([stride])))
    lengths = np.diff(np.unique(np.searchsorted(rows, offsets)))
    rows = (rows - np.arange(phase_count)[:, None]).ravel()
    return band[rows], convert_lengths_to_offsets(np.tile(lengths, phase_count)), rows


def pad_series(offsets: Ints, level: int) -> tuple[Ints, Ints, Ints]:
    """Extend each series to a multiple of 2^level rows, by repeating its last row.

    Returns the row that each padded row copies, the padded offsets, and the padded rows that are
    the original ones.
    """
    lengths = np.diff(offsets)
    padded_lengths = -(-lengths // 2**level) * 2**level
    positions = enumerate_segments(padded_lengths)
    last_positions = (lengths - 1).repeat(padded_lengths)
    return (
        offsets[:-1].repeat(padded_lengths) + np.minimum(positions, last_positions),
        convert_lengths_to_offsets(padded_lengths),
        np.flatnonzero(positions <= last_positions),
    )


class BandNetwork(NamedTuple):
    """A model of one band, whose rows hold the coefficients of the inputs and then the targets."""

    mapping: ColumnMapping
    model: ReplayModel


class BandStages(NamedTuple):
    """The stages that precede the reconstruction, in the order in which they run."""

    banded_inputs: Ints  # the inputs that are split into bands
    scaling: MinMaxScaling  # of those inputs, from the units of X
    transform: WaveletTransform
    networks: list[BandNetwork]  # for each band, lowest frequency first
    interpolator: BandInterpolator

    def compile_band_programs(self) -> tuple[Program, ...]:
        """Compile each band's network on its own, for ``predict_direct``."""
        return tuple(model.compile_program(mapping) for mapping, model in self.networks)

    def predict_direct(
        self, programs: tuple[Program, ...], inputs: Floats, offsets: Ints, is_idwt: bool
    ) -> Floats:
        """Run the stages as published: each series is transformed whole, so this looks ahead.

        ``inputs`` is (rows, banded inputs), in the units of X. The networks' outputs pass through
        the inverse transform if ``is_idwt``, to give (rows, outputs); else through the
        interpolator, to give (rows, outputs * bands).
        """
        transform = self.transform
        strides = transform.tree.get_strides()
        copied_rows, padded_offsets, original_rows = pad_series(offsets, transform.level)
        scaled = self.scaling.transform(inputs)[copied_rows]
        bands = transform.compute_bands(scaled, padded_offsets, 0.0)
        output_count = len(self.networks[0].mapping.target_columns)
        predicted = np.full((len(scaled), output_count, len(strides)), np.nan)
        for band, (program, stride) in enumerate(zip(programs, strides, strict=True)):
            phase_count = 1 if transform.is_critically_sampled else stride
            X, band_offsets, rows = select_coefficients(
                bands[..., band], padded_offsets, stride, phase_count
            )
            band_rows = np.hstack([X, np.full((len(X), output_count), np.nan)])
            predicted[rows, :, band] = program.predict(band_rows, band_offsets)
        if is_idwt:
            return transform.invert_bands(predicted, padded_offsets)[original_rows]
        if transform.is_critically_sampled:
            # Move each coefficient from the last row of its block to the first, to cover the block.
            for band, stride in enumerate(strides):
                predicted[..., band] = np.roll(predicted[..., band], 1 - stride, axis=0)
        columns = predicted.reshape(len(scaled), -1)
        return self.interpolator.interpolate_bands(columns, padded_offsets)[original_rows]
