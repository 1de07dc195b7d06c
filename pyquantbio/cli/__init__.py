"""The command line. Its modules import nothing heavy until a command runs, so that --help is instant."""

import gc

from pyquantbio.cli._app import main
from pyquantbio.cli._signals import unwind_on_signals

__all__ = ["main", "program"]


def program() -> None:
    """Run as a process of its own, in which hunting for cycles among the imports would cost half a second."""
    gc.set_threshold(200_000)
    unwind_on_signals()
    try:
        main(prog_name="pyquantbio")
    finally:
        gc.freeze()
