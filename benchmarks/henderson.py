"""Henderson's test: its speed beside limma and lmerTest, its growth with donors, and its memory."""

import argparse
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import pyquantbio as pqb
from pyquantbio import bridge

N_GENES = 20_000
REPEATS = 5
LAYOUTS = (
    "Donors within sites",
    "The same, in both conditions",
    "Donors crossed with 10 batches",
    "The same, with a batch for every 20 donors",
)


def our_seconds(adata: AnnData, repeats: int = REPEATS, **options: Any) -> float:
    """With the defaults: moderation, and weights where arrays differ."""

    def run(fresh: AnnData) -> float:
        started = time.perf_counter()
        pqb.tl.henderson(fresh, "target", **options)
        pqb.get.results(fresh, "henderson")
        return time.perf_counter() - started

    return min(run(adata.copy()) for _ in range(repeats))


def r_seconds(studies: dict[str, AnnData]) -> list[float]:
    """limma on each matrix, and lmerTest for one gene. Reading and start-up are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        studies["complete"].obs.to_csv(Path(folder, "obs.tsv"), sep="\t", index=False)
        for name, adata in studies.items():
            adata.X.tofile(Path(folder, name))
        command = [bridge.rscript(), Path(__file__).with_suffix(".R"), folder, str(REPEATS)]
        return [float(text) for text in subprocess.check_output(command, text=True).split()]


def print_speed(n_genes: int) -> None:
    complete, uneven = (
        pqb.datasets.simulate_design("LOOPREPOUT", assumption, n_genes=n_genes, n_replicates=6, rng=0)
        for assumption in ("NormAspt", "ArrayHetero")
    )
    gaps = complete.copy()
    gaps.X[np.random.default_rng(0).random(gaps.shape) < 0.04] = np.nan
    studies = {"complete": complete, "gaps": gaps, "uneven": uneven}
    ours = [our_seconds(adata) for adata in studies.values()]
    *limma, lmer = r_seconds(studies)
    names = ["limma, complete", "limma, 4% missing", "limma with arrayWeights, slides that differ in noise"]
    rows = [*zip(names, ours, limma, [5] * 3, strict=True)]
    rows.append((f"lmerTest, scaled up from {n_genes // 200} genes", ours[0], lmer * n_genes, 1000))
    print(f"| {n_genes:,} genes, {complete.n_obs} channels | pyquantbio | R | Times as fast | Target |")
    print("|---|---|---|---|---|")
    for name, mine, theirs, target in rows:
        print(f"| {name} | {mine:.3f} s | {theirs:.2f} s | {theirs / mine:,.1f} | {target:,} |")


def donor_study(layout: str, n_donors: int, n_genes: int) -> AnnData:
    """Four samples of each donor, and 30% missing. Sites and batches have 20 donors, or there are 10."""
    rng, row = np.random.default_rng(0), np.arange(4 * n_donors)
    n_batches = 10 if "10 batches" in layout else n_donors // 20
    site = rng.integers(n_batches, size=len(row)) if "batch" in layout else row // 80
    target = row % 2 if "both" in layout else row // 4 % 2
    obs = pd.DataFrame({"donor": row // 4, "site": site, "target": target}).astype(str).rename(index=str)
    x = rng.normal(8, 1, (len(row), n_genes))
    return AnnData(np.where(rng.random(x.shape) < 0.3, np.nan, x), obs=obs)


def print_growth(n_genes: int) -> None:
    print(
        "\n| Two random terms, for each gene | 200 donors | 2,000 donors | Ratio | Target |\n"
        + "|---" * 5
        + "|"
    )
    for layout in LAYOUTS:
        few, many = (
            our_seconds(donor_study(layout, size, n_genes), 3, random=["donor", "site"]) / n_genes * 1000
            for size in (200, 2000)
        )
        print(f"| {layout} | {few:.2f} ms | {many:.1f} ms | {many / few:.1f} | 10 |")


def sparse_cells(n_cells: int, per_cell: int = 1000, n_donors: int = 20) -> AnnData:
    rng = np.random.default_rng(0)
    stride = N_GENES // per_cell
    genes = rng.integers(stride, size=(n_cells, per_cell), dtype=np.int32)
    genes += np.arange(0, N_GENES, stride, dtype=np.int32)
    entries = rng.standard_exponential(genes.size, dtype=np.float32)
    x = sparse.csr_matrix((entries, genes.ravel(), np.arange(n_cells + 1) * per_cell), (n_cells, N_GENES))
    donor = rng.integers(n_donors, size=n_cells)
    return AnnData(x, obs=pd.DataFrame({"donor": donor, "condition": donor % 2}).rename(index=str))


def print_memory(n_cells: int) -> None:
    adata = sparse_cells(n_cells)
    size = adata.X.data.nbytes + adata.X.indices.nbytes + adata.X.indptr.nbytes
    started = time.perf_counter()
    pqb.tl.henderson(adata, "condition", random="donor", log_base=2)
    seconds = time.perf_counter() - started
    tracemalloc.start()
    pqb.tl.henderson(adata, "condition", random="donor", log_base=2)
    peak = size + tracemalloc.get_traced_memory()[1]
    print("\n| Sparse cells | Time | Matrix | With peak allocation | Ratio | Target |\n" + "|---" * 6 + "|")
    print(
        f"| {adata.n_obs:,} by {adata.n_vars:,}, 5% filled | {seconds:.1f} s | {size / 1e6:.0f} MB "
        f"| {peak / 1e6:.0f} MB | {peak / size:.2f} | under 2 |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    share = 10 if parser.parse_args().quick else 1
    warnings.filterwarnings("ignore", ".*genes could not be tested")
    print_speed(N_GENES // share)
    print_growth(1000 // share)
    print_memory(100_000 // share)


if __name__ == "__main__":
    main()
