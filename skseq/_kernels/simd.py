"""A numba type for a SIMD vector of eight floats, and raw pointers to load it from.

LLVM vectorizes only long loops, and a layer of a dozen neurons is too short. For an explicit vector
it emits whatever the processor has: one AVX-512 register, two AVX2 registers or four NEON ones.
Vectors support ``+ - * /`` with each other and with floats. Pointers have no range checks.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .._typing import Floats

Pointer: TypeAlias = Any
Vector: TypeAlias = Any

VECTOR_WIDTH = 8
HAS_AVX512 = binding.get_host_cpu_features().get("avx512f", False)
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), VECTOR_WIDTH)
_LLVM_INDEX = ir.IntType(32)
_LLVM_SHUFFLE_MASK = ir.VectorType(_LLVM_INDEX, VECTOR_WIDTH)


def pad_size(size: int) -> int:
    """Round a size up to a multiple of the vector width."""
    return -(-size // VECTOR_WIDTH) * VECTOR_WIDTH


def allocate_aligned_zeros(*shape: int) -> Floats:
    """Return zeros that start on a cache line; a vector that spans two loads half as fast."""
    size = math.prod(shape)
    buffer = np.zeros(size + VECTOR_WIDTH)
    start = -buffer.ctypes.data // 8 % VECTOR_WIDTH
    return buffer[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="SimdVector")


_VECTOR_TYPE = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _define_intrinsic(get_type: Callable[..., Any], emit: Callable[..., Any], arity: int) -> Any:
    """Make a numba function of ``emit(builder, *values)``, which returns ``get_type(*types)``."""

    def resolve_signature(*argument_types: Any) -> tuple[Any, Any]:
        signature = get_type(*argument_types)(*argument_types)
        return signature, lambda context, builder, _, values: emit(builder, *values)

    by_arity: dict[int, Any] = {
        1: lambda context, a: resolve_signature(a),
        2: lambda context, a, b: resolve_signature(a, b),
        3: lambda context, a, b, c: resolve_signature(a, b, c),
    }
    return intrinsic(by_arity[arity])


def _emit_broadcast(builder: Any, value: Any) -> Any:
    if value.type == _LLVM_VECTOR:
        return value
    vector = builder.insert_element(_LLVM_VECTOR(ir.Undefined), value, _LLVM_INDEX(0))
    return builder.shuffle_vector(vector, vector, _LLVM_SHUFFLE_MASK([0] * VECTOR_WIDTH))


def _emit_offset(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.gep(pointer, [offset])


def _emit_vector_pointer(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(_emit_offset(builder, pointer, offset), _LLVM_VECTOR.as_pointer())


def _emit_load(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.load(_emit_vector_pointer(builder, pointer, offset), align=8)


def _emit_store(builder: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    builder.store(vector, _emit_vector_pointer(builder, pointer, offset), align=8)
    return vector


def _emit_clip(builder: Any, vector: Any, magnitude: Any) -> Any:
    for comparison, limit in ((">", magnitude), ("<", builder.fneg(magnitude))):
        limits = _emit_broadcast(builder, limit)
        vector = builder.select(builder.fcmp_ordered(comparison, vector, limits), limits, vector)
    return vector


def _emit_unit_mask(builder: Any, vector: Any) -> Any:
    ones = _LLVM_VECTOR([1.0] * VECTOR_WIDTH)
    is_inside = builder.fcmp_ordered("<", builder.fmul(vector, vector), ones)
    return builder.select(is_inside, ones, _LLVM_VECTOR([0.0] * VECTOR_WIDTH))


def _emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _define_reduction(emit_pair: Callable[..., Any]) -> Any:
    """Make a numba function that combines the elements of a vector with a binary operation."""

    def emit_reduction(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            mask = _LLVM_SHUFFLE_MASK([i ^ distance for i in range(VECTOR_WIDTH)])
            vector = emit_pair(builder, vector, builder.shuffle_vector(vector, vector, mask))
        return builder.extract_element(vector, _LLVM_INDEX(0))

    return _define_intrinsic(lambda _: types.float64, emit_reduction, 1)


def _resolve_get_pointer(context: Any, array_type: Any) -> tuple[Any, Any]:
    def emit_data_pointer(target: Any, builder: Any, _: Any, values: Any) -> Any:
        return target.make_array(array_type)(target, builder, values[0]).data

    return types.CPointer(array_type.dtype)(array_type), emit_data_pointer


def _get_vector_type(*_: Any) -> Any:
    return _VECTOR_TYPE


# get_pointer(array): the first element of a C-ordered array, which the caller must keep alive
get_pointer: Any = intrinsic(_resolve_get_pointer)
# offset_pointer(pointer, count): pointer + count, as in C
offset_pointer = _define_intrinsic(lambda pointer_type, _: pointer_type, _emit_offset, 2)
# load_vector(pointer, offset) and store_vector(pointer, offset, vector)
load_vector = _define_intrinsic(_get_vector_type, _emit_load, 2)
store_vector = _define_intrinsic(_get_vector_type, _emit_store, 3)
# fill_vector(scalar): a vector with the scalar in every element
fill_vector = _define_intrinsic(_get_vector_type, _emit_broadcast, 1)
# clip_vector(vector, magnitude): limited to [-magnitude, magnitude]
clip_vector = _define_intrinsic(_get_vector_type, _emit_clip, 2)
# mask_unit_interval(vector): 1 where an element is strictly between -1 and 1, else 0
mask_unit_interval = _define_intrinsic(_get_vector_type, _emit_unit_mask, 1)
# select_minima(left, right) and select_maxima(left, right): elementwise; right if either is NaN
select_minima = _define_intrinsic(_get_vector_type, _emit_minimum, 2)
select_maxima = _define_intrinsic(_get_vector_type, _emit_maximum, 2)
# sum_vector(vector) and find_minimum(vector): the sum of the elements, and the smallest one
sum_vector = _define_reduction(lambda builder, left, right: builder.fadd(left, right))
find_minimum = _define_reduction(_emit_minimum)


def _define_operator(python_operator: Any, instruction: str) -> None:
    """Define an operator between two vectors, or between a vector and a float."""

    @type_callable(python_operator)
    def resolve_type(context: Any) -> Any:
        return lambda left, right: _VECTOR_TYPE if _VECTOR_TYPE in (left, right) else None

    def emit_operation(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_emit_broadcast(builder, value) for value in values]
        return getattr(builder, instruction)(*operands, flags=["contract"])

    lower_builtin(python_operator, _VectorType, _VectorType)(emit_operation)
    lower_builtin(python_operator, _VectorType, types.float64)(emit_operation)
    lower_builtin(python_operator, types.float64, _VectorType)(emit_operation)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
