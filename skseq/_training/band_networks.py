"""Fit the first two stages of the multiscale model: the bands, and a network for each."""

from typing import Any, NamedTuple

import numpy as np

from .._model.bands import BandNetwork, BandStages, pad_series, select_coefficients
from .._model.columns import ColumnMapping, compute_center_and_scale
from .._model.scaling import MinMaxScaling
from .._model.training_data import TrainingData
from .._model.wavelets import BandInterpolator, WaveletTransform, get_filter_bank
from .._threads import map_in_threads
from .._typing import Floats, Ints
from . import config
from .assembly import TrainingResult
from .replay import fit_fixed_level_model
from .settings import TrainingSettings


class MultiscaleSettings(NamedTuple):
    """The multiscale regressor's parameters of the same names. None stands for "auto"."""

    wavelet: Any
    level: int | None
    basis: str
    decomposition: str
    reconstruction: str
    interpolation: str
    input_memory: int | None
    n_hidden: int
    has_memory_candidates: bool  # whether the storage and long-lag models compete,
    has_full_band_candidates: bool  # and those of the replay regressor


class BandNetworkFit(NamedTuple):
    """A band's network, and how it was trained."""

    network: BandNetwork
    settings: TrainingSettings
    result: TrainingResult


class BandStagesFit(NamedTuple):
    """Fitted stages, and what the public estimators that show them need besides."""

    stages: BandStages
    scaled_means: Floats  # (banded inputs,)
    network_fits: list[BandNetworkFit]


def _fit_band_network(
    X: Floats, y: Floats, offsets: Ints, feedback_outputs: Ints, settings: TrainingSettings
) -> BandNetworkFit:
    """Fit a replay model to one band's (coefficients, inputs) and (coefficients, outputs)."""
    replayed = np.flatnonzero(feedback_outputs >= 0)
    replayed_targets = X.shape[1] + feedback_outputs[replayed]
    rows = np.hstack([X, y])
    rows[:, replayed_targets] = np.roll(X[:, replayed], -1, axis=0)
    rows[np.ix_(offsets[1:] - 1, replayed_targets)] = np.nan
    if np.isnan(rows).all(axis=0).any():  # a single coefficient, which none follows
        rows = np.nan_to_num(rows)
    center, scale = compute_center_and_scale(rows)
    scale = np.maximum(scale, config.MIN_BAND_SCALE)
    center[replayed_targets] = center[replayed]
    scale[replayed_targets] = scale[replayed]
    mapping = ColumnMapping.from_inputs_and_targets(center, scale, feedback_outputs)
    K = min(settings.K, int(np.diff(offsets).max())) if len(replayed) else 1
    settings = settings._replace(K=K, n_members=1, n_jobs=None)
    data = TrainingData.from_rows(rows, offsets, mapping)
    max_order = max(len(X), config.MIN_BAND_TAP_COUNT) // X.shape[1]
    lag_order = int(np.clip(max_order, 1, config.BAND_NETWORK_LAG_ORDER))
    result = fit_fixed_level_model(data, settings, lag_order)
    return BandNetworkFit(BandNetwork(mapping, result.model), settings, result)


def fit_band_stages(
    data: TrainingData,
    inputs: Floats,
    banded_inputs: Ints,
    level: int,
    settings: TrainingSettings,
    multiscale: MultiscaleSettings,
) -> BandStagesFit:
    """Fit the stages to the (rows, inputs) of the data, without gaps and in the units of X.

    For a replayed output, a band's network predicts the band's next coefficient. For any other, it
    predicts the same band of the target. It trains on one phase of an undecimated band: the other
    phases are near copies, and would leak into the validation block.
    """
    inputs = inputs[:, banded_inputs]
    targets = data.targets
    offsets = data.sequence_offsets
    feedback_outputs = data.feedback_output_indices[banded_inputs]
    is_direct = multiscale.decomposition == "direct"
    if is_direct or data.sequence_lengths.max() < 2**level:
        copied_rows, offsets, _ = pad_series(offsets, level)
        inputs = inputs[copied_rows]
        targets = targets[copied_rows]
    if is_direct:
        feedback_outputs = np.full_like(feedback_outputs, -1)
    filters = get_filter_bank(multiscale.wavelet)
    scaling = MinMaxScaling.from_values(inputs)
    scaled = scaling.transform(inputs)
    transform = WaveletTransform(filters, level, multiscale.decomposition, multiscale.basis)
    strides = transform.tree.get_strides()
    input_bands = transform.compute_bands(scaled, offsets, 0.0)
    target_bands = transform.compute_bands(targets, offsets, 0.0)

    def fit_band(band: int) -> BandNetworkFit:
        X, band_offsets, _ = select_coefficients(input_bands[..., band], offsets, strides[band])
        y = select_coefficients(target_bands[..., band], offsets, strides[band])[0]
        return _fit_band_network(X, y, band_offsets, feedback_outputs, settings)

    # The finest band has the most coefficients, so it starts first.
    fits = map_in_threads(fit_band, reversed(range(len(strides))), settings.n_jobs)[::-1]
    interpolation = multiscale.interpolation if transform.is_critically_sampled else "hold"
    interpolator = BandInterpolator(filters, len(strides), interpolation, multiscale.basis)
    networks = [fit.network for fit in fits]
    stages = BandStages(banded_inputs, scaling, transform, networks, interpolator)
    return BandStagesFit(stages, scaled.mean(axis=0), fits)
