"""The marker method for every group, with each pair of groups fitted once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio._methods.markers.fitting import SECONDS_PER_POINT_AND_LINE, Curves, score
from pyquantbio._methods.markers.pairs import Pairing, stacked
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._methods.markers.selection import Columns, Selection
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask

_PAIRS_AT_ONCE = 6


def fit_pairs(
    source: Pairing, groups: list[str], curves: Curves, n_genes: int, n_jobs: int | None
) -> list[Lines]:
    """Each group's lines against the others."""
    tasks = [(source, group, groups[index + 1 :], curves) for index, group in enumerate(groups)]
    seconds = _seconds(len(groups), n_genes, curves.quantiles)
    fitted = run_tasks(_fit_pairs, tasks, n_jobs=n_jobs, description="Fitting pairs", seconds=seconds)
    fits = {pair: fit for part in fitted for pair, fit in part.items()}
    by_group = ([fits[group, other] for other in groups if other != group] for group in groups)
    return [Lines(curves.quantiles, *map(np.array, zip(*each, strict=True))) for each in by_group]


def select(
    source: Pairing,
    groups: list[str],
    lines: list[Lines],
    profile: list[Profile],
    selection: Selection,
    controls: Mask,
    n_jobs: int | None,
) -> dict[str, NDArray[Any]]:
    """Each column as genes by groups, with ``m_mean``, ``z_bin``, and ``n_crossing`` as others by groups."""
    tasks = [
        (source, group, [name for name in groups if name != group], own_lines, known, selection, controls)
        for group, own_lines, known in zip(groups, lines, profile, strict=True)
    ]
    seconds = _seconds(len(groups), len(controls), lines[0].quantiles)
    done = run_tasks(_select, tasks, n_jobs=n_jobs, description="Selecting", seconds=seconds)
    return {name: np.stack([columns.pop(name) for columns in done], axis=1) for name in list(done[0])}


def _seconds(n_groups: int, n_genes: int, quantiles: Floats) -> float:
    return SECONDS_PER_POINT_AND_LINE * n_groups**2 / 2 * n_genes * len(quantiles)


def _fit_pairs(
    source: Pairing, group: str, others: list[str], curves: Curves
) -> dict[tuple[str, str], tuple[Floats, Floats]]:
    """Coefficients and knots in both directions: the q line of -M is minus the 1 - q line of M."""
    grid, mirrored = curves.quantiles, np.round(1 - curves.quantiles, 12)
    both = Curves(np.union1d(grid, mirrored), curves.spline_df, curves.flat)
    straight, turned = (np.searchsorted(both.quantiles, each) for each in (grid, mirrored))
    fits = {}
    for start in range(0, len(others), _PAIRS_AT_ONCE):
        some = others[start : start + _PAIRS_AT_ONCE]
        points = Points.of(*stacked(source, group, some)[:3])
        named = [(f"{group!r} against {other!r}", *points.row(row)) for row, other in enumerate(some)]
        for other, (coefficients, knots) in zip(some, both.fit_together(named), strict=True):
            fits[group, other], fits[other, group] = (
                (coefficients[straight], knots),
                (-coefficients[turned], knots),
            )
    return fits


def _select(
    source: Pairing,
    group: str,
    others: list[str],
    lines: Lines,
    profile: Profile,
    selection: Selection,
    controls: Mask,
) -> Columns:
    points = Points.of(*stacked(source, group, others)[:3])
    scores, n_crossing = score(points, lines)
    return selection.columns(points, lines, scores, profile, controls) | {
        "m_mean": rules.mean(points.m),
        "z_bin": scores.bins.T,
        "n_crossing": n_crossing,
    }
