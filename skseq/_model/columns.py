"""How the columns of X and y become a model's inputs and targets.

A *row* is a row of X followed by a row of y, if the fit had a y, and then by the local time
in days since 1970, if the model reads the calendar.
"""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats, Ints


def compute_center_and_scale(rows: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each column, ignoring NaN and without overflow."""
    center, scale = np.empty((2, rows.shape[1]))
    for column, values in enumerate(rows.T):
        values = values[~np.isnan(values)]
        magnitude = np.abs(values).max() or 1.0
        values /= magnitude
        deviation = values.std()
        center[column] = magnitude * values.mean()
        scale[column] = magnitude * (deviation if deviation > 1e-15 else 1.0)
    return center, scale


def mask_values(rows: Floats, masked_values: Floats) -> Floats:
    """Replace by NaN each (column, value) pair of ``masked_values``. The input is not changed."""
    columns = masked_values[:, 0].astype(np.int64)
    values = masked_values[:, 1]
    if len(rows) == 0 or len(values) == 0:
        return rows
    is_in_range = (np.fmin.reduce(rows)[columns] <= values) & (
        values <= np.fmax.reduce(rows)[columns]
    )
    if is_in_range.any():
        rows = rows.copy()
        for column in np.unique(columns[is_in_range]):
            rows[np.isin(rows[:, column], values[columns == column]), column] = np.nan
    return rows


class ColumnMapping(NamedTuple):
    """The columns that hold each input and target, and how they are standardized."""

    center: Floats  # (columns,)
    scale: Floats  # (columns,)
    input_columns: Ints  # (inputs,): -1 for an input that is only the previous row's target
    feedback_output_indices: Ints  # (inputs,): the output that is fed back, or -1 if exogenous
    target_columns: Ints  # (outputs,)

    @classmethod
    def from_inputs_and_targets(
        cls, center: Floats, scale: Floats, feedback_output_indices: Ints
    ) -> "ColumnMapping":
        """Map rows that hold all the inputs and then all the targets."""
        inputs, targets = np.split(np.arange(len(center)), [len(feedback_output_indices)])
        return cls(center, scale, inputs, feedback_output_indices, targets)

    @property
    def value_columns(self) -> Ints:
        """The column that each input's values come from, in its row or the previous one."""
        previous_targets = self.target_columns[self.feedback_output_indices]
        return np.where(self.input_columns >= 0, self.input_columns, previous_targets)

    def append_time_column(self) -> "ColumnMapping":
        """Map rows that end with a time, which is not standardized."""
        return self._replace(center=np.append(self.center, 0.0), scale=np.append(self.scale, 1.0))

    def unstandardize_inputs(self, inputs: Floats) -> Floats:
        """Convert (rows, inputs) values to the units of X."""
        return inputs * self.scale[self.value_columns] + self.center[self.value_columns]


class ColumnRoles(NamedTuple):
    """The columns of a fitted regressor."""

    mapping: ColumnMapping
    feature_count: int
    target_names: list[Any] | None  # None unless y was a frame or a Series
    is_target_flat: bool
    masked_values: Floats  # (count, 2): a column of a row, and a value that means "missing" there
    time_zones: list[str] | None = None  # of the training data; None unless a row has a time

    @property
    def is_supervised(self) -> bool:
        """Whether the fit had a y."""
        return len(self.mapping.center) > self.feature_count

    @property
    def column_count(self) -> int:
        """The length of a row."""
        return len(self.mapping.center) + (self.time_zones is not None)

    @property
    def output_count(self) -> int:
        """The number of predicted columns."""
        return len(self.mapping.target_columns)

    @property
    def replayed(self) -> Ints:
        """The columns of X that are fed back."""
        return self.mapping.value_columns[self.mapping.feedback_output_indices >= 0]

    @property
    def replayed_outputs(self) -> Ints:
        """The output that each replayed column receives."""
        return self.mapping.feedback_output_indices[self.mapping.feedback_output_indices >= 0]

    @property
    def exogenous(self) -> Ints:
        """The other columns of X."""
        return np.delete(np.arange(self.feature_count), self.replayed)

    def build_rows(self, X: Floats, y: Floats | None = None, times: Floats | None = None) -> Floats:
        """Return the rows that a model reads, with outliers masked."""
        if self.is_supervised:
            X = np.hstack([X, np.full((len(X), self.output_count), np.nan) if y is None else y])
        if self.time_zones is not None:
            X = np.column_stack([X, np.full(len(X), np.nan) if times is None else times])
        return mask_values(X, self.masked_values)

    def standardize_targets(self, targets: Floats) -> Floats:
        """Convert (rows, outputs) values to the units of training."""
        center, scale, _, _, columns = self.mapping
        return (targets - center[columns]) / scale[columns]

    def select_standardized_targets(self, rows: Floats) -> Floats:
        """Return the (rows, outputs) targets of some rows, in the units of training."""
        return self.standardize_targets(rows[:, self.mapping.target_columns])

    def compute_input_conversion(self) -> tuple[Floats, Floats]:
        """Return the (replayed,) slopes and intercepts from the ``replayed_outputs``."""
        center, scale, _, _, target_columns = self.mapping
        columns = self.replayed
        targets = target_columns[self.replayed_outputs]
        slope = scale[columns] / scale[targets]
        return slope, center[columns] - slope * center[targets]

    def convert_to_inputs(self, outputs: Floats) -> Floats:
        """Convert (..., outputs) values to (..., replayed), in the units of those columns."""
        slope, intercept = self.compute_input_conversion()
        return outputs[..., self.replayed_outputs] * slope + intercept
