"""A workbook's table as tab-separated text, so that it takes the same road as any other table."""

import csv
import io
import re
import zipfile
import zlib

from pyquantbio._runtime import limits
from pyquantbio.errors import InputError, listing, warn

_ZIP = b"PK\x03\x04"
MAGIC = (_ZIP, b"\xd0\xcf\x11\xe0")
_LAST_FIELD = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')


def as_text(data: bytes, name: str, limit: int) -> bytes:
    """The first visible sheet that holds a table, rather than a column of notes."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(_ZIP):
            _check_size(data, name, limit)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        merges = b"opendocument" not in data[:100]  # calamine has none for ODS
        sheets = [book.get_sheet_by_name(title, load_merged_cells=merges) for title in visible]
        sheets = [sheet for sheet in sheets if sheet.height]
    except InputError:
        raise
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{name} is not a readable Excel workbook. Unzip it if it is an archive, or save it again "
            "without a password."
        ) from error
    if not sheets:
        raise InputError(f"{name} is empty. Copy or export it again.")
    sheet = next((sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1), sheets[0])
    if others := [repr(other.name) for other in sheets if other is not sheet]:
        warn(f"Read the sheet {sheet.name!r} of {name}, and not {listing(others)}.")
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:  # a label that is merged over rows holds for each
            row[column : column + 1] = rows[top][column : column + 1]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(field_text, row) for row in rows)
    return text.getvalue().encode()


def field_text(field: object) -> str:
    """A field as it would be typed: Excel and pandas hold the label 1 as 1.0, and a date as midnight."""
    if isinstance(field, str):
        return field.strip()
    return str(field).removesuffix(".0").removesuffix(" 00:00:00")


def _check_size(data: bytes, name: str, limit: int) -> None:
    """Calamine holds a sheet's whole rectangle, so one stray field far away would exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check(size, limit, "bytes", name)
        limits.check_expansion(size, len(data), name)
        for member in archive.infolist():
            with archive.open(member) as part:
                last = _LAST_FIELD.search(part.read(4096))
            if last:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(last[1][::-1]))
                where = f"{name}, which reaches cell {(last[1] + last[2]).decode()},"
                limits.check(width * int(last[2]), limits.WORKBOOK_FIELDS, "fields", where)
