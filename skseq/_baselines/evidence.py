"""Bayesian linear regression, with the prior chosen by evidence maximization (MacKay 1992)."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats

MIN_NOISE_VARIANCE = 1e-11  # of a target with unit variance; keeps the factorization accurate
_LOG_VARIANCE_RANGE = (-40, 8)  # likewise
_INITIAL_NOISE_FRACTION = 0.1  # of the target's mean square
_MAX_ITERATIONS = 20
_MAX_STEP = 0.5  # in standard deviations of the hyperprior
_TOLERANCE = 0.1  # in log evidence,
_ROW_TOLERANCE = 1e-4  # plus this for each row


class Moments(NamedTuple):
    """The sufficient statistics of a regression of y on X."""

    gram: Floats  # X'X
    cross_products: Floats  # X'y
    target_sum_of_squares: float  # y'y
    row_count: float

    def subtract_weights(self, weights: Floats) -> "Moments":
        """Return the moments with ``y - X @ weights`` as the target."""
        cross_products = self.cross_products - self.gram @ weights
        reduction = float(weights @ (self.cross_products + cross_products))
        return self._replace(
            cross_products=cross_products,
            target_sum_of_squares=self.target_sum_of_squares - reduction,
        )

    def change_basis(self, basis: Floats) -> "Moments":
        """Return the moments of ``X @ basis``."""
        return self._replace(
            gram=basis.T @ self.gram @ basis, cross_products=basis.T @ self.cross_products
        )


class Hyperprior(NamedTuple):
    """The weights are independent Gaussians with the log-variances ``design @ hyperparameters``.

    The hyperparameters are independent Gaussians too.
    """

    design: Floats  # (weights, hyperparameters)
    mean: Floats  # (hyperparameters,)
    deviation: Floats  # (hyperparameters,)


class EvidenceFit(NamedTuple):
    """The prior and the noise that maximize the evidence."""

    weight_variances: Floats
    noise_variance: float
    log_evidence: float
    hyperparameters: Floats


def factorize_precision(gram: Floats, noise_variance: float) -> Floats:
    """Return the lower Cholesky factor of ``gram / noise_variance + I``, with jitter if needed."""
    for jitter in 10.0 ** np.arange(-14, 1):
        precision = gram / noise_variance
        precision.flat[:: len(gram) + 1] = precision.diagonal() * (1 + jitter) + 1
        lower, error_code = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
        if not error_code:
            break
    return lower


def maximize_evidence(
    moments: Moments,
    prior: Hyperprior,
    initial: EvidenceFit | None = None,
    noise_floor: float = MIN_NOISE_VARIANCE,
) -> EvidenceFit:
    """Find the hyperparameters by Fisher scoring, and the noise variance by MacKay's fixed point.

    With the weights w scaled to a unit prior, and their posterior covariance S, let R = I - S. The
    gradient with respect to the log-variances is (w^2 - diag R) / 2, and their Fisher information
    is R^2 / 2, element by element.
    """
    gram, cross_products, sum_of_squares, row_count = moments
    hyperparameters = prior.mean
    noise = max(_INITIAL_NOISE_FRACTION * sum_of_squares / row_count, noise_floor)
    if initial is not None:
        hyperparameters = initial.hyperparameters
        noise = initial.noise_variance
    prior_precision = prior.deviation**-2.0
    best = None
    for _ in range(_MAX_ITERATIONS):
        variances = np.exp(np.clip(prior.design @ hyperparameters, *_LOG_VARIANCE_RANGE))
        scales = np.sqrt(variances)
        lower = factorize_precision(gram * scales * scales[:, None], noise)
        weights = lapack.dpotrs(lower, scales * cross_products / noise, lower=True)[0]
        penalized_error = max(sum_of_squares - weights @ (scales * cross_products), 0.0)
        offset = hyperparameters - prior.mean
        log_evidence = -0.5 * (
            penalized_error / noise + row_count * np.log(noise) + prior_precision @ offset**2
        ) - np.sum(np.log(lower.diagonal()))
        improvement = np.inf if best is None else log_evidence - best.log_evidence
        if best is None or improvement > 0:
            best = EvidenceFit(variances, noise, log_evidence, hyperparameters)
        if abs(improvement) < _TOLERANCE + _ROW_TOLERANCE * row_count:
            break
        # Only the lower triangle of S is computed; it becomes that of R^2, with a halved diagonal.
        triangle = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
        degrees_of_freedom = 1 - triangle.diagonal()
        triangle **= 2
        triangle.flat[:: len(gram) + 1] = degrees_of_freedom**2 / 2
        projected = prior.design.T @ triangle @ prior.design
        information = (projected + projected.T) / 2 + np.diag(prior_precision)
        gradient = prior.design.T @ (weights**2 - degrees_of_freedom) / 2 - prior_precision * offset
        step = np.linalg.solve(information, gradient) / prior.deviation
        hyperparameters = hyperparameters + np.clip(step, -_MAX_STEP, _MAX_STEP) * prior.deviation
        squared_error = penalized_error - noise * weights @ weights
        noise = max(squared_error / max(row_count - degrees_of_freedom.sum(), 0.5), noise_floor)
    assert best is not None
    return best
