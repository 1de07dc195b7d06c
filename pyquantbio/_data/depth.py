"""Sequencing depth: an object's own size factors, and logarithms that are scaled for it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pyquantbio._data import values
from pyquantbio.stats.arrays import Floats

EFFECTIVE_SIZE = "effective_library_size"
# pp.normalize's, then those of DESeq2 and scran, of PyDESeq2, and of scanpy's tutorials.
_SIZES = (EFFECTIVE_SIZE, "sizeFactor", "size_factors", "size_factor")
EDGER_SIZES = ("lib.size", "norm.factors")
SIZE_COLUMNS = (*_SIZES, *EDGER_SIZES)


def own_size_factors(obs: pd.DataFrame) -> Floats | None:
    """Numbers in proportion to each row's effective library size, where `obs` has them."""
    found = {
        name: obs[name].to_numpy(dtype=float, na_value=np.nan)
        for name in SIZE_COLUMNS
        if name in obs and obs[name].dtype.kind in "iuf"
    }
    if name := next((name for name in _SIZES if name in found), None):
        return found[name]
    # A DGEList has factors of 1 until calcNormFactors is run.
    if len(found) == len(EDGER_SIZES) and (found["norm.factors"] != 1).any():
        return found["lib.size"] * found["norm.factors"]
    return None


def norm_factors(size_factors: Floats | None, totals: Floats) -> Floats:
    """Size factors as edgeR states them: relative to the totals, with a geometric mean of 1."""
    factors = np.ones(len(totals))
    if size_factors is not None and (known := (size_factors > 0) & (totals > 0)).any():
        relative = size_factors[known] / totals[known]
        factors[known] = relative / np.exp(np.log(relative).mean())
    return factors


def scaled_logs(counts: Any, size_factors: Floats | None = None) -> Any:
    """log2(1 + counts), with every row scaled to the mean size. Sparse counts stay sparse."""
    counts = counts.tocsr() if sparse.issparse(counts) else counts
    sizes = np.ravel(counts.sum(axis=1, dtype=float)) if size_factors is None else size_factors
    known = sizes > 0
    relative = np.where(known, sizes / (sizes[known].mean() if known.any() else 1), 1)
    each = relative.repeat(np.diff(counts.indptr)) if sparse.issparse(counts) else relative[:, None]
    logs = values.entries(counts) / each
    logs += 1
    logs = values.with_entries(counts, np.log2(logs, out=logs))
    return logs.copy() if sparse.issparse(logs) else logs  # with indices of its own
