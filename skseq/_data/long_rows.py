"""Recognize a long frame, and read the series and the time of each of its rows.

Only the distinct keys and times are converted, so no step loops over the series.
"""

import re
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Data, Ints
from .containers import (
    get_format,
    get_labels,
    is_frame,
    is_pandas,
    take_columns,
    take_rows,
    to_narwhals,
)
from .long_layout import KeyColumns, LongLayout, TimeFormat
from .timestamps import YEAR_NAME, parse_timestamps


class LongRows(NamedTuple):
    """The rows of a long frame, in the caller's order."""

    layout: LongLayout
    data: Data  # without the key and time columns
    series_ids: Ints  # (rows,): series are numbered in the order of their first rows
    times: Any  # the distinct times, as an increasing pandas index
    time_codes: Ints  # (rows,): positions in ``times``

    @property
    def series_count(self) -> int:
        """The number of distinct keys."""
        return 1 if self.layout.keys is None else len(self.layout.keys)

    def sort_rows(self, name: str) -> Ints:
        """Return the rows ordered by series and time. Raise if two have the same key and time."""
        ranks = self.series_ids * len(self.times) + self.time_codes
        if (ranks[1:] > ranks[:-1]).all():
            return np.arange(len(ranks))
        order = np.argsort(ranks)
        if (is_repeated := np.diff(ranks[order]) == 0).any():
            first, second = np.sort(order[is_repeated.argmax() :][:2])
            raise ValueError(
                f"The time {self.times[self.time_codes[first]]} is repeated in "
                f"{self.layout.describe_series(self.series_ids[first])} of {name}, in rows {first} "
                f"and {second}; {is_repeated.sum()} row(s) are duplicates in all. Aggregate or "
                "drop them, or add the column that distinguishes them to the keys (id_column= or "
                "the MultiIndex)."
            )
        return order


def has_key_columns(table: Data, columns: KeyColumns) -> bool:
    """Return whether key columns are set, and ``table`` is a frame that has them all."""
    return 0 < len(columns.names) == len(find_key_positions(table, columns))


def has_long_index(table: Data, expects_steps: bool = False) -> bool:
    """Return whether ``table`` has a MultiIndex whose last level is time.

    Integers are steps unless the first level never repeats, in which case the index labels the
    rows of one series. With ``expects_steps``, they are steps in that case too. After a level
    that is named as a year, they are parts of that year.
    """
    index = get_labels(table)
    if index is None or index.nlevels < 2 or len(index) == 0:
        return False
    level = index.levels[-1]
    if getattr(level.dtype, "categories", level).dtype.kind not in "iuf":
        return (
            parse_timestamps(level[_factorize_values(index.codes[-1])[1]].dropna(), "X") is not None
        )
    if any(_is_date_level(key_level) for key_level in index.levels[:-1]):
        return False  # the levels are in the wrong order, which parse_timestamps reports
    if YEAR_NAME.fullmatch(str(index.names[0])):
        return False
    has_repeated_key = (
        len(index.levels[0]) < len(index) or (np.bincount(index.codes[0] + 1) > 1).any()
    )
    return bool(expects_steps or has_repeated_key) and bool((np.asarray(level) % 1 == 0).all())


def _is_date_level(level: Any) -> bool:
    """Return whether a level holds dates. Strings such as "1001" are keys, and not years."""
    is_date_type = level.inferred_type in ("date", "datetime", "datetime64", "period")
    return is_date_type or any(re.match(r"\d{4}-\d\d-\d\d\b", str(label)) for label in level[:1])


def is_long_frame(table: Data, columns: KeyColumns, expects_steps: bool = False) -> bool:
    """Return whether ``table`` has the key columns, or a MultiIndex whose last level is time."""
    return has_key_columns(table, columns) or has_long_index(table, expects_steps)


def find_key_positions(table: Data, columns: KeyColumns) -> Ints:
    """Return the positions of those key and time columns that ``table`` has."""
    if not columns.names or not is_frame(table) or len(table.shape) == 1:
        return np.empty(0, np.int64)
    return np.flatnonzero([name in columns.names for name in get_format(table).column_names or ()])


def drop_key_columns(table: Data, columns: KeyColumns) -> Data:
    """Return ``table`` without those key and time columns that it has."""
    if len(positions := find_key_positions(table, columns)) == 0:
        return table
    return take_columns(table, np.delete(np.arange(table.shape[1]), positions))


def _factorize_values(values: Any) -> tuple[Ints, Any]:
    import pandas as pd

    return pd.factorize(values)


def _factorize_column(column: Any) -> tuple[Ints, Any]:
    """Return a code for each row of a pandas or narwhals Series, -1 for null, and the labels."""
    import pandas as pd

    if is_pandas(column):
        return _factorize_values(column)
    if column.null_count():
        codes = np.full(len(column), -1)
        codes[~column.is_null().to_numpy()], labels = _factorize_column(column.drop_nulls())
        return codes, labels
    if column.dtype in (nw.String, nw.Categorical, nw.Enum):
        column = column.cast(nw.String)
        # Only the first row of each run of equal values is looked up.
        is_run_start = (column != column.shift(1)).fill_null(True)
        run_values = column.filter(is_run_start)
        texts = run_values.unique(maintain_order=True).to_list()
        codes = run_values.replace_strict(texts, list(range(len(texts))), return_dtype=nw.Int64)
        lengths = np.diff(np.flatnonzero(is_run_start.to_numpy()), append=len(column))
        return codes.to_numpy().repeat(lengths), pd.Index(texts)
    codes, values = _factorize_values(column.to_numpy())
    labels = pd.Index(values)
    zone = getattr(column.dtype, "time_zone", None)
    return codes, labels.tz_localize("UTC").tz_convert(zone) if zone else labels


