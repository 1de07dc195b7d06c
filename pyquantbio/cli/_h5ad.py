"""Writing .h5ad files, with failures that a user can act on."""

import io
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData


def write_h5ad(adata: AnnData, path: Path) -> None:
    """Write `adata` as it is. A full disk is one OSError."""
    # An older anndata reads the columns of text that pandas 3 made, but writes them only if told to.
    with _HoldingErrors(path) as raw, anndata.settings.override(allow_write_nullable_strings=True):
        try:
            with h5py.File(raw, "w") as file:
                anndata.io.write_elem(file, "/", adata)
        finally:
            if raw.error:
                raise raw.error


class _HoldingErrors(io.FileIO):
    """Keeps a failed write from HDF5, which would answer with swallowed errors or a crash.

    HDF5 reads back some of what it wrote, and trusts it. So from then on the writes are kept in memory.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self.error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        if rest:
            self._unwritten.append((self.tell(), bytes(rest)))
        return len(data)

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        n_read = super().readinto(view) or 0
        for place, data in self._unwritten:
            first, last = max(place, start), min(place + len(data), start + len(view))
            if first < last:
                view[first - start : last - start] = data[first - place : last - place]
                n_read = max(n_read, last - start)
        return n_read

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
            return 0
