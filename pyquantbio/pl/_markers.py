"""The markers: on the MA plot, as Z-scores, one at a time, and counted by group."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio import get
from pyquantbio._data.gene_names import gene_names
from pyquantbio._drawing import canvas
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.ranking import best_first
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.get._gene import probe_column
from pyquantbio.pl._comparison import Comparison, group_of, percent

_Z_LIMIT = 3.0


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
    quantile = steps.require(cmp, "consensus", run="pqb.tl.markers", same=["obs"]).params["quantile"]
    points = comparisons.points(cmp)
    m, a = points.m[shown.row], points.a[shown.row]
    marker, depleted = cmp.var["marker"].to_numpy(), cmp.var["depleted"].to_numpy()
    ax = shown.axes(ax, (6.4, 4.4))
    canvas.cloud(ax, shown.a, shown.m)
    entries = {
        f"markers ({marker.sum():,})": canvas.highlight(ax, a[marker], m[marker], canvas.RED),
        f"depleted ({depleted.sum():,})": canvas.highlight(ax, a[depleted], m[depleted], canvas.BLUE, "v"),
    }
    quantiles, along, heights = shown.curves()
    if (cut := np.isclose(quantiles, quantile) | np.isclose(quantiles, 1 - quantile)).any():
        label = " and ".join(map(percent, quantiles[cut])) + " quantile" + "s" * int(cut.sum() > 1)
        entries[label] = ax.plot(along, heights[cut].T, color=canvas.INK, lw=1.1)[0]
    best = best_first(marker, cmp.var["score"].to_numpy())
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
    table = get.markers(data, group=group, key=key)
    low = n_genes + np.flatnonzero(table["depleted"].iloc[n_genes:])[::-1][:n_depleted][::-1]
    rows = np.r_[: min(n_genes, len(table)), low]
    table = table.iloc[rows]
    if ranking := steps.find(data, key):
        others = [name for name in ranking.params["groups"] if name != str(group)]
        first = list(table.columns).index("z_median") + 1
        z, label = table.iloc[:, first : first + len(others)].to_numpy(float), "Z-score"
    else:
        others, group = list(data.obs_names), group_of(data)
        order = best_first(data.var["marker"].to_numpy(), data.var["score"].to_numpy())
        z, label = data.layers["z_continuous"][:, order[rows]].T, "Z-score, continuous"
    ax = canvas.axes(ax, (max(5.0, 3 + 0.19 * len(others)), 2 + 0.16 * len(table)))
    canvas.heat(ax, z, max(_Z_LIMIT, canvas.robust_limit(z)), label)
    ax.hlines(np.arange(1, len(z)) - 0.5, -0.5, len(others) - 0.5, color="white", lw=0.6)
    ax.vlines(np.arange(1, len(others)) - 0.5, -0.5, len(z) - 0.5, color="white", lw=0.6)
    canvas.name_ticks(ax, "x", others, 18)
    canvas.name_ticks(ax, "y", gene_names(table))
    for name, selected in zip(ax.get_yticklabels(), table["marker"] | table["depleted"], strict=True):
        if not selected:
            name.set(color="#66717d", style="italic")
    canvas.describe(ax, canvas.literal(group, 24), "Compared with", "Probe")
    return ax


def gene(cmp: AnnData, name: str, *, ax: Axes | None = None) -> Axes:
    """One probe's level in both groups of every comparison, with the fold change and Z (Table 3).

    `get.gene` gives the same as a table.

    Parameters
    ----------
    cmp
        Comparisons.
    name
        As in `get.gene`.
    ax
        The axes to draw on.
    """
    table = get.gene(cmp, name)
    mine, theirs, rows = table["A"] + table["M"] / 2, table["A"] - table["M"] / 2, np.arange(len(table))
    ax = canvas.axes(ax, (5.6, 1.8 + 0.2 * len(table)))
    ax.hlines(rows, theirs, mine, color=canvas.GREY, lw=1.2)
    handles = [
        canvas.highlight(ax, mine, rows, canvas.RED),
        canvas.highlight(ax, theirs, rows, canvas.BLUE, "s"),
    ]
    canvas.name_ticks(ax, "y", table.index)
    ax.set_ylim(len(table) - 0.5, -0.5)
    for row, (_, facts) in enumerate(table.iterrows()):
        ax.text(1.02, row, _fold_and_z(facts), transform=ax.get_yaxis_transform(), va="center", size="small")
    (title,) = gene_names(cmp.var.iloc[[probe_column(cmp, str(name))]])
    canvas.describe(ax, canvas.literal(title), "log2 intensity", "Compared with")
    canvas.legend_below(ax, handles, [canvas.literal(group_of(cmp), 20), "the other group"])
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
    step = steps.require(adata, key, run="pqb.tl.rank_markers", same=["obs"])
    if step.name != "rank_markers":
        raise InputError(f"{key!r} is a result of {step.name}. Give the key of a tl.rank_markers result.")
    counts = pd.Series(adata.varm[f"{key}_marker"].sum(axis=0), step.params["groups"]).sort_values()
    ax = canvas.axes(ax, (5.6, 1.4 + 0.17 * len(counts)))
    bars = ax.barh(range(len(counts)), counts, color=canvas.BLUE)
    ax.bar_label(bars, [f"{count:,}" for count in counts], padding=3, size="small")
    ax.set(xlim=(0, 1.12 * max(counts.max(), 5)), ylim=(-0.7, len(counts) - 0.3))
    canvas.name_ticks(ax, "y", counts.index)
    canvas.describe(ax, "Markers of each group", "Markers", canvas.literal(step.params["groupby"], 16))
    return ax


def _fold_and_z(facts: pd.Series) -> str:
    if pd.isna(facts["M"]):
        return "missing"
    fold = facts["fold_change"]
    size = f"{fold:,.0f}" if fold >= 100 else f"{fold:.3g}"
    return f"{size}-fold" + (f", Z {facts['z']:.2f}" if pd.notna(facts.get("z")) else "")
