"""Markers of sequencing data, by how much of a gene's expression lies in one group.

The brightest genes of a cell type are nearly all its markers, so they lift the quantile lines to themselves.
Nothing here is judged against other genes. With e a group's mean per million and p its share of rows that
express the gene,

    level       = p * log2(1 + e / (f p)),
    specificity = (level - the rivals' mean level) * level / (level + the rivals' summed levels).

For cells f is 100, which makes the level close to the mean of scanpy's logs at 10,000 a cell, whatever total
the data were scaled to. The second factor is left out where the first is negative, so that the most depleted
genes come last.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.consensus import mean
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.fdr import benjamini_hochberg

FEWEST_CELLS = 10
FDR = 0.05
_FAINT_IN_CELLS, _FAINT_IN_BULK = 100, 10  # f, per million
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Expression:
    """Groups by genes. `n_cells` is known for single cells, and `depth`, the total count, for bulk counts."""

    per_million: Floats
    share: Floats
    variance: Floats  # of the values per million
    n_cells: Floats | None
    depth: Floats | None

    @property
    def noise(self) -> str | None:
        """What the sampling noise of a group's mean can be judged from."""
        return "cells" if self.n_cells is not None else None if self.depth is None else "reads"

    @cached_property
    def level(self) -> Floats:
        return self.share * np.log2(
            1
            + ratio(
                self.per_million, (_FAINT_IN_BULK if self.n_cells is None else _FAINT_IN_CELLS) * self.share
            )
        )

    def rivals(self, group: int, others: Codes) -> Codes:
        """The `others` that count, largest first."""
        if self.n_cells is None:
            return others
        others = others[np.argsort(-self.n_cells[others], kind="stable")]
        enough = large_enough(self.n_cells[others], self.n_cells[group])
        return others[enough] if enough.any() else others


@dataclass(frozen=True)
class Gap:
    """How far a group is from one rival of each gene, and whether that is enough by each rule."""

    rival: Codes
    log2fc: Floats
    large: Mask
    common: Mask
    clear: Mask


def large_enough(n_cells: Floats, beside: float) -> Mask:
    """Which groups count beside one of this many cells. In a handful, one doublet would veto a marker."""
    return n_cells >= min(FEWEST_CELLS, beside / 2)


def log2_ratio(first: Floats, second: Floats) -> Floats:
    """Of two values per million. One is added to each, so that a zero gives a finite ratio."""
    return np.log2((first + 1) / (second + 1))


def is_large(log2fc: Floats, min_fold_change: float) -> Mask:
    return log2fc >= max(np.log2(min_fold_change) - _ROUNDING, _ROUNDING)


def specificity(expression: Expression, group: int, rivals: Codes) -> Floats:
    own, theirs = expression.level[group], mean(expression.level, rivals)
    return (own - theirs) * np.where(own > theirs, ratio(own, own + len(rivals) * theirs), 1)


def gap(
    expression: Expression, group: int, rival: Codes, sign: int, min_fold_change: float, min_share: float
) -> Gap:
    """Over each gene's `rival`, or with a `sign` of -1 under it."""
    log2fc = log2_ratio(expression.per_million[group], _of(expression.per_million, rival))
    share = expression.share[group] if sign > 0 else _of(expression.share, rival)
    common = (share >= min_share - _ROUNDING) | (expression.n_cells is None)
    z = _sampling_z(expression, group, rival)
    clear = common if z is None else _beyond_chance(sign * z, common)
    return Gap(rival, log2fc, is_large(sign * log2fc, min_fold_change), common, clear)


def _beyond_chance(z: Floats, eligible: Mask) -> Mask:
    """At a false discovery rate of `FDR`, among the genes that point the right way.

    Most genes are plainly higher elsewhere, and would only dilute the rest. Leaving them out doubles the
    p-values.
    """
    return benjamini_hochberg(np.where(eligible & (z > 0), 2 * special.ndtr(-z), np.nan)) < FDR


def _sampling_z(expression: Expression, group: int, rival: Codes) -> Floats | None:
    """The difference in units of its sampling noise: that of drawing cells, or that of counting reads.

    It is taken between plain means, since a mean of logs rises with the depth of sequencing.
    """
    own, theirs = expression.per_million[group], _of(expression.per_million, rival)
    if expression.n_cells is not None:
        n, n_rival = expression.n_cells[group], expression.n_cells[rival]
        within, within_rival = expression.variance[group], _of(expression.variance, rival)
        # A few cells can agree by chance, so neither variance counts as less than the pooled one.
        pooled = (n * within + n_rival * within_rival) / (n + n_rival)
        variance = np.maximum(within, pooled) / n + np.maximum(within_rival, pooled) / n_rival
    elif expression.depth is not None:
        millions, millions_rival = expression.depth[group] / 1e6, expression.depth[rival] / 1e6
        variance = ratio(millions * own + millions_rival * theirs, millions * millions_rival)  # Poisson
    else:
        return None
    return ratio(own - theirs, np.sqrt(variance))


def _of(matrix: NDArray[Any], rows: Codes) -> NDArray[Any]:
    """Each gene's value in its own row."""
    return matrix.take(rows * len(rows) + np.arange(len(rows)))
