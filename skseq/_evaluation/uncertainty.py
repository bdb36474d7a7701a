"""The predictive distribution of any fitted estimator, along the series of a dataset."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from .._arrays import concatenate_ranges
from .._data.horizon import Horizon
from .._model.distribution import ErrorDistribution, Histories, OriginForecasts, Spreads
from .._pipeline.endpoints import MonotoneConversion
from .._pipeline.forecaster import PipelineForecaster
from .._typing import Floats, Ints
from .recalibration import learn_from_history

# Maps a distribution, and the (outputs,) signs of the conversion to raw units, to (count, values,
# outputs) quantiles or samples.
Evaluation = Callable[[ErrorDistribution, Spreads, Floats], Floats]


def make_quantile_evaluation(levels: Floats) -> Evaluation:
    """Return the evaluation whose results are these quantiles in raw units."""
    return lambda distribution, spreads, signs: distribution.compute_quantiles(
        spreads, np.where(signs < 0, 1 - levels[:, None], levels[:, None])
    )


class ForecastUncertainty:
    """Adds a distribution to the forecasts of a ``PipelineForecaster``.

    It is in the regressor's units if the steps convert each predicted column on its own, so after a
    log transform it is multiplicative. The saved distribution applies if the model also feeds its
    outputs back by itself. Otherwise one is learned from the rows before the first origins.

    Parameters
    ----------
    forecaster : PipelineForecaster
        The estimator and the series.
    n_steps : int
        The longest horizon.

    Attributes
    ----------
    is_saved : bool
        Whether the model's own distribution applies.
    """

    def __init__(self, forecaster: PipelineForecaster, n_steps: int) -> None:
        self._forecaster = forecaster
        self._n_steps = n_steps
        self._conversions: dict[int, MonotoneConversion] = {}
        is_bare = forecaster.estimator.is_bare
        self._longest_position = position = int(forecaster.history_lengths.argmax())
        self._has_raw_units = is_bare or self._find_conversion(position) is None
        runs_directly = is_bare or (not self._has_raw_units and forecaster.runs_directly(position))
        model = forecaster.model
        self._saved = model.distribution if model is not None and runs_directly else None
        self.is_saved = self._saved is not None

    @cached_property
    def _learned(self) -> tuple[ErrorDistribution, list[Floats]]:
        """The result of ``learn_from_history``."""
        return learn_from_history(
            self._forecaster, self._n_steps, lambda i, x: self.get_conversion(i).encode_values(x)
        )

    @property
    def distribution(self) -> ErrorDistribution:
        """The saved distribution, or one that is learned on first use."""
        return self._learned[0] if self._saved is None else self._saved

    def _find_conversion(self, position: int) -> MonotoneConversion | None:
        forecaster = self._forecaster
        conversion = forecaster.get_conversion(position)
        lengths = forecaster.history_lengths
        values = forecaster.get_actual_values(position)[: max(lengths[position], 1)]
        if forecaster.runs_jointly:
            offsets = forecaster.dataset.offsets
            rows = concatenate_ranges(offsets[:-1], np.clip(lengths, 1, np.diff(offsets)))
            values = forecaster.actual_values[rows]
        return conversion and MonotoneConversion.from_conversion(conversion, values)

    def get_conversion(self, position: int) -> MonotoneConversion:
        """Return the conversion from the raw units of a series to those of the distribution."""
        if self._forecaster.runs_jointly:
            position = self._longest_position
        if position not in self._conversions:
            conversion = None if self._has_raw_units else self._find_conversion(position)
            output_count = self._forecaster.get_actual_values(position).shape[1]
            self._conversions[position] = conversion or MonotoneConversion.create_identity(
                output_count
            )
        return self._conversions[position]

    def _build_history(self, position: int, stop: int) -> Histories:
        """Return the rows of one series before ``stop``, in the units of the distribution."""
        forecaster = self._forecaster
        offsets = np.array([0, stop])
        if self.is_saved and (model := forecaster.model) is not None:
            return model.build_histories(forecaster.get_model_rows(position)[:stop], offsets)
        encode_values = self.get_conversion(position).encode_values
        predictions = self._learned[1][position]
        if len(origins := np.arange(len(predictions), stop)):
            later = forecaster.forecast_from_origins(position, origins, 1)[:, 0]
            predictions = np.vstack([predictions, encode_values(later)])
        targets = encode_values(forecaster.get_actual_values(position))
        return Histories.from_targets(targets[:stop], predictions[:stop], offsets)

    def evaluate_origins(
        self, position: int, origins: Ints, forecasts: Floats, evaluate: Evaluation
    ) -> Floats:
        """Return (count, values, outputs), for (origins, n_steps, outputs) raw forecasts."""
        _, n_steps, output_count = forecasts.shape
        forecaster = self._forecaster
        lower_bounds = None
        if not forecaster.estimator.is_bare:
            lower_bounds = forecaster.get_lower_bounds(position, origins).repeat(n_steps, axis=0)
        raw_forecasts = OriginForecasts(
            origins,
            np.array([0, len(origins)]),
            forecasts.reshape(-1, output_count),
            n_steps * np.arange(len(origins) + 1),
        )
        history = self._build_history(position, origins[-1])
        return self._evaluate_forecasts(position, history, raw_forecasts, lower_bounds, evaluate)

    def _evaluate_forecasts(
        self,
        position: int,
        histories: Histories,
        forecasts: OriginForecasts,
        lower_bounds: Floats | None,
        evaluate: Evaluation,
    ) -> Floats:
        """Evaluate raw forecasts with the conversion of a series, and the raw ``lower_bounds``.

        If those are None, the bounds are the model's own.
        """
        conversion = self.get_conversion(position)
        centers = conversion.encode_values(forecasts.values)
        spreads = self.distribution.compute_spreads(histories, forecasts._replace(values=centers))
        if lower_bounds is None:
            assert self._forecaster.model is not None
            lower_bounds = self._forecaster.model.find_series_bounds(spreads)
        values = evaluate(self.distribution, spreads, conversion.signs)
        return conversion.decode_values(values, centers, lower_bounds)

    def _evaluate_all_series(self, forecasts: OriginForecasts, evaluate: Evaluation) -> Floats:
        """Evaluate the raw forecasts of a joint run with the saved distribution."""
        forecaster = self._forecaster
        assert forecaster.model is not None
        histories = forecaster.model.build_histories(
            forecaster.model_rows, forecaster.dataset.offsets
        )
        conversion = forecaster.joint_conversion
        lower_bounds = None if conversion is None else conversion.lower_bounds
        return self._evaluate_forecasts(0, histories, forecasts, lower_bounds, evaluate)

    def evaluate_jointly(self, origins: Ints, forecasts: Floats, evaluate: Evaluation) -> Floats:
        """Do ``evaluate_origins`` for rows of the concatenated series. It needs ``is_saved``."""
        _, n_steps, output_count = forecasts.shape
        raw_forecasts = OriginForecasts.from_inner_origins(
            self._forecaster.dataset.offsets,
            origins,
            forecasts.reshape(-1, output_count),
            n_steps * np.arange(len(origins) + 1),
        )
        return self._evaluate_all_series(raw_forecasts, evaluate)

    def evaluate_ahead(self, horizon: Horizon, evaluate: Evaluation) -> Floats:
        """Return (count, values, outputs), for the forecasts after all series."""
        forecaster = self._forecaster
        series_offsets = forecaster.dataset.offsets
        offsets = horizon.offsets
        if self.is_saved and forecaster.estimator.is_bare:  # one run also gives the histories
            forecasts, histories = forecaster.run_jointly(horizon)
            raw_forecasts = OriginForecasts.from_series_ends(series_offsets, forecasts, offsets)
            return self._evaluate_forecasts(0, histories, raw_forecasts, None, evaluate)
        forecasts = forecaster.forecast_ahead(horizon)
        if self.is_saved and forecaster.runs_jointly:
            raw_forecasts = OriginForecasts.from_series_ends(series_offsets, forecasts, offsets)
            return self._evaluate_all_series(raw_forecasts, evaluate)
        ends = np.diff(series_offsets)
        parts = [
            self.evaluate_origins(i, ends[i : i + 1], forecasts[None, start:stop], evaluate)
            for i, (start, stop) in enumerate(pairwise(offsets))
        ]
        return np.concatenate(parts, axis=1)
