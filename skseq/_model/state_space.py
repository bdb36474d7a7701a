"""The state-space model: a filter bank for each output, and two networks that all series share."""

from typing import NamedTuple

import numpy as np

from .._kernels import bank_format as layout
from .._kernels.program_format import (
    BANK_CORRECTION,
    CALENDAR_LAYER,
    FILTER_BANK_LAYER,
    RELATIVE_CHANGE_LAYER,
)
from .._kernels.simd import pad_size
from .._typing import Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .network import NetworkEnsemble
from .program import Program
from .program_builder import ProgramBuilder

CALENDAR_FEATURE_COUNT = layout.HOUR_COUNT + layout.WEEKDAY_COUNT + layout.YEAR_FEATURE_COUNT


class StateSpaceLines(NamedTuple):
    """The addresses from which the networks of a ``StateSpaceModel`` are trained."""

    covariates: Ints  # the taps of the regression
    form_levels: Ints  # (outputs,)
    form_scales: Ints  # (outputs,)
    features: Ints  # (outputs, taps): those of the correction, which end with the covariates


class StateSpaceModel(NamedTuple):
    """Forecasts each output from its own past and the covariates, at the scale of its series.

    The covariates are the calendar features, the ``covariate_inputs``, the moving averages of
    the ``smoothed_inputs``, and the ``relative_inputs`` over their level in each series.
    ``regression`` maps them to an effect on each output. ``correction`` maps them and the features
    of a bank to the error of its prediction.
    """

    periods: Ints  # increasing
    filters: Floats  # (parameters, VECTOR_WIDTH), from NOISE_VARIANCE to PRIOR_WEIGHT
    variants: Floats  # (variants, 1 + 2 * periods)
    uses_root: Ints  # (outputs,): 1 if the second form is a fourth root
    memory_length: int  # the rows in which the weight of an error falls by e
    checkpoint_interval: int
    max_step: int  # the longest horizon that the correction was trained for
    covariate_inputs: Ints
    smoothed_inputs: Ints
    smoothing_rates: Floats
    relative_inputs: Ints
    time_step: float = 0.0  # in days; 0 if the model reads no calendar
    regression: NetworkEnsemble | None = None
    correction: NetworkEnsemble | None = None
    fallback_length: int = 0  # with fewer observations, the regressor's other model predicts,
    fallback_magnitudes: Floats | None = None  # and for series within these (outputs, 2) limits

    def _add_covariate_layers(self, builder: ProgramBuilder) -> Ints:
        addresses = [builder.input_lines[self.covariate_inputs]]
        if self.time_step:
            calendar = builder.allocate_lines(CALENDAR_FEATURE_COUNT, 1)
            table = np.array([builder.column_lines[-1], calendar[0]])
            builder.add_special_layer(CALENDAR_LAYER, table, np.array([self.time_step]))
            addresses.insert(0, calendar)
        rates = self.smoothing_rates
        for line in builder.input_lines[self.smoothed_inputs]:
            averages = builder.allocate_lines(len(rates), 2)
            weights = np.vstack([rates, np.diag(1 - rates)])
            builder.add_layer(np.append(line, averages + 1), averages, weights, start_length=0)
            addresses.append(averages)
        mapping = builder.mapping
        offsets = (mapping.center / mapping.scale)[mapping.value_columns]
        for index in self.relative_inputs:
            average, change = builder.allocate_lines(2, 2)
            table = np.array([builder.input_lines[index], average, change])
            constants = np.array([offsets[index], self.memory_length])
            builder.add_special_layer(RELATIVE_CHANGE_LAYER, table, constants)
            addresses.append(np.array([change]))
        return np.concatenate(addresses)

    def _add_bank(self, builder: ProgramBuilder, output: int, lines: Ints) -> None:
        """Add the bank of an output, with its own ``lines``."""
        variant_count = len(self.variants)
        max_lag = (layout.LAGGED_CYCLE_COUNT + 1) * int(self.periods.max(initial=1))
        buffer_length = 1 << (max_lag - 1).bit_length()
        array_size = pad_size(variant_count + 1)
        *starts, size = np.cumsum(
            [
                layout.VARIANT_STATES + layout.VARIANT_SIZE * variant_count,
                layout.VARIANT_ARRAY_COUNT * array_size,
                self.periods.sum() * array_size,
                layout.PERIOD_STATE_SIZE * len(self.periods),
                layout.BUFFER_WIDTH * buffer_length,
            ]
        )
        history_length = layout.MAX_HISTORY_MEMORIES * self.memory_length
        mapping = builder.mapping
        table = [
            *(variant_count, len(self.periods), buffer_length, self.checkpoint_interval),
            *(self.uses_root[output], max(self.fallback_length, 1)),
            list(mapping.feedback_output_indices).index(output),
            builder.output_lines[output] + 1,
            *(builder.override_lines[output, 0], lines[0]),
            *(builder.allocate_static_state(int(size), history_length), size, *starts),
            *(array_size, len(lines) - layout.FEATURES, *self.periods),
            *(self.periods.cumsum() - self.periods),
        ]
        offset = (mapping.center / mapping.scale)[mapping.target_columns[output]]
        scalars = [offset, self.memory_length, self.max_step]
        scalars += (
            [0, 0] if self.fallback_magnitudes is None else [*self.fallback_magnitudes[output]]
        )
        variant_arrays = np.zeros((self.variants.shape[1], array_size))
        variant_arrays[2::2] = np.inf  # prior counts that keep the padding of the profiles at 0
        variant_arrays[:, :variant_count] = self.variants.T
        scalars += [0] * (layout.VARIANTS - layout.VALUE_OFFSET - len(scalars))
        constants = np.concatenate([self.filters.ravel(), scalars, variant_arrays.ravel()])
        builder.add_special_layer(FILTER_BANK_LAYER, np.array(table), constants)

    def add_layers(self, builder: ProgramBuilder) -> StateSpaceLines:
        """Add the model to a program, whose outputs it overrides."""
        output_count = len(self.uses_root)
        feature_count = (
            len(self.variants)
            + layout.RECENT_ERROR_COUNT
            + 2 * layout.LAGGED_CYCLE_COUNT * len(self.periods)
            + layout.OTHER_FEATURE_COUNT
        )
        covariates = self._add_covariate_layers(builder)
        line_count = layout.FEATURES + feature_count
        lines = builder.allocate_lines(output_count * line_count, 1).reshape(output_count, -1)
        features = np.hstack([lines[:, layout.FEATURES :], np.tile(covariates, (output_count, 1))])
        _add_network(builder, self.regression, covariates, lines[:, layout.REGRESSION])
        for output, taps in enumerate(features):
            self._add_bank(builder, output, lines[output])
            _add_network(
                builder, self.correction, taps, builder.override_lines[[output], BANK_CORRECTION]
            )
        form_levels, form_scales = lines.T[[layout.FORM_LEVEL, layout.FORM_SCALE]]
        return StateSpaceLines(covariates, form_levels, form_scales, features)

    def start_program(self, mapping: ColumnMapping) -> tuple[ProgramBuilder, StateSpaceLines]:
        """Return a builder that has this model alone.

        It does not center the outputs, which would round off a series far below their mean.
        """
        targets = mapping.target_columns
        means = mapping.center[targets] / mapping.scale[targets]
        is_replayed = mapping.feedback_output_indices >= 0
        columns = mapping.value_columns[is_replayed]
        center = mapping.center.copy()
        outputs = mapping.feedback_output_indices[is_replayed]
        center[columns] -= mapping.scale[columns] * means[outputs]
        center[targets] = 0.0
        baseline = ARXModel.from_constant(0.0, len(is_replayed), len(targets))
        baseline.intercept[:] = means  # the prediction without a history
        builder = ProgramBuilder(mapping._replace(center=center), baseline)
        return builder, self.add_layers(builder)

    def compile_program(self, mapping: ColumnMapping) -> Program:
        """Compile the model for rows with these columns. With a calendar, the last is the time."""
        return self.start_program(mapping)[0].build_program()


def _add_network(
    builder: ProgramBuilder, network: NetworkEnsemble | None, taps: Ints, outputs: Ints
) -> None:
    if network is None:
        builder.add_layer(taps[:0], outputs, np.empty((0, len(outputs))))
    else:
        network.add_layers(builder, taps, outputs)
