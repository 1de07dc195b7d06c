"""Which columns of an expression table are samples, and which describe the genes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._tables import body, numerals
from pyquantbio._tables.headers import NUMBER_LIKE, TextTable, fold
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.stats.arrays import Floats

_ANNOTATION = re.compile(
    r"(entrez|ncbi|ensembl|hgnc|refseq|)(gene|probe|probeset|transcript|feature|)"
    r"(id|ids|idref|name|names|symbol|symbols|number|description|type|biotype|)|(clone|spot|tx|tax|locus)id"
    r"|(gene|transcript|tx|exon|effective|eff|)(length|width|start|end)(position|pos|bp|kb|)"
    r"|chr|chrom|chromosome(name)?|seqnames|strand|position|gc(content|percent)|locuslink|accession"
    r"|(meta)?(row|column)(names)?|block|index|unnamed0|gweight"
    r"|arrayaddressid|probestart"
)
_STATISTIC = re.compile(
    r"log2?(fc|foldchange)|foldchange|(adj)?[pq]val(ue)?|padj|fdr|basemean|aveexpr|lfcse|logcpm|stat|statistic"
)
# Names of annotation that a sample might also have.
_ORDINARY_WORD = re.compile(r"length|width|start|end|position|row|column|block|index|number|type|strand")
_ID = re.compile(r"(gene|probe|transcript|feature|symbol|name)(symbol|name|id)?|id")
# GC is a base content or a germinal centre, and Total a sum or total RNA.
_DOUBTFUL = re.compile(
    r"gc|len|clone|spot|total|sum|mean|average|median|sd|se|score|rank|.*(log2?fc|foldchange|[pq]val|padj|fdr).*"
)
_LETTER_STATISTIC = re.compile(r"[tBFz]|LR")
_FEWEST_ROWS_TO_SUSPECT = 20
_FEWEST_TO_CORRELATE, _ROWS_TO_COMPARE = 10, 2000
# Samples of one study rank genes alike; a gene's length ranks them at about 0.5.
_CORRELATION_OF_SAMPLES = 0.75


def check_named(table: TextTable, annotation: Collection[str]) -> None:
    """Refuse an ``annotation=`` that the table lacks."""
    for name in annotation:
        if name not in table.header:
            raise unknown("column", name, table.header)


def census(fields: pl.DataFrame) -> list[np.ndarray]:
    """For each column, how many fields of a sample of rows are filled, are numbers, and have decimals."""
    text = body.sample(fields.drop(body.LINE))
    marks = ~numerals.is_missing(text), text.str.contains(numerals.NUMBER), text.str.contains(r"\d[.,]\d")
    return [mark.to_numpy().reshape(fields.width - 1, -1).sum(axis=1) for mark in marks]


def sort_columns(
    table: TextTable,
    fields: pl.DataFrame,
    annotation: Collection[str],
    listed: Collection[str],
    ignored: Collection[int],
) -> tuple[list[int], list[int]]:
    """The positions of the annotation and of the samples, among which are all that are `listed`."""
    check_named(table, annotation)
    filled, numeric, decimal = census(fields)
    about: list[int] = []
    samples: list[int] = []
    for place, name in enumerate(table.header):
        if place in ignored or (not name and not filled[place]):
            continue
        # After the first sample, a column with any number is a sample with faults, which get reported.
        any_number_counts = samples and (not listed or name in listed)
        is_text = filled[place] and (
            not numeric[place] if any_number_counts else 2 * numeric[place] <= filled[place]
        )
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
        is_listed = name in listed and (place or not is_text)
        is_usual = _ANNOTATION.fullmatch(fold(name)) or _STATISTIC.fullmatch(fold(name))
        described = name in annotation or (not is_listed and (is_text or is_usual))
        (about if described else samples).append(place)
    described_by = " ".join(fold(table.header[place]) for place in about)
    if "filename" in described_by or ("cy3" in described_by and "cy5" in described_by):
        raise InputError(f"{table.name} looks like a targets file. Read it without scale=.")
    if not samples:
        raise InputError(
            f"{table.name} has no column of numbers. It needs a row for each gene and a column for each "
            "sample. If the samples are named like annotation, list them with samples=; if the fields were "
            "not split, give sep=."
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
    # B and F are samples among A, C and D, but limma's statistics elsewhere.
    letters = np.array([bool(_LETTER_STATISTIC.fullmatch(name)) for name in names])
    has_statistics = any(_STATISTIC.fullmatch(fold(table.header[place])) for place in about)
    if has_statistics or all(len(name) > 1 for name in np.array(names)[~letters]):
        suspect |= letters & (has_statistics or not letters.all())
    suspect |= among & (2 * among.sum() < len(among))
    if suspect.any():
        found = [name for name, doubtful in zip(names, suspect, strict=True) if doubtful]
        raise InputError(
            f"In {table.name}, {listing(map(repr, found))} may be gene annotation or statistics, not "
            f"samples. If so, pass annotation={found[:12]}; if not, list the samples with samples=."
        )


def check_annotation(
    table: TextTable, fields: pl.DataFrame, about: list[int], values: Floats, annotation: Collection[str]
) -> None:
    """Without a sample table, refuse a column such as Start whose numbers are like the samples'."""
    step = max(1, fields.height // _ROWS_TO_COMPARE)
    level = pd.DataFrame(values[:, ::step]).mean()
    for place in about[1:]:
        name = table.header[place]
        if name in annotation or not _ORDINARY_WORD.fullmatch(fold(name)):
            continue
        text = body.text(fields[str(place)].gather_every(step)).str.replace(",", ".", literal=True)
        own = pd.Series(text.cast(pl.Float64, strict=False).to_numpy())
        if own.isna().mean() > 0.5:
            continue
        comparable = min(own.nunique(), level.nunique()) >= _FEWEST_TO_CORRELATE
        alike = comparable and own.rank().corr(level.rank()) > _CORRELATION_OF_SAMPLES
        if alike or ((own % 1).any() and "length" not in fold(name)):
            raise InputError(
                f"Column {name!r} of {table.name} is named like gene annotation, but its numbers look like a "
                f"sample's. List the samples with samples=, or pass annotation=[{name!r}]."
            )
