"""Expression values, whether dense, sparse, backed or Dask: their base, their scale and their blocks."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio._record import steps
from pyquantbio.errors import InputError, unknown
from pyquantbio.stats.arrays import Floats

Block: TypeAlias = (
    NDArray[np.floating] | sparse.csr_matrix | sparse.csr_array | sparse.csc_matrix | sparse.csc_array
)

# Layers that keep a step's input, so that running it again does not apply it twice.
UNNORMALIZED = "unnormalized"
WITH_EFFECTS = "with_effects"

BLOCK_VALUES = 4_000_000
# No scanner or sequencer counts to 2^40, and linear data nearly always pass 40.
LARGEST_LOG2 = 40.0


def matrix(adata: AnnData, layer: str | None = None) -> Any:
    """`X` or a layer, as it is stored."""
    if layer is not None and layer not in adata.layers:
        raise unknown("layer", layer, filter(None, adata.layers))
    values = adata.X if layer is None else adata.layers[layer]
    if values is None or 0 in adata.shape:
        raise InputError(f"There are no values to work on: X is empty, with shape {adata.shape}.")
    return values


def dense(values: Any) -> Floats:
    """A float64 copy in memory, with infinite values (the log of zero) as missing."""
    values = _in_memory(values[:, :])
    array = values.toarray().astype(float, copy=False) if sparse.issparse(values) else np.array(values, float)
    array[np.isinf(array)] = np.nan
    return array


def blocks(values: Any) -> Iterator[tuple[slice, slice, Block]]:
    """Cut a matrix along the axis that it is stored by: ``(rows, columns, block in memory)``.

    Sparse blocks stay sparse. A block may be a view, so do not write to it.
    """
    n_rows, n_columns = values.shape
    by_column = getattr(values, "format", None) == "csc"
    length, width = (n_columns, n_rows) if by_column else (n_rows, n_columns)
    size = max(1, BLOCK_VALUES // width)
    if hasattr(values, "chunksize"):  # Dask computes a whole chunk for any part of it
        size = max(size, values.chunksize[0])
    for start in range(0, length, size):
        cut = slice(start, min(start + size, length))
        rows, columns = (slice(0, n_rows), cut) if by_column else (cut, slice(0, n_columns))
        yield rows, columns, _in_memory(values[:, cut] if by_column else values[cut])


def log2_factor(adata: AnnData, log_base: float | None = None) -> float:
    """What to multiply the values by to have them in log2."""
    if log_base is None:
        log_base = (adata.uns["log1p"].get("base") or math.e) if "log1p" in adata.uns else 2
    if not 1 < log_base < math.inf:
        raise InputError(f"log_base must be a number above 1, such as 2 or 10, not {log_base}.")
    return math.log2(log_base)


def check_log_scale(largest_log2: float, where: str = "X") -> None:
    """Refuse linear values or raw counts, given the largest value after conversion to log2."""
    if largest_log2 > LARGEST_LOG2:
        raise InputError(
            f"The values in {where} are too large for logarithms (up to {largest_log2:,.0f} in log2): they "
            'look like linear values or raw counts. Read them with scale="linear", or log-transform them.'
        )


def before_effects(adata: AnnData) -> str | None:
    """The layer with the values from before `remove_effects`, or None while they are still in `X`."""
    return WITH_EFFECTS if steps.find(adata, "remove_effects") and WITH_EFFECTS in adata.layers else None


def _in_memory(block: Any) -> Block:
    return block.compute() if hasattr(block, "compute") else block
