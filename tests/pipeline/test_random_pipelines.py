"""Random Pipelines against a naive forecast that transforms the full history."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from skseq import (
    DWTTransformer,
    RecurrentMultiscaleRegressor,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
    backtest,
    forecast,
)

TRAINING_COUNT = 520
ROW_COUNT = 545
N_STEPS = 4
MAX_ORIGIN_COUNT = 3
ROW_WISE_STEPS = [
    StandardScaler,
    MinMaxScaler,
    RobustScaler,
    PowerTransformer,
    SequenceMinMaxScaler,
    SimpleImputer,
    partial(QuantileTransformer, n_quantiles=50),
    partial(FunctionTransformer, np.arcsinh, np.sinh, check_inverse=False),
    lambda: make_column_transformer((StandardScaler(), [0]), remainder="passthrough"),
]
# Each function takes a pandas Series and a lag or window length.
CAUSAL_FEATURES = {
    "lag": lambda column, length: column.shift(length),
    "mean": lambda column, length: column.shift(1).rolling(length).mean(),
    "maximum": lambda column, length: column.shift(1).rolling(length).max(),
}
LEAKING_FEATURES = {
    "lead": lambda column, length: column.shift(-length),
    "centered": lambda column, length: column.rolling(length + 2, center=True).mean(),
    "unshifted": lambda column, length: column.rolling(length + 1).mean(),
}


def to_array(table):
    return np.array(table, dtype=float)


def convert_like(values, table):
    names = [f"c{j}" for j in range(values.shape[1])]
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(values, table.index, names)
    return pl.DataFrame(values, names, orient="row") if isinstance(table, pl.DataFrame) else values


def append_feature(table, compute, length):
    values = to_array(table)
    feature = compute(pd.Series(values[:, 0]), length).fillna(0.0)
    return convert_like(np.column_stack([values, feature]), table)


def compute_difference(table, length):
    values = to_array(table)
    values[length:, 0] -= to_array(table)[:-length, 0]
    return convert_like(values, table)


def draw_steps(rng, is_supervised):
    """Return steps that keep the series in column 0, and the expected error pattern or None."""
    steps = []
    expected_error = None
    for _ in range(rng.integers(1, 4)):
        step_type = rng.choice(
            ["row", "feature", "difference", "leak", "dwt"], p=[0.4, 0.28, 0.2, 0.06, 0.06]
        )
        length = int(np.exp(rng.uniform(0, np.log(401))))
        if step_type == "row" or (step_type == "dwt" and not is_supervised):
            steps.append(ROW_WISE_STEPS[rng.integers(len(ROW_WISE_STEPS))]())
            continue
        if step_type == "dwt":
            steps.append(DWTTransformer("db2", int(rng.integers(1, 4))))
            continue
        if step_type == "difference":
            function = partial(compute_difference, length=length)
        else:
            features = CAUSAL_FEATURES if step_type == "feature" else LEAKING_FEATURES
            name = rng.choice(list(features))
            function = partial(append_feature, compute=features[name], length=length)
            if step_type == "leak" and (name != "unshifted" or not is_supervised):
                expected_error = "looks ahead|very value"
        if rng.random() < 0.4:
            function.skseq_lookback = length
        steps.append(FunctionTransformer(function))
    return steps, expected_error


def draw_converter(rng):
    library = rng.choice(["numpy", "pandas", "polars"])

    def convert_values(values, first_row=0, names=("y", "x")):
        if library == "polars":
            return pl.DataFrame(values, list(names), orient="row")
        index = pd.date_range("2020", periods=first_row + len(values))[first_row:]
        return pd.DataFrame(values, index, list(names)) if library == "pandas" else values

    return convert_values


def draw_regressor(rng, **options):
    regressor_class = [SequenceReplayRegressor, RecurrentMultiscaleRegressor][rng.integers(2)]
    size_options = {"n_members": 1, "max_iter": 2, "input_memory": 3, "early_stopping": False}
    return regressor_class(
        3, non_negative=False, outliers="keep", random_state=0, **size_options, **options
    )


def make_values(rng):
    x = rng.normal(size=ROW_COUNT + 1)
    return np.column_stack([3 + lfilter([1], [1, -0.7], rng.normal(size=len(x)) + x), x])


def compute_step_outputs(steps, table):
    stages = [table]
    for step in steps:
        stages.append(step.transform(stages[-1]))
    return stages


def invert_last_row(step, inputs, outputs):
    """Return the last input of ``step`` in column 0, computed from its last output."""
    function = getattr(step, "func", None)
    if isinstance(function, partial):
        is_difference = function.func is compute_difference
        return outputs[-1, 0] + is_difference * inputs[-1 - function.keywords["length"], 0]
    if isinstance(step, SimpleImputer):
        return outputs[-1, 0]
    if hasattr(step, "transformers_"):
        return step.transformers_[0][1].inverse_transform(outputs[-1:, :1])[0, 0]
    return step.inverse_transform(outputs[-1:])[0, 0]


def compute_naive_forecast(pipeline, values, origin, convert):
    """Predict the next transformed row, and invert the steps one by one."""
    steps = [step for _, step in pipeline.steps[:-1]]
    rows = values[:origin]
    for row in range(origin, origin + N_STEPS):
        rows = np.vstack([rows, [rows[-1, 0], values[row, 1]]])
        stages = [to_array(stage) for stage in compute_step_outputs(steps, convert(rows))]
        stages[-1][-1, 0] = pipeline[-1].predict(stages[-1])[-1, 0]
        for step_index in reversed(range(len(steps))):
            stages[step_index][-1, 0] = invert_last_row(
                steps[step_index], *stages[step_index : step_index + 2]
            )
        rows[-1, 0] = stages[0][-1, 0]
    return rows[origin:, 0]


def is_saturated(pipeline, values, origin, forecast_values, convert):
    """Return whether a forecast saturates a QuantileTransformer, making it non-invertible."""
    steps = [step for _, step in pipeline.steps[:-1]]
    rows = values[: origin + N_STEPS].copy()
    rows[origin:, 0] = forecast_values
    stages = compute_step_outputs(steps, convert(rows))[1:]
    return any(
        isinstance(step, QuantileTransformer)
        and (abs(to_array(stage)[origin:, 0] - 0.5) > 0.499).any()
        for step, stage in zip(steps, stages, strict=True)
    )


def perturb_rows_from(values, origin, rng):
    perturbed = values.copy()
    perturbed[origin:, 0] += 5 + rng.normal(size=len(values) - origin)
    perturbed[origin + N_STEPS :, 1] *= -2
    return perturbed


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("seed", range(40))
def test_series_forecast_matches_naive_implementation(seed):
    rng = np.random.default_rng([0, seed])
    steps, expected_error = draw_steps(rng, is_supervised=False)
    convert = draw_converter(rng)
    values = make_values(rng)[:-1]
    pipeline = make_pipeline(*steps, draw_regressor(rng, replayed=[0]))
    pipeline.fit(convert(values[:TRAINING_COUNT]))
    options = {"n_steps": N_STEPS, "start": TRAINING_COUNT, "stride": int(rng.integers(3, 12))}
    if expected_error:
        with pytest.raises(ValueError, match=expected_error):
            backtest(pipeline, convert(values), **options)
        return
    values = values[: TRAINING_COUNT + (MAX_ORIGIN_COUNT - 1) * options["stride"] + N_STEPS]
    origins = range(TRAINING_COUNT, len(values) - N_STEPS + 1, options["stride"])
    expected = [compute_naive_forecast(pipeline, values, origin, convert) for origin in origins]
    is_comparable = [
        not is_saturated(pipeline, values, origin, trajectory, convert)
        for origin, trajectory in zip(origins, expected, strict=True)
    ]
    try:
        result = backtest(pipeline, convert(values), **options)
    except ValueError as exception:
        assert "cannot be inverted" in str(exception)  # noqa: PT017
        assert not all(is_comparable)
        return
    actual = result.forecast[..., 0]
    assert not result.refitted
    assert_allclose(actual[is_comparable], np.array(expected)[is_comparable], atol=1e-6)
    origin = origins[1]
    exog = convert(values[origin:, 1:], origin, ["x"])
    single_forecast = forecast(pipeline, convert(values[:origin]), n_steps=N_STEPS, exog=exog)
    assert_allclose(to_array(single_forecast)[:, 0], actual[1], atol=1e-6)
    perturbed = convert(
        perturb_rows_from(values, origin, rng)[: origin + options["stride"] + N_STEPS - 1]
    )
    assert_allclose(
        backtest(pipeline, perturbed, **options).forecast[1, :, 0], actual[1], atol=1e-9
    )


@pytest.mark.filterwarnings("ignore:X's column .* is not replayed")
@pytest.mark.parametrize("seed", range(40))
def test_supervised_forecast_matches_naive_implementation(seed):
    rng = np.random.default_rng([1, seed])
    steps, expected_error = draw_steps(rng, is_supervised=True)
    convert = draw_converter(rng)
    values = make_values(rng)
    X = values[:-1]
    y = values[1:, 0]
    pipeline = make_pipeline(*steps, Ridge() if rng.random() < 0.4 else draw_regressor(rng))
    pipeline.fit(convert(X[:TRAINING_COUNT]), y[:TRAINING_COUNT])
    options = {
        "n_steps": N_STEPS,
        "start": TRAINING_COUNT,
        "stride": int(rng.integers(1, 9)),
        "refit": False,
    }
    if expected_error:
        with pytest.raises(ValueError, match=expected_error):
            backtest(pipeline, convert(X), y, **options)
        return
    values = values[: TRAINING_COUNT + (MAX_ORIGIN_COUNT - 1) * options["stride"] + N_STEPS + 1]
    X = values[:-1]
    y = values[1:, 0]
    result = backtest(pipeline, convert(X), y, **options)
    assert_allclose(result.forecast[:, 0], pipeline.predict(convert(X))[result.origins], atol=1e-8)
    origin = result.origins[2]
    rows = X[:origin]
    expected = [y[origin - 1]]
    for row in range(origin, origin + N_STEPS):
        rows = np.vstack([rows, [expected[-1], X[row, 1]]])
        expected.append(pipeline.predict(convert(rows))[-1])
    assert_allclose(result.forecast[2], expected[1:], atol=1e-8)
    exog = convert(X[origin:, 1:], origin, ["x"])
    single_forecast = forecast(
        pipeline, convert(X[:origin]), y[:origin], n_steps=N_STEPS, exog=exog
    )
    assert_allclose(to_array(single_forecast), expected[1:], atol=1e-8)
    perturbed_y = perturb_rows_from(values[1:], origin, rng)[:, 0]
    perturbed_result = backtest(
        pipeline, convert(perturb_rows_from(X, origin, rng)), perturbed_y, **options
    )
    assert_allclose(perturbed_result.forecast[2], expected[1:], atol=1e-8)
