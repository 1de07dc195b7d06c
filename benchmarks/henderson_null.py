"""False positives of Henderson's test where no gene differs, beside the paper's test and the residual's."""

import argparse
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import pyquantbio as pqb
from tests.support import gastro

DATA = Path(os.environ.get("PYQUANTBIO_DATA", "../shared/data"))
PAPERS = {"moderate": False, "weights": None}
Keywords = dict[str, Any]
# The data, the right options, and any that test against the residual instead.
Null = tuple[AnnData, Keywords, Keywords | None]


def gene_sds(rng: np.random.Generator, n_genes: int) -> np.ndarray:
    """Genes differ in noise, as under a prior with 8 degrees of freedom."""
    return np.sqrt(8 / rng.chisquare(8, n_genes))


def cells(rng: np.random.Generator, n_genes: int, paired: bool) -> Null:
    """Eight samples of 50 to 2,000 cells. Donor and donor-by-condition each have a tenth of the variance."""
    sample = np.repeat(np.arange(8), np.geomspace(50, 2000, 8).round().astype(int)[rng.permutation(8)])
    donor = sample // 2 if paired else sample
    shared = rng.normal(0, 0.1**0.5, (8, n_genes)).astype(np.float32)
    if paired:
        shared += rng.normal(0, 0.1**0.5, (4, n_genes)).repeat(2, axis=0)
    x = rng.standard_normal((len(sample), n_genes), dtype=np.float32) * (0.8 if paired else 0.9) ** 0.5
    obs = pd.DataFrame({"donor": donor, "target": sample % 2}).rename(index=str)
    residual = {"random": [], "fixed": ["donor"] if paired else []}
    return AnnData(8 + x + shared[sample], obs=obs), {"random": "donor"}, residual


def unequal_cells(rng: np.random.Generator, n_genes: int) -> Null:
    """The donors' SD is 0.15 of the cells' on average, and both differ from gene to gene."""
    donor = np.repeat(np.arange(12), [10] * 3 + [300] * 9)
    x = rng.standard_normal((len(donor), n_genes), dtype=np.float32) * gene_sds(rng, n_genes)
    x += rng.normal(0, 0.15 * gene_sds(rng, n_genes), (12, n_genes))[donor]
    obs = pd.DataFrame({"donor": donor, "target": donor < 3}).rename(index=str)
    return AnnData(8 + x, obs=obs), {"random": "donor"}, {"random": []}


def unequal_counted_cells(rng: np.random.Generator, n_genes: int) -> Null:
    sizes = {"n_donors": (3, 9), "n_cells": (10, 300), "n_cell_types": 1}
    adata = pqb.datasets.simulate_counts(n_genes=n_genes, differential=0, rng=rng, **sizes)
    adata.obs["target"] = adata.obs.pop("condition")
    return adata, {"random": "donor"}, None


def samples(rng: np.random.Generator, n_genes: int, sds: list[float], first: int, repeats: int = 1) -> Null:
    """Donors with these SDs, the `first` of them in one group. Repeats share half their variance."""
    donor = np.repeat(np.arange(len(sds)), repeats)
    x = rng.standard_normal((len(donor), n_genes)) + rng.standard_normal((len(sds), n_genes))[donor]
    x *= 0.2 * np.outer(np.array(sds)[donor], gene_sds(rng, n_genes))
    obs = pd.DataFrame({"donor": donor, "time": np.arange(len(donor)) % repeats, "target": donor < first})
    adata = AnnData(8 + x, obs=obs.rename(index=str))
    return (adata, {"random": "donor", "fixed": "time"}, {"random": []}) if repeats > 1 else (adata, {}, None)


def spots(rng: np.random.Generator, n_genes: int) -> Null:
    """A loop of 12 slides with three spots a gene, which share half of their noise."""
    single = pqb.datasets.simulate_design("LOOPREPOUT", n_genes=n_genes, differential=0, rng=rng)
    x = single.X.repeat(3, axis=1) + rng.standard_normal((single.n_obs, 3 * n_genes))
    adata = AnnData(x, obs=single.obs, var=pd.DataFrame({"id": single.var_names.repeat(3)}).rename(index=str))
    pqb.pp.remove_effects(adata)
    return adata, {"replicates": "id"}, {"replicates": "id", "independent_spots": True}


Simulation = Callable[[np.random.Generator, int], Null]
EQUAL_NOISE: dict[str, Simulation] = {
    "4 against 4 donors": lambda *given: cells(*given, paired=False),
    "4 donors with both conditions": lambda *given: cells(*given, paired=True),
    "Spots that share their sample's noise": spots,
}
UNEQUAL_NOISE: dict[str, Simulation] = {
    "3 donors of 10 cells against 9 of 300, logs": unequal_cells,
    "3 donors of 10 cells against 9 of 300, counts": unequal_counted_cells,
    "4 samples with three times the SD against 16": lambda *given: samples(*given, [3] * 4 + [1] * 16, 4),
    "The same, each measured three times": lambda *given: samples(*given, [3] * 4 + [1] * 16, 4, repeats=3),
    "3 against 12, one sample with four times the SD": lambda *given: samples(*given, [4] + [1] * 14, 3),
}


