"""Upgrade the saved state of an estimator from an earlier format, as plain dictionaries.

The string literals that are read here are the keys of released formats, and never change.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .codec import FORMAT, check_keys

State = dict[str, Any]

# What format 1 left in the code.
_ACTIVATIONS = ("identity", "tanh", "saturated")
_AUTO_K = 4
_LIMITER = {
    "peak_decay": 0.97,
    "max_peak": 2.0,
    "attenuation_end": 1.5,
    "attenuation_rate": 2.0,
    "margin": 0.75,
    "min_headroom": 0.1,
}


def _rename_keys(state: State, *unchanged: str, **renamed: str) -> State:
    """Copy a dictionary that has exactly these keys; each keyword is a key's new name."""
    names = {key: key for key in unchanged} | renamed
    check_keys(state, names.values(), "a format 1 estimator")
    return {new: state[old] for new, old in names.items()}


def _upgrade_frequency(state: State | None) -> State | None:
    if state is None:
        return None
    frequency: State = _rename_keys(state, "unit", "step") | {"slots": []}
    if state["unit"].isdigit():
        weekdays = [day for day, flag in enumerate(state["unit"]) if flag == "1"]
        frequency |= {"unit": "weekdays", "slots": weekdays}
    return frequency


def _upgrade_last_timestamp(state: State | None) -> State | None:
    if state is None:
        return None
    end = _rename_keys(state, "dtype", ticks="last", frequency="clock", added_count="skip")
    end["dtype"] = re.sub(r", .*\]$", ", UTC]", end["dtype"])
    end["frequency"] = _upgrade_frequency(end["frequency"])
    return end


def _upgrade_mapping(state: State) -> State:
    return _rename_keys(
        state,
        "scale",
        center="centre",
        input_columns="inputs",
        feedback_output_indices="source",
        target_columns="targets",
    )


def _upgrade_network(network: State) -> State:
    unchanged = "mixing", "hidden", "readout", "activation", "ranges"
    network = _rename_keys(network, *unchanged, start_length="first_age", warmup_length="warm_age")
    return network | {"activation": _ACTIVATIONS[network["activation"]], "limiter": _LIMITER}


def _upgrade_replay_model(model: State) -> State:
    names = {"baseline": "path", "network_lags": "lags", "quantization": "lattices"}
    network = _upgrade_network(model["network"])
    return _rename_keys(model, "network", **names) | {"network": network, "fallback": None}


def _upgrade_multiscale_model(model: State, stages: State) -> State:
    if "inverse" in model:
        model = _rename_keys(model, "wiring", "model", "inverse")
        return {
            "stages": stages,
            "is_idwt": model["inverse"],
            "reconstruction_mapping": _upgrade_mapping(model["wiring"]),
            "reconstruction": _upgrade_replay_model(model["model"]),
        }
    model = _rename_keys(
        model, "network", baseline="path", band_lags="memory", is_shift_invariant="anchored"
    )
    model["is_shift_invariant"] = not model["is_shift_invariant"]  # "anchored" is its opposite
    return model | {"stages": stages, "network": _upgrade_network(model["network"])}


def _collect_band_stages(attributes: State, mapping: State) -> State:
    """Copy the stages' weights out of the nested estimators, which are already upgraded."""
    scaler, dwt, bank = (
        attributes[key].__getstate__()["fitted"] for key in ("scaler", "dwt", "bank")
    )
    networks = [network.__getstate__()["fitted"] for network in attributes["band_networks"]]
    inputs = mapping["input_columns"]
    previous_targets = mapping["target_columns"][mapping["feedback_output_indices"]]
    value_columns = np.where(inputs >= 0, inputs, previous_targets)
    models = [network["model"] for network in networks]
    return {
        "banded_inputs": np.searchsorted(value_columns, attributes["banded"]),
        "scaling": {key: scaler[key] for key in ("data_min", "data_max", "scale")}
        | {"offset": scaler["min"]},
        "transform": dwt["transform"],
        "networks": [
            {"mapping": model["columns"]["mapping"], "model": model["weights"]} for model in models
        ],
        "interpolator": bank["interpolator"],
    }


