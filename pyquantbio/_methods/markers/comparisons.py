"""Reading a comparisons object: its points and its fitted lines."""

import numpy as np
from anndata import AnnData

from pyquantbio._methods.markers.points import Lines, Points, Scores
from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.zscores import ON_LINE, z_of_bin

POINTS: list[steps.Slot] = [steps.X, ("layers", "A")]
COEFFICIENTS: steps.Slot = ("obsm", "coefficients")


def points(cmp: AnnData) -> Points:
    """M and A, without copying."""
    if "A" not in cmp.layers or 0 in cmp.shape:
        raise InputError(
            "This needs comparisons, with M in X and a layer 'A'. Make them with pqb.pp.compare."
        )
    floor = np.asarray(cmp.layers.get("floor", False), bool)
    return Points.of(np.asarray(cmp.X, float), np.asarray(cmp.layers["A"], float), floor)


def lines(cmp: AnnData) -> Lines:
    """What `tl.quantile_regression` stored."""
    step = steps.require(cmp, "quantile_regression", run="pqb.tl.quantile_regression")
    return Lines(
        np.array(step.params["quantiles"]), *map(np.asarray, (cmp.obsm["coefficients"], cmp.obsm["knots"]))
    )


def scores(cmp: AnnData, quantiles: Floats) -> Scores:
    """What `tl.zscores` stored."""
    steps.require(cmp, "zscores", run="pqb.tl.zscores")
    z = np.asarray(cmp.layers["z"])
    bins = np.where(np.isnan(z), -1, np.searchsorted(z_of_bin(quantiles), z - ON_LINE))
    return Scores(bins.astype(np.int8), np.asarray(cmp.layers["z_continuous"]))


def row_of(cmp: AnnData, other: str) -> int:
    """The row of the comparison with `other`."""
    if str(other) not in cmp.obs_names:
        raise unknown("comparison", other, cmp.obs_names)
    return cmp.obs_names.get_loc(str(other))
