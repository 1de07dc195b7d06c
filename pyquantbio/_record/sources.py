"""Fingerprints of the values and labels that a result came from, which tell when they have changed."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from pyquantbio.stats.arrays import Floats

# A larger matrix is known by a sample of its rows, since scaling or normalising it changes them all.
_MOST_VALUES = 10_000_000
_FEWEST_ROWS = 200
_COLUMNS_AT_ONCE = 2000
_FOR_MISSING = -np.pi
# Storing the values in single precision is no change.
_ROUNDING = 1e-5

Keys = NDArray[np.uint64]


def row_keys(obs: pd.DataFrame) -> Keys:
    """A random-looking number for each row, which follows it through any reordering."""
    return pd.util.hash_array(obs.index.to_numpy(dtype=object), categorize=False)


def of_labels(obs: pd.DataFrame, keys: Keys, columns: Iterable[str]) -> dict[str, str]:
    """A fingerprint of each column, the same whether it is stored as numbers, text or categories."""
    found = {}
    for column in columns:
        codes, levels = pd.factorize(obs[column])
        texts = [*(str(level).removesuffix(".0") for level in levels), "\0"]
        labels = pd.util.hash_array(np.array(texts, dtype=object), categorize=False)[codes]
        found[column] = f"{pd.util.hash_array(keys + labels).sum():016x}"
    return found


def rows_to_read(matrix: Any) -> dict[str, int]:
    """How many rows stand for `matrix`, and among how many of its first rows they are chosen."""
    n_rows, n_genes = matrix.shape
    among = matrix.chunksize[0] if hasattr(matrix, "chunksize") else n_rows  # Dask computes whole chunks
    return {"count": min(among, max(_FEWEST_ROWS, _MOST_VALUES // max(n_genes, 1))), "among": among}


def of_values(matrix: Any, keys: Keys, *, count: int, among: int) -> Floats:
    """A number for each gene: its values in the rows with the lowest keys, summed with random weights."""
    rows = np.sort(np.argsort(keys[:among], kind="stable")[:count])
    weights = np.where(keys[rows] % 2, 1, -1) * (1 + (keys[rows] >> 1) % 2**20 / 2**20)
    # A matrix that is stored by columns would be loaded whole to pick rows from it.
    step = _COLUMNS_AT_ONCE if getattr(matrix, "format", None) == "csc" else max(matrix.shape[1], 1)
    sums = []
    for start in range(0, matrix.shape[1], step):
        block = matrix if step >= matrix.shape[1] else matrix[:, start : start + step]
        block = block[:, :] if len(rows) == matrix.shape[0] else block[rows, :]
        sums.append(_weighted_sum(block.compute() if hasattr(block, "compute") else block, weights))
    return np.concatenate(sums)


def same_values(stored: Floats, present: Floats, count: int) -> bool:
    """Whether two results of `of_values` differ by no more than rounding."""
    return bool(np.allclose(stored, present, rtol=_ROUNDING / 10, atol=_ROUNDING * np.sqrt(count)))


def _weighted_sum(block: Any, weights: Floats) -> Floats:
    block = block if sparse.issparse(block) else np.asarray(block)
    with np.errstate(invalid="ignore"):
        sums = weights @ block
    if np.isfinite(sums).all():
        return sums
    block = block.copy()
    entries = block.data if sparse.issparse(block) else block
    entries[~np.isfinite(entries)] = _FOR_MISSING
    return weights @ block
