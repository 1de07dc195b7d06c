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

Genes = int | str | Iterable[Any] | None


def chosen_spots(adata: AnnData, genes: Genes) -> tuple[Mask, list[steps.Slot]]:
    """The columns that `genes` picks, and the slots that were read to tell."""
    if genes is None or isinstance(genes, int | np.integer):
        return _from_test(adata, genes)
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


def _from_test(adata: AnnData, count: int | np.integer | None) -> tuple[Mask, list[steps.Slot]]:
    """Of several contrasts or subsets, a gene is judged by that in which it does best."""
    if not store.keys(adata):
        raise InputError(
            "There is no test result to choose genes from. Run tl.henderson, tl.reml or tl.limma first, or "
            "name the genes with genes=."
        )
    result = store.read(adata)
    ranked = []
    for _, test in store.chosen(result):
        best = test.table[["pvalue", "qvalue"]].reset_index(drop=True).iloc[tables.best_first(result, test)]
        ranked.append(best.dropna())
    table = ranked[0] if len(ranked) == 1 else pd.concat(ranked).sort_values("pvalue", kind="stable")
    if count is None:
        spots = table.index[table["qvalue"] < FDR].unique()
        if len(spots) < 2:
            raise InputError(
                f"tl.{result.method} found {'only one gene' if len(spots) else 'no gene'} at an FDR of "
                f"{FDR}. Choose some with genes=: their names, or a number of best genes."
            )
    else:
        spots = table.index.unique()
        if not 0 < count <= len(spots):
            raise InputError(f"genes={count} must be from 1 to {len(spots):,}, the number of tested genes.")
        spots = spots[:count]
    return np.isin(np.arange(adata.n_vars), spots), [("varm", result.key)]
