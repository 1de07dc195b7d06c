"""Comparisons as plain arrays. Workers import this, and so need not import anndata."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.quantile_curves import design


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
