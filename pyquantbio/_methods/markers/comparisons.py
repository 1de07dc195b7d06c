"""Reading a comparisons object: its points and its fitted lines."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.quantile_curves import design
from pyquantbio.stats.zscores import ON_LINE, z_of_bin

POINTS: list[steps.Slot] = [steps.X, ("layers", "A")]
COEFFICIENTS: steps.Slot = ("obsm", "coefficients")


@dataclass(frozen=True)
class Points:
    """Comparisons by probes. `fitted` marks probes that are observed and above the detection floor."""

    m: Floats
    a: Floats
    fitted: Mask

    @classmethod
    def of(cls, m: Floats, a: Floats, floor: Mask) -> "Points":
        return cls(m, a, np.isfinite(m) & np.isfinite(a) & ~floor)

    def row(self, index: int) -> tuple[Floats, Floats]:
        """M and A of one comparison's fitted probes."""
        return self.m[index][self.fitted[index]], self.a[index][self.fitted[index]]


@dataclass(frozen=True)
class Lines:
    """Each comparison's coefficients (quantiles by terms) and knots."""

    quantiles: Floats
    coefficients: Floats
    knots: Floats

    def at(self, index: int, a: Floats) -> Floats:
        """One comparison's lines at `a`, quantiles by points."""
        return self.coefficients[index] @ design(a, self.knots[index])


@dataclass(frozen=True)
class Scores:
    """Comparisons by probes. `bins` count the lines reached, with -1 where a probe was not fitted."""

    bins: NDArray[np.int8]
    continuous: Floats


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
