"""The commands on an h5ad file of many cells: time, peak memory, and how often they read the matrix.

Usage: python -m benchmarks.million_cells [CELLS ...]. A million cells take 8 GB in the temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import psutil
from scipy import sparse

import pyquantbio as pqb

N_GENES, N_DONORS, N_TYPES, BLOCK = 20_000, 100, 10, 10_000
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
    obs = pd.concat([part.obs] * repeats, ignore_index=True).rename(index=str)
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


def command(path: Path, words: list[str]) -> tuple[float, float, float]:
    """Seconds, peak bytes of the process with its workers, and bytes read."""
    started, peak, read = time.perf_counter(), 0, 0
    line = [sys.executable, "-m", "pyquantbio", words[0], path, *words[1:], "-o", path.with_name("out")]
    process = psutil.Popen(line, stdout=subprocess.DEVNULL)
    while process.status() != psutil.STATUS_ZOMBIE:
        try:
            peak = max(
                peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
            )
            read = process.io_counters().read_chars
        except psutil.Error:  # a process ended meanwhile
            continue
        time.sleep(0.02)
    assert process.wait() == 0
    return time.perf_counter() - started, peak, read


def main(sizes: list[int]) -> None:
    print("| Cells | File | Plain read | Summing | Command | Seconds | Peak memory | Times read |")
    print("|---" * 8 + "|")
    for n_cells in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "cells.h5ad")
            write_cells(path, n_cells)
            size, reading = path.stat().st_size, min(plain_read(path), plain_read(path))
            start = f"| {n_cells:,} | {size / 1e9:.1f} GB | {reading:.1f} s | {summing(path):.1f} s"
            for name, words in COMMANDS.items():
                seconds, peak, read = command(path, words)
                print(
                    f"{start} | `{name}` | {seconds:.1f} | {peak / 1e9:.2f} GB | {read / size:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [100_000, 1_000_000])
