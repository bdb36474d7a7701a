"""The packet and pyramid bases in ``RecurrentMultiscaleRegressor``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skseq import DWTTransformer, RecurrentMultiscaleRegressor
from skseq._model.band_layers import add_band_layers
from skseq._model.program_builder import ProgramBuilder
from skseq._regressors.base import get_causal_model

from ..series import make_nonlinear_ar_series
from .band_stages import run_band_networks

STRIDES = {"packet": [4, 4, 4, 4], "pyramid": [4, 4, 2]}  # of each band at level 2


def make_regressor(basis, **options):
    small_options = {"level": 2, "input_memory": 2, "n_members": 2, "max_iter": 3}
    return RecurrentMultiscaleRegressor(
        basis=basis, early_stopping=False, random_state=0, **small_options | options
    )


def compute_taps(model, x, is_shift_invariant):
    """Return the (rows, taps) inputs of the reconstruction, from the inference kernel."""
    columns, _, weights, *_ = get_causal_model(model)
    builder = ProgramBuilder(columns.mapping, weights.baseline)
    addresses = add_band_layers(builder, weights.stages, columns.mapping, 2, is_shift_invariant)
    rows = columns.build_rows(x[:, None])
    return builder.build_program(addresses).predict(rows, np.array([0, len(x)]))


@pytest.mark.parametrize(
    ("decomposition", "interpolation"),
    [("indirect", "hold"), ("decimated", "wavelet")],
)
@pytest.mark.parametrize("basis", STRIDES)
def test_compiled_bands_match_transformers(rng, basis, decomposition, interpolation):
    x = rng.normal(3, 2, size=400)
    options = {"wavelet": "db2", "basis": basis, "decomposition": decomposition}
    model = make_regressor(interpolation=interpolation, **options)
    model.fit(x, np.tanh(x - 3) * np.roll(x, 2))
    scaled = model.scaler_.transform(x)
    bands = DWTTransformer(level=2, **options).fit_transform(scaled)
    assert_allclose(clone(model.dwt_).fit_transform(scaled), bands)
    strides = STRIDES[basis]
    observed, predicted = run_band_networks(model, bands, strides)
    observed = model.bank_.transform(observed)
    predicted = clone(model.bank_).fit_transform(predicted)
    expected = [
        column
        for band, stride in reversed(list(enumerate(strides)))
        for column in (observed[:, band], np.roll(observed[:, band], stride), predicted[:, band])
    ]
    taps = compute_taps(model, x, is_shift_invariant=False)
    assert_allclose(taps[300:, : len(expected)], np.transpose(expected)[300:], atol=1e-5)


@pytest.mark.parametrize(
    ("basis", "decomposition"), [("packet", "indirect"), ("pyramid", "decimated")]
)
def test_forecast_and_stream_match_causal_predictions(basis, decomposition):
    series = make_nonlinear_ar_series(200)
    model = make_regressor(basis, decomposition=decomposition).fit(series)
    assert get_causal_model(model).selected_state_space is None
    assert model.n_members_ > 0
    history = series[:149]
    forecasts = model.forecast(history, n_steps=6)
    assert_allclose(model.stream(history).forecast(n_steps=6), forecasts)
    predictions = model.predict(np.append(history, forecasts))
    assert_allclose(predictions[149:], forecasts)
    assert_allclose(model.predict(series)[:150], predictions[:150])


@pytest.mark.parametrize("basis", STRIDES)
def test_shift_invariant_form_reads_no_approximation(basis):
    series = make_nonlinear_ar_series(100)
    model = make_regressor(basis).fit(series)
    taps, shifted_taps = (compute_taps(model, series + shift, True)[50:] for shift in (0, 10))
    # Three taps for each detail, then the approximation's predicted change and the baseline.
    assert taps.shape[1] == 3 * (len(STRIDES[basis]) - 1) + 2
    assert_allclose(shifted_taps[:, :-2], taps[:, :-2], atol=1e-9)


@pytest.mark.parametrize("reconstruction", ["bank", "idwt"])
@pytest.mark.parametrize("basis", STRIDES)
def test_direct_decomposition_learns_non_causal_mapping(rng, basis, reconstruction):
    sequences = [rng.normal(size=length) for length in (200, 120, 96)]
    options = {"basis": basis, "decomposition": "direct"}
    dwt = DWTTransformer(level=2, **options)
    targets = []
    for bands in dwt.fit_transform(sequences):
        bands[:, 2:] *= 0
        targets.append(dwt.inverse_transform(bands)[:, 0])
    # A held packet coefficient does not show which half of its block a row is in.
    model = make_regressor(reconstruction=reconstruction, interpolation="wavelet", **options)
    assert model.fit(sequences[:2], targets[:2]).score(sequences[2], targets[2]) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 9}, 'level=9 with basis="packet" gives 512 bands.* limit is level=8'),
        ({"level": 8, "input_memory": 40}, "20,480 inputs on 2 columns with basis='packet'"),
        ({"reconstruction": "idwt"}, "reconstruction=\"idwt\".* got decomposition='indirect'"),
    ],
)
def test_unsupported_packet_options_raise(rng, options, message):
    with pytest.raises(ValueError, match=message):
        make_regressor("packet", **options).fit(rng.normal(size=(600, 2)), rng.normal(size=600))


def test_automatic_packet_level_is_limited(rng):
    x = rng.normal(size=400)  # long enough for level 5
    model = make_regressor("packet", level="auto", max_iter=1, n_hidden=1).fit(x, x**2)
    assert "shift-invariant, level 4" in model.validation_scores_
