"""scikit-learn's common checks, for the regressors and the transformers."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from skseq import (
    DWTTransformer,
    InterpolationBank,
    RecurrentMultiscaleRegressor,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
)

ONE_DIMENSIONAL_INPUT_CHECKS = dict.fromkeys(
    ["check_fit1d", "check_fit2d_predict1d"], "1-D X is one sequence"
)
ROW_ORDER_CHECKS = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "a row's output depends on the rows before it",
)
SAMPLE_WEIGHT_CHECKS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "repeating or removing a row changes the sequence",
)
REGRESSOR_CHECKS = ONE_DIMENSIONAL_INPUT_CHECKS | ROW_ORDER_CHECKS | SAMPLE_WEIGHT_CHECKS
EXPECTED_FAILURES = {
    SequenceReplayRegressor: REGRESSOR_CHECKS,
    RecurrentMultiscaleRegressor: REGRESSOR_CHECKS,
    DWTTransformer: ONE_DIMENSIONAL_INPUT_CHECKS | ROW_ORDER_CHECKS,
    InterpolationBank: ONE_DIMENSIONAL_INPUT_CHECKS,
    SequenceMinMaxScaler: ONE_DIMENSIONAL_INPUT_CHECKS,
}


@parametrize_with_checks(
    [
        SequenceReplayRegressor(),
        RecurrentMultiscaleRegressor(2, max_iter=8),
        *(DWTTransformer(basis=basis) for basis in ("octave", "packet", "pyramid")),
        InterpolationBank(),
        SequenceMinMaxScaler(),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES[type(estimator)],
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)
