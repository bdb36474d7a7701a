"""Interpolation of critically sampled bands."""

from typing import Any, ClassVar

from .._arrays import find_longest_gap
from .._data.dataset import Dataset
from .._fitted import set_fitted_attributes
from .._model.filter_tree import BASES, check_packet_level, count_bands
from .._model.wavelets import INTERPOLATIONS, BandInterpolator, get_filter_bank
from .._parameters import LEVEL_RANGE, ParameterRules
from .._serialization import codec
from .._typing import Floats, Ints
from .base import Lookback, SequenceTransformer


class InterpolationBank(SequenceTransformer):
    """Give critically sampled bands a value in every row, from the past only.

    Parameters
    ----------
    kind : {"hold", "zero", "wavelet"}, default="hold"
        "hold" forward fills, and is zero before the first coefficient. "zero" puts zeros
        between coefficients. "wavelet" passes those through each band's synthesis filters.
    wavelet : str or pywt.Wavelet, default="haar"
        The bands' wavelet, for ``kind="wavelet"``.
    level : int or "auto", default="auto"
        The bands' level, for ``kind="wavelet"``. "auto" treats X as the bands of one column.
    basis : {"octave", "packet", "pyramid"}, default="octave"
        The bands' basis, as in :class:`DWTTransformer`, for ``kind="wavelet"``.
    id_column, time_column : optional
        The key and time columns of a long frame, as in :class:`SequenceReplayRegressor`. They are
        the first columns of the output, unchanged.

    Attributes
    ----------
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> from numpy import nan
    >>> from skseq import InterpolationBank
    >>> InterpolationBank().fit_transform([nan, 2.0, nan, 5.0])
    array([0., 2., 2., 5.])
    """

    _saved_kind = "bank"
    _saved_fields = codec.BANK
    _interpolator: BandInterpolator
    _parameter_rules: ClassVar[ParameterRules] = {
        "kind": INTERPOLATIONS,
        "level": ("auto", LEVEL_RANGE),
        "basis": BASES,
    }

    def __init__(
        self,
        kind: str = "hold",
        *,
        wavelet: Any = "haar",
        level: int | str = "auto",
        basis: str = "octave",
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
    ) -> None:
        self.kind = kind
        self.wavelet = wavelet
        self.level = level
        self.basis = basis
        self.id_column = id_column
        self.time_column = time_column

    def _compute_fitted_attributes(self, dataset: Dataset) -> dict[str, Any]:
        feature_count = dataset.values.shape[1]
        band_count = feature_count
        if self.level != "auto":
            band_count = count_bands(self.basis, int(self.level))
        filters = get_filter_bank(self.wavelet)
        interpolator = BandInterpolator(filters, band_count, self.kind, self.basis)
        if self.kind == "wavelet":
            level = interpolator.tree.level
            check_packet_level(self.basis, level)
            is_complete = level in LEVEL_RANGE and count_bands(self.basis, level) == band_count
            if feature_count % band_count or not is_complete:
                raise ValueError(
                    f"X has {feature_count} feature(s), which are not whole sets of bands for "
                    f"level={self.level!r} and basis={self.basis!r}. Set both to those of the "
                    "decomposition."
                )
        return {"_interpolator": interpolator}

    def _get_lookback(self, values: Floats) -> Lookback:
        filters, _, kind, _ = self._interpolator
        if kind == "wavelet":
            row_count = (filters.shape[1] - 1) * (2**self._interpolator.tree.level - 1)
            return Lookback(row_count, repeats_first_row=False)
        return Lookback(find_longest_gap(values) + 1 if kind == "hold" else 0)

    def _transform_values(self, values: Floats, offsets: Ints) -> Floats:
        return self._interpolator.interpolate_bands(values, offsets)


def build_fitted_bank(
    wavelet: Any, interpolator: BandInterpolator, column_count: int
) -> InterpolationBank:
    """Return a transformer that exposes an interpolator for the bands of some columns."""
    basis, level = interpolator.tree
    bank = InterpolationBank(interpolator.kind, wavelet=wavelet, level=level, basis=basis)
    attributes = {
        "n_features_in_": column_count * interpolator.band_count,
        "_frequency": None,
        "_interpolator": interpolator,
    }
    return set_fitted_attributes(bank, attributes)
