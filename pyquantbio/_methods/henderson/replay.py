"""What plain R is given to redo the F test."""

from pathlib import Path

import numpy as np
from anndata import AnnData

from pyquantbio._design.terms import gene_of_spot
from pyquantbio._record.steps import Step
from pyquantbio._results.replay import (
    Job,
    given_columns,
    given_values,
    reference,
)

_SCRIPT = Path(__file__).with_name("replay.R")


def _henderson(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> Job:
    table, weighted = adata.varm[step.key], step.params["weights"] is not None
    given = {
        "values": given_values(adata, step.params["layer"], step),
        "obs": given_columns(adata.obs, step.params["columns"]),
        "gene": gene_of_spot(adata, step.params["replicates"]),
        "weights": adata.obs[f"{step.key}_weight"].to_numpy() if weighted else np.ones(adata.n_obs),
    }
    stored = {name: table[name] for name in ("F", "df_num", "df_den", "pvalue", "qvalue")}
    stored["variance"] = np.column_stack([adata.varm[f"{step.key}_variance"], table["var_residual"]])
    stored |= {name: adata.varm[f"{step.key}_{name}"] for name in ("effects", "rest_log2fc", "rest_t")}
    return Job(
        "henderson",
        [reference("henderson"), _SCRIPT],
        step.params,
        given,
        stored,
        "with the stored array weights" if weighted else "",
    )


JOBS = {"henderson": _henderson}
