"""Counts, weights, directions and subsets, against R and against what a biologist would conclude."""

import numpy as np
import pandas as pd
import pytest
from henderson.oracle import PLAIN, assert_agrees_with_r, donors, study, with_gaps
from hypothesis import given
from hypothesis import strategies as st
from support import round_trip, stock_r

import pyquantbio as pqb
from benchmarks import henderson_null
from pyquantbio._design import Request, build, keywords
from pyquantbio._methods.henderson.suitability import why_not_henderson
from pyquantbio.errors import PyQuantBioWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*genes could not be tested")


def results(adata, groupby="condition", **options):
    return pqb.get.results(pqb.tl.henderson(adata, groupby, copy=True, **options)).loc[adata.var_names]


def test_swirl_has_power(swirl):
    pqb.pp.normalize(swirl)
    pqb.pp.remove_effects(swirl)
    assert (results(swirl, "target", **PLAIN)["qvalue"] < 0.05).sum() == 0
    found = results(swirl, "target", group="swirl").sort_values("pvalue")
    assert (found["qvalue"] < 0.05).sum() > 150
    bmp2 = found[:10].query("name == 'BMP2'")  # the gene that is mutated in swirl
    assert len(bmp2) == 2
    assert (bmp2["ci_high"] < -1).all()


def test_counts_have_the_numbers_of_voom_with_a_trend():
    adata = pqb.datasets.simulate_counts(n_genes=400, paired=True, rng=0)
    adata.layers["counts"][:, 0] = adata.obs["condition"] == "treated"
    found = results(adata, random="donor", layer="counts")
    expected = stock_r(
        """design <- model.matrix(~ donor + condition, obs)
        y <- edgeR::DGEList(counts)
        y <- edgeR::calcNormFactors(y[edgeR::filterByExpr(y, design[, c(1, 5)]), , keep.lib.sizes = FALSE])
        fit <- limma::eBayes(limma::lmFit(limma::voom(y, design), design), trend = TRUE)
        table <- limma::topTable(fit, 5, Inf, sort.by = "none", confint = TRUE)
        give(r = table[c("logFC", "CI.L", "CI.R", "AveExpr", "t", "P.Value", "adj.P.Val")])""",
        counts=adata.layers["counts"].T,
        obs=adata.obs,
    )["r"]
    assert found["status"].iloc[0] == "unexpressed"
    columns = ["log2fc", "ci_low", "ci_high", "mean", "t", "pvalue", "qvalue"]
    np.testing.assert_allclose(found.query("status == 'ok'")[columns], expected, rtol=1e-8)


def test_counts_of_unbalanced_donors_replay():
    adata = pqb.datasets.simulate_counts(n_genes=40, n_replicates=2, rng=1)[1:].copy()
    adata.obs["visit"] = list("xy" * 8)[1:]
    pqb.tl.henderson(adata, "condition", random="donor", fixed="visit")
    assert_agrees_with_r(adata)


def test_cells_are_summed_and_tested_in_each_type(tmp_path):
    cells = pqb.datasets.simulate_counts(n_genes=300, n_cells=90, n_cell_types=2, responding=["type1"], rng=2)
    pqb.tl.henderson(cells, "condition", random="donor", by="cell_type")
    cells = round_trip(cells, tmp_path)
    called = pqb.get.results(cells).query("qvalue < 0.05")
    assert (called["subset"] == "type1").sum() > 10 > 5 * (called["subset"] == "type2").sum()
    assert np.corrcoef(called["log2fc"], called["true_log2fc"])[0, 1] > 0.9
    assert set(pqb.crosscheck.replay(cells)["status"]) == {"agrees"}


def test_the_papers_test_takes_scanpys_logs_as_they_are():
    cells = pqb.datasets.simulate_counts(n_genes=60, n_cells=20, n_cell_types=1, rng=3)
    x = pd.DataFrame(cells.to_df().to_numpy(), cells.obs["donor"].astype(str)).groupby(level=0).mean()
    treated = cells.obs.groupby("donor", observed=True)["condition"].first()[x.index] == "treated"
    scanpys = type(cells)(cells.X, obs=cells.obs, var=cells.var, layers=dict(cells.layers))
    found = results(scanpys, random="donor", **PLAIN)
    np.testing.assert_allclose(found["log2fc"], x[treated].mean() - x[~treated].mean(), atol=1e-6)


