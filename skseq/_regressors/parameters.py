"""The rules for the parameters that both regressors have."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from .._kernels.algebra import ACTIVATIONS
from .._parameters import (
    COUNT,
    FLAG,
    JOBS,
    MAX_K,
    MAX_MEMBERS,
    MAX_NEURONS,
    MAX_PERIOD,
    MAX_PERIOD_COUNT,
    NON_NEGATIVE,
    ParameterRules,
    Range,
    check_parameter,
)

SOLVERS = ("auto", "lm", "lbfgs")
COMMON_RULES: ParameterRules = {
    "n_neurons": (Range(Integral, 1, MAX_NEURONS),),
    "K": ("auto", Range(Integral, 1, MAX_K)),
    "solver": SOLVERS,
    "activation": ACTIVATIONS,
    "alpha": (NON_NEGATIVE,),
    "n_members": (Range(Integral, 1, MAX_MEMBERS),),
    "early_stopping": FLAG,
    "max_iter": (COUNT,),
    "tol": (Range(Real, 0, 1),),
    "calendar": ("auto", False),
    "non_negative": ("auto", *FLAG),
    "outliers": ("auto", "keep"),
    "n_jobs": JOBS,
    "verbose": (*FLAG, COUNT),
}


def read_season_length(value: Any) -> int | tuple[int, ...] | None:
    """Validate the parameter ``season_length``; the result is None for "auto"."""
    period_range = Range(Integral, 1, MAX_PERIOD)
    if not isinstance(value, list | tuple | np.ndarray):
        check_parameter("season_length, unless it is a list,", value, "auto", period_range)
        return None if value == "auto" else int(value)
    if len(value) > MAX_PERIOD_COUNT:
        raise ValueError(
            f"season_length has {len(value)} periods; the limit is {MAX_PERIOD_COUNT}."
        )
    for period in value:
        check_parameter("Each period in season_length", period, period_range)
    return tuple(map(int, value))
