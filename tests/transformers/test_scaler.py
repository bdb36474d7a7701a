"""``SequenceMinMaxScaler`` against scikit-learn's ``MinMaxScaler``."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.preprocessing import MinMaxScaler

from skseq import SequenceMinMaxScaler


def test_scaler_matches_min_max_scaler_on_concatenated_sequences(rng):
    sequences = [rng.normal(size=(length, 2)) for length in (5, 9)]
    sequences[0][1, 0] = np.nan
    scaler = SequenceMinMaxScaler((0, 5))
    reference = MinMaxScaler((0, 5)).fit(np.vstack(sequences))
    scaled = scaler.fit_transform(sequences)
    assert_allclose(scaled[0], reference.transform(sequences[0]))
    assert_allclose(scaler.inverse_transform(scaled)[1], sequences[1])
