"""A test's results as one table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio.errors import unknown

_TESTS = ("henderson", "limma")


def results(adata: AnnData, key: str = "henderson") -> pd.DataFrame:
    """A row for each gene, best first, indexed by `var_names`.

    Parameters
    ----------
    adata
        Samples, after ``tl.henderson`` or ``tl.limma``. Genes may have been dropped since, but not rows.
    key
        ``"henderson"``, ``"limma"``, or the `key_added` of either.

    Returns
    -------
    The columns of `var`, then the test's own. For ``tl.limma`` those are ``topTable``'s. For
    ``tl.henderson`` they are `F`, `df_num`, `df_den`, `pvalue`, `qvalue`, `status`, ``var_<term>`` for each
    random term, `var_residual`, and ``effect_<group>`` in log2. A gene with replicate spots is listed under
    its first spot. A column of `var` that has a result's name gets the suffix ``_annotation``.
    """
    history = steps.history(adata)
    tests = [step.key for step in history if step.name in _TESTS]
    if key not in (*tests, *_TESTS):
        raise unknown("test result", key, tests)
    step = steps.require(
        adata, key, run=f"tl.{key if key in _TESTS else 'henderson or tl.limma'}", same=["obs"]
    )
    table = adata.varm[key]
    if step.name == "limma":
        order = np.argsort(-table["B"].to_numpy(), kind="stable")
    else:
        table, order = _henderson(adata, key)
    written = [slot[1] for step in history for slot in step.writes if slot[0] == "var"]
    annotation = adata.var.drop(columns=written, errors="ignore")
    annotation = annotation.rename(columns={name: f"{name}_annotation" for name in table})
    frame = pd.concat([annotation, table.set_axis(annotation.index)], axis=1).take(order)
    # Spot order, for crosscheck.published. It is one string because pandas deep-copies attrs at every step.
    frame.attrs["var_names"] = "\0".join(adata.var_names.tolist())
    return frame


def _henderson(adata: AnnData, key: str) -> tuple[pd.DataFrame, np.ndarray]:
    stored, facts = adata.varm[key], adata.uns[key]
    columns = {name: column.array for name, column in stored.items() if name != "var_residual"}
    for term, variance in zip(facts["random"], adata.varm[f"{key}_variance"].T, strict=True):
        columns[f"var_{term}"] = variance
    columns["var_residual"] = stored["var_residual"].array
    for group, effect in zip(facts["groups"], adata.varm[f"{key}_effects"].T, strict=True):
        columns[f"effect_{group}"] = effect
    genes = np.arange(adata.n_vars)
    if f"{key}_gene" in adata.varm:
        genes = np.sort(np.unique(adata.varm[f"{key}_gene"], return_index=True)[1])
    order = np.lexsort((-stored["F"].to_numpy()[genes], stored["pvalue"].to_numpy()[genes]))
    return pd.DataFrame(columns), genes[order]
