"""Parameter validation and size limits of all estimators."""

import numpy as np
import pytest

from skseq import (
    DWTTransformer,
    InterpolationBank,
    RecurrentMultiscaleRegressor,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
    backtest,
    forecast_interval,
)

from .series import make_nonlinear_ar_series

INVALID_PARAMETERS = {
    "n_neurons": [0, 2.5, True, 100_000],
    "K": [0, "3", 10**9],
    "solver": ["adam"],
    "activation": ["relu", np.tanh],
    "input_memory": [0, 10**9],
    "replayed": ["flow", 3, [0, 0], 0.5, []],
    "alpha": [-1, np.nan],
    "learning_rate": [0, 5],
    "n_members": [0, 10**6],
    "early_stopping": ["yes"],
    "max_iter": [0],
    "tol": [-1],
    "season_length": [0, 2.5, "daily", None, [12, 0], [2, 3, 5, 7, 11], 10**6],
    "calendar": ["yes", True],
    "non_negative": ["yes", 2],
    "outliers": ["drop", True],
    "id_column": [0, "store"],
    "time_column": [0, "day"],
    "n_jobs": [0],
    "random_state": [-1, "a"],
    "verbose": ["loud"],
    "wavelet": ["morl", "nope", 3, ""],
    "level": [0, 99],
    "basis": ["other", None],
    "decomposition": ["other"],
    "reconstruction": ["other", "idwt"],
    "interpolation": ["cubic"],
    "n_hidden": [0],
    "kind": ["cubic"],
    "feature_range": [(1, 1), 3, (0, np.inf)],
}
ESTIMATOR_CLASSES = [
    SequenceReplayRegressor,
    RecurrentMultiscaleRegressor,
    SequenceMinMaxScaler,
    DWTTransformer,
    InterpolationBank,
]


@pytest.mark.parametrize("estimator_class", ESTIMATOR_CLASSES)
def test_invalid_parameter_raises_with_its_name(estimator_class):
    for name in estimator_class().get_params():
        for value in INVALID_PARAMETERS[name]:
            with pytest.raises(ValueError, match=name):
                estimator_class(**{name: value}).fit(make_nonlinear_ar_series(50))


def test_excessive_size_raises_with_parameter_and_limit(make_small_regressor):
    series = make_nonlinear_ar_series(100)
    with pytest.raises(ValueError, match=r"n_neurons.*limit of 1,024"):
        make_small_regressor(n_neurons=100_000).fit(series)
    with pytest.raises(ValueError, match=r"limit of 8,000 weights.*n_neurons=500"):
        make_small_regressor(n_neurons=500, solver="lm").fit(series)
    with pytest.raises(ValueError, match=r"n_neurons.*limit of 64"):
        SequenceReplayRegressor(500, solver="basic").fit(series)
    with pytest.raises(ValueError, match="limit is 2000"):
        make_small_regressor().fit(np.ones((3, 50_000)))
    model = make_small_regressor().fit(series)
    for call in (
        lambda n_steps: model.forecast(series, n_steps=n_steps),
        lambda n_steps: model.stream(series).forecast(n_steps=n_steps),
        lambda n_steps: backtest(model, series, n_steps=n_steps, start=50),
        lambda n_steps: forecast_interval(model, series, n_steps=n_steps),
    ):
        with pytest.raises(ValueError, match=r"n_steps.*limit"):
            call(10**12)
