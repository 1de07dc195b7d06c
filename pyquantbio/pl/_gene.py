"""One gene's evidence, in any result."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio import get
from pyquantbio._data.gene_names import gene_names, gene_position
from pyquantbio._drawing import canvas
from pyquantbio._methods import gene_points
from pyquantbio._methods.gene_points import GenePoints
from pyquantbio._methods.latest import latest_result
from pyquantbio._methods.markers import ranking
from pyquantbio._methods.observed import observed_in
from pyquantbio._results import store, tables
from pyquantbio.stats.arrays import Floats


def gene(
    cmp: AnnData, name: str, *, key: str | None = None, subset: str | None = None, ax: Axes | None = None
) -> Axes:
    """One gene's values, as the report shows them.

    After a test, these are its samples by group, with each donor's joined. After `tl.rank_markers`, they are
    its level in every group. In comparisons, they are its level in both groups of each, with the fold change
    and Z (Table 3 of Huang et al. 2008), which `get.gene` gives as a table.

    Parameters
    ----------
    cmp
        Any result: comparisons, or samples or cells after a test or `tl.rank_markers`.
    name
        As in `get.gene`.
    key
        The result's `key_added`. By default the latest.
    subset
        One level of the test's ``by=`` column.
    ax
        The axes to draw on.
    """
    step = latest_result(cmp, key)
    column = np.array([gene_position(tables.annotation(cmp), str(name))])
    title = canvas.literal(gene_names(cmp.var.iloc[column])[0])
    if store.is_test(step) or subset is not None:
        observed = observed_in(cmp, step.key, subset)
        shown = gene_points.of_samples(observed)
        title += "" if observed.subset is None else f" in {canvas.literal(observed.subset, 20)}"
        ax = _samples(shown, shown.read(column)[:, 0], ax)
    elif (shown := gene_points.of_markers(ranking.read(cmp, step.key))).kind == "comparisons":
        notes = [_fold_and_z(facts) for _, facts in get.gene(cmp, name).iterrows()]
        ax = _comparisons(shown, shown.read(column)[:, 0], notes, ax)
    else:
        ax = _levels(shown, shown.read(column)[:, 0], shown.shares and shown.shares(column)[:, 0], ax)
    along, unit = canvas.literal(shown.along, 24), canvas.literal(shown.unit, 36)
    canvas.describe(ax, title, *((along, unit) if shown.kind == "samples" else (unit, along)))
    return ax


def _samples(shown: GenePoints, logs: Floats, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, (max(4.2, 1.5 + 0.25 * len(shown.groups)), 4))
    for line in shown.lines:
        known = line[np.isfinite(logs[line])]
        ax.plot(shown.places[known], logs[known], color=canvas.GREY, lw=0.8)
    handles = [
        canvas.highlight(ax, shown.places[of], logs[of], canvas.LEVELS[colour % len(canvas.LEVELS)])
        for colour in np.unique(shown.colours)
        for of in [shown.colours == colour]
    ]
    if shown.groups:
        means = pd.Series(logs).groupby(shown.places.round()).mean()
        ax.hlines(means, means.index - 0.3, means.index + 0.3, canvas.INK, lw=1.6)
        canvas.name_ticks(ax, "x", shown.groups)
        ax.set_xlim(-0.6, len(shown.groups) - 0.4)
    if shown.legend:
        canvas.legend_below(ax, handles, [canvas.literal(name, 16) for name in shown.legend])
    return ax


def _comparisons(shown: GenePoints, logs: Floats, notes: list[str], ax: Axes | None) -> Axes:
    (theirs, mine), rows = logs.reshape(2, -1), np.arange(len(notes))
    ax = _named_rows(ax, shown.groups, notes)
    ax.hlines(rows, theirs, mine, color=canvas.GREY, lw=1.2)
    handles = [
        canvas.highlight(ax, mine, rows, canvas.RED),
        canvas.highlight(ax, theirs, rows, canvas.BLUE, "s"),
    ]
    canvas.legend_below(ax, handles, [canvas.literal(shown.legend[1], 20), "the other group"])
    return ax


def _levels(shown: GenePoints, levels: Floats, shares: Floats | None, ax: Axes | None) -> Axes:
    order = np.argsort(-levels, kind="stable")
    notes = [] if shares is None else [f"{share:.0%} of cells" for share in shares[order]]
    ax = _named_rows(ax, [shown.groups[group] for group in order], notes)
    ax.grid(axis="y", color=canvas.RULE, lw=0.6)
    canvas.highlight(ax, levels[order], np.arange(len(order)), canvas.BLUE)
    return ax


def _named_rows(ax: Axes | None, names: list[str], notes: list[str]) -> Axes:
    ax = canvas.axes(ax, (5.6, 1.8 + 0.2 * len(names)))
    canvas.name_ticks(ax, "y", names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    for row, note in enumerate(notes):
        ax.text(1.02, row, note, transform=ax.get_yaxis_transform(), va="center", size="small")
    return ax


def _fold_and_z(facts: pd.Series) -> str:
    if pd.isna(facts["M"]):
        return "missing"
    fold = facts["fold_change"]
    size = f"{fold:,.0f}" if fold >= 100 else f"{fold:.3g}"
    return f"{size}-fold" + (f", Z {facts['z']:.2f}" if pd.notna(facts.get("z")) else "")
