"""Table 1 of Squartini, Hussain and Piazza (2003), with the causal and the optimal predictor."""

import warnings

import numpy as np

from skseq import RecurrentMultiscaleRegressor, SequenceReplayRegressor, backtest
from skseq.datasets import make_long_memory, make_short_memory

from . import report
from .tasks import compute_optimal_residuals

HURST_EXPONENTS = (0.55, 0.65, 0.8, 0.95)
SEEDS = range(10)
# The published mean test errors. Each tuple follows HURST_EXPONENTS.
FULL_BAND_ERRORS = (0.1031, 0.1035, 0.0907, 0.5894)
SHORT_MEMORY_ERRORS = {5: 0.0390, 15: 0.0168, 30: 0.0106, 100: 0.0060}
RECONSTRUCTION_ERRORS = {
    ("bank", 1): (0.0913, 0.0904, 0.0924, 0.1065),
    ("bank", 2): (0.0960, 0.1017, 0.0822, 0.1186),
    ("idwt", 1): (0.0895, 0.1101, 0.0984, 0.1784),
    ("idwt", 2): (0.0883, 0.0818, 0.0679, 0.0854),
}
BAND_ERRORS = {"A1": (0.0793, 0.0921, 0.0664, 0.1713), "D1": (0.0940, 0.1080, 0.1111, 0.1439)}


def _make_runs(make_series, **parameters):
    """Return (seed, train, test, scale) for each seed; ``scale * train`` has a range of 2."""
    runs = []
    for seed in SEEDS:
        train = make_series(1000, random_state=2 * seed, **parameters)[:, 0]
        test = make_series(1000, random_state=2 * seed + 1, **parameters)[:, 0]
        runs.append((seed, train, test, 2 / np.ptp(train)))
    return runs


def _compute_test_error(regressor_class, runs, **parameters):
    errors = []
    for seed, train, test, scale in runs:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*looks ahead")
            predictions = regressor_class(random_state=seed, **parameters).fit(train).predict(test)
        errors.append(np.mean((scale * (predictions - test))[200:-8] ** 2))
    return np.mean(errors)


def _compute_optimal_error(runs, hurst):
    errors = [
        np.mean((scale * compute_optimal_residuals(test, hurst))[200:-8] ** 2)
        for _, _, test, scale in runs
    ]
    return np.mean(errors)


