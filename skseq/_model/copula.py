"""The dependence between the errors of one forecast: that of a linear model's, as a copula."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz
from scipy.signal import oaconvolve

from .._typing import Floats, Ints

_MAX_DENSE_LENGTH = 256  # up to this many steps, a matrix product is faster than an FFT
_MAX_GAP_LENGTH = 512  # a longer gap before the forecast correlates its steps as this one does


class ErrorCopula(NamedTuple):
    """Correlated innovations, which each output sums through an impulse response."""

    mixing: Floats  # (outputs, outputs): a square root of the innovations' correlation matrix
    sources: Ints  # (outputs, sources): the innovations that each responds to, its own first
    response: Floats  # (leads, outputs, sources), in units of each output's one-step error
    period: int  # beyond those leads, this many of them repeat

    def _extend_response(self, length: int) -> Floats:
        count = len(self.response)
        cycle_length = self.period if self.period < count else 1
        leads = np.arange(length)
        repeated_leads = count - cycle_length + (leads - count) % cycle_length
        return self.response[np.minimum(leads, repeated_leads)]

    def compute_variances(self, weights: Floats) -> Floats:
        """Return the (leads, outputs) variances of sums of the sources, with these weights."""
        loadings = self.mixing[self.sources]
        correlations = loadings @ loadings.swapaxes(1, 2)
        return np.einsum("los,ost,lot->lo", weights, correlations, weights)

    def draw_scores(
        self, gap_length: int, n_steps: int, count: int, rng: np.random.Generator
    ) -> Floats:
        """Return (count, n_steps, outputs) standard normal scores, after some missing rows."""
        length = min(gap_length, _MAX_GAP_LENGTH) + n_steps
        output_count = len(self.mixing)
        noise = rng.standard_normal((output_count, count * length))
        noise = (noise if output_count == 1 else self.mixing @ noise).reshape(-1, count, length)
        response = self._extend_response(length)
        scores = np.zeros((count, n_steps, output_count))
        for (output, index), source in np.ndenumerate(self.sources):
            taps = response[:, output, index]
            if length <= _MAX_DENSE_LENGTH:
                errors = noise[source] @ np.triu(toeplitz(taps))
            else:
                errors = oaconvolve(noise[source], taps[None], axes=1)
            scores[..., output] += errors[:, length - n_steps : length]
        scores /= np.sqrt(self.compute_variances(response).cumsum(axis=0)[-n_steps:])
        return scores
