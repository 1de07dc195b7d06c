"""The ranked marker table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._methods.markers.columns import BASELINES, set_aside
from pyquantbio._methods.markers.ranking import Ranking, read
from pyquantbio._results.tables import annotation


def markers(data: AnnData, *, group: str | None = None, key: str = "rank_markers") -> pd.DataFrame:
    """A row for each probe, best first.

    Sequencing data are in order of falling ``specificity``. Other data, and any with ``rank_by="score"``,
    have the markers first, and within that are in order of falling ``score``.

    Parameters
    ----------
    data
        Comparisons from `tl.markers`, or samples after `tl.rank_markers`.
    group
        Whose markers, after `tl.rank_markers`. By default every group's, one below the other.
    key
        The ``key_added`` of `tl.rank_markers`.

    Returns
    -------
    A table indexed by `var_names`: the annotation, the columns of `tl.consensus`, and ``z_<other>`` for
    each comparison. The table of every group starts with ``group``, and has no ``z_<other>``. A column of
    the annotation that has a result's name gets the suffix ``_annotation``.
    """
    ranking = read(data, key)
    if group is None and ranking.step.name == "rank_markers":
        return pd.concat([_of_every_group(ranking, name) for name in ranking.groups])
    group = ranking.groups[0 if group is None else ranking.index(group)]
    results = ranking.of(group)
    # A group called "mean" must not take the place of z_mean.
    names = [f"z_vs_{other}" if f"z_{other}" in results else f"z_{other}" for other in ranking.others(group)]
    parts = [results, pd.DataFrame(ranking.z(group), index=data.var_names, columns=names)]
    if ranking.step.name == "consensus":
        parts.append(data.var.filter(BASELINES))
    return _annotated(ranking, *parts).iloc[ranking.order(group)]


def _of_every_group(ranking: Ranking, group: str) -> pd.DataFrame:
    results = ranking.of(group)
    results["group"] = pd.Categorical.from_codes(np.full(len(results), ranking.index(group)), ranking.groups)
    table = _annotated(ranking, results)
    table.insert(0, "group", table.pop("group"))
    return table.iloc[ranking.order(group)]


def _annotated(ranking: Ranking, *results: pd.DataFrame) -> pd.DataFrame:
    taken = [name for part in results for name in part]
    return pd.concat([set_aside(annotation(ranking.data), taken), *results], axis=1)
