"""Reading STAR's count files beside edgeR's readDGE. Starting Python or R is not timed."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio import bridge
from pyquantbio.io import read_counts

N_GENES = 60_000
COUNTERS = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
READ_DGE = """
invisible(loadNamespace("edgeR"))
files <- list.files(commandArgs(TRUE), "tab$", full.names = TRUE)
seconds <- system.time(x <- edgeR::readDGE(files, columns = c(1, 4), header = FALSE, skip = 4))[["elapsed"]]
cat(seconds, sprintf("%.0f", sum(x$counts)))
"""


def write_files(folder: Path, n_files: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    genes = pl.Series([*COUNTERS, *(f"ENSG{index:011}.{index % 20}" for index in range(N_GENES))])
    means = rng.lognormal(1, 3, len(genes))
    files = [folder / f"s{index:03}_ReadsPerGene.out.tab" for index in range(n_files)]
    for file in files:
        forward, reverse = rng.poisson(0.03 * means), rng.poisson(means)
        table = pl.DataFrame({"gene": genes, "both": forward + reverse, "first": forward, "second": reverse})
        table.write_csv(file, separator="\t", include_header=False)
    return pd.DataFrame({"FileName": files})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 files instead of 500")
    n_files = 20 if parser.parse_args().quick else 500
    with tempfile.TemporaryDirectory() as folder:
        sheet = write_files(Path(folder), n_files)
        started = time.perf_counter()
        adata = read_counts(sheet, strand="reverse")
        ours = time.perf_counter() - started
        output = subprocess.check_output([bridge.rscript(), "-e", READ_DGE, folder], text=True)
    theirs, total = map(float, output.split())
    assert adata.layers["counts"].sum(dtype=float) == total, "The two readers disagree."
    print("| STAR files | read_counts | edgeR's readDGE | Times as fast | Target |\n" + "|---" * 5 + "|")
    print(f"| {n_files} of {N_GENES:,} genes | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} | 2 |")


if __name__ == "__main__":
    main()
