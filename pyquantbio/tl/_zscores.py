"""Z-scores from the quantile lines."""

from typing import Any

from anndata import AnnData

from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.fitting import score
from pyquantbio._record import steps
from pyquantbio.stats.zscores import z_of, z_of_bin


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
    ``obs["n_crossing"]``
        The number of probes at whose A two of the lines have crossed.
    """
    points, lines = comparisons.points(cmp), comparisons.lines(cmp)
    scores, n_crossing = score(points, lines)
    cmp = steps.to_change(cmp, copy)
    writes: dict[steps.Slot, Any] = {
        ("layers", "z"): z_of(scores.bins, z_of_bin(lines.quantiles)),
        ("layers", "z_continuous"): scores.continuous,
        ("obs", "n_crossing"): n_crossing,
    }
    steps.commit(cmp, "zscores", params={}, reads=[comparisons.COEFFICIENTS], writes=writes)
    return cmp if copy else None
