"""The calibration plot of a backtest's quantile forecasts."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from .._evaluation.backtest_result import Backtest
from .._parameters import Range, check_parameter
from .._typing import Data, Floats
from .common import SERIES_COLOR

_FIGURE_SIZE = (4.5, 4.5)  # in inches
_DIAGONAL_LABEL = "calibrated"


def _select_forecasts(
    result: Backtest, step: int | None, output: int | None
) -> tuple[Floats, Floats]:
    """Return the (values,) targets that are not missing, and their (values, levels) quantiles."""
    if result.quantiles is None:
        raise ValueError("result has no quantiles. Pass quantiles=(0.1, 0.5, 0.9) to backtest.")
    actual = result.actual.reshape(*result.actual.shape[:2], -1)
    quantiles = result.quantiles.reshape(*actual.shape, -1)
    check_parameter("step", step, None, Range(Integral, 1, actual.shape[1]))
    check_parameter("output", output, None, Range(Integral, 0, actual.shape[2] - 1))
    cells = np.s_[
        :, slice(None) if step is None else step - 1, slice(None) if output is None else output
    ]
    is_known = ~np.isnan(actual[cells])
    return actual[cells][is_known], quantiles[cells][is_known]


class CoverageDisplay:
    """Calibration plot: the observed against the nominal level of each forecast quantile.

    Calibrated quantiles lie on the diagonal. A flatter curve means that the distribution is too
    narrow, a steeper one that it is too wide, and one above the diagonal that it is too high.
    Create it with :meth:`from_backtest`, or pass precomputed values.

    Parameters
    ----------
    levels : array-like of shape (n_levels,)
        The nominal levels.
    observed : array-like of shape (n_levels,)
        The fraction of the actual values below the quantile of each level.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The axes.
    """

    def __init__(self, levels: Data, observed: Data) -> None:
        self.levels = levels
        self.observed = observed

    @classmethod
    def from_backtest(
        cls,
        result: Backtest | list[Backtest],
        *,
        step: int | None = None,
        output: int | None = None,
        ax: Any = None,
        name: str | None = None,
    ) -> Self:
        """Plot the calibration of a backtest's quantiles, leaving out missing targets.

        Values that equal their quantile, as counts of 0 do, may count on either side. They are
        divided so that the observed level is closest to the nominal one.

        Parameters
        ----------
        result : Backtest or list of Backtest
            The result of :func:`backtest` with ``quantiles``. A list is pooled.
        step : int, optional
            The step ahead, from 1. By default, all steps are pooled.
        output : int, optional
            The position of the output. By default, all outputs are pooled.
        ax, name
            As in :meth:`plot`. The default ``name`` gives the ``step``.

        Returns
        -------
        CoverageDisplay
            The display, after ``plot`` has been called.
        """
        results = result if isinstance(result, list) else [result]
        parts = [_select_forecasts(item, step, output) for item in results]
        if not any(len(actual) for actual, _ in parts):
            raise ValueError("result has no actual value to compare its quantiles with.")
        levels = np.asarray(results[0].quantile_levels)
        if not all(np.array_equal(np.asarray(item.quantile_levels), levels) for item in results):
            raise ValueError("The backtests in result must have the same quantile_levels.")
        actual, quantiles = map(np.concatenate, zip(*parts, strict=True))
        below = np.mean(actual[:, None] < quantiles, axis=0)
        at_or_below = np.mean(actual[:, None] <= quantiles, axis=0)
        if name is None and step is not None:
            name = f"step {step}"
        return cls(levels, np.clip(levels, below, at_or_below)).plot(ax, name=name)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on, which may hold other curves. By default, a new figure is created.
        name : str, optional
            The label of the curve in the legend. The default is "observed".

        Returns
        -------
        CoverageDisplay
            This display.
        """
        import matplotlib.pyplot as plt

        levels = np.asarray(self.levels, dtype=np.float64)
        observed = np.asarray(self.observed, dtype=np.float64)
        if levels.ndim != 1 or levels.shape != observed.shape:
            raise ValueError(
                "levels and observed must both have shape (n_levels,); got "
                f"{levels.shape} and {observed.shape}."
            )
        if ax is None:
            ax = plt.subplots(figsize=_FIGURE_SIZE, layout="constrained")[1]
        self.ax_ = ax
        self.figure_ = ax.figure
        if _DIAGONAL_LABEL not in [line.get_label() for line in ax.lines]:
            ax.plot([0, 1], [0, 1], color=SERIES_COLOR, lw=1, ls=":", label=_DIAGONAL_LABEL)
        order = np.argsort(levels)
        ax.plot(levels[order], observed[order], marker="o", markersize=4, label=name or "observed")
        ax.set(xlabel="nominal level", ylabel="observed level")
        for text in ax.legend(loc="upper left").get_texts():
            text.set_parse_math(False)
        return self
