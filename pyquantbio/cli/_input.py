"""INPUT, read by its kind and normalised where it needs to be."""

from collections.abc import Callable
from pathlib import Path

from anndata import AnnData

import pyquantbio as pqb
from pyquantbio._data import layout
from pyquantbio._record import steps
from pyquantbio.cli._h5ad import read_h5ad
from pyquantbio.cli._options import Options, given_to
from pyquantbio.errors import InputError

R_SUFFIXES = (".rds", ".rdata", ".rda")
_READING = ("scale", "samples", "annotation", "gal", "path", "source", "columns", "name", "assay")
_NOT_METHODS = {"log_base", "n_jobs"}


def read(path: Path, options: Options) -> AnnData:
    """Samples from a targets file, a table, an .h5ad file or an R file."""
    reader: Callable[..., AnnData]
    if path.suffix.lower() == ".h5ad":
        kind, reader = "an .h5ad file", read_h5ad
    elif path.suffix.lower() in R_SUFFIXES:
        kind, reader = "an R file", pqb.io.read_r
    elif options.get("scale"):
        kind, reader = "an expression table", pqb.io.read_matrix
    else:
        kind, reader = "a targets file", pqb.io.read_arrays
    given = given_to(reader, options)
    if unused := [name for name in _READING if options.get(name) and name not in given]:
        raise InputError(
            f"--{unused[0]} does not apply to {path.name}, which is read as {kind}. Leave it out."
        )
    adata = reader(path, **given)
    if steps.find(adata, "compare"):
        raise InputError(f"{path.name} holds comparisons, not samples. Use the samples.h5ad beside it.")
    return adata


def check_group(adata: AnnData, groupby: str, group: str) -> None:
    """Refuse a misspelt group before the time goes into normalising."""
    layout.level(layout.labels(adata.obs, groupby), group)


def normalize(adata: AnnData, options: Options) -> None:
    """Normalise scanner and two-colour data that are not yet normalised, and any data on request."""
    given = given_to(pqb.pp.normalize, options)
    asked = given.keys() - _NOT_METHODS
    if options.get("layer") is not None:
        if asked:
            raise InputError("Normalisation works on X, so it cannot be combined with --layer.")
        return
    done = any(step.name == "normalize" or step.params.get("normalized") for step in steps.history(adata))
    if asked or (not done and (layout.has_dyes(adata.obs) or "foreground" in adata.layers)):
        pqb.pp.normalize(adata, **given)
