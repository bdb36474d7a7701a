"""Convert tables to floats, with errors that name the offending cell."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from .._parameters import MAX_VALUES
from .._typing import Data, Floats, Ints
from .containers import (
    count_columns,
    describe_column,
    is_frame,
    is_pandas,
    replace_columns,
    take_columns,
    to_narwhals,
    to_two_dimensions,
)

MANY_SERIES_HINT = (
    "pass one long frame: set id_column= and time_column=, or use set_index([key, time])."
)
MISSING_TEXTS = ("nan", "None", "<NA>", "NaT")  # as str() gives them, in any library
_MAX_DENSIFIED_VALUES = 10 * MAX_VALUES  # the largest sparse input that is converted to dense
_MAX_OBJECT_ROWS = 1000  # above this, comparing the dtypes of a frame is cheaper than to_numpy
_MIN_NUMERIC_FRACTION = 0.5  # above this fraction of numbers, text in a column is a parsing problem
# For each pattern of a misread cell or header: the read_csv option that corrects it.
_READ_CSV_HINTS = {
    r".*[;\t|].*": "If the file has another delimiter, pass sep= to read_csv.",
    r"\s*[-+]?\d{1,3},\d{3}\s*": (
        'Pass thousands="," to read_csv, or decimal="," if the comma is a decimal mark.'
    ),
    r"\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*": 'If the comma is a decimal mark, pass decimal=",".',
    r"\s*[-+]?\d{1,3}([,.' \xa0]\d{3})+([,.]\d+)?\s*": (
        "Pass the digit group separator to read_csv as thousands=, and the mark as decimal=."
    ),
}
_NON_NUMERIC_HINT = (
    "Name a column of dates with time_column=, or move it to a pandas index with set_index(). "
    "Encode categories with pd.get_dummies or OneHotEncoder. "
    f"If the column identifies series, {MANY_SERIES_HINT}"
)


def suggest_read_csv_option(text: Any) -> str | None:
    """Return advice on the ``read_csv`` option that a misread cell or header points to."""
    hints = (hint for pattern, hint in _READ_CSV_HINTS.items() if re.fullmatch(pattern, str(text)))
    return next(hints, None)


def _is_number(value: Any) -> bool:
    try:
        float(np.nan if value is None else value)
    except (TypeError, ValueError):
        return False
    return True


def _build_cell_error(name: str, column: Any, cells: Sequence[Any], labels: Any) -> ValueError:
    """Describe the first of a column's ``cells`` that is not a number."""
    is_number = np.array([_is_number(cell) for cell in cells])
    row = int(is_number.argmin())
    value = cells[row]
    label = "" if labels is None or str(labels[row]) == str(row) else f" ({labels[row]})"
    hint = suggest_read_csv_option(value) if isinstance(value, str) else None
    has_numbers = any(isinstance(cell, str) and _is_number(cell) for cell in cells)
    if (
        hint is None
        and isinstance(value, str)
        and (has_numbers or is_number.mean() > _MIN_NUMERIC_FRACTION)
    ):
        hint = f"If it marks a missing value, pass na_values=[{value!r}] to read_csv."
        if re.search(r"\d", value) and not value.startswith("#"):
            hint = "Remove its unit or its unusual sign, and convert it with pd.to_numeric."
    return ValueError(
        f"Column {column!r} of {name} is not numeric: row {row}{label} holds {value!r:.60}. "
        f"{hint or _NON_NUMERIC_HINT}"
    )


def _convert_pandas(table: Data, name: str) -> Floats:
    # to_numpy makes a Python object of every cell if the columns mix booleans and numbers.
    is_mixed = table.ndim == 2 and len(table) > _MAX_OBJECT_ROWS and table.dtypes.nunique() > 1
    if not is_mixed and (values := table.to_numpy()).dtype.kind in "fiub":
        return values.astype(np.float64, copy=False)
    columns = []
    for label, column in [(table.name, table)] if table.ndim == 1 else table.items():
        stored: Any = getattr(column.dtype, "categories", column)
        if stored.dtype.kind not in "fiub":
            column = column.astype(object).where(column.notna(), np.nan)
        try:
            columns.append(column.to_numpy(np.float64, na_value=np.nan))
        except (TypeError, ValueError):
            raise _build_cell_error(name, label, column.tolist(), table.index) from None
    return np.column_stack(columns)


