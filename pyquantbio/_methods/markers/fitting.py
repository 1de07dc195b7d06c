"""Fitting the quantile lines with quantreg, and scoring probes against them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyquantbio import bridge
from pyquantbio._methods.markers.points import Lines, Points, Scores
from pyquantbio.errors import InputError, RError, listing
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.quantile_bands import solve_together
from pyquantbio.stats.quantile_curves import QuantileFit, design, fit_with_errors, spline_knots
from pyquantbio.stats.zscores import standing

MOST_QUANTILES = 99
MOST_SPLINE_DF = 20
SECONDS_PER_POINT_AND_LINE = 2e-8
_FEWEST_PER_TERM = 10


@dataclass(frozen=True)
class Curves:
    """What to fit. `flat` lines have no slope, for data whose A is no intensity."""

    quantiles: Floats
    spline_df: int | None
    flat: bool

    @classmethod
    def checked(cls, quantiles: Sequence[float], spline_df: int | None, flat: bool) -> "Curves":
        grid = np.unique(np.round(np.asarray(quantiles, float), 12))
        if not (2 <= len(grid) <= MOST_QUANTILES and ((grid > 0) & (grid < 1)).all()):
            raise InputError(f"Give 2 to {MOST_QUANTILES} quantiles between 0 and 1, not: {listing(grid)}.")
        if spline_df is not None and spline_df not in range(2, MOST_SPLINE_DF + 1):
            raise InputError(f"spline_df must be a whole number from 2 to {MOST_SPLINE_DF}, not {spline_df}.")
        if spline_df is not None and flat:
            raise InputError("Log ratios have no intensity to fit curves in. Leave out spline_df=.")
        return cls(grid, spline_df, flat)

    def fit(self, name: str, m: Floats, a: Floats, errors: bool) -> tuple[QuantileFit, Floats]:
        """One comparison's fit and knots. `name` starts any error message."""
        if not errors:
            coefficients, knots = self.fit_together([(name, m, a)])[0]
            return QuantileFit(coefficients, np.full_like(coefficients, np.nan)), knots
        x, knots = self._design(name, m, a)
        fit = fit_with_errors(x, m, self.quantiles, _solve_in_r)
        fit = replace(fit, coefficients=self._finished(name, fit.coefficients))
        if self.flat:
            fit = replace(fit, standard_errors=np.insert(fit.standard_errors, 1, np.nan, axis=1))
        return fit, knots

    def fit_together(self, named: list[tuple[str, Floats, Floats]]) -> list[tuple[Floats, Floats]]:
        """The coefficients and knots for each name, M and A."""
        names, m, _ = zip(*named, strict=True)
        x, knots = zip(*(self._design(*each) for each in named), strict=True)
        solved = solve_together(list(zip(x, m, strict=True)), self.quantiles, _solve_in_r)
        return list(zip(map(self._finished, names, solved), knots, strict=True))

    def _design(self, name: str, m: Floats, a: Floats) -> tuple[Floats, Floats]:
        df, rarest = int(self.spline_df or 1), min(self.quantiles[0], 1 - self.quantiles[-1])
        if len(m) < (fewest := max(_FEWEST_PER_TERM * (df + 1), math.ceil(round(1 / rarest, 6)))):
            raise InputError(
                f"{name} has too few spots: {len(m)} usable, and these quantiles need {fewest}. The method "
                "needs a whole array or transcriptome."
            )
        knots = spline_knots(a, df)
        if not self.flat and np.diff(knots).min() <= 1e-6 * np.abs(knots).max():
            fix = "Lower spline_df, or fit lines." if df > 1 else "Check that the values are not constant."
            raise InputError(f"{name} has too few distinct values of A to fit. {fix}")
        return design(a, knots)[: 1 if self.flat else None], knots

    def _finished(self, name: str, coefficients: Floats) -> Floats:
        if np.isnan(coefficients).any():
            raise RError(
                f"{name} is too ill-conditioned for quantreg. Check it for extreme or constant values."
            )
        return np.insert(coefficients, 1, 0, axis=1) if self.flat else coefficients


def _solve_in_r(x: Floats, y: Floats, sizes: list[int], quantiles: Floats) -> Floats:
    return (
        bridge.call("solve_quantiles", x=x, y=y, sizes=sizes, quantiles=quantiles).reshape(x.shape[1], -1).T
    )


def score(points: Points, lines: Lines) -> tuple[Scores, Codes]:
    """With each comparison's number of probes at whose A some lines have crossed."""
    bins, continuous = np.full(points.m.shape, -1, np.int8), np.full(points.m.shape, np.nan)
    n_crossing = np.zeros(len(bins), np.intp)
    for row in np.flatnonzero(points.fitted.any(axis=1)).tolist():
        fitted = np.flatnonzero(points.fitted[row])
        m, a = points.m[row].take(fitted), points.a[row].take(fitted)
        found = standing(m, lines.at(row, a), lines.quantiles)
        bins[row][fitted], continuous[row][fitted], n_crossing[row] = found.reached, found.z, found.n_crossing
    return Scores(bins, continuous), n_crossing
