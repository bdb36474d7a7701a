"""Forecast and fill gaps through a Pipeline."""

from typing import Any, cast

from .._data.panel_dataset import PanelDataset
from .._parameters import FLAG, check_parameter
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.imputation import impute_dataset
from .._pipeline.panels import check_series_independent
from .._pipeline.unwrapping import unwrap_estimator
from .._pipeline.validation import check_series_kept_apart
from .._typing import Data


def forecast(estimator: Any, X: Data, y: Data = None, *, n_steps: int, exog: Data = None) -> Data:
    """Continue each sequence after its last row, in the units of the data passed.

    Parameters
    ----------
    estimator : fitted regressor, Pipeline, TransformedTargetRegressor or search
        It may also end in any scikit-learn regressor that was fitted to the next value.
    X : array-like, frame, or a list of those
        The history, in its raw columns.
    y : array-like, optional
        Its targets, if ``fit`` had them. The forecast then continues y.
    n_steps : int
        The forecast horizon, in rows.
    exog : array-like, frame, or a list of those, optional
        The raw exogenous columns of the next ``n_steps`` rows; row i first affects
        step i of the forecast. Frames are matched by name and time. For a long X it is a long
        frame, in which columns that are constant within each series may be omitted.

    Returns
    -------
    array-like, frame, or a list of those
        ``n_steps`` rows for each sequence. A regular time index is continued.
    """
    unwrapped = unwrap_estimator(estimator)
    if unwrapped.is_bare:
        return unwrapped.regressor.forecast(X, y, n_steps=n_steps, exog=exog)
    forecaster = PipelineForecaster(unwrapped, unwrapped.read_dataset(X, y))
    horizon = forecaster.read_horizon(exog, n_steps)
    return horizon.build_output(forecaster.forecast_ahead(horizon), forecaster.feedback.replayed)


def complete(estimator: Any, X: Data, *, smooth: bool = False) -> Data:
    """Fill the gaps in each sequence, and leave every observed value as it is.

    Parameters
    ----------
    estimator : fitted regressor, Pipeline or search
        A Pipeline's steps must work row by row, as scalers and encoders do.
    X : array-like, frame, or a list of those
        Sequences in their raw columns. Missing timestamps in a regular index are gaps too.
    smooth : bool, default=False
        Whether to use the rows after a gap as well as those before.

    Returns
    -------
    array-like, frame, or a list of those
        X with predictions in the gaps of replayed columns, and the other numeric columns
        forward filled.
    """
    check_parameter("smooth", smooth, *FLAG)
    unwrapped = unwrap_estimator(estimator)
    if not unwrapped.is_native:
        raise ValueError(f"complete needs one of skseq's regressors; got {unwrapped.regressor!r}.")
    if not unwrapped.transformers:
        return unwrapped.regressor.complete(X, smooth=smooth)
    dataset = unwrapped.read_dataset(X, None)
    check_series_kept_apart(unwrapped, dataset)
    completed = impute_dataset(unwrapped, dataset, smooth)
    if isinstance(dataset, PanelDataset):  # checked without the gaps, which a step may reject
        completed_dataset = cast(PanelDataset, unwrapped.read_dataset(completed, None))
        check_series_independent(unwrapped, completed_dataset)
    return completed
