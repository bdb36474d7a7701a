"""Incremental training with ``partial_fit``."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skseq import SequenceReplayRegressor

from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave


def test_partial_fit_adapts_to_change_of_period():
    series = np.append(
        make_sine_wave(600, period=20, noise=0.05),
        make_sine_wave(900, period=7.3, noise=0.05, seed=1),
    )
    frozen_model, model = (
        SequenceReplayRegressor(n_members=2, random_state=0).fit(series[:600]) for _ in range(2)
    )
    for start in range(600, 1300, 50):
        model.partial_fit(series[start : start + 50])
    frozen_error, updated_error = (
        np.mean((estimator.predict(series) - series)[1300:] ** 2)
        for estimator in (frozen_model, model)
    )
    assert updated_error < 3 * 0.05**2 < frozen_error / 10


def test_partial_fit_without_fit_learns_in_constant_memory():
    series = make_nonlinear_ar_series(2000)
    model = SequenceReplayRegressor(n_members=2, random_state=0)
    pickle_sizes = []
    for start in range(0, 1500, 100):
        pickle_sizes.append(len(pickle.dumps(model.partial_fit(series[start : start + 100]))))
    assert np.mean((model.predict(series) - series)[1500:] ** 2) < 3.5 * 0.05**2
    assert abs(pickle_sizes[-1] - pickle_sizes[-4]) < 200


@pytest.mark.parametrize("solver", ["auto", "refined"])
def test_partial_fit_continues_sequence_across_calls_and_pickling(solver):
    frame = make_river_frame(520)
    frame[500:] *= 3
    model = SequenceReplayRegressor(
        4, solver=solver, n_members=1, max_iter=3, early_stopping=False, random_state=0
    )
    initial_predictions = model.fit(frame[:500]).predict(frame)
    model = pickle.loads(pickle.dumps(model)).partial_fit(frame.iloc[500])
    assert not initial_predictions.equals(model.predict(frame))
    with pytest.raises(ValueError, match="must start at"):
        model.partial_fit(frame[500:510])
    with_nan = frame[501:510].copy()
    with_nan[:3] = np.nan
    reference_model = pickle.loads(pickle.dumps(model)).partial_fit(with_nan)
    assert_array_equal(
        model.partial_fit(with_nan.dropna()).predict(frame), reference_model.predict(frame)
    )


@pytest.mark.parametrize("solvers", [("auto", "basic"), ("refined", "lm")])
def test_partial_fit_raises_after_incompatible_solver_change(solvers):
    series = make_nonlinear_ar_series(450)
    model = SequenceReplayRegressor(3, solver=solvers[0], max_iter=2).fit(series[:440])
    with pytest.raises(ValueError, match=f"cannot continue with solver='{solvers[1]}'"):
        model.set_params(solver=solvers[1]).partial_fit(series[440:])


def test_partial_fit_on_negative_values_disables_non_negative_bound():
    series = np.append(1 + make_sine_wave(500), make_sine_wave(100))
    model = SequenceReplayRegressor(max_iter=2, random_state=0).fit(series[:500] + 1e-9)
    history = 1 + 3 * make_sine_wave(5)
    assert model.forecast(history, n_steps=8).min() == 0
    assert model.partial_fit(series[500:]).forecast(history, n_steps=8).min() < 0
