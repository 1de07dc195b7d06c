"""From samples to comparisons."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._methods.markers import replicates
from pyquantbio._methods.markers.columns import BASELINES, COLUMNS, set_aside
from pyquantbio._methods.markers.groups import joint_name, read_groups
from pyquantbio._methods.markers.pairs import stacked
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._record import steps
from pyquantbio.errors import InputError


def compare(
    adata: AnnData,
    groupby: str = "target",
    *,
    group: Sequence[str] | str,
    others: Sequence[str] | str | None = None,
    random: Sequence[str] | str | None = None,
    layer: str | None = None,
    log_base: float | None = None,
) -> AnnData:
    """Compare one group with each of the others: M, the log2 ratio, and A, the mean log2 level.

    On two-colour data they are means over the slides that the two groups share, whichever dye each has,
    or else go through the common reference. Other data use the groups' mean logs, read in chunks. Counts
    are first scaled to 10,000 a cell or a million a sample.

    Parameters
    ----------
    adata
        Samples or single cells.
    groupby
        The column of `obs` that holds the groups.
    group
        The group of interest, or several to treat as one, such as the subtypes of T cells.
    others
        The groups to compare it with. By default all, but for a common reference.
    random
        The column of the donor, or of another unit that rows share. With it, or with replicate samples,
        each gene is tested for being higher than in every other group. Two-colour slides are not tested.
    layer
        Use this layer instead of `X`.
    log_base
        The base of the values. By default it is worked out from the object.

    Returns
    -------
    Comparisons, a row for each other group, with

    ``X``, ``layers["A"]``
        M (group minus other) and A, in log2.
    ``layers["floor"]``
        True where a probe is at the detection floor in both groups.
    ``obs["group"]``, ``obs["route"]``
        The group of interest, and ``direct``, ``reference`` or ``means``.
    ``varm["per_million"]``, ``varm["share"]``, ``varm["variance"]``
        For expression levels: genes by groups, with the group of interest first.
    ``varm["pvalue"]``
        Where there are replicates.
    """
    values.load_annotations(adata)
    labels = layout.labels(adata.obs, groupby)
    members = _named(labels, group)
    if not members:
        raise InputError("group names no group. Give the one to find markers of.")
    if others is not None:
        others = _named(labels, others)
        if not others or set(members) & set(others):
            own = next((name for name in members if name in others), members[0])
            raise InputError(f"others must name at least one group, and not {own!r} itself.")
    replicates.label_columns(adata.obs, groupby, random)
    groups, name = read_groups(adata, labels, layer, log_base, members), joint_name(members)
    names = groups.labels.categories
    if others is None:
        others = [other for other in names if other not in (name, groups.pairing.reference)]
    m, a, floor, route = stacked(groups.pairing, name, others)
    pvalues, model = replicates.pvalues(
        adata, groups, replicates.Asked(groupby, members, [name, *others], random)
    )
    profile = Profile(
        groups.expression, names.get_loc(name), names.get_indexer(others), groups.weakest, pvalues.get(name)
    )
    varm, sizes = profile.stored()
    comparisons = AnnData(
        m,
        obs=pd.DataFrame({"group": name, "route": route}, index=others),
        var=set_aside(adata.var, [*COLUMNS, *BASELINES]),
        varm=varm,
        layers={"A": a, "floor": floor},
    )
    params: dict[str, Any] = {"groupby": groupby, "group": name, "members": members, "others": others}
    params |= {"random": random, "model": model} | groups.facts | sizes
    steps.derive(comparisons, adata, "compare", params=params)
    return comparisons


def _named(labels: pd.Categorical, names: Any) -> list[str]:
    listed = names if pd.api.types.is_list_like(names) else [names]
    return list(dict.fromkeys(layout.level(labels, name) for name in listed))
