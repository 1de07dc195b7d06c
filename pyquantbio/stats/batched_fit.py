"""Weighted least squares for many genes at once, each on the values that it has.

Rows that agree in every factor may be merged into a *pool*: the fit of the pools' means, with their summed
weights and the scatter within them, is the fit of the rows. Genes are the last axis of every array.

With M the projection that `absorption` makes, X the other columns and W the weights:

    X'WMX = LL'        scores = L^-1 X'WMy        rss = y'WMy - scores'scores

A score's square is the reduction in the sum of squares from its column, after the columns before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyquantbio.stats.absorption import OneFactor, TwoFactors, largest_block
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import finest, n_levels, ratio, sum_by
from pyquantbio.stats.triangular import cholesky, column_squares, cross, dot, forward, not_aliased

MOST_COLUMNS = 2000
MOST_DESIGN_VALUES = 50_000_000  # pools times columns
# Up to so many levels, columns are quicker than absorbing a second factor.
_FEW_LEVELS = 8
# Sums of squares carry rounding errors in proportion to the values' own squares.
_ROUNDING = 1e-12
# Genes with their own weights each have their own design, and are quickest while those fit the CPU's cache.
_CACHED_VALUES = 400_000
# But each batch indexes all the rows anew, so batches that shrank as the rows grew would take quadratic time.
_ENOUGH_IN_A_BATCH, _FEWEST_IN_A_BATCH, _MOST_BATCH_VALUES = 96, 16, 25_000_000


@dataclass(frozen=True)
class Scatter:
    """Weighted sums of products about the pools' means, of covariates (x) and values (y)."""

    xx: Floats  # covariates, covariates, genes
    xy: Floats  # covariates, genes
    yy: Floats  # pools, genes
    df: Floats  # of `yy`


@dataclass(frozen=True)
class Pools:
    """A batch of genes. What they all share has length one on the genes' axis."""

    mean: Floats  # pools, genes; any finite number where the weight is zero
    weight: Floats  # pools, genes
    covariates: Floats  # pools, covariates, genes
    n_rows: Floats  # genes
    within: Scatter | None = None
    centre: Floats | float = 0.0  # what was subtracted from each gene

    @cached_property
    def weighted(self) -> Floats:
        return self.mean if (self.weight == 1).all() else self.weight * self.mean

    @cached_property
    def squares(self) -> Floats:
        return dot(self.weighted, self.mean) + (self.within.yy.sum(axis=0) if self.within else 0)

    @cached_property
    def rounding(self) -> Floats:
        """The largest mean square that could be rounding error alone."""
        return _ROUNDING * (ratio(self.squares, self.n_rows) + self.centre**2)

    def absorbing(self, factors: list[Codes]) -> tuple[OneFactor, Floats]:
        """M for one or two factors, and y'W(I - M)y. Several fits of a batch absorb the same ones."""
        key = tuple(codes.tobytes() for codes in factors)
        if key not in self._absorbed:
            absorbed = (TwoFactors if len(factors) == 2 else OneFactor)(self.weight, *factors)
            self._absorbed[key] = absorbed, absorbed.explained(self.weighted)
        return self._absorbed[key]

    @cached_property
    def _absorbed(self) -> dict[tuple[bytes, ...], tuple[OneFactor, Floats]]:
        return {}

    def times(self, weights: Floats) -> "Pools":
        """With each pool's weight multiplied. No covariate may vary within a pool."""
        if (weights == 1).all():
            return self
        within = self.within and replace(self.within, yy=self.within.yy * weights[:, None])
        return replace(self, weight=self.weight * weights[:, None], within=within)


class PooledFit:
    """The fit of the covariates and `factors`, and after them of the columns of `last`."""

    def __init__(self, pools: Pools, factors: Sequence[Codes], last: Floats | None = None) -> None:
        self._pools = pools
        absorbed, others = _split(factors)
        self._absorbed, by_absorbed = pools.absorbing(absorbed)
        dummies = [codes[:, None] == np.arange(1, n_levels(codes)) for codes in others]
        columns = _side_by_side(pools.covariates, dummies if last is None else [*dummies, last])
        weight, n_covariates = pools.weight[:, None], pools.covariates.shape[1]
        self._centred = self._absorbed.residuals(columns)
        self._weighted = weight * self._centred

        gram, scale = cross(columns, self._weighted), cross(columns**2, weight)[:, 0]
        products = cross(self._weighted, pools.mean[:, None])
        if pools.within:
            gram[:n_covariates, :n_covariates] += pools.within.xx
            scale[:n_covariates] += np.einsum("iig->ig", pools.within.xx)
            products[:n_covariates, 0] += pools.within.xy
        self.root = cholesky(gram, scale)
        self.kept = not_aliased(self.root)
        self.scores = forward(self.root, products)[:, 0]

        explained = by_absorbed + dot(self.scores, self.scores)
        self.df = pools.n_rows - self._absorbed.rank - self.kept.sum(axis=0)
        self.rss = np.maximum(pools.squares - explained, 0)

    def loadings(self, term: Codes) -> Floats:
        """L^-1 X'WMZ: how each level's random effect enters each score."""
        return forward(self.root, sum_by(term, self._weighted).swapaxes(0, 1))

    def left_of(self, term: Codes) -> Floats:
        """What the fit leaves of each level's column of Z. The sum is the term's coefficient in E[rss]."""
        return self._absorbed.left_of(term) - column_squares(self.loadings(term))

    def residuals(self) -> Floats:
        """Each pool's mean, minus its fitted value."""
        basis = forward(self.root, self._centred.swapaxes(0, 1))
        left = self._absorbed.residuals(self._pools.mean[:, None]) - cross(basis, self.scores[:, None])
        return left[:, 0]


def n_columns(factors: Sequence[Codes]) -> int:
    """About how many equations a `PooledFit` of `factors` solves together."""
    absorbed, others = _split(factors)
    return sum(map(n_levels, others)) + (largest_block(*absorbed) if len(absorbed) == 2 else 0)


def batch_size(n_pools: int, columns: int) -> int:
    """How many genes to fit at once, where each has its own weights."""
    each = n_pools * max(columns, 1)
    return max(
        _CACHED_VALUES // each, min(_ENOUGH_IN_A_BATCH, _MOST_BATCH_VALUES // each), _FEWEST_IN_A_BATCH
    )


def _split(factors: Sequence[Codes]) -> tuple[list[Codes], list[Codes]]:
    """The factors to absorb, and those that get columns."""
    ordered = finest(factors)
    count = 2 if len(ordered) > 1 and n_levels(ordered[1]) > _FEW_LEVELS else 1
    return ordered[:count], ordered[count:]


def _side_by_side(covariates: Floats, dummies: list[Floats]) -> Floats:
    genes = covariates.shape[2] if covariates.size else 1
    shaped = (np.broadcast_to(block[:, :, None], (*block.shape, genes)) for block in dummies)
    return np.concatenate([covariates[:, :, :genes], *shaped], axis=1)
