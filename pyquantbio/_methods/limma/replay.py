"""What plain R is given to redo limma's test."""

from pathlib import Path

from anndata import AnnData

from pyquantbio._record.steps import Step
from pyquantbio._results.replay import (
    Job,
    given_groups,
    given_layers,
    given_slides,
    reference,
)

_SCRIPT = Path(__file__).with_name("replay.R")


def _limma(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> Job:
    given = given_groups(adata, step) | given_slides(adata) | given_layers(adata, "weight")
    return Job("limma", [reference("limma"), _SCRIPT], step.params, given, dict(adata.varm[step.key].items()))


JOBS = {"limma": _limma}
