"""The paper's selection: the probes that reach a quantile line in every comparison."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio.errors import InputError, listing
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.zscores import lines_reached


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
