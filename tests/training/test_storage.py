"""The storage model of the multiscale regressor."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.linear_model import RidgeCV

from skseq import RecurrentMultiscaleRegressor, check_causality
from skseq._model.arx import ARXModel
from skseq._model.storage import StorageModel, StorageNetwork
from skseq._model.training_data import TrainingData
from skseq._regressors.base import get_causal_model
from skseq._training import config
from skseq._training.storage_network import StorageLoss

from ..saved import long_memory
from ..storage_systems import make_building, make_snow


def simulate_naively(network, inputs):
    """Apply the equations in the docstring of ``StorageNetwork`` to one series."""
    levels = np.zeros_like(network.scales)
    results = []
    for row in inputs:
        z = np.append(row, 1)
        for i, weights in enumerate(network.weights[:-1]):
            a, r, v = np.split(z @ weights, 3)
            filled = levels[i] + (1 + np.tanh(a)) / 2 * v
            outflow = (1 + np.tanh(r)) / 2 * filled
            levels[i] = np.clip(filled - outflow, -network.capacities[i], network.capacities[i])
            z = np.concatenate([network.scales[i] * levels[i], outflow, row, [1]])
        results.append(z @ network.weights[-1])
    return np.array(results)


def make_random_loss(rng, store_count, feedback_outputs=(-1, -1)):
    """Return two series with two outputs, and a loss on them with random weights."""
    targets = rng.normal(size=(30, 2))
    targets[rng.random(targets.shape) < 0.2] = np.nan
    inputs = rng.normal(size=(30, len(feedback_outputs)))
    offsets = np.array([0, 18, 30])
    weights = rng.choice([0.2, 0.5, 1.0], 30)
    data = TrainingData(inputs, targets, offsets, np.array(feedback_outputs), (), weights)
    scales = rng.uniform(0.1, 0.5, (3, store_count))
    loss = StorageLoss(data, scales)
    loss.flat_weights[:] = rng.normal(0, 0.4, len(loss.flat_weights))
    return data, loss, StorageNetwork(loss.weights, scales, np.full_like(scales, np.inf))


def test_gradient_matches_finite_differences_of_naive_loss(rng):
    data, loss, network = make_random_loss(rng, 3)

    def compute_naive_loss():
        simulated = [simulate_naively(network, part) for part in np.split(data.inputs, [18])]
        errors = np.concatenate(simulated) - data.targets
        return np.nansum(data.row_weights[:, None] * np.hypot(errors, config.STORAGE_HUBER_WIDTH))

    loss.evaluate_segment(slice(None))
    for direction in rng.normal(0, 1e-6, (5, len(loss.flat_weights))):
        loss.flat_weights += direction
        upper = compute_naive_loss()
        loss.flat_weights -= 2 * direction
        lower = compute_naive_loss()
        loss.flat_weights += direction
        assert_allclose(2 * loss.flat_gradient @ direction, upper - lower, rtol=1e-5)


def test_consecutive_segments_continue_the_levels(rng):
    _, loss, _ = make_random_loss(rng, 2)
    expected = loss.evaluate_segment(slice(None))
    results = [loss.evaluate_segment(slice(*bounds)) for bounds in ((0, 7), (7, 22), (22, 30))]
    assert_allclose(np.sum(results, axis=0), expected)


@pytest.mark.parametrize("store_count", [1, 8, 11])
def test_program_adds_autoregression_of_errors_to_naive_simulation(rng, store_count):
    data, _, first = make_random_loss(rng, store_count, (-1, 1, -1))
    second = make_random_loss(rng, store_count)[2]
    members = [first, second._replace(capacities=rng.uniform(0.1, 1, second.scales.shape))]
    coef = rng.normal(size=(1, 2, 4))
    arx = ARXModel(np.array([1, 2, 1]), np.zeros(1, int), coef, rng.normal(size=(1, 2)))
    inputs = data.inputs[:18]
    simulated = np.mean([simulate_naively(member, inputs[:, ::2]) for member in members], axis=0)
    errors = inputs[:, 1] - np.append(0, simulated[:-1, 1])
    regressors = np.column_stack([inputs[:, 0], errors, np.append(0, errors[:-1]), inputs[:, 2]])
    model = StorageModel(members, arx, ARXModel.from_constant(7.0, 3, 2), 4, None)
    actual = data.run_program(model.compile_program(data.mapping))
    expected = simulated + regressors @ coef[0].T + arx.intercept
    expected[:3] = 7.0
    assert_allclose(actual[:18], expected, atol=1e-10)


def test_snow_runoff_is_simulated_better_than_by_linear_model():
    X, y = make_snow(5000, 2)
    model = RecurrentMultiscaleRegressor(n_members=2, random_state=0).fit(X[:2500], y[:2500])
    assert next(iter(model.validation_scores_)) == "storage"
    assert model.n_members_ == 2
    assert model.loss_curve_[-1] < 0.2 * model.loss_curve_[0]
    lagged = np.hstack([np.roll(X, lag, axis=0) for lag in range(120)])
    linear = RidgeCV(np.logspace(1, 6, 6)).fit(lagged[120:2500], y[120:2500]).predict(lagged)
    error, linear_error = (np.mean((p - y)[2500:] ** 2) for p in (model.predict(X), linear))
    assert error < 0.5 * linear_error


@cache
def get_battery_model():
    table = long_memory.make_tables()["storage"]
    model = long_memory.fit_model(table)
    assert next(iter(model.validation_scores_)) == "storage"
    return model, table


def test_forecast_stream_and_predict_agree():
    model, table = get_battery_model()
    check_causality(model, table)
    forecast = model.forecast(table[:600], n_steps=20, exog=table[600:620, 1:])
    stream = model.stream(table[:500])
    stream.update(table[500:600])
    assert_allclose(stream.forecast(n_steps=20, exog=table[600:620, 1:]), forecast)
    fed_back = table[:620].copy()
    fed_back[600:, :1] = forecast
    assert_allclose(model.predict(fed_back)[600:], forecast, atol=1e-9)


def test_levels_in_training_stay_within_capacity_and_reach_most_of_it():
    model, table = get_battery_model()
    columns, _, weights, *_ = get_causal_model(model)
    inputs = ((table - columns.mapping.center) / columns.mapping.scale)[1:, 1:]
    member = weights.members[0]
    unlimited, halved = (
        simulate_naively(member._replace(capacities=factor * member.capacities), inputs)
        for factor in (np.inf, 0.5)
    )
    assert_allclose(simulate_naively(member, inputs), unlimited)
    assert not np.allclose(halved, unlimited)


def test_result_does_not_depend_on_thread_count():
    model, table = get_battery_model()
    threaded = clone(model).set_params(n_jobs=2).fit(table)
    assert_array_equal(threaded.predict(table), model.predict(table))


def fit_quickly(*data, **options):
    parameters = {"level": 3, "n_members": 1, "max_iter": 20, "random_state": 0}
    return RecurrentMultiscaleRegressor(**parameters | options).fit(*data)


def test_validation_rows_are_hidden_when_series_have_unequal_lengths(rng):
    tables = [rng.normal(size=(length, 7)) for length in (500, *[12] * 16)]
    scores = fit_quickly(tables, replayed=[0], level="auto", max_iter=12).validation_scores_
    assert scores["storage"] > 0.9 * scores["linear"]


def test_weights_below_single_precision_are_trained_on(rng):
    X, y = rng.normal(size=(2, 800))
    scores = fit_quickly(X, y, 0.5 ** np.arange(800)[::-1], max_iter=1).validation_scores_
    assert np.isfinite(scores["storage"])


def test_rows_far_from_any_target_are_not_trained_on(rng, monkeypatch):
    starts = []
    evaluate_segment = StorageLoss.evaluate_segment

    def record_segment(loss, rows):
        starts.append(rows.start)
        return evaluate_segment(loss, rows)

    monkeypatch.setattr(StorageLoss, "evaluate_segment", record_segment)
    X, y = rng.normal(size=(2, 8000))
    y[:-300] = np.nan
    fit_quickly(X, y, max_iter=1)
    assert min(start for start in starts if start is not None) > 6000


def test_trending_input_is_extrapolated(rng):
    X = np.column_stack([rng.normal(size=2600), np.arange(2600)])
    y = 2 * np.abs(lfilter([0.4], [1, -0.9], X[:, 0])) + X[:, 1] / 300
    model = fit_quickly(X[:1300], y[:1300])
    assert next(iter(model.validation_scores_)) == "storage"
    assert np.std((model.predict(X) - y)[1300:]) < 0.2


def test_short_history_is_forecast_about_as_well_as_by_baseline():
    X, y = make_building(3000, 1)
    model = fit_quickly(X[:2000], y[:2000], level=7)
    linear = fit_quickly(X[:2000], y[:2000], level=1, input_memory=1, alpha=1e12, max_iter=1)
    assert next(iter(model.validation_scores_)) == "storage"
    segments = np.split(X[2000:], 50)
    error, linear_error = (
        np.mean((np.concatenate(m.predict(segments)) - y[2000:]) ** 2) for m in (model, linear)
    )
    assert error < 1.1 * linear_error


def test_series_that_start_empty_are_simulated_from_their_first_rows(rng):
    inputs = list(rng.normal(size=(60, 40, 2)))
    targets = [np.cumsum((x[:, 0] + 2) * (x[:, 1] > 0)) for x in inputs]
    model = fit_quickly(inputs[:50], targets[:50], level=3, max_iter=40)
    assert next(iter(model.validation_scores_)) == "storage"
    assert get_causal_model(model).weights.start_length < 5
