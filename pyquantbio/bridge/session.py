"""The one embedded R: its start, its lock and Ctrl-C."""

import atexit
import locale
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from pyquantbio.bridge.install import R_FOLDER, REINSTALL_RPY2, r_home
from pyquantbio.errors import RError, RSetupError

_lock = threading.RLock()
# A child forked in mid-call would inherit a half-changed R, and a lock that nobody releases.
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

# With a larger first heap, R collects garbage far less often while packages load and in many small fits. It
# costs memory, so a user's own process keeps R's default.
LARGE_HEAP = {"R_NSIZE": "3000k", "R_VSIZE": "64M"}
# Attach and compile nothing that is not needed, and leave room for normalising a large slide.
_LEAN = LARGE_HEAP | {"R_DEFAULT_PACKAGES": "utils", "R_ENABLE_JIT": "0", "R_VSIZE": "256M"}

_LOAD_PRIVATELY = """function(folder) {
    functions <- new.env(parent = asNamespace("stats"))
    for (file in list.files(folder, "[.]R$", full.names = TRUE)) sys.source(file, functions)
    functions
}"""


@contextmanager
def entered() -> Iterator[Any]:
    """Sole use of R, giving the private environment that holds the functions of R/."""
    with _lock:
        with _interrupt_deferred():
            functions = _start()
        from rpy2.rinterface_lib import openrlib

        # rpy2's own lock keeps out a user's threads that take it.
        with openrlib.rlock, _interrupt_deferred(openrlib.rlib):
            yield functions


@contextmanager
def paused() -> Iterator[None]:
    """Wait until no other thread is in R, and keep them out. Ctrl-C waits too. It does not start R."""
    with _lock, _interrupt_deferred():
        yield


def preload(*packages: str) -> None:
    """Start a lean R and load `packages` in the background, in a process that no user's R code shares."""
    with suppress(RError), _lock, _interrupt_deferred():  # the first real call reports any failure
        if _start.cache_info().currsize == 0:
            lean = {name: value for name, value in _LEAN.items() if name not in os.environ}
            os.environ.update(lean)
            try:
                _start()
            finally:
                for name in lean:
                    del os.environ[name]
            threading.Thread(target=_load, args=packages).start()


def end_quickly() -> None:
    """At exit, only remove R's scratch folder. rpy2 would first collect R's garbage, in 0.2 seconds."""
    if _start.cache_info().currsize:
        from rpy2.rinterface_lib import embedded, openrlib

        atexit.unregister(embedded.endr)
        atexit.register(openrlib.rlib.R_CleanTempDir)


def _load(*packages: str) -> None:
    from rpy2.rinterface_lib.openrlib import ffi, rlib

    from pyquantbio.bridge.calls import versions

    with suppress(RError), _lock:
        # R polls Python for Ctrl-C, and each poll would wait for the busy main thread.
        poll, rlib.ptr_R_ProcessEvents = rlib.ptr_R_ProcessEvents, ffi.NULL
        try:
            versions(*packages)
        finally:
            rlib.ptr_R_ProcessEvents = poll


@cache
def _start() -> Any:
    home = r_home()
    with _process_state_kept():
        os.environ["R_HOME"] = str(home)
        os.environ.setdefault("RPY2_CFFI_MODE", "ABI")
        try:
            from rpy2 import rinterface
            from rpy2.rinterface_lib import embedded

            if not embedded.isinitialized():
                embedded.set_initoptions((*embedded.get_initoptions(), "--no-restore"))  # type: ignore[arg-type]
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "R is not initialized by the main thread")
                    rinterface.initr()
        except Exception as error:
            cause = " ".join(str(error).split()) or type(error).__name__
            raise RSetupError(f"rpy2 could not start the R in {home} ({cause}). {REINSTALL_RPY2}") from error
    base = rinterface.baseenv
    return base["eval"](rinterface.parse(_LOAD_PRIVATELY), base)(str(R_FOLDER))


@contextmanager
def _process_state_kept() -> Iterator[None]:
    """Undo what R's start does to the locale and the environment, but for the R_ variables it needs."""
    environment, python_locale = dict(os.environ), locale.setlocale(locale.LC_ALL)
    try:
        yield
    finally:
        locale.setlocale(locale.LC_ALL, python_locale)
        for name in os.environ.keys() - environment.keys():
            if not name.startswith("R_") or name == "R_DEFAULT_PACKAGES":
                del os.environ[name]
        os.environ.update(environment)


@contextmanager
def _interrupt_deferred(r_library: Any = None) -> Iterator[None]:
    """Pass Ctrl-C to R, and to Python's own handler only once R has unwound; likewise a handled SIGTERM.

    Raised inside one of rpy2's callbacks, a handler's exception would be swallowed.
    """
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    if not callable(previous[signal.SIGTERM]):
        del previous[signal.SIGTERM]
    if threading.current_thread() is not threading.main_thread() or None in previous.values():
        yield
        return
    received = []

    def note(number: int, frame: Any) -> None:
        received.append(number)
        if r_library is not None and previous[signal.Signals(number)] != signal.SIG_IGN:
            r_library.R_interrupts_pending = 1

    for number in previous:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received and r_library is not None:
            r_library.R_interrupts_pending = 0
        for each in dict.fromkeys(received):
            signal.raise_signal(each)
