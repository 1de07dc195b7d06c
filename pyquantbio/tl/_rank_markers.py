"""The marker method for every group in turn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import layout, values
from pyquantbio._methods.markers import every_group, replicates
from pyquantbio._methods.markers.every_pair import score_pairs
from pyquantbio._methods.markers.fitting import Curves
from pyquantbio._methods.markers.groups import read_groups
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._methods.markers.rule import QuantileRule
from pyquantbio._methods.markers.selection import Selection
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats.zscores import QUANTILES, z_of_bin

# The stored Z-scores take a byte for each gene and ordered pair of groups.
MOST_PAIRS_TIMES_GENES = 4_000_000_000


def rank_markers(
    adata: AnnData,
    groupby: str,
    *,
    random: Sequence[str] | str | None = None,
    quantiles: Sequence[float] = QUANTILES,
    spline_df: int | None = None,
    rank_by: str | None = None,
    min_fold_change: float = 2,
    min_share: float = 0.1,
    quantile: float = 0.95,
    max_misses: int | None = None,
    min_intensity_quantile: float = 0.1,
    min_z_mean: float | None = None,
    max_z_sd: float | None = None,
    layer: str | None = None,
    log_base: float | None = None,
    key_added: str = "rank_markers",
    n_jobs: int | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Find the markers of every group, as `markers` would, fitting each pair of groups once.

    A common reference is left out, and no standard errors are computed.

    Parameters
    ----------
    adata
        Normalised samples, counts or single cells, with a whole array or transcriptome.
    groupby, random, layer, log_base
        As in `pp.compare`.
    quantiles, spline_df, n_jobs
        As in `quantile_regression`.
    rank_by, min_fold_change, min_share, quantile, max_misses, min_intensity_quantile, min_z_mean, max_z_sd
        As in `consensus`.
    key_added
        The name of the result, and the start of its slots' names.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``None``, or the copy. Use `get.markers` or `to_scanpy`. Writes

    ``varm["rank_markers_marker"]``, ``varm["rank_markers_score"]``, ...
        Genes by groups, for each column of `consensus` and for ``m_mean``, the mean M. ``failed`` and
        ``closest`` are held as numbers, which `get.markers` turns into text.
    ``varm["rank_markers_level"]``
        Each group's log2 level, but for slides. For sequencing data it is log2(1 + the mean per million).
    ``varm["rank_markers_z_bin"]``
        Genes by groups by other groups: the index of each Z-score, or -1 where there is none.
    ``uns["rank_markers"]``
        ``groupby``, ``groups``, and ``z_of_bin``, the Z-score of each index. Then, as groups by other groups,
        the ``coefficients`` and ``n_crossing`` of `quantile_regression`.
    """
    key = steps.check_key(key_added)
    steps.check_can_hold_results(adata, copy)
    values.load_annotations(adata)
    labels = layout.labels(adata.obs, groupby)
    if len(labels.categories) ** 2 * adata.n_vars > MOST_PAIRS_TIMES_GENES:
        raise InputError(
            f"{groupby!r} has {len(labels.categories):,} groups, and groups squared times genes is limited "
            f"to {MOST_PAIRS_TIMES_GENES:,}. Use coarser groups, or pqb.tl.markers for one of them."
        )
    label_columns = replicates.label_columns(adata.obs, groupby, random)
    groups = read_groups(adata, labels, layer, log_base)
    source, facts = groups.pairing, groups.facts
    names = [name for name in labels.categories if name != source.reference]
    curves = Curves.checked(quantiles, spline_df, facts["flat"])
    paper = QuantileRule(quantile, max_misses, min_intensity_quantile, min_z_mean, max_z_sd)
    selection = Selection(rank_by, min_fold_change, min_share, paper)
    selection = selection.settled(facts, groups.expression, curves.quantiles, len(names) - 1)

    pvalues, facts["model"] = replicates.pvalues(adata, groups, replicates.Asked(groupby, [], names, random))
    rows = labels.categories.get_indexer(names)
    profiles = {
        name: Profile(groups.expression, row, rows[rows != row], pvalue=pvalues.get(name))
        for row, name in zip(rows, names, strict=True)
    }
    scored = score_pairs(source, names, curves, selection.paper, adata.n_vars, n_jobs)
    columns = every_group.select(source, profiles, scored, selection, layout.controls(adata), n_jobs)
    columns["z_bin"] = scored.bins.transpose(2, 0, 1)

    about = {"groupby": groupby, "groups": np.array(names, object), "z_of_bin": z_of_bin(curves.quantiles)}
    about |= {"coefficients": scored.coefficients, "n_crossing": scored.n_crossing}
    if not groups.data.two_colour:
        columns["level"] = groups.levels.T.astype(np.float32)
    writes: dict[steps.Slot, Any] = {("varm", f"{key}_{name}"): column for name, column in columns.items()}
    params: dict[str, Any] = {
        "groupby": groupby,
        "groups": names,
        "random": random,
        "quantiles": curves.quantiles,
    }
    params |= {"spline_df": spline_df} | selection.params(facts, groups.expression) | facts
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "rank_markers",
        key=key,
        params=params,
        reads=[steps.matrix_slot(groups.data.layer)],
        labels=label_columns,
        writes=writes | {("uns", key): about},
        versions=bridge.versions("quantreg", *["limma"] * bool(facts["model"])),
    )
    return adata if copy else None
