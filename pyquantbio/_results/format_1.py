"""The migration of tests that were stored in format 1. It reads them, and leaves their slots as they are."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from pyquantbio._record.steps import Step
from pyquantbio._results.schema import OK, Part, Result, Test, contrast_columns
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.fdr import benjamini_hochberg

_TOP_TABLE = {
    "log2fc": "logFC",
    "mean": "AveExpr",
    "t": "t",
    "pvalue": "P.Value",
    "qvalue": "adj.P.Val",
    "B": "B",
}


def is_test(step: Step) -> bool:
    """Whether this is one of the two tests that format 1 had."""
    return step.contents is None and step.name in ("henderson", "limma")


def upgraded(adata: AnnData, step: Step) -> Result:
    """The result in today's schema, with NaN for what was not kept."""
    if step.name == "limma":
        return Result(step.key, step.name, step.params, [_limma(adata, step)], _TOP_TABLE)
    gene = adata.varm[f"{step.key}_gene"][:, 0] if step.params["replicates"] else None
    return Result(step.key, step.name, step.params, [_henderson(adata, step, gene)], None, gene)


def _limma(adata: AnnData, step: Step) -> Part:
    table = adata.varm[step.key].rename(columns={shown: name for name, shown in _TOP_TABLE.items()})
    status = pd.Categorical(np.where(table["pvalue"].isna(), "groups cannot be compared", OK))
    table = table.assign(F=table["t"] ** 2, df_num=1.0, se=table["log2fc"] / table["t"], status=status)
    table = table.assign(df_den=np.nan, ci_low=np.nan, ci_high=np.nan)
    group, reference = step.params["group"], step.params["reference"]
    facts = {"model": step.params["groupby"], "groups": [reference, group], "random": []}
    test = Test(f"{group} - {reference}", table, (group, reference))
    return Part([test], dict(adata.uns[step.key]) | facts)


def _henderson(adata: AnnData, step: Step, gene: Any) -> Part:
    key, groups = step.key, step.params["groups"]
    table = adata.varm[key].assign(mean=np.nan)
    names = ("variance", "effects", "rest_log2fc", "rest_t")
    matrices = {name: np.asarray(adata.varm[f"{key}_{name}"]) for name in names}
    df = table["df_den"].to_numpy()
    matrices["rest_pvalue"] = pvalues = 2 * special.stdtr(df[:, None], -np.abs(matrices["rest_t"]))
    if step.saw(adata, "var"):  # these were not kept, and cannot be had from a part of the genes
        spots = np.arange(adata.n_vars) if gene is None else gene
        _, first, place = np.unique(spots, return_index=True, return_inverse=True)
        matrices["rest_qvalue"] = np.column_stack([benjamini_hochberg(p) for p in pvalues[first].T])[place]
    test = Test(step.params["groupby"], table)
    if len(groups) == 2:
        change = matrices["rest_log2fc"][:, 1]
        se = ratio(np.abs(change), np.abs(matrices["rest_t"][:, 1]), np.nan)
        table = table.assign(**contrast_columns(change, se, df))
        test = Test(f"{groups[1]} - {groups[0]}", table, (groups[1], groups[0]))
    weights = adata.obs.get(f"{key}_weight") if step.params["weights"] else None
    return Part(
        [test], dict(adata.uns[key]), matrices, None if weights is None else weights.dropna().to_numpy()
    )
