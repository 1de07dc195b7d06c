"""tl.reml's agreement with lmerTest, and its false positives and power on real and simulated nulls."""

import argparse
import sys
import warnings
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import pyquantbio as pqb
from benchmarks.reml_study import DATA, shock
from pyquantbio.errors import PyQuantBioWarning

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reml.mixed_studies import agrees, beside_lmertest, donor_study

MODELS = {"between": "~ time + g + (1 | patient)", "within": "~ g + (1 | patient)"}
N_GENES, N_PLANTED, LOG2FC = 1500, 150, 1.2
HEADER = "| Study | Null p < 0.05 | Power | FDR |\n|---|---|---|---|"


def row(name: str, tables: Iterable[pd.DataFrame]) -> None:
    """Means over tables with a column `planted`. A planted gene that was filtered out counts as missed."""
    figures = []
    for table in tables:
        planted, called = table["planted"], table["qvalue"] < 0.05
        null_share = (table["pvalue"][~planted].dropna() < 0.05).mean()
        figures.append([null_share, called[planted].mean(), called[~planted].sum() / max(called.sum(), 1)])
    cells = ["" if np.isnan(x) else f"{x:.3f}" for x in np.mean(figures, axis=0)]
    print(f"| {name} ({len(figures)} tests) | {' | '.join(cells)} |", flush=True)


def by_correlation(name: str, tables: Iterable[pd.DataFrame], edges: list[float]) -> str:
    """The shares of null genes with small p-values, in strata of the column `icc`."""
    table = pd.concat(tables).dropna(subset="pvalue")
    strata = table["pvalue"].groupby(pd.cut(table["icc"], edges, include_lowest=True).array, observed=False)
    cells = (f"{(p < 0.05).mean():.3f}, {(p < 0.001).mean():.4f}" for _, p in strata)
    return f"| {name} | {' | '.join(cells)} |"


def print_strata(rows: list[str], edges: list[float]) -> None:
    names = " | ".join(f"{low} to {high}" for low, high in pairwise(edges))
    print(
        f"\n| Null p < 0.05, p < 0.001, by the donors' share | {names} |", "|---" * len(edges) + "|", sep="\n"
    )
    print(*rows, sep="\n", flush=True)


def lmertest(n_genes: int) -> None:
    ours, theirs = beside_lmertest(n_genes)
    table = theirs.assign(agrees=agrees(ours, theirs), worse=theirs["excess"] > 1e-6)
    print("| Model | Genes | Singular | Agree | Our likelihood is worse |\n|---|---|---|---|---|")
    for model, rows in table.groupby("model", sort=False):
        counts = " | ".join(f"{rows[name].sum():.0f}" for name in ("singular", "agrees", "worse"))
        print(f"| {model} | {len(rows)} | {counts} |")


