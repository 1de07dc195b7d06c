import anndata as ad
import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import gastro, maanova, stock_r

import pyquantbio as pqb


def test_dye_swaps_are_oriented_and_averaged_over_what_is_observed():
    obs = pd.DataFrame(
        {"Array": [1, 1, 2, 2], "Dye": ["Cy3", "Cy5"] * 2, "target": ["a/b", "wt", "wt", "a/b"]},
        index=list("pqrs"),
    )
    values = np.array([[10, 10, np.nan], [8, np.nan, 5], [7, 7, 5], [11, 11, np.nan]])
    cmp = pqb.pp.compare(ad.AnnData(values, obs=obs), group="a/b")
    assert list(cmp.obs_names) == ["wt"]
    assert_array_equal(cmp.X, [[3, 4, np.nan]])
    assert_array_equal(cmp.layers["A"], [[9, 9, np.nan]])


def test_a_common_reference_links_groups_and_is_left_out(data):
    adata = pqb.pp.normalize(gastro(data), copy=True)
    cmp = pqb.pp.compare(adata, "Tissue", group="Neso")
    assert set(cmp.obs_names) == set(adata.obs["Tissue"]) - {"Neso", "ref"}
    assert set(cmp.obs["route"]) == {"reference"}
    code = """give(M = stock_compare(as.matrix(X), obs$Tissue, "Neso", others[, 1], obs$array, "ref")$M,
                   A = stock_compare(as.matrix(X), obs$Tissue, "Neso", others[, 1], obs$array, "ref")$A)"""
    theirs = stock_r(code, X=adata.X.T, obs=adata.obs, others=list(cmp.obs_names))
    assert_allclose(cmp.X.T, theirs["M"], atol=1e-12)
    assert_allclose(cmp.layers["A"].T, theirs["A"], atol=1e-12)
    assert pqb.pp.compare(adata, "Tissue", group="Neso", others="ref").obs["route"].tolist() == ["direct"]


@pytest.fixture
def cells():
    random = np.random.default_rng(0)
    counts = random.poisson(random.lognormal(-3, 2, 400), (90, 400))
    obs = pd.DataFrame({"type": random.choice(["B", "T", "NK"], 90)}, index=np.arange(90).astype(str))
    return ad.AnnData(np.log1p(counts), obs=obs, uns={"log1p": {"base": None}})


@pytest.mark.parametrize("storage", ["dense", "csr", "csc", "dask", "backed", "backed sparse"])
def test_group_means_in_log2_from_any_storage(cells, storage, tmp_path, monkeypatch):
    means = cells.to_df().groupby(cells.obs["type"]).mean() / np.log(2)
    monkeypatch.setattr("pyquantbio._data.values.BLOCK_VALUES", 5000)
    convert = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "backed sparse": sparse.csr_matrix}
    convert["dask"] = lambda x: dask.array.from_array(x, chunks=(20, 150))
    cells.X = convert.get(storage, np.array)(cells.X)
    if "backed" in storage:
        cells.write_h5ad(tmp_path / "cells.h5ad")
        cells = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    cmp = pqb.pp.compare(cells, "type", group="B", others=["T"])
    assert_allclose(cmp.X[0], means.loc["B"] - means.loc["T"], atol=1e-12)
    assert_allclose(cmp.layers["A"][0], (means.loc["B"] + means.loc["T"]) / 2, atol=1e-12)
    assert_array_equal(cmp.layers["floor"][0], (means.loc[["B", "T"]] == 0).all())


def test_probes_at_the_floor_in_both_groups_get_no_z(cells):
    cmp = pqb.tl.markers(cells, "type", group="B", se="none")
    assert cmp.layers["floor"].any()
    assert_array_equal(np.isnan(cmp.layers["z"]), cmp.layers["floor"])


def test_errors_name_the_cause(study, raw_study, cells, data):
    def refused(message, adata, *groupby, **options):
        with pytest.raises(pqb.InputError, match=message):
            pqb.tl.markers(adata, *groupby, **options)

    refused("No group is named 'Cartilge'. Did you mean 'cartilage'", study, group="Cartilge")
    refused("No column is named 'targt'. Did you mean 'target'", study, "targt", group="liver")
    refused("not 'liver' itself", study, group="liver", others=["liver"])
    refused("comparison with 'bladder' has too few spots", study[:, :60], group="cartilage")
    refused("not a fitted quantile", study, group="cartilage", quantile=0.975)
    refused("max_misses must be from 0 to 4", study, group="cartilage", max_misses=5)
    refused("between 0 and 1", study, group="cartilage", quantiles=(5, 95))
    refused("only: B", cells[cells.obs["type"] == "B"], "type", group="B")
    refused("linear values", ad.AnnData(np.exp2(study.X), obs=study.obs), group="cartilage")
    refused("'1' cannot be linked to", maanova(data, "paigen"), "Sample", group=1)
    with pytest.warns(pqb.PyQuantBioWarning, match="not normalised"):
        pqb.pp.compare(raw_study, group="cartilage")
