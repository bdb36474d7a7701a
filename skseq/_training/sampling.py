"""Sample the rows that the networks train on, without losing rare events or whole series."""

import numpy as np

from .._arrays import concatenate_ranges, enumerate_segments
from .._model.training_data import TrainingData
from .._typing import Floats, Ints
from . import config


def _compute_fractions(amounts: Floats, starts: Ints, lengths: Ints) -> Floats:
    """Return the fraction of the total of (rows,) ``amounts`` that lies in each segment."""
    cumulative = np.append(0.0, np.cumsum(amounts))
    sums = cumulative[starts + lengths] - cumulative[starts]
    return sums / (sums.sum() or 1.0)


def sample_segments(
    data: TrainingData,
    starts: Ints,
    lengths: Ints,
    segment_length: int,
    max_rows: int,
    rng: np.random.Generator,
) -> tuple[Ints, Ints]:
    """Split series into segments, and return the start and length of a weighted sample of them.

    This is priority sampling (Duffield, Lund and Thorup 2007). The weight of a segment is its
    largest fraction of the targets, of the series, or of the sum of squares of any one input. So
    a segment with most of a rare event is always kept, and one without targets never is.
    """
    counts = -(-lengths // segment_length)
    offsets = enumerate_segments(counts) * segment_length
    series_fractions = 1 / (len(counts) * counts.repeat(counts))
    starts = starts.repeat(counts) + offsets
    lengths = np.minimum(lengths.repeat(counts) - offsets, segment_length)
    weights = np.max(
        [_compute_fractions(1.0 - np.isnan(column), starts, lengths) for column in data.targets.T],
        axis=0,
    )
    labeled = np.flatnonzero(weights > 0)
    weights = np.maximum(weights, series_fractions)
    for column in data.inputs.T:
        weights = np.maximum(
            weights, _compute_fractions(np.nan_to_num(column) ** 2, starts, lengths)
        )
    priorities = (weights / lengths / (1 - rng.random(len(weights))))[labeled]
    priorities[-1:] = np.inf  # the newest rows
    order = labeled[np.argsort(-priorities)]
    kept = np.sort(order[np.cumsum(lengths[order]) <= max_rows])
    return starts[kept], lengths[kept]


def sample_training_data(data: TrainingData, seed: int) -> TrainingData:
    """Return the data themselves or, if they are very long, a sample of long segments."""
    row_cost = data.input_count + config.OUTPUT_COLUMN_COST * data.output_count
    max_rows = max(config.MIN_SAMPLE_ROWS, config.MAX_SAMPLE_VALUES // row_cost)
    max_rows = min(config.MAX_SAMPLE_ROWS, max_rows)
    if len(data.inputs) <= max_rows:
        return data
    starts, lengths = sample_segments(
        data,
        data.sequence_offsets[:-1],
        data.sequence_lengths,
        max_rows // config.SAMPLE_SEGMENT_COUNT,
        max_rows,
        np.random.default_rng(seed),
    )
    rows = concatenate_ranges(starts, lengths)
    is_start = np.isin(rows, data.sequence_offsets) | (np.diff(rows, prepend=-2) != 1)
    sample = data.select_rows(rows, np.append(np.flatnonzero(is_start), len(rows)))
    return sample.trim_leading_gaps()
