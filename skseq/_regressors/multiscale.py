"""The multiscale regressor."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils import Bunch

from .._data.dataset import Dataset
from .._model.columns import ColumnMapping
from .._model.filter_tree import BASES, check_packet_level
from .._model.training_data import TrainingData
from .._model.wavelets import DECOMPOSITIONS, INTERPOLATIONS
from .._parameters import LEVEL_RANGE, MAX_BAND_LAGS, MAX_NEURONS, ParameterRules, Range, Seed
from .._serialization import codec
from .._training import config
from .._training.assembly import TrainingResult
from .._training.band_networks import MultiscaleSettings
from .._training.multiscale import fit_multiscale_model
from .._training.settings import TrainingSettings
from .._transformers.bank import build_fitted_bank
from .._transformers.dwt import DWTTransformer, build_fitted_dwt
from .._transformers.scaler import build_fitted_scaler
from .._typing import Data
from .base import SequenceRegressor
from .parameters import COMMON_RULES
from .replay import build_band_regressor


class RecurrentMultiscaleRegressor(SequenceRegressor):
    """Recurrent networks at many time scales, for series and systems with long memory.

    The band model has three stages: split the inputs into wavelet bands; predict each band with
    its own small network; and reconstruct with a feed-forward network, which reads the bands at
    lags spaced by their scale and corrects a long, regularized autoregression, the linear baseline.

    By default no stage looks ahead, and validation selects among the band model, a *storage* model
    of gated stores that the exogenous inputs fill and drain, a *long-lag* model that finds windows
    up to thousands of rows back, and every candidate of :class:`SequenceReplayRegressor`. The
    attributes of the first two stages describe the band model, also if it was not selected.

    Parameters
    ----------
    n_neurons : int, default=4
        The neurons in each band's network. A storage layer has twice as many stores; the recurrent
        and state-space candidates have three times as many neurons, the feed-forward ones six.
    K : int or "auto", default="auto"
        The band steps replayed in training each band's network, and with "indirect" bands the rows
        replayed in training and validating the candidates. "auto" is 4, except that with the
        candidates of :class:`SequenceReplayRegressor` the rows grow up to 32, as they do there.
    wavelet : str or pywt.Wavelet, default="haar"
        Any discrete wavelet of PyWavelets.
    level : int or "auto", default="auto"
        The depth of the decomposition, which also sets the initial time constants of the stores.
        "auto" covers a tenth to a fifth of the data. An integer excludes the candidates of
        :class:`SequenceReplayRegressor`, except the state-space model.
    basis : {"octave", "packet", "pyramid"}, default="octave"
        The bands, as in :class:`DWTTransformer`. "packet" trains 2^level band networks, so its
        ``level`` is at most 8, and "auto" is at most 4.
    decomposition : {"indirect", "decimated", "direct"}, default="indirect"
        As in :class:`DWTTransformer`. "direct" is the published form. It looks ahead, so it can
        map one whole series to another but cannot forecast.
    reconstruction : {"bank", "idwt"}, default="bank"
        What comes before the feed-forward network: the interpolation bank, or the inverse
        transform, which needs ``decomposition="direct"``.
    interpolation : {"hold", "zero", "wavelet"}, default="hold"
        The kind of :class:`InterpolationBank`. "indirect" bands have no gaps for it to fill.
    input_memory : int or "auto", default="auto"
        The number of values of each band that the reconstruction reads. An integer leaves only the
        band model to select, as do other decompositions and ``early_stopping=False``.
    n_hidden : int, default=8
        The hidden units in each member of the reconstruction and of the long-lag model.
    solver : {"auto", "lm", "lbfgs"}, default="auto"
        "auto" is Levenberg-Marquardt ("lm") up to 1,600 weights and L-BFGS beyond.
    activation : {"tanh", "saturated", "identity"}, default="tanh"
        The activation function of the neurons. "identity" excludes the storage model.
    replayed : "auto", or column names or positions, default="auto"
        As in :class:`SequenceReplayRegressor`.
    alpha : float, default=1.0
        The strength of the L2 regularization toward the initial weights.
    n_members : int, default=4
        The networks of the selected candidate whose outputs are averaged.
    early_stopping : bool, default=True
        Whether each network stops on validation error.
    max_iter : int, default=100
        The maximum number of iterations for a network.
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
        Threads for the bands and the members. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights and the sampling.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    level_ : int
        The level used.
    banded_ : ndarray of int
        The columns of X that are split into bands: all but constant columns and, unless
        ``decomposition="direct"``, calendar columns.
    scaler_ : SequenceMinMaxScaler
        Scales those columns.
    dwt_ : DWTTransformer
        Splits them.
    band_networks_ : list of SequenceReplayRegressor
        One for each band, lowest frequency first. At level j, it reads every 2^j-th row.
    bank_ : InterpolationBank
        Fills the rows between critically sampled coefficients.
    reconstruction_ : Bunch
        The selected candidate's weights, apart from any stores or state-space model: ``linear``
        and ``intercept``, and for each member ``hidden`` and ``readout``, on the features
        ``[taps, 1] @ mixing``.
    replayed_ : ndarray of int
        The positions of the replayed columns.
    K_ : int
        The replay length of the selected candidate.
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
        The selected candidate's mean squared one-step training error after each iteration, in
        standardized units.
    n_iter_ : int
        The largest number of iterations among the members; 1 if only the baseline was fitted.
    n_features_in_ : int
        The columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X was a frame.

    Examples
    --------
    >>> from skseq import RecurrentMultiscaleRegressor
    >>> from skseq.datasets import make_long_memory
    >>> series = make_long_memory(500, random_state=0)
    >>> model = RecurrentMultiscaleRegressor(level=3, random_state=0).fit(series)
    >>> len(model.band_networks_), model.forecast(series, n_steps=10).shape
    (4, (10, 1))
    """

    _saved_kind = "multiscale"
    _saved_fields = codec.MULTISCALE_REGRESSOR
    _parameter_rules: ClassVar[ParameterRules] = {
        **COMMON_RULES,
        "level": ("auto", LEVEL_RANGE),
        "basis": BASES,
        "decomposition": DECOMPOSITIONS,
        "reconstruction": ("bank", "idwt"),
        "interpolation": INTERPOLATIONS,
        "input_memory": ("auto", Range(Integral, 1, MAX_BAND_LAGS)),
        "n_hidden": (Range(Integral, 1, MAX_NEURONS),),
    }
    dwt_: DWTTransformer

    def __init__(
        self,
        n_neurons: int = 4,
        *,
        K: int | str = "auto",
        wavelet: Any = "haar",
        level: int | str = "auto",
        basis: str = "octave",
        decomposition: str = "indirect",
        reconstruction: str = "bank",
        interpolation: str = "hold",
        input_memory: int | str = "auto",
        n_hidden: int = 8,
        solver: str = "auto",
        activation: str = "tanh",
        replayed: Any = "auto",
        alpha: float = 1.0,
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
        self.wavelet = wavelet
        self.level = level
        self.basis = basis
        self.decomposition = decomposition
        self.reconstruction = reconstruction
        self.interpolation = interpolation
        self.input_memory = input_memory
        self.n_hidden = n_hidden
        self.solver = solver
        self.activation = activation
        self.replayed = replayed
        self.alpha = alpha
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
    def reconstruction_(self) -> Bunch:
        """The last stage's weights."""
        weights = self._fitted_model.weights
        return Bunch(
            linear=weights.baseline.coef[-1],
            intercept=weights.baseline.intercept[-1],
            mixing=weights.network.mixing,
            hidden=weights.network.hidden,
            readout=weights.network.readout,
        )

    def _read_training_data(self, X: Data, y: Data = None) -> Dataset:
        dataset = super()._read_training_data(X, y)
        check_packet_level(self.basis, self.level)
        return dataset

    def _has_memory_candidates(self) -> bool:
        is_automatic = self.early_stopping and self.input_memory == "auto"
        return bool(is_automatic and self.decomposition == "indirect")

    def _has_full_band_candidates(self) -> bool:
        return self._has_memory_candidates() and self.level == "auto"

    def _get_auto_replay_length(self) -> int:
        return config.MAX_AUTO_K if self._has_full_band_candidates() else config.FIXED_AUTO_K

    def _has_state_space_candidate(self, data: TrainingData) -> bool:
        return self.decomposition != "direct" and super()._has_state_space_candidate(data)

    def _get_state_space_settings(
        self, data: TrainingData, settings: TrainingSettings
    ) -> TrainingSettings:
        neuron_count = min(config.FULL_BAND_SIZE_RATIO * settings.n_neurons, MAX_NEURONS)
        return super()._get_state_space_settings(data, settings._replace(n_neurons=neuron_count))

    def _train_weights(
        self, data: TrainingData, mapping: ColumnMapping, settings: TrainingSettings
    ) -> tuple[TrainingResult, dict[str, Any]]:
        if self.reconstruction == "idwt" and self.decomposition != "direct":
            raise ValueError(
                'reconstruction="idwt" needs decomposition="direct"; got '
                f"decomposition={self.decomposition!r}."
            )
        if self.decomposition == "direct" and len(data.replayed):
            warnings.warn(
                'decomposition="direct" looks ahead, and the target is the next value of X. Its '
                'errors will be lower than any forecast can reach. Use "indirect" or "decimated".',
                stacklevel=4,
            )
        multiscale = MultiscaleSettings(
            wavelet=self.wavelet,
            level=None if self.level == "auto" else int(self.level),
            basis=self.basis,
            decomposition=self.decomposition,
            reconstruction=self.reconstruction,
            interpolation=self.interpolation,
            input_memory=None if self.input_memory == "auto" else int(self.input_memory),
            n_hidden=int(self.n_hidden),
            has_memory_candidates=self._has_memory_candidates(),
            has_full_band_candidates=self._has_full_band_candidates(),
        )
        result, fit = fit_multiscale_model(data, mapping, settings, multiscale)
        stages = fit.stages
        # These estimators are for inspection; the model itself runs on its weights alone.
        attributes = {
            "level_": stages.transform.level,
            "banded_": mapping.value_columns[stages.banded_inputs],
            "scaler_": build_fitted_scaler(stages.scaling),
            "dwt_": build_fitted_dwt(self.wavelet, stages.transform, fit.scaled_means),
            "band_networks_": [build_band_regressor(band) for band in fit.network_fits],
            "bank_": build_fitted_bank(self.wavelet, stages.interpolator, len(fit.scaled_means)),
        }
        return result, attributes
