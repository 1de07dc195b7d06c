"""The recorded step, redone by R/reference/henderson.R, and small studies to try it on."""

import anndata as ad
import numpy as np
import pandas as pd
from support import stock_r

from pyquantbio._record import steps

_PARAMS = """
params <- split(as.character(settings$value), settings$name)
params[names(flags)] <- as.list(flags == 1)
by_term <- function(table) split(as.character(table$column), factor(table$term, unique(table$term)))
"""
_TEST = """
params$columns <- by_term(columns)
give(found = reference_henderson(t(as.matrix(values)), obs, params, spots$gene, rows$weight))
"""


def term_table(columns):
    return pd.DataFrame([(t, c) for t, parts in columns.items() for c in parts], columns=["term", "column"])


def in_r(adata, gene=None):
    """R's table for the recorded test, with a row for each gene."""
    params = steps.find(adata, "henderson").params
    names = ["groupby", "groups", "reference", "fixed", "covariates", "random", "units"]
    settings = [(name, value) for name in names for value in np.atleast_1d(params[name] or [])]
    return stock_r(
        _PARAMS + _TEST,
        values=adata.X.T * np.log2(params["log_base"]),
        obs=adata.obs,
        settings=pd.DataFrame(settings, columns=["name", "value"]),
        flags={name: [int(params[name])] for name in ("moderate", "independent_spots")},
        columns=term_table(params["columns"]),
        spots={"gene": np.arange(adata.n_vars) if gene is None else gene},
        rows={"weight": adata.obs.get("henderson_weight", np.ones(adata.n_obs))},
    )["found"]


def ours(adata, gene=None):
    """Our result, laid out as `in_r` lays out R's."""
    table = adata.varm["henderson"].drop(columns="status")
    for name, slot in {"var": "variance", "effect": "effects", "rest": "rest_log2fc", "t": "rest_t"}.items():
        for number, column in enumerate(adata.varm[f"henderson_{slot}"].T, 1):
            table[f"{name}_{number}"] = column
    return table if gene is None else table[~pd.Series(np.asarray(gene)).duplicated().to_numpy()]


def assert_agrees_with_r(adata, gene=None):
    theirs, table = in_r(adata, gene), ours(adata, gene)
    assert set(theirs) == set(table)
    assert theirs["pvalue"].notna().any()
    for name in theirs:
        # Components and effects are differences, and may be near zero.
        atol = 1e-10 if name.startswith(("var_", "effect_", "rest_", "t_")) else 0
        np.testing.assert_allclose(
            table[name], theirs[name].astype(float), rtol=1e-8, atol=atol, err_msg=name
        )


def with_gaps(adata, share=0.05):
    adata = adata.copy()
    adata.X[np.random.default_rng(0).random(adata.shape) < share] = np.nan
    return adata


def study(n_genes=12, effects=(), **columns):
    """Normal noise about 8, plus a random effect of each column named in `effects`."""
    rng = np.random.default_rng(0)
    obs = pd.DataFrame(columns).rename(index=lambda row: f"row{row}")
    x = rng.normal(8, 1, (len(obs), n_genes))
    for name in effects:
        codes = pd.factorize(obs[name])[0]
        x += rng.normal(size=(codes.max() + 1, n_genes))[codes]
    return ad.AnnData(x, obs=obs, var=pd.DataFrame(index=[f"g{number}" for number in range(n_genes)]))


def donors(cells=(3, 9, 4, 6, 2, 7, 5, 8), n_genes=12):
    """Donors with the given numbers of cells, in two conditions by turns."""
    donor = np.repeat(np.arange(len(cells)), cells)
    condition = np.array(["control", "ApoAI-/-"])[donor % 2]
    return study(n_genes, ["donor"], donor=[f"d{number}" for number in donor], condition=condition)
