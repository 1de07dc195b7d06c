"""Real studies, beside a separate stock R script and beside their authors' tables."""

import re

import numpy as np
import pandas as pd
import pytest
from limma_support import R_TABLES, assert_equals_stock, real_counts
from support import gastro, stock_r

import pyquantbio as pqb

# R reads the files itself, and the swirl slides from their raw intensities.
SCRIPT = """
read <- function(...) read.delim(file.path(folder$path, ...), row.names = 1, check.names = FALSE)
samples <- read("airway", "samples.tsv")
design <- model.matrix(~ cell + I(dex == "trt"), samples)
v <- voom(filtered(read("airway", "counts.tsv.gz")[rownames(samples)], design), design)
give(airway = tables(eBayes(lmFit(v)), 5))

samples <- subset(read("schurch_yeast", "samples.tsv"), !bad_replicate)
design <- model.matrix(~condition, samples)
v <- voom(filtered(read("schurch_yeast", "counts.tsv.gz")[rownames(samples)], design), design)
give(yeast = tables(eBayes(lmFit(v)), 2))

samples <- read("shock_longitudinal", "samples.tsv")
samples$hours <- hours$hours
design <- model.matrix(~ patient + ns(hours, df = 3), samples)
v <- voom(filtered(read("shock_longitudinal", "counts.tsv.gz")[1:2000, rownames(samples)], design), design)
give(spline = tables(eBayes(lmFit(v), trend = TRUE, robust = TRUE), list(12:14)))

setwd(file.path(folder$path, "gastro_tissues"))
targets <- read.delim("targets.tsv")
channels <- lapply(c(R = "sample_fg.tsv.gz", G = "reference_fg.tsv.gz"), function(f) as.matrix(read.delim(f)))
swapped <- targets$Ref == "red"
RG <- channels
RG$R[, swapped] <- channels$G[, swapped]; RG$G[, swapped] <- channels$R[, swapped]
MA <- normalizeWithinArrays(new("RGList", RG), method = "median")
design <- model.matrix(~ relevel(factor(Tissue), "Aest"), targets) * ifelse(swapped, -1, 1)
rho <- duplicateCorrelation(MA, design, block = targets$Sample)$consensus
independent <- tables(eBayes(lmFit(MA, design)), 2)
blocked <- tables(eBayes(lmFit(MA, design, block = targets$Sample, correlation = rho)), 2)

setwd("../swirl")
spots <- lapply(sprintf("swirl.%d.spot.gz", 1:4), read.delim)
columns <- c(R = "Rmean", G = "Gmean", Rb = "morphR", Gb = "morphG")
RG <- lapply(columns, function(name) sapply(spots, `[[`, name))
layout <- list(ngrid.r = 4, ngrid.c = 4, nspot.r = 22, nspot.c = 24)
MA <- normalizeBetweenArrays(normalizeWithinArrays(new("RGList", RG), layout), method = "scale")
design <- cbind(1, c(-1, 1, -1, 1))
swirl <- tables(eBayes(lmFit(MA, design, weights = arrayWeights(MA, design))), 2)
setwd(home)
give(independent = independent, blocked = blocked, swirl = swirl)
"""
# The study records three visits. These hours are made up, to give a spline something to bend round.
HOURS = np.tile([0, 48, 168], 11) + np.random.default_rng(0).uniform(0, 20, 33)


@pytest.fixture(scope="module")
def stock(data):
    return stock_r(f"home <- getwd(){R_TABLES}{SCRIPT}", folder={"path": [data]}, hours={"hours": HOURS})


@pytest.fixture(scope="module")
def yeast(data):
    adata = real_counts(data, "schurch_yeast")
    adata = adata[adata.obs["bad_replicate"].astype(str).str.upper() == "FALSE"].copy()
    pqb.tl.limma(adata, "condition", group="WT", reference="Snf2")
    return adata


def n_called(adata):
    return int(adata.uns["limma"]["up"][0] + adata.uns["limma"]["down"][0])


def test_airway(data, stock):
    adata = real_counts(data, "airway")
    pqb.tl.limma(adata, "dex", group="trt", reference="untrt", fixed="cell")
    assert_equals_stock(adata, stock["airway"])
    pqb.tl.limma(adata, "dex", group="trt", reference="untrt", fixed="cell", voom_span=0.5)
    assert n_called(adata) == 5170
    assert pqb.get.results(adata)["status"].value_counts()["unexpressed"] == 64_102 - 16_860


