"""The public methods of every transformer."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._data.containers import ContainerFormat, is_collection
from .._data.dataset import Dataset
from .._data.long_layout import prepend_key_columns
from .._data.long_rows import drop_key_columns, has_key_columns
from .._data.reader import InputSchema, check_observed, read_dataset
from .._fitted import (
    SequenceEstimator,
    get_input_attributes,
    get_key_columns,
    set_fitted_attributes,
)
from .._typing import Data, Floats, Ints


class Lookback(NamedTuple):
    """The earlier rows that a transformer's output for one row depends on."""

    row_count: int | None = 0  # None if it also reads later rows
    is_affine: bool = False  # whether it is a linear filter plus a constant, between gaps
    period: int = 1  # the output depends on the row number modulo this
    repeats_first_row: bool = True  # whether the first row stands for those before it


class _SingleSeriesTransformer(TransformerMixin, SequenceEstimator):
    """The methods that ``set_output`` wraps. That wrapper handles only a single table."""

    _keeps_columns = True
    _is_row_wise = False

    def _transform_values(self, values: Floats, offsets: Ints) -> Floats:
        """Transform the (rows, columns) values of concatenated series."""
        raise NotImplementedError

    def _get_output_names(self, input_names: list[Any]) -> list[Any]:
        return input_names

    def _convert_format(self, container: ContainerFormat) -> ContainerFormat:
        names = container.column_names and self._get_output_names(container.column_names)
        return ContainerFormat(container.library, container.is_flat and self._keeps_columns, names)

    def _transform_input(self, X: Data) -> Data:
        schema = self._get_input_schema()
        columns = schema.key_columns
        # A forecast sends repeated rows through a row-wise step, so their times are not read.
        skips_keys = self._is_row_wise and has_key_columns(X, columns)
        table = drop_key_columns(X, columns) if skips_keys else X
        dataset = read_dataset(table, schema=schema, reads_time=not skips_keys)
        values = self._transform_values(dataset.values, dataset.offsets)
        output = dataset.build_output(values, self._convert_format)
        return prepend_key_columns(output, X, columns.names) if skips_keys else output

    def transform(self, X: Data) -> Data:
        return self._transform_input(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input columns, if ``fit`` saw none.

        Returns
        -------
        ndarray of str
            The names.
        """
        key_names = get_key_columns(self).names
        if input_features is not None:
            input_features = [name for name in input_features if name not in key_names]
        inputs = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([*key_names, *self._get_output_names(list(inputs))], dtype=object)


class _CollectionMixin:
    """Bypasses ``set_output`` for a list of sequences, each of which keeps its container type."""

    def transform(self: Any, X: Data) -> Data:
        """Transform each sequence, keeping its rows.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            The sequences.

        Returns
        -------
        array-like, frame, or a list of those
            The result, in the container type of X.
        """
        return self._transform_input(X) if is_collection(X) else super().transform(X)  # type: ignore[misc]

    def fit_transform(self: Any, X: Data, y: Data = None) -> Data:
        """Fit, and then transform.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            The sequences.
        y : None
            Ignored.

        Returns
        -------
        array-like, frame, or a list of those
            The result, in the container type of X.
        """
        return self.fit(X).transform(X)


class SequenceTransformer(_CollectionMixin, _SingleSeriesTransformer):
    """The base of the transformers.

    A subclass supplies ``_compute_fitted_attributes``, ``_transform_values`` and ``_get_lookback``.
    """

    def _compute_fitted_attributes(self, dataset: Dataset) -> dict[str, Any]:
        raise NotImplementedError

    def _get_lookback(self, values: Floats) -> Lookback:
        raise NotImplementedError

    def fit(self, X: Data, y: Data = None) -> Self:
        """Learn what the transform needs.

        Parameters
        ----------
        X : array-like, frame, or a list of those
            Rows are consecutive time steps, oldest first. NaN is a missing value.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        dataset = self._read_training_data(X)
        check_observed(dataset.values, dataset.column_names, "X")
        attributes = get_input_attributes(dataset) | self._compute_fitted_attributes(dataset)
        return set_fitted_attributes(self, attributes)

    def _read_transformed(self, X: Data) -> Dataset:
        check_is_fitted(self)
        key_columns = get_key_columns(self)
        names = list(self.get_feature_names_out())[len(key_columns.names) :]
        schema = InputSchema(
            f"{type(self).__name__}.inverse_transform",
            names if hasattr(self, "feature_names_in_") else None,
            len(names),
            frequency=self._frequency,
            key_columns=key_columns,
        )
        return read_dataset(X, schema=schema)


def get_lookback(transformer: SequenceTransformer, values: Floats) -> Lookback:
    """Return the lookback of a fitted transformer on (rows, columns) values with these gaps."""
    return transformer._get_lookback(values)  # noqa: SLF001
