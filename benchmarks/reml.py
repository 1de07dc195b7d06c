"""tl.reml beside dream, voomLmFit, PyDESeq2 and lmerTest. Those in R are timed on a sample of the genes."""

import argparse
import os
import subprocess
import tempfile
import timeit
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

import pyquantbio as pqb
from benchmarks.reml_study import pydeseq2_seconds, shock
from pyquantbio import bridge

SHOCK = "~ time + (1 | patient)"
ONE_TERM, CROSSED = "~ group + time + (1 | donor)", "~ group + time + (1 | donor) + (1 | batch)"
NESTED = "~ group + time + (1 | site/donor)"
PLAIN: dict[str, Any] = {"moderate": False, "weights": None}


def ours(adata: AnnData, design: str, contrast: str, repeats: int = 2, **options: Any) -> float:
    """The least time of several runs, so that R's start counts on neither side."""

    def run() -> None:
        pqb.tl.reml(adata, design=design, contrasts=contrast, **options)
        pqb.get.results(adata)

    return min(timeit.repeat(run, number=1, repeat=repeats))


def in_r(peer: str, adata: AnnData, design: str, n_genes: int, library: Path | None = None) -> float:
    """The time for all genes, from that for `n_genes`."""
    with tempfile.TemporaryDirectory() as folder:
        adata.obs.to_csv(Path(folder, "obs.tsv"), sep="\t", index=False)
        np.ascontiguousarray(adata.X, float).tofile(Path(folder, "values"))
        command = [bridge.rscript(), Path(__file__).with_suffix(".R"), peer, folder, design, str(n_genes)]
        environment = os.environ | ({"R_LIBS": str(library)} if library else {})
        once, each = subprocess.check_output(command, text=True, env=environment).split()[-2:]
    return float(once) + float(each) * adata.n_vars


def simulated(n_donors: int, n_genes: int, n_batches: int = 8) -> AnnData:
    """Three visits of each donor, a tenth of them missed; sites have five donors."""
    rng = np.random.default_rng(0)
    donor, time = np.divmod(np.flatnonzero(rng.random(3 * n_donors) > 0.1), 3)
    codes = {"donor": donor, "site": donor // 5, "batch": rng.integers(0, n_batches, len(donor))}
    noise = rng.normal(size=(len(donor), n_genes))
    for level in codes.values():
        noise += rng.normal(size=(level.max() + 1, n_genes))[level] * rng.exponential(0.6, n_genes)
    labels = pd.DataFrame(codes | {"group": donor % 2, "time": time})
    obs = labels.astype(str).radd("x").rename(index=str).astype("category")
    return AnnData(rng.uniform(6, 12, n_genes) + 0.3 * noise, obs=obs)


def counts_to_table(library: Path | None, part: int) -> None:
    adata = shock()
    mine, genes = (
        ours(adata, SHOCK, "timeT2", repeats=4),
        [2000 // part, adata.n_vars // part, 150 // part + 10],
    )
    some = adata[:, np.linspace(0, adata.n_vars - 1, genes[1]).astype(int)]
    on_some = pydeseq2_seconds(some, "~ patient + time", ["time", "T2", "T1"])
    peers = {
        "voomLmFit(block=)": (genes[0], in_r("voomLmFit", adata, SHOCK, genes[0]), 10),
        "PyDESeq2": (genes[1], on_some / genes[1] * adata.n_vars, 10),
    }
    if library:
        peers["dream, with its weights"] = (genes[2], in_r("dream", adata, SHOCK, genes[2], library), 300)
    print(f"Counts to table, {adata.n_vars:,} genes by {adata.n_obs} samples, `{SHOCK}`: {mine:.2f} s.\n")
    print("| Peer | Genes timed | Time for all genes | Times as long | Target |\n" + "|---" * 5 + "|")
    for name, (n_genes, seconds, target) in peers.items():
        print(f"| {name} | {n_genes:,} | {seconds:,.1f} s | {seconds / mine:,.0f} | {target} |", flush=True)


def for_each_gene(part: int) -> None:
    cases = {
        "20 donors crossed with 8 batches": (simulated(20, 10_000 // part), CROSSED),
        "1,000 donors": (simulated(1000, 4000 // part), ONE_TERM),
        "1,000 donors in 200 sites": (simulated(1000, 2000 // part), NESTED),
        "1,000 donors crossed with 8 batches": (simulated(1000, 2000 // part), CROSSED),
    }
    print(
        "\n| For each gene | lmerTest | The same numbers here | Times as fast (target 100) | With defaults |"
    )
    print("|---" * 5 + "|")
    for name, (adata, design) in cases.items():
        theirs = in_r("lmerTest", adata[:, : 20 // part + 1], design, 20) / (20 // part + 1)
        plain, default = (ours(adata, design, "groupx1", 1, **x) / adata.n_vars for x in (PLAIN, {}))
        times = (
            f"{theirs * 1e3:.0f} ms | {plain * 1e3:.3f} ms | {theirs / plain:,.0f} | {default * 1e3:.3f} ms"
        )
        print(f"| {name} | {times} |", flush=True)


def scaling(part: int) -> None:
    print(f"\n| Donors, `{NESTED}` | Genes | Seconds, with defaults |\n|---|---|---|")
    for n_donors, n_genes in [(200, 1000 // part), (200, 10_000 // part), (2000, 1000 // part)]:
        print(
            f"| {n_donors:,} | {n_genes:,} | {ours(simulated(n_donors, n_genes), NESTED, 'groupx1', 1):.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dream-library", type=Path, help="an R library with variancePartition")
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part = 20 if options.quick else 1
    counts_to_table(options.dream_library, part)
    for_each_gene(part)
    scaling(part)


if __name__ == "__main__":
    main()
