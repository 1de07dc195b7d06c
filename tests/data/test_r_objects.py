"""Counts, fits and results on their way to R and back."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import round_trip, stock_r

import pyquantbio as pqb
from pyquantbio._data.description import describe

MAKE = """
library(edgeR)
suppressMessages(library(SingleCellExperiment))
keep <- function(...) Map(saveRDS, list(...), file.path(paths$out, paste0(...names(), ".rds")))
counts <- as.matrix(counts)
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts)) - 1), paste0("s", 0:5))
rownames(obs) <- colnames(counts)
design <- model.matrix(~condition, obs)
y <- DGEList(counts, samples = obs, norm.factors = c(1.25, 1, 2, 0.5, 1, 0.8))
fit <- eBayes(lmFit(voom(y, design), design))
logs <- edgeR::cpm(y, log = TRUE)
set <- Biobase::ExpressionSet(logs, Biobase::AnnotatedDataFrame(obs), annotation = "GPL96")
spots <- data.frame(
  Field = "A", `Meta Row` = 1, `Meta Column` = 1, Row = 1, Column = 1:3, `Gene ID` = c("p", "q", "r"),
  check.names = FALSE
)
keep(
  own = y, fit = fit, geo = list(GSE1_series_matrix.txt.gz = set),
  platforms = list(GPL1 = set, GPL2 = set[1:9, ]),
  plain = DGEList(counts, samples = obs), unnamed = SummarizedExperiment(counts, colData = obs),
  seurat = SingleCellExperiment(list(counts = counts, logcounts = counts), colData = obs),
  imagene = new("RGList", list(
    R = matrix(100, 3, 1), G = matrix(200, 3, 1), genes = spots,
    other = list(`G Flag` = matrix(c(0, 2, 1)), `R Flag` = matrix(c(0, 0, 3)))
  ))
)
give(top = topTable(fit, 2, Inf, sort.by = "none", confint = TRUE))
"""


@pytest.fixture(scope="module")
def made(counted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("counts_in_r")
    return folder, stock_r(MAKE, counts=counted().X.T, obs=counted().obs, paths={"out": [str(folder)]})


def limma(adata, **options):
    pqb.tl.limma(adata, "condition", group="trt", reference="ctrl", **options)
    return pqb.get.results(adata).loc[adata.var_names]


@pytest.mark.parametrize("name", ["plain", "unnamed", "seurat"])
def test_counts_under_any_name_are_counts(made, counted, name):
    assert_allclose(limma(pqb.io.read_r(made[0] / f"{name}.rds"))["t"], limma(counted())["t"], rtol=1e-12)


def test_a_dgelists_own_factors_are_used_and_come_back(made):
    adata = pqb.io.read_r(made[0] / "own.rds")
    table = limma(adata, genes=np.ones(adata.n_vars, dtype=bool))
    assert_allclose(table["logFC"], made[1]["top"]["logFC"], rtol=1e-9)
    back = pqb.io.from_r(pqb.io.to_r(adata, kind="DGEList"))
    assert_array_equal(back.layers["counts"], adata.layers["counts"])
    pd.testing.assert_frame_equal(back.obs, adata.obs)
    assert_array_equal(back.var["limma_logFC"], table["logFC"])


@pytest.mark.debian_r
def test_a_deseqdataset_is_tested_with_its_size_factors(counted, tmp_path):
    counts = counted().X
    counts[3:, 100:] *= 3  # most genes rise, and only the spike-ins' factors can tell
    code = """
    dds <- DESeq2::DESeqDataSetFromMatrix(unname(as.matrix(counts)), obs, ~condition)
    saveRDS(DESeq2::estimateSizeFactors(dds, controlGenes = 4:100), paths$out)"""
    stock_r(code, counts=counts.T, obs=counted().obs, paths={"out": [str(tmp_path / "dds.rds")]})
    called = limma(pqb.io.read_r(tmp_path / "dds.rds"))["adj.P.Val"].to_numpy() < 0.01
    assert called[3:100].sum() <= 2
    assert called[100:].mean() > 0.95


def test_getgeos_list_is_read_and_the_platform_is_kept(made):
    adata = pqb.io.read_r(made[0] / "geo.rds")
    assert pqb.io.from_r(pqb.io.to_r(adata, kind="ExpressionSet")).uns["annotation"] == "GPL96"
    assert pqb.io.read_r(made[0] / "platforms.rds", name="GPL2").n_vars == 9
    with pytest.raises(pqb.InputError, match=r"GPL1 \(ExpressionSet\), GPL2 .* name="):
        pqb.io.read_r(made[0] / "platforms.rds")


def test_a_fit_is_read_as_a_result(made, tmp_path):
    adata = round_trip(pqb.io.read_r(made[0] / "fit.rds"), tmp_path)
    top = made[1]["top"]
    assert_allclose(pqb.get.results(adata).loc[adata.var_names, top.columns], top, rtol=1e-9)
    assert adata.obs_names.tolist() == [f"s{n}" for n in range(6)]


def test_an_imagene_rglist_keeps_its_ids_and_flags(made):
    adata = pqb.io.read_r(made[0] / "imagene.rds")
    assert adata.var_names.tolist() == ["p", "q", "r"]
    assert adata.layers["flag"].tolist() == [[0, -50, -100], [0, 0, -100]]


def test_limmas_functions_work_on_what_is_written(counted, tmp_path):
    adata = counted()
    adata.X[:, -5:] = 0
    adata.obs["dose"], adata.var["symbol"] = list("aabbcc"), adata.var_names.str.upper()
    table = limma(adata)
    pqb.tl.limma(adata, "dose", key_added="three", trend=True)
    pqb.tl.limma(adata, "condition", group="trt", reference="ctrl", key_added="treat", lfc=1)
    pqb.pp.normalize(marked := adata.copy())
    pqb.tl.rank_markers(marked, "dose")
    for key in ("limma", "three", "treat"):
        pqb.io.write_r(adata, tmp_path / f"{key}.rds", kind="MArrayLM", key=key)
    pqb.io.write_r(adata, tmp_path / "y.rds", kind="DGEList")
    pqb.io.write_r(marked, tmp_path / "set.rds", kind="ExpressionSet")
    code = """
    library(edgeR)
    read <- function(name) readRDS(file.path(paths$out, paste0(name, ".rds")))
    fit <- read("limma")
    y <- calcNormFactors(read("y")[rownames(fit), , keep.lib.sizes = FALSE])
    design <- model.matrix(~condition, y$samples)
    give(
      top = topTable(fit, number = Inf, sort.by = "none", confint = TRUE), calls = unclass(decideTests(fit)),
      again = topTable(eBayes(lmFit(voom(y, design), design)), 2, Inf, sort.by = "none"),
      three = topTable(read("three"), number = Inf, sort.by = "none"),
      treat = topTreat(read("treat"), number = Inf, sort.by = "none"), markers = Biobase::fData(read("set"))
    )"""
    r, kept = stock_r(code, paths={"out": [str(tmp_path)]}), table["status"] == "ok"
    assert 0 < kept.sum() <= 295
    columns = ["logFC", "CI.L", "CI.R", "AveExpr", "t", "P.Value", "adj.P.Val", "B"]
    assert_allclose(r["top"][columns], table.loc[kept, columns], rtol=1e-9)
    assert r["top"]["symbol"].tolist() == table.loc[kept, "symbol"].tolist()
    assert_array_equal(r["calls"].iloc[:, 0], (np.sign(table["logFC"]) * (table["adj.P.Val"] < 0.05))[kept])
    assert_allclose(r["again"]["t"], r["again"]["limma_t"], rtol=1e-9)
    for key in ("three", "treat"):
        ours = pqb.get.results(adata, key).loc[adata.var_names, "P.Value"].dropna()
        assert_allclose(r[key]["P.Value"], ours, rtol=1e-9)
    markers = pqb.get.markers(marked, group="c").loc[adata.var_names]
    assert_array_equal(r["markers"]["rank_markers_c_marker"], markers["marker"])


def test_a_stale_result_is_not_written(counted):
    adata = counted()
    limma(adata)
    adata.X[0] += 5
    with pytest.warns(pqb.PyQuantBioWarning, match="'limma' result was not written.*stale"):
        assert "limma_t" not in pqb.io.from_r(pqb.io.to_r(adata, kind="DGEList")).var
    with pytest.raises(pqb.InputError, match="stale"):
        pqb.io.to_r(adata, kind="MArrayLM")


def test_an_unsorted_sparse_matrix_is_written_whole_and_left_alone(cells):
    cells.X = sparse.csr_matrix((cells.X.data, 399 - cells.X.indices, cells.X.indptr), cells.shape)
    indices = cells.X.indices.copy()
    back = pqb.io.from_r(pqb.io.to_r(cells, kind="SingleCellExperiment"))
    assert_array_equal(cells.X.indices, indices)
    assert_array_equal(back.layers["counts"].toarray(), cells.X.toarray())


@settings(max_examples=6)
@given(seed=st.integers(0, 2**32 - 1), scale=st.sampled_from(["counts", "log2"]))
def test_the_same_data_give_the_same_answer_as_a_table_an_h5ad_and_each_r_class(counted, seed, scale):
    adata = counted(seed, n_genes=120)
    if scale == "log2":
        adata.X = np.log2((adata.X + 0.5) / adata.X.sum(axis=1, keepdims=True) * 1e6)
    kinds = ["ExpressionSet", "SummarizedExperiment", "SingleCellExperiment"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, sheet = Path(scratch), adata.obs.reset_index(names="sample")
        adata.to_df().T.to_csv(folder / "table.csv", index_label="gene")
        table = pqb.io.read_matrix(folder / "table.csv", scale=scale, samples=sheet)
        routes = [table, round_trip(adata, folder)]
        for kind in [*kinds, "DGEList" if scale == "counts" else "EList"]:
            for source in (adata, table):
                pqb.io.write_r(source, folder / "object.rds", kind=kind)
                routes.append(pqb.io.read_r(folder / "object.rds"))
    expected = limma(adata)[["logFC", "t", "adj.P.Val"]]
    for route in routes:
        assert describe(route).kind == describe(adata).kind
        assert_allclose(limma(route)[expected.columns], expected, rtol=1e-9)
