"""One pass over a matrix of any storage, in pieces that are added up by group while still in the cache."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio._data import values
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import membership

# Stored values. A long read holds several rows of each group, so their sums are fetched from memory once.
_READ = 24_000_000
_PIECE = 400_000


@dataclass(frozen=True)
class Piece:
    """Some rows in the order of their groups, as CSR or an array of its own."""

    rows: NDArray[np.intp]
    codes: Codes
    columns: slice
    block: Any

    @property
    def entries(self) -> Any:
        return values.entries(self.block)

    def by_entry(self, by_row: Any) -> Any:
        """A number for each row, shaped to go with `entries`."""
        return by_row.repeat(np.diff(self.block.indptr)) if sparse.issparse(self.block) else by_row[:, None]

    def add_to(self, totals: Floats, entries: Any) -> None:
        """Add a number for each of `entries` to the total of its group and gene."""
        entries = entries.astype(float, copy=False)
        present, first, local = np.unique(self.codes, return_index=True, return_inverse=True)
        if sparse.issparse(self.block):
            # A group's rows are neighbours. Read as one row, they repeat genes, which toarray adds up.
            ends = self.block.indptr[np.append(first, len(self.codes))]
            shape = len(present), self.block.shape[1]
            sums = sparse.csr_array((entries, self.block.indices, ends), shape).toarray()
        else:
            sums = membership(local, len(present)) @ entries
        in_a_run = present[-1] - present[0] < len(present)  # a slice is added to in place
        totals[slice(present[0], present[-1] + 1) if in_a_run else present, self.columns] += sums


def pieces(matrix: Any, codes: NDArray[np.integer]) -> Iterator[Piece]:
    """All rows but those whose code is -1. Pieces of a matrix that is stored by column have part of a row."""
    for rows, columns, block in _reads(matrix):
        stored = block.nnz if sparse.issparse(block) else block.size
        step = max(1, _PIECE * block.shape[0] // max(stored, 1))
        own = codes[rows].astype(np.intp)
        order = np.argsort(own, kind="stable")[np.count_nonzero(own < 0) :]
        for start in range(0, len(order), step):
            some = order[start : start + step]
            yield Piece(some + rows.start, own[some], columns, block[some])
        del block  # or two reads would be held at once


def _reads(matrix: Any) -> Iterator[tuple[slice, slice, Any]]:
    if isinstance(matrix, np.ndarray) or (sparse.issparse(matrix) and matrix.format == "csr"):
        yield slice(0, matrix.shape[0]), slice(0, matrix.shape[1]), values.in_memory(matrix)
        return
    size = values.BLOCK_VALUES
    if values.is_sparse(matrix):
        size = int(_READ / max((values.samples(matrix)[0] != 0).mean(), 0.02))
    for rows, columns, block in values.blocks(matrix, size):
        yield rows, columns, values.in_memory(block)
        del block
