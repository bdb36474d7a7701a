"""The weights of a linear baseline."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets
from .._typing import Floats, Ints


class ARXModel(NamedTuple):
    """An autoregression with exogenous inputs, with one set of weights for each AR order.

    The weights at index i apply once the history has ``orders[i]`` rows, and read no older rows.
    Those at index 0 apply until a replayed input is observed.
    """

    lags: Ints  # (inputs,): how many values of each input are read
    orders: Ints  # (orders,), increasing from 0
    coef: Floats  # (orders, outputs, sum(lags)): input by input, newest value first
    intercept: Floats  # (orders, outputs)

    @classmethod
    def from_constant(cls, value: float, input_count: int, output_count: int) -> "ARXModel":
        """Return a model that always predicts ``value``."""
        return cls(
            lags=np.ones(input_count, dtype=np.int64),
            orders=np.zeros(1, dtype=np.int64),
            coef=np.zeros((1, output_count, input_count)),
            intercept=np.full((1, output_count), value),
        )

    @property
    def lag_order(self) -> int:
        """The number of rows that the model reads."""
        return int(self.lags.max())

    def resize_lags(self, lags: Ints) -> "ARXModel":
        """Return a model that reads ``lags``: further weights are zero, or else are cut off."""
        counts = np.minimum(self.lags, lags)
        source, destination = (
            concatenate_ranges(convert_lengths_to_offsets(sizes)[:-1], counts)
            for sizes in (self.lags, lags)
        )
        coef = np.zeros((*self.intercept.shape, lags.sum()))
        coef[..., destination] = self.coef[..., source]
        return self._replace(lags=lags, coef=coef)
