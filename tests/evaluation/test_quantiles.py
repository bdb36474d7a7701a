"""Quantiles, intervals and paths through every container, Pipeline and interface."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skseq import (
    DWTTransformer,
    RollingOriginSplit,
    SequenceReplayRegressor,
    backtest,
    forecast,
    forecast_interval,
    forecast_quantiles,
    forecast_samples,
    make_replay_scorer,
)

from ..conftest import replay_only
from ..series import make_river_frame

LEVELS = [0.1, 0.5, 0.9]
SERIES = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=700))
LAGGED = SERIES[:-1, None], SERIES[1:]


def make_linear_regressor(**options):
    return SequenceReplayRegressor(
        max_iter=1, n_members=1, input_memory=2, random_state=0, **options
    )


def assert_matches_process(quantiles, last_value):
    """Check (steps, levels) quantiles against the process of ``SERIES``."""
    powers = 0.7 ** np.arange(1, len(quantiles) + 1)[:, None]
    probabilities = norm.cdf(quantiles, powers * last_value, np.sqrt((1 - powers**2) / 0.51))
    assert_allclose(probabilities - LEVELS, 0, atol=0.1)


def test_containers_hold_the_same_quantiles(make_small_regressor):
    frame = make_river_frame(80)
    values = frame.to_numpy()
    model = make_small_regressor(calendar=False).fit(values)
    expected = forecast_quantiles(model, values, n_steps=3)
    assert expected.shape == (3, frame.shape[1], 3)
    assert (np.diff(expected) > 0).all()
    assert_array_equal(
        forecast_quantiles(model, values, n_steps=3, quantiles=[0.9, 0.1]), expected[..., [2, 0]]
    )
    assert_allclose(
        forecast_interval(model, values, n_steps=3, coverage=0.8),
        np.moveaxis(expected[..., ::2], 2, 0),
    )
    for actual in forecast_quantiles(model, [values, values], n_steps=3):
        assert_array_equal(actual, expected)
    paths = forecast_samples(model, np.stack([values] * 4), n_steps=3, n_samples=5)
    assert paths.shape == (5, 4, 3, frame.shape[1])
    actual = forecast_quantiles(model, frame, n_steps=3)
    assert actual.index.equals(forecast(model, frame, n_steps=3).index)
    assert actual["flow"].columns.tolist() == LEVELS
    assert_array_equal(actual, expected.reshape(3, -1))
    actual = forecast_quantiles(model, pl.from_pandas(frame), n_steps=3)
    assert actual.columns[:2] == ["flow_0.1", "flow_0.5"]
    assert_array_equal(actual, expected.reshape(3, -1))


@pytest.mark.parametrize("layout", ["index", "pandas", "polars"])
def test_long_frame_has_a_column_for_each_quantile(layout):
    series = [SERIES[:60], 100 * SERIES[60:120]]
    frame = pd.DataFrame(
        {"id": np.repeat(["a", "b"], 60), "t": [*range(60)] * 2, "y": np.hstack(series)}
    )
    keys = {} if layout == "index" else {"id_column": "id", "time_column": "t"}
    X = {"index": frame.set_index(["id", "t"]), "pandas": frame, "polars": pl.from_pandas(frame)}[
        layout
    ]
    model = make_linear_regressor(**keys).fit(X)
    reference = make_linear_regressor().fit(series)
    actual = forecast_quantiles(model, X, n_steps=2)
    labels = [str(level) if layout == "polars" else level for level in LEVELS]
    assert list(actual.columns) == [*keys.values(), *labels]
    assert_allclose(actual[labels], np.vstack(forecast_quantiles(reference, series, n_steps=2)))
    options = {"n_steps": 2, "n_samples": 7, "random_state": 0}
    expected = np.hstack(forecast_samples(reference, series, **options))
    assert_allclose(forecast_samples(model, X, **options), expected[..., None])


@pytest.mark.parametrize("is_supervised", [False, True])
def test_stream_and_backtest_equal_function(make_small_regressor, is_supervised):
    series = SERIES[:121].copy()
    series[[100, 110, 111]] = np.nan
    arguments = (series[:-1, None], series[1:]) if is_supervised else (series[:-1, None],)
    model = make_small_regressor(season_length=6).fit(*(part[:90] for part in arguments))
    stream = model.stream(*(part[:95] for part in arguments))
    result = backtest(model, *arguments, n_steps=4, start=95, quantiles=LEVELS)
    for row, from_backtest in zip(result.origins, result.quantiles, strict=True):
        expected = forecast_quantiles(model, *(part[:row] for part in arguments), n_steps=4)
        assert_allclose(stream.forecast_quantiles(n_steps=4), expected)
        assert_allclose(from_backtest, expected)
        stream.update(*(part[row] for part in arguments))


@replay_only
def test_counts_have_no_negative_quantile_or_path(make_small_regressor, rng):
    counts = rng.poisson(0.5, 200)
    for steps in ([], [StandardScaler()]):
        model = make_pipeline(*steps, make_small_regressor()).fit(counts[:, None])
        assert forecast_samples(model, counts[:, None], n_steps=5, random_state=0).min() == 0
    model = make_small_regressor(non_negative=False).fit(counts)
    assert forecast_quantiles(model, counts, n_steps=5, quantiles=0.001).max() < 0


@pytest.mark.parametrize("sign", [1, -1])
def test_quantiles_commute_with_monotone_step(sign):
    step = FunctionTransformer(np.log) if sign > 0 else FunctionTransformer(np.reciprocal)
    raw = np.exp(SERIES / 5) if sign > 0 else 1 / (SERIES + 20)
    pipeline = make_pipeline(step, make_linear_regressor()).fit(raw)
    encoded = forecast_quantiles(pipeline[-1], step.transform(raw), n_steps=5)
    expected = np.exp(encoded) if sign > 0 else 1 / encoded[:, ::-1]
    assert_allclose(forecast_quantiles(pipeline, raw, n_steps=5), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "arguments"),
    [
        (make_pipeline(DWTTransformer(level=1), make_linear_regressor()), (SERIES,)),
        (make_pipeline(DWTTransformer(level=1), make_linear_regressor()), LAGGED),
        (TransformedTargetRegressor(make_linear_regressor(), transformer=StandardScaler()), LAGGED),
    ],
    ids=["steps", "steps_with_y", "target_transform"],
)
def test_pipeline_is_calibrated_without_refit(estimator, arguments, monkeypatch):
    estimator.fit(*arguments)
    monkeypatch.delattr(SequenceReplayRegressor, "_train_weights")
    assert_matches_process(forecast_quantiles(estimator, *arguments, n_steps=6), SERIES[-1])


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.reciprocal, np.reciprocal),
        FunctionTransformer(np.sqrt, np.square),
        PowerTransformer("box-cox"),
    ],
    ids=["reciprocal", "root", "box_cox"],
)
def test_quantiles_beyond_domain_of_inverse_are_finite_and_ordered(step, rng):
    X = rng.pareto(2, (300, 2)) + 0.3
    pipeline = make_pipeline(step, make_linear_regressor(non_negative=False)).fit(X)
    levels = [1e-6, 1e-3, 0.01, 0.5, 0.99, 1 - 1e-3, 1 - 1e-6]
    quantiles = forecast_quantiles(pipeline, X, n_steps=2, quantiles=levels)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles >= 0).all()


def test_step_that_mixes_columns_has_marginal_quantiles():
    X = np.column_stack([SERIES, -SERIES[::-1]])
    pipeline = make_pipeline(PCA(), make_linear_regressor()).fit(X)
    assert_matches_process(forecast_quantiles(pipeline, X, n_steps=3)[:, 0], SERIES[-1])


def test_other_regressor_is_calibrated_out_of_sample():
    ridge = Ridge().fit(*LAGGED)
    quantiles = forecast_quantiles(ridge, *LAGGED, n_steps=6)
    assert_matches_process(quantiles, SERIES[-1])
    assert_array_equal(forecast_quantiles(FrozenEstimator(ridge), *LAGGED, n_steps=6), quantiles)
    tree = DecisionTreeRegressor().fit(*LAGGED)  # has no training error, and twice the variance
    width = np.ptp(forecast_interval(tree, *LAGGED, n_steps=1))
    assert_allclose(width, 2 * norm.ppf(0.95) * np.sqrt(2), rtol=0.25)
    with pytest.raises(ValueError, match="at least 10 rows; got 9"):
        forecast_interval(ridge, *(part[:9] for part in LAGGED), n_steps=2)


@pytest.mark.parametrize(
    "estimator",
    [
        make_linear_regressor(),
        make_pipeline(DWTTransformer(level=1), make_linear_regressor()),
        Ridge(),
    ],
    ids=["bare", "steps", "ridge"],
)
def test_backtest_quantiles_do_not_look_ahead(estimator):
    changed = np.append(SERIES[:161], 10 * SERIES[161:200])
    first, second = (
        backtest(estimator, x[:-1, None], x[1:], n_steps=3, start=150, quantiles=LEVELS).quantiles
        for x in (SERIES[:200], changed)
    )
    assert_allclose(first[:11], second[:11])
    assert np.ptp(second[-1]) > 3 * np.ptp(first[-1])


def test_coverage_and_quantile_loss_match_definitions():
    series = SERIES[:200].copy()
    series[180] = np.nan
    result = backtest(make_linear_regressor(), series, n_steps=3, start=150, quantiles=LEVELS)
    is_known = ~np.isnan(result.actual)
    actual, quantiles = result.actual[is_known], result.quantiles[is_known]
    assert result.coverage(0.8) == np.mean(
        (quantiles[:, 0] <= actual) & (actual <= quantiles[:, 2])
    )
    losses = [
        mean_pinball_loss(actual, x, alpha=level)
        for x, level in zip(quantiles.T, LEVELS, strict=True)
    ]
    assert_allclose(
        result.error("quantile_loss"), 2 * np.mean(losses) / np.abs(np.diff(series[:150])).mean()
    )
    assert_array_equal(result.to_frame()["quantile_0.9"], result.quantiles[..., 2].ravel())
    with pytest.raises(ValueError, match=r"needs the quantiles 0.05 and 0.95"):
        result.coverage(0.9)
    result = backtest(make_linear_regressor(), series, n_steps=3, start=190)
    assert result.quantiles is None
    with pytest.raises(ValueError, match="no quantiles"):
        result.error("quantile_loss")


def test_search_scores_quantile_loss_of_deciles():
    scoring = make_replay_scorer(5, metric="quantile_loss")
    cv = RollingOriginSplit(2, n_steps=5)
    search = GridSearchCV(make_linear_regressor(), {"K": [1]}, scoring=scoring, cv=cv).fit(SERIES)
    result = backtest(search, SERIES, n_steps=5, start=-5, quantiles=np.arange(1, 10) / 10)
    assert_allclose(search.cv_results_["split1_test_score"], -result.error("quantile_loss"))


@pytest.mark.parametrize("quantiles", [[], [0.0], [50], [0.5, 0.5], [np.nan], "0.5", [[0.5]]])
def test_invalid_quantiles_raise(quantiles):
    with pytest.raises(ValueError, match="quantiles must be"):
        forecast_quantiles(None, SERIES, n_steps=1, quantiles=quantiles)


def test_too_many_paths_raise():
    with pytest.raises(ValueError, match="the limit is"):
        forecast_samples(
            make_linear_regressor().fit(SERIES), SERIES, n_steps=10**4, n_samples=10**5
        )


@replay_only
def test_exogenous_column_with_leading_nans(make_small_regressor):
    frame = make_river_frame(202)
    frame.iloc[:100, 1] = np.nan
    model = make_small_regressor(replayed="flow").fit(frame[:200])
    quantiles = forecast_quantiles(model, frame[:200], n_steps=2, exog=frame[200:])
    assert quantiles.columns.tolist() == LEVELS
    assert (np.diff(quantiles) > 0).all()
