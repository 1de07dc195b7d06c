"""Which test `pyquantbio test` runs, and why."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from anndata import AnnData

import pyquantbio as pqb
from pyquantbio._design import Request
from pyquantbio._methods.choice import why_reml
from pyquantbio.errors import InputError, unknown

# In the order of preference, where the flags leave a choice.
_BY_DEFAULT = ("henderson", "reml", "limma")


def function_of(method: str) -> Callable[..., Any]:
    """The test of that name. Any function of `tl` that takes ``by=`` is one."""
    if not _is_test(method):
        raise unknown("method", method, [name for name in dir(pqb.tl) if _is_test(name)])
    return getattr(pqb.tl, method)


def candidates(method: str | None, given: dict[str, Any]) -> list[str]:
    """The tests that take every option that was `given`; only `method`, if that was named."""
    found = [method] if method else list(_BY_DEFAULT)
    for option in given:
        able = [name for name in found if option in inspect.signature(function_of(name)).parameters]
        if not able:
            takers = [
                name for name in _BY_DEFAULT if option in inspect.signature(function_of(name)).parameters
            ]
            mismatch = f"--method {method}" if method else "the other flags"
            raise InputError(
                f"{option}= belongs to {' and '.join(takers)}, and cannot go with {mismatch}. Leave one out."
            )
        found = able
    return found if method or given.get("weights") != "arrays" else [n for n in found if n != "reml"] or found


def choose(samples: AnnData, among: list[str], given: dict[str, Any]) -> tuple[str, str]:
    """The test, and a clause to follow "because"."""
    if among[:2] != ["henderson", "reml"]:
        formula = "design" in given or "contrasts" in given
        return among[0], "it takes formulas and contrasts" if formula and among[
            0
        ] == "reml" else "the flags ask for it"
    shared = {field.name: given[field.name] for field in dataclasses.fields(Request) if field.name in given}
    reason = why_reml(samples, Request(**shared), given.get("by"), given.get("layer"), given.get("log_base"))
    return ("reml", reason) if reason else ("henderson", "its F test uses all of these data")


def _is_test(name: str) -> bool:
    function = getattr(pqb.tl, name, None)
    return inspect.isfunction(function) and "by" in inspect.signature(function).parameters