def test_wild_type_yeast_gives_no_more_than_voom(data):
    counts, rng = henderson_null.wild_type_yeast(data), np.random.default_rng(0)
    assert henderson_null.split(counts.iloc[[0, 1, 2, -3, -2, -1]])[0] < 5
    # These replicates fall into families, which some splits part whatever the method.
    drawn = [counts.sample(6, random_state=rng) for _ in range(15)]
    ours, vooms = ([henderson_null.split(each, test=t)[0] for each in drawn] for t in ("henderson", "limma"))
    assert np.count_nonzero(ours) <= np.count_nonzero(vooms)
    assert np.median(ours) == 0


def test_real_replicates_are_weighted_only_once_they_differ(data):
    counts, rng = henderson_null.wild_type_yeast(data), np.random.default_rng(0)
    logs = np.log2(counts.loc[:, counts.min() > 30].sample(20, random_state=rng))
    adata = study(logs.shape[1], condition=["a"] * 4 + ["b"] * 16)
    adata.X = logs.sub((logs - logs.mean()).median(axis=1), axis=0).to_numpy(copy=True)
    assert "henderson_weight" not in pqb.tl.henderson(adata, "condition", copy=True).obs
    adata.X[:4] += 3 * adata.X.std(axis=0) * rng.standard_normal((4, adata.n_vars))
    assert (results(adata, weights=None)["qvalue"] < 0.05).sum() > 100
    assert (results(adata)["qvalue"] < 0.05).sum() < 5


@pytest.mark.parametrize("random", [["donor"], ["donor", "batch"]])
def test_the_weights_of_units_replay(random):
    rng, donor = np.random.default_rng(4), np.arange(42) // 3
    adata = study(600, ["donor"], donor=donor, condition=donor < 4, batch=rng.choice(list("xyz"), 42))
    adata.X[donor < 4] = 3 * adata.X[donor < 4] - 16
    adata = with_gaps(adata)
    pqb.tl.henderson(adata, "condition", random=random)
    weights = adata.obs.groupby("donor")["henderson_weight"].first()
    assert weights[4:].mean() / weights[:4].mean() == pytest.approx(9, rel=0.3)
    replayed = pqb.crosscheck.replay(adata)
    assert set(replayed["status"]) == {"agrees"}
    assert replayed["note"].str.contains("200 of 600 genes").all()


@pytest.mark.parametrize(
    "options",
    [
        {"random": []},
        {"random": "donor", "replicates": "id", "weights": "arrays"},
        {"random": "donor", "fixed": "visit", "replicates": "id", "independent_spots": True},
    ],
)
def test_precision_weights_are_used(options):
    adata = with_gaps(donors([3, 2, 3, 3, 2, 3, 3, 3]))
    adata.obs["visit"] = adata.obs.groupby("donor").cumcount().astype(str)
    adata.var["id"] = np.arange(12) // 2
    unweighted = results(adata[:, ::2], random=[])["F"]
    adata.layers["weight"] = np.random.default_rng(5).choice([0, 0.1, 0.5, 1, 1, 1, 2], adata.shape)
    assert not np.allclose(results(adata[:, ::2], random=[])["F"], unweighted, rtol=0.1)
    pqb.tl.henderson(adata, "condition", **options)
    assert_agrees_with_r(adata)


def test_group_and_reference_set_the_direction():
    adata = study(condition=list("abc") * 4)
    difference = adata.X[::3].mean(axis=0) - adata.X[2::3].mean(axis=0)
    one = results(adata, group="a", reference="c")
    np.testing.assert_allclose(one["log2fc"], difference)
    np.testing.assert_allclose(one["mean"], adata.X.mean(axis=0))
    np.testing.assert_allclose(results(adata, group="c", reference="a")["ci_low"], -one["ci_high"])
    pqb.tl.henderson(adata, "condition", reference="c")
    assert set(pqb.get.results(adata)["contrast"]) == {"a - c", "b - c"}
    np.testing.assert_allclose(pqb.get.results(adata, contrast="a - c").loc[adata.var_names, "t"], one["t"])
    assert_agrees_with_r(adata)


