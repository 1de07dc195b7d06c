"""Expression values, whether dense, sparse, backed or Dask: read whole, in blocks or as a sample."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio._record import steps
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.stats.arrays import Floats

Block: TypeAlias = (
    NDArray[np.floating] | sparse.csr_matrix | sparse.csr_array | sparse.csc_matrix | sparse.csc_array
)

# Layers that keep a step's input, so that running it again does not apply it twice.
UNNORMALIZED = "unnormalized"
WITH_EFFECTS = "with_effects"
COUNTS = "counts"
WEIGHT = "weight"
WEIGHTS = (WEIGHT, "weights")  # the second is limma's spelling
BATCH_REMOVED = "batch_removed"

BLOCK_VALUES = 4_000_000
# No scanner or sequencer counts to 2^40, and linear data nearly always pass 40.
LARGEST_LOG2 = 40.0

# A sample is a few runs of neighbours, since each run costs a seek on disk or a chunk of Dask.
_RUNS = 8
_SAMPLED_ROWS = 64
_SAMPLED_COLUMNS = 2000
_SAMPLED_VALUES = 250_000
_READ_AGAIN = 'Read them with scale="linear" or scale="counts", or log-transform them.'


class NotLogsError(InputError):
    """The values are z-scored or linear."""


def matrix(adata: AnnData, layer: str | None = None) -> Any:
    """`X` or a layer, as it is stored."""
    if layer is not None and layer not in adata.layers:
        raise unknown("layer", layer, filter(None, adata.layers))
    values = adata.X if layer is None else adata.layers[layer]
    if values is None and (names := list(filter(None, adata.layers))):
        raise InputError(f"X is empty. Choose one of the layers with layer=: {listing(names)}.")
    if values is None or 0 in adata.shape:
        raise InputError(f"There are no values to work on: X is empty, with shape {adata.shape}.")
    return values


def dense(values: Any) -> Floats:
    """A float64 copy in memory, with infinite values (the log of zero) as missing."""
    values = values if sparse.issparse(values) else _computed(values[:, :])
    array = values.toarray().astype(float, copy=False) if sparse.issparse(values) else np.array(values, float)
    array[np.isinf(array)] = np.nan
    return array


def is_sparse(values: Any) -> bool:
    """In memory, on disk or in Dask's chunks."""
    return hasattr(values, "format") or sparse.issparse(getattr(values, "_meta", None))


def in_memory(values: Any) -> Any:
    """The matrix with its own type of number, as CSR or an array. It may be no copy: do not write to it."""
    loaded: Any = values if sparse.issparse(values) else _computed(values[:, :])
    return loaded.tocsr() if sparse.issparse(loaded) else np.asarray(loaded)


def stored_by_column(values: Any) -> bool:
    """Whether reading one row means reading everything."""
    if hasattr(values, "numblocks"):
        return values.numblocks[0] == 1 and values.numblocks[1] > 1
    return getattr(values, "format", None) == "csc"


def blocks(values: Any, size: int = BLOCK_VALUES) -> Iterator[tuple[slice, slice, Block]]:
    """Cut a matrix along the axis that it is stored by: ``(rows, columns, block in memory)``.

    Sparse blocks stay sparse. A block may be a view, so do not write to it.
    """
    n_rows, n_columns = values.shape
    by_column = stored_by_column(values)
    length, width = (n_columns, n_rows) if by_column else (n_rows, n_columns)
    step = max(1, size // width)
    if hasattr(values, "chunksize"):  # Dask computes a whole chunk for any part of it
        chunk = values.chunksize[by_column]
        step = max(1, step // chunk) * chunk
    for start in range(0, length, step):
        cut = slice(start, min(start + step, length))
        rows, columns = (slice(0, n_rows), cut) if by_column else (cut, slice(0, n_columns))
        yield rows, columns, _computed(values[:, cut] if by_column else values[cut])


def entries(block: Any) -> Any:
    """The values that a block stores."""
    return block.data if sparse.issparse(block) else block


def with_entries(block: Any, new: Any) -> Any:
    """A block of the same storage, with other values."""
    if not sparse.issparse(block):
        return new
    return type(block)((new, block.indices, block.indptr), shape=block.shape)


def samples(*matrices: Any) -> list[Floats]:
    """The same few rows of each matrix, dense. From columns on disk, only some columns are read."""
    n_rows, n_columns = matrices[0].shape
    rows = _runs(n_rows, min(_SAMPLED_ROWS, max(2 * _RUNS, _SAMPLED_VALUES // n_columns)))
    chosen = np.r_[tuple(rows)]
    if not any(stored_by_column(each) and not sparse.issparse(each) for each in matrices):
        return [
            dense(each[chosen]) if sparse.issparse(each) else np.vstack([dense(each[run]) for run in rows])
            for each in matrices
        ]
    columns = _runs(n_columns, _SAMPLED_COLUMNS)
    return [np.hstack([dense(_computed(each[:, run])[chosen]) for run in columns]) for each in matrices]


def _runs(length: int, wanted: int) -> list[slice]:
    if length <= wanted:
        return [slice(0, length)]
    size = wanted // _RUNS
    return [slice(start, start + size) for start in np.linspace(0, length - size, _RUNS).astype(int).tolist()]


def load_annotations(adata: AnnData) -> None:
    """Read `obs` and `var` where anndata's ``read_lazy`` left them on disk. The values stay there."""
    for axis in ("obs", "var"):
        if not isinstance(table := getattr(adata, axis), pd.DataFrame):
            setattr(adata, axis, table.to_memory())


def check_log_scale(largest_log2: float, where: str = "X", advice: str = _READ_AGAIN) -> None:
    """Refuse linear values or raw counts, given the largest value after conversion to log2."""
    if largest_log2 > LARGEST_LOG2:
        raise NotLogsError(
            f"The values in {where} are too large for logarithms (up to {largest_log2:,.0f} in log2): they "
            f"look like linear values or raw counts. {advice}"
        )


def before_effects(adata: AnnData) -> str | None:
    """The layer with the values from before `remove_effects`, or None while they are still in `X`."""
    return WITH_EFFECTS if steps.find(adata, "remove_effects") and WITH_EFFECTS in adata.layers else None


def _computed(block: Any) -> Block:
    return block.compute() if hasattr(block, "compute") else block
