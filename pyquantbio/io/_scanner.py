"""One scanner file or GAL file: its spots and their values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from pyquantbio._runtime import limits
from pyquantbio._tables import body, headers, numerals, text_files
from pyquantbio._tables.headers import TextTable
from pyquantbio._tables.sheets import check_distinct
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.io import _formats
from pyquantbio.stats.arrays import Floats

PLACE = ("block", "row", "column")
_COUNTERS = (*PLACE, "grid_row", "grid_column")
_COORDINATES = ("x", "y")
_OTHER = "other "
_MOST_GAL_BLOCKS = 50_000  # each has a line above the header
_LARGEST_COUNTER = 2**21 - 1  # three of them fit one 64-bit key
_REMARKS = re.compile(rb'(?:"?REMARK\b[^\n]*\n)*')  # ScanAlyze's, below the header
_CUT_FLAG = re.compile(rb"\t(-[57]?|-?10?)?\Z")  # the start of -50, -75, -100 or 100
_AUTO_SEGMENTED = re.compile(rb"Segmentation Method\W+auto\b")


@dataclass(frozen=True)
class Scan:
    """A file's spots (place, id, name, control), and its layers, with a row for each channel or one for both.

    Text is as the file has it, quotes and all: most slides' IDs need only be compared.
    """

    name: str
    source: str
    columns: dict[str, str]
    spots: pl.DataFrame
    layers: dict[str, np.ndarray]

    @property
    def n_channels(self) -> int:
        return len(self.layers["foreground"])


def read_scan(
    path: Path,
    source: str | None,
    columns: Mapping[str, str] | None,
    others: Mapping[str, str],
    *,
    annotate: bool,
) -> Scan:
    """Read only the needed columns; names, control types and coordinates only if `annotate`.

    `others` has the column of each further layer.
    """
    table, source, format = _locate(path, source, columns)
    wanted = {key: name for key, name in format.optional.items() if table.positions(name)} | {
        **format.columns
    }
    if not annotate and "id" in wanted:
        wanted = {key: name for key, name in wanted.items() if key not in ("name", "control")}
    if not annotate:
        wanted = {key: name for key, name in wanted.items() if key not in _COORDINATES}
    if absent := [name for name in others.values() if not table.positions(name)]:
        raise unknown(f"{table.name} column", absent[0], table.header)
    spots, numbers = _read_columns(table, wanted | {_OTHER + layer: name for layer, name in others.items()})
    channels = ["E"] if "E" in numbers else ["G", "R"]
    layers = {"foreground": np.array([numbers[key] for key in channels])}
    if f"{channels[0]}b" in numbers:
        layers["background"] = np.array([numbers[f"{key}b"] for key in channels])
    layers |= {layer: numbers[_OTHER + layer] for layer in others}
    flag = np.nan_to_num(numbers.get("flag", np.zeros(spots.height)))
    if format.flags is not None:
        flag = format.as_genepix(flag)
    elif table.header[-1] == wanted.get("flag") and _CUT_FLAG.search(table.data[-5:]):
        raise InputError(f"{table.name} is truncated inside its last flag. Copy or export it again.")
    used = {key: name for key, name in wanted.items() if key in _formats.INTENSITIES}
    return Scan(path.name, source, used, spots, layers | {"flag": flag.clip(-128, 127).astype(np.int8)})


def read_gal(path: Path) -> pl.DataFrame:
    """The spots of a GenePix Array List."""
    table = headers.by_names(
        path.name,
        text_files.content(path, limits.SHEET_BYTES),
        "block",
        lambda names: {*PLACE, "id"} <= {name.lower() for name in names},
        _MOST_GAL_BLOCKS,
    )
    if table is None:
        raise InputError(
            f"{path.name} has no header with Block, Row, Column and ID, so it is not a GAL file. Check gal=."
        )
    wanted = {key: key for key in (*PLACE, "id", "name")} | {"control": "ControlType"}
    wanted = {key: name for key, name in wanted.items() if table.positions(name)}
    return _read_columns(table, wanted, short_rows=table.data.endswith(b"\n"))[0]


def is_scanned(name: str, data: bytes) -> bool:
    """Whether these bytes, or the first of them, are a scanner file's."""
    return bool(
        headers.by_names(name, data, _formats.clue(None), lambda names: _formats.recognise(names, None, None))
    )


