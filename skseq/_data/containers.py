"""Operations on a table in the caller's container: an array, a Series or a frame."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Data, Floats, Ints


def is_pandas(table: Data) -> bool:
    """Return whether this is a pandas frame or Series, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame | pandas.Series)


def to_narwhals(table: Data) -> Any:
    """Wrap a frame or Series; any other object is returned as it is."""
    return nw.from_native(table, allow_series=True, pass_through=True)


def is_frame(table: Data) -> bool:
    """Return whether this is a frame or a Series."""
    if isinstance(table, np.ndarray | list | tuple):
        return False
    return is_pandas(table) or isinstance(to_narwhals(table), nw.DataFrame | nw.Series)


def is_collection(data: Data) -> bool:
    """Return whether ``data`` holds many series."""
    if isinstance(data, np.ndarray):
        is_nested = data.dtype == object and data.ndim == 1 and len(data) and np.ndim(data[0]) > 0
        return data.ndim == 3 or bool(is_nested)
    if not isinstance(data, list | tuple) or len(data) == 0:
        return False
    return isinstance(data[0], np.ndarray) or is_frame(data[0]) or np.ndim(data[0]) == 2


@lru_cache(maxsize=16)
def _build_text_index(names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Index(list(names))


def _build_column_index(names: list[Any]) -> Any:
    """Return the ``columns`` of a pandas frame. Building them costs more than a small frame."""
    is_text = all(type(name) is str for name in names)
    return _build_text_index(tuple(names)).view() if is_text else names


class ContainerFormat(NamedTuple):
    """The type, dimensions and column names of a table."""

    library: Any  # "numpy", "pandas", or another backend name of narwhals
    is_flat: bool
    column_names: list[Any] | None
    quantile_levels: tuple[float, ...] = ()  # if any, the values have a last axis with these

    def select_columns(self, columns: Ints) -> "ContainerFormat":
        """Return the format of some columns, given by position."""
        names = self.column_names
        return self._replace(column_names=names and [names[column] for column in columns])

    def list_column_labels(self, output_count: int, is_nested: bool) -> list[Any]:
        """Return the labels of a frame. Unless ``is_nested``, an output and a level are joined."""
        default_names = ["y"] if self.is_flat else [f"y{j}" for j in range(output_count)]
        names = self.column_names or default_names
        if not self.quantile_levels or output_count == 1:
            return list(self.quantile_levels) or names
        pairs = [(name, level) for name in names for level in self.quantile_levels]
        return pairs if is_nested else [f"{name}_{level}" for name, level in pairs]

    def build_table(self, values: Floats, labels: Any = None) -> Data:
        """Return ``values`` (rows, columns) in this format, with a pandas index of ``labels``."""
        if self.library == "numpy":
            return values[:, 0] if self.is_flat else values
        names = self.list_column_labels(values.shape[1], self.library == "pandas")
        is_flat = self.is_flat and not self.quantile_levels
        is_nested = bool(self.quantile_levels) and values.shape[1] > 1
        values = values.reshape(len(values), len(names)) if self.quantile_levels else values
        if self.library == "pandas":
            import pandas as pd

            if is_nested:
                return pd.DataFrame(values, labels, pd.MultiIndex.from_tuples(names), copy=False)
            if is_flat:
                return pd.Series(values[:, 0], labels, name=names[0], copy=False)
            return pd.DataFrame(values, labels, _build_column_index(names), copy=False)
        columns = dict(zip(map(str, names), values.T, strict=True))
        frame = nw.from_dict(columns, backend=self.library)
        return (frame[:, 0] if is_flat else frame).to_native()


def get_format(table: Data) -> ContainerFormat:
    """Return the format of a table."""
    if not is_frame(table):
        dimension_count = (table if sparse.issparse(table) else np.asarray(table)).ndim
        return ContainerFormat("numpy", dimension_count == 1, None)
    if is_pandas(table):
        is_flat = table.ndim == 1
        return ContainerFormat(
            "pandas", is_flat, [table.name] if is_flat else table.columns.tolist()
        )
    frame = to_narwhals(table)
    is_flat = isinstance(frame, nw.Series)
    names = [frame.name] if is_flat else frame.columns
    return ContainerFormat(frame.implementation.value, is_flat, names)


def get_labels(table: Data) -> Any:
    """Return the index of a pandas table, and None for any other."""
    return table.index if is_pandas(table) else None


def count_columns(table: Data) -> int:
    """Return the number of columns; a flat table has one."""
    return table.shape[1] if len(table.shape) > 1 else 1


def describe_column(names: Sequence[Any] | None, column: int) -> str:
    """Name a column in a message."""
    return f"column {column if names is None or names[column] is None else names[column]!r}"


def find_columns(available: list[Any], required: Sequence[Any], name: str) -> list[int]:
    """Return the position in ``available`` of each ``required`` column name."""
    if missing := [column for column in required if column not in available]:
        raise ValueError(f"{name} lacks the columns {missing}; it has {available}.")
    return [available.index(column) for column in required]


def to_two_dimensions(table: Data) -> Data:
    """Return an array or a frame with two dimensions and the same dtypes."""
    if sparse.issparse(table):
        return table.toarray()
    if not is_frame(table):
        table = np.asarray(table)
        return table[:, None] if table.ndim == 1 else table
    if len(table.shape) == 2:
        return table
    return table.to_frame() if is_pandas(table) else to_narwhals(table).to_frame().to_native()


def to_one_dimension(table: Data, name: Any) -> Data:
    """Return the only column of a table as a flat array, or as a Series with this name."""
    if is_pandas(table):
        return table.iloc[:, 0].rename(name)
    return table[:, 0] if isinstance(table, np.ndarray) else to_narwhals(table)[:, 0].to_native()


def convert_row_to_table(rows: Data, column_count: int, names: list[Any] | None) -> Data:
    """Turn one row, given as a number, a flat array, a Series or a dict, into a table."""
    if isinstance(rows, Mapping):
        if names is None or any(name not in rows for name in names):
            raise ValueError(f"A row given as a dict needs the keys {names}; got {list(rows)}.")
        return np.array([[rows[name] for name in names]], dtype=np.float64)
    if is_pandas(rows):
        is_row = rows.ndim == 1 and (column_count > 1 or list(rows.index) == names)
        return rows.to_frame().T if is_row else rows
    is_scalar_list = isinstance(rows, list | tuple) and all(map(np.isscalar, rows))
    if is_scalar_list or np.isscalar(rows) or (isinstance(rows, np.ndarray) and rows.ndim < 2):
        return np.reshape(rows, (1, -1)) if column_count > 1 or np.ndim(rows) == 0 else rows
    return rows


def copy_table(table: Data) -> Data:
    """Return a table that a step may modify in place. Other libraries' frames are immutable."""
    is_mutable = isinstance(table, np.ndarray) or is_pandas(table) or sparse.issparse(table)
    return table.copy() if is_mutable else table


def take_rows(table: Data, rows: Ints | slice) -> Data:
    """Return some rows, by position."""
    if isinstance(rows, slice):  # narwhals reads a slice with NumPy integer bounds as columns
        rows = slice(*map(int, rows.indices(table.shape[0])))
    if sparse.issparse(table):
        return table.tocsr()[rows]
    if is_pandas(table):
        return table.iloc[rows]
    return to_narwhals(table)[rows].to_native() if is_frame(table) else table[rows]


def take_columns(table: Data, columns: Iterable[Any]) -> Data:
    """Return some columns of a two-dimensional table, by position."""
    positions = [int(column) for column in columns]
    if positions == list(range(table.shape[1])):
        return table
    if isinstance(table, np.ndarray):
        return table[:, positions]
    if is_pandas(table):
        return table.iloc[:, positions]
    return to_narwhals(table)[:, positions].to_native()


def get_column(table: Data, column: int) -> Any:
    """Return a column of a two-dimensional table, with its dtype and without an index."""
    if is_pandas(table):
        return table.iloc[:, column].array
    return table[:, column] if isinstance(table, np.ndarray) else to_narwhals(table)[:, column]


def replace_columns(table: Data, columns: Iterable[Any], contents: Iterable[Any]) -> Data:
    """Return a copy of a two-dimensional table in which each of ``columns`` has new contents.

    The contents are float arrays, or results of ``get_column``. NaN becomes null in a column that
    is nullable in pandas, or that has nulls in another library.
    """
    pairs = list(zip(map(int, columns), contents, strict=True))
    if isinstance(table, np.ndarray):
        is_numeric = all(part.dtype.kind in "fiub" for part in [table, *dict(pairs).values()])
        table = table.astype(np.float64 if is_numeric else object)
        for column, values in pairs:
            table[:, column] = values
        return table
    if is_pandas(table):
        import pandas as pd

        table = table.copy(deep=False)
        dtypes = table.dtypes.tolist()
        for column, values in pairs:
            is_nullable = getattr(dtypes[column], "na_value", None) is pd.NA
            if is_nullable and isinstance(values, np.ndarray):
                values = pd.array(values, dtype="Float64")
            table.isetitem(column, values)
        return table
    frame = to_narwhals(table)
    for column, values in pairs:
        name = frame.columns[column]
        if isinstance(values, np.ndarray):
            values = nw.new_series(name, values, backend=frame.implementation)
            if frame[name].null_count():
                values = values.to_frame().select(
                    nw.when(~nw.col(name).is_nan()).then(nw.col(name))
                )[name]
        frame = frame.with_columns(values.alias(name))
    return frame.to_native()
