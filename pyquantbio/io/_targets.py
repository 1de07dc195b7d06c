"""A sheet that lists files, and for slides what was hybridised in each channel."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._data import layout
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._runtime.progress import track
from pyquantbio._tables import headers, sheets, text_files
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.io import _geo, _samples, _scanner
from pyquantbio.io._sample_names import without_path
from pyquantbio.io._sample_sheet import SampleSheet

DYES = ("Cy3", "Cy5")
_FILE = r"(array|raw|scan|gpr)?(data)?file(name|path)?s?"
_DYE = {"Cy3": "(cy3|green|532)", "Cy5": "(cy5|red|635)"}
_TARGET = "(experiment|target|sample)?"
_SCANNED = re.compile(r"(?i).\.(gpr|spot|txt|dat|tsv|csv)(\.(gz|bz2|xz))?$")
_SAMPLE = r"sample(name|id)?|label"
_COMMENT_LINE = re.compile(rb'(?m)^[ \t]*"?#[^\r\n]*')
# R would also cut "mouse #1", "Slide #" and "#N/A", and so merge or lose what they say.
_LAST_WORDS = re.compile(
    rb'(?m)^((?:[^"\n]|"[^"\n]*")*?)[ \t,;]#(?![\d,;]|[A-Z/0]+[!?]|N/A)([^\t\r\n]+)(?=\t*\r?$)'
)
# Polars has its own threads, and each file that is being read is held in memory.
_MOST_FILES_AT_ONCE = 4


@dataclass(frozen=True)
class Sheet:
    """A row for each slide or sample. `files` has one file a row, or a Cy3 and a Cy5 file, in `folder`."""

    name: str
    files: list[list[str]]
    labels: dict[str, list[str]]
    facts: pd.DataFrame
    beside: Path
    folder: Path

    def find_files(self) -> list[Path]:
        """Every file, row after row."""
        files: dict[Path, Path] = {}
        for name in (name for row in self.files for name in row):
            file = text_files.find_in(name, self.folder)
            if files.setdefault(file.resolve(), file) is not file:
                raise InputError(f"{file.name} is listed twice in {self.name}. Give each file one row.")
        return list(files.values())

    @property
    def arrays(self) -> list[str]:
        """Each slide's name: its file without the extension, and with its folder if that is needed."""
        files = [PurePosixPath(row[0]) for row in self.files]
        plain = [file.with_suffix("") if file.suffix in text_files.COMPRESSED else file for file in files]
        choices = ([file.stem for file in plain], [file.name for file in plain])
        return next((names for names in choices if len(set(names)) == len(names)), list(map(str, files)))


def read_sheet(source: sheets.Source, path: PathLike | None, *, dyes: bool = True) -> Sheet:
    """Sort a sheet's columns into files, dye labels and facts. The files are beside it, or in `path`."""
    targets = source if isinstance(source, pd.DataFrame) else text_files.find(source)
    beside = Path() if isinstance(targets, pd.DataFrame) else targets.parent
    name = str(sheets.describe(targets))
    table = sheets.read_table(targets) if isinstance(targets, pd.DataFrame) else _read_file(targets)
    files = _file_columns(list(table.columns)) or _columns_of_file_names(table)
    if not files or any(_SCANNED.search(column) for column in table):
        raise _not_a_sheet(name, table)
    labels = {
        dye: found
        for dye, word in _DYE.items()
        if dyes and (found := _column(list(table.columns), f"{_TARGET}{word}(channel)?{_TARGET}", name))
    }
    labels = {dye: column for dye, column in labels.items() if table[column].ne("").any()}
    for column in (*files, *labels.values()):
        if (empty := np.flatnonzero(table[column] == "")).size:
            raise InputError(f"Row {empty[0] + 1} of {name} has no {column}. Fill it in, or remove the row.")
    return Sheet(
        name,
        [[file.replace("\\", "/") for file in row] for row in table[files].to_numpy()],
        {dye: list(table[column]) for dye, column in labels.items()},
        table.drop(columns=["", *files, *labels.values()], errors="ignore"),
        beside,
        beside if path is None else Path(path).expanduser(),
    )


def for_each_file(read: Callable[[int], None], n_files: int, description: str) -> None:
    """Call `read` with each file's index, a few at a time."""
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_FILES_AT_ONCE)) as pool:
        try:
            list(track(pool.map(read, range(n_files)), description, n_files))
        finally:
            pool.shutdown(cancel_futures=True)


def counted_obs(sheet: Sheet) -> pd.DataFrame:
    """A row for each count file, named by the sheet if it gives each a name, or else after the file."""
    if len(sheet.files[0]) > 1:
        raise InputError(f"{sheet.name} lists a file for each dye. Count files go under FileName.")
    for column in sheet.facts:
        names = sheet.facts[column]
        if re.fullmatch(_SAMPLE, fold(column)) and names.is_unique and names.ne("").all():
            return sheet.facts.set_axis(list(names))
    files = [row[0] for row in sheet.files]
    short = [without_path(file) for file in files]
    return sheet.facts.set_axis(short if len(set(short)) == len(short) else files)


