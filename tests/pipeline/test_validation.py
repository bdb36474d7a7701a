"""Errors for Pipelines that cannot produce a valid forecast."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseq import DWTTransformer, InterpolationBank, backtest, check_causality, complete, forecast

from ..conftest import replay_only
from ..series import make_flow_with_gap, make_nonlinear_ar_series, make_river_frame


@replay_only
def test_non_causal_or_non_invertible_steps_raise(make_small_regressor):
    series = make_nonlinear_ar_series(128)
    for steps, options, message in [
        (
            [DWTTransformer("db2", 2, decomposition="direct"), InterpolationBank()],
            {},
            "looks ahead",
        ),
        ([FunctionTransformer(lambda X: X - np.mean(X))], {}, "looks ahead"),
        ([FunctionTransformer(np.sign)], {}, "cannot be inverted"),
        ([FunctionTransformer(np.abs)], {}, "cannot be inverted"),
        ([DWTTransformer(level=1)], {"replayed": 0}, "very value"),
    ]:
        pipeline = make_pipeline(*steps, make_small_regressor(**options)).fit(series)
        with pytest.raises(ValueError, match=message):
            forecast(pipeline, series, n_steps=3)
    with pytest.raises(ValueError, match="row by row"):
        complete(make_pipeline(DWTTransformer(), make_small_regressor()).fit(series), series)


@pytest.mark.parametrize("fill", [pd.DataFrame.interpolate, pd.DataFrame.bfill])
def test_step_that_fills_from_later_rows_raises(make_small_regressor, fill):
    pipeline = make_pipeline(FunctionTransformer(fill), make_small_regressor()).fit(
        make_flow_with_gap()[:120]
    )
    with pytest.raises(ValueError, match="looks ahead"):
        backtest(pipeline, make_flow_with_gap(), n_steps=1, start=135)
    with pytest.raises(ValueError, match="looks ahead"):
        check_causality(pipeline, make_flow_with_gap())


def test_imputer_that_leaks_target_into_covariate_raises(make_small_regressor):
    X = make_river_frame(300).to_numpy().copy()
    X[277, 1] = np.nan
    pipeline = make_pipeline(KNNImputer(), make_small_regressor(replayed=0)).fit(X[:250])
    with pytest.raises(ValueError, match="very value"):
        backtest(pipeline, X, n_steps=1, start=277)
    X[277] = X[276]
    X[100, 0] = np.nan
    assert np.isfinite(backtest(pipeline, X, n_steps=2, start=277).forecast).all()


def test_dropped_time_index_raises_only_if_fit_had_missing_timestamps(make_small_regressor):
    frame = make_river_frame(200)
    with_gaps = frame.drop(frame.index[[50, 170]])
    pipeline = make_pipeline(StandardScaler(), make_small_regressor())
    with pytest.raises(ValueError, match=r"StandardScaler drops the time index.*set_output"):
        forecast(pipeline.fit(with_gaps[:150]), with_gaps, n_steps=2)
    with_gap_after_training = frame.drop(frame.index[170])
    actual = forecast(pipeline.fit(frame[:150]), with_gap_after_training, n_steps=2)
    assert_allclose(actual, forecast(pipeline, with_gap_after_training.asfreq("D"), n_steps=2))
    pipeline.set_output(transform="pandas").fit(with_gaps)
    assert_allclose(*(forecast(pipeline, X, n_steps=2) for X in (with_gaps, with_gaps.asfreq("D"))))


@pytest.mark.parametrize(
    "step", [StandardScaler(), FunctionTransformer(np.arcsinh), FunctionTransformer(np.concatenate)]
)
@replay_only
def test_step_that_merges_list_of_sequences_raises(make_small_regressor, step):
    series = [make_nonlinear_ar_series(6, seed) for seed in range(12)]
    pipeline = make_pipeline(step, make_small_regressor(max_iter=1)).fit(series)
    with pytest.raises(ValueError, match=r"list of 12 sequences.*into one table"):
        forecast(pipeline, series, n_steps=2)


def test_descending_time_column_raises(make_small_regressor):
    frame = pl.from_pandas(make_river_frame(60).reset_index())[::-1]
    pipeline = make_pipeline(
        make_column_transformer(("passthrough", ["flow"])), make_small_regressor()
    )
    pipeline.fit(frame)
    with pytest.raises(ValueError, match="newest first, by its column 'day'"):
        forecast(pipeline, frame, n_steps=1)
