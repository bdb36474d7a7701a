"""Saved forecasters whose networks are active, and their expected outputs."""

import copy
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

import skseq

from ..series import make_nonlinear_ar_series

ROW_COUNT = 480
N_STEPS = 6
OPTIONS = {
    "n_neurons": 3,
    "n_members": 2,
    "max_iter": 4,
    "early_stopping": False,
    "random_state": 0,
}
INDEXES = {
    "time_zone": {"freq": "h", "tz": "Europe/Berlin"},
    "dateutil_zone": {"freq": "D", "tz": "dateutil/Europe/Berlin"},
    "business_days": {"freq": "B"},
    "business_hours": {"freq": "bh"},
    "mid_month": {"freq": pd.DateOffset(months=1)},
}
NAMES = [
    "supervised",
    "supervised_multiscale",
    "outliers",
    "quantization",
    "idwt",
    "period_index",
    "partial_fit",
    "search",
    "dwt_pipeline",
    *INDEXES,
]


def make_values():
    return make_nonlinear_ar_series(ROW_COUNT + 20)


def make_arguments(name, values):
    """Return ``(X,)`` or ``(X, y)``, the arguments of ``fit`` for the model ``name``."""
    if name.startswith("supervised"):
        return (3 - 2 * values[:-1, None], values[1:])
    if name == "idwt":
        return (values, np.sin(3 * values))
    if name == "outliers":
        return (np.where(np.arange(len(values)) == len(values) - 3, 1e6, values),)
    if name == "quantization":
        return (np.resize(np.round(2 * values[:9]), len(values)),)
    if name == "period_index":
        return (pd.Series(values, pd.period_range("1980-01", periods=len(values), freq="M")),)
    if name in INDEXES:
        index = pd.date_range("2021-03-15 09:00", periods=len(values), **INDEXES[name])
        return (pd.Series(values, index),)
    return (values,)


def fit_model(name, values):
    model = skseq.SequenceReplayRegressor(input_memory=40, **OPTIONS)
    arguments = make_arguments(name, values[:ROW_COUNT])
    if name == "supervised_multiscale":
        model = skseq.RecurrentMultiscaleRegressor(level=2, activation="saturated", **OPTIONS)
    elif name == "idwt":
        direct_options = {"decomposition": "direct", "reconstruction": "idwt"}
        model = skseq.RecurrentMultiscaleRegressor(level=2, **direct_options, **OPTIONS)
    elif name == "quantization":
        model.set_params(input_memory=2, max_iter=30)
    elif name == "partial_fit":
        return model.fit(values[:440]).partial_fit(values[440:ROW_COUNT])
    elif name == "dwt_pipeline":
        model = make_pipeline(skseq.DWTTransformer("db2", 1), model.set_params(input_memory=4))
    elif name == "search":
        model = GridSearchCV(
            make_pipeline(skseq.SequenceMinMaxScaler(), model),
            {"sequencereplayregressor__K": [1, 2]},
            cv=TimeSeriesSplit(2),
            scoring=skseq.make_replay_scorer(3, warmup=20),
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"The value 1e\+06")
        return model.fit(*arguments)


def compute_outputs(name, model, values):
    """Return the outputs that a saved model must reproduce, keyed by output name."""
    arguments = make_arguments(name, values[:ROW_COUNT])
    outputs = {"predict": model.predict(arguments[0])}
    if name == "idwt":
        return outputs
    histories = {
        "forecast": values[:ROW_COUNT],
        "forecast_near_range": 2.2 * values[:ROW_COUNT],
        "forecast_far_outside_range": 100 * values[:ROW_COUNT] - 300,
        "forecast_after_spike": np.append(values[: ROW_COUNT - 1], 500.0),
    }
    for key, history in histories.items():
        outputs[key] = skseq.forecast(model, *make_arguments(name, history), n_steps=N_STEPS)
    outputs["quantiles"] = skseq.forecast_quantiles(model, *arguments, n_steps=N_STEPS)
    if name == "search":
        outputs["score"] = model.score(values)
    if isinstance(arguments[0], pd.Series):
        index = model.forecast(arguments[0][-1:], n_steps=N_STEPS).index
        outputs["timestamps"] = np.array(index.astype(str), dtype=str)
    return outputs


def continue_training(name, model, values):
    """Return a copy of a saved model after ``partial_fit`` on the rows from ROW_COUNT onward."""
    (series,) = make_arguments(name, values)
    return copy.deepcopy(model).partial_fit(series[ROW_COUNT:])
