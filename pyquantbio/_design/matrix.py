"""The model matrix and the names of its columns, as R's ``model.matrix`` gives them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyquantbio._design.variables import Factor, Numbers
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats, Mask

MOST_COEFFICIENTS = 2_000
MOST_VALUES = 200_000_000

INTERCEPT = "(Intercept)"
# As in R's lm: a column is aliased where those before it leave less than this share of its length.
_TOLERANCE = 1e-7

Values = Factor | Numbers


@dataclass(frozen=True)
class Coding:
    """The fixed terms, each a product of variables. Every factor has treatment contrasts."""

    terms: list[list[Values]]
    intercept: bool
    n_rows: int
    order: Sequence[str] = ()  # of the variables within an interaction

    @property
    def term_names(self) -> list[str]:
        return [":".join(part.name for part in term) for term in self.terms]

    @cached_property
    def names(self) -> list[str]:
        """The coefficients. Within a term, the first variable changes fastest."""
        names = [INTERCEPT] * self.intercept
        for term in self._coded:
            parts = [[part.name + ending for ending in _endings(part, first)] for part, first in term]
            names += [":".join(reversed(name)) for name in itertools.product(*reversed(parts))]
        return names

    @property
    def sizes(self) -> list[int]:
        """Each term's number of coefficients."""
        return [math.prod(len(_endings(*part)) for part in term) for term in self._with_first_levels()]

    @cached_property
    def term_of(self) -> Any:
        """For each coefficient the place of its term, with -1 for the intercept."""
        return np.repeat(np.arange(-1, len(self._coded)), [self.intercept, *self.sizes])

    def matrix(self, rows: Any = slice(None)) -> Floats:
        """The columns on some or all of the rows, aliased or not."""
        n_rows = len(np.arange(self.n_rows)[rows])
        if n_rows * len(self.names) > MOST_VALUES:
            raise InputError(
                f"{n_rows:,} rows by {len(self.names):,} coefficients are past the limit of {MOST_VALUES:,} "
                "values. Sum the cells of each sample with pp.pseudobulk, or use terms with fewer levels."
            )
        blocks = [np.ones((n_rows, int(self.intercept)))]
        for term in self._coded:
            block = np.ones((n_rows, 1))
            for part, first in term:
                block = (_columns(part, first, rows)[:, :, None] * block[:, None, :]).reshape(n_rows, -1)
            blocks.append(block)
        return np.hstack(blocks)

    def level_rows(self, place: int) -> Floats:
        """Levels by coefficients: what each level adds, where the term at `place` is one factor."""
        ((factor, first),) = self._coded[place]
        assert isinstance(factor, Factor)
        rows = np.zeros((len(factor.levels), len(self.names)))
        rows[:, self.term_of == place] = np.eye(len(factor.levels))[:, first:]
        return rows

    @cached_property
    def _coded(self) -> list[list[tuple[Values, int]]]:
        sizes = self.sizes
        if sum(sizes) + self.intercept > MOST_COEFFICIENTS:
            raise InputError(
                f"The design is past the limit of {MOST_COEFFICIENTS:,} coefficients: "
                f"{self.term_names[sizes.index(max(sizes))]!r} alone has {max(sizes):,}. Make it a random "
                "term, or use fewer levels."
            )
        return self._with_first_levels()

    def _with_first_levels(self) -> list[list[tuple[Values, int]]]:
        """A factor loses its first level where an earlier term holds the rest of its term (Chambers and
        Hastie 1992). Without an intercept, the first factor keeps all levels.
        """
        earlier: list[set[str]] = [set()]
        coded, has_baseline = [], self.intercept
        for term in self.terms:
            names, parts = {part.name for part in term}, []
            for part in term:
                is_factor = isinstance(part, Factor)
                first = is_factor and has_baseline and any(names - {part.name} <= other for other in earlier)
                has_baseline |= is_factor
                parts.append((part, int(first)))
            earlier.append(names)
            coded.append(parts)
        return coded


@dataclass(frozen=True)
class Span:
    """Which columns of a matrix add to those before them, and how the others depend on these."""

    kept: Mask
    null: Floats  # columns by aliased columns: each is a combination of unit-length columns that is zero
    lengths: Floats

    @classmethod
    def of(cls, matrix: Floats) -> "Span":
        lengths = np.linalg.norm(matrix, axis=0)
        lengths[lengths == 0] = 1
        root = np.asarray(np.linalg.qr(matrix / lengths, mode="r"))
        kept = _independent(root)
        null = np.eye(len(kept))[:, ~kept]
        if not kept.all():
            null[kept] = -np.linalg.lstsq(root[:, kept], root[:, ~kept])[0]
        return cls(kept, np.where(np.abs(null) > _TOLERANCE, null, 0), lengths)

    def obstacles(self, vector: Floats) -> Mask:
        """The columns whose dependence keeps a contrast from being estimated. None, if it can be."""
        scaled = vector / self.lengths
        is_met = np.abs(scaled @ self.null) > 10 * _TOLERANCE * (np.abs(scaled) @ np.abs(self.null))
        return np.count_nonzero(self.null[:, is_met], axis=1) > 0


def _independent(root: Floats) -> Mask:
    """Gram-Schmidt, done twice for accuracy, from the first column that `root` shows to be aliased."""
    size, width = root.shape
    rank = int(np.argmax(np.append(np.abs(np.diag(root)) < _TOLERANCE, True)))
    kept, basis = np.arange(width) < rank, np.eye(size)
    for column in range(rank, width):
        left = root[:, column]
        for _ in range(2):
            left = left - (basis[:rank] @ left) @ basis[:rank]
        if (length := np.linalg.norm(left)) >= _TOLERANCE:
            kept[column], basis[rank] = True, left / length
            rank += 1
    return kept


def _endings(part: Values, first: int) -> list[str]:
    if isinstance(part, Factor):
        return part.endings[first:]
    width = part.matrix.shape[1]
    return [str(number + 1) for number in range(width)] if width > 1 else [""]


def _columns(part: Values, first: int, rows: Any) -> Any:
    if isinstance(part, Factor):
        return part.codes[rows, None] == np.arange(first, len(part.levels))
    return part.matrix[rows]
