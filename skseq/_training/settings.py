"""The user's training parameters, and the context that training runs in."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from tqdm import tqdm

from .._threads import limit_blas_threads


class TrainingSettings(NamedTuple):
    """The regressors' parameters of the same names, with "auto" values resolved."""

    n_neurons: int
    K: int
    solver: str
    activation: int  # an index into ACTIVATIONS
    alpha: float
    n_members: int
    early_stopping: bool
    max_iter: int
    tol: float
    n_jobs: int | None
    seed: int
    iteration_callback: Callable[[], None] = lambda: None
    has_auto_K: bool = False  # then K is only the limit, and the horizon of validation
    is_recurrent: bool = True
    uses_projection: bool = False  # whether the stage with K=1 uses variable projection
    is_screened: bool = False  # whether networks train only if screening expects a gain
    # Takes a model that has not seen the validation rows, and optionally a factor on its score;
    # says if a state-space model wins.
    is_outperformed: Callable[..., bool] | None = None


@contextmanager
def start_training(
    settings: TrainingSettings, progress_label: str | None
) -> Iterator[TrainingSettings]:
    """Limit the BLAS threads, and yield settings whose callback advances a progress bar, if any.

    An interrupt reaches only the main thread. So once the context has exited, the callback raises,
    which stops the worker threads.
    """
    bar = None if progress_label is None else tqdm(desc=progress_label, unit=" iterations")
    has_exited = threading.Event()

    def report_iteration() -> None:
        if has_exited.is_set():
            raise InterruptedError
        if bar is not None:
            bar.update()

    try:
        with limit_blas_threads(), nullcontext() if bar is None else bar:
            yield settings._replace(iteration_callback=report_iteration)
    finally:
        has_exited.set()
