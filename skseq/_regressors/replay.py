"""The replay regressor."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from .._data.continuation import read_continuation
from .._data.dataset import Dataset
from .._data.index import LastTimestamp, SeriesEnd
from .._data.preparation import convert_rows_to_dataset, mask_confirmed_outliers
from .._data.training_rows import TrainingRows
from .._fitted import set_fitted_attributes
from .._kernels.algebra import ACTIVATIONS
from .._model.columns import ColumnMapping, ColumnRoles
from .._model.fitted_model import FittedModel
from .._model.limits import TargetLimits
from .._model.network import NetworkEnsemble
from .._model.replay import ReplayModel
from .._model.training_data import TrainingData
from .._parameters import MAX_LAG_ORDER, ParameterRules, Range, Seed, check_parameters
from .._serialization import codec
from .._training import config
from .._training.assembly import TrainingResult
from .._training.band_networks import BandNetworkFit
from .._training.replay import fit_replay_model, update_replay_model
from .._training.settings import TrainingSettings
from .._training.szita_lorincz import PUBLISHED_SOLVERS, fit_published_model, is_published_model
from .._typing import Data, Floats
from .base import SequenceRegressor
from .fitting import get_model_attributes
from .parameters import COMMON_RULES, SOLVERS


class SequenceReplayRegressor(SequenceRegressor):
    """A small recurrent network, trained to continue a sequence from any point.

    The loss is the error of K-step replays, in which the network reads its own outputs. By
    default the network corrects a regularized autoregression, the linear baseline. Candidates with
    different lags and networks compete on multi-step validation error, with each other and with
    the linear and naive forecasts. So noisy data fall back on a baseline. Another candidate is a
    state-space model of level, trend and seasons, which works at the scale of each series, and so
    serves panels and short series. If it is selected, ``input_memory_``, ``loss_curve_`` and
    ``n_iter_`` describe the best of the others.

    Parameters
    ----------
    n_neurons : int or "auto", default="auto"
        The neurons in each member, at most 1,024. "auto" is 12 in a recurrent candidate and 24 in
        a feed-forward one.
    K : int or "auto", default="auto"
        The horizon whose error is minimized. The replays in training grow to this length, and the
        weights with the lowest K-step error are kept. "auto" validates on 32 steps, and stops
        growing when that no longer helps; it is 4 for the published solvers.
    solver : {"auto", "lm", "lbfgs", "basic", "refined"}, default="auto"
        "auto" is Levenberg-Marquardt ("lm") up to 1,600 weights, L-BFGS beyond, and Adam to
        memorize notes or symbols. "basic" and "refined" are the algorithms of Szita and Lőrincz
        (2004): one network with no baseline. They ignore ``input_memory``, ``n_members`` and
        ``early_stopping``.
    activation : {"tanh", "saturated", "identity"}, default="tanh"
        The activation function of the neurons.
    input_memory : int or "auto", default="auto"
        The number of past rows that the model reads, limited by the length of the data. Up to 32,
        the neurons read each of them. "auto" selects it by validation error.
    replayed : "auto", or column names or positions, default="auto"
        The columns that are predicted and fed back; the others are exogenous. "auto" means all
        of them or, with y, those for which ``X[t + 1]`` repeats ``y[t]``.
    alpha : float, default=1.0
        The strength of the L2 regularization toward the initial weights; C for the published
        solvers.
    learning_rate : float, default=0.1
        The step size of the published solvers. The others ignore it.
    n_members : int, default=4
        The networks whose outputs are averaged.
    early_stopping : bool, default=True
        Whether to stop on validation error. Turn it off to memorize a sequence.
    max_iter : int, default=100
        The maximum number of iterations for a member. For L-BFGS and Adam, one is ten steps.
    tol : float, default=1e-3
        The minimum relative decrease in the loss that counts as an improvement.
    season_length : "auto", int or list of int, default="auto"
        The seasonal periods of the state-space model, in rows. "auto" finds up to two, from the
        time index and the data. An integer is the shortest period, to which one that the data show
        may be added; 1 is no season. A list is used as it is.
    calendar : "auto" or False, default="auto"
        "auto" lets the state-space model read the time of day, the weekday and the time of year
        from a time index, where validation supports them. It then needs that index to forecast.
        False gives the result of a plain array.
    non_negative : bool or "auto", default="auto"
        Whether forecasts and fills stay at or above 0, in the units of the raw data. "auto" bounds
        each predicted column that has no negative training value.
    outliers : {"auto", "keep"}, default="auto"
        "auto" treats missing-value codes and isolated, unexplained extreme values as missing.
        "keep" uses every value as it is.
    id_column : str or list of str, optional
        The columns that identify the series of a long frame. A MultiIndex needs neither this nor
        ``time_column``. Column positions and the fitted attributes do not count these columns.
    time_column : str, optional
        The column of timestamps, periods, date strings or integer steps. Without ``id_column``,
        the frame is one series.
    n_jobs : int, optional
        Threads for the members. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights and the sampling.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    replayed_ : ndarray of int
        The positions of the replayed columns.
    input_memory_ : int
        The number of past rows that the model reads.
    n_neurons_ : int
        The neurons in each member.
    K_ : int
        K or, for "auto", the longest replay that gave a member its weights, or else the first
        one tried. It is at most the longest sequence's length, and 1 without a replayed column.
    season_length_ : ndarray of int
        The periods of the state-space model, also if another candidate was selected. It is empty
        if there are none, or if that model did not compete.
    validation_scores_ : dict of str to float
        Each candidate's validation loss, that of the selected one first: the geometric mean, over
        steps and outputs, of the standardized mean squared error. It is empty if none were
        compared.
    n_members_ : int
        The number of members whose output is not zero. With none, the model is linear.
    loss_curve_ : ndarray
        The mean squared one-step training error after each iteration, in standardized units,
        averaged over the members still training.
    n_iter_ : int
        The largest number of iterations among the members; 1 if only the baseline was fitted.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> import numpy as np
    >>> from skseq import SequenceReplayRegressor
    >>> series = np.tile([1.0, 3.0, 2.0, 5.0], 25)
    >>> SequenceReplayRegressor().fit(series).forecast(series, n_steps=5).round(2)
    array([1., 3., 2., 5., 1.])
    """

    _saved_kind = "replay"
    _saved_fields = codec.REPLAY_REGRESSOR
    _parameter_rules: ClassVar[ParameterRules] = {
        **COMMON_RULES,
        "n_neurons": ("auto", *COMMON_RULES["n_neurons"]),
        "solver": (*SOLVERS, *PUBLISHED_SOLVERS),
        "input_memory": ("auto", Range(Integral, 1, MAX_LAG_ORDER)),
        "learning_rate": (Range(Real, 0, 2, is_closed=False),),
    }
    _initial_network: NetworkEnsemble  # as the last full fit left it
    _full_fit_row_count: int  # the rows of that fit, or MAX_REFIT_ROWS if there will be no other

    def __init__(
        self,
        n_neurons: int | str = "auto",
        *,
        K: int | str = "auto",
        solver: str = "auto",
        activation: str = "tanh",
        input_memory: int | str = "auto",
        replayed: Any = "auto",
        alpha: float = 1.0,
        learning_rate: float = 0.1,
        n_members: int = 4,
        early_stopping: bool = True,
        max_iter: int = 100,
        tol: float = 1e-3,
        season_length: int | Sequence[int] | str = "auto",
        calendar: bool | str = "auto",
        non_negative: bool | str = "auto",
        outliers: str = "auto",
        id_column: str | list[str] | None = None,
        time_column: str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_neurons = n_neurons
        self.K = K
        self.solver = solver
        self.activation = activation
        self.input_memory = input_memory
        self.replayed = replayed
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.n_members = n_members
        self.early_stopping = early_stopping
        self.max_iter = max_iter
        self.tol = tol
        self.season_length = season_length
        self.calendar = calendar
        self.non_negative = non_negative
        self.outliers = outliers
        self.id_column = id_column
        self.time_column = time_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def n_neurons_(self) -> int:
        """The number of neurons in each member."""
        model = self._fitted_model
        correction = model.state_space and model.state_space.correction
        return (correction or model.weights.network).hidden.shape[2]

    def _get_auto_replay_length(self) -> int:
        return config.FIXED_AUTO_K if self.solver in PUBLISHED_SOLVERS else config.MAX_AUTO_K

    def _is_screened(self) -> bool:
        return self.n_neurons == "auto" and super()._is_screened()

    def _has_state_space_candidate(self, data: TrainingData) -> bool:
        return self.solver not in PUBLISHED_SOLVERS and super()._has_state_space_candidate(data)

    def _train_weights(
        self, data: TrainingData, mapping: ColumnMapping, settings: TrainingSettings
    ) -> tuple[TrainingResult, dict[str, Any]]:
        if self.solver in PUBLISHED_SOLVERS:
            result = fit_published_model(data, settings, self.learning_rate)
        else:
            lag_order = None if self.input_memory == "auto" else int(self.input_memory)
            is_auto = self.n_neurons == "auto"
            feedforward_count = config.AUTO_FEEDFORWARD_NEURONS if is_auto else settings.n_neurons
            result = fit_replay_model(data, settings, lag_order, feedforward_count)
        return result, _get_weight_attributes(result.model)

    def _compute_fitted_attributes(
        self, dataset: Dataset, sample_weights: Floats | None = None
    ) -> dict[str, Any]:
        attributes = super()._compute_fitted_attributes(dataset, sample_weights)
        training_rows = attributes["_training_rows"]
        can_refit = len(training_rows.recent) == training_rows.row_count and sample_weights is None
        row_count = training_rows.row_count if can_refit else config.MAX_REFIT_ROWS
        return attributes | {"_full_fit_row_count": row_count}

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Train on rows that continue the sequence last seen.

        The first call is ``fit``, and so is any that grows the data by a quarter, up to 400 rows.
        Later calls continue training the networks, on the new rows and on earlier ones
        whose weight decays by a factor of e in 200 rows. So the model follows a change in the
        dynamics, at a cost that does not grow with the rows seen. A state-space model keeps its
        networks, since its filters follow the series by themselves.

        Parameters
        ----------
        X : array-like or frame
            The next rows. After the first call, a long frame must have one key: that of the
            series that appeared last in the training data.
        y : array-like, optional
            Their targets, if the first call had them.

        Returns
        -------
        self
            The regressor.
        """
        if not hasattr(self, "_fitted_model"):
            return self.fit(X, y)
        check_parameters(self, self._parameter_rules)
        previous = self._training_rows
        columns = self._fitted_model.columns
        new_rows, end = read_continuation(
            X, y, self._get_input_schema(), columns, previous.get_end(), previous.last_key
        )
        rows = np.vstack([previous.recent, new_rows])
        if (
            self._full_fit_row_count < config.MAX_REFIT_ROWS
            and len(previous.recent) == previous.row_count
            and len(rows) >= config.REFIT_GROWTH * self._full_fit_row_count
        ):
            attributes = self._compute_refit_attributes(rows, end)
        else:
            attributes = self._compute_update_attributes(rows, len(new_rows))
        attributes["_training_rows"] = attributes["_training_rows"]._replace(
            time_span=previous.extend_time_span(end),
            end=LastTimestamp.from_end(end),
            last_key=previous.last_key,
        )
        return set_fitted_attributes(self, attributes)

    def _compute_refit_attributes(self, rows: Floats, end: SeriesEnd) -> dict[str, Any]:
        """Fit from the start. Earlier outliers are NaN in the rows, and must stay masked."""
        columns = self._fitted_model.columns
        dataset = convert_rows_to_dataset(rows, columns, self._get_input_schema(), end)
        attributes = self._compute_fitted_attributes(dataset)
        model = attributes["_fitted_model"]
        masked = np.unique(np.vstack([columns.masked_values, model.columns.masked_values]), axis=0)
        model = model._replace(columns=model.columns._replace(masked_values=masked))
        return attributes | {"_fitted_model": model, "_frequency": self._frequency}

    def _compute_update_attributes(self, rows: Floats, new_count: int) -> dict[str, Any]:
        """Continue training on the recent rows, of which the last ``new_count`` are new."""
        columns = self._fitted_model.columns
        limits = self._fitted_model.limits
        if np.isfinite(limits.innovation_limit):
            rows = mask_confirmed_outliers(rows, columns, self._get_input_schema())
        window = rows[-config.RECENT_ROW_COUNT - new_count :, : len(columns.mapping.center)]
        data = TrainingData.from_rows(window, np.array([0, len(window)]), columns.mapping)
        result = self._update_weights(data, new_count)
        limits = limits.extend_range(rows[:-1, columns.mapping.target_columns])
        model = FittedModel.from_weights(
            columns,
            limits,
            result.model,
            self._fitted_model.state_space,
            self._fitted_model.distribution,
        )
        result = result._replace(validation_scores=self.validation_scores_)
        training_rows = self._training_rows.append_rows(rows, new_count, model)
        return get_model_attributes(model, result) | {"_training_rows": training_rows}

    def _update_weights(self, data: TrainingData, new_count: int) -> TrainingResult:
        weights = cast(ReplayModel, self._fitted_model.weights)
        is_published = is_published_model(weights)
        if is_published != (self.solver in PUBLISHED_SOLVERS):
            raise ValueError(
                f"partial_fit cannot continue with solver={self.solver!r}, because the model was "
                f"fitted {'with' if is_published else 'without'} one of the solvers "
                f"{PUBLISHED_SOLVERS}, whose network differs. Restore the solver, or call fit."
            )
        if (
            self._fitted_model.selected_state_space is not None
            or not data.has_target[-new_count:].any()
        ):
            return TrainingResult(weights, self.loss_curve_, self.K_, {})
        with self._start_training(data, self.K_) as settings:
            if is_published:
                settings = settings._replace(max_iter=min(settings.max_iter, new_count))
                return fit_published_model(data, settings, self.learning_rate, weights)
            total_count = self._training_rows.row_count + new_count
            return update_replay_model(
                weights, data, settings, self._initial_network, new_count, total_count
            )


