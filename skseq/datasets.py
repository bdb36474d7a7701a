"""Generated series."""

from numbers import Integral, Real

import numpy as np
from scipy import fft
from scipy.signal import lfilter

from ._parameters import MAX_VALUES, Range, Seed, check_parameter, draw_seed
from ._typing import Floats

__all__ = ["make_long_memory", "make_mackey_glass", "make_short_memory"]

_LENGTH = Range(Integral, 1, MAX_VALUES)


def make_mackey_glass(
    n_samples: int = 400,
    *,
    tau: float = 17.0,
    a: float = 0.2,
    b: float = 0.1,
    c: float = 10.0,
    sampling: float = 6.0,
    step: float = 0.1,
    scale: bool = True,
    random_state: Seed = None,
) -> Floats:
    """Generate the Mackey-Glass series, which is chaotic at the default settings.

    Euler's method integrates ``dx/dt = a x(t - tau) / (1 + x(t - tau)^c) - b x(t)`` from a random
    history. The first 1,000 time units are dropped.

    Parameters
    ----------
    n_samples : int, default=400
        The number of rows.
    tau : float, default=17.0
        The delay, rounded to whole steps.
    a, b, c : float, default=0.2, 0.1, 10.0
        The constants of the equation.
    sampling : float, default=6.0
        The time between rows, rounded to whole steps.
    step : float, default=0.1
        The integration step.
    scale : bool, default=True
        Whether to map the values to [-1, 1].
    random_state : int, RandomState or None, default=None
        Draws the history.

    Returns
    -------
    ndarray of shape (n_samples, 1)
        The series.
    """
    check_parameter("n_samples", n_samples, _LENGTH)
    check_parameter("step", step, Range(Real, 1e-4, 1.0))
    for name, value in (("tau", tau), ("sampling", sampling)):
        check_parameter(name, value, Range(Real, step, 1e4))
    for name, value, most in (("a", a, 1e3), ("b", b, 1 / step), ("c", c, 1e2)):
        check_parameter(name, value, Range(Real, 0.0, most))
    delay, stride = round(tau / step), round(sampling / step)
    wanted = round(1000 / step) + stride * np.arange(n_samples)
    block, series = (
        np.random.default_rng(draw_seed(random_state)).uniform(0.5, 1.3, delay),
        np.empty(n_samples),
    )
    before, keep = block[0], 1 - step * b
    # Within one delay, the delayed term is already known, and the rest is a linear filter.
    for first in range(0, wanted[-1] + 1, delay):
        delayed, before = np.append(before, block[:-1]), block[-1]
        drive = step * a * delayed / (1 + delayed**c)
        block = lfilter([1.0], [1.0, -keep], drive, zi=[keep * before])[0]
        low, high = np.searchsorted(wanted, [first, first + delay])
        series[low:high] = block[wanted[low:high] - first]
    if scale:
        series = 2 * (series - series.min()) / (np.ptp(series) or 1.0) - 1
    return series[:, None]


def make_long_memory(
    n_samples: int = 1000, *, hurst: float = 0.8, random_state: Seed = None
) -> Floats:
    """Generate fractionally differenced Gaussian noise, ARFIMA(0, hurst - 1/2, 0).

    The draw is exact, by circulant embedding of the autocovariance, and costs O(n log n).

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    hurst : float, default=0.8
        The Hurst exponent, strictly between 0 and 1. At 0.5 the series is white noise.
    random_state : int, RandomState or None, default=None
        Draws the noise.

    Returns
    -------
    ndarray of shape (n_samples, 1)
        The series, from a process with mean 0 and variance 1.
    """
    check_parameter("n_samples", n_samples, _LENGTH)
    check_parameter("hurst", hurst, Range(Real, 0.0, 1.0, closed=False))
    half, d = fft.next_fast_len(n_samples, real=True), hurst - 0.5
    lags = np.arange(1, half + 1)
    covariance = np.append(1.0, np.cumprod((lags - 1 + d) / (lags - d)))
    spectrum = np.maximum(fft.dct(covariance, type=1), 0.0)
    noise = np.random.default_rng(draw_seed(random_state)).standard_normal(2 * half)
    return fft.irfft(np.sqrt(spectrum) * fft.rfft(noise))[:n_samples, None].copy()


def make_short_memory(
    n_samples: int = 1000, *, tau: float = 15.0, random_state: Seed = None
) -> Floats:
    """Generate a stationary Gaussian AR(1) series, with autocorrelation ``exp(-lag / tau)``.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of rows.
    tau : float, default=15.0
        The correlation time, in rows.
    random_state : int, RandomState or None, default=None
        Draws the noise.

    Returns
    -------
    ndarray of shape (n_samples, 1)
        The series, from a process with mean 0 and variance 1.
    """
    check_parameter("n_samples", n_samples, _LENGTH)
    check_parameter("tau", tau, Range(Real, 0.0, np.inf, closed=False))
    noise = np.random.default_rng(draw_seed(random_state)).standard_normal(n_samples)
    noise[1:] *= np.sqrt(-np.expm1(-2 / tau))
    return lfilter([1.0], [1.0, -np.exp(-1 / tau)], noise)[:, None]
