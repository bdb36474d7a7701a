"""The naive and seasonal naive forecasts, as ARX models."""

import numpy as np

from .._arrays import convert_lengths_to_offsets, forward_fill
from .._model.arx import ARXModel
from .._model.training_data import TrainingData
from .._typing import Flags

_MAX_COMPARED_VALUES = 2**13  # limits the cost of finding a period


def build_naive_model(data: TrainingData, period: int, linear: ARXModel) -> ARXModel:
    """Return the model that repeats the value ``period`` rows back, or else is ``linear``."""
    lags = np.where(data.feedback_output_indices >= 0, period, np.minimum(linear.lags, period))
    is_shorter = linear.orders < period
    coef = linear.resize_lags(lags).coef[is_shorter]
    repetition = np.zeros_like(coef[:1])
    oldest = convert_lengths_to_offsets(lags)[data.replayed] + period - 1
    repetition[0, data.replayed_outputs, oldest] = 1.0
    return ARXModel(
        lags,
        orders=np.append(linear.orders[is_shorter], period),
        coef=np.concatenate([coef, repetition]),
        intercept=np.vstack([linear.intercept[is_shorter], np.zeros(data.output_count)]),
    )


def find_period(data: TrainingData, is_fitted: Flags, max_period: int) -> int | None:
    """Return the lag, at a local minimum, whose squared differences in the marked rows are least.

    There is none if the differences only grow with the lag.
    """
    inputs = forward_fill(data.inputs[:, data.replayed], data.sequence_offsets)
    rows = np.flatnonzero(is_fitted & data.has_target)
    rows = rows[:: len(rows) * inputs.shape[1] // _MAX_COMPARED_VALUES + 1]
    lags = np.arange(max_period)
    differences = inputs[rows[:, None] - lags] - data.targets[rows][:, None, data.replayed_outputs]
    is_known = ~np.isnan(differences) & (lags < data.history_lengths[rows, None])[..., None]
    counts = is_known.sum(axis=(0, 2))
    errors = (differences**2).sum(axis=(0, 2), where=is_known)[counts > 0] / counts[counts > 0]
    descents = np.flatnonzero(np.diff(errors) < 0) + 1
    return int(descents[errors[descents].argmin()]) + 1 if len(descents) else None