@pytest.mark.parametrize("options", [{}, {"weights": "arrays"}, {"pipeline": "voomLmFit"}])
def test_a_span_for_voom_changes_the_weights_and_is_replayed(options):
    adata = pqb.datasets.simulate_counts(n_genes=400, rng=0)
    for key, span in (("wide", 0.9), ("narrow", 0.1)):
        pqb.tl.limma(adata, "condition", voom_span=span, key_added=key, **options)
    assert (adata.varm["wide"]["t"] - adata.varm["narrow"]["t"]).abs().max() > 0.01
    assert set(pqb.crosscheck.replay(adata)["status"]) == {"agrees"}
    with pytest.raises(pqb.InputError, match="no share of the genes"):
        pqb.tl.limma(adata, "condition", voom_span=2, **options)


def test_yeast(yeast, stock):
    assert_equals_stock(yeast, stock["yeast"])


def test_a_spline_with_a_robust_trend(data, stock):
    adata = real_counts(data, "shock_longitudinal")[:, :2000].copy()
    adata.obs["hours"] = HOURS
    pqb.tl.limma(adata, design="~ patient + ns(hours, df = 3)", trend=True, robust=True)
    assert_equals_stock(adata, stock["spline"])


def test_gastro_has_218_genes_until_its_patients_are_blocks(data, stock):
    adata = pqb.pp.normalize(gastro(data), background="none", offset=0, within="median", copy=True)
    for name, random, called in [("independent", [], 218), ("blocked", "Sample", 46)]:
        pqb.tl.limma(adata, "Tissue", group="Aeso", reference="Aest", random=random)
        assert_equals_stock(adata, stock[name])
        assert n_called(adata) == called


def test_swirl_with_a_dye_effect_and_array_weights(swirl, stock):
    pqb.pp.normalize(swirl, background="subtract", offset=0, within="printtiploess", between="scale")
    pqb.tl.limma(swirl, "target", group="swirl", reference="wild type", fixed="dye", weights="arrays")
    assert_equals_stock(swirl, stock["swirl"])


def test_the_yeast_authors_table_has_more_genes_and_one_sample_fewer(data, yeast):
    yeast = pqb.tl.limma(yeast, "condition", group="WT", reference="Snf2", voom_span=0.5, copy=True)
    theirs = pd.read_csv(data / "schurch_yeast" / "published_limma.tsv.gz", sep="\t", index_col=0)
    both = pqb.get.results(yeast).query("status == 'ok'").join(theirs)
    calls = pd.crosstab(both["adj.P.Val"] < 0.05, both["significance"] < 0.05)
    assert calls.to_numpy().tolist() == [[1199, 20], [31, 4881]]

    fewer = yeast[yeast.obs_names != "WT_rep01"].copy()
    seen = fewer.layers["counts"].any(axis=0)
    pqb.tl.limma(fewer, "condition", group="WT", reference="Snf2", genes=seen, voom_span=0.5)
    assert set(fewer.var_names[seen]) == set(theirs.index)
    ours = fewer.varm["limma"].loc[theirs.index]
    assert ours["logFC"].round(2).tolist() == theirs["log2foldchange"].tolist()
    np.testing.assert_allclose([float(f"{q:.3g}") for q in ours["adj.P.Val"]], theirs["significance"], 1e-12)


def test_every_figure_of_law_2016_at_its_printed_digits(data):
    adata = real_counts(data, "law_mammary")
    counts = adata.layers["counts"]
    model = {
        "design": "~ 0 + group + lane",
        "contrasts": ["groupBasal - groupLP", "groupBasal - groupML", "groupLP - groupML"],
        "genes": (1e6 * counts / counts.sum(axis=1, keepdims=True) > 1).sum(axis=0) >= 3,
        "voom_span": 0.5,
    }
    pqb.tl.limma(adata, **model, key_added="eBayes")
    pqb.tl.limma(adata, **model, lfc=1, key_added="treat")

    printed = (data / "published" / "law2016.md").read_text()
    assert f"({adata.uns['eBayes']['n_expressed']:,})" in printed
    assert " ".join(f"{factor:.7f}" for factor in adata.uns["eBayes"]["samples"]["factor"]) in printed
    for key in ("eBayes", "treat"):
        pairs = zip(adata.uns[key]["down"], adata.uns[key]["up"], strict=True)
        assert re.search(f"`{key}.* up \\| " + " \\| ".join(f"{d} / {u}" for d, u in pairs), printed)
    top = pqb.get.results(adata, "treat", contrast="groupBasal - groupLP").head(6)
    rows = [
        f"| {gene} | {r['logFC']:.6f} | {r['AveExpr']:.6f} | {r['t']:.5f} | {r['P.Value']:.6e} "
        f"| {r['adj.P.Val']:.6e} |"
        for gene, r in top.iterrows()
    ]
    assert "\n".join(rows) in printed
