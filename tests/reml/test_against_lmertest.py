"""Without moderation the numbers are lmerTest's, and with it and no random term limma's."""

import anndata as ad
import numpy as np
import pytest
from limma_support import real_counts
from reml.mixed_studies import MODELS, agrees, beside_lmertest, study
from support import stock_r

import pyquantbio as pqb


@pytest.fixture(scope="module")
def both():
    return beside_lmertest(8)


@pytest.mark.parametrize("model", MODELS)
def test_estimates_errors_and_degrees_of_freedom_are_lmertests(both, model):
    ours, theirs = (table.loc[model] for table in both)
    assert agrees(ours, theirs).all()
    assert 0 < theirs["singular"].sum() < len(theirs)


def test_the_restricted_likelihood_is_no_worse_than_lmers(both):
    assert both[1]["excess"].max() < 1e-6


def test_shares_of_variance_are_those_of_lme4s_fit():
    adata = study(5, weighted=True)
    design = "~ age + group + (1 | donor) + (1 | batch)"
    pqb.tl.reml(adata, design=design, random=[], weights=None)
    # variancePartition's definition, for weights with a mean of 1.
    code = f"""
    give(shares = t(sapply(seq_along(values), function(gene) {{
      w <- weights[[gene]] / mean(weights[[gene]])
      fit <- lme4::lmer(values[[gene]] {design}, obs, weights = w, control = lme4::lmerControl("bobyqa"))
      parts <- t(t(model.matrix(fit)) * lme4::fixef(fit))[, -1]
      spread <- diag(cov.wt(cbind(parts, rowSums(parts)), w, method = "ML")$cov)
      all <- c(spread[1:2] * spread[3] / sum(spread[1:2]), unlist(lme4::VarCorr(fit)), sigma(fit)^2)
      setNames(all / sum(all), c("age", "group", "donor", "batch", "residual"))
    }})))
    """
    theirs = stock_r(code, obs=adata.obs, values=adata.X, weights=adata.layers["weight"])["shares"]
    ours = pqb.get.variance_shares(adata)
    assert list(ours.columns) == list(theirs.columns)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_with_no_random_term_it_is_limma():
    counts = pqb.datasets.simulate_counts(n_genes=400, n_donors=4, rng=0)
    logs = study(300, weighted=True, gaps=0.1)
    pqb.tl.reml(counts, "condition", group="treated", reference="control")
    pqb.tl.reml(logs, "time", random=[], weights=None)
    code = """
    library(edgeR)
    design <- model.matrix(~ condition, samples)
    y <- DGEList(t(counts))
    y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
    fit <- eBayes(lmFit(t(logs), model.matrix(~ time, obs), weights = t(weights)))
    give(voom = topTable(eBayes(lmFit(with_span(0.5, voom, y, design), design)), 2, Inf, sort.by = "none"))
    give(logs = data.frame(df = fit$df.total, rest_t = fit$t[, 2]))
    """
    tables = {"logs": logs.X, "weights": logs.layers["weight"], "obs": logs.obs}
    theirs = stock_r(code, counts=counts.layers["counts"], samples=counts.obs, **tables)
    ours = counts.varm["reml"].query("status == 'ok'")[["log2fc", "mean", "t", "pvalue", "qvalue"]]
    np.testing.assert_allclose(ours, theirs["voom"].iloc[:, :5], rtol=1e-8)
    np.testing.assert_allclose(logs.varm["reml"]["df_den"], theirs["logs"]["df"], rtol=1e-8)
    pqb.tl.reml(logs, "time", group="t2", reference="t1", random=[], weights=None)
    np.testing.assert_allclose(logs.varm["reml"]["t"], theirs["logs"]["rest_t"], rtol=1e-8)


@pytest.mark.debian_r
def test_the_lmerseq_tutorial_is_reproduced(data):
    counts = real_counts(data, "shock_longitudinal")
    code = """
    dds <- DESeq2::DESeqDataSetFromMatrix(unname(t(counts)), transform(obs, time = factor(time)), ~ time)
    vst <- DESeq2::varianceStabilizingTransformation(dds, blind = FALSE)
    give(vst = SummarizedExperiment::assay(vst)[1:6, ])
    """
    vst = stock_r(code, counts=counts.layers["counts"].astype(int), obs=counts.obs)["vst"]
    adata = ad.AnnData(vst.to_numpy().T, obs=counts.obs, var=counts.var[:6])
    pqb.tl.reml(adata, design="~ time + (1 | patient)", contrasts="timeT2", moderate=False, weights=None)
    printed = [
        [-0.18618239, 0.08621388, 20, -2.1595407, 0.04312982],
        [-0.11621853, 0.07353323, 20, -1.5804899, 0.12968087],
        [-0.03993525, 0.10187553, 20, -0.3920005, 0.69920371],
        [-0.04276401, 0.13994268, 20, -0.3055823, 0.76308054],
        [0.16486591, 0.18281583, 20, 0.9018142, 0.37788820],
        [-0.13815733, 0.11433010, 20, -1.2084073, 0.24098491],
    ]
    ours = adata.varm["reml"][["log2fc", "se", "df_den", "t", "pvalue"]]
    np.testing.assert_allclose(ours, printed, rtol=1e-5)


def test_the_dream_vignette_is_reproduced_as_far_as_its_weights_allow(data):
    counts = real_counts(data, "varpart_dream")
    code = """
    y <- edgeR::DGEList(t(counts))
    kept <- rowSums(edgeR::cpm(y) > 0.1) >= 5
    give(kept = which(kept), sizes = with(edgeR::calcNormFactors(y[kept, ])$samples, lib.size * norm.factors))
    """
    prepared = stock_r(code, counts=counts.layers["counts"])
    adata = counts[:, prepared["kept"].to_numpy()[:1000, 0] - 1].copy()
    adata.obs["size_factors"] = prepared["sizes"].to_numpy()
    pqb.tl.reml(adata, design="~ factor(Disease) + (1 | Individual)", weights=None)
    printed = {"ENST00000283033.5": 1.556233, "ENST00000257181.9": 1.380549, "ENST00000525790.1": 1.508341}
    table = pqb.get.results(adata).rename(lambda name: name.split()[0]).loc[list(printed)]
    assert table["log2fc"].to_dict() == pytest.approx(printed, abs=1e-4)
    # These genes vary far less than the prior expects, which must not cost them degrees of freedom.
    assert (table["df_den"] > 10).all()
    assert (table["qvalue"] < 1e-7).all()
