"""The files that counting programs write for one sample. Each format is the names of its columns."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from pyquantbio._runtime import limits
from pyquantbio._tables import body, headers, numerals, text_files
from pyquantbio._tables.headers import NUMBER_LIKE, TextTable, fold
from pyquantbio.errors import InputError, listing
from pyquantbio.io import _gene_ids
from pyquantbio.stats.arrays import Floats, Mask

STRANDS = ("unstranded", "forward", "reverse")
_LAST_COLUMN = ""
_HTSEQ_END = re.compile(rb"alignment_not_unique\W")


@dataclass(frozen=True)
class CountFormat:
    """`numbers` maps a role (counts, length, tpm, or a strand) to its column; `about` describes the genes."""

    id: str
    numbers: dict[str, str]
    about: tuple[str, ...] = ()
    transcripts: bool = False


def _estimates(counts: str, length: str, tpm: str) -> dict[str, str]:
    return {"counts": counts, "length": length, "tpm": tpm}


_RSEM = _estimates("expected_count", "effective_length", "TPM")
# The first that fits the header is taken. STAR and HTSeq write none, and get theirs in `_with_header`.
FORMATS = {
    "STAR": CountFormat("gene", dict(zip(STRANDS, STRANDS, strict=True))),
    "GDC's STAR": CountFormat(
        "gene_id",
        dict(zip(STRANDS, ("unstranded", "stranded_first", "stranded_second"), strict=True)),
        ("gene_name", "gene_type"),
    ),
    "HTSeq": CountFormat("feature", {"counts": "htseq_count"}),
    "featureCounts": CountFormat("Geneid", {"counts": _LAST_COLUMN}, ("Length",)),
    "salmon": CountFormat("Name", _estimates("NumReads", "EffectiveLength", "TPM"), transcripts=True),
    "kallisto": CountFormat("target_id", _estimates("est_counts", "eff_length", "tpm"), transcripts=True),
    "RSEM isoforms": CountFormat("transcript_id", _RSEM, ("gene_id",), transcripts=True),
    "RSEM genes": CountFormat("gene_id", _RSEM),
}
_GENE_AND_COUNT = CountFormat("", {"counts": _LAST_COLUMN})


@dataclass(frozen=True)
class CountFile:
    """One sample's genes or transcripts, without the counters."""

    name: str
    program: str
    format: CountFormat
    ids: pl.Series
    numbers: dict[str, Floats]
    about: list[tuple[str, pl.Series]]


def is_count_file(path: Path) -> bool:
    """Whether the file has one of the formats."""
    try:
        return (
            _recognise(headers.by_shape(path.name, text_files.content(path, limits.SHEET_BYTES))) is not None
        )
    except InputError:
        return False


def read(path: Path, name: str, *, annotate: bool) -> CountFile:
    """The file that the sheet calls `name`; what describes the genes only if `annotate`."""
    data = text_files.check_text(text_files.content(path, limits.SHEET_BYTES), name)
    located = headers.without_totals(headers.by_shape(name, data))
    if not (found := _recognise(located)):
        raise InputError(
            f"{name} starts with {listing(map(repr, located.header), 5)}, which is not the output of STAR, "
            "HTSeq, featureCounts, salmon, kallisto or RSEM, nor a gene and a count. If it is not truncated "
            'and has several samples, read it as a table, with scale="counts".'
        )
    table, program, format = found
    if not data.endswith((b"\n", b"\r")) and program != "HTSeq":
        raise InputError(
            f"{name} has no line end after its last number, so it may be truncated. Copy it again, or end "
            "the line."
        )
    if "tpm" not in format.numbers:
        table = replace(table, decimal=".")  # in a count, a comma can only mark thousands
    last = _width(table) - 1
    places = {role: table.positions(column)[0] if column else last for role, column in format.numbers.items()}
    id_place = table.positions(format.id)[0] if format.id else 0
    about = {column: table.positions(column)[0] for column in format.about if annotate}
    fields = body.read(
        table,
        [id_place, *places.values(), *about.values()],
        numeric=set(places.values()),
        short_rows=program == "GDC's STAR",  # whose counters lack the last columns
    )
    fields = _gene_ids.without_counters(fields, [id_place])
    numbers = dict(zip(places, numerals.read(table, fields, list(places.values())), strict=True))
    for role, values in numbers.items():
        if not (valid := _are_valid(values, program)).all():
            row = int(valid.argmin())
            raise InputError(
                f"Line {fields[body.LINE][row]:,} of {name} has {values[row]:g} in column "
                f"{places[role] + 1}, where a count belongs. Use the file as its program wrote it."
            )
    described = [(column, body.text(fields[str(place)])) for column, place in about.items()]
    return CountFile(name, program, format, body.text(fields[str(id_place)]), numbers, described)


def _are_valid(values: Floats, program: str) -> Mask:
    fractions = values != np.rint(values)
    if "tpm" in FORMATS.get(program, _GENE_AND_COUNT).numbers or not fractions.any():
        return values >= 0
    # HTSeq and featureCounts can share a read among genes, but 2.763 may be a spreadsheet's 2763.
    grouped = values.max() < 1000 and (values == values.round(3)).all() and (values != values.round(2)).any()
    return (values >= 0) & (~fractions | (program in ("HTSeq", "featureCounts") and not grouped))


def _recognise(table: TextTable) -> tuple[TextTable, str, CountFormat] | None:
    table = _with_header(table)
    for program, format in FORMATS.items():
        columns = filter(None, (format.id, *format.numbers.values(), *format.about))
        if all(len(table.positions(column)) == 1 for column in columns):
            one_sample = _LAST_COLUMN not in format.numbers.values() or _has_one_sample(table)
            return (table, program, format) if one_sample else None
    if _width(table) == 2 or fold(table.header[_width(table) - 1]) in ("count", "counts"):
        return table, "gene and count", _GENE_AND_COUNT
    return None


def _with_header(table: TextTable) -> TextTable:
    """The table with names for the columns of the formats that have no header."""
    first = table.header[: _width(table)]
    has_header = not NUMBER_LIKE.fullmatch(first[-1]) or fold(first[0]) in ("", "id", "gene", "geneid")
    if first[0] == "N_unmapped" and len(first) == 4:
        names = ["gene", *STRANDS]
    elif _HTSEQ_END.search(table.data[-1000:]) and len(first) > 1 and _has_one_sample(table):
        names = ["feature", *["attribute"] * (len(first) - 2), "htseq_count"]
    elif len(first) == 2 and not has_header:
        names = ["gene", "count"]
    else:
        return table
    names += table.header[len(names) :]
    return replace(table, header=names) if has_header else headers.without_header(table, names)


def _has_one_sample(table: TextTable) -> bool:
    """Whether only the last column has counts. featureCounts' numbers up to Length are positions."""
    line = table.data[table.start : table.start + limits.MEGABYTE].lstrip().partition(b"\n")[0]
    row = headers.split(line.decode(errors="replace").rstrip(), table.separator)
    after = max(table.positions("Length"), default=0) + 1
    return not any(NUMBER_LIKE.fullmatch(text) and text != "NA" for text in row[after : _width(table) - 1])


def _width(table: TextTable) -> int:
    return max(headers.extent(table.header), 1)
