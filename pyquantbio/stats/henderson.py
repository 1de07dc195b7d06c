"""Henderson's method III: F tests and variance components from reductions in sums of squares.

Terms are fitted in turn. Term k's mean square is the fall in the residual sum of squares over the fall in its
degrees of freedom. With Z_j the indicators of random term j, and M_k the projection onto what is left after
term k (Searle 1971, section 10.4):

    E[MS_k] = s_e^2 + sum_j c_kj s_j^2        c_kj = (tr Z_j'W M_(k-1) Z_j - tr Z_j'W M_k Z_j) / df_k

A variance component, and the denominator of F, are the mixes sum_k a_k MS_k that have the right expectation.
Such a mix has Satterthwaite's (sum_k a_k MS_k)^2 / sum_k ((a_k MS_k)^2 / df_k) degrees of freedom.
Genes are the last axis of every array.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import PooledFit, Pools, n_columns
from pyquantbio.stats.factors import nested, per_level, ratio, sum_by
from pyquantbio.stats.triangular import cholesky, column_squares, cross, dot, forward

# Coefficients of expected mean squares are ratios of counts: below this, they are rounding.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Factors:
    """The model's factors, with a code for each pool."""

    treatment: Codes
    tested: Codes  # levels of the treatment
    fixed: list[Codes]
    random: list[Codes]
    unit_places: list[
        int
    ]  # in `random`, of the terms within which the treatment is constant, outermost first

    def merged(self, codes: Codes) -> "Factors":
        """The same factors on larger pools."""
        return replace(
            self,
            treatment=per_level(codes, self.treatment),
            fixed=[per_level(codes, term) for term in self.fixed],
            random=[per_level(codes, term) for term in self.random],
        )

    @property
    def every(self) -> list[Codes]:
        return [self.treatment, *self.fixed, *self.random]

    @property
    def units(self) -> list[Codes]:
        return [self.random[place] for place in self.unit_places]

    @property
    def blocks(self) -> list[Codes]:
        """The random terms that are not units."""
        return [term for place, term in enumerate(self.random) if place not in self.unit_places]

    @property
    def before_units(self) -> list[Codes]:
        return [self.treatment, *self.fixed, *self.blocks]

    @cached_property
    def n_columns(self) -> int:
        """About the most columns that one of the fits needs."""
        models = [self.every[: end + 1] for end in range(len(self.every))] + [self.before_units]
        return max(map(n_columns, models)) + len(self.tested)


@dataclass(frozen=True)
class MeanSquares:
    """The treatment's mean square and its error."""

    numerator: Floats
    df_num: Floats
    denominator: Floats  # NaN where no combination of mean squares has the right expectation
    df_den: Floats
    coefficients: Floats  # of the units' mean squares and the residual's, in the denominator
    effects: Floats  # each tested group's departure from the mean of those that it can be compared with
    unscaled_sd: Floats  # of the effects
    against_rest: Floats  # what turns an effect into the group's difference from the others' mean


def f_test(pools: Pools, factors: Factors, *, evened: bool = False) -> tuple[MeanSquares, list[PooledFit]]:
    """Test the treatment after all terms but its units. Also gives its fit, and then each unit's.

    `evened` says that the weights give the outermost units' totals equal variances. Whatever varies within
    those units then enters the treatment's mean square just as it enters theirs.
    """
    units = factors.units
    is_tested = factors.treatment[:, None] == factors.tested
    untested = np.unique(np.where(is_tested.any(axis=1), -1, factors.treatment), return_inverse=True)[1]
    fit = PooledFit(pools, [untested, *factors.fixed, *factors.blocks], last=is_tested.astype(float))
    last = slice(-len(factors.tested), None)
    df_num = fit.kept[last].sum(axis=0).astype(float)

    fits = [fit, *(PooledFit(pools, factors.before_units + units[: end + 1]) for end in range(len(units)))]
    squares, df, expected = _sequential(fits, units)
    wanted = [ratio(column_squares(fit.loadings(unit)[last]).sum(axis=0), df_num) for unit in units]
    for place, unit in enumerate(units):
        if evened and nested(unit, units[0]):
            wanted[place] = np.where(df[0] > 0, expected[0, place], wanted[place])
    coefficients = _matching([*wanted, 1.0], expected, df)
    parts = coefficients * squares
    denominator = parts.sum(axis=0)
    shares = ratio(parts, denominator)
    satterthwaite = ratio(1, ratio(shares**2, df).sum(axis=0), np.nan)
    in_use = coefficients != 0
    df_den = np.where(in_use.sum(axis=0) == 1, (df * in_use).sum(axis=0), satterthwaite)

    numerator = ratio(dot(fit.scores[last], fit.scores[last]), df_num, np.nan)
    effects = _effects(fit.root[last, last], fit.scores[last])
    return MeanSquares(numerator, df_num, denominator, df_den, coefficients, *effects), fits


