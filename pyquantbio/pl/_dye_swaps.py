"""Whether slides agree with their dye swaps."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio._data import quality
from pyquantbio._drawing import canvas
from pyquantbio.errors import InputError
from pyquantbio.pl._slides import ratios
from pyquantbio.stats.slide_doubts import doubts

_MOST_SLIDES = 60


def dye_swap(
    adata: AnnData, slide: str | None = None, *, groupby: str | None = None, ax: Axes | None = None
) -> Axes:
    """One slide's log ratios against its dye swap's, both facing as the sheet says. The cloud should rise.

    Parameters
    ----------
    adata
        Two-colour samples.
    slide
        By default the first that has a partner. That is a slide with the same two groups, with the dyes
        swapped if there is one.
    groupby
        The column of `obs` that says what each channel holds. By default ``target``, or a result's `groupby`.
    ax
        The axes to draw on.
    """
    found = quality.swaps(adata, groupby)
    slides, links, forward = found.slides, found.agreement.replicate, found.agreement.forward
    first = int(links.any(axis=1).argmax()) if slide is None else quality.position(slides.names, slide)
    if not links[first].any():
        raise InputError(
            f"No other slide has the two groups of {slides.names[first]!r}. Use pqb.pl.slide_agreement."
        )
    second = int((links[first] * (1 + (forward != forward[first]))).argmax())
    x, y = (ratios(adata, slides.names[index])[1] for index in (first, second))
    y *= 1 if forward[first] == forward[second] else -1
    ax = canvas.axes(ax)
    canvas.cloud(ax, x, y, canvas.BLUE)
    diagonal = ax.axline((0, 0), slope=1, color=canvas.INK, ls="--", lw=1)
    top, bottom = (canvas.literal(found.groups[rows[first]], 18) for rows in (slides.red, slides.green))
    labels = (f"M on {canvas.literal(slides.names[index], 24)}" for index in (first, second))
    canvas.describe(ax, f"{top} against {bottom}", *labels)
    canvas.legend_below(ax, [diagonal], ["perfect agreement"])
    return ax


def slide_agreement(adata: AnnData, *, groupby: str | None = None, ax: Axes | None = None) -> Axes:
    """Each slide's mean correlation with the slides that share its groups. Suspects are named in red.

    These are the correlations of `report.checks`. Of more than 60 slides, those that agree least are shown.

    Parameters
    ----------
    adata
        Two-colour samples.
    groupby
        The column of `obs` that says what each channel holds. By default ``target``, or a result's `groupby`.
    ax
        The axes to draw on.
    """
    swaps = quality.swaps(adata, groupby)
    found = swaps.agreement
    both, one = found.mean(found.replicate), found.mean(found.related)
    if np.isnan(worst := np.fmin(both, one)).all():
        raise InputError("No two slides share a group, so there is nothing to compare. Check groupby=.")
    shown = np.sort(np.argsort(worst)[:_MOST_SLIDES])
    ax = canvas.axes(ax, (5.6, 1.8 + 0.16 * len(shown)))
    ax.axvspan(-1.05, 0, color=canvas.RED, alpha=0.07, lw=0)
    ax.axvline(0, color=canvas.INK, lw=0.7)
    ax.grid(axis="y", color="#e4e8ec", lw=0.6)
    kinds = (("same two groups", both, canvas.BLUE, "o"), ("one group in common", one, canvas.ORANGE, "D"))
    entries = {
        label: canvas.highlight(ax, means[shown], range(len(shown)), colour, shape)
        for label, means, colour, shape in kinds
        if np.isfinite(means).any()
    }
    canvas.name_ticks(ax, "y", [swaps.slides.names[index] for index in shown])
    suspects = {int(index) for doubt in doubts(found) for index in doubt.slides}
    for index, label in zip(shown, ax.get_yticklabels(), strict=True):
        if index in suspects:
            label.set(color=canvas.RED, weight="bold")
    ax.set(xlim=(-1.05, 1.05), ylim=(len(shown) - 0.4, -0.6), xticks=[-1, -0.5, 0, 0.5, 1])
    canvas.describe(ax, "Agreement between slides", "Correlation of log ratios, as labelled", "Slide")
    canvas.legend_below(ax, list(entries.values()), entries)
    return ax
