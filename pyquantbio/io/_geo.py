"""GEO's series matrices, and its SOFT files of a DataSet, a series or a platform."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._data.gene_names import name_column
from pyquantbio._runtime import limits
from pyquantbio._tables import body, headers, numerals, sheets
from pyquantbio._tables.headers import Notation, TextTable
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.io import _gene_ids, _gene_tables
from pyquantbio.io._matrix import Matrix, from_columns
from pyquantbio.io._soft import Entity, entities, is_soft, table_between, text_of

Attributes: TypeAlias = dict[str, list[str]]

_SERIES_MATRIX = re.compile(rb'\s*"?!(Series_|Sample_|series_matrix)')
_SAMPLE_LINE = re.compile(
    rb'^"?!Sample_(title|channel_count|data_processing|(?:source_name|characteristics|label)_ch\d)"?'
    rb"([\t,;])(.*?)\r?$",
    re.M,
)
_FACT = re.compile(r"title|(source_name|characteristics|label)_ch\d")
_BASES = {"log2": r"log[- _(]*(base[- ]?)?2\b", "log10": r"log[- _(]*(base[- ]?)?10\b"}
_BASES["ln"] = r"\bln\b|natural log|log[ _]?e\b"
_NO_VALUES = (
    "describes the samples but has no values, as is usual for sequencing. Read the series' supplementary "
    "table instead."
)


def is_geo(data: bytes) -> bool:
    """Whether the file starts as GEO's do."""
    return bool(_SERIES_MATRIX.match(data)) or is_soft(data)


def read(name: str, data: bytes, notation: Notation, platform: str | None) -> Matrix:
    """The values of a series matrix, of a DataSet, or of a series' samples on one `platform`."""
    if not is_soft(data):
        return _series_matrix(name, data, notation)
    parts = entities(name, data)
    if any(part.kind == "dataset" for part in parts):
        return _dataset(name, parts)
    return _series(name, parts, platform)


def _series_matrix(name: str, data: bytes, notation: Notation) -> Matrix:
    table = table_between(name, data, b"series_matrix", 0, len(data), notation)
    if table is None:
        raise InputError(f"{name} is truncated: it lacks !series_matrix_table_begin. Download it again.")
    if table.start >= table.end:
        raise InputError(f"{name} {_NO_VALUES}")
    matrix = _from_table(table, [place for place, column in enumerate(table.header) if place and column])
    samples: list[Attributes] = [defaultdict(list) for _ in matrix.obs.index]
    for match in _SAMPLE_LINE.finditer(data, 0, table.start):
        label, separator, rest = map(text_of, match.groups())
        fields = headers.split(rest, separator)
        if len(fields) < len(samples) or any(fields[len(samples) :]):
            raise InputError(
                f"!Sample_{label} in {name} has {len(fields)} entries for {len(samples)} samples. Download "
                "the file again."
            )
        for sample, field in zip(samples, fields, strict=False):
            sample[label].append(field)
    return _described(matrix, samples)


def _dataset(name: str, parts: list[Entity]) -> Matrix:
    table = next((part.table for part in parts if part.kind == "dataset" and part.table), None)
    if table is None:
        raise InputError(f"{name} is truncated: it lacks !dataset_table_begin. Download it again.")
    positions = [place for place, column in enumerate(table.header) if re.fullmatch(r"GSM\d+", column)]
    matrix = _from_table(table, positions)
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for subset in (part for part in parts if part.kind == "subset"):
        for sample in re.findall(r"GSM\d+", subset.text("sample_id")):
            _add(facts[subset.text("type") or "subset"], sample, subset.text("description"))
    obs = pd.DataFrame(facts, index=matrix.obs.index, dtype=object).fillna("")
    value_type = " ".join(part.text("value_type") for part in parts if part.kind == "dataset").strip()
    return replace(
        matrix,
        obs=obs,
        scale="linear" if value_type == "count" else _base([value_type]),  # GEO's word for an intensity
        two_channels="ratio" in value_type,
        groups=obs.columns[0] if obs.shape[1] == 1 else None,
    )


