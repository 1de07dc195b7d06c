"""A samples object from the parts of a Bioconductor object."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData
from scipy import sparse

from pyquantbio._data import layout
from pyquantbio._data.raw import is_raw
from pyquantbio._record import steps
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _r_slides, _spots
from pyquantbio.io._r_values import (
    GENE_COLUMNS,
    MIN_FLAG,
    PRINTER,
    is_log,
    unique,
    unpack_frame,
    unpack_matrices,
)
from pyquantbio.stats.arrays import Floats

_REQUIRED = {"RGList": "RG", "MAList": "MA", "EList": "E", "EListRaw": "E"}
_LOG_ASSAYS = ("logcounts", "exprs", "X", "logCPM")
_LINEAR_ASSAYS = ("counts", "normcounts", "cpm", "tpm", "fpkm", "rpkm", "abundance")
_FIRST_OF = {"id": ("ID", "ProbeName"), "name": ("Name", "GeneName"), "column": ("Column", "Col")}
_NOT_CONTROLS = ("gene", "cdna", "regular", "probe")


def assemble(parts: Mapping[str, Any], assay: str | None, step: str, params: Mapping[str, Any]) -> AnnData:
    """The samples, with the reading recorded as `step`."""
    kind, skipped = parts["kind"][0], list(parts["skipped"])
    matrices, other = (unpack_matrices(parts[key], skipped) for key in ("matrices", "other"))
    _check_matrices(kind, matrices)
    shape = next(iter(matrices.values())).shape
    skipped += [name for name, matrix in other.items() if matrix.shape != shape]
    layers = {_layer_name(name): matrix for name, matrix in other.items() if matrix.shape == shape}
    if "weights" in matrices:
        layers["weight"] = matrices.pop("weights")
    samples, sample_names = _table(parts["samples"], shape[0], "targets", skipped)
    genes, gene_names = _table(parts["genes"], shape[1], "genes", skipped)

    if kind in ("RGList", "MAList"):
        layers = _r_slides.channel_layers(layers)
        obs = _r_slides.channel_obs(samples, unique(sample_names or [None] * shape[0]))
    else:
        obs = pd.DataFrame(samples, index=unique(sample_names or [None] * shape[0]))
    if kind in _REQUIRED:
        if assay is not None:
            raise InputError(f"An object of class {kind} has no assays to choose from. Leave out assay=.")
        logs = _limma_values(kind, matrices, layers)
    else:
        assay = assay or next((name for name in _LOG_ASSAYS if name in matrices), next(iter(matrices)))
        check_choice("assay", assay, matrices)
        layers |= {_layer_name(name): matrix for name, matrix in matrices.items()}
        logs = _assay_values(assay, layers)
    var = _var(genes, gene_names, shape[1], from_limma=kind in _REQUIRED)
    adata = AnnData(logs, obs=obs, var=var, layers=layers)
    for name, embedding in unpack_matrices(parts["embeddings"], skipped).items():
        adata.obsm[name] = embedding.T
    if parts["printer"] is not None and len(parts["printer"]) == len(PRINTER):
        _add_layout(adata, parts["printer"].astype(int).tolist())
    if assay == "X" and parts["log_base"] is not None:  # zellkonverter's copy of a scanpy object
        adata.uns["log1p"] = {"base": float(parts["log_base"][0])}
    raw = is_raw(adata)
    _tidy_flags(adata, raw=raw)

    if skipped:
        warn(f"These parts of the {kind} do not fit an AnnData, and were left out: {listing(skipped)}.")
    normalized = not raw and (kind in ("MAList", "EList") or bool(parts["normalized"][0]))
    facts = {"class": parts["class"][0], "assay": assay, "normalized": normalized}
    steps.commit(adata, step, params={**params, **facts}, writes={})
    return adata


def _check_matrices(kind: str, matrices: Mapping[str, Any]) -> None:
    if absent := [name for name in _REQUIRED.get(kind, ()) if name not in matrices]:
        raise InputError(f"The {kind} has no numeric {' or '.join(absent)} matrix. Add it in R.")
    if not matrices or any(0 in matrix.shape for matrix in matrices.values()):
        raise InputError(f"The {kind} has no values: it needs a numeric matrix with genes and samples.")
    if len({matrix.shape for matrix in matrices.values()}) > 1:
        sizes = listing(f"{name} is {m.shape[1]:,} by {m.shape[0]:,}" for name, m in matrices.items())
        raise InputError(f"The {kind}'s matrices differ in size: {sizes}. Subset the whole object in R.")


def _layer_name(name: str) -> str:
    return "flag" if name.lower() == "flags" else name


def _table(
    packed: Mapping[str, Any], length: int, what: str, skipped: list[str]
) -> tuple[dict[str, Any], list[str | None] | None]:
    """A frame's columns and row names."""
    columns = unpack_frame(packed, skipped)
    if wrong := {len(column) for column in columns.values()} - {length}:
        raise InputError(
            f"The object's {what} table has {wrong.pop():,} rows, but its values need {length:,}. "
            f"Correct or remove ${what} in R."
        )
    return columns, packed["rows"]


