"""Fit the state-space model: its filter banks, and the networks that validation supports."""

from typing import NamedTuple

import numpy as np

from .._arrays import enumerate_segments
from .._baselines.periods import find_periods
from .._kernels import bank_format as layout
from .._kernels.program_format import BANK_PREDICTION, BANK_SCALE
from .._model.network import NetworkEnsemble
from .._model.state_space import CALENDAR_FEATURE_COUNT, StateSpaceModel
from .._typing import Flags, Floats, Ints
from . import config
from .origins import OriginSample, PanelValidator, SeriesRows
from .settings import TrainingSettings
from .tabular import train_tabular_network

STATE_SPACE_NAME = "state space"
_DAYS_PER_CYCLE = np.repeat(
    [1, 7, 365], [layout.HOUR_COUNT, layout.WEEKDAY_COUNT, layout.YEAR_FEATURE_COUNT]
)


class SeasonSettings(NamedTuple):
    """The parameter ``season_length``, and what the time index says."""

    season_length: int | tuple[int, ...] | None  # None for "auto"
    natural_periods: tuple[int, ...]
    time_step: float  # in days; 0 without a calendar


def choose_periods(data: SeriesRows, seasons: SeasonSettings) -> Ints:
    """Return the periods in increasing order."""
    given = seasons.season_length
    if not isinstance(given, tuple) and given != 1:
        targets = data.targets
        forms = np.where(np.fmin.reduce(targets) >= 0, np.abs(targets) ** 0.25, targets)
        given = tuple(
            find_periods(forms, data.offsets, seasons.natural_periods, given, config.PERIODS)
        )
    return np.setdiff1d(given, 1).astype(np.int64)


def _build_filters() -> Floats:
    """Return the (parameters, filters) table of ``bank_format.py``."""
    gains, variances, damping, initial_variances, is_transient, weights = np.array(config.FILTERS).T
    noise = np.where(is_transient, config.TRANSIENT_NOISE_VARIANCE, 1 - gains)
    return np.array(
        [
            noise,
            gains**2,
            variances,
            damping,
            is_transient,
            initial_variances,
            weights / weights.sum(),
        ]
    )


def _build_variants(period_count: int) -> Floats:
    """Return, for each form, no season and then each setting for each number of periods."""
    unused = [0.0, np.inf]
    seasons = [unused * period_count] + [
        [gain, 0.0] * index + [gain, prior_count] + unused * (period_count - index - 1)
        for index in range(period_count)
        for gain, prior_count in config.SEASON_SETTINGS
    ]
    return np.array([[form, *season] for form in (0, 1) for season in seasons])


def _has_many_zeros(targets: Floats) -> Flags:
    """Mark the columns of (rows, outputs) targets that are 0 too often for a root or a median."""
    return (targets == 0).sum(axis=0) > layout.MAX_ZERO_FRACTION * (~np.isnan(targets)).sum(axis=0)


def build_filter_banks(
    data: SeriesRows, periods: Ints, calendar_inputs: tuple[int, ...], horizon: int
) -> StateSpaceModel:
    """Return the model without networks. Nothing in it is fitted to the scale of the data."""
    longest = int(periods.max(initial=0))
    interval = max(config.MIN_CHECKPOINT_INTERVAL, int(config.CHECKPOINT_CYCLES * longest))
    exogenous = np.flatnonzero(data.mapping.feedback_output_indices < 0)
    targets = data.targets
    # The level of a positive covariate, such as a price, may differ between series.
    is_positive = np.fmin.reduce(data.rows[:, data.mapping.input_columns[exogenous]]) > 0
    return StateSpaceModel(
        periods=periods,
        filters=_build_filters(),
        variants=_build_variants(len(periods)),
        uses_root=1 * ((np.fmin.reduce(targets) >= 0) & ~_has_many_zeros(targets)),
        memory_length=max(config.MIN_MEMORY_LENGTH, config.MEMORY_CYCLES * longest),
        checkpoint_interval=interval,
        max_step=horizon,
        covariate_inputs=exogenous,
        smoothed_inputs=np.setdiff1d(exogenous, calendar_inputs).astype(np.int64),
        smoothing_rates=np.array(config.COVARIATE_SMOOTHING_RATES),
        relative_inputs=exogenous[is_positive & (len(data.offsets) > 2)],
    )


def _scale_network(network: NetworkEnsemble, factor: float) -> NetworkEnsemble:
    return network._replace(readout=factor * network.readout)


