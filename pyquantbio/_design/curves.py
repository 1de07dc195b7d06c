"""The columns of R's ``poly`` and ``ns``."""

import numpy as np

from pyquantbio.stats.arrays import Floats

_ORDER = 4  # cubic


def polynomial(x: Floats, degree: int) -> Floats:
    """Powers 1 to `degree`, each made orthogonal to the lower ones and of length one."""
    centred = x - x.mean()
    q, r = np.linalg.qr(np.vander(centred / np.abs(centred).max(), degree + 1, increasing=True))
    return (q * np.sign(np.diag(r)))[:, 1:]


def knots(x: Floats, df: int) -> Floats:
    """The ends of a natural spline, and between them its knots at evenly spaced quantiles."""
    return np.quantile(x, np.linspace(0, 1, df + 1))


def natural_spline(x: Floats, df: int) -> Floats:
    """Cubic B-splines without the first, rotated into those whose second derivative is zero at both ends."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots(x, df), _ORDER - 1, mode="edge")
    splines = BSpline(padded, np.eye(len(padded) - _ORDER)[:, 1:], _ORDER - 1)
    curvature = splines(padded[[0, -1]], nu=2)
    return splines(x) @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
