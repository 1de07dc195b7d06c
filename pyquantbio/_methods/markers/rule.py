"""The paper's selection: the probes that reach a quantile line in every comparison."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.columns import first_failure
from pyquantbio._methods.markers.comparisons import Lines, Points, Scores
from pyquantbio.errors import InputError, listing
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.zscores import lines_reached_from_above, z_of_bin

_SAME_QUANTILE = 1e-5


class Tally(NamedTuple):
    """Sums over comparisons, for each probe. `high` and `low` count those that it passes in either tail."""

    z: Floats
    bright: NDArray[np.uint16]
    high: NDArray[np.uint16]
    low: NDArray[np.uint16]

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(np.add, self, other))


class Evidence(NamedTuple):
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

    def tally(
        self, bins: NDArray[np.int8], from_above: NDArray[np.int8], z: Floats, bright: Mask, quantiles: Floats
    ) -> Tally:
        """Of some comparisons, given the lines reached from below and from above, and Z with 0 for none."""
        high = low = bright
        if self.min_z_mean is None:
            high = bright & (bins > self._line(quantiles))
            low = bright & (from_above > self._line(1 - quantiles[::-1]))
        return Tally(z.sum(axis=0), *(rules.count(each).astype(np.uint16) for each in (bright, high, low)))

    def evidence(self, points: Points, lines: Lines, scores: Scores) -> Evidence:
        """From stored comparisons."""
        rows = enumerate(zip(points.m, np.nan_to_num(points.a), strict=True))
        from_above = np.array([lines_reached_from_above(m, lines.at(row, a)) for row, (m, a) in rows])
        z = np.where(scores.bins < 0, 0, scores.continuous)
        tally = self.tally(scores.bins, from_above, z, self.bright(points), lines.quantiles)
        return Evidence(points.m, scores.bins, tally, lines.quantiles)

    def apply(self, evidence: Evidence, controls: Mask) -> dict[str, NDArray[Any]]:
        """The consensus columns."""
        m, bins, tally, quantiles = evidence
        summary, needed = rules.summarise(bins, z_of_bin(quantiles)), len(m) - (self.max_misses or 0)
        least, most = np.fmin.reduce(m), np.fmax.reduce(m)
        unsteady = summary["z_sd"] > (np.inf if self.max_z_sd is None else self.max_z_sd)
        depleted = ~controls & ~unsteady & (most < -rules.ROUNDING) & (tally.low >= needed)
        if self.min_z_mean is None:
            by_z = {"below the quantile line": tally.high < needed}
        else:
            depleted &= -summary["z_mean"] >= self.min_z_mean
            by_z = {"mean Z too low": ~(summary["z_mean"] >= self.min_z_mean), "Z too variable": unsteady}
        failed = first_failure(
            {
                "control": controls,
                "not measured": rules.count(np.isfinite(m)) < needed,
                "not the highest": least <= rules.ROUNDING,
                "too faint": tally.bright < needed,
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
            "score": ratio(tally.z, rules.count(bins >= 0), np.nan),
            "n_passed": tally.high.astype(int),
            "m_min": least,
            **summary,
        }

    def _line(self, quantiles: Floats) -> int:
        """The place of the chosen quantile's line, or past the last if there is none."""
        return int(np.append(np.abs(quantiles - self.quantile) < _SAME_QUANTILE, True).argmax())
