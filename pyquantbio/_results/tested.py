"""The results of either test in the same terms, for figures and the report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.get._results import results
from pyquantbio.stats.arrays import Floats

TESTS = ("henderson", "limma")


@dataclass(frozen=True)
class Tested:
    """A row for each gene, best first. `effect` is a log2 fold change between the two groups in `contrast`,
    or, with more groups and no contrast, the highest group minus the lowest."""

    table: pd.DataFrame
    pvalue: Floats
    qvalue: Floats
    effect: Floats
    contrast: tuple[str, str] | None


def results_of_test(adata: AnnData, key: str | None = None) -> Tested:
    """The test under `key`; by default the latest."""
    keys = [step.key for step in steps.history(adata) if step.name in TESTS]
    if key is None and not keys:
        raise InputError(
            "There is no test result in this object. Run pqb.tl.henderson or pqb.tl.limma first."
        )
    key = keys[-1] if key is None else key
    table, facts = results(adata, key), adata.uns[key]
    table.attrs.clear()
    if "reference" in facts and "group" in facts:
        pvalue, qvalue, effect = (table[name].to_numpy() for name in ("P.Value", "adj.P.Val", "logFC"))
        return Tested(table, pvalue, qvalue, effect, (facts["group"], facts["reference"]))
    groups, pvalue, qvalue = list(facts["groups"]), table["pvalue"].to_numpy(), table["qvalue"].to_numpy()
    effects = table[[f"effect_{group}" for group in groups]].to_numpy()
    if len(groups) == 2:
        return Tested(table, pvalue, qvalue, effects[:, 1] - effects[:, 0], (groups[1], groups[0]))
    spread = np.fmax.reduce(effects, axis=1) - np.fmin.reduce(effects, axis=1)
    return Tested(table, pvalue, qvalue, spread, None)
