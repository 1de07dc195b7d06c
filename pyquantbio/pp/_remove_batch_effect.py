"""limma's removeBatchEffect, for figures."""

import numpy as np
from anndata import AnnData

from pyquantbio import bridge
from pyquantbio._data import values
from pyquantbio._data.counts import MOST_COUNTS, scaled_whole
from pyquantbio._data.description import describe, describe_logs
from pyquantbio._design.terms import Names, as_list
from pyquantbio._methods.normalize.batches import batch_terms
from pyquantbio._record import steps
from pyquantbio.errors import InputError


def remove_batch_effect(
    adata: AnnData,
    batch: Names,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    log_base: float | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Subtract each gene's batch effects with limma's ``removeBatchEffect``, for heatmaps and PCA.

    Tests refuse the result, since they would not know of the degrees of freedom that it used up. Give them
    the batch in ``fixed=`` instead.

    Parameters
    ----------
    adata
        Samples. Counts are first turned into edgeR's log2 counts per million.
    batch
        Columns of `obs`: one or two of labels, and any number of measurements, which are slopes.
    groupby
        The column whose differences must be kept. Without it, groups that are spread unevenly over the
        batches lose part of their difference.
    layer
        The layer to read instead of `X`.
    log_base
        The base of the values. By default it is settled from the object.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy.

    ``layers["batch_removed"]``
        The values without the batch effects, in log2.
    """
    steps.check_can_hold_results(adata, copy)
    if adata.n_obs * adata.n_vars > MOST_COUNTS:
        raise InputError(f"The result would be past the limit of {MOST_COUNTS:,} values. Keep fewer genes.")
    data, batch = describe(adata, layer=layer, log_base=log_base), as_list(batch)
    terms = batch_terms(adata.obs, batch, groupby)
    if data.kind == "counts" and data.cells:
        data = describe_logs(adata, layer=layer, log_base=log_base)
    of_counts = data.kind == "counts"
    logs = scaled_whole(data).log_cpm() if of_counts else values.dense(data.matrix) * data.factor
    first, second = [*terms.batches, None, None][:2]
    removed = bridge.call(
        "without_batches",
        values=logs.T,
        batch=first,
        batch2=second,
        covariates=np.column_stack(terms.covariates) if terms.covariates else None,
        design=terms.kept,
        weights=None if data.weights is None else values.dense(data.weights).T,
    )
    params = {"batch": batch, "groupby": groupby, "layer": data.layer, "log_base": log_base}
    adata = steps.to_change(adata, copy)
    steps.commit(
        adata,
        "remove_batch_effect",
        params=params | {"counts": of_counts},
        reads=[steps.matrix_slot(data.layer)],
        writes={("layers", values.BATCH_REMOVED): removed.T},
        versions=bridge.versions("limma", *["edgeR"] * of_counts),
    )
    return adata if copy else None