def rates(adata: AnnData, right: Keywords, residual: Keywords | None, groupby: str = "target") -> list[float]:
    """The shares of p below 0.05 and 0.001, and below 0.05 in the paper's test and against the residual."""

    def pvalues(options: Keywords) -> pd.Series:
        pqb.tl.henderson(adata, groupby, **options)
        return adata.varm["henderson"]["pvalue"].dropna()

    default, papers = pvalues(right), pvalues(right | PAPERS)
    wrong = np.nan if residual is None else (pvalues(residual | PAPERS) < 0.05).mean()
    return [(default < 0.05).mean(), (default < 0.001).mean(), (papers < 0.05).mean(), wrong]


def simulated(simulation: Simulation, n_studies: int, n_genes: int = 2000) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.mean([rates(*simulation(rng, n_genes)) for _ in range(n_studies)], axis=0)


def permuted_gastro(data: Path, n_permutations: int) -> np.ndarray:
    """The tissues dealt out again among the patients, each of whom keeps both slides."""
    adata = gastro(data)
    pqb.pp.normalize(adata)
    pqb.pp.remove_effects(adata, "Tissue")
    tissue = adata.obs.groupby("Sample")["Tissue"].first().drop("ref")
    rng, found = np.random.default_rng(0), []
    for _ in range(n_permutations):
        dealt = dict(zip(tissue.index, rng.permutation(tissue), strict=True), ref="ref")
        adata.obs["permuted"] = adata.obs["Sample"].map(dealt)
        found.append(rates(adata, {"random": "Sample"}, {"random": []}, "permuted"))
    return np.mean(found, axis=0)


def wild_type_yeast(data: Path) -> pd.DataFrame:
    """The counts of the clean replicates, shallowest first."""
    counts = pd.read_csv(data / "schurch_yeast" / "counts.tsv.gz", sep="\t", index_col=0).T
    sheet = pd.read_csv(data / "schurch_yeast" / "samples.tsv", sep="\t", index_col=0)
    counts = counts.loc[sheet.query("condition == 'WT' and not bad_replicate").index]
    return counts.loc[counts.sum(axis=1).sort_values().index]


def split(counts: pd.DataFrame, first: int = 3, test: str = "henderson", **options: Any) -> tuple[int, float]:
    """The genes called between the `first` rows and the others, and the share of p below 0.05."""
    adata = AnnData(counts, obs=pd.DataFrame({"half": np.arange(len(counts)) < first}, counts.index))
    getattr(pqb.tl, test)(adata, "half", **options)
    table = pqb.get.results(adata).rename(columns={"P.Value": "pvalue", "adj.P.Val": "qvalue"})
    return int((table["qvalue"] < 0.05).sum()), (table["pvalue"].dropna() < 0.05).mean()


def print_yeast(n_splits: int) -> None:
    counts, rng = wild_type_yeast(DATA), np.random.default_rng(0)
    print("\n| Wild-type yeast | Test | Splits with any gene | p < 0.05 |\n|---|---|---|---|")
    tests: dict[str, Keywords] = {
        "the defaults": {},
        "voom": {"test": "limma"},
        '`weights="arrays"`': {"weights": "arrays"},
    }
    for first, size, count in ((3, 6, 4 * n_splits), (3, 15, n_splits)):
        drawn = [counts.sample(size, random_state=rng) for _ in range(count)]
        for name, options in tests.items():
            called, shares = np.transpose([split(each, first, **options) for each in drawn])
            found = f"{(called > 0).sum()} of {len(drawn)} | {shares.mean():.3f}"
            print(f"| {first} against {size - first} | {name} | {found} |")
    by_depth = split(counts.iloc[[0, 1, 2, -3, -2, -1]])[0]
    print(f"\nThe three shallowest against the three deepest: {by_depth} genes.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    n_studies, n_permutations, n_splits = (1, 2, 2) if parser.parse_args().quick else (10, 200, 40)
    warnings.simplefilter("error", pqb.errors.PyQuantBioWarning)  # no gene may go untested unseen
    rows = [(name, simulated(each, n_studies)) for name, each in (EQUAL_NOISE | UNEQUAL_NOISE).items()]
    rows.append(("Gastro, tissues permuted among patients", permuted_gastro(DATA, n_permutations)))
    print("| Study | p < 0.05 | p < 0.001 | p < 0.05, the paper's options | The same, against the residual |")
    print("|---" * 5 + "|")
    for name, (usual, strict, papers, residual) in rows:
        wrong = "" if np.isnan(residual) else f"{residual:.2f}"
        print(f"| {name} | {usual:.3f} | {strict:.4f} | {papers:.3f} | {wrong} |")
    warnings.filterwarnings("ignore", ".*genes could not be tested")
    print_yeast(n_splits)


if __name__ == "__main__":
    main()
