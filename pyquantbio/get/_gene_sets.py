"""The tests of gene sets as one table."""

import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError, check_choice, unknown


def gene_sets(
    adata: AnnData, key: str | None = None, *, contrast: str | None = None, subset: str | None = None
) -> pd.DataFrame:
    """A row for each set that was tested, best first, indexed by its name.

    Parameters
    ----------
    adata
        Samples, after ``tl.gene_sets``.
    key
        The `key_added` of ``tl.gene_sets``, or that of the test of genes. By default the latest.
    contrast
        The name of one contrast.
    subset
        One level of the test's ``by=`` column.

    Returns
    -------
    limma's columns: `NGenes`, `Direction`, `PValue` and `FDR`, and from fry `PValue.Mixed` and `FDR.Mixed`.
    Then the `contrast` that `Direction` refers to, its `subset` if there are such, and which `test` of
    limma's was used. Several subsets or contrasts follow one another.
    """
    found = [step for step in steps.history(adata) if step.name == "gene_sets"]
    if not found:
        raise InputError("There is no test of gene sets in this object. Run pqb.tl.gene_sets first.")
    named = [step for step in found if key in (None, step.key, step.params["test_key"])]
    if not named:
        raise unknown("gene set result", key, [step.key for step in found])
    store.read(adata, named[-1].params["test_key"])  # refuses a stale test
    step = steps.require(adata, named[-1].key, run="pqb.tl.gene_sets")
    if step.key not in adata.uns:
        raise InputError(f"uns[{step.key!r}] was deleted. Run pqb.tl.gene_sets again.")
    table = adata.uns[step.key]["table"]
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    for option, name in (("subset", subset), ("contrast", contrast)):
        if name is not None:
            check_choice(option, str(name), filter(None, table[option].unique()))
            table = table[table[option] == str(name)]
    order = table.assign(turn=table.groupby(["subset", "contrast"], sort=False).ngroup())
    table = table.loc[order.sort_values(["turn", "PValue"], kind="stable").index].set_index("set")
    labels = ["contrast", *["subset"] * bool(any(table["subset"])), "test"]
    return table[[*table.columns.drop(["contrast", "subset", "test"]), *labels]]
