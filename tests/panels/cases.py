"""Small long frames, and conversions between their layouts."""

import numpy as np
import pandas as pd
import polars as pl

from skseq import SequenceReplayRegressor

SMALL_OPTIONS = {
    "n_members": 1,
    "max_iter": 2,
    "n_neurons": 4,
    "early_stopping": False,
    "input_memory": 4,
    "K": 1,
    "random_state": 0,
}
KEYS = {"id_column": "store", "time_column": "day"}
LAYOUTS = ["index", "pandas", "polars"]
DAYS = pd.date_range("2024-01-01", periods=50, name="day")
# The steps of DAYS in each series: "b" starts late and lacks a timestamp, and "c" ends early.
STEPS = {"a": np.arange(40), "b": np.delete(np.arange(12, 40), 9), "c": np.arange(3, 33)}


def make_regressor(layout="index", regressor_class=SequenceReplayRegressor, **options):
    return regressor_class(**SMALL_OPTIONS | get_key_options(layout) | options)


def get_key_options(layout):
    return {} if layout == "index" else KEYS


def make_sales(steps=STEPS, seed=0):
    """Return interleaved rows with a target, a covariate and a static attribute."""
    rng = np.random.default_rng(seed)
    parts = []
    for number, (store, rows) in enumerate(steps.items(), 1):
        price = rng.uniform(1, 2, len(rows))
        units = 10 + number + 3 * np.sin(rows) - 2 * price + 0.3 * rng.normal(size=len(rows))
        columns = {"units": units, "price": price, "area": 10.0 * number}
        parts.append(pd.DataFrame({"store": store, "day": DAYS[rows], **columns}))
    return pd.concat(parts).sort_values("day", kind="stable", ignore_index=True)


def make_exog(stores="abcd"):
    """Return the price on every day, in shuffled rows."""
    frame = make_sales(dict.fromkeys(stores, np.arange(len(DAYS))), seed=1)
    return frame[["store", "day", "price"]].sample(frac=1, random_state=0)


def convert_layout(frame, layout):
    if layout == "index":
        return frame.set_index(["store", "day"])
    return pl.from_pandas(frame) if layout == "polars" else frame


def convert_to_columns(result):
    if isinstance(result, pl.DataFrame):
        return result.to_pandas()
    return result.reset_index(drop=result.index.nlevels == 1)


def split_by_store(frame):
    """Return each series as a frame with a time index, in the order of their first rows."""
    groups = frame.groupby("store", sort=False)
    return {store: part.drop(columns="store").set_index("day") for store, part in groups}


def assert_same_series(result, expected):
    """Compare a long frame with a dict of frames that have a time index."""
    actual = split_by_store(convert_to_columns(result))
    assert list(actual) == list(expected)
    for store, frame in expected.items():
        pd.testing.assert_frame_equal(actual[store], frame, check_freq=False, rtol=1e-6)
