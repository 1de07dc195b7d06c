"""Which columns of an expression table are samples, and which describe the genes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._tables import body, numerals
from pyquantbio._tables.headers import NUMBER_LIKE, TextTable, fold
from pyquantbio.errors import InputError, unknown
from pyquantbio.io import _samples, _spots
from pyquantbio.stats.arrays import Floats

_ANNOTATION = re.compile(
    r"(entrez|ncbi|ensembl|hgnc|refseq|)(gene|probe|probeset|transcript|feature|)"
    r"(id|ids|idref|name|names|symbol|symbols|number|description|type|biotype|)|(clone|spot|tx|tax|locus)id"
    r"|(gene|transcript|tx|exon|effective|eff|)(length|width|start|end)(position|pos|bp|kb|)"
    r"|chr|chrom|chromosome(name)?|seqnames|strand|position|gc(content|percent)|locuslink|accession"
    r"|(meta)?(row|column)(names)?|block|index|unnamed0|gweight"
    r"|log2?(fc|foldchange)|(adj)?[pq]val(ue)?|padj|fdr|basemean|aveexpr"
)
_ID = re.compile(r"(gene|probe|transcript|feature|symbol|name)(symbol|name|id)?|id")
# GC is a base content or a germinal centre, and Total a sum or total RNA.
_DOUBTFUL = re.compile(r"gc|len|clone|spot|total|sum|mean|average|median|sd|.+pval(ue)?\d*")
_FEWEST_ROWS_TO_SUSPECT = 20


def sort_columns(
    table: TextTable, fields: pl.DataFrame, annotation: Collection[str], listed: Collection[str]
) -> tuple[list[int], list[int]]:
    """The positions of the annotation and of the samples, among which are all that are `listed`."""
    for name in annotation:
        if name not in table.header:
            raise unknown("column", name, table.header)
    text = body.sample(fields.drop(body.LINE))
    marks = ~numerals.is_missing(text), text.str.contains(numerals.NUMBER), text.str.contains(r"\d[.,]\d")
    filled, numeric, decimal = (mark.to_numpy().reshape(len(table.header), -1).sum(axis=1) for mark in marks)
    about: list[int] = []
    samples: list[int] = []
    for place, name in enumerate(table.header):
        if not name and not filled[place]:
            continue
        # After the first sample, a column with any number is a sample with faults, which get reported.
        is_text = filled[place] and (not numeric[place] if samples else 2 * numeric[place] <= filled[place])
        if not name and (samples or about) and not is_text:
            raise InputError(
                f"Column {place + 1} of {table.name} has numbers but no name. Name or remove it."
            )
        is_id = place and not table.header[0] and _ID.fullmatch(fold(name))
        if is_id and filled[place] and not is_text and (decimal[place] or not name.lower().endswith("id")):
            raise InputError(
                f"Column {name!r} of {table.name} holds measurements, so the header may lack a name. Give "
                "every column a name."
            )
        is_listed = name.lower() in listed and name and (place or not is_text)
        described = name in annotation or (not is_listed and (is_text or _ANNOTATION.fullmatch(fold(name))))
        (about if described else samples).append(place)
    described_by = " ".join(fold(table.header[place]) for place in about)
    if "filename" in described_by or ("cy3" in described_by and "cy5" in described_by):
        raise InputError(f"{table.name} looks like a targets file. Use read_arrays, or leave out --scale.")
    if not samples:
        raise InputError(
            f"{table.name} has no column of numbers. It needs a row for each gene and a column for each "
            "sample."
        )
    return about, samples


def without_units(fields: pl.DataFrame, about: list[int], samples: list[int]) -> pl.DataFrame:
    """The rows without a first one that has neither a gene nor a number, as a row of units has."""
    first = body.text(pl.Series(fields.row(0)[1:], dtype=pl.String))
    is_units = about and (first[about] == "").all() and not first[samples].str.contains(numerals.NUMBER).any()
    return fields[1:] if is_units and fields.height > 1 else fields


def check_samples(table: TextTable, about: list[int], samples: list[int], values: Floats) -> None:
    """Without a sample table to confirm them, refuse samples that look like something else."""
    names = [table.header[place] for place in samples]
    corner = table.header[about[0]] if about else None
    if all(NUMBER_LIKE.fullmatch(name) for name in names) and (
        not _ANNOTATION.fullmatch(fold(corner)) if corner is not None else not all(map(str.isdigit, names))
    ):
        raise InputError(
            f"The first row of {table.name} looks like values, not sample names. Add a header that starts "
            "with 'gene', or list the samples with samples=."
        )
    whole = np.array(
        [np.array_equal(row, np.rint(row), equal_nan=True) and (row > 0).any() for row in values]
    )
    suspect = np.zeros(len(samples), bool)
    if values.shape[1] >= _FEWEST_ROWS_TO_SUSPECT:
        suspect = whole & (2 * whole.sum() <= len(whole))
        distinct = [len(np.unique(row)) / len(row) for row in (values[0], values[-1])]
        suspect[0] |= whole[0] and distinct[0] > 0.99 and (not about or distinct[1] < 0.5)
    among = np.array(samples) < max(about, default=0)
    suspect |= [bool(_DOUBTFUL.fullmatch(fold(name))) for name in names]
    suspect |= among & (2 * among.sum() < len(among))
    if suspect.any():
        name = names[suspect.argmax()]
        raise InputError(
            f"Column {name!r} of {table.name} looks like gene annotation, not a sample. If it is, remove it "
            f"or pass annotation=[{name!r}]; if not, list the samples with samples=."
        )


def describe_genes(table: TextTable, fields: pl.DataFrame, about: list[int]) -> pd.DataFrame:
    """The `var` table. The first column has the IDs; without one, genes are numbered from 1."""
    columns = [(table.header[place], body.text(fields[str(place)])) for place in about]
    numbers = pl.int_range(fields.height + 1, eager=True).cast(pl.String)
    if (
        len(columns) > 1
        and fold(columns[0][0]) in ("", "unnamed0")
        and columns[0][1].str.contains(r"^\d+$").all()
    ):
        first = columns[0][1]
        if first.equals(numbers[1:]) or first.equals(numbers[:-1]):  # R's or pandas' row numbers
            del columns[0]
    ids = columns.pop(0)[1] if columns else numbers[1:]
    var = {"id": ids.to_numpy()}
    typed = [_typed(name, text) for name, text in columns]
    names = [
        f"{name}_2" if name == "id" or (name == "control" and column.dtype != bool) else name or "unnamed"
        for (name, _), column in zip(columns, typed, strict=True)
    ]
    var |= dict(zip(_samples.storable(names, table.name), typed, strict=True))
    return pd.DataFrame(var, index=_spots.unique_names(ids.zip_with(ids != "", "row " + numbers[1:])))


def _typed(name: str, text: pl.Series) -> np.ndarray:
    """Text, but for the columns that other functions read as positions or as control marks."""
    lower = text.str.to_lowercase()
    if name == "control" and lower.is_in(["true", "false", "0", "1", "", "na"]).all():
        return lower.is_in(["true", "1"]).to_numpy()
    if name in ("block", "row", "column") and text.str.contains(r"^[0-9]{1,9}$").all():
        return text.cast(pl.Int64).to_numpy()
    return text.to_numpy()
