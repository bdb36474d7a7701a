"""Compile a linear baseline and some layers into a ``Program``."""

from typing import NamedTuple

import numpy as np

from .._kernels.algebra import IDENTITY
from .._kernels.program_format import (
    HEADER_SIZE,
    MONITOR_LINE_COUNT,
    OVERRIDE_LINE_COUNT,
    PANEL_WIDTH,
    Header,
    Layer,
)
from .._kernels.simd import VECTOR_WIDTH, allocate_aligned_zeros, pad_size
from .._typing import Floats, Ints
from .arx import ARXModel
from .columns import ColumnMapping
from .program import Program

UNLIMITED_LENGTH = 2**62  # a history length that no series reaches
_WINDOW_SLACK = 512  # the least number of rows between two copies of the window
_NO_LIMITS = (-np.inf, -np.inf, np.inf, -np.inf, np.inf)  # from LOWER_BOUND to INNOVATION_LIMIT
_INITIAL_MONITOR = (np.inf, -np.inf, 0.0, np.nan)  # from OBSERVED_MIN to REJECTED_VALUE


class OutputLimiter(NamedTuple):
    """Limits the networks' correction, so that it cannot make a forecast diverge.

    An *excursion* is a distance from the midpoint of an output's training range, in spans of that
    range. The correction is at most one span. ``OUTPUT_LIMITER`` in ``_training/config.py``
    explains the fields; the defaults limit nothing else.
    """

    peak_decay: float = 0.0
    max_peak: float = 0.0
    attenuation_end: float = 1.0
    attenuation_rate: float = 1.0
    margin: float = 1.0
    min_headroom: float = 1.0


class _Section:
    """Arrays to be concatenated, each aligned to the vector width."""

    def __init__(self, start: int) -> None:
        self.stop = start
        self.parts: list[np.ndarray] = []

    def append_array(self, array: np.ndarray) -> int:
        """Append an array, and return its address."""
        address = pad_size(self.stop)
        self.parts += [np.zeros(address - self.stop, array.dtype), array.ravel()]
        self.stop = address + array.size
        return address


def _measure_last_run(addresses: Ints) -> int:
    """Return how many of the last addresses are consecutive, or 0 if they fill no vector."""
    breaks = (addresses[1:] - addresses[:-1] != 1).nonzero()[0]
    length = len(addresses) - (int(breaks[-1]) + 1 if len(breaks) else 0)
    return length if length >= VECTOR_WIDTH else 0


