"""The arithmetic and the claims of Huang et al. 2008."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import ndtri

import pyquantbio as pqb
from pyquantbio.stats.consensus import default_misses, summarise
from pyquantbio.stats.zscores import QUANTILES, continuous_z, in_order, lines_reached, standing, z_of_bin

GRID = np.array(QUANTILES)


def test_table_1_with_probes_on_and_just_under_each_line():
    table = [-2.57, -1.96, -1.44, -1.04, -0.39, 0.39, 1.04, 1.44, 1.96, 2.57]
    heights = np.arange(9.0)
    lines = np.tile(heights[:, None], 9)
    assert z_of_bin(GRID)[lines_reached(heights - 1e-13, lines)].tolist() == table[1:]
    assert z_of_bin(GRID)[lines_reached(heights - 1e-6, lines)].tolist() == table[:-1]


def test_another_grid_uses_bin_midpoints():
    assert_allclose(z_of_bin(np.array([0.1, 0.5, 0.9])), ndtri([0.05, 0.3, 0.7, 0.95]))


@pytest.mark.parametrize(
    ("at_1_96", "printed"),
    [
        (0, (2.57, 0, 2.57, 2.57, 2.57)),
        (1, (2.51, 0.19, 1.96, 2.57, 2.57)),
        (3, (2.39, 0.29, 1.96, 2.57, 2.57)),
        (4, (2.33, 0.32, 1.96, 2.57, 2.57)),
        (6, (2.20, 0.32, 1.96, 2.57, 1.96)),
    ],
)
def test_table_2(at_1_96, printed):
    bins = np.array([[8]] * at_1_96 + [[9]] * (10 - at_1_96))
    assert tuple(round(column[0], 2) for column in summarise(bins, z_of_bin(GRID)).values()) == printed


def test_table_3_fold_changes():
    m = np.array([[5.35, 5.89, 5.91, 5.83, 7.25, 5.66, 7.27, 7.18, 4.60]]).T
    cmp = ad.AnnData(m, var=pd.DataFrame({"name": ["COMP"]}, index=["p1"]), layers={"A": m + 4})
    printed = [40.79, 59.30, 60.13, 56.89, 152.22, 50.56, 154.34, 145.01, 24.25]
    assert pqb.get.gene(cmp, "COMP")["fold_change"].round(2).tolist() == printed


def test_continuous_z_is_exact_for_normal_lines_and_finite_where_they_meet():
    m = np.linspace(-5, 5, 101)
    lines = np.tile(ndtri(GRID)[:, None], len(m))
    assert_allclose(continuous_z(m, lines, lines_reached(m, lines), GRID), m, atol=1e-12)
    crossing = lines * np.linspace(-1, 1, len(m))
    for heights in (crossing, 0 * lines):
        in_order(heights)
        assert np.abs(continuous_z(m + 1, heights, lines_reached(m + 1, heights), GRID)).max() < 20


def test_no_miss_is_allowed_up_to_ten_comparisons():
    assert [default_misses(n) for n in (1, 10, 11, 20, 21, 34)] == [0, 0, 1, 1, 2, 3]


def test_the_default_background_keeps_markers_that_the_papers_loses():
    study = pqb.datasets.simulate_tissues()
    assert study.shape == (40, 9852)

    def found(**options):
        cmp = pqb.tl.markers(pqb.pp.normalize(study, copy=True, **options), group="cartilage")
        return cmp.var.groupby("planted", observed=True)[["marker", "depleted"]].sum()

    default = found()
    assert default["marker"][["marker", "marker, off elsewhere"]].tolist() == [24, 12]
    assert default["depleted"]["depleted"] == 6
    assert default["marker"]["none"] < 15
    assert found(background="subtract", offset=0)["marker"]["marker, off elsewhere"] <= 4
    assert found(iterated_log=True)["marker"][["marker", "marker, off elsewhere"]].sum() >= 32


def test_binned_percentiles_and_goodness_of_fit(study):
    cmp = pqb.tl.markers(study, group="cartilage")
    fit = pqb.get.goodness_of_fit(cmp)
    binned = pqb.get.binned_percentiles(cmp)
    pd.testing.assert_frame_equal(fit[binned.columns], binned)
    points = pd.DataFrame({"M": cmp["liver"].X[0], "A": cmp["liver"].layers["A"][0]}).dropna()
    top = binned.query("other == 'liver' and region == 10")
    brightest = points.nlargest(top["n"].iloc[0], "A")
    assert top["n"].iloc[0] == len(points) // 10
    assert_allclose(top["observed"], brightest["M"].quantile(GRID))
    assert_allclose(top["a_mean"], brightest["A"].mean())
    overall = fit.groupby(["other", "quantile"])["share_below"].mean()
    assert_allclose(overall, overall.index.get_level_values("quantile"), atol=0.002)


def test_splines_fit_where_lines_do_not():
    random = np.random.default_rng(0)
    a = random.uniform(6, 16, (1, 8000))
    cmp = ad.AnnData(random.normal(0, 0.2 + (a - 11) ** 2 / 10), layers={"A": a})
    worst = []
    for spline_df in (None, 5):
        pqb.tl.quantile_regression(cmp, spline_df=spline_df)
        fit = pqb.get.goodness_of_fit(cmp)
        worst.append((fit["share_below"] - fit["quantile"]).abs().max())
    assert worst[1] < 0.05 < 0.15 < worst[0]
    assert_array_equal(pqb.get.quantile_lines(cmp)["term"][:2], ["intercept", "knot1"])


@pytest.mark.parametrize("seed", range(5))
def test_mirrored_standing_is_that_of_minus_m_where_lines_cross_meet_and_pass_through_probes(seed):
    random = np.random.default_rng(seed)
    m, lines = random.integers(-8, 9, 500) / 4, random.integers(-6, 7, (len(GRID), 500)) / 4
    expected, found = standing(-m, -lines, GRID), standing(m, lines, GRID).mirrored(GRID)
    assert_array_equal(found[:2], expected[:2])
    assert_allclose(found.z, expected.z, rtol=0, atol=1e-12)
