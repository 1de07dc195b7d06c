"""The samples' tree over the genes that it was built from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pyquantbio._data import layout, values
from pyquantbio._data.description import describe_logs
from pyquantbio._data.gene_names import gene_names
from pyquantbio._drawing import canvas
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.pl._mixed_model import facts_of
from pyquantbio.stats.arrays import Codes, Floats

_MOST_NAMES = 60
_MOST_GENES = 1000
_MOST_CLASSES_IN_LEGEND = 16


def cluster_heatmap(adata: AnnData, key: str = "cluster_samples", *, ax: Axes | None = None) -> Figure:
    """The dendrogram of the samples above a heatmap of the chosen genes, each centred on its mean.

    A strip shows the known classes, or else the clusters. Genes are sorted by the cluster in which they
    are highest. Up to 60 genes and samples are named, and of more than 1,000 genes an even sample is drawn.

    Parameters
    ----------
    adata
        Samples, after `tl.cluster_samples`.
    key
        That step's `key_added`.
    ax
        A subplot for the panels to replace.
    """
    facts = facts_of(adata, key, "cluster_samples")
    leaves, branches = _tree(np.asarray(facts["linkage"]))
    rows = adata.obs_names.get_indexer(facts["samples"])[leaves]
    genes = np.flatnonzero(adata.var_names.isin(facts["genes"]))
    if len(genes) < len(facts["genes"]):
        raise InputError(f"Genes behind {key!r} were dropped after it. Run pqb.tl.cluster_samples again.")
    genes = genes[:: -(-len(genes) // _MOST_GENES)]
    layer = steps.require(adata, key, run="pqb.tl.cluster_samples").params["layer"]
    data = describe_logs(adata, layer=layer)
    table = pd.DataFrame(values.dense(data.matrix[:, genes])[rows] * data.factor)
    table -= table.mean()
    by_cluster = table.groupby(pd.factorize(adata.obs[key].iloc[rows])[0]).mean().fillna(0).to_numpy()
    order = np.lexsort((-by_cluster.max(axis=0), by_cluster.argmax(axis=0)))

    height = 0.14 * len(genes) if len(genes) <= _MOST_NAMES else 4.5
    width = 4.2 + 0.13 * np.clip(len(rows), 20, _MOST_NAMES)
    heights = [1.1, 0.16, max(height, 1.5)]
    figure, ((top,), (strip,), (main,)) = canvas.panels(
        ax, 3, 1, (width, sum(heights) + 2), height_ratios=heights
    )
    top.add_collection(LineCollection(branches, colors=canvas.INK, linewidths=0.9))
    top.set(xlim=(-0.5, len(rows) - 0.5), ylim=(0, 1.05 * facts["linkage"][-1, 2] or 1), xticks=[])
    top.spines["bottom"].set_visible(False)
    canvas.describe(top, f"Samples clustered on {len(facts['genes']):,} genes", "", "1 - r")
    title = facts.get("truth", "cluster")
    _classes(figure, strip, layout.labels(adata.obs, facts.get("truth", key))[rows], title)
    canvas.heat(
        main, table.to_numpy().T[order], canvas.robust_limit(table.to_numpy()), "log2, minus the gene's mean"
    )
    main.set(xlabel="Sample", ylabel="Gene")
    canvas.name_ticks(main, "x", _if_few(adata.obs_names[rows]), 18)
    canvas.name_ticks(main, "y", _if_few(gene_names(adata.var.iloc[genes[order]])), 30)
    main.tick_params(labelsize="x-small")
    return figure


def _tree(linkage: Floats) -> tuple[Codes, list[Floats]]:
    """The leaves from left to right, and each merge's bracket, without SciPy's recursion limit."""
    n = len(linkage) + 1
    children, leaves, waiting = linkage[:, :2].astype(int), [], [2 * n - 2]
    while waiting:
        if (node := waiting.pop()) < n:
            leaves.append(node)
        else:
            waiting.extend(children[node - n, ::-1])
    x, y, branches = np.zeros(2 * n - 1), np.r_[np.zeros(n), linkage[:, 2]], []
    x[leaves] = np.arange(n)
    for node, (left, right) in enumerate(children, start=n):
        x[node] = (x[left] + x[right]) / 2
        branches.append(np.c_[x[[left, left, right, right]], y[[left, node, node, right]]])
    return np.array(leaves), branches


def _classes(figure: Figure, strip: Axes, classes: pd.Categorical, title: str) -> None:
    names = classes.categories
    few = len(names) <= len(canvas.PALETTE)
    colours = to_rgba_array(canvas.PALETTE) if few else colormaps["viridis"](np.linspace(0, 1, len(names)))
    strip.imshow(np.r_[colours, [[1, 1, 1, 1]]][classes.codes][None], aspect="auto", interpolation="none")
    strip.set_xticks([])
    canvas.name_ticks(strip, "y", [title])
    strip.tick_params(length=0)
    strip.spines[:].set_visible(False)
    if len(names) <= _MOST_CLASSES_IN_LEGEND:
        handles = [Patch(color=colour) for colour in colours[: len(names)]]
        labels = [canvas.literal(name, 18) for name in names]
        canvas.legend(figure, handles, labels, loc="outside lower center", ncols=4)


def _if_few(names: Sequence[str]) -> Sequence[str]:
    return names if len(names) <= _MOST_NAMES else []