class ProgramBuilder:
    """Collects the delay lines and layers of a program.

    Parameters
    ----------
    mapping : ColumnMapping
        The columns of the rows that the program reads.
    baseline : ARXModel
        The linear baseline.

    Attributes
    ----------
    mapping : ColumnMapping
        The parameter.
    column_lines : ndarray of shape (columns,)
        The addresses of the standardized columns.
    input_lines : ndarray of shape (inputs,)
        The addresses of the standardized inputs, with missing values imputed.
    baseline_lines, correction_lines, output_lines : ndarray of shape (outputs,)
        The addresses of the baseline's predictions, of the correction that a layer writes, and of
        their limited sum.
    override_lines : ndarray of shape (outputs, OVERRIDE_LINE_COUNT)
        The addresses that a filter bank writes.
    """

    def __init__(self, mapping: ColumnMapping, baseline: ARXModel) -> None:
        self.mapping = mapping
        self._baseline = baseline
        self._window_size = 0
        self._static_size = 0
        self._max_depth = 0
        self._layers: list[tuple[Layer, Ints, Floats]] = []
        output_count = len(mapping.target_columns)
        depths = np.maximum(baseline.lags, 2)
        self.input_lines = np.concatenate([self.allocate_lines(1, int(depth)) for depth in depths])
        self._input_lines_size = self._window_size
        self.column_lines = self.allocate_lines(len(mapping.center), 2)
        self._monitor_lines = self.allocate_lines(MONITOR_LINE_COUNT * output_count, 2)
        self.output_lines = self.allocate_lines(output_count, 2)
        self._peak_lines = self.allocate_lines(output_count, 2)
        self.baseline_lines = self.allocate_lines(output_count, 1)
        self.correction_lines = self.allocate_lines(output_count, 1)
        self.override_lines = self.allocate_lines(OVERRIDE_LINE_COUNT * output_count, 1).reshape(
            output_count, -1
        )

    def allocate_lines(self, count: int, depth: int) -> Ints:
        """Reserve delay lines that each keep ``depth`` values, and return their addresses."""
        start = self._window_size
        self._window_size += count * depth
        self.declare_history_length(depth)
        return np.arange(start, self._window_size, depth)

    def declare_history_length(self, row_count: int) -> None:
        """Record that some layers together depend on about so many rows."""
        self._max_depth = max(self._max_depth, row_count)

    def allocate_static_state(self, size: int, history_length: int) -> int:
        """Reserve values that summarize about so many rows, and return their static address."""
        self.declare_history_length(history_length)
        address = self._static_size
        self._static_size += pad_size(size)
        return address

    def add_special_layer(self, kind: int, table: Ints, constants: Floats) -> None:
        """Add a layer that has its own code, such as a ``FILTER_BANK_LAYER``."""
        self._layers.append((Layer(0, 0, 0, 0, kind, 0, UNLIMITED_LENGTH, 1, 0), table, constants))

    def add_layer(
        self,
        taps: Ints,
        outputs: Ints,
        weights: Floats,
        bias: Floats | float = 0.0,
        *,
        activation: int = IDENTITY,
        start_length: int = 1,
        stop_length: int = UNLIMITED_LENGTH,
        period: int = 1,
    ) -> None:
        """Add a ``Layer``. ``taps`` and ``outputs`` are addresses; weights are (taps, outputs)."""
        is_used = weights.any(axis=1)
        panel_width = 1 if len(outputs) == 1 and activation == IDENTITY else PANEL_WIDTH
        table = np.zeros((is_used.sum() + 1, -(-len(outputs) // panel_width) * panel_width))
        table[:-1, : len(outputs)] = weights[is_used]
        table[-1, : len(outputs)] = bias
        panels = table.reshape(len(table), -1, panel_width).swapaxes(0, 1).ravel()
        taps = taps[is_used]
        run_length = _measure_last_run(taps if panel_width == 1 else outputs)
        schedule = start_length, stop_length, period
        layer = Layer(len(taps), len(outputs), 0, 0, activation, *schedule, run_length)
        self._layers.append((layer, np.concatenate([taps, outputs]), panels))

    def _build_input_table(self) -> Ints:
        mapping = self.mapping
        outputs = mapping.feedback_output_indices
        current = self.column_lines[mapping.input_columns]
        previous_target = self.column_lines[mapping.target_columns[outputs]] + 1
        return np.column_stack(
            [
                self.input_lines,
                np.where(mapping.input_columns >= 0, current, previous_target),
                np.where(outputs >= 0, previous_target, current),
                np.where(outputs >= 0, self.output_lines[outputs], self.input_lines) + 1,
                outputs,
            ]
        )

    def _build_baseline_table(self) -> Floats:
        """Return (orders, outputs, addresses + 1) weights on the input lines, then intercepts."""
        baseline = self._baseline
        table = np.zeros((*baseline.intercept.shape, self._input_lines_size + 1))
        taps = [
            line + np.arange(lag_count)
            for line, lag_count in zip(self.input_lines, baseline.lags, strict=True)
        ]
        table[..., np.concatenate(taps)] = baseline.coef
        table[..., -1] = baseline.intercept
        return table

    def _build_range_table(self, ranges: Floats | None) -> Floats:
        table = np.zeros((len(self.output_lines), 2))
        if ranges is not None:
            is_finite = np.isfinite(ranges).all(axis=1)
            low, high = ranges[is_finite].T
            table[is_finite] = np.column_stack([(low + high) / 2, 1 / np.maximum(high - low, 1e-9)])
        return table

    def build_program(
        self,
        traced_addresses: Ints | None = None,
        *,
        ranges: Floats | None = None,
        limiter: OutputLimiter | None = None,
        quantization: Floats | None = None,
    ) -> Program:
        """Return the program.

        Parameters
        ----------
        traced_addresses : ndarray of int, optional
            Addresses whose values the program emits. By default it emits the outputs, in the units
            of the targets.
        ranges : ndarray of shape (outputs, 2), optional
            The standardized training range of each output. An infinite one is not limited.
        limiter : OutputLimiter, optional
            Limits the correction, relative to ``ranges``.
        quantization : ndarray of shape (inputs, 2), optional
            A step and an origin. Unless the step is 0, imputed values are rounded to that grid.
        """
        mapping = self.mapping
        output_count = len(mapping.target_columns)
        emitted = self.output_lines if traced_addresses is None else traced_addresses
        units = np.tile([1.0, 0.0, -np.inf], (len(emitted), 1))
        if traced_addresses is None:
            units[:, :2] = np.column_stack([mapping.scale, mapping.center])[mapping.target_columns]
        if quantization is None:
            quantization = np.zeros((len(self.input_lines), 2))
        code = _Section(HEADER_SIZE)
        constants = _Section(0)
        constants.append_array(
            np.append(np.column_stack([mapping.center, 1 / mapping.scale]), units)
        )
        layers = [
            layer._replace(
                addresses=code.append_array(addresses), weights=constants.append_array(weights)
            )
            for layer, addresses, weights in self._layers
        ]
        baseline_table = self._build_baseline_table()
        orders = self._baseline.orders
        order_indices = np.searchsorted(orders, np.arange(orders[-1] + 1), side="right") - 1
        baseline_address = constants.append_array(baseline_table)
        header = Header(
            window_size=self._window_size,
            column_count=len(mapping.center),
            input_count=len(self.input_lines),
            output_count=output_count,
            layer_count=len(layers),
            emitted_count=len(emitted),
            order_table_size=len(order_indices),
            is_open_loop=int((mapping.feedback_output_indices < 0).all()),
            input_lines_size=self._input_lines_size,
            scratch_size=max((layer.output_count + PANEL_WIDTH for layer in layers), default=0),
            input_table=code.append_array(self._build_input_table()),
            layer_table=code.append_array(np.array(layers)),
            order_table=code.append_array(
                baseline_address + order_indices * baseline_table[0].size
            ),
            emitted_table=code.append_array(emitted),
            quantization=constants.append_array(quantization),
            ranges=constants.append_array(self._build_range_table(ranges)),
            limiter=constants.append_array(np.array(limiter or OutputLimiter())),
            limits=constants.append_array(np.tile(_NO_LIMITS, output_count)),
            column_lines=self.column_lines[0],
            monitor_lines=self._monitor_lines[0],
            output_lines=self.output_lines[0],
            peak_lines=self._peak_lines[0],
            baseline_lines=self.baseline_lines[0],
            correction_lines=self.correction_lines[0],
            override_lines=self.override_lines[0, 0],
        )
        initial_state = np.zeros(pad_size(self._window_size + 1) + self._static_size)
        initial_state[self.column_lines] = np.nan
        initial_state[self._monitor_lines] = np.tile(_INITIAL_MONITOR, output_count)
        return Program(
            code=np.concatenate([header, *code.parts, [len(initial_state)]]).astype(np.int64),
            constants=np.concatenate(constants.parts, out=allocate_aligned_zeros(constants.stop)),
            initial_state=initial_state,
            workspace_size=header.scratch_size + 2 * self._window_size + _WINDOW_SLACK,
            emitted_count=len(emitted),
            history_length=max([self._max_depth, *(layer.start_length for layer in layers)]),
            period=max((layer.period for layer in layers), default=1),
        )
