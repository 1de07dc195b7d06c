"""The simulation study of Zou, Yang and Zhu 2006."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyquantbio._data import layout
from pyquantbio._drawing import canvas
from pyquantbio.errors import InputError

_COLUMNS = ("design", "assumption", "method", "ratio", "power", "fdr")


def power_curves(table: pd.DataFrame, *, level: float = 0.05, ax: Axes | None = None) -> Figure:
    """Power and false discovery rate against the size of the effect, for each method.

    Parameters
    ----------
    table
        Columns ``design``, ``assumption``, ``method``, ``ratio``, ``power`` and ``fdr``. Rows that agree in
        the first four are averaged.
    level
        The nominal FDR, drawn as a line.
    ax
        A subplot for the panels to replace.

    Returns
    -------
    The figure: a column for each design, and for each assumption a row of power above a row of FDR.
    """
    table = pd.DataFrame({name: layout.column(table, name) for name in _COLUMNS}).dropna(subset=_COLUMNS[:4])
    if table.empty:
        raise InputError("The table has no rows to draw. Give one for each design, assumption and ratio.")
    designs, assumptions, methods = (list(table[name].unique()) for name in _COLUMNS[:3])
    size = (1.2 + 2.8 * len(designs), 0.6 + 3.0 * len(assumptions))
    heights = [2, 1] * len(assumptions)
    figure, grid = canvas.panels(ax, len(heights), len(designs), size, height_ratios=heights)
    looks = dict(zip(methods, zip(cycle(canvas.PALETTE), cycle("os^Dv")), strict=False))
    handles = {}
    for (design, assumption, method), rows in table.groupby(list(_COLUMNS[:3]), observed=True):
        means = rows.groupby("ratio")[["power", "fdr"]].mean()
        row, column = 2 * assumptions.index(assumption), designs.index(design)
        colour, shape = looks[method]
        for panel, name in zip(grid[row : row + 2, column], means, strict=True):
            (handles[method],) = panel.plot(means[name], color=colour, marker=shape, ms=3.5, lw=1.3)
    for row, assumption in enumerate(assumptions):
        for column, design in enumerate(designs):
            power, fdr = grid[2 * row : 2 * row + 2, column]
            title = f"{canvas.literal(design, 16)}, {canvas.literal(assumption, 18)}"
            canvas.describe(power, title, "", "" if column else "Power")
            power.sharex(fdr)
            power.set_ylim(0, 1.04)
            power.tick_params(labelbottom=False)
            nominal = fdr.axhline(level, color=canvas.INK, ls=":", lw=1)
            fdr.set(ylim=(0, 1.2 * max(level, table["fdr"].max())), ylabel="" if column else "FDR")
    for panel in grid[-1]:
        panel.set_xlabel("Variance ratio, effect to error")
    labels = [*map(canvas.literal, methods), f"nominal FDR, {level:g}"]
    entries = [*(handles[method] for method in methods), nominal]
    canvas.legend(figure, entries, labels, loc="outside lower center", ncols=min(2 * len(designs), 4))
    return figure
