"""The values of ``ResponseDisplay.response``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

from skseq import DWTTransformer, RollingOriginSplit, SequenceReplayRegressor, make_replay_scorer
from skseq._evaluation import response
from skseq._evaluation.response import compute_response

from ..panels.cases import LAYOUTS, convert_layout, get_key_options, make_regressor

N_STEPS = 6
AR_COEFFICIENT = 0.6
NUMERATORS = {"rain": [0, 0, 0.3], "gate": [5.0]}  # the gain of each input, at its delay
EXPECTED = np.column_stack(
    [lfilter(b, [1, -AR_COEFFICIENT], np.eye(N_STEPS)[0]) for b in NUMERATORS.values()]
)


def make_system(n_rows=300, noise=0.05, seed=0):
    """Return a frame whose ``flow`` is a first-order response to ``rain`` and a binary ``gate``."""
    rng = np.random.default_rng(seed)
    inputs = {"rain": rng.uniform(0, 30, n_rows), "gate": 1.0 * (rng.random(n_rows) < 0.2)}
    forcing = sum(lfilter(NUMERATORS[name], 1, values) for name, values in inputs.items())
    flow = 50 + lfilter([1], [1, -AR_COEFFICIENT], forcing + noise * rng.normal(size=n_rows))
    return pd.DataFrame({"flow": flow, **inputs}, pd.date_range("2020", periods=n_rows, name="day"))


def split_supervised(frame):
    return frame.assign(flow=frame.flow.shift())[1:], frame.flow[1:]


def make_linear_regressor(**options):
    return make_regressor(activation="identity", **options)


def assert_recovers_system(values, tolerance=0.05):
    """Compare the responses to the last two inputs with the truth, relative to each gain."""
    gains = EXPECTED.max(axis=0)
    assert_allclose(values[:, 0, -2:] / gains, EXPECTED / gains, atol=tolerance)


@pytest.fixture
def few_reference_origins(monkeypatch):
    monkeypatch.setattr(response, "_REFERENCE_ORIGIN_COUNT", 2)


def test_default_regressor_recovers_delays_and_gains(make_default_regressor):
    frame = make_system(noise=0.3)
    model = make_default_regressor(replayed="flow").fit(frame)
    values, input_names, output_names = compute_response(model, frame, None, N_STEPS)
    assert (input_names, output_names) == (["flow", "rain", "gate"], ["flow"])
    assert_recovers_system(values)
    assert_allclose(values[:, 0, 0], AR_COEFFICIENT ** np.arange(N_STEPS), atol=0.15)
    assert values[0, 0, 0] == 1


def test_state_space_model_recovers_gain_of_covariate(rng):
    scales = np.geomspace(10, 1000, 8)[:, None]
    shape = (len(scales), 112)
    log_level = np.cumsum(0.01 * rng.normal(size=shape), axis=1)
    base = scales * np.exp(log_level + np.tile(0.2 * rng.normal(size=(len(scales), 7)), 16))
    promotion = 1.0 * (rng.random(shape) < 0.15)
    units = base * (1 + 0.5 * promotion) * (1 + 0.03 * rng.normal(size=shape))
    X = np.stack([units, promotion], axis=-1)
    model = SequenceReplayRegressor(replayed=[0], random_state=0).fit(X)
    assert next(iter(model.validation_scores_)).startswith("state space")
    values = compute_response(model, X, None, 4).values[:, 0]
    assert_allclose(values[:, 1] / base[:, 56:].mean(), [0.5, 0, 0, 0], atol=0.05)
    assert (values[1:, 0] > 0.05).all()  # an observation moves the level
    assert (values[1:, 0] < 1).all()


def add_constant(table):
    return table + 1


@pytest.mark.usefixtures("few_reference_origins")
@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(add_constant)])
@pytest.mark.parametrize("form", ["series", "supervised", "open loop"])
def test_pipeline_response_equals_that_of_bare_regressor(form, step):
    X, y = (make_system(), None) if form == "series" else split_supervised(make_system())
    options = {"replayed": [0]} if form == "series" else {}
    if form == "open loop":
        X = X[["rain", "gate"]]
        options = {"input_memory": 12}
    bare = compute_response(make_linear_regressor(**options).fit(X, y), X, y, 4).values
    pipeline = make_pipeline(step, make_linear_regressor(**options)).fit(X, y)
    assert_allclose(compute_response(pipeline, X, y, 4).values, bare, atol=1e-3)
    assert_allclose(bare[:, 0, -2:], EXPECTED[:4], atol=0.2)


@pytest.mark.usefixtures("few_reference_origins")
def test_response_includes_feedback_through_steps():
    X, y = split_supervised(make_system())
    model = make_pipeline(DWTTransformer(level=1), make_linear_regressor()).fit(X, y)
    assert_recovers_system(compute_response(model, X, y, N_STEPS).values)
    with pytest.raises(ValueError, match="y is needed"):
        compute_response(model, X, None, N_STEPS)


@pytest.mark.usefixtures("few_reference_origins")
def test_response_of_other_regressor_follows_from_its_coefficients():
    X, y = split_supervised(make_system())
    X = X.assign(flow=10 * X.flow + 3)  # the previous y, in other units
    model = LinearRegression().fit(X, y)
    decay = (10 * model.coef_[0]) ** np.arange(N_STEPS)
    values = compute_response(model, X, y, N_STEPS).values
    assert_allclose(values[:, 0], np.outer(decay, model.coef_), atol=1e-8)
    model.fit(X[["gate"]], y)
    values = compute_response(model, X[["gate"]], y, 3).values
    assert_allclose(values.ravel(), [model.coef_[0], 0, 0], atol=1e-8)


def test_search_and_target_transformer_give_raw_units():
    X, y = split_supervised(make_system())
    model = TransformedTargetRegressor(make_linear_regressor(), transformer=MinMaxScaler())
    options = {"cv": RollingOriginSplit(2, n_steps=3), "scoring": make_replay_scorer(3)}
    search = GridSearchCV(model, {"regressor__alpha": [1.0]}, **options).fit(X, y)
    assert_recovers_system(compute_response(search, X, y, N_STEPS).values)


def test_log_transform_gives_mean_slope_in_raw_units():
    frame = make_system()
    frame["flow"] = np.exp(frame.flow / 50)
    encoder = make_column_transformer((FunctionTransformer(np.log), [0]), remainder="passthrough")
    model = make_pipeline(encoder, make_linear_regressor(replayed=[0])).fit(frame)
    values = compute_response(model, frame, None, N_STEPS).values
    assert_recovers_system(values / (frame.flow.mean() / 50), tolerance=0.08)


def test_open_loop_model_needs_no_y():
    frame = make_system()
    X = frame[["rain", "gate"]]
    model = make_linear_regressor(input_memory=12).fit(X, frame.flow)
    result = compute_response(model, X, None, N_STEPS)
    assert result.output_names == ["flow"]
    assert_array_equal(result.values, compute_response(model, X, frame.flow, N_STEPS).values)


def test_vector_autoregression_gives_powers_of_its_matrix(rng):
    matrix = np.array([[0.5, 0.4], [0.0, -0.7]])
    X = rng.normal(size=(3000, 2))
    for row in range(1, len(X)):
        X[row] += matrix @ X[row - 1]
    values = compute_response(make_linear_regressor(input_memory=1).fit(X), X, None, 4).values
    assert_allclose(values, [np.linalg.matrix_power(matrix, lag) for lag in range(4)], atol=0.06)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_frame_has_no_response_to_keys_or_static_column(layout):
    parts = {
        store: make_system(120, seed=seed).assign(area=seed) for seed, store in enumerate("ab")
    }
    frame = pd.concat(parts, names=["store"]).reset_index().sample(frac=1, random_state=0)
    X = convert_layout(frame[["store", "day", "area", "flow", "rain", "gate"]], layout)
    model = make_linear_regressor(replayed="flow", season_length=1, **get_key_options(layout))
    values, input_names, _ = compute_response(model.fit(X), X, None, N_STEPS)
    assert input_names == ["area", "flow", "rain", "gate"]
    assert np.isnan(values[..., 0]).all()
    assert_recovers_system(values)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_categories_are_compared_with_most_frequent(library):
    frame = make_system().reset_index()
    other_states = np.where(np.arange(len(frame)) % 5, "shut", "locked")
    frame["gate"] = np.where(frame.gate == 1, "open", other_states)
    X = pl.from_pandas(frame) if library == "polars" else frame
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["gate"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    model = make_pipeline(encoder, make_linear_regressor(replayed="flow", time_column="day"))
    model.set_output(transform=library).fit(X)
    values, input_names, _ = compute_response(model, X, None, N_STEPS)
    assert input_names == ["flow", "rain", "gate=locked", "gate=open"]
    assert_recovers_system(values[..., [1, 3]])
    assert_allclose(values[..., 2], 0, atol=0.2)


def test_missing_values_and_codes_do_not_bias_response():
    frame = make_system()
    model = make_linear_regressor(replayed="flow").fit(frame)
    expected = compute_response(model, frame, None, N_STEPS).values
    frame.iloc[::7, 1] = np.nan
    frame.iloc[200::30, 0] = -999
    assert_allclose(compute_response(model, frame, None, N_STEPS).values, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("X", "n_steps", "message"),
    [
        (np.arange(9.0), 0, "n_steps must be"),
        (np.arange(9.0), 9, "at least 10 rows, but the longest in X has 9"),
        (np.ones(9), 2, "No column of X varies"),
    ],
)
def test_response_rejects_unusable_input(X, n_steps, message):
    model = make_linear_regressor().fit(make_system().flow.to_numpy())
    with pytest.raises(ValueError, match=message):
        compute_response(model, X, None, n_steps)
