import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import stock_r

import pyquantbio as pqb
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.fitting import _solve_in_r
from pyquantbio.stats.quantile_bands import solve_exactly

STOCK = """
options <- modifyList(list(quantiles = c(1, 5, 10, 20, 50, 80, 90, 95, 99) / 100, se = "nid", quantile = 0.95,
  max_misses = 0, min_intensity_quantile = 0.1), list({options}))
given <- list(M = as.matrix(M), A = as.matrix(A), floor = as.matrix(floor) == 1)
result <- stock_markers(given, options, control[, 1] == 1)
part <- function(name) do.call(rbind, lapply(result$lines, function(fit) as.matrix(fit[[name]])))
give(z = result$z, genes = result$genes, coefficients = part("coefficients"),
  errors = part("standard_errors"), F = sapply(result$lines, \\(fit) fit$slopes[1]),
  objective = part("objective"))
"""


def in_stock_r(cmp, options=""):
    control = cmp.var.get("control", np.zeros(cmp.n_vars)).astype(int)
    tables = {"M": cmp.X.T, "A": cmp.layers["A"].T, "floor": cmp.layers["floor"].T.astype(int)}
    return stock_r(STOCK.format(options=options), control=control, **tables)


def check_loss(residuals, quantiles):
    return (residuals * (quantiles[:, None] - (residuals < 0))).sum(axis=1)


def assert_same_selection(cmp, theirs):
    assert_allclose(cmp.layers["z"].T, theirs["z"], rtol=0, atol=1e-12)
    for column in ("marker", "depleted"):
        assert_array_equal(cmp.var[column], theirs["genes"][column])
    for column in ("score", "z_mean", "z_sd", "z_min", "z_max", "z_median", "m_min", "n_passed"):
        assert_allclose(cmp.var[column], theirs["genes"][column], rtol=0, atol=1e-8)
    assert cmp.var["marker"].any()


def assert_same_lines(cmp, theirs):
    assert_allclose(np.vstack(cmp.obsm["coefficients"]), theirs["coefficients"], rtol=0, atol=1e-8)
    assert_allclose(np.vstack(cmp.obsm["standard_errors"]), theirs["errors"], rtol=1e-6)
    assert_allclose(cmp.obs["slopes_F"], theirs["F"].iloc[:, 0], rtol=1e-6)


def test_swirl(swirl):
    pqb.pp.normalize(swirl)
    cmp = pqb.tl.markers(swirl, group="swirl")
    theirs = in_stock_r(cmp)
    assert_same_lines(cmp, theirs)
    assert_same_selection(cmp, theirs)


@pytest.mark.parametrize(("seed", "n_spots", "n_tissues"), [(0, 9852, 10), (1, 3000, 3), (2, 300, 2)])
def test_simulated_studies(seed, n_spots, n_tissues):
    study = pqb.datasets.simulate_tissues(n_spots=n_spots, n_tissues=n_tissues, rng=seed)
    cmp = pqb.tl.markers(pqb.pp.normalize(study, copy=True), group="cartilage")
    theirs = in_stock_r(cmp)
    assert_same_lines(cmp, theirs)
    assert_same_selection(cmp, theirs)


@pytest.mark.parametrize(
    ("options", "in_r"),
    [
        ({"quantiles": (0.1, 0.5, 0.9, 0.975), "quantile": 0.9}, "quantiles=c(.1,.5,.9,.975), quantile=.9"),
        ({"max_misses": 2, "min_intensity_quantile": 0}, "max_misses=2, min_intensity_quantile=0"),
        ({"min_z_mean": 1.5, "max_z_sd": 0.6}, "min_z_mean=1.5, max_z_sd=0.6"),
        ({"spline_df": 4}, "spline_df=4"),
    ],
)
def test_options(study, options, in_r):
    cmp = pqb.tl.markers(study, group="cartilage", **options)
    theirs = in_stock_r(cmp, in_r)
    assert_same_lines(cmp, theirs)
    assert_same_selection(cmp, theirs)


