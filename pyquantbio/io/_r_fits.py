"""limma's MArrayLM, to and from a stored test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._methods.limma.fit import TOP_TABLE
from pyquantbio._methods.limma.stored import fitted_genes, marraylm
from pyquantbio._record import steps
from pyquantbio._results import store, tables
from pyquantbio._results.schema import OK, Part, Result, Test, contrast_columns
from pyquantbio.errors import InputError
from pyquantbio.io._r_values import GENE_COLUMNS, pack_frame, unique
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.fdr import benjamini_hochberg


def export(adata: AnnData, key: str | None, subset: str | None) -> dict[str, Any]:
    """The arguments of R's `build_fit`. Genes that the count filter left out are not part of a fit."""
    latest = [step.key for step in steps.history(adata) if step.name == "limma"][-1:]
    if key is None and not latest:
        raise InputError("An MArrayLM is limma's fit, and this object has none. Run pqb.tl.limma first.")
    result = store.read(adata, key or latest[0])
    part, _ = store.only(result, store.chosen(result, None, subset)[0][1].name, subset)
    parts, names = marraylm(result, part)
    genes = tables.annotation(adata).iloc[fitted_genes(result, part)].rename(columns=GENE_COLUMNS)
    return {"parts": parts, "names": names, "genes": pack_frame(genes)}


def store_fit(adata: AnnData, matrices: Mapping[str, Floats], fit: Mapping[str, Any]) -> None:
    """Store a test for each coefficient, but as in ``topTable`` none for the intercept beside others.

    `matrices` have a row for each coefficient.
    """
    if not {"stdev.unscaled", "t", "p.value"} <= matrices.keys() or fit["s2_post"] is None:
        raise InputError("The MArrayLM has no tests yet. Run eBayes() or treat() on it in R, and save that.")
    names = unique(fit["names"] or [None] * len(matrices["t"]))
    tested = [place for place, name in enumerate(names) if name != "(Intercept)" or len(names) == 1]
    tests = [Test(names[p], _table({name: rows[p] for name, rows in matrices.items()}, fit)) for p in tested]
    model = " + ".join(fit["design"] or names)
    part = Part(tests, {"model": model, "groups": [], "random": []})
    result = Result("limma", "MArrayLM", {"by": None}, [part], TOP_TABLE)
    store.write(adata, result, reads=[], labels=[], versions={}, row_weights=None, beside={})


def _table(parts: Mapping[str, Floats], fit: Mapping[str, Any]) -> pd.DataFrame:
    pvalue, t = parts["p.value"], parts["t"]
    df = np.broadcast_to(fit["df_total"], t.shape)
    columns: dict[str, Any] = contrast_columns(
        parts["coefficients"], parts["stdev.unscaled"] * np.sqrt(fit["s2_post"]), df
    )
    columns |= {"t": t, "F": t**2, "df_num": 1.0, "df_den": df}
    columns |= {"mean": np.nan if fit["mean"] is None else fit["mean"]}
    columns |= {"pvalue": pvalue, "qvalue": benjamini_hochberg(pvalue)}
    columns |= {"B": parts["lods"]} if "lods" in parts else {}
    status = pd.Categorical.from_codes(np.isnan(pvalue).astype(int), [OK, "not estimable"])
    return pd.DataFrame(columns | {"status": status})
