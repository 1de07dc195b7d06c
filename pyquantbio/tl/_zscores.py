"""Z-scores from the quantile lines."""

import numpy as np
from anndata import AnnData

from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.comparisons import Lines, Points
from pyquantbio._record import steps
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.zscores import continuous_z, lines_reached, z_of_bin


def zscores(cmp: AnnData, *, copy: bool = False) -> AnnData | None:
    """Turn each probe's place among the quantile lines into a Z-score.

    The default quantiles use Table 1 of Huang et al. 2008. Any other grid uses the normal quantile of
    each bin's midpoint. A probe on a line counts as reaching it.

    Parameters
    ----------
    cmp
        Comparisons, after `quantile_regression`.
    copy
        Return a changed copy instead of changing `cmp`.

    Returns
    -------
    ``None``, or the copy. Writes, with NaN where a probe was not fitted,

    ``layers["z"]``
        The Z-scores.
    ``layers["z_continuous"]``
        Z interpolated between the lines and extended beyond them, which ranks probes that tie.
    """
    z, continuous = score(comparisons.points(cmp), comparisons.lines(cmp))
    cmp = steps.to_change(cmp, copy)
    writes: dict[steps.Slot, Floats] = {("layers", "z"): z, ("layers", "z_continuous"): continuous}
    steps.commit(cmp, "zscores", params={}, reads=[comparisons.COEFFICIENTS], writes=writes)
    return cmp if copy else None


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
