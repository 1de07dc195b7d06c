"""The p-values that many genes take from one curve."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import stock_r

from pyquantbio.stats import f_tail as module
from pyquantbio.stats.f_tail import f_tail

F = np.concatenate([[0, np.nan, np.inf], np.geomspace(1e-9, 1e3, 2000), np.linspace(0.01, 40, 6000)])


@pytest.mark.parametrize(
    ("m", "n"), [(1, 1), (1, 6), (1, 23.4), (2, 4), (3, 11.5), (3, 4e5), (9, 30), (60, 200)]
)
def test_they_are_those_of_r_also_for_genes_with_other_degrees_of_freedom(m, n):
    df_num, df_den = np.full(len(F), float(m)), np.full(len(F), float(n))
    df_num[100::50], df_den[101::50], df_den[102::50] = 1, n / 2, np.nan
    theirs = stock_r(
        "give(p = data.frame(p = with(given, pf(f, m, n, lower.tail = FALSE))))",
        given=pd.DataFrame({"f": F, "m": df_num, "n": df_den}),
    )["p"]["p"]
    assert_allclose(f_tail(F, df_num, df_den), theirs, rtol=1e-10, atol=1e-300)


def test_the_series_keeps_12_digits_and_spares_nearly_all_the_work(monkeypatch):
    rng, exact, sizes = np.random.default_rng(0), module.fdtrc, []
    monkeypatch.setattr(module, "fdtrc", lambda m, n, f: sizes.append(f.size) or exact(m, n, f))
    for m, n in zip(rng.integers(1, 12, 100), np.exp(rng.uniform(2.5, 12, 100)), strict=True):
        f = rng.f(m, n, (2, 5000)) * [[1], [1.5]]
        assert_allclose(
            f_tail(f, m, np.full(5000, n)), exact(m, n, f), rtol=2e-12
        )  # scipy and R differ by 6e-13
    assert sum(sizes) < 0.05 * 100 * f.size
