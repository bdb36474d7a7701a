"""scikit-learn estimators that learn sequences with small recurrent networks."""

from . import datasets
from ._evaluation.anomalies import score_anomalies
from ._evaluation.backtest_result import Backtest
from ._evaluation.backtesting import backtest
from ._evaluation.causality import check_causality
from ._evaluation.forecasting import complete, forecast
from ._evaluation.quantiles import Interval, forecast_interval, forecast_quantiles, forecast_samples
from ._evaluation.scoring import ReplayScorer, make_replay_scorer
from ._evaluation.splitting import RollingOriginSplit
from ._plots.bands import BandsDisplay
from ._plots.coverage import CoverageDisplay
from ._plots.forecast import ForecastDisplay
from ._plots.response import ResponseDisplay
from ._regressors.multiscale import RecurrentMultiscaleRegressor
from ._regressors.replay import SequenceReplayRegressor
from ._regressors.stream import Stream
from ._serialization.public_names import assign_public_module as _assign_public_module
from ._transformers.bank import InterpolationBank
from ._transformers.dwt import DWTTransformer
from ._transformers.scaler import SequenceMinMaxScaler

__version__ = "0.2.0"
__all__ = [
    "Backtest",
    "BandsDisplay",
    "CoverageDisplay",
    "DWTTransformer",
    "ForecastDisplay",
    "InterpolationBank",
    "Interval",
    "RecurrentMultiscaleRegressor",
    "ReplayScorer",
    "ResponseDisplay",
    "RollingOriginSplit",
    "SequenceMinMaxScaler",
    "SequenceReplayRegressor",
    "Stream",
    "backtest",
    "check_causality",
    "complete",
    "datasets",
    "forecast",
    "forecast_interval",
    "forecast_quantiles",
    "forecast_samples",
    "make_replay_scorer",
    "score_anomalies",
]

for _saved_class in (
    DWTTransformer,
    InterpolationBank,
    RecurrentMultiscaleRegressor,
    ReplayScorer,
    RollingOriginSplit,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
):
    _assign_public_module(_saved_class)
