"""Fitting the quantile lines with quantreg, and scoring probes against them."""

import math
from collections.abc import Sequence

import numpy as np

from pyquantbio import bridge
from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio.errors import InputError, RError, listing
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.quantile_bands import solve_exactly
from pyquantbio.stats.quantile_curves import QuantileFit, design, fit_with_errors, spline_knots
from pyquantbio.stats.zscores import continuous_z, lines_reached, z_of_bin

MOST_QUANTILES = 99
MOST_SPLINE_DF = 20
SECONDS_PER_POINT_AND_LINE = 3e-8
_FEWEST_PER_TERM = 10


def checked_grid(quantiles: Sequence[float], spline_df: int | None) -> Floats:
    """The quantiles, sorted and distinct, once they and `spline_df` are known to be usable."""
    grid = np.unique(np.round(np.asarray(quantiles, float), 12))
    if not (2 <= len(grid) <= MOST_QUANTILES and ((grid > 0) & (grid < 1)).all()):
        raise InputError(f"Give 2 to {MOST_QUANTILES} quantiles between 0 and 1, not: {listing(grid)}.")
    if spline_df is not None and spline_df not in range(2, MOST_SPLINE_DF + 1):
        raise InputError(f"spline_df must be a whole number from 2 to {MOST_SPLINE_DF}, not {spline_df}.")
    return grid


def fit_comparison(
    name: str, m: Floats, a: Floats, quantiles: Floats, spline_df: int | None, errors: bool
) -> tuple[QuantileFit, Floats]:
    """One comparison's fit and knots. `name` starts any error message."""
    df = int(spline_df or 1)
    fewest = max(_FEWEST_PER_TERM * (df + 1), math.ceil(round(1 / min(quantiles[0], 1 - quantiles[-1]), 6)))
    if len(m) < fewest:
        raise InputError(
            f"{name} has too few spots: {len(m)} usable, and these quantiles need {fewest}. The method "
            "needs a whole array or transcriptome."
        )
    knots = spline_knots(a, df)
    if np.diff(knots).min() <= 1e-6 * np.abs(knots).max():
        fix = "Lower spline_df, or fit lines." if spline_df else "Check that the values are not constant."
        raise InputError(f"{name} has too few distinct values of A to fit. {fix}")
    x = design(a, knots)
    if errors:
        fit = fit_with_errors(x, m, quantiles, _solve_in_r)
    else:
        coefficients = solve_exactly(x, m, quantiles, _solve_in_r)
        fit = QuantileFit(coefficients, np.full_like(coefficients, np.nan))
    if np.isnan(fit.coefficients).any():
        raise RError(f"{name} is too ill-conditioned for quantreg. Check it for extreme or constant values.")
    return fit, knots


def _solve_in_r(x: Floats, y: Floats, sizes: list[int], quantiles: Floats) -> Floats:
    return bridge.call("solve_quantiles", x=x, y=y, sizes=sizes, quantiles=quantiles).T


def score(points: Points, lines: Lines) -> tuple[Floats, Floats]:
    """The binned and the continuous Z-scores."""
    z, continuous = np.full(points.m.shape, np.nan), np.full(points.m.shape, np.nan)
    for row in np.flatnonzero(points.fitted.any(axis=1)).tolist():
        m, a = points.row(row)
        heights = lines.at(row, a)
        reached = lines_reached(m, heights)
        z[row][points.fitted[row]] = z_of_bin(lines.quantiles)[reached]
        continuous[row][points.fitted[row]] = continuous_z(m, heights, reached, lines.quantiles)
    return z, continuous
