"""Detection of one-hot calendar columns."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from skseq._data.calendar import find_calendar_columns


def encode_one_hot(values, **options):
    return pd.get_dummies(pd.Series(values), dtype=float, **options).to_numpy()


def test_only_calendar_encodings_are_detected(rng):
    hours = pd.date_range("2024-02-01", periods=24 * 70, freq="h", tz="Europe/Berlin")
    days = pd.bdate_range("2020", periods=len(hours) + 50).delete(
        rng.choice(1600, 50, replace=False)
    )
    promotion = rng.random(len(hours)) < 0.1
    calendar_blocks = [
        encode_one_hot(hours.hour),
        encode_one_hot(hours.day_of_week, drop_first=True),
        encode_one_hot(days.day_of_week),
        encode_one_hot(days.month),
        3 * encode_one_hot(days.quarter) - 1,
    ]
    non_calendar_blocks = [
        encode_one_hot(rng.choice(3, len(hours), p=[0.8, 0.15, 0.05])),
        encode_one_hot(np.cumsum(rng.random(len(hours)) < 0.1) % 4),
        np.column_stack([np.roll(promotion, lag) for lag in range(4)]),
        rng.integers(0, 2, (len(hours), 5)),
        np.ones((len(hours), 4)),
    ]
    for calendar in calendar_blocks:
        for non_calendar in non_calendar_blocks:
            values = np.hstack([calendar, non_calendar])
            expected = np.arange(values.shape[1]) < calendar.shape[1]
            assert_array_equal(find_calendar_columns(values, np.array([0, len(values)])), expected)


def test_lagged_effect_of_binary_column_is_learned_beside_calendar_columns(
    make_default_regressor, rng
):
    X = np.column_stack([rng.integers(0, 2, (900, 5)), np.eye(7)[np.arange(900) % 7]])
    y = np.roll(X[:, 0], 5) + 0.01 * rng.normal(size=900)
    assert make_default_regressor(max_iter=3).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.95
