"""Every kind of matrix gives the same result, in bounded memory."""

import signal
import subprocess
import sys
import tracemalloc

import anndata as ad
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from henderson.oracle import donors, with_gaps
from scipy import sparse

import pyquantbio as pqb
from pyquantbio._data import values
from pyquantbio.errors import InputError


def with_duplicate_entries(x):
    halves = sparse.csr_matrix(x / 2)
    return sparse.csr_matrix((halves.data.repeat(2), halves.indices.repeat(2), halves.indptr * 2), x.shape)


STORAGE = {
    "float32": lambda x: x.astype(np.float32),
    "fortran": np.asfortranarray,
    "csr": lambda x: sparse.csr_matrix(x, dtype=np.float32),
    "csc": sparse.csc_array,
    "duplicates": with_duplicate_entries,
    "dask": lambda x: da.from_array(x, chunks=(7, 5)),
    "sparse dask": lambda x: da.from_array(x, chunks=(7, -1)).map_blocks(sparse.csr_matrix),
}


@pytest.mark.parametrize("options", [{"fixed": "depth"}, {"replicates": "id"}])
@pytest.mark.parametrize("storage", [*STORAGE, "backed float32", "backed csr", "backed csc"])
def test_storage_and_block_size_do_not_matter(storage, options, tmp_path, monkeypatch):
    adata = with_gaps(donors())
    adata.X = np.where(adata.X < 8, 0, adata.X).astype(np.float32).astype(float)
    adata.X[3, 3] = -np.inf
    adata.obs["depth"], adata.var["id"] = np.linspace(0, 1, adata.n_obs) ** 2, list("abcdeabcdeab")
    expected = pqb.tl.henderson(adata, "condition", random="donor", copy=True, **options)
    adata.X = STORAGE[storage.removeprefix("backed ")](adata.X)
    if storage.startswith("backed"):
        adata.write_h5ad(tmp_path / "backed.h5ad")
        adata = ad.read_h5ad(tmp_path / "backed.h5ad", backed="r")
    monkeypatch.setattr(values, "BLOCK_VALUES", 100)
    pqb.tl.henderson(adata, "condition", random="donor", **options)
    found, wanted = (pqb.get.results(data, "henderson").drop(columns="id") for data in (adata, expected))
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-9)


def test_a_backed_slice_is_refused(tmp_path):
    donors().write_h5ad(tmp_path / "backed.h5ad")
    with pytest.raises(InputError, match="to_memory"):
        pqb.tl.henderson(ad.read_h5ad(tmp_path / "backed.h5ad", backed="r")[:40], "condition", random="donor")


@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_sparse_matrix_is_never_made_dense(layout):
    obs = donors([2500] * 8).obs
    x = sparse.random_array((len(obs), 5000), density=0.02, format=layout, dtype=np.float32, rng=0)
    adata = ad.AnnData(x, obs=obs)
    pqb.tl.henderson(adata[:, :10], "condition", random="donor", log_base=2)  # so that imports do not count
    tracemalloc.start()
    pqb.tl.henderson(adata, "condition", random="donor", log_base=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.data.nbytes + x.indices.nbytes


_UNDER_A_CAP = """
import resource, sys
import anndata as ad, dask, dask.array as da, psutil, pyquantbio as pqb

path, storage, cap = sys.argv[1:]
adata = ad.read_h5ad(path, backed="r")
if storage == "dask":
    dask.config.set(scheduler="synchronous")
    adata = ad.AnnData(da.from_array(adata.X, chunks=(500, -1), name=False), obs=adata.obs)
small = ad.AnnData(adata.X[::410, :20], obs=adata.obs[::410])
pqb.tl.henderson(small, "condition", random="donor")
pqb.pp.compare(small, "condition", group="control")
limit = psutil.Process().memory_info().vms + int(cap)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
pqb.tl.henderson(adata, "condition", random="donor")
print(*pqb.pp.compare(adata, "condition", group="control").X[0, :5], *adata.varm["henderson"]["F"][:5])
try:
    adata.X[:].__array__()
except MemoryError:
    print("capped")
"""


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    """640 MB of values, and a small object with the same F."""
    path = tmp_path_factory.mktemp("large") / "large.h5ad"
    small = donors([50] * 8, n_genes=4000)
    obs = small.obs.iloc[np.tile(np.arange(400), 50)].reset_index(drop=True).rename(index=str)
    ad.AnnData(obs=obs, var=small.var).write_h5ad(path)
    with h5py.File(path, "a") as file:
        file.pop("X", None)  # some versions of anndata store that there is none
        x = file.create_dataset("X", (len(obs), 4000), float)
        x.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
        for start in range(0, len(obs), 400):
            x[start : start + 400] = small.X
    yield path, small
    path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on address space.")
@pytest.mark.parametrize("storage", ["backed", "dask"])
def test_a_file_four_times_a_cap_on_memory(large_file, storage):
    path, small = large_file
    command = [sys.executable, "-c", _UNDER_A_CAP, path, storage, str(path.stat().st_size // 4)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *f, last = done.stdout.split()
    expected = pqb.tl.henderson(small, "condition", random="donor", copy=True).varm["henderson"]["F"][:5]
    m = pqb.pp.compare(small, "condition", group="control").X[0, :5]
    np.testing.assert_allclose(np.array(f, float), [*m, *expected], rtol=1e-8)
    assert last == "capped"


@pytest.mark.parametrize(
    "inside", ["weighted_sums", "array_weights", "f_test", "moderated", "benjamini_hochberg"]
)
def test_ctrl_c_leaves_the_earlier_result(inside):
    adata = with_gaps(donors())
    pqb.tl.henderson(adata, "condition", random="donor")
    before, record = pqb.get.results(adata, "henderson"), dict(adata.uns["pyquantbio"])
    x = adata.X.copy()

    def interrupt(frame, event, argument):
        if event == "return" and frame.f_code.co_name == inside:
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            pqb.tl.henderson(adata, "condition", random=[], weights="arrays")
    finally:
        sys.setprofile(None)
    pd.testing.assert_frame_equal(pqb.get.results(adata, "henderson"), before)
    np.testing.assert_array_equal(adata.X, x)
    assert adata.uns["pyquantbio"] == record
    assert "henderson_weight" not in adata.obs
