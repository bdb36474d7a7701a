"""Fit and update the replay model."""

from functools import partial

from .._baselines.base import BaselineFit
from .._model.network import NetworkEnsemble
from .._model.replay import ReplayModel
from .._model.training_data import TrainingData
from .._typing import Floats
from . import config
from .assembly import TrainingResult
from .candidates import CandidateBuilder, LongBaseline, list_candidates
from .ensemble import (
    train_ensemble,
    train_fallback,
    train_with_noise_augmentation,
    update_ensemble,
)
from .features import build_training_problem
from .problem import Candidate, TrainingProblem
from .quantization import detect_quantization, draw_noisy_problem, select_memorized_inputs
from .sampling import sample_training_data
from .selection import LINEAR_NAME, select_candidate
from .settings import TrainingSettings


def _needs_augmentation(problem: TrainingProblem, quantization: Floats, neuron_count: int) -> bool:
    """Return whether a member has the capacity to memorize what the baseline has not."""
    data = problem.data
    target_count = (data.has_target & (data.history_lengths >= problem.warmup_length)).sum()
    hidden_weight_count = neuron_count * (neuron_count + problem.features.shape[1])
    memorized = select_memorized_inputs(
        data, quantization, problem.baseline_predictions, problem.warmup_length
    )
    return bool(0 < target_count <= hidden_weight_count and (memorized != quantization).any())


def _add_quantization(model: ReplayModel, data: TrainingData, quantization: Floats) -> ReplayModel:
    predictions = data.run_program(model.compile_program(data.mapping))
    warmup_length = model.network.warmup_length
    memorized = select_memorized_inputs(data, quantization, predictions, warmup_length)
    return model._replace(quantization=memorized)


def _get_shortest(candidates: list[Candidate]) -> Candidate:
    """Return the shortest recurrent candidate, which is listed second, or else the first one."""
    candidate = candidates[:2][-1]
    is_recurrent = candidate.settings.max_iter and candidate.settings.is_recurrent
    return candidate if is_recurrent else candidates[0]


def train_selected(candidates: list[Candidate]) -> TrainingResult:
    """Train the best candidate. A replay model gets the shortest one for short histories."""
    shortest = _get_shortest(candidates)
    with select_candidate(candidates) as selection:
        result = train_ensemble(selection)
        network = result.model.network
        is_active = network.active_member_count and not result.is_outperformed
        is_long = shortest.problem.warmup_length < network.warmup_length
        if is_active and is_long and isinstance(result.model, ReplayModel):
            trainer = selection.trainers[shortest.name]
            fallback = train_fallback(trainer)
            if trainer.score < selection.baseline_score:
                return result._replace(model=result.model._replace(fallback=fallback))
    return result


def _train_candidates(candidates: list[Candidate]) -> TrainingResult:
    """Train the best candidate or, to memorize quantized sequences, the shortest."""
    _, problem, settings, *_ = _get_shortest(candidates)
    if settings.early_stopping or not (quantization := detect_quantization(problem.data)).any():
        return train_selected(candidates)
    if settings.solver == "auto" and _needs_augmentation(problem, quantization, settings.n_neurons):
        draw_problem = partial(draw_noisy_problem, problem, quantization)
        if settings.has_auto_K:  # Adam has no stages
            settings = settings._replace(K=min(settings.K, config.FIXED_AUTO_K))
        result = train_with_noise_augmentation(problem, draw_problem, settings)
    else:
        result = train_selected(candidates)
    return result._replace(model=_add_quantization(result.model, problem.data, quantization))


def select_without_networks(
    builder: CandidateBuilder, baseline: LongBaseline
) -> TrainingResult | None:
    """Return the best baseline, or None if a network might beat it and the state-space model."""
    settings = builder.settings
    ratio = builder.score_ratio
    may_gain = ratio < config.MAX_CHALLENGER_RATIO
    if may_gain:
        if settings.is_outperformed is None or ratio == 0:
            return None
        is_outperformed = partial(settings.is_outperformed, score_factor=ratio)
        builder = builder._replace(settings=settings._replace(is_outperformed=is_outperformed))
    candidates = list_candidates(builder.exclude_networks(), baseline, None, settings.n_neurons)
    result = train_selected(candidates)
    scores = result.validation_scores
    is_naive_best = bool(scores) and min(scores.values()) < ratio * scores[LINEAR_NAME]
    return result if not may_gain or result.is_outperformed or is_naive_best else None


def fit_replay_model(
    data: TrainingData,
    settings: TrainingSettings,
    lag_order: int | None,
    feedforward_size: int,
) -> TrainingResult:
    """Select a candidate and train it. A ``lag_order`` of None is chosen from the data."""
    builder = CandidateBuilder(data, sample_training_data(data, settings.seed), settings)
    baseline = builder.fit_long_baseline(lag_order)
    builder = builder.screen_networks(baseline)
    return select_without_networks(builder, baseline) or _train_candidates(
        list_candidates(builder, baseline, lag_order, feedforward_size)
    )


def fit_fixed_level_model(
    data: TrainingData, settings: TrainingSettings, lag_order: int
) -> TrainingResult:
    """Train one given candidate, as the stages of the multiscale model do."""
    builder = CandidateBuilder(data, sample_training_data(data, settings.seed), settings)
    baseline = builder.fit_short_baseline(lag_order)
    return _train_candidates([builder.build_fixed_level(baseline, lag_order, lag_order)])


def update_replay_model(
    model: ReplayModel,
    data: TrainingData,
    settings: TrainingSettings,
    initial_network: NetworkEnsemble,
    new_row_count: int,
    total_row_count: int,
) -> TrainingResult:
    """Adapt the networks to data that end in new rows, as in ``update_ensemble``.

    The baseline does not change.
    """
    quantization = model.quantization
    baseline = BaselineFit.from_model(model.baseline, data)
    problem = build_training_problem(data, model._replace(quantization=None), baseline)
    settings = settings._replace(
        n_neurons=model.network.hidden.shape[2],
        activation=model.network.activation,
        is_recurrent=model.network.is_recurrent,
    )
    result = update_ensemble(problem, settings, initial_network, new_row_count, total_row_count)
    if quantization is None:
        return result
    return result._replace(model=_add_quantization(result.model, data, quantization))
