"""The ranked marker table."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._record import steps
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.stats.arrays import Floats, Mask

COLUMNS = ("marker", "depleted", "score", "n_passed", "m_min", "z_mean", "z_sd", "z_min", "z_max", "z_median")
_BASELINES = ("marker_fold_change", "marker_least_squares")


def markers(data: AnnData, *, group: str | None = None, key: str = "rank_markers") -> pd.DataFrame:
    """A row for each probe: markers first, and within that by falling `score`.

    Parameters
    ----------
    data
        Comparisons from `tl.markers`, or samples after `tl.rank_markers`.
    group
        Whose markers, after `tl.rank_markers`.
    key
        The ``key_added`` of `tl.rank_markers`.

    Returns
    -------
    A table indexed by `var_names`: the annotation, the columns of `tl.consensus`, and ``z_<other>`` for
    each comparison.
    """
    if steps.find(data, key):
        results, others, z = _of_ranking(data, key, group)
    else:
        steps.require(data, "consensus", run="pqb.tl.markers or pqb.tl.rank_markers", same=["obs"])
        if group is not None and str(group) not in set(data.obs["group"]):
            raise unknown("group", group, data.obs["group"].unique())
        results, others, z = data.var[list(COLUMNS)], list(data.obs_names), np.asarray(data.layers["z"]).T
    # A group called "mean" must not take the place of z_mean.
    names = [f"z_vs_{other}" if f"z_{other}" in COLUMNS else f"z_{other}" for other in others]
    annotation = data.var.drop(columns=[*COLUMNS, *_BASELINES], errors="ignore")
    parts = [annotation, results, pd.DataFrame(z, index=data.var_names, columns=names)]
    table = pd.concat([*parts, data.var.filter(_BASELINES)], axis=1)
    return table.iloc[best_first(results["marker"].to_numpy(), results["score"].to_numpy())]


def best_first(marker: Mask, score: Floats) -> NDArray[np.intp]:
    """The order of the table, in which probes without a score come last."""
    return np.lexsort((-score, ~marker))


def _of_ranking(adata: AnnData, key: str, group: str | None) -> tuple[pd.DataFrame, list[str], Floats]:
    step = steps.require(adata, key, run="pqb.tl.rank_markers", same=["obs"])
    if step.name != "rank_markers":
        raise InputError(f"{key!r} is a result of {step.name}. Use pqb.get.results for it.")
    groups = step.params["groups"]
    if group is None:
        raise InputError(f"Say whose markers with group=. The groups are: {listing(groups)}.")
    if str(group) == step.params["reference"]:
        raise InputError(
            f"{group!r} is on every slide, so rank_markers left it out as the common reference. Use "
            f"pqb.tl.markers(adata, group={group!r})."
        )
    if str(group) not in groups:
        raise unknown("group", group, groups)
    index = groups.index(str(group))
    results = pd.DataFrame({name: adata.varm[f"{key}_{name}"][:, index] for name in COLUMNS}, adata.var_names)
    z = np.append(adata.uns[key]["z_of_bin"], np.nan)[adata.varm[f"{key}_z_bin"][:, index]]
    return results, groups[:index] + groups[index + 1 :], z
