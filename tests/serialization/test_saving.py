"""Serialization round trips and compatibility with released formats."""

import inspect
import io
import pickle
import re
from functools import cache

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

import skseq
from skseq._serialization.codec import FORMAT

from ..saved import (
    FIXTURE_DIRECTORY,
    compute_output,
    fit_models,
    forecasters,
    make_training_frame,
    state_space,
)
from ..subprocesses import start_python_process

get_fitted_models = cache(fit_models)


def round_trip_pickle(model):
    return pickle.loads(pickle.dumps(model))


def round_trip_joblib(model):
    joblib.dump(model, buffer := io.BytesIO())
    return joblib.load(io.BytesIO(buffer.getvalue()))


def round_trip_skops(model):
    serialized = skops.io.dumps(model)
    untrusted_types = skops.io.get_untrusted_types(data=serialized)
    assert all(re.fullmatch(r"skseq\.[A-Z]\w+", name) for name in untrusted_types)
    return skops.io.loads(serialized, trusted=untrusted_types)


@pytest.mark.parametrize("round_trip", [round_trip_pickle, round_trip_joblib, round_trip_skops])
def test_round_trip_preserves_parameters_and_outputs(round_trip):
    for model in get_fitted_models().values():
        loaded = round_trip(model)
        assert loaded.get_params() == model.get_params()
        assert vars(loaded).keys() == vars(model).keys()
        assert_array_equal(
            compute_output(loaded, make_training_frame()),
            compute_output(model, make_training_frame()),
        )


def test_pickle_references_no_private_module_or_pandas():
    serialized = pickle.dumps(get_fitted_models())
    assert b"skseq." not in serialized
    assert b"pandas" not in serialized


def test_memory_mapped_model_gives_same_predictions(tmp_path):
    joblib.dump(model := get_fitted_models()["multiscale"], tmp_path / "model")
    assert_array_equal(
        joblib.load(tmp_path / "model", "r").predict(make_training_frame()),
        model.predict(make_training_frame()),
    )


def test_model_loaded_in_new_process_gives_same_predictions(tmp_path):
    models = [get_fitted_models()[name] for name in ("replay", "multiscale")]
    X = make_training_frame().to_numpy()
    joblib.dump((models, X), tmp_path / "in")
    code = """
import joblib
models, X = joblib.load("in")
joblib.dump([model.predict(X) for model in models], "out")
"""
    assert start_python_process(code, tmp_path).communicate() == ("", "")
    assert_array_equal(joblib.load(tmp_path / "out"), [model.predict(X) for model in models])


@pytest.mark.parametrize("format_version", range(1, FORMAT + 1))
def test_every_released_format_loads_with_same_attributes_and_outputs(format_version):
    models = pickle.loads((FIXTURE_DIRECTORY / f"format{format_version}.pickle").read_bytes())
    expected = np.load(FIXTURE_DIRECTORY / f"format{format_version}.npz")
    frame = make_training_frame()
    frame[:] = expected["data"]
    for name, model in models.items():
        assert vars(model).keys() == vars(get_fitted_models()[name]).keys()
        assert_allclose(compute_output(model, frame), expected[name], rtol=1e-9, atol=1e-12)
    future_frame = frame.shift(len(frame), freq="D")
    model = models["replay"].partial_fit(future_frame)
    assert model.forecast(frame, n_steps=2, exog=future_frame).notna().all(axis=None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", forecasters.NAMES)
@pytest.mark.parametrize("format_version", range(1, FORMAT + 1))
def test_saved_forecaster_reproduces_its_outputs(format_version, name):
    models = pickle.loads(
        (FIXTURE_DIRECTORY / f"format{format_version}_forecasters.pickle").read_bytes()
    )
    expected = np.load(FIXTURE_DIRECTORY / f"format{format_version}_forecasters.npz")
    for key, actual in forecasters.compute_outputs(name, models[name], expected["values"]).items():
        if key == "timestamps":
            assert_array_equal(actual, expected[f"{name}.{key}"])
        elif key == "quantiles" and format_version == 1:  # learned in the call
            assert (np.diff(actual) > 0).all()
        else:
            assert_allclose(actual, expected[f"{name}.{key}"], rtol=1e-8, atol=1e-10, err_msg=key)


@pytest.mark.parametrize("format_version", range(2, FORMAT + 1))
def test_saved_state_space_model_reproduces_its_outputs(format_version):
    path = FIXTURE_DIRECTORY / f"format{format_version}_state_space.pickle"
    model = pickle.loads(path.read_bytes())
    expected = np.load(path.with_suffix(".npz"))
    frame = state_space.make_long_frame()
    frame[:] = expected["data"]
    assert next(iter(model.validation_scores_)) == "state space, weekly calendar, corrected"
    assert_allclose(model.predict(frame), expected["predict"], rtol=1e-8)


@pytest.mark.parametrize("format_version", range(2, FORMAT + 1))
@pytest.mark.parametrize("name", ["storage", "long lags", "feed-forward"])
def test_saved_multiscale_candidate_reproduces_its_outputs(name, format_version):
    path = FIXTURE_DIRECTORY / f"format{format_version}_long_memory.pickle"
    model = pickle.loads(path.read_bytes())[name]
    expected, table = np.split(np.load(path.with_suffix(".npz"))[name], [1], axis=1)
    assert next(iter(model.validation_scores_)).startswith(name)
    for loaded in (model, round_trip_skops(model)):
        assert_allclose(loaded.predict(table), expected, atol=1e-7)


def test_newer_format_raises():
    for model in get_fitted_models().values():
        with pytest.raises(ValueError, match=f"format {FORMAT + 1} by a newer skseq"):
            type(model)().__setstate__(model.__getstate__() | {"skseq_format": FORMAT + 1})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["partial_fit", "period_index", *forecasters.INDEXES])
