"""What a user asked for, by keywords or by a formula."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._data import layout
from pyquantbio._design.formula import MOST_TERMS, Bar, Formula, Term, read_formula
from pyquantbio._design.levels import could_be_labels, in_r_order, is_numeric
from pyquantbio._design.syntax import in_backticks, shown
from pyquantbio._design.terms import Names, as_list, codes_of
from pyquantbio._design.variables import AS_FACTOR, Levels, Variable
from pyquantbio.errors import InputError
from pyquantbio.stats.factors import nested

Contrasts = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Request:
    """The options that every test shares. `levels` is not the user's: `settled` fills it in."""

    groupby: str | None = None
    group: Names | None = None
    reference: str | None = None
    groups: Names | None = None
    fixed: Names = ()
    random: Names | None = None
    design: str | None = None
    contrasts: Contrasts | None = None
    levels: Levels | None = None

    def __post_init__(self) -> None:
        for option in ("group", "groups", "fixed", "random"):  # an iterator can be read only once
            if getattr(self, option) is not None:
                object.__setattr__(self, option, as_list(getattr(self, option)))
        given = [o for o in ("groupby", "group", "reference", "groups") if getattr(self, o) is not None]
        if self.design is None and self.groupby is None:
            raise InputError('Say what to test, with groupby="condition" or design="~ batch + condition".')
        if self.design is not None and not isinstance(self.design, str):
            raise InputError('design= takes a formula as text, such as "~ batch + condition".')
        if self.design is not None and (given or self.fixed):
            raise InputError(
                f"design= cannot go with {[*given, 'fixed'][0]}=. Put every term in the formula, and say "
                "what to test with contrasts=."
            )
        if self.contrasts is not None and {"group", "reference"} & set(given):
            raise InputError("contrasts= cannot go with group= or reference=. Keep one of the two ways.")

    def formula(self, obs: pd.DataFrame) -> Formula:
        """The terms. With keywords they are those of `fixed`, and then `groupby`."""
        names = as_list(self.fixed or ()), as_list(self.random or ())
        if sum(map(len, names)) > MOST_TERMS:
            raise InputError(f"fixed= and random= are past the limit of {MOST_TERMS} terms. Name fewer.")
        bars = [bar for name in names[1] for bar in _bars(obs, name)]
        if self.design is not None:
            formula = read_formula(self.design, obs)
            return replace(formula, bars=list(dict.fromkeys(formula.bars + bars)))
        terms = list(dict.fromkeys(_term(obs, name) for name in names[0]))
        return Formula([*terms, _term(obs, str(self.groupby))], list(dict.fromkeys(bars)))

    def columns(self, obs: pd.DataFrame) -> list[str]:
        """The columns of `obs` that the design reads."""
        return list(dict.fromkeys(self.formula(obs).columns + technical_columns(obs)))

    def labels(self, obs: pd.DataFrame) -> list[str]:
        """Those of the columns that are read as labels, not as measurements."""
        formula, levels = self.formula(obs), self.settled(obs).levels or {}
        factors = [variable.column for variable in formula.variables if variable.is_factor(levels)]
        return list(dict.fromkeys(factors + formula.grouping + technical_columns(obs)))

    def only_adjusts_for(self, column: str, obs: pd.DataFrame) -> bool:
        """Whether the column is a mere covariate: neither tested, nor a random slope."""
        formula = self.formula(obs)
        if self.design is None or self.contrasts is None:
            tested = [variable for term in formula.terms[-1:] for variable in term]
        else:
            texts = (
                self.contrasts.values() if isinstance(self.contrasts, Mapping) else as_list(self.contrasts)
            )
            tested = [each for each in formula.variables if any(each.name in str(text) for text in texts)]
        return column not in [variable.column for variable in (*tested, *formula.slopes)]

    def settled(self, obs: pd.DataFrame) -> "Request":
        """The request with its factors and the order of their levels decided, for any part of these rows."""
        if self.levels is not None:
            return self
        formula = self.formula(obs)
        factors = [v.column for v in formula.variables if self._has_levels(v, formula, obs)]
        return replace(self, levels={column: in_r_order(obs[column]) for column in factors})

    def stored(self) -> dict[str, Any]:
        """The fields as JSON can hold them."""
        reference = None if self.reference is None else str(self.reference)
        return vars(self) | {"reference": reference}

    def _has_levels(self, variable: Variable, formula: Formula, obs: pd.DataFrame) -> bool:
        column = obs[variable.column]
        if not is_numeric(column):
            return variable.function in ("", *AS_FACTOR)
        if variable.function or variable.column in (slope.column for slope in formula.slopes):
            return False
        names_groups = (self.group, self.reference, self.groups, self.contrasts) != (None,) * 4
        if self.design is None and names_groups and variable in formula.terms[-1]:
            return True
        if not could_be_labels(_once_for_each_unit(column, obs, formula.bars)):
            return False
        if self.design is None:
            return True
        if column.dropna().isin([0, 1]).all():  # an indicator, as R's users make them
            return False
        raise InputError(
            f"{variable.column!r} has repeated whole numbers, which could be labels or amounts. Write "
            f"factor({variable.name}) or numeric({variable.name}) in the formula."
        )


def technical_columns(obs: pd.DataFrame) -> list[str]:
    """Array and dye, on two-colour data."""
    return [str(layout.column(obs, name).name) for name in ("array", "dye")] if layout.has_dyes(obs) else []


def _once_for_each_unit(column: pd.Series, obs: pd.DataFrame, bars: list[Bar]) -> pd.Series:
    """A donor's age is one measurement, however many of the donor's cells repeat it."""
    codes = pd.factorize(column)[0]
    units = [codes_of(obs, list(bar.columns)) for bar in bars if bar.columns != (column.name,)]
    firsts = [np.unique(unit, return_index=True)[1] for unit in units if nested(unit, codes)]
    return column.iloc[min(firsts, key=len)] if firsts else column


def _term(obs: pd.DataFrame, text: str) -> Term:
    """Keywords take a column's name as it is, however odd, or several joined by colons."""
    parts = [text] if layout.find_column(obs, text) else text.split(":")
    return tuple(dict.fromkeys(_variable(obs, part if len(parts) == 1 else part.strip()) for part in parts))


def _variable(obs: pd.DataFrame, text: str) -> Variable:
    function, name = "", text
    if not layout.find_column(obs, text):
        if call := re.fullmatch(r"(factor|numeric)\((.+)\)", text.strip()):
            function, name = call.groups()
        elif re.match(r"\s*(~|\w+\()", text):
            raise InputError(f"{shown(text)} is no column. For a formula or a function, use design=.")
        name = name if layout.find_column(obs, name) else name.strip().strip("`")
    column = str(layout.column(obs, name).name)
    return Variable(in_backticks(column), column, function)


def _bars(obs: pd.DataFrame, text: str) -> list[Bar]:
    """``site/donor`` is the site, and the donor within it."""
    parts = text.split("/")
    if all(layout.find_column(obs, part) for part in text.split(":")) or layout.find_column(obs, text):
        parts = [text]
    columns = [[variable.column for variable in _term(obs, part)] for part in parts]
    return [
        Bar(tuple(dict.fromkeys(c for part in columns[: i + 1] for c in part))) for i in range(len(parts))
    ]
