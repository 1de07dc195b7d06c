"""INPUT, read by its kind and normalised where it needs to be."""

from collections.abc import Callable
from pathlib import Path

from anndata import AnnData

import pyquantbio as pqb
from pyquantbio._data import layout
from pyquantbio._data.declared import declared
from pyquantbio._record import steps
from pyquantbio._runtime.files import R_SUFFIXES
from pyquantbio.cli import _stored
from pyquantbio.cli._options import READING_FLAGS, Options, given_to
from pyquantbio.errors import InputError, listing

_KINDS = {
    "read_stored": "AnnData",
    "read_r": "an R file",
    "read_matrix": "an expression table",
    "read_arrays": "a targets file",
    "read_counts": "a sheet of count files",
    "read_10x": "Cell Ranger's output",
}
_ANNOTATING = ("annotate", "id_column", "symbol_column")
_NOT_METHODS = {"log_base", "n_jobs"}


def read(path: Path, options: Options, *, stream: bool = False) -> AnnData:
    """Samples or cells from any INPUT. With `stream`, large stored matrices stay on disk."""
    reader = _reader(path, options)
    given = given_to(reader, options)
    used = {*given, *(_ANNOTATING if options.get("annotate") else ())}
    if unused := [name for name in READING_FLAGS if options.get(name) and name not in used]:
        raise _does_not_apply(unused[0], path, reader)
    if reader is _stored.read_stored:
        adata = reader(path, stream and not given_to(pqb.pp.normalize, options).keys() - _NOT_METHODS)
    else:
        adata = reader(path, **given)
    if steps.find(adata, "compare"):
        raise InputError(f"{path.name} holds comparisons, not samples. Use the samples.h5ad beside it.")
    if source := options.get("annotate"):
        beside = path.parent / source
        source = beside if beside.is_file() and not Path(source).is_file() else source
        pqb.io.annotate(adata, source, **given_to(pqb.io.annotate, options))
    return adata


def _reader(path: Path, options: Options) -> Callable[..., AnnData]:
    if path.suffix.lower() in _stored.ENDINGS:
        return _stored.read_stored
    if options.get("scale") and path.suffix.lower() not in (*R_SUFFIXES, ".h5") and not path.is_dir():
        return pqb.io.read_matrix
    if options.get("columns"):
        return pqb.io.read_arrays
    return pqb.io.reader_for(path, path=options.get("path"))


def _does_not_apply(option: str, path: Path, reader: Callable[..., AnnData]) -> InputError:
    flag = f"--{option.replace('_', '-')}"
    if option in _ANNOTATING:
        return InputError(f"{flag} names a column of the table of symbols. Give that with --annotate.")
    taken = [f"--{name.replace('_', '-')}" for name in given_to(reader, dict.fromkeys(READING_FLAGS, True))]
    return InputError(
        f"{flag} does not apply to {path.name}, which is read as {_KINDS[reader.__name__]}. Leave it out"
        + (f"; that takes {listing(taken)}." if taken else ".")
    )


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
    done = declared(adata).normalized
    if asked or (not done and (layout.has_dyes(adata.obs) or "foreground" in adata.layers)):
        pqb.pp.normalize(adata, **given)
