"""An .h5ad file or .zarr folder as INPUT, with its matrices left on disk where they are large."""

from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from pyquantbio._data import layout
from pyquantbio._runtime.limits import MEGABYTE
from pyquantbio.errors import InputError

ENDINGS = (".h5ad", ".zarr")
# The size of X and the layers in memory, from which streaming them pays.
LARGE = 200 * MEGABYTE
_SMALL_PARTS = ("var", "uns", "varm")


def read_stored(path: Path, stream: bool = False) -> AnnData:
    """The object. With `stream`, a large one has X and its layers on disk, and no raw, obsm, obsp or varp."""
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    is_zarr = path.suffix.lower() == ".zarr"
    try:
        streamed = _streamed(_open_zarr(path) if is_zarr else h5py.File(path)) if stream else None
        if streamed is not None:
            return streamed
        return anndata.read_zarr(path) if is_zarr else anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path.name} is damaged, or is not an AnnData file. Write it again.") from error


def with_matrices_of(path: Path, adata: AnnData) -> AnnData:
    """A result whose matrices stayed in `path`, with them again. Its record tells if their values changed."""
    if adata.X is not None or adata.layers:
        return adata
    whole = read_stored(path, stream=True)
    if not (whole.obs_names.equals(adata.obs_names) and whole.var_names.equals(adata.var_names)):
        raise InputError(
            f"{path.name} has other rows or genes than the result. Name the file that it came from."
        )
    parts = {"obs": adata.obs, "var": adata.var, "uns": adata.uns, "varm": dict(adata.varm)}
    return AnnData(whole.X, layers=dict(whole.layers), **parts)


def _open_zarr(path: Path) -> Any:
    import zarr

    return zarr.open_group(path, mode="r")


def _streamed(root: Any) -> AnnData | None:
    """None where the object is small, or holds slides, whose normalisation rewrites X."""
    layers = {name: root["layers"][name] for name in root.get("layers", ())}
    matrices = [*layers.values(), *([root["X"]] if "X" in root else [])]
    if sum(map(_size, matrices)) < LARGE or "foreground" in layers:
        return None
    if layout.has_dyes(obs := read_elem(root["obs"])):
        return None
    return AnnData(
        _on_disk(root["X"]) if "X" in root else None,
        obs=obs,
        layers={name: _on_disk(layer) for name, layer in layers.items()},
        **{part: read_elem(root[part]) for part in _SMALL_PARTS if part in root},
    )


def _is_dense(matrix: Any) -> bool:
    return hasattr(matrix, "dtype")


def _size(matrix: Any) -> int:
    return matrix.nbytes if _is_dense(matrix) else matrix["data"].nbytes + matrix["indices"].nbytes


def _on_disk(matrix: Any) -> Any:
    return matrix if _is_dense(matrix) else sparse_dataset(matrix)
