"""An sktime forecaster that wraps a skseq estimator. It requires the extra ``skseq[sktime]``."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from . import SequenceReplayRegressor, forecast, forecast_quantiles

__all__ = ["SequenceForecaster"]

_FRAME_TYPES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]


class _Request(NamedTuple):
    """The arguments of a skseq forecast, and the rows of it that a horizon selects."""

    history: pd.DataFrame
    n_steps: int
    exog: pd.DataFrame | None
    index: pd.Index  # the labels of all rows of the forecast: n_steps for each series
    rows: np.ndarray  # the selected positions in that index


def _merge_rows(old: pd.DataFrame | None, new: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of both frames in sorted order. A new row replaces one with its label."""
    if old is not None:
        new = pd.concat([old[~old.index.isin(new.index)], new])
    return new.sort_index()


def _get_keys(index: pd.Index) -> pd.Index:
    """Return the series key of each row, which is 0 if there is only one series."""
    return index.droplevel(-1) if index.nlevels > 1 else pd.Index(np.zeros(len(index), np.int64))


def _find_last_rows(index: pd.Index) -> pd.Index:
    """Return the label of the last row of each series, from a sorted index."""
    return index[~_get_keys(index).duplicated(keep="last")]


def _infer_frequency(index: pd.Index) -> str | None:
    """Return the frequency of the timestamps of all series, since a MultiIndex stores none."""
    times = index.get_level_values(-1).unique().sort_values()
    return times.inferred_freq if isinstance(times, pd.DatetimeIndex) else None


def _select_columns(frame: pd.DataFrame, columns: pd.Index, name: str) -> pd.DataFrame:
    """Return the ``columns`` of a frame, or raise if it lacks one."""
    if missing := [column for column in columns if column not in frame.columns]:
        raise ValueError(f"{name} lacks the columns {missing}, which it had in fit.")
    return frame[columns]


def _name_columns(y_columns: pd.Index, X_columns: Any) -> list[str]:
    """Return a unique string for each column of y and then of X, keeping names that qualify."""
    names: list[str] = []
    for prefix, columns in (("y", y_columns), ("x", X_columns)):
        for position, name in enumerate(columns):
            name = name if isinstance(name, str) else f"{prefix}{position}"
            while name in names:
                name += "_"
            names.append(name)
    return names


