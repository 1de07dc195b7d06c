"""One study, from its values to the tables of its result."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyquantbio._design import Design
from pyquantbio._methods.against_rest import against_rest
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._methods.reml.model import Fitted, first_that_holds, fit_genes
from pyquantbio._methods.reml.row_weights import row_weights, with_row_weights
from pyquantbio._methods.reml.weights import weighted_genes
from pyquantbio._methods.study import Study
from pyquantbio._results.schema import OK, Part, Test, contrast_columns
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.fdr import benjamini_hochberg

NOT_CONVERGED = "not converged"
RESIDUAL = "residual"


def fit_study(study: Study, *, moderate: bool, auto: bool) -> Part:
    genes, design = weighted_genes(study, auto)
    weights = row_weights(genes, design) if auto and not study.data.cells else None
    genes = with_row_weights(genes, design, weights)
    fitted = fit_design(genes, design, moderate)
    tests = [
        Test(contrast.name, _contrast_table(genes, fitted, place), contrast.direction)
        for place, contrast in enumerate(design.contrasts)
    ]
    if design.joint is not None:
        tests.append(Test(design.hypothesis, _joint_table(genes, fitted, design.joint.shape[1])))
    _check_tested(tests, design)

    usable = np.where(fitted.obstacle.isna(), 1, np.nan)[:, None]
    explained = fitted.own.explained * usable
    matrices = {"shares": explained / explained.sum(axis=1, keepdims=True)} | _against_rest(fitted, design)
    if design.random:
        matrices["variance"] = fitted.own.components[:, :-1] * usable
    return Part(tests, _facts(design, fitted, moderate, weights), matrices, weights)


def fit_design(genes: WeightedGenes, design: Design, moderate: bool) -> Fitted:
    """Its contrasts come first, and then each group against the rest."""
    vectors = [contrast.vector[:, None] for contrast in design.contrasts]
    vectors.append(np.nan_to_num(design.against_rest) if design.groups else design.matrix.T[:, :0])
    return fit_genes(genes, np.hstack(vectors), design.joint, moderate=moderate, term_of=design.term_of)


def _contrast_table(genes: WeightedGenes, fitted: Fitted, place: int) -> pd.DataFrame:
    log2fc, se, df = (x[:, place] for x in (fitted.tests.estimate, fitted.tests.se, fitted.tests.df))
    columns = contrast_columns(log2fc, np.where(np.isnan(df), np.nan, se), df)
    df_num = np.where(np.isnan(log2fc), 0.0, 1.0)
    return _table(genes, fitted, columns, columns["t"] ** 2, df_num, df, df_num < 1)


def _joint_table(genes: WeightedGenes, fitted: Fitted, n_contrasts: int) -> pd.DataFrame:
    tests = fitted.tests
    return _table(genes, fitted, {}, tests.f, tests.df_num, tests.df_den, tests.df_num < n_contrasts)


def _table(
    genes: WeightedGenes,
    fitted: Fitted,
    columns: dict[str, Floats],
    f: Floats,
    df_num: Floats,
    df: Floats,
    cut: Mask,
) -> pd.DataFrame:
    cases = {name: fitted.obstacle == name for name in fitted.obstacle.categories}
    cases["groups cannot be compared"] = df_num == 0
    cases["no error left"] = cases["no error left"] | (np.isnan(df) & (df_num > 0))
    cases |= {
        NOT_CONVERGED: ~(fitted.own.converged & fitted.tests.converged),
        "some groups not compared": cut,
    }
    f, df_num = (np.where(np.isnan(df), np.nan, x) for x in (f, df_num))
    pvalue = special.fdtrc(df_num, df, f)
    test = {"F": f, "df_num": df_num, "df_den": df, "pvalue": pvalue, "qvalue": benjamini_hochberg(pvalue)}
    about = {
        "status": first_that_holds(cases | {OK: np.ones(len(f), bool)}),
        "mean": genes.level,
        "var_residual": np.where(fitted.obstacle.isna(), fitted.own.components[:, -1], np.nan),
    }
    return pd.DataFrame(columns | test | about)


def _check_tested(tests: list[Test], design: Design) -> None:
    for test in tests:
        if test.table["pvalue"].isna().all():
            raise InputError(
                f"No gene can be tested for {test.name} ({test.table['status'].mode()[0]}) in the model "
                f"{design.text}. Each group needs values from two or more units, such as donors."
            )


def _against_rest(fitted: Fitted, design: Design) -> dict[str, Floats]:
    if not design.groups:
        return {}
    n_groups, known = len(design.groups), np.where(np.isnan(design.against_rest[0]), np.nan, 1)
    log2fc, se, df = (
        x[:, -n_groups:] * known for x in (fitted.tests.estimate, fitted.tests.se, fitted.tests.df)
    )
    t = log2fc / np.where(np.isnan(df), np.nan, se)
    return against_rest(log2fc, t, 2 * special.stdtr(df, -np.abs(t)))


def _facts(design: Design, fitted: Fitted, moderate: bool, weights: Floats | None) -> dict[str, Any]:
    random = [term.name for term in design.random]
    fixed = design.coding.term_names[: design.term_of.max() + 1]
    lists = {"groups": design.groups, "random": random, "shares": [*fixed, *random, RESIDUAL]}
    facts = {name: np.array(names, dtype=object) for name, names in lists.items()}
    prior = {"df_prior": float(fitted.prior.df.max())} if moderate else {}
    return facts | prior | {"model": design.text, "weighted": weights is not None}
