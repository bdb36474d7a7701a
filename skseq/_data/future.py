"""The rows after a history: the exogenous values of a forecast, and new observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._parameters import MAX_VALUES, STEPS, check_parameter
from .._typing import Data, Floats, Ints
from .containers import (
    ContainerFormat,
    describe_column,
    find_columns,
    get_column,
    get_format,
    get_labels,
    is_pandas,
    replace_columns,
    take_columns,
    take_rows,
    to_two_dimensions,
)
from .conversion import MISSING_TEXTS, check_finite, to_dense_table, to_float_array
from .dataset import Table
from .index import SeriesEnd, SeriesIndex

# The first n_steps rows of exog may span this multiple of n_steps + max_gap grid rows. Beyond that,
# the skipped timestamps indicate a coarser frequency, and not closures.
MAX_CLOSURE_SPAN_RATIO = 2


class Future(NamedTuple):
    """The rows that a forecast runs over, and the exogenous values given for them."""

    row_count: int
    exog: Data = None  # a table of the exogenous columns
    exog_rows: Ints | None = None  # the row of the forecast that each row of exog belongs to
    output_rows: Ints | slice = slice(None)  # the rows that are returned
    labels: Any = None  # of the output rows, where exog decides them

    def build_output(
        self, values: Floats, container: ContainerFormat, end: SeriesEnd, X_end: SeriesEnd
    ) -> Data:
        """Return (row_count, outputs) values as a table that continues the labels at ``end``."""
        labels = self.labels
        if labels is None or not end.has_same_label(X_end):
            labels = end.get_future_labels(self.row_count)
            labels = labels if labels is None else labels[self.output_rows]
        return container.build_table(values[self.output_rows], labels)

    def to_float_rows(self, columns: Ints, column_count: int, names: Any) -> Floats:
        """Return (row_count, column_count) floats with the exogenous ``columns`` filled in."""
        rows = np.full((self.row_count, column_count), np.nan)
        if self.exog_rows is not None:
            rows[self.exog_rows[:, None], columns] = to_float_array(self.exog, "exog")
            check_finite(rows, names, "exog")
        return rows


def check_horizon(n_steps: int, values_per_step: int) -> None:
    """Raise if ``n_steps`` is not a count, or if the result would be too large."""
    check_parameter("n_steps", n_steps, STEPS)
    if (value_count := int(n_steps) * values_per_step) > MAX_VALUES:
        raise ValueError(
            f"n_steps={n_steps} needs {value_count:,} values; the limit is {MAX_VALUES:,}."
        )


def _align_by_time(exog: Data, times: Any, end: SeriesEnd, n_steps: int) -> Future:
    """Select the rows after the history.

    If the history has closures (such as holidays), or ``exog`` has exactly ``n_steps`` later rows,
    the forecast is for those timestamps. Otherwise a missing timestamp is a missing value.
    """
    rows = end.locate_rows(times, "exog")
    first = int(np.count_nonzero(rows < 0))
    rows = rows[first:]
    if len(rows) and rows[0] > end.max_gap:
        raise ValueError(
            f"exog must start at {end.get_future_labels(1)[0]}; it starts late, at {times[first]}."
        )
    if len(rows) == 0 or rows[-1] < n_steps - 1:
        raise ValueError(
            f"exog is too short: it ends at {times[-1]}, and must reach "
            f"{end.get_future_labels(n_steps)[-1]}."
        )
    is_closure = len(rows) == n_steps or (end.max_gap and len(rows) > n_steps)
    if is_closure and rows[n_steps - 1] < MAX_CLOSURE_SPAN_RATIO * (n_steps + end.max_gap):
        rows = rows[:n_steps]
    else:
        rows = rows[rows < n_steps]
    if len(rows) == 0:
        raise ValueError(f"exog has no row among the next {n_steps}; it starts at {times[first]}.")
    given = slice(first, first + len(rows))
    if len(rows) < n_steps:
        return Future(n_steps, take_rows(exog, given), rows)
    is_approximate = end.frequency is not None and end.frequency.unit in ("jittered", "month")
    if rows[-1] == n_steps - 1 and not is_approximate:
        return Future(n_steps, take_rows(exog, given), rows)
    labels = times[given].rename(end.label.name)
    if getattr(labels, "tz", None):
        labels = labels.tz_convert(end.label.tz)
    return Future(int(rows[-1]) + 1, take_rows(exog, given), rows, rows, labels)


def _align_by_integer(exog: Data, end: SeriesEnd, n_steps: int, past: Data) -> Future | None:
    """Select the rows whose labels continue the history's; None if ``exog`` restarts at 0."""
    labels = exog.index
    is_renumbered = np.array_equal(labels, np.arange(len(labels)))
    expected = end.get_future_labels(n_steps)
    if is_renumbered and (len(labels) == n_steps or len(labels) < expected[0] - expected.step + 1):
        return None
    is_later = labels >= expected[0]
    is_irregular = end.max_gap > 0 and not end.is_time
    if not is_later.any() or not (end.max_gap or expected[0] in labels):
        raise ValueError(
            f"exog must have the index labels {expected[0]} to {expected[-1]}, which follow the "
            f"history; it has {labels[0]} to {labels[-1]}. To match its rows by position, pass "
            "exog.to_numpy(), or its first n_steps rows with reset_index(drop=True)."
        )
    if is_renumbered and past is not None and past.index.is_unique:
        common_labels = past.index.intersection(labels)
        cells = [
            table.loc[common_labels].astype(object).to_numpy(na_value=None)
            for table in (past, exog)
        ]
        if (cells[0] != cells[1]).any():
            raise ValueError(
                "The index of exog starts at 0 and overlaps that of the history, but their values "
                f"differ there, so it is ambiguous whether the forecast starts at row 0 or row "
                f"{expected[0]} of exog. Pass only its {n_steps} future rows."
            )
    if is_irregular and is_later.sum() >= n_steps:  # row numbers with gaps, as after dropna
        exog = take_rows(exog, np.flatnonzero(is_later)[:n_steps])
        return Future(n_steps, exog, np.arange(n_steps), labels=exog.index)
    return _align_by_time(exog, labels.astype(np.int64), end, n_steps)


