"""Cross-validation from rolling origins."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from .._data.containers import is_collection
from .._data.long_layout import KeyColumns
from .._data.long_rows import build_missing_keys_error, is_long_frame, read_long_rows
from .._data.panel import PanelIndex, build_panel_index
from .._data.timestamps import convert_to_numbers
from .._fitted import get_key_columns
from .._parameters import COUNT, STEPS, check_parameter
from .._typing import Data, Ints

_MIN_TRAINING_ROWS = 2  # in the first fold; one input row and the row that it predicts


class RollingOriginSplit(BaseCrossValidator):
    """Split a series, or all series of a long frame, at several origins.

    A training fold is the rows before an origin. Its test fold is those rows followed by the next
    ``n_steps``, of which :func:`make_replay_scorer` scores only the latter. So every candidate
    forecasts from the full history, whatever its lags and Pipeline steps. Other scorers would also
    score the training rows, so use this splitter with that scorer only.

    A long frame is cut at the same time in every series, and ``n_steps`` and ``stride`` count its
    time steps. The last fold ends with the series that ends last.

    Parameters
    ----------
    n_splits : int, default=3
        The number of origins. The last is ``n_steps`` rows before the end.
    n_steps : int
        The number of new rows in each test fold. Give the scorer the same ``n_steps``; with a skseq
        regressor as the last step, the scorer's may also be smaller.
    stride : int, optional
        The number of rows from one origin to the next. The default is ``n_steps``.
    id_column, time_column : optional
        The key and time columns of a long frame, as for the regressor. A MultiIndex needs neither.

    Examples
    --------
    >>> from skseq import RollingOriginSplit
    >>> for train, test in RollingOriginSplit(2, n_steps=2).split(range(7)):
    ...     print(train, test)
    [0 1 2] [0 1 2 3 4]
    [0 1 2 3 4] [0 1 2 3 4 5 6]
    """

    # An earlier saved splitter lacks these attributes, and reads the defaults.
    id_column: str | list[str] | None = None
    time_column: str | None = None

    def __init__(
        self,
        n_splits: int = 3,
        *,
        n_steps: int,
        stride: int | None = None,
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
    ) -> None:
        KeyColumns.from_parameters(id_column, time_column)
        check_parameter("n_splits", n_splits, COUNT)
        check_parameter("n_steps", n_steps, STEPS)
        check_parameter("stride", stride, None, COUNT)
        self.n_splits = n_splits
        self.n_steps = n_steps
        self.stride = stride
        self.id_column = id_column
        self.time_column = time_column

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Any = None) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X, y, groups : object
            Ignored.

        Returns
        -------
        int
            ``n_splits``.
        """
        return self.n_splits

    def split(self, X: Data, y: Data = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        """Yield the rows of each fold.

        Parameters
        ----------
        X : array-like or frame
            One series, or a long frame.
        y, groups : object
            Ignored.

        Yields
        ------
        train, test : ndarray of int
            The rows before an origin, and the rows up to ``n_steps`` after it.
        """
        if is_collection(X):
            raise ValueError(
                "RollingOriginSplit splits one sequence in time, but X is a list of sequences. Use "
                "KFold, which assigns whole sequences to folds, or backtest, or a long frame."
            )
        columns = get_key_columns(self)
        if is_long_frame(X, columns):
            yield from self._split_panel(
                build_panel_index(read_long_rows(X, columns, "X"), "X", None)
            )
            return
        if columns.names:
            raise build_missing_keys_error(X, columns, "X")
        for origin in self._list_origins(X.shape[0] if hasattr(X, "shape") else len(X), "rows"):
            yield np.arange(origin), np.arange(origin + self.n_steps)

    def _list_origins(self, step_count: int, unit: str) -> Ints:
        stride = self.stride or self.n_steps
        origins = step_count - self.n_steps - stride * np.arange(self.n_splits)[::-1]
        if origins[0] < _MIN_TRAINING_ROWS:
            min_count = step_count - origins[0] + _MIN_TRAINING_ROWS
            raise ValueError(f"{self!r} needs at least {min_count} {unit}; got {step_count}.")
        return origins

    def _split_panel(self, panel: PanelIndex) -> Iterator[tuple[Ints, Ints]]:
        times = convert_to_numbers(panel.get_common_times())
        series_ids, rows = (part[panel.grid_rows] for part in panel.enumerate_rows())
        for origin in self._list_origins(len(times), "time steps"):
            stops = np.append(times, np.inf)[[origin, origin + self.n_steps]]
            train_lengths, test_lengths = panel.count_rows_before(stops)[:, series_ids]
            yield np.flatnonzero(rows < train_lengths), np.flatnonzero(rows < test_lengths)
