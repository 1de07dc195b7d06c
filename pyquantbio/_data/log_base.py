"""The base of log values: as given, as the values prove, as recorded, or as scanpy's note suggests."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._data import evidence, values
from pyquantbio._data.declared import declared
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

# The steps that write these layers keep the base of X.
_LIKE_X = (None, values.UNNORMALIZED, values.WITH_EFFECTS)
_NEVER_LOGS = ("foreground", "background", "flag", values.WEIGHT, values.BATCH_REMOVED)
# What sc.get.aggregate writes, without a word on the base.
_AGGREGATES = ("mean", "median", "sum")


@dataclass(frozen=True)
class LogBase:
    """`source` says how the base is known. With `of_counts`, the counts can be had back from the logs."""

    base: float
    source: str
    of_counts: bool = False
    of_sequencing: bool = False


def check_log_base(log_base: float | None) -> None:
    if log_base is not None and not 1 < log_base < math.inf:
        raise InputError(f"log_base must be a number above 1, such as 2 or 10, not {log_base}.")


def settle(adata: AnnData, layer: str | None, sample: Floats, given: float | None) -> LogBase:
    """The base of a matrix, from a `sample` of its rows. Where it would be a guess, this stops."""
    units = evidence.logged_multiples(sample)
    proved = list(units)
    if len(proved) > 1:
        raise InputError(
            f"Some rows of {place(layer)} are {name_of(proved[0])} values and others {name_of(proved[1])}. "
            "Join the studies as counts, and take logarithms afterwards."
        )
    if proved and (given is None or math.isclose(given, proved[0], rel_tol=1e-3)):
        counts = evidence.are_units_of_counts(units[proved[0]])
        return LogBase(proved[0], "as the values prove", of_counts=counts, of_sequencing=counts)
    if given is not None:
        return LogBase(given, "as given")
    if base := evidence.base_of_equal_totals(sample):
        return LogBase(base, "as the values prove", of_sequencing=True)
    return _unproved(adata, layer, sample)


def _unproved(adata: AnnData, layer: str | None, sample: Floats) -> LogBase:
    if layer == values.BATCH_REMOVED:
        return LogBase(2, "as recorded")
    for name in ("remove_effects", "normalize") if layer in _LIKE_X else ():
        if (step := steps.find(adata, name)) and "log_base" in step.params:
            return LogBase(step.params["log_base"], "as recorded")
    if layer is None and (before := values.before_effects(adata)):
        found = settle(adata, before, values.samples(adata.layers[before])[0], None)
        return LogBase(found.base, found.source)
    noted = "log1p" in adata.uns
    if noted and not _has_other_logs(adata, layer):
        return LogBase(adata.uns["log1p"].get("base") or math.e, 'from uns["log1p"]', of_sequencing=True)
    if layer in _LIKE_X and declared(adata).scale:
        return LogBase(2, "as read")
    if noted:
        doubt = 'uns["log1p"] may be about another layer'
    elif _is_aggregate(adata, layer):
        doubt = "sc.get.aggregate does not record it"
    elif 0.5 < (sample == 0).mean() < 1:
        doubt = "these mostly zero values may be scanpy's natural logs"
    else:
        return LogBase(2, "assumed")
    raise InputError(
        f"The base of the logarithms in {place(layer)} is not known: {doubt}. Give log_base=2, or "
        "log_base=2.718281828 for natural logs."
    )


def _has_other_logs(adata: AnnData, layer: str | None) -> bool:
    """Whether ``sc.pp.log1p`` may have been run on a different matrix of this object."""
    others: list[Any] = [
        other for name, other in adata.layers.items() if name not in (layer, *_LIKE_X, *_NEVER_LOGS)
    ]
    if layer not in _LIKE_X and adata.X is not None:
        others.append(adata.X)
    own = values.matrix(adata, layer)
    return any(_are_different_logs(*values.samples(other, own)) for other in others)


def _are_different_logs(other: Floats, own: Floats) -> bool:
    may_be_logs = not (other < 0).any() and np.nanmax(other, initial=0) <= values.LARGEST_LOG2
    return bool(may_be_logs and np.nansum(other % 1) and not np.allclose(other, own, equal_nan=True))


def _is_aggregate(adata: AnnData, layer: str | None) -> bool:
    if "n_obs_aggregated" in adata.obs or layer in _AGGREGATES:
        return True
    own = values.matrix(adata, layer)
    found = (values.samples(adata.layers[name], own) for name in _AGGREGATES if name in adata.layers)
    return any(np.allclose(first, second, equal_nan=True) for first, second in found)


def place(layer: str | None) -> str:
    """A matrix, as a message names it."""
    return "X" if layer is None else f"the layer {layer!r}"


def name_of(base: float) -> str:
    return "natural log" if math.isclose(base, math.e, rel_tol=1e-3) else f"log{base:g}"
