"""``FittedModel``: the one interface for prediction, streams, imputation and Pipelines."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from .._arrays import forward_fill
from .._kernels.volatility import MINIMUM
from .._typing import Floats, Ints
from .columns import ColumnRoles
from .distribution import ErrorDistribution, Histories, OriginForecasts, Spreads
from .imputation import impute_gaps
from .limits import TargetLimits
from .long_lags import LongLagModel
from .multiscale import DirectMultiscaleModel, MultiscaleModel
from .network import NetworkEnsemble
from .program import BOUND_TOLERANCE, Program, StreamState
from .replay import ReplayModel
from .state_space import StateSpaceModel
from .storage import StorageModel

ModelWeights: TypeAlias = (
    ReplayModel | MultiscaleModel | DirectMultiscaleModel | LongLagModel | StorageModel
)

_MAX_STATE_BATCH_VALUES = 2**21  # a caller that steps in Python gains from larger batches


class FittedModel(NamedTuple):
    """An immutable fitted regressor, on plain arrays.

    In the methods, ``rows`` is (rows, columns), as from ``columns.build_rows``; ``offsets`` delimit
    the series in it; ``origins`` are increasing row indices; and ``states`` is (count, state size).
    Outputs are in the units of the targets.
    """

    columns: ColumnRoles
    limits: TargetLimits
    weights: ModelWeights
    state_space: StateSpaceModel | None  # overrides the weights, for some histories or for all
    distribution: ErrorDistribution | None  # None if it looks ahead, or was saved in format 1
    program: Program  # compiled from the other fields, and not saved
    band_programs: tuple[Program, ...] = ()  # likewise, for a DirectMultiscaleModel only

    @classmethod
    def from_weights(
        cls,
        columns: ColumnRoles,
        limits: TargetLimits,
        weights: ModelWeights,
        state_space: StateSpaceModel | None = None,
        distribution: ErrorDistribution | None = None,
    ) -> "FittedModel":
        """Compile some weights, and apply the limits."""
        mapping = columns.mapping
        if columns.time_zones is not None:
            mapping = mapping.append_time_column()
        if state_space is None or isinstance(weights, DirectMultiscaleModel):
            program = weights.compile_program(mapping)
        elif state_space.fallback_length:
            program = weights.compile_program(mapping, state_space)
        else:
            program = state_space.compile_program(mapping)
        model = cls(columns, limits, weights, state_space, distribution, program)
        if isinstance(weights, DirectMultiscaleModel):
            model = model._replace(band_programs=weights.stages.compile_band_programs())
        return model.replace_lower_bounds(limits.get_lower_bounds(limits.minimum))

    @property
    def history_length(self) -> int:
        """Roughly the number of rows that an output depends on."""
        return self.program.history_length

    @property
    def selected_state_space(self) -> StateSpaceModel | None:
        """The state-space model, unless it only serves series of an unfamiliar scale."""
        model = self.state_space
        return model if model is not None and model.fallback_magnitudes is None else None

    @property
    def warmup_length(self) -> int:
        """The first rows of a series, whose errors are atypical."""
        model = self.selected_state_space
        return self.weights.network.warmup_length if model is None else int(model.periods[:1].sum())

    @property
    def network(self) -> NetworkEnsemble | StorageModel | None:
        """The networks that the outputs come from; a state-space model may have none."""
        model = self.selected_state_space
        if model is None and isinstance(self.weights, StorageModel):
            return self.weights
        return self.weights.network if model is None else model.correction or model.regression

    def check_is_causal(self) -> None:
        """Raise unless each output depends only on earlier rows. Only ``predict`` works then."""
        if isinstance(self.weights, DirectMultiscaleModel):
            raise ValueError(
                'decomposition="direct" reads later rows, so it cannot forecast, stream or fill '
                'gaps. Use "indirect" or "decimated".'
            )

    def check_has_feedback(self) -> None:
        """Raise if the model has nothing to feed back."""
        if len(self.columns.replayed) == 0:
            raise build_no_feedback_error()

    def get_lower_bounds(self) -> Floats:
        """Return the lower bound on each output."""
        return self.program.get_lower_bounds()

    def find_series_bounds(self, spreads: Spreads) -> Floats:
        """Return the (values, outputs) lower bounds that the history of each forecast leaves on."""
        mapping = self.columns.mapping
        minimum = spreads.description[..., MINIMUM] + BOUND_TOLERANCE * np.abs(
            mapping.scale[mapping.target_columns]
        )
        return self.limits.get_lower_bounds(np.minimum(self.limits.minimum, minimum))

    def replace_lower_bounds(self, lower_bounds: Floats) -> "FittedModel":
        """Return the model with other lower bounds on its outputs."""
        limits = self.limits
        program = self.program.replace_limits(
            lower_bounds,
            limits.minimum,
            limits.maximum,
            limits.innovation_limit,
            is_forced=limits.non_negative is True,
        )
        return self._replace(program=program)

    def replace_initial_state(self, rows: Floats) -> "FittedModel":
        """Return the model whose initial state is the state after some rows."""
        state = self.compute_state(rows)[0]
        return self._replace(program=self.program._replace(initial_state=state))

    def select_recent_rows(self, rows: Floats, min_count: int) -> Floats:
        """Return the last rows of a series, enough to recover the state at its end."""
        start = max(len(rows) - max(min_count, 2 * self.history_length), 0)
        return rows[start - start % self.program.period :].copy()

    def predict(self, rows: Floats, offsets: Ints) -> Floats:
        """Return the (rows, outputs) one-step predictions of the regressor's ``predict``.

        A Pipeline or a ``TransformedTargetRegressor`` calls that method in transformed units, where
        0 is no natural bound. So "auto" bounds only the outputs whose values accumulate at 0.
        """
        model = self
        limits = self.limits
        if (
            limits.non_negative == "auto"
            and not (limits.has_zero_mass | (limits.minimum < 0)).all()
        ):
            minimum = np.where(limits.has_zero_mass, limits.minimum, -1.0)
            model = self.replace_lower_bounds(limits.get_lower_bounds(minimum))
        if isinstance(self.weights, DirectMultiscaleModel):
            rows = self.weights.transform_rows(
                self.band_programs, rows, offsets, self.columns.mapping
            )
        return model.replay_series(rows, offsets)

    def replay_series(self, rows: Floats, offsets: Ints) -> Floats:
        """Return (rows, outputs), running each series from the initial state with every bound."""
        return self.program.predict(rows, offsets)

    def build_histories(self, rows: Floats, offsets: Ints) -> Histories:
        """Return the series with their one-step predictions, from which spreads are computed."""
        predictions = self.replay_series(rows, offsets)
        return Histories(rows, self.columns.mapping.target_columns, predictions, offsets)

    def impute_gaps(self, rows: Floats, offsets: Ints, smooth: bool) -> Floats:
        """Return a value for every cell of X in the rows; only those in its gaps are meaningful."""
        filled = impute_gaps(self.program, self.columns, self.limits, rows, offsets, smooth)
        if self.state_space is not None and not self.state_space.fallback_length and not smooth:
            # The mean of a panel says nothing about the scale of one series.
            replayed = self.columns.replayed
            values = rows[:, replayed]
            following = forward_fill(values[::-1], len(rows) - offsets[::-1])[::-1]
            is_leading = np.isnan(forward_fill(values, offsets)) & ~np.isnan(following)
            filled[:, replayed] = np.where(is_leading, following, filled[:, replayed])
        return filled

    def compute_state(self, rows: Floats) -> Floats:
        """Return the (1, state size) state after the rows of one series."""
        state = self.program.create_states()
        self.program.advance_states(state, rows)
        return state

    def create_stream_state(self) -> StreamState:
        """Return an initial state whose fast path rejects masked and infinite values."""
        rejected_values = np.append(self.columns.masked_values[:, 1], [-np.inf, np.inf])
        trackers: Floats = np.empty((0, 0))
        if self.distribution is not None:
            trackers = self.distribution.create_trackers(self.columns.mapping.target_columns)
        return StreamState(self.program, np.unique(rejected_values), trackers)

    def compute_stream_quantiles(
        self, state: StreamState, forecasts: Floats, levels: Floats
    ) -> Floats:
        """Return (levels, steps, outputs) for the (steps, outputs) forecasts from a state."""
        if self.distribution is None:
            raise ValueError(
                "A model that skseq 0.1 saved has no predictive distribution. Fit it again, or "
                "call skseq.forecast_quantiles with the history."
            )
        offsets = np.zeros(2, np.int64)
        spreads = self.distribution.compute_spreads(
            Histories.from_targets(forecasts[:0], forecasts[:0], offsets),
            OriginForecasts.from_series_ends(offsets, forecasts, np.array([0, len(forecasts)])),
            state.trackers,
        )
        quantiles = self.distribution.compute_quantiles(spreads, levels[:, None])
        return np.maximum(quantiles, self.find_series_bounds(spreads))

    def iterate_origin_states(self, rows: Floats, origins: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield each batch of the ``origins``, with the state after the rows before each."""
        batch_size = max(1, _MAX_STATE_BATCH_VALUES // len(self.program.initial_state))
        return self.program.iterate_origin_states(rows, origins, batch_size)

    def advance_states(self, states: Floats, X: Floats, times: Floats) -> Floats:
        """Advance state i in place over row i of X, and return the (states, outputs)."""
        rows = self.columns.build_rows(X, times=times)
        return self.program.advance_states(states, rows, np.arange(len(rows) + 1))

    def replace_last_rows(self, states: Floats, rows: Floats) -> None:
        """Change the last row that each state consumed. Only the target columns may differ."""
        self.program.replace_last_rows(states, rows)

    def forecast_from_state(self, state: Floats, future: Floats) -> Floats:
        """Advance one state in place over ``future`` rows, and return the (rows, outputs)."""
        return self.program.advance_states(state, future)

    def forecast_series(
        self, rows: Floats, offsets: Ints, future: Floats, future_offsets: Ints
    ) -> tuple[Floats, Histories]:
        """Return the outputs along each series' ``future`` rows, and along its history."""
        forecasts, predictions = self.program.forecast_series(rows, offsets, future, future_offsets)
        return forecasts, Histories(rows, self.columns.mapping.target_columns, predictions, offsets)

    def forecast_from_origins(
        self, rows: Floats, origins: Ints, n_steps: int, offsets: Ints | None = None
    ) -> Floats:
        """Return (origins, n_steps, outputs) forecasts, each from the earlier rows of its series.

        Without ``offsets``, the rows are one series.
        """
        forecasts = self.program.forecast_from_origins(
            rows,
            np.array([0, len(rows)]) if offsets is None else offsets,
            origins,
            n_steps * np.arange(len(origins) + 1),
            np.append(self.columns.replayed, self.columns.mapping.target_columns),
        )
        return forecasts.reshape(len(origins), n_steps, self.columns.output_count)


def build_no_feedback_error() -> ValueError:
    """Explain that a model maps inputs to outputs, and so does not forecast."""
    return ValueError(
        "No column of X holds the previous value of y, so there is nothing to feed back. For an "
        "input-to-output model, use predict on the future inputs. To forecast, put the series in X "
        "as a column, name it with replayed=, and call fit(X) without y."
    )