class StateSpaceTrainer:
    """Selects the networks of a model without the validation rows, and then trains them on all.

    Parameters
    ----------
    data : SeriesRows
        The series.
    model : StateSpaceModel
        The filter banks.
    validator : PanelValidator
        Scores forecasts of the data.
    settings : TrainingSettings
        How to train the networks.

    Attributes
    ----------
    name : str
        That of the best candidate so far.
    forecasts : ndarray of shape (values, outputs)
        Its validation forecasts.
    scores : dict of str to float
        The score of each candidate.
    holdout_model : StateSpaceModel
        The best candidate, whose networks were not trained on the validation rows.
    """

    def __init__(
        self,
        data: SeriesRows,
        model: StateSpaceModel,
        validator: PanelValidator,
        settings: TrainingSettings,
    ) -> None:
        self._data = data
        self.holdout_model = model
        self._validator = validator
        self._settings = settings
        self._is_validation = data.is_validation
        self._training_count = int((data.has_target & ~self._is_validation).sum())
        self._is_sparse = is_sparse = bool(_has_many_zeros(data.targets).any())
        self._huber_width = config.SPARSE_HUBER_WIDTH if is_sparse else config.HUBER_WIDTH
        self._correction_gain = 0.0
        self._is_covariate: Flags = np.zeros(0, dtype=bool)  # the taps that the networks read
        self.name = STATE_SPACE_NAME
        self.forecasts = self._forecast_validation(model)
        self.scores = {self.name: validator.compute_score(self.forecasts)}

    def _forecast_validation(self, model: StateSpaceModel) -> Floats:
        return self._validator.sample.forecast_targets(model.compile_program(self._data.mapping))

    def _compare_candidate(self, name: str, forecasts: Floats, is_default: bool = False) -> bool:
        """Record a candidate's score, and make it the best if it is significantly better."""
        self.scores[name] = self._validator.compute_score(forecasts)
        if is_default or self.scores[name] < self._validator.chance_ratio * self.scores[self.name]:
            self.name = name
            self.forecasts = forecasts
        return self.name == name

    def _is_determined(self, feature_count: int, output_count: int) -> bool:
        """Return whether a member has more training targets than hidden weights."""
        return self._training_count * output_count > self._settings.n_neurons * feature_count

    def _get_row_weights(self, is_final: bool) -> Floats:
        return self._data.row_weights * (is_final | ~self._is_validation)

    def _get_settings(self, is_final: bool) -> TrainingSettings:
        return self._settings if is_final else self._settings._replace(n_members=1)

    def _train_regression(
        self, model: StateSpaceModel, is_covariate: Flags, is_final: bool
    ) -> StateSpaceModel:
        """Regress the second form, relative to its moving level, on some of the covariates."""
        data = self._data
        builder, lines = model._replace(regression=None).start_program(data.mapping)
        addresses = np.concatenate([lines.form_levels, lines.form_scales, lines.covariates])
        values = builder.build_program(addresses).predict(data.rows, data.offsets)
        levels, scales, covariates = np.hsplit(values, len(model.uses_root) * np.array([1, 2]))
        forms = np.where(model.uses_root, np.abs(data.targets) ** 0.25, data.targets)
        effects = np.divide(forms - levels, scales, out=np.nan * forms, where=scales > 0)
        weights = self._get_row_weights(is_final) / np.diff(data.offsets)[data.series_indices]
        weights = weights[:, None] * ~np.isnan(effects)
        if not weights.any():
            return model
        settings = self._get_settings(is_final)
        max_count = max(self._training_count // int(is_covariate.sum()), 1)
        neuron_count = min(config.REGRESSION_SIZE_RATIO * settings.n_neurons, max_count)
        settings = settings._replace(n_neurons=neuron_count)
        network = train_tabular_network(
            covariates,
            is_covariate,
            effects,
            weights,
            settings,
            config.REGRESSION_EPOCHS,
            self._huber_width,
        )
        return model._replace(regression=network)

    def select_regression(self, time_step: float) -> None:
        """Use the exogenous inputs, and each calendar cycle that lowers the score.

        With too few targets for the full network, a smaller one must also lower the score.
        """
        model = self.holdout_model._replace(time_step=time_step)
        input_count = len(model.covariate_inputs) + len(model.relative_inputs)
        input_count += len(model.smoothed_inputs) * len(model.smoothing_rates)
        span = np.diff(self._data.offsets).max() * time_step
        is_resolved = (2 * time_step <= _DAYS_PER_CYCLE) & (span >= _DAYS_PER_CYCLE)
        is_weekly = is_resolved & (_DAYS_PER_CYCLE <= 7)
        candidates = {"covariates": is_weekly[:0], "weekly calendar": is_weekly}
        candidates["yearly calendar"] = is_resolved
        self._is_covariate = np.zeros(input_count, dtype=bool)
        previous_count = 0
        for name, is_calendar in candidates.items():
            is_covariate = np.append(is_calendar, np.ones(input_count, dtype=bool))
            count = int(is_covariate.sum())
            has_calendar = len(is_calendar) == CALENDAR_FEATURE_COUNT
            is_determined = self._is_determined(config.REGRESSION_SIZE_RATIO * count, 1)
            if count > previous_count and (is_determined or not has_calendar):
                candidate = model._replace(time_step=time_step * has_calendar)
                candidate = self._train_regression(candidate, is_covariate, False)
                forecasts = self._forecast_validation(candidate)
                if self._compare_candidate(
                    f"{STATE_SPACE_NAME}, {name}", forecasts, is_determined and not has_calendar
                ):
                    self.holdout_model = candidate
                    self._is_covariate = is_covariate
            previous_count = count

    def _train_correction(self, model: StateSpaceModel, is_final: bool) -> NetworkEnsemble | None:
        """Regress the errors of forecasts, in units of the recent errors of their series."""
        data = self._data
        builder, lines = model.start_program(data.mapping)
        output_count, tap_count = lines.features.shape
        is_used = np.append(np.ones(tap_count - len(self._is_covariate), bool), self._is_covariate)
        if not self._is_determined(int(is_used.sum()), output_count):
            return None
        row_weights = self._get_row_weights(is_final)
        lengths = np.diff(data.offsets)
        min_lengths = np.minimum(2 * model.periods[:1].sum() + config.MIN_ORIGIN, lengths // 2)
        is_origin = enumerate_segments(lengths) >= min_lengths.repeat(lengths)
        rng = np.random.default_rng(self._settings.seed)
        sample = OriginSample.from_marked_rows(
            data, is_origin & (row_weights > 0), model.max_step, rng
        )
        addresses = np.column_stack(
            [builder.override_lines[:, [BANK_PREDICTION, BANK_SCALE]], lines.features]
        )
        values = sample.run_program(builder.build_program(addresses.ravel()))
        values = values.reshape(-1, addresses.shape[1])
        predictions, scales, features = values[:, 0], values[:, 1], values[:, 2:]
        errors = data.targets[sample.rows].ravel() - predictions
        is_valid = (scales > 0) & ~np.isnan(errors)
        weights = (row_weights[sample.rows] / np.sqrt(sample.steps + 1)).repeat(output_count)
        weights *= is_valid
        if self._is_sparse:  # squared errors must be in fixed units, or a quiet period dominates
            series = data.series_indices[sample.rows, None]
            groups = (output_count * series + np.arange(output_count)).ravel()
            mean_scales = np.bincount(groups, scales) / np.maximum(np.bincount(groups), 1)
            weights *= (scales / np.maximum(mean_scales[groups], 1e-300)) ** 2
        if not weights.any():
            return None
        return train_tabular_network(
            features,
            is_used,
            (errors / np.where(is_valid, scales, 1.0))[:, None],
            weights[:, None],
            self._get_settings(is_final),
            config.CORRECTION_EPOCHS,
            self._huber_width,
        )

    def select_correction(self) -> None:
        """Find the factor on the correction that gives the lowest score."""
        network = self._train_correction(self.holdout_model, False)
        if network is None:
            return
        change = (
            self._forecast_validation(self.holdout_model._replace(correction=network))
            - self.forecasts
        )
        gain = min(
            config.CORRECTION_GAINS,
            key=lambda gain: self._validator.compute_score(self.forecasts + gain * change),
        )
        if self._compare_candidate(f"{self.name}, corrected", self.forecasts + gain * change):
            self._correction_gain = gain
            self.holdout_model = self.holdout_model._replace(
                correction=_scale_network(network, gain)
            )

    def train_model(self) -> StateSpaceModel:
        """Return the selected model, with networks that were trained on all rows."""
        model = self.holdout_model
        if model.regression is not None:
            model = self._train_regression(model, self._is_covariate, True)
        if self._correction_gain and (network := self._train_correction(model, True)):
            model = model._replace(correction=_scale_network(network, self._correction_gain))
        return model
