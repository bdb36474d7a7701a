"""Checks on parameters, and the limits on size."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._typing import Floats

Seed: TypeAlias = int | np.random.RandomState | None
# For each parameter, the constants and ranges that it accepts.
ParameterRules: TypeAlias = Mapping[str, tuple[Any, ...]]

MAX_VALUES = 10**8  # in one result
MAX_STEPS = 10**7
MAX_COLUMNS = 2000
MAX_NEURONS = 1024
MAX_MEMBERS = 256
MAX_K = 2048
MAX_LAG_ORDER = 4096
MAX_PERIOD = 2**14
MAX_PERIOD_COUNT = 4
MAX_LEVELS = 16
MAX_PACKET_LEVEL = 8  # a wavelet packet has 2 ** level bands
MAX_BAND_LAGS = 64
MAX_TAPS = 16_384  # inputs of the multiscale reconstruction
MAX_LM_WEIGHTS = 8000
MAX_PUBLISHED_NEURONS = 64  # those solvers have a linear system with n_neurons ** 2 unknowns


class Range(NamedTuple):
    """The numbers of some type between two limits."""

    kind: Any
    low: float
    high: float
    is_closed: bool = True

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, self.kind):
            return False
        return self.low <= value <= self.high if self.is_closed else self.low < value < self.high

    def __repr__(self) -> str:
        noun = "an integer" if self.kind is Integral else "a number"
        if not self.is_closed:
            return f"{noun} strictly between {self.low:,} and {self.high:,}"
        if self.high == np.inf:
            return f"{noun} of at least {self.low:,}"
        return f"{noun} from {self.low:,} to the limit of {self.high:,}"


COUNT = Range(Integral, 1, np.inf)
NON_NEGATIVE = Range(Real, 0, 10**12)
PROBABILITY = Range(Real, 0, 1, is_closed=False)
STEPS = Range(Integral, 1, MAX_STEPS)
JOBS = (None, COUNT, Range(Integral, -1024, -1))
FLAG = (True, False)
LEVEL_RANGE = Range(Integral, 1, MAX_LEVELS)


def check_parameter(name: str, value: Any, *allowed: Any) -> None:
    """Raise unless a value is one of some constants or lies in one of some ranges."""
    is_scalar = value is None or isinstance(value, str | bool | np.bool_ | Real)
    for option in allowed:
        if value in option if isinstance(option, Range) else is_scalar and value == option:
            return
    raise ValueError(f"{name} must be {' or '.join(map(repr, allowed))}; got {value!r}.")


def check_parameters(estimator: Any, rules: ParameterRules) -> None:
    """Check an estimator's parameters against its rules."""
    for name, allowed in rules.items():
        check_parameter(name, getattr(estimator, name), *allowed)


def read_quantile_levels(quantiles: Any) -> Floats:
    """Return the parameter ``quantiles`` as an array, in the caller's order."""
    levels = np.atleast_1d(np.asarray(quantiles, dtype=object)).tolist()
    for level in levels:
        check_parameter("Each of quantiles", level, PROBABILITY)
    if not levels or len(set(levels)) < len(levels):
        raise ValueError(f"quantiles must be one or more distinct levels; got {quantiles!r}.")
    return np.array(levels, dtype=np.float64)


def read_interval_levels(name: str, coverage: Any) -> Floats:
    """Return the two quantile levels of the central interval with this coverage."""
    check_parameter(name, coverage, PROBABILITY)
    return np.array([1 - coverage, 1 + coverage], float) / 2


def draw_seed(random_state: Any) -> int:
    """Return a seed, without touching NumPy's global generator."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if not isinstance(random_state, np.random.Generator):
        check_parameter("random_state", random_state, None, Range(Integral, 0, 2**63))
    return int(np.random.default_rng(random_state).integers(2**63))
