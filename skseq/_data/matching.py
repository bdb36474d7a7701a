"""Find the columns of X that hold earlier values of a target."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._training import config
from .._typing import Flags, Floats, Ints
from .containers import describe_column

MIN_PAIRS = 8  # the fewest (x, y) pairs that can establish a match
_SAMPLE_SIZE = 400  # the most rows that are used to fit the line, or to screen a column
_MATCH_TOLERANCE = 1e-5  # the residual of a pair on the line, relative to the variation of x
_FLOAT32_TOLERANCE = 4e-7  # added to it for float32 rounding, relative to the magnitudes
_MAX_ROUNDING_FRACTION = 0.02  # the limit on that addition, relative to the variation of x
_MAX_REVERSAL_FRACTION = 0.3  # of the differences of a roughly monotonic column, sorted by y

# These only select the message of explain_mismatch.
_MAX_DIAGNOSIS_ROWS = 50 * _SAMPLE_SIZE  # the leading rows that are examined
_MAX_DISTINCT_VALUE_RATIO = 2  # the distinct values of y, over those of a column that resembles it
_MIN_PARTIAL_AGREEMENT = 0.5  # above this agreement, a column is a partial match
_TIED_ROWS_PER_VALUE = 4  # above this many rows for each distinct value, y has many ties
_MAX_PAIRS_PER_VALUE = 1.1  # distinct (x, y) pairs for each distinct y, if x is a function of y
_VALUE_TOLERANCE = 1e-9  # the difference between equal values, relative to the range of y
_MIN_COMMON_FRACTION = 0.6  # of the values of x, which must occur in y for a shuffled copy
_MAX_ROWS_PER_VALUE = 8  # with more rows for each distinct y, common values are no evidence


class AffineMatch(NamedTuple):
    """``x = slope * y + offset``, on a fraction of the pairs in which x or y has changed."""

    slope: float
    offset: float
    agreement: float
    pair_count: int
    is_mismatch: Flags  # the pairs that disagree

    @property
    def is_accepted(self) -> bool:
        """Whether the column is the target's previous value."""
        return self.pair_count >= MIN_PAIRS and self.agreement >= config.MIN_FEEDBACK_AGREEMENT


# For each replayed column of X: the output that it repeats, and how.
FeedbackPairs: TypeAlias = dict[int, tuple[int, AffineMatch]]


