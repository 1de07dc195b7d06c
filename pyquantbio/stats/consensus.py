"""Selection across comparisons. Every matrix is comparisons by probes, with NaN where there is no value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.zscores import quantile_of

# Values this close count as equal.
ROUNDING = 1e-9


def default_misses(n_comparisons: int) -> int:
    """None up to the paper's ten comparisons, then one for every further ten."""
    return (n_comparisons - 1) // 10


def bright(a: Floats, fitted: Mask, quantile: float) -> Mask:
    """Fitted probes whose A is above their comparison's `quantile`; zero turns the filter off."""
    if quantile == 0:
        return fitted
    limits = [_quantile(row.compress(used), quantile) for row, used in zip(a, fitted, strict=True)]
    # Probes tied with the limit stay out together, however their A was rounded.
    return fitted & (a > np.array(limits)[:, None] + ROUNDING)


def _quantile(values: Floats, quantile: float) -> float:
    return quantile_of(values, quantile) if len(values) else np.inf


def highest(values: Floats) -> Codes:
    """The first row with each probe's highest value."""
    return first(values == np.fmax.reduce(values))


def lowest(values: Floats) -> Codes:
    return first(values == np.fmin.reduce(values))


def first(found: Mask) -> Codes:
    """Each probe's first row that is true, or else its last. Several times as fast as ``argmax``."""
    from_end = np.arange(len(found), dtype=np.min_scalar_type(len(found)))[::-1, None]
    return len(found) - 1 - (found * from_end).max(axis=0).astype(np.intp)


def selected(passed: Mask, m: Floats, max_misses: int) -> Mask:
    """Probes that miss few enough comparisons, and are higher in every one that is observed."""
    return ((~passed).sum(axis=0) <= max_misses) & ~(m <= ROUNDING).any(axis=0)


def count(passed: Mask) -> NDArray[np.unsignedinteger]:
    """For each probe. Bytes add up several times as fast as wider numbers."""
    return passed.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(passed)))


def mean(values: Floats, rows: Codes | None = None, weights: Floats | None = None) -> Floats:
    """Over the `rows` that have a value. A sparse product reads them without making a copy."""
    rows = np.arange(len(values)) if rows is None else rows
    weights = np.ones(len(rows)) if weights is None else weights
    means = (sparse.csr_array((weights, rows, [0, len(rows)]), (1, len(values))) @ values)[0] / weights.sum()
    gaps = np.flatnonzero(np.isnan(means))
    partial = values[np.ix_(rows, gaps)]
    observed = ~np.isnan(partial)
    means[gaps] = ratio(weights @ np.where(observed, partial, 0), weights @ observed, np.nan)
    return means


def summarise(bins: NDArray[np.int8], z_of_bin: Floats) -> dict[str, Floats]:
    """The columns of the paper's Table 2, with the n - 1 standard deviation. A bin of -1 is no Z-score."""
    in_bin = np.array([count(bins == each) for each in range(len(z_of_bin))])
    up_to = in_bin.cumsum(axis=0, dtype=np.int32)
    n = up_to[-1]
    centre = ratio(z_of_bin @ in_bin, n, np.nan)

    def at_rank(rank: Any) -> Floats:
        return np.where(n > 0, z_of_bin.take(count(up_to <= rank), mode="clip"), np.nan)

    squares = np.einsum("bp,bp->p", in_bin, np.square(z_of_bin[:, None] - centre))
    return {
        "z_mean": centre.round(12),
        "z_sd": np.sqrt(ratio(squares, n - 1, np.nan)).round(12),
        "z_min": at_rank(0),
        "z_max": at_rank(n - 1),
        "z_median": (at_rank((n - 1) // 2) + at_rank(n // 2)) / 2,
    }
