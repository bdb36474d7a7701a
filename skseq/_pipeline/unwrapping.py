"""Split a fitted estimator into the steps on X, the final regressor, and the steps on y."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.conversion import to_float_array
from .._data.dataset import Dataset
from .._data.long_layout import KeyColumns
from .._data.panel_dataset import PanelDataset
from .._data.reader import InputSchema, check_time_columns, read_dataset
from .._fitted import SequenceEstimator, get_input_schema, get_key_columns
from .._regressors.base import SequenceRegressor, get_training_rows
from .._typing import Data, Floats, Ints


def get_best_estimator(estimator: Any) -> Any:
    """Return a search's best estimator, or any other estimator as it is."""
    if hasattr(estimator, "cv_results_") and not hasattr(estimator, "best_estimator_"):
        raise ValueError("The search kept no best estimator. Fit it with refit=True.")
    return getattr(estimator, "best_estimator_", estimator)


def iterate_estimators(value: Any) -> Iterator[Any]:
    """Yield an estimator, and all that are nested in its parameters."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iterate_estimators(item)
    elif hasattr(value, "fit") and not isinstance(value, type):
        yield value
        if hasattr(value, "get_params"):
            yield from iterate_estimators(value.get_params(deep=False))


def find_key_columns(estimator: Any) -> KeyColumns:
    """Return the key columns of the first nested skseq estimator that has any."""
    parts = iterate_estimators(getattr(estimator, "best_estimator_", estimator))
    columns = (get_key_columns(part) for part in parts if isinstance(part, SequenceEstimator))
    return next((item for item in columns if item.names), KeyColumns())


def clone_for_refit(estimator: Any) -> Any:
    """Return an unfitted clone. Raise ``ValueError`` if a nested regressor is frozen."""
    estimator = get_best_estimator(estimator)
    while isinstance(estimator, FrozenEstimator):
        estimator = get_best_estimator(estimator.estimator)
    parts = iterate_estimators(estimator)
    if any(isinstance(part, FrozenEstimator) and hasattr(part, "predict") for part in parts):
        raise ValueError(
            "The regressor must be refitted here, so it cannot be a FrozenEstimator. To backtest "
            "it as it is, pass refit=False."
        )
    return clone(estimator)


def fit_before(estimator: Any, dataset: Dataset, train_lengths: Ints) -> Any:
    """Fit a clone to the first ``train_lengths[i]`` grid rows of each series i."""
    return clone_for_refit(estimator).fit(*dataset.take_before(train_lengths))


def accepts_many_series(estimator: Any) -> bool:
    """Return whether an estimator can be fitted to a list of series, as only skseq's can."""
    parts = iterate_estimators(clone_for_refit(estimator))
    wrappers = (Pipeline, SequenceEstimator)
    return all(isinstance(part, wrappers) or hasattr(part, "cv") for part in parts)


def flatten_steps(step: Any) -> list[Any]:
    """Return the transformers that a step applies in sequence."""
    if isinstance(step, FrozenEstimator):
        return flatten_steps(step.estimator)
    if isinstance(step, Pipeline):
        return [inner for _, item in step.steps for inner in flatten_steps(item)]
    return [] if step is None or (isinstance(step, str) and step == "passthrough") else [step]


