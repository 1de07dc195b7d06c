"""The test of every cell type, beside decoupler's pseudobulk with PyDESeq2. --quick is a smoke run.

PyDESeq2 is timed on one type, and scaled to the genes that decoupler keeps in all types.
"""

import sys
import time
import timeit
import warnings

import decoupler as dc
import numpy as np
from anndata import AnnData
from scipy import sparse

import pyquantbio as pqb
from benchmarks.reml_study import pydeseq2_seconds

TARGET = 10
N_TYPES, N_DONORS = 10, 20


def simulated(n_cells: int, n_genes: int, paired: bool) -> AnnData:
    """A tenth of the genes are drawn and repeated, since drawing them all would take minutes."""
    donors = N_DONORS if paired else N_DONORS // 2
    part = pqb.datasets.simulate_counts(
        n_genes=n_genes // 10,
        n_donors=donors,
        paired=paired,
        n_cells=n_cells // (2 * donors),
        n_cell_types=N_TYPES,
        depth=n_genes // 40,
        rng=0,
    )
    return AnnData(sparse.hstack([part.layers["counts"]] * 10, format="csr"), obs=part.obs)


def ours(cells: AnnData) -> tuple[float, int]:
    """The least time of two runs, so that R's start does not count; and the number of genes tested."""

    def run() -> None:
        pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
        pqb.get.results(cells)

    seconds = min(timeit.repeat(run, number=1, repeat=2))
    return seconds, int(pqb.get.results(cells)["pvalue"].notna().sum())


def theirs(cells: AnnData, design: str, n_timed: int) -> tuple[float, float, int]:
    """The seconds of decoupler and of PyDESeq2, and the number of genes tested."""
    dc.pp.pseudobulk(cells[:200].copy(), "sample", "cell_type")  # compiles what it needs
    started = time.perf_counter()
    sums = dc.pp.pseudobulk(cells, "sample", "cell_type")
    dc.pp.filter_samples(sums, min_cells=1, min_counts=1)
    types = [sums[rows].copy() for rows in sums.obs.groupby("cell_type", observed=True).indices.values()]
    for each in types:
        dc.pp.filter_by_expr(each, group="condition")
    summing, n_tested = time.perf_counter() - started, sum(each.n_vars for each in types)
    some = types[0][:, np.arange(min(n_timed, types[0].n_vars))]
    testing = pydeseq2_seconds(some, design, ["condition", "treated", "control"])
    return summing, testing / some.n_vars * n_tested, n_tested


def main(quick: bool) -> None:
    warnings.simplefilter("ignore")
    n_cells, n_genes, n_timed = (4000, 2000, 40) if quick else (100_000, 20_000, 20_000)
    print(
        "| Study | pyquantbio | decoupler | PyDESeq2 | Times as fast | Target | Genes tested, in all types |"
    )
    print("|---" * 7 + "|")
    for paired, design in [(False, "~ condition"), (True, "~ donor + condition")]:
        cells = simulated(n_cells, n_genes, paired)
        (mine, tested), (summing, testing, n_tested) = ours(cells), theirs(cells, design, n_timed)
        study = f"{cells.n_obs:,} cells, {n_genes:,} genes, {N_DONORS} donors{', paired' * paired}"
        print(
            f"| {study} | {mine:.1f} s | {summing:.1f} s | {testing:.1f} s "
            f"| {(summing + testing) / mine:.1f} | {TARGET} | {tested:,} here, {n_tested:,} there |",
            flush=True,
        )


if __name__ == "__main__":
    main("--quick" in sys.argv)
