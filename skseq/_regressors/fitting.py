"""The ``fit`` of both regressors."""

import warnings
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np

from .._data.column_roles import infer_column_roles
from .._data.dataset import Dataset
from .._data.local_time import list_time_zones
from .._data.natural_periods import get_natural_periods
from .._data.preparation import (
    build_series_rows,
    build_training_data,
    measure_target_limits,
    read_sample_weights,
    read_season_settings,
    resolve_replay_length,
)
from .._data.training_rows import TrainingRows
from .._fitted import SequenceEstimator, get_input_attributes, set_fitted_attributes
from .._kernels.algebra import ACTIVATIONS
from .._model.columns import ColumnMapping
from .._model.fitted_model import FittedModel
from .._model.training_data import TrainingData
from .._parameters import draw_seed
from .._training import config
from .._training.assembly import TrainingResult
from .._training.calibration import calibrate_model
from .._training.comparison import StateSpaceComparison
from .._training.origins import SeriesRows
from .._training.settings import TrainingSettings, start_training
from .._typing import Data, Floats, Ints
from .parameters import read_season_length


def get_model_attributes(model: FittedModel, result: TrainingResult) -> dict[str, Any]:
    """Return the fitted attributes that follow from a model and its training."""
    return {
        "_fitted_model": model,
        "replayed_": model.columns.replayed,
        "loss_curve_": result.loss_curve,
        "n_iter_": len(result.loss_curve),
        "K_": result.K,
        "validation_scores_": result.validation_scores,
    }


class TrainableEstimator(SequenceEstimator):
    """Reads the training data, trains a ``FittedModel``, and stores the fitted attributes.

    A subclass supplies the parameters and ``_train_weights``.
    """

    _fitted_model: FittedModel
    _training_rows: TrainingRows

    def _train_weights(
        self, data: TrainingData, mapping: ColumnMapping, settings: TrainingSettings
    ) -> tuple[TrainingResult, dict[str, Any]]:
        """Return the result of training, and the subclass's fitted attributes."""
        raise NotImplementedError

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn from one or more sequences.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            Rows are consecutive time steps, oldest first. NaN is a missing value. A long frame
            holds many series, with a MultiIndex or with ``id_column`` and ``time_column``.
        y : array-like, optional
            ``y[t]`` is estimated from rows 0 to t of X. Without y, the replayed columns of each
            row are estimated from the rows before it.
        sample_weight : array-like, or a list of those, optional
            A weight for each row's target; only their ratios matter. A row of weight 0 is still
            read as input.

        Returns
        -------
        self
            The fitted regressor.
        """
        dataset = self._read_training_data(X, y)
        weights = read_sample_weights(dataset, sample_weight)
        return set_fitted_attributes(self, self._compute_fitted_attributes(dataset, weights))

    def _compute_fitted_attributes(
        self, dataset: Dataset, sample_weights: Floats | None = None
    ) -> dict[str, Any]:
        season_length = read_season_length(self.season_length)
        columns, offsets = infer_column_roles(dataset, self.replayed, self.outliers)
        mapping = columns.mapping
        rows = columns.build_rows(dataset.values, dataset.targets)
        data = build_training_data(rows, offsets, mapping, sample_weights)
        if self.K not in ("auto", 1) and len(columns.replayed) == 0:
            warnings.warn(
                f"K={self.K} has no effect, because no column of X is replayed.", stacklevel=3
            )
        state_space = None
        reads_calendar = self.calendar == "auto"
        periods: Ints = np.empty(0, dtype=np.int64)
        with self._start_training(data, self._get_auto_replay_length()) as settings:
            if self._has_state_space_candidate(data):
                series = build_series_rows(
                    dataset, rows, offsets, mapping, sample_weights, reads_calendar
                )
                comparison = StateSpaceComparison(
                    series,
                    read_season_settings(dataset, series, season_length, reads_calendar),
                    data.calendar_inputs,
                    self._get_state_space_settings(data, settings),
                )
                settings = settings._replace(is_outperformed=comparison.outperforms_model)
                result, attributes = self._train_weights(data, mapping, settings)
                result, state_space = comparison.finish_training(result)
                periods = comparison.periods
                if state_space is not None and state_space.time_step:
                    columns = columns._replace(time_zones=list_time_zones(dataset))
                    rows = series.rows
            else:
                result, attributes = self._train_weights(data, mapping, settings)
            targets = rows[:, mapping.target_columns]
            limits = measure_target_limits(targets, self.non_negative, self.outliers)
            model = FittedModel.from_weights(columns, limits, result.model, state_space)
            weights = np.ones(len(rows)) if sample_weights is None else sample_weights
            natural_periods = get_natural_periods(dataset.frequency if reads_calendar else None)
            period = int((*periods, *natural_periods, 1)[0])
            series = SeriesRows(rows, offsets, mapping, weights)
            model = calibrate_model(model, result, series, period, settings)
        return {
            **attributes,
            **get_input_attributes(dataset),
            **get_model_attributes(model, result),
            "season_length_": periods,
            "_training_rows": TrainingRows.from_fit(dataset, rows, offsets[-2], model),
        }

    def _has_state_space_candidate(self, data: TrainingData) -> bool:
        """Return whether that model can forecast the data, and the parameters leave room for it."""
        if sorted(data.replayed_outputs) != list(range(data.output_count)):
            return False
        is_automatic = self.early_stopping and self.input_memory == "auto"
        has_seasons = read_season_length(self.season_length) is not None
        return bool(is_automatic or has_seasons or len(data.sequence_lengths) > 1)

    def _get_state_space_settings(
        self, data: TrainingData, settings: TrainingSettings
    ) -> TrainingSettings:
        """Return its settings, in which "auto" sizes are the same for both regressors."""
        K = resolve_replay_length(data, config.MAX_AUTO_K) if settings.has_auto_K else settings.K
        return settings._replace(K=K)

    def _get_auto_replay_length(self) -> int:
        return config.FIXED_AUTO_K

    def _is_screened(self) -> bool:
        """Return whether the parameters leave it to ``fit`` to train networks or not."""
        return bool(self.early_stopping and self.K == self.input_memory == "auto")

    def _start_training(
        self, data: TrainingData, auto_K: int
    ) -> AbstractContextManager[TrainingSettings]:
        settings = TrainingSettings(
            n_neurons=config.AUTO_NEURONS if self.n_neurons == "auto" else int(self.n_neurons),
            K=resolve_replay_length(data, auto_K if self.K == "auto" else int(self.K)),
            solver=self.solver,
            activation=ACTIVATIONS.index(self.activation),
            alpha=float(self.alpha),
            n_members=int(self.n_members),
            early_stopping=bool(self.early_stopping),
            max_iter=int(self.max_iter),
            tol=float(self.tol),
            n_jobs=self.n_jobs,
            seed=draw_seed(self.random_state),
            has_auto_K=self.K == "auto",
            is_screened=self._is_screened(),
        )
        return start_training(settings, type(self).__name__ if self.verbose else None)
