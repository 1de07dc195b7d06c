"""Sums over groups of rows, in one pass over a matrix of any storage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio._data.values import blocks, entries, with_entries
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import membership, n_levels, ratio


@dataclass(frozen=True)
class GroupSums:
    """Groups by genes, over the finite values, in log2. `count` is read-only."""

    count: Floats
    total: Floats
    squares: Floats | None

    @property
    def mean(self) -> Floats:
        """NaN where a group has no value."""
        return ratio(self.total, self.count, np.nan)


def group_sums(values: Any, codes: NDArray[np.integer], n_groups: int, *, factor: float = 1.0) -> GroupSums:
    """Sum the rows by `codes` (-1 leaves a row out), after multiplying by `factor` to reach log2."""
    member = membership(codes, n_groups)
    return weighted_sums(values, member, member, None, factor=factor)


def weighted_sums(
    values: Any,
    counted: sparse.csc_array,
    summed: sparse.csc_array,
    squared: sparse.csc_array | None,
    *,
    factor: float,
    gene: Codes | None = None,
) -> GroupSums:
    """As `group_sums`, with a matrix of groups by rows that weights the rows for each of the three sums.

    With `gene`, the columns that share a code are first averaged within each row.
    """
    n_genes = values.shape[1] if gene is None else n_levels(gene)
    missing = total = squares = None
    for rows, columns, stored in _blocks_of_whole_genes(values, gene):
        block, gaps = _without_gaps(_as_float(stored))
        if gene is not None:
            columns, block, gaps = _spot_means(gene[columns], block, gaps)
        total = _add(total, summed[:, rows], block, columns, n_genes)
        if gaps is not None:
            missing = _add(missing, counted[:, rows], gaps, columns, n_genes)
        if squared is not None:
            squares = _add(
                squares, squared[:, rows], with_entries(block, entries(block) ** 2), columns, n_genes
            )
    assert total is not None
    count = counted.sum(axis=1)[:, None]
    count = np.broadcast_to(count if missing is None else count - missing, (len(count), n_genes))
    if factor != 1:
        total *= factor
        squares = None if squares is None else squares * factor**2
    return GroupSums(count, total, squares)


def _blocks_of_whole_genes(values: Any, gene: Codes | None) -> Iterator[tuple[slice, Any, Any]]:
    """A cut between columns could part a gene's spots, so such cuts are made between genes instead."""
    for rows, columns, block in blocks(values):
        if gene is None or block.shape[1] == len(gene):
            yield rows, columns, block
        elif len(spots := np.flatnonzero((columns.start <= gene) & (gene < columns.stop))):
            yield rows, spots, values[:, spots]


def _without_gaps(block: Any) -> tuple[Any, Any]:
    """The block with 0 for what is not finite, and a block with 1 there if there is any."""
    finite = np.isfinite(entries(block))
    if finite.all():
        return block, None
    return with_entries(block, np.where(finite, entries(block), 0)), with_entries(block, 1.0 - finite)


def _spot_means(gene: Codes, block: Any, gaps: Any) -> tuple[slice, Any, Any]:
    """The block and its gaps with a column for each gene, and where those columns belong."""
    columns, local = slice(gene.min(), gene.max() + 1), gene - gene.min()
    n_spots = np.bincount(local)
    mean = block @ membership(local, len(n_spots), 1 / n_spots[local]).T
    if gaps is None:
        return columns, mean, None
    seen = n_spots - _array(gaps @ membership(local, len(n_spots)).T)
    return columns, ratio(_array(mean) * n_spots, seen), (seen == 0).astype(float)


def _array(block: Any) -> Floats:
    return block.toarray() if sparse.issparse(block) else block


def _as_float(block: Any) -> Any:
    if not sparse.issparse(block):
        return np.asarray(block, dtype=float)
    if not block.has_canonical_format:  # two entries for one place must be added before they are squared
        block = block.copy()
        block.sum_duplicates()
    return with_entries(block, block.data.astype(float, copy=False))


def _add(sums: Floats | None, member: sparse.csc_array, block: Any, columns: slice, n_genes: int) -> Floats:
    """Add a block's part to `sums`, touching only the groups that its rows belong to."""
    present = np.unique(member.indices)
    product = _array(member.tocsr()[present] @ block)
    if sums is None and product.shape == (member.shape[0], n_genes):
        return product
    sums = np.zeros((member.shape[0], n_genes)) if sums is None else sums
    sums[present, columns] += product
    return sums
