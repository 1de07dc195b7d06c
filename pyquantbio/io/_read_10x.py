"""Cell Ranger's matrices, with a table of facts about the cells."""

import io
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
import scipy.io
from anndata import AnnData
from scipy import sparse

from pyquantbio._data.build import from_values
from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import sheets, text_files
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.io import _gene_ids, _samples

_GENES = "Gene Expression"
_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz|\.bz2|\.xz)?")

# Counts of cells by features, the barcodes, and the features' IDs, symbols and, from version 3, types.
_Parts = tuple[sparse.csr_matrix, list[str], list[list[str]]]


def read_10x(path: PathLike, *, cells: PathLike | pd.DataFrame | None = None) -> AnnData:
    """Read the gene counts of 10x Genomics' Cell Ranger, version 2 or later.

    Parameters
    ----------
    path
        A folder with ``matrix.mtx``, ``barcodes.tsv`` and ``features.tsv`` or ``genes.tsv``, plain or
        compressed; or an ``.h5`` file.
    cells
        A table with a row for each cell: its barcode, and facts such as its donor and type. Cells that it
        does not list are left out. It is looked for in the working folder, then in and beside `path`.

    Returns
    -------
    A row for each cell, and a column for each gene:

    ``layers["counts"]``, ``X``
        The sparse counts, and their log2 scaled for depth. Antibodies and other features are left out.
    ``obs``
        The columns of `cells`.
    ``var``
        ``id`` and ``symbol``.
    """
    place = Path(path).expanduser()
    cells = None if cells is None else sheets.resolve(cells, place, place.parent)
    counts, barcodes, features = _from_folder(place) if place.is_dir() else _from_h5(text_files.find(place))
    if counts.shape != (len(barcodes), len(features[0])):
        raise InputError(
            f"{place.name} has {len(barcodes):,} barcodes and {len(features[0]):,} features for a matrix of "
            f"{counts.shape[0]:,} by {counts.shape[1]:,}. One file is truncated or from another run."
        )
    obs = pd.DataFrame(index=barcodes)
    if not obs.index.is_unique:
        raise InputError(f"{place.name} has the barcode {obs.index[obs.index.duplicated()][0]!r} twice.")
    columns = [(name, pl.Series(text)) for name, text in zip(("id", "symbol"), features, strict=False)]
    if len(features) > 2 and (others := sorted({kind for kind in features[2] if fold(kind) != fold(_GENES)})):
        if not (is_gene := pl.Series(list(map(fold, features[2]))) == fold(_GENES)).any():
            raise InputError(f"{place.name} has {listing(others)}, but no {_GENES}. Use another output.")
        warn(f"Left out {(~is_gene).sum():,} features of {place.name} that are {listing(others)}.")
        counts, columns = (
            counts[:, is_gene.to_numpy()],
            [(name, text.filter(is_gene)) for name, text in columns],
        )
    if cells is not None:
        listed, obs = _facts(obs.index, sheets.read_table(cells), str(sheets.describe(cells)))
        counts = counts if listed.all() else counts[listed]
    var = _gene_ids.describe_genes(columns, counts.shape[1], place.name)
    adata = from_values(counts.astype(np.float32), "counts", obs, var, place.name)
    steps.commit(adata, "read_10x", params={"path": place.name, "cells": sheets.describe(cells)}, writes={})
    return adata


