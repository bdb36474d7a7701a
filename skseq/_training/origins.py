"""Forecasts from sampled origins, in which each series counts equally whatever its scale."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets, enumerate_segments
from .._model.columns import ColumnMapping
from .._model.program import Program
from .._typing import Flags, Floats, Ints
from . import config
from .validation import NEGLIGIBLE_LOSS, compute_chance_ratios, discount_unpredictable_steps


class SeriesRows(NamedTuple):
    """The rows of a fit, in the caller's units. The last column is the local time, or NaN."""

    rows: Floats  # (rows, columns)
    offsets: Ints  # (series + 1,)
    mapping: ColumnMapping
    row_weights: Floats  # (rows,)

    @property
    def targets(self) -> Floats:
        """The (rows, outputs) targets over their standard deviations, but not centered."""
        columns = self.mapping.target_columns
        return self.rows[:, columns] / self.mapping.scale[columns]

    @property
    def series_indices(self) -> Ints:
        """The series of each row."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))

    @property
    def has_target(self) -> Flags:
        """Which rows have a target of positive weight."""
        return (self.row_weights > 0) & ~np.isnan(self.targets).all(axis=1)

    @property
    def is_validation(self) -> Flags:
        """The newest targets of each series."""
        counts = np.bincount(self.series_indices, self.has_target).astype(np.int64)
        sizes = np.ceil(config.VALIDATION_FRACTION * (counts - 1))
        is_marked = self.has_target
        is_marked[self.has_target] = enumerate_segments(counts) >= (counts - sizes).repeat(counts)
        return is_marked

    def sample_series(self, rng: np.random.Generator, max_value_count: int) -> "SeriesRows":
        """Return random series, each from its first observation to its last target."""
        observed = np.flatnonzero(~np.isnan(self.targets).all(axis=1))
        labeled = np.flatnonzero(self.has_target)
        series = np.unique(self.series_indices[labeled])
        stops = labeled[np.searchsorted(labeled, self.offsets[series + 1]) - 1] + 1
        starts = observed[np.searchsorted(observed, self.offsets[series])]
        max_rows = max(max_value_count // self.rows.shape[1], config.MIN_SAMPLE_ROWS)
        max_length = max_rows // min(len(series), config.SAMPLE_SEGMENT_COUNT)
        lengths = np.minimum(stops - starts, min(max_length, config.MAX_MEMBER_ROWS))
        order = rng.permutation(len(series))[: config.MAX_PANEL_SERIES]
        kept = np.sort(order[np.cumsum(lengths[order]) <= max_rows])
        rows = concatenate_ranges((stops - lengths)[kept], lengths[kept])
        offsets = convert_lengths_to_offsets(lengths[kept])
        return SeriesRows(self.rows[rows], offsets, self.mapping, self.row_weights[rows])


class OriginSample:
    """Forecasts from some rows of the series.

    Parameters
    ----------
    data : SeriesRows
        The series.
    origins : ndarray of int
        The increasing rows at which the forecasts start, which is also an attribute.
    lengths : ndarray of int
        The steps of each, within its series.

    Attributes
    ----------
    rows, steps : ndarray of shape (values,)
        The row that each step of each forecast predicts, and its distance from the origin.
    offsets : ndarray of shape (origins + 1,)
        The offsets of the forecasts in those.
    """

    def __init__(self, data: SeriesRows, origins: Ints, lengths: Ints) -> None:
        self._data = data
        self.origins = origins
        self.offsets = convert_lengths_to_offsets(lengths)
        self.rows = concatenate_ranges(origins, lengths)
        self.steps = enumerate_segments(lengths)

    @classmethod
    def from_marked_rows(
        cls, data: SeriesRows, is_origin: Flags, horizon: int, rng: np.random.Generator
    ) -> "OriginSample":
        """Sample about as many origins in each series, but never its first row."""
        series = data.series_indices
        origins = np.setdiff1d(np.flatnonzero(is_origin), data.offsets)
        origins = origins[np.lexsort([rng.random(len(origins)), series[origins]])]
        lengths = np.minimum(data.offsets[series[origins] + 1] - origins, horizon)
        ranks = enumerate_segments(np.bincount(series[origins]))
        max_count = min(
            max(config.FORECAST_STEPS_PER_ROW * len(origins), config.MIN_FORECAST_STEPS),
            config.MAX_FORECAST_VALUES / len(data.mapping.target_columns),
        )
        rank_count = np.count_nonzero(np.cumsum(np.bincount(ranks, lengths)) <= max_count)
        origins = np.sort(origins[ranks < max(int(rank_count), 1)])
        return cls(data, origins, np.minimum(data.offsets[series[origins] + 1] - origins, horizon))

    def run_program(self, program: Program) -> Floats:
        """Return the (values, emitted) results of a program at every step."""
        data = self._data
        mapping = data.mapping
        replayed = mapping.value_columns[mapping.feedback_output_indices >= 0]
        hidden_columns = np.append(replayed, mapping.target_columns)
        return program.forecast_from_origins(
            data.rows, data.offsets, self.origins, self.offsets, hidden_columns
        )

    def forecast_targets(self, program: Program) -> Floats:
        """Return the (values, outputs) forecasts of a model, in the units of ``targets``."""
        mapping = self._data.mapping
        return self.run_program(program) / mapping.scale[mapping.target_columns]


class PanelValidator:
    """Scores forecasts of the newest targets of every series.

    Parameters
    ----------
    data : SeriesRows
        The series.
    horizon : int
        The most steps.
    rng : Generator
        Chooses the origins.

    Attributes
    ----------
    sample : OriginSample
        The forecasts that are scored.
    chance_ratio : float
        The ratio of two scores below which a gain is significant.
    """

    def __init__(self, data: SeriesRows, horizon: int, rng: np.random.Generator) -> None:
        is_validation = data.is_validation
        self.sample = sample = OriginSample.from_marked_rows(data, is_validation, horizon, rng)
        step_count = int(sample.steps.max(initial=0)) + 1
        self.chance_ratio = float(compute_chance_ratios(is_validation, step_count)[-1])
        targets = data.targets
        series_count = len(data.offsets) - 1
        means, scales = _compute_series_moments(targets, data.offsets)
        # Any model can be exact on a constant block, which would then outweigh the others.
        block = np.where(is_validation[:, None], targets, np.nan)
        is_constant = _compute_series_moments(block, data.offsets)[1] == 0
        scales[is_constant & (np.add.reduceat(is_validation, data.offsets[:-1]) > 1)[:, None]] = 0.0
        self._actual = targets[sample.rows]
        series = data.series_indices[sample.rows]
        self._inverse_scales = np.divide(1, scales, out=0 * scales, where=scales > 0)[series]
        self._weights = data.row_weights[sample.rows, None] * ~np.isnan(self._actual)
        self._weights *= self._inverse_scales > 0
        self._shape = series_count, step_count, targets.shape[1]
        cells = (series * step_count + sample.steps)[:, None] * targets.shape[1]
        self._cells = (cells + np.arange(targets.shape[1])).ravel()
        self._totals = self._sum_cells(self._weights)
        self._mean_errors = self._compute_errors(means[series])

    def _sum_cells(self, values: Floats) -> Floats:
        return (
            np.bincount(self._cells, values.ravel(), np.prod(self._shape))
            .astype(float)
            .reshape(self._shape)
        )

    def _compute_errors(self, forecasts: Floats) -> Floats:
        """Return the (steps, outputs) squared errors that ``compute_score`` describes."""
        totals = self._totals
        residuals = np.fmin(np.abs(forecasts - self._actual) * self._inverse_scales, 1e100)
        squares = self._sum_cells(self._weights * residuals**2) / np.maximum(totals, 1e-300)
        return squares.sum(axis=0) / np.maximum((totals > 0).sum(axis=0), 1)

    def compute_score(self, forecasts: Floats, may_be_chaotic: bool = False) -> float:
        """Return the geometric mean, over steps and outputs, of a squared error.

        That is the mean, over the series, of the mean squared error over the variance of the
        series. So for one series it is the score of ``validation.py``.
        """
        if not self._totals.any():
            return NEGLIGIBLE_LOSS
        errors = self._compute_errors(forecasts)
        if may_be_chaotic:
            errors = discount_unpredictable_steps(errors, self._mean_errors)
        logs = np.log(errors + NEGLIGIBLE_LOSS)
        return float(np.exp(np.average(logs, weights=self._totals.sum(axis=0))))


def _compute_series_moments(targets: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Return the (series, outputs) means and standard deviations; rounding error counts as 0."""
    counts = np.maximum(np.add.reduceat(1 - np.isnan(targets), offsets[:-1]), 1)
    means = np.add.reduceat(np.nan_to_num(targets), offsets[:-1]) / counts
    squares = np.nan_to_num(targets - means.repeat(np.diff(offsets), axis=0)) ** 2
    scales = np.sqrt(np.add.reduceat(squares, offsets[:-1]) / counts)
    return means, scales * (scales > 1e-13 * np.abs(means))