class UnwrappedEstimator(NamedTuple):
    """The transformers of X in order, the final regressor, and the transformers of y in order."""

    transformers: list[Any]
    regressor: Any
    target_transformers: list[Any]
    source: Any  # the estimator that was unwrapped

    @property
    def is_native(self) -> bool:
        """Whether the regressor is one of skseq's."""
        return isinstance(self.regressor, SequenceRegressor)

    @property
    def is_bare(self) -> bool:
        """Whether it is a skseq regressor with no transformer of X or y."""
        return self.is_native and not (self.transformers or self.target_transformers)

    def read_dataset(self, X: Data, y: Data) -> Dataset:
        """Read X in its raw columns, and y."""
        stages = [*self.transformers, self.regressor]
        schemas = [
            get_input_schema(stage) for stage in stages if isinstance(stage, SequenceEstimator)
        ]
        schema = schemas[-1] if self.is_native else InputSchema()
        if self.transformers or not self.is_native:
            names = getattr(stages[0], "feature_names_in_", None)
            schema = schema._replace(
                feature_names=None if names is None else list(names),
                feature_count=None,
                frequency=next((item.frequency for item in schemas if item.frequency), None),
                requires_frequency=True,
                key_columns=find_key_columns(stages),
                keeps_keys=True,
            )
        if self.target_transformers:
            schema = schema._replace(target_count=None)
        dataset = read_dataset(X, y, schema)
        if self.transformers and not isinstance(dataset, PanelDataset):
            for series in dataset.series:
                check_time_columns(series.X)
        return dataset

    def encode_targets(self, y: Floats) -> Floats:
        """Convert targets, on the last axis, to the regressor's units."""
        return _apply_around_gaps([step.transform for step in self.target_transformers], y)

    def decode_targets(self, y: Floats) -> Floats:
        """Invert ``encode_targets``."""
        inverses = [step.inverse_transform for step in reversed(self.target_transformers)]
        return _apply_around_gaps(inverses, y)


def _apply_around_gaps(functions: list[Callable[[Floats], Data]], values: Floats) -> Floats:
    """Apply row-wise functions to (..., columns) ``values``, with a placeholder for each NaN."""
    if not functions:
        return values
    table = values.reshape(-1, values.shape[-1])
    is_missing = np.isnan(table)
    table = np.where(is_missing, np.fmax.reduce(table), table)
    for function in functions:
        table = to_float_array(function(table), "the transformed y")
    if is_missing.any():
        table = np.where(is_missing, np.nan, table)
    return table.reshape(*values.shape[:-1], -1)


def _check_not_shuffled(search: Any) -> None:
    """Raise if a halving search drew rows at random from one series or from a long frame."""
    if getattr(search, "resource", None) != "n_samples":
        return
    best = unwrap_estimator(get_best_estimator(search))
    if best.is_native:
        training_rows = get_training_rows(best.regressor)
        fingerprint = training_rows.fingerprint
        is_shuffled = fingerprint is not None and len(fingerprint.offsets) == 2
        is_shuffled |= training_rows.last_key is not None
    else:
        parts = iterate_estimators(search.best_estimator_)
        is_shuffled = any(isinstance(part, SequenceEstimator) for part in parts)
    if is_shuffled:
        raise ValueError(
            f'{type(search).__name__} with resource="n_samples" shuffles the rows of each fold, so '
            'its scores and its choice are meaningless for a sequence. Fit it with resource="max_'
            "iter\" (prefixed by the step's name in a Pipeline) and max_resources=100."
        )


def unwrap_estimator(estimator: Any) -> UnwrappedEstimator:
    """Unwrap searches, Pipelines and target transforms, however they are nested."""
    source = estimator
    transformers = []
    target_transformers = []
    while True:
        if isinstance(estimator, Pipeline):
            for _, step in estimator.steps[:-1]:
                transformers += flatten_steps(step)
            estimator = estimator.steps[-1][1]
            continue
        if not hasattr(estimator, "predict") and not hasattr(estimator, "cv_results_"):
            raise TypeError(f"estimator must be a regressor, or end in one; got {estimator!r}.")
        check_is_fitted(estimator)
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        elif isinstance(estimator, TransformedTargetRegressor):
            target_transformers.append(estimator.transformer_)
            estimator = estimator.regressor_
        elif get_best_estimator(estimator) is not estimator:
            _check_not_shuffled(estimator)
            estimator = get_best_estimator(estimator)
        else:
            return UnwrappedEstimator(transformers, estimator, target_transformers, source)
