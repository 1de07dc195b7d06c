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
from numpy.typing import NDArray

from pyquantbio.stats.arrays import Codes, Floats, Mask

# (x, y, sizes, quantiles) -> coefficients, a row for each run of `sizes` rows; NaN where it fails.
Solver = Callable[[Floats, Floats, list[int], Floats], Floats]

_MOST_PILOT_STEPS = 8
# A step that moves a pilot by less than this share of the band's reach is taken on trust, as the last.
_SETTLED = 0.6
# Rounding moves a point this far off its line, relative to the largest response.
_ROUNDING = 1e-11
_LEAST_SPREAD = 0.05  # of its mean
_LEAST_REACH = 1e-5  # in spreads; keeps points that lie on one line together
_SAMPLED_IN_BAND = 40  # points from which a band's reach is judged
_TIES_WORTH_MERGING = 0.05
_IN_CACHE = 200_000  # distances of a point from a line


class _Bands(NamedTuple):
    """A band for each of some quantiles, given by `places` in the whole grid.

    `points` are for the solver, in runs of `sizes`: x, and last the residual from the run's pilot.
    `below` and `above` are the pooled points, quantiles by points.
    """

    places: Codes
    pilots: Floats
    points: Floats
    sizes: Codes
    below: Mask
    above: Mask


def solve_exactly(design: Floats, y: Floats, quantiles: Floats, solver: Solver) -> Floats:
    """The coefficients, quantiles by terms, of `y` on `design` (terms by points, the intercept first)."""
    return solve_together([(design, y)], quantiles, solver)[0]


def solve_together(regressions: Sequence[tuple[Floats, Floats]], quantiles: Floats, solver: Solver) -> Floats:
    """`solve_exactly` for each design and y, in shared calls of the solver, which are dear."""
    problems = [_Problem(design, y, quantiles) for design, y in regressions]
    while unsolved := [(problem, bands) for problem in problems for bands in problem.next_bands()]:
        points, sizes, places = (
            np.concatenate([getattr(bands, part) for _, bands in unsolved])
            for part in ("points", "sizes", "places")
        )
        shifts = solver(points[:, :-1], points[:, -1], sizes.tolist(), quantiles[places])
        for problem, bands in unsolved:
            problem.accept(bands, bands.pilots + shifts[: len(bands.places)])
            shifts = shifts[len(bands.places) :]
    return np.array([problem.coefficients() for problem in problems])


