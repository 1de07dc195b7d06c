"""Calling a function of R/, with R's conditions as Python's."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pyquantbio.bridge.install import missing_package
from pyquantbio.bridge.session import entered
from pyquantbio.errors import RError, RWarning, warn


@dataclass(frozen=True)
class Cast:
    """Numbers times a factor, written straight into an R vector of that type, with no copy on the way."""

    numbers: Any
    type: Literal["integer", "double"]
    factor: float = 1


def call(function: str, /, **arguments: Any) -> Any:
    """Call a function of R/ with named arguments; `bridge.convert` says what can cross."""
    with entered() as functions:
        outcome = _guarded(functions, function, arguments)
    for message in dict.fromkeys(outcome["warnings"]):
        warn(f"R: {_one_line(message)}", RWarning)
    if outcome["error"] is None:
        return outcome["value"]
    if outcome["package"] is not None:
        raise missing_package(outcome["package"][0], _one_line(outcome["error"][0]))
    raise RError(f"R stopped in {function}: {_one_line(outcome['error'][0])}")


@cache
def versions(*packages: str) -> dict[str, str]:
    """The versions of R and of `packages`, which are loaded on the way."""
    return {name: version[0] for name, version in call("versions", packages=packages).items()}


def _guarded(functions: Any, function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A frame of its own, so that every R object is released while the lock is still held."""
    from pyquantbio.bridge.convert import from_r, to_r

    return from_r(functions["guarded"](function, to_r(arguments)))


def _one_line(message: str) -> str:
    return " ".join(message.split())
