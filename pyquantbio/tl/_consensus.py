"""Markers: the probes that stand out in every comparison."""

from typing import Any

from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.columns import as_text
from pyquantbio._methods.markers.profile import Profile, compare_facts
from pyquantbio._methods.markers.rule import QuantileRule
from pyquantbio._methods.markers.selection import Selection
from pyquantbio._record import steps


def consensus(
    cmp: AnnData,
    *,
    rank_by: str | None = None,
    min_fold_change: float = 2,
    min_share: float = 0.1,
    quantile: float = 0.95,
    max_misses: int | None = None,
    min_intensity_quantile: float = 0.1,
    min_z_mean: float | None = None,
    max_z_sd: float | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Select markers, and probes that are depleted, across the comparisons.

    By the paper's rule, a probe passes a comparison when its M reaches the `quantile` line and its A is not
    too low. A marker misses at most `max_misses` comparisons, has M > 0 wherever it is observed, and is not
    a control. In sequencing data that rule misses the brightest markers, so there a marker is a gene that
    is `min_fold_change` times as high as in every other group, by more than chance.

    Parameters
    ----------
    cmp
        Comparisons, after `zscores`.
    rank_by
        ``specificity`` selects by fold change, and is the default for sequencing data. ``score`` selects and
        orders as the paper does, and is the default for the rest.
    min_fold_change, min_share
        With ``specificity``: a marker's least fold change over the closest group, and the least share of
        its group's single cells that express it.
    quantile
        One of the fitted quantiles above 0.5. Depleted probes use one minus it, where that was fitted.
    max_misses
        A missing value is a miss too. By default ``(comparisons - 1) // 10``.
    min_intensity_quantile
        A must be above this quantile of its comparison. Zero turns the filter off. Log ratios have no filter.
    min_z_mean, max_z_sd
        Select by the mean Z-score, and optionally its SD, instead of by the `quantile` line.
    copy
        Return a changed copy instead of changing `cmp`.

    Returns
    -------
    ``None``, or the copy. Writes to ``var``

    ``marker``, ``depleted``
        The selection in each tail.
    ``failed``
        The first rule that a probe failed, if it is no marker.
    ``closest``, ``log2fc_closest``
        The highest other group, or for a depleted probe the lowest, and the log2 fold change over it.
    ``specificity``, ``log2fc_rest``, ``marker_quantile``, ``depleted_quantile``
        With ``specificity``: that value, the log2 fold change over the mean of the other groups, and the
        paper's selection.
    ``share_in``, ``share_out``
        For single cells: the share that express the gene, in the group and in the others.
    ``pvalue``, ``qvalue``
        With replicates: for being higher than in every other group.
    ``score``
        The mean continuous Z-score. It ranks probes, and is not a test statistic.
    ``n_passed``, ``m_min``
        The number of comparisons passed, and the smallest M.
    ``z_mean``, ``z_sd``, ``z_min``, ``z_max``, ``z_median``
        Summaries of the Z-scores.
    """
    points = comparisons.points(cmp)
    lines, profile, controls = comparisons.lines(cmp), Profile.of(cmp), layout.controls(cmp)
    paper = QuantileRule(quantile, max_misses, min_intensity_quantile, min_z_mean, max_z_sd)
    selection = Selection(rank_by, min_fold_change, min_share, paper)
    selection = selection.settled(compare_facts(cmp), profile.expression, lines.quantiles, cmp.n_obs)
    grounds = selection.paper.grounds(points, lines, comparisons.scores(cmp, lines.quantiles))
    columns = as_text(selection.columns(grounds, profile, controls), list(cmp.obs_names))
    cmp = steps.to_change(cmp, copy)
    writes: dict[steps.Slot, Any] = {("var", name): column for name, column in columns.items()}
    params = selection.params(compare_facts(cmp), profile.expression)
    steps.commit(cmp, "consensus", params=params, reads=[("layers", "z")], writes=writes)
    return cmp if copy else None