def test_zero_heavy_data_reach_the_same_objective_and_lack_the_same_errors(atlas):
    with pytest.warns(pqb.PyQuantBioWarning, match="lack some standard errors"):
        cmp = pqb.tl.markers(
            atlas, group="Testis", others=["Liver", "Bone.Marrow", "Pancreas"], rank_by="score"
        )
    theirs = in_stock_r(cmp)
    points, lines = comparisons.points(cmp), comparisons.lines(cmp)
    residuals = [points.row(row)[0] - lines.at(row, points.row(row)[1]) for row in range(cmp.n_obs)]
    ours = np.concatenate([check_loss(each, lines.quantiles) for each in residuals])
    assert_allclose(ours, theirs["objective"].iloc[:, 0], rtol=0, atol=1e-8)
    assert_same_lines(cmp, theirs)
    assert_same_selection(cmp, theirs)
    assert cmp.obs["se_status"].str.contains("no density").any()


def test_engel_figures_of_the_quantreg_vignette(data):
    engel = pd.read_csv(data / "published" / "engel.tsv", sep="\t").T.to_numpy()
    cmp = ad.AnnData(engel[1:], layers={"A": engel[:1]})
    pqb.tl.quantile_regression(cmp, quantiles=(0.25, 0.5, 0.75))
    median = pqb.get.quantile_lines(cmp).query("quantile == 0.5")
    assert median["estimate"].round(7).tolist() == [81.4822474, 0.5601806]
    assert median["se"].round(5).tolist() == [19.25066, 0.02828]
    assert median["t"].round(5).tolist() == [4.23270, 19.81032]
    assert median["pvalue"].round(5).tolist() == [0.00003, 0]
    test = cmp.obs.iloc[0]
    assert (test["slopes_df_num"], test["slopes_df_den"]) == (2, 703)
    assert f"{test['slopes_F']:.3f} {test['slopes_pvalue']:.3e}" == "15.557 2.449e-07"


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(30, 3000),
    digits=st.sampled_from([0, 1, 12]),
    zeros=st.sampled_from([0, 0.3, 0.9]),
    tails=st.sampled_from([1, 30]),
)
def test_bands_reach_the_objective_of_the_whole_problem(seed, n, digits, zeros, tails):
    random = np.random.default_rng(seed)
    a = random.lognormal(1, 1, n).round(digits)
    m = (random.standard_t(tails, n) * a).round(digits) * (random.random(n) >= zeros)
    x, quantiles = np.array([np.ones(n), a]), np.array([0.01, 0.2, 0.5, 0.9, 0.99])
    whole = _solve_in_r(np.tile(x.T, (5, 1)), np.tile(m, 5), [n] * 5, quantiles)
    banded = solve_exactly(x, m, quantiles, _solve_in_r)
    assert_allclose(check_loss(m - banded @ x, quantiles), check_loss(m - whole @ x, quantiles), 1e-10, 1e-8)


def test_baselines_match_lm(study):
    cmp = pqb.tl.markers(study, group="cartilage", others=["liver", "kidney"])
    pqb.tl.baselines(cmp)
    code = """
    passes <- function(above) rowSums(sapply(1:2, function(j) {
      d <- data.frame(M = M[, j], A = A[, j])
      (above(d) & d$M > 0 & d$A > quantile(d$A, 0.1, na.rm = TRUE)) %in% TRUE
    })) == 2
    give(genes = data.frame(
      marker_fold_change = passes(function(d) 2^d$M >= 2),
      marker_least_squares = passes(function(d) d$M > predict(lm(M ~ A, d), d, interval = "prediction")[, 3])
    ))"""
    theirs = stock_r(code, M=cmp.X.T, A=cmp.layers["A"].T)["genes"]
    assert_array_equal(cmp.var[theirs.columns], theirs)
    assert list(pqb.get.markers(cmp).columns[-2:]) == list(theirs.columns)
