"""Detect seasonal cycles as sharp peaks in the periodogram."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._arrays import forward_fill
from .._model.training_data import TrainingData
from .._typing import Floats
from .base import BaselineConfig

_OVERSAMPLING = 4  # spectrum points for each frequency bin
_MAIN_LOBE_WIDTH = 4 * _OVERSAMPLING  # of the Hann window, in points


def find_spectral_peaks(data: TrainingData, config: BaselineConfig) -> list[Floats]:
    """Return, for each output, the angular frequencies of its strongest cycles.

    They come from the first differences of the longest series. Only replayed outputs have any.
    """
    longest = data.sequence_lengths.argmax()
    start, stop = data.sequence_offsets[longest : longest + 2]
    series = forward_fill(data.targets[max(start, stop - config.max_spectrum_rows) : stop])
    differences = np.nan_to_num(np.diff(series, axis=0))
    is_long_enough = len(differences) >= config.min_spectrum_rows
    return [
        _find_peak_frequencies(signal, config)
        if is_long_enough and output in data.feedback_output_indices
        else np.empty(0)
        for output, signal in enumerate(differences.T)
    ]


def _find_peak_frequencies(signal: Floats, config: BaselineConfig) -> Floats:
    size = fft.next_fast_len(_OVERSAMPLING * len(signal), real=True)
    power = np.abs(fft.rfft((signal - signal.mean()) * np.hanning(len(signal)), size)) ** 2
    windows = sliding_window_view(np.pad(power, _MAIN_LOBE_WIDTH // 2), _MAIN_LOBE_WIDTH + 1)
    peaks = np.flatnonzero(power >= windows.max(axis=1))
    peaks = peaks[peaks >= _MAIN_LOBE_WIDTH]
    bins = np.arange(-config.peak_neighborhood, config.peak_neighborhood + 1)
    neighbors = np.minimum(np.abs(peaks[:, None] + _OVERSAMPLING * bins), len(power) - 1)
    background = np.median(power[neighbors], axis=1) + 1e-9 * power.max()
    prominence = power[peaks] / (background + 1e-300)
    strongest = np.argsort(-prominence)[: config.max_peak_count]
    return 2 * np.pi * peaks[strongest[prominence[strongest] > config.min_peak_prominence]] / size