def _subsample_rows(values: np.ndarray) -> np.ndarray:
    return values[:: len(values) // _SAMPLE_SIZE + 1]


def fit_affine_match(x: Floats, y: Floats) -> AffineMatch:
    """Fit ``x = slope * y + offset`` by medians, so that a few mismatched pairs do not bias it.

    ``x`` and ``y`` have shape (rows,). Pairs with a NaN are ignored.
    """
    observed = np.flatnonzero(~np.isnan(x + y))
    is_mismatch = np.zeros(len(x), dtype=bool)
    x = x[observed]
    y = y[observed]
    changes = np.flatnonzero(y[1:] != y[:-1])
    if len(changes) == 0:
        return AffineMatch(
            1.0, float(np.sum(x[:1] - y[:1])), float(np.all(x == x[:1])), 0, is_mismatch
        )
    # Pairs far apart in y give a slope that is insensitive to rounding.
    sample = np.union1d(_subsample_rows(changes), _subsample_rows(changes) + 1)
    sample = sample[np.argsort(y[sample])]
    pairs = np.stack([sample[: len(sample) // 2], sample[::-1][: len(sample) // 2]])
    low, high = pairs[:, y[pairs[0]] != y[pairs[1]]]
    slope = float(np.median((x[high] - x[low]) / (y[high] - y[low])))
    offset = float(np.median(x[sample] - slope * y[sample]))
    x_variation = abs(slope) * np.median(y[high] - y[low])
    float32_error = np.minimum(
        _FLOAT32_TOLERANCE * (np.abs(x) + np.abs(slope * y)), _MAX_ROUNDING_FRACTION * x_variation
    )
    tolerance = _MATCH_TOLERANCE * (x_variation + np.abs(x - np.median(x[sample]))) + float32_error
    is_mismatch[observed] = np.abs(x - slope * y - offset) >= tolerance
    has_changed = np.append(True, (y[1:] != y[:-1]) | (x[1:] != x[:-1]))
    agreement = 1 - is_mismatch[observed][has_changed].mean() if slope else 0.0
    return AffineMatch(slope, offset, float(agreement), int(has_changed.sum()), is_mismatch)


def pair_successive_rows(X: Floats, y: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Return ``X[t + 1]`` beside ``y[t]``, with NaN where they are in different series."""
    previous_targets = y[:-1].copy()
    previous_targets[offsets[1:-1] - 1] = np.nan
    return X[1:], previous_targets


def match_columns(X: Floats, y: Floats) -> dict[int, AffineMatch]:
    """Fit an affine match to each column of X (rows, columns) that is roughly monotonic in y.

    ``y`` has shape (rows,).
    """
    observed = np.flatnonzero(~np.isnan(y))
    rows = _subsample_rows(observed[np.diff(y[observed], prepend=np.nan) != 0])
    changes = np.diff(X[rows[np.argsort(y[rows])]], axis=0)
    reversals = np.minimum((changes > 0).sum(axis=0), (changes < 0).sum(axis=0))
    columns = np.flatnonzero(reversals <= _MAX_REVERSAL_FRACTION * len(changes)).tolist()
    return {column: fit_affine_match(X[:, column], y) for column in columns}


def find_feedback_pairs(
    X: Floats, y: Floats, offsets: Ints, names: Sequence[Any] | None
) -> FeedbackPairs:
    """Find the columns of X that hold a target's previous value.

    ``X`` (rows, columns) and ``y`` (rows, outputs) concatenate the series that ``offsets`` delimit.
    """
    next_rows, targets = pair_successive_rows(X, y, offsets)
    pairs: FeedbackPairs = {}
    for output, target in enumerate(targets.T):
        matches = {
            column: match
            for column, match in match_columns(next_rows, target).items()
            if match.is_accepted and column not in pairs
        }
        exact = {j: match for j, match in matches.items() if np.allclose(match[:2], (1, 0))}
        if len(matches := exact or matches) > 1:
            labels = " and ".join(describe_column(names, column) for column in matches)
            raise ValueError(f"Both {labels} of X hold the previous y. Set replayed= to one.")
        pairs |= {column: (output, match) for column, match in matches.items()}
    return pairs


def explain_mismatch(x: Floats, y: Floats, match: AffineMatch | None) -> str | None:
    """Return why ``x`` resembles but does not match the previous target ``y``, or else None.

    Both have shape (rows,), and are aligned as by ``pair_successive_rows``.
    """
    pairs = np.stack([x, y])[:, :_MAX_DIAGNOSIS_ROWS]
    x, y = pairs[:, ~np.isnan(pairs).any(axis=0)]
    values = np.unique(y)
    if len(values) < 2 * MIN_PAIRS or len(np.unique(x)) < len(values) / _MAX_DISTINCT_VALUE_RATIO:
        return None
    if match is not None and match.agreement > _MIN_PARTIAL_AGREEMENT:
        return (
            f"matches the previous y on only {match.agreement:.0%} of the rows. Too many rows were "
            "dropped, or the two were filled differently; leave gaps in place as NaN"
        )
    if any(
        (np.diff(z[np.lexsort((z, y))]) >= 0).mean() > config.MIN_FEEDBACK_AGREEMENT
        for z in (x, -x)
    ):
        # When it is sorted within ties of y, any column appears monotonic.
        has_ties = len(values) < len(y) / _TIED_ROWS_PER_VALUE
        if not has_ties or len(np.unique(x + 1j * y)) < _MAX_PAIRS_PER_VALUE * len(values):
            return (
                "is a non-linear function of the previous y, such as its log. Transform y alike, "
                "as with TransformedTargetRegressor"
            )
    for candidate in (x, (x - x.min()) / np.ptp(x) * np.ptp(y) + y.min()):
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, candidate)]
        is_common = np.abs(nearest - candidate) <= _VALUE_TOLERANCE * np.ptp(y)
        if is_common.mean() > _MIN_COMMON_FRACTION and len(values) > len(y) / _MAX_ROWS_PER_VALUE:
            return (
                "holds the values of y, but not one row later. The rows may be shuffled (split "
                "with shuffle=False or TimeSeriesSplit, and give a halving search "
                'resource="max_iter"), or y is not the very next value'
            )
    return None
