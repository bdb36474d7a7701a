"""Standardized inputs and targets: the form of the data that baselines and networks train on."""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets
from .._typing import Flags, Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .program import Program
from .program_builder import ProgramBuilder


class TrainingData(NamedTuple):
    """Concatenated series. ``targets[t]`` is predicted from ``inputs[: t + 1]``.

    A replayed input is NaN where it is missing, except in the first row of a series. Exogenous
    inputs have no missing values.
    """

    inputs: Floats  # (rows, inputs)
    targets: Floats  # (rows, outputs)
    sequence_offsets: Ints  # (series + 1,)
    feedback_output_indices: Ints  # (inputs,), as in ColumnMapping
    calendar_inputs: tuple[int, ...] = ()
    sample_weights: Floats | None = None  # (rows,), with a mean of about 1

    @classmethod
    def from_rows(
        cls,
        rows: Floats,
        offsets: Ints,
        mapping: ColumnMapping,
        calendar_inputs: tuple[int, ...] = (),
        sample_weights: Floats | None = None,
    ) -> "TrainingData":
        """Standardize (rows, columns) values, and start each series at its first observation."""
        inputs, targets = select_inputs_and_targets(rows, offsets, mapping)
        if sample_weights is not None:
            targets[sample_weights == 0] = np.nan
        feedback = mapping.feedback_output_indices
        data = cls(inputs, targets, offsets, feedback, calendar_inputs, sample_weights)
        return data.trim_leading_gaps()

    @property
    def input_count(self) -> int:
        """The number of inputs."""
        return self.inputs.shape[1]

    @property
    def output_count(self) -> int:
        """The number of targets in a row."""
        return self.targets.shape[1]

    @property
    def replayed(self) -> Ints:
        """The indices of the replayed inputs, among the inputs and not the columns of X."""
        return (self.feedback_output_indices >= 0).nonzero()[0]

    @property
    def replayed_outputs(self) -> Ints:
        """The output that each replayed input receives."""
        return self.feedback_output_indices[self.replayed]

    @property
    def sequence_lengths(self) -> Ints:
        """The number of rows in each series."""
        return self.sequence_offsets[1:] - self.sequence_offsets[:-1]

    @property
    def history_lengths(self) -> Ints:
        """For each row, the number of rows of its series up to and including it."""
        starts = self.sequence_offsets[:-1].repeat(self.sequence_lengths)
        return np.arange(1, len(starts) + 1) - starts

    @property
    def remaining_lengths(self) -> Ints:
        """For each row, the number of rows of its series from it to the end."""
        stops = self.sequence_offsets[1:].repeat(self.sequence_lengths)
        return stops - np.arange(len(stops))

    @property
    def has_target(self) -> Flags:
        """Which rows have at least one target."""
        return np.isfinite(self.targets).sum(axis=1) > 0

    @property
    def row_weights(self) -> Floats:
        """The weight of each row's target."""
        return np.ones(len(self.inputs)) if self.sample_weights is None else self.sample_weights

    @property
    def is_calendar(self) -> Flags:
        """Which inputs are one-hot calendar columns, which get no lags."""
        return np.array([j in self.calendar_inputs for j in range(self.input_count)], dtype=bool)

    @property
    def mapping(self) -> ColumnMapping:
        """The mapping that a program needs for ``run_program``."""
        column_count = self.input_count + self.output_count
        return ColumnMapping.from_inputs_and_targets(
            np.zeros(column_count), np.ones(column_count), self.feedback_output_indices
        )

    def run_program(self, program: Program) -> Floats:
        """Return the values that a program emits along the inputs."""
        rows = np.hstack([self.inputs, np.nan * self.targets])
        return program.predict(rows, self.sequence_offsets)

    def limit_lag_order(self, lag_order: int, max_fraction: float) -> int:
        """Reduce a lag order until at most a fraction of the targets has a shorter history."""
        lengths = self.history_lengths[self.has_target]
        index = int(max_fraction * len(lengths))
        return int(max(1, min(lag_order, np.partition(lengths, index)[index])))

    def trim_leading_gaps(self) -> "TrainingData":
        """Drop the rows of each series that precede its first replayed value."""
        replayed = self.replayed
        observed = np.flatnonzero(
            ~np.isnan(self.inputs[:, replayed]).all(axis=1) | (len(replayed) == 0)
        )
        stops = self.sequence_offsets[1:]
        first_observed = np.searchsorted(observed, self.sequence_offsets[:-1])
        starts = np.append(observed, len(self.inputs))[first_observed]
        lengths = (stops - starts)[starts < stops]
        kept = concatenate_ranges(starts[starts < stops], lengths)
        offsets = convert_lengths_to_offsets(lengths)
        data = self.select_rows(kept, offsets)
        data.inputs[offsets[:-1]] = np.nan_to_num(data.inputs[offsets[:-1]])
        return data

    def select_rows(self, rows: Ints, offsets: Ints) -> "TrainingData":
        """Return a copy of some rows, as series with these ``offsets``."""
        return self._replace(
            inputs=self.inputs[rows],
            targets=self.targets[rows],
            sequence_offsets=offsets,
            sample_weights=None if self.sample_weights is None else self.sample_weights[rows],
        )


def select_inputs_and_targets(
    rows: Floats, offsets: Ints, mapping: ColumnMapping
) -> tuple[Floats, Floats]:
    """Return the standardized (rows, inputs) and (rows, outputs) of (rows, columns) values.

    The inference kernel selects the inputs, so training sees exactly what a forecast does. It runs
    a model that predicts NaN, which therefore marks where an output would be fed back.
    """
    values = (rows - mapping.center) / mapping.scale
    identity = mapping._replace(center=np.zeros(rows.shape[1]), scale=np.ones(rows.shape[1]))
    baseline = ARXModel.from_constant(
        np.nan, len(mapping.input_columns), len(mapping.target_columns)
    )
    builder = ProgramBuilder(identity, baseline)
    program = builder.build_program(builder.input_lines)
    program.initial_state[builder.output_lines] = np.nan
    return program.predict(values, offsets), values[:, mapping.target_columns]


def build_lag_matrix(inputs: Floats, rows: Ints, lags: Ints) -> Floats:
    """Return (len(rows), sum(lags)): the last ``lags[j]`` values of each input j, newest first."""
    matrix = np.empty((len(rows), int(lags.sum())))
    start = max(rows.min(initial=len(inputs)) - lags.max(), 0)  # only these rows are copied
    inputs = inputs[start : rows.max(initial=0) + 1]
    rows = rows - start
    for j, (first, count) in enumerate(zip(convert_lengths_to_offsets(lags), lags, strict=False)):
        if count and len(rows):
            reversed_values = np.concatenate([inputs[::-1, j], np.zeros(count - 1)])
            shape = len(inputs), count
            windows = np.ndarray(shape, float, reversed_values, strides=2 * reversed_values.strides)
            matrix[:, first : first + count] = windows[len(inputs) - 1 - rows]
    return matrix
