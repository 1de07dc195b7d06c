"""What any expression table holds, from samples in columns or in rows."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._tables import body, numerals, sheets
from pyquantbio._tables.headers import TextTable, fold
from pyquantbio.errors import InputError, listing
from pyquantbio.io import _gene_ids, _illumina, _matrix_columns
from pyquantbio.io._sample_sheet import SampleSheet
from pyquantbio.stats.arrays import Floats

_ABOVE_SAMPLES = re.compile(r"(sample|cell|barcode|patient|subject|donor|run)(id|name|barcode)?s?")
_SAMPLE_FACT = re.compile(
    r"(sample|patient|donor|subject|batch|lane|plate|replicate|group|condition)(id|no|number)?|age|sex|dose|time"
)
_GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6}|ILMN_\d|FBgn\d|WBGene\d|AT\dG\d{5}|\w+_at$")
_WIDEST_WITHOUT_DOUBT = 2000


@dataclass(frozen=True)
class Matrix:
    """A row of `values`, of `obs` and of each layer for each sample. `obs` is still text."""

    values: Floats
    obs: pd.DataFrame
    var: pd.DataFrame
    layers: dict[str, Floats] = field(default_factory=dict)
    # What the file itself says: its scale, that it has two channels, and the column of obs with the groups.
    scale: str | None = None
    two_channels: bool = False
    groups: str | None = None


def from_plain_table(
    table: TextTable, sheet: SampleSheet | None, annotation: Collection[str], samples_in: str | None
) -> Matrix:
    """A table that does not say which of its columns are samples."""
    fields = body.read(table, range(len(table.header)))
    table, detection, positions, ignored = _illumina.split(table)
    listed = sheet.listed(table.header) if sheet else set()
    if samples_in == "rows" or (not samples_in and not listed and _has_samples_in_rows(table, fields, sheet)):
        return _from_rows(table, fields, annotation)
    if positions:
        about = [place for place in range(len(table.header)) if place not in {*positions, *ignored}]
    else:
        about, positions = _matrix_columns.sort_columns(table, fields, annotation, listed, ignored)
    fields = _gene_ids.without_counters(_matrix_columns.without_units(fields, about, positions), about[:1])
    numerals.check_not_grouped(table, fields, positions)
    matrix = from_columns(table, fields, about, positions)
    if sheet is None:
        _matrix_columns.check_samples(table, about, positions, matrix.values)
        _matrix_columns.check_annotation(table, fields, about, matrix.values, annotation)
    if detection:
        places = _illumina.detection_of(table, detection, positions)
        matrix.layers["detection"] = numerals.read(table, fields, places)
    return matrix


def from_columns(
    table: TextTable, fields: pl.DataFrame, about: Sequence[int], positions: Sequence[int]
) -> Matrix:
    """The samples at `positions`, and the genes that the columns at `about` describe."""
    names = [table.header[place] for place in positions]
    sheets.check_distinct(names, table.name)
    columns = [(table.header[place], body.text(fields[str(place)])) for place in about]
    var = _gene_ids.describe_genes(columns, fields.height, table.name)
    return Matrix(numerals.read(table, fields, positions), pd.DataFrame(index=names), var)


def _has_samples_in_rows(table: TextTable, fields: pl.DataFrame, sheet: SampleSheet | None) -> bool:
    """True where the sheet lists the rows. Without a sheet, signs of it stop the reading."""
    if sheet:
        names = body.text(fields["0"])
        return not names.str.contains(r"^\d*$").all() and bool(sheet.listed(names.to_list()))
    width = len(table.header)
    if (
        2 * sum(bool(_GENE_ID.match(name)) for name in table.header) > width
        or (width > fields.height + 1 and _ABOVE_SAMPLES.fullmatch(fold(table.header[0])))
        or width > max(_WIDEST_WITHOUT_DOUBT, 10 * fields.height)
    ):
        raise InputError(
            f"{table.name} has {fields.height:,} rows and {width:,} columns ({listing(table.header, 3)}), so "
            'its samples may be in rows. Say which with samples_in="rows" or samples_in="columns".'
        )
    return False


def _from_rows(table: TextTable, fields: pl.DataFrame, annotation: Collection[str]) -> Matrix:
    """The first column names the samples, and other columns of text are facts about them."""
    _matrix_columns.check_named(table, annotation)
    filled, numeric, _ = _matrix_columns.census(fields)
    names = body.text(fields["0"]).to_list()
    if len(set(names) - {""}) < len(names):
        raise InputError(f"The first column of {table.name} must give each sample a name of its own.")
    facts, genes = [], []
    for place, name in list(enumerate(table.header))[1:]:
        if name in annotation or _SAMPLE_FACT.fullmatch(fold(name)) or (filled[place] and not numeric[place]):
            facts.append(place)
        elif name or filled[place]:
            genes.append(place)
    if not genes:
        raise InputError(f"{table.name} has no column of numbers. Check that it is the right file.")
    sheets.check_distinct([table.header[place] for place in facts], table.name)
    numerals.check_not_grouped(table, fields, genes)
    ids = pl.Series([table.header[place] for place in genes])
    is_gene = ~_gene_ids.is_counter(ids)
    values = numerals.read(table, fields, genes)[is_gene.to_numpy()]
    obs = {table.header[place] or "unnamed": body.text(fields[str(place)]).to_list() for place in facts}
    return Matrix(
        np.ascontiguousarray(values.T),
        pd.DataFrame(obs, index=names, dtype=object),
        _gene_ids.describe_genes([("id", ids.filter(is_gene))], len(values), table.name),
    )
