"""Solve many small non-linear least-squares problems at once.

SciPy's solvers take one problem at a time, and each evaluation here is a call to a Pipeline. So
this is Gauss-Newton with a backtracking line search, vectorized over the problems.
"""

from collections.abc import Callable

import numpy as np

from .._typing import Flags, Floats
from .steps import StepError

_MAX_ITERATIONS = 60  # Gauss-Newton iterations
_MAX_BACKTRACKS = 12  # step reductions in one line search
_BACKTRACK_DIVISOR = 4  # each reduction divides the step by this
_MIN_RADIUS = 1e-5  # the lower limit of an unknown's radius (see find_roots), relative to its scale
_FINITE_DIFFERENCE_STEP = 1e-5  # relative to the radius
_MIN_RELATIVE_DIFFERENCE = 1e-12  # added to it, relative to abs(x), to exceed rounding error
_STEP_TOLERANCE = 1e-8  # a step below this fraction of the radius has converged
_ROUNDING_TOLERANCE = 1e-15  # added to it, relative to abs(x)
_MIN_EIGENVALUE = 1e-9  # of a full-rank normal matrix that is scaled to a unit diagonal
_RIDGE = 1e-13  # added to that diagonal, so that the matrix is never singular


def _compute_jacobian_inverse(
    compute_residuals: Callable[[Floats], Floats], x: Floats, residuals: Floats, deltas: Floats
) -> tuple[Floats, Flags]:
    """Return the pseudo-inverse of each forward-difference Jacobian, and whether it has full rank.

    ``x`` and its increments ``deltas`` have shape (problems, unknowns), and ``residuals`` has shape
    (problems, residuals). The results have shapes (problems, unknowns, residuals) and (problems,).
    """
    identity = np.eye(x.shape[1])
    differences = np.stack(
        [compute_residuals(x + deltas * basis) - residuals for basis in identity], 1
    )
    jacobian: Floats = np.where(np.isfinite(differences), differences, 0.0) / deltas[..., None]
    norms = np.sqrt(np.einsum("nrq,nrq->nr", jacobian, jacobian))[..., None]
    is_full_rank = (norms > 0).all(axis=(1, 2))
    norms[norms == 0] = 1.0
    jacobian /= norms
    if x.shape[1] > 1:
        normal_matrix = jacobian @ jacobian.swapaxes(1, 2)
        is_full_rank &= np.linalg.eigvalsh(normal_matrix)[:, 0] > _MIN_EIGENVALUE
        jacobian = np.linalg.solve(normal_matrix + _RIDGE * identity, jacobian)
    return jacobian / norms, is_full_rank


def find_roots(
    compute_residuals: Callable[[Floats], Floats], start: Floats, scales: Floats
) -> tuple[Floats, Floats, Flags]:
    """Minimize the sum of squared residuals of each of many independent problems.

    Parameters
    ----------
    compute_residuals : callable
        Maps (problems, unknowns) values to (problems, residuals). Residuals that are NaN at
        ``start`` are ignored.
    start : ndarray of shape (problems, unknowns)
        The initial guess.
    scales : ndarray of shape (unknowns,)
        The typical magnitude of each unknown.

    Returns
    -------
    x : ndarray of shape (problems, unknowns)
        The solutions.
    residuals : ndarray of shape (problems, residuals)
        The residuals at the last accepted iterate.
    is_determined : ndarray of bool, of shape (problems,)
        Whether the Jacobian had full rank at ``start``.
    """

    def try_residuals(x: Floats) -> Floats:
        try:
            return compute_residuals(x)
        except StepError:
            raise
        except ValueError:  # outside the domain of a step, for at least one problem
            return np.full_like(residuals, np.nan)

    def compute_costs(values: Floats) -> Floats:
        return np.square(np.where(is_used, values, 0.0)).sum(axis=1)

    def is_negligible(step: Floats) -> Flags:
        return (np.abs(step) <= _STEP_TOLERANCE * radii + _ROUNDING_TOLERANCE * np.abs(x)).all(
            axis=1
        )

    x = start.copy()
    residuals = compute_residuals(x)
    is_used = np.isfinite(residuals)
    is_active = np.ones(len(x), dtype=bool)
    for iteration in range(_MAX_ITERATIONS):
        # The radius within which the residuals are assumed to be linear in x. It is smaller near
        # 0, where a logarithm has high curvature.
        radii = np.clip(np.abs(x), _MIN_RADIUS * scales, scales + np.abs(x - start))
        deltas = (x + _FINITE_DIFFERENCE_STEP * radii + _MIN_RELATIVE_DIFFERENCE * np.abs(x)) - x
        inverse, is_full_rank = _compute_jacobian_inverse(try_residuals, x, residuals, deltas)
        if iteration == 0:
            is_determined = is_full_rank
        step = -np.einsum("nrq,nq->nr", inverse, np.where(is_used, residuals, 0.0))
        step[~is_active] = 0.0
        for _ in range(_MAX_BACKTRACKS):
            candidate_residuals = try_residuals(x + step)
            is_worse = is_active & ~(compute_costs(candidate_residuals) <= compute_costs(residuals))
            if not (is_worse & ~is_negligible(step)).any():
                break
            step[is_worse] /= _BACKTRACK_DIVISOR
        is_moved = is_active & ~is_worse
        x[is_moved] += step[is_moved]
        residuals[is_moved] = candidate_residuals[is_moved]
        step = -np.einsum("nrq,nq->nr", inverse, np.where(is_used, residuals, 0.0))
        is_converged = is_negligible(step)
        x[is_moved & is_converged] += step[is_moved & is_converged]
        if not (is_active := is_moved & ~is_converged).any():
            break
    return x, residuals, is_determined
