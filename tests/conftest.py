"""Fixtures shared by all tests."""

import gc
from itertools import cycle

import matplotlib
import numpy as np
import pytest

from skseq import RecurrentMultiscaleRegressor, SequenceReplayRegressor

matplotlib.use("Agg")

REGRESSOR_CLASSES = [SequenceReplayRegressor, RecurrentMultiscaleRegressor]

# For a slow test of code that both regressors share.
replay_only = pytest.mark.parametrize(
    "make_default_regressor", [SequenceReplayRegressor], ids=["replay"], indirect=True
)


def pytest_collection_finish():
    """Keep the garbage collector from scanning all imported modules and collected tests again."""
    gc.freeze()


def parametrize_alternating(names, cases):
    """Parametrize a slow test like ``pytest.mark.parametrize``, with one regressor for each case.

    The cases alternate between the regressor classes, instead of running with both.
    """
    if isinstance(names, str):
        names = (names,)
        cases = [(case,) for case in cases]
    return pytest.mark.parametrize(
        ("make_default_regressor", *names),
        [(item, *case) for item, case in zip(cycle(REGRESSOR_CLASSES), cases, strict=False)],
        indirect=["make_default_regressor"],
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=REGRESSOR_CLASSES, ids=["replay", "multiscale"])
def make_default_regressor(request):
    """Return a factory of seeded regressors. A test that uses it runs once per regressor class."""
    return lambda **options: request.param(**{"random_state": 0, **options})


@pytest.fixture
def make_small_regressor(make_default_regressor):
    """Return a factory of regressors that fit quickly, for tests that do not measure accuracy.

    ``early_stopping`` is False because it would discard most networks trained for so few
    iterations, leaving only the linear baseline under test.
    """
    small_options = {"n_members": 2, "max_iter": 3, "n_neurons": 4, "early_stopping": False}
    return lambda **options: make_default_regressor(**small_options | options)
