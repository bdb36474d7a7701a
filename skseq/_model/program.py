"""A compiled model, and the calls that run it on the inference kernel."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.program_format import (
    DISABLE_THRESHOLD,
    HEADER_SIZE,
    INNOVATION_LIMIT,
    IS_FORECAST,
    LIMIT_COUNT,
    LOWER_BOUND,
    OUTPUT_ROW,
    SEGMENT_SIZE,
    SOURCE_STATE,
    START_ROW,
    STOP_ROW,
    TARGET_STATE,
    TRAINING_MAX,
    TRAINING_MIN,
    Header,
)
from .._kernels.simd import allocate_aligned_zeros
from .._kernels.stream import push_rows, run_program
from .._typing import Floats, Ints

_NO_COLUMNS = np.empty(0, np.int64)
_INITIAL_STATE, _HISTORY_STATE, _FORECAST_STATE = range(3)  # indices into temporary states
BOUND_TOLERANCE = 1e-5  # standard deviations below a bound that may be rounding error


def _build_segments(offsets: ArrayLike, sources: ArrayLike, targets: ArrayLike) -> Ints:
    """Return the consecutive segments between ``offsets``, which emit a value for every row."""
    offsets = np.asarray(offsets)
    segments = np.zeros((len(offsets) - 1, SEGMENT_SIZE), np.int64)
    segments[:, START_ROW] = segments[:, OUTPUT_ROW] = offsets[:-1]
    segments[:, STOP_ROW] = offsets[1:]
    segments[:, SOURCE_STATE] = sources
    segments[:, TARGET_STATE] = targets
    return segments


class Program(NamedTuple):
    """A model in the layout of ``_kernels/program_format.py``.

    In the methods, ``rows`` is (rows, columns) and ``states`` is (segments, state size).
    """

    code: Ints
    constants: Floats
    initial_state: Floats
    workspace_size: int
    emitted_count: int
    history_length: int  # roughly the rows that an output depends on
    period: int  # the rows after which the same layers are active again

    def create_states(self, count: int = 1) -> Floats:
        """Return copies of the initial state."""
        states = allocate_aligned_zeros(count, len(self.initial_state))
        states[:] = self.initial_state
        return states

    def _run_segments(
        self,
        states: Floats,
        rows: Floats,
        segments: Ints,
        output_count: int,
        hidden_columns: Ints = _NO_COLUMNS,
    ) -> Floats:
        """Call the kernel, and return its (output_count, emitted values) results."""
        out = np.empty((output_count, self.emitted_count))
        rows = np.ascontiguousarray(rows, np.float64)
        rows = rows if rows.flags.writeable else rows.copy()  # else numba compiles again
        workspace = allocate_aligned_zeros(self.workspace_size)
        run_program(
            self.code, self.constants, workspace, states, rows, segments, hidden_columns, out
        )
        return out

    def advance_states(
        self,
        states: Floats,
        rows: Floats,
        offsets: ArrayLike | None = None,
        *,
        is_continuous: bool = False,
    ) -> Floats:
        """Advance each state in place over its segment of rows; return (rows, emitted values).

        Without ``offsets`` there is one segment. If ``is_continuous``, each segment starts from the
        state after the one before.
        """
        offsets = np.asarray((0, len(rows)) if offsets is None else offsets)
        targets = np.arange(len(offsets) - 1)
        sources = np.maximum(targets - 1, 0) if is_continuous else targets
        segments = _build_segments(offsets, sources, targets)
        return self._run_segments(states, rows, segments, len(rows))

    def predict(self, rows: Floats, offsets: Ints) -> Floats:
        """Run each series from the initial state, and return (rows, emitted values)."""
        segments = _build_segments(offsets, _INITIAL_STATE, _HISTORY_STATE)
        return self._run_segments(self.create_states(2), rows, segments, offsets[-1])

    def forecast_series(
        self, rows: Floats, offsets: Ints, future: Floats, future_offsets: Ints
    ) -> tuple[Floats, Floats]:
        """Return the emitted values along each series' ``future`` rows, and along its history."""
        histories = _build_segments(offsets, _INITIAL_STATE, _HISTORY_STATE)
        forecasts = _build_segments(future_offsets + len(rows), _HISTORY_STATE, _HISTORY_STATE)
        segments = np.hstack([histories, forecasts]).reshape(-1, SEGMENT_SIZE)
        all_rows = np.concatenate([rows, future])
        out = self._run_segments(self.create_states(2), all_rows, segments, len(all_rows))
        return out[len(rows) :].copy(), out[: len(rows)]

    def forecast_from_origins(
        self,
        rows: Floats,
        offsets: Ints,
        origins: Ints,
        forecast_offsets: Ints,
        hidden_columns: Ints,
    ) -> Floats:
        """Return the concatenated (steps, emitted values) forecasts from the increasing origins.

        Forecast i continues the rows of its series before ``origins[i]``. It runs along as many
        rows as ``forecast_offsets`` gives it, in which the ``hidden_columns`` are missing.
        """
        series_starts = offsets[offsets[:-1].searchsorted(origins, side="right") - 1]
        previous_origins = np.append(-1, origins)[:-1]
        is_first = previous_origins < series_starts
        segments = np.zeros((len(origins), 2, SEGMENT_SIZE), np.int64)
        histories, forecasts = segments[:, 0].T, segments[:, 1].T
        histories[START_ROW] = np.maximum(previous_origins, series_starts)
        histories[STOP_ROW] = forecasts[START_ROW] = origins
        histories[SOURCE_STATE] = np.where(is_first, _INITIAL_STATE, _HISTORY_STATE)
        histories[TARGET_STATE] = forecasts[SOURCE_STATE] = _HISTORY_STATE
        histories[OUTPUT_ROW] = -1
        forecasts[STOP_ROW] = origins + forecast_offsets[1:] - forecast_offsets[:-1]
        forecasts[TARGET_STATE] = _FORECAST_STATE
        forecasts[OUTPUT_ROW] = forecast_offsets[:-1]
        forecasts[IS_FORECAST] = 1
        if forecasts[STOP_ROW].max(initial=0) > len(rows):  # the kernel checks no bounds
            raise IndexError(f"A forecast ends after the last of the {len(rows)} rows.")
        return self._run_segments(
            self.create_states(3),
            rows,
            segments.reshape(-1, SEGMENT_SIZE),
            forecast_offsets[-1],
            hidden_columns.astype(np.int64),
        )

    def iterate_origin_states(
        self, rows: Floats, origins: Ints, batch_size: int
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield each batch of the increasing ``origins``, with the state just before each."""
        state = self.initial_state
        start = 0
        for first in range(0, len(origins), batch_size):
            batch = slice(first, first + batch_size)
            offsets = np.append(0, origins[batch] - start)
            stop = origins[batch][-1]
            states = np.empty((len(offsets) - 1, len(state)))
            states[0] = state
            self.advance_states(states, rows[start:stop], offsets, is_continuous=True)
            state = states[-1].copy()
            start = stop
            yield batch, states

    def replace_last_rows(self, states: Floats, rows: Floats) -> None:
        """Change the last row that each state consumed. Only the target columns may differ."""
        header = Header(*self.code[:HEADER_SIZE])
        center, inverse_scale = self.constants[: 2 * rows.shape[1]].reshape(-1, 2).T
        lines = header.column_lines + 2 * np.arange(rows.shape[1])
        states[:, lines] = (rows - center) * inverse_scale

    def get_lower_bounds(self) -> Floats:
        """Return the lower bound on each output, in the units of the targets."""
        header = Header(*self.code[:HEADER_SIZE])
        return self.constants[2 * header.column_count :][2 : 3 * header.output_count : 3]

    def replace_limits(
        self,
        lower_bounds: Floats,
        minimum: Floats,
        maximum: Floats,
        innovation_limit: float,
        is_forced: bool,
    ) -> "Program":
        """Return a program that bounds its outputs, and screens observations against a range.

        The arrays are (outputs,), in the units of the targets. Unless ``is_forced``, an
        observation below a bound disables it for that series.
        """
        header = Header(*self.code[:HEADER_SIZE])
        constants = allocate_aligned_zeros(len(self.constants))
        constants[:] = self.constants
        units = constants[2 * header.column_count :][: 3 * header.output_count]
        scale, center, emitted_lower_bounds = units.reshape(-1, 3).T
        emitted_lower_bounds[:] = lower_bounds
        limits = constants[header.limits :][: LIMIT_COUNT * header.output_count]
        limits = limits.reshape(-1, LIMIT_COUNT).T
        is_screened = innovation_limit < np.inf
        limits[LOWER_BOUND] = (lower_bounds - center) / scale
        limits[TRAINING_MIN] = (minimum - center) / scale if is_screened else -np.inf
        limits[TRAINING_MAX] = (maximum - center) / scale if is_screened else np.inf
        limits[DISABLE_THRESHOLD] = -np.inf if is_forced else limits[LOWER_BOUND] - BOUND_TOLERANCE
        limits[INNOVATION_LIMIT] = innovation_limit
        return self._replace(constants=constants)


class StreamState:
    """A state that advances with the least overhead for each call.

    Parameters
    ----------
    program : Program
        The model.
    rejected_values : ndarray
        Values that ``push_unmasked_rows`` rejects.
    trackers : ndarray of shape (outputs, size) or (0, 0)
        The state of ``_kernels/volatility.py``, which advances too. It is also an attribute.
    """

    def __init__(self, program: Program, rejected_values: Floats, trackers: Floats) -> None:
        self.trackers = trackers
        self._code = program.code
        self._constants = program.constants
        self._state_size = len(program.initial_state)
        self._buffer = allocate_aligned_zeros(self._state_size + program.workspace_size)
        self._buffer[: self._state_size] = program.initial_state
        self._rejected_values = rejected_values

    def push_rows(self, rows: Floats) -> None:
        """Advance over (rows, columns) values."""
        push_rows(
            self._code, self._constants, self._buffer, self.trackers, rows.flatten(), np.empty(0)
        )

    def push_unmasked_rows(self, rows: Floats) -> int:
        """Advance over the rows unless they hold a rejected value; return the consumed count."""
        values = rows.flatten()
        return push_rows(
            self._code, self._constants, self._buffer, self.trackers, values, self._rejected_values
        )

    def copy_state(self) -> Floats:
        """Return the state, with the shape (1, state size)."""
        return self._buffer[None, : self._state_size].copy()
