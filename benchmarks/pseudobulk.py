"""Summing cells from disk, beside a plain read and decoupler; and the memory that write_r takes."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
import click
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import pyquantbio as pqb

GENES, DETECTED, DONORS, TYPES = 20_000, 1000, 100, 10
BY = ["donor", "type"]
AT_ONCE = 10_000


def write_cells(path: Path, n_cells: int) -> None:
    """Counts in CSR. ``donor`` comes in runs, as after concat, and ``shuffled`` is a donor at random."""
    random = np.random.default_rng(0)
    labels = {
        "donor": np.arange(n_cells) * DONORS // n_cells,
        "shuffled": random.integers(DONORS, size=n_cells),
        "type": random.integers(TYPES, size=n_cells),
    }
    obs = pd.DataFrame(labels).astype(str).astype("category").rename(index=str)
    ad.AnnData(obs=obs, var=pd.DataFrame(index=np.arange(GENES).astype(str))).write_h5ad(path)
    stride = GENES // DETECTED
    genes = np.arange(0, GENES, stride) + random.integers(stride, size=(AT_ONCE, DETECTED))
    counts = random.geometric(0.6, genes.size).astype(np.float32)
    block = sparse.csr_matrix((counts, genes.ravel(), np.arange(AT_ONCE + 1) * DETECTED), (AT_ONCE, GENES))
    with h5py.File(path, "r+") as file:
        ad.io.write_elem(file, "X", block, dataset_kwargs={"indptr_dtype": "int64"})
        for _ in range(n_cells // AT_ONCE - 1):
            ad.io.sparse_dataset(file["X"]).append(block)


def read(path: Path) -> None:
    cells = ad.read_h5ad(path, backed="r")
    for start in range(0, cells.n_obs, AT_ONCE):
        cells.X[start : start + AT_ONCE]


def with_decoupler(path: Path) -> None:
    import decoupler

    decoupler.pp.pseudobulk(ad.read_h5ad(path), *BY)


TASKS = {
    "a plain read, in blocks": read,
    "`pp.pseudobulk`, backed": lambda path: pqb.pp.pseudobulk(ad.read_h5ad(path, backed="r"), BY),
    "the same, with donors in no order": lambda path: pqb.pp.pseudobulk(
        ad.read_h5ad(path, backed="r"), ["shuffled", "type"]
    ),
    "`read_h5ad` and decoupler": with_decoupler,
    "`read_h5ad`": ad.read_h5ad,
    "`read_h5ad` and `write_r`": lambda path: pqb.io.write_r(
        ad.read_h5ad(path), path.with_suffix(".rds"), kind="SingleCellExperiment"
    ),
}


def kilobytes(field: str) -> int:
    """From Linux, since getrusage's peak is inherited from the parent process."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(task: str, path: Path) -> None:
    """In a process of its own, with everything loaded before the clock starts."""
    pqb.pp.pseudobulk  # noqa: B018
    if "decoupler" in task:
        import decoupler  # noqa: F401
    if "write_r" in task:
        pqb.io.to_r(ad.AnnData(sparse.csr_matrix([[50.0]])), kind="SingleCellExperiment")
    before, started = kilobytes("VmRSS"), time.perf_counter()
    TASKS[task](path)
    peak = kilobytes("VmHWM")
    print(f"{time.perf_counter() - started:.2f} | {peak / 1e6:.2f} | {(peak - before) / 1e6:.2f}")


@click.command()
@click.option("--cells", default=1_000_000, help="Cells to sum from disk, at 8 kB each.")
@click.option("--quick", is_flag=True, help="A smoke run.")
@click.option("--task", hidden=True, type=(str, Path))
def main(cells: int, quick: bool, task: tuple[str, Path] | None) -> None:
    if task:
        return measure(*task)
    print("| Cells | Task | Seconds | Peak GB | Of which added by the task |\n|---|---|---|---|---|")
    names = list(TASKS)
    plan = {10_000: names} if quick else {cells: names[:3], 50_000: [names[1], *names[3:]]}
    for n_cells, tasks in plan.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cells.h5ad")
            write_cells(path, n_cells)
            for name in tasks:
                command = [sys.executable, __file__, "--task", name, str(path)]
                figures = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
                print(f"| {n_cells:,} | {name} | {figures.strip()} |", flush=True)


if __name__ == "__main__":
    main()
