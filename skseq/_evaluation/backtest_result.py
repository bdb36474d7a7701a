"""``Backtest``: forecasts paired with the actual values, and their errors."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.metrics import mean_squared_error

from .._data.containers import ContainerFormat
from .._data.panel import PanelIndex
from .._parameters import read_interval_levels
from .._typing import Data, Floats, Ints
from .metrics import Forecasts, Metric, check_has_quantiles, compute_errors

_LEVEL_TOLERANCE = 1e-7  # the rounding error of a quantile level in single precision


def _build_frame(keys: dict[Any, Any], columns: dict[str, Any], library: Any) -> Data:
    """Return a frame of key columns and then others. A key whose name is taken gets a suffix."""
    keys = {f"{name}_key" if name in columns else name: key for name, key in keys.items()}
    if library in ("numpy", "pandas"):
        import pandas as pd

        return pd.DataFrame(keys | columns)
    # With a backend, from_dict does not unwrap narwhals series, and polars 1.20 panics when it
    # imports a temporal one through the Arrow C stream.
    native_columns = {
        name: nw.to_native(column, pass_through=True) for name, column in (keys | columns).items()
    }
    return nw.from_dict(native_columns, backend=library).to_native()


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of :func:`backtest` for one sequence, or for all series of a long frame.

    The origins of a long frame are ordered by series, and then by time.

    Attributes
    ----------
    origins : ndarray of int, of shape (n_origins,)
        The row, within its series, of the first value of each forecast. All earlier rows are its
        history.
    actual, forecast : ndarray of shape (n_origins, n_steps, n_outputs)
        The actual and the forecast values. The last axis is omitted for a one-dimensional target.
    refitted : bool
        Whether the forecasts come from refitted clones instead of the estimator that was passed.
    """

    origins: Ints
    actual: Floats
    forecast: Floats
    refitted: bool
    _results: Forecasts
    _container: ContainerFormat  # the format of the target
    _rows: Ints  # the origins as grid rows, which also count missing timestamps
    _labels: Any  # for one sequence, the pandas label of each grid row of the target, or None
    _panel: PanelIndex | None  # for a long frame, the keys and times of the target
    _positions: Ints  # in the input, of each series that has an origin

    def __repr__(self) -> str:
        series = "" if self._panel is None else f"{len(self._positions)} series, "
        refitted = ", refitted" if self.refitted else ""
        sizes = f"{len(self.origins)} origins, {self.actual.shape[1]} steps"
        return f"Backtest({series}{sizes}{refitted})"

    @property
    def quantile_levels(self) -> Floats | None:
        """The argument ``quantiles`` of the backtest, as an array, or None."""
        return self._results.levels if len(self._results.levels) else None

    @property
    def quantiles(self) -> Floats | None:
        """The forecast quantiles, or None: the shape of ``forecast``, and a last axis of levels."""
        if self.quantile_levels is None:
            return None
        return self._results.quantiles.reshape(*self.forecast.shape, -1)

    def coverage(self, level: float) -> float:
        """Return the fraction of the actual values within a central interval, bounds included.

        Parameters
        ----------
        level : float
            The nominal coverage. For 0.8, the backtest must have the quantiles 0.1 and 0.9.

        Returns
        -------
        float
            The fraction over all series, origins, steps and outputs, leaving out missing targets.
        """
        required = read_interval_levels("level", level)
        results = self._results
        check_has_quantiles(results)
        distances = np.abs(results.levels - required[:, None])
        if distances.min(axis=1).max() > _LEVEL_TOLERANCE:
            raise ValueError(
                f"level={level} needs the quantiles {required[0]:g} and {required[1]:g}, but the "
                f"backtest has {results.levels.tolist()}."
            )
        lower, upper = (results.quantiles[..., index] for index in distances.argmin(axis=1))
        is_covered = (lower <= results.actual) & (results.actual <= upper)
        count = int(np.count_nonzero(~np.isnan(results.actual)))
        return int(is_covered.sum()) / count if count else np.nan

    def error(
        self, metric: Metric = mean_squared_error, *, season_length: int | None = None
    ) -> float:
        """Return a metric over all series, origins and steps, leaving out missing targets.

        Parameters
        ----------
        metric : callable or str, default=mean_squared_error
            A callable takes the actual and the forecast values. The names are "mse", "rmse", "mae",
            "smape", "mase" and "quantile_loss". "smape" is in percent, from 0 to 200. "mase" is
            each series' mean absolute error over the mean absolute seasonal difference before its
            first origin, averaged over the series in which that is not 0. "quantile_loss" is the
            same with twice the mean pinball loss of the quantiles in place of the absolute error.
        season_length : int, optional
            The period of those two. The default is the shortest natural period of the time index,
            such as 12 for monthly data, or else 1.

        Returns
        -------
        float
            The metric, averaged over the outputs.
        """
        return float(compute_errors(metric, self._results, season_length)[0])

    def error_by_step(
        self, metric: Metric = mean_squared_error, *, season_length: int | None = None
    ) -> Floats:
        """Return a metric for each step ahead.

        Parameters
        ----------
        metric, season_length
            As in :meth:`error`.

        Returns
        -------
        ndarray of shape (n_steps,)
            The metric at each step; NaN if all targets of that step are missing.
        """
        return compute_errors(metric, self._results, season_length, np.arange(self.actual.shape[1]))

    def error_by_series(
        self, metric: Metric = mean_squared_error, *, season_length: int | None = None
    ) -> Data:
        """Return a metric for each series that has an origin.

        Parameters
        ----------
        metric, season_length
            As in :meth:`error`.

        Returns
        -------
        Series, frame or ndarray
            For a MultiIndex, a Series that is indexed by the keys. With ``id_column``, a frame of
            the keys and ``error``. For one sequence, an array of one value.
        """
        results = self._results
        errors = compute_errors(metric, results, season_length, results.series_ids[:, None])
        if self._panel is None or (layout := self._panel.layout).keys is None:
            return errors
        if not layout.is_index:
            keys = layout.build_key_columns(self._positions)
            return _build_frame(keys, {"error": errors}, layout.library)
        index = layout.keys[self._positions]
        index = index if index.nlevels > 1 else index.get_level_values(0)
        return ContainerFormat("pandas", True, ["error"]).build_table(errors[:, None], index)

    def to_frame(self) -> Data:
        """Return a tidy frame, with one row for each origin, step and output.

        Returns
        -------
        frame
            The columns are the keys of a long frame, and then ``origin``, ``step`` (from 1),
            ``time``, ``output``, ``actual``, ``forecast``, and any quantiles, named like
            ``quantile_0.1``. ``origin`` and ``time`` are times or index labels if the data had
            them, and otherwise row numbers. It is a pandas frame, unless the input came from
            another library.
        """
        shape = self._results.actual.shape
        origin, step, output = np.indices(shape).reshape(3, -1)
        names = self._container.column_names or [None] * shape[2]
        names = [column if name is None else name for column, name in enumerate(names)]
        rows = self._rows[origin]
        keys = {}
        library = self._container.library
        if (panel := self._panel) is None:
            labels = np.arange(rows[-1] + shape[1]) if self._labels is None else self._labels
            times = [labels[rows], labels[rows + step]]
        else:
            library = panel.layout.library
            series_ids = self._positions[self._results.series_ids[origin]]
            keys = panel.layout.build_key_columns(series_ids)
            times = [
                panel.layout.build_time_column(*panel.locate_times(series_ids, part))
                for part in (rows, rows + step)
            ]
        if library in ("numpy", "pandas"):
            import pandas as pd

            outputs = pd.Index(names, tupleize_cols=False)[output]
        else:
            outputs = np.array(names)[output]
        columns = {
            "origin": times[0],
            "step": step + 1,
            "time": times[1],
            "output": outputs,
            "actual": self.actual.ravel(),
            "forecast": self.forecast.ravel(),
        }
        for index, level in enumerate(self._results.levels.tolist()):
            columns[f"quantile_{level}"] = self._results.quantiles[..., index].ravel()
        return _build_frame(keys, columns, library)
