"""The results folder: its tables, its objects, its report and the summary on the console."""

import os
import re
import textwrap
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd
import polars as pl
from anndata import AnnData
from scipy import sparse

import pyquantbio as pqb
from pyquantbio._runtime.owned_files import check_free, replacing
from pyquantbio.cli._h5ad import write_h5ad
from pyquantbio.cli._options import Options
from pyquantbio.errors import InputError, warn
from pyquantbio.report import checks, summary, tables

RESULT, SAMPLES, REPORT, WORKBOOK = "result.h5ad", "samples.h5ad", "report.html", "results.xlsx"
_MAIN_TABLE = {"markers": "markers.tsv", "test": "genes.tsv"}
_FURTHER_TABLES = ("gene_sets.tsv", "gene_effects.tsv", "variance.tsv")
_KIND = "results"
# A spreadsheet would run a cell that starts with one of these.
_FORMULA = r"^([=+\-@\t\r])"
_LONGEST_NAME = 50


def folder_for(options: Options, command: str, subject: str) -> Path:
    """The results folder, checked before the work starts."""
    folder: Path = options["output"] or Path(f"{command}-{_as_file_name(subject)}")
    ours = (*_MAIN_TABLE.values(), *_FURTHER_TABLES, RESULT, SAMPLES, REPORT, WORKBOOK)
    written = {(folder / name).resolve() for name in ours}
    for given in options.values():
        if isinstance(given, Path) and given.resolve() in written:
            raise InputError(f"The results could replace {given}. Choose another folder with -o.")
    check_free(folder, _KIND, [_MAIN_TABLE[command], RESULT, *[REPORT] * (not options["no_report"])])
    return folder


def _as_file_name(subject: str) -> str:
    """Names that lose more than their spaces are told apart by a checksum."""
    name = re.sub(r"[^\w+-]+", "_", subject)[:_LONGEST_NAME]
    lossless = name == subject.replace(" ", "_")
    return name if lossless else f"{name.strip('_')}-{zlib.crc32(os.fsencode(subject)):08x}"


def tables_of(result: AnnData) -> dict[str, pd.DataFrame]:
    """The tables that go with the latest analysis in `result`, by file name."""
    return {f"{name}.tsv": table for name, table in tables(result).items()}


def as_written(table: pd.DataFrame) -> pl.DataFrame:
    """A table with its index as the first column, and text that no spreadsheet takes for a formula."""
    columns: dict[str, pl.Series] = {}
    for name, column in [(table.index.name, table.index.to_series()), *table.items()]:
        header = re.sub(_FORMULA, r"'\1", str(name))
        while header in columns:
            header += "_"
        columns[header] = _as_cells(column)
    return pl.DataFrame(columns)


def _as_cells(column: pd.Series) -> pl.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return _as_text(column.cat.categories.to_series(), of_numbers=False).gather(codes)
    if column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.api.extensions.ExtensionDtype):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return _as_text(column, of_numbers=column.dtype.kind in "iuf")


def _as_text(column: pd.Series, *, of_numbers: bool) -> pl.Series:
    texts = column.astype(str).to_numpy(object, copy=True)
    texts[column.isna().to_numpy()] = None
    cells = pl.Series(texts.tolist(), dtype=pl.String)
    return cells if of_numbers else cells.str.replace(_FORMULA, "'$1")


def _write_tables(result: AnnData, folder: Path) -> None:
    for name, table in tables_of(result).items():
        as_written(table).write_csv(folder / name, separator="\t", null_value="NA")


def _without_matrices_on_disk(adata: AnnData) -> AnnData:
    """Copying them would take longer than the analysis, and as much space as INPUT."""
    if not _is_on_disk(adata):
        return adata
    return AnnData(obs=adata.obs, var=adata.var, uns=adata.uns, varm=dict(adata.varm))


def _is_on_disk(adata: AnnData | None) -> bool:
    matrices = [] if adata is None else [adata.X, *adata.layers.values()]
    return not all(each is None or isinstance(each, np.ndarray) or sparse.issparse(each) for each in matrices)


def publish(
    result: AnnData, samples: AnnData | None, folder: Path, *, report: bool, excel: bool | None = None
) -> None:
    """Write all of the files or none, in the place of our earlier ones, and say what was found."""
    with replacing(folder, _KIND) as scratch, ThreadPoolExecutor(1) as beside:
        objects = [
            beside.submit(write_h5ad, _without_matrices_on_disk(adata), scratch / name)
            for name, adata in ((SAMPLES, samples), (RESULT, result))
            if adata is not None
        ]
        _write_tables(result, scratch)
        found = summary(result)
        if excel:
            pqb.report.write_workbook(result, scratch / WORKBOOK)
        if report:
            pqb.report.write(result, scratch / REPORT, samples=samples)
        else:
            for check in checks(result, samples):
                if not check.ok:
                    warn(check.message)
        for each in objects:
            each.result()
        written = sorted(file.name for file in scratch.iterdir())
    click.echo(textwrap.fill(found, 100))
    click.echo(f"Written to {folder}: {', '.join(written)}")
    if _is_on_disk(result) or _is_on_disk(samples):
        click.echo("The matrix is large, so it stays in INPUT and is not copied into that folder.")
