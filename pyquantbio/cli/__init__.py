"""The command line. Its modules import nothing heavy until a command runs, so that --help is instant."""

import gc
import os
import sys

from pyquantbio import bridge
from pyquantbio._runtime import forks
from pyquantbio.cli._app import main
from pyquantbio.cli._signals import unwind_on_signals

__all__ = ["main", "program"]


def program() -> None:
    """Run as a process of its own, which may be set up for speed as a library's host may not."""
    gc.set_threshold(1_000_000)  # hunting for cycles among the imports would cost half a second
    os.environ.setdefault(
        "OPENBLAS_THREAD_TIMEOUT", "16"
    )  # or its idle threads spin while others need a core
    # anndata imports these if they are installed, which takes a third of a second. No command uses them.
    sys.modules.update(dict.fromkeys(("dask", "xarray")))  # type: ignore[arg-type]
    unwind_on_signals()
    forks.allow()
    try:
        main(prog_name="pyquantbio")
    finally:
        gc.freeze()
        bridge.end_quickly()
