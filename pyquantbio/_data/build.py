"""A samples object from values on a stated scale. Every reader ends here."""

import math
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from pyquantbio._data import depth, evidence, layout
from pyquantbio._data.declared import declare
from pyquantbio._data.values import COUNTS, LARGEST_LOG2, check_log_scale, entries, samples
from pyquantbio.errors import InputError, check_choice, warn
from pyquantbio.stats.arrays import Floats

_TO_LOG2 = {"log2": 1.0, "ln": math.log2(math.e), "log10": math.log2(10), "log2ratio": 1.0}
SCALES = ("counts", "linear", *_TO_LOG2)

_FEWEST_TO_JUDGE_SCALE = 1000


def from_values(values: Any, scale: str, obs: pd.DataFrame, var: pd.DataFrame, where: str) -> AnnData:
    """`values` are floats, samples by genes, dense or CSR, and are used up. `where` names their source.

    `X` is in log2. Counts, which whole numbers under "linear" are too, also go to ``layers["counts"]``.
    """
    check_choice("scale", scale, SCALES)
    if np.isnan(entries(values)).all() and not sparse.issparse(values):
        raise InputError(f"Every value in {where} is missing. Check that it is the right file.")
    if scale == "linear" and not layout.has_dyes(obs) and _are_counts(values):
        scale = "counts"
    layers = {}
    if scale == "counts":
        layers[COUNTS] = _checked_counts(values, obs, var, where)
        logs = depth.scaled_logs(values, depth.own_size_factors(obs))
    elif scale == "linear":
        scale = "intensities" if (entries(values) < 0).any() else scale
        _take_log2(entries(values), where)
        logs = values
    else:
        logs = values
        entries(logs)[...] *= _TO_LOG2[scale]
        check_log_scale(np.nanmax(entries(logs), initial=0), where)
    if scale not in ("counts", "log2ratio") and not sparse.issparse(logs):
        _mark_gaps(logs, where)
    adata = AnnData(logs, obs=obs, var=var, layers=layers)
    declare(adata, scale)
    return adata


def _are_counts(values: Any) -> bool:
    if not evidence.are_counts(samples(values)[0]):
        return False
    return sparse.issparse(values) or evidence.are_counts(values)


def _checked_counts(counts: Any, obs: pd.DataFrame, var: pd.DataFrame, where: str) -> Any:
    if not sparse.issparse(counts):
        counts[np.isnan(counts).all(axis=1)] = 0  # an empty sample, which tests leave out
    stored = entries(counts)
    if not (stored.min(initial=0) >= 0 and np.isfinite(stored.max(initial=0))):
        cells = sparse.coo_array(counts)
        bad = np.flatnonzero(~np.isfinite(cells.data) | (cells.data < 0))[0]
        found = "missing" if np.isnan(cells.data[bad]) else f"{cells.data[bad]:g}"
        raise InputError(
            f"The count of {var.index[cells.col[bad]]!r} in {obs.index[cells.row[bad]]!r} of {where} is "
            f"{found}, but counts are complete and never negative. Correct it, or give another scale=."
        )
    if _look_like_logs(stored):
        raise InputError(
            f"The values in {where} are fractions that only reach {stored.max():g}, so they look like "
            'logarithms, not counts. Read them with scale="log2".'
        )
    return counts


def _look_like_logs(linear: Floats) -> bool:
    small = linear.size >= _FEWEST_TO_JUDGE_SCALE and np.nanmax(linear) <= LARGEST_LOG2
    return bool(small and np.nansum(linear % 1))


def _take_log2(linear: Floats, where: str) -> None:
    """log2(x + 1) in place. A negative value is an intensity below its background, and counts as zero."""
    largest, negative = np.nanmax(linear, initial=0), np.count_nonzero(linear < 0)
    if largest <= LARGEST_LOG2 and negative:
        raise InputError(
            f"The values in {where} run from {np.nanmin(linear):g} to {np.nanmax(linear):g}, so they look "
            'like logarithms already. Read them with scale="log2".'
        )
    if _look_like_logs(linear):
        warn(f'The values in {where} only reach {largest:g}. If they are logarithms, use scale="log2".')
    if negative:
        warn(f"{negative:,} of {linear.size:,} values in {where} are negative, and were read as zero.")
    np.maximum(linear, 0, out=linear)
    linear += 1
    np.log2(linear, out=linear)


def _mark_gaps(log2: Floats, where: str) -> None:
    zeros = log2 == 0
    if evidence.zeros_are_gaps(log2[~zeros.all(axis=1)]):
        log2[zeros] = np.nan
        warn(
            f"The {zeros.sum():,} zeros in {where} lie far below all other values, and were read as missing."
        )
