"""Scanner formats. Each is the names of its columns, under limma's keys R, G, Rb, Gb, E and Eb."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pyquantbio.errors import InputError, check_choice
from pyquantbio.stats.arrays import Floats

FOREGROUNDS = ("G", "R", "E")
INTENSITIES = (*FOREGROUNDS, "Gb", "Rb", "Eb")
_USER_KEYS = (*INTENSITIES, "id", "name", "block", "row", "column", "flag")
BAD, FAINT = -100, -50


@dataclass(frozen=True)
class Format:
    """`columns` must be in the header; `optional` ones are read where they are."""

    columns: Mapping[str, str]
    optional: Mapping[str, str]
    # The program's flags on GenePix's scale, where any other but 0 is bad. None: already on that scale.
    flags: Mapping[int, int] | None = field(default_factory=dict)
    footer: bytes | None = None

    def as_genepix(self, flag: Floats) -> Floats:
        """The program's own flags, by the table in `flags`."""
        known = {0: 0, **(self.flags or {})}
        return np.select([flag == code for code in known], list(known.values()), BAD)


def _two(green: str, green_background: str, red: str, red_background: str) -> dict[str, str]:
    return {"G": green, "Gb": green_background, "R": red, "Rb": red_background}


_PLACE = {"block": "Block", "row": "Row", "column": "Column"}
_GENEPIX = _PLACE | {
    "id": "ID",
    "name": "Name",
    "flag": "Flags",
    "control": "ControlType",
    "x": "X",
    "y": "Y",
}
_SPOT = {
    "grid_row": "grid.r",
    "grid_column": "grid.c",
    "row": "spot.r",
    "column": "spot.c",
    "flag": "badspot",
}
_AGILENT = {"row": "Row", "column": "Col", "id": "ProbeName", "name": "GeneName"}
_AGILENT |= {"flag": "IsManualFlag", "control": "ControlType", "x": "PositionX", "y": "PositionY"}
_IMAGENE = {"field": "Field", "grid_row": "Meta Row", "grid_column": "Meta Column", "row": "Row"}
_IMAGENE |= {"column": "Column", "id": "Gene ID", "flag": "Flag", "x": "XCoord", "y": "YCoord"}
_SCANALYZE = {"block": "GRID", "row": "ROW", "column": "COL", "flag": "FLAG", "x": "LEFT", "y": "TOP"}

# Without `source=`, the first that fits the header is taken.
FORMATS = {
    "genepix": Format(_two("F532 Median", "B532 Median", "F635 Median", "B635 Median"), _GENEPIX, None),
    "genepix.mean": Format(_two("F532 Mean", "B532 Median", "F635 Mean", "B635 Median"), _GENEPIX, None),
    "spot": Format(_two("Gmean", "morphG", "Rmean", "morphR"), _SPOT),
    "spot.close.open": Format(_two("Gmean", "morphG.close.open", "Rmean", "morphR.close.open"), _SPOT),
    "agilent": Format(_two("gMedianSignal", "gBGMedianSignal", "rMedianSignal", "rBGMedianSignal"), _AGILENT),
    "agilent.mean": Format(
        _two("gMeanSignal", "gBGMedianSignal", "rMeanSignal", "rBGMedianSignal"), _AGILENT
    ),
    "imagene": Format(
        {"E": "Signal Mean", "Eb": "Background Median"},
        _IMAGENE,
        dict.fromkeys((2, 4), FAINT),  # empty and negative spots
        b"End Raw Data",
    ),
    "scanalyze": Format(_two("CH1I", "CH1B", "CH2I", "CH2B"), _SCANALYZE),
}
GENERIC = Format({}, _PLACE | {"id": "ID", "name": "Name"}, None)
_ALIASES = {"genepix.median": "genepix", "agilent.median": "agilent"}
_AUTOMATIC = ("genepix", "spot", "agilent", "imagene", "scanalyze")


def check_options(source: str | None, columns: Mapping[str, str] | None) -> None:
    """Refuse a `source=` or `columns=` that no file could fit."""
    if source is not None:
        check_choice("source", source, [*FORMATS, *_ALIASES, "generic"])
    if columns is None and source != "generic":
        return
    if not isinstance(columns, Mapping) or not all(isinstance(name, str) for name in columns.values()):
        columns = {}
    for key in columns:
        check_choice("columns= key", key, _USER_KEYS)
    given = {key for key in columns if key in INTENSITIES}
    if not columns or given not in ({"E"}, {"E", "Eb"}, {"R", "G"}, {"R", "G", "Rb", "Gb"}, set()):
        raise InputError(
            'columns= must give the column names for "R" and "G" (with "Rb" and "Gb" for backgrounds), '
            'or for "E" (with "Eb") in one-colour data.'
        )


def clue(columns: Mapping[str, str] | None) -> str:
    """A pattern that every header has, in lower case, and that few other lines have."""
    if columns and (named := [columns[key] for key in FOREGROUNDS if key in columns]):
        return re.escape(named[0].lower().split('"')[0])
    return "mean|median|ch1i"


def recognise(
    header: list[str], source: str | None, columns: Mapping[str, str] | None
) -> tuple[str, Format] | None:
    """The source and format that fit a row of names, if any does."""
    present = {name.lower() for name in header}
    candidates = _AUTOMATIC if source is None else {_ALIASES.get(source, source)} - {"generic"}
    fitted = ((name, _for_channels(name, present)) for name in candidates)
    found = next(((name, format) for name, format in fitted if _fits(format, present)), None)
    if not columns:
        return found
    name, format = found or ("generic", GENERIC)
    if found is None and source in FORMATS:
        name, format = source, FORMATS[source]
    own = {} if any(key in columns for key in FOREGROUNDS) else format.columns
    format = replace(format, columns={**own, **columns})
    return (name, format) if _fits(format, present) else None


def _fits(format: Format, present: set[str]) -> bool:
    named = any(key in format.columns for key in FOREGROUNDS)
    return named and all(name.lower() in present for name in format.columns.values())


def _for_channels(source: str, present: set[str]) -> Format:
    """The format for the channels that were scanned: other lasers, or only one."""
    format = FORMATS[source]
    columns = dict(format.columns)
    if source.startswith("genepix"):
        found = sorted({match[1] for name in present if (match := re.fullmatch(r"f(\d{3}) me\w+", name))})
        if len(found) in (1, 2):
            lasers = {"G": found[0], "R": found[-1]}
            columns = {key: re.sub(r"\d+", lasers[key[0]], name) for key, name in columns.items()}
        single = len(found) == 1
    else:
        single = source.startswith("agilent") and not present & {"rmediansignal", "rmeansignal"}
    return replace(format, columns={"E": columns["G"], "Eb": columns["Gb"]} if single else columns)
