"""A saved state-space model with both networks and a calendar, which format 2 introduced."""

import numpy as np
import pandas as pd

import skseq


def make_long_frame():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([range(8), pd.date_range("2024", periods=90)])
    price = rng.uniform(1, 2, len(index))
    noise = rng.normal(size=len(index))
    is_weekend = index.get_level_values(1).day_of_week >= 5
    units = (2 + is_weekend + 0.2 * (noise - np.roll(noise, 2))) / price
    return pd.DataFrame({"units": units * 5.0 ** index.codes[0], "price": price}, index)


def fit_model(frame):
    options = {"K": 2, "input_memory": 2, "n_members": 2, "season_length": [3], "random_state": 0}
    return skseq.SequenceReplayRegressor(3, replayed="units", **options).fit(frame)
