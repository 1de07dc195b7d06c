"""The parts of a Bioconductor object from a samples object."""

import math
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import depth, layout, values
from pyquantbio._data.declared import declared
from pyquantbio._data.description import describe
from pyquantbio._data.print_grid import blocks, print_grid
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _r_fits, _r_slides
from pyquantbio.io._r_results import with_results
from pyquantbio.io._r_values import (
    ANNOTATION,
    GENE_COLUMNS,
    MIN_FLAG,
    PRINTER,
    in_memory,
    pack_frame,
    pack_matrix,
)

_LIMMA = ("RGList", "MAList", "EList")
_EXPERIMENTS = ("SummarizedExperiment", "SingleCellExperiment")
KINDS = (*_LIMMA, "ExpressionSet", *_EXPERIMENTS, "DGEList", "MArrayLM")
_NEVER_CONVERTED = ("foreground", "background", "flag", values.COUNTS, values.BATCH_REMOVED)


def export(
    adata: AnnData, kind: str, key: str | None, subset: str | None, log_base: float | None
) -> dict[str, Any]:
    """The arguments of R's `build_object`."""
    check_choice("kind", kind, KINDS)
    values.load_annotations(adata)
    if kind == "MArrayLM":
        return {"kind": kind} | _r_fits.export(adata, key, subset)
    if key is not None or subset is not None:
        raise InputError('key= and subset= choose a fit for kind="MArrayLM". Leave them out.')
    parts = _counts(adata) if kind == "DGEList" else _values(adata, kind, log_base)
    genes = with_results(adata)
    genes = genes.rename(columns=GENE_COLUMNS) if kind in _LIMMA else genes
    return {"kind": kind, "genes": pack_frame(genes)} | parts


def _counts(adata: AnnData) -> dict[str, Any]:
    data = describe(adata, layer=values.COUNTS if values.COUNTS in adata.layers else None)
    if data.kind != "counts":
        raise InputError(
            'A DGEList needs counts, in X or layers["counts"]. For log values, use kind="EList".'
        )
    counts, samples = values.dense(data.matrix), adata.obs.copy()
    if depth.EFFECTIVE_SIZE in samples or not set(depth.EDGER_SIZES) <= set(samples):
        samples["lib.size"] = totals = counts.sum(axis=1)
        samples["norm.factors"] = depth.norm_factors(data.size_factors, totals)
    # In R, the factors may be computed anew, and this column would then overrule them on the way back.
    samples = samples.drop(
        columns=[name for name in depth.SIZE_COLUMNS if name not in depth.EDGER_SIZES], errors="ignore"
    )
    matrices = {"counts": counts} | ({} if data.weights is None else {"weights": values.dense(data.weights)})
    return {
        "matrices": {name: pack_matrix(m) for name, m in matrices.items()},
        "samples": pack_frame(samples),
    }


