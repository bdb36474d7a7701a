"""A model's state, kept up to date row by row."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._data.continuation import read_continuation
from .._data.dataset import Dataset
from .._data.future import check_horizon, read_exog
from .._data.index import SeriesEnd
from .._data.local_time import read_following_times
from .._data.long_rows import check_single_series
from .._data.panel import PanelIndex
from .._data.panel_dataset import PanelDataset
from .._data.panel_future import read_exog_rows, read_panel_exog
from .._data.reader import InputSchema
from .._model.fitted_model import FittedModel
from .._parameters import read_quantile_levels
from .._typing import Data, Floats, Ints

_FLOAT = np.dtype(np.float64)


class Stream:
    """The state of a fitted regressor after a history. Make one with the regressor's ``stream``.

    Its memory is constant, and so is the cost of a row. It keeps the weights that the regressor
    had when it was made.
    """

    def __init__(
        self,
        model: FittedModel,
        schema: InputSchema,
        dataset: Dataset,
        rows: Floats,
        static_columns: Ints,
    ) -> None:
        self._layout = dataset.panel.layout if isinstance(dataset, PanelDataset) else None
        self._key = None
        if self._layout is not None:
            check_single_series(self._layout, None, "A stream")
            self._key = self._layout.get_key_texts(0)
        self._static_columns = static_columns
        series = dataset.series[0]
        columns = model.columns
        self._model = model
        self._schema = schema
        self._names = schema.feature_names or series.X.container.column_names
        self._end = series.X.index.get_end()
        self._output_format, output_index = series.describe_output(columns.replayed)
        self._output_end = None if output_index is series.X.index else output_index.get_end()
        self._pending_count = 0  # rows from the fast path, which the ends do not include yet
        width = columns.feature_count
        self._row_shapes = () if columns.column_count > width else ((width,), (1, width))
        self._state = model.create_stream_state()
        self._state.push_rows(rows)

    def update(self, rows: Data, y: Data = None) -> Self:
        """Observe the next rows.

        Parameters
        ----------
        rows : array-like
            Rows of X, oldest first. If X has several columns, a flat array, a Series or a dict is
            one row.
        y : array-like, optional
            Their targets, if the regressor was fitted with y.

        Returns
        -------
        Stream
            This stream.
        """
        # The fast path, for one plain row. A masked or infinite value takes the general path.
        row = np.array([rows]) if isinstance(rows, float) else rows
        if (
            type(row) is np.ndarray
            and row.dtype is _FLOAT
            and y is None
            and row.shape in self._row_shapes
            and self._state.push_unmasked_rows(row)
        ):
            self._pending_count += 1
            return self
        end = self._end.add_rows(self._pending_count)
        columns = self._model.columns
        values, self._end = read_continuation(
            rows, y, self._schema, columns, end, self._key, self._names
        )
        self._state.push_rows(values)
        if self._output_end is not None:
            self._output_end = self._output_end.add_rows(len(values))
        self._pending_count = 0
        return self

    def forecast(self, *, n_steps: int, exog: Data = None) -> Data:
        """Forecast from the current state, which stays as it is.

        Parameters
        ----------
        n_steps : int
            How many values to forecast.
        exog : array-like, optional
            The exogenous columns of the next ``n_steps`` rows.

        Returns
        -------
        array-like
            What the regressor's ``forecast`` gives for the whole history.
        """
        return self._build_forecast(n_steps, exog, ())

    def forecast_quantiles(
        self, *, n_steps: int, quantiles: Sequence[float] = (0.1, 0.5, 0.9), exog: Data = None
    ) -> Data:
        """Forecast quantiles from the current state, which stays as it is.

        Parameters
        ----------
        n_steps : int
            How many values to forecast.
        quantiles : sequence of float, default=(0.1, 0.5, 0.9)
            Distinct levels, strictly between 0 and 1.
        exog : array-like, optional
            The exogenous columns of the next ``n_steps`` rows.

        Returns
        -------
        ndarray or frame
            What :func:`forecast_quantiles` gives for the whole history.
        """
        return self._build_forecast(n_steps, exog, tuple(read_quantile_levels(quantiles).tolist()))

    def _build_forecast(self, n_steps: int, exog: Data, levels: tuple[float, ...]) -> Data:
        """Return the quantiles at these levels, or without any the point forecast."""
        model = self._model
        columns = model.columns
        model.check_has_feedback()
        container = self._output_format._replace(quantile_levels=levels)
        check_horizon(n_steps, max(columns.column_count, len(levels) * columns.output_count))
        end = self._end.add_rows(self._pending_count)
        exogenous = columns.exogenous
        output_end = self._output_end or end
        if self._layout is None:
            future = read_exog(exog, end, self._names, exogenous, n_steps)
            rows = future.to_float_rows(exogenous, columns.feature_count, self._names)
            values = self._forecast_rows(rows, end, levels)
            return future.build_output(values, container, output_end, end)
        panel = PanelIndex.from_end(self._layout, end)
        panel_future = read_panel_exog(
            read_exog_rows(exog, panel),
            panel,
            self._names or [],
            exogenous,
            self._static_columns,
            n_steps,
        )
        rows = panel_future.to_float_rows(columns.feature_count, self._names)
        values = self._forecast_rows(rows, end, levels)
        output_panel = PanelIndex.from_end(self._layout, output_end)
        return panel_future.build_output(values, container, output_panel)

    def _forecast_rows(self, X: Floats, end: SeriesEnd, levels: tuple[float, ...]) -> Floats:
        """Return the outputs, or their quantiles, along the rows of X that follow the history."""
        columns = self._model.columns
        rows = columns.build_rows(X, times=read_following_times(end, len(X), columns))
        values = self._model.forecast_from_state(self._state.copy_state(), rows)
        if not levels:
            return values
        quantiles = self._model.compute_stream_quantiles(self._state, values, np.array(levels))
        return np.moveaxis(quantiles, 0, -1)
