"""Selecting the markers of every group from its scored pairs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.every_pair import Scored
from pyquantbio._methods.markers.pairs import Pairing
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._methods.markers.rule import Evidence
from pyquantbio._methods.markers.selection import Columns, Selection
from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Floats, Mask


def select(
    source: Pairing,
    profiles: dict[str, Profile],
    scored: Scored,
    quantiles: Floats,
    selection: Selection,
    controls: Mask,
    n_jobs: int | None,
) -> tuple[dict[str, NDArray[Any]], dict[str, NDArray[Any]]]:
    """Each column as genes by groups, with ``m_mean`` and ``z_bin``; and the lines, groups by others."""
    others = {group: [name for name in profiles if name != group] for group in profiles}
    z_bin = np.empty((len(controls), len(profiles), len(profiles) - 1), np.int8)

    def of_group(place: int, group: str) -> Columns:
        m = np.empty((len(others[group]), len(controls)))
        for row, other in enumerate(others[group]):
            m[row] = source.pair(group, other).m
        bins = np.array([scored.comparisons[group, other].bins for other in others[group]])
        z_bin[:, place] = bins.T
        evidence = Evidence(m, bins, scored.tallies[group], quantiles)
        return selection.columns(evidence, profiles[group], controls) | {"m_mean": rules.mean(m)}

    done = run_tasks(of_group, list(enumerate(profiles)), n_jobs=n_jobs, description="Selecting", here=True)
    columns = {name: np.array([each.pop(name) for each in done]).T.copy() for name in list(done[0])}
    by_group = [[scored.comparisons[group, other] for other in others[group]] for group in profiles]
    lines = {
        name: np.array([[getattr(each, name) for each in row] for row in by_group])
        for name in ("coefficients", "n_crossing")
    }
    return columns | {"z_bin": z_bin}, lines
