"""The counts of cells, summed for each unit in one pass over a matrix of any storage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from pyquantbio._data import depth, evidence, layout, values
from pyquantbio._data.description import Data
from pyquantbio._data.log_base import place
from pyquantbio._data.pieces import pieces
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import combine, nested, per_level, ratio

N_CELLS = "n_cells"
MOST_SUMS = 500_000_000


def summed(adata: AnnData, data: Data, columns: Sequence[str]) -> AnnData:
    """A row of counts for each combination of `columns` that occurs, as `X` and as ``layers["counts"]``.

    Rows that lack a label are left out. `obs` has ``n_cells``, the columns that are constant within every
    unit, and the means of other measurements.
    """
    unit = units(adata.obs, columns)
    counts = count_sums(data, unit, int(unit.max()) + 1)
    rows = adata.obs.drop(columns=[N_CELLS], errors="ignore") if data.cells else adata.obs
    obs = _unit_facts(rows[unit >= 0], unit[unit >= 0], columns)
    if data.size_factors is not None and not data.cells:
        obs[depth.EFFECTIVE_SIZE] = np.bincount(unit[unit >= 0], data.size_factors[unit >= 0])
    return AnnData(counts, obs=obs, var=adata.var.copy(), layers={values.COUNTS: counts})


def units(obs: pd.DataFrame, columns: Sequence[str]) -> Codes:
    """Each row's combination of `columns`, or -1 where it lacks a label."""
    codes = np.array([layout.labels(obs, name).codes for name in columns], dtype=np.intp)
    complete = (codes >= 0).all(axis=0)
    if not complete.any():
        raise InputError(f"No row has a label in all of: {', '.join(columns)}. Check those columns.")
    unit = np.full(len(obs), -1)
    unit[complete] = combine(*codes[:, complete])
    return unit


def count_sums(data: Data, codes: Any, n_groups: int) -> Floats:
    """Groups by genes. A code of -1 leaves its row out."""
    data.refuse_weights("A sum of counts")
    if not data.has_counts:
        raise _not_counts(data)
    n_genes = data.matrix.shape[1]
    if n_groups * n_genes > MOST_SUMS:
        raise InputError(
            f"{n_groups:,} units by {n_genes:,} genes are past the limit of {MOST_SUMS:,} sums. Sum by "
            "columns with fewer levels."
        )
    matrix, logged = data.matrix, data.kind != "counts"
    if logged and values.stored_by_column(matrix):  # what one count is worth shows only in a whole row
        matrix = values.in_memory(matrix)
    rounded = evidence.rounding(values.samples(matrix)[0]) if logged else 0
    totals = np.zeros((n_groups, n_genes))
    for piece in pieces(matrix, codes):
        if not piece.entries.min(initial=0) >= 0:
            raise InputError(f"Some values in {place(data.layer)} are missing or negative, unlike counts.")
        if logged:
            piece = replace(piece, block=_recovered(sparse.csr_array(piece.block), data, rounded))
        piece.add_to(totals, piece.entries)
    return totals


def _recovered(logs: sparse.csr_array, data: Data, rounded: float) -> sparse.csr_array:
    """The counts behind log(1 + a multiple of counts). Nearly every cell has some gene with one count."""
    logs = logs.astype(float)
    logs.eliminate_zeros()
    linear, error = evidence.unlogged(logs.data, 2**data.factor, rounded)
    lengths = np.diff(logs.indptr)
    starts, lengths = logs.indptr[:-1][lengths > 0], lengths[lengths > 0]
    counts = linear / np.minimum.reduceat(linear, starts).repeat(lengths)
    margin = 2 * counts * np.maximum.reduceat(error, starts).repeat(lengths)
    for row in np.flatnonzero(np.logical_or.reduceat(np.abs(counts - np.rint(counts)) > margin, starts)):
        cut = slice(starts[row], starts[row] + lengths[row])
        distinct, first = np.unique(linear[cut], return_index=True)
        if (one := evidence.one_count(distinct, error[cut][first], chance=1)) is None:
            raise _not_counts(data)
        counts[cut] = linear[cut] / one
    return values.with_entries(logs, np.rint(counts))


def _not_counts(data: Data) -> InputError:
    return InputError(
        f"The values in {place(data.layer)} are neither counts nor log(1 + x) of counts, so they cannot be "
        "summed. Name the layer of counts with layer=."
    )


def _unit_facts(cells: pd.DataFrame, unit: Codes, columns: Sequence[str]) -> pd.DataFrame:
    one_row = per_level(unit, np.arange(len(unit)))
    facts = {}
    for name, column in cells.drop(columns=[N_CELLS, *depth.SIZE_COLUMNS], errors="ignore").items():
        hashable = column.map(str, na_action="ignore") if column.dtype == object else column
        if nested(unit, pd.factorize(hashable)[0]):
            facts[name] = column.array[one_row]
            if isinstance(column.dtype, pd.CategoricalDtype):
                facts[name] = facts[name].remove_unused_categories()
        elif column.dtype.kind in "iuf":
            numbers = column.to_numpy(dtype=float, na_value=np.nan)
            seen = np.isfinite(numbers)
            facts[name] = ratio(
                np.bincount(unit, np.where(seen, numbers, 0)), np.bincount(unit, seen), np.nan
            )
    already = cells[N_CELLS] if N_CELLS in cells and cells[N_CELLS].dtype.kind in "iu" else None
    facts[N_CELLS] = np.bincount(unit, already).astype(int)
    parts = [layout.labels(cells.iloc[one_row], name).astype(str) for name in columns]
    names = pd.Index(["_".join(labels) for labels in zip(*parts, strict=True)])
    return pd.DataFrame(facts, index=make_index_unique(names))
