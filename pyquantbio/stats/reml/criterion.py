"""Minus twice the log of the restricted likelihood, times a prior if there is one, with s2 profiled out.

The search is over each term's *split*, f_k = log(1 + m_k g_k), where m_k is the weight of one of its levels.
In a balanced design that is the log of the ratio of two expected mean squares, in which the criterion is
convex and close to a parabola.

The prior has two parts. The *size* of the variance, s2 t with t = 1 + sum_k t_k g_k (`Products.in_size`), is
d0 s0 / chi-squared on d0 degrees of freedom, as in Smyth 2004. The splits are normal. On d residual degrees
of freedom, with q = y'Py + d0 s0 / t, the best s2 is q / (d + d0) and the criterion is

    log|V| + log|X'V^-1 X| + (d + d0) log q + d0 log t + sum_k precision_k (f_k - centre_k)^2.

A term whose variance is far above the prior's is held by it only in part, h_k < 1 (see `outliers`). That
multiplies its precision and its t_k. At h_k = 0 the term's variance is the gene's own, and the others are
still moderated.

Without a prior, d0 and the precisions are zero and this is lme4's REML criterion (Bates et al. 2015, eq. 41).
The derivatives of its first three terms are those of Harville 1977, section 5.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.reml.equations import Equations
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.products import ByGene, Products
from pyquantbio.stats.reml.small_matrices import diagonal, dot, outer

_TINY = 1e-100


@dataclass(frozen=True)
class Prior(ByGene):
    df: Floats  # d0
    variance: Floats  # s0
    centre: Floats  # genes by terms
    precision: Floats
    hold: Floats  # h

    @classmethod
    def flat(cls, n_genes: int, n_terms: int) -> Self:
        (df, variance), (centre, precision) = np.zeros((2, n_genes)), np.zeros((2, n_genes, n_terms))
        return cls(df, variance, centre, precision, np.ones((n_genes, n_terms)))


@dataclass(frozen=True)
class Slopes(ByGene):
    """The criterion and its derivatives by the splits."""

    value: Floats
    gradient: Floats
    hessian: Floats
    expected: Floats  # the Hessian's expectation, which is never negative


class Criterion:
    """At given splits. `variance` is s2, on `df` degrees of freedom were the splits known."""

    def __init__(self, layout: Layout, products: Products, prior: Prior, splits: Floats) -> None:
        self.products, self.splits = products, splits
        self.ratios = np.expm1(splits) / products.level_weight
        self.stretch = self.ratios + 1 / products.level_weight  # dg/df, and the second derivative too
        self.equations = Equations(layout, products, self.ratios)
        self._use(prior)

    def with_prior(self, prior: Prior) -> Self:
        """From the same equations."""
        other = copy(self)
        other._use(prior)
        return other

    def _use(self, prior: Prior) -> None:
        self.prior, self.precision = prior, prior.hold * prior.precision
        self.size = 1 + dot(self.products.in_size, prior.hold * self.ratios)  # t
        self._prior_squares = prior.df * prior.variance / self.size
        self._squares = np.maximum(self.equations.rss + self._prior_squares, _TINY)  # q
        self.df = np.maximum(self.products.df + prior.df, _TINY)
        self.variance = self._squares / self.df

    @property
    def value(self) -> Floats:
        offset = self.splits - self.prior.centre
        penalty = self.prior.df * np.log(self.size) + dot(self.precision * offset, offset)
        return self.equations.log_det + self.df * np.log(self._squares) + penalty

    @property
    def size_slope(self) -> Floats:
        """d log t / dg."""
        return self.prior.hold * self.products.in_size / self.size[:, None]

    @property
    def variance_slope(self) -> Floats:
        """d log s2 / dg."""
        falls = self.equations.traces.single_y + self._prior_squares[:, None] * self.size_slope
        return -falls / self._squares[:, None]

    @property
    def scale_slope(self) -> Floats:
        """The expected second derivative by g and log s2, before s2 is profiled out."""
        return self.equations.traces.single + self.prior.df[:, None] * self.size_slope

    def slopes(self) -> Slopes:
        traces, of_scale, of_variance = self.equations.traces, self.scale_slope, self.variance_slope
        df, prior_df, squares, prior_squares = (
            x[:, None, None] for x in (self.df, self.prior.df, self._squares, self._prior_squares)
        )
        of_size = outer(self.size_slope, self.size_slope)
        gradient = (of_scale + self.df[:, None] * of_variance) * self.stretch
        of_squares = 2 * (traces.double_y + prior_squares * of_size) / squares
        hessian = df * (of_squares - outer(of_variance, of_variance)) - traces.double - prior_df * of_size
        expected = traces.double + prior_df * of_size - outer(of_scale, of_scale) / df

        stretch = outer(self.stretch, self.stretch)
        hessian, expected = hessian * stretch, expected * stretch
        diagonal(hessian)[:] += gradient + 2 * self.precision
        diagonal(expected)[:] += 2 * self.precision
        gradient += 2 * self.precision * (self.splits - self.prior.centre)
        return Slopes(self.value, gradient, hessian, expected)
