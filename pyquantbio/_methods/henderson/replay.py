"""What plain R is given to redo the F test: the keywords, the sample table, and a sample of the genes."""

from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._data import values
from pyquantbio._design import Design
from pyquantbio._methods.henderson.log_values import log_values
from pyquantbio._methods.study import Study, studies
from pyquantbio._record.steps import Step
from pyquantbio._results import store
from pyquantbio._results.replay import MOST_VALUES, Job, NotCheckableError, reference
from pyquantbio._results.schema import ONE_CONTRAST, UNEXPRESSED, Part
from pyquantbio.stats.arrays import Codes

_SOURCES = [reference("henderson"), reference("henderson_model"), Path(__file__).with_name("replay.R")]
# R takes about 10 ms for a gene.
_GENES, _FEWEST_GENES = 200, 20


def _henderson(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> list[Job]:
    stored = store.read(adata, step.key)
    gene = np.arange(adata.n_vars) if stored.gene is None else stored.gene
    # Moderation needs every gene's variance, which format 1 did not keep.
    all_genes = all_genes or (step.params["moderate"] and "error" not in stored.parts[0].matrices)
    size = adata.n_vars if all_genes else max(_GENES // len(stored.parts), _FEWEST_GENES)
    pairs = zip(stored.parts, studies(adata, step), strict=True)
    return [_job(step, part, study, gene, size) for part, study in pairs]


def _job(step: Step, part: Part, study: Study, gene: Codes, size: int) -> Job:
    first_spots = np.sort(np.unique(gene, return_index=True)[1])
    expressed = np.asarray(part.tests[0].table["status"] != UNEXPRESSED)
    candidates = first_spots[expressed[first_spots]]
    chosen = np.sort(np.random.default_rng(0).permutation(candidates)[:size])

    def of_tests(name: str) -> Any:
        return np.column_stack([test.table[name] for test in part.tests if name in test.table])

    names = [
        "F",
        "df_num",
        "df_den",
        "pvalue",
        "qvalue",
        *ONE_CONTRAST[: -1 if part.tests[0].direction else 0],
    ]
    stored = {name: of_tests(name)[chosen] for name in names}
    if step.contents is not None:
        stored["mean"] = of_tests("mean")[chosen, 0]
    stored["variance"] = np.column_stack([part.matrices["variance"], of_tests("var_residual")[:, -1]])[chosen]
    stored |= {name: part.matrices[name][chosen] for name in ("effects", "rest_log2fc", "rest_t")}
    by_cells = part.facts.get("by_cells", False)
    if study.counts is not None and not by_cells:
        stored |= {"expressed": expressed, "effective_sizes": study.counts.effective_sizes}

    error = part.matrices.get("error", np.full((len(gene), 2), np.nan))
    spots = np.flatnonzero(np.isin(gene, gene[chosen]))
    given = (_given_sums(study, spots) if by_cells else _given_values(study, spots, gene)) | {
        "obs": study.samples.obs[study.design.columns],
        "checked": np.searchsorted(first_spots, chosen) + 1,
        "stored_error": error[first_spots],
        "stored_pvalue": of_tests("pvalue")[first_spots],
        "stored_mean": of_tests("mean")[first_spots, 0],
    }
    notes = ["from the logs and precisions of the sums of cells"] * int(by_cells)
    if len(chosen) < len(candidates):
        notes.append(f"{len(chosen):,} of {len(candidates):,} genes, drawn with seed 0")
    if part.weights is not None:
        given["weights"] = np.ones(study.samples.n_obs)
        given["weights"][study.design.rows] = part.weights
        notes.append("with the stored weights")
    options = {
        name: step.params.get(name) for name in ("moderate", "independent_spots", "weights", "treatment")
    }
    params = _keywords(study) | options | {"trend": bool(part.facts.get("trend"))}
    return Job("henderson", _SOURCES, params, given, stored, ", ".join(notes), subset=part.subset)


def _given_values(study: Study, spots: Codes, gene: Codes) -> dict[str, Any]:
    """R filters, scales and weights counts itself, and needs them all for that."""
    data = study.data
    if study.samples.n_obs * (len(spots) if study.counts is None else len(gene)) > MOST_VALUES:
        raise NotCheckableError(f"plain R is given at most {MOST_VALUES:,} values")
    if study.counts is not None:
        own = {"size_factors": data.size_factors} if study.counts.method == "own" else {}
        return {"counts": values.dense(data.matrix).T} | own
    given = {"values": values.dense(data.matrix[:, spots]).T * data.factor, "gene": gene[spots]}
    return given if data.weights is None else given | {"precision": values.dense(data.weights[:, spots]).T}


def _given_sums(study: Study, genes: Codes) -> dict[str, Any]:
    """No R package takes logs of sums of cells in this way."""
    assert study.counts is not None
    logs, places = log_values(study, "auto", None, False), study.counts.expressed.cumsum()[genes] - 1
    given = np.full((2, len(genes), study.samples.n_obs), np.nan)
    given[:, :, study.design.rows] = logs.matrix.T[places], logs.precision.T[places]
    return {"values": given[0], "precision": given[1], "gene": genes}


def _keywords(study: Study) -> dict[str, Any]:
    """The user's terms as their columns, and the levels of those that hold labels. R works out the rest."""
    design: Design = study.design
    request, formula = design.request, design.request.formula(study.samples.obs)
    *fixed, groupby = ([variable.column for variable in term] for term in formula.terms)
    labels = request.labels(study.samples.obs)
    return {
        "groupby": groupby,
        "fixed": {":".join(columns): columns for columns in fixed},
        "random": {":".join(bar.columns): list(bar.columns) for bar in formula.bars},
        "measurements": [column for column in design.columns if column not in labels],
        "levels": {column: list(levels) for column, levels in (request.levels or {}).items()},
        "group": request.group,
        "reference": request.stored()["reference"],
        "groups": request.groups,
    }


JOBS = {"henderson": _henderson}
