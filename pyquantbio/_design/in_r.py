"""A design as R would be given it: a formula, and a table whose names are safe in code."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyquantbio._design.matrix import Coding, Values
from pyquantbio._design.random_terms import RandomTerm
from pyquantbio._design.syntax import in_backticks
from pyquantbio._design.variables import AS_NUMBERS, Factor


@dataclass(frozen=True)
class InR:
    """`fixed` is for ``model.matrix``, and `formula` for lme4. `blocks` has each random term's column."""

    fixed: str
    formula: str
    table: pd.DataFrame
    blocks: list[str]


def in_r(coding: Coding, random: list[RandomTerm], rows: pd.Index) -> InR:
    table = _Table()
    terms = [":".join(map(table.variable, term)) for term in coding.terms]
    # R orders an interaction by the first appearance of its variables, and keeps that of a removed term.
    parts = {part.name: part for term in coding.terms for part in term}
    if any(term != sorted(term, key=list(parts).index) for term in _names(coding)):
        everything = ":".join(table.variable(parts[name]) for name in coding.order if name in parts)
        terms.insert(0, f"{everything} - {everything}")
    fixed = "~ " + " + ".join(["0"] * (not coding.intercept) + terms or ["1"])
    blocks = [table.add(("block", *term.columns), pd.Categorical(term.codes + 1)) for term in random]
    bars = [
        f"(1 | {block})" if term.along is None else f"(0 + {table.variable(term.along)} | {block})"
        for term, block in zip(random, blocks, strict=True)
    ]
    return InR(fixed, " + ".join([fixed, *bars]), pd.DataFrame(table.columns, index=rows), blocks)


def _names(coding: Coding) -> list[list[str]]:
    return [[part.name for part in term] for term in coding.terms]


class _Table:
    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self._names: dict[tuple[str, ...], str] = {}

    def add(self, key: tuple[str, ...], values: Any) -> str:
        """The safe name of a column. `key` has its role, and the columns of `obs` that make it."""
        if key not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.]", ".", ".".join(key[1:]))[:60]
            name = name if name[:1].isalpha() and in_backticks(name) == name else f"X{name}"
            while name in self.columns or name == "y":  # y is left for the gene
                name += "."
            self._names[key], self.columns[name] = name, values
        return self._names[key]

    def variable(self, part: Values) -> str:
        if isinstance(part, Factor):
            return self.add((part.name, *part.columns), part.labels)
        variable = part.variable
        name = self.add(("", variable.column), part.measured)
        if variable.function in ("", *AS_NUMBERS):
            return name
        return (
            f"{variable.function}({name}, {variable.df})" if variable.df else f"{variable.function}({name})"
        )
