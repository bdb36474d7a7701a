"""Memorization of training sequences with ``early_stopping=False``."""

import numpy as np
from numpy.testing import assert_allclose

from skseq import SequenceReplayRegressor


def test_sequences_are_memorized_without_early_stopping(rng):
    sequences = [rng.integers(60, 72, 30).astype(float) for _ in range(2)]
    model = SequenceReplayRegressor(
        16, input_memory=6, early_stopping=False, n_members=1, random_state=0
    )
    forecasts = model.fit(sequences).forecast([sequence[:14] for sequence in sequences], n_steps=16)
    assert_allclose(np.round(forecasts), [sequence[14:] for sequence in sequences])


def test_sequence_is_memorized_with_default_replay_length():
    notes = np.random.default_rng(1).integers(60, 72, 40).astype(float)
    model = SequenceReplayRegressor(early_stopping=False, n_members=1, random_state=0).fit(notes)
    assert_allclose(np.round(model.forecast(notes[:10], n_steps=30)), notes[10:])


def test_memorized_sequence_is_recalled_from_noisy_context(rng):
    sequence = rng.integers(60, 72, 50).astype(float)
    model = SequenceReplayRegressor(
        32, K=1, input_memory=10, early_stopping=False, n_members=1, max_iter=50, random_state=0
    )
    windows = np.lib.stride_tricks.sliding_window_view(sequence, 20)
    context_windows = windows[:, :10] + 0.2 * rng.normal(size=(len(windows), 10))
    forecasts = model.fit(sequence).forecast(list(context_windows), n_steps=10)
    assert np.mean(np.round(forecasts) == windows[:, 10:]) > 0.95
