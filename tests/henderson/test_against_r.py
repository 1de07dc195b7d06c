"""The test's numbers beside those of lm, anova and aov."""

import numpy as np
import pandas as pd
import pytest
from henderson.oracle import PLAIN, assert_agrees_with_r, donors, study, with_gaps
from support import gastro, maanova, stock_r

import pyquantbio as pqb

pytestmark = pytest.mark.filterwarnings("ignore:.*genes could not be tested")


@pytest.fixture(scope="module")
def kidney(data):
    return maanova(data, "kidney")


@pytest.fixture(scope="module")
def paigen(data):
    return maanova(data, "paigen")


def damaged(adata, groupby):
    """Values missing at random, then whole arrays, whole groups, a dye and nearly everything."""
    adata = with_gaps(adata)
    rng = np.random.default_rng(1)
    for start, column in enumerate(["Array", groupby, "Dye"]):
        levels = adata.obs[column].unique()
        for gene in range(start * 10, start * 10 + 10):
            lost = rng.choice(levels, rng.integers(1, len(levels)), replace=False)
            adata.X[adata.obs[column].isin(lost), gene] = np.nan
    adata.X[:, 30:50] = with_gaps(adata[:, 30:50], 0.55).X
    return adata


def test_every_kidney_gene_has_the_last_row_of_anova(kidney):
    found = pqb.tl.henderson(kidney, "Sample", copy=True, **PLAIN).varm["henderson"]
    r = stock_r(
        """y <- t(as.matrix(values))
        tables <- summary(aov(y ~ Array + Dye + I(Sample == 0) + factor(Sample), obs))
        give(r = t(sapply(tables, function(x) c(x[4, 4], x[4, 1], x[5, 1], x[4, 5]))))""",
        values=kidney.X.T,
        obs=kidney.obs,
    )["r"]
    np.testing.assert_allclose(found[["F", "df_num", "df_den", "pvalue"]], r, rtol=1e-8)


def test_the_common_reference_is_tested_only_when_named(kidney):
    adata = pqb.pp.remove_effects(kidney, "Sample", copy=True)
    pqb.tl.henderson(adata, "Sample", **PLAIN)
    assert (adata.varm["henderson"]["qvalue"] < 0.05).sum() == 307
    pqb.tl.henderson(adata, "Sample", groups=range(7), **PLAIN)
    assert (adata.varm["henderson"]["qvalue"] < 0.05).sum() == 3376


@pytest.mark.parametrize(
    "options", [PLAIN, {"weights": "arrays"}, {"groups": ["4", "1", "2"], "treatment": "random"}]
)
def test_kidney_with_gaps(kidney, options):
    adata = damaged(kidney[:, :100], "Sample")
    pqb.tl.henderson(adata, "Sample", **options)
    assert_agrees_with_r(adata)
    assert {"ok", "some groups not compared", "no error left"} <= set(adata.varm["henderson"]["status"])


@pytest.mark.parametrize(
    ("groupby", "options"),
    [
        ("Strain", {"random": []}),
        ("Strain", {"random": "Sample", "fixed": "Diet", "weights": "arrays"}),
        ("Strain:Diet", {"random": [], "fixed": ["Strain", "Diet"]}),
        ("Strain:Diet", {"random": "Sample", "fixed": ["Strain", "Diet"], "moderate": True}),
        ("Sample", {"replicates": "id"}),
        ("Sample", {"replicates": "id", "independent_spots": True, "weights": "arrays"}),
        ("Diet", {"replicates": "id", "independent_spots": True, "random": "Sample"}),
    ],
)
@pytest.mark.filterwarnings("ignore:'Sample' is partly confounded")  # the mice form two separate loops
def test_paigen_with_and_without_gaps(paigen, groupby, options):
    adata = paigen[:, :80].copy()
    adata.X[:, :60] = damaged(adata[:, :60], "Strain").X
    pqb.tl.henderson(adata, groupby, **options)
    assert_agrees_with_r(adata)


def test_gastro_is_tested_against_its_patients(data):
    adata = gastro(data)[:, :40].copy()
    adata.X[:, :30] = with_gaps(adata[:, :30]).X
    with pytest.raises(pqb.errors.InputError, match="'Sample' looks like the unit"):
        pqb.tl.henderson(adata, "Tissue")
    pqb.tl.henderson(adata, "Tissue", random="Sample")
    assert adata.uns["henderson"]["error_term"] == "Sample"
    assert_agrees_with_r(adata)


@pytest.mark.parametrize("random", [["donor"], []])
@pytest.mark.parametrize("weights", [None, "arrays"])
def test_covariates_are_averaged_over_the_values_that_a_gene_has(random, weights):
    adata = donors()
    rng = np.random.default_rng(2)
    adata.obs["depth"] = rng.normal(5e6, 1e6, adata.n_obs)
    adata.obs["age"] = rng.integers(20, 80, 8)[pd.factorize(adata.obs["donor"])[0]]
    adata.X[:, 4:] = with_gaps(adata[:, 4:], 0.3).X
    pqb.tl.henderson(adata, "condition", random=random, fixed=["depth", "numeric(age)"], weights=weights)
    assert_agrees_with_r(adata)


