"""What an ensemble of networks is trained on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._model.training_data import TrainingData
from .._typing import Flags, Floats
from .settings import TrainingSettings


class TrainingProblem(NamedTuple):
    """The targets, a baseline's predictions of them, and the features that may correct those.

    The features and the baseline are linear in the replayed inputs. ``feedback_jacobian`` holds
    their derivatives, from which a rollout computes the effect of each value that it feeds back.
    """

    data: TrainingData
    model: Any  # a ReplayModel or MultiscaleModel, whose ``network`` is to be trained
    reference_inputs: Floats  # (rows, replayed): the inputs that the features were computed from
    features: Floats  # (rows, features); the last is 1
    baseline_predictions: Floats  # (rows, outputs)
    feedback_jacobian: Floats  # (lags * replayed, features + outputs), oldest lag first
    branch_features: Floats | None = None  # replace the features after the first step of a rollout
    min_training_length: int = 1  # rows with a shorter history are scored, but not trained on

    @property
    def start_length(self) -> int:
        """The history length from which the neurons run."""
        return self.model.network.start_length

    @property
    def warmup_length(self) -> int:
        """The history length from which the targets are scored."""
        return self.model.network.warmup_length


class Candidate(NamedTuple):
    """A model that competes in selection. With ``settings.max_iter`` 0, it is a baseline alone."""

    name: str  # its key in ``validation_scores_``
    problem: TrainingProblem
    settings: TrainingSettings
    # Takes the validation rows and returns the problem for selection, if the baseline could overfit
    build_holdout_problem: Callable[[Flags], TrainingProblem] | None = None
    is_preferred: bool = False  # if so, it is the default once it beats the first one's baseline
