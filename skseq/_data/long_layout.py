"""The layout of a long frame: where its keys and times are, and how results get them back."""

import warnings
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Data, Ints
from .containers import ContainerFormat, is_pandas, take_rows, to_narwhals, to_two_dimensions


class KeyColumns(NamedTuple):
    """The parameters ``id_column`` and ``time_column``."""

    id_columns: tuple[Any, ...] = ()
    time_column: Any = None

    @classmethod
    def from_parameters(cls, id_column: Any, time_column: Any) -> "KeyColumns":
        """Validate the two parameters."""
        is_list = isinstance(id_column, list | tuple)
        ids = tuple(id_column) if is_list else () if id_column is None else (id_column,)
        if not all(isinstance(name, str) for name in ids):
            raise ValueError(f"id_column must be a name or a list of names; got {id_column!r}.")
        if not isinstance(time_column, str | None):
            raise ValueError(f"time_column must be a column name; got {time_column!r}.")
        if ids and time_column is None:
            raise ValueError(
                f"id_column={id_column!r} needs time_column too: the name of a column of "
                "timestamps, periods, date strings or integer steps."
            )
        if len({*ids, time_column}) <= len(ids):
            raise ValueError(
                f"id_column={id_column!r} and time_column={time_column!r} name a column twice."
            )
        return cls(ids, time_column)

    @property
    def names(self) -> list[Any]:
        """The names of the id columns and then of the time column; empty if none is set."""
        return [] if self.time_column is None else [*self.id_columns, self.time_column]


class TimeFormat(NamedTuple):
    """How the caller writes times, which are parsed into a pandas index."""

    dtype: Any  # of pandas or of narwhals
    text_format: str | None = None  # for strftime, if it reproduces the caller's strings
    is_date: bool = False  # whether they are datetime.date objects

    @classmethod
    def from_labels(cls, dtype: Any, labels: Any, times: Any) -> "TimeFormat":
        """Describe the distinct ``labels`` of a column of this dtype, which parse to ``times``."""
        from pandas.tseries.api import guess_datetime_format

        if not isinstance(labels[0], str):
            return cls(dtype, is_date=labels.inferred_type == "date")
        for dayfirst in (False, True):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                text_format = guess_datetime_format(labels[0], dayfirst=dayfirst)
            if text_format and (times.strftime(text_format) == labels).all():
                return cls(dtype, text_format)
        return cls(dtype)

    def convert_to_pandas(self, times: Any) -> Any:
        """Return parsed times as a pandas index of the caller's dtype, if that can hold them."""
        import pandas as pd

        dtype = self.dtype
        dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
        if self.text_format or self.is_date:
            labels = times.strftime(self.text_format) if self.text_format else times.date
            return pd.Index(labels, dtype=dtype)
        if dtype.kind in "iu" and times.max() > np.iinfo(getattr(dtype, "numpy_dtype", dtype)).max:
            return times
        return times.astype(dtype) if dtype.kind in "iufmM" else times

    def convert_to_narwhals(self, times: Any, name: str, library: Any) -> Any:
        """Return parsed times as a narwhals Series of the caller's dtype, if that can hold them."""
        if self.text_format:
            return nw.new_series(name, times.strftime(self.text_format).tolist(), backend=library)
        if times.dtype.kind not in "mM":
            values = times.to_numpy()
            sample = nw.new_series(name, [0], self.dtype, backend=library).to_numpy()
            converted = values.astype(sample.dtype)
            is_exact = (converted == values).all()
            return nw.new_series(name, converted if is_exact else values, backend=library)
        times = times.as_unit("us") if times.unit == "s" else times
        zone = getattr(times, "tz", None)
        naive = times if zone is None else times.tz_convert(None)
        column = nw.new_series(name, naive.to_numpy(), backend=library)
        if zone is not None:
            zone_name = getattr(self.dtype, "time_zone", None) or "UTC"
            column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone_name)
        return column.cast(self.dtype) if self.dtype.is_temporal() else column


