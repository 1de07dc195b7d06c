"""The one reader of a marker result, whether it is in comparisons or was left by `tl.rank_markers`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Codes, Floats, Mask

STEPS = ("consensus", "rank_markers")
COLUMNS = ("marker", "depleted", "score", "n_passed", "m_min", "z_mean", "z_sd", "z_min", "z_max", "z_median")
BASELINES = ("marker_fold_change", "marker_least_squares")


@dataclass(frozen=True)
class Ranking:
    """`columns` are genes by `groups`, with the genes in the order of `data`. Comparisons have one group."""

    data: AnnData
    step: steps.Step
    groups: list[str]
    columns: dict[str, NDArray[Any]]

    @property
    def ranked_by(self) -> str:
        """The column that orders the markers, and after them the other genes."""
        return "score"

    def index(self, group: object) -> int:
        """The place in `groups` of a group that the user named."""
        if str(group) in self.groups:
            return self.groups.index(str(group))
        if str(group) == self.step.params.get("reference"):
            raise InputError(
                f"{group!r} is on every slide, so rank_markers left it out as the common reference. Use "
                f"pqb.tl.markers(adata, group={group!r})."
            )
        raise unknown("group", group, self.groups)

    def others(self, group: str) -> list[str]:
        """The groups that `group` was compared with."""
        if self.step.name == "consensus":
            return list(self.data.obs_names)
        return [name for name in self.groups if name != group]

    def order(self, group: str) -> Codes:
        """The genes' positions, best first."""
        index = self.index(group)
        return best_first(self.columns["marker"][:, index], self.columns[self.ranked_by][:, index])

    def of(self, group: str) -> pd.DataFrame:
        """One group's columns, in the order of `data`."""
        index = self.index(group)
        return pd.DataFrame(
            {name: part[:, index] for name, part in self.columns.items()}, self.data.var_names
        )

    def z(self, group: str) -> Floats:
        """The Z-scores, genes by `others`."""
        if self.step.name == "consensus":
            return np.asarray(self.data.layers["z"]).T
        bins = self.data.varm[f"{self.step.key}_z_bin"][:, self.index(group)]
        return np.append(self.data.uns[self.step.key]["z_of_bin"], np.nan)[bins]  # -1 is no Z-score


def read(data: AnnData, key: str = "rank_markers") -> Ranking:
    """The result of `tl.rank_markers` under `key`, or else the one that comparisons hold."""
    if key != "consensus" and steps.find(data, key):
        step = steps.require(data, key, run="pqb.tl.rank_markers", same=["obs"])
        if step.name != "rank_markers":
            raise InputError(f"{key!r} is a result of {step.name}. Use pqb.get.results for it.")
        columns = {name: data.varm[f"{key}_{name}"] for name in COLUMNS}
        return Ranking(data, step, step.params["groups"], columns)
    step = steps.require(data, "consensus", run="pqb.tl.markers or pqb.tl.rank_markers", same=["obs"])
    columns = {name: data.var[name].to_numpy()[:, None] for name in COLUMNS}
    return Ranking(data, step, [str(data.obs["group"].iloc[0])], columns)


def best_first(marker: Mask, value: Floats) -> Codes:
    """Markers first, and within that by falling `value`. Genes without a value come last."""
    return np.lexsort((-value, ~marker))


def set_aside(var: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """A copy of the user's annotation, in which a column with a name in `taken` has the prefix ``var_``."""
    taken, renamed = set(taken), {}
    for name in taken.intersection(var.columns):
        renamed[name] = f"var_{name}"
        while renamed[name] in var or renamed[name] in taken:
            renamed[name] = f"var_{renamed[name]}"
    return var.rename(columns=renamed)


def for_scanpy(adata: AnnData, key: str) -> tuple[Codes, dict[str, Floats]]:
    """The order and the numbers of scanpy's ``rank_genes_groups``, each genes by groups."""
    ranking = read(adata, key)
    order = np.column_stack([ranking.order(group) for group in ranking.groups])
    none = np.full(order.shape, np.nan)
    return order, {
        "scores": ranking.columns[ranking.ranked_by],
        "logfoldchanges": adata.varm[f"{key}_m_mean"],
        "pvals": none,
        "pvals_adj": none,
    }
