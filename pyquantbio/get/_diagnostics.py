"""Whether lines suit the data: the paper's binned percentiles and goodness of fit."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._methods.markers import comparisons
from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.zscores import ON_LINE, QUANTILES


def binned_percentiles(
    cmp: AnnData, *, quantiles: Sequence[float] = QUANTILES, regions: int = 10
) -> pd.DataFrame:
    """The percentiles of M in regions of A that hold equal numbers of probes. No model is fitted.

    Parameters
    ----------
    cmp
        Comparisons.
    quantiles
        The percentiles, as fractions.
    regions
        How many regions of A.

    Returns
    -------
    A row for each ``other``, ``region`` (1 is the faintest) and ``quantile``, with the region's ``n`` and
    ``a_mean``, and the ``observed`` percentile of M.
    """
    parts = [
        _describe(cmp.obs_names[row], region, m, a, quantiles) for row, region, m, a in _regions(cmp, regions)
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def goodness_of_fit(cmp: AnnData, *, regions: int = 10) -> pd.DataFrame:
    """The binned percentiles beside the fitted lines.

    Parameters
    ----------
    cmp
        Comparisons, after `tl.quantile_regression`.
    regions
        How many regions of A.

    Returns
    -------
    The table of `binned_percentiles`, with ``fitted``, the line at ``a_mean``, and ``share_below``, the
    share of the region's probes under the line. Where the line fits, that share is near ``quantile``.
    Probes on the line count on whichever side brings it nearer.
    """
    steps.require(cmp, "quantile_regression", run="pqb.tl.quantile_regression", same=["var"])
    lines = comparisons.lines(cmp)
    parts = []
    for row, region, m, a in _regions(cmp, regions):
        above_probe = lines.at(row, a) - m
        least, most = (above_probe > ON_LINE).mean(axis=1), (above_probe >= -ON_LINE).mean(axis=1)
        fit = {
            "fitted": lines.at(row, a.mean(keepdims=True))[:, 0],
            "share_below": np.clip(lines.quantiles, least, most),
        }
        parts.append(_describe(cmp.obs_names[row], region, m, a, list(lines.quantiles)) | fit)
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def _regions(cmp: AnnData, regions: int) -> Iterator[tuple[int, int, Floats, Floats]]:
    points = comparisons.points(cmp)
    if not 1 <= regions <= (fewest := points.fitted.sum(axis=1).min()):
        raise InputError(f"regions must be from 1 to the number of usable probes, {fewest}, not {regions}.")
    for row in range(cmp.n_obs):
        m, a = points.row(row)
        for region, members in enumerate(np.array_split(np.argsort(a, kind="stable"), regions), start=1):
            yield row, region, m[members], a[members]


def _describe(other: str, region: int, m: Floats, a: Floats, quantiles: Sequence[float]) -> dict[str, object]:
    return {
        "other": other,
        "region": region,
        "quantile": quantiles,
        "n": len(m),
        "a_mean": a.mean(),
        "observed": np.quantile(m, quantiles),
    }
