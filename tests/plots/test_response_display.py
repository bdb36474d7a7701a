"""The drawing of ``ResponseDisplay``."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skseq import ResponseDisplay

from ..series import make_river_frame


def test_from_estimator_draws_each_varying_input(make_small_regressor):
    frame = make_river_frame(80).assign(area=3.0).rename(columns={"rain": "rain_$_$"})
    model = make_small_regressor(replayed=[0, 1]).fit(frame)
    display = ResponseDisplay.from_estimator(model, frame, n_steps=5, output="rain_$_$")
    display.figure_.canvas.draw()
    assert display.response.shape == (5, 2, 3)
    assert [ax.get_title() for ax in display.axes_] == ["flow", "rain_$_$"]
    for ax, expected in zip(display.axes_, display.response[:, 1].T, strict=False):
        assert_array_equal(ax.lines[0].get_xydata().T, [np.arange(5), expected])
        assert ax.get_ylabel() == "change in rain_$_$"


def test_selected_inputs_are_drawn_on_given_axes(rng):
    response = rng.normal(size=(4, 1, 20))
    assert len(ResponseDisplay(response).plot().axes_) == 12
    axes = plt.subplots(2)[1]
    ResponseDisplay(response).plot(axes, inputs=["x15", 2])
    assert_array_equal([ax.lines[0].get_ydata() for ax in axes], response[:, 0, [15, 2]].T)


@pytest.mark.parametrize(
    ("parameters", "options", "message"),
    [
        ({"response": np.ones((3, 2))}, {}, "response must have shape"),
        ({"input_names": ["a"]}, {}, "input_names must have 2"),
        ({}, {"output": 1}, "output=1 is not one of the 1"),
        ({}, {"inputs": "rain"}, "inputs='rain' is not one of the 2"),
        ({}, {"inputs": []}, "no response to plot"),
        ({}, {"axes": [None]}, "axes must hold 2 Axes"),
    ],
)
def test_plot_rejects_invalid_arguments(parameters, options, message):
    with pytest.raises(ValueError, match=message):
        ResponseDisplay(**{"response": np.ones((3, 1, 2))} | parameters).plot(**options)
