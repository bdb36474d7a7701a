"""Give a trained model its predictive distribution.

The model's own errors along the training rows give the distribution its shape. They are too small
by a factor, the *optimism*, which a model that was trained without the newest rows measures.
"""

from typing import Any

import numpy as np

from .._arrays import enumerate_segments
from .._model.distribution import OriginForecasts
from .._model.fitted_model import FittedModel
from .._model.multiscale import DirectMultiscaleModel
from .._model.state_space import StateSpaceModel
from .._typing import Flags, Floats
from . import config
from .assembly import TrainingResult
from .distribution import fit_error_distribution
from .origins import OriginSample, SeriesRows
from .settings import TrainingSettings


def _sample_origins(
    data: SeriesRows, warmup_length: int, horizon: int, rng: np.random.Generator
) -> OriginSample:
    """Return forecasts from pairs of consecutive rows, of which fewer reach each later step."""
    lengths = np.diff(data.offsets)
    starts = np.clip(lengths // 2, 1, warmup_length + config.MIN_ORIGIN)
    positions = enumerate_segments(lengths) - starts.repeat(lengths)
    pairs = np.flatnonzero((positions >= 0) & (positions % 2 == 0))
    # This order gives each series the same chance, whatever its length.
    pairs = pairs[
        np.argsort(rng.exponential(size=len(pairs)) * lengths[data.series_indices[pairs]])
    ]
    step_total = np.clip(
        config.CALIBRATION_STEPS_PER_ROW * len(positions), *config.CALIBRATION_STEP_RANGE
    )
    pairs = pairs[: step_total // config.MIN_CALIBRATION_HORIZON]
    horizons = np.minimum(step_total // np.arange(1, len(pairs) + 1), horizon)
    remaining_counts = data.offsets[1:].repeat(lengths) - np.arange(len(positions))
    step_counts = np.zeros(len(positions) + 1, np.int64)
    step_counts[pairs] = horizons
    step_counts[pairs + 1] = np.where(remaining_counts[pairs] > 1, horizons, step_counts[pairs + 1])
    origins = np.flatnonzero(step_counts)
    return OriginSample(data, origins, np.minimum(step_counts[origins], remaining_counts[origins]))


def _measure_optimism(
    errors: Floats, is_validation: Flags, is_first: Flags, is_like: bool
) -> Floats:
    """Return the (2, outputs) optimism at the first step and at all steps.

    It is the ratio, on the validation rows, of the (2, values, outputs) errors of the holdout model
    and the final one. If both were stopped early, the holdout model is merely weaker by their ratio
    on the other rows, which is divided out.
    """
    # A pair is normalized by its own sum, so that neither a large series nor an outlier dominates.
    roots = np.sqrt(np.abs(errors))
    totals = roots.sum(axis=0)
    shares = np.divide(roots, totals, np.zeros_like(roots), where=(totals > 0) & (totals < np.inf))
    ratios = []
    for is_step in (is_first, True):
        validation, training = (
            shares[:, is_part & is_step].sum(axis=1) + 1
            for is_part in (is_validation, ~is_validation)
        )
        ratios.append(validation[0] / validation[1] / (training[0] / training[1]) ** is_like)
    return np.clip(np.square(ratios), 1.0, config.MAX_OPTIMISM if is_like else np.inf)


def _compile_holdout_model(model: FittedModel, weights: Any) -> FittedModel | None:
    if isinstance(weights, StateSpaceModel):
        return FittedModel.from_weights(model.columns, model.limits, model.weights, weights)
    return weights and FittedModel.from_weights(model.columns, model.limits, weights)


def calibrate_model(
    model: FittedModel,
    result: TrainingResult,
    data: SeriesRows,
    period: int,
    settings: TrainingSettings,
) -> FittedModel:
    """Return the model with a distribution, unless it cannot forecast.

    ``data`` holds the training rows as the model reads them, and ``period`` is their shortest one.
    """
    if isinstance(model.weights, DirectMultiscaleModel):
        return model
    rng = np.random.default_rng(settings.seed)
    data = data.sample_series(rng, config.MAX_CALIBRATION_VALUES)
    max_length = int(np.diff(data.offsets).max())
    state_space = model.selected_state_space
    warmup_length = model.warmup_length
    is_validation = np.arange(len(data.rows)) >= (1 - config.VALIDATION_FRACTION) * len(data.rows)
    if state_space is not None:
        is_validation = data.is_validation
    horizon = max(max_length // 3, min(max_length // 2, 2 * config.MIN_CALIBRATION_HORIZON), 2)
    horizon = min(horizon, config.MAX_CALIBRATION_HORIZON if len(model.columns.replayed) else 2)
    sample = _sample_origins(data, warmup_length, horizon, rng)
    values = sample.run_program(model.program)
    optimism: Floats = np.ones((2, model.columns.output_count))
    source = model
    is_like = settings.early_stopping or state_space is not None
    # A holdout model that saw almost no change, as before a product launch, measures nothing.
    change_count = (np.abs(np.diff(data.targets[~is_validation], axis=0)) > 0).any(axis=1).sum()
    holdout = _compile_holdout_model(model, result.holdout_model)
    if holdout is not None and change_count >= config.MIN_TARGET_COUNT:
        actual = data.rows[sample.rows[:, None], data.mapping.target_columns]
        holdout_values = sample.run_program(holdout.program)
        errors = np.array([actual - holdout_values, actual - values])
        optimism = _measure_optimism(errors, is_validation[sample.rows], sample.steps == 0, is_like)
        if not is_like:  # the model may have memorized its rows, so its errors there show nothing
            source, values = holdout, holdout_values
    distribution = fit_error_distribution(
        source.build_histories(data.rows, data.offsets),
        OriginForecasts.from_inner_origins(data.offsets, sample.origins, values, sample.offsets),
        data.row_weights,
        period if 2 * period <= max_length else 1,
        warmup_length,
    )
    if source is not model:
        min_errors = distribution.out_of_sample_errors * (1 - 1 / optimism[0])
        return model._replace(
            distribution=distribution._replace(optimism=optimism[0], min_errors=min_errors)
        )
    if state_space is not None and len(data.offsets) > 2:  # then no size of error is typical
        distribution = distribution._replace(out_of_sample_errors=np.inf * optimism[0])
    return model._replace(distribution=distribution.apply_optimism(optimism))