def _from_folder(folder: Path) -> _Parts:
    # GEO puts a sample's name before each file's.
    prefixes = sorted({match[1] for file in folder.iterdir() if (match := _MATRIX.fullmatch(file.name))})
    if len(prefixes) != 1:
        raise InputError(
            f"The folder {folder.name} has {len(prefixes) or 'no'} files named matrix.mtx. Give the folder "
            "of one matrix, such as filtered_feature_bc_matrix."
        )

    def find(name: str) -> Path:
        return text_files.find_in(prefixes[0] + name, folder)

    def columns(name: str) -> list[list[str]]:
        file = find(name)
        rows = [line.split("\t") for line in text_files.read_text(file).splitlines() if line.strip()]
        if len({len(row) for row in rows}) != 1:
            raise InputError(f"{file.name} is truncated, or its lines differ in length. Copy it again.")
        if len(rows[0]) == 1 and re.search("[,;]", rows[0][0]):
            raise InputError(f"{file.name} is not separated by tabs. Use Cell Ranger's own file.")
        return [[text.strip().strip('"') for text in column] for column in zip(*rows, strict=True)]

    version_2 = any(file.name.startswith(f"{prefixes[0]}genes.tsv") for file in folder.iterdir())
    barcodes, features = columns("barcodes.tsv")[0], columns("genes.tsv" if version_2 else "features.tsv")
    file = find("matrix.mtx")
    data = text_files.content(file, limits.SPARSE_BYTES)
    try:
        if not data.endswith(b"\n"):
            raise ValueError("it ends inside a line")
        n_features, n_cells, n_counts = scipy.io.mminfo(io.BytesIO(data))[:3]
        if n_counts > len(data) or max(n_features, n_cells) > limits.FIELDS:
            raise ValueError("it is shorter than its first lines state")
        return sparse.csr_matrix(scipy.io.mmread(io.BytesIO(data), spmatrix=False).T), barcodes, features
    except (ValueError, OverflowError) as error:
        raise InputError(f"{file.name} is truncated or damaged ({error}). Copy it again.") from error


def _from_h5(path: Path) -> _Parts:
    try:
        with h5py.File(path) as file:
            groups = list(file)
            if "matrix" in groups:
                group, names = file["matrix"], ("features/id", "features/name", "features/feature_type")
            elif len(groups) == 1:
                group, names = file[groups[0]], ("genes", "gene_names")  # type: ignore[assignment]
            else:
                raise KeyError(f"it has {listing(groups, 4)}, where one matrix belongs")
            limits.check(group["data"].size, limits.SPARSE_COUNTS, "counts", path.name)
            stored = tuple(group[name][:] for name in ("data", "indices", "indptr"))
            counts = sparse.csr_matrix(stored, shape=tuple(group["shape"][:][::-1]))
            counts.check_format()
            barcodes, *features = (list(group[name].asstr("utf-8")[:]) for name in ("barcodes", *names))
            return counts, barcodes, features
    except (OSError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        cause = str(error).splitlines()[0].strip("'\"")
        raise InputError(
            f"{path.name} is truncated, or is not Cell Ranger's matrix of one genome ({cause}). Use "
            "filtered_feature_bc_matrix.h5, or its folder."
        ) from error


def _facts(barcodes: pd.Index, table: pd.DataFrame, where: str) -> tuple[np.ndarray, pd.DataFrame]:
    """Which cells the table lists, and their facts."""
    # Seurat drops the -1 of a single run.
    spellings = [barcodes, *filter(lambda names: names.is_unique, [barcodes.str.removesuffix("-1")])]
    choices = [(names, column) for names in spellings for column in table]
    names, column = max(choices, key=lambda choice: choice[0].isin(table[choice[1]]).sum())
    keys, listed = table[column], names.isin(table[column])
    if not listed.any():
        raise InputError(
            f"{where} has no barcode such as {barcodes[0]!r}: its first row is {listing(table.iloc[0], 4)}. "
            "Write the barcodes as the matrix has them."
        )
    if (repeated := keys[keys.duplicated() & keys.isin(names)]).size:
        raise InputError(f"More than one row of {where} is for {repeated.iloc[0]!r}. Keep one.")
    if not listed.all():
        warn(f"Left out {(~listed).sum():,} of {len(listed):,} cells, which {where} does not list.")
    if unused := len(table) - listed.sum():
        examples = listing(keys[~keys.isin(names)], 3)
        warn(f"{unused:,} of {len(table):,} rows of {where} match no cell: {examples}.")
    facts = table.set_index(column).loc[names[listed]].drop(columns="", errors="ignore")
    return listed, _samples.typed(facts.set_axis(barcodes[listed]), where, own_targets=False)