def one_colour_obs(sheet: Sheet, samples: SampleSheet | None) -> pd.DataFrame:
    """A row for each file."""
    if len(sheet.labels) > 1:
        raise InputError(
            f"There are Cy3 and Cy5 columns in {sheet.name}, but {sheet.files[0][0]} has one channel. List "
            "a file for each dye under FileNameCy3 and FileNameCy5, or use one column named Target."
        )
    arrays, facts = sheet.arrays, sheet.facts.set_axis(sheet.arrays)
    own = layout.find_column(facts, "target")
    targets = list(facts.pop(own)) if own else next(iter(sheet.labels.values()), None)
    slides = list(facts.pop(own)) if (own := layout.find_column(facts, "array")) else arrays
    obs = pd.DataFrame({"array": slides} | ({"target": targets} if targets else {}), arrays, dtype=object)
    obs = _samples.combine(obs, facts)
    if samples is not None:
        keys = [arrays, [row[0] for row in sheet.files], targets or arrays]
        obs, _ = samples.add_to(obs, keys)
    return _samples.typed(obs, sheet.name)


def two_colour_obs(sheet: Sheet, samples: SampleSheet | None) -> pd.DataFrame:
    """Two rows for each slide."""
    n_slides, labels = len(sheet.files), sheet.labels
    if not labels and sheet.facts.columns.empty:  # a bare list of files
        labels = {dye: [dye] * n_slides for dye in DYES}
    if absent := [dye for dye in DYES if dye not in labels]:
        raise InputError(
            f"{sheet.files[0][0]} has two channels, but {sheet.name} has no {' or '.join(absent)} column. "
            'Add columns Cy3 and Cy5 that name the samples, or read one channel with columns={"E": ...}.'
        )
    rows = [(array, dye, labels[dye][row]) for row, array in enumerate(sheet.arrays) for dye in DYES]
    names = [f"{array}_{dye}" for array, dye, _ in rows]
    obs = pd.DataFrame(rows, index=names, columns=["array", "dye", "target"], dtype=object)
    obs["target"] = _samples.respell(obs["target"], sheet.name)
    reference = layout.common_reference(obs, layout.labels(obs, "target"))
    facts = sheet.facts.iloc[np.repeat(np.arange(n_slides), 2)].set_axis(names)
    for column in facts:
        if reference is not None and facts[column].ne("").any():
            facts[column] = facts[column].mask(obs["target"] == reference, reference)
    obs = _samples.combine(obs, facts)
    if samples is not None:
        obs, _ = samples.add_to(obs, [list(obs["target"]), names], optional=reference)
    return _samples.typed(obs, sheet.name, reference=reference)


def _read_file(path: Path) -> pd.DataFrame:
    data = text_files.content(path, limits.SHEET_BYTES)
    if _geo.is_geo(data):
        raise _expression_table(path.name)
    _scanner.check_not_scanned(path.name, data)
    text_files.check_text(data, path.name)
    table = _locate(path.name, data)
    plain = _without_comments(data, 0, path.name)
    if plain != data and plain.strip() and _file_columns((found := _locate(path.name, plain)).header):
        table = found
    elif plain != data:  # the header itself may start with #
        table = _locate(path.name, _without_comments(data, table.start, path.name))
    return sheets.to_frame(table)


def _locate(name: str, data: bytes) -> headers.TextTable:
    table = headers.by_names(name, data, "file", lambda names: _file_columns(names) and _has_dye(names))
    return table or headers.by_shape(name, data)


def _without_comments(data: bytes, start: int, name: str) -> bytes:
    """As limma's readTargets: from `start` on, without the lines and ends of lines that begin with #."""

    def cut(match: re.Match[bytes]) -> bytes:
        warn(f"In {name}, '#{match[2].decode()}' was taken for a comment. Put quotes round text with a #.")
        return match[1]

    rest = _COMMENT_LINE.sub(b"", data[start:])
    return data[:start] + (_LAST_WORDS.sub(cut, rest) if b"#" in rest else rest)


def _has_dye(header: list[str]) -> bool:
    return any(dye.lower() in fold(name) for name in header for dye in DYES)


def _column(header: list[str], pattern: str, where: str = "the targets") -> str | None:
    found = [name for name in header if re.fullmatch(pattern, fold(name))]
    if len(found) > 1:
        raise InputError(f"In {where}, {found[0]!r} and {found[1]!r} mean the same column. Rename one.")
    return found[0] if found else None


def _file_columns(header: list[str]) -> list[str]:
    pair = [_column(header, f"{_FILE}{word}|{word}{_FILE}") for word in _DYE.values()]
    if pair[0] and pair[1]:
        return [pair[0], pair[1]]
    single = _column(header, "filename") or _column(header, _FILE)
    return [single] if single else []


def _columns_of_file_names(table: pd.DataFrame) -> list[str]:
    """Under another header, such as marray's Names, file names are known by their endings."""
    found = [name for name in table if all(_SCANNED.search(field) for field in table[name] if field)]
    found = [name for name in found if table[name].ne("").any()]
    return found if len(found) == 1 else [name for name in table if fold(name) == "names"][:1]


def _not_a_sheet(name: str, table: pd.DataFrame) -> InputError:
    numeric = table.head(100).map(lambda field: bool(headers.NUMBER_LIKE.fullmatch(field)))
    if numeric.all().sum() >= max(2, table.shape[1] / 2) and not _has_dye(list(table.columns)):
        return _expression_table(name)
    return InputError(
        f"The header of {name} is {listing(map(repr, table.columns))}. A targets table "
        "has the columns FileName, Cy3 and Cy5, or FileName and Target for one colour or for count files."
    )


def _expression_table(name: str) -> InputError:
    return InputError(
        f"{name} looks like an expression table, not a targets file. Read it as a table, with "
        'scale="counts", "linear" or "log2".'
    )