def encode_column(table: Data, column: int) -> Ints:
    """Return a code for each row of a frame's column: equal for equal values, and -1 for null."""
    cells = table.iloc[:, column] if is_pandas(table) else to_narwhals(table)[:, int(column)]
    return _factorize_column(cells)[0]


def _factorize_level(index: Any, level: int) -> tuple[Ints, Any]:
    """Return a code for each row of a MultiIndex level, -1 for null, and the labels in use."""
    if (index.codes[level] < 0).any():
        return index.codes[level], index.levels[level]
    codes, used = _factorize_values(index.codes[level])
    return codes, index.levels[level][used]


def _parse_times(labels: Any, name: str, time_name: Any, expected: Any) -> Any:
    """Parse the distinct labels of the time column or level."""
    import pandas as pd

    if isinstance(labels.dtype, pd.CategoricalDtype):
        labels = labels.astype(labels.categories.dtype)
    labels = labels.rename(time_name)
    if labels.dtype.kind in "iuf" or labels.inferred_type == "integer":
        is_whole = (labels.to_numpy(np.float64) % 1 == 0).all()
        times = labels.astype(np.int64) if is_whole else None
    else:
        times = parse_timestamps(labels, name, expected)
    if times is None:
        raise ValueError(
            f"The times of {name}, in {time_name!r}, must be timestamps, periods, date strings or "
            f"integer steps; got {labels[:3].tolist()}. Convert them, as with pd.to_datetime."
        )
    return times.rename(time_name)


def read_long_rows(table: Data, columns: KeyColumns, name: str, expected: Any = None) -> LongRows:
    """Read a frame that has the key ``columns`` or, if it lacks them, its MultiIndex.

    ``expected`` is an index of one timestamp, which decides ambiguous dates in ``exog``.
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError(
            "time_column needs pandas, whose calendars continue the times."
        ) from error

    if table.shape[0] == 0:
        raise ValueError(f"{name} has 0 samples; at least 1 row is needed.")
    is_index = not has_key_columns(table, columns)
    if is_index:
        index = table.index
        columns = KeyColumns(tuple(index.names[:-1]), index.names[-1])
        factors = [_factorize_level(index, level) for level in range(index.nlevels)]
        time_dtype = index.levels[-1].dtype
    else:
        frame = table if is_pandas(table) else to_narwhals(table)
        factors = [_factorize_column(frame[column]) for column in columns.names]
        time_dtype = frame[columns.time_column].dtype
    for column, (codes, _) in zip([*columns.id_columns, columns.time_column], factors, strict=True):
        if (is_null := codes < 0).any():
            raise ValueError(
                f"{name} has {is_null.sum()} null value(s) in the key or time {column!r}, the "
                f"first in row {is_null.argmax()}. Fill or drop those rows. If read_csv took a key "
                'such as "NA" for a missing value, pass keep_default_na=False.'
            )
    *key_factors, (label_codes, labels) = factors
    series_ids = key_factors[0][0] if key_factors else np.zeros(table.shape[0], np.int64)
    for codes, key_labels in key_factors[1:]:
        series_ids = _factorize_values(series_ids * len(key_labels) + codes)[0]
    max_ids = np.maximum.accumulate(series_ids)
    first_rows = max_ids.searchsorted(np.arange(max_ids[-1] + 1))
    keys = None
    if key_factors:
        arrays = [key_labels[codes[first_rows]] for codes, key_labels in key_factors]
        keys = pd.MultiIndex.from_arrays(arrays, names=columns.id_columns)
    parsed = _parse_times(labels, name, columns.time_column, expected)
    ranks, times = parsed.factorize(sort=True)
    key_table = None
    if not is_index:
        key_table = (
            take_rows(table, first_rows)[columns.names]
            if is_pandas(table)
            else frame[columns.names][first_rows].to_native()
        )
    time_format = TimeFormat.from_labels(time_dtype, labels, parsed)
    layout = LongLayout(columns, get_format(table).library, keys, key_table, time_format)
    data = table if is_index else drop_key_columns(table, columns)
    return LongRows(layout, data, series_ids, times.rename(parsed.name), ranks[label_codes])


def build_missing_keys_error(table: Data, columns: KeyColumns, name: str) -> ValueError:
    """Describe an input that lacks the columns that ``id_column`` and ``time_column`` name."""
    actual = get_format(table).column_names if is_frame(table) else None
    detail = f"it has {actual}" if actual else f"it is a {type(table).__name__} without names"
    return ValueError(
        f"id_column and time_column need {name} to be one frame with the columns {columns.names}; "
        f"{detail}. In a Pipeline, every step must pass them on under those names: use set_output, "
        'and give a ColumnTransformer remainder="passthrough" and verbose_feature_names_out=False.'
    )


def check_single_series(layout: LongLayout, expected_key: list[str] | None, subject: str) -> None:
    """Raise unless a long frame has one key, which is the ``expected_key`` if there is one."""
    if layout.keys is not None and len(layout.keys) > 1:
        raise ValueError(
            f"{subject} follows one series, but X has {len(layout.keys)} keys, such as "
            f"{layout.get_key(0)!r} and {layout.get_key(1)!r}. Pass the rows of one key."
        )
    if expected_key and layout.get_key_texts(0) != expected_key:
        raise ValueError(
            f"{subject} continues the series with the key {', '.join(expected_key)}, but X holds "
            f"{layout.describe_series(0)}."
        )
