"""The steps of a Pipeline, applied to one series."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from .._arrays import find_differences
from .._data.containers import (
    copy_table,
    count_columns,
    find_columns,
    get_format,
    get_labels,
    is_pandas,
    replace_columns,
    take_columns,
    take_rows,
    to_one_dimension,
    to_two_dimensions,
)
from .._data.conversion import find_numeric_columns, to_float_array, widen_floats
from .._data.dataset import Table
from .._data.index import SeriesIndex
from .._data.local_time import read_label_times
from .._data.long_rows import find_key_positions
from .._fitted import get_key_columns
from .._model.columns import ColumnRoles
from .._typing import Data, Flags, Floats, Ints
from .declarations import (
    Declaration,
    apply_step,
    compose_declarations,
    declare_step,
    describe_step,
    is_row_wise_estimator,
)
from .unwrapping import UnwrappedEstimator, find_key_columns


class StepError(ValueError):
    """The steps cannot give a forecast, whatever values are tried."""


class _PredictionStep(NamedTuple):
    """A regressor that is not known to be row-wise, as the last step."""

    regressor: Any

    def transform(self, table: Data) -> Data:
        return self.regressor.predict(table)


class _ColumnOrder(NamedTuple):
    """Puts the features in the order that the regressor was fitted with."""

    positions: list[int]

    def transform(self, table: Data) -> Data:
        return take_columns(table, self.positions)

    def restore_columns(self, values: Floats, column_count: int) -> Floats:
        inputs = np.full((len(values), column_count), np.nan)
        inputs[:, self.positions] = values
        return inputs


def read_columns(table: Data, columns: Ints | None = None) -> Floats:
    """Return some columns of a step's input or output, or all, as floats."""
    if columns is not None and len(columns) < count_columns(table):
        table = take_columns(to_two_dimensions(table), columns)
    return to_float_array(table, "the transformed X")


def drop_index(table: Data) -> Data:
    """Return a table whose rows are consecutive, whatever their labels were."""
    return table.reset_index(drop=True) if is_pandas(table) else table


def expand_table(table: Data, index: SeriesIndex, blank_columns: Ints) -> Data:
    """Insert each missing timestamp as a copy of the row before, with NaN in some columns."""
    if index.grid_rows is None:
        return table
    source_rows = np.searchsorted(index.grid_rows, np.arange(index.row_count), "right") - 1
    expanded = index.assign_labels(take_rows(table, source_rows), index.get_grid_labels())
    if len(blank_columns) == 0:
        return expanded
    values = index.expand_to_grid(read_columns(table, blank_columns))
    return replace_columns(expanded, blank_columns, values.T)


