"""Z-scores from a probe's place among the quantile lines (Huang et al. 2008, Table 1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pyquantbio.stats.arrays import Floats

QUANTILES = (0.01, 0.05, 0.1, 0.2, 0.5, 0.8, 0.9, 0.95, 0.99)
TABLE_1 = (-2.57, -1.96, -1.44, -1.04, -0.39, 0.39, 1.04, 1.44, 1.96, 2.57)

# Each line passes exactly through some probes, which rounding must not move to either side.
ON_LINE = 1e-9
# Beyond the outer lines, their gap sets the scale. Near a crossing it counts as this share of its median.
_NARROWEST_GAP = 0.25


class Standing(NamedTuple):
    """Probes among a comparison's lines: how many lines are at or below each, at or above it, and its Z."""

    reached: NDArray[np.int8]
    reached_from_above: NDArray[np.int8]
    z: Floats
    n_crossing: int = 0

    def mirrored(self, quantiles: Floats) -> "Standing":
        """That of -M, for symmetric `quantiles`. A probe on several lines has the highest one's Z."""
        z = -self.z
        on_line = np.flatnonzero(self.reached > len(quantiles) - self.reached_from_above)
        z[on_line] = special.ndtri(quantiles)[self.reached_from_above[on_line] - 1]
        return Standing(self.reached_from_above, self.reached, z, self.n_crossing)


def standing(m: Floats, lines: Floats, quantiles: Floats) -> Standing:
    """`lines`, quantiles by probes, are put in order on the way."""
    n_crossing, reached = in_order(lines), lines_reached(m, lines)
    z = continuous_z(m, lines, reached, quantiles)
    return Standing(reached, lines_reached_from_above(m, lines), z, n_crossing)


def z_of_bin(quantiles: Floats) -> Floats:
    """The Z-score for each number of lines at or below a probe."""
    if len(quantiles) == len(QUANTILES) and np.allclose(quantiles, QUANTILES, rtol=0, atol=1e-12):
        return np.array(TABLE_1)
    edges = np.r_[0, quantiles, 1]
    return special.ndtri((edges[:-1] + edges[1:]) / 2)


def z_of(bins: NDArray[np.int8], z_of_bin: Floats) -> Floats:
    """A bin of -1 has no Z-score."""
    return np.append(z_of_bin, np.nan)[bins]


def lines_reached(m: Floats, lines: Floats) -> NDArray[np.int8]:
    """How many of `lines` (quantiles by probes) are at or below each probe; defined where they cross."""
    return (lines <= m + ON_LINE).view(np.int8).sum(axis=0, dtype=np.int8)


def lines_reached_from_above(m: Floats, lines: Floats) -> NDArray[np.int8]:
    """The mirror image of `lines_reached`, so that the two tails agree where lines cross."""
    return (lines >= m - ON_LINE).view(np.int8).sum(axis=0, dtype=np.int8)


def in_order(lines: Floats) -> int:
    """Sort each probe's lines in place, and count the probes at which they cross by more than rounding."""
    crossing = np.flatnonzero((lines[1:] < lines[:-1]).any(axis=0))
    crossed = lines.take(crossing, axis=1)
    lines[:, crossing] = np.sort(crossed, axis=0)
    return int((crossed[1:] < crossed[:-1] - ON_LINE).any(axis=0).sum())


def quantile_of(values: Floats, quantile: float) -> float:
    """As ``np.quantile``, which takes five times as long because it selects two values at once."""
    rank, share = divmod(quantile * (len(values) - 1), 1)
    from_rank = np.partition(values, int(rank))[int(rank) :]
    return from_rank[0] + (share * (from_rank[1:].min() - from_rank[0]) if share else 0)


def continuous_z(m: Floats, lines: Floats, reached: NDArray[np.int8], quantiles: Floats) -> Floats:
    """Normal quantiles interpolated between lines that are `in_order`, with the outer segments extended."""
    normal = special.ndtri(quantiles)
    segment = (reached - (reached > 0) - (reached == len(lines))).astype(np.intp)
    place = segment * len(m) + np.arange(len(m))
    lower = lines.take(place)
    gap = lines[1:].take(place) - lower
    position = ((m - lower) / gap.clip(ON_LINE, np.inf)).clip(0, 1)
    for count, outer, inner, edge in ((0, 0, 1, 0), (len(lines), -1, -2, 1)):
        beyond = np.flatnonzero(reached == count)
        usual = quantile_of(np.abs(lines[outer] - lines[inner]), 0.5)
        narrowest = _NARROWEST_GAP * (usual if usual > ON_LINE else m.std() or 1)
        position[beyond] = edge + (m[beyond] - lines[outer, beyond]) / np.maximum(gap[beyond], narrowest)
    return normal.take(segment) + position * np.diff(normal).take(segment)
