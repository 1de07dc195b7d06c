"""Progress bars, shown on a terminal or in a notebook once work has taken a while."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 1.0


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`, with a bar on standard error that goes away at the end."""
    items, started = iter(items), time.monotonic()
    done = 0
    for item in items:
        yield item
        done += 1
        if time.monotonic() - started > _QUIET_SECONDS:
            break
    if done >= total:
        yield from items
        return

    with _progress() as progress:
        yield from progress.track(items, total=total, completed=done, description=description)


@contextmanager
def waiting(description: str) -> Iterator[None]:
    """Show a moving bar and the time, during work that cannot say how far it is."""
    from rich.progress import BarColumn, TimeElapsedColumn

    with _progress("{task.description}", BarColumn(), TimeElapsedColumn()) as progress:
        progress.add_task(description, total=None)
        yield


def _progress(*columns: Any) -> Any:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    return Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False)
