"""tl.rank_markers on 100,000 cells, beside scanpy's t and Wilcoxon tests. --quick is a smoke run.

Both get the same logs, after a small call that starts R and compiles scanpy's code. The time of starting
worker processes counts.
"""

import itertools
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from joblib.externals.loky import get_reusable_executor
from scipy import sparse

import pyquantbio as pqb

DEPTHS = (1500, 5000)  # a typical cell's counts
# The number of clusters, scanpy's method and the target.
CASES = [(30, "t-test", 3), (100, "wilcoxon", 5)]


def clustered_cells(n_cells: int, n_genes: int, n_clusters: int, depth: int = DEPTHS[0]) -> AnnData:
    """Clusters of very unequal size. Each varies a little in every gene, and has 1 in 200 tenfold."""
    random = np.random.default_rng(0)
    base, weights = random.lognormal(0, 2, n_genes), random.lognormal(0, 1, n_clusters)
    sizes, blocks = random.multinomial(n_cells, weights / weights.sum()), []
    for size in sizes:
        rates = base * random.lognormal(0, 0.3, n_genes) * np.where(random.random(n_genes) < 0.005, 10, 1)
        ends = np.append(0, (depth * random.lognormal(0, 0.3, size)).astype(int).cumsum())
        genes = random.permutation(
            np.repeat(np.arange(n_genes), random.multinomial(ends[-1], rates / rates.sum()))
        )
        blocks.append(sparse.csr_matrix((np.ones(len(genes), "float32"), genes, ends), (size, n_genes)))
        blocks[-1].sum_duplicates()
    order = random.permutation(n_cells)
    obs = pd.DataFrame(
        {"cluster": pd.Categorical(np.repeat(np.arange(n_clusters), sizes).astype(str)[order])}
    )
    cells = AnnData(sparse.vstack(blocks, format="csr")[order], obs=obs.rename(index=str))
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    return cells


def seconds(function: Callable[..., Any], cells: AnnData, **options: Any) -> float:
    started = time.perf_counter()
    function(cells, "cluster", **options)
    return time.perf_counter() - started


def main(quick: bool) -> None:
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
    n_cells, n_genes = (5000, 400) if quick else (100_000, 20_000)
    small = clustered_cells(300, 1000, 2)
    pqb.tl.rank_markers(small, "cluster")
    print("| Counts in a cell | Clusters | pyquantbio | scanpy | Ratio | Target |\n" + "|---" * 6 + "|")
    for depth, (n_clusters, method, target) in itertools.product(DEPTHS, CASES):
        sc.tl.rank_genes_groups(small, "cluster", method=method)
        cells = clustered_cells(n_cells, n_genes, n_clusters // 10 if quick else n_clusters, depth)
        theirs = seconds(sc.tl.rank_genes_groups, cells, method=method)
        ours = seconds(pqb.tl.rank_markers, cells)
        get_reusable_executor().shutdown()
        times = f"{ours:.1f} s | {theirs:.1f} s ({method}) | {theirs / ours:.1f}"
        print(f"| {depth:,} | {n_clusters} | {times} | {target} |", flush=True)


if __name__ == "__main__":
    main("--quick" in sys.argv)
