"""Pipelines on long frames."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skseq import (
    DWTTransformer,
    SequenceMinMaxScaler,
    backtest,
    complete,
    forecast,
    forecast_quantiles,
    score_anomalies,
)

from .cases import (
    DAYS,
    STEPS,
    assert_same_series,
    convert_layout,
    convert_to_columns,
    get_key_options,
    make_exog,
    make_regressor,
    make_sales,
    split_by_store,
)

SALES = make_sales()
UNITS = SALES[["store", "day", "units"]]


def add_text_columns(frame):
    region = frame.store.map({"a": "north", "b": "south", "c": "north", "d": "south"})
    return frame.assign(region=region, deal=np.where(frame.price < 1.4, "flyer", "none"))


def make_encoding_pipeline(layout):
    columns = make_column_transformer(
        (StandardScaler(), ["units"]),
        (OneHotEncoder(sparse_output=False), ["region", "deal"]),
        remainder="passthrough",
        verbose_feature_names_out=False,
    )
    pipeline = make_pipeline(columns, make_regressor(layout, replayed="units"))
    return pipeline.set_output(transform="polars" if layout == "polars" else "pandas")


@pytest.mark.parametrize("layout", ["index", "polars"])
def test_encoded_covariates_equal_steps_done_by_hand(layout):
    pipeline = make_encoding_pipeline(layout).fit(convert_layout(add_text_columns(SALES), layout))
    sales = add_text_columns(make_sales({"b": STEPS["b"], "d": np.array([20])}))
    X = convert_layout(sales, layout)
    exog = add_text_columns(make_exog())
    scaler = pipeline[0].named_transformers_["standardscaler"]

    def restore_units(result):
        result = convert_to_columns(result)
        return result.assign(units=result.units * scaler.scale_[0] + scaler.mean_[0])

    encoded_exog = pipeline[0].transform(
        convert_layout(exog.assign(units=0.0, area=np.nan), layout)
    )
    expected = pipeline[1].forecast(pipeline[0].transform(X), n_steps=2, exog=encoded_exog)
    result = forecast(
        pipeline, X, n_steps=2, exog=convert_layout(exog.drop(columns="region"), layout)
    )
    assert_same_series(result, split_by_store(restore_units(expected)))
    filled = convert_to_columns(complete(pipeline, X))
    assert list(filled.columns) == list(sales.columns)
    expected = restore_units(pipeline[1].complete(pipeline[0].transform(X)))
    pd.testing.assert_frame_equal(filled[UNITS.columns], expected[UNITS.columns])
    history = convert_layout(sales.assign(deal="none"), layout)  # constant only by chance
    with pytest.raises(ValueError, match=r"exogenous column 'deal'\. Only"):
        forecast(pipeline, history, n_steps=2, exog=convert_layout(make_exog(), layout))


@pytest.mark.parametrize(
    ("layout", "step_class"),
    [("pandas", SequenceMinMaxScaler), ("index", DWTTransformer), ("polars", DWTTransformer)],
)
def test_skseq_transformer_equals_list_of_series(layout, step_class):
    options = {"level": 1} if step_class is DWTTransformer else {}
    sales = UNITS[UNITS.store == "b"] if layout == "polars" else UNITS[UNITS.store != "c"]
    series = split_by_store(sales)
    reference = make_pipeline(step_class(**options), make_regressor()).fit(list(series.values()))
    X = convert_layout(sales, layout)
    step = step_class(**options, **get_key_options(layout))
    pipeline = make_pipeline(step, make_regressor(layout)).fit(X)
    expected = {key: forecast(reference, part, n_steps=2) for key, part in series.items()}
    assert_same_series(forecast(pipeline, X, n_steps=2), expected)


@pytest.fixture(scope="module")
def scaled_pipeline():
    pipeline = make_pipeline(StandardScaler(), make_regressor(replayed="units"))
    return pipeline.set_output(transform="pandas").fit(convert_layout(SALES, "index"))


def run_public_calls(pipeline, sales, exog_stores="abc"):
    """Return the result of each call as a frame with the column "store"."""
    X = convert_layout(sales, "index")
    exog = convert_layout(make_exog(exog_stores), "index")
    options = {"n_steps": 3, "start": DAYS[28], "refit": False, "quantiles": [0.05, 0.9]}
    return [
        forecast(pipeline, X, n_steps=3, exog=exog).reset_index(),
        forecast_quantiles(pipeline, X, n_steps=3, exog=exog).reset_index(),
        backtest(pipeline, X, **options).to_frame(),
        complete(pipeline, X).reset_index(),
        score_anomalies(pipeline, X).reset_index(),
    ]


@pytest.mark.parametrize("shift", [0.0, -20.0])
def test_row_wise_steps_give_each_series_its_own_result(scaled_pipeline, shift):
    """With the shift, "b" is negative, which disables the lower bound in that series alone."""
    sales = SALES.assign(units=SALES.units + shift * (SALES.store == "b"))
    sales.loc[sales.store == "c", "units"] *= 0.01  # so that the bound applies
    results = run_public_calls(scaled_pipeline, sales)
    for store in "bc":
        expected_results = run_public_calls(scaled_pipeline, sales[sales.store == store])
        for result, expected in zip(results, expected_results, strict=True):
            actual = result[result.store == store]
            assert_allclose(
                actual.select_dtypes(float), expected.select_dtypes(float), rtol=1e-7, atol=1e-9
            )


def test_transform_calls_do_not_grow_with_series_count(scaled_pipeline):
    scaler = scaled_pipeline[0]
    call_counts = []
    for series_count in (2, 30):
        sales = make_sales({f"s{index}": STEPS["b"] for index in range(series_count)})
        with mock.patch.object(scaler, "transform", wraps=scaler.transform) as transform:
            run_public_calls(scaled_pipeline, sales, sales.store.unique())
        call_counts.append(transform.call_count)
    assert call_counts[0] == call_counts[1] > 0


def add_grouped_lag(frame):
    return frame.assign(lag=frame.groupby("store").units.shift(2))


def add_ungrouped_lag(frame):
    return frame.assign(lag=frame.units.shift(2))


@pytest.mark.parametrize("layout", ["index", "pandas"])
def test_grouped_step_backtest_equals_predict(layout):
    X = convert_layout(UNITS, layout)
    regressor = make_regressor(layout, replayed="units")
    pipeline = make_pipeline(FunctionTransformer(add_grouped_lag), regressor).fit(X)
    result = backtest(pipeline, X, n_steps=1, start=-2, refit=False).to_frame()
    predicted = convert_to_columns(pipeline.predict(X))
    expected = predicted[predicted.day >= DAYS[38]].sort_values(["store", "day"])
    assert_allclose(result.forecast, expected.units)


@pytest.mark.parametrize(
    ("layout", "step", "message"),
    [
        ("index", StandardScaler(), "after the step StandardScaler.*set_output"),
        ("index", FunctionTransformer(add_ungrouped_lag), "add_ungrouped_lag.* across series"),
        (
            "pandas",
            make_column_transformer(
                (DWTTransformer(level=1), ["units"]),
                remainder="passthrough",
                verbose_feature_names_out=False,
            ).set_output(transform="pandas"),
            "ColumnTransformer reads across series.*id_column",
        ),
    ],
)
def test_step_that_merges_series_raises(layout, step, message):
    X = convert_layout(UNITS, layout)
    pipeline = make_pipeline(step, make_regressor(layout, replayed=[0])).fit(X)
    with pytest.raises(ValueError, match=message):
        forecast(pipeline, X, n_steps=1)


def test_step_that_drops_key_columns_raises_in_fit():
    step = make_column_transformer((StandardScaler(), ["units"])).set_output(transform="pandas")
    with pytest.raises(ValueError, match=r"\['store', 'day'\].*remainder="):
        make_pipeline(step, make_regressor("pandas")).fit(UNITS)


@pytest.mark.parametrize("layout", ["index", "polars"])
def test_target_transform_equals_list_of_series(layout):
    sales = UNITS[UNITS.store != "b"].assign(y=UNITS.groupby("store").units.shift(-1)).dropna()
    X = convert_layout(sales.drop(columns="y"), layout)
    y = sales.y.to_numpy()
    model = TransformedTargetRegressor(make_regressor(layout), transformer=StandardScaler())
    series = split_by_store(sales).values()
    arguments = [part[["units"]] for part in series], [part.y.to_numpy() for part in series]
    scaled = arguments[0], [(part - y.mean()) / y.std() for part in arguments[1]]
    expected = make_regressor().fit(*scaled).forecast(*scaled, n_steps=2)
    result = convert_to_columns(forecast(model.fit(X, y), X, y, n_steps=2))
    assert_allclose(result.y, np.concatenate(expected) * y.std() + y.mean(), rtol=1e-6)


def test_row_wise_regressor_forecasts_each_series_from_its_last_target():
    frame = convert_layout(SALES[SALES.store != "b"], "index")[["units", "area"]]
    y = frame.units.groupby("store").shift(-1).dropna()
    X = frame.loc[y.index]
    model = Ridge().fit(X, y)
    expected = model.predict(frame.groupby("store").tail(1).sort_index())
    assert_allclose(forecast(model, X, y, n_steps=1), expected)
