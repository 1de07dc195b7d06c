"""GEO's SOFT syntax: ``^`` starts an entity, ``!`` an attribute, and ``#`` describes a table's column."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from pyquantbio._tables import headers
from pyquantbio._tables.headers import Notation, TextTable
from pyquantbio.errors import InputError

_START = re.compile(rb"(?i)\s*\^(database|dataset|series|sample|platform|annotation)\b")
_ENTITY = re.compile(rb"\^([A-Za-z]+) *(?:= *([^\r\n]*))?")
_ATTRIBUTE = re.compile(rb"(?mi)^(?:![a-z]+_|(?=#VALUE ))([^=\n]+?) *= *([^\r\n]*)")


@dataclass(frozen=True)
class Entity:
    """A DataSet, subset, series, sample or platform. Attributes lack their prefix, such as ``!Sample_``."""

    kind: str
    accession: str
    attributes: dict[str, list[str]]
    table: TextTable | None

    def text(self, label: str) -> str:
        """An attribute's lines as one."""
        return " ".join(self.attributes.get(label, ()))


def is_soft(data: bytes) -> bool:
    """Whether the file starts with an entity."""
    return _START.match(data) is not None


def entities(name: str, data: bytes) -> list[Entity]:
    """Each entity in turn, with its table located but not yet read."""
    found, start = [], data.index(b"^")
    n_lines = counted_to = 0
    while start < len(data):
        end = data.find(b"\n^", start) + 1 or len(data)
        if head := _ENTITY.match(data, start):
            kind = head[1].lower().replace(b"annotation", b"platform")
            table = table_between(name, data, kind, start, end, Notation("\t", "."))
            if table:
                n_lines, counted_to = n_lines + data.count(b"\n", counted_to, table.start), table.start
                table = replace(table, lines_above=n_lines)
            attributes = defaultdict(list)
            for label, value in _ATTRIBUTE.findall(data, start, table.start if table else end):
                attributes[text_of(label)].append(text_of(value).strip())
            found.append(Entity(kind.decode(), text_of(head[2] or b"").strip(), attributes, table))
        start = end
    return found


def table_between(
    name: str, data: bytes, kind: bytes, start: int, end: int, notation: Notation
) -> TextTable | None:
    """The table between the marks of its `kind`, if one begins there."""
    mark = re.compile(rb"(?i)!%s_table_(begin|end)" % kind)
    if not (begin := mark.search(data, start, end)):
        return None
    if not (close := mark.search(data, begin.end(), end)):
        raise InputError(f"{name} is truncated: it lacks !{kind.decode()}_table_end. Download it again.")
    first, last = data.find(b"\n", begin.end()) + 1, data.rfind(b"\n", 0, close.start()) + 1
    return headers.by_shape(name, data, first, last, notation=notation)


def text_of(data: bytes) -> str:
    """Submitters' text, in which a byte that is not UTF-8 shows as its code, so that no labels merge."""
    return data.decode(errors="backslashreplace")
