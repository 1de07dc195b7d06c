"""Markers: the probes that stand out in every comparison."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._data import layout
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio._record import steps
from pyquantbio.errors import InputError, listing
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.zscores import lines_reached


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


def checked_misses(max_misses: int | None, min_intensity_quantile: float, n_comparisons: int) -> int:
    """The number of misses to allow, once both filters are known to be usable."""
    if not 0 <= min_intensity_quantile < 1:
        raise InputError(f"min_intensity_quantile must be in [0, 1), not {min_intensity_quantile}.")
    if max_misses is None:
        return rules.default_misses(n_comparisons)
    if max_misses not in range(n_comparisons):
        raise InputError(
            f"max_misses must be from 0 to {n_comparisons - 1} with {n_comparisons} comparisons, "
            f"not {max_misses}."
        )
    return int(max_misses)


@dataclass(frozen=True)
class Rule:
    """The options of `consensus`, resolved."""

    quantile: float
    max_misses: int
    min_intensity_quantile: float
    min_z_mean: float | None
    max_z_sd: float | None

    def check(self, quantiles: Floats) -> None:
        if self.max_z_sd is not None and self.min_z_mean is None:
            raise InputError("max_z_sd selects together with min_z_mean. Give that too.")
        upper = quantiles[quantiles > 0.5]
        if self.min_z_mean is None and not np.isclose(upper, self.quantile).any():
            raise InputError(
                f"quantile={self.quantile} is not a fitted quantile above 0.5 ({listing(upper)}). "
                "Choose one of those, or add it to quantiles."
            )

    def apply(
        self, points: Points, lines: Lines, z: Floats, continuous: Floats, controls: Mask
    ) -> dict[str, NDArray[Any]]:
        """The consensus columns."""
        summary = rules.summarise(z)
        bright = rules.bright(points.a, points.fitted, self.min_intensity_quantile)
        if self.min_z_mean is None:
            high, low = (bright & beyond for beyond in self._beyond_lines(points, lines))
            up = down = ~controls
        else:
            high = low = bright
            steady = ~controls if self.max_z_sd is None else ~controls & ~(summary["z_sd"] > self.max_z_sd)
            up, down = (steady & (sign * summary["z_mean"] >= self.min_z_mean) for sign in (1, -1))
        return {
            "marker": up & rules.selected(high, points.m, self.max_misses),
            "depleted": down & rules.selected(low, -points.m, self.max_misses),
            "score": rules.mean(continuous),
            "n_passed": high.sum(axis=0),
            "m_min": np.fmin.reduce(points.m, axis=0),
            **summary,
        }

    def _beyond_lines(self, points: Points, lines: Lines) -> Mask:
        """Each tail, by counting lines as the Z-scores do, so that the two agree where lines cross."""
        beyond = np.zeros((2, *points.m.shape), bool)
        grids = (lines.quantiles, 1 - lines.quantiles[::-1])
        for row in range(len(points.m)):
            m, a = points.row(row)
            heights = lines.at(row, a)
            for tail, (sign, grid) in enumerate(zip((1, -1), grids, strict=True)):
                for index in np.flatnonzero(np.isclose(grid, self.quantile)):
                    beyond[tail, row][points.fitted[row]] = lines_reached(sign * m, sign * heights) > index
        return beyond
