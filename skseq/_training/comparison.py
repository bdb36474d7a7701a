"""Choose between the state-space model and the regressor's autoregressive model."""

from typing import Any

import numpy as np

from .._model.state_space import StateSpaceModel
from .._typing import Floats
from . import config
from .assembly import TrainingResult
from .origins import PanelValidator, SeriesRows
from .selection import LINEAR_NAME
from .settings import TrainingSettings
from .state_space import SeasonSettings, StateSpaceTrainer, build_filter_banks, choose_periods


def _has_multiplicative_trend(targets: Floats) -> bool:
    """Return whether positive (rows, outputs) values and their changes grow or shrink manifold."""
    values = targets[~np.isnan(targets).any(axis=1)]
    length = int(config.VALIDATION_FRACTION * len(values))
    if length < 2 or values.min() <= 0:
        return False
    first, last = (
        np.array([part.mean(axis=0), np.abs(np.diff(part, axis=0)).mean(axis=0)])
        for part in (values[:length], values[-length:])
    )
    ratio = config.MAX_SCALE_RATIO
    return bool((last > ratio * first).all() or (first > ratio * last).all())


class StateSpaceComparison:
    """Selects a state-space model, and compares it with the models that it is given.

    Parameters
    ----------
    data : SeriesRows
        The series. Every output must be replayed.
    seasons : SeasonSettings
        What is known of their periods.
    calendar_inputs : tuple of int
        The inputs that are one-hot calendar columns.
    settings : TrainingSettings
        How to train the networks.

    Attributes
    ----------
    periods : ndarray of int
        The periods of the state-space model.
    """

    def __init__(
        self,
        data: SeriesRows,
        seasons: SeasonSettings,
        calendar_inputs: tuple[int, ...],
        settings: TrainingSettings,
    ) -> None:
        rng = np.random.default_rng(settings.seed)
        self._is_panel = len(data.offsets) > 2
        self._magnitudes = np.fmax.reduceat(np.abs(data.targets), data.offsets[:-1])
        self._data = data = data.sample_series(rng, config.MAX_PANEL_VALUES)
        self.periods = choose_periods(data, seasons)
        horizon = settings.K
        if settings.has_auto_K and horizon == config.MAX_AUTO_K:
            horizon = max(horizon, min(2 * int(self.periods[:1].sum()), config.MAX_SEASONAL_K))
        self._horizon = horizon
        self._has_auto_K = settings.has_auto_K
        model = build_filter_banks(data, self.periods, calendar_inputs, horizon)
        self._validator = PanelValidator(data, horizon, rng)
        self._trainer = StateSpaceTrainer(data, model, self._validator, settings)
        self._trainer.select_regression(seasons.time_step)
        self._trainer.select_correction()
        self._filter_banks = model
        self._max_ratio = self._get_max_ratio(len(model.covariate_inputs) > 0)
        self._other_score = np.inf

    def _get_max_ratio(self, has_covariates: bool) -> float:
        """Return the ratio of its score to the other model's, below which it is selected.

        It is the default for several series, since only it serves a series of any scale. For one,
        it is a challenger; but where validation can show little, it is the safer choice, unless
        that would leave covariates unused. It is also safer under a multiplicative trend, where a
        fit in fixed units rests on the few largest rows, and validation is unreliable.
        """
        chance_ratio = self._validator.chance_ratio
        if self._is_panel:
            return 1 / (config.MAX_CHALLENGER_RATIO * chance_ratio)
        if not has_covariates and _has_multiplicative_trend(self._data.targets):
            return config.MULTIPLICATIVE_TREND_RATIO / chance_ratio
        # The other model must learn a season from the data, which is a second source of chance.
        exponent = 1 if has_covariates else -1 - (len(self.periods) > 0)
        return config.MAX_CHALLENGER_RATIO * chance_ratio**exponent

    def outperforms_model(self, model: Any, score_factor: float = 1.0) -> bool:
        """Return whether the state-space model beats an inexact one, whose score gets a factor."""
        program = model.compile_program(self._data.mapping)
        forecasts = self._validator.sample.forecast_targets(program)
        may_be_chaotic = self._has_auto_K and model.network.active_member_count > 0
        self._other_score = self._validator.compute_score(forecasts, may_be_chaotic)
        if self._other_score < config.EXACT_OUTPUT_LOSS:
            return False
        max_score = self._max_ratio * score_factor * self._other_score
        return self._trainer.scores[self._trainer.name] < max_score

    def _build_scale_guard(self) -> StateSpaceModel:
        """Return filter banks for the series whose scale is unlike any that the other model saw."""
        banks = self._filter_banks
        ratio = config.MAX_SCALE_RATIO
        # With covariates, a quiet history may be a system at rest.
        low = np.fmin.reduce(self._magnitudes) / ratio * (len(banks.covariate_inputs) == 0)
        high = np.fmax.reduce(self._magnitudes) * ratio
        return banks._replace(fallback_length=1, fallback_magnitudes=np.column_stack([low, high]))

    def finish_training(
        self, result: TrainingResult
    ) -> tuple[TrainingResult, StateSpaceModel | None]:
        """Return the result with all scores, and the state-space model if it has a use."""
        is_selected = result.is_outperformed
        if is_selected is None:
            is_selected = self.outperforms_model(result.model)
        other_scores = result.validation_scores or {LINEAR_NAME: self._other_score}
        # Both validators have scored the first of those candidates, which links their units.
        other_name = next(iter(other_scores))
        factor = other_scores[other_name] / self._other_score
        scores = other_scores | {
            name: factor * score for name, score in self._trainer.scores.items()
        }
        selected = self._trainer.name if is_selected else other_name
        names = sorted(scores, key=lambda name: (name != selected, scores[name]))
        result = result._replace(validation_scores={name: scores[name] for name in names})
        if not is_selected:
            return result, self._build_scale_guard() if self._is_panel else None
        model = self._trainer.train_model()
        if not self._is_panel:  # the other model knows the pattern of a history without two cycles
            observed_count = (~np.isnan(self._data.targets)).sum(axis=0).min()
            length = max(2 * int(self.periods[:1].sum()), config.MIN_WARMUP_LENGTH)
            model = model._replace(fallback_length=int(min(length, observed_count)))
        has_networks = model.regression is not None or model.correction is not None
        holdout_model = self._trainer.holdout_model if has_networks else None
        return result._replace(K=self._horizon, holdout_model=holdout_model), model
