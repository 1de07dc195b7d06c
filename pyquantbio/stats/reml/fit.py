"""The passes over a batch of genes. `values` and `weights` are genes by rows."""

from dataclasses import dataclass, replace

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.reml.criterion import Criterion, Prior
from pyquantbio.stats.reml.hypotheses import Inference, JointTest
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.outliers import prior_hold
from pyquantbio.stats.reml.products import ByGene, GeneRows, Products
from pyquantbio.stats.reml.search import best_splits, descend, first_splits
from pyquantbio.stats.reml.shares import variance_by_term

_ROUNDING = 1e-26  # of a sum of squares: a residual this small is the arithmetic's
_ROUGH_STEP = 0.1  # leaves about 1% of a variance


@dataclass(frozen=True)
class RoughFit(ByGene):
    """What a mean-variance trend needs."""

    fitted: Floats  # Xb alone: with the predicted random effects, a weight would follow its own value's noise
    variance: Floats  # the residual's, at a weight of 1
    ratios: Floats


@dataclass(frozen=True)
class OwnFit(ByGene):
    """Each gene by REML alone."""

    splits: Floats
    ratios: Floats
    converged: Mask
    components: Floats  # each term's variance, and the residual's at the gene's mean weight
    explained: Floats  # the variance that is due to each fixed term, each random term and the residual
    size: Floats  # s2 t, which has the prior
    size_df: Floats
    flatness: Floats
    n_values: Codes
    df: Floats
    constant: Mask
    exact: Mask  # whether the model leaves no residual


@dataclass(frozen=True)
class GeneTests(ByGene):
    estimate: Floats  # these three are genes by contrasts
    se: Floats
    df: Floats
    f: Floats  # these three are of the joint test
    df_num: Floats
    df_den: Floats
    converged: Mask


def rough_fit(layout: Layout, values: Floats, weights: Floats) -> RoughFit:
    rows = GeneRows.of(layout, values, weights)
    products, flat = Products.of(layout, rows), Prior.flat(len(values), len(layout.terms))
    splits = descend(layout, products, flat, first_splits(layout, products), _ROUGH_STEP).splits
    at = Criterion(layout, products, flat, splits)
    fitted = (rows.rough + at.equations.coefficients) @ layout.basis.T
    return RoughFit(fitted, at.variance, at.ratios)


def own_fit(layout: Layout, values: Floats, weights: Floats, term_of: Codes, thorough: bool) -> OwnFit:
    """`term_of` numbers the fixed term of each column of X, with -1 for the intercept."""
    rows = GeneRows.of(layout, values, weights)
    products, seen = Products.of(layout, rows), rows.weights > 0
    best = best_splits(layout, products, thorough)
    at = Criterion(layout, products, Prior.flat(*best.splits.shape), best.splits)
    hypotheses, n_values = Inference(at, rows.rough), seen.sum(axis=1)
    at_mean_weight = ratio(n_values, rows.weights.sum(axis=1))
    components = at.variance[:, None] * np.column_stack([at.ratios, at_mean_weight])
    explained = variance_by_term(layout, rows.weights, hypotheses.coefficients, components, term_of)
    level = np.abs(np.where(seen, values, 0)).max(axis=1)
    exact = at.equations.rss <= _ROUNDING * level**2 * rows.weights.sum(axis=1) + at.equations.rounding
    constant = np.where(seen, values, np.inf).min(axis=1) == np.where(seen, values, -np.inf).max(axis=1)
    return OwnFit(
        splits=best.splits,
        ratios=at.ratios,
        converged=best.converged,
        components=components,
        explained=explained,
        size=at.variance * at.size,
        size_df=hypotheses.size_df,
        flatness=hypotheses.flatness,
        n_values=n_values,
        df=products.df,
        constant=constant,
        exact=exact | hypotheses.unbounded,
    )


def tested(
    layout: Layout,
    values: Floats,
    weights: Floats,
    splits: Floats,
    prior: Prior,
    own_part: Floats,
    vectors: Floats,
    joint: Floats | None,
) -> GeneTests:
    """The contrasts and the joint test: at the genes' own `splits`, or with a prior at the posterior mode.

    A gene's contrasts are its row of `own_part` plus each column of `vectors`.
    """
    rows = GeneRows.of(layout, values, weights)
    products, vectors = Products.of(layout, rows), own_part[:, :, None] + vectors
    if not prior.precision.any():
        at = Criterion(layout, products, prior, splits)
        return _tests(at, rows.rough, vectors, joint, np.ones(len(values), bool))
    mode = descend(layout, products, prior, (splits + prior.centre) / 2)
    at = Criterion(layout, products, prior, mode.splits)
    tests, prior = _tests(at, rows.rough, vectors, joint, mode.converged), replace(prior, hold=prior_hold(at))
    outlying = np.flatnonzero((prior.hold < 1).any(axis=1))
    if len(outlying):
        products, prior = products[outlying], prior[outlying]
        mode = descend(layout, products, prior, mode.splits[outlying])
        at = Criterion(layout, products, prior, mode.splits)
        freed = _tests(at, rows.rough[outlying], vectors[outlying], joint, mode.converged)
        tests[outlying] = _more_cautious(tests[outlying], freed)
    return tests


def _more_cautious(held: GeneTests, freed: GeneTests) -> GeneTests:
    """Each test from the fit that gives it the larger error.

    A freed term leaves less to the residual, and a test within its levels would gain from the very values
    that singled the gene out.
    """
    each, joint = freed.se > held.se, freed.f < held.f
    chosen = dict.fromkeys(["estimate", "se", "df"], each) | dict.fromkeys(["f", "df_num", "df_den"], joint)
    figures = {name: np.where(at, getattr(freed, name), getattr(held, name)) for name, at in chosen.items()}
    return GeneTests(**figures, converged=held.converged & freed.converged)


def _tests(at: Criterion, rough: Floats, vectors: Floats, joint: Floats | None, converged: Mask) -> GeneTests:
    hypotheses = Inference(at, rough)
    together = JointTest(*np.full((3, len(rough)), np.nan)) if joint is None else hypotheses.joint(joint)
    return GeneTests(**vars(hypotheses.contrasts(vectors)), **vars(together), converged=converged)
