"""New observations that continue one series, for streams and ``partial_fit``."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._model.columns import ColumnRoles
from .._typing import Data, Floats, Ints
from .containers import convert_row_to_table, is_pandas
from .index import SeriesEnd, SeriesIndex
from .local_time import read_following_times
from .long_rows import check_single_series, drop_key_columns, read_long_rows
from .reader import InputSchema, check_target_presence, read_dataset


def _locate_continuation(index: SeriesIndex, end: SeriesEnd) -> tuple[Ints, SeriesEnd]:
    """Return the row after ``end`` of each new observation, and the end after them all."""
    times = None if end.frequency is None else index.times
    if times is None and end.is_time and end.frequency is not None and index.labels is not None:
        times = end.parse_timestamps(index.labels, "X")
    if times is None or (times.dtype.kind in "iu") != (end.label.dtype.kind in "iu"):
        return np.arange(index.given_count), end.add_rows(index.given_count)
    rows = end.locate_rows(times, "X")
    if rows[0] < 0:
        raise ValueError(
            f"X must start at {end.get_future_labels(1)[0]}, the first time after the history; "
            f"it starts at {times[0]}."
        )
    label = times[-1:].rename(end.label.name).copy(deep=True)
    if getattr(label, "tz", None) and str(end.label.tz) != "UTC":
        label = label.tz_convert(end.label.tz)
    max_gap = max(end.max_gap, int(np.diff(rows, prepend=-1).max()) - 1)
    return rows, SeriesEnd(label, end.frequency, 0, max_gap)


def read_continuation(
    X: Data,
    y: Data,
    schema: InputSchema,
    columns: ColumnRoles,
    end: SeriesEnd,
    key: list[str] | None,
    names: Any = None,
) -> tuple[Floats, SeriesEnd]:
    """Return the model's rows for new observations, NaN where missing, and the end after them.

    A single row may be flat. If it is a dict, its keys are the schema's names or else ``names``.
    A long frame must hold one series, whose key is ``key`` unless that is None.
    """
    key_columns = schema.key_columns
    is_row = isinstance(X, Mapping) or (is_pandas(X) and X.ndim == 1)
    if is_row and key_columns.names and all(name in X for name in key_columns.names):
        import pandas as pd

        X = pd.DataFrame([dict(X)])
    long_rows = None
    if schema.is_long_frame(X):
        is_dated = end.label is not None and end.label.dtype.kind == "M"
        long_rows = read_long_rows(X, key_columns, "X", end.label if is_dated else None)
        check_single_series(long_rows.layout, key, "A stream or partial_fit")
        X = long_rows.data
        y = drop_key_columns(y, key_columns)
    else:
        X = convert_row_to_table(X, columns.feature_count, schema.feature_names or names)
    y = convert_row_to_table(y, columns.output_count, columns.target_names)
    check_target_presence(columns.is_supervised, y)
    dataset = read_dataset(X, y, schema, reads_time=False)
    if len(dataset.series) > 1:
        raise ValueError("The rows must continue one sequence, but X holds several.")
    index = dataset.series[0].X.index
    values = columns.build_rows(dataset.values, dataset.targets)
    if long_rows is not None:
        values = values[long_rows.sort_rows("X")]
        index = SeriesIndex(len(values), times=long_rows.times)
    positions, end = _locate_continuation(index, end)
    rows = np.full((positions[-1] + 1, columns.column_count), np.nan)
    rows[positions] = values
    if (times := read_following_times(end.add_rows(-len(rows)), len(rows), columns)) is not None:
        rows[:, -1] = times
    return rows, end
