"""Fit one global model to many short sequences of unequal length."""

import numpy as np
from sklearn.model_selection import cross_val_score

from skseq import SequenceReplayRegressor, make_replay_scorer

rng = np.random.default_rng(0)


def make_spiral(n_rows):
    angles = rng.uniform(0, 2 * np.pi) + 0.3 * np.arange(n_rows)
    points = np.exp(-0.02 * np.arange(n_rows))[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    return points + 0.02 * rng.normal(size=points.shape)


sequences = [make_spiral(n_rows) for n_rows in rng.integers(25, 80, size=30)]
model = SequenceReplayRegressor(max_iter=12, random_state=0)

# Each fold consists of whole sequences.
scores = cross_val_score(model, sequences, cv=3, scoring=make_replay_scorer(10))
print("ten-step error in each fold:", -scores.round(4))

forecasts = model.fit(sequences).forecast([make_spiral(12), make_spiral(30)], n_steps=5)
print("forecast shapes:", [forecast.shape for forecast in forecasts])