def _limma_values(kind: str, matrices: Mapping[str, Floats], layers: dict[str, Any]) -> Floats:
    """The log2 values; raw intensities are added to `layers`."""
    if kind == "EList":
        return matrices["E"]
    if kind == "MAList":
        return _r_slides.interleave(matrices["A"] - matrices["M"] / 2, matrices["A"] + matrices["M"] / 2)
    for name, end in (("foreground", ""), ("background", "b")):
        if kind == "EListRaw" and f"E{end}" in matrices:
            layers[name] = matrices[f"E{end}"]
        elif {f"G{end}", f"R{end}"} <= matrices.keys():
            layers[name] = _r_slides.interleave(matrices[f"G{end}"], matrices[f"R{end}"])
    foreground = layers["foreground"]
    return np.log2(foreground, out=np.full_like(foreground, np.nan), where=foreground > 0)


def _assay_values(assay: str, layers: dict[str, Any]) -> Any:
    """Log values move from `layers` to X. Others stay there, and X is their logarithm."""
    matrix = layers[assay]
    if assay.lower() not in _LINEAR_ASSAYS and is_log(matrix):
        return layers.pop(assay)
    logs = matrix.copy()
    entries = logs.data if sparse.issparse(logs) else logs
    negative = np.count_nonzero(entries < 0)
    np.maximum(entries, 0, out=entries)
    how = "log2(x + 1)" + (f", with {negative:,} negative values as zero" if negative else "")
    if assay.lower() == "counts":
        how = "log2(x + 1) after scaling each sample to the mean library size"
        totals = np.ravel(logs.sum(axis=1)) if sparse.issparse(logs) else np.nansum(logs, axis=1)
        sizes = np.divide(totals, np.nanmean(totals), out=np.ones_like(totals), where=totals != 0)
        entries /= sizes.repeat(np.diff(logs.indptr)) if sparse.issparse(logs) else sizes[:, None]
    np.log2(entries + 1, out=entries)
    warn(f"The assay {assay!r} is not on a log scale. X is {how}; the values are in layers[{assay!r}].")
    return logs


def _var(
    genes: dict[str, Any], names: list[str | None] | None, length: int, *, from_limma: bool
) -> pd.DataFrame:
    var = pd.DataFrame(genes, index=pd.RangeIndex(length))
    if from_limma:
        for ours, theirs in GENE_COLUMNS.items():
            if ours not in var and (found := [name for name in _FIRST_OF.get(ours, [theirs]) if name in var]):
                var = var.rename(columns={found[0]: ours})
        if "control" not in var:
            var["control"] = _controls(var)
    index = unique(names or (_texts(var["id"]) if "id" in var else [None] * length))
    if names and index.tolist() != names and ("id" not in var or _texts(var["id"]) != names):
        var["row_name" if "id" in var else "id"] = [name or "" for name in names]
    return var.set_axis(index)


def _controls(var: pd.DataFrame) -> Any:
    """As for scanner files, and also by the Status that limma's controlStatus sets."""
    spots = {"id": [""] * len(var)}
    for ours, theirs in (("id", "id"), ("name", "name"), ("control", "ControlType")):
        if theirs in var:
            spots[ours] = [text.removesuffix(".0") for text in _texts(var[theirs])]
    control = _spots.describe(pl.DataFrame(spots))["control"].to_numpy()
    if status := layout.find_column(var, "Status"):
        kinds = pd.Series(_texts(var[status])).str.lower()
        if kinds.isin(_NOT_CONTROLS).any():
            return control | ~kinds.isin([*_NOT_CONTROLS, ""]).to_numpy()
    return control


def _texts(column: pd.Series) -> list[str]:
    return column.astype("string").fillna("").tolist()


def _add_layout(adata: AnnData, sizes: list[int]) -> None:
    adata.uns["layout"] = dict(zip(PRINTER, sizes, strict=True))
    if "block" not in adata.var and math.prod(sizes) == adata.n_vars:
        places = np.indices((sizes[0] * sizes[1], *sizes[2:])).reshape(3, -1) + 1
        for name, place in zip(("block", "row", "column"), places, strict=True):
            adata.var[name] = place


def _tidy_flags(adata: AnnData, *, raw: bool) -> None:
    """Flags as small integers, and without the weights that only repeat them for limma."""
    flag = adata.layers.get("flag")
    if not isinstance(flag, np.ndarray):
        return
    if np.array_equal(flag, np.clip(np.rint(flag), -128, 127)):
        adata.layers["flag"] = flag.astype(np.int8)
    if raw and "weight" in adata.layers and np.array_equal(adata.layers["weight"], flag >= MIN_FLAG):
        del adata.layers["weight"]
