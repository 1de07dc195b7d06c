"""From samples to comparisons."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._methods.markers.pairs import pairing, stacked
from pyquantbio._methods.markers.ranking import BASELINES, COLUMNS, set_aside
from pyquantbio._record import steps
from pyquantbio.errors import InputError


def compare(
    adata: AnnData,
    groupby: str = "target",
    *,
    group: str,
    others: Sequence[str] | str | None = None,
    layer: str | None = None,
    log_base: float | None = None,
) -> AnnData:
    """Compare one group with each of the others: M, the log2 ratio, and A, the mean log2 level.

    On two-colour data they are means over the slides that the two groups share, whichever dye each has,
    or else go through the common reference. Other data use group means, read in chunks.

    Parameters
    ----------
    adata
        Samples.
    groupby
        The column of `obs` that holds the groups.
    group
        The group of interest.
    others
        The groups to compare it with. By default all, but for a common reference.
    layer
        Use this layer instead of `X`.
    log_base
        The base of the values. By default 2, or scanpy's where ``uns["log1p"]`` says so.

    Returns
    -------
    Comparisons, a row for each other group, with

    ``X``, ``layers["A"]``
        M (group minus other) and A, in log2.
    ``layers["floor"]``
        True where a probe is at the detection floor in both groups.
    ``obs["group"]``, ``obs["route"]``
        The group of interest, and ``direct``, ``reference`` or ``means``.
    """
    groups = layout.labels(adata.obs, groupby)
    group = layout.level(groups, group)
    if others is not None:
        named = [others] if isinstance(others, str) else others
        others = list(dict.fromkeys(layout.level(groups, name) for name in named))
        if not others or group in others:
            raise InputError(f"others must name at least one group, and not {group!r} itself.")
    factor = values.log2_factor(adata, log_base)
    source = pairing(adata, groups, layer, factor)
    if others is None:
        others = [name for name in groups.categories if name not in (group, source.reference)]
    m, a, floor, route = stacked(source, group, others)
    comparisons = AnnData(
        m,
        obs=pd.DataFrame({"group": group, "route": route}, index=others),
        var=set_aside(adata.var, [*COLUMNS, *BASELINES]),
        layers={"A": a, "floor": floor},
    )
    params = {
        "groupby": groupby,
        "group": group,
        "others": others,
        "reference": source.reference,
        "layer": layer,
        "log_base": 2**factor,
    }
    steps.derive(comparisons, adata, "compare", params=params)
    return comparisons
