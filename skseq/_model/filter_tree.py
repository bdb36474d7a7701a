"""The tree of two-channel filter banks that each basis is made of.

A node's *path* lists the filters between the signal and that node, as in ``pywt.WaveletPacket``:
"a" is a low-pass filter and "d" a high-pass filter. Its length is the node's level. The leaves are
the bands. ``filters`` is (4, taps): low-pass and high-pass for analysis, and then for synthesis.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from .._parameters import MAX_PACKET_LEVEL
from .._typing import Floats, Ints

BASES = ("octave", "packet", "pyramid")

_Signal = TypeVar("_Signal")


def check_packet_level(basis: str, level: int | str) -> None:
    """Raise if an explicit ``level`` gives a wavelet packet too many bands."""
    if basis == "packet" and level != "auto" and int(level) > MAX_PACKET_LEVEL:
        raise ValueError(
            f'level={level} with basis="packet" gives {2 ** int(level):,} bands for each column; '
            f"the limit is level={MAX_PACKET_LEVEL}, with {2**MAX_PACKET_LEVEL} bands."
        )


def count_bands(basis: str, level: int) -> int:
    """Return the number of bands at some level."""
    return 2**level if basis == "packet" else level + 1


def find_max_level(basis: str, band_count: int) -> int:
    """Return the deepest level with at most ``band_count`` bands. It may be below 1."""
    return int(band_count).bit_length() - 1 if basis == "packet" else band_count - 1


class FilterTree(NamedTuple):
    """The filters that lead to each band. Bands are numbered from the lowest frequency."""

    basis: str  # one of BASES
    level: int

    def get_paths(self) -> list[str]:
        """Return the path of each band."""
        if self.basis != "packet":
            return ["a" * self.level, *("a" * j + "d" for j in reversed(range(self.level)))]
        # Downsampling a high-pass output mirrors its spectrum, so frequency order is a Gray code.
        codes = (f"{band ^ (band >> 1):0{self.level}b}" for band in range(2**self.level))
        return [code.replace("0", "a").replace("1", "d") for code in codes]

    def get_band_names(self) -> list[str]:
        """Return the name of each band."""
        paths = self.get_paths()
        if self.basis == "packet":
            return [f"P{self.level}_{band}" for band in range(len(paths))]
        return [f"A{self.level}", *(f"D{len(path)}" for path in paths[1:])]

    def get_strides(self) -> Ints:
        """Return the rows between the coefficients of each critically sampled band."""
        return 2 ** np.array([len(path) for path in self.get_paths()])

    def derive_filters(self, wavelet_filters: Floats) -> Floats:
        """Return the one-sided filters at each node, given those of the wavelet.

        The pyramid's analysis filters sum to a unit impulse, so two children sum to their parent.
        It smooths with the wavelet's synthesis low-pass, which for a Daubechies wavelet has minimum
        phase: any delay in the approximation would leak low frequencies into the detail. Its
        synthesis filters interpolate the lower and the upper half of the spectrum.
        """
        if self.basis != "pyramid":
            return wavelet_filters
        low_pass = wavelet_filters[2] / wavelet_filters[2].sum()
        lags = np.arange(len(low_pass))
        mirrored = -((-1.0) ** lags) * low_pass
        return np.array([low_pass, (lags == 0) - low_pass, 2 * low_pass, 2 * mirrored])

    def split_signal(
        self, signal: _Signal, split_node: Callable[[_Signal, str], tuple[_Signal, _Signal]]
    ) -> Iterator[tuple[int, _Signal]]:
        """Yield the number and the value of each band, in depth-first order.

        ``split_node`` takes the value and the path of a node, and returns the values of its
        low-pass and high-pass children.
        """
        band_numbers = {path: band for band, path in enumerate(self.get_paths())}
        stack = [("", signal)]
        del signal  # so that the root is freed once it is split
        while stack:
            path, value = stack.pop()
            if path in band_numbers:
                yield band_numbers[path], value
            else:
                stack += zip((path + "a", path + "d"), split_node(value, path), strict=True)

    def merge_bands(
        self, bands: list[Floats], merge_children: Callable[[Floats, Floats, str], Floats]
    ) -> Floats:
        """Return the signal, given the value of each band.

        ``merge_children`` takes the values of a node's low-pass and high-pass children and its
        path, and returns its value.
        """
        leaves = dict(zip(self.get_paths(), bands, strict=True))

        def compute_node(path: str) -> Floats:
            if path in leaves:
                return leaves[path]
            return merge_children(compute_node(path + "a"), compute_node(path + "d"), path)

        return compute_node("")
