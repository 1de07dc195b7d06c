"""From the text of a formula to its terms, by the rules of R's ``terms`` and lme4's bars."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from pyquantbio._design.syntax import Call, Node, Operation, in_backticks, parse, shown
from pyquantbio._design.variables import AS_FACTOR, Variable
from pyquantbio.errors import InputError

MOST_TERMS = 200
MOST_RANDOM_TERMS = 20

Term = tuple[Variable, ...]
_Terms = list[frozenset[Variable]]


@dataclass(frozen=True)
class Bar:
    """A random intercept, or a random slope, for each combination of `columns`."""

    columns: tuple[str, ...]
    slope: Variable | None = None


@dataclass(frozen=True)
class Formula:
    """The fixed terms in R's order, and the random ones."""

    terms: list[Term]
    bars: list[Bar] = field(default_factory=list)
    intercept: bool = True
    order: list[str] = field(default_factory=list)  # of the variables, as they first appear

    def __post_init__(self) -> None:
        if len(self.bars) > MOST_RANDOM_TERMS:
            raise InputError(f"The design is past the limit of {MOST_RANDOM_TERMS} random terms. Name fewer.")

    @property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def slopes(self) -> list[Variable]:
        return [bar.slope for bar in self.bars if bar.slope]

    @property
    def grouping(self) -> list[str]:
        """The columns right of the bars."""
        return list(dict.fromkeys(column for bar in self.bars for column in bar.columns))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([v.column for v in self.variables + self.slopes] + self.grouping))


def read_formula(text: str, obs: pd.DataFrame) -> Formula:
    """The terms of ``"~ a * b + (1 | c)"``, with their columns found in `obs`."""
    left, tilde, right = text.partition("~")
    if tilde and left.strip() and "`" not in left:
        raise InputError(f"The formula {shown(text)} has a left side. Each gene is that: start with the ~.")
    right = text if left.strip() else right
    node = parse(right, "formula")
    if _operator(node) in ("|", "||"):
        raise InputError(
            "A random term stands in brackets after the fixed ones, as in '~ group + (1 | donor)'."
        )
    return _FormulaReader(obs).formula(node)


class _FormulaReader:
    """Collects the intercept, the bars and the order of the variables while it expands the operators."""

    def __init__(self, obs: pd.DataFrame) -> None:
        self._obs, self._intercept = obs, True
        self._bars: list[Bar] = []
        self._variables: dict[Variable, Variable] = {}

    def formula(self, node: Node) -> Formula:
        terms = sorted(self._sum(node, adding=True), key=len)
        in_order = [tuple(v for v in self._variables.values() if v in term) for term in terms]
        order = [variable.name for variable in self._variables]
        return Formula(in_order, list(dict.fromkeys(self._bars)), self._intercept, order)

    def _sum(self, node: Node, adding: bool) -> _Terms:
        """Only here may 0, 1 and bars stand."""
        if node in (0, 1):
            self._intercept = adding == (node == 1)
            return []
        if isinstance(node, Operation) and _operator(node) in ("|", "||") and adding:
            self._bars += _bars(node, self._obs)
            return []
        if not isinstance(node, Operation) or _operator(node) not in ("+", "-"):
            return self._terms(node)
        terms = [] if node.first is None else self._sum(node.first, adding)
        for sign, operand in node.rest:
            others = self._sum(operand, adding == (sign == "+"))
            terms = _distinct(terms + others) if sign == "+" else [t for t in terms if t not in others]
        return terms

    def _terms(self, node: Node) -> _Terms:
        if isinstance(node, str | Call):
            variable = Variable.of(node, self._obs)
            if variable.function or variable not in self._variables:  # numeric(x) once settles every x
                self._variables[variable] = variable
            return [frozenset([variable])]
        if isinstance(node, float):
            raise InputError(
                f"The number {node:g} is no term. A formula may add 0 or 1; a column with such a name needs "
                "backticks."
            )
        if _operator(node) in ("|", "||"):
            raise InputError("A random term is added to the others, as in '~ group + (1 | donor)'.")
        terms = [] if node.first is None else self._terms(node.first)
        for operator, operand in node.rest:
            terms = (
                _power(terms, operand) if operator == "^" else _joined(terms, operator, self._terms(operand))
            )
        return terms


def _operator(node: Node) -> str:
    return node.rest[0][0] if isinstance(node, Operation) else ""


def _joined(left: _Terms, operator: str, right: _Terms) -> _Terms:
    match operator:
        case "+":
            return _distinct(left + right)
        case "-":
            return [term for term in left if term not in right]
        case ":":
            return _distinct(a | b for a in left for b in right)
        case "*":
            return _distinct(left + right + _joined(left, ":", right))
        case "/":
            return _distinct(left + _joined(right, "%in%", left))
        case _:  # %in%
            return _distinct(term.union(*right) for term in left)


def _power(terms: _Terms, power: Node) -> _Terms:
    if not isinstance(power, float) or not power.is_integer() or power < 1:
        raise InputError("In a formula, ^ takes a whole number: (a + b + c)^2 has all interactions of two.")
    crossed = terms
    for _ in range(min(int(power), MOST_TERMS.bit_length() + 1) - 1):
        crossed = _joined(terms, ":", crossed)
    return crossed


def _distinct(terms: Iterable[frozenset[Variable]]) -> _Terms:
    found: dict[frozenset[Variable], None] = {}
    for term in terms:
        found[term] = None
        if len(found) > MOST_TERMS:
            raise InputError(f"The formula is past the limit of {MOST_TERMS} terms. Use fewer interactions.")
    return list(found)


def _bars(node: Operation, obs: pd.DataFrame) -> list[Bar]:
    (bar, right), *more = node.rest
    effects, groups = _FormulaReader(obs).formula(node.first or 0.0), _FormulaReader(obs).formula(right)
    slopes: list[Variable | None] = [None] * effects.intercept + [term[0] for term in effects.terms]
    if (
        more
        or effects.bars
        or groups.bars
        or not (slopes and groups.terms and groups.intercept)
        or any(len(term) > 1 or term[0].df for term in effects.terms)
        or any(variable.function not in ("", *AS_FACTOR) for variable in groups.variables)
    ):
        raise InputError(
            "A random term is written like (1 | donor), (1 | site/donor), (1 | donor:visit), "
            "(time || donor) or (0 + time | donor)."
        )
    if bar == "|" and len(slopes) > 1:
        written = f"{' + '.join(v.name for v in effects.variables)} || {in_backticks(groups.columns[0])}"
        raise InputError(f"Random effects are independent here. Write ({written}) with two bars.")
    as_numbers = [slope and replace(slope, function=slope.function or "numeric") for slope in slopes]
    return [Bar(tuple(v.column for v in term), slope) for term in groups.terms for slope in as_numbers]
