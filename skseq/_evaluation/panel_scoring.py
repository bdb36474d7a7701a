"""Find where the training rows end in a test fold that is a long frame."""

import numpy as np

from .._data.panel_dataset import PanelDataset
from .._pipeline.forecaster import PipelineForecaster
from .._regressors.base import get_training_rows
from .._typing import Ints
from .origins import match_training_values

# A fold includes the training rows if this fraction of the smaller of the two matches by value.
_MIN_MATCHED_FRACTION = 0.5


def count_training_rows(forecaster: PipelineForecaster, dataset: PanelDataset) -> Ints | None:
    """Return, for each series, the grid rows up to the end of a skseq regressor's training data.

    The result is None if the fold has no such rows and later ones to score. That is so if it holds
    other series, or only later rows, or only the training rows.
    """
    training_rows = get_training_rows(forecaster.estimator.regressor)
    lengths = dataset.panel.lengths
    end_time = training_rows.time_span[1]
    counts = lengths
    if not np.isnan(end_time):
        counts = dataset.panel.count_rows_before(np.array([end_time]), "right")[0]
    has_later_rows = (counts < lengths).any()
    if counts.sum() in (0, training_rows.row_count):
        return counts if has_later_rows and counts.any() else None
    matches = match_training_values(forecaster, counts)
    if matches is None:
        return None
    positions, starts, stops = matches.T
    matched_counts = np.zeros(len(lengths), np.int64)
    np.maximum.at(
        matched_counts, positions, np.minimum(stops, lengths[positions]) - np.maximum(starts, 0)
    )
    if matched_counts.sum() < _MIN_MATCHED_FRACTION * min(counts.sum(), training_rows.row_count):
        return None
    if np.isnan(end_time):  # the training data had no times
        counts = np.zeros(len(lengths), np.int64)
        np.maximum.at(counts, positions, np.minimum(stops, lengths[positions]))
        return counts if ((counts > 0) & (counts < lengths)).any() else None
    if not has_later_rows and counts.sum() > training_rows.row_count:
        raise ValueError(
            "The test fold includes the training rows, but no row after their last time, so it "
            "was not cut at one time for all series. Give RollingOriginSplit the same id_column "
            "and time_column as the regressor, or split between series with GroupKFold."
        )
    return counts if has_later_rows else None
