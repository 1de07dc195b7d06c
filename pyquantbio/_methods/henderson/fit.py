"""Henderson's test of one study: its values, their weights, each hypothesis, and the tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._design import Design
from pyquantbio._design.hypotheses import minus
from pyquantbio._methods.against_rest import against_rest
from pyquantbio._methods.henderson.log_values import cells_to_weight_by, log_values
from pyquantbio._methods.henderson.plan import Plan, VarianceWeights
from pyquantbio._methods.henderson.pool import PooledMatrix, as_index
from pyquantbio._methods.henderson.suitability import unpaired_levels
from pyquantbio._methods.moderation import moderated
from pyquantbio._methods.study import Study
from pyquantbio._results.schema import OK, Part, Test, contrast_columns
from pyquantbio._runtime.progress import track
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.array_weights import representative, weights_that_differ
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.f_tail import f_tail
from pyquantbio.stats.fdr import benjamini_hochberg

# A weight for each row needs a sum for each row and gene.
MOST_WEIGHTED_ROWS = 10_000
MOST_WEIGHTED_VALUES = 100_000_000


@dataclass(frozen=True)
class HendersonOptions:
    """Those of ``tl.henderson``. `gene` is equal for replicate spots."""

    gene: Codes | None
    independent_spots: bool
    weights: str | None
    moderate: bool
    random_treatment: bool


@dataclass(frozen=True)
class _Hypothesis:
    """One hypothesis, with a column for each gene."""

    columns: dict[str, Any]
    matrices: dict[str, Floats]
    rest_se: Floats  # of each group's difference from the rest
    error: Floats  # the denominator and its df, before moderation
    prior: dict[str, float]


def fit(options: HendersonOptions, study: Study) -> Part:
    """Each group against the reference, if one is named, and the F test of all the tested groups."""
    design, terms = study.design, study.design.terms
    layout: dict[str, Any] = {
        "pool_per_row": _needs_each_row(study, options),
        "n_spots": 1 if options.gene is None else int(np.bincount(options.gene).max()),
        "independent_spots": options.independent_spots,
    }
    plan = Plan(terms, **layout)
    values = log_values(study, options.weights, options.gene, options.independent_spots)
    pooled = PooledMatrix(values, terms, plan.pool)
    weights = _weights(options.weights, plan, pooled, per_row=layout["pool_per_row"])

    def tested(plan: Plan) -> _Hypothesis:
        return _tested(plan, pooled, weights, options, trend=study.data.sequencing)

    overall, by_spot = tested(plan), slice(None) if options.gene is None else options.gene

    def of_spots(columns: dict[str, Any]) -> pd.DataFrame:
        return pd.DataFrame({name: column[by_spot] for name, column in columns.items()}, copy=False)

    tests, errors = [], []
    for pair in _pairs(design):
        own = plan if design.pair else Plan(replace(terms, tested=list(pair)), **layout)
        found = overall if design.pair else tested(own)
        table = found.columns | _difference(found, own.terms.tested.index(pair[0]))
        tests.append(Test(minus(*pair), of_spots(table), pair))
        errors.append(found.error)
    if not design.pair:
        tests.append(Test(design.hypothesis, of_spots(overall.columns)))
        errors.append(overall.error)

    log2fc = overall.matrices["rest_log2fc"]
    t = log2fc / overall.rest_se
    # Of two groups, each one's test against the rest is the F test.
    pvalue = (
        np.tile(overall.columns["pvalue"], (2, 1))
        if len(t) == 2
        else f_tail(t**2, 1, overall.columns["df_den"])
    )
    by_gene = overall.matrices | {"error": np.vstack(errors)}
    matrices = against_rest(log2fc.T, t.T, pvalue.T) | {name: matrix.T for name, matrix in by_gene.items()}
    facts = _facts(plan, options) | overall.prior | {"trend": bool(overall.prior) and study.data.sequencing}
    facts["by_cells"] = cells_to_weight_by(study, options.weights) is not None
    facts["weighted"] = weights.of_arrays is not None or weights.of_units is not None
    _warn_of_gaps(plan, overall, weights, study.subset)
    return Part(tests, facts, {name: m[by_spot] for name, m in matrices.items()}, plan.by_row(weights))


def _needs_each_row(study: Study, options: HendersonOptions) -> bool:
    n_rows = int(study.design.rows.sum())
    if options.weights == "arrays" and n_rows > MOST_WEIGHTED_ROWS:
        raise InputError(
            f'weights="arrays" takes up to {MOST_WEIGHTED_ROWS:,} rows, and there are {n_rows:,}. '
            "Single cells need no array weights: leave the option out."
        )
    if options.weights == "arrays" or study.counts is not None or study.data.weights is not None:
        return True
    few = n_rows <= min(MOST_WEIGHTED_ROWS, MOST_WEIGHTED_VALUES // study.samples.n_vars)
    return options.weights == "auto" and few and not study.design.terms.units and not study.data.cells


def _weights(choice: str | None, plan: Plan, pooled: PooledMatrix, *, per_row: bool) -> VarianceWeights:
    if choice is None or not (per_row or plan.terms.units):
        return VarianceWeights()
    genes = representative(pooled.level) if choice == "auto" else None
    batches = [pooled.pools(part) for part in pooled.split(plan.factors.n_columns, genes)]
    if choice == "arrays":
        return VarianceWeights(of_arrays=plan.residuals_of_arrays(batches).weights())
    if plan.terms.units:
        return VarianceWeights(of_units=weights_that_differ(plan.residuals_of_units(batches)))
    return VarianceWeights(of_arrays=weights_that_differ(plan.residuals_of_arrays(batches)))


def _pairs(design: Design) -> list[tuple[str, str]]:
    """Each group with its reference, which is the first of the tested groups where one is named."""
    if design.pair:
        return [design.pair]
    named = design.request.group is not None or design.request.reference is not None
    return [(group, design.groups[0]) for group in design.groups[1:]] if named else []


def _tested(
    plan: Plan, pooled: PooledMatrix, weights: VarianceWeights, options: HendersonOptions, *, trend: bool
) -> _Hypothesis:
    batches = pooled.split(plan.factors.n_columns)
    found: dict[str, Any] = {}
    for genes in track(batches, "Testing genes", len(batches)):
        for name, part in plan.test(pooled.pools(genes), weights, random=options.random_treatment).items():
            if name not in found:
                found[name] = np.empty((*part.shape[:-1], len(pooled.level)), dtype=part.dtype)
            found[name][..., as_index(genes)] = part
    status, testable = _status(found, plan.df_num)
    unmoderated = np.where(testable, [found["denominator"], found["df_den"]], np.nan)
    (error, df_den), prior = unmoderated, {}
    if options.moderate and testable.any():
        shrunk = moderated(error, df_den, pooled.level if trend else None)
        error, df_den = shrunk.variance, shrunk.df
        prior = {"df_prior": shrunk.df_prior, "var_prior": float(np.median(shrunk.var_prior[testable]))}
    f, df_num = found["numerator"] / error, np.where(testable, found["df_num"], np.nan)
    pvalue = f_tail(f, df_num, df_den)
    columns = {"F": f, "df_num": df_num, "df_den": df_den, "pvalue": pvalue}
    columns |= {"qvalue": benjamini_hochberg(pvalue), "status": status}
    columns |= {"var_residual": found["variance"][-1], "mean": pooled.level}
    matrices = {
        "variance": found["variance"][:-1],
        "effects": found.get("predicted", found["effects"]),
        "rest_log2fc": found["effects"] * found["against_rest"],
    }
    rest_se = found["unscaled_sd"] * found["against_rest"] * np.sqrt(error)
    return _Hypothesis(columns, matrices, rest_se, unmoderated, prior)


def _status(found: dict[str, Any], df_complete: int) -> tuple[pd.Categorical, Mask]:
    """Why each gene was not tested in full, and whether it was tested."""
    untestable = {
        "no values": found["n_rows"] == 0,
        "groups cannot be compared": found["df_num"] == 0,
        "no error left": np.isnan(found["denominator"]),
        "constant": found["constant"],
        "no variation within groups": found["no_noise"],
        "error variance not positive": found["denominator"] <= 0,
    }
    cases = untestable | {"some groups not compared": found["df_num"] < df_complete}
    codes = np.select(list(cases.values()), range(len(cases)), len(cases))
    return pd.Categorical.from_codes(codes, [*cases, OK]), codes >= len(untestable)


def _difference(found: _Hypothesis, place: int) -> dict[str, Floats]:
    """Of two groups, the rest is the other one."""
    return contrast_columns(
        found.matrices["rest_log2fc"][place], found.rest_se[place], found.columns["df_den"]
    )


def _facts(plan: Plan, options: HendersonOptions) -> dict[str, Any]:
    terms = plan.terms
    lists = {
        "groups": terms.tested,
        "random": [terms.groupby] * options.random_treatment + list(terms.random),
        "fixed": [*terms.covariates, *terms.fixed],
        "confounded": plan.confounded,
    }
    texts = {
        "model": plan.formula(random_treatment=options.random_treatment),
        "error_term": plan.error_term,
        "groupby": terms.groupby,
        "unpaired": unpaired_levels(terms) or "",
    }
    return texts | {name: np.array(names, dtype=object) for name, names in lists.items()}


def _warn_of_gaps(plan: Plan, found: _Hypothesis, weights: VarianceWeights, subset: str | None) -> None:
    where, untested = "" if subset is None else f"In {subset!r}, ", np.isnan(found.error[0])
    if plan.confounded:
        hidden = f" Not compared at all: {listing(plan.untested)}." if plan.untested else ""
        warn(
            f"{where}{plan.terms.groupby!r} is partly confounded with {listing(map(repr, plan.confounded))}, "
            f"so only {plan.df_num} of its degrees of freedom could be tested.{hidden}"
        )
    if unpaired := unpaired_levels(plan.terms):
        warn(f"{where}{unpaired}, so Henderson's test leaves them out of the comparison. tl.reml uses them.")
    if weights.of_arrays is not None and (weights.of_arrays == 1).all() and not untested.all():
        warn("Every array has weight 1: estimating weights needs two residual degrees of freedom or more.")