def test_paired_donors_in_batches_with_unequal_cells():
    rng = np.random.default_rng(3)
    donor, condition = rng.integers(8, size=150), rng.choice(["a", "b", "c"], 150)
    adata = study(
        12,
        ["donor", "site"],
        donor=donor,
        site=donor // 2,
        condition=condition,
        batch=rng.integers(1, 4, 150),
    )
    adata.X[:, 4:] = with_gaps(adata[:, 4:], 0.4).X
    pqb.tl.henderson(adata, "condition", random=["donor", "site"], fixed="batch")
    assert list(adata.uns["henderson"]["random"]) == ["site", "donor", "site:condition", "donor:condition"]
    assert_agrees_with_r(adata)


def test_three_dyes():
    row = np.arange(24)
    adata = with_gaps(study(array=row // 3, dye=np.array(["a", "b", "c"])[row % 3], target=row % 4))
    pqb.tl.henderson(adata, "target")
    assert adata.uns["henderson"]["model"] == "target + (1 | array) + (1 | dye)"
    assert_agrees_with_r(adata)


@pytest.mark.parametrize(
    ("groupby", "options", "error_term", "formula", "stratum", "row"),
    [
        ("strain", {"random": "donor"}, "donor", "strain + Error(donor)", "donor", 1),
        ("strain", {"random": ["well", "donor"]}, "donor", "strain + Error(donor / well)", "donor", 1),
        ("diet", {"random": "donor"}, "donor:diet", "diet + Error(donor / diet)", "donor:diet", 1),
        ("diet", {"random": ["donor", "well"]}, "well", "diet + Error(donor / diet)", "donor:diet", 1),
        (
            "strain:diet",
            {"random": "donor", "fixed": ["strain", "diet"]},
            "donor:strain:diet",
            "strain * diet + Error(donor / diet)",
            "donor:diet",
            2,
        ),
    ],
)
def test_balanced_designs_match_aov_with_error_strata(groupby, options, error_term, formula, stratum, row):
    well = np.arange(54) // 3
    labels = {"strain": well // 6, "donor": well // 2, "diet": well % 2, "well": well}
    adata = study(4, ["donor", "well"], **{name: [f"x{i}" for i in codes] for name, codes in labels.items()})
    pqb.tl.henderson(adata, groupby, **options, **PLAIN)
    r = stock_r(
        f"""give(r = t(sapply(values, function(y) {{
          x <- summary(aov(y ~ {formula}, cbind(obs, y)))[["Error: {stratum}"]][[1]]
          c(F = x[{row}, 4], df_num = x[{row}, 1], df_den = x[nrow(x), 1], p = x[{row}, 5])
        }})))""",
        values=adata.X,
        obs=adata.obs,
    )["r"]
    assert adata.uns["henderson"]["error_term"] == error_term
    np.testing.assert_allclose(adata.varm["henderson"][["F", "df_num", "df_den", "pvalue"]], r, rtol=1e-8)


def test_the_hemmerle_hartley_components(data):
    published = pd.read_csv(data / "published" / "hemmerle_hartley.tsv", sep="\t")
    adata = study(1, a=published["a"], b=published["b"])
    adata.X = published[["y"]].to_numpy() / 10  # as they stand, they would be refused as linear values
    pqb.tl.henderson(adata, "a", random="b")
    found = pqb.get.results(adata, "henderson")[["var_b", "var_b:a", "var_residual"]].to_numpy()[0] * 100
    np.testing.assert_allclose(found, [1448.3768315, 27.4265873, 78.6333333], rtol=0, atol=5e-8)


def test_effects_and_contrasts_with_the_rest_are_those_of_lm(kidney):
    adata = with_gaps(kidney[:, :10])
    adata.X[adata.obs["Sample"] == "3", 0] = np.nan
    pqb.tl.henderson(adata, "Sample", **PLAIN)
    r = stock_r(
        """give(r = do.call(rbind, lapply(values, function(y) {
          fit <- lm(y ~ Array + Dye + factor(Sample), cbind(obs, y))
          at <- grep("Sample", names(coef(fit)))
          b <- coef(fit)[at]
          rest <- (diag(length(b)) * length(b) - 1) / (length(b) - 1)
          cbind(effect = b - mean(b), fc = c(rest %*% b),
                t = c(rest %*% b) / sqrt(diag(rest %*% vcov(fit)[at, at] %*% rest)))
        })))""",
        values=adata.X,
        obs=adata.obs,
    )["r"]
    for slot, name in [("effects", "effect"), ("rest_log2fc", "fc"), ("rest_t", "t")]:
        found = adata.varm[f"henderson_{slot}"]
        assert np.isnan(found[0, 2])
        np.testing.assert_allclose(found[~np.isnan(found)], r[name], rtol=1e-8)


def test_with_two_groups_t_is_the_root_of_f():
    adata = with_gaps(donors())
    pqb.tl.henderson(adata, "condition", random="donor", moderate=True)
    np.testing.assert_allclose(adata.varm["henderson_rest_t"][:, 0] ** 2, adata.varm["henderson"]["F"])
