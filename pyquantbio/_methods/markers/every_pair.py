"""Fitting and scoring each pair of groups once, for both of its directions."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.fitting import SECONDS_PER_POINT_AND_LINE, Curves
from pyquantbio._methods.markers.pairs import Pairing, stacked
from pyquantbio._methods.markers.points import Points
from pyquantbio._methods.markers.rule import QuantileRule, Tally
from pyquantbio._runtime.parallel import running
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.quantile_curves import design
from pyquantbio.stats.zscores import Standing, standing

_PAIRS_AT_ONCE = 12
# A task pairs two blocks of groups and sends back a tally for each group, so large blocks send less.
_FEWEST_BLOCKS, _LARGEST_BLOCK = 6, 12


@dataclass(frozen=True)
class Scored:
    """Groups by other groups, and each group's tally over the others. `bins` are as in `Scores`."""

    quantiles: Floats
    coefficients: Floats
    n_crossing: Codes
    bins: NDArray[np.int8]
    tallies: dict[str, Tally]


class _Direction(NamedTuple):
    group: str
    other: str
    coefficients: Floats
    n_crossing: int
    bins: NDArray[np.int8]


def score_pairs(
    source: Pairing, groups: list[str], curves: Curves, rule: QuantileRule, n_genes: int, n_jobs: int | None
) -> Scored:
    """The tasks depend on the groups alone, so the sums are the same for any `n_jobs`."""
    size = min(math.ceil(len(groups) / _FEWEST_BLOCKS), _LARGEST_BLOCK)
    blocks = [groups[start : start + size] for start in range(0, len(groups), size)]
    shares = [list(itertools.product(*two)) for two in itertools.combinations(blocks, 2)]
    shares += [list(itertools.combinations(block, 2)) for block in blocks if len(block) > 1]
    tasks = [(source, pairs, curves, rule) for pairs in shares]
    seconds = SECONDS_PER_POINT_AND_LINE * sum(map(len, shares)) * n_genes * len(curves.quantiles)

    shape, place = (len(groups), len(groups) - 1), {group: index for index, group in enumerate(groups)}
    coefficients = np.empty((*shape, len(curves.quantiles), int(curves.spline_df or 1) + 1))
    n_crossing, bins = np.empty(shape, np.intp), np.empty((*shape, n_genes), np.int8)
    tallies: dict[str, Tally] = {}
    with running(_score, tasks, n_jobs=n_jobs, description="Fitting pairs", seconds=seconds) as results:
        for directions, partial in results:
            for each in directions:
                row, column = place[each.group], place[each.other]
                at = row, column - (column > row)
                coefficients[at], n_crossing[at], bins[at] = each.coefficients, each.n_crossing, each.bins
            for group, tally in partial.items():
                _add(tallies, group, tally)
    return Scored(curves.quantiles, coefficients, n_crossing, bins, tallies)


def _add(tallies: dict[str, Tally], group: str, tally: Tally) -> None:
    tallies[group] = tallies[group].plus(tally) if group in tallies else tally


def _score(
    source: Pairing, pairs: list[tuple[str, str]], curves: Curves, rule: QuantileRule
) -> tuple[list[_Direction], dict[str, Tally]]:
    """The q line of -M is minus the 1 - q line of M, so one fit serves both directions."""
    grid, mirrored = curves.quantiles, np.round(1 - curves.quantiles, 12)
    both = Curves(np.union1d(grid, mirrored), curves.spline_df, curves.flat)
    straight, turned = (np.searchsorted(both.quantiles, each) for each in (grid, mirrored))
    directions: list[_Direction] = []
    tallies: dict[str, Tally] = {}
    for (group, other), points, m, a, fit, knots in _fitted(source, pairs, both):
        x, forward, backward = design(a, knots), fit[straight], -fit[turned]
        up = _of_every_probe(standing(m, forward @ x, grid), points.fitted[0])
        if len(both.quantiles) == len(grid):
            down = up.mirrored(grid)
        else:
            down = _of_every_probe(standing(-m, backward @ x, grid), points.fitted[0])
        bright = rule.bright(points)[0]
        for pair, lines, own in (((group, other), forward, up), ((other, group), backward, down)):
            directions.append(_Direction(*pair, lines, own.n_crossing, own.reached))
            _add(tallies, pair[0], rule.tally(own, bright, grid))
    return directions, tallies


def _fitted(
    source: Pairing, pairs: list[tuple[str, str]], curves: Curves
) -> Iterator[tuple[tuple[str, str], Points, Floats, Floats, Floats, Floats]]:
    """Each pair with its points, M and A of those that are fitted, its coefficients and its knots."""
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        points = [Points.of(*stacked(source, group, [other])[:3]) for group, other in some]
        rows = [each.row(0) for each in points]
        names = (f"{group!r} against {other!r}" for group, other in some)
        fits = curves.fit_together([(name, *row) for name, row in zip(names, rows, strict=True)])
        for pair, own, row, fit in zip(some, points, rows, fits, strict=True):
            yield pair, own, *row, *fit


def _of_every_probe(own: Standing, fitted: Mask) -> Standing:
    (reached, from_above), z = np.full((2, len(fitted)), -1, np.int8), np.zeros(len(fitted))
    places = np.flatnonzero(fitted)
    reached[places], from_above[places], z[places] = own[:3]
    return Standing(reached, from_above, z, own.n_crossing)
