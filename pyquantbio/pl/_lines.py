"""The quantile lines: Figure 2 of Huang et al. 2008, and their slopes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy import special

from pyquantbio import get
from pyquantbio._drawing import canvas
from pyquantbio._methods.markers import comparisons
from pyquantbio._record import steps
from pyquantbio.errors import InputError, listing
from pyquantbio.pl._comparison import Comparison, percent, quantile_colour, quantile_legend
from pyquantbio.stats.least_squares import prediction_interval


def binned_percentiles(
    cmp: AnnData, other: str | None = None, *, regions: int = 10, ax: Axes | None = None
) -> Axes:
    """The percentiles of M in regions of A, with no model (the paper's Figure 2a).

    Parameters
    ----------
    cmp
        Comparisons.
    other
        Which comparison. By default the first.
    regions
        How many regions of A.
    ax
        The axes to draw on.
    """
    shown = Comparison.of(cmp, other)
    table = get.binned_percentiles(cmp[[shown.row]], regions=regions)
    return _percentiles(shown.axes(ax), table, ":")


def quantile_fan(cmp: AnnData, other: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Every probe, under the fitted quantile lines (Figure 2b).

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression`.
    other
        Which comparison. By default the first.
    ax
        The axes to draw on.
    """
    shown = Comparison.of(cmp, other)
    quantiles, along, heights = shown.curves()
    ax = shown.axes(ax)
    canvas.cloud(ax, shown.a, shown.m)
    handles: list[Artist] = [
        ax.plot(along, height, color=quantile_colour(quantile), lw=1.4)[0]
        for quantile, height in zip(quantiles, heights, strict=True)
    ]
    quantile_legend(ax, handles, quantiles)
    return ax


def goodness_of_fit(
    cmp: AnnData, other: str | None = None, *, regions: int = 10, ax: Axes | None = None
) -> Axes:
    """The binned percentiles as points, on the fitted lines (Figure 2c).

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression`.
    other
        Which comparison. By default the first.
    regions
        How many regions of A.
    ax
        The axes to draw on.
    """
    shown = Comparison.of(cmp, other)
    table = get.goodness_of_fit(cmp[[shown.row]], regions=regions)
    ax = shown.axes(ax)
    quantiles, along, heights = shown.curves(table["a_mean"].to_numpy())
    for quantile, height in zip(quantiles, heights, strict=True):
        ax.plot(along, height, color=quantile_colour(quantile), lw=1.2)
    ax.set_ylabel("M: observed (points), fitted (lines)")
    return _percentiles(ax, table, "none")


def least_squares(
    cmp: AnnData, other: str | None = None, *, quantile: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Two quantile lines against the least-squares interval that should match them (Figure 2d).

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression`.
    other
        Which comparison. By default the first.
    quantile
        The upper line. It and one minus it must have been fitted.
    ax
        The axes to draw on.
    """
    shown = Comparison.of(cmp, other)
    quantiles, along, heights = shown.curves()
    pair = np.isclose(quantiles, quantile) | np.isclose(quantiles, 1 - quantile)
    if pair.sum() != 2:
        raise InputError(
            f"quantile={quantile} needs the lines at {quantile:g} and {1 - quantile:g}. "
            f"The fitted ones are: {listing(quantiles)}."
        )
    low, high = quantiles[pair]
    ax = shown.axes(ax)
    canvas.cloud(ax, shown.a, shown.m)
    limits = np.transpose(prediction_interval(shown.m, shown.a, along, high - low))
    handles = [
        ax.plot(along, heights[pair].T, color=canvas.RED, lw=1.6)[0],
        ax.plot(along, limits, color=canvas.BLUE, lw=1.6, ls="--")[0],
    ]
    labels = [
        f"{percent(low)} and {percent(high)} quantiles",
        f"least squares, {percent(high - low)} interval",
    ]
    canvas.legend_below(ax, handles, labels)
    return ax


def slopes(cmp: AnnData, other: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each line's slope against its quantile, with the 95% band from the nid standard errors.

    Least squares assumes that this curve is flat. The band has a gap wherever an error is missing.

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression` with straight lines.
    other
        Which comparison. By default the first.
    ax
        The axes to draw on.
    """
    shown = Comparison.of(cmp, other)
    if comparisons.lines(cmp).coefficients.shape[2] != 2:
        raise InputError("A spline has no single slope. Fit without spline_df, or use pqb.pl.quantile_fan.")
    steps.require(cmp, "quantile_regression", run="pqb.tl.quantile_regression", same=["var"])
    table = get.quantile_lines(cmp)
    table = table[(table["other"] == shown.other) & (table["term"] == "slope")]
    quantile, slope = table["quantile"], table["estimate"]
    reach = special.stdtrit(len(shown.m) - 2, 0.975) * table["se"]
    ax = canvas.axes(ax)
    entries: dict[str, Artist] = {"slope": ax.plot(quantile, slope, "o-", color=canvas.BLUE, ms=4)[0]}
    if reach.notna().any():
        band = ax.fill_between(quantile, slope - reach, slope + reach, color=canvas.SKY, alpha=0.35, lw=0)
        entries["95% band (nid)"] = band
    entries["least squares"] = ax.axhline(np.polyfit(shown.a, shown.m, 1)[0], color=canvas.INK, ls="--", lw=1)
    canvas.describe(ax, shown.title, "Quantile", "Slope of M on A")
    canvas.legend_below(ax, list(entries.values()), entries)
    return ax


def _percentiles(ax: Axes, table: pd.DataFrame, line: str) -> Axes:
    handles: list[Artist] = [
        ax.plot(rows["a_mean"], rows["observed"], marker="o", ls=line, ms=4, color=quantile_colour(quantile))[
            0
        ]
        for quantile, rows in table.groupby("quantile")
    ]
    quantile_legend(ax, handles, np.unique(table["quantile"]))
    return ax
