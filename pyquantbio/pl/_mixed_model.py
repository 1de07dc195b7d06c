"""Mixed models: where the variance lies, and how the full model's chains mixed."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.ndimage import gaussian_filter1d

from pyquantbio import get
from pyquantbio._drawing import canvas
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio.errors import InputError

_VIOLIN_BINS = 60


def variance_shares(
    adata: AnnData, key: str | None = None, *, subset: str | None = None, ax: Axes | None = None
) -> Axes:
    """Each term's share of the variance.

    After `tl.reml`, a term has a violin and a box over the genes, as in variancePartition. After
    `tl.mixed_model`, a random term has one bar, for the genes that were not selected for an effect.

    Parameters
    ----------
    adata
        Samples, after `tl.reml` or `tl.mixed_model`.
    key
        That step's `key_added`. By default the latest result that has shares.
    subset
        One level of the test's ``by=`` column.
    ax
        The axes to draw on.
    """
    with_shares = [step for step in steps.history(adata) if step.name == "mixed_model" or _has_shares(step)]
    if key is None and not with_shares:
        raise InputError(
            "There are no shares of variance in this object. Run pqb.tl.reml or pqb.tl.mixed_model."
        )
    key = with_shares[-1].key if key is None else key
    if key in store.keys(adata):
        part = store.only_part(store.read(adata, key), subset)
        return _over_genes(
            get.variance_shares(adata, key, subset=subset).select_dtypes("number").dropna(), part.subset, ax
        )
    return _of_full_model(facts_of(adata, key, "mixed_model"), ax)


def _has_shares(step: steps.Step) -> bool:
    return step.contents is not None and "shares" in step.contents["parts"][0]["matrices"]


def _over_genes(shares: pd.DataFrame, subset: str | None, ax: Axes | None) -> Axes:
    """The terms by their median, and the residual last."""
    order = np.append(np.argsort(-shares.median().to_numpy()[:-1], kind="stable"), shares.shape[1] - 1)
    ax = canvas.axes(ax, (5.6, 1.3 + 0.55 * len(order)))
    for row, (_, share) in enumerate(shares.iloc[:, order].items()):
        counts, edges = np.histogram(share, _VIOLIN_BINS, (0, 1))
        width = 0.42 * np.sqrt(gaussian_filter1d(counts.astype(float), 1) / max(counts.max(), 1))
        colour = canvas.GREY if row == len(order) - 1 else canvas.SKY
        ax.fill_between((edges[1:] + edges[:-1]) / 2, row - width, row + width, color=colour, alpha=0.6, lw=0)
        low, median, high = share.quantile([0.25, 0.5, 0.75])
        ax.hlines(row, low, high, canvas.INK, lw=4)
        ax.plot(median, row, "o", color="white", mec=canvas.INK, ms=5)
        ax.text(
            1.02, row, f"median {median:.0%}", transform=ax.get_yaxis_transform(), va="center", size="small"
        )
    ax.set(xlim=(0, 1), ylim=(len(order) - 0.5, -0.5))
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.name_ticks(ax, "y", shares.columns[order])
    where = "" if subset is None else f" in {canvas.literal(subset, 18)}"
    canvas.describe(ax, f"Variance of {len(shares):,} genes{where}", "Share of a gene's variance", "Term")
    return ax


def _of_full_model(facts: Any, ax: Axes | None) -> Axes:
    shares = facts["shares"]["share"].sort_values()
    ax = canvas.axes(ax, (5.6, 1.4 + 0.32 * len(shares)))
    colours = [canvas.RED if term == f"gene:{facts['groupby']}" else canvas.BLUE for term in shares.index]
    bars = ax.barh(range(len(shares)), shares, color=colours)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, size="small")
    ax.set_xlim(0, 1.16 * shares.max())
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    canvas.name_ticks(ax, "y", shares.index)
    canvas.describe(ax, f"Variance over {facts['n_share_genes']:,} genes", "Share of the variance", "Term")
    return ax


def traces(adata: AnnData, key: str = "mixed_model", *, ax: Axes | None = None) -> Figure:
    """Each variance's draws, a colour for each chain. Chains that have converged lie on top of each other.

    Parameters
    ----------
    adata
        Samples, after `tl.mixed_model`.
    key
        That step's `key_added`.
    ax
        A subplot for the panels to replace.
    """
    facts = facts_of(adata, key, "mixed_model")
    table, draws = facts["variance"], np.asarray(facts["draws"])
    columns = min(len(table), 3)
    rows = -(-len(table) // columns)
    figure, grid = canvas.panels(ax, rows, columns, (0.6 + 3.2 * columns, 0.5 + 2.2 * rows))
    for index, (term, row) in enumerate(table.iterrows()):
        panel = grid.flat[index]
        handles = [
            panel.plot(chain, color=colour, lw=0.5, alpha=0.7, rasterized=True)[0]
            for chain, colour in zip(draws[:, :, index], cycle(canvas.PALETTE))
        ]
        label = f"Draw (R-hat {row['rhat']:.3f}, ESS {row['ess']:,.0f})"
        canvas.describe(panel, canvas.literal(term, 26), label, "" if index % columns else "Variance")
    for unused in grid.flat[len(table) :]:
        unused.remove()
    handles = handles[: len(canvas.PALETTE)]
    labels = [f"chain {number + 1}" for number in range(len(handles))]
    for line in canvas.legend(
        figure, handles, labels, loc="outside lower center", ncols=columns + 2
    ).get_lines():
        line.set_linewidth(2)
    return figure


def facts_of(adata: AnnData, key: str, name: str) -> Any:
    """What the step called `name` stored under `key`."""
    step = steps.require(adata, key, run=f"pqb.tl.{name}", same=["obs"])
    if step.name != name:
        raise InputError(f"{key!r} is a result of {step.name}. Give the key of a tl.{name} result.")
    return adata.uns[key]
