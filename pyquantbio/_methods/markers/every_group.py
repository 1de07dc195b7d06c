"""Selecting the markers of every group from its scored pairs."""

import numpy as np

from pyquantbio._methods.markers.every_pair import Scored
from pyquantbio._methods.markers.pairs import Pairing
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._methods.markers.rule import Grounds
from pyquantbio._methods.markers.selection import Columns, Selection
from pyquantbio._runtime.parallel import running
from pyquantbio.stats import consensus as rules
from pyquantbio.stats.arrays import Mask

_SECONDS_PER_VALUE = 2e-8


def select(
    source: Pairing,
    profiles: dict[str, Profile],
    scored: Scored,
    selection: Selection,
    controls: Mask,
    n_jobs: int | None,
) -> Columns:
    """Each column as genes by groups, with ``m_mean``."""

    def of_group(place: int, group: str) -> Columns:
        m = np.empty(scored.bins.shape[1:])
        for row, other in enumerate(name for name in profiles if name != group):
            m[row] = source.pair(group, other).m
        grounds = Grounds(m, scored.bins[place], scored.tallies[group], scored.quantiles)
        return selection.columns(grounds, profiles[group], controls) | {"m_mean": rules.mean(m)}

    tasks, seconds = list(enumerate(profiles)), _SECONDS_PER_VALUE * scored.bins.size
    columns: Columns = {}
    with running(
        of_group, tasks, n_jobs=n_jobs, description="Selecting", seconds=seconds, where="here"
    ) as results:
        for place, own in enumerate(results):
            for name, column in own.items():
                if name not in columns:
                    columns[name] = np.empty((len(column), len(profiles)), column.dtype, order="F")
                columns[name][:, place] = column
    return columns
