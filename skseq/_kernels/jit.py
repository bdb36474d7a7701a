"""The numba options and the cache that every kernel is compiled with."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

# Full fast-math would assume that there is no NaN, and NaN encodes a missing value.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


class _OptionalCache(FunctionCache):
    """A cache that ignores a failed write, as on a full disk; the next process recompiles."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: serial, without the GIL, cached where possible."""
    dispatcher: Any = njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # numba found no writable cache directory
        dispatcher._cache = _OptionalCache(function)  # noqa: SLF001
    return dispatcher


def compile_helper(function: Callable[..., Any], is_inlined: bool = False) -> Any:
    """Compile a function that only kernels call."""
    options: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": is_inlined}
    return njit(function, **options)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that is always inlined, because a call is a large part of its cost."""
    return compile_helper(function, is_inlined=True)
