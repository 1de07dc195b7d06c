"""Cell Ranger's output, and stored objects that stay on disk."""

import gzip
import io

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from pyquantbio._data import values
from pyquantbio.cli import _input, _stored
from pyquantbio.errors import InputError, PyQuantBioWarning
from pyquantbio.io import read_10x

pytestmark = pytest.mark.filterwarnings("ignore:Left out 1 features")
COUNTS = sparse.csr_matrix(np.random.default_rng(0).poisson(4, (5, 4)))
BARCODES = [f"{base * 16}-1" for base in "ACGTN"]
FEATURES = {
    "id": ["ENSG1", "ENSG2", "CD3", "ENSG3"],
    "name": ["A", "B", "CD3", "A"],
    "feature_type": ["Gene Expression"] * 2 + ["Antibody Capture", "Gene Expression"],
}


@pytest.fixture
def folder(tmp_path):
    matrix = io.BytesIO()
    scipy.io.mmwrite(matrix, COUNTS.T)
    (tmp_path / "matrix.mtx").write_bytes(matrix.getvalue())
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(BARCODES).encode()))
    pd.DataFrame(FEATURES).to_csv(tmp_path / "features.tsv.gz", sep="\t", header=False, index=False)
    with h5py.File(tmp_path / "m.h5", "w") as file:
        parts = {"data": COUNTS.data, "indices": COUNTS.indices, "indptr": COUNTS.indptr, "shape": (4, 5)}
        texts = {"barcodes": BARCODES} | {f"features/{name}": text for name, text in FEATURES.items()}
        for name, part in (parts | {name: np.array(text, "S") for name, text in texts.items()}).items():
            file[f"matrix/{name}"] = part
    return tmp_path


@pytest.mark.parametrize("name", ["", "m.h5"])
def test_genes_of_the_listed_cells(folder, name):
    cells = pd.DataFrame({"donor": [7, 8, 9]}, index=[BARCODES[index][:-2] for index in (3, 0, 1)])
    with pytest.warns(PyQuantBioWarning, match="Left out 2 of 5 cells"):
        adata = _input.read(folder / name, {"cells": cells.to_csv(folder / "cells.csv") or "cells.csv"})
    np.testing.assert_array_equal(adata.layers["counts"].toarray(), COUNTS[[0, 1, 3]][:, [0, 1, 3]].toarray())
    assert adata.obs.to_dict("list") == {"donor": ["8", "9", "7"]}
    assert adata.var.to_dict("list") == {"id": ["ENSG1", "ENSG2", "ENSG3"], "symbol": ["A", "B", "A"]}
    with pytest.raises(InputError, match="has no barcode such as"):
        read_10x(folder / name, cells=cells.rename(index="s1_{}".format))


@pytest.mark.parametrize("name", ["matrix.mtx", "barcodes.tsv.gz", "m.h5"])
def test_a_cut_file_is_refused(folder, name):
    whole = (folder / name).read_bytes()
    for length in range(len(whole) - 1, 0, -max(1, len(whole) // 60)):
        (folder / name).write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_10x(folder / name if name == "m.h5" else folder)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ending", [".h5ad", ".zarr"])
def test_large_stored_matrices_stay_on_disk(tmp_path, monkeypatch, ending):
    adata = ad.AnnData(COUNTS.toarray() / 2, layers={"counts": COUNTS}, uns={"note": "kept"})
    file = tmp_path / f"cells{ending}"
    getattr(adata, f"write_{ending[1:]}")(file)
    assert isinstance(_input.read(file, {}, stream=True).X, np.ndarray)
    monkeypatch.setattr(_stored, "LARGE", 100)
    assert isinstance(_input.read(file, {}).X, np.ndarray)
    assert isinstance(_input.read(file, {"between": "quantile"}, stream=True).X, np.ndarray)
    found = _input.read(file, {}, stream=True)
    assert isinstance(found.layers["counts"], ad.abc.CSRDataset)
    assert not isinstance(found.X, np.ndarray)
    assert found.uns["note"] == "kept"
    np.testing.assert_array_equal(values.dense(found.layers["counts"]), 2 * values.dense(found.X))
