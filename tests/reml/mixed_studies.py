"""Small unbalanced studies, and what lmerTest, called as its users call it, makes of them."""

import anndata as ad
import numpy as np
import pandas as pd
from support import stock_r

import pyquantbio as pqb

MODELS = {
    "one": "~ age + group + time + (1 | donor)",
    "crossed": "~ age + group + time + (1 | donor) + (1 | batch)",
    "nested": "~ age + group + time + (1 | site/donor)",
    "slope": "~ age + group + time + (day || donor)",
    "three": "~ age + group + time + (1 | site/donor) + (1 | batch)",
}
# A contrast between donors, and two within them.
CONTRASTS = {"between": "groupb", "within": "timet2", "later": "timet3 - timet2"}

_LMERTEST = """
L <- rbind(c(0, 0, 1, 0, 0), c(0, 0, 0, 1, 0), c(0, 0, 0, -1, 1))
control <- lme4::lmerControl("bobyqa", check.conv.singular = "ignore")
one_gene <- function(study, gene) {
  rows <- cbind(obs, y = values[[gene]], w = weights[[gene]])
  fit <- lmerTest::lmer(paste("y", formulas$formula[study]), rows, weights = w, control = control)
  deviance <- lme4::lmer(formula(fit), rows, weights = w, devFunOnly = TRUE)
  each <- lmerTest::contest(fit, L, joint = FALSE)
  joint <- lmerTest::contest(fit, L)
  theirs <- lme4::getME(fit, "theta")
  ours <- with(ratios[ratios$gene == gene, ], sqrt(ratio[match(names(theirs), term)]))
  c(
    log2fc = each$Estimate, se = each$`Std. Error`, df = each$df, F = joint$`F value`, joint_df = joint$DenDF,
    singular = lme4::isSingular(fit), excess = deviance(ours) - deviance(theirs)
  )
}
give(found = t(mapply(one_gene, genes$study, seq_len(nrow(genes)))))
"""
_IN_LME4 = {"site:donor": "donor:site.(Intercept)", "day | donor": "donor.day"}


def study(n_genes, *, weighted=False, gaps=0.0, n_donors=12, seed=0):
    """Each term's variance differs between genes, and is zero in a quarter. `seed` leaves obs alone."""
    rng = np.random.default_rng(0)
    donor = np.repeat(np.arange(n_donors), 4)
    visit = np.tile([0, 1, 2, 2], n_donors)
    obs = pd.DataFrame(
        {
            "donor": [f"d{n}" for n in donor],
            "site": [f"s{n // 3}" for n in donor],
            "batch": [f"b{n}" for n in rng.integers(0, 6, len(donor))],
            "group": np.where(donor % 2, "b", "a"),
            "time": [f"t{n + 1}" for n in visit],
            "day": visit - 1 + rng.normal(0, 0.2, len(donor)),
            "age": rng.normal(50, 10, n_donors)[donor],
        },
        index=[f"sample{n}" for n in range(len(donor))],
    )[rng.random(len(donor)) > 0.15]
    rng, shape = np.random.default_rng(seed + 1), (len(obs), n_genes)
    weights = np.exp(rng.normal(0, 0.7, shape)) if weighted else np.ones(shape)
    noise = rng.normal(size=shape) / np.sqrt(weights)
    for term, along in (("donor", 1), ("site", 1), ("batch", 1), ("donor", obs[["day"]].to_numpy())):
        codes = pd.factorize(obs[term])[0]
        sd = np.exp(rng.normal(-0.5, 0.6, n_genes)) * (rng.random(n_genes) > 0.25)
        noise += rng.normal(size=(codes.max() + 1, n_genes))[codes] * sd * along
    values = rng.uniform(6, 12, n_genes) + noise * 0.3 * np.sqrt(5 / rng.chisquare(5, n_genes))
    values[rng.random(shape) < gaps] = np.nan
    return ad.AnnData(values, obs=obs, layers={"weight": weights} if weighted else None)


def donor_study(n_genes, n_donors, n_samples, seed):
    """Null genes that differ in `icc`, the donors' share of their variance. `n_donors` are in each group."""
    rng = np.random.default_rng(seed)
    donor, visit = np.divmod(np.arange(2 * n_donors * n_samples), n_samples)
    labels = {"donor": donor, "group": donor % 2, "time": visit % 2}
    obs = pd.DataFrame(labels).astype(str).radd("x").rename(index=str)
    icc = rng.choice([0.02, 0.45, 0.7, 0.85, 0.97, 0.995], n_genes, p=[0.25, 0.45, 0.2, 0.05, 0.03, 0.02])
    of_donors = rng.normal(size=(2 * n_donors, n_genes)) * np.sqrt(icc / (1 - icc))
    noise = (of_donors[donor] + rng.normal(size=(len(obs), n_genes))) * np.sqrt(8 / rng.chisquare(8, n_genes))
    var = pd.DataFrame({"icc": icc}).rename(index=str)
    return ad.AnnData(rng.uniform(8, 12, n_genes) + 0.15 * noise, obs=obs, var=var)


def beside_lmertest(n_genes):
    """For each model, with and without weights and gaps: our figures, and lmerTest's in the same shape."""
    cases = [(name, weighted) for name in MODELS for weighted in (False, True)]
    ours, values, weights, ratios = [], [], [], []
    for number, (name, weighted) in enumerate(cases):
        adata = study(n_genes, weighted=weighted, gaps=0.1 * (number % 4 in (1, 2)), seed=number)
        pqb.tl.reml(adata, design=MODELS[name], contrasts=CONTRASTS, moderate=False, weights=None)
        ours.append(_figures(adata))
        values.append(adata.X)
        weights.append(np.where(np.isnan(adata.X), np.nan, adata.layers.get("weight", 1)))
        residual = adata.varm["reml"]["var_residual"].to_numpy() * np.nanmean(weights[-1], axis=0)
        for term, variance in zip(adata.uns["reml"]["random"], adata.varm["reml_variance"].T, strict=True):
            genes, term = number * n_genes + np.arange(n_genes) + 1, _IN_LME4.get(term, f"{term}.(Intercept)")
            ratios.append(pd.DataFrame({"gene": genes, "term": term, "ratio": variance / residual}))
    theirs = stock_r(
        _LMERTEST,
        obs=adata.obs,
        values=np.hstack(values),
        weights=np.hstack(weights),
        ratios=pd.concat(ratios),
        formulas={"formula": [MODELS[name] for name, _ in cases]},
        genes={"study": np.repeat(np.arange(len(cases)) + 1, n_genes)},
    )["found"]
    ours = pd.concat(ours, keys=cases, names=["model", "weighted", "gene"])
    return ours, theirs.set_axis(ours.index)


def agrees(ours, theirs):
    """Estimates and errors to 1e-4, and degrees of freedom and F to 1%."""
    close = (ours - theirs[ours.columns]).filter(regex="log2fc|se").abs().lt(1e-4).all(axis=1)
    return close & (ours / theirs[ours.columns] - 1).filter(regex="df|F").abs().lt(0.01).all(axis=1)


def _figures(adata):
    tables = [pqb.get.results(adata, contrast=name).loc[adata.var_names] for name in CONTRASTS]
    columns = {"log2fc": "log2fc", "se": "se", "df": "df_den"}
    figures = {f"{name}{n}": t[column] for name, column in columns.items() for n, t in enumerate(tables, 1)}
    joint = pqb.get.results(adata, contrast=adata.uns["reml"]["hypothesis"]).loc[adata.var_names]
    return pd.DataFrame(figures | {"F": joint["F"], "joint_df": joint["df_den"]})
