"""What each group's rows add up to on the log and the linear scale, from one pass over the matrix."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio._data import values
from pyquantbio._data.description import Data
from pyquantbio._data.pieces import Piece, pieces
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import ratio

_PER_CELL, _PER_SAMPLE = 1e4, 1e6
_WORTH_TWO_THREADS = 10_000_000  # stored values


@dataclass(frozen=True)
class Moments:
    """Sums, groups by genes, over the finite values. Precision weights, if any, weight every sum.

    Counts are first scaled to 10,000 a cell or a million a sample, and their logs are log2(1 + that).
    """

    count: Floats
    logs: Floats  # in log2
    squares: Floats  # of `linear`
    linear: Floats  # of max(2 ** logs - 1, 0)
    expressed: Floats  # the values above zero
    depth: Floats | None  # of counts: each group's total


def group_moments(data: Data, codes: NDArray[np.integer], n_groups: int) -> Moments:
    """A code of -1 leaves its row out."""
    n_genes, used = data.matrix.shape[1], codes >= 0
    weighted = data.weights is not None
    matrix: Any = values.dense(data.matrix) if weighted else data.matrix
    weights = np.nan_to_num(values.dense(data.weights)) if weighted else None
    sizes = _sizes(data, codes)
    count, logs, squares, linear, expressed = np.zeros((5, n_groups, n_genes))
    depth = np.zeros(n_groups)
    if not weighted:
        count += np.bincount(codes[used], minlength=n_groups)[:, None]

    def add(some: NDArray[np.integer]) -> None:
        for piece in pieces(matrix, some):
            entries, gaps = _finite(piece.entries)
            if data.kind == "counts":
                totals = _piece_totals(piece, entries)
                np.add.at(depth, piece.codes, totals)
                size = totals if sizes is None else sizes[piece.rows]
                scale = ratio(_PER_CELL if data.cells else _PER_SAMPLE, size)
                plain = entries * piece.by_entry(scale)
                natural = np.log1p(plain)
            else:
                values.check_log_scale(entries.max(initial=0) * data.factor)
                natural = entries * (data.factor * math.log(2))
                plain = np.expm1(np.maximum(natural, 0))
            parts = [natural, np.square(plain), plain, entries > 0]
            if weights is not None:
                weight = weights[piece.rows] * (True if gaps is None else ~gaps)
                parts = [part * weight for part in parts]
                piece.add_to(count, weight)
            elif gaps is not None:
                piece.add_to(count, -1.0 * gaps)
            for total, part in zip((logs, squares, linear, expressed), parts, strict=True):
                piece.add_to(total, part)

    if sparse.issparse(matrix) and matrix.format == "csr" and matrix.nnz > _WORTH_TWO_THREADS:
        # Each thread has groups of its own, so the sums are the same as from one.
        early = codes <= np.median(codes[used])
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(add, [np.where(half, codes, -1) for half in (early, ~early)]))
    else:
        add(codes)
    logs /= math.log(2)
    return Moments(count, logs, squares, linear, expressed, depth if data.kind == "counts" else None)


def _finite(entries: Any) -> tuple[Any, Any]:
    """The entries as floats with 0 for a gap, and where the gaps are, if there are any."""
    entries = entries.astype(float, copy=False)  # single precision would move the quantile lines
    finite = np.isfinite(entries)
    return (entries, None) if finite.all() else (np.where(finite, entries, 0), ~finite)


def _piece_totals(piece: Piece, entries: Any) -> Floats:
    return np.ravel(values.with_entries(piece.block, entries).sum(axis=1))


def _sizes(data: Data, codes: NDArray[np.integer]) -> Floats | None:
    """Each row's effective library size, from a pass of its own, where one piece cannot tell it."""
    if data.kind != "counts" or (data.size_factors is None and not values.stored_by_column(data.matrix)):
        return None
    totals = np.zeros(len(codes))
    for piece in pieces(data.matrix, codes):
        totals[piece.rows] += _piece_totals(piece, _finite(piece.entries)[0])
    if data.size_factors is None:
        return totals
    return data.size_factors * totals.sum() / np.nansum(data.size_factors[totals > 0])
