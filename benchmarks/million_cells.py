"""The commands on an h5ad file of many cells: time, peak memory, and how often they read the matrix.

Usage: python -m benchmarks.million_cells [CELLS ...]. A million cells take 13 GB in the temporary folder.
"""

import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import pyquantbio as pqb
from benchmarks.markers import measured

N_GENES, N_DONORS, N_TYPES, BLOCK = 20_000, 100, 10, 10_000
PROGRAM = [sys.executable, "-m", "pyquantbio"]
COMMANDS = {
    "test --by": ["test", "--groupby", "condition", "--random", "donor", "--by", "cell_type"],
    "markers": ["markers", "--groupby", "cell_type"],
}


def write_cells(path: Path, n_cells: int) -> None:
    """One simulated block of cells, repeated, since drawing them all would take longer than the commands."""
    part = pqb.datasets.simulate_counts(
        n_genes=N_GENES,
        n_donors=N_DONORS // 2,
        n_cells=BLOCK // N_DONORS,
        n_cell_types=N_TYPES,
        depth=2200,
        rng=0,
    )
    block = sparse.csr_matrix(part.layers["counts"], dtype=np.float32)
    repeats = round(n_cells / part.n_obs)
    obs = pd.concat([part.obs.drop(columns="sample")] * repeats, ignore_index=True).rename(index=str)
    # Each repeat passes its cells on to the next donor of their condition, so that sums hold distinct cells.
    half, donor = N_DONORS // 2, obs["donor"].cat.codes.to_numpy()
    moved = donor // half * half + (donor + np.arange(len(obs)) // part.n_obs) % half
    obs["donor"] = pd.Categorical.from_codes(moved, obs["donor"].cat.categories)
    anndata.AnnData(obs=obs, var=part.var[[]]).write_h5ad(path)
    with h5py.File(path, "a") as file:
        group = file.create_group("X")
        group.attrs.update(
            {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": (len(obs), N_GENES)}
        )
        starts = np.arange(repeats, dtype=np.int64)[:, None] * block.nnz + block.indptr[:-1]
        group["indptr"] = np.append(starts.ravel(), repeats * block.nnz)
        for name in ("data", "indices"):
            entries = getattr(block, name)
            stored = group.create_dataset(name, (repeats * block.nnz,), entries.dtype)
            for start in range(0, len(stored), block.nnz):
                stored[start : start + block.nnz] = entries


def plain_read(path: Path) -> float:
    """The seconds that anndata takes to read every block of rows, and do nothing with it."""
    matrix, started = anndata.read_h5ad(path, backed="r").X, time.perf_counter()
    for start in range(0, matrix.shape[0], BLOCK):
        matrix[start : start + BLOCK]
    return time.perf_counter() - started


def summing(path: Path) -> float:
    cells, started = anndata.read_h5ad(path, backed="r"), time.perf_counter()
    pqb.pp.pseudobulk(cells, ["donor", "cell_type"])
    return time.perf_counter() - started


def main(sizes: list[int]) -> None:
    print("| Cells | File | Plain read | Summing | Command | Seconds | Peak memory | Times read |")
    print("|---" * 8 + "|")
    for n_cells in sizes:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            path = Path("cells.h5ad")
            write_cells(path, n_cells)
            size = path.stat().st_size / 1e9
            reading, summed = (min(task(path), task(path)) for task in (plain_read, summing))
            for name, words in COMMANDS.items():
                run = measured([*PROGRAM, words[0], path, *words[1:]])
                print(
                    f"| {n_cells:,} | {size:.1f} GB | {reading:.1f} s | {summed:.1f} s | `{name}` "
                    f"| {run.seconds:.1f} | {run.gigabytes:.2f} GB | {run.gigabytes_read / size:.2f} |",
                    flush=True,
                )


def writing_for_r(n_cells: int) -> None:
    """The memory beyond that of a tiny file is the matrix's and the conversion's."""
    runs = []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for n in (BLOCK, n_cells):
            write_cells(Path("cells.h5ad"), n)
            if n == BLOCK:
                anndata.read_h5ad("cells.h5ad")[:300].copy().write_h5ad("cells.h5ad")
            runs.append(measured([*PROGRAM, "convert", "cells.h5ad", "cells.rds", "--force"]))
        size, added = Path("cells.h5ad").stat().st_size / 1e9, runs[1].gigabytes - runs[0].gigabytes
    print(f"\nwrite_r of {size:.2f} GB: {runs[1].seconds:.1f} s, {added / size:.1f} times the matrix")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [100_000, 1_000_000])
    writing_for_r(50_000)
