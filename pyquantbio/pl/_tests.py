"""The results of a test: the volcano plot and the histogram of p-values."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from pyquantbio._data.gene_names import gene_names
from pyquantbio._drawing import canvas
from pyquantbio._results.tested import results_of_test
from pyquantbio.errors import InputError

_BARS = 20


def volcano(
    adata: AnnData, key: str | None = None, *, fdr: float = 0.05, n_names: int = 8, ax: Axes | None = None
) -> Axes:
    """Each gene's evidence against the size of its effect.

    With more than two groups, the effect is the highest group minus the lowest.

    Parameters
    ----------
    adata
        Samples, after `tl.henderson` or `tl.limma`.
    key
        As in `get.results`. By default the latest test.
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
    test = results_of_test(adata, key)
    x, y, found = test.effect, -np.log10(test.pvalue.clip(np.finfo(float).tiny)), test.qvalue < fdr
    if test.contrast:
        group, baseline = (canvas.literal(name, 18) for name in test.contrast)
        title, label = f"{group} against {baseline}", "log2 fold change"
        sets = [("higher", found & (x >= 0), canvas.RED, "o"), ("lower", found & (x < 0), canvas.BLUE, "v")]
    else:
        title, label = "Differences between the groups", "Highest group minus lowest, log2"
        sets = [("differ", found, canvas.RED, "o")]
    ax = canvas.axes(ax, (6.4, 4.4))
    canvas.cloud(ax, x[~found], y[~found])
    entries = {
        f"{name} at FDR {fdr:g} ({chosen.sum():,})": canvas.highlight(ax, x[chosen], y[chosen], colour, shape)
        for name, chosen, colour, shape in sets
    }
    best = np.flatnonzero(found)[:n_names]
    canvas.name_points(ax, x[best], y[best], gene_names(test.table.iloc[best]))
    canvas.describe(ax, title, label, "-log10 p-value")
    canvas.legend_below(ax, list(entries.values()), entries)
    return ax


def pvalues(adata: AnnData, key: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The histogram of p-values. A sound test gives a flat one, with a peak at zero if genes differ.

    Parameters
    ----------
    adata
        Samples, after `tl.henderson` or `tl.limma`.
    key
        As in `get.results`. By default the latest test.
    ax
        The axes to draw on.
    """
    pvalue = results_of_test(adata, key).pvalue
    counts, edges = np.histogram(pvalue[np.isfinite(pvalue)], _BARS, (0, 1))
    ax = canvas.axes(ax)
    ax.bar(edges[:-1], counts, 1 / _BARS, align="edge", color=canvas.BLUE, edgecolor="white")
    flat = ax.axhline(counts.mean(), color=canvas.INK, ls="--", lw=1)
    canvas.describe(ax, f"P-values of {counts.sum():,} genes", "P-value", "Genes")
    canvas.legend_below(ax, [flat], ["expected if no gene differed"])
    return ax
