"""A table's fields as text, read by polars once every line is known to have the header's width."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
import polars as pl

from pyquantbio._runtime import limits
from pyquantbio._tables.headers import TextTable
from pyquantbio.errors import InputError

LINE = "line"
_UNIT_SEPARATOR = "\x1f"
_LAST_BYTES = b"\r\n"
_FIELDS_IN_SAMPLE, _FEWEST_ROWS_IN_SAMPLE = 20_000, 20
_BYTES_IN_CACHE = 1 << 18


def read(
    table: TextTable, positions: Iterable[int], *, numeric: Collection[int] = (), short_rows: bool = False
) -> pl.DataFrame:
    """The columns at `positions`, each named by its position, and the file's line numbers in `LINE`.

    Fields are raw text, though `numeric` columns are numbers if all their fields are plain ones. Empty
    rows are left out. With `short_rows`, a line may leave out its last fields.
    """
    width, names = len(table.header), [str(position) for position in sorted(set(positions))]
    above = table.lines_above or table.data.count(b"\n", 0, table.start)
    data, separator, skipped = table.data, table.separator, above
    # With short rows allowed, a quoted separator could pass for the missing one.
    quoted = short_rows and table.separator != "\t" and data.find(b'"', table.start, table.end) >= 0
    n_rows = None if quoted else _count_regular_lines(table)
    if n_rows is None:
        data, n_rows = _regular_copy(table, above, short_rows)
        separator, skipped = _UNIT_SEPARATOR, 0
    elif table.end < len(data):  # polars would look at what follows
        data, skipped = data[table.start : table.end], 0
    limits.check(n_rows * len(names), limits.FIELDS, "fields", table.name)

    def parse(floats: Collection[int]) -> pl.DataFrame:
        frame = pl.scan_csv(
            data,
            has_header=False,
            schema={str(place): pl.Float64() if place in floats else pl.String() for place in range(width)},
            separator=separator,
            quote_char=None,  # scanners do not escape quotes; `text` removes the outer ones
            skip_lines=skipped,
            n_rows=n_rows,
            encoding="utf8-lossy",
        )
        return frame.select(names).with_row_index(LINE, above + 1).collect()

    fields = None
    if n_rows and numeric:
        with suppress(pl.exceptions.PolarsError):
            fields = parse(numeric)
    if n_rows and fields is None:
        try:
            fields = parse(())
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{table.name} could not be read ({cause}). Export it again.") from error
    if fields is None or (fields := _without_empty_rows(fields, names)).is_empty():
        raise InputError(f"{table.name} has a header but no rows: it may be truncated. Export it again.")
    return fields


def text(fields: pl.Series) -> pl.Series:
    """Fields without their quotes and outer spaces, and "" where empty."""
    fields = fields.fill_null("").str.strip_chars()
    quoted = fields.str.starts_with('"')
    if not quoted.any():
        return fields
    inner = fields.str.strip_prefix('"').str.strip_suffix('"').str.strip_chars()
    if inner.str.contains('"', literal=True).any():
        inner = inner.str.replace_all('""', '"', literal=True)
    return inner.zip_with(quoted & fields.str.ends_with('"'), fields)


def sample(fields: pl.DataFrame) -> pl.Series:
    """The text of evenly spaced rows, column after column: enough to judge what the columns hold."""
    n_rows = max(_FEWEST_ROWS_IN_SAMPLE, _FIELDS_IN_SAMPLE // fields.width)
    rows = np.arange(0, fields.height, max(1, fields.height // n_rows))
    stacked = pl.concat(fields.get_columns(), rechunk=False)
    return text(stacked.gather((np.arange(fields.width)[:, None] * fields.height + rows).ravel()))


def _without_empty_rows(fields: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    if any(fields[name].dtype == pl.Float64 and not fields[name].null_count() for name in names[:3]):
        return fields
    candidates = _is_blank(fields[names[0]])
    if not candidates.any():
        return fields
    rows = fields.filter(candidates)
    blank = _is_blank(pl.concat([rows[name].cast(pl.String) for name in names]))
    empty = rows[np.flatnonzero(blank.to_numpy().reshape(len(names), -1).all(axis=0))]
    return fields.join(empty.select(LINE), on=LINE, how="anti", maintain_order="left")


def _is_blank(fields: pl.Series) -> pl.Series:
    return fields.cast(pl.String).fill_null("").str.strip_chars(' \t\r"') == ""


def _count_regular_lines(table: TextTable) -> int | None:
    """The number of lines, or None unless each has the header's number of separators.

    Polars fills a short line with nulls, and overlooks a long one when it reads only some columns.
    """
    data, start, end = table.data, table.start, table.end
    if table.separator == " " or len(table.header) == 1:
        return None
    tail = data[max(start, end - _BYTES_IN_CACHE) : end]
    end -= len(tail) - len(tail.rstrip(_LAST_BYTES))
    n_lines, expected = 0, len(table.header) - 1
    while start < end:
        stop = data.find(b"\n", start + _BYTES_IN_CACHE, end) + 1 or end
        chunk = np.frombuffer(data, np.uint8, stop - start, start)
        starts = np.concatenate([[0], np.flatnonzero(chunk[:-1] == ord("\n")) + 1])
        marks = chunk == ord(table.separator)
        # Sums in single bytes are several times faster; the total covers their overflow.
        counts = np.add.reduceat(marks.view(np.uint8), starts, dtype=np.uint8)
        if (counts != expected % 256).any() or np.count_nonzero(marks) != expected * len(starts):
            return None
        n_lines, start = n_lines + len(starts), stop
    return n_lines


def _regular_copy(table: TextTable, above: int, short_rows: bool) -> tuple[bytes, int]:
    """The rows rewritten to the header's width, and their number."""
    width = len(table.header)
    needed = max((place + 1 for place, name in enumerate(table.header) if name), default=1)
    body = table.data[table.start : table.end].rstrip(_LAST_BYTES)
    limits.check(body.count(b"\n") * width, limits.FIELDS, "fields", table.name)
    body = re.sub(rb'" +(?=[\t;,|\r\n]|\Z)', b'"', body)
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", errors="replace", newline="\n")
    reader = csv.reader(lines, delimiter=table.separator, skipinitialspace=True, strict=True)
    rows: list[bytes] = []
    try:
        for row in reader:
            cut = len(row) < needed and not short_rows and "".join(row).strip()
            if cut or "".join(row[width:]).strip():
                raise _wrong_width(table, above + reader.line_num, len(row), needed)
            line = _UNIT_SEPARATOR.join(row[:width] + [""] * (width - len(row)))
            if line.count(_UNIT_SEPARATOR) != width - 1:
                raise csv.Error("a control character")
            rows.append(line.replace("\r", "").replace("\n", " ").encode())
            rows += [_UNIT_SEPARATOR.encode() * (width - 1)] * (reader.line_num - len(rows))
    except csv.Error as error:
        raise InputError(
            f"Line {above + len(rows) + 1:,} of {table.name} has an unclosed quote or a stray character "
            f"({error}): the file may be truncated. Correct the line, or export the file again."
        ) from error
    return b"\n".join(rows) + b"\n", len(rows)


def _wrong_width(table: TextTable, line: int, found: int, expected: int) -> InputError:
    fix = (
        "The file is truncated or the line is incomplete: copy it again, or correct the line."
        if found < expected
        else f"Put quotes round any field that holds {table.separator!r}, or name every column."
    )
    return InputError(
        f"Line {line:,} of {table.name} has {found} fields, but the header has {expected}. {fix}"
    )
