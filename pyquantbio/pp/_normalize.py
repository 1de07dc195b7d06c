"""Background correction and normalisation by limma, and scaling of counts by edgeR."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import depth, sized_counts, values
from pyquantbio._data.counts import FACTORS, scaled_whole
from pyquantbio._data.description import Data, describe, describe_logs
from pyquantbio._data.shift import empty_rows
from pyquantbio._methods.normalize import arrays
from pyquantbio._methods.normalize.slide import CYCLIC_SPAN, Settings, grids
from pyquantbio._record import steps
from pyquantbio.errors import InputError, check_choice, listing, warn
from pyquantbio.stats.arrays import Floats

BACKGROUND = ("none", "subtract", "half", "minimum", "movingmin", "edwards", "normexp")
WITHIN = ("none", "median", "loess", "printtiploess", "robustspline")
BETWEEN_SLIDES = ("none", "scale", "quantile", "Aquantile", "Gquantile", "Rquantile", "Tquantile")
BETWEEN_SAMPLES = ("none", "scale", "quantile", "cyclicloess")

_SPAN = 0.3
_COUNTS = ("layers", values.COUNTS)

Writes = dict[steps.Slot, Any]


def normalize(
    adata: AnnData,
    *,
    background: str = "half",
    offset: float = 50,
    within: str = "loess",
    between: str | None = None,
    span: float | None = None,
    min_flag: float = -50,
    iterated_log: bool = False,
    log_base: float | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Correct the background and normalise, with limma's and edgeR's methods under their names.

    It starts from the raw layers, or from a kept copy of its first input, so a second call replaces the
    first and never normalises twice.

    Parameters
    ----------
    adata
        Samples: two-colour slides, one-colour arrays, a table of values, or counts.
    background
        ``none``, ``subtract``, ``half``, ``minimum``, ``movingmin``, ``edwards`` or ``normexp``.
        For raw layers only. The paper's choice is ``background="subtract", offset=0``, which loses
        genes that are off in one channel.
    offset
        Added to the corrected intensities. For raw layers only.
    within
        ``loess``, ``printtiploess``, ``median``, ``robustspline`` or ``none``. For two-colour data only.
    between
        ``none``, ``scale`` or ``quantile``; for two colours also ``Aquantile``, ``Gquantile``,
        ``Rquantile`` and ``Tquantile``; for one colour also ``cyclicloess``; for counts also ``TMM``,
        ``TMMwsp``, ``RLE`` and ``upperquartile``, where ``none`` scales by the totals. The default is
        ``none`` for two colours and ``quantile`` for one. Counts keep their own size factors, or else
        get ``TMM``, and single cells ``none``.
    span
        The share of spots in each loess window. By default 0.3 within slides, and 0.7 for ``cyclicloess``.
    min_flag
        Spots flagged below this become missing in both channels before anything is fitted.
    iterated_log
        Normalise log2(log2(intensity)), the paper's variant. M is then no longer a log fold change.
    log_base
        The base of the values in `X`, which the result keeps. By default it is settled from the object.
    n_jobs
        Workers for the slides. By default, as many as the job pays for.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``None``, or the copy. Writes

    ``X``
        The normalised log values. Spots of weight zero are missing.
    ``layers["unnormalized"]``
        The first input, where there are no raw layers and no counts.
    ``layers["counts"]``, ``obs["effective_library_size"]``
        For counts: the counts, and each total times its factor. Tests read these, not `X`.
    ``uns["lost_to_background"]``
        For raw layers: a table of how many spots of each array the correction left at zero or below.
    """
    check_choice("background method", background, BACKGROUND)
    check_choice("within-array method", within, WITHIN)
    if not ((span is None or 0 < span <= 1) and 0 <= offset < np.inf):
        raise InputError(f"span must be in (0, 1] and offset at least 0, but they are {span} and {offset}.")
    if adata.isbacked:
        raise InputError("normalize would overwrite X in the backed file. Call .to_memory() first.")

    raw = "foreground" in adata.layers
    before = _without_earlier_sizes(adata)
    data = describe(adata, log_base=log_base) if raw else _first_input(before, log_base)
    of_counts = data.kind == "counts" and not raw
    factor = _factor_of_x(before, data, log_base)
    between = _between(data, between, of_counts)
    background_used, within = background if raw else None, within if data.two_colour else "none"
    span = span or (CYCLIC_SPAN if between == "cyclicloess" else _SPAN)
    writes = _kept_input(adata, data) if not raw else {}
    if of_counts and between in (*FACTORS, "own"):
        sizes = _effective_sizes(data, between)
        result = depth.scaled_logs(values.in_memory(data.matrix), sizes)
        writes |= {} if between == "own" else {("obs", depth.EFFECTIVE_SIZE): sizes}
    else:
        used = grids(adata, background_used, within)
        settings = Settings(background_used, offset, within, span, min_flag, iterated_log, used)
        result, lost = _normalized(adata, data, settings, between, n_jobs)
        writes |= {("uns", "lost_to_background"): lost} if raw else {}

    values.entries(result)[...] /= factor
    params = {
        "background": background_used,
        "offset": offset if raw else None,
        "within": within,
        "between": between,
        "span": span,
        "min_flag": min_flag,
        "iterated_log": iterated_log,
        "log_base": 2**factor,
        "counts": of_counts,
        "lost_to_background": int(lost["spots"].sum()) if raw else None,
    }
    by_edger = of_counts and between in FACTORS and between != "none"
    versions = bridge.versions("edgeR" if by_edger else "limma")
    adata = steps.to_change(adata, copy)
    steps.commit(adata, "normalize", params=params, writes={steps.X: result} | writes, versions=versions)
    if ("obs", depth.EFFECTIVE_SIZE) in writes:
        sized_counts.remember(adata)
    return adata if copy else None


