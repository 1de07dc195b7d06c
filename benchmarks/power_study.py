"""The simulation study of model (2) in Zou, Yang and Zhu 2006: power and FDR at a nominal FDR of 0.05."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import fdtrc

import pyquantbio as pqb
from pyquantbio._runtime.files import staged
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.datasets._simulate_design import ASSUMPTIONS, DESIGNS
from pyquantbio.stats.fdr import benjamini_hochberg

LEVEL = 0.05
RATIOS = range(1, 11)
ANALYSED = (1, 4, 10)
METHODS = {
    "plain": {"weights": None, "moderate": False},
    "weights": {"weights": "arrays", "moderate": False},
    "weights and moderation": {"weights": "arrays", "moderate": True},
}
CELL = ["design", "assumption", "method"]


def analyse(design: str, assumption: str, ratio: float, seed: int) -> dict[str, pd.DataFrame]:
    """Each method's results for one experiment, a row for each gene."""
    rng = np.random.default_rng([DESIGNS.index(design), ASSUMPTIONS.index(assumption), seed])
    adata = pqb.datasets.simulate_design(design, assumption, ratio=ratio, rng=rng)
    pqb.pp.remove_effects(adata)
    first_spots = ~adata.var["id"].duplicated()
    tables = {}
    for method, options in METHODS.items():
        pqb.tl.henderson(adata, "target", random=[], replicates="id", independent_spots=True, **options)
        tables[method] = adata.varm["henderson"].assign(truth=adata.var["differential"])[first_spots]
    return tables


def replicate(design: str, assumption: str, seed: int) -> list[tuple]:
    """Power and the share of false discoveries at every ratio, with one set of random numbers.

    The ratio scales the treatment effects and no residual, so each gene's F is exactly a quadratic in the
    ratio's square root, and three analyses give it at all ten.
    """
    runs = [analyse(design, assumption, ratio, seed) for ratio in ANALYSED]
    to_every_ratio = np.vander(np.sqrt(RATIOS), 3) @ np.linalg.inv(np.vander(np.sqrt(ANALYSED), 3))
    rows = []
    for method, table in runs[0].items():
        f = to_every_ratio @ [run[method]["F"] for run in runs]
        pvalues = fdtrc(table["df_num"].to_numpy(), table["df_den"].to_numpy(), f)
        truth = table["truth"].to_numpy()
        for ratio, pvalue in zip(RATIOS, pvalues, strict=True):
            found = benjamini_hochberg(pvalue) < LEVEL
            false_share = (found & ~truth).sum() / max(found.sum(), 1)
            rows.append((design, assumption, method, ratio, seed, found[truth].mean(), false_share))
    return rows


def print_summary(runs: pd.DataFrame) -> None:
    print("| Design | Assumption | Method | Power at 1 | at 2 | at 5 | at 10 | FDR (s.e.) | Target |")
    print("|---|---|---|---|---|---|---|---|---|")
    for (design, assumption, method), cell in runs.groupby(CELL, sort=False):
        power = " | ".join(f"{p:.3f}" for p in cell.groupby("ratio")["power"].mean()[[1, 2, 5, 10]])
        fdr, error = cell.groupby("seed")["fdr"].mean().agg(["mean", "sem"])
        verdict = "" if method == "plain" else "met" if fdr <= LEVEL + 2 * error else "MISSED"
        print(f"| {design} | {assumption} | {method} | {power} | {fdr:.4f} ({error:.4f}) | {verdict} |")
    print(f"\nThe target is an FDR of at most {LEVEL}, within two standard errors, over all ratios.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--n-jobs", type=int, default=-1)
    parser.add_argument("--output", type=Path, default=Path("docs/figures"))
    options = parser.parse_args()
    tasks = list(itertools.product(DESIGNS, ASSUMPTIONS, range(options.replicates)))
    rows = run_tasks(replicate, tasks, n_jobs=options.n_jobs, description="Simulating")
    runs = pd.DataFrame(itertools.chain(*rows), columns=[*CELL, "ratio", "seed", "power", "fdr"])
    print_summary(runs)
    table = runs.groupby([*CELL, "ratio"], sort=False, as_index=False)[["power", "fdr"]].mean()
    with staged(options.output) as folder:
        table.to_csv(folder / "power.tsv", sep="\t", index=False, float_format="%.4f")
    with staged(options.output) as folder:
        pqb.pl.power_curves(table).savefig(folder / "power.png", dpi=120)


if __name__ == "__main__":
    main()
