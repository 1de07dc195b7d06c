"""The model's terms as covariance kernels, in a basis that is no larger than the design."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, n_levels, per_level

ZERO = 1e-7


class Frame:
    """Orthonormal columns that span every term, other than those with a level for each row.

    Each gene has a fixed mean in each of the `strata` of rows. The first columns span those means, and the
    rest, `free`, what the terms add. A pool is a set of rows that agree in the spanned terms.
    """

    def __init__(self, strata: Codes, treatment: Codes, others: Iterable[Codes]) -> None:
        self.n_rows, self.strata, self.stratum_sizes = len(strata), strata, np.bincount(strata)
        spanned = [treatment, *(codes for codes in others if n_levels(codes) < self.n_rows)]
        self.pool = combine(*sorted(spanned, key=n_levels, reverse=True), strata)
        self._weight = np.sqrt(np.bincount(self.pool))[:, None]
        means = self._indicators(strata) / np.sqrt(self.stratum_sizes)
        terms = np.hstack([self._indicators(codes) for codes in spanned])
        left, sizes, _ = np.linalg.svd(terms - means @ (means.T @ terms), full_matrices=False)
        self.by_pool = np.hstack([means, left[:, sizes > ZERO * np.sqrt(self.n_rows)]]) / self._weight
        self.columns = self.by_pool[self.pool]
        self.size = self.columns.shape[1]
        self.free = slice(len(self.stratum_sizes), self.size)
        self.df_outside = self.n_rows - self.size

    def term(self, codes: Codes) -> "Component":
        """One of the factors that the frame was built from."""
        if self.df_outside and n_levels(codes) == self.n_rows:
            return Component(np.eye(self.size), outside=1.0)
        return Component((self.by_pool * self._weight).T @ self._indicators(codes), outside=0.0)

    def outside(self, by_row: Floats) -> Floats:
        """The part that the frame does not span."""
        return by_row - self.columns @ (by_row @ self.columns)

    def _indicators(self, codes: Codes) -> Floats:
        return self._weight * (per_level(self.pool, codes)[:, None] == np.arange(n_levels(codes)))


@dataclass(frozen=True)
class Component:
    """A random term with variance 1: its effects' `loadings` on a frame, and its variance `outside` that."""

    loadings: Floats
    outside: float

    def kernel(self, directions: Floats) -> Floats:
        """The covariance along `directions`, which are columns in the frame."""
        seen = directions.T @ self.loadings
        return seen @ seen.T


def kernels(terms: dict[str, Component], directions: Floats) -> Floats:
    """Each term's kernel, one after another."""
    size = directions.shape[1]
    return np.array([term.kernel(directions) for term in terms.values()]).reshape(len(terms), size, size)


def identifiable(
    terms: dict[str, Component], directions: Floats, df_outside: int
) -> tuple[dict[str, Component], dict[str, list[str]]]:
    """The terms whose variance the data can tell from those before it.

    Each other term comes with the terms that mimic it, or with none where fixed effects absorb it.
    """
    kept: dict[str, Component] = {}
    lost: dict[str, list[str]] = {}
    patterns = np.empty((directions.shape[1] ** 2 + 1, 0))
    for name, term in terms.items():
        pattern = np.append(term.kernel(directions), term.outside * np.sqrt(df_outside))
        if np.linalg.norm(pattern) < ZERO:
            lost[name] = []
            continue
        pattern /= np.linalg.norm(pattern)
        mixture = np.linalg.lstsq(patterns, pattern)[0]
        if np.linalg.norm(patterns @ mixture - pattern) < ZERO:
            lost[name] = [other for other, part in zip(kept, mixture, strict=True) if abs(part) > ZERO]
        else:
            kept[name], patterns = term, np.column_stack([patterns, pattern])
    return kept, lost
