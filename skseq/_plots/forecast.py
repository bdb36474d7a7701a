"""The display of a forecast, or of the error of a backtest at each step."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import mean_squared_error

from .._data.containers import get_format
from .._data.conversion import to_float_array
from .._data.long_rows import is_long_frame, read_long_rows
from .._data.panel_dataset import PanelDataset
from .._evaluation.backtest_result import Backtest
from .._evaluation.quantiles import forecast_interval, forecast_quantiles
from .._fitted import get_key_columns
from .._parameters import read_quantile_levels
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.unwrapping import find_key_columns, unwrap_estimator
from .._typing import Data, Floats
from .common import (
    FIGURE_WIDTH,
    SERIES_COLOR,
    TimeAxis,
    build_no_keys_error,
    check_single_sequence,
    extract_series,
    get_column_index,
    get_x_values,
    select_keys,
)
from .fan import draw_fan, read_quantiles

_FIGURE_HEIGHT = 3.5  # in inches
_SERIES_HEIGHT = 2.2  # in inches, for each of several series
_INSET_RECTANGLE = (0.08, 0.66, 0.25, 0.3)  # left, bottom, width and height, in axes coordinates
_INTERVAL_OPACITY = 0.2  # of the area between the lower and the upper bounds
_HISTORY_ROWS_PER_STEP = 4  # the default n_history, as a multiple of the forecast length
_MIN_HISTORY_ROWS = 50  # the lower limit of the default n_history


def _select_output(table: Data, column_index: int, column_name: Any) -> Floats:
    """Return one column with shape (n_rows,): by name if ``table`` has it, or else by index."""
    column_names = get_format(table).column_names
    if column_names and len(column_names) > 1 and column_name in column_names:
        return to_float_array(table[column_name], "the data")[:, 0]
    return to_float_array(table, "the data")[:, column_index]


class ForecastDisplay:
    """Plot of a forecast with its history and interval, or of a backtest's error at each step.

    Create it with :meth:`from_estimator` or :meth:`from_backtest`, or pass precomputed values.

    Parameters
    ----------
    history : array-like or frame of shape (n_rows,) or (n_rows, n_outputs), optional
        The values before the forecast origin.
    forecast : array-like or frame of shape (n_steps,) or (n_steps, n_outputs), optional
        The forecast.
    interval : pair of array-like, optional
        The lower and upper bounds, each with the shape of ``forecast``.
    quantiles : array-like or frame, optional
        A result of :func:`forecast_quantiles`, which is drawn as a fan chart.
    quantile_levels : array-like of shape (n_levels,), optional
        The levels of ``quantiles``, in their order there.
    truth : array-like or frame, optional
        The actual values after the origin. At most ``n_steps`` rows are drawn.
    errors : array-like of shape (n_steps,), optional
        The error at each step ahead.
    error_name : str, default="error"
        The axis label of ``errors``.
    id_column, time_column : optional
        The key and time columns, if the tables are long frames without a MultiIndex.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        The axes of the forecast or, without one, of the errors. With several series, the first.
    axes_ : ndarray of matplotlib Axes
        The axes of each series that is drawn.
    """

    def __init__(
        self,
        *,
        history: Data = None,
        forecast: Data = None,
        interval: Any = None,
        quantiles: Data = None,
        quantile_levels: Data = None,
        truth: Data = None,
        errors: Data = None,
        error_name: str = "error",
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
    ) -> None:
        self.history = history
        self.forecast = forecast
        self.interval = interval
        self.quantiles = quantiles
        self.quantile_levels = quantile_levels
        self.truth = truth
        self.errors = errors
        self.error_name = error_name
        self.id_column = id_column
        self.time_column = time_column

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Data,
        y: Data = None,
        *,
        n_steps: int,
        exog: Data = None,
        coverage: float | None = 0.9,
        quantiles: Sequence[float] | None = None,
        truth: Data = None,
        **plot_options: Any,
    ) -> Self:
        """Forecast, and plot the result.

        Parameters
        ----------
        estimator, X, y, n_steps, exog
            As in :func:`forecast`, for one sequence or a long frame.
        coverage : float or None, default=0.9
            The coverage of the prediction interval. None omits it.
        quantiles : sequence of float, optional
            The levels of a fan chart, which replaces the interval. Bands join the lowest and the
            highest level, and so on inward. A remaining middle level is a dashed line.
        truth : array-like or frame, optional
            The actual values after the origin.
        **plot_options
            Passed to :meth:`plot`; ``series`` selects from a long frame.

        Returns
        -------
        ForecastDisplay
            The display, after ``plot`` has been called.
        """
        check_single_sequence(X)
        unwrapped = unwrap_estimator(estimator)
        forecaster = PipelineForecaster(unwrapped, unwrapped.read_dataset(X, y))
        replayed = forecaster.feedback.replayed
        horizon = forecaster.read_horizon(exog, n_steps)
        forecast = horizon.build_output(forecaster.forecast_ahead(horizon), replayed)
        interval = levels = quantile_values = None
        if quantiles is not None:
            levels = read_quantile_levels(quantiles)
            quantile_values = forecast_quantiles(
                estimator, X, y, n_steps=n_steps, quantiles=quantiles, exog=exog
            )
        elif coverage is not None:
            interval = forecast_interval(
                estimator, X, y, n_steps=n_steps, coverage=coverage, exog=exog
            )
        dataset = forecaster.dataset
        container = dataset.series[0].describe_output(replayed)[0]
        actual = np.concatenate(
            [forecaster.get_actual_values(i) for i in range(len(dataset.series))]
        )
        if isinstance(dataset, PanelDataset):
            panel = dataset.target_panel
            table = panel.layout.convert_format(container).build_table(actual)
            history = panel.assign_labels(table, *panel.enumerate_rows())
        else:
            history = container.build_table(actual, dataset.series[0].get_target_labels())
        id_columns, time_column = find_key_columns(estimator)
        display = cls(
            history=history,
            forecast=forecast,
            interval=interval,
            quantiles=quantile_values,
            quantile_levels=levels,
            truth=truth,
            id_column=list(id_columns) or None,
            time_column=time_column,
        )
        return display.plot(**plot_options)

    @classmethod
    def from_backtest(
        cls,
        result: Backtest,
        *,
        metric: Any = None,
        season_length: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Plot a backtest's error against the steps ahead.

        Parameters
        ----------
        result : Backtest
            The result of :func:`backtest`.
        metric : callable or str, optional
            As in :meth:`Backtest.error`. The default is the mean squared error.
        season_length : int, optional
            The period of "mase" and "quantile_loss".
        ax : matplotlib Axes, optional
            The axes to draw on. By default, a new figure is created.

        Returns
        -------
        ForecastDisplay
            The display, after ``plot`` has been called.
        """
        metric = metric or mean_squared_error
        errors = result.error_by_step(metric, season_length=season_length)
        metric_name = (
            metric.upper() if isinstance(metric, str) else getattr(metric, "__name__", "error")
        )
        return cls(errors=errors, error_name=metric_name.replace("_", " ")).plot(ax)

    def plot(
        self,
        ax: Any = None,
        *,
        output: int | str = 0,
        n_history: int | None = None,
        series: Any = None,
    ) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            The axes to draw on. By default, a new figure is created. With both a forecast and
            errors, the errors are drawn in an inset. For several series, pass one for each.
        output : int or str, default=0
            The output to show, by position or name.
        n_history : int, optional
            The number of history rows to show. The default is ``max(50, 4 * n_steps)``.
        series : key or list of keys, optional
            The series of a long frame to draw, each on its own axes. A key of several columns is a
            tuple. The default is the first four, or as many as there are ``ax``.

        Returns
        -------
        ForecastDisplay
            This display.
        """
        import matplotlib.pyplot as plt

        check_single_sequence(self.forecast)
        if self.forecast is None and self.errors is None:
            raise ValueError("There is nothing to plot: pass forecast or errors.")
        columns = get_key_columns(self)
        keys = [None]
        if is_long_frame(self.forecast, columns, expects_steps=True):
            layout = read_long_rows(self.forecast, columns, "forecast").layout
            keys = select_keys(layout, series)
            keys = keys[: np.size(ax)] if series is None and ax is not None else keys
        elif series is not None:
            raise build_no_keys_error(series)
        if ax is None:
            size = (FIGURE_WIDTH, max(_FIGURE_HEIGHT, _SERIES_HEIGHT * len(keys)))
            ax = plt.subplots(len(keys), figsize=size, layout="constrained")[1]
        if np.size(ax) != len(keys):
            raise ValueError(
                f"ax must hold {len(keys)} Axes, one for each series; got {np.size(ax)}."
            )
        self.axes_ = np.ravel(ax)
        self.ax_ = ax = self.axes_[0]
        self.figure_ = ax.figure
        for key, series_ax in zip(keys, self.axes_, strict=True):
            if self.forecast is not None:
                self._plot_series(series_ax, key, output, n_history)
        if self.errors is not None:
            self._plot_errors(ax if self.forecast is None else ax.inset_axes(_INSET_RECTANGLE))
        return self

    def _plot_series(self, ax: Any, key: Any, output: int | str, n_history: int | None) -> None:
        """Draw the rows of one key, or the only sequence."""
        extract = partial(extract_series, columns=get_key_columns(self), key=key)
        display = ForecastDisplay(
            history=extract(self.history),
            forecast=extract(self.forecast),
            interval=None if self.interval is None else [extract(bound) for bound in self.interval],
            quantiles=extract(self.quantiles),
            quantile_levels=self.quantile_levels,
            truth=extract(self.truth),
        )
        default_n_history = max(_MIN_HISTORY_ROWS, _HISTORY_ROWS_PER_STEP * len(display.forecast))
        _plot_forecast(display, ax, output, n_history or default_n_history)
        if key is not None:
            ax.set_title(
                ", ".join(map(str, key if isinstance(key, tuple) else [key])), parse_math=False
            )
        if ax is self.ax_:
            ax.legend()

    def _plot_errors(self, ax: Any) -> None:
        """Draw ``errors`` against the number of steps ahead."""
        ax.plot(np.arange(1, len(self.errors) + 1), self.errors, marker=".")
        ax.set(xlabel="steps ahead", ylim=(min(0, np.nanmin(self.errors)), None))
        ax.set_ylabel(self.error_name, parse_math=False)
        ax.xaxis.get_major_locator().set_params(integer=True)


def _plot_forecast(display: ForecastDisplay, ax: Any, output: int | str, n_history: int) -> None:
    """Draw one output of ``history``, ``truth``, ``forecast``, ``interval`` and ``quantiles``."""
    shape = to_float_array(display.forecast, "forecast").shape
    column_names = get_format(display.forecast).column_names or [None] * shape[1]
    column_index = get_column_index(output, column_names, "output", "the forecast")
    column_name = column_names[column_index]
    forecast_x = get_x_values(
        display.forecast, 0 if display.history is None else len(display.history)
    )
    time_axis = TimeAxis(ax, forecast_x)
    if display.history is not None:
        ax.plot(
            time_axis.convert_to_coordinates(get_x_values(display.history)[-n_history:]),
            _select_output(display.history, column_index, column_name)[-n_history:],
            color=SERIES_COLOR,
            label="history",
        )
    if display.truth is not None:
        truth = _select_output(display.truth, column_index, column_name)[: len(forecast_x)]
        ax.plot(
            time_axis.convert_to_coordinates(_get_truth_x(display.truth, forecast_x))[: len(truth)],
            truth,
            color="C1",
            lw=1,
            label="truth",
        )
    ax.plot(
        time_axis.convert_to_coordinates(forecast_x),
        _select_output(display.forecast, column_index, column_name),
        color="C0",
        marker="." if len(forecast_x) == 1 else "",  # a line with one point is invisible
        label="forecast",
    )
    if display.interval is not None:
        ax.fill_between(
            time_axis.convert_to_coordinates(forecast_x),
            *(_select_output(bound, column_index, column_name) for bound in display.interval),
            color="C0",
            alpha=_INTERVAL_OPACITY,
            lw=0,
            label="interval",
        )
    if display.quantiles is not None:
        levels = display.quantile_levels
        quantiles = read_quantiles(display.quantiles, levels, shape)[:, column_index]
        draw_fan(ax, time_axis.convert_to_coordinates(forecast_x), quantiles, levels)
    ax.set_ylabel(column_name, parse_math=False)
    time_axis.format_axis()


def _get_truth_x(truth: Data, forecast_x: Any) -> Any:
    """Return the timestamps of ``truth`` if both have timestamps, or else ``forecast_x``."""
    if forecast_x.dtype.kind not in "Mm":
        return forecast_x
    truth_x = get_x_values(truth)
    return truth_x if truth_x.dtype.kind == forecast_x.dtype.kind else forecast_x
