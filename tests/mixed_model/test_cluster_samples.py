import anndata as ad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.stats.clustering import agreement


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    values = rng.normal(8, 1, (12, 30)) + np.repeat(rng.normal(0, 2, (3, 30)), 4, axis=0)
    return ad.AnnData(values, obs=pd.DataFrame({"kind": np.repeat(list("abc"), 4)}).rename(index=str))


@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_tree_and_its_cut_are_those_of_hclust(samples, missing, tmp_path):
    samples.X[np.random.default_rng(1).random(samples.shape) < missing] = np.nan
    pqb.tl.cluster_samples(samples, genes=samples.var_names[:20], n_clusters=5)
    samples = round_trip(samples, tmp_path)
    code = """
    tree <- hclust(as.dist(1 - cor(x, use = "pairwise.complete.obs")), "average")
    give(height = tree$height, cut = cutree(tree, 5))
    """
    in_r = stock_r(code, x=samples.X[:, :20].T)
    np.testing.assert_allclose(
        samples.uns["cluster_samples"]["linkage"][:, 2], in_r["height"].squeeze(), 1e-10
    )
    assert list(samples.obs["cluster_samples"].astype(int)) == list(in_r["cut"].squeeze())
    assert list(samples.uns["cluster_samples"]["genes"]) == list(samples.var_names[:20])


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=5, max_size=30))
def test_the_indices_agree_with_scikit_learn(pairs):
    first, second = np.array(pairs).T
    table = metrics.pair_confusion_matrix(first, second)
    assert agreement(first, second) == pytest.approx(
        {
            "adjusted_rand": metrics.adjusted_rand_score(first, second),
            "jaccard": table[1, 1] / (table.sum() - table[0, 0]),
            "fowlkes_mallows": metrics.fowlkes_mallows_score(first, second),
        }
    )


@pytest.mark.parametrize("count", range(1, 13))
def test_tied_heights_give_as_many_clusters_as_asked(samples, count):
    samples.X[1:4] = samples.X[0]
    pqb.tl.cluster_samples(samples, genes=samples.var_names, n_clusters=count)
    assert samples.obs["cluster_samples"].nunique() == count


def test_rows_without_a_class_are_clustered_but_not_scored(samples):
    samples.obs.loc["0", "kind"] = None
    with pytest.warns(PyQuantBioWarning, match="1 of 12 rows"):
        result = pqb.tl.cluster_samples(samples, genes=[True] * 30, n_clusters=3, truth="kind", copy=True)
    assert result.uns["cluster_samples"]["jaccard"] == 1
    assert result.obs["cluster_samples"].notna().all()
    assert not samples.uns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 13}, "from 1 to 12"),
        ({"genes": ["0", "1"]}, "3 genes or more"),
        ({"genes": ["0", "1", "2"]}, "Row '4' has no correlation with any row"),
        ({"truth": "knid"}, "Did you mean 'kind'"),
        ({"truth": "kind", "key_added": "kind"}, "overwrite the true classes"),
    ],
)
def test_bad_input(samples, options, message):
    samples.X[4, :3] = 7.1
    with pytest.raises(InputError, match=message):
        pqb.tl.cluster_samples(samples, **{"genes": samples.var_names, "n_clusters": 3} | options)
    assert not samples.uns


def test_counts_are_clustered_as_logs_on_the_latest_tests_genes():
    adata = pqb.datasets.simulate_counts(n_genes=300, rng=0)
    counts = ad.AnnData(adata.layers["counts"], obs=adata.obs, var=adata.var)
    for each in (adata, counts):
        pqb.tl.limma(each, "condition", key_added="mine")
        pqb.tl.cluster_samples(each, genes=20, n_clusters=2, truth="condition")
    facts = counts.uns["cluster_samples"]
    assert set(facts["genes"]) == set(pqb.get.results(counts).index[:20])
    assert facts["adjusted_rand"] == 1
    np.testing.assert_allclose(facts["linkage"], adata.uns["cluster_samples"]["linkage"], rtol=1e-4)


@pytest.mark.parametrize("step", ["cluster_samples", "mixed_model"])
def test_z_scores_and_weights_are_refused(samples, step):
    options = {"groupby": "kind"} if step == "mixed_model" else {"n_clusters": 2}
    scaled = ad.AnnData((samples.X - samples.X.mean(axis=0)) / samples.X.std(axis=0, ddof=1), obs=samples.obs)
    samples.layers["weight"] = np.full(samples.shape, 0.5)
    for adata, message in ((scaled, "z-scored"), (samples, "cannot use the precision weights")):
        with pytest.raises(InputError, match=message):
            getattr(pqb.tl, step)(adata, genes=adata.var_names, **options)
