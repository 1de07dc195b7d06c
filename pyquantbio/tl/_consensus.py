"""Markers: the probes that stand out in every comparison."""

from dataclasses import asdict
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.rule import Rule, checked_misses
from pyquantbio._record import steps


def consensus(
    cmp: AnnData,
    *,
    quantile: float = 0.95,
    max_misses: int | None = None,
    min_intensity_quantile: float = 0.1,
    min_z_mean: float | None = None,
    max_z_sd: float | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Select markers, and probes that are depleted, across the comparisons.

    A probe passes a comparison when its M reaches the `quantile` line and its A is not too low. A marker
    misses at most `max_misses` comparisons, has M > 0 wherever it is observed, and is not a control.

    Parameters
    ----------
    cmp
        Comparisons, after `zscores`.
    quantile
        One of the fitted quantiles above 0.5. Depleted probes use one minus it, where that was fitted.
    max_misses
        A missing value is a miss too. By default ``(comparisons - 1) // 10``.
    min_intensity_quantile
        A must be above this quantile of its comparison. Zero turns the filter off.
    min_z_mean, max_z_sd
        Select by the mean Z-score, and optionally its SD, instead of by the `quantile` line.
    copy
        Return a changed copy instead of changing `cmp`.

    Returns
    -------
    ``None``, or the copy. Writes to ``var``

    ``marker``, ``depleted``
        The selection in each tail.
    ``score``
        The mean continuous Z-score. It ranks probes, and is not a test statistic.
    ``n_passed``, ``m_min``
        The number of comparisons passed, and the smallest M.
    ``z_mean``, ``z_sd``, ``z_min``, ``z_max``, ``z_median``
        Summaries of the Z-scores.
    """
    points = comparisons.points(cmp)
    steps.require(cmp, "zscores", run="pqb.tl.zscores")
    lines = comparisons.lines(cmp)
    misses = checked_misses(max_misses, min_intensity_quantile, cmp.n_obs)
    rule = Rule(quantile, misses, min_intensity_quantile, min_z_mean, max_z_sd)
    rule.check(lines.quantiles)
    z, continuous = np.asarray(cmp.layers["z"]), np.asarray(cmp.layers["z_continuous"])
    columns = rule.apply(points, lines, z, continuous, layout.controls(cmp))
    cmp = steps.to_change(cmp, copy)
    writes: dict[steps.Slot, Any] = {("var", name): column for name, column in columns.items()}
    steps.commit(cmp, "consensus", params=asdict(rule), reads=[("layers", "z")], writes=writes)
    return cmp if copy else None
