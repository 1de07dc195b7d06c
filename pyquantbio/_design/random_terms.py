"""The random terms: those that were named, and those that the design implies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyquantbio._design.formula import Bar
from pyquantbio._design.levels import is_numeric
from pyquantbio._design.terms import codes_of
from pyquantbio._design.variables import AS_FACTOR, Factor, Numbers
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import combine, nested


@dataclass(frozen=True)
class RandomTerm:
    """An intercept for each level of `codes`, or with `slope` a slope.

    Array, dye and a named term's interaction with the treatment are `implied`.
    """

    name: str
    codes: Codes
    columns: list[str]
    implied: bool = False
    along: Numbers | None = None

    @property
    def slope(self) -> Floats | None:
        return None if self.along is None else self.along.matrix[:, 0]

    @property
    def text(self) -> str:
        return f"(1 | {self.name})" if self.along is None else f"(0 + {self.name})"


def random_terms(
    obs: pd.DataFrame, bars: list[Bar], technical: list[str], is_sample: Mask, treatment: Factor | None = None
) -> list[RandomTerm]:
    """The terms, each after those that it is nested in.

    An intercept with one row in each level is the residual, and is left out. A `treatment` that varies
    within a term's levels adds its interaction with that term, if that has repeated rows.
    """
    named = [term for bar in bars if (term := _term(obs, bar)).along or repeats(term.codes[is_sample])]
    taken = [term.name for term in named]
    terms = [
        RandomTerm(c, codes_of(obs, [c]), [c], implied=True) for c in technical if c not in taken
    ] + named
    for term in [term for term in named if term.name not in technical] if treatment else []:
        assert treatment is not None
        codes = combine(term.codes, treatment.codes)
        if repeats(codes[is_sample]) and not any(_same(codes, other.codes) for other in terms):
            columns = list(dict.fromkeys(term.columns + treatment.columns))
            terms.append(
                RandomTerm(f"{term.name}:{':'.join(treatment.columns)}", codes, columns, implied=True)
            )
    return _outer_first(terms)


def repeats(codes: Codes) -> bool:
    return bool(len(codes) and np.bincount(codes).max() > 1)


def _term(obs: pd.DataFrame, bar: Bar) -> RandomTerm:
    name, columns = ":".join(bar.columns), list(bar.columns)
    if bar.slope is None:
        return RandomTerm(name, codes_of(obs, columns), columns)
    if bar.slope.function in AS_FACTOR or not is_numeric(obs[bar.slope.column]):
        raise InputError(
            f"{bar.slope.column!r} holds labels, so it has no random slope. Write "
            f"(1 | {name}:{bar.slope.column}) for an effect of each of its levels."
        )
    along = bar.slope.values(obs, {})
    assert isinstance(along, Numbers)
    return RandomTerm(f"{along.name} | {name}", codes_of(obs, columns), columns, along=along)


def _same(codes: Codes, others: Codes) -> bool:
    return nested(codes, others) and nested(others, codes)


def _outer_first(terms: list[RandomTerm]) -> list[RandomTerm]:
    """After a term that is nested in it, a term would have nothing left to explain."""
    order: list[RandomTerm] = []
    for term in terms:
        inner = (
            place
            for place, other in enumerate(order)
            if nested(other.codes, term.codes) and not nested(term.codes, other.codes)
        )
        order.insert(next(inner, len(order)), term)
    return order
