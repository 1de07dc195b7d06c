"""Fitting factors with many levels without a column for each level, so that time is linear in the rows.

W holds the weights, and A, B and Z are the indicator columns of factors. Absorbing A is centring within its
levels:

    M_A = I - A (A'WA)^-1 A'W

B is then absorbed through its reduced normal equations (Searle 1971, section 7.1):

    C = B'W M_A B = LL'        M_AB = M_A - M_A B C^- B'W M_A

Genes are the last axis of every array, as in `triangular`.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, membership, n_levels, per_level, ratio, sum_by
from pyquantbio.stats.triangular import backward, cholesky, column_squares, forward, not_aliased


class OneFactor:
    """M_A, for weights of rows by genes."""

    def __init__(self, weight: Floats, codes: Codes) -> None:
        self._weight, self._codes = weight, codes
        size = sum_by(codes, weight)
        self._inverse_size = ratio(1, size)
        self.rank = (size > 0).sum(axis=0)

    def residuals(self, columns: Floats) -> Floats:
        """M X, for X of rows by columns by genes."""
        means = sum_by(self._codes, self._weight[:, None] * columns)
        means *= self._inverse_size[:, None]
        fitted = means[self._codes]
        return np.subtract(columns, fitted, out=fitted)

    def explained(self, weighted: Floats) -> Floats:
        """y'W(I - M)y, given Wy."""
        totals = sum_by(self._codes, weighted)
        return np.einsum("lg,lg->g", np.square(totals, out=totals), self._inverse_size)

    def left_of(self, term: Codes) -> Floats:
        """The diagonal of Z'WMZ."""
        both = combine(self._codes, term)
        shared = sum_by(both, self._weight)
        return sum_by(
            per_level(both, term), shared - shared**2 * self._inverse_size[per_level(both, self._codes)]
        )


class TwoFactors(OneFactor):
    """M_AB. C is block diagonal, and its blocks are solved side by side, as if they were more genes."""

    def __init__(self, weight: Floats, first: Codes, second: Codes) -> None:
        super().__init__(weight, first)
        self._block = blocks_of(first, second)
        self._n_blocks, self._place = n_levels(self._block), _places(self._block, second)
        scale = self._totals(weight[:, None])[:, 0]
        self._root = cholesky(self._crossed(self._place), scale)
        self.rank = self.rank + not_aliased(self._root).reshape(-1, weight.shape[1]).sum(axis=0)

    def residuals(self, columns: Floats) -> Floats:
        centred = super().residuals(columns)
        effects = backward(self._root, forward(self._root, self._totals(self._weight[:, None] * centred)))
        effects = effects.reshape(len(effects), -1, self._n_blocks, self._weight.shape[1])
        return centred - super().residuals(effects[self._place, :, self._block].reshape(centred.shape))

    def explained(self, weighted: Floats) -> Floats:
        means = sum_by(self._codes, weighted) * self._inverse_size
        scores = forward(self._root, self._totals((weighted - self._weight * means[self._codes])[:, None]))
        squares = column_squares(scores).reshape(-1, self._n_blocks, self._weight.shape[1])
        return super().explained(weighted) + squares.sum(axis=1).ravel()

    def left_of(self, term: Codes) -> Floats:
        place = _places(self._block, term)
        squares = column_squares(forward(self._root, self._crossed(place)))
        part = combine(self._block, term)  # the rows of a level of Z that lie in one block
        squares = squares.reshape(len(squares), self._n_blocks, -1)
        taken = squares[per_level(part, place), per_level(part, self._block)]
        return super().left_of(term) - sum_by(per_level(part, term), taken)

    def _totals(self, columns: Floats) -> Floats:
        """B'X as places by columns by (blocks and genes). Genes that share their weights count as columns."""
        size, n_genes = n_levels(self._place), self._weight.shape[1]
        member = membership(self._place * self._n_blocks + self._block, size * self._n_blocks)
        totals = (member @ columns.reshape(len(columns), columns[0].size)).reshape(
            size, self._n_blocks, columns[0].size // n_genes, n_genes
        )
        return totals.swapaxes(1, 2).reshape(size, totals.shape[2], self._n_blocks * n_genes)

    def _crossed(self, place: Codes) -> Floats:
        """B'W M_A Z = B'WZ - (B'WA)(A'WA)^-1(A'WZ), from only those levels that meet in a level of A."""
        shape = n_levels(self._place), n_levels(place), self._n_blocks

        def added(b_rows: Codes, z_rows: Codes, amounts: Floats) -> Floats:
            entry = np.ravel_multi_index((self._place[b_rows], place[z_rows], self._block[b_rows]), shape)
            return membership(entry, int(np.prod(shape))) @ amounts

        rows = np.arange(len(place))
        with_b, with_z = combine(self._codes, self._place), combine(self._codes, place)
        b_rows, z_rows = per_level(with_b, rows), per_level(with_z, rows)
        b, z = _meetings(self._codes[b_rows], self._codes[z_rows]).nonzero()
        shares = sum_by(with_b, self._weight) * self._inverse_size[self._codes[b_rows]]
        products = added(rows, rows, self._weight)
        products -= added(b_rows[b], z_rows[z], shares[b] * sum_by(with_z, self._weight)[z])
        return products.reshape(*shape[:2], -1)


def blocks_of(first: Codes, second: Codes) -> Codes:
    """Each row's block of C. Levels of B are in one block if a chain of levels of A links them."""
    links = membership(second, n_levels(second)) @ membership(first, n_levels(first)).T
    linked = connected_components(sparse.block_array([[None, links], [links.T, None]]))[1][: n_levels(second)]
    # Blocks are padded to one size, so small ones are packed together.
    sizes = np.bincount(linked)
    return combine(((sizes.cumsum() - 1) // sizes.max())[linked[second]])


def largest_block(first: Codes, second: Codes) -> int:
    """The most levels of B that are solved together."""
    return n_levels(_places(blocks_of(first, second), second))


def _places(block: Codes, term: Codes) -> Codes:
    """Each row's level of `term`, numbered afresh in each block."""
    part = combine(block, term)
    return part - np.searchsorted(per_level(part, block), block)


def _meetings(left: Codes, right: Codes) -> sparse.csr_array:
    """1 for each pair of an entry of `left` and an equal one of `right`."""
    return membership(left, n_levels(left)).T @ membership(right, n_levels(right))
