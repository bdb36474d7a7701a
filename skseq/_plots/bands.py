"""The display of a series and its wavelet bands."""

from typing import Any, Self

import numpy as np

from .._data.containers import ContainerFormat, get_format
from .._data.conversion import to_float_array
from .._data.panel_dataset import PanelDataset
from .._data.reader import read_dataset
from .._fitted import get_input_schema
from .._model.filter_tree import BASES, FilterTree, find_max_level
from .._parameters import check_parameter
from .._pipeline.unwrapping import get_best_estimator
from .._regressors.multiscale import RecurrentMultiscaleRegressor
from .._transformers.dwt import DWTTransformer, get_wavelet_transform
from .._typing import Data
from .common import (
    FIGURE_WIDTH,
    SERIES_COLOR,
    TimeAxis,
    build_no_keys_error,
    check_single_sequence,
    get_column_index,
    get_x_values,
    select_keys,
)

_MARGIN_HEIGHT = 0.6  # inches of figure height, in addition to 1 inch for each subplot
_MAX_BAND_COUNT = 64  # in a new figure, whose drawing time grows with the square of the count


class BandsDisplay:
    """Plot of a series above its wavelet bands.

    Create it with :meth:`from_estimator`, or pass precomputed values.

    Parameters
    ----------
    series : array-like of shape (n_rows,) or (n_rows, 1)
        The series that was decomposed.
    bands : array-like of shape (n_rows, n_bands)
        Its bands, lowest frequency first, with NaN where there is no coefficient.
    basis : {"octave", "packet", "pyramid"}, default="octave"
        The basis of the bands, as in :class:`DWTTransformer`, which determines their labels.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes, of shape (n_bands + 1,)
        The axes of the series, followed by those of each band.
    """

    def __init__(self, series: Data, bands: Data, *, basis: str = "octave") -> None:
        self.series = series
        self.bands = bands
        self.basis = basis

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Data, *, column: int | str = 0, series: Any = None, axes: Any = None
    ) -> Self:
        """Decompose a column, and plot its bands.

        Parameters
        ----------
        estimator : fitted DWTTransformer or RecurrentMultiscaleRegressor
            The estimator whose decomposition is shown, in the units of X.
        X : array-like or frame
            One sequence, or a long frame.
        column : int or str, default=0
            The column to show, by position or name.
        series : key, optional
            The series of a long frame to show. The default is the first.
        axes : sequence of matplotlib Axes, optional
            The ``n_bands + 1`` axes to draw on. By default, a new figure is created, for at most
            64 bands.

        Returns
        -------
        BandsDisplay
            The display, after ``plot`` has been called.
        """
        check_single_sequence(X)
        estimator = get_best_estimator(estimator)
        if not isinstance(estimator, DWTTransformer | RecurrentMultiscaleRegressor):
            raise TypeError(
                "estimator must be a DWTTransformer or a RecurrentMultiscaleRegressor; "
                f"got {estimator!r}."
            )
        dataset = read_dataset(X, schema=get_input_schema(estimator))
        column_names = dataset.column_names or [None] * dataset.values.shape[1]
        column_index = get_column_index(column, column_names, "column", "X")
        column_name = column_names[column_index]
        position = 0
        if isinstance(dataset, PanelDataset):
            layout = dataset.panel.layout
            key = select_keys(layout, None if series is None else [series])[0]
            position = layout.find_series(key) or 0
        elif series is not None:
            raise build_no_keys_error(series)
        table = dataset.series[position].X
        values = table.to_grid_values()[:, [column_index]]
        dwt = estimator if isinstance(estimator, DWTTransformer) else estimator.dwt_
        transform = get_wavelet_transform(dwt)
        bands = transform.compute_bands(
            values, np.array([0, len(values)]), float(np.nanmean(values))
        )[:, 0]
        labels = table.index.get_grid_labels()
        library = table.container.library if labels is None else "pandas"
        container = ContainerFormat(library, True, [column_name])
        return cls(container.build_table(values, labels), bands, basis=transform.basis).plot(axes)

    def _get_band_names(self, band_count: int) -> list[str]:
        check_parameter("basis", self.basis, *BASES)
        names = FilterTree(self.basis, find_max_level(self.basis, band_count)).get_band_names()
        if len(names) != band_count:
            raise ValueError(
                f"bands must have 2^level columns with basis={self.basis!r}; got {band_count}."
            )
        return names

    def plot(self, axes: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        axes : sequence of matplotlib Axes, optional
            The axes to draw on: one for the series, and one for each band. By default, a new
            figure is created, for at most 64 bands.

        Returns
        -------
        BandsDisplay
            This display.
        """
        import matplotlib.pyplot as plt

        series = to_float_array(self.series, "series")
        bands = to_float_array(self.bands, "bands")
        band_names = self._get_band_names(bands.shape[1])
        curves = np.hstack([series, bands]).T
        if axes is None:
            if len(band_names) > _MAX_BAND_COUNT:
                raise ValueError(
                    f"With axes=None, the limit is {_MAX_BAND_COUNT} bands; got {len(band_names)}. "
                    "Lower the level, or pass axes."
                )
            figure_size = (FIGURE_WIDTH, _MARGIN_HEIGHT + len(curves))
            _, axes = plt.subplots(
                len(curves), sharex=True, figsize=figure_size, layout="constrained"
            )
        elif len(axes) != len(curves):
            raise ValueError(
                f"axes must have {len(curves)} elements, for the series and its {len(band_names)} "
                f"bands; got {len(axes)}."
            )
        self.axes_ = np.asarray(axes)
        self.figure_ = axes[0].figure
        x_values = get_x_values(self.series)
        time_axis = TimeAxis(axes[-1], x_values)
        coordinates = time_axis.convert_to_coordinates(x_values)
        series_name = (get_format(self.series).column_names or [None])[0] or "series"
        labels = [series_name, *band_names]
        for index, (ax, values, label) in enumerate(zip(axes, curves, labels, strict=True)):
            is_series = index == 0
            # NaN in the series is drawn as a gap. In a decimated band, NaN separates the
            # coefficients, so it is dropped to connect them.
            is_drawn = ~np.isnan(values) | is_series
            color = SERIES_COLOR if is_series else "C0"
            ax.plot(coordinates[is_drawn], values[is_drawn], color=color, lw=1)
            ax.set_ylabel(label, parse_math=False)
        time_axis.format_axis()
        return self
