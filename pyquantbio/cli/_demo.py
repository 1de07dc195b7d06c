"""pyquantbio demo."""

from pathlib import Path

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.errors import RSetupError, warn

# As in Table 1 of Zou, Yang and Zhu 2006.
_GENES_TO_CLUSTER_BY = 102


@click.command()
@_options.output("pyquantbio-demo")
@_options.NO_REPORT
def demo(output: Path | None, no_report: bool | None) -> None:
    """Run three analyses on data that a fresh install has.

    It finds cartilage markers in simulated GenePix files, which it leaves in DIR/slides; treated genes in
    simulated RNA-seq counts, in DIR/counts; and leukemia genes in the real data of Golub et al. 1999, in
    DIR/golub.

    \b
    Example:
      pyquantbio demo -o demo
    """
    from pyquantbio import bridge

    bridge.preload("limma", "quantreg")
    folder = output or Path("pyquantbio-demo")
    _tissues(folder, report=not no_report)
    for name, analysis in (("counts", _counts), ("golub", _leukemia)):
        try:
            analysis(folder / name, report=not no_report)
        except RSetupError as error:
            warn(f"The analysis in {folder / name} was left out. {error}")


def _tissues(folder: Path, *, report: bool) -> None:
    from pyquantbio.cli._output import publish

    click.secho("Tissue markers, on simulated slides: the paper's own data are not available.", bold=True)
    truth = pqb.datasets.simulate_tissues(folder=folder / "slides")
    samples = pqb.io.read_arrays(folder / "slides" / "targets.txt")
    samples.var["planted"] = truth.var["planted"]
    samples.uns.update(truth.uns)  # so that the record, and with it the report, says simulated
    pqb.pp.normalize(samples)
    result = pqb.tl.markers(samples, group="cartilage")
    publish(result, samples, folder, report=report)
    planted = result.var["planted"].str.startswith("marker")
    click.echo(f"{result.var['marker'][planted].sum()} of the {planted.sum()} planted markers were found.\n")


def _counts(folder: Path, *, report: bool) -> None:
    from pyquantbio.cli._output import publish

    click.secho("A treatment, on simulated RNA-seq counts of six donors before and after it.", bold=True)
    counts = pqb.datasets.simulate_counts(n_genes=10_000, n_donors=6, paired=True, rng=0)
    pqb.tl.reml(counts, "condition", group="treated", reference="control", random="donor")
    publish(counts, None, folder, report=report)
    genes = pqb.get.results(counts).dropna(subset="qvalue")
    planted, called = genes["differential"], genes["qvalue"] < 0.05
    click.echo(
        f"{(planted & called).sum():,} of the {planted.sum():,} planted genes that are expressed were found, "
        f"and {(called & ~planted).sum():,} others.\n"
    )


def _leukemia(folder: Path, *, report: bool) -> None:
    from pyquantbio.cli._output import publish

    golub = pqb.datasets.golub()
    click.secho("ALL against AML, on the real leukemia data of Golub et al. 1999.", bold=True)
    pqb.tl.henderson(golub, "leukemia")
    pqb.tl.cluster_samples(golub, genes=_GENES_TO_CLUSTER_BY, n_clusters=2, truth="leukemia")
    publish(golub, None, folder, report=report)
