"""The terms as a design: what can be tested, against which error, and the test of each batch of genes."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyquantbio._design.terms import Terms
from pyquantbio._methods.henderson.pool import standardised
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.batched_fit import MOST_COLUMNS, MOST_DESIGN_VALUES, Cells, Scatter
from pyquantbio.stats.factors import combine, n_levels, per_level, sum_by
from pyquantbio.stats.henderson import Design, Test, averaged, f_test, variance_components


class Model:
    """The test of one design. Making it refuses a design that could not be tested even on complete data."""

    def __init__(self, terms: Terms, *, cell_per_row: bool, n_spots: int, independent_spots: bool) -> None:
        self._terms = terms
        rows = Design(
            treatment=terms.treatment,
            tested=np.array([terms.levels.index(name) for name in terms.tested]),
            fixed=list(terms.fixed.values()),
            random=list(terms.random.values()),
            units=[list(terms.random).index(name) for name in terms.units],
        )
        agreeing = combine(*rows.factors)
        self.cell: Codes = np.arange(len(agreeing)) if cell_per_row else agreeing
        self.design = rows.merged(self.cell)
        limit = min(MOST_COLUMNS, MOST_DESIGN_VALUES // n_levels(self.cell))
        if self.design.n_columns > limit:
            raise InputError(
                f"The model {self.formula} has {self.design.n_columns:,} effects besides its largest "
                f"term's, and for these rows the limit is {limit:,}. Use terms with fewer levels."
            )
        self._agreeing = per_level(self.cell, agreeing)
        self._tested_design = rows.merged(agreeing) if terms.units else self.design

        self._x, self._repeats = standardised(terms), n_spots if independent_spots else 1
        complete = f_test(self._blank(self._x), self._tested_design)[0]
        self.df_num = int(complete.df_num[0])
        self.confounded, self.untested = self._confounding(complete)
        self.error_term = self._error_term(complete, spots_averaged=n_spots > self._repeats)

    @property
    def formula(self) -> str:
        """The model, in lme4's notation."""
        terms = self._terms
        return " + ".join(
            [*terms.covariates, *terms.fixed, terms.groupby, *(f"(1 | {t})" for t in terms.random)]
        )

    def test(self, cells: Cells, weights: Floats) -> dict[str, Any]:
        """Everything about a batch of genes that does not depend on the other genes."""
        test, fit = f_test(self._for_f(cells, weights), self._tested_design)
        return vars(test) | {
            "variance": variance_components(cells, self.design, None if self.design.units else fit),
            "n_rows": cells.n_rows,
            "constant": cells.squares <= cells.rounding * cells.n_rows,
            "no_noise": np.abs(test.denominator) <= cells.rounding,
        }

    def _for_f(self, cells: Cells, weights: Floats) -> Cells:
        if not self.design.units:
            return cells
        # The mean of several arrays carries their unit's variance, which no array's weight describes.
        several = n_levels(self._agreeing) < len(weights)
        weight = np.ones(n_levels(self._agreeing)) if several else per_level(self._agreeing, weights)
        return averaged(cells, self._agreeing, weight)

    def _blank(self, x: Floats) -> Cells:
        """A gene with no missing value, as F sees it, given the rows' covariates."""
        size = np.bincount(self.cell).astype(float)[:, None]
        means = sum_by(self.cell, x) / size
        apart = x - means[self.cell]
        within = Scatter((apart.T @ apart)[:, :, None], np.zeros((x.shape[1], 1)), np.zeros(1))
        size *= self._repeats
        return self._for_f(
            Cells(0 * size, size, means[:, :, None], size.sum(axis=0), within), np.ones(len(size))
        )

    def _confounding(self, complete: Test) -> tuple[list[str], list[str]]:
        """The terms that hide part of the treatment, and the groups that they hide altogether."""
        terms, design = self._terms, self._tested_design
        if self.df_num == len(terms.tested) - 1:
            return [], []
        factors = dict(zip([*terms.fixed, *terms.random], design.fixed + design.random, strict=True))
        main_effects = [
            name for name in terms.fixed if {*terms.columns[name]} < {*terms.columns[terms.groupby]}
        ]
        others = [name for name in [*terms.covariates, *factors] if name not in main_effects + terms.units]

        def df_after(names: list[str]) -> int:
            cells = self._blank(self._x[:, [name in names for name in terms.covariates]])
            fixed = [factors[name] for name in names if name in factors]
            return int(f_test(cells, replace(design, fixed=fixed, random=[], units=[]))[0].df_num[0])

        possible = df_after(main_effects)
        culprits = [name for name in others if df_after([*main_effects, name]) < possible] or others
        if self.df_num == 0:
            named = listing(map(repr, culprits if possible else main_effects))
            raise InputError(
                f"{terms.groupby!r} cannot be told apart from {named}, so there is nothing to test. "
                "Drop such a term, or add samples that separate them."
            )
        hidden = np.array(terms.tested)[np.isnan(complete.effects[:, 0])].tolist()
        return (culprits if self.df_num < possible else []), hidden

    def _error_term(self, complete: Test, spots_averaged: bool) -> str:
        names, used = np.array([*self._terms.units, "residual"]), complete.coefficients[:, 0]
        if np.isnan(used).any():
            lacking = str(names[np.isnan(used)][0])
            advice = "more samples or fewer terms" if lacking == "residual" else f"more levels of {lacking!r}"
            if spots_averaged and not self._terms.units:
                advice += ", or independent_spots=True, which tests against the noise between spots"
            raise InputError(
                f"The model {self.formula} leaves no degrees of freedom for its error term, {lacking}. "
                f"It needs {advice}."
            )
        chosen = names[used != 0].tolist()
        return chosen[0] if len(chosen) == 1 else f"{' and '.join(chosen)} (Satterthwaite)"
