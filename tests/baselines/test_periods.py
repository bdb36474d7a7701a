"""The search for seasonal periods."""

import numpy as np
import pytest

from skseq._baselines.periods import find_periods
from skseq._training import config


def search_periods(series, natural_periods=(), base_period=None):
    series = np.atleast_2d(series)
    offsets = series.shape[1] * np.arange(len(series) + 1)
    return find_periods(
        series.reshape(-1, 1), offsets, natural_periods, base_period, config.PERIODS
    )


@pytest.mark.parametrize(("period", "cycle_count"), [(4, 6), (12, 3), (5, 10), (31, 5), (288, 3)])
def test_period_is_found_beside_random_walk_and_gaps(rng, period, cycle_count):
    count = period * cycle_count
    series = np.resize(10 * rng.normal(size=period), count) + rng.normal(size=count).cumsum()
    series[7::53] = np.nan
    assert search_periods(series) == [period]


def test_weak_period_is_found_in_many_series(rng):
    assert search_periods(
        np.tile(0.8 * rng.normal(size=(200, 9)), 4) + rng.normal(size=(200, 36))
    ) == [9]


@pytest.mark.parametrize("options", [{"natural_periods": (6, 42)}, {"base_period": 6}])
def test_longer_period_is_added_to_known_one(rng, options):
    series = np.resize(3 * rng.normal(size=6), 420) + np.resize(rng.normal(size=42), 420)
    assert search_periods(series + 0.3 * rng.normal(size=420), **options) == [6, 42]


def test_series_without_season_have_no_period(rng):
    noise = rng.normal(size=(30, 200))
    for series in (
        noise,
        noise.cumsum(axis=1),
        1.0 * (noise > 2),
        0.1 * np.arange(200),
        np.ones(9),
    ):
        assert search_periods(series) == []
    assert search_periods(noise, natural_periods=(7,)) == [7]
