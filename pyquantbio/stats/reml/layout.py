"""The design, arranged in blocks and a border.

Random terms that are nested in one factor, such as the donor, make the equations block diagonal, with a block
for each of its levels. Their levels fill the *slots* of each block. The fixed effects and any crossed terms
form a dense *border*. Time is linear in the number of blocks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np
from scipy import sparse

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import n_levels, nested, per_level

# A product in a matrix multiplication takes about this share of the time of one between plain arrays.
_BLAS_COST = 0.05


@dataclass(frozen=True)
class Term:
    """Z_k: each row has `value`, which is 1 for an intercept, in the column of its level."""

    codes: Codes
    value: Floats


class Layout:
    """X, of full rank, and the random terms.

    Attributes
    ----------
    basis, to_basis
        X made orthonormal, and the matrix that restates a contrast for it.
    in_blocks, in_border
        Each term's slots, or its columns of the border, by the term's number.
    block, slot
        Each row's block, and its slot for each term in the blocks.
    """

    def __init__(self, fixed: Floats, terms: Sequence[Term]) -> None:
        self.fixed, (self.n_rows, self.n_fixed) = fixed, fixed.shape
        self.terms = [Term(np.unique(term.codes, return_inverse=True)[1], term.value) for term in terms]
        self.basis, triangle = np.linalg.qr(fixed)
        self.to_basis = np.linalg.inv(triangle).T
        choices = [term.codes for term in self.terms] or [np.zeros(self.n_rows, dtype=np.intp)]
        self.block = min(choices, key=self._cost)
        places = self._places(self.block)
        crossed = {k: n_levels(term.codes) for k, term in enumerate(self.terms) if k not in places}
        self.in_blocks, self.n_slots = _side_by_side({k: n_levels(place) for k, place in places.items()})
        self.in_border, self.n_crossed = _side_by_side(crossed)
        self.slot = {k: place + self.in_blocks[k].start for k, place in places.items()}
        self.n_blocks, self.n_border = n_levels(self.block), self.n_crossed + self.n_fixed

    @property
    def values_per_gene(self) -> int:
        """The size of the largest array that a gene needs."""
        columns = self.n_border + 1 + self.n_slots
        return columns * max(self.n_rows, self.n_slots * self.n_blocks, self.n_border)

    @cached_property
    def border(self) -> Floats:
        """GeneRows by the crossed terms' columns and then those of `basis`."""
        crossed = np.zeros((self.n_rows, self.n_crossed))
        for k, columns in self.in_border.items():
            crossed[np.arange(self.n_rows), columns.start + self.terms[k].codes] = self.terms[k].value
        return np.hstack([crossed, self.basis])

    @cached_property
    def block_columns(self) -> sparse.csr_array:
        """Z' of the terms in the blocks: slots and blocks, by rows."""
        return self._by_block([(self.slot[k], self.terms[k].value) for k in self.slot], self.n_slots)

    @cached_property
    def block_products(self) -> sparse.csr_array:
        """What turns the rows' weights into Z'WZ: pairs of slots and blocks, by rows."""
        pairs = [
            (self.slot[k] * self.n_slots + self.slot[j], self.terms[k].value * self.terms[j].value)
            for k, j in product(self.slot, repeat=2)
        ]
        return self._by_block(pairs, self.n_slots**2)

    def _by_block(self, entries: list[tuple[Codes, Floats]], n_places: int) -> sparse.csr_array:
        shape, rows = (n_places * self.n_blocks, self.n_rows), np.arange(self.n_rows)
        parts = (sparse.csr_array((x, (at * self.n_blocks + self.block, rows)), shape) for at, x in entries)
        return sum(parts, sparse.csr_array(shape))

    def _places(self, block: Codes) -> dict[int, Codes]:
        """For each term that is nested in `block`, the rank of each row's level within its block."""
        places = {}
        for k, term in enumerate(self.terms):
            if nested(term.codes, block):
                home = per_level(term.codes, block)
                order = np.argsort(home, kind="stable")
                rank = np.arange(len(home)) - np.searchsorted(home[order], home[order])
                places[k] = rank[np.argsort(order)][term.codes]
        return places

    def _cost(self, block: Codes) -> float:
        """About the time that a gene's equations take with these blocks."""
        places = self._places(block)
        slots = sum(map(n_levels, places.values()))
        border = self.n_fixed + sum(n_levels(t.codes) for k, t in enumerate(self.terms) if k not in places)
        in_blocks = n_levels(block) * slots * (slots * (slots + border) + 4 * _BLAS_COST * border**2)
        return in_blocks + border**3 * (0.3 + 4 * _BLAS_COST) + _BLAS_COST * self.n_rows * border**2


def _side_by_side(widths: dict[int, int]) -> tuple[dict[int, slice], int]:
    ends = list(accumulate(widths.values(), initial=0))
    return {k: slice(*span) for k, span in zip(widths, pairwise(ends), strict=True)}, ends[-1]
