"""Read X and y, for both the estimators and the evaluation functions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._parameters import MAX_COLUMNS
from .._typing import Data, Floats
from .containers import (
    ContainerFormat,
    count_columns,
    describe_column,
    find_columns,
    get_format,
    get_labels,
    is_collection,
    is_frame,
    is_pandas,
    take_columns,
    to_narwhals,
    to_two_dimensions,
)
from .conversion import suggest_read_csv_option, to_dense_table
from .dataset import Dataset, Series, Table, split_by_series
from .frequency import Frequency
from .frequency_inference import check_same_frequency
from .index import SeriesIndex, read_index
from .long_layout import KeyColumns
from .long_rows import (
    LongRows,
    build_missing_keys_error,
    drop_key_columns,
    is_long_frame,
    read_long_rows,
)
from .panel import PanelIndex, build_panel_index
from .panel_dataset import PanelDataset

_MIN_ORDER_CHECK_ROWS = 3  # a shorter column of timestamps is not checked for descending order


class InputSchema(NamedTuple):
    """What a fitted estimator expects of X and y. None means anything."""

    estimator_name: str = ""
    feature_names: list[Any] | None = None
    feature_count: int | None = None  # without it, only a permutation of the names is matched
    target_names: list[Any] | None = None
    target_count: int | None = None
    frequency: Frequency | None = None
    requires_frequency: bool = False
    key_columns: KeyColumns = KeyColumns()
    keeps_keys: bool = False  # whether the series of a long frame keep its layout, for a Pipeline

    def is_long_frame(self, table: Data) -> bool:
        """Return whether ``table`` has the key columns, or a MultiIndex that ends in time."""
        expects_steps = self.frequency is not None and self.frequency.unit in ("integer", "year")
        return is_long_frame(table, self.key_columns, expects_steps)


def check_observed(values: Floats, names: Sequence[Any] | None, name: str) -> None:
    """Raise if a column of ``values`` is entirely NaN."""
    if (is_empty := np.isnan(values).all(axis=0)).any():
        column = describe_column(names, int(is_empty.argmax()))
        raise ValueError(f"{name} has no value in {column}: it is all NaN.")


def check_target_presence(is_supervised: bool, y: Data) -> None:
    """Raise unless y is given exactly if the fit had one."""
    if is_supervised and y is None:
        raise ValueError("The model was fitted with y, so y is needed here too.")
    if not is_supervised and y is not None:
        raise ValueError("The model was fitted without y, so it takes none here.")


def _read_columns(
    data: Data, name: str, names: list[Any] | None, is_exact: bool
) -> tuple[Data, ContainerFormat]:
    """Return a table with its columns in the order of ``names``, and its format."""
    data = to_dense_table(data, name)
    if data.shape[0] == 0:
        raise ValueError(f"{name} has a sequence with 0 samples; at least 1 row is needed.")
    if not 0 < count_columns(data) <= MAX_COLUMNS:
        hint = suggest_read_csv_option(data.index.name) if is_pandas(data) else None
        raise ValueError(
            f"{name} has {count_columns(data)} feature(s) (shape={data.shape}) while a minimum of "
            f"1 is required, and the limit is {MAX_COLUMNS}. {hint or 'Rows are time steps.'}"
        )
    container = get_format(data)
    actual = container.column_names
    if names is None or actual is None or container.is_flat or actual == names:
        return data, container
    if not is_exact and set(actual) != set(names):
        return data, container
    order = find_columns(actual, names, name)
    if unexpected := [column for column in actual if column not in names]:
        raise ValueError(f"{name} has the unexpected columns {unexpected}; expected {names}.")
    return take_columns(data, order), container._replace(column_names=names)


def _read_targets(y: Data, X: Table, schema: InputSchema, reads_time: bool) -> Table:
    """Read y, whose rows match those of X by position. If they are shifted, so are its gaps."""
    data, container = _read_columns(y, "y", schema.target_names, True)
    if data.shape[0] != X.index.given_count:
        raise ValueError(
            f"X has {X.index.given_count} rows but y has {data.shape[0]}; they must be equal."
        )
    if schema.target_count not in (None, count_columns(data)):
        raise ValueError(
            f"y has {count_columns(data)} column(s), but the model predicts {schema.target_count}."
        )
    labels = get_labels(data)
    if labels is not None and labels is X.index.labels:
        return Table(data, container, X.index, "y")
    index = SeriesIndex(data.shape[0], labels)
    if reads_time:
        index = read_index(labels, data.shape[0], "y", X.index.frequency)
    if index.times is None or X.index.times is None:
        index = index._replace(grid_rows=X.index.grid_rows)
    if index.row_count != X.index.row_count:
        raise ValueError(
            "X and y span different numbers of time steps, because rows are missing where one of "
            "them starts or ends. Call asfreq() on the data before shifting it."
        )
    return Table(data, container, index, "y")


def check_time_columns(table: Table) -> None:
    """Raise if a column of timestamps, which a Pipeline step may read, is newest first."""
    if (
        not is_frame(table.data)
        or table.index.times is not None
        or table.index.given_count < _MIN_ORDER_CHECK_ROWS
    ):
        return
    data = to_two_dimensions(table.data)
    if is_pandas(data):
        is_time = [dtype.kind == "M" for dtype in data.dtypes]
    else:
        is_time = [dtype in (nw.Date, nw.Datetime) for dtype in to_narwhals(data).schema.dtypes()]
    for column in np.flatnonzero(is_time).tolist():
        times = take_columns(data, [column]).to_numpy()[:, 0]
        if (times[1:] < times[:-1]).all():
            label = describe_column(table.container.column_names, column)
            raise ValueError(f"X is ordered newest first, by its {label}. Sort it by that column.")


def _check_feature_count(table: Table, schema: InputSchema, names: list[Any] | None) -> None:
    if schema.feature_count not in (None, count := count_columns(table.data)):
        raise ValueError(
            f"X has {count} features, but {schema.estimator_name} is expecting "
            f"{schema.feature_count} features as input{f': {names}' if names else ''}."
        )


def _read_target_panel(
    y: Data, X_rows: LongRows, panel: PanelIndex, schema: InputSchema
) -> PanelIndex:
    """Return the index of a y whose rows match those of X by position; its times may be shifted."""
    if not schema.is_long_frame(y):
        return panel
    rows = read_long_rows(y, schema.key_columns, "y")
    keys = panel.layout.keys
    if np.array_equal(rows.series_ids, X_rows.series_ids) and (
        keys is None or keys.equals(rows.layout.keys)
    ):
        if rows.times.equals(X_rows.times) and np.array_equal(rows.time_codes, X_rows.time_codes):
            return panel
        shifted = build_panel_index(rows, "y", panel.timelines[0].end.frequency)
        has_same_order = np.array_equal(np.argsort(shifted.grid_rows), np.argsort(panel.grid_rows))
        if has_same_order and np.array_equal(shifted.offsets, panel.offsets):
            return shifted._replace(layout=panel.layout)
    raise ValueError(
        "y is matched to X by position, but their rows differ in their keys, in their order, or in "
        "the number of time steps that a series spans. Take both from the same rows of a frame."
    )


def _read_panel(X: Data, y: Data, schema: InputSchema) -> PanelDataset:
    rows = read_long_rows(X, schema.key_columns, "X")
    panel = build_panel_index(rows, "X", schema.frequency)
    for timeline in panel.timelines if schema.requires_frequency else ():
        check_same_frequency(timeline.end.frequency, schema.frequency, "X")
    names = schema.feature_names
    is_exact = schema.feature_count is not None or names is None
    data, container = _read_columns(X if schema.keeps_keys else rows.data, "X", names, is_exact)
    table = Table(data, container, SeriesIndex(data.shape[0], get_labels(data)), "X")
    _check_feature_count(table, schema, names)
    if y is None:
        return PanelDataset((X, y), Series(table, None), panel, panel, schema.keeps_keys)
    y = to_dense_table(y, "y")
    y_table = _read_targets(drop_key_columns(y, schema.key_columns), table, schema, False)
    target_panel = _read_target_panel(y, rows, panel, schema)
    return PanelDataset((X, y), Series(table, y_table), panel, target_panel, schema.keeps_keys)


def read_dataset(
    X: Data, y: Data = None, schema: InputSchema | None = None, reads_time: bool = True
) -> Dataset:
    """Read one series or many. Columns keep their dtypes until their values are requested.

    Unless ``reads_time``, the rows are taken as consecutive whatever their index.
    """
    schema = schema or InputSchema()
    if reads_time and schema.is_long_frame(X):
        return _read_panel(X, y, schema)
    if reads_time and schema.key_columns.names:
        raise build_missing_keys_error(X, schema.key_columns, "X")
    if reads_time and schema.is_long_frame(y):
        raise ValueError(
            "y is a long frame, but X has no keys and times, so its series would be merged. In a "
            'Pipeline, call set_output(transform="pandas") so that the steps keep the index.'
        )
    tables = list(X) if is_collection(X) else [X]
    if not tables:
        raise ValueError("X holds no sequence.")
    targets = split_by_series(y, len(tables) if is_collection(X) else None, "y")
    names = schema.feature_names
    frequency = schema.frequency
    is_exact = schema.feature_count is not None or names is None
    result = []
    for data, target in zip(tables, targets, strict=True):
        data, container = _read_columns(data, "X", names, is_exact)
        if names is None and not container.is_flat:
            names = container.column_names
        index = SeriesIndex(data.shape[0], get_labels(data))
        if reads_time:
            index = read_index(index.labels, index.given_count, "X", frequency)
        if schema.requires_frequency:
            check_same_frequency(index.frequency, schema.frequency, "X")
        if frequency is None and index.frequency and index.frequency.unit != "custom":
            frequency = index.frequency._replace(offset=None)
        table = Table(data, container, index, "X")
        y_table = None if target is None else _read_targets(target, table, schema, reads_time)
        result.append(Series(table, y_table))
    for name, parts in zip("Xy", zip(*result, strict=True), strict=True):
        if len(counts := {count_columns(part.data) for part in parts if part is not None}) > 1:
            raise ValueError(
                f"The sequences in {name} differ in their number of columns: {sorted(counts)}."
            )
    _check_feature_count(result[0].X, schema, names)
    return Dataset(result, X)
