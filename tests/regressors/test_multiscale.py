"""Behavior specific to ``RecurrentMultiscaleRegressor``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import cholesky, solve_triangular, toeplitz
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skseq import (
    RecurrentMultiscaleRegressor,
    SequenceReplayRegressor,
    check_causality,
    forecast,
    make_replay_scorer,
)
from skseq._baselines.arx import FixedOrderARX
from skseq._model.band_layers import add_band_layers
from skseq._model.fitted_model import FittedModel
from skseq._model.limits import TargetLimits
from skseq._model.program_builder import ProgramBuilder
from skseq._model.training_data import TrainingData
from skseq._regressors.base import get_causal_model
from skseq._training import config
from skseq._training.loss import ReplayLoss
from skseq._training.reconstruction import build_reconstruction_problem
from skseq._training.rollout_graph import build_rollout_graph
from skseq._training.settings import TrainingSettings
from skseq.datasets import make_long_memory, make_mackey_glass

from ..series import make_gated_series, make_hann_weights, make_nonlinear_ar_series
from .band_stages import run_band_networks


def make_multiscale_regressor(**options):
    return RecurrentMultiscaleRegressor(
        **{"n_members": 1, "max_iter": 8, "random_state": 0, **options}
    )


@pytest.mark.parametrize("interpolation", ["hold", "zero", "wavelet"])
@pytest.mark.parametrize("decomposition", ["indirect", "decimated"])
@pytest.mark.parametrize(("wavelet", "level"), [("haar", 3), ("db2", 2)])
def test_compiled_model_matches_composition_of_public_stages(
    rng, wavelet, level, decomposition, interpolation
):
    x = rng.normal(3, 2, size=600)
    y = np.tanh(x - 3) * np.roll(x, 2)
    options = {"decomposition": decomposition, "interpolation": interpolation, "input_memory": 2}
    model = make_multiscale_regressor(wavelet=wavelet, level=level, early_stopping=False, **options)
    model.fit(x, y)
    check_causality(model, x)
    columns, _, weights, *_ = get_causal_model(model)
    builder = ProgramBuilder(columns.mapping, weights.baseline)
    addresses = add_band_layers(
        builder, weights.stages, columns.mapping, 2, is_shift_invariant=False
    )
    taps = builder.build_program(addresses).predict(
        columns.build_rows(x[:, None]), np.array([0, 600])
    )

    bands = model.dwt_.transform(model.scaler_.transform(x))
    strides = [2**level, *2 ** np.arange(level, 0, -1)]
    observed, predicted = run_band_networks(model, bands, strides)
    observed = model.bank_.transform(observed)
    predicted = model.bank_.transform(predicted)
    for i, band in enumerate(reversed(range(level + 1))):
        expected = [
            observed[:, band],
            np.roll(observed[:, band], strides[band]),
            predicted[:, band],
        ]
        assert_allclose(taps[400:, 3 * i : 3 * i + 3], np.transpose(expected)[400:], atol=1e-5)


@pytest.mark.parametrize("is_shift_invariant", [False, True])
@pytest.mark.parametrize("wavelet", ["haar", "db2"])
def test_reconstruction_training_rollouts_match_stream_kernel(rng, wavelet, is_shift_invariant):
    X = rng.normal(size=(300, 3)).cumsum(axis=0)
    # alpha=1e12 shrinks the band networks to zero, leaving their linear baselines.
    model = make_multiscale_regressor(wavelet=wavelet, level=2, replayed=[0, 2], alpha=1e12).fit(X)
    columns, _, weights, *_ = get_causal_model(model)
    K = 5
    training_data = TrainingData.from_rows(X, np.array([0, 300]), columns.mapping)
    baseline_fit = FixedOrderARX(6, config.BASELINE).fit(training_data)
    problem = build_reconstruction_problem(
        training_data, weights.stages, columns.mapping, 3, K, is_shift_invariant, baseline_fit
    )
    settings = TrainingSettings(4, K, "lm", 1, 1.0, 1, False, 1, 0.0, None, 0, is_recurrent=False)
    graph = build_rollout_graph(problem, settings, rng)
    n_features = problem.features.shape[1]
    hidden = rng.normal(0, 0.1, (1, n_features, 4))
    readout = rng.normal(0, 0.1, (1, 2, n_features + 4))
    loss = ReplayLoss(problem, graph, settings)
    loss.compute_value(np.append(hidden, readout))

    network = problem.model.network._replace(
        hidden=hidden, readout=readout, activation=1, ranges=np.tile([-np.inf, np.inf], (2, 1))
    )
    limits = TargetLimits.create_unlimited(2)
    fitted_model = FittedModel.from_weights(
        columns, limits, problem.model._replace(network=network)
    )
    origins = loss.rows[graph.origins]
    is_interior = (origins > 100) & (origins < len(training_data.inputs) - K)
    forecast_origins = origins[is_interior] + 1
    # Row t of the training data predicts row t + 1 of X, and a branch is steps 2 to K.
    forecasts = fitted_model.forecast_from_origins(X, forecast_origins, K)[:, 1:]
    rollouts = columns.standardize_targets(forecasts)
    expected = rollouts - training_data.targets[forecast_origins[:, None] + np.arange(K - 1)]
    assert_allclose(
        loss.residuals[graph.trunk_count :].reshape(-1, K - 1, 2)[is_interior], expected, atol=1e-8
    )


@pytest.mark.parametrize("reconstruction", ["bank", "idwt"])
def test_direct_decomposition_is_non_causal_and_cannot_forecast(rng, reconstruction):
    train, test = rng.normal(size=(2, 1001))
    model = make_multiscale_regressor(
        decomposition="direct", reconstruction=reconstruction, wavelet="db2", level=2
    )
    with pytest.warns(UserWarning, match="looks ahead"):
        model.fit(train)
    assert model.score(test) > 0.1
    with pytest.raises(ValueError, match="looks ahead"):
        check_causality(model, test)
    for call in (
        lambda: forecast(model, test, n_steps=1),
        lambda: model.stream(test),
        lambda: model.complete(test),
    ):
        with pytest.raises(ValueError, match="cannot forecast"):
            call()


@pytest.mark.parametrize("reconstruction", ["bank", "idwt"])
def test_direct_decomposition_learns_non_causal_mapping(rng, reconstruction):
    sequences = [rng.normal(size=length) for length in (301, 203, 97)]
    model = make_multiscale_regressor(
        decomposition="direct", reconstruction=reconstruction, level=1
    )
    targets = [
        np.append(x[: len(x) // 2 * 2].reshape(-1, 2).mean(axis=1).repeat(2), x[-1])
        for x in sequences
    ]
    assert model.fit(sequences[:2], targets[:2]).score(sequences[2], targets[2]) > 0.99


def test_short_series_raises_with_required_length():
    with pytest.raises(ValueError, match="at least 56 rows; the longest has 13"):
        make_multiscale_regressor(wavelet="db4", level=3).fit(make_nonlinear_ar_series(13))
    model = make_multiscale_regressor(wavelet="db4", level=3).fit(make_nonlinear_ar_series(56))
    assert model.level_ == 3


def test_automatic_level_increases_with_series_length(rng):
    assert (
        make_multiscale_regressor().fit(rng.normal(size=100)).level_
        < make_multiscale_regressor().fit(rng.normal(size=3000)).level_
    )


def test_grid_search_over_architecture_parameters_succeeds():
    series = make_nonlinear_ar_series(300)
    grid = [  # every pair of values occurs
        {"n_neurons": [n_neurons], "K": [K], "level": [level], "wavelet": [wavelet]}
        for n_neurons, K, level, wavelet in [
            (2, 1, 1, "haar"),
            (2, 3, 2, "db2"),
            (4, 1, 2, "db2"),
            (4, 3, 1, "db2"),
            (4, 3, 2, "haar"),
        ]
    ]
    search = GridSearchCV(
        make_multiscale_regressor(), grid, cv=TimeSeriesSplit(2), scoring=make_replay_scorer(3)
    )
    assert np.isfinite(search.fit(series).cv_results_["mean_test_score"]).all()
    assert forecast(search, series, n_steps=4).shape == (4,)
    assert search.best_estimator_.reconstruction_.hidden.shape[::2] == (1, 8)


def test_band_networks_inherit_activation_and_alpha():
    model = make_multiscale_regressor(level=1, activation="saturated", alpha=3.0)
    model.fit(make_nonlinear_ar_series(100))
    assert {(band.activation, band.alpha) for band in model.band_networks_} == {("saturated", 3.0)}


def test_long_memory_error_is_close_to_optimal_predictor():
    d = 0.3
    lags = np.arange(1, 1000)
    error_ratios = []
    cholesky_factor = cholesky(
        toeplitz(np.append(1, np.cumprod((lags - 1 + d) / (lags - d)))), lower=True
    )
    for seed in range(3):
        train, test = (make_long_memory(random_state=2 * seed + i)[:, 0] for i in range(2))
        innovations = cholesky_factor.diagonal() * solve_triangular(
            cholesky_factor, test, lower=True
        )
        errors = RecurrentMultiscaleRegressor(random_state=seed).fit(train).predict(test) - test
        error_ratios.append(np.mean(errors[200:] ** 2) / np.mean(innovations[200:] ** 2))
    assert 0.995 < np.median(error_ratios) < 1.03


def test_band_model_learns_multiplicative_interaction_with_distant_lags(rng):
    x, y = make_gated_series(8000, make_hann_weights(40, 159), rng)
    model = RecurrentMultiscaleRegressor(input_memory=6, n_members=2, max_iter=20, random_state=0)
    errors = (model.fit(x[:6000], y[:6000]).predict(x) - y)[6000:]
    assert np.mean(errors**2) < 0.15 * y.var()


def test_fast_dynamics_get_the_model_of_the_replay_regressor():
    series = make_mackey_glass(300, random_state=0)
    options = {"n_members": 1, "max_iter": 16, "random_state": 0}
    multiscale = RecurrentMultiscaleRegressor(**options).fit(series)
    replay = SequenceReplayRegressor(**options).fit(series)
    assert multiscale.n_members_ == 1
    assert len(multiscale.band_networks_) == multiscale.level_ + 1
    assert_allclose(multiscale.forecast(series, n_steps=20), replay.forecast(series, n_steps=20))


@pytest.mark.parametrize(
    ("options", "has_storage", "has_full_band"),
    [
        ({}, True, True),
        ({"level": 2}, True, False),
        ({"activation": "identity"}, False, True),
        ({"input_memory": 2}, False, False),
        ({"decomposition": "decimated"}, False, False),
        ({"early_stopping": False}, False, False),
    ],
)
def test_explicit_parameters_limit_the_candidates(rng, options, has_storage, has_full_band):
    model = make_multiscale_regressor(max_iter=1, **options).fit(*rng.normal(size=(2, 200)))
    assert ("storage" in model.validation_scores_) == has_storage
    assert ("recurrent, 4 lags" in model.validation_scores_) == has_full_band


def test_band_model_is_no_fallback_for_full_band_model_of_drifting_series():
    level = np.arange(601) / 100 + make_mackey_glass(601, random_state=0)[:, 0]
    targets = np.column_stack([level[1:], np.abs(np.diff(level))])
    model = make_multiscale_regressor(max_iter=16, K=1).fit(level[:-1], targets)
    assert not any(name.startswith("recurrent") for name in model.validation_scores_)
    assert model.n_members_ == 1
    assert getattr(get_causal_model(model).weights, "fallback", None) is None
