"""A variable is a column, or one of a few functions of it. Its values are a factor or numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pyquantbio._data import layout
from pyquantbio._design import curves
from pyquantbio._design.levels import is_numeric, labelled, spelt_in_r
from pyquantbio._design.syntax import Call, in_backticks
from pyquantbio.errors import InputError, check_choice, unknown
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine

MOST_CURVE_DF = 20

AS_FACTOR = ("factor", "as.factor")
AS_NUMBERS = ("numeric", "as.numeric")
_TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "scale": lambda x: (x - x.mean()) / np.sqrt(x.var() * len(x) / np.float64(len(x) - 1)),
}
_CURVES = {"poly": ("degree", curves.polynomial), "ns": ("df", curves.natural_spline)}

Levels = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Variable:
    """`name` is R's, and starts the names of the variable's coefficients."""

    name: str
    column: str
    function: str = field(default="", compare=False)
    df: int = 0  # of a curve

    @classmethod
    def of(cls, node: str | Call, obs: pd.DataFrame) -> "Variable":
        if isinstance(node, str):
            return cls(in_backticks(node), str(layout.column(obs, node).name))
        function, ((keyword, column), *others) = node.function, node.arguments
        check_choice("function", function, [*AS_FACTOR, *AS_NUMBERS, *_TRANSFORMS, *_CURVES])
        if keyword or not isinstance(column, str) or len(others) != (function in _CURVES):
            example = f"{function}(time, 3)" if function in _CURVES else f"{function}(dose)"
            raise InputError(
                f"{function}() is written like {example}. For anything more, add a column to the samples."
            )
        plain = replace(cls.of(column, obs), function=function)
        if not others:
            return plain if function == "numeric" else replace(plain, name=f"{function}({plain.name})")
        ((keyword, df),) = others
        if keyword not in ("", _CURVES[function][0]) or df not in range(1, MOST_CURVE_DF + 1):
            raise InputError(
                f"{function}({plain.name}, ...) needs {_CURVES[function][0]}, a whole number from 1 to "
                f"{MOST_CURVE_DF}."
            )
        size = f"{keyword} = {df:g}" if keyword else f"{df:g}"
        return replace(plain, name=f"{function}({plain.name}, {size})", df=int(f"{df:g}"))

    def is_factor(self, levels: Levels) -> bool:
        return self.function in AS_FACTOR or (not self.function and self.column in levels)

    def values(self, obs: pd.DataFrame, levels: Levels) -> "Factor | Numbers":
        """The variable on these rows. `levels` has the columns that are factors, with their order."""
        if self.is_factor(levels):
            return factor_of(self.name, obs, [self.column], levels)
        x = _measurements(obs[self.column])
        return Numbers(self.name, self, x, self._transformed(x, obs.index))

    def _transformed(self, x: Floats, rows: pd.Index) -> Floats:
        if self.function in _CURVES:
            tied = self.function == "ns" and (np.diff(curves.knots(x, self.df)) == 0).any()
            if tied or len(np.unique(x)) <= self.df:
                raise InputError(
                    f"{self.column!r} has too few distinct values for {self.name}. Ask for a simpler "
                    f"curve, or write factor({in_backticks(self.column)})."
                )
            return _CURVES[self.function][1](x, self.df)
        with np.errstate(all="ignore"):
            y = _TRANSFORMS.get(self.function, np.asarray)(x)
        if not np.isfinite(y).all():
            row = np.flatnonzero(~np.isfinite(y))[0]
            raise InputError(
                f"{self.name} has no finite value in row {rows[row]!r}, where {self.column!r} is {x[row]:g}. "
                "Correct the value, or use another function."
            )
        return y[:, None]


@dataclass(frozen=True)
class Factor:
    """Labels. `endings` are the levels as R spells them in the names of coefficients."""

    name: str
    columns: list[str]
    codes: Codes
    levels: list[str]
    endings: list[str]

    def level(self, name: object) -> str:
        """The level that a user means."""
        spellings = dict(zip([*self.endings, *self.levels], self.levels * 2, strict=True))
        if str(name) not in spellings:
            raise unknown("group", name, self.levels)
        return spellings[str(name)]

    def reordered(self, levels: list[str]) -> "Factor":
        old = pd.Index(self.levels).get_indexer(pd.Index(levels))
        codes = np.argsort(old)[self.codes]
        return replace(self, codes=codes, levels=levels, endings=[self.endings[place] for place in old])

    @property
    def labels(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.levels))


@dataclass(frozen=True)
class Numbers:
    """Measurements, and the one or more columns that the variable's function makes of them."""

    name: str
    variable: Variable
    measured: Floats
    matrix: Floats


def factor_of(name: str, obs: pd.DataFrame, columns: list[str], levels: Levels) -> Factor:
    """The combinations that occur. Only a common reference lacks labels, and it takes the first level."""
    parts = [labelled(obs[column], levels.get(column, ())) for column in columns]
    parts = [part if len(part.categories) else part.add_categories("") for part in parts]
    part_codes = [np.maximum(part.codes, 0).astype(np.intp) for part in parts]
    codes = combine(*part_codes)
    examples = np.unique(codes, return_index=True)[1]
    texts = [part.categories[own[examples]] for part, own in zip(parts, part_codes, strict=True)]
    endings = [spelt_in_r(text, obs[column]) for text, column in zip(texts, columns, strict=True)]
    names = list(map(":".join, zip(*texts, strict=True)))
    if len(set(names)) < len(names):
        raise InputError(
            f"Two combinations of {name!r} have the same name. Take the colons out of its labels."
        )
    return Factor(name, columns, codes, names, list(map(":".join, zip(*endings, strict=True))))


def _measurements(column: pd.Series) -> Floats:
    """Only a common reference lacks a value, and it takes the mean."""
    try:
        numbers = column if is_numeric(column) else pd.to_numeric(column.astype(object))
        x = numbers.to_numpy(dtype=float, na_value=np.nan)
    except (ValueError, TypeError):
        raise InputError(
            f"{column.name!r} holds labels, so it cannot be a slope or a curve. Name it without a function."
        ) from None
    if np.isinf(x).any():
        row = column.index[np.isinf(x)][0]
        raise InputError(
            f"The covariate {column.name!r} is infinite in row {row!r}. Correct it or drop the row."
        )
    return np.where(np.isnan(x), np.nanmean(x), x)
