"""The full model against lme4's REML, on the paigen and kidney studies."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pyquantbio as pqb
from benchmarks.gibbs_study import long_table
from benchmarks.henderson_null import PAPERS
from tests.support import maanova, stock_r


def study(data: Path, name: str, n_genes: int, missing: float = 0.0) -> AnnData:
    """Random genes of paigen or the test's best of kidney, with a share of the values removed.

    Among random kidney genes, REML puts the variance of GT at zero, and with it every BLUP.
    """
    adata, rng = maanova(data, name), np.random.default_rng(0)
    obs = adata.obs.rename(columns=str.lower)
    target = obs["strain"] + "_" + obs["diet"] if name == "paigen" else "mouse" + obs["sample"]
    adata.obs = obs[["array", "dye"]].assign(target=target)
    adata.X[rng.random(adata.shape) < missing] = np.nan
    if name == "paigen":
        ids = adata.var["id"].dropna().unique()
        ids = rng.permutation(ids[ids != "nan"])
    else:
        ids = pqb.get.results(pqb.tl.henderson(adata, "target", replicates="id", copy=True, **PAPERS))["id"]
    return adata[:, adata.var["id"].isin(ids[:n_genes])].copy()


def compare(adata: AnnData) -> tuple[pd.DataFrame, float]:
    """The gene-level variances beside REML's, and the correlation of GT with lme4's BLUPs."""
    del adata.var["block"]  # neither side fits a pin
    pqb.tl.mixed_model(adata, "target", genes=adata.var_names, replicates="id", rng=0)
    facts = adata.uns["mixed_model"]
    long = long_table(adata, adata.var["id"].to_numpy())
    long["modelled"] = long["target"].isin(facts["groups"]).astype(int)
    code = Path(__file__).with_suffix(".R").read_text() + "do.call(give, full_model_reml(long))"
    lme4 = stock_r(code, long=long)

    table = facts["variance"].join(lme4["variance"].set_index("term")).drop(["array", "dye"])
    effects = pqb.get.gene_effects(adata).rename(index=adata.var["id"]).stack()
    blups = lme4["blups"].set_index("level")["blup"][effects.index.map(":".join)]
    return table, float(np.corrcoef(effects, blups)[0, 1])


def main() -> None:
    data = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"))
    cases = {"paigen": ("paigen", 60), "kidney, 5% removed": ("kidney", 60, 0.05)}
    print("60 genes. Targets: REML inside each interval, and GT correlated above 0.99 with the BLUPs.\n")
    print("| Data | Term | Posterior mean | 95% interval | REML | Correlation |\n|" + "---|" * 6)
    for name, case in cases.items():
        table, correlation = compare(study(data, *case))
        for term, row in table.iterrows():
            agreement = f"{correlation:.5f}" if term == "gene:target" else ""
            print(
                f"| {name} | {term} | {row['mean']:.4f} | {row['lower']:.4f} to {row['upper']:.4f} "
                f"| {row['reml']:.4f} | {agreement} |"
            )


if __name__ == "__main__":
    main()
