"""Optimizers, as generators.

Each yields a new array of weights after every iteration. Its last call of ``loss.compute_value``
must be at those weights, since the caller computes the validation loss from the residuals.

All minimize ``n log(loss) + strength |(weights - center) / scale|^2`` for n targets. That is the
negative log posterior under a Gaussian prior, with the noise variance profiled out. So the
regularization vanishes as the fit becomes exact.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .._typing import Floats
from . import config
from .loss import ReplayLoss

_MIN_LOSS = 1e-22  # a mean squared error that is only rounding error
_ARMIJO_COEFFICIENT = 2e-4  # 1e-4, doubled since the gradients are halved


class WeightPrior(NamedTuple):
    """A Gaussian prior on the flat weights."""

    center: Floats
    scale: Floats
    strength: float


class _Objective:
    """The objective, divided by the number of targets."""

    def __init__(self, loss: ReplayLoss, prior: WeightPrior, target_count: float) -> None:
        self._loss = loss
        self._center = prior.center
        self._floor = _MIN_LOSS * loss.residual_weights.sum()
        self.precision = prior.strength / prior.scale**2 / target_count
        self.squared_error = 0.0  # at the weights last evaluated

    def compute_value(self, weights: Floats) -> float:
        self.squared_error = self._loss.compute_value(weights) + self._floor
        self._offset = weights - self._center
        return float(np.log(self.squared_error) + self.precision @ self._offset**2)

    def compute_gradient(self) -> Floats:
        """Return half the gradient at the weights last evaluated."""
        return self._loss.compute_gradient() / self.squared_error + self.precision * self._offset


class _SecantHistory:
    """Recent steps, and the change in the gradient over each."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=config.LBFGS_HISTORY_SIZE)

    def add_pair(self, step: Floats, gradient_change: Floats) -> bool:
        """Store a pair if it has positive curvature, and return whether it has."""
        if (curvature := float(step @ gradient_change)) > 0:
            self._pairs.append((step, gradient_change, curvature))
        return curvature > 0

    def compute_step(self, gradient: Floats, precondition: Callable[[Floats], Floats]) -> Floats:
        """Apply the two-loop recursion (Nocedal 1980) around an initial inverse Hessian."""
        direction = -gradient
        coefficients = []
        for step, gradient_change, curvature in reversed(self._pairs):
            coefficients.append(step @ direction / curvature)
            direction -= coefficients[-1] * gradient_change
        direction = precondition(direction)
        for step, gradient_change, curvature in self._pairs:
            direction += (coefficients.pop() - gradient_change @ direction / curvature) * step
        return direction


def _solve_cholesky(factor: Floats, vector: Floats) -> Floats:
    return blas.dtrsv(factor, blas.dtrsv(factor, vector, lower=True), lower=True, trans=1)


def _compute_damping_factor(decrease: float, predicted_decrease: float) -> float:
    """Return Nielsen's (1999) update for a step that decreased the objective."""
    gain_ratio = min(-np.expm1(-decrease) / predicted_decrease, 1)
    return max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3)


