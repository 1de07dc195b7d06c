"""Every public function and command, at a usual size and at ten times it."""

import sys
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pyquantbio as pqb
from benchmarks.markers import measured

USUAL = 12_000
# These run stock R, gene by gene or with its quadratic solver, so they get a tenth of the genes.
STOCK_SHARE = 10

Case = tuple[str, Callable[[], object]]


def drawn(name: str, *arguments: object) -> Case:
    def draw() -> None:
        getattr(pqb.pl, name)(*arguments)
        plt.gcf().canvas.draw()
        plt.close("all")

    return f"pl.{name}", draw


def marker_cases(n: int) -> Iterator[Case]:
    yield "datasets.simulate_tissues", lambda: pqb.datasets.simulate_tissues(n_spots=n, folder=".", rng=n)
    yield "io.read_arrays", lambda: pqb.io.read_arrays("targets.txt")
    samples = pqb.io.read_arrays("targets.txt")
    yield "pp.normalize", lambda: pqb.pp.normalize(samples)
    yield "pp.compare", lambda: pqb.pp.compare(samples, group="cartilage")
    cmp = pqb.pp.compare(samples, group="cartilage")
    for name in ("quantile_regression", "zscores", "consensus", "baselines"):
        yield f"tl.{name}", lambda name=name: getattr(pqb.tl, name)(cmp)
    yield "tl.markers, splines", lambda: pqb.tl.markers(samples, group="cartilage", spline_df=4)
    for name in ("markers", "quantile_lines", "binned_percentiles", "goodness_of_fit"):
        yield f"get.{name}", lambda name=name: getattr(pqb.get, name)(cmp)
    yield "get.gene", lambda: pqb.get.gene(cmp, "gene7")
    yield "report.checks", lambda: pqb.report.checks(cmp, samples)
    yield "report.write, markers", lambda: pqb.report.write(cmp, "report.html", samples=samples)
    yield from (
        drawn(name, samples) for name in ("normalization", "slide_image", "dye_swap", "slide_agreement")
    )
    of_lines = ("binned_percentiles", "quantile_fan", "goodness_of_fit", "least_squares", "slopes")
    yield from (drawn(name, cmp) for name in (*of_lines, "markers", "z_heatmap"))
    yield drawn("gene", cmp, "gene7")
    yield "tl.limma", lambda: pqb.tl.limma(samples, "target", group="liver", reference="cartilage")
    table = pqb.get.results(samples, "limma")
    table.head(n // 100).to_csv("printed.tsv", sep="\t", float_format="%.3g")
    yield "crosscheck.published", lambda: pqb.crosscheck.published(table, "printed.tsv")
    yield "io.write_r", lambda: pqb.io.write_r(samples, "slides.rds", kind="RGList")
    yield "io.read_r", lambda: pqb.io.read_r("slides.rds")
    yield "io.to_r, io.from_r", lambda: pqb.io.from_r(pqb.io.to_r(samples, kind="MAList"))
    yield "tl.rank_markers", lambda: pqb.tl.rank_markers(samples, "target")
    yield "tl.to_scanpy", lambda: pqb.tl.to_scanpy(samples, "rank_markers")
    yield drawn("marker_counts", samples)
    few = pqb.tl.markers(samples[:, : n // STOCK_SHARE], group="cartilage")
    yield "crosscheck.replay, a tenth of the size", lambda: pqb.crosscheck.replay(few)


def model_cases(n: int) -> Iterator[Case]:
    yield "datasets.simulate_design", lambda: pqb.datasets.simulate_design("LOOPREPOUT", n_genes=n, rng=n)
    samples = pqb.datasets.simulate_design("LOOPREPOUT", n_genes=n, rng=n)
    samples.X[np.random.default_rng(n).random(samples.shape) < 0.02] = np.nan
    samples.to_df().T.to_csv("table.tsv", sep="\t", float_format="%.4f", index_label="gene")
    samples.obs.to_csv("design.tsv", sep="\t", index_label="column")
    yield "io.read_matrix", lambda: pqb.io.read_matrix("table.tsv", scale="log2", samples="design.tsv")
    yield "pp.remove_effects", lambda: pqb.pp.remove_effects(samples)
    yield (
        "tl.henderson, weights",
        lambda: pqb.tl.henderson(samples, "target", weights="arrays", moderate=True),
    )
    yield "tl.henderson", lambda: pqb.tl.henderson(samples, "target")
    yield "get.results", lambda: pqb.get.results(samples, "henderson")
    yield "tl.mixed_model", lambda: pqb.tl.mixed_model(samples, "target", rng=0)
    yield "get.gene_effects", lambda: pqb.get.gene_effects(samples)
    yield "tl.cluster_samples", lambda: pqb.tl.cluster_samples(samples, genes=None, n_clusters=4)
    yield "report.write, test", lambda: pqb.report.write(samples, "report.html")
    names = ("volcano", "pvalues", "variance_shares", "traces", "cluster_heatmap")
    yield from (drawn(name, samples) for name in names)


def count_cases(n: int) -> Iterator[Case]:
    options = {"n_genes": n, "n_donors": 6, "paired": True, "rng": n}
    yield "datasets.simulate_counts", lambda: pqb.datasets.simulate_counts(**options)
    counts = pqb.datasets.simulate_counts(**options)
    counts.to_df("counts").T.astype(int).to_csv("counts.tsv", sep="\t", index_label="gene")
    counts.obs.to_csv("samples.tsv", sep="\t", index_label="sample")
    symbols = pd.DataFrame({"id": counts.var_names, "symbol": counts.var_names.str.upper()})
    sets = {f"set{place}": list(symbols["symbol"][place::200][:50]) for place in range(200)}
    yield (
        "io.read_matrix, counts",
        lambda: pqb.io.read_matrix("counts.tsv", scale="counts", samples="samples.tsv"),
    )
    yield "io.annotate", lambda: pqb.io.annotate(counts, symbols)
    yield "pp.normalize, counts", lambda: pqb.pp.normalize(counts, copy=True)
    yield "pp.remove_batch_effect", lambda: pqb.pp.remove_batch_effect(counts, "donor", copy=True)
    yield "tl.henderson, counts", lambda: pqb.tl.henderson(counts, "condition", random="donor")
    yield "tl.limma, counts", lambda: pqb.tl.limma(counts, "condition", fixed="donor")
    yield "io.write_r, MArrayLM", lambda: pqb.io.write_r(counts, "fit.rds", kind="MArrayLM")
    yield "tl.gene_sets", lambda: pqb.tl.gene_sets(counts, "limma", sets)
    yield "tl.reml", lambda: pqb.tl.reml(counts, "condition", random="donor")
    yield "get.variance_shares", lambda: pqb.get.variance_shares(counts)
    yield "report.write, counts", lambda: pqb.report.write(counts, "report.html")
    yield "report.write_workbook", lambda: pqb.report.write_workbook(counts, "results.xlsx")
    yield from (drawn(name, counts) for name in ("pca", "distributions", "library_sizes", "mean_variance"))
    yield "pl.gene, counts", drawn("gene", counts, "gene7")[1]


def cell_cases(n: int) -> Iterator[Case]:
    """Here the cells grow, and the genes do not."""
    cells = pqb.datasets.simulate_counts(
        n_genes=3000, n_cells=n // 20, n_donors=5, paired=True, n_cell_types=6, rng=n
    )
    cells.write_h5ad("cells.h5ad")
    yield "pp.pseudobulk", lambda: pqb.pp.pseudobulk(cells, ["sample", "cell_type"])
    yield "tl.rank_markers, cells", lambda: pqb.tl.rank_markers(cells, "cell_type", random="donor")
    yield "report.write, cells' markers", lambda: pqb.report.write(cells, "report.html")
    yield drawn("top_markers", cells)
    yield "tl.reml, by", lambda: pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
    yield "tl.to_scanpy, by", lambda: pqb.tl.to_scanpy(cells, "reml")
    yield "report.write, by", lambda: pqb.report.write(cells, "report.html")


COMMANDS = (
    "test counts.tsv --scale counts --samples samples.tsv --groupby condition --random donor",
    "test cells.h5ad --groupby condition --random donor --by cell_type",
    "markers cells.h5ad --groupby cell_type",
    "markers targets.txt --group cartilage -o markers",
    "test table.tsv --scale log2 --samples design.tsv -o test",
    "convert targets.txt converted.rds",
    "convert converted.rds converted.h5ad",
)


def cost(call: Callable[[], object]) -> tuple[float, float]:
    """The traced megabytes of a first call, and the seconds of a second one."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started, peak / 1e6


def costs(n: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder, chdir(Path(folder)):
        kinds = marker_cases, model_cases, count_cases, cell_cases
        found = {name: cost(call) for cases in kinds for name, call in cases(n)}
        for command in COMMANDS:
            run = measured([sys.executable, "-m", "pyquantbio", *command.split()])
            found[f"pyquantbio {' '.join(command.split()[:2])}"] = run.seconds, 1000 * run.gigabytes
    return pd.DataFrame(found, index=["seconds", "megabytes"]).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    plt.switch_backend("agg")
    usual, large = costs(USUAL), costs(10 * USUAL)
    print(f"| | Seconds, {USUAL:,} genes | {10 * USUAL:,} | MB, {USUAL:,} genes | {10 * USUAL:,} |")
    print("|---" * 5 + "|")
    for name in usual.index:
        seconds = (f"{each.loc[name, 'seconds']:.2f}" for each in (usual, large))
        megabytes = (f"{each.loc[name, 'megabytes']:.0f}" for each in (usual, large))
        print(f"| `{name}` | {' | '.join([*seconds, *megabytes])} |")
