"""Collect the weights of trained members into a model."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from .._model.training_data import TrainingData
from .._typing import Floats
from . import config
from .member import MemberTrainer


class TrainingResult(NamedTuple):
    """A trained model, and what the regressors report about its training."""

    model: Any
    loss_curve: Floats
    K: int  # the longest replay that gave a member its weights
    validation_scores: dict[str, float]
    is_outperformed: bool | None = None  # from ``settings.is_outperformed``, if that was called
    holdout_model: Any = None  # a like model that was not trained on the newest targets


def _compute_ranges(data: TrainingData, earlier_ranges: Floats | None = None) -> Floats:
    """Return the (outputs, 2) range of the targets; infinite for those that are not fed back."""
    values = data.targets if earlier_ranges is None else np.vstack([data.targets, earlier_ranges.T])
    is_fed_back = np.bincount(data.replayed_outputs, minlength=data.output_count) > 0
    ranges = np.column_stack([np.fmin.reduce(values), np.fmax.reduce(values)])
    return np.where(is_fed_back[:, None], ranges, [-np.inf, np.inf])


def assemble_ensemble(
    members: Sequence[MemberTrainer], earlier_ranges: Floats | None = None
) -> TrainingResult:
    """Return the model with the members' current weights."""
    problem = members[0].problem
    settings = members[0].settings
    network = problem.model.network._replace(
        hidden=np.array([member.hidden for member in members]),
        readout=np.array([member.readout for member in members]),
        activation=settings.activation,
        ranges=_compute_ranges(problem.data, earlier_ranges),
        limiter=config.OUTPUT_LIMITER,
    )
    curves = list(zip_longest(*(member.loss_curve for member in members), fillvalue=np.nan))
    loss_curve = np.nanmean(np.array(curves).reshape(-1, len(members)), axis=1)
    if not curves:  # the baseline's fit counts as one iteration
        loss_curve = np.array([members[0].baseline_error])
    K = max(member.K for member in members) if settings.has_auto_K else settings.K
    return TrainingResult(problem.model._replace(network=network), loss_curve, K, {})
