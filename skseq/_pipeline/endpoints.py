"""Map quantiles and samples from the units of a model's outputs to raw units."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from .._arrays import find_differences
from .._typing import Floats, Ints
from .units import IDENTITY, UnitConversion

# The distances beyond the range of the history, in spans of it, at which an inverse is tried.
_PROBE_DISTANCES = np.append(0.0, np.geomspace(1e-3, 1e3, 61))


class MonotoneConversion(NamedTuple):
    """A conversion in which each transformed column is a monotone function of one raw column."""

    conversion: UnitConversion
    columns: Ints  # (raw columns,): the transformed column of each
    signs: Floats  # (transformed columns,): -1 where that function decreases, and otherwise 1
    extremes: Floats  # (2, transformed columns): the range of the history

    @classmethod
    def create_identity(cls, column_count: int) -> "MonotoneConversion":
        """Return the conversion that leaves values as they are."""
        return cls(IDENTITY, np.arange(column_count), np.ones(column_count), np.empty(0))

    @classmethod
    def from_conversion(
        cls, conversion: UnitConversion, values: Floats
    ) -> "MonotoneConversion | None":
        """Test a conversion within the range of raw ``values``; None if it mixes the columns."""
        low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)], nan=1.0)
        high = np.where(high > low, high, low + 1e-3 * (np.abs(low) + (low == 0)))
        encoded = conversion.encode_values(np.vstack([low, low + np.diag(high - low)]))
        is_changed = find_differences(encoded[1:], np.tile(encoded[0], (len(low), 1)))
        change_counts = np.append(is_changed.sum(axis=0), is_changed.sum(axis=1))
        if encoded.shape[1] != len(low) or change_counts.max() > 1:
            return None
        columns = np.arange(len(low))
        if conversion.permutation is not None:
            columns = conversion.permutation.argmax(axis=1)
        elif (is_changed & ~np.eye(len(low), dtype=bool)).any():
            columns = is_changed.argmax(axis=1)
        changes = ((encoded[1:] - encoded[0]) * is_changed).sum(axis=0)
        extremes = np.array([encoded.min(axis=0), encoded.max(axis=0)])
        return cls(conversion, columns, np.where(changes < 0, -1.0, 1.0), extremes)

    def encode_values(self, values: Floats) -> Floats:
        """Convert raw (rows, columns) values, of which some may be NaN."""
        return self.conversion.encode_values(values)

    def _find_limit(self, raw_column: int, side: int) -> float:
        """Return the transformed value up to which the inverse is finite and monotone.

        ``side`` is 0 for the lower limit, and 1 for the upper one.
        """
        column = self.columns[raw_column]
        direction = 2 * side - 1
        rows = np.tile(self.extremes[side], (len(_PROBE_DISTANCES), 1))
        rows[:, column] += direction * np.ptp(self.extremes[:, column]) * _PROBE_DISTANCES

        def is_invertible(count: int) -> bool:
            try:
                with np.errstate(all="ignore"):
                    decoded = self.conversion.decode_values(rows[:count])[:, raw_column]
            except ValueError:
                return False
            outward = direction * self.signs[column] * decoded
            return bool(np.isfinite(outward).all() and (np.diff(outward) >= 0).all())

        if is_invertible(len(rows)):
            return direction * np.inf
        count = bisect_left(range(2, len(rows)), True, key=lambda n: not is_invertible(n))
        return float(rows[count, column])

    def decode_values(self, values: Floats, centers: Floats, lower_bounds: Floats) -> Floats:
        """Convert (count, values, columns) to raw units, and apply the raw ``lower_bounds``.

        A value beyond the domain of the inverse is moved to its edge, but not past its forecast in
        the (values, columns) ``centers``. ``values`` may be overwritten.
        """
        if self.conversion is not IDENTITY:
            limits = np.array([-np.inf, np.inf])[:, None].repeat(len(self.columns), axis=1)
            is_outside = [
                (values < self.extremes[0]).any(axis=(0, 1)),
                (values > self.extremes[1]).any(axis=(0, 1)),
            ]
            for side, raw_column in zip(
                *np.nonzero(np.array(is_outside)[:, self.columns]), strict=True
            ):
                limits[side, self.columns[raw_column]] = self._find_limit(raw_column, side)
            values = np.clip(values, np.minimum(limits[0], centers), np.maximum(limits[1], centers))
            rows = self.conversion.decode_values(values.reshape(-1, values.shape[-1]))
            values = rows.reshape(values.shape)
        return np.maximum(values, lower_bounds, out=values if values.flags.writeable else None)
