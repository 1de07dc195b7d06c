"""Results in the form of scanpy's ``rank_genes_groups``."""

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import special

from pyquantbio._data import layout
from pyquantbio._methods.markers.ranking import for_scanpy
from pyquantbio._record import steps
from pyquantbio.errors import InputError, check_choice
from pyquantbio.stats.fdr import benjamini_hochberg


def to_scanpy(
    adata: AnnData, key: str, *, key_added: str = "rank_genes_groups", copy: bool = False
) -> AnnData | None:
    """Hand a result to ``sc.get.rank_genes_groups_df`` and the ``sc.pl.rank_genes_groups*`` plots.

    Each group is set against the rest, with every gene, best first. For `rank_markers` the score is its
    own, markers come first, the fold change is the mean M, and p-values are NaN, since the method has
    none. For `henderson` the score is t, with the test's own error term.

    Parameters
    ----------
    adata
        Samples, after `rank_markers` or `henderson`.
    key
        ``"rank_markers"``, ``"henderson"``, or the `key_added` of either.
    key_added
        Where scanpy will look.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``None``, or the copy. Writes

    ``uns["rank_genes_groups"]``
        ``params``, and the record arrays ``names``, ``scores``, ``logfoldchanges``, ``pvals`` and
        ``pvals_adj``.
    ``obs[groupby]``
        As categories of text, which scanpy's plots need, where it is not that already.
    """
    step = steps.require(adata, key, run="pqb.tl.rank_markers or pqb.tl.henderson", same=["obs"])
    check_choice("method that scanpy can take", step.name, ["rank_markers", "henderson"])
    if steps.check_key(key_added) == key:
        raise InputError(f"key_added={key!r} would replace the result itself. Use another name.")
    groups = step.params["groups"]
    order, columns = (for_scanpy if step.name == "rank_markers" else _of_test)(adata, key)
    columns["names"] = np.broadcast_to(adata.var_names.to_numpy(object)[:, None], order.shape)
    ranked = {
        name: np.rec.fromarrays(
            np.take_along_axis(column, order, axis=0).T, dtype=[(g, column.dtype) for g in groups]
        )
        for name, column in columns.items()
    }
    groupby = layout.find_column(adata.obs, step.params["groupby"]) or step.params["groupby"]
    params = {"groupby": groupby, "reference": "rest", "method": step.name, "use_raw": False}
    if step.params["layer"] is not None:
        params["layer"] = step.params["layer"]
    labels = layout.labels(adata.obs, groupby)
    adata = steps.to_change(adata, copy)
    writes: dict[steps.Slot, object] = {("uns", key_added): {"params": params, **ranked}}
    steps.commit(adata, "to_scanpy", key=key_added, params={"key": key}, reads=[("uns", key)], writes=writes)
    # Not among the step's slots, because the user's column must outlive the step.
    known = adata.obs.get(groupby)
    if known is None or known.dtype != "category" or not set(known.cat.categories) >= set(groups):
        adata.obs[groupby] = labels
    return adata if copy else None


def _of_test(adata: AnnData, key: str) -> tuple[NDArray[np.intp], dict[str, NDArray]]:
    t, change = adata.varm[f"{key}_rest_t"], adata.varm[f"{key}_rest_log2fc"]
    pvalue = 2 * special.stdtr(adata.varm[key]["df_den"].to_numpy()[:, None], -np.abs(t))
    # Replicate spots repeat their gene's result, which must count once.
    gene = adata.varm.get(f"{key}_gene", np.arange(adata.n_vars)).ravel()
    _, first, gene = np.unique(gene, return_index=True, return_inverse=True)
    adjusted = np.column_stack([benjamini_hochberg(group) for group in pvalue[first].T])[gene]
    columns = {"scores": t, "logfoldchanges": change, "pvals": pvalue, "pvals_adj": adjusted}
    return np.argsort(-t, axis=0, kind="stable"), columns
