"""The base of every public estimator: an atomic fit, and the saved form."""

from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._data.dataset import Dataset
from ._data.frequency import Frequency
from ._data.long_layout import KeyColumns
from ._data.reader import InputSchema, read_dataset
from ._parameters import ParameterRules, check_parameters
from ._serialization import codec
from ._serialization.migrations import upgrade_state
from ._typing import Data


class SequenceEstimator(BaseEstimator):
    """Base of the regressors and transformers."""

    _saved_kind: ClassVar[str]  # selects the migrations
    _saved_fields: ClassVar[codec.Fields]
    _parameter_rules: ClassVar[ParameterRules] = {}
    _frequency: Frequency | None
    id_column: Any
    time_column: Any
    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def _get_input_schema(self) -> InputSchema:
        if "n_features_in_" not in vars(self):
            check_is_fitted(self, "n_features_in_")
        names = list(getattr(self, "feature_names_in_", [])) or None
        return InputSchema(
            type(self).__name__,
            names,
            self.n_features_in_,
            frequency=self._frequency,
            key_columns=get_key_columns(self),
        )

    def _read_training_data(self, X: Data, y: Data = None) -> Dataset:
        """Check the parameters, and read the input of ``fit``."""
        check_parameters(self, self._parameter_rules)
        return read_dataset(X, y, InputSchema(key_columns=get_key_columns(self)))

    def __getstate__(self) -> dict[str, Any]:
        fitted = None
        if "n_features_in_" in vars(self):
            fitted = codec.to_state({"feature_names_in_": None} | vars(self), self._saved_fields)
        excluded = codec.get_attribute_names(self._saved_fields)
        # The parameters, and whatever scikit-learn or a subclass has set.
        attributes = {name: value for name, value in vars(self).items() if name not in excluded}
        return {"skseq_format": codec.FORMAT, "attributes": attributes, "fitted": fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        class_name = type(self).__name__
        state = upgrade_state(state, self._saved_kind, class_name)
        codec.check_keys(state, ("skseq_format", "attributes", "fitted"), class_name)
        attributes = state["attributes"]
        if state["fitted"] is not None:
            attributes = attributes | codec.from_state(
                state["fitted"], self._saved_fields, class_name
            )
        set_fitted_attributes(self, attributes)


_Estimator = TypeVar("_Estimator", bound=SequenceEstimator)


def get_input_attributes(dataset: Dataset) -> dict[str, Any]:
    """Return the fitted attributes that describe the training input."""
    names = dataset.feature_names
    return {
        "feature_names_in_": names and np.array(names, dtype=object),
        "n_features_in_": dataset.values.shape[1],
        "_frequency": dataset.frequency,
    }


def set_fitted_attributes(estimator: _Estimator, attributes: dict[str, Any]) -> _Estimator:
    """Set attributes all at once. A fit ends with this, so that a failed one changes nothing."""
    estimator.__dict__.update(attributes)
    if attributes.get("feature_names_in_", ()) is None:
        del estimator.feature_names_in_
    return estimator


def get_key_columns(estimator: Any) -> KeyColumns:
    """Return the validated ``id_column`` and ``time_column`` of an estimator or a splitter."""
    return KeyColumns.from_parameters(estimator.id_column, estimator.time_column)


def get_input_schema(estimator: SequenceEstimator) -> InputSchema:
    """Return what a fitted estimator expects of its input."""
    return estimator._get_input_schema()  # noqa: SLF001
