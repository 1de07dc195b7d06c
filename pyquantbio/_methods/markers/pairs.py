"""M and A for any two groups: over shared slides, through the common reference, or from group means."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.factors import ratio

if TYPE_CHECKING:
    from pyquantbio._data.layout import Slides


class Pair(NamedTuple):
    """One group against another. `floor` marks probes that neither group detects."""

    m: Floats
    a: Floats
    floor: Mask
    route: str


@dataclass(frozen=True)
class GroupMeans:
    """One-colour data, RNA-seq, cells or log ratios."""

    names: pd.Index
    means: Floats
    at_floor: Mask
    reference: None = None

    def pair(self, group: str, other: str) -> Pair:
        first, second = self.names.get_loc(group), self.names.get_loc(other)
        m, a = self.means[first] - self.means[second], (self.means[first] + self.means[second]) / 2
        return Pair(m, a, self.at_floor[first] & self.at_floor[second], "means")


@dataclass(frozen=True)
class SlideRatios:
    """Two-colour data, where only channels of one slide can be compared."""

    groups: pd.Categorical
    log2: Floats
    weights: Floats | None
    slides: "Slides"
    reference: str | None

    def pair(self, group: str, other: str) -> Pair:
        no_floor = np.zeros(self.log2.shape[1], bool)
        if self._shared(group, other):
            m, level = self._means(group, other)
            return Pair(m, level - m / 2, no_floor, "direct")
        if self.reference is None:
            linked = [name for name in self.groups.categories if name != group and self._shared(group, name)]
            fix = (
                f"Limit others= to {listing(linked)}." if linked else "Group by what differs within a slide."
            )
            raise InputError(
                f"{group!r} cannot be linked to {other!r}: they share no slide, and there is no common "
                f"reference. {fix}"
            )
        (m, level), (other_m, other_level) = (self._means(name, self.reference) for name in (group, other))
        return Pair(m - other_m, (level + other_level) / 2, no_floor, "reference")

    def _shared(self, group: str, other: str) -> list[tuple[int, int]]:
        """The rows of `group` and `other` on each slide that has both."""
        first, second = self.groups.categories.get_indexer([group, other])
        codes, red, green = self.groups.codes, self.slides.red, self.slides.green
        mine, theirs = np.r_[red, green], np.r_[green, red]
        shared = (codes[mine] == first) & (codes[theirs] == second)
        return list(zip(mine[shared], theirs[shared], strict=True))

    def _means(self, group: str, other: str) -> tuple[Floats, Floats]:
        """The mean log ratio, and the mean level of `group`, over the slides that observe both."""
        m, level, total = np.zeros((3, self.log2.shape[1]))
        for mine, theirs in self._shared(group, other):
            difference, weight = self.log2[mine] - self.log2[theirs], self._weight(mine, theirs)
            observed = np.isfinite(difference)
            np.add(m, weight * difference, out=m, where=observed)
            np.add(level, weight * self.log2[mine], out=level, where=observed)
            total += weight * observed
        total[total == 0] = np.nan
        return m / total, level / total

    def _weight(self, mine: int, theirs: int) -> Floats | int:
        """The precision of a difference between two channels."""
        if self.weights is None:
            return 1
        return ratio(self.weights[mine] * self.weights[theirs], self.weights[mine] + self.weights[theirs])


Pairing = GroupMeans | SlideRatios


def stacked(source: Pairing, group: str, others: list[str]) -> tuple[Floats, Floats, Mask, list[str]]:
    """M, A and the floor, each comparisons by probes, and each comparison's route."""
    m, a, floor, routes = zip(*(source.pair(group, other) for other in others), strict=True)
    return np.array(m), np.array(a), np.array(floor), list(routes)
