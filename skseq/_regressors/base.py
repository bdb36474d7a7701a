"""The methods of a fitted regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._arrays import forward_fill
from .._data.column_roles import find_static_columns
from .._data.containers import ContainerFormat, is_collection
from .._data.dataset import Dataset
from .._data.future import check_horizon
from .._data.horizon import Horizon, ListHorizon, PanelHorizon
from .._data.local_time import build_dataset_rows, read_times
from .._data.outliers import mask_negative_codes
from .._data.panel_dataset import PanelDataset
from .._data.panel_future import read_exog_rows, read_panel_exog
from .._data.reader import InputSchema, check_target_presence, read_dataset
from .._data.training_rows import TrainingRows
from .._model.fitted_model import FittedModel
from .._parameters import FLAG, check_parameter
from .._typing import Data, Floats, Ints
from .fitting import TrainableEstimator
from .stream import Stream


class SequenceRegressor(RegressorMixin, TrainableEstimator):
    """Reads the input, calls a ``FittedModel``, and formats the output."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.target_tags.multi_output = True
        return tags

    @property
    def n_members_(self) -> int:
        """The number of members whose output is not zero."""
        network = self._fitted_model.network
        return 0 if network is None else network.active_member_count

    def _get_input_schema(self) -> InputSchema:
        schema = super()._get_input_schema()
        columns = self._fitted_model.columns
        return schema._replace(
            target_names=None if columns.is_target_flat else columns.target_names,
            target_count=columns.output_count,
            requires_frequency=True,
        )

    def _read_history(self, X: Data, y: Data) -> tuple[Dataset, Floats]:
        """Return X and y, and their rows for the model."""
        dataset = read_dataset(X, y, self._get_input_schema())
        columns = self._fitted_model.columns
        check_target_presence(columns.is_supervised, y)
        return dataset, build_dataset_rows(dataset, columns)

    def _read_observed_input(self, X: Data) -> Dataset:
        """Read X, and reject a simulation that would never start to feed its output back."""
        dataset = read_dataset(X, schema=self._get_input_schema())
        columns = self._fitted_model.columns
        can_simulate = len(columns.exogenous) and len(columns.replayed)
        has_later_rows = len(dataset.values) > len(dataset.offsets) - 1
        if can_simulate and has_later_rows and np.isnan(dataset.values[:, columns.replayed]).all():
            raise ValueError(
                "X has no observed value of a replayed column, so the model has no state to start "
                "from. To simulate from the exogenous columns, give at least the first value."
            )
        return dataset

    def _predict_dataset(self, dataset: Dataset) -> Floats:
        model = self._fitted_model
        rows = model.columns.build_rows(dataset.values, times=read_times(dataset, model.columns))
        return model.predict(rows, dataset.offsets)

    def _get_prediction_format(self, container: ContainerFormat) -> ContainerFormat:
        columns = self._fitted_model.columns
        if not columns.is_supervised:
            return container.select_columns(columns.replayed)
        # scikit-learn's meta-estimators pass y as an array, and need an array back.
        library = "numpy" if columns.target_names is None else container.library
        return ContainerFormat(library, columns.is_target_flat, columns.target_names)

    def predict(self, X: Data) -> Data:
        """Predict one step at a time, from the initial state.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            The sequences.

        Returns
        -------
        array-like, frame, or a list of those
            For each row, the estimate of its y or, after a fit without y, of its replayed columns.
            It is an array if X is one, or if ``fit`` had an array as y.
        """
        dataset = self._read_observed_input(X)
        return dataset.build_output(
            self._predict_dataset(dataset),
            self._get_prediction_format,
            include_keys=not self._fitted_model.columns.is_supervised,  # scorers need y's shape
        )

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Return the R² of the one-step predictions, over the rows that have a target.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            The sequences.
        y : array-like, optional
            The targets. Without them, each sequence's first value is skipped.
        sample_weight : array-like, optional
            A weight for each row.

        Returns
        -------
        float
            The mean R² of the outputs.
        """
        dataset = read_dataset(X, y, self._get_input_schema())
        columns = self._fitted_model.columns
        outputs = self._predict_dataset(dataset)
        targets = dataset.targets
        if targets is None:
            check_target_presence(columns.is_supervised, y)
            targets = dataset.values[:, columns.replayed]
        targets = mask_negative_codes(targets)
        if y is None:
            previous = np.roll(forward_fill(targets, dataset.offsets), 1, axis=0)
            targets[np.isnan(previous).all(axis=1)] = targets[dataset.offsets[:-1]] = np.nan
        weights: Floats = np.ones(len(targets))
        if sample_weight is not None:
            weights = dataset.read_row_values(sample_weight, "sample_weight")
        scores = [
            r2_score(actual[is_known], predicted[is_known], sample_weight=weights[is_known])
            for actual, predicted, is_known in zip(
                targets.T, outputs.T, ~np.isnan(targets.T), strict=True
            )
            if is_known.any()
        ]
        if not scores:
            raise ValueError("There is no row with a target to score; at least 2 rows are needed.")
        return float(np.mean(scores))

    def forecast(self, X: Data, y: Data = None, *, n_steps: int, exog: Data = None) -> Data:
        """Continue each sequence after its last row.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            The history.
        y : array-like, optional
            Its targets, if ``fit`` had them. The forecast then continues y.
        n_steps : int
            How many values to forecast.
        exog : array-like, frame, or a list of those, optional
            The exogenous columns of the next ``n_steps`` rows; forecast i depends on its rows
            up to i. Frames are matched by name and time. For a long X it is a long frame, in which
            columns that are constant within each series may be omitted.

        Returns
        -------
        array-like, frame, or a list of those
            ``n_steps`` rows for each sequence. A regular time index is continued.
        """
        dataset, rows = self._read_history(X, y)
        model = get_causal_model(self)
        model.check_has_feedback()
        check_horizon(n_steps, len(dataset.series) * rows.shape[1])
        names = self._get_input_schema().feature_names or dataset.column_names
        columns = model.columns
        horizon = self._read_horizon(dataset, exog, names, n_steps)
        future = columns.build_rows(
            horizon.to_float_rows(columns.feature_count, names),
            times=read_times(dataset, columns, horizon.offsets),
        )
        values, _ = model.forecast_series(rows, dataset.offsets, future, horizon.offsets)
        return horizon.build_output(values, columns.replayed)

    def _read_horizon(self, dataset: Dataset, exog: Data, names: Any, n_steps: int) -> Horizon:
        """Read ``exog``. An omitted static column is NaN, which the model forward fills."""
        exogenous = self._fitted_model.columns.exogenous
        if not isinstance(dataset, PanelDataset):
            exogs = dataset.split_argument(exog, "exog")
            return ListHorizon.from_exog(dataset, exogs, names, [exogenous] * len(exogs), n_steps)
        panel = dataset.panel
        static = self._find_static_columns(dataset)
        future = read_panel_exog(
            read_exog_rows(exog, panel), panel, names, exogenous, static, n_steps
        )
        return PanelHorizon(dataset, future)

    def _find_static_columns(self, dataset: Dataset) -> Ints:
        """Return the columns that are constant within each series, here and in training."""
        columns = self._training_rows.static_columns
        return columns[find_static_columns(dataset.values[:, columns], dataset.offsets)]

    def complete(self, X: Data, *, smooth: bool = False) -> Data:
        """Fill the gaps in each sequence, and leave every observed value as it is.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            Sequences with NaN in their gaps. Timestamps missing from a regular index are gaps too.
        smooth : bool, default=False
            Whether to use the rows after a gap as well as those before.

        Returns
        -------
        array-like, frame, or a list of those
            X with predictions in the gaps of replayed columns. The others are forward filled, and
            take their training mean before their first value.
        """
        check_parameter("smooth", smooth, *FLAG)
        dataset = self._read_observed_input(X)
        model = get_causal_model(self)
        filled = model.impute_gaps(
            build_dataset_rows(dataset, model.columns), dataset.offsets, smooth
        )
        values = np.where(np.isnan(dataset.values), filled, dataset.values)
        return dataset.build_completed(values)

    def stream(self, X: Data, y: Data = None) -> Stream:
        """Return the state after a history, to update and forecast from at constant cost.

        Parameters
        ----------
        X : array-like or frame
            One sequence, or a long frame with one key.
        y : array-like, optional
            Its targets, if ``fit`` had them.

        Returns
        -------
        Stream
            An object with ``update`` and ``forecast``.
        """
        if is_collection(X):
            raise ValueError(
                "A stream follows one sequence, but X holds a list. Make one for each."
            )
        dataset, rows = self._read_history(X, y)
        model = get_causal_model(self)
        static = self._find_static_columns(dataset)
        return Stream(model, self._get_input_schema(), dataset, rows, static)


def get_causal_model(regressor: SequenceRegressor) -> FittedModel:
    """Return the model of a fitted regressor, or raise if it looks ahead."""
    model = regressor._fitted_model  # noqa: SLF001
    model.check_is_causal()
    return model


def get_training_rows(regressor: SequenceRegressor) -> TrainingRows:
    """Return what a fitted regressor stores about its training rows."""
    return regressor._training_rows  # noqa: SLF001
