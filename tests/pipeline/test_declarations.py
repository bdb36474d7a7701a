"""Declared (``skseq_lookback``) and inferred lookbacks of Pipeline steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseq import DWTTransformer, backtest, complete, forecast

from ..conftest import replay_only
from ..naive import forecast_by_predict
from ..series import make_nonlinear_ar_series, make_river_frame


class LagAdder(TransformerMixin, BaseEstimator):
    """Adds lag and weekday columns, and logs the row count of each ``transform`` call."""

    def __init__(self, lag=5, skseq_lookback=None):
        self.lag = lag
        self.skseq_lookback = skseq_lookback

    def fit(self, X, y=None):
        self.row_counts_ = []
        return self

    def transform(self, X):
        self.row_counts_.append(len(X))
        return X.assign(lagged=X.flow.shift(self.lag), weekday=X.index.day_of_week)


@replay_only
def test_declared_lookback_reduces_transform_calls_without_changing_result(make_small_regressor):
    frame = make_river_frame(300)[["flow"]]
    results = []
    row_counts = []
    for lookback in (None, 5):
        pipeline = make_pipeline(LagAdder(5, lookback), make_small_regressor(replayed="flow")).fit(
            frame[:200]
        )
        results.append(backtest(pipeline, frame, n_steps=3, start=200).forecast)
        row_counts.append(pipeline[0].row_counts_)
    assert_allclose(*results)
    assert len(row_counts[1]) < len(row_counts[0]) / 5


def test_too_short_or_negative_lookback_raises(make_small_regressor):
    frame = make_river_frame(200)[["flow"]]
    pipeline = make_pipeline(LagAdder(30, 29), make_small_regressor(replayed="flow")).fit(frame)
    with pytest.raises(ValueError, match="skseq_lookback of the step LagAdder is too short"):
        forecast(pipeline, frame, n_steps=2)
    with pytest.raises(ValueError, match="skseq_lookback of LagAdder must be"):
        forecast(pipeline.set_params(lagadder__skseq_lookback=-1), frame, n_steps=2)


def test_subclass_of_row_wise_step_is_not_assumed_row_wise():
    class DifferencingScaler(StandardScaler):
        def transform(self, X):
            return (
                super().transform(X) - np.roll(X, 40, axis=0) * (np.arange(len(X)) >= 40)[:, None]
            )

    series = make_nonlinear_ar_series(201)
    X = series[:-1, None]
    y = series[1:]
    pipeline = make_pipeline(DifferencingScaler(), Ridge()).fit(X, y)
    assert_allclose(forecast(pipeline, X, y, n_steps=4), forecast_by_predict(pipeline, X, y, 4))


def test_complete_accepts_undeclared_step_only_if_row_wise(make_small_regressor):
    flow = make_river_frame(150).flow.copy()
    flow.iloc[[30, 31, 100]] = np.nan
    pipelines = [
        make_pipeline(FunctionTransformer(log), make_small_regressor()).fit(flow)
        for log in (lambda values: np.log(values), np.log)
    ]
    assert_allclose(*(complete(pipeline, flow) for pipeline in pipelines), rtol=1e-6)
    differenced = make_pipeline(
        FunctionTransformer(lambda values: values.diff()), make_small_regressor()
    )
    with pytest.raises(ValueError, match="row by row"):
        complete(differenced.fit(flow), flow)


def test_declared_step_that_fills_from_later_rows_raises(make_small_regressor):
    def interpolate_flow(frame):
        return frame.assign(flow=frame.flow.interpolate())

    interpolate_flow.skseq_lookback = 1
    frame = make_river_frame(150)
    frame.iloc[120:123, 0] = frame.iloc[140, 1] = np.nan
    pipeline = make_pipeline(FunctionTransformer(interpolate_flow), make_small_regressor()).fit(
        frame[:100]
    )
    with pytest.raises(ValueError, match="looks ahead"):
        backtest(pipeline, frame, n_steps=1, start=123)


@pytest.mark.parametrize("step", [LagAdder(3), LagAdder(3, 3), DWTTransformer()])
def test_backtest_with_missing_timestamps_equals_predict(make_small_regressor, step):
    flow = make_river_frame(161).flow
    X = flow[:-1].to_frame().drop(flow.index[[50, 130, 131, 145]])
    y = flow.shift(-1)[X.index] if isinstance(step, DWTTransformer) else None
    pipeline = make_pipeline(
        clone(step), make_small_regressor(replayed="flow" if y is None else "auto")
    )
    pipeline.fit(X[:120], None if y is None else y[:120])
    result_frame = backtest(pipeline, X, y, n_steps=1, start=120).to_frame()
    result_frame = result_frame[
        result_frame.time.isin(X.index) & (result_frame.time.shift(1).isin(X.index) | (y is None))
    ]
    assert_allclose(result_frame.forecast, np.ravel(pipeline.predict(X).loc[result_frame.time]))
