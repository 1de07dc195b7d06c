"""The paper's selection: the probes that reach a quantile line in every comparison."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.columns import first_failure
from pyquantbio._methods.markers.points import Lines, Points, Scores
from pyquantbio.errors import InputError, listing
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.zscores import Standing, lines_reached_from_above, z_of_bin

_SAME_QUANTILE = 1e-5


class Tally(NamedTuple):
    """Sums over comparisons, for each probe: of Z, and of being bright, passing, and passing downwards."""

    z: Floats
    counts: NDArray[np.uint16]

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.z + other.z, self.counts + other.counts)


class Grounds(NamedTuple):
    """What one group is judged on. `m` and `bins` are comparisons by probes."""

    m: Floats
    bins: NDArray[np.int8]
    tally: Tally
    quantiles: Floats


@dataclass(frozen=True)
class QuantileRule:
    """The paper's options of `tl.consensus`."""

    quantile: float
    max_misses: int | None
    min_intensity_quantile: float
    min_z_mean: float | None
    max_z_sd: float | None

    def settled(self, quantiles: Floats, n_comparisons: int, flat: bool) -> "QuantileRule":
        """Checked, and with the defaults that depend on the data."""
        if not 0 <= self.min_intensity_quantile < 1:
            raise InputError(f"min_intensity_quantile must be in [0, 1), not {self.min_intensity_quantile}.")
        misses = rules.default_misses(n_comparisons) if self.max_misses is None else self.max_misses
        if misses not in range(n_comparisons):
            raise InputError(
                f"max_misses must be from 0 to {n_comparisons - 1} with {n_comparisons} comparisons, "
                f"not {misses}."
            )
        if self.max_z_sd is not None and self.min_z_mean is None:
            raise InputError("max_z_sd selects together with min_z_mean. Give that too.")
        upper = quantiles[quantiles > 0.5]
        if self.min_z_mean is None and self._line(upper) == len(upper):
            raise InputError(
                f"quantile={self.quantile} is not a fitted quantile above 0.5 ({listing(upper)}). "
                "Choose one of those, or add it to quantiles."
            )
        faintest = 0 if flat else self.min_intensity_quantile
        return replace(self, max_misses=int(misses), min_intensity_quantile=faintest)

    def bright(self, points: Points) -> Mask:
        return rules.bright(points.a, points.fitted, self.min_intensity_quantile)

    def tally(self, standing: Standing, bright: Mask, quantiles: Floats) -> Tally:
        """Of one comparison, in which probes that were not fitted have a Z of 0."""
        high = low = bright
        if self.min_z_mean is None:
            high = bright & (standing.reached > self._line(quantiles))
            low = bright & (standing.reached_from_above > self._line(1 - quantiles[::-1]))
        return Tally(standing.z, np.array([bright, high, low], np.uint16))

    def grounds(self, points: Points, lines: Lines, scores: Scores) -> Grounds:
        """From stored comparisons."""

        def tally(row: int, bright: Mask) -> Tally:
            bins, heights = scores.bins[row], lines.at(row, np.where(bright, points.a[row], 0))
            from_above = lines_reached_from_above(points.m[row], heights)
            z = np.where(bins < 0, 0, scores.continuous[row])
            return self.tally(Standing(bins, from_above, z), bright, lines.quantiles)

        total = reduce(Tally.plus, starmap(tally, enumerate(self.bright(points))))
        return Grounds(points.m, scores.bins, total, lines.quantiles)

    def apply(self, grounds: Grounds, controls: Mask) -> dict[str, NDArray[Any]]:
        """The consensus columns."""
        m, bins, (z_sum, (n_bright, n_high, n_low)), quantiles = grounds
        summary, needed = rules.summarise(bins, z_of_bin(quantiles)), len(m) - (self.max_misses or 0)
        least, most = np.fmin.reduce(m), np.fmax.reduce(m)
        unsteady = summary["z_sd"] > (np.inf if self.max_z_sd is None else self.max_z_sd)
        depleted = ~controls & ~unsteady & (most < -rules.ROUNDING) & (n_low >= needed)
        if self.min_z_mean is None:
            by_z = {"below the quantile line": n_high < needed}
        else:
            depleted &= -summary["z_mean"] >= self.min_z_mean
            by_z = {"mean Z too low": ~(summary["z_mean"] >= self.min_z_mean), "Z too variable": unsteady}
        failed = first_failure(
            {
                "control": controls,
                "not measured": rules.count(np.isfinite(m)) < needed,
                "not the highest": least <= rules.ROUNDING,
                "too faint": n_bright < needed,
                **by_z,
            }
        )
        nearest = np.where(depleted, most, least)
        return {
            "marker": failed == 0,
            "depleted": depleted,
            "failed": failed,
            "closest": np.where(np.isnan(nearest), -1, rules.first(m == nearest)).astype(np.int16),
            "log2fc_closest": nearest,
            "score": ratio(z_sum, rules.count(bins >= 0), np.nan),
            "n_passed": n_high.astype(int),
            "m_min": least,
            **summary,
        }

    def _line(self, quantiles: Floats) -> int:
        """The place of the chosen quantile's line, or past the last if there is none."""
        same = [abs(each - self.quantile) < _SAME_QUANTILE for each in quantiles.tolist()]
        return [*same, True].index(True)
