"""Errors and warnings. A message is one line: what is wrong, where, and what to do."""

import difflib
import sys
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class PyQuantBioError(Exception):
    """The base of every error that the package raises on purpose."""


class InputError(PyQuantBioError, ValueError):
    """A file, an object or an option cannot be used as given."""


class RError(PyQuantBioError, RuntimeError):
    """R raised an error."""


class RSetupError(RError):
    """R, rpy2 or an R package is missing or mismatched."""


class PyQuantBioWarning(UserWarning):
    """The result stands, but there is something to know about it."""


class RWarning(PyQuantBioWarning):
    """R raised a warning."""


def warn(message: str, category: type[Warning] = PyQuantBioWarning) -> None:
    """Warn, pointing at the user's own line."""
    # The outermost call into the package, since a library such as joblib may lie between two of its frames.
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
    outermost = max(level for level, file in enumerate(files, 1) if file.startswith(_PACKAGE))
    warnings.warn(message, category, stacklevel=outermost + 1)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message, cut short after `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among `choices`, with the nearest one."""
    texts = [str(choice) for choice in choices]
    by_lower_case = {text.lower(): text for text in texts}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[near[0]]!r}?" if near else ""
    known = f"The {kind}s are: {listing(texts)}." if texts else f"There are no {kind}s."
    return InputError(f"No {kind} is named {str(name)!r}.{hint} {known}")


def check_choice(kind: str, name: str, choices: Iterable[str]) -> None:
    """Refuse an option's value unless it is one of `choices`."""
    choices = list(choices)
    if name not in choices:
        raise unknown(kind, name, choices)
