"""The markers: on the MA plot, as Z-scores, and by group."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio._data.gene_names import gene_names
from pyquantbio._drawing import canvas
from pyquantbio._methods import gene_points
from pyquantbio._methods.markers import comparisons, ranking
from pyquantbio._record import steps
from pyquantbio.errors import InputError, listing
from pyquantbio.pl._comparison import Comparison, percent

_Z_LIMIT = 3.0
_DOT = 120


def markers(cmp: AnnData, other: str | None = None, *, n_names: int = 8, ax: Axes | None = None) -> Axes:
    """Markers and depleted probes on one comparison's MA plot (Figure 3 of Huang et al. 2008).

    Parameters
    ----------
    cmp
        Comparisons, from `tl.markers`.
    other
        Which comparison. By default the first.
    n_names
        How many of the best markers to name.
    ax
        The axes to draw on.
    """
    canvas.check_count("n_names", n_names, 0, 20)
    shown = Comparison.of(cmp, other)
    found = ranking.read(cmp, "consensus")
    quantile = found.step.params["quantile"]
    points = comparisons.points(cmp)
    m, a = points.m[shown.row], points.a[shown.row]
    marker, depleted = found.columns["marker"][:, 0], found.columns["depleted"][:, 0]
    ax = shown.axes(ax, (6.4, 4.4))
    canvas.cloud(ax, shown.a, shown.m)
    entries = {
        f"markers ({marker.sum():,})": canvas.highlight(ax, a[marker], m[marker], canvas.RED),
        f"depleted ({depleted.sum():,})": canvas.highlight(ax, a[depleted], m[depleted], canvas.BLUE, "v"),
    }
    quantiles, along, heights = shown.curves()
    cut = np.isclose(quantiles, quantile) | np.isclose(quantiles, 1 - quantile)
    if cut.any() and found.ranked_by == "score":  # otherwise the lines chose nothing
        label = " and ".join(map(percent, quantiles[cut])) + " quantile" + "s" * int(cut.sum() > 1)
        entries[label] = ax.plot(along, heights[cut].T, color=canvas.INK, lw=1.1)[0]
    best = found.order(found.groups[0])
    best = best[(marker & np.isfinite(m))[best]][:n_names]
    canvas.name_points(ax, a[best], m[best], gene_names(cmp.var.iloc[best]))
    canvas.legend_below(ax, list(entries.values()), entries)
    return ax


def z_heatmap(
    data: AnnData,
    *,
    group: str | None = None,
    n_genes: int = 20,
    n_depleted: int = 5,
    key: str = "rank_markers",
    ax: Axes | None = None,
) -> Axes:
    """The Z-scores of the best probes, and of the most depleted, in every comparison.

    Comparisons show the continuous Z, in which good markers do not all tie. A probe that was not selected
    is named in grey italics.

    Parameters
    ----------
    data, group, key
        As in `get.markers`.
    n_genes
        How many probes, from the top of that table.
    n_depleted
        How many depleted probes at most, below those.
    ax
        The axes to draw on.
    """
    canvas.check_count("n_genes", n_genes, 1, 200)
    canvas.check_count("n_depleted", n_depleted, 0, 200)
    found = ranking.read(data, key)
    if group is None and len(found.groups) > 1:
        raise InputError(f"Say whose markers with group=. The groups are: {listing(found.groups)}.")
    group = found.groups[0] if group is None else str(group)
    order, table, others = found.order(group), found.of(group), found.others(group)
    low = order[n_genes:][table["depleted"].to_numpy()[order[n_genes:]]]
    rows = np.r_[order[:n_genes], low[::-1][:n_depleted][::-1]]
    table, z, label = table.iloc[rows], found.z(group)[rows], "Z-score"
    if found.step.name == "consensus":
        z, label = data.layers["z_continuous"][:, rows].T, "Z-score, continuous"
    ax = canvas.axes(ax, (max(5.0, 3 + 0.19 * len(others)), 2 + 0.16 * len(table)))
    canvas.heat(ax, z, max(_Z_LIMIT, canvas.robust_limit(z)), label)
    ax.hlines(np.arange(1, len(z)) - 0.5, -0.5, len(others) - 0.5, color="white", lw=0.6)
    ax.vlines(np.arange(1, len(others)) - 0.5, -0.5, len(z) - 0.5, color="white", lw=0.6)
    canvas.name_ticks(ax, "x", others, 18)
    canvas.name_ticks(ax, "y", gene_names(data.var.iloc[rows]))
    for name, selected in zip(ax.get_yticklabels(), table["marker"] | table["depleted"], strict=True):
        if not selected:
            name.set(color=canvas.SOFT, style="italic")
    canvas.describe(ax, canvas.literal(group, 24), "Compared with", "Probe")
    return ax


def marker_counts(adata: AnnData, *, key: str = "rank_markers", ax: Axes | None = None) -> Axes:
    """How many markers each group has.

    Parameters
    ----------
    adata
        Samples, after `tl.rank_markers`.
    key
        That step's `key_added`.
    ax
        The axes to draw on.
    """
    found = _of_every_group(adata, key)
    counts = pd.Series(found.columns["marker"].sum(axis=0), found.groups).sort_values()
    ax = canvas.axes(ax, (5.6, 1.4 + 0.17 * len(counts)))
    bars = ax.barh(range(len(counts)), counts, color=canvas.BLUE)
    ax.bar_label(bars, [f"{count:,}" for count in counts], padding=3, size="small")
    ax.set(xlim=(0, 1.12 * max(counts.max(), 5)), ylim=(-0.7, len(counts) - 0.3))
    canvas.name_ticks(ax, "y", counts.index)
    canvas.describe(ax, "Markers of each group", "Markers", canvas.literal(found.step.params["groupby"], 16))
    return ax


def top_markers(
    adata: AnnData, *, n_genes: int = 3, key: str = "rank_markers", ax: Axes | None = None
) -> Axes:
    """Each group's best markers in every group, as a dot plot.

    A dot's colour is the gene's level, from its lowest group to its highest. For cells, its area is the share
    that express the gene.

    Parameters
    ----------
    adata
        Samples or cells, after `tl.rank_markers`.
    n_genes
        How many markers of each group.
    key
        That step's `key_added`.
    ax
        The axes to draw on.
    """
    canvas.check_count("n_genes", n_genes, 1, 20)
    found = _of_every_group(adata, key)
    orders = [found.order(group) for group in found.groups]
    genes = np.concatenate(
        [order[found.columns["marker"][order, n]][:n_genes] for n, order in enumerate(orders)]
    )
    if not len(genes):
        raise InputError("No group has a marker, so there is nothing to draw. See pqb.get.markers for why.")
    points = gene_points.of_markers(found)
    levels = pd.DataFrame(points.read(genes))
    shares = np.ones(levels.shape) if points.shares is None else points.shares(genes)
    ax = canvas.axes(ax, (3 + 0.19 * max(len(genes), 12), 1.7 + 0.19 * max(len(levels), 6)))
    rows, columns = np.indices(levels.shape)
    relative = (levels - levels.min()) / (levels.max() - levels.min())
    dots = ax.scatter(
        columns, rows, _DOT * shares, relative, cmap="Blues", vmin=0, vmax=1, ec=canvas.GREY, lw=0.3
    )
    bar = ax.figure.colorbar(dots, ax=ax, shrink=0.6, aspect=14, pad=0.02, ticks=[0, 1])
    bar.set_ticklabels(["lowest", "highest"], size="small")
    bar.outline.set_visible(False)
    ax.set(xlim=(-0.7, len(genes) - 0.3), ylim=(len(levels) - 0.3, -0.7))
    canvas.name_ticks(ax, "x", gene_names(adata.var.iloc[genes]), 14)
    canvas.name_ticks(ax, "y", found.groups)
    canvas.describe(ax, "The best markers of each group", "Gene", canvas.literal(points.along, 16))
    return ax


def _of_every_group(adata: AnnData, key: str) -> ranking.Ranking:
    steps.require(adata, key, run="pqb.tl.rank_markers")
    if key == "consensus":
        raise InputError("Comparisons hold the markers of one group. Give samples after pqb.tl.rank_markers.")
    return ranking.read(adata, key)
