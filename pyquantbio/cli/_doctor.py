"""pyquantbio doctor."""

import platform
import sys
from importlib import metadata

import click

import pyquantbio as pqb
from pyquantbio.errors import RError, RSetupError

_PYTHON_PACKAGES = ("rpy2", "rpy2-rinterface", "anndata", "numpy", "pandas")
_OPTIONAL = {
    "edgeR": "counts",
    "statmod": "limma's random=, robust= and sample weights",
    "lmerTest": "verifying tl.reml",
    "multtest": "the Golub data",
    "Biobase": "ExpressionSet",
    "SingleCellExperiment": "SummarizedExperiment and SingleCellExperiment",
}


@click.command()
def doctor() -> None:
    """Check R, rpy2 and the R packages, and say how to fix what is wrong.

    \b
    Example:
      pyquantbio doctor
    """
    from pyquantbio import bridge

    _row("pyquantbio", pqb.__version__, pqb.__path__[0])
    _row("Python", platform.python_version(), sys.executable)
    for package in _PYTHON_PACKAGES:
        _row(package, next((found.version for found in metadata.distributions(name=package)), "missing"))
    _row("R", bridge.versions()["R"], str(bridge.rscript()))
    for package in ("limma", "quantreg", *_OPTIONAL):
        try:
            _row(package, bridge.versions(package)[package], bridge.call("find.package", package=package)[0])
        except RSetupError as error:
            if package not in _OPTIONAL:
                raise
            _row(package, "missing", f"Needed only for {_OPTIONAL[package]}. {error}")

    slides = pqb.datasets.simulate_tissues(n_spots=500, n_tissues=3, n_markers=3, n_depleted=0)
    pqb.pp.normalize(slides)
    found = pqb.tl.markers(slides, group="cartilage", max_misses=1).var
    if not found["marker"][found["planted"] != "none"].all():
        raise RError("limma and quantreg ran, but missed planted markers in a test. Reinstall both.")
    click.secho("A small fit through limma and quantreg found its planted markers. All is well.", fg="green")


def _row(name: str, version: str, detail: str = "") -> None:
    click.echo(f"{name:<21} {version:<9} {detail}".rstrip())
