import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import round_trip

import pyquantbio as pqb

plt.switch_backend("agg")
B_CELLS = "CD19+ B"
PLOTS = ["", "_dotplot", "_heatmap", "_matrixplot", "_stacked_violin", "_tracksplot", "_violin"]


@pytest.fixture(scope="module")
def pbmc():
    cells = sc.datasets.pbmc68k_reduced().raw.to_adata()
    del cells.uns["rank_genes_groups"]
    pqb.tl.rank_markers(cells, "bulk_labels", log_base=np.e)
    pqb.tl.henderson(cells, "bulk_labels", random=[], log_base=np.e)
    return cells


def test_b_cell_markers(pbmc):
    table = pqb.get.markers(pbmc, group=B_CELLS)
    assert table.loc[["CD79A", "MS4A1"], "marker"].all()
    ranked = sc.get.rank_genes_groups_df(pqb.tl.to_scanpy(pbmc, "rank_markers", copy=True), B_CELLS)
    assert_array_equal(ranked["names"], table.index)
    assert_array_equal(ranked["scores"], table["specificity"])
    assert ranked[["pvals", "pvals_adj"]].isna().all(axis=None)
    means = np.expm1(pbmc.to_df()["CD79A"]).groupby(pbmc.obs["bulk_labels"], observed=True).mean()
    rivals = means.drop(B_CELLS)[pbmc.obs["bulk_labels"].value_counts() >= 10]
    found = ranked.set_index("names").loc["CD79A", "logfoldchanges"]
    assert_allclose(found, np.log2(means[B_CELLS] / rivals.mean()), rtol=1e-2)


@pytest.mark.parametrize("key", ["rank_markers", "henderson"])
def test_every_scanpy_plot_works_after_a_round_trip(pbmc, key, tmp_path):
    cells = round_trip(pqb.tl.to_scanpy(pbmc, key, copy=True), tmp_path)
    assert len(sc.get.rank_genes_groups_df(cells, None)) == cells.n_vars * 10
    assert "CD79A" in set(sc.get.rank_genes_groups_df(cells, B_CELLS)["names"][:10])
    for plot in PLOTS:
        some = {"groups": [B_CELLS]} if plot in ("_violin", "_stacked_violin") else {}
        assert getattr(sc.pl, f"rank_genes_groups{plot}")(cells, n_genes=2, show=False, **some)
    assert sc.pl.rank_genes_groups_dotplot(cells, n_genes=2, values_to_plot="logfoldchanges", show=False)
    plt.close("all")


def test_scaled_data_are_refused_with_the_fix(pbmc):
    scaled_here = sc.pp.scale(pbmc.copy(), max_value=10, copy=True)
    for scaled in (sc.datasets.pbmc68k_reduced(), scaled_here):
        with pytest.raises(pqb.InputError, match=r"scaled.*adata\.raw\.to_adata\(\)"):
            pqb.tl.rank_markers(scaled, "bulk_labels")


def test_two_groups_of_donors_give_the_t_test_of_donor_means():
    random = np.random.default_rng(0)
    donor = np.repeat(np.arange(8), random.integers(5, 30, 8))
    values = random.normal(5, 1, (8, 50))[donor] + random.normal(0, 1, (len(donor), 50))
    obs = pd.DataFrame({"donor": donor.astype(str), "dose": np.where(donor < 4, "ApoAI-/-", "1")})
    cells = ad.AnnData(values, obs=obs.rename(index=str))
    pqb.tl.henderson(cells, "dose", random="donor", moderate=False, weights=None)
    pqb.tl.to_scanpy(cells, "henderson")
    ranked = sc.get.rank_genes_groups_df(cells, "ApoAI-/-").set_index("names").loc[cells.var_names]
    means = cells.to_df().groupby(donor).mean()
    expected = stats.ttest_ind(means[:4], means[4:])
    assert_allclose(ranked["scores"], expected.statistic)
    assert_allclose(ranked["pvals_adj"], stats.false_discovery_control(expected.pvalue))
    pqb.tl.henderson(cells, "dose", random=[])
    assert "rank_genes_groups" not in cells.uns
    assert "dose" in cells.obs
