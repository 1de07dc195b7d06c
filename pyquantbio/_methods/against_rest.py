"""Each group against the mean of the others, as the matrices of a `Part`."""

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.fdr import benjamini_hochberg


def against_rest(log2fc: Floats, t: Floats, pvalue: Floats) -> dict[str, Floats]:
    """All are genes by groups. Each group's p-values are corrected by themselves."""
    n_groups = log2fc.shape[1]
    return {
        "effects": log2fc * (n_groups - 1) / n_groups,
        "rest_log2fc": log2fc,
        "rest_t": t,
        "rest_pvalue": pvalue,
        "rest_qvalue": np.column_stack([benjamini_hochberg(column) for column in pvalue.T]),
    }
