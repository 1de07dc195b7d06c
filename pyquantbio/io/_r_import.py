"""A samples object from the parts of a Bioconductor object."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData

from pyquantbio._data import evidence, layout, values
from pyquantbio._data.build import from_values
from pyquantbio._data.raw import is_raw
from pyquantbio._record import steps
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _formats, _r_fits, _r_slides, _spots
from pyquantbio.io._r_values import (
    ANNOTATION,
    GENE_COLUMNS,
    MIN_FLAG,
    PRINTER,
    unique,
    unpack_frame,
    unpack_matrices,
)
from pyquantbio.stats.arrays import Floats

_LIMMA = {"RGList": "RG", "MAList": "MA", "EList": "E", "EListRaw": "E"}
_REQUIRED = _LIMMA | {"DGEList": ["counts"], "MArrayLM": ["coefficients"]}
_FIRST_ASSAYS = ("logcounts", "exprs", "X", "logCPM", "counts")
_LINEAR_ASSAYS = ("normcounts", "cpm", "tpm", "fpkm", "rpkm", "abundance")
_FIRST_OF = {"id": ("ID", "ProbeName", "Gene ID"), "name": ("Name", "GeneName"), "column": ("Column", "Col")}
_NOT_CONTROLS = ("gene", "cdna", "regular", "probe")


def assemble(parts: Mapping[str, Any], assay: str | None, step: str, params: Mapping[str, Any]) -> AnnData:
    """The samples, with the reading recorded as `step`."""
    kind, skipped = parts["kind"][0], list(parts["skipped"])
    if assay is not None and kind in _REQUIRED:
        raise InputError(f"An object of class {kind} has no assays to choose from. Leave out assay=.")
    matrices, other = (unpack_matrices(parts[key], skipped) for key in ("matrices", "other"))
    _check_matrices(kind, matrices)
    shape = next(iter(matrices.values())).shape
    n_samples = int(parts["fit"]["n_arrays"][0]) if kind == "MArrayLM" else shape[0]
    skipped += [name for name, matrix in other.items() if matrix.shape != shape]
    layers = {name: matrix for name, matrix in other.items() if matrix.shape == shape}
    if "weights" in matrices:
        layers[values.WEIGHT] = matrices.pop("weights")
    samples, sample_names = _table(parts["samples"], n_samples, "targets", skipped)
    genes, gene_names = _table(parts["genes"], shape[1], "genes", skipped)
    rows = unique(sample_names or [None] * n_samples)
    var = _var(genes, gene_names, shape[1], from_limma=kind in _LIMMA)
    if kind in ("RGList", "MAList"):
        obs, layers = _r_slides.channel_obs(samples, rows), _r_slides.channel_layers(layers)
    else:
        obs = pd.DataFrame(samples, index=rows)

    if kind == "MArrayLM":
        adata = AnnData(obs=obs, var=var)
    elif kind in _LIMMA:
        adata = _of_limma(kind, matrices, layers, obs, var)
    else:
        assay = assay or next((name for name in _FIRST_ASSAYS if name in matrices), next(iter(matrices)))
        check_choice("assay", assay, matrices)
        adata = _of_assay(assay, matrices | layers, obs, var)
    _tidy_flags(adata, imagene={"Meta Row", "Gene ID"} <= genes.keys())
    _add_notes(adata, parts, assay, skipped)

    if skipped:
        warn(f"These parts of the {kind} do not fit an AnnData, and were left out: {listing(skipped)}.")
    normalized = not is_raw(adata) and (kind in ("MAList", "EList") or bool(parts["normalized"][0]))
    facts = {"class": parts["class"][0], "assay": assay, "normalized": normalized}
    steps.commit(adata, step, params={**params, **facts}, writes={})
    if kind == "MArrayLM":
        _r_fits.store_fit(adata, matrices, parts["fit"])
    return adata


def _add_notes(adata: AnnData, parts: Mapping[str, Any], assay: str | None, skipped: list[str]) -> None:
    for name, embedding in unpack_matrices(parts["embeddings"], skipped).items():
        adata.obsm[name] = embedding.T
    if parts["printer"] is not None and len(parts["printer"]) == len(PRINTER):
        _add_layout(adata, parts["printer"].astype(int).tolist())
    if assay == "X" and parts["log_base"] is not None:  # zellkonverter's copy of a scanpy object
        adata.uns["log1p"] = {"base": float(parts["log_base"][0])}
    if parts["annotation"] and parts["annotation"][0]:
        adata.uns[ANNOTATION] = parts["annotation"][0]


def _check_matrices(kind: str, matrices: Mapping[str, Any]) -> None:
    if absent := [name for name in _REQUIRED.get(kind, ()) if name not in matrices]:
        raise InputError(f"The {kind} has no numeric {' or '.join(absent)} matrix. Add it in R.")
    if not matrices or any(0 in matrix.shape for matrix in matrices.values()):
        raise InputError(f"The {kind} has no values: it needs a numeric matrix with genes and samples.")
    if len({matrix.shape for matrix in matrices.values()}) > 1:
        sizes = listing(f"{name} is {m.shape[1]:,} by {m.shape[0]:,}" for name, m in matrices.items())
        raise InputError(f"The {kind}'s matrices differ in size: {sizes}. Subset the whole object in R.")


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


def _of_limma(
    kind: str, matrices: Mapping[str, Floats], layers: dict[str, Any], obs: pd.DataFrame, var: pd.DataFrame
) -> AnnData:
    if kind in ("EList", "MAList"):
        logs = matrices.get("E")
        if kind == "MAList":
            logs = _r_slides.interleave(matrices["A"] - matrices["M"] / 2, matrices["A"] + matrices["M"] / 2)
        adata = from_values(logs, "log2", obs, var, f"the {kind}")
        adata.layers.update(layers)
        return adata
    for name, end in (("foreground", ""), ("background", "b")):
        if kind == "EListRaw" and f"E{end}" in matrices:
            layers[name] = matrices[f"E{end}"]
        elif {f"G{end}", f"R{end}"} <= matrices.keys():
            layers[name] = _r_slides.interleave(matrices[f"G{end}"], matrices[f"R{end}"])
    foreground = layers["foreground"]
    logs = np.log2(foreground, out=np.full_like(foreground, np.nan), where=foreground > 0)
    return AnnData(logs, obs=obs, var=var, layers=layers)


def _of_assay(assay: str, layers: dict[str, Any], obs: pd.DataFrame, var: pd.DataFrame) -> AnnData:
    """Log values move from `layers` to X. Others stay there, and X is their logarithm."""
    scale = _scale(assay, layers[assay], obs)
    if scale == "log2" and assay == "X":  # an AnnData's own, of which R knows no more than Python
        return AnnData(layers.pop(assay), obs=obs, var=var, layers=layers)
    given = layers[assay].copy() if scale == "linear" else layers.pop(assay)
    adata = from_values(given, scale, obs, var, f"the assay {assay!r}")
    if values.COUNTS in adata.layers and values.COUNTS in layers:
        others = layers.pop(values.COUNTS)
        if (others != adata.layers[values.COUNTS]).sum():
            layers["other_counts"] = others
    if scale == "linear" and values.COUNTS not in adata.layers:
        warn(f"The assay {assay!r} is not on a log scale. X is log2(x + 1); the values are in its layer.")
    adata.layers.update(layers)
    return adata


def _scale(assay: str, matrix: Any, obs: pd.DataFrame) -> str:
    if assay.lower() == values.COUNTS:
        return "counts"
    (sample,) = values.samples(matrix)
    large = np.nanmax(values.entries(matrix), initial=0) > values.LARGEST_LOG2
    counted = evidence.are_counts(sample, math.prod(matrix.shape)) or evidence.are_scaled_counts(sample)
    if assay.lower() in _LINEAR_ASSAYS or large or counted:
        return "linear"
    from_two_channels = "channel_count" in obs and (obs["channel_count"].astype(str) == "2").all()  # GEO's
    return "log2ratio" if from_two_channels and evidence.are_centred(sample) else "log2"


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


def _tidy_flags(adata: AnnData, *, imagene: bool) -> None:
    """Flags as small integers on GenePix's scale, and without the weights that only repeat them for limma."""
    name = next((name for name in adata.layers if str(name).lower() in ("flag", "flags")), None)
    if name is None or not isinstance(flag := adata.layers[name], np.ndarray):
        return
    del adata.layers[name]
    if imagene:
        flag = _formats.FORMATS["imagene"].as_genepix(flag)
    whole = np.array_equal(flag, np.clip(np.rint(flag), -128, 127))
    adata.layers["flag"] = flag.astype(np.int8) if whole else flag
    if is_raw(adata) and np.array_equal(adata.layers.get(values.WEIGHT), flag >= MIN_FLAG):
        del adata.layers[values.WEIGHT]
