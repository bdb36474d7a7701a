"""Pipelines that encode, impute or drop exogenous columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, StandardScaler

from skseq import backtest, complete, forecast

from ..conftest import parametrize_alternating
from ..series import make_nonlinear_ar_series, make_river_frame


def make_calendar_pipeline(model, sparse_threshold=0.0):
    transformers = [
        ("day", OneHotEncoder(), ["weekday"]),
        ("rain", StandardScaler(), ["rain"]),
        ("flow", FunctionTransformer(np.log), ["flow"]),
    ]
    return make_pipeline(ColumnTransformer(transformers, sparse_threshold=sparse_threshold), model)


def test_imputer_fills_exog_but_not_future_targets(make_small_regressor):
    X = make_river_frame(150).to_numpy().copy()
    X[[20, 90], 0] = X[[40, 147], 1] = np.nan
    pipeline = make_pipeline(SimpleImputer(), make_small_regressor(replayed=0)).fit(X[:145])
    imputed = pipeline[0].transform(X)
    expected = pipeline[1].forecast(imputed[:145], n_steps=5, exog=imputed[145:, 1])
    assert_allclose(forecast(pipeline, X[:145], n_steps=5, exog=X[145:, 1]), expected)


@pytest.mark.parametrize("sparse_threshold", [0.0, 1.0])
@parametrize_alternating(
    "convert", [pd.DataFrame, lambda table: table.astype({"weekday": "category"}), pl.from_pandas]
)
def test_one_hot_calendar_columns_are_exogenous(make_small_regressor, convert, sparse_threshold):
    frame = make_river_frame(160).assign(
        weekday=lambda table: table.index.day_name(), note=np.arange(160.0)
    )
    history = convert(frame[:150])
    exog = convert(frame[150:][["weekday", "rain"]])
    pipeline = make_calendar_pipeline(make_small_regressor(replayed=-1), sparse_threshold).fit(
        history
    )
    transformed = pipeline[0].transform(convert(frame))
    transformed = transformed.toarray() if sparse_threshold else transformed
    expected = np.exp(
        pipeline[1].forecast(transformed[:150], n_steps=10, exog=transformed[150:, :-1])
    )
    actual = forecast(pipeline, history, n_steps=10, exog=exog)
    assert list(actual.columns) == ["flow"]
    assert_allclose(actual.to_numpy(), expected, rtol=1e-6)
    assert_allclose(
        backtest(pipeline, convert(frame), n_steps=10, start=150).forecast[0], expected, rtol=1e-6
    )


def test_calendar_columns_derived_from_index_need_no_exog(make_small_regressor):
    frame = make_river_frame(130)[["flow"]]
    sunday_encoder = FunctionTransformer(
        lambda table: table.assign(sunday=table.index.day_of_week == 6)
    )
    pipeline = make_pipeline(sunday_encoder, make_small_regressor(replayed="flow")).fit(frame[:120])
    transformed = sunday_encoder.transform(frame)
    expected = pipeline[1].forecast(transformed[:120], n_steps=10, exog=transformed[120:])
    assert_allclose(forecast(pipeline, frame[:120], n_steps=10), expected)


@pytest.mark.parametrize("smooth", [False, True])
def test_complete_fills_gaps_through_column_transformer(make_small_regressor, smooth):
    frame = make_river_frame(150).assign(weekday=lambda table: table.index.day_name())
    frame.iloc[[30, 31, 100], 0] = np.nan
    pipeline = make_calendar_pipeline(make_small_regressor(replayed=-1)).fit(frame)
    expected = np.exp(pipeline[1].complete(pipeline[0].transform(frame), smooth=smooth)[:, -1])
    filled = complete(pipeline, frame, smooth=smooth)
    assert_allclose(filled.flow, expected, rtol=1e-6)
    pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame)


def test_only_dropped_columns_may_be_omitted_from_exog(make_small_regressor):
    frame = make_river_frame(300).assign(store="a", number=7)
    binarizer = Binarizer(threshold=frame.rain.max() - 0.01)
    column_transformer = ColumnTransformer(
        [("flow", "passthrough", ["flow"]), ("storm", binarizer, ["rain"])]
    )
    pipeline = make_pipeline(column_transformer, make_small_regressor(replayed=0)).fit(frame)
    with pytest.raises(ValueError, match=r"exogenous column 'rain'\.$"):
        forecast(pipeline, frame, n_steps=2)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_exog_preserves_dtypes_time_zones_and_nulls(make_small_regressor, library):
    timestamps = pd.date_range("2024-06-01", periods=124, freq="h", tz="Asia/Tokyo")
    columns = {"kind": pd.Categorical(np.resize(list("cab"), 124)), "time": timestamps}
    frame = pd.DataFrame(
        {
            "y": make_nonlinear_ar_series(124),
            **columns,
            "count": pd.array(np.resize([1, None, 4], 124)),
        }
    )
    received_tables = []

    def select_target(table):
        received_tables.append(table)
        return table[["y"]]

    convert = pl.from_pandas if library == "polars" else pd.DataFrame
    history = convert(frame[:120])
    pipeline = make_pipeline(FunctionTransformer(select_target), make_small_regressor()).fit(
        history
    )
    exog = frame[120:].astype({"kind": str}).assign(time=timestamps[120:].tz_convert("UTC"))
    forecast(pipeline, history, n_steps=4, exog=convert(exog))
    actual = next(table for table in reversed(received_tables) if len(table) == 124)
    expected = convert(frame)
    for name in ("kind", "time", "count"):
        assert actual[name].dtype == expected[name].dtype
        assert list(map(str, actual[name])) == list(map(str, expected[name]))


def test_unknown_category_in_exog_raises_with_its_value(make_small_regressor):
    frame = pd.DataFrame(
        {"y": make_nonlinear_ar_series(60), "kind": pd.Categorical(np.resize(["a", "b"], 60))}
    )
    step = FunctionTransformer(lambda rows: rows.assign(kind=rows.kind.cat.codes))
    pipeline = make_pipeline(step, make_small_regressor(replayed=0)).fit(frame)
    with pytest.raises(ValueError, match="'z' in column 'kind'"):
        forecast(pipeline, frame, n_steps=1, exog=pd.DataFrame({"kind": ["z"]}))
