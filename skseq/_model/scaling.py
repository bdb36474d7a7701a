"""Min-max scaling of plain arrays."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import MinMaxScaler

from .._typing import Floats


class MinMaxScaling(NamedTuple):
    """The map ``values * scale + offset``. Each field has one value for each column."""

    data_min: Floats
    data_max: Floats
    scale: Floats
    offset: Floats

    @classmethod
    def from_values(cls, values: Floats, low: float = -1.0, high: float = 1.0) -> "MinMaxScaling":
        """Map the range of each column of (rows, columns) values to ``low`` and ``high``."""
        extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        # scikit-learn treats a range below 2e-15 as constant, whatever the units.
        span = extremes[1] - extremes[0]
        unit = np.where((span > 0) & (span < 1e-12), span, 1.0)
        scaler = MinMaxScaler((low, high)).fit(extremes / unit)
        return cls(extremes[0], extremes[1], scaler.scale_ / unit, scaler.min_)

    def transform(self, values: Floats) -> Floats:
        """Scale (rows, columns) values."""
        scaled = values * self.scale
        scaled += self.offset
        return scaled