def _are_text_names(names: Sequence[Any]) -> bool:
    return all(isinstance(name, str) and name for name in names)


def _check_has_values(exog: Data, names: Sequence[Any] | None, columns: Ints) -> None:
    for position, column in enumerate(columns.tolist()):
        cells = get_column(exog, position)
        if all(str(cell) in MISSING_TEXTS for cell in cells):
            raise ValueError(
                f"exog has no value in {describe_column(names, column)} for the forecast: it is "
                "all NaN. Check that exog was joined on the right timestamps."
            )


def build_unexpected_exog_error() -> ValueError:
    """Explain that a model has no use for ``exog``."""
    return ValueError(
        "exog was given, but the model has no exogenous columns: it predicts them all. "
        "Fit it with replayed= set to the columns to predict."
    )


def read_exog(
    exog: Data,
    end: SeriesEnd,
    names: Sequence[Any] | None,
    columns: Ints,
    n_steps: int,
    history: Table | None = None,
) -> Future:
    """Select the exogenous ``columns`` of X, by ``names``, for the rows after a history."""
    if len(columns) == 0:
        if exog is not None:
            raise build_unexpected_exog_error()
        return Future(n_steps)
    if exog is None:
        raise ValueError(
            f"exog must hold the next {n_steps} rows of the exogenous "
            f"{', '.join(describe_column(names, column) for column in columns.tolist())}."
        )
    exog = to_dense_table(exog, "exog")
    exog_names = get_format(exog).column_names
    exog = to_two_dimensions(exog)
    if names is not None and exog_names is not None and _are_text_names([*names, *exog_names]):
        exog = take_columns(exog, find_columns(exog_names, [names[j] for j in columns], "exog"))
    elif exog.shape[1] != len(columns):
        raise ValueError(f"exog must have {len(columns)} column(s); its shape is {exog.shape}.")
    future = None
    labels = get_labels(exog)
    if labels is not None and len(labels) and end.label is not None:
        is_integer = labels.dtype.kind in "iu"
        past_labels = history.index.labels if history else end.label
        if not end.is_time and not is_integer:
            # Other labels: if they include the history's last, the future rows follow it.
            if labels.is_unique and labels.dtype == past_labels.dtype and past_labels[-1] in labels:
                exog = take_rows(exog, slice(labels.get_loc(past_labels[-1]) + 1, None))
        elif end.label.dtype.kind in "iu":
            if (
                is_integer
                and past_labels.dtype.kind in "iu"
                and past_labels.is_monotonic_increasing
            ):
                past = history and take_columns(to_two_dimensions(history.data), columns)
                future = _align_by_integer(exog, end, n_steps, past)
        elif not is_integer and (times := end.parse_timestamps(labels, "exog")) is not None:
            future = _align_by_time(exog, times, end, n_steps)
    if future is None:
        if len(exog) < n_steps:
            raise ValueError(f"exog is too short: it has {len(exog)} rows, and n_steps={n_steps}.")
        future = Future(n_steps, take_rows(exog, slice(n_steps)), np.arange(n_steps))
    _check_has_values(future.exog, names, columns)
    return future


