"""What lmerTest and plain R are given to redo the mixed model."""

from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from pyquantbio._design import Design
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._methods.reml.model import Fitted, trend_of
from pyquantbio._methods.reml.part import fit_design
from pyquantbio._methods.reml.row_weights import term_scales, with_row_weights
from pyquantbio._methods.reml.weights import weighted_genes
from pyquantbio._methods.study import Study, studies
from pyquantbio._record.steps import Step
from pyquantbio._results import store
from pyquantbio._results.replay import Job, NotCheckableError, given_samples, reference
from pyquantbio._results.schema import OK, Part
from pyquantbio.stats.arrays import Codes, Floats, Mask

SOURCES = [reference("reml"), Path(__file__).with_name("replay.R")]
_SAMPLED_GENES, _FEWEST_GENES = 24, 3  # for all subsets together, and for each
# lmerTest's differences lose their digits where a term has thousands of times the residual's variance, and
# where the likelihood is all but flat.
_LARGEST_CHECKED_SPLIT, _FLATTEST_CHECKED = 10.0, 1e5
# lmerTest finds its optimum and its derivatives numerically.
_TOLERANCES = dict.fromkeys(["log2fc", "se"], 1e-4) | dict.fromkeys(["df", "joint_df", "size_df"], 1e-2)
_TOLERANCES |= dict.fromkeys(["variance", "size", "joint_F"], 1e-3)


def _reml(step: Step, adata: AnnData, result: AnnData, all_genes: bool) -> list[Job]:
    parts = store.read(adata, step.key).parts
    most = adata.n_vars if all_genes else max(_SAMPLED_GENES // len(parts), _FEWEST_GENES)
    return [_job(study, part, step, most) for study, part in zip(studies(adata, step), parts, strict=True)]


def _job(study: Study, part: Part, step: Step, most: int) -> Job:
    """The weights and the prior of the splits are not stored, so they are made again here."""
    genes, design = weighted_genes(study, step.params["weights"] is not None)
    genes, moderate = with_row_weights(genes, design, part.weights), step.params["moderate"]
    fitted = fit_design(genes, design, moderate)
    fitted_rows = np.arange(len(genes)) if study.counts is None else np.flatnonzero(study.counts.expressed)
    plain = np.all([test.table["status"].to_numpy()[fitted_rows] == OK for test in part.tests], axis=0)
    chosen = ordinary_genes(fitted, plain, most)

    def stored(name: str, tests: list[Any] = part.tests) -> Floats:
        return np.array([test.table[name] for test in tests]).reshape(len(tests), study.samples.n_vars).T

    rows, own = fitted_rows[chosen], fitted.own[chosen]
    contrasts, joint = ([test for test in part.tests if test.joint == kind] for kind in (False, True))
    vectors = np.array([contrast.vector for contrast in design.contrasts]).T
    params, given = given_genes(genes, design, part.weights, fitted, chosen, moderate)
    given |= {"vectors": vectors, "joint": design.joint}
    given |= {name: stored(name) for name in ("F", "df_num", "df_den")}
    components = [part.matrices["variance"]] if design.random else []
    found = {
        "log2fc": stored("log2fc", contrasts)[rows],
        "se": stored("se", contrasts)[rows],
        "df": stored("df_den", contrasts)[rows],
        "joint_F": stored("F", joint)[rows],
        "joint_df": stored("df_den", joint)[rows],
        "variance": np.hstack([*components, stored("var_residual")[:, :1]])[rows],
        "pvalue": stored("pvalue"),
        "qvalue": stored("qvalue"),
    }
    found |= {"size": own.size, "size_df": own.size_df} if moderate else {}
    note = f"lmerTest on {len(chosen):,} of {len(genes):,} genes, with pyquantbio's weights"
    return Job(
        "reml",
        SOURCES,
        params,
        _not_empty(given),
        _not_empty(found),
        note + " and prior of the splits" * bool(moderate and design.random),
        _TOLERANCES,
        part.subset,
    )


def ordinary_genes(fitted: Fitted, eligible: Mask, most: int) -> Codes:
    """A seeded sample of the `eligible` genes that lmerTest can check."""
    own = fitted.own
    checkable = (own.splits < _LARGEST_CHECKED_SPLIT).all(axis=1) & (own.flatness < _FLATTEST_CHECKED)
    plain = np.flatnonzero(eligible & checkable)
    if not len(plain):
        raise NotCheckableError("no gene has an ordinary fit")
    return np.sort(np.random.default_rng(0).permutation(plain)[:most])


def given_genes(
    genes: WeightedGenes,
    design: Design,
    weights: Floats | None,
    fitted: Fitted,
    chosen: Codes,
    moderate: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options and the input of R's ``reml_genes``, but for the contrasts. `weights` are the rows'."""
    given = {
        "samples": given_samples(design),
        "scales": term_scales(design, weights).T,
        "values": genes.values[chosen],
        "weights": genes.weights[chosen],
        "ratios": fitted.own.ratios[chosen],
    }
    given |= _given_prior(fitted, genes, chosen) if moderate else {}
    most_df = fitted.own.df[fitted.obstacle.isna()].sum() if moderate else np.inf
    return {"formula": design.formula, "most_df": most_df}, _not_empty(given)


def _given_prior(fitted: Fitted, genes: WeightedGenes, chosen: Codes) -> dict[str, Any]:
    usable = fitted.obstacle.isna()
    level = trend_of(genes, usable)
    return {
        "sizes": np.column_stack([fitted.own.size, fitted.own.size_df])[usable],
        "level": None if level is None else level[usable],
        "place_in_sizes": usable.cumsum()[chosen],
        "centre": fitted.prior.centre[chosen],
        "precision": fitted.prior.precision[chosen],
    }


def _not_empty(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: array for name, array in arrays.items() if array is not None and array.size}


JOBS = {"reml": _reml}
