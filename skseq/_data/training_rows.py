"""Recognize the rows that a model was fitted to, so that an evaluation does not score them."""

from typing import Any, NamedTuple

import numpy as np

from .._arrays import enumerate_segments
from .._model.columns import ColumnRoles
from .._model.fitted_model import FittedModel
from .._training import config
from .._typing import Floats, Ints
from .column_roles import find_static_columns
from .dataset import Dataset
from .index import LastTimestamp, SeriesEnd
from .panel_dataset import PanelDataset
from .timestamps import convert_to_numbers

_WINDOW_BITS = 64  # of information in one window, so that no match is due to chance
_RESOLUTION = 1e-3  # in standard deviations; coarse enough to survive a round trip through float32
_MAX_ANCHORS = 4096  # besides two for each series
_MIN_ANCHORS = 48
_ANCHOR_SPACING = 8
_BUCKETS_PER_ANCHOR = 16  # in the table of the low bits of their hashes
_MIN_VOTE_FRACTION = 0.25  # of the anchors that an alignment expects; the rest may be revised
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _mix_hashes(hashes: np.ndarray, values: Ints) -> np.ndarray:
    hashes = (hashes ^ values.astype(np.int64).view(np.uint64)) * _MULTIPLIER
    return hashes ^ (hashes >> np.uint64(29))


def _encode_changes(targets: Floats, offsets: Ints) -> tuple[Ints, np.ndarray, Ints]:
    """Run-length encode standardized targets, so that a run of zeros counts by its length.

    Returns the rows at which the targets change, a symbol for each, and its position in its series.
    """
    levels = np.rint(np.clip(np.nan_to_num(targets, nan=-1e9), -1e9, 1e9) / _RESOLUTION)
    is_change = np.append(True, (levels[1:] != levels[:-1]).any(axis=1))
    is_change[offsets[:-1]] = True
    rows = np.flatnonzero(is_change)
    positions = enumerate_segments(np.diff(np.searchsorted(rows, offsets)))
    symbols = np.zeros(len(rows), dtype=np.uint64)
    for column in (*levels[rows].T, np.diff(rows, prepend=0) * (positions > 0)):
        symbols = _mix_hashes(symbols, column)
    return rows, symbols, positions


def _hash_windows(symbols: np.ndarray, positions: Ints, window: int) -> Ints:
    """Hash each symbol together with those just before it in its series."""
    hashes = symbols.copy()
    for lag in range(1, window):
        hashes *= _MULTIPLIER
        hashes[lag:] += symbols[:-lag] * (positions[lag:] >= lag)
    return hashes.view(np.int64)


