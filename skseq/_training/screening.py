"""Estimate what networks could gain over a linear baseline, at a fraction of their training cost.

This is the neural network test for neglected nonlinearity (Lee, White and Granger 1993), with
cross-validation instead of a test statistic, because real errors are seldom homoscedastic.
"""

import numpy as np

from .._arrays import enumerate_segments
from .._baselines.base import BaselineFit
from .._model.training_data import TrainingData, build_lag_matrix
from .._typing import Floats, Ints
from . import config

_FOLD_COUNT = 4
_MAX_TAP_COUNT = 128  # lags times inputs; limits the cost
_WHITENING_RIDGE = 1e-3  # of the variance of a standardized input


def _limit_lag_order(data: TrainingData, lag_order: int) -> int:
    max_order = max(_MAX_TAP_COUNT // data.input_count, 1)
    return data.limit_lag_order(min(lag_order, max_order), config.MAX_WARMUP_FRACTION)


def _compute_random_features(
    data: TrainingData, baseline: BaselineFit, rows: Ints, rng: np.random.Generator
) -> Floats:
    """Return (rows, units) random tanh units of the recent inputs, without their linear part."""
    lag_order = _limit_lag_order(data, config.SCREENING_LAG_ORDER)
    lags = np.where(data.is_calendar, 1, lag_order)
    predictions = baseline.predictions[rows]
    taps = np.hstack([build_lag_matrix(baseline.inputs, rows, lags), predictions])
    taps -= taps.mean(axis=0)
    delays = np.append(enumerate_segments(lags), np.zeros(data.output_count))
    time_constants = lag_order ** np.linspace(0, 1, config.SCREENING_UNIT_COUNT)
    envelopes = np.exp(-delays[:, None] / time_constants)
    preactivations = taps @ (rng.standard_normal(envelopes.shape) * envelopes)
    preactivations /= preactivations.std(axis=0) + 1e-12
    units = np.tanh(preactivations + rng.standard_normal(len(time_constants)))
    units -= units.mean(axis=0)
    gram = taps.T @ taps + _WHITENING_RIDGE * len(rows) * np.eye(len(delays))
    return units - taps @ np.linalg.solve(gram, taps.T @ units)


def _cross_validate_ridge(features: Floats, targets: Floats) -> Floats:
    """Return, for each target, the least held-out squared error over the ridge penalties."""
    gram = features.T @ features
    products = features.T @ targets
    penalties = len(features) * np.array(config.SCREENING_PENALTIES)[:, None, None]
    ridges = penalties * np.eye(len(gram))
    errors = np.zeros((len(penalties), targets.shape[1]))
    for inputs, actual in zip(
        np.array_split(features, _FOLD_COUNT), np.array_split(targets, _FOLD_COUNT), strict=True
    ):
        right_side = (products - inputs.T @ actual)[None]
        weights = np.linalg.solve(gram - inputs.T @ inputs + ridges, right_side)
        errors += ((inputs @ weights - actual) ** 2).sum(axis=1)
    return errors.min(axis=0)


def _compute_binned_ratio(
    data: TrainingData, inputs: Floats, rows: Ints, residuals: Floats
) -> float:
    """Return the least error ratio of a piecewise constant function of one lag or difference.

    Random units mix the lags, so they miss a dependence on a single distant one. ``residuals`` are
    those of the ``rows``.
    """
    bin_count = config.SCREENING_BIN_COUNT
    values = inputs[:, ~data.is_calendar]
    values = np.hstack([values, np.diff(values, axis=0, prepend=values[:1])])
    edges = np.sort(values[rows], axis=0)[np.arange(1, bin_count) * len(rows) // bin_count]
    lags = np.full(values.shape[1], _limit_lag_order(data, max(config.FEEDFORWARD_LAG_ORDERS)))
    bins = build_lag_matrix((values > edges[:, None]).sum(axis=0, dtype=float), rows, lags)
    cells = (bins.astype(np.int64) + bin_count * np.arange(bins.shape[1])).ravel()
    counts = np.maximum(np.bincount(cells, minlength=bin_count * bins.shape[1]), 1)
    fraction = 0.0
    for column in residuals.T:
        sums = np.bincount(cells, column.repeat(bins.shape[1]), len(counts))
        explained = (sums**2 / counts).reshape(-1, bin_count).sum(axis=1).max()
        fraction = max(fraction, explained / (column @ column + 1e-300))
    return max(1 - fraction, 0.0) * np.exp(config.SCREENING_BIN_CHANCE_GAIN / len(rows))


def estimate_score_ratio(data: TrainingData, baseline: BaselineFit, seed: int) -> float:
    """Return an optimistic ratio of the networks' score to the baseline's; 0 if it is unknown."""
    min_length = data.limit_lag_order(baseline.model.lag_order, config.MAX_WARMUP_FRACTION)
    is_warm = data.history_lengths >= min_length
    rows = np.flatnonzero(data.has_target & is_warm)
    if len(rows) < config.MIN_TARGET_COUNT:
        return 1.0
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(rows)[: config.MAX_SCREENING_ROWS])
    residuals = np.nan_to_num(data.targets - baseline.predictions) * is_warm[:, None]
    changes = data.targets[rows][:, data.replayed_outputs] - baseline.inputs[rows][:, data.replayed]
    low, high = np.nansum(changes**2) * np.array(config.SCREENED_ERROR_RANGE)
    if not low < (residuals[rows][:, data.replayed_outputs] ** 2).sum() < high:
        return 0.0
    # A sum of residuals stands for the error of a replay, in which noise has averaged out.
    totals = np.cumsum(np.vstack([0 * residuals[:1], residuals]), axis=0)
    horizons = np.array(config.SCREENING_HORIZONS)
    stops = rows[:, None] + np.minimum(horizons, data.remaining_lengths[rows, None])
    targets = (totals[stops] - totals[rows, None]).reshape(len(rows), -1)
    errors = _cross_validate_ridge(_compute_random_features(data, baseline, rows, rng), targets)
    ratios = (errors + 1e-300) / ((targets**2).sum(axis=0) + 1e-300)
    chance_gains = config.SCREENING_CHANCE_GAIN * horizons.repeat(data.output_count) / len(rows)
    binned_ratio = _compute_binned_ratio(data, baseline.inputs, rows, residuals[rows])
    ratio = min(*ratios * np.exp(chance_gains), binned_ratio, 1.0) ** config.SCREENING_EXPONENT
    return float(ratio * (config.INTERACTION_RATIO if data.input_count > 1 else 1.0))
