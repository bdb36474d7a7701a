"""Min-max scaling."""

from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._fitted import set_fitted_attributes
from .._model.scaling import MinMaxScaling
from .._serialization import codec
from .._typing import Data, Floats, Ints
from .base import Lookback, SequenceTransformer


class SequenceMinMaxScaler(SequenceTransformer):
    """scikit-learn's ``MinMaxScaler``, for every container of sequences.

    One range is learned for each column, over all sequences. Gaps stay gaps, frames stay frames,
    and values outside the training range are not clipped.

    Parameters
    ----------
    feature_range : tuple of (low, high), default=(-1, 1)
        The range that the training data is mapped to.
    id_column, time_column : optional
        The key and time columns of a long frame, as in :class:`SequenceReplayRegressor`. They are
        the first columns of the output, unchanged.

    Attributes
    ----------
    data_min_, data_max_ : ndarray
        Each column's range in the training data.
    scale_, min_ : ndarray
        The transform is ``X * scale_ + min_``.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> from skseq import SequenceMinMaxScaler
    >>> SequenceMinMaxScaler().fit_transform([10.0, 20.0, float("nan"), 30.0])
    array([-1.,  0., nan,  1.])
    """

    _saved_kind = "scaler"
    _saved_fields = codec.SCALER
    _is_row_wise = True
    scale_: Floats
    min_: Floats

    def __init__(
        self,
        feature_range: tuple[float, float] = (-1, 1),
        *,
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
    ) -> None:
        self.feature_range = feature_range
        self.id_column = id_column
        self.time_column = time_column

    def _compute_fitted_attributes(self, dataset: Dataset) -> dict[str, Any]:
        try:
            low, high = map(float, self.feature_range)
        except (TypeError, ValueError):
            low = high = np.nan
        if not -np.inf < low < high < np.inf:
            raise ValueError(f"feature_range must be (low, high); got {self.feature_range!r}.")
        return _get_scaling_attributes(MinMaxScaling.from_values(dataset.values, low, high))

    def _get_lookback(self, values: Floats) -> Lookback:
        return Lookback(is_affine=True)

    def _transform_values(self, values: Floats, offsets: Ints) -> Floats:
        scaling = MinMaxScaling(self.data_min_, self.data_max_, self.scale_, self.min_)
        return scaling.transform(values)

    def inverse_transform(self, X: Data) -> Data:
        """Return scaled sequences to their original units.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            Scaled sequences.

        Returns
        -------
        array-like, frame, or a list of those
            The result, in the container type of X.
        """
        dataset = self._read_transformed(X)
        return dataset.build_output((dataset.values - self.min_) / self.scale_)


def _get_scaling_attributes(scaling: MinMaxScaling) -> dict[str, Any]:
    return dict(zip(("data_min_", "data_max_", "scale_", "min_"), scaling, strict=True))


def build_fitted_scaler(scaling: MinMaxScaling) -> SequenceMinMaxScaler:
    """Return a transformer that exposes a scaling to [-1, 1]."""
    attributes = {"n_features_in_": len(scaling.scale), "_frequency": None}
    return set_fitted_attributes(
        SequenceMinMaxScaler(), attributes | _get_scaling_attributes(scaling)
    )
