"""Subsampling of long series for network training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq import SequenceReplayRegressor
from skseq._model.training_data import TrainingData
from skseq._training.sampling import sample_training_data

from ..series import make_sine_wave


def test_subsampling_of_long_series_includes_final_rows():
    series = np.append(np.zeros(400_000), make_sine_wave(20_000, period=11))
    model = SequenceReplayRegressor(n_members=1, max_iter=1, random_state=0).fit(series)
    assert_allclose(model.forecast(series[:-11], n_steps=11), series[-11:], atol=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_subsample_includes_rare_events_sparse_labels_and_short_series(seed):
    rng = np.random.default_rng(seed)
    row_count = 10**6
    inputs = np.column_stack([np.arange(row_count) / row_count, np.zeros(row_count)])
    targets = np.column_stack([rng.normal(size=row_count), np.full(row_count, np.nan)])
    event_start, label_start, short_series_start = (
        rng.choice(np.arange(1, 99), 3, replace=False) * 10_000
    )
    inputs[event_start : event_start + 20, 1] = 200.0
    targets[label_start : label_start + 50, 1] = 1.0
    training_data = TrainingData(
        inputs,
        targets,
        np.array([0, short_series_start, short_series_start + 30, row_count]),
        np.full(2, -1),
    )
    sampled_rows = np.rint(sample_training_data(training_data, seed).inputs[:, 0] * row_count)
    assert len(sampled_rows) <= 2**17
    expected_rows = [event_start, label_start, short_series_start, row_count - 1]
    assert np.isin(expected_rows, sampled_rows).all()