def _convert_narwhals(table: Data, name: str) -> Floats:
    frame = to_narwhals(to_two_dimensions(table))
    for label, dtype in frame.schema.items():
        if dtype.is_numeric() or dtype in (nw.Boolean, nw.Unknown):
            continue
        if not all(map(_is_number, cells := frame[label].to_list())):
            raise _build_cell_error(name, label, cells, None)
        numeric_column = nw.new_series(
            label, np.array(cells, dtype=float), backend=frame.implementation
        )
        frame = frame.with_columns(numeric_column)
    return frame.select(nw.all().cast(nw.Float64)).to_numpy()


def to_dense_table(table: Data, name: str) -> Data:
    """Return a frame or Series as it is, and any other table as an array of 1 or 2 dimensions."""
    if is_frame(table):
        return table
    if sparse.issparse(table):
        if np.prod(table.shape, dtype=float) > _MAX_DENSIFIED_VALUES:
            raise ValueError(
                f"{name} is sparse, and its dense form exceeds {_MAX_DENSIFIED_VALUES:,} values."
            )
        table = table.toarray()
    if isinstance(table, Mapping) or hasattr(table, "ngroups") or hasattr(table, "collect"):
        raise ValueError(
            f"{name} is a {type(table).__name__}. Pass an array or a frame in memory; "
            f"for many sequences, {MANY_SERIES_HINT}"
        )
    if isinstance(table, np.ma.MaskedArray):
        table = np.ma.filled(table.astype(np.float64), np.nan)
    if (table := np.asarray(table)).ndim == 0 or table.dtype.kind in "mM":
        raise ValueError(f"{name} must hold a sequence of numbers; got {table!r:.80}.")
    if table.ndim > 2:
        raise ValueError(f"A sequence in {name} must have 1 or 2 dimensions; got {table.ndim}.")
    return table


def _convert_array(array: np.ndarray, name: str) -> Floats:
    if array.dtype.kind in "fiub":
        return array.astype(np.float64, copy=False)
    if array.dtype == object:
        array = np.where(np.isin(array.astype(str), MISSING_TEXTS), np.nan, array)
    for column, cells in enumerate(to_two_dimensions(array).T.tolist()):
        if any(isinstance(cell, str | date) and not _is_number(cell) for cell in cells):
            raise _build_cell_error(name, column, cells, None)
    return check_array(
        array, dtype=np.float64, ensure_all_finite=False, ensure_2d=False,
        ensure_min_samples=0, ensure_min_features=0, input_name=name,
    )  # fmt: skip


def to_float_array(table: Data, name: str) -> Floats:
    """Return a table as (rows, columns) floats, with NaN for missing values. It may be a view."""
    if is_frame(table):
        values = (_convert_pandas if is_pandas(table) else _convert_narwhals)(table, name)
    else:
        values = _convert_array(to_dense_table(table, name), name)
    return values[:, None] if values.ndim == 1 else values


def find_numeric_columns(table: Data) -> Ints:
    """Return the positions of the columns of a two-dimensional table that convert to floats."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "fiub":
        return np.arange(table.shape[1])
    if is_pandas(table):
        is_numeric = [dtype.kind in "fiub" for dtype in table.dtypes]
    else:
        is_numeric = [False] * count_columns(table)
    for column in np.flatnonzero(np.logical_not(is_numeric)):
        cells = take_columns(table, [column])
        cells = cells if isinstance(cells, np.ndarray) else cells.to_numpy()
        is_numeric[column] = cells.dtype.kind in "fiub" or (
            cells.dtype.kind not in "mM"
            and all(_is_number(cell) or str(cell) == "<NA>" for cell in cells.flat)
        )
    return np.flatnonzero(is_numeric)


def widen_floats(table: Data) -> Data:
    """Convert float16 and float32 to float64, so that values written later are not rounded."""
    if isinstance(table, np.ndarray):
        return table.astype(np.float64, copy=False) if table.dtype.kind == "f" else table
    dtypes = table.dtypes.tolist() if is_pandas(table) else to_narwhals(table).schema.dtypes()
    columns = np.flatnonzero([str(dtype).lower() in ("float32", "float16") for dtype in dtypes])
    if len(columns) == 0:
        return table
    return replace_columns(table, columns, to_float_array(take_columns(table, columns), "X").T)


def check_finite(values: Floats, names: Sequence[Any] | None, name: str) -> None:
    """Raise if ``values`` (rows, columns) holds an infinity."""
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0].tolist()
        raise ValueError(
            f"{name} contains infinity in {describe_column(names, column)}, row {row}. "
            "Use NaN for a missing value."
        )
