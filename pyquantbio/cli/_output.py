"""The results folder: its tables, its objects, its report and the summary on the console."""

import re
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import pandas as pd
import polars as pl
from anndata import AnnData

import pyquantbio as pqb
from pyquantbio._record import steps
from pyquantbio._runtime.files import staged
from pyquantbio.cli._h5ad import write_h5ad
from pyquantbio.cli._options import Options
from pyquantbio.errors import InputError, warn

RESULT, SAMPLES, REPORT = "result.h5ad", "samples.h5ad", "report.html"
_OPTIONAL = (REPORT, "gene_effects.tsv", "variance.tsv")
_OURS = ("markers.tsv", "genes.tsv", *_OPTIONAL, RESULT, SAMPLES)
# A spreadsheet would run a cell that starts with one of these.
_FORMULA = r"^([=+\-@\t\r])"


def folder_for(options: Options, command: str, subject: str) -> Path:
    """The results folder, checked before the work starts."""
    folder: Path = options["output"] or Path(f"{command}-{re.sub(r'[^A-Za-z0-9_-]+', '_', subject)}")
    written = {(folder / name).resolve() for name in _OURS}
    for name in ("input_file", "samples", "gal"):
        if options.get(name) and options[name].resolve() in written:
            raise InputError(f"The results could replace {options[name]}. Choose another folder with -o.")
    return folder


def tables_of(result: AnnData) -> dict[str, pd.DataFrame]:
    """The tables that go with a result, by file name."""
    if steps.find(result, "consensus"):
        return {"markers.tsv": pqb.get.markers(result).rename_axis("probe")}
    tables = {}
    if steps.find(result, "henderson"):
        tables["genes.tsv"] = pqb.get.results(result, "henderson").rename_axis("probe")
    if steps.find(result, "mixed_model"):
        effects, sds = (pqb.get.gene_effects(result, sd=sd) for sd in (False, True))
        both = pd.concat([effects.add_prefix("effect_"), sds.add_prefix("sd_")], axis=1)
        tables["gene_effects.tsv"] = both.rename_axis("probe")
        tables["variance.tsv"] = result.uns["mixed_model"]["variance"].rename_axis("term")
    return tables


def as_written(table: pd.DataFrame) -> pl.DataFrame:
    """A table with its index as the first column, and text that no spreadsheet takes for a formula."""
    columns: dict[str, pl.Series] = {}
    for name, column in [(table.index.name, table.index.to_series()), *table.items()]:
        if column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.api.extensions.ExtensionDtype):
            cells = pl.Series(column.to_numpy(), nan_to_null=True)
        else:
            texts = column.astype(str).to_numpy(object, copy=True)
            texts[column.isna().to_numpy()] = None
            cells = pl.Series(texts.tolist(), dtype=pl.String)
            cells = cells if column.dtype.kind in "iuf" else cells.str.replace(_FORMULA, "'$1")
        header = re.sub(_FORMULA, r"'\1", str(name))
        while header in columns:
            header += "_"
        columns[header] = cells
    return pl.DataFrame(columns)


def _write_tables(result: AnnData, folder: Path) -> None:
    for name, table in tables_of(result).items():
        as_written(table).write_csv(folder / name, separator="\t", null_value="NA")


def publish(result: AnnData, samples: AnnData | None, folder: Path, *, report: bool) -> None:
    """Write all of the files or none, and say what was found."""
    replacing = (folder / RESULT).exists()
    with staged(folder) as scratch, ThreadPoolExecutor(1) as beside:
        tables = beside.submit(_write_tables, result, scratch)
        if samples is not None:
            write_h5ad(samples, scratch / SAMPLES)
        write_h5ad(result, scratch / RESULT)
        tables.result()
        if report:
            pqb.report.write(result, scratch / REPORT, samples=samples)
        else:
            for check in pqb.report.checks(result, samples):
                if not check.ok:
                    warn(check.message)
        written = [name for name in _OURS if (scratch / name).exists()]
    for name in _OPTIONAL:
        if replacing and name not in written:
            (folder / name).unlink(missing_ok=True)  # it describes the result that was just replaced
    click.echo(textwrap.fill(pqb.report.summary(result), 100))
    click.echo(f"Written to {folder}: {', '.join(written)}")