def variance_components(pools: Pools, factors: Factors, full: PooledFit | None = None) -> Floats:
    """Each random term's variance and then the residual's. `full` is the fit of every term, if known."""
    fixed, random = [factors.treatment, *factors.fixed], factors.random
    fits = [PooledFit(pools, fixed + random[:end]) for end in range(len(random))]
    squares, df, expected = _sequential([*fits, full or PooledFit(pools, fixed + random)], random)
    return np.array([dot(_matching(wanted, expected, df), squares) for wanted in np.eye(len(df))])


def random_treatment(found: MeanSquares, fit: PooledFit) -> tuple[Floats, Floats]:
    """The variance of the treatment's effects, and their predictions, from the treatment's `fit`.

    With C t = q the groups' reduced normal equations, E[MS_T] is the error's expectation plus
    s_T^2 tr(C) / df. The mixed-model equations then give t = (C + I error / s_T^2)^-1 q.
    """
    last = slice(-len(found.effects), None)
    root = fit.root[last, last].swapaxes(0, 1)
    sizes, axes = np.linalg.eigh(cross(root, root).T)
    sizes, axes = sizes.T, axes.transpose(1, 2, 0)
    variance = ratio((found.numerator - found.denominator) * found.df_num, sizes.sum(axis=0), np.nan)
    signal, noise = np.maximum(variance, 0), np.where(found.denominator > 0, found.denominator, np.nan)
    along_axes = cross(axes, cross(root, fit.scores[last, None]))[:, 0] * signal / (signal * sizes + noise)
    predicted = cross(axes.swapaxes(0, 1), along_axes[:, None])[:, 0]
    return variance, np.where(np.isnan(found.effects), np.nan, predicted)


def averaged(pools: Pools, codes: Codes, weight: Floats) -> Pools:
    """One row for each level of `codes`: the weighted mean of its pools, with the given weight."""
    size = sum_by(codes, pools.weight)
    covariates = ratio(sum_by(codes, pools.weight[:, None] * pools.covariates), size[:, None])
    mean = ratio(sum_by(codes, pools.weighted), size)
    return Pools(mean, weight * (size > 0), covariates, (size > 0).sum(axis=0))


def _sequential(fits: list[PooledFit], terms: list[Codes]) -> tuple[Floats, Floats, Floats]:
    """Mean squares and df of the terms that each fit adds to the one before and of the residual, and c_kj."""
    df = np.array([*(before.df - after.df for before, after in pairwise(fits)), fits[-1].df], dtype=float)
    sums = np.array([*(before.rss - after.rss for before, after in pairwise(fits)), fits[-1].rss])
    traces = np.zeros((len(fits), len(terms), df.shape[1]))
    for k, j in zip(*np.triu_indices(len(terms)), strict=True):
        traces[k, j] = fits[k].left_of(terms[j]).sum(axis=0)
    expected = np.ones((len(df), *df.shape))
    expected[:-1, :-1] = ratio(traces[:-1] - traces[1:], df[:-1, None])
    expected[-1, :-1] = 0
    return ratio(sums, df), df, expected


def _matching(wanted: Iterable[Floats | float], expected: Floats, df: Floats) -> Floats:
    """The mix of mean squares that expects `wanted` of each variance; NaN where there is none."""
    coefficients = np.zeros_like(df)
    for j, amount in enumerate(wanted):
        lacking = amount - dot(coefficients[:j], expected[:j, j])
        needed = ratio(lacking, expected[j, j] * (df[j] > 0), np.nan)
        coefficients[j] = np.where(np.abs(lacking) <= _NEGLIGIBLE * np.maximum(amount, 1), 0, needed)
    return coefficients


def _effects(root: Floats, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The shortest solution of the groups' normal equations, which has no part that is not estimable."""
    gram = cross(root, root)
    inner = cholesky(gram, np.zeros_like(gram[0]))
    basis = forward(inner, root.swapaxes(0, 1))
    solution = cross(forward(inner, np.eye(len(root))[:, :, None]), basis)
    estimable = column_squares(basis)
    known = np.where(estimable > _NEGLIGIBLE, 1, np.nan)
    unscaled_sd = np.sqrt(column_squares(solution))
    return (
        cross(solution, scores[:, None])[:, 0] * known,
        unscaled_sd * known,
        ratio(known, estimable, np.nan),
    )