def test_a_random_treatment_has_lme4s_variance_and_predictions():
    row = np.arange(48)
    adata = study(3, ["strain", "strain", "mouse"], strain=[f"s{i}" for i in row // 6], mouse=row // 2)
    found = results(adata, "strain", random="mouse", treatment="random", **PLAIN)
    expected = stock_r(
        """give(r = t(sapply(values, function(y) {
          tight <- lme4::lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
          fit <- lme4::lmer(y ~ (1 | strain) + (1 | mouse), cbind(obs, y), control = tight)
          c(as.data.frame(lme4::VarCorr(fit))$vcov, lme4::ranef(fit)$strain[[1]])
        })))""",
        values=adata.X,
        obs=adata.obs,
    )["r"]
    columns = ["var_mouse", "var_strain", "var_residual", *(f"effect_s{i}" for i in range(8))]
    np.testing.assert_allclose(found[columns], expected, atol=1e-5)
    np.testing.assert_array_equal(found["F"], results(adata, "strain", random="mouse", **PLAIN)["F"])


@pytest.mark.parametrize("layout", ["sites", "batches"])
def test_two_terms_with_many_levels(layout):
    row = np.arange(160)
    site = np.minimum(row // 8, 12) if layout == "sites" else np.random.default_rng(6).integers(12, size=160)
    adata = study(8, ["donor", "site"], donor=row // 4, site=site, condition=row % 2, age=np.sin(row))
    adata.X[:, 3:] = with_gaps(adata[:, 3:], 0.3).X
    pqb.tl.henderson(adata, "condition", random=["donor", "site"], fixed="age", weights="arrays")
    assert_agrees_with_r(adata)


def test_unpaired_donors_are_named():
    adata = study(donor=list("aabbccdef"), condition=list("xyxyxyxxy"))
    with pytest.warns(PyQuantBioWarning, match="3 of the 6 levels of 'donor' are in only one group.*tl.reml"):
        pqb.tl.henderson(adata, "condition", random="donor")
    assert adata.uns["henderson"]["unpaired"].startswith("3 of the 6")


@pytest.mark.parametrize(
    ("donor", "condition", "reason"),
    [
        ("aabbccdd", "xyxyxyxy", None),
        ("aabbccdd", "xxxxyyyy", None),
        ("abcdefgh", "xxxyyyyy", None),
        ("aabbccde", "xyxyxyxy", "2 of the 5 levels of 'donor' are in only one group"),
        ("aaabccdd", "xxxxyyyy", "the levels of 'donor' have unequal numbers of samples"),
        ("aabbccdd", "xyyzzxxy", "the levels of 'donor' do not hold the groups in the same proportions"),
    ],
)
def test_which_designs_it_uses_in_full(donor, condition, reason):
    obs = pd.DataFrame({"donor": list(donor), "condition": list(condition)})
    assert why_not_henderson(build(obs, Request("condition", random="donor"))) == reason
    assert why_not_henderson(build(obs, Request(design="~ condition"))) == "the design is a formula"


def test_the_replay_disagrees_with_a_wrong_model(monkeypatch):
    """Here Python forgets the interaction of donor and condition, and so tests against the cells."""
    right = keywords.random_terms
    monkeypatch.setattr(keywords, "random_terms", lambda *given: right(*given[:4]))
    adata = study(donor=np.arange(24) // 6, condition=np.arange(24) % 2)
    pqb.tl.henderson(adata, "condition", random="donor")
    assert pqb.crosscheck.replay(adata).set_index("quantity").loc["F", "status"] == "differs"


@given(st.integers(0, 2**16), st.floats(0.1, 2))
def test_the_defaults_ignore_order_and_scale(seed, scale):
    rng = np.random.default_rng(seed)
    adata = study(300, condition=list("aaabbbbbbb"))
    adata.X[0] = 3 * adata.X[0] - 16
    changed = adata[rng.permutation(10), rng.permutation(300)].copy()
    changed.X = changed.X * scale
    np.testing.assert_allclose(results(changed).loc[adata.var_names, "t"], results(adata)["t"], rtol=1e-3)
