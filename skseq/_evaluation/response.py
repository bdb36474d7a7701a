"""The mean impulse response of a fitted estimator, by finite differences in raw units."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np

from .._data.containers import count_columns, get_column, to_two_dimensions
from .._data.conversion import MISSING_TEXTS, find_numeric_columns
from .._data.dataset import Dataset, Table
from .._data.future import check_horizon
from .._data.outliers import find_panel_outliers
from .._data.panel_dataset import PanelDataset
from .._parameters import STEPS, check_parameter
from .._pipeline.unwrapping import unwrap_estimator
from .._regressors.base import get_causal_model
from .._typing import Data, Floats, Ints
from .response_simulation import Replacement, ResponseSimulator

_DIRECT_ORIGIN_COUNT = 256  # for each input, if the model continues from its states
_REFERENCE_ORIGIN_COUNT = 16  # for each input, if every origin needs a pass over the series
_MAX_SERIES_COUNT = 32  # for each input
_MAX_CATEGORY_COUNT = 24  # a text column with more is taken for an identifier or a date
_RELATIVE_STEP = 0.5  # the finite-difference step, over the mean absolute change between rows


class Response(NamedTuple):
    """The response of each output to each input."""

    values: Floats  # (n_steps, outputs, inputs)
    input_names: list[str]
    output_names: list[str]


class _Input(NamedTuple):
    """A numeric column, or one category of a non-numeric column."""

    name: str
    column: int
    # On the concatenated grids; NaN in the rows that are not used. For a category, 1 marks that
    # category, and 0 the reference category.
    values: Floats


def _name_columns(names: list[Any] | None, count: int, prefix: str) -> list[str]:
    return [
        f"{prefix}{index}" if name is None else str(name)
        for index, name in enumerate(names or [None] * count)
    ]


def _read_cells(table: Table, column: int) -> list[Any]:
    cells = get_column(to_two_dimensions(table.data), column)
    return cells.to_list() if hasattr(cells, "to_list") else cells.tolist()


def _iterate_categories(dataset: Dataset, column: int, name: str) -> Iterator[_Input]:
    """Yield each category of a non-numeric column but the most frequent, which is the reference."""
    grids: list[Any]
    if isinstance(dataset, PanelDataset):
        tables = [dataset.tables.X]
        grids = [dataset.panel]
    else:
        tables = [series.X for series in dataset.series]
        grids = [table.index for table in tables]
    parts = [_read_cells(table, column) for table in tables]
    if any(isinstance(cell, date | timedelta) for cell in parts[0]):
        return
    labels = [np.array([str(cell) for cell in cells]) for cells in parts]
    counts = Counter(np.concatenate(labels).tolist())
    categories = [label for label, _ in counts.most_common() if label not in MISSING_TEXTS]
    if len(categories) > _MAX_CATEGORY_COUNT:
        return
    for category in sorted(categories[1:]):
        indicators = [
            np.select([part == category, part == categories[0]], [1.0, 0.0], np.nan)
            for part in labels
        ]
        values = [
            grid.expand_to_grid(part[:, None]) for grid, part in zip(grids, indicators, strict=True)
        ]
        yield _Input(f"{name}={category}", column, np.concatenate(values)[:, 0])


def _iterate_inputs(dataset: Dataset, simulator: ResponseSimulator) -> Iterator[_Input]:
    """Yield the inputs in the order of the columns of X, without keys and times."""
    steps = simulator.steps
    table = dataset.tables.X if isinstance(dataset, PanelDataset) else dataset.series[0].X
    numeric_columns = find_numeric_columns(to_two_dimensions(table.data))
    dependencies = steps.declaration.dependencies
    for column, name in enumerate(_name_columns(dataset.column_names, len(dependencies), "x")):
        if column in steps.key_positions:
            continue
        if column in numeric_columns:
            values = dataset.read_columns(np.array([column]))[:, 0].copy()
            if not np.isnan(values).all():
                outliers = find_panel_outliers(values, dataset.offsets, lambda _: False)
                values[np.isin(values, outliers)] = np.nan
            yield _Input(name, column, values)
        elif dependencies[column].any():
            yield from _iterate_categories(dataset, column, name)


def _sample_origins(
    values: Floats, offsets: Ints, n_steps: int, count: int
) -> Iterator[tuple[int, Ints]]:
    """Yield the position of each sampled series in which ``values`` vary, with its grid rows.

    The first half of the possible rows is a warm-up. A row before a missing value is not used,
    since its replaced value would be forward filled.
    """
    rng = np.random.default_rng(0)  # evenly spaced origins could all have one seasonal phase
    lengths = np.diff(offsets)
    varies = np.fmin.reduceat(values, offsets[:-1]) < np.fmax.reduceat(values, offsets[:-1])
    positions = rng.permutation(np.flatnonzero(varies & (lengths > n_steps)))
    positions = positions[: min(count, _MAX_SERIES_COUNT)]
    for position in positions.tolist():
        is_observed = ~np.isnan(values[offsets[position] : offsets[position + 1]])
        is_usable = is_observed & np.append(is_observed[1:], True)
        rows = 1 + np.flatnonzero(is_usable[1 : lengths[position] - n_steps + 1])
        if len(rows := rows[len(rows) // 2 :]):
            yield position, np.sort(rng.permutation(rows)[: count // len(positions)])


def _find_source_rows(values: Floats, origins: Ints) -> tuple[Ints, Ints]:
    """Return the rows of a lower and of a higher value than that of each origin.

    They are the nearest observed values that are a step away, or else the extremes. So they are
    valid for any encoder or log transform, and a binary column changes between its two values.
    """
    rows = np.flatnonzero(~np.isnan(values))
    step = _RELATIVE_STEP * np.abs(np.diff(values[rows])).mean()
    rows = rows[np.argsort(values[rows], kind="stable")]
    low = np.searchsorted(values[rows], values[origins] - step, "left") - 1
    high = np.searchsorted(values[rows], values[origins] + step, "right")
    return rows[np.maximum(low, 0)], rows[np.minimum(high, len(rows) - 1)]


def _compute_mean_slopes(
    simulator: ResponseSimulator, item: _Input, offsets: Ints, n_steps: int
) -> Floats | None:
    """Return the (n_steps, outputs) response to one input, or None if it has no origin."""
    count = _DIRECT_ORIGIN_COUNT if simulator.is_direct else _REFERENCE_ORIGIN_COUNT
    parts = []
    for position, origins in _sample_origins(item.values, offsets, n_steps, count):
        values = item.values[offsets[position] : offsets[position + 1]]
        low, high = _find_source_rows(values, origins)
        low_outputs, high_outputs = (
            simulator.simulate_outputs(Replacement(position, item.column, origins, rows), n_steps)
            for rows in (low, high)
        )
        parts.append((high_outputs - low_outputs) / (values[high] - values[low])[:, None, None])
    if not parts:
        return None
    return np.ma.filled(np.ma.masked_invalid(np.concatenate(parts)).mean(axis=0), np.nan)


def compute_response(estimator: Any, X: Data, y: Data, n_steps: int) -> Response:
    """Return the mean change in each output at each lag, for a unit change in each input.

    Parameters
    ----------
    estimator : fitted regressor, Pipeline, TransformedTargetRegressor or search
        The estimator.
    X, y : array-like, frame, or a list of those
        The sequences to average over. y is None after a fit without one.
    n_steps : int
        The number of lags, from 0.

    Returns
    -------
    Response
        The values, with NaN for an input that is constant in each series, and their labels.
    """
    check_parameter("n_steps", n_steps, STEPS)
    unwrapped = unwrap_estimator(estimator)
    dataset = unwrapped.read_dataset(X, y)
    if (max_length := int(np.diff(dataset.offsets).max())) <= n_steps:
        raise ValueError(
            f"n_steps={n_steps} requires a series of at least {n_steps + 1} rows, but the longest "
            f"in X has {max_length}."
        )
    check_horizon(n_steps, _DIRECT_ORIGIN_COUNT * count_columns(dataset.series[0].X.data))
    simulator = ResponseSimulator(unwrapped, dataset)
    input_names = []
    slopes = []
    for item in _iterate_inputs(dataset, simulator):
        input_names.append(item.name)
        slopes.append(_compute_mean_slopes(simulator, item, dataset.offsets, n_steps))
    shape = next((part.shape for part in slopes if part is not None), None)
    if shape is None:
        raise ValueError(
            f"No column of X varies in a series that has n_steps={n_steps} rows after an observed "
            "one, so there is no change to measure a response to."
        )
    series = dataset.series[0]
    if series.y is not None:
        output_names = series.y.container.column_names
    elif simulator.is_supervised:
        output_names = get_causal_model(unwrapped.regressor).columns.target_names
    else:
        column_names = _name_columns(dataset.column_names, count_columns(series.X.data), "x")
        output_names = [column_names[column] for column in simulator.replayed]
    values = np.stack([np.full(shape, np.nan) if part is None else part for part in slopes], -1)
    return Response(values, input_names, _name_columns(output_names, shape[1], "y"))
