"""The training of one member of an ensemble."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from .._model.long_lags import LongLagModel
from .._parameters import MAX_LM_WEIGHTS
from .._typing import Flags, Floats
from . import config
from .initialization import draw_hidden_weights, initialize_from_hessian
from .loss import ReplayLoss
from .optimizers import (
    WeightPrior,
    iterate_adam,
    iterate_lbfgs,
    iterate_levenberg_marquardt,
    iterate_variable_projection,
)
from .problem import TrainingProblem
from .rollout_graph import build_rollout_graph
from .settings import TrainingSettings
from .validation import NEGLIGIBLE_LOSS, Validator, compute_chance_ratios


def list_stages(K: int) -> list[int]:
    """Return replay lengths that grow geometrically from 1 to K."""
    step_count = max(round(np.log(K) / np.log(config.STAGE_RATIO)), 1)
    return sorted({round(K ** (i / step_count)) for i in range(step_count + 1)})


class MemberTrainer:
    """Trains one network in *stages* of growing replay length, and keeps its best weights.

    A *phase* trains outside a validation block, or on all rows. Its stages are all scored on
    replays of ``settings.K`` steps, and each continues from the best weights so far.

    Parameters
    ----------
    problem : TrainingProblem
        What to train on.
    settings : TrainingSettings
        How to train.
    index : int
        The member's position in the ensemble, which decides its seed.

    Attributes
    ----------
    weights : ndarray
        The best flat weights so far.
    scores, initial_scores : ndarray of shape (settings.K,)
        The scores of those weights at each horizon, and those at the start of the phase.
    K : int
        The replay length of the stage that found those weights.
    best_iteration : int
        The iteration that found them; 0 is the baseline alone.
    loss_curve : list of float
        The one-step training error after each iteration.
    baseline_error : float
        That of the baseline alone.
    """

    _hidden_shape: tuple[int, int]
    _hidden_size: int

    def __init__(self, problem: TrainingProblem, settings: TrainingSettings, index: int) -> None:
        self.problem = problem
        self.settings = settings
        self._index = index
        self._rng = np.random.default_rng([settings.seed, index])
        data = problem.data
        self._is_warm = data.history_lengths >= problem.warmup_length
        residuals = (data.targets - problem.baseline_predictions)[self._is_warm]
        counts = np.maximum((~np.isnan(residuals)).sum(axis=0), 1)
        errors = np.maximum(np.nansum(residuals**2, axis=0) / counts, NEGLIGIBLE_LOSS)
        # Outputs are weighted by their inverse error, so an exact one would dominate the loss.
        is_trained = errors >= config.EXACT_OUTPUT_LOSS * errors.max()
        self._output_weights = is_trained * errors[is_trained].mean() / errors
        self.baseline_error = float(errors.mean())
        self._prior = self._draw_prior(errors)
        self._row_weights: Floats = data.row_weights
        self._stages = list_stages(settings.K)
        if not settings.uses_projection:  # without it, a stage of one step gains nothing
            self._stages = self._stages[1:] or self._stages
        self._iterations: Iterator[None] = iter(())
        self.weights: Floats = self._prior.center
        self._initial_weights = self.weights
        self.scores = self.initial_scores = np.full(settings.K, np.inf)
        self._chance_ratios: Floats = np.ones(settings.K)
        self.K = self._stages[0]
        self.best_iteration = 0
        self.loss_curve: list[float] = []

    def _draw_prior(self, baseline_errors: Floats) -> WeightPrior:
        """Center the prior on random hidden weights and a zero readout."""
        settings = self.settings
        neuron_count = settings.n_neurons
        state_size = neuron_count * settings.is_recurrent
        feature_count = self.problem.features.shape[1]
        self._hidden_shape = (state_size + feature_count, neuron_count)
        self._hidden_size = (state_size + feature_count) * neuron_count
        readout_scale = np.sqrt(baseline_errors).repeat(feature_count + neuron_count)
        weight_count = self._hidden_size + len(readout_scale)
        if settings.solver == "lm" and weight_count > MAX_LM_WEIGHTS:
            raise ValueError(
                f'solver="lm" has a limit of {MAX_LM_WEIGHTS:,} weights, and n_neurons='
                f'{neuron_count} gives {weight_count:,} on this data. Use solver="lbfgs", or fewer '
                "neurons."
            )
        hidden = draw_hidden_weights(state_size, feature_count, neuron_count, self._rng)
        if settings.uses_projection:
            hidden[:-1] *= config.PROJECTION_GAIN_FACTOR
        scale = np.append(np.ones(hidden.size), readout_scale)
        return WeightPrior(np.append(hidden, 0 * readout_scale), scale, settings.alpha)

    @property
    def score(self) -> float:
        """The score of the best weights over all steps; infinite without targets."""
        return float(self.scores[-1])

    @property
    def initial_score(self) -> float:
        """That at the start of the phase."""
        return float(self.initial_scores[-1])

    @property
    def hidden(self) -> Floats:
        """A (state + features, neurons) view of the hidden weights."""
        return self.weights[: self._hidden_size].reshape(self._hidden_shape)

    @property
    def readout(self) -> Floats:
        """An (outputs, features + neurons) view of the readout weights."""
        return self.weights[self._hidden_size :].reshape(self.problem.data.output_count, -1)

    def _build_loss(self, K: int, row_weights: Floats) -> tuple[ReplayLoss, float]:
        """Return the loss on a newly sampled graph, and the number of its targets."""
        settings = self.settings._replace(K=K)
        graph = build_rollout_graph(self.problem, settings, self._rng)
        loss = ReplayLoss(self.problem, graph, settings)
        loss.residual_weights *= self._output_weights * row_weights[loss.rows, None]
        totals = np.bincount(loss.rows, loss.residual_weights.sum(axis=1), len(row_weights))
        return loss, float(row_weights @ (totals > 0)) * np.count_nonzero(self._output_weights)

    def _start_optimizer(self, loss: ReplayLoss, target_count: float, K: int) -> Iterator[Floats]:
        arguments = loss, self.weights, self._prior, target_count
        solver = self.settings.solver
        is_large = len(self.weights) > config.MAX_AUTO_LM_WEIGHTS
        if solver == "lbfgs" or (solver == "auto" and is_large):
            return iterate_lbfgs(*arguments)
        if K == 1 and self.settings.uses_projection:
            return iterate_variable_projection(*arguments, self._rng)
        return iterate_levenberg_marquardt(*arguments, self._rng)

    def _log_iteration(self, loss: ReplayLoss) -> None:
        self.loss_curve.append(loss.compute_one_step_error())
        self.settings.iteration_callback()

    def _iterate_stages(
        self, validator: Validator, row_weights: Floats, max_iteration: int
    ) -> Iterator[None]:
        """Yield after each iteration. A stage ends when the score stops improving."""
        curve = self.loss_curve
        for K in self._stages[self._stages.index(self.K) :]:
            is_last = self._stages[-1] == K
            start = len(curve)
            stop = start + int((is_last or config.MAX_STAGE_FRACTION) * (max_iteration - start))
            tolerance = max(self.settings.tol, 0.0 if is_last else config.STAGE_TOLERANCE)
            loss, target_count = self._build_loss(K, row_weights)
            if not target_count:
                return
            # The full score may lag far behind a gain within the stage's own steps. But an exact
            # one-step fit keeps improving even if its replays diverge.
            horizons = [K - 1, -1] if K > 1 else [-1]
            reference_scores = self.scores[horizons]
            useful_count = 0  # iterations of this stage up to its last gain beyond the tolerance
            optimizer = self._start_optimizer(loss, target_count, K)
            for count, weights in enumerate(islice(optimizer, stop - start), start=1):
                self._log_iteration(loss)
                scores = validator.compute_scores(weights)
                if scores[-1] < self.score:
                    self.scores = scores
                    self.weights = weights
                    self.best_iteration = len(curve)
                    self.K = K
                if (is_gain := scores[horizons] < reference_scores * (1 - tolerance)).any():
                    reference_scores[is_gain] = scores[horizons][is_gain]
                    useful_count = count
                yield
                timeout = config.N_ITER_NO_CHANGE + useful_count // config.N_ITER_NO_CHANGE_DIVISOR
                if count >= useful_count + timeout:
                    break
            if self.settings.has_auto_K and self.best_iteration <= start < stop and K > 1:
                return  # a still longer replay is unlikely to help

    def _initialize_from_residuals(self, is_training: Flags) -> None:
        """Adapt the hidden weights, and so the prior's center, to one output's residuals."""
        problem = self.problem
        outputs = np.flatnonzero(self._output_weights)
        output = outputs[self._index % len(outputs)]
        rows = np.flatnonzero(problem.data.has_target & is_training)
        rows = rows[:: len(rows) // config.MAX_MEMBER_ROWS + 1]
        residuals = problem.data.targets[rows, output] - problem.baseline_predictions[rows, output]
        initialize_from_hessian(self.hidden, problem.features[rows], np.nan_to_num(residuals))

    def start_phase(self, is_validation: Flags | None, max_iteration: int) -> None:
        """Prepare to train outside the marked rows or, with None, on all rows."""
        scored_weights = self._row_weights * self._is_warm
        is_complete = self.problem.data.history_lengths >= self.problem.min_training_length
        training_weights = scored_weights * is_complete
        if is_validation is not None:
            training_weights = training_weights * ~is_validation
            scored_weights = scored_weights * is_validation
            self._chance_ratios = compute_chance_ratios(is_validation, self.settings.K)
        may_be_product = not len(self.problem.data.replayed) or isinstance(
            self.problem.model, LongLagModel
        )
        if self.weights is self._prior.center and may_be_product:
            self._initialize_from_residuals(training_weights > 0)
        self.end_phase()
        self.scores = np.full(self.settings.K, np.inf)
        if scored_weights.any():
            validator = Validator(self.problem, self.settings, scored_weights)
            self.scores = validator.compute_scores(self.weights)
            if self.weights is not self._prior.center and is_validation is not None:
                # A warm start may have adapted to a change in the dynamics that has since ended.
                center_scores = validator.compute_scores(self._prior.center)
                if center_scores[-1] < self.score:
                    self.weights = self._prior.center
                    self.scores = center_scores
            if self.score < np.inf:
                self._iterations = self._iterate_stages(validator, training_weights, max_iteration)
        self._initial_weights = self.weights
        self.initial_scores = self.scores

    def train_until(self, iteration: int) -> None:
        """Continue the phase up to an iteration, unless it ends earlier."""
        while len(self.loss_curve) < iteration and next(self._iterations, True) is None:
            pass

    def end_phase(self) -> None:
        """Free the workspace of the loss and the optimizer."""
        self._iterations = iter(())

    def discard_insignificant_gain(self) -> None:
        """Restore the phase's initial weights, unless the gain at some horizon is significant."""
        if (self.scores >= self._chance_ratios * self.initial_scores).all():
            self.weights = self._initial_weights
            self.scores = self.initial_scores
            self.best_iteration = 0
            self.K = self._stages[0]

    def scale_regularization(self, factor: float) -> None:
        """Multiply ``alpha`` by a factor."""
        self._prior = self._prior._replace(strength=factor * self._prior.strength)

    def train_on_random_problems(
        self, draw_problem: Callable[[np.random.Generator], TrainingProblem]
    ) -> None:
        """Take each Adam step on a newly drawn problem, so that its noise cannot be learned."""
        settings = self.settings
        self.K = settings.K
        loss, target_count = self._build_loss(self.K, self._row_weights)

        def draw_loss() -> tuple[ReplayLoss, float]:
            nonlocal loss
            self.problem = draw_problem(self._rng)
            loss, count = self._build_loss(self.K, self.problem.data.row_weights)
            return loss, count

        if not target_count:
            return
        # The learning rate is constant, and then decays linearly to 0.
        step_count = settings.max_iter * config.STEPS_PER_ITERATION
        schedule = np.minimum(
            np.linspace(1 / config.ADAM_DECAY_FRACTION, 0, step_count, endpoint=False), 1
        )
        rates = config.ADAM_LEARNING_RATE / np.sqrt(settings.n_neurons) * schedule
        rates = rates.reshape(-1, config.STEPS_PER_ITERATION)
        for weights in iterate_adam(draw_loss, self.weights, self._prior, rates):
            self.weights = weights
            self._log_iteration(loss)

    def set_warm_start(self, weights: Floats, prior_center: Floats, row_weights: Floats) -> None:
        """Continue from flat ``weights``, in the last stage, with (rows,) ``row_weights``."""
        self.weights = weights
        self._prior = self._prior._replace(center=prior_center)
        self._row_weights = self._row_weights * row_weights
        self._stages = [self.settings.K]
        self.K = self.settings.K
