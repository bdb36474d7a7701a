"""Static properties of a Pipeline step: its lookback, column dependencies and inverse."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn import decomposition, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import FunctionTransformer

from .._arrays import find_longest_gap
from .._data.containers import (
    copy_table,
    count_columns,
    find_columns,
    get_format,
    take_columns,
    to_one_dimension,
    to_two_dimensions,
)
from .._data.conversion import find_numeric_columns, to_float_array
from .._data.long_rows import has_key_columns
from .._fitted import get_key_columns
from .._parameters import Range, check_parameter
from .._transformers.base import SequenceTransformer, get_lookback
from .._transformers.scaler import SequenceMinMaxScaler
from .._typing import Data, Flags, Floats, Ints
from .unwrapping import flatten_steps, iterate_estimators

Inverse = Callable[[Floats], Floats]

# The estimators of these packages treat rows independently, unless a nested one does not.
_ROW_WISE_PACKAGES = ("sklearn", "lightgbm", "xgboost", "catboost")
_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)
_COLUMN_WISE = (*_SCALERS, preprocessing.PowerTransformer, preprocessing.QuantileTransformer)
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder)
_PROJECTIONS = (
    decomposition.FastICA,
    decomposition.IncrementalPCA,
    decomposition.PCA,
    decomposition.TruncatedSVD,
)
_UFUNC_INVERSES: dict[Any, Inverse] = {
    np.log: np.exp,
    np.log1p: np.expm1,
    np.log2: np.exp2,
    np.log10: partial(np.power, 10.0),
}


class Declaration(NamedTuple):
    """How the output of a step, or of several, depends on the input."""

    lookback: int | None  # how many earlier rows an output row reads; None if undeclared
    dependencies: Flags  # (inputs, outputs): whether an output may depend on an input
    is_affine: Flags  # (outputs,): whether each is a linear filter of the inputs plus a constant
    inverse: Inverse | None = None  # row-wise, on arrays; NaN for an input it cannot recover
    is_trusted: bool = True  # False if it runs the user's code, which may also read the index
    period: int = 1  # the output depends on the row number modulo this
    repeats_first_row: bool = True  # whether the input is padded with copies of its first row

    @property
    def is_row_wise(self) -> bool:
        """Whether any rows may be transformed together, in any order and without their index."""
        return self.lookback == 0 and self.is_trusted

    def find_outputs(self, inputs: Ints) -> Ints:
        """Return the outputs that may depend on some inputs."""
        return np.flatnonzero(self.dependencies[inputs].any(axis=0))

    def find_inputs(self, outputs: Ints) -> Ints:
        """Return the inputs that some outputs may depend on."""
        return np.flatnonzero(self.dependencies[:, outputs].any(axis=1))

    def is_one_to_one(self, inputs: Ints) -> bool:
        """Return whether each of some inputs has one output, which depends on nothing else."""
        outputs = self.find_outputs(inputs)
        has_one_output = (self.dependencies[inputs].sum(axis=1) == 1).all()
        link_count = self.dependencies[:, outputs].sum()
        return bool(has_one_output and link_count == len(inputs) == len(outputs))


def _declare_column_wise(
    column_count: int, is_affine: bool, inverse: Inverse | None
) -> Declaration:
    return Declaration(
        0, np.eye(column_count, dtype=bool), np.full(column_count, is_affine), inverse
    )


def _merge_declarations(
    parts: Sequence[Declaration],
    combine_lookbacks: Callable[[list[int]], int],
    dependencies: Flags,
    is_affine: Flags,
    inverse: Inverse | None,
) -> Declaration:
    """Merge the fields of ``parts`` that describe rows. Those that describe columns are given."""
    lookbacks = [part.lookback for part in parts if part.lookback is not None]
    return Declaration(
        lookback=combine_lookbacks([0, *lookbacks]) if len(lookbacks) == len(parts) else None,
        dependencies=dependencies,
        is_affine=is_affine,
        inverse=inverse,
        is_trusted=all(part.is_trusted for part in parts),
        period=max((part.period for part in parts), default=1),
        repeats_first_row=all(part.repeats_first_row for part in parts),
    )


def compose_declarations(parts: Sequence[Declaration], input_count: int) -> Declaration:
    """Return the declaration of steps that are applied in sequence."""
    if len(parts) == 1:
        return parts[0]
    dependencies = np.eye(input_count, dtype=bool)
    is_affine = np.ones(input_count, dtype=bool)
    for part in parts:
        dependencies = dependencies.astype(np.float32) @ part.dependencies > 0
        is_affine = part.is_affine & ~(~is_affine @ part.dependencies)
    inverses = [part.inverse for part in reversed(parts) if part.inverse is not None]

    def invert_all(values: Floats) -> Floats:
        for inverse in inverses:
            values = inverse(values)
        return values

    inverse = invert_all if len(inverses) == len(parts) else None
    return _merge_declarations(parts, sum, dependencies, is_affine, inverse)


def _declare_branches(
    branches: Sequence[tuple[Ints, Declaration]], input_count: int
) -> Declaration:
    """Return the declaration of parallel steps whose outputs are concatenated.

    Each of ``branches`` is the indices of its input columns and its declaration.
    """
    ends = np.cumsum([part.dependencies.shape[1] for _, part in branches])
    dependencies = np.zeros((input_count, ends[-1]), dtype=bool)
    for (columns, part), block in zip(branches, np.hsplit(dependencies, ends[:-1]), strict=True):
        block[columns] = part.dependencies

    def invert_branches(values: Floats) -> Floats:
        inputs = np.full((len(values), input_count), np.nan)
        for (columns, part), block in zip(branches, np.hsplit(values, ends[:-1]), strict=True):
            if part.inverse is not None:
                inputs[:, columns] = part.inverse(block.copy())
        return inputs

    parts = [part for _, part in branches]
    is_affine = np.concatenate([part.is_affine for part in parts])
    return _merge_declarations(parts, max, dependencies, is_affine, invert_branches)


def _resolve_selection(step: ColumnTransformer, selection: Any, names: list[Any] | None) -> Ints:
    """Return the positions, among columns with these ``names``, that a branch selects."""
    fitted_names = list(getattr(step, "feature_names_in_", []))
    if isinstance(selection, slice):
        start = selection.start
        stop = selection.stop
        start = fitted_names.index(start) if isinstance(start, str) else start
        stop = fitted_names.index(stop) + 1 if isinstance(stop, str) else stop
        selection = slice(start, stop, selection.step)
    elif isinstance(next(iter(np.atleast_1d(selection)), None), str):
        selection = [fitted_names.index(name) for name in np.atleast_1d(selection)]
    positions = np.atleast_1d(np.arange(step.n_features_in_)[selection])
    if fitted_names and names:
        return np.array([names.index(fitted_names[position]) for position in positions])
    return positions


def _declare_column_transformer(step: ColumnTransformer, table: Data) -> Declaration:
    branches = []
    names = get_format(table).column_names
    for name, branch, selection in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.stop > outputs.start:
            columns = _resolve_selection(step, selection, names)
            inputs = take_columns(table, columns)
            if np.isscalar(selection):
                inputs = to_one_dimension(inputs, names and names[columns[0]])
            branches.append(
                (columns, _declare_branch(branch, inputs, outputs.stop - outputs.start))
            )
    return _declare_branches(branches, count_columns(table))


def _declare_branch(branch: Any, table: Data, output_count: int | None = None) -> Declaration:
    """Return the declaration of a nested transformer or Pipeline.

    Steps are run to find their output widths. The last is not run if ``output_count`` is given.
    """
    steps = flatten_steps(branch)
    parts = []
    inputs = table
    for position, step in enumerate(steps):
        if position < len(steps) - 1 or output_count is None:
            outputs = apply_step(step, copy_table(inputs))
            parts.append(declare_step(step, inputs, count_columns(outputs)))
            inputs = outputs
        else:
            parts.append(declare_step(step, inputs, output_count))
    return compose_declarations(parts, count_columns(table))


def apply_step(step: Any, table: Data) -> Data:
    """Transform a table, and raise ``ValueError`` if the number of rows changes."""
    outputs = step.transform(table)
    outputs = outputs if hasattr(outputs, "shape") else np.asarray(outputs)
    if outputs.shape[:1] != table.shape[:1]:
        raise ValueError(
            f"The step {describe_step(step)} adds or drops rows ({table.shape[0]} became "
            f"{outputs.shape[0] if outputs.shape else 'a scalar'}), so they cannot be aligned. "
            "Keep every row, with NaN where there is no value."
        )
    return outputs


def describe_step(step: Any) -> str:
    """Name a step in a message."""
    if isinstance(step, FunctionTransformer):
        return f"FunctionTransformer({getattr(step.func, '__name__', step.func)})"
    return type(getattr(step, "regressor", step)).__name__


def _wrap_inverse_transform(step: Any) -> Inverse:
    def invert_values(values: Floats) -> Floats:
        # Ignore warnings about missing feature names and about values outside the domain.
        with warnings.catch_warnings(action="ignore"):
            return to_float_array(step.inverse_transform(values), "the inverse")

    return invert_values


def is_row_wise_estimator(estimator: Any) -> bool:
    """Return whether an estimator and all nested ones are known to treat rows independently."""
    return all(
        type(part).__module__.partition(".")[0] in _ROW_WISE_PACKAGES
        and not (isinstance(part, FunctionTransformer) and not _is_element_wise(part.func))
        for part in iterate_estimators(estimator)
    )


def _is_element_wise(function: Any) -> bool:
    return function is None or (isinstance(function, np.ufunc) and function.signature is None)


def _declare_user_step(step: Any, table: Data, output_count: int) -> Declaration:
    """Read ``skseq_lookback`` from a step, or from the function or regressor that it wraps."""
    wrapped = (
        step.func if isinstance(step, FunctionTransformer) else getattr(step, "regressor", step)
    )
    lookback = getattr(step, "skseq_lookback", getattr(wrapped, "skseq_lookback", None))
    check_parameter(
        f"skseq_lookback of {describe_step(step)}", lookback, None, Range(Integral, 0, np.inf)
    )
    if lookback:  # the step may also fill a gap from the value before it
        table = to_two_dimensions(table)
        numeric_values = to_float_array(take_columns(table, find_numeric_columns(table)), "X")
        lookback += find_longest_gap(numeric_values)
    dependencies = np.ones((count_columns(table), output_count), dtype=bool)
    return Declaration(lookback, dependencies, np.zeros(output_count, dtype=bool), is_trusted=False)


def _declare_keyed_transformer(
    step: SequenceTransformer, table: Data, output_count: int
) -> Declaration:
    """Return the declaration of a skseq transformer that reads key and time columns.

    Unless it is row-wise, it is not trusted, because it must get rows with their real times.
    """
    names = get_format(table).column_names or []
    key_columns = get_key_columns(step)
    keys = find_columns(names, key_columns.names, "X")
    others = np.delete(np.arange(len(names)), keys).tolist()
    if hasattr(step, "feature_names_in_"):
        others = find_columns(names, list(step.feature_names_in_), "X")
    lookback = get_lookback(step, to_float_array(take_columns(table, others), "X"))
    band_count = (output_count - len(keys)) // len(others)
    dependencies = np.eye(len(names), dtype=bool)[:, [*keys, *np.repeat(others, band_count)]]
    if not isinstance(step, SequenceMinMaxScaler):
        is_affine = np.zeros(output_count, dtype=bool)
        return Declaration(
            lookback.row_count, dependencies, is_affine, is_trusted=False, period=lookback.period
        )

    def invert_values(values: Floats) -> Floats:
        inputs = np.full((len(values), len(names)), np.nan)
        inputs[:, others] = (values[:, len(keys) :] - step.min_) / step.scale_
        return inputs

    return Declaration(0, dependencies, np.ones(output_count, dtype=bool), invert_values)


def _count_encoded_columns(step: Any) -> list[int]:
    """Return the output columns for each input of an encoder, if no category is infrequent."""
    if isinstance(step, preprocessing.OrdinalEncoder):
        return [1] * len(step.categories_)
    dropped = [None] * len(step.categories_) if step.drop_idx_ is None else step.drop_idx_
    pairs = zip(step.categories_, dropped, strict=True)
    return [len(categories) - (index is not None) for categories, index in pairs]


def declare_step(step: Any, table: Data, output_count: int) -> Declaration:
    """Return the declaration of a fitted step that turns ``table`` into ``output_count`` columns.

    Classes are matched exactly, since a subclass may transform in any way.
    """
    step_class = type(step)
    input_count = count_columns(table)
    if isinstance(step, SequenceTransformer) and step_class.__module__ == "skseq":
        if has_key_columns(table, get_key_columns(step)):
            return _declare_keyed_transformer(step, table, output_count)
        lookback, is_affine, period, repeats_first_row = get_lookback(
            step, to_float_array(table, "X")
        )
        has_inverse = lookback == 0 and hasattr(step, "inverse_transform")
        return Declaration(
            lookback,
            np.eye(input_count, dtype=bool).repeat(output_count // input_count, axis=1),
            np.full(output_count, is_affine),
            _wrap_inverse_transform(step) if has_inverse else None,
            lookback is not None,
            period,
            repeats_first_row,
        )
    if step_class is ColumnTransformer:
        declaration = _declare_column_transformer(step, table)
        return (
            declaration if step.transformer_weights is None else declaration._replace(inverse=None)
        )
    if step_class is FeatureUnion:
        branches = [branch for _, branch in step.transformer_list if branch != "drop"]
        parts = [(np.arange(input_count), _declare_branch(branch, table)) for branch in branches]
        return _declare_branches(parts, input_count)._replace(inverse=None)
    if not is_row_wise_estimator(step):
        return _declare_user_step(step, table, output_count)
    if step_class is FunctionTransformer:
        inverse = np.positive if step.func is None else _UFUNC_INVERSES.get(step.func)
        inverse = inverse or (step.inverse_func and _wrap_inverse_transform(step))
        return _declare_column_wise(input_count, step.func is None, inverse)
    if step_class in _COLUMN_WISE:
        is_affine = step_class in _SCALERS and not getattr(step, "clip", False)
        return _declare_column_wise(input_count, is_affine, _wrap_inverse_transform(step))
    if step_class is SimpleImputer and output_count == input_count and not step.add_indicator:
        return _declare_column_wise(input_count, False, np.positive)
    if step_class in _ENCODERS and sum(widths := _count_encoded_columns(step)) == output_count:
        dependencies = np.eye(input_count, dtype=bool).repeat(widths, axis=1)
        return Declaration(0, dependencies, np.zeros(output_count, dtype=bool))
    if isinstance(step, SelectorMixin):
        dependencies = np.eye(input_count, dtype=bool)[:, step.get_support()]
        return Declaration(0, dependencies, np.ones(output_count, dtype=bool))
    return Declaration(
        0,
        np.ones((input_count, output_count), dtype=bool),
        np.full(output_count, step_class in _PROJECTIONS),
        _wrap_inverse_transform(step) if step_class in _PROJECTIONS else None,
    )
