"""Impute the gaps in X, by one-step predictions or by smoothing."""

import numpy as np

from .._arrays import forward_fill
from .._threads import limit_blas_threads
from .._typing import Floats, Ints
from .columns import ColumnRoles
from .limits import TargetLimits
from .program import BOUND_TOLERANCE, Program
from .smoothing import Smoother

_TYPICAL_ERROR_QUANTILE = 0.9


def _predict_replayed(
    program: Program, columns: ColumnRoles, rows: Floats, offsets: Ints
) -> Floats:
    """Return the (rows, replayed) one-step predictions of the replayed columns."""
    predicted = columns.convert_to_inputs(program.predict(rows, offsets))
    if columns.is_supervised:
        predicted = np.roll(predicted, 1, axis=0)
        predicted[offsets[:-1]] = columns.mapping.center[columns.replayed]
    return predicted


def _smooth_gaps(
    program: Program, columns: ColumnRoles, limits: TargetLimits, rows: Floats, offsets: Ints
) -> Floats:
    """Return the (rows, replayed) columns with their gaps filled from both sides.

    Each series is treated on its own, so its result does not depend on the others.
    """
    replayed = columns.replayed
    outputs = columns.replayed_outputs
    mapping = columns.mapping
    scale = mapping.scale[replayed]
    spans = ((limits.maximum - limits.minimum) / mapping.scale[mapping.target_columns])[outputs]
    output_bounds = program.get_lower_bounds()
    input_bounds = columns.convert_to_inputs(np.nan_to_num(output_bounds, neginf=0))
    has_bound = (scale > 0) & np.isfinite(output_bounds[outputs])
    smoother = Smoother(program, columns)

    def smooth_series(series: Floats, predicted: Floats) -> Floats:
        # An observation that the model rejects is a gap too, unless such errors are typical here.
        errors = np.abs((series[:, replayed] - predicted) / scale)
        if (errors / limits.innovation_limit > spans).any():
            typical_errors = np.quantile(np.nan_to_num(errors), _TYPICAL_ERROR_QUANTILE, axis=0)
            is_outlier = errors / limits.innovation_limit > np.maximum(spans, typical_errors)
            series = series.copy()
            series[:, replayed] = np.where(is_outlier, np.nan, series[:, replayed])
        minimum = np.fmin.reduce(series[:, replayed])
        is_bound_disabled = minimum < input_bounds - BOUND_TOLERANCE * scale
        is_bound_disabled &= limits.non_negative is not True
        lower_bounds = np.where(has_bound & ~is_bound_disabled, input_bounds, -np.inf)
        return np.maximum(smoother.smooth_series(series, predicted), lower_bounds)

    predictions = np.split(_predict_replayed(program, columns, rows, offsets), offsets[1:-1])
    with limit_blas_threads():
        return np.concatenate(list(map(smooth_series, np.split(rows, offsets[1:-1]), predictions)))


def impute_gaps(
    program: Program,
    columns: ColumnRoles,
    limits: TargetLimits,
    rows: Floats,
    offsets: Ints,
    smooth: bool,
) -> Floats:
    """Return X with predictions in the replayed columns' gaps, and the others forward filled."""
    replayed = columns.replayed
    width = columns.feature_count
    if smooth and len(replayed):
        rows = rows.copy()
        rows[:, replayed] = _smooth_gaps(program, columns, limits, rows, offsets)
    filled = forward_fill(rows[:, :width], offsets)
    filled = np.where(np.isnan(filled), columns.mapping.center[:width], filled)
    predicted = _predict_replayed(program, columns, rows, offsets)
    filled[:, replayed] = np.where(np.isnan(rows[:, replayed]), predicted, rows[:, replayed])
    return filled
