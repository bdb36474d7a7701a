"""The origins of a backtest, from its ``start`` and ``stride``."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset, Series
from .._data.future import check_horizon
from .._data.panel import PanelIndex
from .._data.panel_dataset import PanelDataset
from .._data.timestamps import convert_to_numbers
from .._typing import Ints


class Schedule(NamedTuple):
    """The origins in all series. An origin's *rank* is the number of strides since ``start``."""

    origins: dict[int, Ints]  # the grid rows, for the position of each series that has any
    ranks: dict[int, Ints]  # of those origins
    cuts: Ints  # (ranks, series): the rows before each rank; one row if a rank adds ``stride``
    stride: int

    def count_training_rows(self, rank: int) -> Ints:
        """Return the (series,) numbers of grid rows that precede the origins of a rank."""
        return self.cuts[rank] if len(self.cuts) > 1 else self.cuts[0] + rank * self.stride

    def split_folds(self, fold_size: int | None) -> list[tuple[Ints, dict[int, Ints]]]:
        """Return the training lengths and the origins of each ``fold_size`` ranks, or of all."""
        if fold_size is None:
            return [(self.count_training_rows(0), self.origins)]
        folds: dict[int, dict[int, Ints]] = {}
        for position, ranks in self.ranks.items():
            numbers, starts = np.unique(ranks // fold_size, return_index=True)
            parts = np.split(self.origins[position], starts[1:])
            for number, origins in zip(numbers.tolist(), parts, strict=True):
                folds.setdefault(number, {})[position] = origins
        return [(self.count_training_rows(n * fold_size), folds[n]) for n in sorted(folds)]


def _is_integer(start: Any) -> bool:
    return isinstance(start, Integral) and not isinstance(start, bool)


def _locate_time(labels: Any, start: Any) -> int:
    """Return the position of the first of some labels that is at or after the time ``start``."""
    if labels is None or isinstance(start, bool | float) or start is None:
        raise ValueError(
            f"start must be a row number, or a time if X has a time index; got {start!r}."
        )
    try:
        row = int(labels.slice_locs(start)[0])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"start={start!r} is not a time of the index of X: {error}") from None
    if row < 1:
        raise ValueError(f"start={start!r} leaves no earlier row to forecast from.")
    if row >= len(labels):
        raise ValueError(f"start={start!r} is after the last time, {labels[-1]}.")
    return row


def _locate_row(start: int, row_count: int) -> int:
    """Return a row that is counted from the end if ``start`` is negative."""
    row = start + row_count * (start < 0)
    if row < 1:
        raise ValueError(
            f"start={start} leaves no earlier row to forecast from; X has {row_count} rows."
        )
    return row


def _locate_start(series: Series, start: Any) -> int:
    """Convert ``start``, which is a row number or a timestamp, to a grid row."""
    index = series.X.index
    if not _is_integer(start):
        return _locate_time(None if index.times is None else series.get_target_labels(), start)
    row = _locate_row(int(start), index.given_count)
    if index.grid_rows is None or row >= index.given_count:
        return row + index.row_count - index.given_count
    return int(index.grid_rows[row])


def _list_origins(series: Series, start: Any, n_steps: int, stride: int) -> Ints:
    """Return the origins from ``start`` that have ``n_steps`` rows left, as grid rows."""
    first_origin = _locate_start(series, start)
    origins = np.arange(first_origin, series.row_count - n_steps + 1, stride)
    if len(origins) == 0:
        raise ValueError(
            f"start={start!r} and n_steps={n_steps} need a sequence of at least "
            f"{first_origin + n_steps} rows; got {series.row_count}."
        )
    check_horizon(n_steps, len(origins))
    return origins


def _build_panel_schedule(panel: PanelIndex, start: Any, n_steps: int, stride: int) -> Schedule:
    """Give all series the same origin times; each keeps those with a history and a horizon."""
    times = panel.get_common_times()
    is_count = _is_integer(start) and (start < 0 or times.dtype.kind not in "iu")
    first = _locate_row(int(start), len(times)) if is_count else _locate_time(times, start)
    cuts = panel.count_rows_before(convert_to_numbers(times[first::stride]))
    is_valid = (np.diff(cuts, axis=0, prepend=0) > 0) & (cuts + n_steps <= panel.lengths)
    if not is_valid.any():
        raise ValueError(
            f"start={start!r} leaves no series with an earlier row and n_steps={n_steps} later "
            f"ones; X has {len(times)} time steps, from {times[0]} to {times[-1]}."
        )
    check_horizon(n_steps, int(is_valid.sum()))
    positions = np.flatnonzero(is_valid.any(axis=0)).tolist()
    ranks: dict[int, Ints] = {
        position: np.flatnonzero(is_valid[:, position]) for position in positions
    }
    origins = {position: cuts[ranks[position], position] for position in positions}
    return Schedule(origins, ranks, cuts, stride)


def build_schedule(dataset: Dataset, start: Any, n_steps: int, stride: int) -> Schedule:
    """Return the origins from ``start`` that have ``n_steps`` rows left."""
    if isinstance(dataset, PanelDataset):
        return _build_panel_schedule(dataset.target_panel, start, n_steps, stride)
    origins = dict(
        enumerate(_list_origins(item, start, n_steps, stride) for item in dataset.series)
    )
    ranks: dict[int, Ints] = {position: np.arange(len(rows)) for position, rows in origins.items()}
    return Schedule(origins, ranks, np.array([[rows[0] for rows in origins.values()]]), stride)
