"""The results of a test: the volcano plot and the histogram of p-values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio._data.gene_names import gene_names
from pyquantbio._drawing import canvas
from pyquantbio._results import store
from pyquantbio._results.tested import FDR, Tested
from pyquantbio.errors import InputError


def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    contrast: str | None = None,
    subset: str | None = None,
    fdr: float = FDR,
    n_names: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Each gene's evidence against the size of its effect.

    In a test of more than two groups, the effect is the highest group minus the lowest.

    Parameters
    ----------
    adata
        Samples, after a test.
    key, contrast, subset
        As in `get.results`. Of several contrasts or subsets, name one.
    fdr
        Genes with a q-value below this are coloured.
    n_names
        How many of the best of those to name.
    ax
        The axes to draw on.
    """
    canvas.check_count("n_names", n_names, 0, 20)
    if not 0 < fdr < 1:
        raise InputError(f"fdr must be between 0 and 1, such as 0.05, not {fdr}.")
    shown = _chosen(adata, key, contrast, subset)
    label, effect = shown.effect
    x, found = effect[shown.order], shown.called(fdr)[shown.order]
    y = -np.log10(shown.column("pvalue")[shown.order].clip(np.finfo(float).tiny))
    higher, lower = (canvas.literal(way, 22) for way in shown.ways)
    sets = [(higher, found & (x >= 0), canvas.RED, "o"), (lower, found & (x < 0), canvas.BLUE, "v")]
    ax = canvas.axes(ax, (6.4, 4.4))
    canvas.cloud(ax, x[~found], y[~found])
    entries = {
        f"{name} ({chosen.sum():,} at FDR {fdr:g})": canvas.highlight(ax, x[chosen], y[chosen], colour, shape)
        for name, chosen, colour, shape in (
            [("Differ", found, canvas.RED, "o")] if shown.test.joint else sets
        )
    }
    best = np.flatnonzero(found)[:n_names]
    canvas.name_points(ax, x[best], y[best], gene_names(adata.var.iloc[shown.order[best]]))
    canvas.describe(ax, _title(shown), label, "-log10 p-value")
    canvas.legend_below(ax, list(entries.values()), entries)
    return ax


def pvalues(
    adata: AnnData,
    key: str | None = None,
    *,
    contrast: str | None = None,
    subset: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The histogram of p-values. A sound test gives a flat one, with a peak at zero if genes differ.

    Parameters
    ----------
    adata
        Samples, after a test.
    key, contrast, subset
        As in `get.results`. Of several contrasts or subsets, name one.
    ax
        The axes to draw on.
    """
    shown = _chosen(adata, key, contrast, subset)
    counts = shown.histogram
    ax = canvas.axes(ax)
    starts = np.arange(len(counts)) / len(counts)
    ax.bar(starts, counts, 1 / len(counts), align="edge", color=canvas.BLUE, edgecolor="white")
    flat = ax.axhline(counts.mean(), color=canvas.INK, ls="--", lw=1)
    canvas.describe(ax, _title(shown), f"P-values of {counts.sum():,} genes", "Genes")
    canvas.legend_below(ax, [flat], ["expected if no gene differed"])
    return ax


def _chosen(adata: AnnData, key: str | None, contrast: str | None, subset: str | None) -> Tested:
    result = store.read(adata, key)
    return Tested(result, *store.only(result, contrast, subset))


def _title(shown: Tested) -> str:
    if shown.part.subset is None:
        return canvas.literal(shown.name, 44)
    return f"{canvas.literal(shown.part.subset, 18)}: {canvas.literal(shown.name, 28)}"
