"""Fit the multiscale model: choose its size, fit the band stages, and train the reconstruction."""

from functools import partial

import numpy as np

from .._arrays import forward_fill
from .._kernels.algebra import IDENTITY
from .._model.columns import ColumnMapping, compute_center_and_scale
from .._model.filter_tree import count_bands, find_max_level
from .._model.multiscale import DirectMultiscaleModel, MultiscaleModel
from .._model.storage import StorageModel
from .._model.training_data import TrainingData
from .._model.wavelets import check_series_length, get_filter_bank
from .._parameters import MAX_NEURONS, MAX_TAPS
from .._typing import Flags
from . import config
from .assembly import TrainingResult
from .band_networks import BandStagesFit, MultiscaleSettings, fit_band_stages
from .candidates import CandidateBuilder, LongBaseline, list_candidates
from .long_lags import find_long_lag_model
from .problem import Candidate
from .reconstruction import build_long_lag_problem, build_reconstruction_problem
from .replay import fit_fixed_level_model, select_without_networks, train_selected
from .sampling import sample_training_data
from .selection import choose_selection_block
from .settings import TrainingSettings
from .storage import build_storage_candidate, train_storage_model
from .storage_network import find_gate_inputs


def _choose_band_lags(data: TrainingData, banded_count: int) -> int:
    lag_count = np.clip(len(data.inputs) // config.ROWS_PER_BAND_LAG, *config.BAND_LAG_RANGE)
    return max(config.MIN_BAND_LAGS, int(lag_count / np.sqrt(banded_count)))


def _choose_sizes(
    data: TrainingData, mapping: ColumnMapping, banded_count: int, multiscale: MultiscaleSettings
) -> tuple[list[int], int]:
    """Return the candidate levels, deepest first, and the values to read of each band."""
    filter_length = get_filter_bank(multiscale.wavelet).shape[1]
    band_lags = multiscale.input_memory or _choose_band_lags(data, banded_count)
    taps_per_band = banded_count * band_lags
    if multiscale.level is not None:
        # Without y, the first row of each series is only an input, and is not in the data.
        row_count = int(data.sequence_lengths.max()) + int((mapping.input_columns < 0).any())
        check_series_length(multiscale.wavelet, multiscale.level, row_count)
        levels = [multiscale.level]
    else:
        max_lookback = data.limit_lag_order(len(data.inputs), config.BASELINE.max_warmup_fraction)
        max_dilation = max(max_lookback / (band_lags + filter_length - 2), 1)
        max_band_count = min(config.MAX_AUTO_BAND_COUNT, config.MAX_AUTO_TAP_COUNT // taps_per_band)
        max_level = min(config.MAX_AUTO_LEVEL, find_max_level(multiscale.basis, max_band_count))
        level = max(1, min(int(np.log2(max_dilation)), max_level))
        levels = [level, config.SHORT_LEVEL] if level > config.SHORT_LEVEL else [level]
    if (tap_count := taps_per_band * count_bands(multiscale.basis, levels[0])) > MAX_TAPS:
        raise ValueError(
            f"level={levels[0]} and input_memory={band_lags} give the reconstruction {tap_count:,} "
            f"inputs on {banded_count} columns with basis={multiscale.basis!r}; the limit is "
            f"{MAX_TAPS:,}."
        )
    return levels, band_lags


def _get_reconstruction_settings(
    settings: TrainingSettings, multiscale: MultiscaleSettings
) -> TrainingSettings:
    # A rollout assumes the same response at every row, which only undecimated bands have.
    K = settings.K if multiscale.decomposition == "indirect" else 1
    return settings._replace(n_neurons=multiscale.n_hidden, K=K, is_recurrent=False)


def _list_memory_candidates(
    data: TrainingData,
    baseline: LongBaseline,
    is_validation: Flags,
    level: int,
    settings: TrainingSettings,
    multiscale: MultiscaleSettings,
) -> list[Candidate]:
    """Return the long-lag candidate if it finds windows, and the storage one if it has inputs."""
    if not is_validation.any():
        return []
    candidates = []
    model = find_long_lag_model(data, baseline.refit_without(is_validation), ~is_validation)
    if model is not None:
        candidates.append(
            baseline.build_candidate(
                f"long lags, {len(model.windows)} windows",
                partial(build_long_lag_problem, data, model, settings.K),
                _get_reconstruction_settings(settings, multiscale),
            )
        )
    if (find_gate_inputs(data) & ~data.is_calendar).any() and settings.activation != IDENTITY:
        candidates.append(
            build_storage_candidate(data, baseline.fit.model, is_validation, level, settings)
        )
    return candidates


def _fit_causal_model(
    data: TrainingData,
    mapping: ColumnMapping,
    settings: TrainingSettings,
    multiscale: MultiscaleSettings,
) -> tuple[TrainingResult, BandStagesFit]:
    """Select among the reconstructions and the other candidates that the parameters allow."""
    banded_inputs = np.flatnonzero(~data.is_calendar | data.is_calendar.all())
    sample = sample_training_data(data, settings.seed)
    levels, band_lags = _choose_sizes(sample, mapping, len(banded_inputs), multiscale)
    neuron_count = min(config.FULL_BAND_SIZE_RATIO * settings.n_neurons, MAX_NEURONS)
    builder = CandidateBuilder(data, sample, settings._replace(n_neurons=neuron_count))
    baseline = builder.fit_long_baseline(None)
    candidates = []
    # Each form is a level, and whether it is shift-invariant.
    forms = [(levels[0], True)]
    if multiscale.has_full_band_candidates:
        builder = builder.screen_networks(baseline)
        if select_without_networks(builder, baseline):
            builder = builder.exclude_networks()
        candidates = list_candidates(builder, baseline, None, min(2 * neuron_count, MAX_NEURONS))
    elif len(sample.replayed) or len(levels) > 1:
        forms.append((levels[-1], False))
    inputs = mapping.unstandardize_inputs(baseline.fit.inputs)
    band_settings = settings._replace(is_outperformed=None)
    if settings.has_auto_K:
        band_settings = band_settings._replace(K=min(settings.K, config.FIXED_AUTO_K))
    fits = {
        level: fit_band_stages(sample, inputs, banded_inputs, level, band_settings, multiscale)
        for level in dict(forms)
    }
    reconstruction_settings = _get_reconstruction_settings(settings, multiscale)
    for level, is_shift_invariant in forms:
        build_problem = partial(
            build_reconstruction_problem,
            sample,
            fits[level].stages,
            mapping,
            band_lags,
            reconstruction_settings.K,
            is_shift_invariant,
        )
        name = f"{'shift-invariant' if is_shift_invariant else 'fixed-level'}, level {level}"
        candidates.append(baseline.build_candidate(name, build_problem, reconstruction_settings))
    if multiscale.has_memory_candidates:
        # These do not warm up for longer than the reconstruction, so the block stays the same.
        is_validation = choose_selection_block(candidates)
        candidates += _list_memory_candidates(
            sample, baseline, is_validation, levels[0], settings, multiscale
        )
    result = train_selected(candidates)
    if isinstance(result.model, StorageModel) and not result.is_outperformed:
        result = train_storage_model(sample, result, levels[0], settings)
    is_banded = isinstance(result.model, MultiscaleModel)
    return result, fits[result.model.stages.transform.level if is_banded else levels[0]]


def _fit_direct_model(
    data: TrainingData,
    mapping: ColumnMapping,
    settings: TrainingSettings,
    multiscale: MultiscaleSettings,
) -> tuple[TrainingResult, BandStagesFit]:
    data = sample_training_data(data, settings.seed)
    offsets = data.sequence_offsets
    levels, band_lags = _choose_sizes(data, mapping, data.input_count, multiscale)
    inputs = mapping.unstandardize_inputs(forward_fill(data.inputs, offsets))
    fit = fit_band_stages(
        data, inputs, np.arange(data.input_count), levels[-1], settings, multiscale
    )
    is_idwt = multiscale.reconstruction == "idwt"
    features = fit.stages.predict_direct(
        fit.stages.compile_band_programs(), inputs, offsets, is_idwt
    )
    center, scale = compute_center_and_scale(features)
    no_feedback = np.full(features.shape[1], -1)
    result = fit_fixed_level_model(
        data._replace(
            inputs=(features - center) / scale,
            feedback_output_indices=no_feedback,
            calendar_inputs=(),
        ),
        _get_reconstruction_settings(settings, multiscale),
        band_lags,
    )
    reconstruction_mapping = ColumnMapping.from_inputs_and_targets(
        np.append(center, mapping.center[mapping.target_columns]),
        np.append(scale, mapping.scale[mapping.target_columns]),
        no_feedback,
    )
    model = DirectMultiscaleModel(fit.stages, is_idwt, reconstruction_mapping, result.model)
    return result._replace(model=model), fit


def fit_multiscale_model(
    data: TrainingData,
    mapping: ColumnMapping,
    settings: TrainingSettings,
    multiscale: MultiscaleSettings,
) -> tuple[TrainingResult, BandStagesFit]:
    """Return the model with its reconstruction's training, and the fit of its band stages.

    ``mapping`` is the one that standardized the data; the stages work in the units of X.
    """
    fit = _fit_direct_model if multiscale.decomposition == "direct" else _fit_causal_model
    return fit(data, mapping, settings, multiscale)
