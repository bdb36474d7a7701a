"""Interpolation methods of ``InterpolationBank``."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal

from skseq import DWTTransformer, InterpolationBank


def test_hold_forward_fills_and_zero_inserts_zeros():
    column = [np.nan, 2.0, np.nan, np.nan, 3.0]
    assert_array_equal(InterpolationBank("hold").fit_transform(column), [0, 2, 2, 2, 3])
    assert_array_equal(InterpolationBank("zero").fit_transform(column), [0, 2, 0, 0, 3])


@pytest.mark.parametrize("name", ["haar", "db3", "bior2.2"])
def test_wavelet_interpolation_matches_pywt_upcoef(rng, name):
    bands = DWTTransformer(name, 3, decomposition="decimated").fit_transform(rng.normal(size=96))
    filled = InterpolationBank("wavelet", wavelet=name, level=3).fit_transform(bands)
    for band, (coefficient_type, j) in enumerate(zip("addd", [3, 3, 2, 1], strict=True)):
        expected = pywt.upcoef(
            coefficient_type, bands[2**j - 1 :: 2**j, band].copy(), name, level=j
        )
        assert_allclose(filled[2**j - 1 :, band], expected[: 97 - 2**j], atol=1e-12)
