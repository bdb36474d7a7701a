"""Forecasts through searches, ensembles and target transforms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, TimeSeriesSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skseq import DWTTransformer, SequenceMinMaxScaler, forecast, make_replay_scorer

from ..conftest import parametrize_alternating
from ..naive import forecast_by_predict
from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave


class RunningMean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.cumsum(X) / np.arange(1, len(X) + 1)


WRAPPERS = {
    "voting": lambda model: VotingRegressor([("sequence", model), ("ridge", Ridge())]),
    "stacking": lambda model: StackingRegressor([("sequence", model), ("ridge", Ridge())], cv=2),
    "target": lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
    "nested_steps": lambda _: VotingRegressor(
        [("bands", make_pipeline(DWTTransformer(), Ridge()))]
    ),
    "unknown_class": lambda _: RunningMean(),
}


def test_grid_search_forecast_equals_best_estimator_forecast(make_small_regressor):
    series = make_nonlinear_ar_series(300)[:, None]
    X = series[:-1]
    y = series[1:, 0]
    pipeline = make_pipeline(SequenceMinMaxScaler(), make_small_regressor())
    step_name = pipeline.steps[1][0]
    grid = {f"{step_name}__n_neurons": [2, 6], f"{step_name}__K": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring=make_replay_scorer(4)).fit(
        X, y
    )
    scaler, model = search.best_estimator_
    assert_array_equal(
        forecast(search, X, y, n_steps=5), model.forecast(scaler.transform(X), y, n_steps=5)
    )


def test_reordered_targets_raise_if_wrapper_drops_column_names(make_small_regressor):
    X = make_river_frame(80)[:-1]
    y = make_river_frame(80)[1:]
    model = make_pipeline(StandardScaler(), make_small_regressor())
    model = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, y)
    with pytest.raises(ValueError, match="order"):
        forecast(model, X, y[["rain", "flow"]], n_steps=1)


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrapper_forecast_equals_repeated_predict(make_small_regressor, name):
    series = make_nonlinear_ar_series(151)
    X = series[:-1, None]
    y = series[1:]
    model = WRAPPERS[name](make_small_regressor()).fit(X, y)
    assert_allclose(forecast(model, X, y, n_steps=5), forecast_by_predict(model, X, y, 5))


@parametrize_alternating("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("name", ["voting", "stacking", "target"])
def test_wrapper_score_is_equal_for_frames_and_arrays(make_small_regressor, name, convert):
    series = make_nonlinear_ar_series(151)
    X = pd.DataFrame({"value": series[:-1]})
    y = series[1:]
    expected = WRAPPERS[name](make_small_regressor()).fit(X.to_numpy(), y).score(X.to_numpy(), y)
    X = convert(X)
    assert WRAPPERS[name](make_small_regressor()).fit(X, y).score(X, y) == pytest.approx(expected)


def test_multi_output_forecast_equals_repeated_predict_and_checks_target_order(
    make_small_regressor,
):
    values = np.column_stack([make_nonlinear_ar_series(151), 5 + make_sine_wave(151, noise=0.1)])
    X = values[:-1]
    y = values[1:]
    for model in (MultiOutputRegressor(make_small_regressor()).fit(X, y), Ridge().fit(X, y)):
        assert_allclose(forecast(model, X, y, n_steps=3), forecast_by_predict(model, X, y, 3))
        with pytest.raises(ValueError, match="order"):
            forecast(model, X, y[:, ::-1], n_steps=3)


def test_non_row_wise_target_transform_raises(make_small_regressor):
    series = make_nonlinear_ar_series(101)
    X = series[:-1, None]
    y = series[1:]
    functions = {"func": lambda y: np.diff(y, axis=0, prepend=0), "inverse_func": np.cumsum}
    model = TransformedTargetRegressor(Ridge(), check_inverse=False, **functions).fit(X, y)
    with pytest.raises(ValueError, match="TransformedTargetRegressor does not work row by row"):
        forecast(model, X, y, n_steps=2)


def test_halving_search_requires_max_iter_as_resource(make_small_regressor):
    X = make_nonlinear_ar_series(200)[:, None]
    options = {
        "cv": TimeSeriesSplit(2),
        "scoring": make_replay_scorer(2, warmup=10),
        "random_state": 0,
    }
    search = HalvingGridSearchCV(
        make_small_regressor(K=2, input_memory=4), {"K": [1, 2]}, **options
    ).fit(X)
    with pytest.raises(ValueError, match='resource="max_iter"'):
        forecast(search, X, n_steps=2)
    search.set_params(resource="max_iter", max_resources=4).fit(X)
    assert_array_equal(
        forecast(search, X, n_steps=2), search.best_estimator_.forecast(X, n_steps=2)
    )
