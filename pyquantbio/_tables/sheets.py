"""Small tables as people save them, with every field as text."""

import unicodedata
from collections import Counter
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import body, headers, text_files
from pyquantbio._tables.excel import field_text
from pyquantbio.errors import InputError

Source: TypeAlias = PathLike | pd.DataFrame


def read_table(source: Source) -> pd.DataFrame:
    """A delimited file, a workbook or a data frame, as text without outer spaces and "" where empty.

    Row names (R's, or a data frame's own index) are the first column, named "" if they have no name.
    """
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    path = text_files.find(source)
    data = text_files.check_text(text_files.content(path, limits.SHEET_BYTES), path.name)
    return to_frame(headers.by_shape(path.name, data))


def to_frame(table: headers.TextTable) -> pd.DataFrame:
    """All of a table that has been located."""
    fields = body.read(table, range(len(table.header)), short_rows=True).drop(body.LINE)
    return _assemble(table.header, [body.text(column).to_list() for column in fields], table.name)


def resolve(source: Source, *folders: Path) -> Source:
    """A data frame as it is, and a file's name as its path."""
    return source if isinstance(source, pd.DataFrame) else text_files.find(source, *folders)


def describe(source: Source | None) -> str | None:
    """What messages and the step record call a table."""
    if source is None:
        return None
    return "the data frame" if isinstance(source, pd.DataFrame) else Path(source).name


def check_distinct(names: list[str], where: str) -> None:
    """Refuse a header that has a name twice."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns of {where} are named {name!r}. Give each its own name.")


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    header = [field_text(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        name = "" if frame.index.name is None or frame.index.name in frame else str(frame.index.name)
        header, columns = [name, *header], [frame.index.to_flat_index().to_series(), *columns]
    texts = [
        ["" if missing else field_text(field) for field, missing in zip(column, column.isna(), strict=True)]
        for column in columns
    ]
    table = _assemble(header, texts, "the data frame")
    table = table[(table.loc[:, table.columns != ""] != "").any(axis=1)].reset_index(drop=True)
    if table.empty:
        raise InputError("The data frame is empty. Give it a row for each sample.")
    return table


def _assemble(header: list[str], columns: list[list[str]], where: str) -> pd.DataFrame:
    kept = [(name, fields) for name, fields in zip(header, columns, strict=True) if name or any(fields)]
    names = [name or (f"column {place + 1}" if place else "") for place, (name, _) in enumerate(kept)]
    check_distinct(names, where)
    # macOS writes an accent as a separate character.
    composed = ([unicodedata.normalize("NFC", field) for field in fields] for _, fields in kept)
    return pd.DataFrame(dict(zip(names, composed, strict=True)), dtype=object)
