"""The predictive distribution: ``forecast + spread * residual``, for each step and output.

The *spread* is the recent one-step error of the series, times its growth with the step, times a
log-linear function of the features in ``_kernels/volatility.py``. The *residual* is an increasing
function of a standard normal score. An ``ErrorCopula`` joins the scores of one path.

A *value* is one step of one forecast. Its *lead* is the number of rows between it and the last
observation, so missing history counts as earlier steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from .._arrays import concatenate_ranges, enumerate_segments
from .._kernels import volatility as layout
from .._kernels.interpolation import interpolate_in_place
from .._typing import Flags, Floats, Ints
from .copula import ErrorCopula

NORMAL_SCORES = np.linspace(-4, 4, 33)  # at which the residuals are tabulated
NORMAL_WEIGHTS = softmax(-(NORMAL_SCORES**2) / 2)  # which give an expectation over those
RESIDUAL_LEADS = np.array([1, 7, 31])  # also tabulated; they are interpolated in log(lead + 1)
_DEFAULT_ERROR_COUNT = 8  # with fewer errors, the recent error is raised toward the default
_MAX_GROWTH_EXPONENT = 1.5  # that of a random walk in the slope


class Histories(NamedTuple):
    """Series with their one-step predictions."""

    rows: Floats  # (rows, columns)
    target_columns: Ints  # (outputs,)
    predictions: Floats  # (rows, outputs); NaN where there is none
    offsets: Ints  # (series + 1,)

    @classmethod
    def from_targets(cls, targets: Floats, predictions: Floats, offsets: Ints) -> "Histories":
        """Return histories whose rows are just the (rows, outputs) targets."""
        return cls(targets, np.arange(targets.shape[1]), predictions, offsets)


class OriginForecasts(NamedTuple):
    """Forecasts from origins in some ``Histories``."""

    origins: Ints  # increasing rows; the end of a series is an origin too
    origin_offsets: Ints  # (series + 1,): of each series in ``origins``
    values: Floats  # (values, outputs)
    value_offsets: Ints  # (origins + 1,): of each forecast in ``values``

    @classmethod
    def from_inner_origins(
        cls, offsets: Ints, origins: Ints, values: Floats, value_offsets: Ints
    ) -> "OriginForecasts":
        """Return forecasts that start at rows of the series with these ``offsets``."""
        return cls(origins, np.searchsorted(origins, offsets), values, value_offsets)

    @classmethod
    def from_series_ends(
        cls, offsets: Ints, values: Floats, value_offsets: Ints
    ) -> "OriginForecasts":
        """Return one forecast after each of the series with these ``offsets``."""
        return cls(offsets[1:], np.arange(len(offsets)), values, value_offsets)


class Spreads(NamedTuple):
    """The distribution of some forecasts. The arrays are (values, outputs)."""

    centers: Floats
    spreads: Floats
    leads: Ints
    description: Floats  # with a last axis for the fields of _kernels/volatility.py
    value_offsets: Ints


def compute_lead_weights(leads: Ints, lead_count: int) -> Floats:
    """Return a function that rises from 0 toward 1, with which the coefficients change."""
    return 1 - 1 / np.sqrt(np.minimum(leads + 1, lead_count))


class ErrorDistribution(NamedTuple):
    """The learned distribution of a model's forecast errors, in the units of its targets."""

    period: int  # of the seasonal pattern in the spread; 1 for none
    warmup_length: int  # the rows of a series whose errors are atypical
    default_errors: Floats  # (outputs,): the typical recent error, for a series without errors
    default_levels: Floats  # (outputs,): the typical absolute value, above which that error grows
    is_proportional: Flags  # (outputs,): whether it also shrinks below that
    lead_terms: Floats  # (leads, outputs): the log of the growth, which then continues as a power
    coefficients: Floats  # (2, outputs, features): of the features, and of them times a lead weight
    residuals: Floats  # (RESIDUAL_LEADS, outputs, NORMAL_SCORES)
    copula: ErrorCopula
    optimism: Floats  # (outputs,): a one-step error out of sample, over one in sample
    out_of_sample_errors: Floats  # (outputs,): a history with smaller errors may be training data
    min_errors: Floats  # (outputs,): above 0 for a model that has memorized its training data

    def apply_optimism(self, optimism: Floats) -> "ErrorDistribution":
        """Widen a distribution of in-sample errors by (2, outputs) factors: near and far."""
        lead_count = len(self.lead_terms)
        lead_weights = compute_lead_weights(np.arange(lead_count), lead_count)[:, None]
        return self._replace(
            lead_terms=self.lead_terms + lead_weights * np.log(optimism[1] / optimism[0]),
            optimism=optimism[0],
            out_of_sample_errors=optimism[0] * self.out_of_sample_errors,
        )

    def create_trackers(self, target_columns: Ints) -> Floats:
        """Return the (outputs, size) state of ``_kernels/volatility.py`` before any row."""
        trackers = np.zeros((len(target_columns), layout.SLOTS + layout.SLOT_SIZE * self.period))
        trackers[:, layout.TARGET_COLUMN] = target_columns
        trackers[:, layout.PERIOD] = self.period
        trackers[:, layout.WARMUP_LENGTH] = self.warmup_length
        trackers[:, layout.MIN_ERROR] = self.min_errors
        trackers[:, layout.MIN_VALUE] = np.inf
        return trackers

    def describe_forecasts(
        self, histories: Histories, forecasts: OriginForecasts, trackers: Floats | None = None
    ) -> Floats:
        """Return the (values, outputs, fields) description; ``trackers`` precede each series."""
        out = np.zeros((*forecasts.values.shape, layout.DESCRIPTION_SIZE))
        rows, predictions, values = (
            np.require(array, np.float64, ["C", "W"])
            for array in (histories.rows, histories.predictions, forecasts.values)
        )
        layout.describe_forecasts(
            self.create_trackers(histories.target_columns) if trackers is None else trackers,
            rows,
            predictions,
            histories.offsets,
            forecasts.origins,
            forecasts.origin_offsets,
            values,
            forecasts.value_offsets,
            out,
        )
        return out

    def estimate_recent_errors(self, description: Floats, forecasts: Floats) -> Floats:
        """Return the (values, outputs) size of a one-step error, at the origin of each value."""
        errors = description[..., layout.RECENT_ERROR]
        counts = description[..., layout.ERROR_COUNT]
        if (counts < _DEFAULT_ERROR_COUNT).any():
            levels = self.default_levels
            defaults = np.divide(np.abs(forecasts), levels, np.ones_like(errors), where=levels > 0)
            defaults = np.maximum(defaults, ~self.is_proportional)
            # The longer a series has been constant, the less it resembles the training data.
            row_counts = np.where(counts > 0, 1, np.maximum(description[..., layout.ROW_COUNT], 1))
            defaults *= self.default_errors / row_counts
            weights = np.maximum(1 - counts / _DEFAULT_ERROR_COUNT, 0) ** 2 * (defaults > 0)
            errors = np.maximum(errors, errors ** (1 - weights) * defaults**weights)
        return errors * np.exp(1 / np.maximum(counts, 1))  # few errors may be small by chance

    def _compute_lead_terms(self, leads: Ints) -> Floats:
        """Look up (values, outputs) leads. Later ones keep the slope of the last two doublings."""
        count = len(self.lead_terms)
        terms = np.take_along_axis(self.lead_terms, np.minimum(leads, count - 1), 0)
        if leads.max() >= count:
            earlier_count = max(count // 4, 1)
            rise = np.maximum(self.lead_terms[-1] - self.lead_terms[earlier_count - 1], 0)
            exponents = np.minimum(rise / np.log(count / earlier_count), _MAX_GROWTH_EXPONENT)
            terms += exponents * np.log(np.maximum((leads + 1) / count, 1))
        return terms

    def compute_spreads(
        self, histories: Histories, forecasts: OriginForecasts, trackers: Floats | None = None
    ) -> Spreads:
        """Return the distribution of each forecast, given the rows before its origin."""
        description = self.describe_forecasts(histories, forecasts, trackers)
        leads = description[..., layout.MISSING_COUNT].astype(np.int64)
        leads += enumerate_segments(np.diff(forecasts.value_offsets))[:, None]
        near, far = np.einsum(
            "vof,kof->kvo", description[..., layout.FEATURES :], self.coefficients
        )
        far *= compute_lead_weights(leads, len(self.lead_terms))
        spreads = self.estimate_recent_errors(description, forecasts.values)
        spreads *= np.exp(near + far + self._compute_lead_terms(leads))
        with np.errstate(all="ignore"):
            ratios = self.out_of_sample_errors / description[..., layout.SLOW_ERROR]
        spreads *= np.fmin(np.fmax(ratios, 1), self.optimism)
        return Spreads(forecasts.values, spreads, leads, description, forecasts.value_offsets)

    def _tabulate_by_lead(self) -> Floats:
        """Return the (leads * outputs, NORMAL_SCORES) residuals, up to the last tabulated lead."""
        knots = np.arange(len(RESIDUAL_LEADS))
        positions = np.interp(
            np.log1p(np.arange(RESIDUAL_LEADS[-1] + 1)), np.log1p(RESIDUAL_LEADS), knots
        )
        weights = np.maximum(1 - np.abs(positions[:, None] - knots), 0)
        return (weights @ self.residuals.reshape(len(knots), -1)).reshape(-1, len(NORMAL_SCORES))

    def _convert_to_values(self, values: Floats, spreads: Spreads) -> Floats:
        """Map contiguous (count, values, outputs) normal scores to values, in place.

        A series of rare events gets a point mass at 0. If a value is either 0 or at least some gap,
        Markov's inequality limits the probability of the latter to its mean over that gap. The mean
        is at most the forecast plus the spread. The mass is at most the recent fraction of zeros.
        """
        is_zero: Flags | bool = False
        if (gaps := spreads.description[..., layout.ZERO_GAP]).any():
            means = np.abs(spreads.centers) + spreads.spreads
            probabilities = np.divide(means, gaps, np.ones_like(gaps), where=gaps > means)
            fractions = spreads.description[..., layout.ZERO_FRACTION]
            is_zero = values < ndtri(np.minimum(1 - probabilities, fractions))
        output_count = values.shape[-1]
        rows = np.minimum(spreads.leads, RESIDUAL_LEADS[-1]) * output_count + np.arange(
            output_count
        )
        start, spacing = NORMAL_SCORES[0], NORMAL_SCORES[1] - NORMAL_SCORES[0]
        points = values.reshape(len(values), -1)
        interpolate_in_place(points, start, spacing, self._tabulate_by_lead(), rows.ravel())
        values *= spreads.spreads
        values += spreads.centers
        return np.minimum(values, 0.0, out=values, where=is_zero)

    def compute_quantiles(self, spreads: Spreads, levels: Floats) -> Floats:
        """Return (levels, values, outputs). ``levels`` is (levels, 1) or (levels, outputs)."""
        scores = np.empty((len(levels), *spreads.centers.shape))
        scores[:] = ndtri(levels)[:, None]
        return self._convert_to_values(scores, spreads)

    def compute_standard_deviations(self, spreads: Spreads) -> Floats:
        """Return the (values, outputs) root mean squared errors of one-step predictions."""
        return spreads.spreads * np.sqrt(self.residuals[0] ** 2 @ NORMAL_WEIGHTS)

    def draw_samples(self, spreads: Spreads, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, values, outputs) paths. Those of different forecasts are independent."""
        starts = spreads.value_offsets[:-1]
        lengths = np.diff(spreads.value_offsets)
        gap_lengths = spreads.leads[starts].max(axis=1)
        shapes = gap_lengths * (lengths.max() + 1) + lengths
        scores = np.empty((count, *spreads.centers.shape))
        for first in np.unique(shapes, return_index=True)[1]:
            members = np.flatnonzero(shapes == shapes[first])
            drawn = self.copula.draw_scores(
                gap_lengths[first], lengths[first], count * len(members), rng
            )
            values = concatenate_ranges(starts[members], lengths[members])
            scores[:, slice(None) if len(members) == len(starts) else values] = drawn.reshape(
                count, len(values), -1
            )
        return self._convert_to_values(scores, spreads)
