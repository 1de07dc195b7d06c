"""The full mixed model's gene-by-treatment effects."""

import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio.errors import InputError


def gene_effects(adata: AnnData, key: str = "mixed_model", *, sd: bool = False) -> pd.DataFrame:
    """The predicted gene-by-treatment effects, in log2.

    Parameters
    ----------
    adata
        Samples, after ``tl.mixed_model``. Genes may have been dropped since, but not rows.
    key
        That step's `key_added`.
    sd
        Give the effects' posterior SDs instead.

    Returns
    -------
    A row for each fitted gene, indexed by `var_names`, and a column for each group. A gene with replicate
    spots is listed under its first spot.
    """
    step = steps.require(adata, key, run="tl.mixed_model", same=["obs"])
    if step.name != "mixed_model":
        raise InputError(f"{key!r} is a result of {step.name}. Give the key of a tl.mixed_model result.")
    genes, facts = adata.varm[key], adata.uns[key]
    listed = (genes["effect"].notna() & ~genes["gene"].duplicated()).to_numpy()
    table = adata.varm[f"{key}_effects_sd" if sd else f"{key}_effects"][listed]
    return pd.DataFrame(table, adata.var_names[listed], pd.Index(facts["groups"], name=facts["groupby"]))
