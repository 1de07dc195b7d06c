"""What a biologist would conclude, from bulk counts and from cells."""

import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest
from reml.mixed_studies import donor_study, study
from scipy import stats

import pyquantbio as pqb
from pyquantbio._methods.reml import genes
from pyquantbio._methods.reml.sentences import SENTENCES
from pyquantbio._record import steps
from pyquantbio.errors import PyQuantBioWarning
from pyquantbio.stats.summed_cells import log_levels


def rates(tables):
    """The null share of p < 0.05, the power and the share of false discoveries."""
    table = pd.concat(tables).dropna(subset="pvalue")
    planted, called = table["planted"], table["qvalue"] < 0.05
    return (table["pvalue"][~planted] < 0.05).mean(), called[planted].mean(), (~planted[called]).mean()


def table_of(adata, **options):
    pqb.tl.reml(adata, "condition", random="donor", **options)
    return adata.varm["reml"].assign(planted=adata.var["differential"])


@pytest.mark.parametrize(
    "model", ["~ time + group + (1 | site/donor)", "~ group + time + (1 | donor) + (1 | batch)"]
)
def test_moderated_nulls_hold_with_several_terms(model):
    adata = study(3000, weighted=True, gaps=0.1)
    pqb.tl.reml(adata, design=model + " + (0 + day | donor)", random=[])
    pvalue = adata.varm["reml"]["pvalue"]
    assert 0.035 < (pvalue < 0.05).mean() < 0.06
    assert (pvalue < 0.005).mean() < 0.008


@pytest.mark.parametrize(("n_donors", "n_samples"), [(3, 2), (4, 4)])
def test_genes_that_vary_almost_only_between_donors_keep_the_null(n_donors, n_samples):
    adata = donor_study(40_000, n_donors, n_samples, seed=0)
    pqb.tl.reml(adata, "group", random="donor", log_base=2)
    table = adata.varm["reml"]
    assert 0.03 < (table["pvalue"] < 0.05).mean() < 0.06
    assert 0.02 < (table["pvalue"][adata.var["icc"] > 0.99] < 0.05).mean() < 0.08


def test_freeing_the_donors_variance_adds_no_finding_within_donors(monkeypatch):
    adata = donor_study(3000, 3, 2, seed=0)
    freed = pqb.tl.reml(adata, "time", random="donor", log_base=2, copy=True).varm["reml"]
    monkeypatch.setattr("pyquantbio.stats.reml.fit.prior_hold", lambda mode: mode.prior.hold)
    held = pqb.tl.reml(adata, "time", random="donor", log_base=2, copy=True).varm["reml"]
    assert (freed["se"] >= held["se"]).all()
    assert 0.03 < (freed["pvalue"] < 0.05).mean() < 0.06


def test_a_gene_of_sex_is_not_found_where_one_donor_breaks_the_pattern():
    adata = donor_study(500, 4, 3, seed=0)
    female = adata.obs["donor"].isin(["x0", "x1", "x2", "x4", "x6"]).to_numpy()
    adata.X[:, 0] = 2 + 8 * female + np.random.default_rng(0).normal(0, 0.15, adata.n_obs)
    pqb.tl.reml(adata, "group", random="donor", log_base=2, weights=None)
    means = pd.Series(adata.X[:, 0]).groupby(adata.obs["donor"].to_numpy()).mean()
    expected = stats.ttest_ind(means.iloc[::2], means.iloc[1::2])
    found = adata.varm["reml"].iloc[0]
    np.testing.assert_allclose(found[["pvalue", "df_den"]].tolist(), [expected.pvalue, 6], rtol=0.05)


def test_moderation_gains_power_with_three_donors_in_each_group():
    adata = pqb.datasets.simulate_counts(n_genes=4000, n_donors=3, n_replicates=2, log2fc=1.2, rng=0)
    (null_share, power, fdr), (_, alone, _) = (rates([table_of(adata, moderate=m)]) for m in (True, False))
    assert 0.04 < null_share < 0.06
    assert fdr < 0.07
    assert power > alone + 0.3


def test_a_panel_of_a_few_genes_is_not_moderated_along_a_trend():
    adata = study(8)
    before = pqb.tl.reml(adata, "group", random="donor", copy=True).varm["reml"]
    adata.X += adata.X.mean(axis=0)[::-1] - adata.X.mean(axis=0)
    pqb.tl.reml(adata, "group", random="donor")
    np.testing.assert_allclose(adata.varm["reml"]["se"], before["se"], rtol=1e-6)


def test_two_pairs_do_not_waste_twenty_unpaired_donors():
    adata = pqb.datasets.simulate_counts(n_genes=1000, n_donors=22, paired=True, log2fc=1, rng=0)
    donor, treated = adata.obs["donor"].cat.codes, adata.obs["condition"] == "treated"
    null_share, power, _ = rates([table_of(adata[(donor < 2) | (treated == (donor < 12))].copy())])
    assert null_share < 0.06
    assert power > 0.9


