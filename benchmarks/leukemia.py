"""Table 1 of Zou, Yang and Zhu 2006, and the classification of held-out patients that it lacks."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import pyquantbio as pqb
from benchmarks.henderson_null import PAPERS
from pyquantbio.stats.clustering import pearson_distances
from tests.support import stock_r

N_GENES = 102
CLASSES = {"leukemia": 2, "subtype": 3}
CHOSEN_BY = {"leukemia": "ALL against AML", "subtype": "three classes"}
INDICES = ("adjusted_rand", "jaccard", "fowlkes_mallows")
PRINTED = [
    ("Henderson III, printed", "not stated", "1.000 / 1.000 / 1.000", "0.776 / 0.747 / 0.856"),
    ("SAM, printed", "not stated", "0.893 / 0.911 / 0.954", "0.533 / 0.568 / 0.731"),
    ("MAANOVA, printed", "not stated", "0.012 / 0.383 / 0.554", "0.076 / 0.252 / 0.403"),
]


def patients(data: Path, *, floor: float = 100, filtered: bool = True) -> AnnData:
    """All 72 patients in log2, each array centred. The filter sees only the training samples."""
    samples = pd.read_csv(data / "golub" / "samples.tsv", sep="\t", index_col=0).rename(index=str)
    raw = pd.read_csv(data / "golub" / "expression.tsv.gz", sep="\t", index_col=0).T.clip(lower=floor)
    if filtered:
        raw = raw.clip(upper=16_000)
        low, high = raw[samples["set"] == "train"].min(), raw[samples["set"] == "train"].max()
        raw = raw.loc[:, (high > 5 * low) & (high - low > 500)]
    log2 = np.log2(raw.astype(float))
    obs = samples[["ALL.AML", "class3", "set"]].set_axis(["leukemia", "subtype", "set"], axis=1)
    return AnnData(log2.sub(log2.mean(axis=1), axis=0), obs=obs.loc[log2.index])


def training(adata: AnnData) -> AnnData:
    return adata[adata.obs["set"] == "train"].copy()


def by_henderson(adata: AnnData, groupby: str, options: dict[str, Any] = PAPERS) -> pd.Index:
    tested = pqb.tl.henderson(adata, groupby, random=[], copy=True, **options)
    return pqb.get.results(tested).index[:N_GENES]


def best_genes(adata: AnnData, groupby: str) -> dict[str, pd.Index]:
    """Each method's top genes. MAANOVA is among them if R has the package maanova."""
    code = Path(__file__).with_suffix(".R").read_text()
    code += "give(scores = leukemia_scores(as.matrix(x), samples[[1]]))"
    scores = stock_r(code, x=adata.X.T, samples=adata.obs[[groupby]])["scores"].set_axis(adata.var_names)
    in_r = {method: score.nlargest(N_GENES).index for method, score in scores.items()}
    ours = {"Henderson III": by_henderson(adata, groupby), "Its defaults": by_henderson(adata, groupby, {})}
    return ours | in_r


def indices(adata: AnnData, genes: pd.Index) -> list[str]:
    """The three indices, with the tree cut into two classes and into three."""
    scores = []
    for truth, count in CLASSES.items():
        pqb.tl.cluster_samples(adata, genes=genes, n_clusters=count, truth=truth)
        scores.append(" / ".join(f"{adata.uns['cluster_samples'][name]:.3f}" for name in INDICES))
    return scores


def held_out_correct(adata: AnnData, genes: pd.Index, groupby: str) -> int:
    """Put each test sample in the class whose training samples are nearest on average, as UPGMA would."""
    known, classes = (adata.obs["set"] == "train").to_numpy(), adata.obs[groupby].to_numpy()
    distances = pd.DataFrame(pearson_distances(np.array(adata[:, genes].X))[known][:, ~known])
    return int((distances.groupby(classes[known]).mean().idxmin() == classes[~known]).sum())


def show(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print(f"{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print()


def main() -> None:
    golub, scored = pqb.datasets.golub(), ["Genes chosen by", "Two classes", "Three classes"]
    chosen = {groupby: best_genes(golub, groupby) for groupby in CLASSES}
    rows = [(m, CHOSEN_BY[by], *indices(golub, genes)) for by in chosen for m, genes in chosen[by].items()]
    show(
        "Adjusted Rand / Jaccard / Fowlkes-Mallows. Targets for Henderson III: 1.000 for two classes with "
        "genes chosen by ALL against AML, and above 0.776 for three classes with genes chosen by those.",
        ["Method", *scored],
        [*PRINTED, *rows],
    )

    data = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"))
    if not (data / "golub").is_dir():
        raise SystemExit(f"The other tables need the folder golub in {data}; set PYQUANTBIO_DATA.")
    unfiltered = {floor: training(patients(data, floor=floor, filtered=False)) for floor in (20, 1)}
    rows = [
        (floor, CHOSEN_BY[by], *indices(adata, by_henderson(adata, by)))
        for floor, adata in unfiltered.items()
        for by in CLASSES
    ]
    show("Henderson III on all 7,129 probe sets, with other floors.", ["Floor", *scored], rows)

    everyone = patients(data)
    rows = [
        (method, *(held_out_correct(everyone, chosen[by][method], by) for by in CLASSES))
        for method in chosen["leukemia"]
    ]
    show("Test samples classified correctly, of 34.", ["Method", "Two classes", "Three classes"], rows)


if __name__ == "__main__":
    main()