def _without_earlier_sizes(adata: AnnData) -> AnnData:
    """The same matrices, without the column that an earlier call wrote."""
    earlier = steps.find(adata, "normalize")
    if not earlier or ("obs", depth.EFFECTIVE_SIZE) not in earlier.writes:
        return adata
    obs = adata.obs.drop(columns=depth.EFFECTIVE_SIZE, errors="ignore")
    return AnnData(adata.X, obs, adata.var, dict(adata.uns), layers=dict(adata.layers))


def _first_input(adata: AnnData, log_base: float | None) -> Data:
    """The values from before any earlier call."""
    earlier = steps.find(adata, "normalize")
    if earlier and earlier.params.get("counts"):
        return describe(adata, layer=values.COUNTS)
    layer = values.UNNORMALIZED if values.UNNORMALIZED in adata.layers else values.before_effects(adata)
    return describe(adata, layer=layer, log_base=log_base)


def _kept_input(adata: AnnData, data: Data) -> Writes:
    """What a second call starts from. Counts that were in their layer before the first are left alone."""
    stored = values.matrix(adata, data.layer)
    if data.kind != "counts":
        return {("layers", values.UNNORMALIZED): stored.copy()}
    earlier = steps.find(adata, "normalize")
    ours = data.layer != values.COUNTS or (earlier and _COUNTS in earlier.writes)
    return {_COUNTS: stored.copy()} if ours else {}


def _factor_of_x(adata: AnnData, data: Data, log_base: float | None) -> float:
    if data.layer != values.COUNTS or adata.X is None:
        return data.factor
    return describe_logs(adata, log_base=log_base).factor


def _between(data: Data, between: str | None, of_counts: bool) -> str:
    if data.two_colour:
        kind, default, choices = "two-colour between-array", "none", [*BETWEEN_SLIDES]
    elif of_counts:
        kind, choices = "scaling", [*FACTORS, *BETWEEN_SAMPLES[1:]]
        default = "own" if data.size_factors is not None else "none" if data.cells else "TMM"
    else:
        kind, choices = "one-colour between-array", [*BETWEEN_SAMPLES]
        default = "none" if data.cells else "quantile"
    if between is None:
        return default
    check_choice(f"{kind} method", between, choices)
    return between


def _effective_sizes(data: Data, method: str) -> Floats:
    """Each row's total times its factor, from all genes. An empty row has zero."""
    if method == "own" and data.size_factors is not None:
        return data.size_factors
    if method == "none":
        return np.ravel(values.in_memory(data.matrix).sum(axis=1, dtype=float))
    filled, sizes = ~empty_rows(data), np.zeros(data.matrix.shape[0])
    sizes[filled] = scaled_whole(replace(data, size_factors=None), filled, method).effective_sizes
    return sizes


def _normalized(
    adata: AnnData, data: Data, settings: Settings, between: str, n_jobs: int | None
) -> tuple[Floats, pd.DataFrame]:
    """The log2 values by limma's methods, and the spots lost to the background."""
    if settings.background is not None:
        start = values.dense(adata.layers["foreground"])
    else:
        start = values.dense(
            depth.scaled_logs(values.in_memory(data.matrix)) if data.kind == "counts" else data.matrix
        )
        start *= data.factor
        if between != "none":  # or a sample of zeros would be given the others' values
            start[empty_rows(data)] = np.nan
    if data.two_colour:
        result, lost = arrays.two_colour(adata, start, settings, between, n_jobs)
    else:
        result, lost = arrays.one_colour(adata, start, settings, between)
    if (empty := np.isnan(result).all(axis=1)).all():
        raise InputError("No value is left after normalising. Check the flags, min_flag and the methods.")
    if empty.any():
        warn(
            f"{empty.sum()} samples have no usable spot and stay missing: {listing(adata.obs_names[empty])}."
        )
    return result, pd.DataFrame({"spots": list(lost.values())}, index=list(lost))