def _compute_band_error(runs, band_index, decomposition):
    """Return a band network's test error, with its training targets scaled to [-1, 1]."""
    errors = []
    for seed, train, test, _ in runs:
        model = RecurrentMultiscaleRegressor(
            wavelet="db2", level=1, decomposition=decomposition, random_state=seed
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*looks ahead")
            model.fit(train[:-2], train[1:-1])

        def extract_band(values):
            return model.dwt_.transform(values)[1::2, band_index]

        X_test = extract_band(model.scaler_.transform(test[:-2]))
        if decomposition == "direct":
            mean = train[1:-1].mean()
            std = train[1:-1].std()
            y_train = extract_band((train[1:-1] - mean) / std)
            y_test = extract_band((test[1:-1] - mean) / std)
        else:
            y_train = extract_band(model.scaler_.transform(train[:-2]))
            y_test = np.roll(X_test, -1)
        residuals = model.band_networks_[band_index].predict(X_test)[:, 0] - y_test
        errors.append(np.mean(residuals[100:-4] ** 2) * (2 / np.ptp(y_train)) ** 2)
    return np.mean(errors)


def _write_full_band_table(runs_by_hurst, optimal_errors):
    parameters = {"input_memory": 8, "K": 1, "n_members": 1}
    rows = []
    for hurst, published_error in zip(HURST_EXPONENTS, FULL_BAND_ERRORS, strict=True):
        error = _compute_test_error(SequenceReplayRegressor, runs_by_hurst[hurst], **parameters)
        rows.append([f"H = {hurst}", published_error, error, optimal_errors[hurst]])
    for tau, published_error in SHORT_MEMORY_ERRORS.items():
        runs = _make_runs(make_short_memory, tau=tau)
        optimal_error = np.mean(
            [
                np.mean((scale * (test[1:] - np.exp(-1 / tau) * test[:-1]))[199:-8] ** 2)
                for _, _, test, scale in runs
            ]
        )
        error = _compute_test_error(SequenceReplayRegressor, runs, **parameters)
        rows.append([f"tau = {tau}", published_error, error, optimal_error])
    report.write_table("full_band", ["Series", "Published", "skseq, one network", "Optimal"], rows)


def _write_reconstruction_table(runs_by_hurst, optimal_errors):
    rows = []
    for (reconstruction, level), published_errors in RECONSTRUCTION_ERRORS.items():
        parameters = {"wavelet": "db2", "level": level, "reconstruction": reconstruction}
        for hurst, published_error in zip(HURST_EXPONENTS, published_errors, strict=True):
            runs = runs_by_hurst[hurst]
            direct_error = _compute_test_error(
                RecurrentMultiscaleRegressor, runs, decomposition="direct", **parameters
            )
            causal_error = ""
            if reconstruction == "bank":
                causal_error = _compute_test_error(
                    RecurrentMultiscaleRegressor, runs, decomposition="decimated", **parameters
                )
            errors = [published_error, direct_error, causal_error, optimal_errors[hurst]]
            rows.append([reconstruction, level, str(hurst), *errors])
    header = ["Reconstruction", "Level", "H", "Published", "Direct", "Causal", "Optimal"]
    report.write_table("reconstructions", header, rows)


def _write_band_table(runs_by_hurst):
    rows = []
    for band_index, (name, published_errors) in enumerate(BAND_ERRORS.items()):
        for hurst, published_error in zip(HURST_EXPONENTS, published_errors, strict=True):
            errors = [
                _compute_band_error(runs_by_hurst[hurst], band_index, decomposition)
                for decomposition in ("direct", "decimated")
            ]
            rows.append([name, str(hurst), published_error, *errors])
    report.write_table("bands", ["Band", "H", "Published", "Direct", "Causal"], rows)


def _write_multi_step_table(runs_by_hurst):
    rows = []
    for hurst, runs in runs_by_hurst.items():
        ratios = []
        for seed, train, test, _ in runs:
            optimal_errors = [
                np.mean(compute_optimal_residuals(test, hurst, step)[199 + step : 990 + step] ** 2)
                for step in (1, 5, 10)
            ]
            errors = []
            # alpha=1e12 keeps every network's output at 0, which leaves the linear baseline.
            for alpha in (1, 1e12):
                model = RecurrentMultiscaleRegressor(alpha=alpha, random_state=seed).fit(train)
                result = backtest(model, test, n_steps=10, start=200)
                errors.append(result.error_by_step()[[0, 4, 9]])
            ratios.append(np.array(errors) / optimal_errors)
        rows.append([str(hurst), *(f"{ratio:.3f}" for ratio in np.median(ratios, axis=0).ravel())])
    header = ["H", "Default, step 1", "5", "10", "Linear baseline only, step 1", "5", "10"]
    report.write_table("multi_step", header, rows)


def reproduce_multiscale_paper(data_directory):
    runs_by_hurst = {hurst: _make_runs(make_long_memory, hurst=hurst) for hurst in HURST_EXPONENTS}
    optimal_errors = {
        hurst: _compute_optimal_error(runs, hurst) for hurst, runs in runs_by_hurst.items()
    }
    _write_full_band_table(runs_by_hurst, optimal_errors)
    _write_reconstruction_table(runs_by_hurst, optimal_errors)
    _write_band_table(runs_by_hurst)
    _write_multi_step_table(runs_by_hurst)


PARTS = {"multiscale_paper": reproduce_multiscale_paper}
