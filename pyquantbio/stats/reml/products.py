"""Each gene's weighted sums of products. F stands for the border's columns with y as one more."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import n_levels, ratio
from pyquantbio.stats.reml.layout import Layout

_LOST_DIRECTION = 1e-10  # of the orthonormal X, so about the share of the rows that still inform it
# The prior takes a gene's size and its splits as independent. Real genes with a large total variance have a
# large share between donors, and those with a large residual a small one; in between, the two are unrelated.
# A term with a level for each row counts in full, since only its sum with the residual is well known.
_PART_IN_SIZE = 1 / 3


@dataclass(frozen=True)
class ByGene:
    """Arrays whose first axis is the genes, to be picked from and written to together."""

    def __getitem__(self, genes: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[genes] for field in fields(self)))

    def __setitem__(self, genes: Any, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[genes] = getattr(other, field.name)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class GeneRows(ByGene):
    """Genes by rows. A rough fit is taken out first, so that sums of squares keep their digits."""

    y: Floats  # less the rough fit; 0 where missing
    weights: Floats  # 0 where missing
    rough: Floats  # its coefficients, for `Layout.basis`

    @classmethod
    def of(cls, layout: Layout, values: Floats, weights: Floats) -> Self:
        """A value counts as missing unless it is finite and its weight is positive."""
        seen = np.isfinite(values) & (weights > 0)
        if not seen.all():
            values = np.where(seen, values, 0)
            values = np.where(seen, values, ratio(values.sum(axis=1), seen.sum(axis=1))[:, None])
        rough = values @ layout.basis
        return cls((values - rough @ layout.basis.T) * seen, np.where(seen, weights, 0.0), rough)


@dataclass(frozen=True)
class Products(ByGene):
    blocks: Floats  # Z'WZ: genes, slots, slots, blocks
    edge: Floats  # F'WZ: genes, F, slots, blocks
    corner: Floats  # F'WF
    lost: Floats  # projects onto the directions of X that a gene's gaps leave unknown
    df: Floats  # values, less the rank of X
    level_weight: Floats  # for each term, the mean diagonal of Z_k'WZ_k over the levels that have values
    in_size: Floats  # for each term, the mean of w z^2 over the values, times its part in the size

    @classmethod
    def of(cls, layout: Layout, rows: GeneRows) -> Self:
        n_genes, n_border, fixed = len(rows.y), layout.n_border, slice(layout.n_crossed, layout.n_border)
        by_slot = (layout.n_slots, layout.n_blocks)
        edge, corner = np.empty((n_genes, n_border + 1, *by_slot)), np.empty((n_genes, *[n_border + 1] * 2))
        # Without gaps or weights of their own, the genes share all that is not about y.
        weights = rows.weights[:1] if (rows.weights == rows.weights[0]).all() else rows.weights
        blocks = np.empty((n_genes, layout.n_slots, *by_slot))
        blocks[:] = (layout.block_products @ weights.T).T.reshape(len(weights), *blocks.shape[1:])
        weighted = (weights[:, None] * layout.border.T.copy()).reshape(-1, layout.n_rows)  # B'W
        edge[:, :-1] = (layout.block_columns @ weighted.T).T.reshape(len(weights), n_border, *by_slot)
        corner[:, :-1, :-1] = (weighted @ layout.border).reshape(-1, n_border, n_border)
        weighted_y = rows.weights * rows.y
        edge[:, -1] = (layout.block_columns @ weighted_y.T).T.reshape(n_genes, *by_slot)
        corner[:, :-1, -1] = corner[:, -1, :-1] = weighted_y @ layout.border
        corner[:, -1, -1] = np.einsum("gi,gi->g", weighted_y, rows.y)

        n_values = np.count_nonzero(rows.weights, axis=1)
        lost = _lost_directions(layout, rows.weights > 0, n_values)
        # With these added X'WX has an inverse, which gives the right answer to all that can be estimated.
        corner[:, fixed, fixed] += lost * rows.weights.max(axis=1)[:, None, None]
        df = n_values - layout.n_fixed + np.rint(np.einsum("gii->g", lost))

        trace, levels = np.empty((2, n_genes, len(layout.terms)))
        diagonals = {k: np.einsum("gssj->gsj", blocks)[:, at] for k, at in layout.in_blocks.items()}
        diagonals |= {k: np.einsum("gii->gi", corner)[:, at, None] for k, at in layout.in_border.items()}
        for k, sums in diagonals.items():
            trace[:, k], levels[:, k] = np.einsum("gsj->g", sums), np.count_nonzero(sums, axis=(1, 2))
        parts = [_PART_IN_SIZE if n_levels(term.codes) < layout.n_rows else 1 for term in layout.terms]
        in_size = ratio(trace, n_values[:, None]) * parts
        return cls(blocks, edge, corner, lost, df, ratio(trace, levels, 1), in_size)


def _lost_directions(layout: Layout, seen: Any, n_values: Any) -> Floats:
    lost = np.zeros((len(seen), layout.n_fixed, layout.n_fixed))
    # GeneRows whose leverages sum to less than 1 cannot take a direction with them.
    gaps = np.flatnonzero(n_values < layout.n_rows)
    gaps = gaps[~seen[gaps] @ np.square(layout.basis).sum(axis=1) > 0.99]
    lengths, directions = np.linalg.eigh((layout.basis.T * seen[gaps, None]) @ layout.basis)
    lost[gaps] = (directions * (lengths < _LOST_DIRECTION)[:, None]) @ directions.mT
    return lost