class _Problem:
    """The points, as columns of x and then y, and a line for each quantile: its solution, or else its pilot.

    The terms are orthonormal, which keeps pools well conditioned, and y is taken from the central line.
    `_points` are multiplied by how often they occur. Pilots are found in single precision.
    """

    def __init__(self, design: Floats, y: Floats, quantiles: Floats) -> None:
        self._to_design = np.linalg.inv(np.linalg.cholesky(_products(design, design) / len(y))).T
        x = self._to_design.T @ design
        self._rounding = _ROUNDING * (np.abs(y).max() or 1)
        self._centre, self._spread = _centre_and_spread(
            x.astype(np.float32), y.astype(np.float32), self._rounding
        )
        points, spread = np.vstack([x, y - self._centre @ x]), self._spread @ x
        heights = np.sort((points[-1] / spread).astype(np.float32))
        self._lines = np.outer(heights[(quantiles * len(y)).astype(int)], self._spread)

        self._distinct = self._points = points
        if np.count_nonzero(heights[1:] == heights[:-1]) > _TIES_WORTH_MERGING * len(y):
            self._distinct, times = _merged(points)
            self._points, spread = self._distinct * times, self._spread @ self._distinct[:-1]
        self._total = self._points.sum(axis=1)
        self._scaled = self._distinct.astype(np.float32) / spread.astype(np.float32)
        self._weight = (self._spread @ self._points[:-1]).astype(np.float32)
        self._pulling = self._points[:-1].astype(np.float32)
        self._curving = (self._scaled[:-1, None] * self._pulling).reshape(-1, len(spread))
        self._quantiles, self._solved = quantiles, np.zeros(len(quantiles), bool)
        self._size = int(3 * np.sqrt(len(design) * len(spread) / 2))

    def coefficients(self) -> Floats:
        return (self._lines + self._centre) @ self._to_design.T

    def next_bands(self) -> list[_Bands]:
        """For the quantiles that are not solved yet, twice as wide as the last time."""
        places, step = np.flatnonzero(~self._solved), max(1, _IN_CACHE // len(self._weight))
        bands = [self._bands(places[start : start + step]) for start in range(0, len(places), step)]
        self._size *= 2
        return bands

    def accept(self, bands: _Bands, lines: Floats) -> None:
        """Keep those `lines`, which solve `bands`, that solve everything. A band of all points is final."""
        residuals = _to_residual(lines) @ self._distinct
        crossed = bands.below & (residuals > self._rounding) | bands.above & (residuals < -self._rounding)
        failed = np.isnan(lines).any(axis=1) & (bands.sizes < len(self._weight))
        solved = ~(crossed.any(axis=1) | failed)
        self._solved[bands.places] = solved
        self._lines[bands.places] = np.where(solved[:, None], lines, bands.pilots)

    def _bands(self, places: Codes) -> _Bands:
        n = len(self._weight)
        if self._size >= n / 2:
            none, everything = np.zeros((len(places), n), bool), np.tile(self._points.T, (len(places), 1))
            return _Bands(places, 0 * self._lines[places], everything, np.full(len(places), n), none, none)
        pilots = self._centred(self._lines[places], self._quantiles[places])
        distance, reach = self._distance(pilots)
        below, above = distance < -reach, distance > reach
        inside = np.flatnonzero(below == above)
        ends = inside.searchsorted(n * np.arange(len(places) + 1))
        between = self._points.take(inside - n * (inside // n), axis=1).T
        lower = _products(below.astype(float), self._points)
        upper = self._total - lower - np.add.reduceat(between, ends[:-1])
        pooled = np.array([below.any(axis=1), above.any(axis=1)])
        points = np.insert(between, ends[1:][pooled.nonzero()[1]], np.array([lower, upper])[pooled], axis=0)
        sizes = np.diff(ends) + pooled.sum(axis=0)
        points[:, -1] -= np.einsum("pt,pt->p", points[:, :-1], pilots.repeat(sizes, axis=0))
        return _Bands(places, pilots, points, sizes, below, above)

    def _centred(self, lines: Floats, quantiles: Floats) -> Floats:
        """The lines after Newton's steps, each of which is cut back until it lowers the loss."""
        losses, steps, settled = self._newton(lines, quantiles)
        for _ in range(_MOST_PILOT_STEPS):
            if not len(moving := np.flatnonzero(~settled)):
                break
            trials = lines[moving] + steps[moving]
            loss, step, last = self._newton(trials, quantiles[moving])
            steps[moving] /= 4
            kept = moving[better := loss < losses[moving]]
            lines[kept], losses[kept] = trials[better], loss[better]
            steps[kept], settled[kept] = step[better], last[better]
        return lines + steps * settled[:, None]

    def _newton(self, lines: Floats, quantiles: Floats) -> tuple[Floats, Floats, Mask]:
        """The check loss, |r| + (2 quantile - 1) r; the step if its corner is rounded; if that is small."""
        distance, reach = self._distance(lines)
        absolute, tilt = np.abs(distance), 2 * quantiles - 1
        loss = absolute @ self._weight + tilt * (_to_residual(lines) @ self._total)
        pull = _products(distance.clip(-reach, reach, out=distance), self._pulling)
        pull = pull + tilt[:, None] * reach * self._total[:-1]
        curvature = _products(np.less_equal(absolute, reach, out=absolute), self._curving)
        curvature = curvature.astype(float).reshape(*pull.shape, -1)
        ridge = 1e-5 * curvature[:, :1, :1] * np.eye(pull.shape[1])
        step = np.linalg.solve(curvature + ridge, pull[..., None])[..., 0]
        # Weighted sums of squares over the band: of the step, and of one spread.
        moved, unit = (step * pull).sum(axis=1), self._spread @ curvature @ self._spread
        return loss, step, moved < unit * (_SETTLED * reach[:, 0]) ** 2

    def _distance(self, lines: Floats) -> tuple[Floats, Floats]:
        """The points' distances from each line in spreads, and the reach that takes in a band of them."""
        distance: Any = _to_residual(lines).astype(np.float32) @ self._scaled
        stride = max(1, self._size // _SAMPLED_IN_BAND)
        sample = np.abs(distance[:, ::stride])
        sample.partition(self._size // stride)
        return distance, sample[:, self._size // stride, None] + _LEAST_REACH


def _products(rows: NDArray[Any], others: NDArray[Any]) -> Floats:
    """``rows @ others.T``, which takes several times as long for a few long rows."""
    return np.vecdot(rows[:, None], others)


def _to_residual(lines: Floats) -> Floats:
    """What gives the residuals from `lines` when it multiplies the points."""
    return np.concatenate([-lines, np.ones((len(lines), 1))], axis=1)


def _centre_and_spread(x: Floats, y: Floats, least: float) -> tuple[Floats, Floats]:
    """Least-squares lines of y and of its absolute residuals, and then both again, weighted by the spread."""

    def positive(spread: Any) -> Floats:
        spread[0] += max(0, _LEAST_SPREAD * mean - (spread @ x).min()) + least  # the first term is constant
        return spread

    spread = x @ np.abs(y - (x @ y / len(y)) @ x) / len(y)
    mean = spread[0]
    inverse = 1 / (positive(spread) @ x)
    weighted = x * inverse
    centre: Any = np.linalg.solve(_products(weighted, x), weighted @ y)
    weighted *= inverse
    spread = np.linalg.solve(_products(weighted, x), weighted @ np.abs(y - centre @ x))
    return centre.astype(float), positive(spread).astype(float)


def _merged(points: Floats) -> tuple[Floats, Codes]:
    """Equal points once, with how often each occurs. Low counts give thousands, which stall the simplex."""
    key = points[-1] + np.pi * points[-2]
    points = points.take(np.argsort(key), axis=1)
    first = np.flatnonzero(np.append(True, np.diff(points).any(axis=0)))
    return points.take(first, axis=1), np.diff(first, append=len(key))
