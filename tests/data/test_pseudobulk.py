import tracemalloc

import anndata as ad
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pyquantbio as pqb
from pyquantbio._data import pieces
from pyquantbio._data.description import describe
from pyquantbio._data.moments import group_moments

BY = ["donor", "type"]
FORMS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": lambda x: x.toarray()}
STORAGES = [(form, place) for form in FORMS for place in ("memory", "backed", "lazy")] + [("dense", "dask")]


@pytest.fixture(autouse=True)
def _small_reads(monkeypatch):
    monkeypatch.setattr(pieces, "_READ", 9000)
    monkeypatch.setattr(pieces, "_PIECE", 2500)


def stored(adata, form, place, folder):
    adata = adata.copy()
    adata.X = FORMS[form](adata.X)
    if place == "dask":
        adata.X = da.from_array(adata.X, chunks=(50, 150))
    if place in ("memory", "dask"):
        return adata
    adata.write_h5ad(folder / "cells.h5ad")
    if place == "lazy":
        return ad.experimental.read_lazy(folder / "cells.h5ad")
    return ad.read_h5ad(folder / "cells.h5ad", backed="r")


def expected(cells):
    return cells.to_df().groupby([cells.obs[name] for name in BY], observed=True).sum()


@pytest.mark.parametrize("logs", [False, True])
@pytest.mark.parametrize(("form", "place"), STORAGES)
def test_every_storage_gives_the_sums_from_counts_or_from_logs(cells, form, place, logs, tmp_path):
    sums = expected(cells)
    if logs:
        sc.pp.normalize_total(cells, target_sum=1e4)
        sc.pp.log1p(cells)
        del cells.uns["log1p"]
    samples = pqb.pp.pseudobulk(stored(cells, form, place, tmp_path), BY)
    assert_array_equal(samples.layers["counts"], sums)
    assert samples.obs_names.tolist() == ["_".join(labels) for labels in sums.index]
    samples.write_h5ad(tmp_path / "samples.h5ad")


@pytest.mark.parametrize(("form", "place"), STORAGES)
def test_every_storage_gives_the_moments(cells, form, place, tmp_path):
    codes, counts = cells.obs["donor"].cat.codes.to_numpy() - 1, cells.X.toarray().astype(float)
    linear = counts / counts.sum(axis=1, keepdims=True) * 1e4
    moments = group_moments(describe(stored(cells, form, place, tmp_path)), codes, 5)
    logs = np.log2(1 + linear)
    for name, each in {"logs": logs, "squares": linear**2, "linear": linear, "expressed": counts > 0}.items():
        assert_allclose(getattr(moments, name), [each[codes == n].sum(axis=0) for n in range(5)], rtol=1e-5)
    assert_array_equal(moments.depth, [counts[codes == n].sum() for n in range(5)])


def test_moments_take_gaps_and_weights():
    random, codes = np.random.default_rng(0), np.arange(12) % 3
    logs = np.where(random.random((12, 30)) < 0.2, np.nan, random.normal(5, 1, (12, 30)))
    for layers in ({}, {"weight": random.random((12, 30))}):
        moments = group_moments(describe(ad.AnnData(logs, layers=layers)), codes, 3)
        weight = layers.get("weight", 1) * np.isfinite(logs)
        assert_allclose(moments.count, pd.DataFrame(weight).groupby(codes).sum())
        assert_allclose(moments.logs, pd.DataFrame(weight * logs).groupby(codes).sum())


@pytest.mark.parametrize("test", [pqb.tl.limma, pqb.tl.henderson, pqb.tl.reml, pqb.tl.rank_markers])
def test_a_lazy_object_is_analysed_like_one_in_memory(cells, test, tmp_path):
    lazy, tables = stored(cells, "csr", "lazy", tmp_path), []
    for adata in (lazy, cells):
        if test is pqb.tl.rank_markers:
            test(adata, "donor")
            tables.append(pqb.get.markers(adata))
        else:
            test(adata, "condition", random="donor")
            tables.append(pqb.get.results(adata))
    assert_allclose(*(table.select_dtypes("number") for table in tables), rtol=1e-6)


def test_the_facts_of_a_unit(cells):
    cells.obs["sizeFactor"] = 1.5
    cells.obs.loc[cells.obs_names[:5], "type"] = np.nan
    with pytest.warns(pqb.PyQuantBioWarning, match="5 of 240 cells lack a label"):
        samples = pqb.pp.pseudobulk(cells, BY)
    groups = cells.obs.groupby(BY, observed=True)
    assert_array_equal(samples.obs["n_cells"], groups.size())
    assert_array_equal(samples.obs["condition"], groups["condition"].first())
    assert_allclose(samples.obs["mito"], groups["mito"].mean())
    assert_allclose(np.ptp((np.exp2(samples.X) - 1).sum(axis=1)), 0, atol=1e-8)
    data = describe(samples)
    assert (data.layer, data.cells, data.size_factors) == ("counts", False, None)
    assert pqb.pp.pseudobulk(samples, "donor").obs["n_cells"].sum() == 235


def test_a_cell_without_a_single_count_of_one_is_still_worked_back(cells):
    counts = cells.X.toarray()
    counts[0] = np.where(counts[0] > 0, counts[0] + 2, 0)
    counts[1] = 0
    cells.X = counts
    sums = expected(cells)
    cells.X = np.log1p(counts * np.linspace(1, 3, 240)[:, None])
    assert_array_equal(pqb.pp.pseudobulk(cells, BY).layers["counts"], sums)


def test_what_cannot_be_summed_is_refused(cells):
    with pytest.raises(pqb.InputError, match="Did you mean 'donor'"):
        pqb.pp.pseudobulk(cells, "donr")
    sc.pp.log1p(cells)
    cells.X = cells.X.toarray()
    cells.X[45] *= np.random.default_rng(0).uniform(0.9, 1, 400)  # not a row that describe samples
    for rows in (slice(None), slice(45, 46)):
        with pytest.raises(pqb.InputError, match="neither counts nor"):
            pqb.pp.pseudobulk(cells[rows], "donor")


def test_a_backed_matrix_is_never_held_whole(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_READ", 100_000)
    monkeypatch.setattr(pieces, "_PIECE", 20_000)
    many = ad.AnnData(sparse.kron(np.ones((10, 20), "f4"), cells.X, "csr"))
    many.obs["donor"] = np.tile(cells.obs["donor"], 10)
    backed, size = stored(many, "csr", "backed", tmp_path), many.X.data.nbytes * 2
    tracemalloc.start()
    pqb.pp.pseudobulk(backed, "donor")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 2
