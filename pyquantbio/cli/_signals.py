"""Ctrl-C and SIGTERM unwind the program, so that its workers end and its scratch folders are removed."""

import os
import signal
import sys
import threading
from typing import Any

_SECONDS_TO_RETRY = 0.01


class _Stopped(KeyboardInterrupt):
    """Has the signal's number. After a plain KeyboardInterrupt inside an `exec`, Python would kill itself."""


def unwind_on_signals() -> None:
    """Install the handlers, but not for a signal that the shell told the program to ignore."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = _send_again


def _stop(number: int, frame: Any) -> None:
    raise _Stopped(number)


def _send_again(lost: Any) -> None:
    """Python drops an exception that strikes inside a destructor."""
    if isinstance(lost.exc_value, _Stopped):
        threading.Timer(_SECONDS_TO_RETRY, os.kill, (os.getpid(), *lost.exc_value.args)).start()
    else:
        sys.__unraisablehook__(lost)
