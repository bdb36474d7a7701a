"""The future rows of every series in a ``Dataset``, whatever its container."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._arrays import convert_lengths_to_offsets
from .._typing import Data, Floats, Ints
from .dataset import Dataset
from .future import Future, read_exog
from .index import SeriesEnd
from .panel_dataset import PanelDataset
from .panel_future import PanelFuture


class Horizon(Protocol):
    """The rows that the forecasts of all series run over, concatenated."""

    @property
    def offsets(self) -> Ints:
        """The offsets of the series in the future rows."""

    def select_series(self, position: int) -> tuple[Future, Ints]:
        """Return the future rows of one series, and the columns of X that its exog holds."""

    def to_float_rows(self, column_count: int, names: Any) -> Floats:
        """Return the (future rows, column_count) values, with NaN where exog has none."""

    def build_output(self, values: Floats, replayed: Ints, levels: tuple[float, ...] = ()) -> Data:
        """Return (future rows, outputs) forecasts in the caller's format.

        With quantile ``levels``, the values have a last axis for those.
        """

    def select_paths(self, samples: Floats, replayed: Ints) -> Floats | list[Floats]:
        """Return (count, future rows, outputs) samples, each path in the shape of the forecast."""


class ListHorizon(NamedTuple):
    """The ``Horizon`` of one series, or of a list."""

    dataset: Dataset
    futures: list[Future]
    columns: list[Ints]  # for each series, the columns of X that its exog holds
    ends: list[SeriesEnd]

    @classmethod
    def from_exog(
        cls,
        dataset: Dataset,
        exogs: list[Data],
        names: Sequence[Any] | None,
        columns: list[Ints],
        n_steps: int,
    ) -> "ListHorizon":
        """Read the exog of each series, which holds its ``columns`` of X."""
        ends = [series.X.index.get_end() for series in dataset.series]
        futures = [
            read_exog(exog, end, names, exogenous, n_steps, series.X)
            for series, exog, exogenous, end in zip(
                dataset.series, exogs, columns, ends, strict=True
            )
        ]
        return cls(dataset, futures, columns, ends)

    @property
    def offsets(self) -> Ints:
        """The offsets of the series in the future rows."""
        return convert_lengths_to_offsets(np.array([future.row_count for future in self.futures]))

    def select_series(self, position: int) -> tuple[Future, Ints]:
        """Return the future rows of one series, and the columns of X that its exog holds."""
        return self.futures[position], self.columns[position]

    def to_float_rows(self, column_count: int, names: Any) -> Floats:
        """Return the (future rows, column_count) values, with NaN where exog has none."""
        pairs = zip(self.futures, self.columns, strict=True)
        return np.concatenate(
            [future.to_float_rows(columns, column_count, names) for future, columns in pairs]
        )

    def build_output(self, values: Floats, replayed: Ints, levels: tuple[float, ...] = ()) -> Data:
        """Return (future rows, outputs) forecasts in the caller's format."""
        results = []
        start = 0
        future_labels: dict[tuple[Any, ...], Any] = {}  # series often end at the same time
        for series, future, end in zip(self.dataset.series, self.futures, self.ends, strict=True):
            container, index = series.describe_output(replayed)
            output_end = end if index is series.X.index else index.get_end()
            if output_end is end and end.label is not None and future.labels is None:
                key = (end.label[0], end.label.dtype, end.label.name, *end[1:], future.row_count)
                if key not in future_labels:
                    future_labels[key] = end.get_future_labels(future.row_count)
                future = future._replace(labels=future_labels[key][future.output_rows])
            rows = values[start : start + future.row_count]
            container = container._replace(quantile_levels=levels)
            results.append(future.build_output(rows, container, output_end, end))
            start += future.row_count
        return self.dataset.join_results(results)

    def select_paths(self, samples: Floats, replayed: Ints) -> Floats | list[Floats]:
        """Return (count, future rows, outputs) samples, each path in the shape of the forecast."""
        dataset = self.dataset
        results = []
        parts = np.split(samples, self.offsets[1:-1], axis=1)
        for series, future, part in zip(dataset.series, self.futures, parts, strict=True):
            is_flat = series.describe_output(replayed)[0].is_flat
            results.append(part[:, future.output_rows, 0 if is_flat else slice(None)])
        paths = dataset.join_results(results)
        is_stacked = dataset.is_collection and isinstance(paths, np.ndarray)
        return paths.swapaxes(0, 1) if is_stacked else paths


class PanelHorizon(NamedTuple):
    """The ``Horizon`` of a long frame."""

    dataset: PanelDataset
    future: PanelFuture

    @property
    def offsets(self) -> Ints:
        """The offsets of the series in the future rows."""
        return self.future.offsets

    def select_series(self, position: int) -> tuple[Future, Ints]:
        """Return the future rows of one series, and the columns of X that its exog holds."""
        return self.future.select_series(position), self.future.columns

    def to_float_rows(self, column_count: int, names: Any) -> Floats:
        """Return the (future rows, column_count) values, with NaN where exog has none."""
        return self.future.to_float_rows(column_count, names)

    def build_output(self, values: Floats, replayed: Ints, levels: tuple[float, ...] = ()) -> Data:
        """Return (future rows, outputs) forecasts as a long frame."""
        container, _ = self.dataset.series[0].describe_output(replayed)
        container = container._replace(quantile_levels=levels)
        return self.future.build_output(values, container, self.dataset.target_panel)

    def select_paths(self, samples: Floats, replayed: Ints) -> Floats:
        """Return (count, future rows, outputs) samples, each path in the shape of the forecast."""
        is_flat = self.dataset.series[0].describe_output(replayed)[0].is_flat
        return samples[:, self.future.output_rows, 0 if is_flat else slice(None)]