def _concatenate_pandas(past: Any, future: Any, label: str) -> Any:
    """Append a column of exog to that of a pandas history, in the history's dtype if possible."""
    import pandas as pd

    future = pd.Series(future.to_list() if isinstance(future, nw.Series) else future)
    if isinstance(past.dtype, pd.CategoricalDtype):
        if len(unknown := future[future.notna() & ~future.isin(past.categories)]):
            raise ValueError(
                f"exog holds {unknown.iloc[0]!r} in {label}, row {unknown.index[0]}, which is not "
                f"among the categories of the history: {past.categories.tolist()}."
            )
        future = future.astype(object).astype(past.dtype)
    elif past.dtype.kind == "M":
        future = pd.to_datetime(future)
        if (future.dt.tz is None) != (getattr(past, "tz", None) is None):
            raise ValueError(f"The {label} is {future.dtype} in exog, but {past.dtype} in X.")
        future = future if future.dt.tz is None else future.dt.tz_convert(past.tz)
    past = pd.Series(past)
    if future.dtype != past.dtype and not future.hasnans:
        try:
            converted = future.astype(past.dtype)
        except (TypeError, ValueError):
            converted = future
        if (converted.astype(object) == future.astype(object)).all():
            future = converted
    return pd.concat([past, future]).array


def _concatenate_narwhals(past: Any, future: Any) -> Any:
    """Append a column of exog to a narwhals Series, in the history's dtype if possible."""
    backend = past.implementation
    if not isinstance(future, nw.Series) or future.implementation != backend:
        cells = future.to_list() if isinstance(future, nw.Series) else future.tolist()
        cells = [None if str(cell) in MISSING_TEXTS else cell for cell in cells]
        future = nw.new_series(past.name, cells, backend=backend)
    if future.dtype.is_float() and not past.dtype.is_float() and (future % 1 != 0).any():
        past = past.cast(nw.Float64)
    parts = [series.alias(past.name).cast(past.dtype).to_frame() for series in (past, future)]
    return nw.concat(parts)[past.name]


def append_future(history: Table, future: Future, columns: Ints) -> Table:
    """Return a history followed by the rows of a forecast, with its dtypes and time zones.

    ``future.exog`` fills the exogenous ``columns``. The others repeat their last row.
    """
    index = history.index
    given_count = index.given_count
    rows = np.arange(future.row_count)
    source_rows = np.minimum(np.arange(given_count + future.row_count), given_count - 1)
    past = to_two_dimensions(history.data)
    data = take_rows(past, source_rows)
    if future.exog_rows is not None:  # a missing timestamp repeats the row before it
        exog_positions = np.searchsorted(future.exog_rows, rows, side="right")
        source_rows[given_count:] += exog_positions
        contents = []
        for position, column in enumerate(columns.tolist()):
            earlier = get_column(past, column)
            later = get_column(future.exog, position)
            if is_pandas(past):
                label = describe_column(history.container.column_names, column)
                joined = _concatenate_pandas(earlier, later, label)
            elif isinstance(earlier, nw.Series):
                joined = _concatenate_narwhals(earlier, later)
            elif earlier.dtype.kind in "fiub":
                later = to_float_array(take_columns(future.exog, [position]), "exog")[:, 0]
                joined = np.concatenate([earlier, later])
            else:
                joined = np.concatenate([earlier, np.asarray(later)], dtype=object)
            contents.append(joined[source_rows])
        data = replace_columns(data, columns, contents)
    labels = None
    if index.labels is not None:
        past_labels = index.labels if index.times is None else index.times
        labels = past_labels.append(index.get_end().get_future_labels(future.row_count))
        data = index.assign_labels(data, labels)
    grid_rows = index.grid_rows
    if grid_rows is not None:
        grid_rows = np.append(grid_rows, index.row_count + rows)
    times = None if index.times is None else labels
    extended = SeriesIndex(
        len(source_rows), labels, times, index.frequency, grid_rows, index.layout
    )
    return Table(data, history.container, extended, history.name)
