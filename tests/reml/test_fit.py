"""What must hold for any gene and any design."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reml.mixed_studies import CONTRASTS, MODELS, donor_study, study
from scipy import sparse
from support import gastro, round_trip

import pyquantbio as pqb
from pyquantbio._methods.reml import genes, weights
from pyquantbio._methods.reml.model import fit_genes
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.stats.reml import search
from pyquantbio.stats.reml.layout import Layout, Term

FIGURES = ["log2fc", "se", "df_den", "pvalue"]
PLAIN = {"moderate": False, "weights": None}


def fitted(adata, model="crossed", **options):
    done = pqb.tl.reml(adata, design=MODELS[model], contrasts="groupb", random=[], copy=True, **options)
    return done.varm["reml"]


def test_a_balanced_design_gives_hendersons_test():
    adata = pqb.datasets.simulate_counts(n_genes=200, n_donors=4, n_replicates=3, rng=0)
    adata = ad.AnnData(adata.X + 1, obs=adata.obs)  # shifted, or tl.reml would recover the counts
    for test in (pqb.tl.reml, pqb.tl.henderson):
        test(adata, "condition", random="donor", log_base=2, **PLAIN)
    inside, columns = adata.varm["henderson_variance"][:, 0] > 0.01, ["F", "df_den", "pvalue", "var_residual"]
    assert inside.sum() > 50
    np.testing.assert_allclose(
        adata.varm["reml"][columns][inside], adata.varm["henderson"][columns][inside], rtol=1e-6
    )
    np.testing.assert_allclose(*(adata.varm[f"{key}_effects"] for key in ("reml", "henderson")), atol=1e-10)


@pytest.mark.parametrize("model", MODELS)
def test_the_order_of_rows_and_the_batches_of_genes_change_nothing(model, monkeypatch):
    adata = study(120, weighted=True, gaps=0.1)
    expected = fitted(adata, model)
    monkeypatch.setattr(genes, "_BATCH_VALUES", 10_000)
    rng = np.random.default_rng(0)
    shuffled = fitted(adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)].copy(), model)
    np.testing.assert_allclose(shuffled.loc[expected.index, FIGURES], expected[FIGURES], rtol=1e-5)


def test_units_of_values_weights_and_covariates_change_nothing():
    adata = study(50, weighted=True)
    expected = fitted(adata, "slope", **PLAIN)
    adata.X, adata.layers["weight"] = adata.X * 1e-3 + 20, adata.layers["weight"] * 1e6
    adata.obs = adata.obs.assign(age=adata.obs["age"] + 2000, day=adata.obs["day"] * 1e4)
    np.testing.assert_allclose(fitted(adata, "slope", **PLAIN)["pvalue"], expected["pvalue"], rtol=1e-6)


def test_a_zero_weight_is_a_missing_value():
    adata = study(40, weighted=True, gaps=0.2)
    expected = fitted(adata, **PLAIN)
    adata.layers["weight"][np.isnan(adata.X)] = 0
    adata.X = sparse.csr_matrix(np.nan_to_num(adata.X, nan=1.0))
    found = fitted(adata, **PLAIN)
    np.testing.assert_allclose(found[[*FIGURES, "mean"]], expected[[*FIGURES, "mean"]], rtol=1e-6)


@pytest.mark.parametrize("moderate", [False, True])
def test_each_untestable_gene_says_why(moderate):
    adata = study(60)
    x, obs = adata.X, adata.obs
    x[:, 0], x[:, 1], x[:, 2] = np.nan, 7.0, 7.0 + (obs["group"] == "b")
    x[obs["group"] == "b", 3] = np.nan
    x[~obs["donor"].isin(["d0", "d1"]), 4] = np.nan  # one donor in each group
    x[obs.duplicated("group"), 5] = np.nan
    x[:, 6] = 8 + np.random.default_rng(0).normal(size=12)[pd.factorize(obs["donor"])[0]]
    with pytest.warns(PyQuantBioWarning, match="7 of 60 genes could not be tested"):
        pqb.tl.reml(adata, design="~ group + (1 | donor)", random=[], moderate=moderate)
    table = adata.varm["reml"]
    reasons = ["no values", "constant", "no residual variation", "groups cannot be compared"]
    assert list(table["status"]) == [*reasons, "no error left", "no error left", reasons[2], *["ok"] * 53]
    assert list(table["pvalue"].isna()) == [True] * 7 + [False] * 53


def test_the_joint_test_compares_the_groups_that_a_gene_has():
    adata = study(20)
    design, third = "~ time + (1 | donor)", (adata.obs["time"] == "t3").to_numpy()
    two = pqb.tl.reml(adata[~third].copy(), design=design, random=[], copy=True, **PLAIN).varm["reml"]
    adata.X[third, :10] = np.nan
    pqb.tl.reml(adata, design=design, random=[], **PLAIN)
    assert list(adata.varm["reml"]["status"]) == ["some groups not compared"] * 10 + ["ok"] * 10
    columns = ["F", "df_num", "df_den"]
    np.testing.assert_allclose(adata.varm["reml"][columns][:10], two[columns][:10], rtol=1e-5)


def test_a_search_that_runs_out_of_steps_says_so(monkeypatch):
    adata = study(40, weighted=True)
    expected = fitted(adata, **PLAIN)
    monkeypatch.setattr(search, "_MOST_STEPS", 3)
    found = fitted(adata, **PLAIN)
    assert set(found["status"]) == {"ok", "not converged"}
    assert found["pvalue"].notna().all()
    done = found["status"] == "ok"
    np.testing.assert_allclose(found["se"][done], expected["se"][done], rtol=1e-6)


@settings(max_examples=40, phases=[Phase.generate])
@given(st.integers(0, 10**6), st.integers(5, 14), st.integers(0, 3), st.booleans())
def test_no_gene_stops_a_run_in_any_small_design(seed, n_rows, n_terms, moderate):
    rng = np.random.default_rng(seed)
    slopes = [np.ones(n_rows), np.ones(n_rows), rng.integers(0, 3, n_rows).astype(float)]
    terms = [Term(rng.integers(0, rng.integers(1, n_rows), n_rows), slope) for slope in slopes[:n_terms]]
    layout = Layout(
        np.column_stack([np.ones(n_rows), np.arange(n_rows) % 3 == 1, np.arange(n_rows) % 3 == 2]), terms
    )
    values = np.round(rng.normal(8, 10 ** rng.uniform(-1, 1, (60, 1)), (60, n_rows)))
    values[rng.random(values.shape) < rng.random((60, 1)) ** 3] = np.nan
    batch = genes.WeightedGenes(layout, values, np.exp(rng.normal(0, 3, values.shape)), rng.normal(size=60))
    with np.errstate(all="raise", under="ignore"):
        tests = fit_genes(batch, np.eye(3)[:, 1:], np.eye(3)[:, 1:], moderate=moderate).tests
    known = ~np.isnan(tests.df)
    assert (tests.df[known] > 0).all()
    assert (tests.se[known] > 0).all()
    assert np.isfinite(tests.estimate[known]).all()
    assert (tests.f[~np.isnan(tests.df_den)] >= 0).all()


def test_a_genes_own_contrasts_are_those_of_a_fit_with_them():
    adata = study(30)
    matrix = pd.get_dummies(adata.obs["time"]).to_numpy(float)
    layout = Layout(matrix, [Term(pd.factorize(adata.obs["donor"])[0], np.ones(adata.n_obs))])
    batch, own = (
        genes.WeightedGenes(layout, adata.X.T, np.ones(adata.shape).T, adata.X.mean(axis=0)),
        np.arange(30) % 2,
    )
    found = fit_genes(batch, np.array([[0], [0], [-1.0]]), None, moderate=True, own_part=np.eye(3)[own]).tests
    both = fit_genes(batch, np.array([[1, 0], [0, 1], [-1, -1.0]]), None, moderate=True).tests
    for name in ("estimate", "se", "df"):
        np.testing.assert_allclose(getattr(found, name)[:, 0], getattr(both, name)[np.arange(30), own])


@pytest.mark.parametrize("size", [3, 30])
def test_work_for_each_gene_is_linear_in_donors_when_they_are_nested(size):
    def values_per_gene(n_donors):
        donor, ones = np.arange(n_donors).repeat(2), np.ones(2 * n_donors)
        terms = [Term(donor // size, ones), Term(donor, ones), Term(donor, np.arange(len(ones)) % 2 - 0.5)]
        return Layout(ones[:, None], terms).values_per_gene

    assert values_per_gene(30_000) <= 10 * values_per_gene(3_000)


def test_designs_that_cannot_be_tested_are_refused_and_change_nothing(monkeypatch, raw_study):
    adata = study(20)
    two_donors = adata[adata.obs["donor"].isin(["d0", "d1"])].copy()
    with pytest.raises(InputError, match="two or more units"):
        pqb.tl.reml(two_donors, "group", random="donor")
    with pytest.raises(InputError, match="weighting"):
        pqb.tl.reml(adata, "group", random="donor", weights="arrays")
    with pytest.raises(InputError, match=r"Run pp\.normalize"):
        pqb.tl.reml(raw_study, "target")
    monkeypatch.setattr(weights, "MOST_EQUATIONS", 8)
    with pytest.raises(InputError, match="past the limit of 8"):
        pqb.tl.reml(adata, design=MODELS["crossed"])
    assert not adata.varm
    assert not two_donors.varm


def test_results_and_shares_survive_a_file_and_reach_scanpy(tmp_path):
    adata = study(40)
    adata.X[adata.obs["time"] == "t3", 0] += 3
    pqb.tl.reml(adata, "time", fixed="group", random=["donor", "batch"])
    adata = round_trip(adata, tmp_path)
    shares = pqb.get.variance_shares(adata)
    assert list(shares.columns[:2]) == ["group", "time"]
    assert shares.iloc[0].idxmax() == "time"
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    pqb.tl.to_scanpy(adata)
    assert adata.uns["rank_genes_groups"]["names"]["t3"][0] == pqb.get.results(adata).index[0] == "0"
    pqb.tl.henderson(adata, "group", random="donor")
    with pytest.raises(InputError, match="no shares"):
        pqb.get.variance_shares(adata)


@pytest.mark.parametrize(("model", "moderate"), [("three", True), ("slope", False), (None, True)])
def test_the_replay_agrees_and_catches_a_changed_number(model, moderate, monkeypatch):
    monkeypatch.setattr("pyquantbio._methods.reml.replay._SAMPLED_GENES", 4)
    adata = study(150, weighted=True, gaps=0.1)
    design = MODELS.get(model, "~ age + group + time")
    pqb.tl.reml(adata, design=design, contrasts=CONTRASTS, random=[], moderate=moderate)
    adata.varm["reml"]["log2fc"] *= 1 + 0.01 * (model is None)
    found = pqb.crosscheck.replay(adata).set_index("quantity")
    assert {"log2fc", "se", "df", "joint_F", "joint_df", "variance", "qvalue"} <= set(found.index)
    assert list(found.index[found["status"] != "agrees"]) == ["log2fc"] * (model is None)
    assert "4 of 150 genes" in found.loc["se", "note"]


def test_the_replay_agrees_where_the_prior_lets_go():
    adata = donor_study(60, 4, 2, seed=0)
    adata.X[:, ::5] += np.random.default_rng(0).normal(size=(8, 12)).repeat(2, axis=0)
    pqb.tl.reml(adata, "group", random="donor", log_base=2)
    assert set(pqb.crosscheck.replay(adata)["status"]) == {"agrees"}


def test_two_colour_slides_are_fitted_by_channel_and_replayed(data, monkeypatch):
    monkeypatch.setattr("pyquantbio._methods.reml.replay._SAMPLED_GENES", 3)
    adata = pqb.pp.normalize(gastro(data)[:, :400].copy(), within="loess", copy=True)
    pqb.tl.reml(adata, "Type", random="Sample")
    assert {"array", "dye", "Sample"} <= set(adata.uns["reml"]["random"])
    assert set(pqb.crosscheck.replay(adata).query("step == 'reml'")["status"]) == {"agrees"}