class Steps:
    """Fitted transformers, with their intermediate results on one series.

    Parameters
    ----------
    transformers : list
        The transformers, in order.
    stages : list of tables
        ``stages[i]`` is the input of ``transformers[i]``, and ``stages[-1]`` is the final output.
    """

    def __init__(self, transformers: list[Any], stages: list[Data]) -> None:
        self.transformers = transformers
        self.stages = stages
        self.key_positions: Ints = np.empty(0, np.int64)  # the key and time columns of the input

    @classmethod
    def from_table(cls, transformers: list[Any], table: Data) -> "Steps":
        """Run the transformers. Each gets a copy of its input, in case it works in place."""
        stages = [table]
        for step in transformers:
            stages.append(apply_step(step, copy_table(stages[-1])))
        return cls(transformers, stages)

    @classmethod
    def from_estimator(cls, estimator: UnwrappedEstimator, X: Table) -> "Steps":
        """Run the transformers on X, and also the regressor unless it is skseq's or row-wise."""
        transformers = list(estimator.transformers)
        regressor = estimator.regressor
        if not (estimator.is_native or is_row_wise_estimator(regressor)):
            transformers.append(_PredictionStep(regressor))
        if not transformers:
            return cls([], [X.data if estimator.is_native else to_two_dimensions(X.data)])
        table = widen_floats(to_two_dimensions(X.data))
        first_step = transformers[0]
        is_sklearn_step = type(first_step).__module__.startswith("sklearn")
        accepts_flat = isinstance(first_step, FunctionTransformer) or not is_sklearn_step
        if X.container.is_flat and accepts_flat and not hasattr(first_step, "feature_names_in_"):
            table = to_one_dimension(table, (X.container.column_names or [None])[0])
        steps = cls.from_table(transformers, table)
        steps.key_positions = find_key_positions(
            table, find_key_columns([*transformers, regressor])
        )
        if estimator.is_native:
            steps.align_features(regressor)
        return steps

    def align_features(self, regressor: Any) -> None:
        """Check the number of features, and add a step to reorder them or to drop key columns."""
        expected = list(getattr(regressor, "feature_names_in_", []))
        container = get_format(self.stages[-1])
        names = None if container.is_flat else container.column_names
        keys = find_key_positions(self.stages[-1], get_key_columns(regressor))
        positions = np.delete(np.arange(count_columns(self.stages[-1])), keys).tolist()
        if (feature_count := len(positions)) != regressor.n_features_in_:
            raise ValueError(
                f"The steps turn X into {feature_count} features, but {type(regressor).__name__} "
                f"is expecting {regressor.n_features_in_} features as input."
            )
        if expected and names:
            positions = find_columns(names, expected, "The transformed X")
        if positions != list(range(count_columns(self.stages[-1]))):
            step = _ColumnOrder(positions)
            self.transformers.append(step)
            self.stages.append(step.transform(self.stages[-1]))

    @cached_property
    def declarations(self) -> list[Declaration]:
        """The declaration of each transformer."""
        declarations = []
        for step, inputs, outputs in zip(
            self.transformers, self.stages, self.stages[1:], strict=False
        ):
            if isinstance(step, _ColumnOrder):
                dependencies = np.eye(count_columns(inputs), dtype=bool)[:, step.positions]
                is_affine = np.ones(len(step.positions), bool)
                inverse = partial(step.restore_columns, column_count=count_columns(inputs))
                declarations.append(Declaration(0, dependencies, is_affine, inverse))
            else:
                declarations.append(declare_step(step, inputs, count_columns(outputs)))
        return declarations

    @cached_property
    def declaration(self) -> Declaration:
        """The declaration of all the transformers composed."""
        return compose_declarations(self.declarations, count_columns(self.stages[0]))

    @cached_property
    def table(self) -> Data:
        """The input, in two dimensions."""
        return to_two_dimensions(self.stages[0])

    @cached_property
    def _numeric_features(self) -> Ints:
        return find_numeric_columns(to_two_dimensions(self.stages[-1]))

    @cached_property
    def features(self) -> Floats:
        """The numeric columns of the output."""
        return read_columns(self.stages[-1], self._numeric_features)

    @property
    def includes_regressor(self) -> bool:
        """Whether the output is already the prediction."""
        return any(isinstance(step, _PredictionStep) for step in self.transformers)

    def select_range(self, start: int, stop: int | None = None) -> "Steps":
        """Return a range of the steps."""
        stop = len(self.transformers) if stop is None else stop
        steps = Steps(self.transformers[start:stop], self.stages[start : stop + 1])
        steps.declarations = self.declarations[start:stop]
        return steps

    def _restore_shape(self, table: Data) -> Data:
        original = self.stages[0]
        return (
            to_one_dimension(table, getattr(original, "name", None))
            if len(original.shape) == 1
            else table
        )

    def run_on(self, table: Data) -> "Steps":
        """Return the same transformers on another two-dimensional table."""
        return Steps.from_table(self.transformers, self._restore_shape(table))

    def transform(self, table: Data, stop: int | None = None) -> Data:
        """Apply the first ``stop`` transformers, or all, to another two-dimensional table."""
        table = self._restore_shape(table if self.declaration.is_trusted else copy_table(table))
        for step in self.transformers[:stop]:
            table = apply_step(step, table)
        return table

    def compare_features(self, outputs: Data, rows: slice | Ints) -> Flags:
        """Mark the cells in which the first rows of some outputs differ from ``features[rows]``."""
        if count_columns(outputs) != count_columns(self.stages[-1]):
            raise StepError(
                f"The columns that the step {self.label} returns depend on later rows, as "
                "with get_dummies. Use a fitted encoder, or a categorical dtype."
            )
        expected = self.features[rows]
        actual = read_columns(outputs, self._numeric_features)[: len(expected)]
        return find_differences(expected, actual)

    @property
    def label(self) -> str:
        """The names of the steps that run the user's code, or else of all, for a message."""
        pairs = list(zip(self.transformers, self.declarations, strict=True))
        untrusted_steps = [step for step, declaration in pairs if not declaration.is_trusted]
        return " or ".join(map(describe_step, untrusted_steps or self.transformers))

    def has_time_index(self) -> bool:
        """Return whether the output has the labels of the input."""
        labels = get_labels(self.stages[-1])
        return labels is not None and labels.equals(get_labels(self.stages[0]))

    def build_look_ahead_error(self, row: int) -> StepError:
        """Return the error for an output at ``row`` that depends on later rows."""
        return StepError(
            f"The step {self.label} looks ahead: its output for row {row} depends on later "
            'rows, as with interpolate(), a centered window or decomposition="direct". It cannot '
            "be used to forecast."
        )


def read_step_times(steps: Steps, index: SeriesIndex, columns: ColumnRoles) -> Floats | None:
    """Return the ``times`` for ``build_rows``. A step may have set or converted the time index."""
    if columns.time_zones is None:
        return None
    labels = get_labels(steps.stages[-1])
    if labels is not None and labels.dtype.kind == "M" and not steps.has_time_index():
        times = np.asarray(read_label_times(labels, len(labels), columns))[:, None]
        return (times if len(times) == index.row_count else index.expand_to_grid(times))[:, 0]
    labels = None if index.times is None else index.get_grid_labels()
    return read_label_times(labels, index.row_count, columns)
