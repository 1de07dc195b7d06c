"""The command line. Its modules import nothing heavy until a command runs, so that --help is instant."""

import gc
import signal

from pyquantbio.cli._app import main, stop

__all__ = ["main", "program"]


def program() -> None:
    """Run as a process of its own, in which hunting for cycles among the imports would cost half a second."""
    gc.set_threshold(200_000)
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        main(prog_name="pyquantbio")
    finally:
        gc.freeze()
