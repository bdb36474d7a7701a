"""Select one of several candidates by multi-step validation error, with successive halving."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._threads import map_in_threads
from .._typing import Flags, Floats
from . import config
from .assembly import assemble_ensemble
from .member import MemberTrainer
from .problem import Candidate, TrainingProblem
from .settings import TrainingSettings
from .validation import Validator, choose_validation_block, compute_chance_ratios

LINEAR_NAME = "linear"  # of the first candidate's baseline alone


class Selection(NamedTuple):
    """The outcome of a selection."""

    first_member: MemberTrainer  # of the selected candidate
    name: str  # of that candidate
    trainers: dict[str, MemberTrainer]  # that competed, the default's first
    validation_scores: dict[str, float]
    baseline_score: float  # of the selected candidate without its network


def count_validated_iterations(settings: TrainingSettings) -> int:
    """Return the most iterations that a member trains with a validation block."""
    fraction = int(config.VALIDATED_ITERATION_FRACTION * settings.max_iter)
    return min(settings.max_iter, max(fraction, config.SELECTION_ITERATIONS))


def start_validation(
    problem: TrainingProblem, settings: TrainingSettings, index: int, is_validation: Flags
) -> MemberTrainer:
    """Return a new member that is ready to train outside the marked rows."""
    trainer = MemberTrainer(problem, settings, index)
    trainer.start_phase(is_validation, settings.max_iter)
    return trainer


def compare_with_state_space(trainer: MemberTrainer) -> bool | None:
    """Return whether the state-space model outperforms a member as it is.

    The result is None without that model, and without early stopping, when the final model decides.
    """
    is_outperformed = trainer.settings.is_outperformed
    if is_outperformed is None or not trainer.settings.early_stopping:
        return None
    return is_outperformed(assemble_ensemble([trainer]).model)


def _run_successive_halving(trainers: Sequence[MemberTrainer], max_score: float) -> None:
    """Train in rounds of doubling length, and stop the worse half after each.

    The kinds of network converge at different rates, so each competes only with its own kind. All
    stop as soon as the state-space model would replace the best. A trainer above ``max_score``
    stops after a round, and all do if that is true of the smaller half.
    """
    settings = trainers[0].settings
    by_kind = defaultdict(list)
    for trainer in trainers:
        by_kind[type(trainer.problem.model), trainer.settings.uses_projection].append(trainer)
    groups = list(by_kind.values())
    # The last round has one trainer of each group, or two of the only one.
    round_count = max((max(map(len, groups)) - 1).bit_length() + (len(groups) > 1), 1)
    last_iteration = min(config.SELECTION_ITERATIONS, settings.max_iter)
    for remaining_count in reversed(range(round_count)):
        iteration = max(last_iteration >> remaining_count, 1)
        train = partial(MemberTrainer.train_until, iteration=iteration)
        active = list(chain(*groups))
        if max_score < np.inf:
            smaller = sorted(active, key=lambda trainer: len(trainer.weights))
            map_in_threads(train, smaller[: (len(active) + 1) // 2], settings.n_jobs)
            if all(trainer.score > max_score for trainer in trainers):
                return
        map_in_threads(train, active, settings.n_jobs)
        for group in groups:
            group.sort(key=lambda trainer: trainer.score)
            del group[(len(group) + 1) // 2 :]
            group[:] = [trainer for trainer in group if not trainer.score > max_score]
        best = min(trainers, key=lambda trainer: trainer.score)
        if remaining_count and compare_with_state_space(best):
            return


def _beats_baseline_on_all_rows(challenger: MemberTrainer, default: MemberTrainer) -> bool:
    """Guard against a validation block that is atypical, such as a nearly constant one."""
    min_length = max(
        challenger.problem.model.baseline.lag_order,
        challenger.problem.warmup_length,
        default.problem.warmup_length,
    )
    data = default.problem.data
    row_weights = data.row_weights * (data.history_lengths >= min_length)
    score, baseline_score = (
        Validator(trainer.problem, trainer.settings, row_weights).compute_scores(weights)[-1]
        for trainer, weights in ((challenger, challenger.weights), (default, 0 * default.weights))
    )
    return bool(score < baseline_score)


def _is_better(challenger: MemberTrainer, default: MemberTrainer, chance_ratios: Floats) -> bool:
    """Return whether a challenger has a lower score, and a clearly lower one at some horizon.

    On data with little noise, a near tie goes to the one that needs the shorter history.
    """
    ratios = challenger.scores / default.scores
    max_ratios = config.MAX_CHALLENGER_RATIO * chance_ratios
    if (
        challenger.score < config.LOW_NOISE_LOSS * default.initial_score
        and challenger.problem.warmup_length < default.problem.warmup_length
    ):
        return bool(ratios[-1] * max_ratios[-1] < 1)
    return bool(ratios[-1] < 1 and (ratios < max_ratios).any())


def _choose_index(
    trainers: Sequence[MemberTrainer], default_index: int, chance_ratios: Floats
) -> int:
    """Return the best challenger that is better than the default, or else the default."""
    default = trainers[default_index]
    for index in sorted(range(len(trainers)), key=lambda i: trainers[i].score):
        challenger = trainers[index]
        is_better = challenger is not default and _is_better(challenger, default, chance_ratios)
        if is_better and _beats_baseline_on_all_rows(challenger, trainers[0]):
            return index
    return default_index


def choose_selection_block(candidates: Sequence[Candidate]) -> Flags:
    """Mark the rows on which the candidates are compared."""
    warmup_length = max(candidate.problem.warmup_length for candidate in candidates)
    return choose_validation_block(candidates[0].problem.data, warmup_length, 1.0)


@contextmanager
def select_candidate(candidates: Sequence[Candidate]) -> Iterator[Selection]:
    """Compare candidates on the newest rows. The first is the default.

    Their trainers can be resumed until the context exits.
    """
    default = candidates[0]
    is_validation = choose_selection_block(candidates)
    trainers = {
        name: start_validation(
            build(is_validation) if build else problem, settings, 0, is_validation
        )
        for name, problem, settings, build, _ in candidates
    }
    selected = default
    scores = {}
    if trainers[default.name].score < np.inf:
        networks = [trainer for trainer in trainers.values() if trainer.settings.max_iter]
        chance_ratios = compute_chance_ratios(is_validation, default.settings.K)
        linear_score = trainers[default.name].initial_score
        max_score = np.inf
        default_index = 0
        for index, candidate in enumerate(candidates):
            score = trainers[candidate.name].score
            if candidate.is_preferred and score < chance_ratios[-1] * linear_score:
                default_index = index
                max_score = score / config.MAX_CHALLENGER_RATIO
        if networks:
            _run_successive_halving(networks, max_score)
        selected = candidates[_choose_index(list(trainers.values()), default_index, chance_ratios)]
        scores = {name: trainer.score for name, trainer in trainers.items()}
        if not default.settings.max_iter:
            del scores[default.name]
        scores[LINEAR_NAME] = linear_score
    trainer = trainers[selected.name]
    baseline_score = trainer.initial_score
    if selected.build_holdout_problem is not None:
        trainer = MemberTrainer(selected.problem, selected.settings, 0)
        if selected.settings.max_iter:
            trainer.start_phase(is_validation, selected.settings.max_iter)
    try:
        yield Selection(trainer, selected.name, trainers, scores, baseline_score)
    finally:
        # A trainer and its suspended phase form a reference cycle, which retains the workspace.
        for other in (trainer, *trainers.values()):
            other.end_phase()
