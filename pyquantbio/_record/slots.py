"""The places in an AnnData that steps write to, and seals that show whether they are still as written.

A slot is ``("X",)`` or an attribute and a key, such as ``("layers", "z")`` or ``("var", "score")``.
"""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

Slot = tuple[str, ...]
X: Slot = ("X",)

# An array that is not stored by row is put in that order a piece at a time, within the cache.
_BYTES_AT_ONCE, _ROWS_AT_LEAST = 500_000, 64

AXES = {
    "obs": ["obs"],
    "obsm": ["obs"],
    "var": ["var"],
    "varm": ["var"],
    "layers": ["obs", "var"],
    "uns": [],
}
_CACHED_TEXTS = 1000


def content(adata: AnnData, slot: Slot) -> Any:
    """What the slot holds, or None."""
    return adata.X if slot == X else getattr(adata, slot[0]).get(slot[1])


def spelt(slot: Slot) -> str:
    """The slot as a user would type it."""
    return "X" if slot == X else f"{slot[0]}[{slot[1]!r}]"


def seal(value: Any) -> dict[str, str]:
    """The `form` of a value, which outlasts slicing, and its `checksum`. Both outlast an h5ad file."""
    checksum = 0
    for piece in _pieces(value):
        checksum = zlib.crc32(piece, checksum)
    return {"form": form(value), "checksum": f"{checksum:08x}"}


def form(value: Any) -> str:
    """What slicing leaves as it was: the names of a table's columns, or whether an array holds numbers."""
    if isinstance(value, pd.DataFrame):
        return f"table {zlib.crc32(repr(list(value.columns)).encode()):08x}"
    if isinstance(value, Mapping):
        return "mapping"
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return "numbers" if dtype.kind in "biuf" else "labels"


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    if isinstance(value, Mapping | pd.DataFrame):
        for name in sorted(value.keys(), key=str):
            if value[name] is not None:  # which h5ad files may leave out
                yield str(name).encode()
                yield from _pieces(value[name])
    elif sparse.issparse(value):
        yield from _pieces(value.tocsr().data)
    elif isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        yield from _labels(value)
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        rows = np.atleast_1d(array)
        step = max(_ROWS_AT_LEAST, _BYTES_AT_ONCE // max(rows[:1].nbytes, 1))
        for start in range(0, len(rows), step):
            yield np.ascontiguousarray(rows[start : start + step]).reshape(-1).view(np.uint8)
    else:
        labels = array.astype(object, copy=False).reshape(-1)
        yield from _distinct_texts(labels) or _labels(labels)


def _distinct_texts(labels: Any) -> list[Any]:
    """What `_labels` gives, if these are such. Ranked names lie all over memory, so each is fetched once."""
    texts, hashes = [], []
    for start in range(0, len(labels), _CACHED_TEXTS):
        some = labels[start : start + _CACHED_TEXTS].tolist()
        if {*map(type, some)} != {str}:
            return []
        texts.append("\0".join(some))
        hashes.append(np.fromiter(map(hash, some), np.int64, len(some)))
    if not hashes or not np.diff(np.sort(np.concatenate(hashes))).all():
        return []
    return ["\0".join(texts).encode(errors="backslashreplace"), np.arange(len(labels), dtype=np.int64)]


def _labels(value: Any) -> Iterator[Any]:
    """Text comes back from a file as categories, so both are read by their order of appearance."""
    codes, levels = pd.factorize(value)
    if len(codes):
        yield "\0".join(map(str, levels)).encode(errors="backslashreplace")
        yield codes.astype(np.int64).view(np.uint8)
