"""Contrasts and F tests by generalised least squares, with Satterthwaite's degrees of freedom.

An estimate's variance v has 2 / Var(log v) degrees of freedom. By the delta method, with H the Hessian of the
criterion and d the gradient of log v by the splits (s2 following them),

    Var(log v) = 2 / (df of s2) + 2 d' H^-1 d.

Without a prior this is lmerTest's figure (Kuznetsova et al. 2017), with exact derivatives; as there, a
component that is estimated as zero counts as known. With a prior, H and d are expectations: where a gene and
the prior disagree the posterior can be flat at its mode, though v is no less well known.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.factors import ratio
from pyquantbio.stats.reml.criterion import Criterion, Prior, Slopes
from pyquantbio.stats.reml.products import ByGene
from pyquantbio.stats.reml.search import LARGEST_SPLIT, curvature_root, free_root

_NEGLIGIBLE = 1e-8
# Fewer expected degrees of freedom mean that nothing measures an error, as with one donor in each group.
_FEWEST_DF = 1e-3


@dataclass(frozen=True)
class Estimates(ByGene):
    """Genes by contrasts. All are NaN where gaps hide a contrast, and `df` where its error is unknown."""

    estimate: Floats
    se: Floats
    df: Floats


@dataclass(frozen=True)
class JointTest(ByGene):
    f: Floats
    df_num: Floats
    df_den: Floats


@dataclass(frozen=True)
class _Uncertainty:
    """Of the variances at a fit: the `inverse_root` of H, and d log s2 / dg."""

    at: Criterion
    root: Floats
    variance_slope: Floats

    @classmethod
    def expected(cls, at: Criterion, slopes: Slopes, free: Mask) -> Self:
        return cls(at, free_root(slopes.expected, free), -at.scale_slope / at.df[:, None])

    def df(self, slopes: Floats) -> Floats:
        """Of s2 times quantities whose logs have these `slopes` by the ratios: genes, terms, quantities."""
        spread = self.root @ ((slopes + self.variance_slope[:, :, None]) * self.at.stretch[:, :, None])
        return 1 / (1 / self.at.df[:, None] + np.einsum("gkc,gkc->gc", spread, spread))


class Inference:
    """Of a finished fit. `rough` are the coefficients that were taken out of y beforehand."""

    def __init__(self, at: Criterion, rough: Floats) -> None:
        self._at, self._layout, equations = at, at.equations.layout, at.equations
        fixed = slice(self._layout.n_crossed, None)
        self._root = equations.root[:, fixed, fixed]  # R'R = (X'V^-1 X)^-1
        self._grams = [gram[:, fixed, fixed] for gram in equations.grams]
        self.coefficients = rough + equations.coefficients
        alone, below_bound = at.with_prior(Prior.flat(*at.splits.shape)), at.splits < LARGEST_SPLIT
        slopes = alone.slopes()
        # At the bound and still falling: the terms leave no residual, and the likelihood has no maximum.
        self.unbounded = (~below_bound & (slopes.gradient < -0.5)).any(axis=1)
        self._alone = _Uncertainty.expected(alone, slopes, below_bound)
        if at.prior.precision.any():
            self._uncertainty = _Uncertainty.expected(at, at.slopes(), below_bound)
        else:
            root, _ = curvature_root(slopes, below_bound & (at.splits > 0))
            self._uncertainty = _Uncertainty(at, root, at.variance_slope)

    @property
    def size_df(self) -> Floats:
        """Of the size of the variance; at least 1, since limma's estimate of the prior breaks down near 0."""
        return np.maximum(self._uncertainty.df(self._at.size_slope[:, :, None])[:, 0], 1)

    @property
    def flatness(self) -> Floats:
        """The trace of H^-1: how far the splits can move together at little cost."""
        return np.square(self._uncertainty.root).sum(axis=(1, 2))

    def contrasts(self, vectors: Floats) -> Estimates:
        """`vectors` is genes by X's coefficients by contrasts."""
        vectors = self._layout.to_basis @ vectors
        hidden = np.square(self._at.products.lost @ vectors).sum(axis=1)
        known = np.where(hidden <= _NEGLIGIBLE * np.square(vectors).sum(axis=1), 1, np.nan)
        variance, df = self._variance(self._root @ vectors)
        estimate = np.einsum("gi,gic->gc", self.coefficients, vectors)
        return Estimates(estimate * known, np.sqrt(variance) * known, df * known)

    def joint(self, vectors: Floats) -> JointTest:
        """F is the mean t squared of independent contrasts, and has their mean (Fai and Cornelius 1996).

        With gaps, it tests as much of the hypothesis as can be estimated.
        """
        vectors = self._estimable(self._layout.to_basis @ vectors)
        scaled = self._root @ vectors
        sizes, rotation = np.linalg.eigh(scaled.mT @ scaled)
        used = sizes > _NEGLIGIBLE * sizes[:, -1:]
        variance, df = self._variance(scaled @ rotation)
        estimates = np.einsum("gi,gic->gc", self.coefficients, vectors @ rotation)
        df_num = used.sum(axis=1).astype(float)
        f = ratio(ratio(estimates**2, variance * used).sum(axis=1), df_num, np.nan)
        # The mean of t squared is 1 + 2 / (df - 2). lmerTest gives 2 where one of them has no mean.
        df = np.where(used, df, np.inf)
        fewest, excess = df.min(axis=1), ratio(2, df - 2).sum(axis=1)
        df_den = np.where(fewest <= 2, 2, 2 + 2 * ratio(df_num, excess, np.nan))
        alike = ~(np.where(used, df, 0).max(axis=1) - fewest > _NEGLIGIBLE)
        return JointTest(f, df_num, np.where(df_num == 0, np.nan, np.where(alike, fewest, df_den)))

    def _estimable(self, vectors: Floats) -> Floats:
        """For each gene, `vectors` projected onto those of their combinations that its gaps do not hide."""
        lost = self._at.products.lost
        gaps = np.flatnonzero(lost.any(axis=(1, 2)))
        estimable = np.tile(vectors, (len(lost), 1, 1))
        sizes, directions = np.linalg.eigh(vectors.T @ lost[gaps] @ vectors)
        kept = sizes <= _NEGLIGIBLE * np.square(vectors).sum()
        estimable[gaps] = vectors @ (directions * kept[:, None]) @ directions.mT
        return estimable

    def _variance(self, scaled: Floats) -> tuple[Floats, Floats]:
        """Given R times each contrast. Its squared length has the slope |E_k' R contrast|^2 by g_k."""
        unscaled = np.einsum("gic,gic->gc", scaled, scaled)
        slope = np.empty((len(scaled), len(self._grams), scaled.shape[2]))
        for k, gram in enumerate(self._grams):
            slope[:, k] = ratio(np.einsum("gic,gic->gc", scaled, gram @ scaled), unscaled)
        measured = self._alone.df(slope) > _FEWEST_DF  # by the values themselves: a prior is no replicate
        return unscaled * self._at.variance[:, None], np.where(measured, self._uncertainty.df(slope), np.nan)