class SequenceForecaster(BaseForecaster):
    """An sktime forecaster that fits a skseq estimator.

    The estimator receives one frame: the columns of y, and then those of X, which are exogenous.
    A panel or a hierarchy is fitted as one model, and each series is forecast from its own end.
    X is forward filled between the steps of a horizon with gaps. ``update`` extends the history,
    and with ``update_params=True`` refits the estimator on all of it. There are no in-sample
    predictions.

    Parameters
    ----------
    estimator : skseq regressor, Pipeline or search, optional
        It is cloned, and fitted without y. The default is ``SequenceReplayRegressor()``.
        ``replayed="auto"`` selects the leading columns, one for each column of y. So set
        ``replayed`` if Pipeline steps reorder the columns and there is an X.

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone.

    Examples
    --------
    >>> import pandas as pd
    >>> from skseq.sktime import SequenceForecaster
    >>> y = pd.Series([1.0, 3.0, 2.0, 5.0] * 25)
    >>> SequenceForecaster().fit(y).predict(fh=[1, 4]).round(2).to_dict()
    {100: 1.0, 103: 5.0}
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "skseq developers",
        "maintainers": "skseq developers",
        "y_inner_mtype": _FRAME_TYPES,
        "X_inner_mtype": _FRAME_TYPES,
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> Self:
        self._targets = y.sort_index()
        self._covariates = None if X is None else X.sort_index()  # it may run past the end of y
        self._last_rows = _find_last_rows(self._targets.index)
        self._column_names = _name_columns(y.columns, [] if X is None else X.columns)
        self._frequency = getattr(self.cutoff, "freq", None) or _infer_frequency(y.index)
        self._fit_estimator()
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        y = _select_columns(y, self._targets.columns, "y")
        self._covariates = self._merge_covariates(X)
        self._targets = _merge_rows(self._targets, y)
        # As with sktime's cutoff, a series now ends where y does, even if that is earlier.
        is_updated = _get_keys(self._last_rows).isin(_get_keys(y.index))
        last_rows = _find_last_rows(y.index.sort_values())
        self._last_rows = last_rows.append(self._last_rows[~is_updated]).sort_values()
        if update_params:
            self._fit_estimator()
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        history, n_steps, exog, index, rows = self._build_request(fh, X)
        values = forecast(self.estimator_, history, n_steps=n_steps, exog=exog)
        self._check_outputs(values.columns)
        return pd.DataFrame(values.to_numpy()[rows], index[rows], self._targets.columns)

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        history, n_steps, exog, index, rows = self._build_request(fh, X)
        levels, positions = np.unique(alpha, return_inverse=True)  # sktime allows duplicates
        frame = forecast_quantiles(
            self.estimator_, history, n_steps=n_steps, quantiles=levels.tolist(), exog=exog
        )
        has_one_output = frame.columns.nlevels == 1
        self._check_outputs(self._column_names[:1] if has_one_output else frame.columns.unique(0))
        values = frame.to_numpy().reshape(len(frame), -1, len(levels))[rows][..., positions]
        columns = self._get_columns("predict_quantiles", alpha=alpha)
        return pd.DataFrame(values.reshape(len(rows), -1), index[rows], columns)

    def _check_outputs(self, names: Any) -> None:
        """Raise unless the estimator predicts exactly the columns of y."""
        expected = self._column_names[: self._targets.shape[1]]
        if list(names) != expected:
            raise ValueError(
                f"estimator forecasts the columns {list(names)}, but y has {expected}. Set its "
                "replayed parameter to the columns of y."
            )

    def _fit_estimator(self) -> None:
        """Fit a clone of ``estimator`` to the history."""
        estimator = SequenceReplayRegressor() if self.estimator is None else clone(self.estimator)
        if get_tags(estimator).target_tags.required:
            raise TypeError(
                "estimator must be a skseq regressor, or a Pipeline or search that ends in one, "
                f"since it is fitted without y; got {estimator!r}."
            )
        for name, value in estimator.get_params().items():
            is_automatic = isinstance(value, str) and value == "auto"
            # Without X, a Pipeline's regressor replays every feature, however many there are.
            has_other_columns = name.endswith("__replayed") and self._covariates is not None
            if is_automatic and (name == "replayed" or has_other_columns):
                estimator.set_params(**{name: list(range(self._targets.shape[1]))})
        self.estimator_ = estimator.fit(self._build_history(self._covariates))

    def _merge_covariates(self, X: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return the stored rows of X with some new ones; None if the fit had no X."""
        if X is None or self._covariates is None:
            return self._covariates
        return _merge_rows(self._covariates, _select_columns(X, self._covariates.columns, "X"))

    def _build_history(self, covariates: pd.DataFrame | None) -> pd.DataFrame:
        """Return the columns of y and of X, up to the last row of each series."""
        index = self._targets.index
        series_ids = _get_keys(self._last_rows).get_indexer(_get_keys(index))
        last_times = self._last_rows.get_level_values(-1)[series_ids]
        history = self._targets[index.get_level_values(-1) <= last_times]
        index = history.index
        if index.dtype.kind in "iu" and np.diff(index).min(initial=2) == 1:
            # skseq reads integer labels as consecutive rows, so make the gaps explicit.
            history = history.reindex(pd.RangeIndex(index[0], index[-1] + 1, name=index.name))
        if covariates is not None:
            history = pd.concat([history, covariates.reindex(history.index)], axis=1)
        return history.set_axis(self._column_names, axis=1)

    def _locate_horizon(self, fh: ForecastingHorizon) -> tuple[pd.Index, np.ndarray]:
        """Return the labels of a forecast that covers ``fh`` in each series, and the rows of fh."""
        end_ids, ends = self._last_rows.get_level_values(-1).factorize()
        cutoffs = [ends[[position]] for position in range(len(ends))]
        frequency = None
        if isinstance(ends, pd.DatetimeIndex):
            if (frequency := self._frequency or fh.freq) is None:
                raise ValueError(
                    "The timestamps of y have no regular frequency. Call asfreq() or to_period() "
                    "on y, or pass fh as a ForecastingHorizon with freq."
                )
            cutoffs = [pd.DatetimeIndex(cutoff, freq=frequency) for cutoff in cutoffs]
        steps = np.array([fh.to_relative(cutoff).to_numpy() for cutoff in cutoffs])
        if steps.min() < 1:
            raise NotImplementedError(
                f"SequenceForecaster has no in-sample predictions, but fh={fh} is not after the "
                "end of every series."
            )
        n_steps = int(steps.max())
        all_steps = ForecastingHorizon(np.arange(1, n_steps + 1), freq=frequency)
        first, *others = (all_steps.to_absolute_index(cutoff) for cutoff in cutoffs)
        index = first.rename(self._last_rows.names[-1])
        if self._last_rows.nlevels > 1:
            times = first.append(others)[(n_steps * end_ids[:, None] + np.arange(n_steps)).ravel()]
            labels = self._last_rows.repeat(n_steps)
            keys = [labels.get_level_values(level) for level in range(labels.nlevels - 1)]
            index = pd.MultiIndex.from_arrays([*keys, times], names=labels.names)
        return index, (n_steps * np.arange(len(end_ids))[:, None] + steps[end_ids] - 1).ravel()

    def _build_request(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> _Request:
        """Translate a horizon and its X to the arguments of a skseq forecast."""
        index, rows = self._locate_horizon(fh)
        covariates = self._merge_covariates(X)
        exog = None
        if covariates is not None:
            is_missing = ~index[rows].isin(covariates.index)
            if not is_missing.any():
                exog = covariates.reindex(covariates.index.union(index))
                exog = exog.groupby(_get_keys(exog.index).factorize()[0]).ffill().reindex(index)
                exog.columns = self._column_names[self._targets.shape[1] :]
                exog = exog if index.nlevels > 1 else exog.reset_index(drop=True)
            elif X is not None or index.nlevels == 1:  # a panel needs no X for static columns
                raise ValueError(
                    "The forecaster was fitted with X, so X must have a row for each step of fh, "
                    f"but it lacks {index[rows][is_missing][0]}."
                )
            covariates = _merge_rows(covariates, self._covariates)  # X only fills in the history
        n_steps = len(index) // len(self._last_rows)
        return _Request(self._build_history(covariates), n_steps, exog, index, rows)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the parameters of small, fast instances for sktime's ``check_estimator``.

        Parameters
        ----------
        parameter_set : str, default="default"
            Ignored, since there is one set.

        Returns
        -------
        list of dict
            The parameters of each instance.
        """
        # The checks fit hundreds of times, and these solvers skip the model selection.
        return [
            {"estimator": SequenceReplayRegressor(2, solver=solver, max_iter=1, random_state=0)}
            for solver in ("basic", "refined")
        ]
