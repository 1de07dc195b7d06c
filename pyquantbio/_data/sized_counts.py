"""Some of the counts that stored library sizes were computed from, which tell when the counts have changed.

Totals could not tell: dropping genes changes them, and leaves the sizes right. A row is known by its size, so
rows can be dropped or renamed, and sizes that the user puts in the column are not judged.
"""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import values
from pyquantbio._data.depth import EFFECTIVE_SIZE
from pyquantbio._data.log_base import place
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Codes, Floats

_SLOT = "pyquantbio_sizes"
_GENES, _MOST_ROWS, _FEWEST_CHANGED = 64, 2000, 3


def remember(adata: AnnData) -> None:
    """Call it once the sizes of the layer of counts are in `obs`."""
    sizes, counts = adata.obs[EFFECTIVE_SIZE], values.in_memory(adata.layers[values.COUNTS])
    rows = np.flatnonzero(~sizes.duplicated(keep=False))[:_MOST_ROWS]
    totals = np.ravel(counts[rows].sum(axis=0)) * ~adata.var_names.duplicated(keep=False)
    # From among the well-expressed genes, which outlast filters.
    upper = np.argsort(-totals, kind="stable")[: min(np.count_nonzero(totals), max(_GENES, len(totals) // 4))]
    genes = np.sort(upper[:: max(1, len(upper) // _GENES)])
    adata.uns[_SLOT] = {
        "sizes": sizes.to_numpy(float)[rows],
        "genes": adata.var_names[genes].to_numpy(object),
        "counts": _some(counts, rows, genes),
    }


def check_unchanged(adata: AnnData, layer: str | None) -> None:
    """Refuse counts of which most have changed in some row. An edit of a few genes leaves its size right."""
    if _SLOT not in adata.uns or EFFECTIVE_SIZE not in adata.obs:
        return
    kept = adata.uns[_SLOT]
    row_then = pd.Index(kept["sizes"]).get_indexer(pd.Index(adata.obs[EFFECTIVE_SIZE]))
    gene_then = pd.Index(kept["genes"]).get_indexer(adata.var_names)
    rows = np.flatnonzero(row_then >= 0)
    genes = np.flatnonzero((gene_then >= 0) & ~adata.var_names.duplicated(keep=False))
    if not (len(rows) and len(genes)):
        return
    then = np.asarray(kept["counts"])[np.ix_(row_then[rows], gene_then[genes])]
    now = _some(values.matrix(adata, layer), rows, genes)
    changed = (np.abs(now - then) > 0.5 + 0.01 * then).sum(axis=1)  # rounding is no change
    stale = rows[(changed >= _FEWEST_CHANGED) & (2 * changed > (now + then > 0).sum(axis=1))]
    if len(stale):
        raise InputError(
            f"obs[{EFFECTIVE_SIZE!r}] was computed from other counts than those in {place(layer)}, for "
            f"{listing(adata.obs_names[stale])}. Delete that column, so that tests scale the counts anew."
        )


def _some(matrix: Any, rows: Codes, genes: Codes) -> Floats:
    """Cut first along the axis that the matrix is stored by."""
    if isinstance(matrix, np.ndarray):
        return values.dense(matrix[np.ix_(rows, genes)])
    return values.dense(matrix[:, genes][rows] if values.stored_by_column(matrix) else matrix[rows][:, genes])
