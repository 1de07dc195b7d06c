"""Objects as scanpy's users leave them give the answer that their counts give."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import pyquantbio as pqb
from pyquantbio._data.description import describe
from pyquantbio.errors import InputError, PyQuantBioWarning

TESTS = [pqb.tl.limma, pqb.tl.henderson, pqb.tl.reml]


def counts_of(simulated):
    return ad.AnnData(simulated.layers["counts"].astype("float32"), obs=simulated.obs, var=simulated.var)


def logged(counts):
    logs = counts.copy()
    sc.pp.normalize_total(logs)
    sc.pp.log1p(logs)
    return logs


def t_of(test, adata, *args, **options):
    return pqb.get.results(test(adata, *args, **options, copy=True))["t"].sort_index()


@pytest.fixture
def cells():
    return counts_of(pqb.datasets.simulate_counts(n_genes=200, n_cells=60, rng=0))


@pytest.fixture(scope="module")
def uneven_yeast(data):
    """Wild types, three of them thinned to a twentieth."""
    table = pd.read_csv(data / "schurch_yeast" / "counts.tsv.gz", sep="\t", index_col=0)
    counts = table.filter(like="WT").to_numpy(int).T[:6, ::3].copy()
    counts[:3] = np.random.default_rng(0).binomial(counts[:3], 0.05)
    return ad.AnnData(counts.astype("float32"), obs=pd.DataFrame({"depth": [*"aaabbb"]}, [*"uvwxyz"]))


@pytest.mark.parametrize("test", TESTS)
def test_logs_of_bulk_counts_are_tested_as_those_counts(uneven_yeast, test, tmp_path):
    logs = logged(uneven_yeast)
    test(logs, "depth")
    logs.write_h5ad(tmp_path / "logs.h5ad")
    logs = ad.read_h5ad(tmp_path / "logs.h5ad")[::-1].copy()
    found = pqb.get.results(logs)
    np.testing.assert_allclose(found["t"].sort_index(), t_of(test, uneven_yeast, "depth"), atol=1e-3)
    assert not (found.filter(regex="qvalue|adj.P.Val") < 0.05).any(axis=None)
    assert set(pqb.crosscheck.replay(logs)["status"]) == {"agrees"}


@pytest.mark.filterwarnings("ignore:R. Zero sample variances")
def test_logs_are_tested_as_they_are_on_request(uneven_yeast):
    logs = logged(uneven_yeast)
    logs.layers["logs"] = logs.X
    named = t_of(pqb.tl.limma, logs, "depth", layer="logs")
    pqb.pp.normalize(logs, between="none")
    assert named.notna().all()
    np.testing.assert_allclose(t_of(pqb.tl.limma, logs, "depth"), named, atol=1e-4)


def test_fractional_counts_in_x_need_only_their_layer():
    samples = counts_of(pqb.datasets.simulate_counts(n_genes=200, rng=0))
    samples.X = samples.X * np.random.default_rng(0).uniform(0.8, 1, samples.shape)
    with pytest.raises(InputError, match="a layer named 'counts'"):
        describe(samples)
    samples.layers["counts"] = samples.X.copy()
    assert describe(samples).kind == "counts"


def test_dropouts_and_not_silent_genes_make_cells():
    rng = np.random.default_rng(0)
    expressed = rng.poisson(rng.lognormal(5, 1, 200), (240, 200))
    bulk = np.hstack([expressed, rng.poisson(0.02, (240, 800))])
    assert (bulk == 0).mean() > 0.7
    assert not describe(ad.AnnData(bulk)).cells
    assert describe(ad.AnnData(expressed * (rng.random(expressed.shape) < 0.5))).cells


def test_a_covariate_of_cells_is_averaged_in_a_formula_too(cells):
    cells.obs["score"] = np.random.default_rng(0).normal(size=cells.n_obs)
    by_keywords = t_of(pqb.tl.limma, cells, "condition", fixed="score", random="donor")
    by_formula = t_of(pqb.tl.limma, cells, design="~ score + condition + (1 | donor)")
    np.testing.assert_allclose(by_formula, by_keywords)
    for contrast, n_rows in (("conditiontreated", 8), ("score", cells.n_obs)):
        pqb.tl.reml(cells, design="~ condition + score + (1 | donor)", contrasts=contrast)
        assert cells.uns["reml"]["n_samples"] == n_rows


def test_a_whole_number_for_each_cell_does_not_split_its_donor():
    cells = counts_of(pqb.datasets.simulate_counts(n_genes=60, n_cells=700, rng=0))
    cells.obs["n_genes"] = np.random.default_rng(0).integers(900, 970, cells.n_obs)
    pqb.tl.limma(cells, "condition", fixed="numeric(n_genes)", random="donor")
    assert cells.uns["limma"]["n_samples"] == 8


def test_cells_may_carry_the_size_of_their_sample(cells):
    expected = t_of(pqb.tl.reml, cells, "condition", random="donor")
    cells.obs["n_cells"] = cells.obs.groupby("donor", observed=True)["donor"].transform("size").astype(int)
    np.testing.assert_allclose(t_of(pqb.tl.reml, cells, "condition", random="donor"), expected)


@pytest.mark.parametrize("column", ["donor", "cell_type"])
def test_cells_without_a_label_are_counted(cells, column):
    cells.obs.loc[cells.obs_names[::20], column] = np.nan
    with pytest.warns(PyQuantBioWarning, match=f"{len(cells[::20])} of .* left out.* '{column}'"):
        pqb.tl.limma(cells, "condition", random="donor", by="cell_type")


def test_columns_that_h5ad_cannot_store_do_not_stay_in_the_result(cells, tmp_path):
    cells.obs["taken"], cells.obs["tags"] = pd.Timestamp("2020"), [["a"]] * cells.n_obs
    pqb.tl.limma(cells, "condition", random="donor")
    del cells.obs["taken"], cells.obs["tags"]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert pqb.get.results(ad.read_h5ad(tmp_path / "cells.h5ad")).equals(pqb.get.results(cells))


def test_a_result_does_not_outlive_its_weights():
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"group": [*"aaabbb"]}, [*"uvwxyz"])
    samples = ad.AnnData(rng.normal(8, 0.3, (6, 50)), obs=obs, layers={"weight": rng.uniform(1, 2, (6, 50))})
    pqb.tl.limma(samples, "group")
    samples.layers["weight"][0] = 0.01
    with pytest.raises(InputError, match=r"stale: the values in layers\['weight'\]"):
        pqb.get.results(samples)


def test_scanpy_plots_contrasts_by_their_groups():
    samples = pqb.datasets.simulate_counts(n_genes=200, n_donors=6, rng=0)
    samples.obs["diet"] = [*"abc"] * 4
    pqb.tl.limma(samples, "diet", fixed="condition", contrasts={"one": "a - b", "two": "(a + b)/2 - c"})
    pqb.tl.to_scanpy(samples)
    plot = sc.pl.rank_genes_groups_dotplot(samples, n_genes=2, dendrogram=False, return_fig=True)
    assert list(plot.categories) == [*"abc"]


def test_logs_of_counts_give_one_answer_from_python_and_from_r(uneven_yeast, tmp_path):
    logs = logged(uneven_yeast)
    pqb.tl.limma(logs, "depth")
    pqb.io.write_r(logs, tmp_path / "logs.rds", kind="ExpressionSet")
    back = pqb.io.read_r(tmp_path / "logs.rds")
    assert "limma_counts" not in back.layers
    expected = pqb.get.results(logs)["t"].sort_index()
    np.testing.assert_allclose(t_of(pqb.tl.limma, back, "depth"), expected, atol=1e-3)


@pytest.mark.parametrize("function", [*TESTS, pqb.get.results])
def test_a_data_frame_is_refused_with_the_way_in(function):
    with pytest.raises(InputError, match="needs an AnnData, not a DataFrame"):
        function(pd.DataFrame([[1, 2]]), "condition")
