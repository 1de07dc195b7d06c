"""The paper's selection: the probes that reach a quantile line in every comparison."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.columns import first_failure
from pyquantbio._methods.markers.comparisons import Lines, Points, Scores
from pyquantbio.errors import InputError, listing
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.zscores import lines_reached, z_of_bin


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
        if self.min_z_mean is None and not np.isclose(upper, self.quantile).any():
            raise InputError(
                f"quantile={self.quantile} is not a fitted quantile above 0.5 ({listing(upper)}). "
                "Choose one of those, or add it to quantiles."
            )
        faintest = 0 if flat else self.min_intensity_quantile
        return replace(self, max_misses=int(misses), min_intensity_quantile=faintest)

    def apply(self, points: Points, lines: Lines, scores: Scores, controls: Mask) -> dict[str, NDArray[Any]]:
        """The consensus columns."""
        m, summary = points.m, rules.summarise(scores.bins, z_of_bin(lines.quantiles))
        least, most = np.fmin.reduce(m), np.fmax.reduce(m)
        bright = rules.bright(points.a, points.fitted, self.min_intensity_quantile)
        unsteady = summary["z_sd"] > (np.inf if self.max_z_sd is None else self.max_z_sd)
        depleted = ~controls & ~unsteady & (most < -rules.ROUNDING)
        if self.min_z_mean is None:
            high = bright & (scores.bins > int(self._line(lines.quantiles)[0]))
            low = bright[:, depleted] & self._below_mirrored_line(points, lines, depleted)
            depleted[depleted] = ~self._misses_too_many(low)
            by_z = {"below the quantile line": self._misses_too_many(high)}
        else:
            high = bright
            depleted &= ~self._misses_too_many(bright) & (-summary["z_mean"] >= self.min_z_mean)
            by_z = {"mean Z too low": ~(summary["z_mean"] >= self.min_z_mean), "Z too variable": unsteady}
        failed = first_failure(
            {
                "control": controls,
                "not measured": self._misses_too_many(np.isfinite(m)),
                "not the highest": least <= rules.ROUNDING,
                "too faint": self._misses_too_many(bright),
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
            "score": rules.mean(scores.continuous),
            "n_passed": rules.count(high).astype(int),
            "m_min": least,
            **summary,
        }

    def _misses_too_many(self, passed: Mask) -> Mask:
        return rules.count(passed) < len(passed) - (self.max_misses or 0)

    def _line(self, quantiles: Floats) -> NDArray[np.intp]:
        return np.flatnonzero(np.isclose(quantiles, self.quantile))

    def _below_mirrored_line(self, points: Points, lines: Lines, probes: Mask) -> Mask:
        """By counting lines as the Z-scores do, so that the two tails agree where lines cross."""
        m, a = points.m[:, probes], np.nan_to_num(points.a[:, probes])
        line = self._line(1 - lines.quantiles[::-1])
        if not len(line):
            return np.zeros(m.shape, bool)
        return np.array([lines_reached(-m[row], -lines.at(row, a[row])) > line[0] for row in range(len(m))])