def _series(name: str, parts: list[Entity], platform: str | None) -> Matrix:
    samples = [part for part in parts if part.kind == "sample"]
    listed = [sample for part in parts if part.kind == "series" for sample in part.attributes["sample_id"]]
    if absent := sorted(set(listed) - {sample.accession for sample in samples}):
        raise InputError(f"{name} is truncated: it lacks the samples {listing(absent)}. Download it again.")
    if samples and not parts[-1].table and parts[-1].text("data_row_count") != "0":
        raise InputError(f"{name} is truncated: it ends in the description of a sample. Download it again.")
    if not samples:
        raise InputError(f"{name} has no samples. If it describes a platform, give it to annotate instead.")
    platforms = sorted({sample.text("platform_id") for sample in samples})
    if platform is None and len(platforms) > 1:
        raise InputError(f"{name} has samples of {listing(platforms)}. Choose one with platform=.")
    if platform is not None and platform not in platforms:
        raise unknown("platform", platform, platforms)
    platform = platform or platforms[0]
    samples = [sample for sample in samples if sample.text("platform_id") == platform]
    if not any(sample.table for sample in samples):
        raise InputError(f"{name} {_NO_VALUES}")
    sheets.check_distinct([sample.accession for sample in samples], name)

    columns = [_sample_values(name, sample) for sample in samples]
    ids = columns[0][0]
    for own, _ in columns:  # a sample may leave out probes
        ids = ids if own.equals(ids) else pl.concat([ids, own]).unique(maintain_order=True)
    limits.check(len(ids) * len(samples), limits.FIELDS, "fields", name)
    values = np.full((len(samples), len(ids)), np.nan)
    for row, (own, numbers) in zip(values, columns, strict=True):
        row[own.replace_strict(ids, np.arange(len(ids))) if not own.equals(ids) else slice(None)] = numbers
    about = [("id", ids)]
    for part in parts:
        if part.kind == "platform" and part.accession == platform and part.table:
            probes = _gene_tables.from_platform(part.table)
            if column := name_column(probes.columns):
                about.append((column, _gene_tables.look_up(ids, probes[:, 0], probes[column]).fill_null("")))
    obs = pd.DataFrame(index=[sample.accession for sample in samples])
    matrix = Matrix(values, obs, _gene_ids.describe_genes(about, len(ids), name))
    return _described(matrix, [sample.attributes for sample in samples])


def _sample_values(name: str, sample: Entity) -> tuple[pl.Series, np.ndarray]:
    table = sample.table
    if table is None or not table.positions("ID_REF") or not table.positions("VALUE"):
        raise InputError(
            f"{sample.accession} in {name} has no table with ID_REF and VALUE, so the file may be truncated. "
            "Download it again, or read the series matrix."
        )
    id_place, value_place = table.positions("ID_REF")[0], table.positions("VALUE")[0]
    fields = body.read(table, [id_place, value_place], numeric=[value_place], short_rows=True)
    ids = body.text(fields[str(id_place)])
    if ids.n_unique() < len(ids):
        twice = ids.filter(ids.is_duplicated())[0]
        raise InputError(f"{sample.accession} in {name} has {twice!r} twice. Read the series matrix instead.")
    return ids, numerals.read(table, fields, [value_place])[0]


def _from_table(table: TextTable, positions: list[int]) -> Matrix:
    if not positions:
        raise InputError(f"The table in {table.name} has no column for a sample. Download it again.")
    about = [place for place, column in enumerate(table.header) if place not in positions and column]
    return from_columns(table, body.read(table, [*about, *positions]), about, positions)


def _described(matrix: Matrix, samples: list[Attributes]) -> Matrix:
    """With each sample's title, source and characteristics, the last under their own tags."""
    two_channels = all(sample["channel_count"] == ["2"] for sample in samples)
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    for accession, sample in zip(matrix.obs.index, samples, strict=True):
        for label, fields in sample.items():
            if not _FACT.fullmatch(label) or (label.startswith("label") and not two_channels):
                continue
            label = label.removesuffix("_ch1")
            for field in fields:
                column, value = label, field
                if label.startswith("characteristics") and (tag := re.fullmatch(r"([^:]+?) *: *(.*)", field)):
                    column, value = tag[1] + label.removeprefix("characteristics"), tag[2]
                if value:
                    _add(facts[column], accession, value)
    scales = {_base(sample["#VALUE"]) or _base(sample["data_processing"]) for sample in samples}
    return replace(
        matrix,
        obs=pd.DataFrame(facts, index=matrix.obs.index, dtype=object).fillna(""),
        scale=scales.pop() if len(scales) == 1 else None,
        two_channels=two_channels,
    )


def _add(column: dict[str, str], sample: str, value: str) -> None:
    column[sample] = f"{column[sample]}; {value}" if sample in column else value


def _base(descriptions: list[str]) -> str | None:
    """The log scale that the text names, if it names just one."""
    named = [scale for scale, words in _BASES.items() if re.search(words, " ".join(descriptions), re.I)]
    return named[0] if len(named) == 1 else None
