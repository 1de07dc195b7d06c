"""The full mixed model: where the variance lies, and how the chains mixed."""

from itertools import cycle
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pyquantbio._drawing import canvas
from pyquantbio._record import steps
from pyquantbio.errors import InputError


def variance_shares(adata: AnnData, key: str = "mixed_model", *, ax: Axes | None = None) -> Axes:
    """Each random term's share of the variance, over genes that were not selected for an effect.

    Parameters
    ----------
    adata
        Samples, after `tl.mixed_model`.
    key
        That step's `key_added`.
    ax
        The axes to draw on.
    """
    facts = facts_of(adata, key, "mixed_model")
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
