"""A test's results as one table."""

import pandas as pd
from anndata import AnnData

from pyquantbio._results import store, tables


def results(
    adata: AnnData, key: str | None = None, *, contrast: str | None = None, subset: str | None = None
) -> pd.DataFrame:
    """A row for each gene, best first, indexed by `var_names`.

    Parameters
    ----------
    adata
        Samples, after a test. Genes may have been dropped or renamed since, but the result is refused once
        its rows, values or labels have changed.
    key
        The test's `key_added`, such as ``"limma"``, ``"reml"`` or ``"henderson"``. By default the latest.
    contrast
        The name of one contrast, or of the joint F test of them all.
    subset
        One level of the test's ``by=`` column.

    Returns
    -------
    The columns of `var`, then the test's own: `F`, `df_num`, `df_den`, `pvalue`, `qvalue`, `status` and
    `mean`; for one contrast also `log2fc`, `se`, `ci_low`, `ci_high` and `t`; ``var_<term>`` for each random
    term, `var_residual`, and ``effect_<group>`` in log2. ``tl.limma``'s have the names of ``topTable``.

    Several subsets or contrasts follow one another, with the columns `subset` and `contrast`. A gene with
    replicate spots is listed under its first spot. A column of `var` that has a result's name gets the suffix
    ``_annotation``.
    """
    result = store.read(adata, key)
    frame = tables.gene_table(adata, result, store.chosen(result, contrast, subset))
    # Spot order, for crosscheck.published. It is one string because pandas deep-copies attrs at every step.
    frame.attrs["var_names"] = "\0".join(adata.var_names.tolist())
    return frame
