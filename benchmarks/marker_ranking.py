"""How well each method ranks known markers in real single cells. --quick uses a fifth of one study.

Needs scanpy, the Python package cosg and the R package scran.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import anndata as ad
import cosg
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from scipy import io
from sklearn.metrics import average_precision_score

import pyquantbio as pqb
from pyquantbio import bridge

DATA = Path(os.environ.get("PYQUANTBIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
LISTS = {
    "panglaodb_canonical": "PanglaoDB",
    "azimuth_2023": "Azimuth",
    "seurat_tutorial": "Seurat's tutorial",
}
# kang_ifnb has no lists of its own, so its types borrow those of pbmc3k. The match is model-labelled.
IN_KANG = {
    "B": "B",
    "Memory CD4 T": "CD4 Memory T",
    "Naive CD4 T": "CD4 Naive T",
    "CD8 T": "CD8 T",
    "DC": "DC",
}
IN_KANG |= {"CD14+ Mono": "CD14 Mono", "FCGR3A+ Mono": "CD16 Mono", "Platelet": "Mk", "NK": "NK"}


def orders(counts: AnnData) -> dict[str, pd.DataFrame]:
    """Each method's genes, best first, in a column for each cell type. Peers get logs at 10,000 a cell."""
    counts.obs["cell_type"] = counts.obs["cell_type"].astype("category")
    types, found = counts.obs["cell_type"].cat.categories, {}
    for name, rank_by in (("pyquantbio", None), ('pyquantbio, `rank_by="score"`', "score")):
        ranked = pqb.tl.rank_markers(counts, "cell_type", rank_by=rank_by, copy=True)
        found[name] = pd.DataFrame({group: pqb.get.markers(ranked, group=group).index for group in types})

    logs = AnnData(counts.X.astype("float32"), obs=counts.obs, var=counts.var)
    sc.pp.normalize_total(logs, target_sum=1e4)
    sc.pp.log1p(logs)
    for name, method in (("scanpy, Wilcoxon", "wilcoxon"), ("scanpy, t", "t-test")):
        sc.tl.rank_genes_groups(logs, "cell_type", method=method)
        found[name] = pd.DataFrame(logs.uns["rank_genes_groups"]["names"])
    cosg.cosg(logs, groupby="cell_type", n_genes_user=logs.n_vars)
    found["COSG"] = pd.DataFrame(logs.uns["cosg"]["names"])
    with tempfile.TemporaryDirectory() as folder:
        io.mmwrite(Path(folder, "logs.mtx"), logs.X.T / np.log(2))
        np.savetxt(Path(folder, "groups.txt"), logs.obs["cell_type"].cat.codes, fmt="%d")
        subprocess.run([bridge.rscript(), Path(__file__).with_suffix(".R"), folder], check=True)
        for summary in ("mean.logFC.cohen", "mean.AUC"):
            best = np.argsort(-np.genfromtxt(Path(folder, summary)), axis=0, kind="stable")
            found[f"scran, `{summary}`"] = pd.DataFrame(logs.var_names.to_numpy()[best], columns=types)
    return found


def precision(study: str, quick: bool) -> pd.DataFrame:
    """The mean over cell types of the average precision: methods by lists."""
    counts = ad.read_h5ad(DATA / study / "counts.h5ad")
    counts = counts[::5].copy() if quick else counts
    known = pd.read_csv(DATA / ("pbmc3k" if study == "kang_ifnb" else study) / "markers.tsv", sep="\t")
    if study == "kang_ifnb":
        known["cell_type"] = known["cell_type"].map(IN_KANG)
    known = known[known["gene"].isin(counts.var_names)]
    rows = [
        (method, LISTS[source], average_precision_score(order[group].isin(genes), -order.index))
        for method, order in orders(counts).items()
        for (source, group), genes in known.groupby(["source", "cell_type"])["gene"]
    ]
    return pd.DataFrame(rows).pivot_table(2, 0, 1, sort=False).filter(LISTS.values())


def main(quick: bool) -> None:
    studies = ["pbmc3k"] if quick else ["baron_human", "pbmc3k"]
    table = pd.concat([precision(study, quick) for study in studies]).groupby(level=0, sort=False).mean()
    if not quick:
        table = table.join(precision("kang_ifnb", quick).add_prefix("kang_ifnb, "))
    print(f"| Ranking | {' | '.join(table.columns)} |\n|---{'|---' * table.shape[1]}|")
    for method, row in table.iterrows():
        print(f"| {method} | {' | '.join(f'{value:.3f}' for value in row)} |")
    lead = table.loc["pyquantbio", "PanglaoDB"] / table.loc["scanpy, Wilcoxon", "PanglaoDB"]
    print(f"\nOn PanglaoDB, pyquantbio has {lead:.2f} times the precision of Wilcoxon's test (target 1.4).")


if __name__ == "__main__":
    main("--quick" in sys.argv)
