"""Each gene's share of variance by term."""

import pandas as pd
from anndata import AnnData

from pyquantbio._results import store
from pyquantbio.errors import InputError


def variance_shares(adata: AnnData, key: str | None = None, *, subset: str | None = None) -> pd.DataFrame:
    """The share of each gene's variance that each term explains, as in variancePartition.

    Parameters
    ----------
    adata
        Samples or cells, after ``tl.reml``.
    key
        The test's `key_added`. By default the latest test.
    subset
        One level of the test's ``by=`` column.

    Returns
    -------
    A row for each gene, in the order of `var_names`, and a column for each fixed term, each random term and
    the ``residual``. A row sums to 1, or is NaN for a gene that was not fitted. The shares are the gene's
    own, before moderation. Several subsets follow one another, with the column `subset`.
    """
    result = store.read(adata, key)
    parts = {part.subset: part for part, _ in store.chosen(result, None, subset)}
    if any("shares" not in part.matrices for part in parts.values()):
        raise InputError(f"{result.key!r} has no shares of variance. Run pqb.tl.reml, or give its key=.")
    tables = []
    for name, part in parts.items():
        table = pd.DataFrame(part.matrices["shares"], adata.var_names, list(part.facts["shares"]), copy=True)
        if name is not None:
            table.insert(0, "subset", name, allow_duplicates=True)
        tables.append(table)
    return pd.concat(tables)