class LongLayout(NamedTuple):
    """The keys of the series in a long frame, and the names and dtypes of its keys and times."""

    columns: KeyColumns  # the names of the columns, or of the index levels
    library: Any
    keys: Any  # a pandas MultiIndex with one row for each series; None without a key
    key_table: Data  # the same rows in the caller's columns; None for index levels
    time_format: TimeFormat

    @property
    def is_index(self) -> bool:
        """Whether the keys and times are levels of a MultiIndex, and not columns."""
        return self.key_table is None

    def get_key(self, position: int) -> Any:
        """Return the key of a series: a scalar for one key column, and otherwise a tuple."""
        key: Any = () if self.keys is None else self.keys[position : position + 1].tolist()[0]
        return key[0] if len(key) == 1 else key

    def get_key_texts(self, position: int) -> list[str]:
        """Return the parts of the key of a series as strings, which can be saved."""
        return [] if self.keys is None else [str(part) for part in self.keys[position]]

    def describe_series(self, position: int) -> str:
        """Name a series in a message."""
        return "the series" if self.keys is None else f"the series {self.get_key(position)!r}"

    def find_series(self, key: Any) -> int | None:
        """Return the position of the series with this key, or None."""
        parts = key if isinstance(key, tuple) else (key,)
        if self.keys is None or len(parts) != self.keys.nlevels:
            return None
        position = int(self.keys.get_indexer([parts])[0])
        return position if position >= 0 else None

    def select_series(self, position: int) -> "LongLayout":
        """Return the layout of one series, which references no other key."""
        rows = np.array([position])
        return self._replace(
            keys=None if self.keys is None else self.keys[rows].remove_unused_levels(),
            key_table=None if self.is_index else take_rows(self.key_table, rows),
        )

    def build_key_columns(self, series_ids: Ints) -> dict[Any, Any]:
        """Return each key as a column of a frame, with one row for each of ``series_ids``."""
        names = self.columns.id_columns
        if self.is_index:
            return {
                f"level_{level}" if name is None else name: self.keys.get_level_values(level)[
                    series_ids
                ]
                for level, name in enumerate(names)
            }
        if self.library == "pandas":
            rows = self.key_table[list(names)].iloc[series_ids].reset_index(drop=True)
            return {name: rows[name] for name in names}
        return {name: to_narwhals(self.key_table)[name][series_ids] for name in names}

    def build_time_column(self, times: Any, time_codes: Ints) -> Any:
        """Return ``times[time_codes]`` as a column of a frame, in the caller's dtype."""
        if self.library == "pandas":
            return self.time_format.convert_to_pandas(times)[time_codes]
        name = self.columns.time_column
        return self.time_format.convert_to_narwhals(times, name, self.library)[time_codes]

    def assign_labels(self, table: Data, series_ids: Ints, times: Any, time_codes: Ints) -> Data:
        """Label row i of a table with the key of ``series_ids[i]`` and ``times[time_codes[i]]``.

        Key and time columns that the table has keep their positions. Otherwise they come first.
        """
        import pandas as pd

        if self.is_index:
            codes, level = self.time_format.convert_to_pandas(times).factorize(sort=True)
            index = pd.MultiIndex(
                levels=[*self.keys.levels, level],
                codes=[*(part[series_ids] for part in self.keys.codes), codes[time_codes]],
                names=[*self.columns.id_columns, self.columns.time_column],
                verify_integrity=False,
            )
            return table.set_axis(index)
        columns = self.build_key_columns(series_ids)
        columns[self.columns.time_column] = self.build_time_column(times, time_codes)
        table = to_two_dimensions(table)
        if is_pandas(table):
            table = table.reset_index(drop=True)
            order = [*(name for name in columns if name not in table.columns), *table.columns]
            return table.assign(**columns)[order]
        frame = to_narwhals(table)
        order = [*(name for name in columns if name not in frame.columns), *frame.columns]
        return frame.with_columns(**columns).select(order).to_native()

    def convert_format(self, container: ContainerFormat) -> ContainerFormat:
        """Return the format of a table of values that is to get these keys and times."""
        if self.is_index:
            return container._replace(library="pandas")
        names = container.column_names
        if container.is_flat and (names is None or names[0] in (None, "", *self.columns.names)):
            names = ["y"]
        return ContainerFormat(self.library, False, names)


def prepend_key_columns(table: Data, source: Data, names: list[Any]) -> Data:
    """Return the columns ``names`` of ``source``, followed by a frame with the same rows."""
    if is_pandas(source):
        import pandas as pd

        parts = [part.reset_index(drop=True) for part in (source[names], table)]
        return pd.concat(parts, axis=1).set_axis(source.index)
    frames = [to_narwhals(source).select(names), to_narwhals(table)]
    return nw.concat(frames, how="horizontal").to_native()
