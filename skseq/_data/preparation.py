"""Turn the rows of a fit into what training needs."""

import numpy as np

from .._model.columns import ColumnMapping, ColumnRoles, mask_values
from .._model.limits import TargetLimits
from .._model.training_data import TrainingData
from .._parameters import MAX_PERIOD
from .._training import config
from .._training.origins import SeriesRows
from .._training.state_space import SeasonSettings
from .._typing import Data, Floats, Ints
from .calendar import find_calendar_columns
from .column_roles import find_outliers
from .containers import ContainerFormat
from .dataset import Dataset, Series, Table
from .frequency import DAY
from .index import SeriesEnd, SeriesIndex
from .leakage import MAX_CHECKED_OUTPUTS, find_lag_column
from .local_time import convert_to_days
from .natural_periods import get_natural_periods
from .reader import InputSchema


def read_sample_weights(dataset: Dataset, sample_weight: Data) -> Floats | None:
    """Return a weight for each grid row, scaled so that the positive ones have a mean of 1."""
    if sample_weight is None:
        return None
    weights = dataset.read_row_values(sample_weight, "sample_weight")
    is_given = ~np.isnan(weights)
    if (is_invalid := (weights < 0) | np.isinf(weights)).any():
        row = int(is_invalid.argmax())
        raise ValueError(
            f"sample_weight must be finite and not negative; it is {weights[row]:g} at "
            f"{dataset.describe_row(row)}."
        )
    if (is_missing := ~is_given & ~np.isnan(dataset.values).all(axis=1)).any():
        raise ValueError(
            f"sample_weight is NaN at {dataset.describe_row(int(is_missing.argmax()))}."
        )
    if not (weights > 0).any():
        raise ValueError(
            "sample_weight is zero in every row; at least one weight must be positive."
        )
    weights = np.where(is_given, weights / weights[weights > 0].max(), 0.0)
    return weights / weights[weights > 0].mean()


def build_training_data(
    rows: Floats, offsets: Ints, mapping: ColumnMapping, sample_weights: Floats | None = None
) -> TrainingData:
    """Standardize (rows, columns) values, and mark their calendar inputs."""
    exogenous = np.flatnonzero(mapping.feedback_output_indices < 0)
    is_calendar = find_calendar_columns(rows[:, mapping.input_columns[exogenous]], offsets)
    calendar_inputs = tuple(exogenous[is_calendar].tolist())
    data = TrainingData.from_rows(rows, offsets, mapping, calendar_inputs, sample_weights)
    if np.isnan(data.targets).all(axis=0).any():
        raise ValueError(
            "A fit needs at least 2 rows with values in one sequence; X has no more than 1 "
            "sample to learn from in some column."
        )
    return data


def build_series_rows(
    dataset: Dataset,
    rows: Floats,
    offsets: Ints,
    mapping: ColumnMapping,
    sample_weights: Floats | None,
    reads_calendar: bool,
) -> SeriesRows:
    """Return what the state-space model trains on. The times are NaN unless it may read them."""
    days = np.full(len(rows), np.nan)
    if reads_calendar and dataset.frequency is not None:
        days = convert_to_days(dataset.get_local_times())
    weights = np.ones(len(rows)) if sample_weights is None else sample_weights
    return SeriesRows(np.column_stack([rows, days]), offsets, mapping.append_time_column(), weights)


def read_season_settings(
    dataset: Dataset, data: SeriesRows, season_length: int | tuple[int, ...] | None, calendar: bool
) -> SeasonSettings:
    """Return what the parameters and the time index say about seasons."""
    frequency = dataset.frequency if calendar else None
    periods = tuple(period for period in get_natural_periods(frequency) if period <= MAX_PERIOD)
    has_dates = frequency is not None and not np.isnan(data.rows[:, -1]).any()
    time_step = np.nan_to_num(frequency.duration / DAY) if frequency and has_dates else 0.0
    return SeasonSettings(season_length, periods, float(time_step))


def resolve_replay_length(data: TrainingData, K: int) -> int:
    """Return the most steps, up to K, that training may replay."""
    if len(data.replayed) == 0:
        return 1
    step_count = min(K, int(data.sequence_lengths.max()))
    exogenous = data.inputs[:, data.feedback_output_indices < 0]
    for target in data.targets.T[data.replayed_outputs][:MAX_CHECKED_OUTPUTS]:
        # Beyond its delay, a lag column would leak the values that a rollout should predict.
        if lag_column := find_lag_column(exogenous, target):
            step_count = min(step_count, lag_column[1])
    return step_count


def measure_target_limits(targets: Floats, non_negative: bool | str, outliers: str) -> TargetLimits:
    """Return the limits for (rows, outputs) training targets, under the two parameters."""
    min_zero_count = max(2, config.MIN_ZERO_FRACTION * len(targets))
    return TargetLimits(
        minimum=np.fmin.reduce(targets),
        maximum=np.fmax.reduce(targets),
        non_negative="auto" if non_negative == "auto" else bool(non_negative),
        has_zero_mass=(targets == 0).sum(axis=0) > min_zero_count,
        innovation_limit=config.INNOVATION_LIMIT if outliers == "auto" else np.inf,
    )


def convert_rows_to_dataset(
    rows: Floats, columns: ColumnRoles, schema: InputSchema, end: SeriesEnd | None = None
) -> Dataset:
    """Return the (rows, columns) values of one series as the X and y that they came from.

    If they have a dated ``end``, so does the result.
    """
    X, y = np.hsplit(rows[:, : len(columns.mapping.center)], [columns.feature_count])
    index = SeriesIndex(len(rows))
    if end is not None and end.is_time and end.frequency is not None:
        times = end.add_rows(-len(rows)).get_future_labels(len(rows))
        index = SeriesIndex(len(rows), times, times, end.frequency)
    X_format = ContainerFormat("numpy", False, schema.feature_names)
    y_format = ContainerFormat("numpy", columns.is_target_flat, columns.target_names)
    y_table = Table(y, y_format, index, "y") if columns.is_supervised else None
    return Dataset([Series(Table(X, X_format, index, "X"), y_table)], X)


def mask_confirmed_outliers(rows: Floats, columns: ColumnRoles, schema: InputSchema) -> Floats:
    """Mask the outliers in all rows but the last, which may be the start of a level shift."""
    if len(rows) < 2:
        return rows
    dataset = convert_rows_to_dataset(rows, columns, schema)
    outliers = find_outliers(rows[:, : len(columns.mapping.center)], dataset, columns.exogenous)
    return np.vstack([mask_values(rows[:-1], outliers), rows[-1:]])
