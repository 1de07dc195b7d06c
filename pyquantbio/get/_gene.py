"""One gene across the comparisons."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data.gene_names import gene_position
from pyquantbio._methods.markers import comparisons
from pyquantbio._results.tables import annotation


def gene(cmp: AnnData, name: str) -> pd.DataFrame:
    """One probe in every comparison, as in Table 3 of Huang et al. 2008.

    Parameters
    ----------
    cmp
        Comparisons.
    name
        One of `var_names`, or a value in a text column of `var`, such as a gene symbol, that only one
        probe has.

    Returns
    -------
    A row for each other group: the normalised ``group_intensity`` and ``other_intensity``, ``A``, ``M``,
    ``fold_change`` and, after `tl.zscores`, ``z``.
    """
    points, column = comparisons.points(cmp), gene_position(annotation(cmp), str(name))
    m, a = points.m[:, column], points.a[:, column]
    table = {
        "group_intensity": np.exp2(a + m / 2),
        "other_intensity": np.exp2(a - m / 2),
        "A": a,
        "M": m,
        "fold_change": np.exp2(m),
    }
    if "z" in cmp.layers:
        table["z"] = np.asarray(cmp.layers["z"])[:, column]
    return pd.DataFrame(table, index=cmp.obs_names.rename("other"))
