"""What limma's tests share: made-up slides, real counts, and the comparison with stock R's tables."""

import anndata as ad
import numpy as np
import pandas as pd

import pyquantbio as pqb

# `tables(fit)` has topTable for each contrast, and for their F, with the test's number in `test`.
R_TABLES = """
suppressMessages({library(limma); library(edgeR); library(splines)})
top <- function(fit, coef) {
  table <- topTable(fit, coef, Inf, genelist = NULL, sort.by = "none", confint = length(coef) == 1)
  kept <- c("logFC", "CI.L", "CI.R", "AveExpr", "t", "F", "P.Value", "adj.P.Val", "B")
  table[setdiff(kept, names(table))] <- NA
  table[kept]
}
tables <- function(fit, coefs = unique(c(as.list(seq_len(ncol(fit))), list(seq_len(ncol(fit)))))) {
  do.call(rbind, Map(function(coef, test) cbind(top(fit, coef), test), coefs, seq_along(coefs)))
}
contrasted <- function(fit, ...) eBayes(contrasts.fit(fit, makeContrasts(..., levels = fit$design)))
filtered <- function(counts, design, ...) {
  y <- DGEList(as.matrix(counts))
  calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE], ...)
}
"""


def slides(pairs, n_genes=200, seed=0):
    """Two-colour data from each slide's (Cy3, Cy5) groups."""
    obs = pd.DataFrame(
        [
            (f"s{slide}", dye, name)
            for slide, pair in enumerate(pairs)
            for dye, name in zip(("Cy3", "Cy5"), pair, strict=True)
        ],
        columns=["array", "dye", "target"],
    )
    return arrays(obs, n_genes, seed)


def arrays(obs, n_genes=200, seed=0):
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame(obs).rename(index=str)
    return ad.AnnData(8 + rng.normal(size=(len(obs), n_genes)) * rng.gamma(4, 0.1, n_genes), obs=obs)


def with_effect_of(adata, column, sd=0.3):
    """Adds a random effect of each level of `column`."""
    codes = pd.factorize(adata.obs[column])[0]
    adata.X += np.random.default_rng(1).normal(0, sd, (codes.max() + 1, adata.n_vars))[codes]
    return adata


def real_counts(data, name):
    return pqb.io.read_matrix(data / name / "counts.tsv.gz", scale="counts", samples="samples.tsv")


def assert_equals_stock(adata, theirs):
    """Every test of the latest result against R's `tables`, to 1e-8."""
    facts = adata.uns["limma"]
    names = list(facts["contrasts"])
    if len(names) != 1 and theirs["F"].notna().any():
        names.append(facts["hypothesis"])
    assert len(names) == theirs["test"].max()
    for number, name in enumerate(names, 1):
        ours = pqb.get.results(adata, contrast=name).query("status != 'unexpressed'")
        ours = ours.loc[adata.var_names.intersection(ours.index, sort=False)]
        expected = theirs[theirs["test"] == number].drop(columns="test").dropna(axis=1, how="all")
        assert len(expected.columns) >= 4
        for column, values in expected.items():
            atol = 0 if "P." in column else 1e-10
            np.testing.assert_allclose(
                ours[column], values, rtol=1e-8, atol=atol, err_msg=f"{name}: {column}"
            )
