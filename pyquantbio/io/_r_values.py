"""Data frames and matrices in the plain form that R/bioconductor_*.R packs and unpacks."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from pyquantbio._data import values
from pyquantbio._runtime import limits
from pyquantbio.bridge import Cast
from pyquantbio.io._samples import storable
from pyquantbio.io._spots import unique_names

# Our names, and limma's.
GENE_COLUMNS = {"id": "ID", "name": "Name", "block": "Block", "row": "Row", "column": "Column"}
PRINTER = {"ngrid_r": "ngrid.r", "ngrid_c": "ngrid.c", "nspot_r": "nspot.r", "nspot_c": "nspot.c"}
# pp.normalize's default.
MIN_FLAG = -50
# The key in uns of an ExpressionSet's platform.
ANNOTATION = "annotation"

_LARGEST_R_INTEGER = 2**31 - 1


def unique(names: Iterable[object]) -> pd.Index:
    """Names made unique as anndata does it; one that is missing becomes its 1-based place."""
    texts = [str(place if name in (None, "") else name) for place, name in enumerate(names, 1)]
    return unique_names(pl.Series(texts, dtype=pl.String))


def unpack_frame(packed: Mapping[str, Any], skipped: list[str]) -> dict[str, Any]:
    """The columns by name. Those that no data frame can hold are added to `skipped`."""
    return {name: _unpack_column(column) for name, column in _items(packed, skipped)}


def unpack_matrices(packed: Mapping[str, Any], skipped: list[str]) -> dict[str, Any]:
    """The matrices by name, transposed. Those that are not numbers are added to `skipped`."""
    return {name: _unpack_matrix(matrix) for name, matrix in _items(packed, skipped)}


def pack_frame(frame: pd.DataFrame) -> dict[str, Any]:
    """A data frame with R's types, and with the unique names that R needs."""
    columns = [_pack_column(column) for _, column in frame.items()]
    return {
        "rows": unique(frame.index).to_numpy(),
        "columns": dict(zip(unique(frame.columns), columns, strict=True)),
    }


def pack_matrix(matrix: Any, factor: float = 1) -> Any:
    """A matrix from `in_memory` times `factor`, transposed; the rows of CSR are a dgCMatrix's columns."""
    if not sparse.issparse(matrix):
        return matrix.T if factor == 1 else matrix.T * factor
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    limits.check(matrix.nnz, _LARGEST_R_INTEGER, "values that R's sparse matrices hold", "The matrix")
    return {
        "data": Cast(matrix.data, "double", factor),
        "indices": Cast(matrix.indices, "integer"),
        "indptr": Cast(matrix.indptr, "integer"),
        "shape": matrix.shape[::-1],
    }


def in_memory(matrix: Any, *, keep_sparse: bool) -> Any:
    """A matrix of any storage as a float64 array, or as CSR, which may be no copy."""
    return values.in_memory(matrix) if keep_sparse and values.is_sparse(matrix) else values.dense(matrix)


def _items(packed: Mapping[str, Any], skipped: list[str]) -> Iterator[tuple[str, Any]]:
    names = [storable([name or ""], "the object")[0] for name in packed["names"]]
    for name, item in zip(unique(names), packed["values"], strict=True):
        if item is None:
            skipped.append(name)
        else:
            yield name, item


def _unpack_matrix(matrix: Any) -> Any:
    if not isinstance(matrix, dict):
        return matrix.T
    slots = matrix["data"], matrix["indices"].astype(np.int64), matrix["indptr"].astype(np.int64)
    return sparse.csr_matrix(slots, shape=tuple(matrix["shape"][::-1].astype(int)))


def _unpack_column(column: Mapping[str, Any]) -> Any:
    kind, cells = column["type"][0], column["values"]
    if "levels" in column:
        codes = np.nan_to_num(cells).astype(int) - 1
        return pd.Categorical.from_codes(codes, column["levels"], ordered=kind == "ordered")
    if kind == "character":
        # h5ad stores text with gaps only as categories.
        return pd.Categorical(cells) if None in cells else np.array(cells, dtype=object)
    if kind == "double":
        return cells
    plain, nullable = ("int64", "Int64") if kind == "integer" else ("bool", "boolean")
    return pd.array(cells, dtype=nullable) if np.isnan(cells).any() else cells.astype(plain)


def _pack_column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy(dtype=float)
        return {
            "type": "ordered" if column.cat.ordered else "factor",
            "values": np.where(codes < 0, np.nan, codes + 1),
            "levels": column.cat.categories.astype(str).to_numpy(dtype=object),
        }
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.convert_dtypes()
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        if column.dtype.kind == "f":
            return {"type": "double", "values": numbers}
        largest = np.nanmax(np.abs(numbers), initial=0)
        if largest <= _LARGEST_R_INTEGER:
            return {"type": "logical" if column.dtype.kind == "b" else "integer", "values": numbers}
        if largest < 2**53:  # beyond this, only text keeps every digit
            return {"type": "double", "values": numbers}
    texts = [None if gap else str(cell) for cell, gap in zip(column.tolist(), column.isna(), strict=True)]
    return {"type": "character", "values": np.array(texts, dtype=object)}
