"""The fan chart of quantile forecasts."""

from typing import Any

import numpy as np

from .._data.conversion import to_float_array
from .._typing import Data, Floats

_INNER_OPACITY = 0.55  # of the innermost band, where all bands overlap
_MAX_BAND_OPACITY = 0.25


def read_quantiles(quantiles: Data, levels: Data, forecast_shape: tuple[int, ...]) -> Floats:
    """Return one series' result of ``forecast_quantiles`` with shape (n_steps, outputs, levels)."""
    if levels is None or np.ndim(levels) != 1:
        raise ValueError(f"quantiles requires a sequence as quantile_levels; got {levels!r}.")
    if isinstance(quantiles, np.ndarray):
        quantiles = quantiles.reshape(len(quantiles), -1)
    values = to_float_array(quantiles, "quantiles")
    step_count, output_count = forecast_shape
    if values.shape != (step_count, output_count * len(levels)):
        raise ValueError(
            f"quantiles must have {step_count} rows, with {len(levels)} quantile_levels for each "
            f"of {output_count} output(s); got {len(values)} rows of {values.shape[1]} values."
        )
    return values.reshape(step_count, output_count, -1)


def draw_fan(ax: Any, coordinates: Any, quantiles: Floats, levels: Data) -> None:
    """Draw (n_steps, levels) quantiles as nested bands, pairing the lowest and highest levels.

    With an odd number of levels, the middle one is a dashed line.
    """
    from matplotlib.colors import to_rgba

    order = np.argsort(levels)
    labels = [f"{100 * level:g}%" for level in np.asarray(levels)[order]]
    curves = quantiles.T[order]
    band_count = len(order) // 2
    opacity = min(1 - (1 - _INNER_OPACITY) ** (1 / max(band_count, 1)), _MAX_BAND_OPACITY)
    is_one_step = len(quantiles) == 1  # an area or a line with one point is invisible
    for index in range(band_count):
        low, high = curves[index], curves[-1 - index]
        if is_one_step:
            ax.vlines(coordinates, low, high, color="C0", alpha=opacity, lw=8)
        else:
            ax.fill_between(coordinates, low, high, color="C0", alpha=opacity, lw=0)
        # An empty patch gives the legend the color of this band on top of the outer ones.
        color = to_rgba("C0", 1 - (1 - opacity) ** (index + 1))
        ax.fill([], [], color=color, lw=0, label=f"{labels[index]} to {labels[-1 - index]}")
    if len(order) % 2:
        marker = "_" if is_one_step else ""
        label = f"{labels[band_count]} quantile"
        ax.plot(coordinates, curves[band_count], "C0--", lw=1, marker=marker, label=label)
