"""Find the windows of past inputs on which the residuals of a baseline depend.

If a residual depends on ``carrier[t] * m[t]``, where m is a filtered input, then the product of the
residual and the carrier is correlated with that input at the lags of the filter. One FFT gives this
cross-correlation at every lag, and orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad
1993) approximates the filter by triangles. The carriers are the current inputs and the constant 1.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
from scipy import fft
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from .._baselines.base import BaselineFit
from .._model.long_lags import SMOOTHING_FILTER, LongLagModel
from .._model.network import NetworkEnsemble
from .._model.program_builder import ProgramBuilder
from .._model.training_data import TrainingData
from .._typing import Flags, Floats
from . import config


def _fit_whitening_filter(values: Floats, length: int) -> Floats:
    """Return the prediction error filter of an autoregression, by the Yule-Walker equations."""
    covariances = np.array([values[lag:] @ values[: len(values) - lag] for lag in range(length)])
    covariances[0] = (1 + config.WHITENING_NOISE_FLOOR) * covariances[0] or 1.0
    if length == 1:
        return np.ones(1)
    return np.append(1.0, -solve_toeplitz(covariances[:-1], covariances[1:]))


def _clip_tails(values: Floats) -> Floats:
    """Center and clip, so that no coincidence of two extreme values is significant."""
    values = values - values.mean()
    limit = config.CORRELATION_CLIP * values.std()
    values = np.clip(values, -limit, limit)
    return values - values.mean()


def _compute_triangle_sums(values: Floats) -> list[Floats]:
    """Return, for each level, the inner products with the triangles that start at each lag."""
    sums = [values]
    while (dilation := 2 ** (len(sums) - 1)) * 2 < (length := len(sums[-1])):
        parts = (sums[-1][i * dilation : length - (2 - i) * dilation] for i in range(3))
        sums.append(SMOOTHING_FILTER @ np.array(list(parts)))
    return sums


def _make_triangle(level: int) -> Floats:
    return (2**level - np.abs(np.arange(1 - 2**level, 2**level))) / 4**level


def _subdivide_triangle(level: int, lag: int) -> list[tuple[int, int]]:
    """Return the level and lag of narrower triangles that span one, and a margin around it."""
    fine_level = max(level - config.WINDOW_SUBDIVISION_LEVELS, 0)
    step = 2**fine_level
    margin = config.WINDOW_MARGIN * step
    lags = range(lag - margin, lag + 2 * (2**level - step) + margin + 1, step)
    return [(fine_level, fine_lag) for fine_lag in sorted({max(i, 0) for i in lags})]


def _pursue_triangles(
    residuals: Floats, carrier: Floats, source: Floats, lag_count: int, threshold: float
) -> Iterator[tuple[float, tuple[int, int]]]:
    """Yield the z-score, and the level and newest lag, of each significant triangle, greedily.

    The first is subdivided, so that the networks can adapt the shape of the filter.
    """
    row_count = len(source)
    size = fft.next_fast_len(row_count + 3 * lag_count, real=True)
    spectrum = fft.rfft(source, size)

    def filter_spectrum(level: int, lag: int) -> Any:
        return spectrum * fft.rfft(np.pad(_make_triangle(level), (lag, 0)), size)

    def correlate_residuals(other_spectrum: Any) -> Floats:
        return fft.irfft(fft.rfft(carrier * residuals, size) * other_spectrum.conj(), size)

    basis = np.empty((0, row_count))  # orthonormal, and spans the terms found so far
    for index in range(config.MAX_WINDOW_COUNT):
        sums = _compute_triangle_sums(correlate_residuals(spectrum)[:lag_count])
        peaks = np.array([np.abs(values).max() for values in sums])
        norms = peaks / [np.linalg.norm(_make_triangle(level)) for level in range(len(sums))]
        deviation = np.linalg.norm(carrier * residuals) * source.std()
        if not norms.max() > threshold * deviation:
            return
        level = int(norms.argmax())
        triangle = level, int(np.abs(sums[level]).argmax())
        triangles = [triangle] if index else _subdivide_triangle(*triangle)
        for added in triangles:
            term = carrier * fft.irfft(filter_spectrum(*added), size)[:row_count]
            term -= basis @ term @ basis
            basis = np.vstack([basis, term / (np.linalg.norm(term) or 1.0)])
            residuals = residuals - basis[-1] @ residuals * basis[-1]
        # Slow residuals correlate with any wide window by chance. So a window must also
        # stand out from its own circular shifts.
        shifted = correlate_residuals(filter_spectrum(*triangle))
        if peaks[level] > threshold * np.linalg.norm(shifted) / np.sqrt(row_count):
            yield from product([float(norms.max() / deviation)], triangles)
        elif index == 0:
            return


def _build_mixing(values: Floats, weights: Floats) -> Floats:
    """Map (rows, windows) values to [-1, 1], as the filter ``weights`` and what it leaves of each.

    A wide filter takes few independent values in training, so later ones often exceed their range.
    The networks extrapolate badly, and clipping the windows themselves would not bound the filter.
    """
    slopes = np.linalg.lstsq((values @ weights)[:, None], values, rcond=None)[0]
    directions = np.column_stack([weights, np.eye(len(weights)) - weights[:, None] * slopes])
    directions = np.delete(directions, 1 + np.abs(weights).argmax(), axis=1)  # is redundant
    features = values @ directions
    low, high = features.min(axis=0), features.max(axis=0)
    return np.vstack([2 * directions, -low - high]) / np.maximum(high - low, 1e-9)


def find_long_lag_model(
    data: TrainingData, baseline: BaselineFit, is_fitted: Flags
) -> LongLagModel | None:
    """Return an untrained model with the windows that the marked rows show, if there are any."""
    lag_count = data.limit_lag_order(config.MAX_WINDOW_LAG, config.BASELINE.max_warmup_fraction)
    lags = np.minimum(baseline.model.lags, config.WINDOW_NETWORK_LAG_ORDER)
    sources = np.flatnonzero(~data.is_calendar)
    filter_length = min(config.WHITENING_LENGTH, baseline.model.lag_order)
    filters = np.array([_fit_whitening_filter(x, filter_length) for x in baseline.inputs.T])
    innovations = {i: _clip_tails(lfilter(filters[i], 1.0, baseline.inputs[:, i])) for i in sources}
    magnitudes = np.sqrt(is_fitted * data.row_weights) * ~np.isnan(data.targets.T)
    residuals = magnitudes * np.nan_to_num(data.targets - baseline.predictions).T
    residuals = np.array(list(map(_clip_tails, residuals)))
    # The search may be cut short, so it starts with the inputs that the error variance follows.
    variances = (residuals**2).sum(axis=0)
    inputs = list(map(_clip_tails, baseline.inputs.T[sources]))
    inputs.sort(key=lambda x: -((variances - variances.mean()) @ x**2) / (np.std(x**2) or 1.0))
    carriers = [1.0, *inputs]
    triples = product(carriers, range(data.output_count), sources)
    max_count = min(config.MAX_CORRELATED_VALUES // len(data.inputs), config.MAX_CORRELATED_PAIRS)
    searched = list(islice(triples, max_count))
    threshold = np.sqrt(2 * np.log(max(len(searched), 1) * lag_count))
    threshold += config.WINDOW_SIGNIFICANCE_MARGIN
    scored = []
    for index, (carrier, output, source) in enumerate(searched):
        triangles = _pursue_triangles(
            residuals[output],
            carrier * magnitudes[output],
            innovations[source],
            lag_count,
            threshold,
        )
        for score, triangle in triangles:
            scored.append((-score, index, (source, *triangle)))
    windows = list(dict.fromkeys(window for *_, window in sorted(scored)))[
        : config.MAX_WINDOW_COUNT
    ]
    if not windows:
        return None
    network = NetworkEnsemble.create_untrained(np.empty((0, 0)), 1, 1)
    model = LongLagModel(baseline.model, filters, np.array(windows), np.empty(0), lags, network)
    builder = ProgramBuilder(data.mapping, baseline.model)
    values = data.run_program(builder.build_program(model.add_window_layers(builder)))
    carrier, output, _ = searched[min(scored)[1]]
    weights = np.linalg.lstsq(
        (carrier * magnitudes[output])[:, None] * values, residuals[output], rcond=None
    )[0]
    return model._replace(mixing=_build_mixing(values[is_fitted], weights))
