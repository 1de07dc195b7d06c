"""Exact quantile regression on many points, by giving the solver few of them.

After Portnoy and Koenker (1997): only a band of points around a pilot line is solved, with those above
and below it pooled into one point each. If every pooled point then lies on its own side of the solution,
that solution is optimal for all the points. If not, the band is widened. The pilot affects only the time.

The cloud of sequencing data is a funnel, so a band of even width would hold only its faint end and leave the
slope open. Distances are therefore measured in the cloud's own spread s(x), a line fitted to the
absolute residuals. The first pilot is that of a location-scale model (He 1997),

    the central line + s(x) * (the quantile of residual / s).
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats, Mask

# (x, y, sizes, quantiles) -> coefficients, a row for each run of `sizes` rows; NaN where it fails.
Solver = Callable[[Floats, Floats, list[int], Floats], Floats]

_MOST_PILOT_STEPS = 8
# A pilot is good enough once its next step would move it by less than this share of the band's reach.
_SETTLED = 0.7
# Rounding moves a point this far off its line, relative to the largest response.
_ROUNDING = 1e-11
_LEAST_SPREAD = 0.05  # of its mean
_LEAST_REACH = 1e-6  # in spreads; keeps points that lie on one line together
_TIES_WORTH_MERGING = 0.05


class _Pilot(NamedTuple):
    """A line, the points' distances from it, and the points `inside` its `reach`."""

    line: Floats
    distance: Floats
    reach: float
    inside: Codes
    loss: float
    step: Floats | None


class _Band(NamedTuple):
    """The solver's points: x, and last the residual from `pilot`. A band of all points pools nothing."""

    pilot: Floats
    points: Floats
    pooled: tuple[Mask, Mask] | None = None  # below and above


def solve_exactly(design: Floats, y: Floats, quantiles: Floats, solver: Solver) -> Floats:
    """The coefficients, quantiles by terms, of `y` on `design` (terms by points, the intercept first)."""
    return solve_together([(design, y)], quantiles, solver)[0]


def solve_together(regressions: Sequence[tuple[Floats, Floats]], quantiles: Floats, solver: Solver) -> Floats:
    """`solve_exactly` for each design and y, in shared calls of the solver, which are dear."""
    problems = [_Problem(design, y) for design, y in regressions]
    bands = {
        (place, index): problem.band(problem.first_line(quantile), quantile, problem.first_size)
        for place, problem in enumerate(problems)
        for index, quantile in enumerate(quantiles.tolist())
    }
    coefficients, widening = np.full((len(problems), len(quantiles), len(problems[0].to_design)), np.nan), 1
    while bands:
        points = np.concatenate([band.points for band in bands.values()])
        sizes = [len(band.points) for band in bands.values()]
        shifts = solver(points[:, :-1], points[:, -1], sizes, quantiles[[index for _, index in bands]])
        widening *= 2
        for ((place, index), band), shift in zip(list(bands.items()), shifts, strict=True):
            problem = problems[place]
            if problem.is_optimal(band, band.pilot + shift):
                coefficients[place, index] = problem.to_design @ (band.pilot + shift)
                del bands[place, index]
            else:
                bands[place, index] = problem.band(
                    band.pilot, quantiles[index], widening * problem.first_size
                )
    return coefficients


