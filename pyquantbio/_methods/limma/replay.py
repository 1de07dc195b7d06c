"""What plain R is given to redo limma's test: the values, the sample table and a formula, but no design."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import values
from pyquantbio._methods.limma.arrays import Arrays, arrays_of
from pyquantbio._methods.limma.options import Options
from pyquantbio._methods.study import Study, studies
from pyquantbio._record.steps import Step
from pyquantbio._results import store, tables
from pyquantbio._results.replay import MOST_VALUES, Job, NotCheckableError, given_samples, reference
from pyquantbio._results.schema import Part, Result
from pyquantbio.errors import InputError

_SCRIPT = Path(__file__).with_name("replay.R")
_COMPARED = ("logFC", "CI.L", "CI.R", "AveExpr", "t", "F", "P.Value", "adj.P.Val", "B")


def _limma(step: Step, adata: AnnData, _: AnnData, all_genes: bool) -> list[Job]:
    """Every gene is checked, since each one's test depends on all the others."""
    try:
        result = store.read(adata, step.key)
        return [_job(*pair, result) for pair in zip(studies(adata, step), result.parts, strict=True)]
    except InputError as error:
        raise NotCheckableError(str(error)) from error


def _job(study: Study, part: Part, result: Result) -> Job:
    if study.samples.n_obs * study.samples.n_vars > MOST_VALUES:
        raise NotCheckableError(f"plain R is given at most {MOST_VALUES:,} values")
    arrays, options = arrays_of(study), Options.of(result.params)
    params, given = _model(study, arrays)
    params |= asdict(options) | {"weigh": options.weights is not None, "scaling": part.facts.get("scaling")}
    params |= {"n_contrasts": sum(not test.joint for test in part.tests), "joint": part.tests[-1].joint}
    del params["weights"], params["replicates"]
    given |= _values(study, result)
    note = "from the stored sums of cells" if result.params.get("summed_by") else ""
    stored = _stored(study, part, result)
    return Job("limma", [reference("limma"), _SCRIPT], params, given, stored, note, subset=part.subset)


def _model(study: Study, arrays: Arrays) -> tuple[dict[str, Any], dict[str, Any]]:
    design, in_r = arrays.design, study.design.in_r
    params: dict[str, Any] = {"formula": in_r.fixed, "separate": arrays.slides is not None}
    given: dict[str, Any] = {"samples": given_samples(study.design).assign(y=1)}  # never without a column
    if arrays.random:
        params["block"] = in_r.blocks[[term.name for term in design.random].index(arrays.random.name)]
    if study.data.two_colour:
        first, second = arrays.channels if arrays.slides is None else arrays.slides
        given["slides"] = pd.DataFrame({"first": first + 1, "second": second + 1})
    directions = [contrast.direction for contrast in design.contrasts if contrast.direction]
    if directions and len(directions) == len(design.contrasts):
        groups, references = map(list, zip(*directions, strict=True))
        params |= {"group": groups, "reference": references, "term": design.tested[0] + 1}
    else:
        vectors = [contrast.vector for contrast in design.contrasts]
        given["contrasts"] = np.column_stack(vectors) if vectors else design.joint
    return params, given


def _values(study: Study, result: Result) -> dict[str, Any]:
    data, counts = study.data, study.counts
    matrix = values.dense(data.matrix)[study.design.rows].T
    if counts is not None:
        own = {"keep": counts.expressed} if result.params["own_filter"] else {}
        return {"counts": matrix} | own | ({"factors": counts.factors} if counts.method == "own" else {})
    given = {"values": matrix * data.factor}
    if data.weights is not None:
        given["weights"] = np.fmax(values.dense(data.weights)[study.design.rows].T, 0)
    return given if result.gene is None else given | {"gene": result.gene + 1}


def _stored(study: Study, part: Part, result: Result) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    if study.counts is not None:
        stored |= {"expressed": study.counts.expressed, "norm.factors": study.counts.factors}
    if "correlation" in part.facts:
        stored["correlation"] = [part.facts["correlation"]]
    shown = [tables.columns_of(result, part, test) for test in part.tests]
    for name in _COMPARED:
        if columns := [table[name] for table in shown if name in table]:
            stored[name] = np.column_stack(columns)
    return stored


JOBS = {"limma": _limma}
