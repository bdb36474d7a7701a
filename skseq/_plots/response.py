"""The display of a fitted model's impulse response."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._evaluation.response import compute_response
from .._typing import Data
from .common import FIGURE_WIDTH, SERIES_COLOR, get_column_index

_MARGIN_HEIGHT = 0.9  # inches of figure height, in addition to the subplots
_SUBPLOT_HEIGHT = 1.7  # in inches
_MAX_COLUMN_COUNT = 3  # of the grid of subplots
_DEFAULT_INPUT_COUNT = 12  # the inputs that are drawn if none is selected


class ResponseDisplay:
    """Plot of the mean change in an output at each lag, for a unit change in each input.

    Create it with :meth:`from_estimator`, or pass precomputed values.

    Parameters
    ----------
    response : array-like of shape (n_steps, n_outputs, n_inputs)
        ``response[k, i, j]`` is the change in output i, k rows after input j rises by 1 for one
        row. Lag 0 is the row of the change. Both are in the units of the raw data.
    input_names : list of str, optional
        The name of each input. The default is x0, x1 and so on.
    output_names : list of str, optional
        The name of each output. The default is y0, y1 and so on.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        The axes of each input that is drawn.
    """

    def __init__(
        self,
        response: Data,
        *,
        input_names: list[str] | None = None,
        output_names: list[str] | None = None,
    ) -> None:
        self.response = response
        self.input_names = input_names
        self.output_names = output_names

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Data, y: Data = None, *, n_steps: int, **plot_options: Any
    ) -> Self:
        """Measure the impulse response along some sequences, and plot it.

        One cell of X is lowered and raised, and the outputs from that row on are compared. The
        response is their difference for each unit of the input, averaged over sampled rows. If
        the model has feedback, it reads its own outputs as in a forecast, so this is the total
        effect. After a fit without y, a replayed column has a response of 1 to itself at lag 0.

        The inputs are the columns of X, without keys and times. A binary column changes between
        its two values. A non-numeric column gives an input "column=category" for each category but
        the most frequent, with which it is compared; it is omitted if it holds dates or over 24
        categories, or if no step reads it. An input that is constant in each series has NaN.

        Parameters
        ----------
        estimator : fitted regressor, Pipeline, TransformedTargetRegressor or search
            The estimator, with or without feedback.
        X : array-like, frame, or a list of those
            The sequences to average over, in their raw columns.
        y : array-like, optional
            Their targets, if ``fit`` had them.
        n_steps : int
            The number of lags, from 0 to ``n_steps - 1``.
        **plot_options
            Passed to :meth:`plot`.

        Returns
        -------
        ResponseDisplay
            The display, after ``plot`` has been called.
        """
        response, input_names, output_names = compute_response(estimator, X, y, n_steps)
        display = cls(response, input_names=input_names, output_names=output_names)
        return display.plot(**plot_options)

    def plot(
        self,
        axes: Any = None,
        *,
        output: int | str = 0,
        inputs: int | str | Sequence[int | str] | None = None,
    ) -> Self:
        """Draw the display.

        Parameters
        ----------
        axes : sequence of matplotlib Axes, optional
            The axes to draw on, one for each input. By default, a new figure is created.
        output : int or str, default=0
            The output to show, by position or name.
        inputs : int, str or a list of those, optional
            The inputs to show, by position or name. The default is the first 12 that are not NaN.

        Returns
        -------
        ResponseDisplay
            This display.
        """
        response = np.asarray(self.response, dtype=np.float64)
        if response.ndim != 3:
            raise ValueError(
                f"response must have shape (n_steps, n_outputs, n_inputs); got {response.shape}."
            )
        output_names = _get_names(self.output_names, response.shape[1], "output_names", "y")
        input_names = _get_names(self.input_names, response.shape[2], "input_names", "x")
        output_index = get_column_index(output, output_names, "output", "the response")
        curves = response[:, output_index].T
        if inputs is None:
            indices = np.flatnonzero(~np.isnan(curves).all(axis=1))[:_DEFAULT_INPUT_COUNT].tolist()
        else:
            indices = [
                get_column_index(item, input_names, "inputs", "the response")
                for item in ([inputs] if isinstance(inputs, int | np.integer | str) else inputs)
            ]
        if not indices:
            raise ValueError(f"There is no response to plot with inputs={inputs!r}.")
        if axes is None:
            axes = _create_axes(len(indices))
        elif np.size(axes) != len(indices):
            raise ValueError(
                f"axes must hold {len(indices)} Axes, one for each input; got {np.size(axes)}."
            )
        self.axes_ = np.ravel(axes)
        self.figure_ = self.axes_[0].figure
        lags = np.arange(len(response))
        for ax, index in zip(self.axes_, indices, strict=True):
            ax.plot(lags, curves[index], color="C0", ls="", marker=".", zorder=3)
            ax.vlines(lags, 0, curves[index], color="C0", lw=1)
            ax.axhline(0, color=SERIES_COLOR, lw=0.5)
            ax.set_title(input_names[index], parse_math=False)
            ax.set_xlabel("lag")
            ax.set_ylabel(f"change in {output_names[output_index]}", parse_math=False)
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        return self


def _get_names(names: list[str] | None, count: int, parameter_name: str, prefix: str) -> list[str]:
    if names is not None and len(names) != count:
        raise ValueError(f"{parameter_name} must have {count} element(s); got {len(names)}.")
    return [f"{prefix}{index}" for index in range(count)] if names is None else list(names)


def _create_axes(count: int) -> list[Any]:
    """Return ``count`` axes on a grid, in a new figure."""
    import matplotlib.pyplot as plt

    row_count = -(-count // _MAX_COLUMN_COUNT)
    column_count = -(-count // row_count)
    size = (FIGURE_WIDTH, _MARGIN_HEIGHT + _SUBPLOT_HEIGHT * row_count)
    figure = plt.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]
