"""From counts to a table with tl.limma, beside the same calls in stock R. --quick is a smoke run."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from anndata import AnnData

import pyquantbio as pqb
from pyquantbio import bridge

TARGET = 1.2


def ours(adata: AnnData, repeats: int) -> tuple[float, int]:
    """The least time of several runs, so that R's start counts on neither side; and the genes called."""

    def run() -> None:
        pqb.tl.limma(adata, "condition", fixed="batch")
        pqb.get.results(adata)

    seconds = min(timeit.repeat(run, number=1, repeat=repeats))
    return seconds, int((pqb.get.results(adata)["adj.P.Val"] < 0.05).sum())


def stock_r(adata: AnnData, repeats: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        adata.obs.to_csv(Path(folder, "obs.tsv"), sep="\t", index=False)
        adata.layers["counts"].astype(float).tofile(Path(folder, "counts"))
        command = [bridge.rscript(), Path(__file__).with_suffix(".R"), folder, str(repeats)]
        seconds, called = subprocess.check_output(command, text=True).split()
    return float(seconds), int(called)


def main(quick: bool) -> None:
    n_genes = 500 if quick else 20_000
    print(f"| Samples, with {n_genes:,} genes | pyquantbio | R | Ratio | Target | Genes called |")
    print("|---" * 6 + "|")
    for n_samples, repeats in [(8, 2), (50, 1)] if quick else [(8, 7), (500, 3)]:
        adata = pqb.datasets.simulate_counts(n_genes=n_genes, n_donors=n_samples // 2, rng=0)
        adata.obs["batch"] = np.resize(["first", "second"], n_samples)
        (mine, called), (theirs, called_in_r) = ours(adata, repeats), stock_r(adata, repeats)
        print(
            f"| {n_samples} | {mine:.2f} s | {theirs:.2f} s | {mine / theirs:.2f} | at most {TARGET} "
            f"| {called:,} here, {called_in_r:,} in R |"
        )


if __name__ == "__main__":
    main("--quick" in sys.argv)