def check_not_scanned(name: str, data: bytes) -> None:
    """Refuse a scanner file that was given in place of another table."""
    if is_scanned(name, data):
        raise InputError(
            f"{name} is a scanner file. List it in a targets file, with the columns FileName, Cy3 and Cy5, "
            "and read that, without a scale."
        )


def _locate(
    path: Path, source: str | None, columns: Mapping[str, str] | None
) -> tuple[TextTable, str, _formats.Format]:
    data = text_files.content(path, limits.SCANNER_BYTES)
    table = headers.by_names(
        path.name, data, _formats.clue(columns), lambda names: _formats.recognise(names, source, columns)
    )
    found = table and _formats.recognise(table.header, source, columns)
    if not table or not found:
        raise _unrecognised(path.name, data, source, columns)
    source, format = found
    remarks = _REMARKS.match(data, table.start)
    table = replace(table, start=remarks.end() if remarks else table.start)
    if format.footer and b"Begin Raw Data" in data[: table.start]:
        if (footer := data.rfind(format.footer, table.start)) < 0:
            raise InputError(f"{path.name} is truncated: it lacks 'End Raw Data'. Copy or export it again.")
        table = replace(table, end=data.rfind(b"\n", 0, footer) + 1)
    automatic = source == "imagene" and _AUTO_SEGMENTED.search(data, 0, table.start)
    if automatic and "E" not in (columns or {}) and table.positions("Background Mean"):  # as limma does
        format = replace(format, columns={**format.columns, "Eb": "Background Mean"})
    return headers.without_totals(table), source, format


def _unrecognised(
    name: str, data: bytes, source: str | None, columns: Mapping[str, str] | None
) -> InputError:
    if columns:
        header = {field.lower() for field in headers.by_shape(name, data).header}
        absent = [column for column in columns.values() if column.lower() not in header]
        if absent:
            return InputError(f"{name} has no column {listing(map(repr, absent))}. Check columns=.")
    kind = f"{source} file" if source else "GenePix, Spot, Agilent, ImaGene or ScanAlyze file"
    return InputError(
        f"{name} does not have the header of a {kind}. If it is not truncated, name its intensities with "
        'columns={"R": ..., "G": ..., "Rb": ..., "Gb": ...}, or "E" and "Eb" for one colour.'
    )


def _read_columns(
    table: TextTable, wanted: Mapping[str, str], *, short_rows: bool = False
) -> tuple[pl.DataFrame, dict[str, Floats]]:
    """The spots' description, and the measured columns."""
    for name in wanted.values():
        check_distinct([name] * len(table.positions(name)), table.name)
    places = {key: table.positions(name)[0] for key, name in wanted.items()}
    measured = (*_formats.INTENSITIES, *_COUNTERS, *_COORDINATES, "flag")
    numeric = [key for key in places if key in measured or key.startswith(_OTHER)]
    as_numbers = {places[key] for key in numeric} - {places[key] for key in places if key not in numeric}
    fields = body.read(table, places.values(), numeric=as_numbers, short_rows=short_rows)
    numbers = dict(zip(numeric, numerals.read(table, fields, [places[key] for key in numeric]), strict=True))
    spots = {key: fields[str(place)] for key, place in places.items() if key not in numeric}
    spots |= {key: pl.Series(numbers.pop(key)) for key in _COORDINATES if key in numbers}
    for key in filter(numbers.__contains__, _COUNTERS):
        values = numbers.pop(key)
        valid = (values >= 0) & (values <= _LARGEST_COUNTER) & (values == np.rint(values))
        if not valid.all():
            raise InputError(
                f"Line {fields[body.LINE][int(valid.argmin())]:,} of {table.name} has no valid position in "
                f"column {table.header[places[key]]!r}. Correct or remove the line."
            )
        spots[key] = pl.Series(values.astype(np.int64) + int(values.min() == 0))
    return _with_blocks(pl.DataFrame({body.LINE: fields[body.LINE], **spots})), numbers


def _with_blocks(spots: pl.DataFrame) -> pl.DataFrame:
    """Number the blocks row by row, where the format has a grid of them or just one."""
    if "block" in spots or "row" not in spots or "column" not in spots:
        return spots
    if "grid_row" not in spots or "grid_column" not in spots:
        return spots.with_columns(block=pl.lit(1, pl.Int64))
    row, column = pl.col("grid_row") - 1, pl.col("grid_column")
    if "field" in spots:
        row += (pl.col("field").rank("dense") - 1) * pl.col("grid_row").max()
    return spots.with_columns(block=row * column.max() + column)