class _Problem:
    """The points, as columns of x and then y, in orthonormal terms, which keep pools well conditioned.

    `points` are multiplied by how often they occur, and `scaled` are divided by the spread.
    """

    def __init__(self, design: Floats, y: Floats) -> None:
        self.to_design = np.linalg.inv(np.linalg.cholesky(design @ design.T / len(y))).T
        x = self.to_design.T @ design
        rounding = _ROUNDING * (np.abs(y).max() or 1)
        self._centre, self._spread = _centre_and_spread(x, y, rounding)
        self._sorted = np.sort(((y - self._centre @ x) / (self._spread @ x)).astype(np.float32))

        distinct, times = _merged(np.vstack([x, y]))
        spread = self._spread @ distinct[:-1]
        self.n, self.points, self.scaled = len(spread), distinct * times, distinct / spread
        self._weight, self._total = times * spread, self.points.sum(axis=1)
        self.first_size = int(3 * np.sqrt(len(design) * self.n / 2))
        self._ridge = 1e-6 * np.eye(len(design))
        self._tolerance = rounding / spread.max()

    def first_line(self, quantile: float) -> Floats:
        return self._centre + self._spread * self._sorted[int(quantile * len(self._sorted))]

    def band(self, line: Floats, quantile: float, size: int) -> _Band:
        """About `size` points around the quantile, after Newton steps that centre the pilot on them."""
        if size >= self.n / 2:
            return _Band(np.zeros_like(line), self.points.T)
        best, damping = self._pilot(line, quantile, size), 1.0
        for _ in range(_MOST_PILOT_STEPS):
            if best.step is None:
                break
            trial = self._pilot(best.line + damping * best.step, quantile, size)
            best, damping = (trial, 1.0) if trial.loss < best.loss else (best, damping / 4)
        below, above = best.distance < -best.reach, best.distance > best.reach
        inside, lower = self.points.take(best.inside, axis=1), self.points @ below
        upper = self._total - lower - inside.sum(axis=1)
        points = np.vstack([inside.T, *[lower] * bool(below.any()), *[upper] * bool(above.any())])
        points[:, -1] -= points[:, :-1] @ best.line
        return _Band(best.line, points, (below, above))

    def _pilot(self, line: Floats, quantile: float, size: int) -> _Pilot:
        """Newton's step for the check loss, |r| + (2 quantile - 1) r, with its corner rounded."""
        to_residual = np.concatenate((-line, (1,)))
        distance = to_residual @ self.scaled
        absolute = np.abs(distance)
        loss = self._weight @ absolute + (2 * quantile - 1) * (to_residual @ self._total)
        rough = absolute.astype(np.float32)
        rough.partition(size)
        reach = float(rough[size]) + _LEAST_REACH
        inside = (absolute <= reach).nonzero()[0]
        pull = self.points[:-1] @ distance.clip(-reach, reach) + (2 * quantile - 1) * reach * self._total[:-1]
        x = self.scaled[:-1].take(inside, axis=1)
        curvature = self.points[:-1].take(inside, axis=1) @ x.T
        step = np.linalg.solve(curvature + curvature[0, 0] * self._ridge, pull)
        settled = np.abs(step @ x).max() < _SETTLED * reach
        return _Pilot(line, distance, reach, inside, loss, None if settled else step)

    def is_optimal(self, band: _Band, coefficients: Floats) -> bool:
        """Whether `coefficients`, which solve the band, solve everything. A whole band is final."""
        if band.pooled is None:
            return True
        below, above = band.pooled
        distance = np.concatenate((-coefficients, (1,))) @ self.scaled
        crossed = (below & (distance > self._tolerance)) | (above & (distance < -self._tolerance))
        return not (crossed.any() or np.isnan(coefficients).any())


def _centre_and_spread(x: Floats, y: Floats, least: float) -> tuple[Floats, Floats]:
    """Least-squares lines of y and of its absolute residuals, and then both again, weighted by the spread."""

    def positive(spread: Any) -> Floats:
        spread[0] += max(0, _LEAST_SPREAD * mean - (spread @ x).min()) + least  # the first term is constant
        return spread

    spread = x @ np.abs(y - (x @ y / len(y)) @ x) / len(y)
    mean = spread[0]
    inverse = 1 / (positive(spread) @ x)
    weighted = x * inverse
    centre: Any = np.linalg.solve(weighted @ x.T, weighted @ y)
    weighted *= inverse
    spread = np.linalg.solve(weighted @ x.T, weighted @ np.abs(y - centre @ x)).astype(float)
    return centre.astype(float), positive(spread)


def _merged(points: Floats) -> tuple[Floats, Codes | int]:
    """Equal points once, with how often each occurs. Low counts give thousands, which stall the simplex."""
    key = points[-1] + np.pi * points[-2]
    if (np.diff(np.sort(key)) == 0).mean() < _TIES_WORTH_MERGING:
        return points, 1
    points = points.take(np.argsort(key), axis=1)
    first = np.flatnonzero(np.append(True, np.diff(points).any(axis=0)))
    return points.take(first, axis=1), np.diff(first, append=len(key))
