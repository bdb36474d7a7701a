"""Transform the history of each origin again at each step, with forecasts in place of the future.

The reference path transforms the whole history of one origin at a time. A declared lookback lets
many origins be batched in one call.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._data.containers import replace_columns, take_rows
from .._data.index import SeriesIndex
from .._typing import Data, Floats, Ints
from .steps import Steps, drop_index, expand_table, read_columns

_MAX_STACKED_ROWS = 2**16  # in one batch of stacked windows


class History:
    """The input of some steps on its regular grid, with the declaration that holds on that grid.

    Parameters
    ----------
    steps : Steps
        The steps, applied to the given rows of the series.
    index : SeriesIndex
        The rows of the series.
    replayed : ndarray of int
        The input columns that forecasts are fed back into.
    """

    def __init__(self, steps: Steps, index: SeriesIndex, replayed: Ints) -> None:
        self.steps = steps
        self.index = index
        self.replayed = replayed
        self.table = expand_table(steps.table, index, replayed)
        self.values = read_columns(self.table, replayed)
        self.declaration = steps.declaration
        if index.grid_rows is not None and self.declaration.lookback:
            self._declare_on_grid(index.grid_rows)

    def _declare_on_grid(self, grid_rows: Ints) -> None:
        """Keep a declared lookback only if a missing timestamp acts as a row of NaN."""
        is_trusted = self.declaration.is_trusted
        self.declaration = self.declaration._replace(lookback=None)
        if is_trusted:
            try:
                on_grid = self.steps.run_on(drop_index(self.table))
            except ValueError:  # a step rejects NaN
                return
            given = take_rows(on_grid.stages[-1], grid_rows)
            if not self.steps.compare_features(given, slice(None)).any():
                self.declaration = on_grid.declaration

    @cached_property
    def impulse_response(self) -> Floats | None:
        """The (lags, replayed, features) response to a unit change, if the steps are affine."""
        declaration = self.declaration
        is_affine = declaration.is_affine[declaration.find_outputs(self.replayed)].all()
        if not (declaration.lookback and is_affine):
            return None
        length = declaration.lookback + 1
        replayed_count = len(self.replayed)
        # A power of 2 at the magnitude of the data, so that the response is accurate in any units.
        amplitude = 2.0 ** np.frexp(np.nan_to_num(np.fmax.reduce(np.abs(self.values))))[1]
        values = np.zeros((replayed_count + 1, length, replayed_count))
        values[1 + np.arange(replayed_count), 0, np.arange(replayed_count)] = amplitude
        table = drop_index(
            take_rows(self.table, np.zeros((replayed_count + 1) * length, dtype=np.int64))
        )
        table = replace_columns(table, self.replayed, values.reshape(-1, replayed_count).T)
        features = read_columns(self.steps.transform(table)).reshape(replayed_count + 1, length, -1)
        return np.nan_to_num(features[1:] - features[0]).swapaxes(0, 1) / amplitude[:, None]

    def split_origins(self, origins: Ints) -> Iterator[tuple[Ints, int | None]]:
        """Yield batches of positions in ``origins``, each with the lookback to use for it.

        A lookback of None selects the reference path, whose batches have one origin.
        """
        declaration = self.declaration
        lookback = declaration.lookback
        period = declaration.period
        positions = np.arange(len(origins))
        if lookback is None:
            yield from ((position, None) for position in positions[:, None])
        elif not declaration.is_trusted:
            # User code may read the index, so a batch is one slice of the history with its
            # original index, in which the windows must not overlap.
            stride = int(np.diff(origins).min(initial=lookback + 1))
            batch_count = min(-(-(lookback + 1) // stride), len(origins))
            yield from ((positions[batch::batch_count], lookback) for batch in range(batch_count))
        else:
            # Stacked windows are padded with the first row. Unless the steps pad in the same way,
            # origins without a full window take the reference path.
            first_stacked = 0
            if not declaration.repeats_first_row:
                first_stacked = int(np.searchsorted(origins, lookback + period))
            yield from ((position, None) for position in positions[:first_stacked, None])
            batch_size = max(_MAX_STACKED_ROWS // (lookback + period), 1)
            for start in range(first_stacked, len(origins), batch_size):
                yield positions[start : start + batch_size], lookback


class Windows:
    """The input rows that determine one step of the forecasts from some origins.

    ``forecasts`` has the shape (origins, n_steps, replayed), and holds the values last evaluated.
    """

    def __init__(self, history: History, origins: Ints, lookback: int | None, n_steps: int) -> None:
        self._history = history
        self._origins = origins
        self._lookback = lookback
        self.forecasts = np.empty((len(origins), n_steps, len(history.replayed)))

    def move_to(self, step: int) -> None:
        """End each window at a step of its forecast."""
        history = self._history
        lookback = self._lookback
        period = history.declaration.period
        ends = self._origins + step
        starts = 0 * ends if lookback is None else (ends - lookback) // period * period
        is_stacked = lookback is not None and history.declaration.is_trusted
        if lookback is not None and is_stacked:
            length = (-(-lookback // period) + 1) * period  # each window starts a period
            rows = np.clip(starts[:, None] + np.arange(length), 0, ends[:, None]).ravel()
            window_indices = np.arange(len(ends)).repeat(length)
            self._ends = length * np.arange(len(ends)) + ends - starts
        else:
            rows = np.arange(max(starts[0], 0), ends[-1] + 1)
            if history.index.grid_rows is not None:  # as in fit, the steps see only given rows
                is_forecast = rows >= self._origins[np.searchsorted(ends, rows)]
                rows = rows[is_forecast | np.isin(rows, history.index.grid_rows)]
            window_indices = np.searchsorted(ends, rows)
            self._ends = np.searchsorted(rows, ends)
        table = take_rows(history.table, rows)
        self._table = drop_index(table) if is_stacked else table
        self._values = history.values[rows]
        step_indices = rows - self._origins[window_indices]
        self._forecast_rows = np.flatnonzero(step_indices >= 0)
        self._forecast_cells = (
            window_indices[self._forecast_rows],
            step_indices[self._forecast_rows],
        )
        self._step = step
        self._last_call: tuple[Floats, int | None, Data] | None = None

    def transform_values(self, values: Floats, stop: int | None = None) -> Data:
        """Return the output of the first ``stop`` steps for (origins, replayed) raw values."""
        if self._last_call is not None:
            last_values, last_stop, last_outputs = self._last_call
            if last_stop == stop and np.array_equal(last_values, values):
                return last_outputs
        history = self._history
        self.forecasts[:, self._step] = values
        self._values[self._forecast_rows] = self.forecasts[self._forecast_cells]
        table = replace_columns(self._table, history.replayed, self._values.T.copy())
        outputs = history.steps.transform(table, stop)
        if self._lookback is None and stop is None:
            past = slice(history.index.count_given_before(self._origins[0]))
            if (is_changed := history.steps.compare_features(outputs, past).any(axis=1)).any():
                raise history.steps.build_look_ahead_error(int(is_changed.argmax()))
        self._last_call = values.copy(), stop, take_rows(outputs, self._ends)
        return self._last_call[2]


class AffineWindows:
    """The counterpart of ``Windows`` for steps that are linear filters.

    The steps run once, with a constant in place of the forecasts. By superposition, each forecast
    value then adds a multiple of the impulse ``response``, of shape (lags, replayed, features).
    """

    def __init__(self, history: History, origins: Ints, response: Floats, n_steps: int) -> None:
        lookback = len(response) - 1
        rows = np.maximum(origins[:, None] + np.arange(-lookback, n_steps), 0)
        self._reference = np.nan_to_num(history.values[origins - 1])
        values = history.values[rows]
        values[:, lookback:] = self._reference[:, None]
        table = drop_index(take_rows(history.table, rows.ravel()))
        table = replace_columns(table, history.replayed, values.reshape(rows.size, -1).T)
        features = read_columns(history.steps.transform(table)).reshape(*rows.shape, -1)
        self._features = features[:, lookback:].swapaxes(0, 1).copy()
        self._response = response
        self._step = 0
        self.forecasts = np.empty((len(origins), n_steps, len(history.replayed)))

    def move_to(self, step: int) -> None:
        """Advance to ``step``, and add the previous step's response to the later features."""
        if step:
            later_features = self._features[step : step + len(self._response) - 1]
            deviations = self.forecasts[:, step - 1] - self._reference
            later_features += deviations @ self._response[1 : len(later_features) + 1]
        self._step = step

    def transform_values(self, values: Floats, stop: None = None) -> Floats:
        """Return the (origins, features) output for (origins, replayed) raw values."""
        self.forecasts[:, self._step] = values
        return self._features[self._step] + (values - self._reference) @ self._response[0]
