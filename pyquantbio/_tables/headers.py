"""Where a table starts in its file, and what separates its fields."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from pyquantbio._runtime import limits
from pyquantbio.errors import InputError

_SEPARATORS = "\t;,|"
_MOST_LINES_ABOVE = 300
_FEWEST_ROWS_TO_JUDGE, _ROWS_TO_JUDGE = 12, 60
_LONGEST_LINE = 10 * limits.MEGABYTE
_MOST_EMPTY = 10_000
NUMBER_LIKE = re.compile(r"[-+]?[\d.,]+([eE].\d+)?|NA")
_FIRST_NAME = re.compile(r"(sample|target|file|gene|probe)s?(id|name)?|id|name")
_BYTES_TO_JUDGE = limits.MEGABYTE
_TOTALS = re.compile(rb'(?i)"?((grand )?totals?|sum|mean|average):?"? *[\t;,]')


@dataclass(frozen=True)
class Notation:
    """A table's separator and decimal mark, where the user or the format settles them."""

    separator: str | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class TextTable:
    """A table inside a file: its rows are ``data[start:end]``."""

    name: str
    data: bytes
    separator: str
    header: list[str]
    start: int
    end: int
    decimal: str | None = None
    lines_above: int | None = None  # counted beforehand where a file has many tables

    def positions(self, column: str) -> list[int]:
        """Where the header has `column`, in any letter case."""
        return self._positions.get(column.lower(), [])

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            positions.setdefault(name.lower(), []).append(place)
        return positions


def notation(sep: str | None, decimal: str | None) -> Notation:
    """The options ``sep=`` and ``decimal=``, checked. A tab is hard to type, so it may be named."""
    sep = {"tab": "\t", "\\t": "\t"}.get(sep or "", sep)
    if sep is not None and not (isinstance(sep, str) and re.fullmatch(r"[\t -!#-/:-@^`|~]", sep)):
        raise InputError(f'sep= must be "tab", a space or one punctuation mark, not {sep!r}.')
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal= must be "." or ",", not {decimal!r}.')
    return Notation(sep, decimal)


def fold(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.lower())


def split(line: str, separator: str) -> list[str]:
    """The fields of one line."""
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # not a row of this table: a very long field, or a line end inside it
        return []
    return [unicodedata.normalize("NFC", field.strip()) for field in fields]


def by_names(
    name: str,
    data: bytes,
    clue: str,
    is_header: Callable[[list[str]], object],
    most_above: int = _MOST_LINES_ABOVE,
) -> TextTable | None:
    """The table under the first line that has the pattern `clue` and that `is_header` accepts."""
    has_clue = re.compile(clue).search
    for line, after in islice(_lines(name, data, 0, len(data)), most_above):
        for separator in _SEPARATORS if has_clue(line.lower()) else ():
            if separator in line and is_header(fields := split(line, separator)):
                return _table(name, data, separator, fields, after, len(data))
    return None


def by_shape(
    name: str, data: bytes, start: int = 0, end: int | None = None, *, notation: Notation | None = None
) -> TextTable:
    """The table whose header is the first line about as wide as the rows, below any title."""
    end, notation = len(data) if end is None else end, notation or Notation()
    top = islice(_lines(name, data, start, end), _MOST_EMPTY)
    filled = ((line, after) for line, after in top if line.strip(' \t;,"`') not in ("", "sep="))
    lines: list[tuple[str, int]] = []
    for line, after in islice(filled, _MOST_LINES_ABOVE):
        lines.append((line, after))
        if after - start > _BYTES_TO_JUDGE and len(lines) >= _FEWEST_ROWS_TO_JUDGE:
            break
    if not lines:
        raise InputError(f"{name} has no table in it. Copy or export it again.")
    comments = next((count for count, (line, _) in enumerate(lines) if not line.startswith("#")), 1)
    lines = lines[max(comments - 1, 0) :][:_ROWS_TO_JUDGE]  # the last comment may be the header
    separator = notation.separator or _separator([line for line, _ in lines])
    rows = [split(line, separator) for line, _ in lines]
    widths = [extent(row) for row in rows]
    width = _usual([width for width in widths if width > 1] or [1])
    first = next((place for place in range(len(rows)) if _is_header(rows[place:], width)), 0)
    return replace(_table(name, data, separator, rows[first], lines[first][1], end), decimal=notation.decimal)


def without_header(table: TextTable, names: list[str]) -> TextTable:
    """The table whose supposed header is its first row, with `names` for its columns."""
    return replace(table, header=names, start=table.data.rfind(b"\n", 0, table.start - 1) + 1)


def without_totals(table: TextTable) -> TextTable:
    """The table without a spreadsheet's last row of totals, which is no gene or spot."""
    end = table.end
    while end > max(table.start, table.end - _MOST_EMPTY) and table.data[end - 1] in b"\r\n\t ;,":
        end -= 1
    last = table.data.rfind(b"\n", 0, end) + 1
    return replace(table, end=last) if last > table.start and _TOTALS.match(table.data, last) else table


def _lines(name: str, data: bytes, start: int, end: int) -> Iterator[tuple[str, int]]:
    """Each line that is not empty, and where the next one starts."""
    for line in re.compile(rb"[^\r\n][^\n]*\n?").finditer(data, start, end):
        limits.check(line.end() - line.start(), _LONGEST_LINE, "bytes in a line", name)
        yield line[0].decode(errors="replace").rstrip("\r\n"), line.end()


def _separator(lines: list[str]) -> str:
    def agreement(separator: str) -> int:
        widths = [len(split(line, separator)) for line in lines if separator in line]
        widths = [width for width in widths if width > 1]
        return len(widths) + widths.count(_usual(widths)) if widths else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best) > len(lines) / 2:
        return best
    # Spaces are write.table's default, but also occur inside the fields of a single column.
    return " " if agreement(" ") >= 2 * len(lines) - 1 else "\t"


def _usual(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def extent(row: list[str]) -> int:
    """The number of fields up to the last that is not empty."""
    return next((len(row) - place for place, field in enumerate(reversed(row)) if field), 0)


def _is_header(rows: list[list[str]], width: int) -> bool:
    """Whether the first of `rows` is the header, which may lack a name above the row names."""
    row, below = rows[0], rows[1:3]
    named = sum(map(bool, row))
    if named >= width:
        return True
    if 2 * named < width or extent(row) < width - 1 or row[0].startswith("#"):
        return False
    if len(below) < 2:
        return True
    if len(below[0]) < width or _FIRST_NAME.fullmatch(fold(below[0][0])):
        return False
    numbers = [any(NUMBER_LIKE.fullmatch(field) for field in fields[1:]) for fields in below]
    is_sentence = named == 1 and " " in row[0]
    return numbers[0] or not (numbers[1] or is_sentence)


def _table(name: str, data: bytes, separator: str, header: list[str], start: int, end: int) -> TextTable:
    limits.check(len(header), limits.COLUMNS, "columns", name)
    rows = [split(line, separator) for line, _ in islice(_lines(name, data, start, end), 3)]
    rows = [row for row in rows if any(row)]
    if rows and all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows):
        header = ["", *header]  # R's write.table puts no name above the row names
    return TextTable(name, data, separator, header, start, end)
