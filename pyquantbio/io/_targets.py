"""The targets sheet: which files there are, and what was hybridised in each channel."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from pyquantbio._data import layout
from pyquantbio._runtime import limits
from pyquantbio._tables import headers, sheets, text_files
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing
from pyquantbio.io import _geo, _samples, _scanner

DYES = ("Cy3", "Cy5")
_FILE = r"(array|raw|scan|gpr)?(data)?file(name|path)?s?"
_DYE = {"Cy3": "(cy3|green|532)", "Cy5": "(cy5|red|635)"}
_TARGET = "(experiment|target|sample)?"
_SCANNED = re.compile(r"(?i).\.(gpr|spot|txt|dat|tsv|csv)(\.(gz|bz2|xz))?$")


@dataclass(frozen=True)
class Sheet:
    """A row for each slide. `files` has one file a slide, or a Cy3 and a Cy5 file."""

    name: str
    files: list[list[str]]
    labels: dict[str, list[str]]
    facts: pd.DataFrame

    @property
    def arrays(self) -> list[str]:
        """Each slide's name: its file without the extension, and with its folder if that is needed."""
        files = [PurePosixPath(row[0]) for row in self.files]
        plain = [file.with_suffix("") if file.suffix in text_files.COMPRESSED else file for file in files]
        choices = ([file.stem for file in plain], [file.name for file in plain])
        return next((names for names in choices if len(set(names)) == len(names)), list(map(str, files)))


def read_sheet(targets: Path | pd.DataFrame) -> Sheet:
    """Sort a sheet's columns into files, dye labels and other facts."""
    name = str(sheets.describe(targets))
    table = sheets.read_table(targets) if isinstance(targets, pd.DataFrame) else _read_file(targets)
    files = _file_columns(list(table.columns)) or _columns_of_file_names(table)
    if not files or any(_SCANNED.search(column) for column in table):
        raise _not_a_sheet(name, table)
    labels = {
        dye: found
        for dye, word in _DYE.items()
        if (found := _column(list(table.columns), f"{_TARGET}{word}(channel)?{_TARGET}", name))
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
    )


def one_colour_obs(sheet: Sheet, samples: sheets.Source | None) -> pd.DataFrame:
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
        obs = _samples.add_facts(obs, sheets.read_table(samples), str(sheets.describe(samples)), keys)
    return _samples.typed(obs, sheet.name)


def two_colour_obs(sheet: Sheet, samples: sheets.Source | None) -> pd.DataFrame:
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
        table, where = sheets.read_table(samples), str(sheets.describe(samples))
        obs = _samples.add_facts(obs, table, where, [list(obs["target"]), names], optional=reference)
    return _samples.typed(obs, sheet.name, reference=reference)


def _read_file(path: Path) -> pd.DataFrame:
    data = text_files.content(path, limits.SHEET_BYTES)
    if _geo.is_series_matrix(data):
        raise _expression_table(path.name)
    table = headers.by_names(path.name, data, "file", lambda names: _file_columns(names) and _has_dye(names))
    _scanner.check_not_scanned(path.name, data)
    text_files.check_text(data, path.name)
    return sheets.to_frame(table or headers.by_shape(path.name, data))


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
        "has the columns FileName, Cy3 and Cy5, or FileName and Target for one colour."
    )


def _expression_table(name: str) -> InputError:
    return InputError(
        f"{name} looks like an expression table, not a targets file. Give its scale: read_matrix(..., "
        'scale="linear") or "log2", or --scale on the command line.'
    )
