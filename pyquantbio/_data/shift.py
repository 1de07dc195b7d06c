"""Two faults of whole samples: one that holds nothing, and groups that differ in brightness."""

from typing import Any

import numpy as np

from pyquantbio._data import values
from pyquantbio._data.description import Data
from pyquantbio._data.sums import group_sums
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats, Mask

_GENES = 2000
_FEWEST_GENES = 100
_ROWS_FOR_TOTALS = 10
_NEARLY_ALL = 0.85
# Of sequencing, less is asked, since the totals must bear the shift out.
_MOST = 0.65
# In log2. A smaller shift, of 7%, is what any normalisation leaves.
_LEAST_SHIFT = 0.1


def empty_rows(data: Data) -> Mask:
    """The rows in which every value is zero or missing, while others have values."""
    filled = np.zeros(data.matrix.shape[0], dtype=bool)
    for rows, _, block in values.blocks(data.matrix):
        stored = values.entries(block)
        measured = values.with_entries(block, np.isfinite(stored) & (stored != 0))
        filled[rows] |= np.ravel(measured.sum(axis=1)) > 0
    # Among a few genes, or among ratios, a row of zeros can be a measurement.
    if data.kind != "counts" and (data.centred or data.matrix.shape[1] < 20):
        return np.zeros_like(filled)
    return ~filled


def check_no_shift(data: Data, rows: Any, groups: Codes, names: list[str]) -> None:
    """Stop where nearly all genes are higher in one group than in another, and nothing was normalised.

    `groups` has a code for each row in `rows`, and `names` a name for each code.
    """
    n_genes = data.matrix.shape[1]
    if data.kind == "counts" or data.normalized or data.cells or n_genes < _FEWEST_GENES:
        return
    rows = np.arange(data.matrix.shape[0])[rows]
    means = _group_means(data, rows, groups, len(names))
    brightness = np.array([_median(row) for row in means - np.nanmean(means, axis=0)])
    if np.isnan(brightness).all():
        return
    high, low = np.nanargmax(brightness), np.nanargmin(brightness)
    change = (means[high] - means[low]) * data.factor
    change = change[np.abs(change) > 0]  # without the genes that are missing, or zero in both
    share = (change > 0).mean() if len(change) >= _FEWEST_GENES / 2 else 0
    if share < (_MOST if data.sequencing else _NEARLY_ALL) or (shift := np.median(change)) < _LEAST_SHIFT:
        return
    # TPM and CPM are scaled already: their totals are level, however different the tissues.
    totals = [_log2_total(data, rows[groups == group]) for group in (high, low) if data.sequencing]
    if not totals or totals[0] - totals[1] > shift / 2:
        raise InputError(
            f"{share:.0%} of genes are higher in {names[high]!r} than in {names[low]!r}, typically "
            f"{2**shift:.2g} times, which looks like a difference in loading, brightness or depth. Normalise "
            'first with between="quantile" (pp.normalize), or with between="none" if the difference is real.'
        )


def _log2_total(data: Data, rows: Any) -> float:
    some = values.dense(data.matrix[rows[:: max(1, len(rows) // _ROWS_FOR_TOTALS)]])
    return float(np.log2(1 + np.nansum(np.exp2(some * data.factor) - 1, axis=1).clip(0)).mean())


def _group_means(data: Data, rows: Any, groups: Codes, n_groups: int) -> Floats:
    """Of evenly spaced genes that have some value. A group with no value for a gene has NaN."""
    codes = np.full(data.matrix.shape[0], -1)
    codes[rows] = groups
    means = group_sums(data.matrix, codes, n_groups).mean[:, :: max(1, data.matrix.shape[1] // _GENES)]
    return means[:, np.isfinite(means).any(axis=0)]


def _median(numbers: Floats) -> float:
    return float(np.nanmedian(numbers)) if np.isfinite(numbers).any() else np.nan