def _values(adata: AnnData, kind: str, log_base: float | None) -> dict[str, Any]:
    two_colour = kind in ("RGList", "MAList")
    if two_colour and not layout.has_dyes(adata.obs):
        raise InputError(
            f"An {kind} needs two-colour data, with array and dye columns in obs. For one colour, use "
            'kind="EList", "ExpressionSet" or "SummarizedExperiment".'
        )
    assay, stored, factor = _scale(adata, kind, log_base)
    logs = in_memory(stored, keep_sparse=kind in _EXPERIMENTS)
    # A step's kept input means nothing without the record of steps, and would go stale in R.
    tests = filter(store.is_test, steps.history(adata))
    of_tests = [slot[1] for step in tests for slot in step.writes if slot[0] == "layers"]
    layers = {
        name: in_memory(layer, keep_sparse=kind in _EXPERIMENTS)
        for name, layer in adata.layers.items()
        if name not in (None, values.UNNORMALIZED, values.WITH_EFFECTS, *of_tests)
    }
    weights = _weights(adata, layers, layers.get("foreground", logs) if kind == "RGList" else logs)
    layers.pop(values.WEIGHT, None)
    if factor != 1 and (others := [name for name in layers if name not in _NEVER_CONVERTED]):
        warn(f"X was converted to log2, but these layers keep their own scale: {listing(others)}.")

    samples: pd.DataFrame = adata.obs
    if two_colour:
        slides = layout.slides(adata.obs)
        samples = _r_slides.slide_targets(adata.obs, slides)
        channels = _two_colour(kind, logs * factor, layers, slides)
        matrices = {name: pack_matrix(matrix) for name, matrix in channels.items()}
        layers = _r_slides.slide_matrices(layers, slides)
        weights = None if weights is None else np.minimum(weights[slides.green], weights[slides.red])
    else:
        matrices = {{"EList": "E", "ExpressionSet": "exprs"}.get(kind, assay): pack_matrix(logs, factor)}
    if weights is not None:
        matrices["weights"] = pack_matrix(weights)
    other = {name: pack_matrix(layer) for name, layer in layers.items()}
    if kind not in _LIMMA:
        matrices |= {f"{name}_layer" if name in matrices else name: layer for name, layer in other.items()}
    embeddings = adata.obsm if kind == "SingleCellExperiment" else {}
    platform = adata.uns.get(ANNOTATION)
    return {
        "matrices": matrices,
        "other": other if kind in _LIMMA else {},
        "embeddings": {name: item for name, item in embeddings.items() if _is_numeric_matrix(item)},
        "samples": pack_frame(samples),
        "printer": _printer(adata),
        "normalized": declared(adata).normalized,
        "annotation": platform if isinstance(platform, str) else None,
    }


def _scale(adata: AnnData, kind: str, log_base: float | None) -> tuple[str, Any, float]:
    """What an experiment calls `X`, its values, and the factor to log2, which R's packages assume."""
    try:
        data = describe(adata, log_base=log_base, prefer_counts=False)
    except values.NotLogsError:
        data = None
    if data is not None and data.kind != "counts":
        if kind in ("MAList", "EList") and data.raw:
            warn(f"The {kind} holds unnormalised values. Run pp.normalize first, or normalise it in limma.")
        return "logcounts", data.matrix, data.factor
    if kind in _LIMMA:
        raise InputError(
            f"X holds counts or linear values, or is z-scored, and an {kind} is made from logarithms. "
            'Log-transform X, or use kind="DGEList" or kind="SummarizedExperiment".'
        )
    return "X" if data is None else "counts", values.matrix(adata), 1


def _weights(adata: AnnData, layers: dict[str, Any], written: Any) -> Any:
    """Spot weights. limma knows no flags, so a bad spot that still has a value gets weight zero."""
    weights = layers.get(values.WEIGHT)
    if "flag" not in layers:
        return weights
    step = steps.find(adata, "normalize")
    good = ~(values.dense(layers["flag"]) < (step.params["min_flag"] if step else MIN_FLAG))
    if np.isnan(values.dense(written)[~good]).all():
        return weights
    return good * (1.0 if weights is None else values.dense(weights))


def _two_colour(kind: str, logs: Any, layers: dict[str, Any], slides: layout.Slides) -> dict[str, Any]:
    """limma's matrices. An RGList takes the raw ones out of `layers`."""
    red, green = slides.red, slides.green
    if kind == "MAList":
        return {"M": logs[red] - logs[green], "A": (logs[red] + logs[green]) / 2}
    if "foreground" not in layers:
        return {"R": np.exp2(logs[red]), "G": np.exp2(logs[green])}
    matrices: dict[str, Any] = {}
    for name, end in (("foreground", ""), ("background", "b")):
        if (layer := layers.pop(name, None)) is not None:
            matrices |= {f"R{end}": layer[red], f"G{end}": layer[green]}
    return matrices


def _printer(adata: AnnData) -> dict[str, int] | None:
    """limma places spots by their order alone, so a layout holds only for all of them, in print order."""
    known = adata.uns.get("layout", {})
    if not all(name in known for name in PRINTER):
        return None
    printer = {theirs: int(known[ours]) for ours, theirs in PRINTER.items()}
    whole = math.prod(printer.values()) == adata.n_vars
    if whole and blocks(adata.var) is not None:
        whole = np.array_equal(print_grid(adata).place, np.arange(adata.n_vars))
    return printer if whole else None


def _is_numeric_matrix(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.ndim == 2 and item.dtype.kind in "biuf"
