"""Wavelet transforms of plain arrays, with one row of output for each row of input.

``values`` is (rows, columns). ``bands`` is (rows, columns, bands), lowest frequency first, with NaN
in the rows where a critically sampled band has no coefficient. ``filters`` is (4, taps): the
low-pass and high-pass filters for analysis, and then those for synthesis.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pywt
from scipy.linalg import convolution_matrix

from .._arrays import enumerate_segments, forward_fill
from .._kernels.filters import apply_dilated_filter
from .._typing import Flags, Floats, Ints
from .filter_tree import FilterTree, count_bands, find_max_level

DECOMPOSITIONS = ("indirect", "decimated", "direct")
INTERPOLATIONS = ("hold", "zero", "wavelet")


def get_filter_bank(wavelet: Any) -> Floats:
    """Return the filters of a ``pywt.Wavelet``, or of the name of one."""
    if isinstance(wavelet, pywt.Wavelet):
        return np.array(wavelet.filter_bank)
    try:
        return np.array(pywt.Wavelet(wavelet if isinstance(wavelet, str) else "?").filter_bank)
    except (TypeError, ValueError):
        raise ValueError(
            f'wavelet must be one of pywt.wavelist(kind="discrete"); got {wavelet!r}.'
        ) from None


def check_series_length(wavelet: Any, level: int, row_count: int) -> None:
    """Raise if the filter at some level is longer than ``row_count``."""
    required_count = (get_filter_bank(wavelet).shape[1] - 1) * 2**level
    if row_count < required_count:
        raise ValueError(
            f"level={level} with wavelet={getattr(wavelet, 'name', wavelet)!r} needs a sequence of "
            f"at least {required_count} rows; the longest has {row_count}. Lower the level."
        )


def has_coefficient(offsets: Ints, strides: Ints) -> Flags:
    """Mark the (rows, bands) at which sampling with some ``strides`` keeps a coefficient."""
    history_lengths = enumerate_segments(np.diff(offsets))[:, None] + 1
    return history_lengths & (strides - 1) == 0


def _decompose_undecimated(
    values: Floats, offsets: Ints, filters: Floats, tree: FilterTree
) -> Floats:
    """Apply the causal à trous transform: child[t] = sum(taps[k] node[t - k 2^j]) at level j."""

    def split_node(node: Floats, path: str) -> tuple[Floats, Floats]:
        return (
            apply_dilated_filter(node, offsets, filters[0], 2 ** len(path), True),
            apply_dilated_filter(node, offsets, filters[1], 2 ** len(path), True),
        )

    bands = np.empty((values.shape[1], count_bands(*tree), len(values)))
    for column, column_bands in zip(values.T, bands, strict=True):
        for band, coefficients in tree.split_signal(np.array(column), split_node):
            column_bands[band] = coefficients
            del coefficients  # the next filter reuses this memory, which avoids page faults
    return bands.transpose(2, 0, 1)


def _decompose_zero_phase(
    values: Floats, offsets: Ints, filters: Floats, tree: FilterTree
) -> Floats:
    """Split each node into its circular, centered smoothing and the remainder.

    The smoothing is the wavelet's analysis low-pass followed by its synthesis low-pass, so the
    bands are those of ``pywt.mra``, at any length.
    """
    taps = np.convolve(filters[0], filters[2])
    taps /= taps.sum()
    lengths = np.diff(offsets)
    positions = enumerate_segments(lengths)
    starts = offsets[:-1].repeat(lengths)
    periods = lengths.repeat(lengths)

    def split_node(node: Floats, path: str) -> tuple[Floats, Floats]:
        smoothed = np.zeros_like(node)
        for lag, tap in enumerate(taps, start=-(len(taps) // 2)):
            smoothed += tap * node[starts + (positions - lag * 2 ** len(path)) % periods]
        return smoothed, node - smoothed

    bands = np.empty((*values.shape, count_bands(*tree)))
    for band, coefficients in tree.split_signal(values, split_node):
        bands[..., band] = coefficients
    return bands


def _decompose_periodized(
    values: Floats, offsets: Ints, filters: Floats, tree: FilterTree
) -> Floats:
    """Apply ``pywt.dwt`` at each node. A coefficient goes in the last row of its block."""
    wavelet = pywt.Wavelet(filter_bank=filters)

    def split_node(node: Floats, path: str) -> tuple[Floats, Floats]:
        return pywt.dwt(node, wavelet, "periodization", axis=0)

    strides = tree.get_strides()
    bands = np.full((*values.shape, len(strides)), np.nan)
    for start, stop in pairwise(offsets):
        for band, coefficients in tree.split_signal(values[start:stop], split_node):
            block_stops = start + strides[band] * np.arange(1, len(coefficients) + 1)
            bands[np.minimum(block_stops, stop) - 1, :, band] = coefficients
    return bands


def _invert_periodized(bands: Floats, offsets: Ints, filters: Floats, tree: FilterTree) -> Floats:
    """Invert critically sampled bands, with ``pywt.idwt`` at each node."""
    if (remainders := np.diff(offsets) % 2**tree.level).any():
        raise ValueError(
            f"Critically sampled bands with level={tree.level} invert exactly only for a length "
            f"divisible by {2**tree.level}; got {np.diff(offsets)[remainders.argmax()]} rows."
        )
    wavelet = pywt.Wavelet(filter_bank=filters)

    def merge_children(low: Floats, high: Floats, path: str) -> Floats:
        return pywt.idwt(low, high, wavelet, "periodization", axis=0)

    strides = list(enumerate(tree.get_strides()))
    series = []
    for start, stop in pairwise(offsets):
        parts = [bands[start + stride - 1 : stop : stride, :, band] for band, stride in strides]
        series.append(tree.merge_bands(parts, merge_children))
    return np.concatenate(series)


def has_perfect_reconstruction(filters: Floats) -> bool:
    """Return whether synthesis inverts analysis, which it does only roughly for "dmey"."""
    response = np.convolve(filters[0], filters[2]) + np.convolve(filters[1], filters[3])
    return bool(np.sort(np.abs(response))[:-1].sum() < 1e-8)


def _invert_undecimated(bands: Floats, offsets: Ints, filters: Floats, tree: FilterTree) -> Floats:
    """Invert the à trous transform without delay, by causal g and h with g * low + h * high = 1."""
    tap_count = 3 * filters.shape[1] - 5
    system = np.hstack([convolution_matrix(taps, tap_count) for taps in filters[:2]])
    g, h = np.linalg.lstsq(system, np.eye(len(system))[0], rcond=None)[0].reshape(2, -1)

    def apply_inverse_filters(bands: Floats, offsets: Ints) -> Floats:
        def merge_children(low: Floats, high: Floats, path: str) -> Floats:
            node = apply_dilated_filter(np.array(low), offsets, g, 2 ** len(path), True)
            return node + apply_dilated_filter(np.array(high), offsets, h, 2 ** len(path), True)

        columns = bands.transpose(1, 2, 0)
        return np.column_stack([tree.merge_bands(list(part), merge_children) for part in columns])

    chirp = np.cos(np.arange(256.0) ** 2)[:, None]
    chirp_offsets = np.array([0, len(chirp)])
    chirp_bands = _decompose_undecimated(chirp, chirp_offsets, filters, tree)
    if not np.abs(apply_inverse_filters(chirp_bands, chirp_offsets) - chirp).max() < 1e-9:
        raise ValueError(
            f'These causal filters have no exact inverse without delay with basis="{tree.basis}" '
            f"and level={tree.level}, since they give the newest row too little weight. Use a "
            'short wavelet such as "haar" or "db2", a lower level, basis="pyramid", or '
            'decomposition="direct".'
        )
    return apply_inverse_filters(bands, offsets)


class WaveletTransform(NamedTuple):
    """Splits columns into bands."""

    filters: Floats  # of the wavelet
    level: int
    decomposition: str  # one of DECOMPOSITIONS
    basis: str  # one of BASES

    @property
    def tree(self) -> FilterTree:
        """The filters that lead to each band."""
        return FilterTree(self.basis, self.level)

    @property
    def node_filters(self) -> Floats:
        """The one-sided filters at each node of the tree."""
        return self.tree.derive_filters(self.filters)

    @property
    def is_critically_sampled(self) -> bool:
        """Whether a band at level j has a coefficient only in every 2^j-th row."""
        if self.decomposition == "direct":
            return self.basis != "pyramid"
        return self.decomposition == "decimated"

    def compute_bands(self, values: Floats, offsets: Ints, fill_value: Floats | float) -> Floats:
        """Return the bands. Gaps are forward filled, and leading ones take the ``fill_value``."""
        if np.isnan(values).any():
            values = forward_fill(values, offsets)
            values = np.where(np.isnan(values), fill_value, values)
        tree = self.tree
        if self.decomposition == "direct":
            if self.is_critically_sampled:
                return _decompose_periodized(values, offsets, self.filters, tree)
            return _decompose_zero_phase(values, offsets, self.filters, tree)
        bands = _decompose_undecimated(values, offsets, self.node_filters, tree)
        if self.is_critically_sampled:
            return np.where(has_coefficient(offsets, tree.get_strides())[:, None], bands, np.nan)
        return bands

    def invert_bands(self, bands: Floats, offsets: Ints) -> Floats:
        """Return the values that have some bands.

        Critically sampled bands are taken as periodized, which "decimated" ones are only for the
        Haar wavelet. The result is then exact if ``has_perfect_reconstruction(node_filters)``.
        """
        if self.is_critically_sampled:
            return _invert_periodized(bands, offsets, self.node_filters, self.tree)
        if self.basis == "pyramid":
            return bands.sum(axis=2)
        return _invert_undecimated(bands, offsets, self.filters, self.tree)


class BandInterpolator(NamedTuple):
    """Gives critically sampled bands a value in every row, causally."""

    filters: Floats  # of the wavelet
    band_count: int
    kind: str  # one of INTERPOLATIONS
    basis: str  # one of BASES

    @property
    def tree(self) -> FilterTree:
        """The filters that led to each band."""
        return FilterTree(self.basis, find_max_level(self.basis, self.band_count))

    def interpolate_bands(self, values: Floats, offsets: Ints) -> Floats:
        """Fill the NaN in (rows, columns * bands) values."""
        if self.kind != "wavelet":
            values = forward_fill(values, offsets) if self.kind == "hold" else values
            return np.where(np.isnan(values), 0.0, values)
        result = np.empty_like(values)
        paths = self.tree.get_paths()
        synthesis_filters = dict(zip("ad", self.tree.derive_filters(self.filters)[2:], strict=True))
        for column in range(values.shape[1]):
            path = paths[column % self.band_count]
            signal = np.nan_to_num(values[:, column])
            for j in reversed(range(len(path))):
                taps = synthesis_filters[path[j]]
                signal = apply_dilated_filter(signal, offsets, taps, 2**j, False)
            result[:, column] = signal
        return result
