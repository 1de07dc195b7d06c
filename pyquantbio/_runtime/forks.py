"""Workers that are copies of this process, and so start at once, with R and the data already loaded.

A fork can hang on a lock that another thread held. Only the command line, whose threads are all our own,
allows them, and only on Linux, since macOS's system libraries do not survive one.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

_STOPS = {signal.SIGINT, signal.SIGTERM}

_allowed_in: int | None = None
_calls: Sequence[Callable[[], Any]] = ()


def allow() -> None:
    """For this process, and not for its workers."""
    global _allowed_in
    _allowed_in = os.getpid() if sys.platform == "linux" else None


def are_allowed() -> bool:
    return _allowed_in == os.getpid() and threading.current_thread() is threading.main_thread()


def results(calls: Sequence[Callable[[], T]], n_jobs: int) -> Iterator[T]:
    """What each of `calls` returns, in order. The workers end with the last result, or the first error."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(n_jobs, multiprocessing.get_context("fork"), _become_worker, (calls,))
    # The workers inherit this mask, which leaves it to this process to answer Ctrl-C.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        futures = [pool.submit(_call, index) for index in range(len(calls))]
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        while futures:
            yield futures.pop(0).result()
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        pool.shutdown()


def _become_worker(calls: Sequence[Callable[[], Any]]) -> None:
    global _calls
    _calls = calls
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _call(index: int) -> Any:
    return _calls[index]()
