"""What a matrix is: settled and checked here, once, for every method."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import depth, evidence, layout, sized_counts, values
from pyquantbio._data.declared import declared
from pyquantbio._data.log_base import LogBase, check_log_base, name_of, place, settle
from pyquantbio._data.raw import is_raw
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

# The number of cells in a row of sums, as pp.pseudobulk, scanpy and decoupler call it.
_SUMMED = ("n_cells", "n_obs_aggregated", "psbulk_cells", "psbulk_n_cells")
_FEWEST_CELLS = 30
_FEWEST_COUNTS_OF_A_CELL = 20
_GENES_TO_JUDGE_SCALING = 40


@dataclass(frozen=True)
class Data:
    """Read the values from `matrix`, which has NaN for zeros that mean "not measured"."""

    kind: Literal["counts", "log levels", "log ratios"]
    layer: str | None  # the one really read
    matrix: Any
    factor: float  # what takes log values to log2
    weights: Any  # a precision weight for each value, or None
    size_factors: Floats | None  # of counts: the object's own
    two_colour: bool
    raw: bool  # as the scanner gave them
    normalized: bool  # a normalisation was chosen or declared, even "none"
    sequencing: bool  # counts, or logs of counts or TPM
    has_counts: bool  # counts, or logs from which `summed` gets them back
    cells: bool  # rows are single cells
    centred: bool  # genes lie round zero, so the values say nothing of their level
    sentence: str

    def refuse_weights(self, method: str) -> None:
        """For a method that cannot use precision weights."""
        if self.weights is not None:
            raise InputError(
                f"{method} cannot use the precision weights in the layer 'weight'. Use tl.limma or tl.reml, "
                "which do, or delete that layer."
            )


def describe(
    adata: AnnData, *, layer: str | None = None, log_base: float | None = None, prefer_counts: bool = True
) -> Data:
    """The matrix that a method reads: the counts, where `X` is only their logarithm scaled for depth.

    Z-scored and unlogged values are refused. Only a sample of the rows is read.
    """
    check_log_base(log_base)
    values.load_annotations(adata)
    if _had_batches_removed(adata, layer):
        raise InputError(
            f"The values in {place(layer)} had batches removed, for figures. A test of them would be too "
            "sure of itself: test the values from before, and name the batch in fixed=."
        )
    if layer is None and prefer_counts and _x_is_log_of_counts(adata):
        layer = values.COUNTS
    data, sample = _described(adata, layer, log_base)
    if data.kind != "counts" and _is_z_scored(adata, data, sample):
        raise _scaled(layer)
    return data


def cells_in_sums(obs: pd.DataFrame) -> Floats | None:
    """The number of cells behind each row, where the rows are sums of cells."""
    numbers = (obs[name].to_numpy(float) for name in _SUMMED if name in obs and obs[name].dtype.kind in "iuf")
    return next((np.maximum(each, 1) for each in numbers if np.isfinite(each).all()), None)


def describe_logs(adata: AnnData, *, layer: str | None = None, log_base: float | None = None) -> Data:
    """As `describe`, for figures and steps that need log values: counts are scaled for depth and logged."""
    check_log_base(log_base)
    values.load_annotations(adata)
    data, _ = _described(adata, layer, log_base)
    if data.kind != "counts":
        return data
    logs = depth.scaled_logs(values.in_memory(data.matrix), data.size_factors)
    return replace(data, kind="log levels", matrix=logs, size_factors=None)


def _had_batches_removed(adata: AnnData, layer: str | None) -> bool:
    removed = adata.layers.get(values.BATCH_REMOVED)
    if removed is None or (layer is None and adata.X is None):
        return False
    theirs, own = values.samples(removed, values.matrix(adata, layer))
    return np.array_equal(theirs, own, equal_nan=True)


def _x_is_log_of_counts(adata: AnnData) -> bool:
    if values.COUNTS not in adata.layers or 0 in adata.shape:
        return False
    if adata.X is None:
        return True
    counts, logs = values.samples(adata.layers[values.COUNTS], adata.X)
    is_copy = np.array_equal(counts, logs) and counts.max() > values.LARGEST_LOG2 and (counts % 1 > 0).any()
    return bool(is_copy or evidence.are_logs_of(counts, logs)) and not _were_overwritten(counts)


def _were_overwritten(counts: Floats) -> bool:
    """Estimated counts have fractions. So has a layer that shared its memory with X while scanpy ran."""
    if not (counts % 1 > 0).any():
        return False
    return evidence.are_scaled_counts(counts) or bool(evidence.logged_multiples(counts))


def _holds_counts(adata: AnnData, layer: str | None, sample: Floats) -> bool:
    if layer == values.COUNTS:
        return not _were_overwritten(sample)
    read_as_logs = layer is None and declared(adata).scale not in ("", "counts")
    return evidence.are_counts(sample, 0 if read_as_logs else adata.n_obs * adata.n_vars)


def _described(adata: AnnData, layer: str | None, log_base: float | None) -> tuple[Data, Floats]:
    matrix = values.matrix(adata, layer)
    (sample,) = values.samples(matrix)
    two_colour = layout.has_dyes(adata.obs)
    if not two_colour and _holds_counts(adata, layer, sample):
        return _counts(adata, layer, sample), sample
    _check_logged(layer, sample)
    try:
        base = settle(adata, layer, sample, log_base)
    except InputError:
        if _has_scanpys_scaling(adata, evidence.are_centred(sample)):  # no base would help
            raise _scaled(layer) from None
        raise
    return _logs(adata, layer, sample, base, two_colour), sample


def _counts(adata: AnnData, layer: str | None, sample: Floats) -> Data:
    if (sample < 0).any():
        raise InputError(f"Counts cannot be negative, but some in {place(layer)} are. Rename that layer.")
    sized_counts.check_unchanged(adata, layer)
    size_factors, cells = depth.own_size_factors(adata.obs), _are_cells(adata, sample, sample)
    own = "" if size_factors is None or cells else ", with the object's own size factors"
    return Data(
        kind="counts",
        layer=layer,
        matrix=values.matrix(adata, layer),
        factor=1.0,
        weights=_weights(adata, None),
        size_factors=size_factors,
        two_colour=False,
        raw=False,
        normalized=declared(adata).normalized,
        sequencing=True,
        has_counts=True,
        cells=cells,
        centred=False,
        sentence=f"Counts{' of single cells' * cells} in {place(layer)}{own}.",
    )


def _logs(adata: AnnData, layer: str | None, sample: Floats, base: LogBase, two_colour: bool) -> Data:
    matrix, factor, facts = values.matrix(adata, layer), math.log2(base.base), declared(adata)
    values.check_log_scale(np.nanmax(sample, initial=0) * factor, place(layer))
    ratios = facts.scale == "log2ratio"
    gaps = not ratios and evidence.zeros_are_gaps(sample * factor)
    if gaps:
        matrix = values.dense(matrix)
        matrix[matrix == 0] = np.nan
    arrays = two_colour or gaps or ratios or facts.scale == "intensities" or "foreground" in adata.layers
    sequencing = not arrays and (
        base.of_sequencing or ((sample == 0).mean() > 0.01 and not (sample < 0).any())
    )
    counts = _rough_counts(sample, base.base) if base.of_counts else None
    cells = bool(sequencing) and _are_cells(adata, sample, counts)
    weights, raw = _weights(adata, matrix), is_raw(adata, layer)
    said = [
        f"{'Two-colour ' * two_colour}{name_of(base.base)} {'ratios' if ratios else 'levels'}"
        f"{' of single cells' * cells} in {place(layer)} (base {base.source})",
        *["not normalised"] * raw,
        *["with zeros as missing"] * gaps,
        *["with precision weights"] * (weights is not None),
    ]
    return Data(
        kind="log ratios" if ratios else "log levels",
        layer=layer,
        matrix=matrix,
        factor=factor,
        weights=weights,
        size_factors=None,
        two_colour=two_colour,
        raw=raw,
        normalized=facts.normalized and layer in (None, values.WITH_EFFECTS),
        sequencing=bool(sequencing),
        has_counts=base.of_counts and not arrays,
        cells=cells,
        centred=evidence.are_centred(sample),
        sentence=said[0][0].upper() + ", ".join(said)[1:] + ".",
    )


def _check_logged(layer: str | None, sample: Floats) -> None:
    advice = "Counts with fractions belong in a layer named 'counts'. Log-transform anything else."
    values.check_log_scale(np.nanmax(sample, initial=0), place(layer), advice)
    if evidence.are_scaled_counts(sample):
        raise values.NotLogsError(
            f"The values in {place(layer)} are counts that were scaled for depth, but not logged. Use the "
            "counts themselves, or log-transform them with sc.pp.log1p."
        )


def _is_z_scored(adata: AnnData, data: Data, sample: Floats) -> bool:
    if data.has_counts:
        return False
    if data.kind != "log ratios" and _has_scanpys_scaling(adata, data.centred):
        return True
    if data.centred and evidence.have_moved_zeros(sample):
        return True
    stride = max(1, adata.n_vars // _GENES_TO_JUDGE_SCALING)
    if len(sample) == adata.n_obs:
        return evidence.have_unit_variance(sample[:, ::stride])
    # All rows are needed for an exact SD, so on disk they are read only on suspicion.
    suspect = isinstance(data.matrix, np.ndarray) or data.centred or "std" in adata.var
    return suspect and evidence.have_unit_variance(values.dense(data.matrix[:, ::stride]))


def _has_scanpys_scaling(adata: AnnData, centred: bool) -> bool:
    """``sc.pp.scale`` writes these columns, which outlast clipping and slicing."""
    return centred and "mean" in adata.var and "std" in adata.var


def _scaled(layer: str | None) -> InputError:
    return values.NotLogsError(
        f"The values in {place(layer)} are scaled (z-scored) by gene, so they hold neither levels nor fold "
        "changes. Use the values from before scaling: adata.raw.to_adata(), or layer=."
    )


def _weights(adata: AnnData, logs: Any) -> Any:
    """None also where every value that is left has weight 1, as after normalising with 0 and 1."""
    weights = next((adata.layers[name] for name in values.WEIGHTS if name in adata.layers), None)
    if isinstance(weights, np.ndarray) and isinstance(logs, np.ndarray):
        return None if ((weights == 1) | np.isnan(logs)).all() else weights
    return weights


def _rough_counts(sample: Floats, base: float) -> Floats | None:
    """As if each row's smallest value were one count, which is likely only where there are zeros."""
    if (sample == 0).mean() < 0.01:
        return None
    linear = np.expm1(sample * math.log(base))
    return linear / np.where(linear > 0, linear, np.inf).min(axis=1, keepdims=True)


def _are_cells(adata: AnnData, sample: Floats, counts: Floats | None) -> bool:
    """Many rows, with either a few molecules of the typical gene, or well-expressed genes that drop out."""
    if adata.n_obs < _FEWEST_CELLS or not (sample > 0).any() or _are_sums(adata.obs, counts):
        return False
    shallow = counts is not None and np.median(counts[counts > 0]) <= 5 and np.median(counts.sum(1)) < 1e5
    return bool(shallow or (adata.n_obs >= 200 and evidence.have_dropouts(sample)))


def _are_sums(obs: pd.DataFrame, counts: Floats | None) -> bool:
    """Cells may carry their sample's number of cells: many share it, and it is too large for their counts."""
    n_cells = cells_in_sums(obs)
    if n_cells is None or counts is None:
        return any(name in obs for name in _SUMMED)
    shared = len(np.unique(n_cells)) * _FEWEST_CELLS <= len(obs)
    return not (shared and np.median(counts.sum(axis=1)) < _FEWEST_COUNTS_OF_A_CELL * np.median(n_cells))
