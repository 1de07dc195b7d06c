"""Workers that are copies of this process, and so start at once, with R and the data already loaded.

A fork can hang on a lock that another thread held. Only the command line, whose threads are all our own,
allows them, and only on Linux, since macOS's system libraries do not survive one.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_STOPS = {signal.SIGINT, signal.SIGTERM}

_allowed_in: int | None = None


def allow() -> None:
    """For this process, and not for its workers."""
    global _allowed_in
    _allowed_in = os.getpid() if sys.platform == "linux" else None


def are_allowed() -> bool:
    return _allowed_in == os.getpid() and threading.current_thread() is threading.main_thread()


def results(calls: Sequence[Callable[[], T]], n_jobs: int) -> Generator[T, None, None]:
    """What each of `calls` returns, in order. The workers end with the last result, or the first error.

    Each has a pipe of its own, since a pool with a shared one hangs when a worker dies in mid-sentence.
    """
    import multiprocessing

    context, workers, readers = multiprocessing.get_context("fork"), [], []
    # The workers inherit this mask, which leaves it to this process to answer Ctrl-C.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        for first in range(n_jobs):
            reader, writer = context.Pipe(duplex=False)
            readers.append(reader)
            with writer:
                worker = context.Process(target=_work, args=(calls[first::n_jobs], writer, readers))
                worker.start()
            workers.append(worker)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for index in range(len(calls)):
            try:
                result, error = readers[index % n_jobs].recv()
            except (EOFError, OSError) as ended:
                raise BrokenExecutor from ended
            if error:
                raise error
            yield result
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _work(calls: Sequence[Callable[[], Any]], writer: Any, readers: list[Any]) -> None:
    for reader in readers:  # so that writing fails once the parent is gone
        reader.close()
    with suppress(BrokenPipeError):
        try:
            for call in calls:
                writer.send((call(), None))
        except Exception as error:
            writer.send((None, error))
