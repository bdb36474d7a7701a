"""The saved form of every fitted attribute, as dictionaries of arrays and numbers.

The keys in this file are the format, and the names beside them are the code's. A rename changes
only the latter. Any other change needs a new ``FORMAT`` and a function in ``migrations.py``.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._data.frequency import Frequency
from .._data.index import LastTimestamp
from .._data.training_rows import Fingerprint, TrainingRows
from .._kernels.algebra import ACTIVATIONS
from .._model.arx import ARXModel
from .._model.bands import BandNetwork, BandStages
from .._model.columns import ColumnMapping, ColumnRoles
from .._model.copula import ErrorCopula
from .._model.distribution import ErrorDistribution
from .._model.fitted_model import FittedModel
from .._model.limits import TargetLimits
from .._model.long_lags import LongLagModel
from .._model.multiscale import DirectMultiscaleModel, MultiscaleModel
from .._model.network import NetworkEnsemble
from .._model.program_builder import OutputLimiter
from .._model.replay import ReplayModel
from .._model.scaling import MinMaxScaling
from .._model.state_space import StateSpaceModel
from .._model.storage import StorageModel, StorageNetwork
from .._model.wavelets import BandInterpolator, WaveletTransform

FORMAT = 2


class Codec(NamedTuple):
    """Converts a value that is not None to its saved form and back."""

    to_state: Callable[[Any], Any]
    from_state: Callable[[Any], Any]


# For each saved key: the name of an attribute, or that name and the codec of its value.
Fields = Mapping[str, str | tuple[str, Codec]]


def check_keys(state: Mapping[str, Any], expected: Iterable[str], description: str) -> None:
    """Raise if a saved dictionary has a missing or an unknown key."""
    missing = sorted(set(expected) - set(state))
    unknown = sorted(set(state) - set(expected))
    if missing or unknown:
        raise ValueError(
            f"The saved state of {description} is corrupt, or is from an unreleased version: "
            f"it lacks the keys {missing} and has the unknown keys {unknown}."
        )


def get_attribute_names(fields: Fields) -> list[str]:
    """Return the names of the attributes that some fields save."""
    return [field if isinstance(field, str) else field[0] for field in fields.values()]


def to_state(attributes: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    """Return the saved form of some attributes."""
    state = {}
    for (key, field), name in zip(fields.items(), get_attribute_names(fields), strict=True):
        value = attributes[name]
        state[key] = value if isinstance(field, str) or value is None else field[1].to_state(value)
    return state


def from_state(state: Mapping[str, Any], fields: Fields, description: str) -> dict[str, Any]:
    """Invert ``to_state``."""
    check_keys(state, fields, description)
    attributes = {}
    for (key, field), name in zip(fields.items(), get_attribute_names(fields), strict=True):
        value = state[key]
        is_plain = isinstance(field, str) or value is None
        attributes[name] = value if is_plain else field[1].from_state(value)  # type: ignore[union-attr]
    return attributes


def _make_codec(constructor: Callable[..., Any], fields: Fields) -> Codec:
    """Return the codec of a named tuple, which ``constructor`` makes from its saved fields."""
    description = constructor.__qualname__.partition(".")[0]
    return Codec(
        lambda value: to_state(value._asdict(), fields),
        lambda state: constructor(**from_state(state, fields, description)),
    )


def _make_list_codec(item_codec: Codec) -> Codec:
    return Codec(
        lambda items: [item_codec.to_state(item) for item in items],
        lambda states: [item_codec.from_state(state) for state in states],
    )


def _make_union_codec(variants: Mapping[str, tuple[type, Codec]]) -> Codec:
    """Return the codec of a value of one of several types, which is saved as [key, state]."""
    keys = {value_type: key for key, (value_type, _) in variants.items()}
    return Codec(
        lambda value: [keys[type(value)], variants[keys[type(value)]][1].to_state(value)],
        lambda state: variants[state[0]][1].from_state(state[1]),
    )


_FREQUENCY = _make_codec(
    Frequency, {"unit": "unit", "step": "step", "slots": ("slots", Codec(list, tuple))}
)
_MAPPING = _make_codec(
    ColumnMapping,
    {
        "center": "center",
        "scale": "scale",
        "input_columns": "input_columns",
        "feedback_output_indices": "feedback_output_indices",
        "target_columns": "target_columns",
    },
)
_BASELINE = _make_codec(
    ARXModel, {"lags": "lags", "orders": "orders", "coef": "coef", "intercept": "intercept"}
)
_LIMITER = _make_codec(
    OutputLimiter,
    {
        "peak_decay": "peak_decay",
        "max_peak": "max_peak",
        "attenuation_end": "attenuation_end",
        "attenuation_rate": "attenuation_rate",
        "margin": "margin",
        "min_headroom": "min_headroom",
    },
)
_NETWORK = _make_codec(
    NetworkEnsemble,
    {
        "mixing": "mixing",
        "hidden": "hidden",
        "readout": "readout",
        "activation": ("activation", Codec(ACTIVATIONS.__getitem__, ACTIVATIONS.index)),
        "start_length": "start_length",
        "warmup_length": "warmup_length",
        "ranges": "ranges",
        "limiter": ("limiter", _LIMITER),
    },
)
_FALLBACK_FIELDS: Fields = {
    "baseline": ("baseline", _BASELINE),
    "network_lags": "network_lags",
    "network": ("network", _NETWORK),
}
_REPLAY_MODEL = _make_codec(
    ReplayModel,
    {
        **_FALLBACK_FIELDS,
        "quantization": "quantization",
        "fallback": ("fallback", _make_codec(ReplayModel, _FALLBACK_FIELDS)),
    },
)
_STATE_SPACE_MODEL = _make_codec(
    StateSpaceModel,
    {
        "periods": "periods",
        "filters": "filters",
        "variants": "variants",
        "uses_root": "uses_root",
        "memory_length": "memory_length",
        "checkpoint_interval": "checkpoint_interval",
        "max_step": "max_step",
        "covariate_inputs": "covariate_inputs",
        "smoothed_inputs": "smoothed_inputs",
        "smoothing_rates": "smoothing_rates",
        "relative_inputs": "relative_inputs",
        "time_step": "time_step",
        "fallback_length": "fallback_length",
        "fallback_magnitudes": "fallback_magnitudes",
        "regression": ("regression", _NETWORK),
        "correction": ("correction", _NETWORK),
    },
)
_SCALING = _make_codec(
    MinMaxScaling,
    {"data_min": "data_min", "data_max": "data_max", "scale": "scale", "offset": "offset"},
)
_WAVELET_TRANSFORM = _make_codec(
    WaveletTransform,
    {"filters": "filters", "level": "level", "decomposition": "decomposition", "basis": "basis"},
)
_INTERPOLATOR = _make_codec(
    BandInterpolator,
    {"filters": "filters", "band_count": "band_count", "kind": "kind", "basis": "basis"},
)
_BAND_NETWORK = _make_codec(
    BandNetwork, {"mapping": ("mapping", _MAPPING), "model": ("model", _REPLAY_MODEL)}
)
_BAND_STAGES = _make_codec(
    BandStages,
    {
        "banded_inputs": "banded_inputs",
        "scaling": ("scaling", _SCALING),
        "transform": ("transform", _WAVELET_TRANSFORM),
        "networks": ("networks", _make_list_codec(_BAND_NETWORK)),
        "interpolator": ("interpolator", _INTERPOLATOR),
    },
)
_CAUSAL_MULTISCALE_MODEL = _make_codec(
    MultiscaleModel,
    {
        "stages": ("stages", _BAND_STAGES),
        "baseline": ("baseline", _BASELINE),
        "band_lags": "band_lags",
        "is_shift_invariant": "is_shift_invariant",
        "network": ("network", _NETWORK),
    },
)
_DIRECT_MULTISCALE_MODEL = _make_codec(
    DirectMultiscaleModel,
    {
        "stages": ("stages", _BAND_STAGES),
        "is_idwt": "is_idwt",
        "reconstruction_mapping": ("reconstruction_mapping", _MAPPING),
        "reconstruction": ("reconstruction", _REPLAY_MODEL),
    },
)
_LONG_LAG_MODEL = _make_codec(
    LongLagModel,
    {
        "baseline": ("baseline", _BASELINE),
        "whitening_filters": "whitening_filters",
        "windows": "windows",
        "mixing": "mixing",
        "network_lags": "network_lags",
        "network": ("network", _NETWORK),
    },
)
_STORAGE_NETWORK = _make_codec(
    StorageNetwork, {"weights": "weights", "scales": "scales", "capacities": "capacities"}
)
_STORAGE_MODEL = _make_codec(
    StorageModel,
    {
        "members": ("members", _make_list_codec(_STORAGE_NETWORK)),
        "error_model": ("error_model", _BASELINE),
        "start_length": "start_length",
        "baseline": ("baseline", _BASELINE),
        "network": ("network", _NETWORK),
    },
)
_MULTISCALE_MODEL = _make_union_codec(
    {
        "bands": (MultiscaleModel, _CAUSAL_MULTISCALE_MODEL),
        "direct": (DirectMultiscaleModel, _DIRECT_MULTISCALE_MODEL),
        "long_lags": (LongLagModel, _LONG_LAG_MODEL),
        "storage": (StorageModel, _STORAGE_MODEL),
        "replay": (ReplayModel, _REPLAY_MODEL),
    }
)
_COLUMN_ROLES = _make_codec(
    ColumnRoles,
    {
        "mapping": ("mapping", _MAPPING),
        "feature_count": "feature_count",
        "target_names": "target_names",
        "is_target_flat": "is_target_flat",
        "masked_values": "masked_values",
        "time_zones": "time_zones",
    },
)
_TARGET_LIMITS = _make_codec(
    TargetLimits,
    {
        "minimum": "minimum",
        "maximum": "maximum",
        "non_negative": "non_negative",
        "has_zero_mass": "has_zero_mass",
        "innovation_limit": "innovation_limit",
    },
)
_COPULA = _make_codec(
    ErrorCopula,
    {"mixing": "mixing", "sources": "sources", "response": "response", "period": "period"},
)
_DISTRIBUTION = _make_codec(
    ErrorDistribution,
    {
        "period": "period",
        "warmup_length": "warmup_length",
        "default_errors": "default_errors",
        "default_levels": "default_levels",
        "is_proportional": "is_proportional",
        "lead_terms": "lead_terms",
        "coefficients": "coefficients",
        "residuals": "residuals",
        "copula": ("copula", _COPULA),
        "optimism": "optimism",
        "out_of_sample_errors": "out_of_sample_errors",
        "min_errors": "min_errors",
    },
)
_FINGERPRINT = _make_codec(
    Fingerprint, {"hashes": "hashes", "rows": "rows", "offsets": "offsets", "window": "window"}
)
_LAST_TIMESTAMP = _make_codec(
    LastTimestamp,
    {
        "ticks": "ticks",
        "dtype": "dtype",
        "frequency": ("frequency", _FREQUENCY),
        "added_count": "added_count",
    },
)
_TRAINING_ROWS = _make_codec(
    TrainingRows,
    {
        "row_count": "row_count",
        "fingerprint": ("fingerprint", _FINGERPRINT),
        "time_span": "time_span",
        "recent": "recent",
        "end": ("end", _LAST_TIMESTAMP),
        "last_key": "last_key",
        "static_columns": "static_columns",
    },
)


def _make_fitted_model_codec(weights_codec: Codec) -> Codec:
    fields: Fields = {
        "columns": ("columns", _COLUMN_ROLES),
        "limits": ("limits", _TARGET_LIMITS),
        "weights": ("weights", weights_codec),
        "state_space": ("state_space", _STATE_SPACE_MODEL),
        "distribution": ("distribution", _DISTRIBUTION),
    }
    return _make_codec(FittedModel.from_weights, fields)


_ESTIMATOR: Fields = {
    "feature_count": "n_features_in_",
    "feature_names": "feature_names_in_",
    "frequency": ("_frequency", _FREQUENCY),
}
_REGRESSOR: Fields = {
    **_ESTIMATOR,
    "training_rows": ("_training_rows", _TRAINING_ROWS),
    "replayed": "replayed_",
    "loss_curve": "loss_curve_",
    "iteration_count": "n_iter_",
    "replay_length": "K_",
    "periods": "season_length_",
    "validation_scores": ("validation_scores_", Codec(lambda scores: [*scores.items()], dict)),
}
REPLAY_REGRESSOR: Fields = {
    **_REGRESSOR,
    "model": ("_fitted_model", _make_fitted_model_codec(_REPLAY_MODEL)),
    "initial_network": ("_initial_network", _NETWORK),
    "lag_order": "input_memory_",
    "full_fit_row_count": "_full_fit_row_count",
}
MULTISCALE_REGRESSOR: Fields = {
    **_REGRESSOR,
    "model": ("_fitted_model", _make_fitted_model_codec(_MULTISCALE_MODEL)),
    "level": "level_",
    "banded": "banded_",
    "scaler": "scaler_",
    "dwt": "dwt_",
    "band_networks": "band_networks_",
    "bank": "bank_",
}
SCALER: Fields = {
    **_ESTIMATOR,
    "data_min": "data_min_",
    "data_max": "data_max_",
    "scale": "scale_",
    "min": "min_",
}
DWT: Fields = {
    **_ESTIMATOR,
    "level": "level_",
    "mean": "mean_",
    "transform": ("_wavelet_transform", _WAVELET_TRANSFORM),
}
BANK: Fields = {**_ESTIMATOR, "interpolator": ("_interpolator", _INTERPOLATOR)}