@pytest.mark.parametrize("paired", [True, False])
def test_a_noisy_sample_or_donor_counts_for_less(paired, monkeypatch):
    adata = pqb.datasets.simulate_counts(
        n_genes=1000, n_donors=8, paired=paired, n_replicates=2 - paired, rng=0
    )
    rng, counts = np.random.default_rng(0), adata.layers["counts"]
    noisy = np.arange(adata.n_obs) < 2 - paired
    counts[noisy] = rng.poisson(counts[noisy] * np.exp2(rng.normal(0, 1.5, adata.n_vars)))
    adata = ad.AnnData(counts, obs=adata.obs, var=adata.var)
    plain, weighted = (table_of(adata, weights=weights) for weights in (None, "auto"))
    first = adata.obs["donor"] == "donor1"
    assert adata.obs["reml_weight"][first].max() < adata.obs["reml_weight"][~first].min() / 3
    errors = [(table["log2fc"] - adata.var["true_log2fc"]).std() for table in (weighted, plain)]
    assert errors[0] < 0.9 * errors[1]
    assert rates([weighted])[0] < 0.07
    monkeypatch.setattr("pyquantbio._methods.reml.replay._SAMPLED_GENES", 3)
    assert set(pqb.crosscheck.replay(adata)["status"]) == {"agrees"}


@pytest.mark.parametrize(("n_donors", "paired"), [(3, False), (3, True), ((3, 9), False)])
def test_nulls_hold_when_one_group_has_thirty_times_the_cells(n_donors, paired):
    studies = (
        pqb.datasets.simulate_counts(
            n_genes=1500, n_donors=n_donors, paired=paired, n_cells=(5, 150), n_cell_types=1, rng=seed
        )
        for seed in range(3)
    )
    null_share, power, _ = rates(map(table_of, studies))
    assert 0.025 < null_share < 0.06
    assert power > 0.2


def test_a_sum_of_few_cells_is_unbiased_and_counts_for_less():
    n_cells = np.array([1.0, 10, 100, 10_000])
    counts = np.random.default_rng(0).poisson(0.3 * n_cells, (20_000, 4)).astype(float)
    levels, variance = log_levels(counts, 1e3 * n_cells, n_cells)
    np.testing.assert_allclose(levels.mean(axis=0), np.log2(300), atol=0.02)
    assert (np.diff(variance) < 0).all()


def test_workers_give_the_same_results(monkeypatch):
    cells = pqb.datasets.simulate_counts(n_genes=300, n_cells=60, n_cell_types=2, paired=True, rng=0)
    monkeypatch.setattr(genes, "_BATCH_VALUES", 3000)
    found = []
    for n_jobs in (1, 2):
        with joblib.parallel_config("threading", n_jobs=n_jobs):
            pqb.tl.reml(cells, "condition", random="donor", by="cell_type")
        found.append(pqb.get.results(cells))
    pd.testing.assert_frame_equal(*found)
    sentence = SENTENCES["reml"](steps.history(cells)[-1].params)
    assert "numbers of cells" in sentence
    assert "Law et al." not in sentence
    shares = pqb.get.variance_shares(cells)
    assert list(shares.columns) == ["subset", "condition", "donor", "pseudobulk", "residual"]
    assert len(shares) == 2 * len(pqb.get.variance_shares(cells, subset="type2")) == 600


def test_interferons_targets_and_gene_sets_are_found_in_each_large_cell_type(data, monkeypatch):
    cells = ad.read_h5ad(data / "kang_ifnb" / "counts.h5ad")
    sizes = cells.obs["cell_type"].value_counts()
    large = list(sizes.index[sizes > 200])
    one_donor = (cells.obs["cell_type"] == "B") & (cells.obs["donor"] == "P1015")
    cells = cells[cells.obs["cell_type"].isin(large) | one_donor].copy()
    with pytest.warns(PyQuantBioWarning, match="1 of 5 levels of 'cell_type' were skipped: B"):
        pqb.tl.reml(cells, "condition", group="stim", reference="ctrl", random="donor", by="cell_type")
    pqb.tl.gene_sets(cells, "reml", data / "gene_sets" / "h.all.v7.0.symbols.gmt")
    for name in large:
        targets = pqb.get.results(cells, subset=name).loc[["ISG15", "IFIT1", "IFIT3", "MX1"]]
        assert (targets["qvalue"] < 1e-4).all(), name
        assert (targets["log2fc"] > 2).all(), name
        leading = set(pqb.get.gene_sets(cells, subset=name).index[:2])
        assert leading == {f"HALLMARK_INTERFERON_{kind}_RESPONSE" for kind in ("ALPHA", "GAMMA")}
    monkeypatch.setattr("pyquantbio._methods.reml.replay._SAMPLED_GENES", 1)
    assert set(pqb.crosscheck.replay(cells).query("step.str.startswith('reml (')")["status"]) == {"agrees"}
