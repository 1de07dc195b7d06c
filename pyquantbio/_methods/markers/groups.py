"""What the marker method needs to know of each group, from one pass over the values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._data.description import Data, describe
from pyquantbio._data.moments import Moments, group_moments
from pyquantbio._methods.markers.pairs import GroupMeans, Pairing, SlideRatios
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import membership, ratio
from pyquantbio.stats.specificity import Expression, large_enough


@dataclass(frozen=True)
class Groups:
    """`expression` has a row for each category of `labels`; slides and log ratios have none.

    Where groups were joined, `weakest` is each gene's value per million in the lowest of them.
    """

    data: Data
    labels: pd.Categorical
    pairing: Pairing
    expression: Expression | None = None
    weakest: Floats | None = None
    to_million: float = 1.0  # the factor that took the linear values there

    @property
    def levels(self) -> Floats:
        """Groups by genes, in log2. Slides have none."""
        assert isinstance(self.pairing, GroupMeans)
        if self.expression is not None and self.data.sequencing:
            return np.log2(1 + self.expression.per_million)
        return self.pairing.means

    @property
    def facts(self) -> dict[str, Any]:
        """For the record of the step."""
        data = self.data
        return {
            "reference": self.pairing.reference,
            "data": data.sentence,
            "layer": data.layer,
            "log_base": None if data.kind == "counts" else 2**data.factor,
            "flat": not has_intensity(data),
            "sequencing": data.sequencing,
        }


def has_intensity(data: Data) -> bool:
    """Ratios to a reference, and values that were centred by gene, do not tell how bright a gene is."""
    return data.two_colour or data.sequencing or not (data.kind == "log ratios" or data.centred)


def joined(labels: pd.Categorical, members: Sequence[str]) -> tuple[pd.Categorical, Codes]:
    """The labels with `members` as one group under `joint_name`, and each old category's new code."""
    name = joint_name(members)
    if len(members) > 1 and name in labels.categories:
        raise InputError(f"These groups together would be called {name!r}, which is a group. Rename that.")
    new_code, names = pd.factorize(labels.categories.where(~labels.categories.isin(members), name))
    return pd.Categorical.from_codes(np.append(new_code, -1)[labels.codes], names), new_code


def joint_name(members: Sequence[str]) -> str:
    return " + ".join(members)


def read_groups(
    adata: AnnData,
    labels: pd.Categorical,
    layer: str | None,
    log_base: float | None,
    members: Sequence[str] = (),
) -> Groups:
    """`members` are groups to treat as one."""
    data = describe(adata, layer=layer, log_base=log_base, prefer_counts=False)
    groups, new_code = joined(labels, members)
    if len(groups.categories) < 2:
        raise InputError(f"Markers need two groups or more, but there is only: {listing(groups.categories)}.")
    if data.raw:
        warn("These scanner values are not normalised. Run pqb.pp.normalize first.")
    if data.two_colour:
        return Groups(data, groups, _slide_ratios(adata.obs, data, groups))

    sums = group_moments(data, labels.codes, len(new_code))
    together = membership(new_code, len(groups.categories))
    count = together @ sums.count
    means = ratio(together @ sums.logs, count, np.nan)
    if not has_intensity(data):
        return Groups(data, groups, GroupMeans(groups.categories, means, np.zeros(means.shape, bool)))
    at_floor = means <= np.fmin.reduce(means, axis=1, keepdims=True) + 1e-9
    at_floor &= at_floor.sum(axis=1, keepdims=True) > 1  # a lowest value that stands alone is no floor
    if data.sequencing and (empty := at_floor.all(axis=1)).any():
        raise InputError(f"Every value of {listing(groups.categories[empty])} is zero. Leave out those rows.")

    # One factor for all groups, so that the user's own normalisation stands.
    to_million = 1e6 / (float(ratio(sums.linear.sum(axis=0), sums.count.sum(axis=0)).sum()) or 1)
    depth = None if data.cells else _depth(adata, data, sums, labels, log_base)
    linear, squares, share = (
        ratio(together @ each, count, np.nan) for each in (sums.linear, sums.squares, sums.expressed)
    )
    expression = Expression(
        per_million=linear * to_million,
        share=share,
        variance=np.maximum(squares - linear**2, 0) * to_million**2,
        n_cells=groups.value_counts().to_numpy(float) if data.cells else None,
        depth=None if depth is None else together @ depth,
    )
    weakest = _weakest(sums, labels, members, data.cells) * to_million if len(members) > 1 else None
    pairing = GroupMeans(groups.categories, means, at_floor)
    return Groups(data, groups, pairing, expression, weakest, to_million)


def _weakest(sums: Moments, labels: pd.Categorical, members: Sequence[str], cells: bool) -> Floats:
    """Each gene's mean in the lowest of the `members`, of those that are large enough to count."""
    rows = labels.categories.get_indexer(members)
    if cells:
        n_cells = labels.value_counts().to_numpy()[rows]
        rows = rows[large_enough(n_cells, n_cells.max())]
    return np.fmin.reduce(ratio(sums.linear[rows], sums.count[rows], np.nan))


def _slide_ratios(obs: pd.DataFrame, data: Data, groups: pd.Categorical) -> SlideRatios:
    log2 = values.dense(data.matrix)
    log2 *= data.factor
    values.check_log_scale(np.nanmax(log2, initial=0))
    weights = None if data.weights is None else np.nan_to_num(values.dense(data.weights))
    return SlideRatios(groups, log2, weights, layout.slides(obs), layout.common_reference(obs, groups))


def _depth(
    adata: AnnData, data: Data, sums: Moments, labels: pd.Categorical, log_base: float | None
) -> Floats | None:
    """Each group's total count, also where `X` holds logs and the counts are in their layer."""
    if data.kind == "counts" or values.COUNTS not in adata.layers:
        return sums.depth
    counted = describe(adata, layer=data.layer, log_base=log_base)
    return group_moments(counted, labels.codes, len(labels.categories)).depth
