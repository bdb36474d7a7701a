"""The packet and pyramid bases of the transformers, against PyWavelets and naive transforms."""

import numpy as np
import pandas as pd
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skseq import DWTTransformer, InterpolationBank

from .. import naive
from .test_dwt import DECOMPOSITIONS, WAVELETS, draw_wavelet_case

BASES = ["packet", "pyramid"]


def transform_last_column(X, wavelet, level, basis):
    """Return the bands of the second of two columns, for each of the DECOMPOSITIONS."""
    transformers = (
        DWTTransformer(wavelet, level, basis=basis, decomposition=name) for name in DECOMPOSITIONS
    )
    return [np.hsplit(transformer.fit_transform(X), 2)[1] for transformer in transformers]


@pytest.mark.parametrize("seed", range(10))
def test_packet_matches_reference_implementations(seed):
    wavelet, level, X = draw_wavelet_case(seed)
    indirect, decimated, direct = transform_last_column(X, wavelet, level, "packet")
    expected = naive.compute_packet_transform(X[:, 1], wavelet.dec_lo, wavelet.dec_hi, level)
    assert_allclose(indirect, expected, atol=1e-12)
    trees = (
        pywt.WaveletPacket(X[:, 1], wavelet, mode, level) for mode in ("periodization", "zero")
    )
    periodized, padded = (
        np.column_stack([node.data for node in tree.get_level(level, "freq")]) for tree in trees
    )
    assert_allclose(direct[~np.isnan(direct).all(axis=1)], periodized, atol=1e-12)
    rows = np.arange(2**level - 1, len(X), 2**level)
    assert np.isnan(np.delete(decimated, rows, axis=0)).all()
    interior = np.arange(wavelet.dec_len - 2, len(rows))
    assert_allclose(decimated[rows[interior]], padded[interior], atol=1e-12)


@pytest.mark.parametrize("decomposition", DECOMPOSITIONS)
def test_packet_bands_are_in_frequency_order(decomposition):
    frequencies = (np.arange(8) + 0.5) * np.pi / 8
    sinusoids = np.sin(np.arange(512)[:, None] * frequencies)
    dwt = DWTTransformer("db8", 3, basis="packet", decomposition=decomposition)
    powers = np.nanmean(dwt.fit_transform(sinusoids) ** 2, axis=0).reshape(8, 8)
    assert_array_equal(powers.argmax(axis=1), np.arange(8))


