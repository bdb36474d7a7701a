"""Convert the predicted columns, and their lower bounds, between raw and transformed units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.outliers import mask_negative_codes
from .._model.fitted_model import TargetLimits
from .._typing import Flags, Floats, Ints
from .inversion import Inverter
from .steps import read_columns

_ZERO_TOLERANCE = 1e-6  # a decoded minimum within this fraction of the range from 0 is set to 0


class UnitConversion(NamedTuple):
    """A one-to-one map between raw and transformed columns, which are on the last axis."""

    encode_values: Callable[[Floats], Floats]  # from raw to transformed units
    decode_values: Callable[[Floats], Floats]  # the inverse
    permutation: Flags | None = None  # (raw, transformed) matrix; None if the order is unchanged

    @classmethod
    def from_inverter(cls, inverter: Inverter, permutation: Flags) -> "UnitConversion":
        """Return the conversion by row-wise steps that are one to one."""

        def encode_values(values: Floats) -> Floats:
            rows = values.reshape(-1, values.shape[-1])
            is_missing = np.isnan(rows)
            rows = np.where(is_missing, inverter.get_quantiles(0.5), rows)
            encoded = read_columns(inverter.evaluate_rows(rows), inverter.features)
            return np.where(is_missing @ permutation, np.nan, encoded).reshape(values.shape)

        return cls(encode_values, inverter.invert_rows, permutation)

    def find_raw_minimum(self, limits: TargetLimits) -> Floats:
        """Return the training minimum of each raw column, with rounding error about 0 removed."""
        extremes = self.decode_values(np.array([limits.minimum, limits.maximum]))
        minimum = extremes.min(axis=0)
        return np.where(np.abs(minimum) <= _ZERO_TOLERANCE * np.ptp(extremes, axis=0), 0.0, minimum)

    def encode_lower_bounds(self, lower_bounds: Floats, positive_values: Floats) -> Floats:
        """Convert (..., columns) lower bounds, each 0 or minus infinity, to transformed units.

        A bound is dropped if 0 is outside the domain of the map, as for a log, or if the map is
        not increasing from there to ``positive_values``, of shape (columns,).
        """
        is_bounded = lower_bounds == 0
        if not is_bounded.any():
            return lower_bounds
        try:
            with np.errstate(all="ignore"):
                zero, positive = self.encode_values(
                    np.array([0 * positive_values, positive_values])
                )
        except ValueError:
            return np.full_like(lower_bounds, -np.inf)
        if self.permutation is not None:
            is_bounded = is_bounded @ self.permutation
        return np.where(is_bounded & (zero < positive), zero, -np.inf)


IDENTITY = UnitConversion(np.positive, np.positive)


def find_lower_bounds(
    limits: TargetLimits, training_minimum: Floats, values: Floats, origins: Ints
) -> Floats:
    """Return the (origins, columns) lower bounds, given the values before each origin.

    ``training_minimum`` has shape (columns,) and ``values`` (grid rows, columns), in raw units.
    """
    minimum = np.tile(training_minimum, (len(origins), 1))
    if (training_minimum >= 0).any() and (values[: origins[-1]] < 0).any():
        running_minimum = np.fmin.accumulate(mask_negative_codes(values[: origins[-1]]), axis=0)
        minimum = np.fmin(minimum, np.vstack([training_minimum, running_minimum])[origins])
    return limits.get_lower_bounds(minimum)


def get_positive_values(values: Floats) -> Floats:
    """Return a positive value of each column of (rows, columns), within its range if possible."""
    maximum = np.fmax.reduce(values, initial=-np.inf)
    return np.where(maximum > 0, maximum, 1.0)
