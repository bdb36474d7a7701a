"""The multi-step error that decides between candidates, and between the iterations of one."""

import numpy as np

from .._model.training_data import TrainingData
from .._typing import Flags, Floats
from . import config
from .loss import ReplayLoss
from .problem import TrainingProblem
from .rollout_graph import build_validation_graph
from .settings import TrainingSettings

NEGLIGIBLE_LOSS = 1e-16
_DIVERGED_RESIDUAL = 1e100  # replaces a larger one, or NaN


def compute_chance_ratios(is_validation: Flags, K: int) -> Floats:
    """Return, for horizons 1 to K, the ratio of two scores below which a gain is significant.

    Longer replays overlap more, so their scores vary more by chance.
    """
    horizons = np.arange(1, K + 1)
    return np.exp(-config.CHANCE_LOG_GAIN * np.sqrt(horizons) / max(is_validation.sum(), 1))


def discount_unpredictable_steps(errors: Floats, mean_forecast_errors: Floats) -> Floats:
    """Reduce squared errors by up to half, to those of forecasting the mean.

    Beyond the predictable steps, an exact model of a chaotic system has twice the error of the
    mean. With K="auto" the user did not ask for those steps, so that must not count against it.
    """
    return np.clip(mean_forecast_errors, errors / 2, errors)


def choose_validation_block(data: TrainingData, warmup_length: int, position: float) -> Flags:
    """Mark consecutive target rows: the oldest at ``position`` 0, and the newest at 1."""
    is_warm = data.history_lengths >= warmup_length
    rows = np.flatnonzero(data.has_target & is_warm)
    is_validation = np.zeros_like(is_warm)
    if len(rows) >= config.MIN_TARGET_COUNT:
        size = int(config.VALIDATION_FRACTION * len(rows))
        first = int((len(rows) - size) * position)
        is_validation[rows[first] : rows[first + size - 1] + 1] = True
    return is_validation & is_warm


def find_drifting_columns(data: TrainingData, values: Floats) -> Flags:
    """Mark which of the (rows, columns) values leave their earlier range in the newest block."""
    is_validation = choose_validation_block(data, 1, 1.0)
    earlier = values[~is_validation]
    later = values[is_validation]
    is_outside = (later < np.fmin.reduce(earlier)) | (later > np.fmax.reduce(earlier))
    return is_outside.sum(axis=0) > config.MAX_DRIFT_FRACTION * len(later)


class Validator:
    """Scores one network on replays of ``settings.K`` steps, within the rows of positive weight.

    The origins depend only on the (rows,) ``row_weights`` and the seed, so scores are paired.
    """

    def __init__(
        self, problem: TrainingProblem, settings: TrainingSettings, row_weights: Floats
    ) -> None:
        graph = build_validation_graph(problem, settings, row_weights > 0)
        self._loss = ReplayLoss(problem, graph, settings)
        self._loss.residual_weights *= row_weights[self._loss.rows, None]
        targets = problem.data.targets[row_weights > 0]
        # Any model can be exact on a constant output, which would then outweigh the others.
        self._loss.residual_weights *= np.fmax.reduce(targets) > np.fmin.reduce(targets)
        self._has_auto_K = settings.has_auto_K
        self._trunk_count = graph.trunk_count
        self._branch_shape = (len(graph.origins), settings.K - 1, problem.data.output_count)
        self._totals = self._sum_by_step(self._loss.residual_weights)
        self._mean_forecast_errors = self._average_by_step(
            np.nan_to_num(problem.data.targets[self._loss.rows]) ** 2
        )

    def _sum_by_step(self, values: Floats) -> Floats:
        """Return the (K, outputs) sums of (nodes, outputs) values."""
        trunk, branches = np.split(values, [self._trunk_count])
        return np.vstack([trunk.sum(axis=0), branches.reshape(self._branch_shape).sum(axis=0)])

    def _average_by_step(self, values: Floats) -> Floats:
        sums = self._sum_by_step(self._loss.residual_weights * values)
        return sums / np.maximum(self._totals, np.finfo(float).tiny)

    def compute_scores(self, weights: Floats) -> Floats:
        """Return the (K,) scores over the first 1 to K steps; the last is *the* score.

        A score is the geometric mean, over steps and outputs, of the mean squared error. An
        arithmetic mean would measure only the last steps of the least predictable output. Each
        term counts in proportion to its targets. Without any, the scores are infinite.
        """
        if not self._totals[0].any():
            return np.full(len(self._totals), np.inf)
        self._loss.compute_value(weights)
        residuals = np.fmin(np.abs(self._loss.residuals), _DIVERGED_RESIDUAL)
        errors = self._average_by_step(residuals**2)
        if self._has_auto_K:
            errors = discount_unpredictable_steps(errors, self._mean_forecast_errors)
        log_sums = (self._totals * np.log(errors + NEGLIGIBLE_LOSS)).sum(axis=1)
        return np.exp(np.cumsum(log_sums) / np.cumsum(self._totals.sum(axis=1)))
