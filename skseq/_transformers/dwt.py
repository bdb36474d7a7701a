"""The discrete wavelet transform."""

from typing import Any, ClassVar

import numpy as np
import pywt

from .._arrays import find_longest_gap
from .._data.dataset import Dataset
from .._fitted import set_fitted_attributes
from .._model import wavelets
from .._model.filter_tree import BASES, check_packet_level, count_bands, find_max_level
from .._model.wavelets import WaveletTransform
from .._parameters import LEVEL_RANGE, MAX_COLUMNS, ParameterRules
from .._serialization import codec
from .._training import config
from .._typing import Data, Floats, Ints
from .base import Lookback, SequenceTransformer


class DWTTransformer(SequenceTransformer):
    """Split each column into wavelet bands, keeping the rows.

    Each input column becomes its bands, lowest frequency first. Gaps are forward filled (a leading
    one takes the training mean), so NaN in the output only means "no coefficient".

    Parameters
    ----------
    wavelet : str or pywt.Wavelet, default="haar"
        Any discrete wavelet of PyWavelets.
    level : int or "auto", default="auto"
        J. "auto" is 4, or less if the data are too short for that, or too wide for a packet.
    basis : {"octave", "packet", "pyramid"}, default="octave"
        "octave" splits the approximation at each level, into the bands ``AJ``, ``DJ`` ... ``D1``.
        "packet" also splits the details, into 2^J bands of equal width, named ``PJ_0``, ``PJ_1``
        and so on; it is limited to level 8 and 2,000 output columns. "pyramid" has the names of
        "octave", but each detail is the difference of two successive approximations, so the bands
        sum to the input.
    decomposition : {"indirect", "decimated", "direct"}, default="indirect"
        "indirect" is the causal à trous transform, with every band in every row. "decimated" keeps
        every 2^j-th of those values at level j, with NaN between. "direct" transforms the whole
        series, and looks ahead: it is ``pywt.wavedec`` or ``pywt.WaveletPacket`` in periodization
        mode, laid out as "decimated", or for "pyramid" ``pywt.mra``, with a value in every row.
    id_column, time_column : optional
        The key and time columns of a long frame, as in :class:`SequenceReplayRegressor`. They are
        the first columns of the output, unchanged.

    Attributes
    ----------
    level_ : int
        The level used.
    mean_ : ndarray
        Each column's mean in the training data.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> from skseq import DWTTransformer
    >>> dwt = DWTTransformer(level=1, decomposition="decimated")
    >>> dwt.fit_transform([1.0, 3.0, 2.0, 2.0]).round(2)
    array([[  nan,   nan],
           [ 2.83, -1.41],
           [  nan,   nan],
           [ 2.83,  0.  ]])
    >>> DWTTransformer(level=1, basis="pyramid").fit_transform([1.0, 3.0, 2.0])
    array([[ 1. ,  0. ],
           [ 2. ,  1. ],
           [ 2.5, -0.5]])
    """

    _saved_kind = "dwt"
    _saved_fields = codec.DWT
    level_: int
    mean_: Floats
    _wavelet_transform: WaveletTransform
    _keeps_columns = False
    _parameter_rules: ClassVar[ParameterRules] = {
        "level": ("auto", LEVEL_RANGE),
        "basis": BASES,
        "decomposition": wavelets.DECOMPOSITIONS,
    }

    def __init__(
        self,
        wavelet: Any = "haar",
        level: int | str = "auto",
        *,
        basis: str = "octave",
        decomposition: str = "indirect",
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.basis = basis
        self.decomposition = decomposition
        self.id_column = id_column
        self.time_column = time_column

    def _choose_level(self, row_count: int, column_count: int, filter_length: int) -> int:
        is_packet = self.basis == "packet"
        if self.level == "auto":
            max_level = pywt.dwt_max_level(row_count, filter_length)
            if is_packet:
                max_level = min(max_level, find_max_level(self.basis, MAX_COLUMNS // column_count))
            level = int(np.clip(max_level, 1, config.AUTO_DWT_LEVEL))
        else:
            level = int(self.level)
            check_packet_level(self.basis, level)
            wavelets.check_series_length(self.wavelet, level, row_count)
        output_count = column_count * count_bands(self.basis, level)
        if is_packet and output_count > MAX_COLUMNS:
            raise ValueError(
                f'level={level} with basis="packet" turns the {column_count:,} columns of X into '
                f"{output_count:,}; the limit is {MAX_COLUMNS:,}."
            )
        return level

    def _compute_fitted_attributes(self, dataset: Dataset) -> dict[str, Any]:
        filters = wavelets.get_filter_bank(self.wavelet)
        row_count = int(np.diff(dataset.offsets).max())
        level = self._choose_level(row_count, dataset.values.shape[1], filters.shape[1])
        return {
            "level_": level,
            "mean_": np.nanmean(dataset.values, axis=0),
            "_wavelet_transform": WaveletTransform(filters, level, self.decomposition, self.basis),
        }

    def _get_output_names(self, input_names: list[Any]) -> list[Any]:
        bands = self._wavelet_transform.tree.get_band_names()
        return [
            band if name is None else f"{name}_{band}" for name in input_names for band in bands
        ]

    def _get_lookback(self, values: Floats) -> Lookback:
        filters, level, decomposition, _ = self._wavelet_transform
        if decomposition == "direct":
            return Lookback(None)
        # One more row, since a forecast may begin with a missing value.
        row_count = (filters.shape[1] - 1) * (2**level - 1) + find_longest_gap(values) + 1
        if decomposition == "decimated":
            return Lookback(row_count, period=2**level, repeats_first_row=False)
        return Lookback(row_count, is_affine=True)

    def _transform_values(self, values: Floats, offsets: Ints) -> Floats:
        bands = self._wavelet_transform.compute_bands(values, offsets, self.mean_)
        return bands.reshape(len(values), -1)

    def inverse_transform(self, X: Data) -> Data:
        """Reconstruct sequences from their bands exactly, or raise ``ValueError``.

        The inverse of a pyramid is the sum of its bands, for any wavelet and length, unless they
        are "decimated". Otherwise "direct" needs a length divisible by 2^level. So does
        "decimated", which also needs the Haar wavelet: with a longer one, the last rows are not yet
        in any coefficient. "indirect" inverts at any length, for wavelets that give the newest row
        enough weight.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            Bands, as ``transform`` lays them out.

        Returns
        -------
        array-like, frame, or a list of those
            The sequences, in two dimensions.
        """
        dataset = self._read_transformed(X)
        transform = self._wavelet_transform
        bands = dataset.values.reshape(len(dataset.values), self.n_features_in_, -1)
        wavelet_name = getattr(self.wavelet, "name", self.wavelet)
        if transform.decomposition == "decimated" and transform.filters.shape[1] > 2:
            raise ValueError(
                'Only the Haar wavelet inverts exactly with decomposition="decimated"; got '
                f"wavelet={wavelet_name!r}."
            )
        is_sampled = transform.is_critically_sampled
        if is_sampled and not wavelets.has_perfect_reconstruction(transform.node_filters):
            raise ValueError(
                f"wavelet={wavelet_name!r} does not reconstruct exactly with "
                f"basis={transform.basis!r} and decomposition={transform.decomposition!r}."
            )
        values = transform.invert_bands(bands, dataset.offsets)
        if np.isnan(values).any():
            is_missing = np.isnan(bands)
            if is_sampled:
                strides = transform.tree.get_strides()
                is_missing &= wavelets.has_coefficient(dataset.offsets, strides)[:, None]
            first_row = dataset.describe_row(int(is_missing.any(axis=(1, 2)).argmax()))
            raise ValueError(
                "inverse_transform requires every wavelet coefficient, but X has "
                f"{is_missing.sum()} missing, the first at {first_row}."
            )
        inputs = [f"x{j}" for j in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", inputs))
        return dataset.build_output(
            values, lambda container: container._replace(column_names=names)
        )


def build_fitted_dwt(wavelet: Any, transform: WaveletTransform, mean: Floats) -> DWTTransformer:
    """Return a transformer that exposes a transform of columns with some ``mean``."""
    transformer = DWTTransformer(
        wavelet, transform.level, basis=transform.basis, decomposition=transform.decomposition
    )
    attributes = {
        "n_features_in_": len(mean),
        "_frequency": None,
        "level_": transform.level,
        "mean_": mean,
        "_wavelet_transform": transform,
    }
    return set_fitted_attributes(transformer, attributes)


def get_wavelet_transform(transformer: DWTTransformer) -> WaveletTransform:
    """Return the transform of a fitted transformer, which applies to any number of columns."""
    return transformer._wavelet_transform  # noqa: SLF001
