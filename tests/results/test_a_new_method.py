"""A method that brings only its own folder and its public function is served by everything else."""

import sys

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose
from scipy import stats
from support import command_line, round_trip, stock_r

import pyquantbio as pqb
from pyquantbio import _methods
from pyquantbio._design import Request
from pyquantbio._methods.run import run_test
from pyquantbio._results.schema import Part, contrast_columns
from pyquantbio._results.schema import Test as Hypothesis


def fit(study):
    values, (contrast,) = study.counts.log_cpm(), study.design.contrasts
    first, second = (values[study.design.treatment == code] for code in (0, 1))
    welch, change = stats.ttest_ind(second, first, equal_var=False), second.mean(axis=0) - first.mean(axis=0)
    table = {"F": welch.statistic**2, "df_num": 1.0, "df_den": welch.df, "pvalue": welch.pvalue}
    table |= {
        "qvalue": stats.false_discovery_control(welch.pvalue),
        "status": "ok",
        "mean": values.mean(axis=0),
    }
    table |= contrast_columns(change, change / welch.statistic, welch.df)
    facts = {"model": study.design.text, "groups": study.design.groups, "random": []}
    return Part([Hypothesis(contrast.name, pd.DataFrame(table), contrast.direction)], facts)


def welch(adata, groupby, *, by=None):
    options = {"layer": None, "log_base": None, "copy": False, "params": {}}
    run_test(adata, "welch", fit, Request(groupby), by=by, key="welch", **options)


@pytest.fixture
def counts(tmp_path, monkeypatch):
    folder = tmp_path / "methods" / "welch"
    folder.mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "sentences.py").write_text('SENTENCES = {"welch": lambda params: "Welch had his say."}')
    monkeypatch.setattr(_methods, "__path__", [*_methods.__path__, str(folder.parent)])
    monkeypatch.setattr(pqb.tl, "welch", welch, raising=False)
    yield pqb.datasets.simulate_counts(n_genes=300, n_donors=6, rng=0)
    for name in [name for name in sys.modules if "_methods.welch" in name]:
        del sys.modules[name]


def test_it_reaches_tables_figures_scanpy_gene_sets_and_r(counts, tmp_path):
    welch(counts, "condition")
    counts = round_trip(counts, tmp_path)
    table = pqb.get.results(counts)
    assert table["differential"][:10].all()
    assert pqb.pl.volcano(counts).get_title("left") == "treated against control"
    pqb.tl.to_scanpy(counts)
    ranked = sc.get.rank_genes_groups_df(counts, "treated").set_index("names")
    assert_allclose(ranked.loc[table.index, "pvals_adj"], table["qvalue"])
    pqb.tl.gene_sets(counts, "welch", {"up": counts.var_names[counts.var["true_log2fc"] > 0]})
    assert pqb.get.gene_sets(counts).loc["up", "PValue"] < 1e-3
    pqb.io.write_r(counts, tmp_path / "counts.rds", kind="DGEList")
    genes = stock_r(f'library(edgeR); give(genes = readRDS("{tmp_path}/counts.rds")$genes)')["genes"]
    assert_allclose(genes.filter(like="qvalue").iloc[:, 0], table["qvalue"][counts.var_names])


def test_it_reaches_the_command_and_its_report(counts, tmp_path):
    counts.write_h5ad(tmp_path / "counts.h5ad")
    flags = ["--groupby", "condition", "--method", "welch", "-o", tmp_path / "out"]
    assert command_line("test", tmp_path / "counts.h5ad", *flags).exit_code == 0
    assert "Welch had his say." in (tmp_path / "out" / "report.html").read_text()
    assert np.isfinite(pd.read_csv(tmp_path / "out" / "genes.tsv", sep="\t")["ci_low"][:10]).all()
