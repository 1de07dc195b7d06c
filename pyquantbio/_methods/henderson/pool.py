"""From a matrix of any size and storage to the sums that the mixed-model test needs, in one pass."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from pyquantbio._data.sums import weighted_sums
from pyquantbio._data.values import BLOCK_VALUES
from pyquantbio._design.terms import Terms
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import Cells, Scatter
from pyquantbio.stats.factors import membership, per_level, ratio, sum_by

MOST_SUMS = 500_000_000
# Genes with missing values each have their own design, and are quickest while those fit the CPU's cache.
_OWN_DESIGN_VALUES = 400_000


class Pool:
    """Every gene's sums in each cell. The spots of a `gene` are averaged, or count as more rows."""

    def __init__(
        self,
        values: Any,
        terms: Terms,
        cell: Codes,
        *,
        factor: float,
        gene: Codes | None,
        independent_spots: bool,
    ) -> None:
        spots, averaged = (gene, None) if independent_spots else (None, gene)
        self._size = np.bincount(cell).astype(float)[:, None]
        self._x = standardised(terms)
        n_cells, n_covariates = len(self._size), self._x.shape[1]
        if n_cells * (1 + n_covariates) * values.shape[1] > MOST_SUMS:
            raise InputError(
                f"The model splits the rows into {n_cells:,} combinations, too many for {values.shape[1]:,} "
                "genes. Test fewer genes at a time, or use terms with fewer levels."
            )
        self._cell_x = sum_by(cell, self._x) / self._size
        self._x_varies = any((per_level(cell, x)[cell] != x).any() for x in self._x.T)
        self._pooled = n_cells < len(cell) or spots is not None

        codes = np.full(len(terms.rows), -1)
        codes[terms.rows] = cell
        counted = summed = member = membership(codes, n_cells)
        if self._x_varies:
            x = np.zeros((n_covariates, len(codes)))
            x[:, terms.rows] = self._x.T
            by_cell = [membership(codes, n_cells, covariate) for covariate in x]
            products = sparse.csc_array((x[:, None] * x).reshape(-1, len(codes)))
            counted = sparse.vstack([member, *by_cell, products], format="csc")
            summed = sparse.vstack([member, sparse.csc_array(x)], format="csc")
        sums = weighted_sums(
            values, counted, summed, member if self._pooled else None, factor=factor, gene=averaged
        )
        self._full = counted.sum(axis=1)[:, None]
        self._count, self._total = _by_gene(sums.count, spots), _by_gene(sums.total, spots)
        self._squares = None if sums.squares is None else _by_gene(sums.squares, spots)
        self.n_genes = self._total.shape[1]
        n_spots = np.ones(self.n_genes, dtype=np.intp) if spots is None else np.bincount(spots)
        complete = self._count[:n_cells].sum(axis=0) == len(cell) * n_spots
        self._complete_spots = np.where(complete, n_spots, 0)

    def batches(self, n_columns: int) -> Iterator[tuple[Any, int]]:
        """Genes to fit together, and their number of spots, which is 0 for genes with missing values."""
        n_cells = len(self._size)
        for n_spots in np.flatnonzero(np.bincount(self._complete_spots)).tolist():
            genes = np.flatnonzero(self._complete_spots == n_spots)
            own = max(16, _OWN_DESIGN_VALUES // (n_cells * (n_columns + self._x.shape[1])))
            size = max(1, BLOCK_VALUES // n_cells) if n_spots else own
            for start in range(0, len(genes), size):
                part = genes[start : start + size]
                yield (slice(part[0], part[-1] + 1) if part[-1] - part[0] < len(part) else part), n_spots

    def cells(self, genes: Any, n_spots: int, weights: Floats) -> tuple[Cells, Floats, Floats]:
        """A batch with its genes centred, each cell's count, and its weighted squares about its mean."""
        n_cells, n_covariates = self._cell_x.shape
        counts = self._full * n_spots if n_spots else _columns(self._count, genes)
        totals = _columns(self._total, genes)
        count, total = counts[:n_cells], totals[:n_cells]
        n_rows = count.sum(axis=0)
        mean = total / np.maximum(count, 1) if self._pooled else total
        covariates, within, spread = self._cell_x[:, :, None], None, np.zeros((n_cells, 1))
        if self._squares is not None:
            spread = np.maximum(_columns(self._squares, genes) - total * mean, 0) * weights[:, None]
            xx, xy = np.zeros((n_covariates, n_covariates, 1)), np.zeros((n_covariates, 1))
            if self._x_varies:
                x_total, x_products = np.split(counts[n_cells:], [n_cells * n_covariates])
                x_total = x_total.reshape(n_covariates, n_cells, -1).swapaxes(0, 1)
                covariates = ratio(x_total, count[:, None])
                xx = x_products.reshape(n_covariates, n_covariates, -1)
                xx = xx - np.einsum("cag,cbg->abg", x_total, covariates)
                xy = totals[n_cells:] - np.einsum("cag,cg->ag", covariates, total)
            within = Scatter(xx, xy, spread.sum(axis=0))
        centre = ratio(total.sum(axis=0), n_rows)
        return (
            Cells(mean - centre, count * weights[:, None], covariates, n_rows, within, centre),
            count,
            spread,
        )


def standardised(terms: Terms) -> Floats:
    """Rows by covariates, centred and scaled, which changes no fit and keeps sums of products accurate."""
    x = np.array(list(terms.covariates.values())).reshape(-1, len(terms.treatment)).T
    return ratio(x - x.mean(axis=0), np.ptp(x, axis=0))


def _by_gene(table: Floats, spots: Codes | None) -> Floats:
    return table if spots is None else np.ascontiguousarray(sum_by(spots, table.T).T)


def _columns(table: Floats, genes: Any) -> Floats:
    return table[:, genes] if isinstance(genes, slice) else table.take(genes, axis=1)
