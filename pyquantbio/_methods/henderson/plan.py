"""What a design lets Henderson's method test, against which error, and the test of each batch of genes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyquantbio._design.terms import Terms
from pyquantbio._methods.henderson.pool import standardised
from pyquantbio._methods.henderson.suitability import unpaired_levels
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.array_weights import Residuals
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import MOST_COLUMNS, MOST_DESIGN_VALUES, Pools, Scatter
from pyquantbio.stats.factors import combine, n_levels, per_level, ratio, sum_by
from pyquantbio.stats.henderson import (
    Factors,
    MeanSquares,
    averaged,
    f_test,
    random_treatment,
    variance_components,
)


@dataclass(frozen=True)
class VarianceWeights:
    """The inverses of variance factors: for each pool, or for each of the means that F uses."""

    of_arrays: Floats | None = None
    of_units: Floats | None = None


class Plan:
    """The test of one design. Making it refuses a design that could not be tested even on complete data.

    Variance components use the rows as they are. So does F, unless the treatment has units: it then uses the
    *means* of the rows that agree in every factor, each of which counts once.
    """

    def __init__(self, terms: Terms, *, pool_per_row: bool, n_spots: int, independent_spots: bool) -> None:
        self.terms = terms
        rows = Factors(
            treatment=terms.treatment,
            tested=np.array([terms.levels.index(name) for name in terms.tested]),
            fixed=list(terms.fixed.values()),
            random=list(terms.random.values()),
            unit_places=[list(terms.random).index(name) for name in terms.units],
        )
        agreeing = combine(*rows.every)
        self.pool: Codes = np.arange(len(agreeing)) if pool_per_row else agreeing
        self.factors = rows.merged(self.pool)
        limit = min(MOST_COLUMNS, MOST_DESIGN_VALUES // n_levels(self.pool))
        if self.factors.n_columns > limit:
            raise InputError(
                f"The model {self.formula()} has {self.factors.n_columns:,} effects besides its largest "
                f"term's, and for these rows the limit is {limit:,}. Use terms with fewer levels."
            )
        self._mean_of_pool = per_level(self.pool, agreeing)
        self._factors_of_f = rows.merged(agreeing) if terms.units else self.factors

        self._x, self._repeats = standardised(terms), n_spots if independent_spots else 1
        complete = f_test(self._blank(self._x), self._factors_of_f)[0]
        self.df_num = int(complete.df_num[0])
        self.confounded, self.untested = self._confounding(complete)
        self.error_term = self._error_term(complete, spots_averaged=n_spots > self._repeats)

    def formula(self, *, random_treatment: bool = False) -> str:
        """The model, in lme4's notation."""
        terms = self.terms
        treatment = f"(1 | {terms.groupby})" if random_treatment else terms.groupby
        return " + ".join([*terms.covariates, *terms.fixed, treatment, *(f"(1 | {t})" for t in terms.random)])

    def residuals_of_arrays(self, batches: list[Pools]) -> Residuals:
        """For a weight on each array. Each row must be a pool, and in one-colour data it is an array."""
        terms = self.terms
        array = (terms.random | terms.fixed)[terms.technical[0]] if terms.technical else self.pool
        return Residuals(batches, self.factors.every, self.pool, array)

    def residuals_of_units(self, batches: list[Pools]) -> Residuals:
        """For a weight on each of the outermost units. The weights come back for each mean."""
        factors, means = self._factors_of_f, [self._for_f(pools, None) for pools in batches]
        return Residuals(means, factors.before_units, factors.units[0], np.arange(n_levels(factors.units[0])))

    def by_row(self, weights: VarianceWeights) -> Floats | None:
        if weights.of_units is None:
            return weights.of_arrays
        return weights.of_units[self._mean_of_pool[self.pool]]

    def test(self, pools: Pools, weights: VarianceWeights, *, random: bool) -> dict[str, Any]:
        """Everything about a batch of genes that does not depend on the other genes."""
        of_arrays, of_units = weights.of_arrays, weights.of_units
        for_f = self._for_f(pools, of_arrays)
        for_f = for_f if of_units is None else for_f.times(of_units)
        found, fits = f_test(for_f, self._factors_of_f, evened=of_units is not None)
        mean_precision = ratio(pools.weight.sum(axis=0), pools.n_rows, 1)
        pools = for_f if not self.terms.units else pools if of_arrays is None else pools.times(of_arrays)
        variance = variance_components(pools, self.factors, None if self.terms.units else fits[-1])
        variance[-1] /= mean_precision
        of_treatment = {}
        if random:
            treatment_variance, predicted = random_treatment(found, fits[0])
            variance, of_treatment = np.vstack([treatment_variance, variance]), {"predicted": predicted}
        return (
            vars(found)
            | of_treatment
            | {
                "variance": variance,
                "n_rows": pools.n_rows,
                "constant": pools.squares <= pools.rounding * pools.n_rows,
                "no_noise": np.abs(found.denominator) <= pools.rounding,
            }
        )

    def _for_f(self, pools: Pools, of_arrays: Floats | None) -> Pools:
        weighted = pools if of_arrays is None else pools.times(of_arrays)
        if not self.terms.units:
            return weighted
        # The mean of several rows carries their unit's variance, which no row's weight describes.
        weight = np.ones((1, 1))
        if n_levels(self._mean_of_pool) == len(self.pool):
            n_spots = 1 + (pools.within.df if pools.within else 0)
            weight = sum_by(self._mean_of_pool, weighted.weight / n_spots)
        return averaged(weighted, self._mean_of_pool, weight)

    def _blank(self, x: Floats) -> Pools:
        """A gene with no missing value, as F sees it, given the rows' covariates."""
        size = np.bincount(self.pool).astype(float)[:, None]
        means = sum_by(self.pool, x) / size
        apart = x - means[self.pool]
        size *= self._repeats
        within = Scatter((apart.T @ apart)[:, :, None], np.zeros((x.shape[1], 1)), 0 * size, size - 1)
        return self._for_f(Pools(0 * size, size, means[:, :, None], size.sum(axis=0), within), None)

    def _confounding(self, complete: MeanSquares) -> tuple[list[str], list[str]]:
        """The terms that hide part of the treatment, and the groups that they hide altogether."""
        terms, of_f = self.terms, self._factors_of_f
        if self.df_num == len(terms.tested) - 1:
            return [], []
        factors = dict(zip([*terms.fixed, *terms.random], of_f.fixed + of_f.random, strict=True))
        main_effects = [
            name for name in terms.fixed if {*terms.columns[name]} < {*terms.columns[terms.groupby]}
        ]
        others = [name for name in [*terms.covariates, *factors] if name not in main_effects + terms.units]

        def df_after(names: list[str]) -> int:
            pools = self._blank(self._x[:, [name in names for name in terms.covariates]])
            fixed = [factors[name] for name in names if name in factors]
            return int(f_test(pools, replace(of_f, fixed=fixed, random=[], unit_places=[]))[0].df_num[0])

        possible = df_after(main_effects)
        culprits = [name for name in others if df_after([*main_effects, name]) < possible] or others
        if self.df_num == 0:
            named = listing(map(repr, culprits if possible else main_effects))
            advice = "Drop such a term, or add samples that separate them."
            if terms.technical and culprits == terms.technical[1:]:
                advice = 'Add dye swaps, or if the dyes are unbiased use tl.limma (method="limma").'
            raise InputError(
                f"{terms.groupby!r} cannot be told apart from {named}, so there is nothing to test. {advice}"
            )
        hidden = np.array(terms.tested)[np.isnan(complete.effects[:, 0])].tolist()
        return (culprits if self.df_num < possible else []), hidden

    def _error_term(self, complete: MeanSquares, spots_averaged: bool) -> str:
        names, used = np.array([*self.terms.units, "residual"]), complete.coefficients[:, 0]
        if np.isnan(used).any():
            lacking = str(names[np.isnan(used)][0])
            advice = "more samples or fewer terms" if lacking == "residual" else f"more levels of {lacking!r}"
            if spots_averaged and not self.terms.units:
                advice += ", or independent_spots=True, which tests against the noise between spots"
            if unpaired := unpaired_levels(self.terms):
                advice = f"more pairs, since {unpaired}; tl.reml uses those too"
            raise InputError(
                f"The model {self.formula()} leaves no degrees of freedom for its error term, {lacking}. "
                f"It needs {advice}."
            )
        chosen = names[used != 0].tolist()
        return chosen[0] if len(chosen) == 1 else f"{' and '.join(chosen)} (Satterthwaite)"
