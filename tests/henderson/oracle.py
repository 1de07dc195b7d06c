"""The recorded step, redone by R/reference/henderson.R, and small studies to try it on."""

import tempfile
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

import pyquantbio as pqb

# The paper's test, which the tests of its numbers name.
PLAIN = {"moderate": False, "weights": None}
_TEST_ITSELF = ("F", "df_num", "df_den", "pvalue", "qvalue")


def assert_agrees_with_r(adata):
    """The replay of every gene, held to a tighter tolerance than its own."""
    with tempfile.TemporaryDirectory() as scratch:
        pqb.crosscheck.replay(adata, folder=Path(scratch, "replay"), all_genes=True)
        stored = list(Path(scratch).glob("replay/*henderson*/from_pyquantbio/*.tsv"))
        assert {file.stem for file in stored} >= {*_TEST_ITSELF, "variance", "effects", "rest_t"}
        for file in stored:
            ours, theirs = np.loadtxt(file), np.loadtxt(file.parents[1] / "from_r" / file.name)
            assert not np.isnan(theirs).all()
            # Components and effects are differences, and may be near zero.
            atol = 0 if file.stem in _TEST_ITSELF else 1e-10
            np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=atol, err_msg=file.stem)


def term_table(columns):
    return pd.DataFrame([(t, c) for t, parts in columns.items() for c in parts], columns=["term", "column"])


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
