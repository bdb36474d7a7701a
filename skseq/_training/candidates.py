"""The candidates of the replay model: each a baseline, features and a kind of network."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._baselines.arx import AutoOrderARX, FixedOrderARX, GainLimitedARX
from .._baselines.base import Baseline, BaselineFit
from .._baselines.naive import build_naive_model, find_period
from .._model.arx import ARXModel
from .._model.training_data import TrainingData
from .._typing import Flags
from . import config
from .features import (
    build_fixed_level_problem,
    build_shift_invariant_problem,
    count_features_per_input,
)
from .problem import Candidate, TrainingProblem
from .screening import estimate_score_ratio
from .settings import TrainingSettings
from .validation import choose_validation_block, find_drifting_columns


def _limit_lag_order(data: TrainingData, lag_order: int) -> int:
    return data.limit_lag_order(lag_order, config.MAX_WARMUP_FRACTION)


class LongBaseline:
    """A baseline with enough weights to overfit the validation block.

    Parameters
    ----------
    fit : BaselineFit
        Its fit to all rows, which is also an attribute.
    sample : TrainingData
        The rows that the fit was run along.
    """

    def __init__(self, fit: BaselineFit, sample: TrainingData) -> None:
        self.fit = fit
        self._sample = sample
        self._holdout_fits: dict[bytes, BaselineFit] = {}

    def refit_without(self, is_validation: Flags) -> BaselineFit:
        """Return the fit without the marked targets, unless the data were long enough to sample."""
        if self.fit.refit is None or not is_validation.any():
            return self.fit
        if (key := is_validation.tobytes()) not in self._holdout_fits:
            model = self.fit.refit(is_validation)
            self._holdout_fits[key] = BaselineFit.from_model(model, self._sample)
        return self._holdout_fits[key]

    def build_candidate(
        self,
        name: str,
        build_problem: Callable[[BaselineFit], TrainingProblem],
        settings: TrainingSettings,
    ) -> Candidate:
        """Return a candidate that corrects this baseline."""
        candidate = Candidate(name, build_problem(self.fit), settings)
        if self.fit.refit is None:
            return candidate
        return candidate._replace(
            build_holdout_problem=lambda rows: build_problem(self.refit_without(rows))
        )


class CandidateBuilder(NamedTuple):
    """Builds candidates. Baselines are fitted to the ``data``, and networks to its ``sample``."""

    data: TrainingData
    sample: TrainingData
    settings: TrainingSettings
    score_ratio: float = 0.0  # the least that screening expects of a network; 0 if that is unknown

    def screen_networks(self, baseline: LongBaseline) -> "CandidateBuilder":
        """Return a builder with the ``score_ratio``, if the settings allow screening."""
        if not self.settings.is_screened:
            return self
        ratio = estimate_score_ratio(self.sample, baseline.fit, self.settings.seed)
        return self._replace(score_ratio=ratio)

    def exclude_networks(self) -> "CandidateBuilder":
        """Return a builder whose candidates are baselines alone."""
        return self._replace(settings=self.settings._replace(max_iter=0))

    def _fit_baseline(self, baseline: Baseline) -> BaselineFit:
        return baseline.fit(self.data).restrict_to_sample(self.sample)

    def fit_short_baseline(self, lag_order: int) -> BaselineFit:
        """Fit the baseline of the fixed-level candidates."""
        order = _limit_lag_order(self.data, lag_order)
        return self._fit_baseline(GainLimitedARX(order, config.BASELINE))

    def fit_long_baseline(self, lag_order: int | None) -> LongBaseline:
        """Fit the baseline of the shift-invariant candidates; a None order is chosen."""
        baseline: Baseline = AutoOrderARX(config.BASELINE)
        if lag_order is not None:
            baseline = FixedOrderARX(_limit_lag_order(self.data, lag_order), config.BASELINE)
        return LongBaseline(self._fit_baseline(baseline), self.sample)

    def build_fixed_level(
        self, baseline: BaselineFit, lag_order: int, feature_count: int
    ) -> Candidate:
        """Return a candidate whose networks read the values themselves."""
        order = _limit_lag_order(self.data, lag_order)
        problem = build_fixed_level_problem(self.sample, baseline, order, feature_count)
        kind = "recurrent" if self.settings.is_recurrent else "feed-forward"
        return Candidate(f"{kind}, {order} lags", problem, self.settings)

    def iterate_naive(self, linear: ARXModel) -> Iterator[Candidate]:
        """Yield the naive forecast, and the seasonal one if there is a period."""
        sample = self.sample
        max_period = config.BASELINE.max_weight_count // (sample.input_count * sample.output_count)
        is_fitted = ~choose_validation_block(sample, 1, 1.0)
        periods = {"naive": 1}
        if period := find_period(sample, is_fitted, _limit_lag_order(sample, max_period)):
            periods[f"seasonal naive, period {period}"] = period
        for name, period in periods.items():
            fit = BaselineFit.from_model(build_naive_model(sample, period, linear), sample)
            problem = build_shift_invariant_problem(sample, fit, 1)
            yield Candidate(name, problem, self.settings._replace(max_iter=0))


def _is_determined(candidate: Candidate) -> bool:
    """Return whether a member has more training targets than hidden weights."""
    settings = candidate.settings
    input_count = settings.n_neurons * settings.is_recurrent + candidate.problem.features.shape[1]
    target_count = np.isfinite(candidate.problem.data.targets).sum()
    return bool((1 - config.VALIDATION_FRACTION) * target_count > settings.n_neurons * input_count)


def _list_fixed_level_candidates(
    builder: CandidateBuilder, lag_order: int | None, feature_count: int, feedforward_size: int
) -> list[Candidate]:
    """Return the shortest recurrent candidate, and those others that the data can determine."""
    recurrent_orders = (lag_order,) if lag_order else config.RECURRENT_LAG_ORDERS
    feedforward_orders = (lag_order,) if lag_order else config.FEEDFORWARD_LAG_ORDERS
    feedforward_settings = builder.settings._replace(
        n_neurons=feedforward_size, is_recurrent=False, uses_projection=True
    )
    baseline = builder.fit_short_baseline(recurrent_orders[0])
    candidates = [builder.build_fixed_level(baseline, recurrent_orders[0], feature_count)]
    for variant, orders in (
        (builder, recurrent_orders[1:]),
        (builder._replace(settings=feedforward_settings), feedforward_orders),
    ):
        longest_first = (
            variant.build_fixed_level(baseline, order, feature_count) for order in orders[::-1]
        )
        # A weak nonlinearity lies under much noise, which takes many lags to average out.
        max_count = 1 if builder.score_ratio > config.WEAK_GAIN_RATIO else None
        candidates += reversed([*islice(filter(_is_determined, longest_first), max_count)])
    return candidates


def list_candidates(
    builder: CandidateBuilder, baseline: LongBaseline, lag_order: int | None, feedforward_size: int
) -> list[Candidate]:
    """Return the shift-invariant candidate, the fixed-level ones and the naive ones, in that order.

    With a ``lag_order``, all have that order. A feed-forward network has ``feedforward_size``
    neurons.
    """
    data = builder.sample
    early_stopping = builder.settings.early_stopping
    feature_count = count_features_per_input(data)
    if lag_order is not None and lag_order <= config.MAX_UNCOMPRESSED_LAG_ORDER:
        feature_count = lag_order
    candidates = [
        baseline.build_candidate(
            f"shift-invariant, {baseline.fit.model.lag_order} lags",
            lambda fit: build_shift_invariant_problem(data, fit, feature_count),
            builder.settings,
        )
    ]
    # Validation cannot show that the output limiter disables these outside the training range.
    is_memorizing = lag_order is not None and not early_stopping
    if builder.settings.max_iter and (
        is_memorizing
        or not find_drifting_columns(data, data.targets[:, data.replayed_outputs]).any()
    ):
        candidates += _list_fixed_level_candidates(
            builder, lag_order, feature_count, feedforward_size
        )
    if (
        lag_order is None
        and early_stopping
        and len(set(data.replayed_outputs)) == data.output_count
    ):
        candidates += builder.iterate_naive(candidates[0].problem.model.baseline)
    # Short series may limit several lag orders to the same value.
    return list({candidate.name: candidate for candidate in candidates}.values())
