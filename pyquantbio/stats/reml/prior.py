"""The normal prior of the splits, from all genes (empirical Bayes).

Near a gene's posterior mode its likelihood is taken as normal, with the expected information (Laplace's
approximation, as in Breslow and Clayton 1993). That leaves a random-effects meta-regression over the genes,
whose centre follows a trend in their mean level. The modes are then found again, a few times over. Gross
outliers are left out, since the prior will not hold them.
"""

from dataclasses import replace

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.reml.criterion import Criterion, Prior
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.outliers import upper_tail
from pyquantbio.stats.reml.products import GeneRows, Products
from pyquantbio.stats.reml.search import RIDGE, descend
from pyquantbio.stats.reml.small_matrices import diagonal, inverse_root, times

# Genes are taken evenly from all levels. In a large study each says more, and the prior matters less.
_ENOUGH_GENES = 1500
_MOST_VALUES = 4_000_000
GENES_FOR_A_TREND = 100
_ROUNDS = 4
_INNER_ROUNDS = 8
_ROUGH_STEP = 0.2
_OUTLYING_TAIL = 1e-3
_LARGEST_START = 5.0


def with_split_prior(
    layout: Layout, values: Floats, weights: Floats, level: Floats, splits: Floats, prior: Prior
) -> Prior:
    """Adds to the `prior` of the size. `splits` are the genes' own; those with no prior are left out."""
    ranked = np.flatnonzero(prior.variance > 0)
    ranked = ranked[np.argsort(level[ranked], kind="stable")]
    rank = np.zeros(len(level))
    rank[ranked] = np.linspace(-1, 1, len(ranked))
    trend = np.vander(rank, 3 if len(ranked) >= GENES_FOR_A_TREND else 1)
    most = np.clip(_MOST_VALUES // layout.values_per_gene, GENES_FOR_A_TREND, _ENOUGH_GENES)
    genes = ranked[np.linspace(0, len(ranked) - 1, min(most, len(ranked))).round().astype(int)]
    products = Products.of(layout, GeneRows.of(layout, values[genes], weights[genes]))
    coefficients, precision = _estimate(layout, products, prior[genes], splits[genes], trend[genes])
    return replace(prior, centre=trend @ coefficients, precision=np.broadcast_to(precision, splits.shape))


def _estimate(
    layout: Layout, products: Products, prior: Prior, splits: Floats, trend: Floats
) -> tuple[Floats, Floats]:
    """The centres' coefficients, `trend`'s columns by terms, and each term's precision."""
    # Where a gene's residual variance is zero, its own search ends on a ridge, wherever rounding leaves it.
    splits = np.maximum(splits - np.maximum(splits.max(axis=1, keepdims=True) - _LARGEST_START, 0), 0)
    coefficients: Floats = np.linalg.lstsq(trend, splits)[0].astype(float)
    precision: Floats = np.ones(splits.shape[1])
    for _ in range(_ROUNDS):
        both = replace(prior, centre=trend @ coefficients, precision=np.broadcast_to(precision, splits.shape))
        splits = descend(layout, products, both, splits, _ROUGH_STEP).splits
        mode = Criterion(layout, products, both, splits)
        inlying = (upper_tail(mode) > _OUTLYING_TAIL).all(axis=1)
        slopes = mode.with_prior(prior).slopes()[inlying]
        information = slopes.expected / 2
        evidence = times(information, splits[inlying]) - slopes.gradient / 2
        for _ in range(_INNER_ROUNDS):
            coefficients, precision = _meta_regression(information, evidence, trend[inlying], precision)
    return coefficients, precision


def _meta_regression(
    information: Floats, evidence: Floats, trend: Floats, precision: Floats
) -> tuple[Floats, Floats]:
    """Generalised least squares for the centres, and MacKay's (1992) update of the precisions.

    `evidence` is a gene's information times its estimate, which stays finite where it has no information.
    """
    root = inverse_root(information + np.diag(precision))
    covariance = root.mT @ root  # of a gene's splits, given the prior
    shrinkage = precision[:, None] * covariance
    weight = shrinkage @ information  # the inverse of (information^-1 + precision^-1)
    width = trend.shape[1] * len(precision)
    normal = np.einsum("ga,gb,gkl->akbl", trend, trend, weight, optimize=True).reshape(width, width)
    wanted = (trend.T @ times(shrinkage, evidence)).ravel()
    coefficients = np.linalg.solve(normal + RIDGE * np.eye(width), wanted).reshape(trend.shape[1], -1)
    departure = times(covariance, evidence - times(information, trend @ coefficients))
    informed = (1 - diagonal(shrinkage)).sum(axis=0)
    # One made-up gene, a unit away, keeps a few genes that happen to agree from fixing the split.
    return coefficients, (informed + 1) / (np.square(departure).sum(axis=0) + 1)
