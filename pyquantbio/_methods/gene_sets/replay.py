"""What plain R is given to redo a test of gene sets."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from pyquantbio._methods.gene_sets.evidence import evidence_of
from pyquantbio._methods.gene_sets.fit import sets_to_test
from pyquantbio._record.steps import Step
from pyquantbio._results import store
from pyquantbio._results.replay import Job, NotCheckableError

_SCRIPT = Path(__file__).with_name("replay.R")


def _gene_sets(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> list[Job]:
    if step.key not in adata.uns or f"{step.key}_members" not in adata.varm:
        raise NotCheckableError("its result was deleted")
    params, jobs = step.params, []
    members, table = sparse.csc_matrix(adata.varm[f"{step.key}_members"]), adata.uns[step.key]["table"]
    for evidence in evidence_of(adata, store.read(adata, params["test_key"]), params["method"]):
        kept, _ = sets_to_test(members, evidence, params["min_size"], params["max_size"])
        if not len(kept):
            continue
        rows = table[(table["contrast"] == evidence.contrast) & (table["subset"] == (evidence.subset or ""))]
        sets, genes = members[:, kept].T.nonzero()
        arrays = {name: each for name, each in evidence.arguments.items() if isinstance(each, np.ndarray)}
        options = {name: each for name, each in evidence.arguments.items() if name not in arrays}
        tables = {
            "members": pd.DataFrame({"set": kept[sets] + 1, "gene": genes + 1}),
            "genes": pd.DataFrame({"gene": evidence.genes + 1}),
        }
        stored = {"NGenes": rows["NGenes"], "up": rows["Direction"].isin(["Up", "More"])}
        stored |= {"pvalue": rows["PValue"], "qvalue": rows["FDR"]}
        label = ", ".join(filter(None, [evidence.subset, evidence.contrast]))
        options["test"] = evidence.test
        jobs.append(Job("gene_sets", [_SCRIPT], options, arrays | tables, stored, subset=label))
    return jobs


JOBS = {"gene_sets": _gene_sets}
