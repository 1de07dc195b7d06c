"""Results in the form of scanpy's ``rank_genes_groups``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._data import layout
from pyquantbio._methods.markers.ranking import for_scanpy
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.for_scanpy import Lists, lists
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Codes


def to_scanpy(
    adata: AnnData,
    key: str | None = None,
    *,
    contrast: str | None = None,
    subset: str | None = None,
    key_added: str = "rank_genes_groups",
    copy: bool = False,
) -> AnnData | None:
    """Hand a result to ``sc.get.rank_genes_groups_df`` and the ``sc.pl.rank_genes_groups*`` plots.

    scanpy gets lists of every gene, best first. Markers, and a test of all groups, give a list for each group
    against the rest. Contrasts give a list each, and a test with ``by=`` gives one for each subset. A test's
    score is t, and its adjusted p-values are those that it stored.

    Parameters
    ----------
    adata
        Samples, after `rank_markers` or any test.
    key
        That step's `key_added`, such as ``"rank_markers"`` or ``"reml"``. By default the latest.
    contrast, subset
        One of a test's contrasts or subsets, as in `get.results`.
    key_added
        Where scanpy will look. A ranking that scanpy itself left there is kept, under that name with
        ``_earlier`` after it.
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
    step = _step(adata, key)
    if steps.check_key(key_added) == step.key:
        raise InputError(f"key_added={step.key!r} would replace the result itself. Use another name.")
    if store.is_test(step):
        found = lists(store.read(adata, step.key), contrast, subset)
        order = np.argsort(-found.columns["scores"], axis=0, kind="stable")
    elif contrast is None and subset is None:
        order, columns = for_scanpy(adata, step.key)
        found = Lists(step.params["groups"], step.params["groupby"], "rest", columns)
    else:
        raise InputError(f"{step.key!r} holds markers, which have no contrast= or subset=. Leave them out.")

    ranked = _records(found, adata.var_names.to_numpy(object), order)
    groupby = found.groupby and (layout.find_column(adata.obs, found.groupby) or found.groupby)
    labels = layout.labels(adata.obs, groupby) if groupby else None
    params = {
        "groupby": groupby or "contrast",
        "reference": found.reference,
        "method": step.name,
        "use_raw": False,
    }
    if step.params["layer"] is not None:
        params["layer"] = step.params["layer"]
    adata = steps.to_change(adata, copy)
    held = adata.uns.get(key_added)
    steps.commit(
        adata,
        "to_scanpy",
        key=key_added,
        params={"key": step.key, "contrast": contrast, "subset": subset},
        reads=[("uns", step.key)],
        writes={("uns", key_added): {"params": params, **ranked}},
        move_aside=isinstance(held, Mapping) and "names" in held,
    )
    # Not among the step's slots, because the user's column must outlive the step.
    known = adata.obs.get(groupby)
    if labels is not None and (
        known is None or known.dtype != "category" or {*labels.categories} - {*known.cat.categories}
    ):
        adata.obs[groupby] = labels
    return adata if copy else None


def _records(found: Lists, genes: NDArray[Any], order: Codes) -> dict[str, Any]:
    """Each list is ranked from a copy of its own column, which fits the CPU's cache."""
    orders = np.ascontiguousarray(order.T)
    ranked = {
        name: [column.copy()[own] for column, own in zip(matrix.T, orders, strict=True)]
        for name, matrix in found.columns.items()
    }
    return {
        name: np.rec.fromarrays(columns, dtype=[(each, columns[0].dtype) for each in found.names])
        for name, columns in (ranked | {"names": list(genes[orders])}).items()
    }


def _step(adata: AnnData, key: str | None) -> steps.Step:
    known = {
        step.key: step for step in steps.history(adata) if step.name == "rank_markers" or store.is_test(step)
    }
    if not known:
        raise InputError("There is no result to hand to scanpy. Run pqb.tl.rank_markers or a test first.")
    if key is not None and key not in known:
        raise unknown("result", key, known)
    return known[key or list(known)[-1]]
