"""The naive and seasonal naive baselines."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skseq._baselines.arx import FixedOrderARX
from skseq._baselines.base import BaselineFit
from skseq._baselines.naive import build_naive_model, find_period
from skseq._model.training_data import TrainingData
from skseq._training.config import BASELINE


def build_training_data(values):
    """Return data whose first column is exogenous, and whose others are replayed."""
    feedback_outputs = np.arange(values.shape[1]) - 1
    offsets = np.array([0, len(values) - 1])
    return TrainingData(values[:-1], values[1:, 1:], offsets, feedback_outputs)


@pytest.mark.parametrize("period", [1, 2, 7])
def test_naive_model_repeats_value_one_period_back(rng, period):
    values = rng.normal(size=(30, 3))
    data = build_training_data(values)
    linear = FixedOrderARX(4, BASELINE).fit(data)
    model = build_naive_model(data, period, linear.model)
    predictions = BaselineFit.from_model(model, data).predictions
    assert_allclose(predictions[period - 1 :], values[:-period, 1:])
    assert_allclose(predictions[: period - 1], linear.predictions[: period - 1])


@pytest.mark.parametrize("period", [2, 12, 25])
def test_period_is_found_despite_trend_and_gaps(rng, period):
    values = np.tile(rng.normal(size=(period, 2)), (200 // period, 1))
    values += 0.02 * np.arange(len(values))[:, None]
    values[50:53, 1] = np.nan
    data = build_training_data(values)
    assert find_period(data, data.has_target, 60) == period


def test_linear_trend_has_no_period():
    data = build_training_data(np.arange(200.0).reshape(-1, 2))
    assert find_period(data, data.has_target, 40) is None
