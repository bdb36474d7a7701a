"""Thread control: a parallel map, and a limit of one BLAS thread.

The matrices are too small to gain from more BLAS threads, and a result must not depend on them.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

_get_controller = cache(ThreadpoolController)


def map_in_threads(
    function: Callable[[Any], Any], items: Iterable[Any], n_jobs: int | None
) -> list[Any]:
    """Map a function over items in threads, which suit kernels that release the GIL."""
    return Parallel(n_jobs, backend="threading")(delayed(function)(item) for item in items)


def _set_blas_limit() -> Any:
    return _get_controller().limit(limits=1, user_api="blas")


class _ProcessWideLimit:
    """A reference-counted limit for OpenBLAS, where only the thread that set it may restore it.

    A dedicated thread keeps the limit from the start of the first of any overlapping fits to the
    end of the last.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0

    @staticmethod
    def _keep_limit(started: threading.Event, released: threading.Event) -> None:
        try:
            with _set_blas_limit():
                started.set()
                released.wait()
        finally:
            started.set()

    def __enter__(self) -> None:
        with self._lock:
            if self._reference_count == 0:
                started = threading.Event()
                self._released = threading.Event()
                # Not an executor, which rejects work once the main thread has ended.
                events = started, self._released
                self._thread = threading.Thread(target=self._keep_limit, args=events, daemon=True)
                self._thread.start()
                started.wait()
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if self._reference_count == 0:
                self._released.set()
                self._thread.join()


_PROCESS_WIDE_LIMIT = _ProcessWideLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit both the libraries with a process-wide setting and those with a thread-local one."""
    with _PROCESS_WIDE_LIMIT, _set_blas_limit():
        yield