@pytest.mark.parametrize("format_version", range(1, FORMAT + 1))
def test_saved_forecaster_supports_partial_fit(format_version, name):
    models = pickle.loads(
        (FIXTURE_DIRECTORY / f"format{format_version}_forecasters.pickle").read_bytes()
    )
    values = np.load(FIXTURE_DIRECTORY / f"format{format_version}_forecasters.npz")["values"]
    (series,) = forecasters.make_arguments(name, values)
    model = forecasters.continue_training(name, models[name], values)
    assert not np.allclose(model.predict(series), models[name].predict(series))
    if name != "partial_fit":
        with pytest.raises(ValueError, match="must start at"):
            model.partial_fit(series[-3:])


def iterate_dictionaries(state):
    yield state
    for key, value in state.items():
        if isinstance(value, dict) and key != "attributes":
            yield from iterate_dictionaries(value)


@pytest.mark.parametrize("name", ["replay", "multiscale", "direct", "scaler", "dwt", "bank"])
def test_missing_or_unknown_key_raises(name):
    model = get_fitted_models()[name]
    state = model.__getstate__()
    for dictionary in list(iterate_dictionaries(state)):
        dictionary["unknown"] = 1
        with pytest.raises(ValueError, match=r"unknown keys \['unknown'\]"):
            type(model)().__setstate__(state)
        del dictionary["unknown"]
        for key in list(dictionary):
            value = dictionary.pop(key)
            with pytest.raises(ValueError, match="lacks the keys"):
                type(model)().__setstate__(state)
            dictionary[key] = value


def test_format_1_model_loads_without_non_negative_bound():
    model = pickle.loads((FIXTURE_DIRECTORY / "format1.pickle").read_bytes())["replay"]
    assert (model.non_negative, model.outliers) == (False, "auto")
    negative_exog = np.full(20, -50.0)
    frame = make_training_frame()
    assert model.forecast(frame, n_steps=20, exog=negative_exog).min().item() < 0
    current_model = get_fitted_models()["replay"]
    assert current_model.forecast(frame, n_steps=20, exog=negative_exog).min().item() == 0


def test_format_1_model_loads_with_octave_basis():
    models = pickle.loads((FIXTURE_DIRECTORY / "format1.pickle").read_bytes())
    regressor = models["multiscale"]
    for model in (models["dwt"], models["bank"], regressor, regressor.dwt_, regressor.bank_):
        assert model.get_params()["basis"] == "octave"


def test_externally_set_attributes_are_pickled():
    scaler = skseq.SequenceMinMaxScaler().set_output(transform="pandas").fit(np.ones((3, 1)))
    scaler.note = "kept"
    loaded = pickle.loads(pickle.dumps(scaler))
    assert loaded.note == "kept"
    assert list(loaded.transform(np.ones((3, 1)))) == ["x0"]


def test_scorer_and_splitter_are_pickled_under_public_names():
    scorer = skseq.make_replay_scorer(3)
    components = [scorer, skseq.RollingOriginSplit(n_steps=3), skseq.SequenceReplayRegressor()]
    for protocol in range(2, pickle.HIGHEST_PROTOCOL + 1):
        assert b"skseq." not in (serialized := pickle.dumps(components, protocol))
        assert pickle.loads(serialized)[0] == scorer


@pytest.mark.parametrize("name", [name for name in skseq.__all__ if name[0].isupper()])
def test_source_of_public_class_is_inspectable(name):
    assert f"class {name}" in inspect.getsource(getattr(skseq, name))