def iterate_levenberg_marquardt(
    loss: ReplayLoss,
    weights: Floats,
    prior: WeightPrior,
    target_count: float,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Take damped Gauss-Newton steps until none helps.

    A factorization costs as much as many gradients. So later iterations reuse each as the
    preconditioner of a few L-BFGS steps, which also correct the error of the sketched Hessian.
    """
    objective = _Objective(loss, prior, target_count)
    value = objective.compute_value(weights)
    gradient = objective.compute_gradient()
    damping = config.INITIAL_DAMPING * objective.squared_error
    metric = prior.scale**-2.0
    for iteration in count():
        squared_error = objective.squared_error
        hessian = loss.estimate_hessian(rng, config.SKETCH_ROWS_PER_WEIGHT)
        diagonal = hessian.diagonal() + squared_error * objective.precision
        for attempt in range(config.MAX_STEP_ATTEMPTS):
            np.fill_diagonal(hessian, diagonal + damping * metric)
            factor, step, error_code = lapack.dposv(
                hessian.T, -squared_error * gradient, lower=True
            )
            decrease = -np.inf if error_code else value - objective.compute_value(weights + step)
            if decrease > 0:
                break
            damping *= 2.0 * 2**attempt
        else:
            return
        predicted_decrease = damping / squared_error * metric @ step**2 - gradient @ step
        damping *= _compute_damping_factor(decrease, predicted_decrease)

        secants = _SecantHistory()
        for remaining in reversed(
            range(1 + min(iteration // config.ITERATIONS_PER_SECANT_STEP, config.MAX_SECANT_STEPS))
        ):
            gradient_change = objective.compute_gradient() - gradient
            weights = weights + step
            value -= decrease
            gradient = gradient + gradient_change
            if not remaining:
                break
            secants.add_pair(step, squared_error * gradient_change)
            step = secants.compute_step(squared_error * gradient, partial(_solve_cholesky, factor))
            if not (decrease := value - objective.compute_value(weights + step)) > 0:
                step *= config.BACKTRACKING_FACTOR
                if not (decrease := value - objective.compute_value(weights + step)) > 0:
                    objective.compute_value(weights)
                    break
        yield weights


def _solve_readout(loss: ReplayLoss, weights: Floats, center: Floats, ridge: Floats) -> Floats:
    """Return the weights with the readout that minimizes a one-step loss plus a ridge penalty.

    It uses QR, because the normal equations would lose the precision that noise-free data allow.
    """
    loss.compute_value(weights)
    inputs = loss.get_readout_inputs()
    size = inputs.shape[1]
    solved = weights.copy()
    first = len(weights) - size * loss.residuals.shape[1]
    for output, magnitudes in enumerate(np.sqrt(loss.residual_weights).T):
        block = slice(first + output * size, first + (output + 1) * size)
        rows = np.flatnonzero(magnitudes)
        errors = np.column_stack([inputs[rows], loss.residuals[rows, output]])
        penalties = np.column_stack([np.eye(size), (weights - center)[block]])
        system = np.vstack(
            [magnitudes[rows, None] * errors, np.sqrt(ridge[block, None]) * penalties]
        )
        upper = lapack.dgeqrf(system)[0][:size]
        step, error_code = lapack.dtrtrs(upper[:, :size], upper[:, size])
        solved[block] -= 0 if error_code else step
    return solved


def iterate_variable_projection(
    loss: ReplayLoss,
    weights: Floats,
    prior: WeightPrior,
    target_count: float,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Take Levenberg-Marquardt steps in the hidden weights, and solve for the readout after each.

    This is variable projection (Golub and Pereyra 1973; Kaufman 1975), for a one-step loss, which
    is quadratic in the readout.
    """
    objective = _Objective(loss, prior, target_count)
    objective.compute_value(weights)
    weights = _solve_readout(
        loss, weights, prior.center, objective.squared_error * objective.precision
    )
    value = objective.compute_value(weights)
    damping = config.INITIAL_DAMPING * objective.squared_error
    metric = prior.scale**-2.0
    metric[-loss.get_readout_inputs().shape[1] * loss.residuals.shape[1] :] = 0.0
    while True:
        squared_error = objective.squared_error
        ridge = squared_error * objective.precision
        gradient = objective.compute_gradient()
        hessian = loss.estimate_hessian(rng, config.PROJECTION_ROWS_PER_WEIGHT)
        diagonal = hessian.diagonal() + ridge
        for attempt in range(config.MAX_STEP_ATTEMPTS):
            # The readout is not damped, so the factorization needs some jitter.
            np.fill_diagonal(hessian, diagonal * (1 + 1e-15 * 4**attempt) + damping * metric)
            _, step, error_code = lapack.dposv(hessian.T, -squared_error * gradient, lower=True)
            if not error_code:
                solved = _solve_readout(loss, weights + step, prior.center, ridge)
                if (decrease := value - objective.compute_value(solved)) > 0:
                    break
            damping *= 2.0 * 2**attempt
        else:
            return
        predicted_decrease = damping / squared_error * metric @ step**2 - gradient @ step
        damping *= _compute_damping_factor(decrease, predicted_decrease)
        weights = solved
        value -= decrease
        yield weights


def iterate_lbfgs(
    loss: ReplayLoss, weights: Floats, prior: WeightPrior, target_count: float
) -> Iterator[Floats]:
    """Take L-BFGS steps (Liu and Nocedal 1989), with Armijo backtracking, until none helps."""
    objective = _Objective(loss, prior, target_count)
    secants = _SecantHistory()
    value = objective.compute_value(weights)
    gradient = objective.compute_gradient()
    metric = prior.scale**2
    step_size = config.LBFGS_INITIAL_STEP
    for step_count in count():
        step = secants.compute_step(gradient, partial(np.multiply, step_size * metric))
        for _ in range(config.MAX_STEP_ATTEMPTS):
            new_value = objective.compute_value(weights + step)
            if new_value < value + _ARMIJO_COEFFICIENT * gradient @ step:
                break
            step *= config.BACKTRACKING_FACTOR
        else:
            if step_count % config.STEPS_PER_ITERATION:
                objective.compute_value(weights)
                yield weights
            return
        gradient_change = objective.compute_gradient() - gradient
        if secants.add_pair(step, gradient_change):
            step_size = float((step @ gradient_change) / (metric @ gradient_change**2))
        weights = weights + step
        value = new_value
        gradient = gradient + gradient_change
        if (step_count + 1) % config.STEPS_PER_ITERATION == 0:
            yield weights


class AdamMoments:
    """The state of Adam (Kingma and Ba 2015).

    Parameters
    ----------
    weights : ndarray
        Gives the shape and the dtype.
    """

    def __init__(self, weights: Floats) -> None:
        self._first = np.zeros_like(weights)
        self._second = np.zeros_like(weights)
        self._step_count = 0

    def compute_step(self, gradient: Floats) -> Floats:
        """Take a gradient, and return what to subtract for a learning rate of 1, after warm-up."""
        self._step_count += 1
        count = self._step_count
        rate = config.ADAM_SECOND_MOMENT_RATE
        self._first += 0.1 * (gradient - self._first)
        self._second += rate * (gradient**2 - self._second)
        root_mean_square = np.sqrt(self._second / (1 - (1 - rate) ** count))
        warmup = min(count / config.ADAM_WARMUP_STEPS, 1)
        return warmup / (1 - 0.9**count) * self._first / (root_mean_square + 1e-9)


def iterate_adam(
    draw_loss: Callable[[], tuple[ReplayLoss, float]],
    weights: Floats,
    prior: WeightPrior,
    learning_rates: Floats,
) -> Iterator[Floats]:
    """Take Adam steps.

    Each step draws a new loss and its target count. ``learning_rates`` is (iterations, steps).
    """
    moments = AdamMoments(weights)
    for iteration_rates in learning_rates:
        for rate in iteration_rates:
            loss, target_count = draw_loss()
            objective = _Objective(loss, prior, target_count)
            objective.compute_value(weights)
            step = moments.compute_step(objective.compute_gradient() * prior.scale)
            weights = weights - rate * prior.scale * step
        objective.compute_value(weights)
        yield weights
