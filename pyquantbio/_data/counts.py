"""Counts made ready for a test, by edgeR: the genes worth testing, and each sample's effective depth."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyquantbio import bridge
from pyquantbio._data import depth, values
from pyquantbio._data.description import Data
from pyquantbio._data.log_base import place
from pyquantbio.errors import InputError, check_choice
from pyquantbio.stats.arrays import Floats, Mask

FACTORS = ("TMM", "TMMwsp", "RLE", "upperquartile", "none")
MOST_COUNTS = 250_000_000


@dataclass(frozen=True)
class ScaledCounts:
    """`counts` has the rows in use and the `expressed` genes, and `library_sizes` are its totals.

    `method` is the one that gave the `factors`, or "own" for the object's or the user's.
    """

    expressed: Mask
    counts: Floats
    library_sizes: Floats
    factors: Floats
    method: str

    @property
    def effective_sizes(self) -> Floats:
        return self.library_sizes * self.factors

    def log_cpm(self, prior_count: float = 2) -> Floats:
        """edgeR's log2 counts per million, in which a zero is the same at every depth."""
        sizes = self.effective_sizes
        return bridge.call("log_cpm", counts=self.counts.T, sizes=sizes, prior_count=prior_count).T


def scaled_counts(
    data: Data,
    rows: Any,
    design_matrix: Floats | None,
    *,
    genes: Mask | None = None,
    factors: str | Floats = "TMM",
) -> ScaledCounts:
    """``filterByExpr`` with the design, library sizes of the genes that are left, and ``calcNormFactors``.

    `genes` replaces the filter. The object's own size factors replace TMM, but no other method. `factors`
    may also be edgeR's ``norm.factors`` themselves, one for each row in use.
    """
    counts = _in_use(data, np.arange(data.matrix.shape[0])[rows])
    if genes is None:
        genes = bridge.call("expressed_genes", counts=counts.T, design=design_matrix) > 0
    if not genes.any():
        raise InputError(
            "No gene has enough counts to test. If the rows are single cells, name the donor with random=, "
            "or sum them with pp.pseudobulk."
        )
    counts = counts.compress(genes, axis=1)
    sizes = counts.sum(axis=1)
    if not sizes.all():
        raise InputError(
            f"{(sizes == 0).sum():,} samples have no count in any of the {genes.sum():,} genes that are "
            "tested. Leave them out."
        )
    if not isinstance(factors, str):
        return ScaledCounts(genes, counts, sizes, _checked(np.asarray(factors, float), len(sizes)), "own")
    check_choice("scaling method", factors, FACTORS)
    if factors == "TMM" and data.size_factors is not None:
        own = depth.norm_factors(_checked(data.size_factors[rows], len(sizes)), sizes)
        return ScaledCounts(genes, counts, sizes, own, "own")
    found = bridge.call("scaling_factors", counts=counts.T, method=factors)
    if not (np.isfinite(found) & (found > 0)).all():
        raise InputError(f"These counts have too many zeros for {factors}. Use TMM or TMMwsp.")
    return ScaledCounts(genes, counts, sizes, found, factors)


def scaled_whole(data: Data, rows: Any = slice(None), factors: str = "TMM") -> ScaledCounts:
    """As `scaled_counts`, with no gene left out."""
    return scaled_counts(data, rows, None, genes=np.ones(data.matrix.shape[1], dtype=bool), factors=factors)


def _in_use(data: Data, rows: Any) -> Floats:
    if len(rows) * data.matrix.shape[1] > MOST_COUNTS:
        raise InputError(
            f"{len(rows):,} rows by {data.matrix.shape[1]:,} genes are past the limit of {MOST_COUNTS:,} "
            "counts. Name the donor with random=, or sum the cells with pp.pseudobulk."
        )
    counts = values.dense(data.matrix[rows])
    if not counts.min(initial=0) >= 0:
        raise InputError(f"Some counts in {place(data.layer)} are missing or negative. Correct them.")
    return counts


def _checked(factors: Floats, n_rows: int) -> Floats:
    if factors.shape != (n_rows,) or not (np.isfinite(factors) & (factors > 0)).all():
        raise InputError(
            f"Each of the {n_rows:,} samples needs a positive size factor. Correct them, or have new ones "
            'computed with pp.normalize(adata, between="TMM").'
        )
    return factors
