"""``DWTTransformer`` against PyWavelets and the naive transform."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skseq import DWTTransformer, InterpolationBank, check_causality

from .. import naive
from ..series import make_river_frame

WAVELETS = pywt.wavelist(kind="discrete")
DECOMPOSITIONS = ["indirect", "decimated", "direct"]


def draw_wavelet_case(seed):
    """Return a random wavelet, a level, and a two-column X that is long enough for both."""
    rng = np.random.default_rng(seed)
    wavelet = pywt.Wavelet(rng.choice(WAVELETS))
    level = int(rng.integers(1, 4))
    return wavelet, level, rng.normal(size=((wavelet.dec_len - 1) * 2**level + rng.integers(40), 2))


@pytest.mark.parametrize("seed", range(25))
def test_decompositions_match_reference_implementations(seed):
    wavelet, level, X = draw_wavelet_case(seed)
    indirect, decimated, direct = (
        DWTTransformer(wavelet.name, level, decomposition=decomposition).fit_transform(X)[
            :, level + 1 :
        ]
        for decomposition in DECOMPOSITIONS
    )
    assert_allclose(
        indirect,
        naive.compute_a_trous_transform(X[:, 1], wavelet.dec_lo, wavelet.dec_hi, level),
        atol=1e-12,
    )
    periodized, extended = (
        pywt.wavedec(X[:, 1], wavelet, mode, level) for mode in ("periodization", "constant")
    )
    for band, j in enumerate([level, *range(level, 0, -1)]):
        assert_allclose(direct[~np.isnan(direct[:, band]), band], periodized[band], atol=1e-12)
        rows = np.arange(2**j - 1, len(X), 2**j)
        assert_array_equal(np.flatnonzero(~np.isnan(decimated[:, band])), rows)
        assert_array_equal(decimated[rows, band], indirect[rows, band])
        interior = np.arange(wavelet.dec_len, len(rows))
        assert_allclose(decimated[rows[interior], band], extended[band][interior], atol=1e-12)


@pytest.mark.parametrize("seed", range(25))
def test_indirect_and_decimated_decompositions_are_causal(seed):
    wavelet, level, X = draw_wavelet_case(seed)
    X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
    for decomposition in DECOMPOSITIONS[:2]:
        for kind in ("hold", "zero", "wavelet"):
            pipeline = make_pipeline(
                DWTTransformer(wavelet, level, decomposition=decomposition),
                InterpolationBank(kind, wavelet=wavelet, level=level),
            )
            pipeline.fit(X)
            full_output = pipeline.transform(X)
            prefix_length = len(X) // 2 + seed % 3
            assert np.isfinite(full_output).all()
            assert_allclose(
                pipeline.transform(X[:prefix_length]), full_output[:prefix_length], atol=1e-12
            )
    check_causality(pipeline, X)


@pytest.mark.parametrize("decomposition", DECOMPOSITIONS)
@pytest.mark.parametrize("row_count", [31, 33, 151, 160])
def test_row_count_is_preserved_and_inverse_is_exact_or_raises(rng, row_count, decomposition):
    X = rng.normal(size=(row_count, 2))
    invertible_wavelets = set()
    for name in WAVELETS:
        dwt = DWTTransformer(name, decomposition=decomposition)
        bands = dwt.fit_transform(X)
        assert bands.shape == (row_count, 2 * (dwt.level_ + 1))
        try:
            restored = dwt.inverse_transform(bands)
        except ValueError:
            continue
        assert_allclose(restored, X, atol=1e-7)
        invertible_wavelets.add(name)
    if decomposition == "indirect":
        assert {"haar", "db2", "sym2"} <= invertible_wavelets
    elif row_count == 160:
        assert "haar" in invertible_wavelets
        assert ("db4" in invertible_wavelets) == (decomposition == "direct")
    else:
        assert not invertible_wavelets


def test_short_series_raises_with_required_length():
    with pytest.raises(ValueError, match="at least 56 rows; the longest has 13"):
        DWTTransformer("db4", 3).fit(np.arange(13.0))


def test_missing_values_are_forward_filled():
    dwt = DWTTransformer(level=1).fit([2.0, 4.0])
    assert_allclose(dwt.transform([np.nan, 1, np.nan, 5]), dwt.transform([3.0, 1, 1, 5]))


def test_feature_names_and_set_output():
    frame = make_river_frame(16)
    names = ["flow_A1", "flow_D1", "rain_A1", "rain_D1"]
    dwt = DWTTransformer(level=1).fit(frame)
    assert list(dwt.get_feature_names_out()) == list(dwt.transform(frame)) == names
    pd.testing.assert_frame_equal(dwt.inverse_transform(dwt.transform(frame)), frame)
    assert isinstance(dwt.set_output(transform="polars").transform(frame), pl.DataFrame)
    dwt.set_output(transform="pandas")
    assert list(dwt.fit_transform([frame, frame[:5]])[1]) == names
    assert list(dwt.fit_transform(np.ones(8))) == ["x0_A1", "x0_D1"]
