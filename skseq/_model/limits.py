"""The range of the training targets, and the limits on outputs and observations that follow."""

from typing import NamedTuple

import numpy as np

from .._typing import Flags, Floats


class TargetLimits(NamedTuple):
    """Each array has one value for each output, in the units of the targets."""

    minimum: Floats
    maximum: Floats
    non_negative: bool | str  # the parameter, as it was at the fit
    has_zero_mass: Flags  # whether 0 is a frequent value, as it is for counts
    innovation_limit: float  # in spans of the range; infinite if no observation is screened

    @classmethod
    def create_unlimited(cls, output_count: int) -> "TargetLimits":
        """Return limits that have no effect."""
        infinity = np.full(output_count, np.inf)
        return cls(-infinity, infinity, False, np.zeros(output_count, dtype=bool), np.inf)

    def extend_range(self, targets: Floats) -> "TargetLimits":
        """Include more (rows, outputs) training targets."""
        values = np.vstack([self.minimum, self.maximum, targets])
        return self._replace(minimum=np.fmin.reduce(values), maximum=np.fmax.reduce(values))

    def get_lower_bounds(self, minimum: Floats) -> Floats:
        """Return 0 or minus infinity, for columns with this ``minimum`` in the caller's units."""
        is_bounded = minimum >= 0 if self.non_negative == "auto" else self.non_negative
        return np.where(is_bounded, np.zeros_like(minimum), -np.inf)
