"""The ``genes=`` option of the steps that follow the test."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._design.terms import as_list
from pyquantbio._record import steps
from pyquantbio._results import store, tables
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Mask

FDR = 0.05
TEST = "henderson"

Genes = int | str | Iterable[Any] | None


def chosen_spots(adata: AnnData, genes: Genes) -> tuple[Mask, list[steps.Slot]]:
    """The columns that `genes` picks, and the slots that were read to tell."""
    if genes is None or isinstance(genes, int | np.integer):
        return adata.var_names.isin(_from_test(adata, genes)), [("varm", TEST)]
    if isinstance(genes, pd.Series) and genes.dtype.kind == "b":
        genes = genes.index[genes.to_numpy(dtype=bool, na_value=False)]
    items: list[Any] = list(genes) if isinstance(genes, Iterable) and not isinstance(genes, str) else [genes]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != adata.n_vars:
            raise InputError(
                f"genes has {len(items):,} truth values, but there are {adata.n_vars:,} genes. Give one for "
                "each gene, or a list of var_names."
            )
        return np.array(items), []
    names = pd.Index(as_list(items))
    if len(absent := names[~names.isin(adata.var_names)]):
        raise unknown("gene", absent[0], adata.var_names)
    return adata.var_names.isin(names), []


def _from_test(adata: AnnData, count: int | np.integer | None) -> pd.Index:
    steps.require(adata, TEST, run="tl.henderson (or name the genes with genes=)", same=["obs"])
    result = store.read(adata, TEST)
    test = store.only(result)[1]
    qvalues = test.table["qvalue"].iloc[tables.best_first(result, test)].dropna()
    if count is None:
        if (found := int((qvalues < FDR).sum())) < 2:
            raise InputError(
                f"tl.henderson found {'only one gene' if found else 'no gene'} at an FDR of {FDR}. Choose "
                "some with genes=: their names, or a number of best genes."
            )
        return qvalues.index[qvalues < FDR]
    if not 0 < count <= len(qvalues):
        raise InputError(f"genes={count} must be from 1 to {len(qvalues):,}, the number of tested genes.")
    return qvalues.index[:count]