def drawn(kind: str, n_draws: int) -> Iterator[ad.AnnData]:
    """8 real patients less a quarter of their samples, with random labels and the first genes thinned."""
    study, rng = shock(), np.random.default_rng(0)
    patient = pd.factorize(study.obs["patient"])[0]
    for _ in range(n_draws):
        rows = np.array([rng.permutation(np.flatnonzero(patient == n)) for n in rng.permutation(11)[:8]])
        rows, label = (
            (rows, np.repeat([0, 1], 12)) if kind == "between" else (rows[:, :2], np.tile([0, 1], 8))
        )
        kept = rng.permutation(rows.size)[: rows.size * 3 // 4]
        adata, label = study[rows.ravel()[kept], rng.permutation(study.n_vars)[:N_GENES]].copy(), label[kept]
        thinned = (label[:, None] == np.arange(N_GENES) % 2) & (np.arange(N_GENES) < N_PLANTED)
        adata.X = rng.binomial(adata.X.astype(int), np.where(thinned, 2**-LOG2FC, 1))
        adata.obs["g"] = np.array(["a", "b"])[label]
        yield adata


def given(kind: str, folder: Path) -> Iterator[ad.AnnData]:
    for file in sorted(folder.glob(f"{kind}*_counts.csv")):
        obs = pd.read_csv(file.with_name(file.name.replace("counts", "samples")), index_col="sample")
        yield ad.AnnData(pd.read_csv(file, index_col=0).T, obs=obs)


def real_nulls(n_draws: int, folder: Path | None) -> None:
    """The donors' share of a gene's variance is taken from the whole study, which knows no labels."""
    whole = pqb.tl.reml(shock(), design="~ time + (1 | patient)", moderate=False, copy=True)
    shares = pqb.get.variance_shares(whole)
    icc, edges, strata = shares["patient"] / (1 - shares["time"]), [0, 0.3, 0.6, 0.8, 0.9, 0.95, 1], []
    for kind, design in MODELS.items():
        draws = given(kind, folder) if folder else drawn(kind, n_draws)
        fits = (pqb.tl.reml(adata, design=design, random=[], copy=True) for adata in draws)
        tables = [f.varm["reml"].assign(planted=np.arange(N_GENES) < N_PLANTED, icc=icc) for f in fits]
        row(f"{kind} patients", tables)
        strata.append(by_correlation(f"{kind} patients", (t[~t["planted"]] for t in tables), edges))
    print_strata(strata, edges)


def simulated_donors(n_draws: int) -> None:
    edges, strata = [0, 0.3, 0.6, 0.8, 0.9, 0.99, 1], []
    for n_donors, n_samples, tested in [(3, 2, "group"), (4, 4, "group"), (6, 3, "group"), (3, 2, "time")]:
        studies = (donor_study(5000, n_donors, n_samples, seed) for seed in range(1, n_draws + 1))
        fits = (pqb.tl.reml(adata, tested, random="donor", log_base=2, copy=True) for adata in studies)
        name = f"{tested}, {n_donors} and {n_donors} donors with {n_samples} samples"
        strata.append(by_correlation(name, (f.varm["reml"].assign(icc=f.var["icc"]) for f in fits), edges))
    print_strata(strata, edges)


def permuted_cells(n_draws: int) -> None:
    """Each donor's labels are shuffled among its cells, or swapped at random between its two samples."""
    cells, rng = ad.read_h5ad(DATA / "kang_ifnb" / "counts.h5ad"), np.random.default_rng(0)
    donor, treated = cells.obs["donor"].cat.codes.to_numpy(), (cells.obs["condition"] == "stim").to_numpy()

    def tables(unit: str, fixed: list[str]) -> Iterator[pd.DataFrame]:
        for _ in range(n_draws):
            label = treated ^ (rng.random(donor.max() + 1) < 0.5)[donor]
            if unit == "cells":
                label[np.lexsort((rng.random(len(donor)), donor))] = treated[np.argsort(donor, kind="stable")]
            elif len(set(label ^ treated)) == 1:  # these are the real labels
                continue
            cells.obs["label"] = np.where(label, "b", "a")
            pqb.tl.reml(cells, "label", fixed=fixed, random="donor", by="cell_type")
            yield from (table for _, table in pqb.get.results(cells).assign(planted=False).groupby("subset"))

    row("blood cells, labels shuffled among a donor's cells", tables("cells", []))
    row("the same, swapped between its samples, adjusted for interferon", tables("samples", ["condition"]))
    row("the same, not adjusted", tables("samples", []))


def simulated_cells(n_draws: int) -> None:
    for n_donors, paired in [(3, False), (3, True), (8, False), (8, True), ((3, 9), False), ((9, 3), False)]:
        tables: dict[str | None, list[pd.DataFrame]] = {"auto": [], None: []}
        for seed in range(n_draws):
            cells = pqb.datasets.simulate_counts(
                n_genes=1500, n_donors=n_donors, paired=paired, n_cells=(8, 240), n_cell_types=1, rng=seed
            )
            for weights, found in tables.items():
                pqb.tl.reml(cells, "condition", random="donor", weights=weights)
                found.append(cells.varm["reml"].assign(planted=cells.var["differential"]))
        donors = f"{n_donors} paired" if paired else "{} against {}".format(*np.resize(n_donors, 2))
        for weights, found in tables.items():
            row(f"{donors} donors, 8 against 240 cells, weights={weights!r}", found)


def main() -> None:
    parts = ["lmertest", "patients", "donors", "permuted", "simulated"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    parser.add_argument(
        "--draws", type=Path, help="a folder of {between,within}N_{counts,samples}.csv to use"
    )
    options = parser.parse_args()
    parts, quick = [options.only] if options.only else parts, options.quick
    warnings.simplefilter("ignore", PyQuantBioWarning)
    if "lmertest" in parts:
        lmertest(2 if quick else 100)
    if "patients" in parts:
        print("\n" + HEADER)
        real_nulls(1 if quick else 100, options.draws)
    if "donors" in parts:
        simulated_donors(1 if quick else 20)
    if {"permuted", "simulated"} & set(parts):
        print("\n" + HEADER)
    if "permuted" in parts:
        permuted_cells(1 if quick else 15)
    if "simulated" in parts:
        simulated_cells(1 if quick else 10)


if __name__ == "__main__":
    main()