class Fingerprint(NamedTuple):
    """Hashes of short windows of the training targets, and the *anchor* rows at which they end."""

    hashes: Ints  # sorted and distinct
    rows: Ints
    offsets: Ints  # of the training series
    window: int  # the changes in one window

    @classmethod
    def from_targets(cls, targets: Floats, offsets: Ints) -> "Fingerprint":
        """Anchor the first whole window and the last of each series, and evenly spaced ones."""
        rows, symbols, positions = _encode_changes(targets, offsets)
        probabilities = np.unique(symbols, return_counts=True)[1] / len(symbols)
        window = int(
            np.ceil(_WINDOW_BITS / max(float(-probabilities @ np.log2(probabilities)), 1.0))
        )
        spacing = max(_ANCHOR_SPACING, len(rows) // _MAX_ANCHORS)
        is_anchor = (positions >= window) & ((positions - window) % spacing == 0)
        is_anchor |= np.append(positions[1:] == 0, True)
        hashes = _hash_windows(symbols, positions, window)
        # A window that repeats anchors only once. Only those that may equal an anchor are sorted.
        mask = (1 << int(_BUCKETS_PER_ANCHOR * is_anchor.sum()).bit_length()) - 1
        has_anchor = np.zeros(mask + 1, dtype=bool)
        has_anchor[hashes[is_anchor] & mask] = True
        candidates = np.flatnonzero(has_anchor[hashes & mask])
        hashes, first = np.unique(hashes[candidates], return_index=True)
        first = candidates[first]
        return cls(hashes[is_anchor[first]], rows[first[is_anchor[first]]], offsets, window)

    def append_rows(self, targets: Floats, new_count: int) -> "Fingerprint":
        """Continue the last series by the last ``new_count`` rows, keeping the size constant."""
        offsets = np.append(self.offsets[:-1], self.offsets[-1] + new_count)
        rows, symbols, positions = _encode_changes(targets, np.array([0, len(targets)]))
        new = np.flatnonzero(rows >= len(targets) - new_count)[::-_ANCHOR_SPACING]
        hashes = np.append(self.hashes, _hash_windows(symbols, positions, self.window)[new])
        hashes, first = np.unique(hashes, return_index=True)
        rows = np.append(self.rows, rows[new] + offsets[-1] - len(targets))[first]
        order = np.argsort(rows)
        count = min(max(len(self.rows), _MIN_ANCHORS), len(rows))
        # Keep the distinct anchors that are nearest to evenly spaced rows.
        ranks = np.searchsorted(rows[order], np.linspace(0, rows.max(initial=0), count))
        skipped = np.clip(np.maximum.accumulate(ranks - np.arange(count)), 0, len(rows) - count)
        kept = np.sort(order[skipped + np.arange(count)])
        return Fingerprint(hashes[kept], rows[kept], offsets, self.window)

    def find_alignments(self, targets: Floats, offsets: Ints, history_lengths: Ints) -> Ints:
        """Find the training series within other series.

        Each matching anchor votes for an alignment. An alignment needs only the votes of the
        first ``history_lengths`` rows of its series, so revised later rows do not hide it.

        Returns
        -------
        ndarray of shape (matches, 3)
            A series, and the rows of it at which a training series starts and stops.
        """
        rows, symbols, positions = _encode_changes(targets, offsets)
        hashes = _hash_windows(symbols, positions, self.window)
        anchors = np.searchsorted(self.hashes, hashes)
        is_match = (anchors < len(self.hashes)) & (np.append(self.hashes, 0)[anchors] == hashes)
        if not is_match.any():
            return np.empty((0, 3), dtype=np.int64)
        series = np.searchsorted(offsets, rows[is_match], side="right") - 1
        anchors = anchors[is_match]
        first = np.unique(series * len(self.hashes) + anchors, return_index=True)[1]
        series = series[first]
        anchor_rows = self.rows[anchors[first]]
        training_series = np.searchsorted(self.offsets, anchor_rows, side="right") - 1
        starts = (
            rows[is_match][first] - offsets[series] - (anchor_rows - self.offsets[training_series])
        )
        alignments, votes = np.unique([series, training_series, starts], axis=1, return_counts=True)
        series, training_series, starts = alignments
        lengths = np.diff(self.offsets)[training_series]
        first_whole = np.searchsorted(rows, offsets[series]) + self.window
        first_rows = (
            np.append(rows, offsets[-1])[np.minimum(first_whole, len(rows))] - offsets[series]
        )
        low, high = (
            np.searchsorted(
                np.sort(self.rows), self.offsets[training_series] + np.clip(row, 0, lengths)
            )
            for row in (first_rows - starts, history_lengths[series] - starts)
        )
        is_accepted = votes >= _MIN_VOTE_FRACTION * (high - low)
        return np.column_stack([series, starts, starts + lengths])[is_accepted]


def convert_to_seconds(times: Any) -> Floats | None:
    """Return timestamps or periods as seconds since 1970; None for other labels."""
    return None if times is None or times.dtype.kind not in "MO" else convert_to_numbers(times)


def find_time_span(dataset: Dataset) -> Floats:
    """Return the first and the last time as numbers, or NaN if only values identify the rows."""
    if isinstance(dataset, PanelDataset):
        return dataset.panel.get_time_span()
    indexes = [series.X.index for series in dataset.series]
    ends = [
        convert_to_seconds(index.times[[0, -1]]) for index in indexes if index.times is not None
    ]
    seconds = np.concatenate([[np.nan], *(pair for pair in ends if pair is not None)])
    return np.array([np.fmin.reduce(seconds), np.fmax.reduce(seconds)])


class TrainingRows(NamedTuple):
    """What a regressor stores about its training rows."""

    row_count: int
    fingerprint: Fingerprint | None  # None for a model from format 1
    time_span: Floats  # as from find_time_span
    recent: Floats  # the last rows of the last series, as the model reads them
    end: LastTimestamp | None  # of that series
    last_key: list[str] | None  # of that series; None unless it was in a long frame
    static_columns: Ints  # the columns of X that are constant within each series

    @classmethod
    def from_fit(
        cls, dataset: Dataset, rows: Floats, last_start: int, model: FittedModel
    ) -> "TrainingRows":
        """Summarize the (rows, columns) of a fit, whose last segment is from ``last_start``."""
        targets = model.columns.select_standardized_targets(rows)
        return cls(
            len(rows),
            Fingerprint.from_targets(targets, dataset.offsets),
            find_time_span(dataset),
            model.select_recent_rows(rows[last_start:], config.RECENT_ROW_COUNT),
            LastTimestamp.from_end(dataset.series[-1].X.index.get_end()),
            dataset.panel.layout.get_key_texts(-1) if isinstance(dataset, PanelDataset) else None,
            find_static_columns(dataset.values, dataset.offsets),
        )

    @classmethod
    def create_empty(cls, columns: ColumnRoles) -> "TrainingRows":
        """Return the summary for a model that was trained as a stage of another."""
        recent = np.empty((0, columns.column_count))
        return cls(0, None, np.full(2, np.nan), recent, None, None, np.empty(0, np.int64))

    def get_end(self) -> SeriesEnd:
        """Return the end of the last series, from which ``partial_fit`` continues."""
        return self.end.to_end() if self.end else SeriesEnd(None, None)

    def append_rows(self, rows: Floats, new_count: int, model: FittedModel) -> "TrainingRows":
        """Continue the last series. ``rows`` are the recent rows, and then ``new_count`` more."""
        targets = model.columns.select_standardized_targets(rows)
        return self._replace(
            row_count=self.row_count + new_count,
            fingerprint=self.fingerprint and self.fingerprint.append_rows(targets, new_count),
            recent=model.select_recent_rows(rows, config.RECENT_ROW_COUNT),
            static_columns=np.intersect1d(
                self.static_columns, find_static_columns(rows, np.array([0, len(rows)]))
            ),
        )

    def extend_time_span(self, end: SeriesEnd) -> Floats:
        """Return the time span, given a new end of the last series."""
        if not (self.end and np.isfinite(self.time_span).all()):
            return self.time_span
        last = convert_to_numbers(end.add_rows(-1).get_future_labels(1))
        return np.array([self.time_span[0], np.max(np.append(self.time_span, last))])
