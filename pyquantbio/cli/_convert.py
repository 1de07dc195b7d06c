"""pyquantbio convert."""

from pathlib import Path
from typing import Any

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.errors import InputError


@click.command()
@_options.INPUT
@click.argument("output", metavar="OUTPUT", type=click.Path(path_type=Path, dir_okay=False))
@_options.flag("--kind", str, "The R class, such as SingleCellExperiment or MArrayLM. [the one that fits]")
@_options.flag("--key", str, "The test to write as an MArrayLM. [the latest]")
@_options.flag("--subset", str, "Its subset, after a test with --by.")
@_options.flag("--log-base", float, "The base of the log values, where it cannot be told.")
@_options.flag("--force", bool, "Replace OUTPUT if it exists.")
@_options.READING
def convert(input_file: Path, output: Path, **options: Any) -> None:
    """Convert between AnnData and Bioconductor's objects.

    INPUT is anything that the other commands read. OUTPUT ends in .h5ad, .rds or .RData. Nothing is
    normalised.

    \b
    Examples:
      pyquantbio convert targets.txt slides.rds
      pyquantbio convert slides.rds slides.h5ad
      pyquantbio convert cells.h5ad cells.rds --kind SingleCellExperiment
    """
    from pyquantbio._runtime.files import R_SUFFIXES, staged_file
    from pyquantbio.cli import _h5ad, _input

    if output.suffix.lower() not in (".h5ad", *R_SUFFIXES):
        raise InputError(f"{output.name} must end in .h5ad, .rds or .RData.")
    if output.exists() and not options["force"]:
        raise InputError(f"{output} exists. Choose another name, or replace it with --force.")
    adata = _input.read(input_file, options)
    if output.suffix.lower() == ".h5ad":
        kind = "AnnData"
        with staged_file(output) as scratch:
            _h5ad.write_h5ad(adata, scratch)
    else:
        kind = options["kind"] or _class_for(adata, options["log_base"])
        given = {name: options[name] for name in ("key", "subset", "log_base")}
        pqb.io.write_r(adata, output, kind=kind, **given)
    click.echo(f"Written to {output}: {kind}, {adata.n_obs:,} samples by {adata.n_vars:,} genes")


def _class_for(adata: Any, log_base: float | None) -> str:
    from pyquantbio._data.description import describe

    data = describe(adata, log_base=log_base)
    if data.two_colour:
        return "RGList" if data.raw else "MAList"
    return "SingleCellExperiment" if data.cells else "DGEList" if data.kind == "counts" else "EList"
