"""Henderson's mixed-model equations at given ratios, solved in two stages.

First the terms in the blocks are absorbed, which turns each product under W into one under U^-1, where
U = W^-1 + (the sum of g_k Z_k Z_k' over those terms). Then the border B is solved:

    P = U^-1 - U^-1 B R'R B' U^-1,    R'R = (B' U^-1 B + diag(1/g for a crossed term, 0 for X))^-1.

So Z'PZ = Z'U^-1 Z - E'E, where E = R B' U^-1 Z are the *loadings*. No matrix with a row and a column for each
level of a term in the blocks is ever formed.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.products import Products
from pyquantbio.stats.reml.small_matrices import diagonal, dot, inverse_root, times

_ROUNDING = 1e-13


@dataclass(frozen=True)
class Traces:
    """With V_k = Z_k Z_k': all that the first two derivatives of the likelihood are made of."""

    single: Floats  # tr(P V_k)
    double: Floats  # tr(P V_k P V_l)
    single_y: Floats  # y' P V_k P y
    double_y: Floats  # y' P V_k P V_l P y


class Equations:
    """`log_det` is log|V| + log|X'V^-1 X| but for a constant, and `rss` is y'Py."""

    def __init__(self, layout: Layout, products: Products, ratios: Floats) -> None:
        self.layout, self._ratios, self._n_genes = layout, ratios, len(ratios)
        self._blocks, self._edge, self._corner = products.blocks, products.edge, products.corner
        self.log_det = np.zeros(self._n_genes)
        for k, slots in layout.in_blocks.items():
            for slot in range(slots.start, slots.stop):
                self._absorb(slot, ratios[:, k, None])
        self.root = self._solve_border()
        self.scores = times(self.root, self._corner[:, -1, :-1])  # R B' U^-1 y
        self.rss = self._corner[:, -1, -1] - dot(self.scores, self.scores)
        self.rounding = _ROUNDING * products.corner[:, -1, -1]  # of `rss`

    def _absorb(self, slot: int, ratio: Floats) -> None:
        """Sherman and Morrison's update for one column z of every block: U^-1 loses c U^-1 z z' U^-1."""
        z_z, f_z = self._blocks[:, slot], self._edge[:, :, slot]
        growth = 1 + ratio * z_z[:, slot]
        c = (ratio / growth)[:, None]
        self.log_det += np.einsum("gj->g", np.log(growth))
        self._corner = self._corner - (c * f_z) @ f_z.mT
        if self.layout.n_slots == 1:  # the same, in half the passes
            self._blocks, self._edge = (x / growth[:, None, None] for x in (self._blocks, self._edge))
        else:
            shift = (c * z_z)[:, None]
            self._edge = self._edge - f_z[:, :, None] * shift
            self._blocks = self._blocks - z_z[:, :, None] * shift

    def _solve_border(self) -> Floats:
        """R. A crossed term's columns are scaled by the root of its ratio, which may then be zero."""
        scale = np.ones((self._n_genes, self.layout.n_border))
        for k, columns in self.layout.in_border.items():
            scale[:, columns] = np.sqrt(self._ratios[:, k, None])
        scaled = self._corner[:, :-1, :-1] * scale[:, None] * scale[:, :, None]
        diagonal(scaled)[:, : self.layout.n_crossed] += 1
        root = inverse_root(scaled)
        pivots = diagonal(root)
        self.log_det -= 2 * np.einsum("gi->g", np.log(np.where(pivots > 0, pivots, 1)))
        return root * scale[:, None]

    @cached_property
    def _with_border(self) -> list[Floats]:
        """F' U^-1 Z_k for each term."""
        shape = (self._n_genes, self.layout.n_border + 1, -1)
        found = {k: self._edge[:, :, at].reshape(shape) for k, at in self.layout.in_blocks.items()}
        found |= {k: self._corner[:, :, at] for k, at in self.layout.in_border.items()}
        return [found[k] for k in range(len(found))]

    @cached_property
    def loadings(self) -> list[Floats]:
        """E_k for each term: genes, border, levels."""
        return [self.root @ products[:, :-1] for products in self._with_border]

    @cached_property
    def grams(self) -> list[Floats]:
        """E_k E_k' for each term."""
        return [loadings @ loadings.mT.copy() for loadings in self.loadings]

    @cached_property
    def _level_sums(self) -> list[Floats]:
        """Z_k' P y for each term. Times the ratio, these are the predicted random effects."""
        return [
            products[:, -1] - np.einsum("gi,gij->gj", self.scores, loadings)
            for products, loadings in zip(self._with_border, self.loadings, strict=True)
        ]

    @cached_property
    def traces(self) -> Traces:
        n_terms, sums = len(self.layout.terms), self._level_sums
        single, single_y = np.empty((2, self._n_genes, n_terms))
        double, double_y = np.empty((2, self._n_genes, n_terms, n_terms))
        for k, at in self.layout.in_blocks.items():
            single[:, k] = np.einsum("gssj->g", self._blocks[:, at, at]) - np.einsum("gii->g", self.grams[k])
        for k, j in combinations_with_replacement([*self.layout.in_blocks, *self.layout.in_border], 2):
            if j in self.layout.in_blocks:
                squares, with_y = self._within_blocks(k, j)
            else:  # Z_j' P Z_k, which is small enough to form
                z_p_z = self._with_border[k][:, self.layout.in_border[j]]
                z_p_z = z_p_z - self.loadings[j].mT @ self.loadings[k]
                squares, with_y = dot(z_p_z, z_p_z), dot(sums[j], times(z_p_z, sums[k]))
                if k == j:
                    single[:, k] = np.einsum("gii->g", z_p_z)
            double[:, k, j] = double[:, j, k] = squares
            double_y[:, k, j] = double_y[:, j, k] = with_y
        for k in range(n_terms):
            single_y[:, k] = dot(sums[k], sums[k])
        return Traces(single, double, single_y, double_y)

    def _within_blocks(self, k: int, j: int) -> tuple[Floats, Floats]:
        """With A = Z_k' U^-1 Z_j and s = Z'Py: the squared norm of A - E_k'E_j, and s_k'(A - E_k'E_j)s_j."""
        a = self._blocks[:, self.layout.in_blocks[k], self.layout.in_blocks[j]]
        e_k, e_j, s_k, s_j = self.loadings[k], self.loadings[j], self._level_sums[k], self._level_sums[j]
        overlap = np.einsum("gisb,gitb->gstb", self._by_slot(e_k), self._by_slot(e_j))
        squares = dot(a, a - 2 * overlap) + dot(self.grams[k], self.grams[j])
        with_y = np.einsum("gsb,gstb,gtb->g", self._by_slot(s_k), a, self._by_slot(s_j))
        return squares, with_y - dot(times(e_k, s_k), times(e_j, s_j))

    def _by_slot(self, by_level: Floats) -> Floats:
        return by_level.reshape(*by_level.shape[:-1], -1, self.layout.n_blocks)

    @property
    def coefficients(self) -> Floats:
        """b, for `Layout.basis`."""
        return np.einsum("gi,gij->gj", self.scores, self.root[:, :, self.layout.n_crossed :])
