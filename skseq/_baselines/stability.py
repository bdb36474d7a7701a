"""Keep the recursive forecasts of an ARX model from growing exponentially."""

import numpy as np

from .._arrays import enumerate_segments
from .._model.arx import ARXModel
from .._model.program_builder import ProgramBuilder
from .._model.training_data import TrainingData
from .base import BaselineConfig

_NEGLIGIBLE_RESPONSE = 1e-3


def _is_unstable(data: TrainingData, model: ARXModel, config: BaselineConfig) -> bool:
    """Compare the peak impulse response in the last quarter of a long run with the second's."""
    full_order = ARXModel(model.lags, model.orders[:1], model.coef[-1:], 0 * model.intercept[-1:])
    rows = np.full((config.impulse_response_length, data.input_count + data.output_count), np.nan)
    rows[0, data.replayed] = np.cos(data.replayed)  # unequal, so that every mode is excited
    program = ProgramBuilder(data.mapping, full_order).build_program()
    peaks = np.abs(program.predict(rows, np.array([0, len(rows)]))).reshape(4, -1).max(axis=1)
    max_peak = config.max_growth_ratio * max(peaks[1], _NEGLIGIBLE_RESPONSE)
    return not (np.isfinite(peaks).all() and peaks[3] <= max_peak)


def stabilize_model(data: TrainingData, model: ARXModel, config: BaselineConfig) -> ARXModel:
    """Shrink the roots of the model's feedback by the least damping that makes it stable."""
    if len(data.replayed) == 0:
        return model
    is_fed_back = (data.feedback_output_indices >= 0).repeat(model.lags)
    delays = (enumerate_segments(model.lags) + 1) * is_fed_back
    for rate in config.damping_rates:
        damped = model._replace(coef=model.coef * np.exp(-rate * delays))
        if not _is_unstable(data, damped, config):
            break
    return damped
