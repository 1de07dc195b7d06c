"""Bioconductor's objects, in files or in the embedded R."""

import gzip
import os
from pathlib import Path
from typing import Any

from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._runtime import files
from pyquantbio._runtime.files import PathLike
from pyquantbio.errors import InputError, listing
from pyquantbio.io._r_export import KINDS, export
from pyquantbio.io._r_import import assemble

_READABLE = f"The classes that can be read are {listing([*KINDS, 'EListRaw'])}."


def read_r(path: PathLike, *, name: str | None = None, assay: str | None = None) -> AnnData:
    """Read a Bioconductor object from an ``.rds`` or ``.RData`` file.

    R loads the file, and loading can run code in it: read only files that you would open in R.

    Parameters
    ----------
    path
        A file with an RGList, MAList, EList, EListRaw, MArrayLM, DGEList, ExpressionSet,
        SummarizedExperiment (such as a DESeqDataSet) or SingleCellExperiment, or with ``getGEO``'s list.
    name
        The object to read from a file or a list that holds several.
    assay
        The assay of an ExpressionSet or experiment that gives `X`. By default ``logcounts``, ``exprs``,
        ``X``, ``logCPM`` or ``counts``, or else the first.

    Returns
    -------
    Samples, with two rows for each two-colour slide.

    ``X``
        Log values. Counts are scaled for depth and logged, and other linear values logged with a warning.
        An MArrayLM has no `X`: its fit becomes the test result ``"limma"``.
    ``obs``, ``var``
        The targets or sample data, and the annotation.
    ``layers``
        ``counts``, ``foreground``, ``background``, ``weight``, ``flag`` and any other assays.
    ``obsm``
        A SingleCellExperiment's reduced dimensions.
    ``uns["layout"]``, ``uns["annotation"]``
        The print layout and the platform, where the object has them.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    found = bridge.call("read_objects", path=str(path.absolute()), name=name)
    if found is None:
        raise InputError(
            f"R cannot read {path.name}: it is damaged, or not an R data file. Save the object again with "
            "saveRDS() or save()."
        )
    if found["parts"] is None:
        raise InputError(_no_choice(path.name, name, found))
    return assemble(found["parts"], assay, "read_r", {"file": path.name, "name": name})


def from_r(obj: Any, *, assay: str | None = None) -> AnnData:
    """Convert a live Bioconductor object to samples, as `read_r` does a saved one.

    Parameters
    ----------
    obj
        An object of ``rpy2.robjects`` or ``rpy2.rinterface``.
    assay
        As in `read_r`.

    Returns
    -------
    Samples that share no memory with R, with the slots that `read_r` lists.
    """
    if not hasattr(obj, "__sexp__"):
        raise InputError(
            f"from_r needs an R object, not a {type(obj).__name__}. Fetch it with no converter active, as "
            "rpy2.rinterface.globalenv['name'], or use read_r for a file."
        )
    parts = bridge.call("live_parts", object=obj)
    if parts["kind"] is None:
        raise InputError(f"The R object has class {parts['class'][0]}. {_READABLE}")
    return assemble(parts, assay, "from_r", {})


def write_r(
    adata: AnnData,
    path: PathLike,
    *,
    kind: str,
    name: str | None = None,
    key: str | None = None,
    subset: str | None = None,
    log_base: float | None = None,
) -> None:
    """Write samples as a Bioconductor object, which R opens without Python.

    Parameters
    ----------
    adata
        Samples. Log values are written in log2, and the tables of tests and markers join the genes' own.
    path
        A file that ends in ``.rds``, ``.RData`` or ``.rda``. It is replaced only once the new one is whole.
    kind
        ``RGList`` (the raw intensities) or ``MAList`` for two-colour data; ``EList``, ``ExpressionSet``,
        ``SummarizedExperiment`` or ``SingleCellExperiment`` for any, with a column for each sample;
        ``DGEList`` for counts; ``MArrayLM`` for the fit of `tl.limma`.
    name
        The object's name in an ``.RData`` file. By default, the file's name without its ending.
    key, subset
        For an ``MArrayLM``: which result, by default the latest of limma's, and which level of its ``by=``.
    log_base
        The base of `X`. By default it is settled from the object.
    """
    path = Path(path)
    if path.suffix.lower() not in files.R_SUFFIXES or path.is_dir():
        raise InputError(f"{path.name} is not a name for an R data file. End it in .rds or .RData.")
    name = None if path.suffix.lower() == ".rds" else name or path.stem
    parts = export(adata, kind, key, subset, log_base)
    with files.staged_file(path) as scratch:
        bridge.call("write_object", path=str(scratch.absolute()), name=name, **parts)
        _check_whole(scratch)


def to_r(
    adata: AnnData,
    *,
    kind: str,
    key: str | None = None,
    subset: str | None = None,
    log_base: float | None = None,
) -> Any:
    """Convert samples to a live Bioconductor object, as `write_r` does to a saved one.

    Parameters
    ----------
    adata
        Samples.
    kind, key, subset, log_base
        As in `write_r`.

    Returns
    -------
    An ``rpy2.rinterface`` object, which ``rpy2.robjects`` and ``%R -i`` take as it is.
    """
    return bridge.call("build_object", **export(adata, kind, key, subset, log_base))


def _check_whole(path: Path) -> None:
    """R says nothing when a disk fills up as it closes a compressed file."""
    try:
        with gzip.open(path) as file:
            whole = file.seek(0, os.SEEK_END) > 0
    except EOFError:
        whole = False
    if not whole:
        raise OSError("the file was cut short")


def _no_choice(file: str, name: str | None, found: dict[str, Any]) -> str:
    names, classes = found["names"], found["classes"]
    if not classes:
        return f"{file} holds no objects. Save the object again with saveRDS() or save()."
    if names is None:
        return f"{file} holds an object of class {classes[0]}. {_READABLE}"
    held = listing(f"{each} ({its_class})" for each, its_class in zip(names, classes, strict=True))
    if name in names:
        return f"{name!r} in {file} has class {classes[names.index(name)]}. {_READABLE}"
    if name is not None:
        return f"{file} has no object named {name!r}. It holds: {held}."
    if not found["readable"].any():
        return f"{file} holds only {held}. {_READABLE}"
    choices = [f"{names[place]} ({classes[place]})" for place in found["readable"].nonzero()[0]]
    return f"{file} holds several objects that can be read: {listing(choices)}. Choose one with name=."
