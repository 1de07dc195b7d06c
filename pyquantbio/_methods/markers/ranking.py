"""The one reader of a marker result, whether it is in comparisons or was left by `tl.rank_markers`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._methods.markers.columns import COLUMNS, as_text, labels_of
from pyquantbio._methods.markers.sentences import rule_in_brief
from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.zscores import z_of

STEPS = ("consensus", "rank_markers")


@dataclass(frozen=True)
class Ranking:
    """`columns` are genes by `groups`, with the genes in the order of `data`. Comparisons have one group.

    They hold ``failed`` and ``closest`` as positions, which `of` turns into text.
    """

    data: AnnData
    step: steps.Step
    groups: list[str]
    columns: dict[str, NDArray[Any]]

    @property
    def ranked_by(self) -> str:
        """The column that orders the genes: ``score`` or ``specificity``."""
        return self.step.params.get("rank_by", "score")

    @property
    def rule(self) -> str:
        """What makes a marker, in a sentence."""
        return rule_in_brief(self.step.params, len(self.others(self.groups[0])))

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
        """The genes' positions, best first. By specificity, a gene can lead without being a marker."""
        index = self.index(group)
        marker, value = self.columns["marker"][:, index], self.columns[self.ranked_by][:, index]
        return best_first(marker, value) if self.ranked_by == "score" else np.argsort(-value, kind="stable")

    def of(self, group: str) -> pd.DataFrame:
        """One group's columns, in the order of `data`."""
        own = {name: matrix[:, self.index(group)] for name, matrix in self.columns.items()}
        return pd.DataFrame(as_text(own, self.others(group)), self.data.var_names)

    def z(self, group: str) -> Floats:
        """The Z-scores, genes by `others`."""
        if self.step.name == "consensus":
            return np.asarray(self.data.layers["z"]).T
        bins = self.data.varm[f"{self.step.key}_z_bin"][:, self.index(group)]
        return z_of(bins, self.data.uns[self.step.key]["z_of_bin"])


def read(data: AnnData, key: str = "rank_markers") -> Ranking:
    """The result of `tl.rank_markers` under `key`, or else the one that comparisons hold."""
    if key != "consensus" and steps.find(data, key):
        step = steps.require(data, key, run="pqb.tl.rank_markers", same=["obs"])
        if step.name != "rank_markers":
            raise InputError(f"{key!r} is a result of {step.name}. Use pqb.get.results for it.")
        slots = {name: f"{key}_{name}" for name in COLUMNS if ("varm", f"{key}_{name}") in step.writes}
        return Ranking(data, step, step.params["groups"], {name: data.varm[at] for name, at in slots.items()})
    run = "pqb.tl.markers or pqb.tl.rank_markers"
    return of_comparisons(data, steps.require(data, "consensus", run=run, same=["obs"]))


def of_comparisons(data: AnnData, step: steps.Step) -> Ranking:
    """What the `step` of `tl.consensus` stored, whether or not it still holds."""
    columns = {name: data.var[name] for name in COLUMNS if ("var", name) in step.writes}
    for name, labels in labels_of(list(data.obs_names)).items():
        if name in columns:
            columns[name] = pd.Index(labels).get_indexer(columns[name])
    group = str(data.obs["group"].iloc[0]) if "group" in data.obs else ""
    return Ranking(data, step, [group], {name: np.asarray(each)[:, None] for name, each in columns.items()})


def best_first(marker: Mask, value: Floats) -> Codes:
    """Markers first, and within that by falling `value`. Genes without a value come last."""
    return np.lexsort((-value, ~marker))


def for_scanpy(adata: AnnData, key: str) -> tuple[Codes, dict[str, Floats]]:
    """The order and the numbers of scanpy's ``rank_genes_groups``, each genes by groups."""
    ranking = read(adata, key)
    order = np.column_stack([ranking.order(group) for group in ranking.groups])
    columns, none = ranking.columns, np.full(order.shape, np.nan)
    return order, {
        "scores": columns[ranking.ranked_by],
        "logfoldchanges": columns.get("log2fc_rest", adata.varm[f"{key}_m_mean"]),
        "pvals": columns.get("pvalue", none),
        "pvals_adj": columns.get("qvalue", none),
    }
