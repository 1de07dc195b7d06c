"""Hierarchical clustering of samples, as in Zou, Yang and Zhu 2006."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, values
from pyquantbio._design.terms import columns_of
from pyquantbio._methods.gibbs.inputs import log_values
from pyquantbio._record import steps
from pyquantbio._results.chosen_genes import Genes, chosen_spots
from pyquantbio.errors import InputError, warn
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.clustering import FEWEST_SHARED, agreement, pearson_distances

MOST_ROWS = 10_000


def cluster_samples(
    adata: AnnData,
    *,
    genes: Genes,
    n_clusters: int,
    truth: str | None = None,
    layer: str | None = None,
    key_added: str = "cluster_samples",
    copy: bool = False,
) -> AnnData | None:
    """Cluster the rows by Pearson distance and average linkage (UPGMA).

    Genes are not centred. Each distance uses the genes that both rows have.

    Parameters
    ----------
    adata
        Samples, with log expression, or counts, which are scaled for depth and logged.
    genes
        `var_names`, a truth value for each gene, a number of the latest test's best genes, or `None` for
        those that it found at an FDR of 0.05.
    n_clusters
        How many clusters to cut the tree into.
    truth
        A column of `obs` with known classes, to score the clusters against.
    layer
        The values to use. By default `X`, as it was before any ``pp.remove_effects``.
    key_added
        The name of the result, ``key`` below.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy.

    ``obs[key]``
        The cluster: ``"1"``, ``"2"``, ... in order of first appearance.
    ``uns[key]``
        `linkage` in SciPy's format, the `samples` that are its leaves, and the `genes` used. With `truth`,
        also `truth`, `adjusted_rand`, `jaccard` and `fowlkes_mallows`, over the rows that have a class.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    key = steps.check_key(key_added)
    if not 2 <= adata.n_obs <= MOST_ROWS:
        raise InputError(
            f"cluster_samples takes 2 to {MOST_ROWS:,} rows, and there are {adata.n_obs:,}. Single cells "
            "can be averaged by sample first (sc.get.aggregate)."
        )
    if not isinstance(n_clusters, int | np.integer) or not 1 <= n_clusters <= adata.n_obs:
        raise InputError(f"n_clusters must be a whole number from 1 to {adata.n_obs:,}, not {n_clusters!r}.")
    if truth is not None and layout.find_column(adata.obs, truth) == key:
        raise InputError(f"key_added={key!r} would overwrite the true classes. Use another name.")
    # A correlation is the same in any base.
    logs = log_values(adata, layer, 2, "tl.cluster_samples")
    chosen, reads = chosen_spots(adata, genes)

    tree = linkage(
        _distances(values.dense(logs.matrix[:, np.flatnonzero(chosen)]), adata.obs_names), "average"
    )
    # By the order of the merges, so that tied heights still give as many clusters as were asked for.
    cut = fcluster(tree, n_clusters, "maxclust_monocrit", monocrit=np.arange(1.0, adata.n_obs))
    clusters = pd.factorize(cut)[0] if n_clusters < adata.n_obs else np.arange(adata.n_obs)
    facts: dict[str, Any] = {
        "linkage": tree,
        "samples": np.array(adata.obs_names, dtype=object),
        "genes": np.array(adata.var_names[chosen], dtype=object),
    }
    if truth is not None:
        facts |= {"truth": truth} | _scores(adata.obs, truth, clusters)

    names = [str(number + 1) for number in range(n_clusters)]
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "cluster_samples",
        key=key,
        params={"n_genes": chosen.sum(), "n_clusters": n_clusters, "truth": truth, "layer": logs.layer},
        reads=[steps.matrix_slot(logs.layer), *reads],
        labels=[] if truth is None else columns_of(adata.obs, [truth]).popitem()[1],
        writes={("obs", key): pd.Categorical.from_codes(clusters, names), ("uns", key): facts},
    )
    return adata if copy else None


def _distances(chosen: Floats, names: pd.Index) -> Floats:
    from scipy.spatial.distance import squareform

    if chosen.shape[1] < FEWEST_SHARED:
        raise InputError(
            f"A correlation needs {FEWEST_SHARED} genes or more, and genes= picks {chosen.shape[1]}."
        )
    distances = pearson_distances(chosen)
    if (undefined := np.isnan(distances)).any():
        worst = undefined.sum(axis=1).argmax()
        other = "any row" if undefined[worst].all() else repr(names[undefined[worst].argmax()])
        raise InputError(
            f"Row {names[worst]!r} has no correlation with {other}: its chosen genes are constant or "
            "missing. Drop the row, or choose more genes."
        )
    return squareform(distances, checks=False)


def _scores(obs: pd.DataFrame, truth: str, clusters: Codes) -> dict[str, float]:
    classes = layout.labels(obs, truth).codes.astype(np.intp)
    known = classes >= 0
    if known.sum() < 2:
        raise InputError(f"{truth!r} gives a class for fewer than two rows. Fill it in, or leave truth= out.")
    if not known.all():
        warn(f"{(~known).sum():,} of {len(known):,} rows have no {truth!r}, and are not in the indices.")
    return agreement(clusters[known], classes[known])