def _pop_regressor(state: State) -> State:
    """Remove what both regressors have. The new limits are off, so forecasts do not change."""
    columns = _rename_keys(
        state.pop("_columns"),
        "target_names",
        mapping="wiring",
        feature_count="n_features",
        is_target_flat="flat_target",
        masked_values="wild",
    )
    columns["mapping"] = _upgrade_mapping(columns["mapping"])
    columns["time_zones"] = None
    output_count = len(columns["mapping"]["target_columns"])
    column_count = len(columns["mapping"]["center"])
    limits = {
        "minimum": np.full(output_count, -np.inf),
        "maximum": np.full(output_count, np.inf),
        "non_negative": False,
        "has_zero_mass": np.zeros(output_count, dtype=bool),
        "innovation_limit": np.inf,
    }
    replay_length = _AUTO_K if state["K"] == "auto" else state["K"]
    return {
        "replay_length": replay_length if len(state["replayed_"]) else 1,
        "validation_scores": [],
        "periods": np.empty(0, np.int64),
        "model": {"columns": columns, "limits": limits, "state_space": None, "distribution": None},
        "training_rows": {
            "row_count": 0,
            "fingerprint": None,
            "time_span": np.full(2, np.nan),
            "recent": np.empty((0, column_count)),
            "end": None,
            "last_key": None,
            "static_columns": np.empty(0, np.int64),
        },
        "replayed": state.pop("replayed_"),
        "loss_curve": state.pop("loss_curve_"),
        "iteration_count": state.pop("n_iter_"),
    }


def _pop_replay_regressor(state: State) -> State:
    fitted = _pop_regressor(state) | {
        "initial_network": _upgrade_network(state.pop("_anchor")),
        "lag_order": state.pop("input_memory_"),
        "full_fit_row_count": state.pop("_n_fitted"),
    }
    weights = fitted["model"]["weights"] = _upgrade_replay_model(state.pop("_model"))
    fitted["training_rows"] |= {
        "row_count": state.pop("_n_seen"),
        "recent": state.pop("_recent"),
        "end": _upgrade_last_timestamp(state.pop("_ending")),
    }
    if fitted["training_rows"]["row_count"] == 0:  # a band network, which reported the default
        state["activation"] = weights["network"]["activation"]
    return fitted


def _pop_multiscale_regressor(state: State) -> State:
    keys = "level", "banded", "scaler", "dwt", "band_networks", "bank"
    fitted = _pop_regressor(state) | {key: state.pop(f"{key}_") for key in keys}
    stages = _collect_band_stages(fitted, fitted["model"]["columns"]["mapping"])
    weights = _upgrade_multiscale_model(state.pop("_model"), stages)
    fitted["model"]["weights"] = ["direct" if "is_idwt" in weights else "bands", weights]
    return fitted


_POP_FITTED: dict[str, Callable[[State], State]] = {
    "replay": _pop_replay_regressor,
    "multiscale": _pop_multiscale_regressor,
    "scaler": lambda state: {
        key: state.pop(f"{key}_") for key in ("data_min", "data_max", "scale", "min")
    },
    "dwt": lambda state: {
        "level": state["level_"],
        "mean": state.pop("mean_"),
        "transform": {
            "filters": state.pop("_filters"),
            "level": state.pop("level_"),
            "decomposition": state.pop("_kind"),
            "basis": "octave",
        },
    },
    "bank": lambda state: {
        "interpolator": {
            "filters": state.pop("_filters"),
            "band_count": state.pop("_n_bands"),
            "kind": state.pop("_kind"),
            "basis": "octave",
        },
    },
}


def _upgrade_format_1(state: State, kind: str) -> State:
    """Format 1 is one flat dictionary of the parameters and the fitted attributes."""
    attributes = {key: value for key, value in state.items() if key != "skseq_format"}
    fitted = None
    if "n_features_in_" in attributes:
        try:
            fitted = _POP_FITTED[kind](attributes) | {
                "feature_count": attributes.pop("n_features_in_"),
                "feature_names": attributes.pop("feature_names_in_", None),
                "frequency": _upgrade_frequency(attributes.pop("_clock")),
            }
        except KeyError as error:
            raise ValueError(f"The saved state of a format 1 estimator lacks {error}.") from None
    attributes |= {"id_column": None, "time_column": None}
    if kind in ("replay", "multiscale"):
        attributes |= {"non_negative": False if fitted else "auto", "outliers": "auto"}
        attributes |= {"season_length": "auto", "calendar": "auto"}
    if kind in ("multiscale", "dwt", "bank"):
        attributes["basis"] = "octave"
    return {"skseq_format": 2, "attributes": attributes, "fitted": fitted}


# For each format, the function that returns its state in the next format.
_UPGRADES = {1: _upgrade_format_1}


def upgrade_state(state: State, kind: str, class_name: str) -> State:
    """Return the state of an estimator of some ``kind`` in the current format."""
    if (number := state.get("skseq_format", FORMAT)) > FORMAT:
        raise ValueError(
            f"This {class_name} was saved in format {number} by a newer skseq, and this one reads "
            f"up to format {FORMAT}. Upgrade skseq to open it."
        )
    for earlier_number in range(number, FORMAT):
        state = _UPGRADES[earlier_number](state, kind)
    return state
