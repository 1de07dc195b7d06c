"""P-values for "higher than in every other group"."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose
from scipy import sparse
from support import round_trip, stock_r

import pyquantbio as pqb

QUICK = {"quantiles": (0.05, 0.95)}
N_PLANTED = 40


def cells_of_donors(seed, nested=False):
    """Types a and b share 300 genes that c lacks, the hardest null. Only a's first genes are true markers."""
    random, n_donors, n_genes = np.random.default_rng(seed), 6, 1000
    by_type = np.tile(random.lognormal(-0.5, 1, n_genes), (3, 1))
    by_type[0, :N_PLANTED] *= 6
    by_type[2, N_PLANTED:340] /= 5
    by_type[2, 340:] *= (by_type[0].sum() - by_type[2, :340].sum()) / by_type[2, 340:].sum()
    by_type[1, -100:] += (by_type[0].sum() - by_type[1].sum()) / 100  # so that shares are equal, too
    unit = np.repeat(np.arange(3 * n_donors), random.integers(10, 60, 3 * n_donors))
    donor = unit if nested else unit // 3
    rates = by_type[unit % 3] * random.lognormal(0, 0.3, (3 * n_donors, n_genes))[donor]
    rates *= random.lognormal(0, 0.4, (3 * n_donors, n_genes))[unit]
    obs = pd.DataFrame({"type": np.array(list("abc"))[unit % 3], "donor": donor.astype(str)}).rename(
        index=str
    )
    return ad.AnnData(sparse.csr_matrix(random.poisson(rates)), obs=obs)


@pytest.mark.parametrize("nested", [False, True])
def test_the_false_discovery_rate_holds_against_donors(nested):
    null, false, found = [], 0, 0
    for seed in range(3):
        cells = pqb.tl.rank_markers(cells_of_donors(seed, nested), "type", random="donor", copy=True, **QUICK)
        table = pqb.get.markers(cells, group="a").loc[cells.var_names]
        null.append((table["pvalue"][N_PLANTED:340] < 0.05).mean())
        found += (table["qvalue"][:N_PLANTED] < 0.05).sum()
        false += (table["qvalue"][N_PLANTED:] < 0.05).sum()
        assert table.loc[table["marker"], "qvalue"].notna().all()
    assert 0.02 < np.mean(null) < 0.07
    assert false <= 0.05 * (false + found)
    assert found > 0.8 * 3 * N_PLANTED


def test_scanpys_cutoff_works_and_logs_give_the_same_pvalues(tmp_path):
    cells = cells_of_donors(0)
    from_counts = pqb.get.markers(
        pqb.tl.markers(cells, "type", group="a", random="donor", se="none", **QUICK)
    )
    cells.X = cells.X.astype("float32")
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    pqb.tl.rank_markers(cells, "type", random="donor", **QUICK)
    cells = round_trip(pqb.tl.to_scanpy(cells, "rank_markers", copy=True), tmp_path)
    table = pqb.get.markers(cells, group="a")
    assert_allclose(table["pvalue"], from_counts.loc[table.index, "pvalue"], rtol=1e-6)
    kept = sc.get.rank_genes_groups_df(cells, "a", pval_cutoff=0.05)["names"]
    assert list(kept) == list(table.query("qvalue < 0.05").index)
    assert len(kept) > N_PLANTED / 2


def test_real_donors_keep_the_textbook_markers_and_a_lone_donor_gives_no_pvalue(data):
    cells = ad.read_h5ad(data / "baron_human" / "counts.h5ad")
    lone = (cells.obs["cell_type"] == "acinar") & (cells.obs["donor"] == "human3")
    cells = cells[cells.obs["cell_type"].isin(["alpha", "beta", "delta", "schwann"]) | lone].copy()
    pqb.tl.rank_markers(cells, "cell_type", random="donor", **QUICK)
    table = pqb.get.markers(cells).set_index("group", append=True)
    known = table.loc[[("INS", "beta"), ("GCG", "alpha"), ("SST", "delta")]]
    assert known["marker"].all()
    assert (known["qvalue"] < 0.01).all()
    assert table.query("group in ['acinar', 'schwann']")["pvalue"].isna().all()
    assert table.loc[("PRSS1", "acinar"), "marker"]


@pytest.fixture(scope="module")
def arrays():
    random = np.random.default_rng(0)
    values = random.normal(8, 1, 300) + random.normal(0, 1, (9, 300)) * random.lognormal(-1, 0.4, 300)
    values[:3, :10] += 2
    return ad.AnnData(values, obs=pd.DataFrame({"target": np.repeat(list("abc"), 3)}).rename(index=str))


def test_replicate_samples_give_the_largest_of_limmas_one_sided_pvalues(arrays):
    table = pqb.get.markers(pqb.tl.markers(arrays, group="a")).loc[arrays.var_names]
    code = """
    fit <- limma::lmFit(as.matrix(X), model.matrix(~ 0 + obs$target))
    fit <- limma::eBayes(limma::contrasts.fit(fit, rbind(1, -diag(2))))
    give(p = apply(pt(fit$t, fit$df.total, lower.tail = FALSE), 1, max))"""
    theirs = stock_r(code, X=arrays.X.T, obs=arrays.obs)["p"].iloc[:, 0]
    assert_allclose(table["pvalue"], theirs.where(theirs < 0.5, 1), rtol=1e-6)


def test_a_forgotten_donor_takes_the_pvalues_away(arrays):
    repeated = ad.concat([arrays] * 3, index_unique="-")
    repeated.X += np.random.default_rng(1).normal(0, 0.1, repeated.shape)
    repeated.obs["donor"] = [f"d{name}" for name in arrays.obs_names] * 3
    with pytest.warns(pqb.PyQuantBioWarning, match='no p-values.*random="donor"'):
        assert "pvalue" not in pqb.get.markers(pqb.tl.markers(repeated, group="a"))
    table = pqb.get.markers(pqb.tl.markers(repeated, group="a", random="donor")).loc[arrays.var_names]
    assert (table["qvalue"][:10] < 0.05).sum() >= 8
    assert (table["qvalue"][10:] < 0.05).sum() <= 1


def test_samples_that_differ_only_in_depth_have_next_to_no_markers(data):
    counts = (
        pd.read_csv(data / "schurch_yeast" / "counts.tsv.gz", sep="\t", index_col=0).iloc[:, 0].to_numpy()
    )
    thinned = np.random.default_rng(0).binomial(counts, np.c_[[0.02, 0.02, 0.02, 0.3, 0.3, 0.3]])
    for labels in ("abcdef", "aaabbb"):
        samples = ad.AnnData(thinned, obs=pd.DataFrame({"target": list(labels)}).rename(index=str))
        pqb.tl.rank_markers(samples, "target", **QUICK)
        assert pqb.get.markers(samples)["marker"].sum() <= 2


def test_one_odd_replicate_makes_no_marker():
    samples = pqb.datasets.simulate_counts(n_genes=500, n_donors=3, differential=0, rng=0)
    counts = samples.layers["counts"].copy()
    bright = np.argsort(-counts.min(axis=0))[50:55]
    counts[np.argmax(samples.obs["condition"] == "treated"), bright] *= 20
    table = pqb.tl.markers(ad.AnnData(counts, obs=samples.obs), "condition", group="treated", se="none").var
    assert set(table["failed"].iloc[bright]) == {"not significant"}
