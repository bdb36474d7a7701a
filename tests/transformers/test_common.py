"""Behavior common to all transformers."""

import pytest
from numpy.testing import assert_array_equal

from skseq import DWTTransformer, InterpolationBank, SequenceMinMaxScaler

from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave

NONLINEAR_SERIES = make_nonlinear_ar_series(200)
SINE_SERIES = make_sine_wave(150, noise=0.2)


@pytest.mark.parametrize(
    "transformer_class", [SequenceMinMaxScaler, DWTTransformer, InterpolationBank]
)
def test_transform_is_independent_of_previous_calls(transformer_class):
    transformer = transformer_class().fit(make_river_frame(9)).fit(SINE_SERIES)
    reference = transformer_class().fit(SINE_SERIES)
    transformer.transform(SINE_SERIES)
    assert_array_equal(
        transformer.transform(NONLINEAR_SERIES), reference.transform(NONLINEAR_SERIES)
    )
    assert_array_equal(
        transformer.transform([SINE_SERIES, NONLINEAR_SERIES])[1],
        reference.transform(NONLINEAR_SERIES),
    )
