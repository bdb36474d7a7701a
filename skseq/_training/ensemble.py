"""Train the members of an ensemble."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median_low
from typing import Any

import numpy as np

from .._model.network import NetworkEnsemble
from .._threads import map_in_threads
from . import config
from .assembly import TrainingResult, assemble_ensemble
from .member import MemberTrainer
from .problem import TrainingProblem
from .selection import (
    LINEAR_NAME,
    Selection,
    compare_with_state_space,
    count_validated_iterations,
    start_validation,
)
from .settings import TrainingSettings
from .validation import choose_validation_block


def _train_on_all_rows(member: MemberTrainer, max_iteration: int) -> None:
    member.start_phase(None, max_iteration)
    member.train_until(max_iteration)
    member.end_phase()


def _end_validation(member: MemberTrainer, max_iteration: int | None = None) -> MemberTrainer:
    member.train_until(max_iteration or count_validated_iterations(member.settings))
    member.end_phase()
    member.discard_insignificant_gain()
    return member


def _cross_validate_members(first: MemberTrainer) -> list[MemberTrainer]:
    """Train members on different validation blocks, from the newest rows to the oldest."""
    problem = first.problem
    settings = first.settings

    def train_member(index: int) -> MemberTrainer:
        if index == 0:
            return first
        position = 1 - index / (settings.n_members - 1)
        is_validation = choose_validation_block(problem.data, problem.warmup_length, position)
        return _end_validation(start_validation(problem, settings, index, is_validation))

    return map_in_threads(train_member, range(settings.n_members), settings.n_jobs)


def _train_final_phase(members: Sequence[MemberTrainer], iteration: int) -> list[MemberTrainer]:
    """Train on all rows, and drop any member that failed, since it would dominate the error."""
    train = partial(_train_on_all_rows, max_iteration=iteration)
    map_in_threads(train, members, members[0].settings.n_jobs)
    max_loss = config.MAX_MEMBER_LOSS_RATIO * median_low(member.score for member in members)
    return [member for member in members if member.score <= max_loss]


def _train_members(first: MemberTrainer) -> list[MemberTrainer]:
    """Train the members, given the first one as selection left it.

    If noise limits the validation error, each member stops on its own validation block. Otherwise
    the rarest events limit it, and every member must see all rows.
    """
    settings = first.settings
    members = [MemberTrainer(first.problem, settings, i) for i in range(settings.n_members)]
    if not settings.max_iter:
        return members
    if not settings.early_stopping:
        return _train_final_phase(members, settings.max_iter)
    if _end_validation(first).score >= config.LOW_NOISE_LOSS * first.initial_score:
        is_useless = settings.is_screened and not first.best_iteration
        return [first, *members[1:]] if is_useless else _cross_validate_members(first)
    iteration = int(first.best_iteration / config.VALIDATED_ITERATION_FRACTION)
    iteration = min(iteration, settings.max_iter)
    if 2 * len(first.loss_curve) <= iteration:  # otherwise it has too few left, and starts again
        members[0] = first
    if settings.is_recurrent:
        for member in members:
            member.scale_regularization(config.FINAL_ALPHA_FACTOR)
    return _train_final_phase(members, iteration)


def train_ensemble(selection: Selection) -> TrainingResult:
    """Train an ensemble on the selected candidate, whose score comes first in the result.

    If the state-space model replaces the candidate, its first member is left as it is.
    """
    name = selection.name
    trainer = selection.trainers[name]
    is_outperformed = compare_with_state_space(trainer)
    holdout_model = assemble_ensemble([trainer]).model if trainer.score < np.inf else None
    members = [trainer] if is_outperformed else _train_members(selection.first_member)
    result = assemble_ensemble(members)
    result = result._replace(is_outperformed=is_outperformed, holdout_model=holdout_model)
    scores = selection.validation_scores
    if name == next(iter(selection.trainers)) and not result.model.network.active_member_count:
        name = LINEAR_NAME
    names = sorted(scores, key=lambda other: (other != name, scores[other]))
    return result._replace(validation_scores={other: scores[other] for other in names})


def train_fallback(trainer: MemberTrainer) -> Any:
    """Finish the first member of a candidate that was not selected, and return its model."""
    return assemble_ensemble([_end_validation(trainer, config.FALLBACK_ITERATIONS)]).model


def train_with_noise_augmentation(
    problem: TrainingProblem,
    draw_problem: Callable[[np.random.Generator], TrainingProblem],
    settings: TrainingSettings,
) -> TrainingResult:
    """Train an ensemble on random variations of a problem."""
    members = [MemberTrainer(problem, settings, i) for i in range(settings.n_members)]
    map_in_threads(
        lambda member: member.train_on_random_problems(draw_problem), members, settings.n_jobs
    )
    return assemble_ensemble(members)


def update_ensemble(
    problem: TrainingProblem,
    settings: TrainingSettings,
    initial_network: NetworkEnsemble,
    new_row_count: int,
    total_row_count: int,
) -> TrainingResult:
    """Continue training the problem's networks, regularized toward the ``initial_network``.

    The data are the last rows of a series of ``total_row_count``. Rows before the new ones have
    exponentially decaying weights. Each member validates on segments at fixed positions in the
    series, so no later call trains it on them either.
    """
    network = problem.model.network
    rows = np.arange(total_row_count - len(problem.features), total_row_count)
    distances = np.minimum(rows - (total_row_count - new_row_count), 0)
    row_weights = np.exp(distances / config.FORGETTING_LENGTH)
    fold_count = round(1 / config.VALIDATION_FRACTION)
    members = [MemberTrainer(problem, settings, i) for i in range(len(network.hidden))]
    iteration_count = config.MIN_UPDATE_ITERATIONS + int(np.sqrt(new_row_count))
    iteration_count = min(settings.max_iter, iteration_count)

    def update_member(index: int) -> None:
        member = members[index]
        member.set_warm_start(
            weights=np.append(network.hidden[index], network.readout[index]),
            prior_center=np.append(initial_network.hidden[index], initial_network.readout[index]),
            row_weights=row_weights,
        )
        if not settings.early_stopping:
            return _train_on_all_rows(member, iteration_count)
        is_validation = (rows // config.VALIDATION_SEGMENT_LENGTH + index) % fold_count == 0
        member.start_phase(is_validation, iteration_count)
        member.train_until(iteration_count)
        member.end_phase()
        member.discard_insignificant_gain()

    map_in_threads(update_member, range(len(members)), settings.n_jobs)
    return assemble_ensemble(members, network.ranges)
