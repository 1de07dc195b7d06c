"""A result replaces only what it wrote, and is refused once it no longer describes its object."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_array_equal
from scipy import sparse
from support import round_trip

import pyquantbio as pqb
from pyquantbio._record import slots


@pytest.fixture(params=[np.array, sparse.csr_matrix, sparse.csc_matrix])
def tested(request):
    random = np.random.default_rng(0)
    values = random.normal(8, 1, (12, 60))
    values[8:, :6] += 4
    obs = pd.DataFrame({"dose": np.repeat(["a", "b", "c"], 4), "batch": [1, 2] * 6}).rename(
        index="s{}".format
    )
    adata = ad.AnnData(request.param(values), obs=obs)
    pqb.tl.henderson(adata, "dose", fixed="batch", weights="arrays")
    return adata


def ranked(adata):
    pqb.tl.to_scanpy(adata, "henderson")
    return sc.get.rank_genes_groups_df(adata, "c").set_index("names")


def test_one_changed_value_or_label_makes_it_stale(tested):
    changed = tested.copy()
    changed.X[3, 40] += 0.01
    with pytest.raises(pqb.InputError, match="stale: the values in X changed"):
        pqb.get.results(changed)
    for column in ("dose", "batch"):
        changed = tested.copy()
        changed.obs[column] = changed.obs[column].to_numpy()[[11, *range(1, 11), 0]]
        for use in (pqb.get.results, pqb.tl.to_scanpy, pqb.pl.volcano, pqb.report.summary):
            with pytest.raises(pqb.InputError, match=f"stale: the labels in '{column}' changed"):
                use(changed)


def test_what_changes_no_value_leaves_it_valid(tested, tmp_path):
    expected = pqb.get.results(tested)["qvalue"]
    other = round_trip(tested, tmp_path)[::-1, 3:].copy()
    other.X = sparse.csr_matrix(other.X, dtype=np.float32)
    other.obs["batch"], other.obs["new"] = other.obs["batch"].astype(str), 1
    other.var_names = "renamed " + other.var_names
    found = pqb.get.results(other)["qvalue"].rename(lambda name: name.split()[1])
    assert found.to_dict() == expected.drop(["0", "1", "2"]).to_dict()


def test_scanpy_gets_the_stored_q_values_of_the_genes_that_remain(tested):
    whole, part = ranked(tested.copy()), ranked(tested[:, :10].copy())
    assert_array_equal(part["pvals_adj"], whole.loc[part.index, "pvals_adj"])


def test_a_large_matrix_is_known_by_a_sample_of_its_rows():
    cells = ad.AnnData(sparse.random(3000, 5000, 0.01, "csr", random_state=0))
    cells.obs["half"] = ["a", "b"] * 1500
    pqb.tl.henderson(cells, "half", random=[], log_base=2, moderate=False, weights=None)
    assert len(pqb.get.results(cells[::-1, :100])) == 100
    cells.X = cells.X * 1.01
    with pytest.raises(pqb.InputError, match="stale"):
        pqb.get.results(cells)


@pytest.mark.parametrize(
    ("attribute", "name", "key"),
    [
        ("varm", "PCs", "PCs"),
        ("uns", "pca", "pca"),
        ("obs", "body_weight", "body"),
        ("varm", "x_effects", "x"),
    ],
)
def test_a_users_slot_is_never_replaced(tested, attribute, name, key):
    mine = {"varm": np.ones((60, 2)), "uns": {"variance": 1}, "obs": np.arange(12.0)}[attribute]
    getattr(tested, attribute)[name] = mine
    before = tested.copy()
    with pytest.raises(pqb.InputError, match=rf"would replace {attribute}\['{name}'\].*key_added="):
        pqb.tl.henderson(tested, "dose", weights="arrays", key_added=key)
    assert_array_equal(getattr(tested, attribute)[name], mine)
    assert (tested.uns["pyquantbio"], list(tested.varm)) == (before.uns["pyquantbio"], list(before.varm))


def test_one_result_never_replaces_a_slot_of_another(tested):
    with pytest.raises(pqb.InputError, match=r"varm\['henderson_effects'\]"):
        pqb.tl.henderson(tested, "dose", key_added="henderson_effects")


def test_our_own_slots_are_replaced_after_a_file_or_a_slice_but_not_after_an_edit(tested, tmp_path):
    pqb.tl.to_scanpy(tested, "henderson")
    for adata in (round_trip(tested, tmp_path), tested[:, :30].copy(), tested[1:].copy()):
        pqb.tl.henderson(adata, "dose", groups=["a", "b"], weights=None)
        assert "rank_genes_groups" not in adata.uns
        assert "henderson_weight" not in adata.obs
    tested.varm["henderson"]["my notes"] = "x"
    with pytest.raises(pqb.InputError, match="which has changed"):
        pqb.tl.henderson(tested, "dose")


def test_scanpys_own_ranking_outlives_ours(tested):
    pqb.tl.to_scanpy(tested, "henderson")
    sc.tl.rank_genes_groups(tested, "dose", method="t-test")
    pqb.tl.henderson(tested, "dose")
    assert tested.uns["rank_genes_groups"]["params"]["method"] == "t-test"
    with pytest.warns(pqb.PyQuantBioWarning, match="is kept in uns.'rank_genes_groups_earlier'"):
        pqb.tl.to_scanpy(tested, "henderson")
    assert tested.uns["rank_genes_groups_earlier"]["params"]["method"] == "t-test"
    assert tested.uns["rank_genes_groups"]["params"]["method"] == "henderson"


@pytest.mark.parametrize("last", ["β", "gene3", 7, None])
def test_names_have_one_seal_as_text_and_as_categories(last):
    names = np.array([*(f"gene{number}" for number in range(2500)), last], dtype=object)
    as_categories = pd.Categorical(names, pd.Index(pd.unique(names[pd.notna(names)]), dtype=object))
    assert slots.seal(names) == slots.seal(as_categories) != slots.seal(names[::-1])
