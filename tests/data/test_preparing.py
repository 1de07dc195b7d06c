"""pp.normalize on counts and one-colour arrays, and pp.remove_batch_effect, against stock edgeR and limma."""

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._data.counts import FACTORS
from pyquantbio._data.description import describe

BATCH, AGE = ["a", "a", "b", "a", "b", "b"], [30.5, 41, 52.5, 38, 61, 45.5]


@pytest.fixture(scope="module")
def in_r(counted):
    code = """
    library(edgeR)
    y <- DGEList(as.matrix(counts))
    logs <- log2(y$counts + 0.5)
    design <- model.matrix(~condition, obs)
    sizes <- \\(name) with(calcNormFactors(y, method = name)$samples, lib.size * norm.factors)
    give(
      sizes = sapply(methods$name, sizes),
      default_span = with_span(0.7, normalizeCyclicLoess, logs),
      narrow = with_span(0.2, normalizeCyclicLoess, logs),
      of_counts = removeBatchEffect(cpm(calcNormFactors(y), log = TRUE), obs$batch, design = design),
      of_logs = removeBatchEffect(logs, obs$batch, covariates = obs$age - mean(obs$age), design = design)
    )"""
    obs = counted().obs.assign(batch=BATCH, age=AGE)
    return stock_r(code, counts=counted().X.T, obs=obs, methods={"name": FACTORS})


def assert_verified(adata):
    assert set(pqb.crosscheck.replay(adata)["status"]) == {"agrees"}


def test_counts_get_edgers_factors_and_are_never_scaled_twice(counted, in_r, tmp_path):
    adata = counted()
    for method in (*FACTORS[::-1], None):
        pqb.pp.normalize(adata, between=method)
        sizes = in_r["sizes"][method or "TMM"]
        assert_allclose(describe(adata).size_factors, sizes, rtol=1e-12)
        assert_array_equal(adata.layers["counts"], counted().X)
        assert_allclose(adata.X, np.log2(1 + counted().X * (sizes.mean() / sizes).to_numpy()[:, None]))
        adata = round_trip(adata, tmp_path)
    assert describe(adata).layer == "counts"
    assert_verified(adata)


def test_counts_keep_their_own_size_factors_unless_a_method_is_named(counted, in_r):
    adata = counted()
    adata.obs["sizeFactor"] = own = np.array([1, 1, 1, 2, 2, 2.0])
    pqb.pp.normalize(adata)
    assert_allclose(adata.X, np.log2(1 + counted().X * 1.5 / own[:, None]))
    assert_verified(adata)
    pqb.pp.normalize(adata, between="TMM")
    assert_allclose(describe(adata).size_factors, in_r["sizes"]["TMM"])


def test_quantiles_of_counts_are_tested_as_log_values(counted):
    adata = counted()
    adata.X[0] = 0
    with pytest.warns(pqb.PyQuantBioWarning, match="stay missing: s0"):
        pqb.pp.normalize(adata, between="quantile")
    assert describe(adata).kind == "log levels"
    assert_verified(adata)
    pqb.pp.normalize(adata)
    assert describe(adata).kind == "counts"


@pytest.mark.parametrize(("span", "name"), [(None, "default_span"), (0.2, "narrow")])
def test_the_span_reaches_cyclic_loess(counted, in_r, span, name):
    adata = ad.AnnData(np.log2(counted().X + 0.5))
    pqb.pp.normalize(adata, between="cyclicloess", span=span)
    assert_allclose(adata.X.T, in_r[name], atol=1e-10)


def test_a_brighter_scan_gives_no_genes_by_default(counted):
    random = np.random.default_rng(0)
    signal = np.exp2(random.normal(10, 1.5, 1000) + random.normal(0, 0.15, (6, 1000)))
    signal[3:] *= 1.6
    adata = ad.AnnData(np.log2(signal), counted().obs, layers={"foreground": signal})
    pqb.pp.normalize(adata)
    pqb.tl.limma(adata, "condition")
    assert (pqb.get.results(adata)["adj.P.Val"] < 0.05).sum() == 0


def test_spots_lost_to_the_background_are_counted(raw_study):
    layers = raw_study.layers
    layers["foreground"][0, :7] = layers["background"][0, :7]
    below = (layers["foreground"] <= layers["background"]) & (layers["flag"] >= -50)
    pqb.pp.normalize(raw_study, background="subtract", offset=0, within="median")
    assert below[0, :7].any()
    assert_array_equal(raw_study.uns["lost_to_background"]["spots"], (below[::2] | below[1::2]).sum(axis=1))


def test_model_one_uses_precision_weights(counted):
    adata = counted(n_genes=40)
    adata.X, adata.layers["weight"] = np.log2(adata.X + 0.5), np.random.default_rng(0).random(adata.shape)
    pqb.pp.remove_effects(adata, "condition")
    assert_allclose((adata.X * adata.layers["weight"]).sum(axis=1), 0, atol=1e-9)
    assert_verified(adata)


@pytest.mark.parametrize("name", ["of_counts", "of_logs"])
def test_batches_are_removed_as_by_limma_and_for_figures_only(counted, in_r, name):
    adata = counted()
    adata.obs = adata.obs.assign(batch=BATCH, age=AGE)
    adata.X = adata.X if name == "of_counts" else np.log2(adata.X + 0.5)
    before = adata.X.copy()
    pqb.pp.remove_batch_effect(adata, ["batch", "age"][: 1 + (name == "of_logs")], groupby="condition")
    assert_allclose(adata.layers["batch_removed"].T, in_r[name], atol=1e-10)
    assert_array_equal(adata.X, before)
    assert_verified(adata)
    with pytest.raises(pqb.InputError, match="for figures"):
        pqb.tl.limma(adata, "condition", layer="batch_removed")
    adata.X = adata.layers["batch_removed"]
    with pytest.raises(pqb.InputError, match="for figures"):
        pqb.tl.limma(adata, "condition")


@pytest.mark.parametrize(
    ("batch", "message"),
    [([1, 1, 1, 2, 2, 2], "cannot be told apart"), ("a", "nothing to remove"), ([*"aabab", None], "have no")],
)
def test_a_batch_that_cannot_be_removed_is_named(counted, batch, message):
    adata = counted()
    adata.obs["batch"] = batch
    with pytest.raises(pqb.InputError, match=message):
        pqb.pp.remove_batch_effect(adata, "batch", groupby="condition")
    assert "batch_removed" not in adata.layers