@pytest.mark.parametrize("seed", range(10))
def test_pyramid_matches_reference_implementations(seed):
    wavelet, level, X = draw_wavelet_case(seed)
    X = X[: len(X) // 2**level * 2**level]  # as pywt.swt requires
    indirect, decimated, direct = transform_last_column(X, wavelet, level, "pyramid")
    expected = naive.compute_pyramid_transform(X[:, 1], wavelet.rec_lo, level)
    assert_allclose(indirect, expected, atol=1e-12)
    is_kept = np.arange(1, len(X) + 1)[:, None] % 2 ** np.array([level, *range(level, 0, -1)]) == 0
    assert_array_equal(decimated, np.where(is_kept, indirect, np.nan))
    coefficients = pywt.swt(X[:, 1], wavelet, level, trim_approx=True)
    for band, selector in enumerate(np.eye(level + 1)):
        component = pywt.iswt(list(selector[:, None] * coefficients), wavelet)
        assert_allclose(direct[:, band], component, atol=1e-9)


def test_direct_pyramid_of_each_series_matches_pywt_mra(rng):
    sequences = [rng.normal(size=length) for length in (40, 24)]
    dwt = DWTTransformer("db2", 3, basis="pyramid", decomposition="direct")
    for series, bands in zip(sequences, dwt.fit_transform(sequences), strict=True):
        assert_allclose(bands.T, pywt.mra(series, "db2", 3), atol=1e-12)


@pytest.mark.parametrize("decomposition", ["indirect", "direct"])
def test_pyramid_bands_sum_to_signal_for_every_wavelet(rng, decomposition):
    for name in WAVELETS:
        X = rng.normal(5, 1, size=(4 * pywt.Wavelet(name).dec_len + rng.integers(8), 2))
        dwt = DWTTransformer(name, 2, basis="pyramid", decomposition=decomposition)
        bands = dwt.fit_transform(X)
        assert_allclose(bands.reshape(len(X), 2, 3).sum(axis=2), X, rtol=1e-13)
        assert_allclose(dwt.inverse_transform(bands), X, rtol=1e-13)


@pytest.mark.parametrize(
    ("basis", "decomposition", "wavelet", "row_count", "message"),
    [
        ("packet", "indirect", "haar", 61, None),
        ("packet", "indirect", "db2", 61, None),
        ("packet", "indirect", "db8", 128, 'basis="packet" and level=3'),
        ("packet", "decimated", "haar", 64, None),
        ("packet", "decimated", "db2", 64, "decomposition=\"decimated\"; got wavelet='db2'"),
        ("packet", "direct", "bior2.2", 64, None),
        ("packet", "direct", "haar", 61, "level=3 .* divisible by 8; got 61"),
        ("packet", "direct", "dmey", 512, "wavelet='dmey' .* basis='packet'"),
        ("pyramid", "decimated", "haar", 64, None),
        ("pyramid", "decimated", "haar", 61, "divisible by 8; got 61"),
        ("pyramid", "decimated", "db2", 64, "decomposition=\"decimated\"; got wavelet='db2'"),
    ],
)
def test_inverse_is_exact_or_raises(rng, basis, decomposition, wavelet, row_count, message):
    sequences = [rng.normal(size=(length, 2)) for length in (row_count, 16)]
    dwt = DWTTransformer(wavelet, 3, basis=basis, decomposition=decomposition)
    bands = dwt.fit_transform(sequences)
    if message is None:
        assert_allclose(np.vstack(dwt.inverse_transform(bands)), np.vstack(sequences), atol=1e-9)
    else:
        with pytest.raises(ValueError, match=message):
            dwt.inverse_transform(bands)


@pytest.mark.parametrize("decomposition", DECOMPOSITIONS)
@pytest.mark.parametrize("basis", BASES)
def test_inverse_raises_for_missing_coefficient(rng, basis, decomposition):
    dwt = DWTTransformer(level=2, basis=basis, decomposition=decomposition)
    bands = dwt.fit_transform(rng.normal(size=16))
    bands[7, 2] = np.nan
    with pytest.raises(ValueError, match="has 1 missing, the first at row 7"):
        dwt.inverse_transform(bands)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("basis", BASES)
def test_output_does_not_depend_on_later_rows(basis, seed):
    wavelet, level, X = draw_wavelet_case(seed)
    X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
    options = {"wavelet": wavelet, "level": level, "basis": basis}
    pipeline = make_pipeline(
        DWTTransformer(decomposition=DECOMPOSITIONS[seed % 2], **options),
        InterpolationBank(["hold", "zero", "wavelet"][seed % 3], **options),
    )
    output = pipeline.fit_transform(X)
    assert np.isfinite(output).all()
    prefix_length = len(X) // 2 + seed
    assert_array_equal(pipeline.transform(X[:prefix_length]), output[:prefix_length])


@pytest.mark.parametrize("name", ["haar", "db3", "bior2.2"])
def test_interpolated_packet_bands_sum_to_delayed_signal(rng, name):
    x = np.append(0.0, rng.normal(size=95))
    bands = DWTTransformer(name, 3, basis="packet", decomposition="decimated").fit_transform(x)
    filled = InterpolationBank("wavelet", wavelet=name, basis="packet").fit_transform(bands)
    delay = 7 * (pywt.Wavelet(name).dec_len - 1)
    assert_allclose(filled.sum(axis=1)[delay:], x[:-delay], atol=1e-12)


def test_interpolated_haar_pyramid_equals_interpolated_octave_bands(rng):
    x = rng.normal(size=50)
    pyramid, octave = (
        make_pipeline(
            DWTTransformer(level=3, basis=basis, decomposition="decimated"),
            InterpolationBank("wavelet", basis=basis),
        ).fit_transform(x)
        for basis in ("pyramid", "octave")
    )
    assert_allclose(pyramid, octave, atol=1e-12)


@pytest.mark.parametrize(("level", "column_count"), [("auto", 6), ("auto", 1), (2, 6)])
def test_bank_rejects_incomplete_packet(level, column_count):
    with pytest.raises(ValueError, match=f"level={level!r} and basis='packet'"):
        InterpolationBank("wavelet", level=level, basis="packet").fit(np.ones((9, column_count)))


def test_packet_size_is_limited():
    assert DWTTransformer(level=8, basis="packet").fit_transform(np.ones(256)).shape == (256, 256)
    for transformer in (DWTTransformer(), InterpolationBank("wavelet")):
        with pytest.raises(ValueError, match=r'level=9 with basis="packet".* limit is level=8'):
            transformer.set_params(level=9, basis="packet").fit(np.ones((512, 1)))
    wide = np.ones((64, 200))
    with pytest.raises(ValueError, match="200 columns of X into 3,200; the limit is 2,000"):
        DWTTransformer(level=4, basis="packet").fit(wide)
    assert [DWTTransformer(basis="packet").fit(X).level_ for X in (wide, wide[:, :2])] == [3, 4]


@pytest.mark.parametrize(
    ("basis", "names"),
    [("packet", ["P2_0", "P2_1", "P2_2", "P2_3"]), ("pyramid", ["A2", "D2", "D1"])],
)
def test_long_frame_has_named_bands_of_each_series(rng, basis, names):
    frame = pd.DataFrame({"store": ["a", "b"] * 9, "day": np.arange(18) // 2})
    frame["units"] = rng.normal(size=18)
    dwt = DWTTransformer(level=2, basis=basis, id_column="store", time_column="day")
    bands = dwt.set_output(transform="pandas").fit_transform(frame)
    expected_names = ["store", "day", *(f"units_{name}" for name in names)]
    assert list(bands) == list(dwt.get_feature_names_out()) == expected_names
    expected = DWTTransformer(level=2, basis=basis).fit_transform(frame.units.to_numpy()[1::2])
    assert_allclose(bands.iloc[1::2, 2:], expected)
    pd.testing.assert_frame_equal(dwt.inverse_transform(bands), frame)
