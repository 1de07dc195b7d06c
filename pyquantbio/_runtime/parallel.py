"""Independent tasks: here, on threads, or on joblib's workers."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, Literal, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from pyquantbio import bridge
from pyquantbio._runtime import forks
from pyquantbio._runtime.progress import track
from pyquantbio.errors import InputError, PyQuantBioError, warn

T = TypeVar("T")
Raised = tuple[str, type[Warning]]
Where = Literal["anywhere", "here", "forks"]

# A process takes one to two seconds to start its own R. Threads share one R, and overlap only the rest.
_SECONDS_PER_PROCESS = 2.0
_SECONDS_FOR_THREADS = 0.1
_SECONDS_PER_FORK = 0.08

_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


def run_tasks(function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], **options: Any) -> list[T]:
    """``[function(*task) for task in tasks]``, with the `options` of `running`."""
    with running(function, tasks, **options) as results:
        return list(results)


@contextmanager
def running(
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    *,
    n_jobs: int | None,
    description: str,
    seconds: float = 0.0,
    where: Where = "anywhere",
) -> Iterator[Iterator[T]]:
    """The tasks' results in order, as they come. At the end, each of the workers' warnings is raised once.

    With ``n_jobs=None`` a surrounding ``joblib.parallel_config`` decides, or else `seconds`, the
    expected time on one core. Tasks that run ``"here"`` share this process's memory, on threads. Those
    that need only R and numpy may ask for ``"forks"``, and get them where they are allowed.
    """
    calls = [partial(_run, function, task, os.getpid()) for task in tasks]
    raised: dict[Raised, None] = {}

    def noted(outcomes: Iterator[tuple[T, list[Raised]]]) -> Generator[T, None, None]:
        for result, caught in track(outcomes, description, len(tasks)):
            raised.update(dict.fromkeys(caught))
            yield result

    try:
        with (
            one_blas_thread(),
            closing(_started(calls, n_jobs, seconds, where)) as outcomes,
            closing(noted(outcomes)) as results,
        ):
            yield results
    except BrokenExecutor as error:
        raise PyQuantBioError(
            "A worker process died, most often for lack of memory. Nothing was changed; try n_jobs=1."
        ) from error
    for message, category in raised:
        warn(message, category)


def _started(
    calls: list[partial[T]], n_jobs: int | None, seconds: float, where: Where
) -> Generator[T, None, None]:
    backend, configured = joblib.parallel.get_active_backend()
    if n_jobs is None:
        n_jobs = configured or (backend.default_n_jobs if backend.default_n_jobs != 1 else None)
    if n_jobs == 0:
        raise InputError("n_jobs=0 leaves nothing to do the work. Use 1 or more, or -1 for every core.")
    prefer, most = None, min(joblib.cpu_count(), len(calls))
    if where == "forks" and forks.are_allowed():
        wanted = joblib.effective_n_jobs(n_jobs) if n_jobs else min(most, int(seconds / _SECONDS_PER_FORK))
        if (n_forks := min(wanted, len(calls))) > 1:
            return forks.results(calls, n_forks)
    if n_jobs is None:
        n_jobs = 1 if where == "here" else min(most, int(seconds / _SECONDS_PER_PROCESS))
        if n_jobs < 2:
            n_jobs, prefer = min(most, 2 if seconds > _SECONDS_FOR_THREADS else 1), "threads"
    # The multiprocessing backend can neither send closures nor report progress; loky's processes can.
    chosen = "threading" if where == "here" else None if backend.supports_return_generator else "loky"
    parallel = joblib.Parallel(n_jobs, chosen, prefer=prefer, return_as="generator")
    return parallel(joblib.delayed(call.func)(*call.args) for call in calls)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many thin products, which BLAS's threads slow down and round differently. Threads may overlap."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            with ExitStack() as limit:
                # Listing the loaded libraries swallows Ctrl-C, and deadlocks with R if that is loading one.
                with bridge.paused():
                    limit.enter_context(threadpool_limits(1, "blas"))
                _blas_limit.push(limit.pop_all())
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


def _run(function: Callable[..., T], task: tuple[Any, ...], caller: int) -> tuple[T, list[Raised]]:
    if os.getpid() == caller:
        return function(*task), []
    os.environ.update({name: size for name, size in bridge.LARGE_HEAP.items() if name not in os.environ})
    with one_blas_thread(), warnings.catch_warnings(record=True) as caught:
        result = function(*task)
    return result, [(str(warning.message), warning.category) for warning in caught]
