"""The two simpler rules that the paper sets its method against."""

from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._methods.markers import comparisons
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.least_squares import prediction_interval


def baselines(
    cmp: AnnData, *, fold_change: float = 2, level: float = 0.95, copy: bool = False
) -> AnnData | None:
    """Select by fold change, and by the least-squares prediction interval, for comparison.

    Both take the intensity filter and the allowed misses from `consensus`, so only the cut-off differs.

    Parameters
    ----------
    cmp
        Comparisons, after `consensus`.
    fold_change
        A probe passes a comparison when it is at least this many times higher.
    level
        A probe passes when M is above the two-sided prediction interval of this level.
    copy
        Return a changed copy instead of changing `cmp`.

    Returns
    -------
    ``None``, or the copy. Writes ``var["marker_fold_change"]`` and ``var["marker_least_squares"]``,
    which `get.markers` adds as its last columns.
    """
    if not (fold_change >= 1 and 0 < level < 1):
        raise InputError(
            f"fold_change must be at least 1 and level in (0, 1), not {fold_change} and {level}."
        )
    points = comparisons.points(cmp)
    rule = steps.require(cmp, "consensus", run="pqb.tl.consensus", same=("obs", "var")).params
    bright = rules.bright(points.a, points.fitted, rule["min_intensity_quantile"])
    upper = np.array(
        [prediction_interval(*points.row(row), points.a[row], level)[1] for row in range(cmp.n_obs)]
    )
    passes = {
        "marker_fold_change": points.m >= np.log2(fold_change),
        "marker_least_squares": points.m > upper,
    }
    writes: dict[steps.Slot, Any] = {
        ("var", name): rules.selected(passed & bright, points.m, rule["max_misses"]) & ~layout.controls(cmp)
        for name, passed in passes.items()
    }
    cmp = steps.to_change(cmp, copy)
    params = {"fold_change": fold_change, "level": level}
    steps.commit(cmp, "baselines", params=params, reads=[("var", "marker")], writes=writes)
    return cmp if copy else None
