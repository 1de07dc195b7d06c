"""The parts of a Bioconductor object from a samples object."""

import math
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from pyquantbio._data import layout, values
from pyquantbio._data.print_grid import print_grid
from pyquantbio._data.raw import is_raw
from pyquantbio._record import steps
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.io import _r_slides
from pyquantbio.io._r_values import (
    GENE_COLUMNS,
    MIN_FLAG,
    PRINTER,
    in_memory,
    is_log,
    pack_frame,
    pack_matrix,
)

KINDS = ("RGList", "MAList", "EList", "ExpressionSet", "SummarizedExperiment", "SingleCellExperiment")
_LIMMA, _EXPERIMENTS = KINDS[:3], KINDS[4:]
_NEVER_LOGS = ("foreground", "background", "flag", "weight", "counts")


def export(adata: AnnData, kind: str) -> dict[str, Any]:
    """The arguments of R's `build_object`."""
    check_choice("kind", kind, KINDS)
    two_colour = kind in ("RGList", "MAList")
    if two_colour and not layout.has_dyes(adata.obs):
        raise InputError(
            f"An {kind} needs two-colour data, with array and dye columns in obs. For one colour, use "
            'kind="EList", "ExpressionSet" or "SummarizedExperiment".'
        )
    keep_sparse = kind in _EXPERIMENTS
    logs = in_memory(values.matrix(adata), keep_sparse=keep_sparse)
    # A step's kept input means nothing without the record of steps, and would go stale in R.
    layers = {
        name: in_memory(layer, keep_sparse=keep_sparse)
        for name, layer in adata.layers.items()
        if name not in (None, values.UNNORMALIZED, values.WITH_EFFECTS)
    }
    logged = _to_log2(adata, logs, list(layers), kind)
    weights = _weights(adata, layers, layers.get("foreground", logs) if kind == "RGList" else logs)
    layers.pop("weight", None)

    if two_colour:
        slides = layout.slides(adata.obs)
        samples = _r_slides.slide_targets(adata.obs, slides)
        matrices = _two_colour(kind, logs, layers, slides)
        layers = _r_slides.slide_matrices(layers, slides)
        weights = None if weights is None else np.minimum(weights[slides.green], weights[slides.red])
    else:
        samples = adata.obs
        name = {"EList": "E", "ExpressionSet": "exprs"}.get(kind, "logcounts" if logged else "counts")
        matrices = {name: logs}
    if weights is not None:
        matrices["weights"] = weights
    if kind not in _LIMMA:
        matrices |= {f"{name}_layer" if name in matrices else name: layer for name, layer in layers.items()}
        layers = {}
    genes = adata.var.rename(columns=GENE_COLUMNS) if kind in _LIMMA else adata.var
    embeddings = adata.obsm if kind == "SingleCellExperiment" else {}
    return {
        "kind": kind,
        "matrices": {name: pack_matrix(matrix) for name, matrix in matrices.items()},
        "other": {name: pack_matrix(matrix) for name, matrix in layers.items()},
        "embeddings": {name: item for name, item in embeddings.items() if _is_numeric_matrix(item)},
        "genes": pack_frame(genes),
        "samples": pack_frame(samples),
        "printer": _printer(adata),
        "normalized": any(
            step.name == "normalize" or step.params.get("normalized") for step in steps.history(adata)
        ),
    }


def _to_log2(adata: AnnData, logs: Any, layers: list[str], kind: str) -> bool:
    """Convert `logs` in place, since R's packages assume log2; False if they are no logarithms."""
    factor = values.log2_factor(adata)
    if not is_log(logs, factor):
        if kind in _LIMMA:
            raise InputError(
                f"X holds counts or linear values, and an {kind} is made from logarithms. Log-transform X, "
                'or use kind="SummarizedExperiment".'
            )
        return False
    if kind in ("MAList", "EList") and is_raw(adata):
        warn(f"The {kind} holds unnormalised values. Run pp.normalize first, or normalise it in limma.")
    if factor != 1:
        (logs.data if sparse.issparse(logs) else logs)[...] *= factor
        if others := [name for name in layers if name not in _NEVER_LOGS]:
            warn(f"X was converted to log2, but these layers keep their own scale: {listing(others)}.")
    return True


def _weights(adata: AnnData, layers: dict[str, Any], written: Any) -> Any:
    """Spot weights. limma knows no flags, so a bad spot that still has a value gets weight zero."""
    weights = layers.get("weight")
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
    if whole and "block" in adata.var:
        whole = np.array_equal(print_grid(adata).place, np.arange(adata.n_vars))
    return printer if whole else None


def _is_numeric_matrix(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.ndim == 2 and item.dtype.kind in "biuf"
