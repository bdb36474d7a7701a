"""Saved multiscale regressors that selected each candidate that format 2 introduced."""

import numpy as np

import skseq

from ..storage_systems import make_battery


def make_tables():
    """Map the start of each candidate's name to rows with a replayed column and a driver."""
    inputs, grid = make_battery(700, 1)
    rng = np.random.default_rng(0)
    x = rng.normal(size=700)
    logistic = np.full(300, 0.3)
    for t in range(1, len(logistic)):
        logistic[t] = 3.9 * logistic[t - 1] * (1 - logistic[t - 1])
    return {
        "storage": np.column_stack([grid, inputs]),
        "long lags": np.column_stack([x * np.roll(x, 90) + 0.1 * rng.normal(size=700), x]),
        "feed-forward": logistic[:, None],
    }


def fit_model(table):
    options = {"K": 2, "n_members": 2, "max_iter": 16, "random_state": 0}
    return skseq.RecurrentMultiscaleRegressor(2, replayed=[0], **options).fit(table)
