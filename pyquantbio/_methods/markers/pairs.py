"""M and A for any two groups: over shared slides, through the common reference, or from group means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.raw import is_raw
from pyquantbio._data.sums import group_sums
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Floats, Mask


class Pair(NamedTuple):
    """One group against another. `floor` marks probes that neither group detects."""

    m: Floats
    a: Floats
    floor: Mask
    route: str


@dataclass(frozen=True)
class GroupMeans:
    """One-colour data, RNA-seq or cells."""

    groups: pd.Categorical
    means: Floats
    at_floor: Mask
    reference: None = None

    def pair(self, group: str, other: str) -> Pair:
        first, second = self.groups.categories.get_indexer([group, other])
        m, a = self.means[first] - self.means[second], (self.means[first] + self.means[second]) / 2
        return Pair(m, a, self.at_floor[first] & self.at_floor[second], "means")


@dataclass(frozen=True)
class SlideRatios:
    """Two-colour data, where only channels of one slide can be compared."""

    groups: pd.Categorical
    log2: Floats
    slides: layout.Slides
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
        ratio, level, count = np.zeros((3, self.log2.shape[1]))
        for mine, theirs in self._shared(group, other):
            difference = self.log2[mine] - self.log2[theirs]
            observed = np.isfinite(difference)
            np.add(ratio, difference, out=ratio, where=observed)
            np.add(level, self.log2[mine], out=level, where=observed)
            count += observed
        count[count == 0] = np.nan
        return ratio / count, level / count


Pairing = GroupMeans | SlideRatios


def stacked(source: Pairing, group: str, others: list[str]) -> tuple[Floats, Floats, Mask, list[str]]:
    """M, A and the floor, each comparisons by probes, and each comparison's route."""
    m, a, floor, routes = zip(*(source.pair(group, other) for other in others), strict=True)
    return np.array(m), np.array(a), np.array(floor), list(routes)


def pairing(adata: AnnData, groups: pd.Categorical, layer: str | None, factor: float) -> Pairing:
    """Read what the pairs need from `adata`, once. `factor` turns its values into log2."""
    stored = values.matrix(adata, layer)
    if len(groups.categories) < 2:
        raise InputError(f"Markers need two groups or more, but there is only: {listing(groups.categories)}.")
    if is_raw(adata, layer):
        warn("These scanner values are not normalised. Run pqb.pp.normalize first.")
    if layout.has_dyes(adata.obs):
        log2 = values.dense(stored)
        log2 *= factor
        values.check_log_scale(np.nanmax(log2, initial=0))
        return SlideRatios(groups, log2, layout.slides(adata.obs), layout.common_reference(adata.obs, groups))
    sums = group_sums(stored, groups.codes, len(groups.categories), factor=factor)
    means = sums.mean
    _refuse_scaled(adata, means, sums.total.sum(axis=0) / np.maximum(sums.count.sum(axis=0), 1))
    at_floor = means <= np.fmin.reduce(means, axis=1, keepdims=True) + 1e-9
    # A lowest value that stands alone is only the faintest probe, not a floor.
    return GroupMeans(groups, means, at_floor & (at_floor.sum(axis=1, keepdims=True) > 1))


def _refuse_scaled(adata: AnnData, means: Floats, gene_means: Floats) -> None:
    """Centring each gene leaves A with nothing to say about intensity."""
    centred = np.median(np.abs(gene_means)) < 0.25 or "std" in adata.var  # sc.pp.scale writes var["std"]
    if centred and (means < 0).mean() > 0.25:
        raise InputError(
            "These values look scaled (z-scored) or centred by gene, and the marker method needs expression "
            "levels. Use the log values from before scaling: adata.raw.to_adata(), or layer=."
        )
