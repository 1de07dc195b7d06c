"""Writing .h5ad files, with failures that a user can act on."""

import io
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Write `adata` as it is. A full disk is one OSError."""
    with _HoldingErrors(path, "w+") as raw:
        try:
            with h5py.File(raw, "w") as file:
                anndata.io.write_elem(file, "/", adata)
        finally:
            if raw.error:
                raise raw.error


class _HoldingErrors(io.FileIO):
    """Keeps a failed write from HDF5, which would answer with swallowed errors or a crash."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0
