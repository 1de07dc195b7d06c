"""The p-values of many F statistics.

Where all have the same degrees of freedom, m and n, their p-values lie on one curve. With

    u^2 = n log(1 + mF / n)        log p = g(u) - u^2 / 2

g is so smooth that a short Chebyshev series gives it to rounding error, several times as fast as
the incomplete beta function. For m = 1, u is Wallace's (1959) nearly normal transform of t.
"""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import fdtrc, fdtri

from pyquantbio.stats.arrays import Floats

_FEWEST_FOR_A_SERIES = 5000
_COVERED = np.array([0.995, 1e-6])  # p-values; the few beyond are computed one by one
_DEGREE, _ROUNDING = 44, 5e-14


def f_tail(f: Floats, df_num: Floats | float, df_den: Floats) -> Floats:
    """``fdtrc``, to about 12 digits. Genes are the last axis of `f`, and each has its degrees of freedom."""
    df_num = np.broadcast_to(df_num, df_den.shape)
    m, n = np.fmax.reduce(df_num), np.fmax.reduce(df_den)  # those of a gene with no gaps
    shared = (df_num == m) & (df_den == n)
    g = _series(m, n) if shared.sum() >= _FEWEST_FOR_A_SERIES and n < np.inf else None
    if g is None:
        return fdtrc(df_num, df_den, f)
    pvalues = np.empty_like(f)
    for own_f, own in zip(np.atleast_2d(f), np.atleast_2d(pvalues), strict=True):
        u = _u(own_f, m, n)
        inside = u.clip(*g.domain)
        own[:] = np.exp(g(inside) - inside**2 / 2)
        others = np.flatnonzero((inside != u) | ~shared)
        own[others] = fdtrc(df_num[others], df_den[others], own_f[others])
    return pvalues


def _u(f: Floats, m: float, n: float) -> Floats:
    return np.sqrt(n * np.log1p(f * (m / n)))


def _series(m: float, n: float) -> Chebyshev | None:
    """g, unless its last terms are more than rounding, as they are with very few degrees of freedom."""

    def g(u: Floats) -> Floats:
        return np.log(fdtrc(m, n, np.expm1(u**2 / n) * n / m)) + u**2 / 2

    series = Chebyshev.interpolate(g, _DEGREE, _u(fdtri(m, n, 1 - _COVERED), m, n)).trim(_ROUNDING)
    return series if series.degree() < _DEGREE - 2 else None