def _get_weight_attributes(weights: ReplayModel) -> dict[str, Any]:
    return {"_initial_network": weights.network, "input_memory_": weights.baseline.lag_order}


def build_band_regressor(fit: BandNetworkFit) -> SequenceReplayRegressor:
    """Return a fitted regressor that exposes one band network of a multiscale model."""
    (mapping, weights), settings, result = fit
    regressor = SequenceReplayRegressor(
        settings.n_neurons,
        K=settings.K,
        solver=settings.solver,
        activation=ACTIVATIONS[settings.activation],
        input_memory=config.BAND_NETWORK_LAG_ORDER,
        alpha=settings.alpha,
        n_members=settings.n_members,
        early_stopping=settings.early_stopping,
        max_iter=settings.max_iter,
        tol=settings.tol,
        non_negative=False,
        outliers="keep",
    )
    columns = ColumnRoles(
        mapping,
        feature_count=len(mapping.input_columns),
        target_names=None,
        is_target_flat=False,
        masked_values=np.empty((0, 2)),
    )
    limits = TargetLimits.create_unlimited(columns.output_count)
    attributes = {
        **_get_weight_attributes(weights),
        **get_model_attributes(FittedModel.from_weights(columns, limits, weights), result),
        "_training_rows": TrainingRows.create_empty(columns),
        "_full_fit_row_count": config.MAX_REFIT_ROWS,
        "_frequency": None,
        "season_length_": np.empty(0, dtype=np.int64),
        "n_features_in_": columns.feature_count,
    }
    return set_fitted_attributes(regressor, attributes)
