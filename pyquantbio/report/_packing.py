"""The page's data, packed for its script. ``page/data.js`` is the other half."""

import base64
import gzip
import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyquantbio._data import layout
from pyquantbio._data.gene_names import name_column
from pyquantbio._methods.gene_points import GenePoints
from pyquantbio._results import tables
from pyquantbio._results.wording import count
from pyquantbio.report._findings import Column, Findings, View
from pyquantbio.report._subject import Subject
from pyquantbio.stats.arrays import Codes, Floats

# Together these keep the page under 8 MB for 20,000 genes, with any number of lists and samples.
MOST_ROWS = 180_000
MOST_VALUES = 1_100_000
_MOST_ANNOTATIONS = 3
_LONGEST_ANNOTATION = 300
_ROWS_WITHOUT_SCRIPT = 15
_GAP = -32768


@dataclass(frozen=True)
class Packed:
    """Each is gzip in base64, which is small and cannot be taken for markup. `left_out` has sentences."""

    contents: str
    arrays: str
    left_out: list[str]


@dataclass
class _Arrays:
    """Numbers as planes of bytes, which compress far better than whole numbers do."""

    planes: bytearray = field(default_factory=bytearray)

    def add(self, coding: str, numbers: NDArray[Any]) -> dict[str, Any]:
        stored = np.ascontiguousarray(_CODINGS[coding](np.ravel(numbers)))
        place = {"coding": coding, "start": len(self.planes), "length": len(stored)}
        self.planes += stored.view(np.uint8).reshape(-1, stored.itemsize).T.tobytes()
        return place


def packed(subject: Subject, findings: Findings, sets: list[tuple[str, Codes]]) -> Packed:
    """The opening list is whole. The others share `MOST_ROWS`, and all samples share `MOST_VALUES`."""
    arrays, views, left_out = _Arrays(), findings.views, []
    n_genes, most_rows = len(views[0].order), MOST_ROWS // max(len(views) - 1, 1)
    n_points = sum(len(each.names) * (1 + bool(each.shares)) for each in findings.evidence)
    most_genes = MOST_VALUES // max(n_points, 1)
    if len(views) > 1 and most_rows < n_genes:
        left_out.append(
            f"To stay small, the page keeps the best {count(most_rows, 'row')} of each list but the one that "
            "it opens with. The tables and the workbook have them all."
        )
    if most_genes < n_genes:
        each = " in each subset" * (len(findings.evidence) > 1)
        left_out.append(
            f"To stay small, the page can draw the values of the best "
            f"{count(most_genes, subject.noun)}{each}. pqb.pl.gene draws any."
        )
    contents = {
        "noun": subject.noun,
        "genes": _genes(subject),
        "first": findings.first,
        "views": [
            _view(view, view.order if index == findings.first else view.order[:most_rows], arrays)
            for index, view in enumerate(views)
        ],
        "evidence": [
            _evidence(each, _best([view for view in views if view.evidence == index], most_genes), arrays)
            for index, each in enumerate(findings.evidence)
        ],
        "sets": [{"name": name, "members": arrays.add("code", members)} for name, members in sets],
    }
    text = json.dumps(contents, separators=(",", ":"), default=np.ndarray.tolist)
    return Packed(_deflated(text.encode()), _deflated(arrays.planes), left_out)


def first_rows(subject: Subject, view: View) -> list[list[tuple[str, str, str]]]:
    """The title, class and text of each field of the best rows, for mail previews that run no script."""
    return [
        [("Gene", "name", subject.names[gene]), ("Result", "result", view.calls[view.call[gene]].label)]
        + [(column.title, column.kind, _as_text(column, gene)) for column in view.columns if column.main]
        for gene in view.order[:_ROWS_WITHOUT_SCRIPT]
    ]


def _as_text(column: Column, gene: int) -> str:
    value = column.values[gene]
    return column.words[value] if column.kind == "words" else "" if np.isnan(value) else f"{value:.3g}"


def _genes(subject: Subject) -> dict[str, Any]:
    """The names, the IDs where those differ, and a few other columns of text."""
    var, names = tables.annotation(subject.data), list(subject.names)
    ids, notes = var.index.tolist(), list[dict[str, Any]]()
    for title, column in var.select_dtypes(exclude=["number", "bool"]).items():
        if title in (name_column(var), layout.find_column(var, "id")) or len(notes) == _MOST_ANNOTATIONS:
            continue
        texts = pd.Series(column, dtype=object).fillna("").astype(str).str[:_LONGEST_ANNOTATION].tolist()
        if any(texts) and texts not in (ids, names):
            notes.append({"title": str(title), "values": texts})
    return {"names": names, "ids": None if ids == names else ids, "notes": notes}


def _view(view: View, rows: Codes, arrays: _Arrays) -> dict[str, Any]:
    """Columns are in the order of the ranking, in which p-values hardly change from row to row."""
    codings = {"words": "code", "pvalue": "log10", "interval": "hundredths", "strip": "hundredths"}
    return vars(view) | {
        "order": arrays.add("code", rows),
        "call": arrays.add("code", view.call),
        "calls": [asdict(call) for call in view.calls],
        "columns": [
            vars(column) | {"values": arrays.add(codings.get(column.kind, "float"), column.values[rows].T)}
            for column in view.columns
        ],
    }


def _best(views: list[View], most: int) -> Codes:
    """The genes that come earliest in any of the lists, in `var` order."""
    return np.sort(pd.unique(np.column_stack([view.order for view in views]).ravel())[:most])


def _evidence(evidence: GenePoints, genes: Codes, arrays: _Arrays) -> dict[str, Any]:
    return {name: fact for name, fact in vars(evidence).items() if name != "read"} | {
        "genes": arrays.add("code", genes),
        "values": arrays.add("hundredths", evidence.read(genes)),
        "shares": evidence.shares and arrays.add("hundredths", evidence.shares(genes)),
    }


def _in_order(numbers: Floats) -> NDArray[np.float32]:
    """Single precision, with any two that it would tie parted again, so that they sort as they are."""
    known = np.isfinite(numbers)
    distinct, place = np.unique(numbers[known], return_inverse=True)
    # The bits of a float's size count upwards as it grows, so the next float is one more.
    steps = np.abs(distinct).astype("<f4").view("<i4") * np.sign(distinct).astype(np.int64)
    steps = np.maximum.accumulate(steps - np.arange(len(steps))) + np.arange(len(steps))
    single = numbers.astype("<f4")
    single[known] = np.copysign(np.abs(steps).astype("<i4").view("<f4"), steps)[place]
    return single


def _log10(pvalues: Floats) -> NDArray[np.float32]:
    with np.errstate(divide="ignore"):
        return _in_order(np.log10(pvalues))


def _hundredths(numbers: Floats) -> NDArray[np.int16]:
    return np.where(np.isfinite(numbers), (100 * numbers).round().clip(_GAP + 1, -_GAP - 1), _GAP).astype(
        "<i2"
    )


def _deflated(data: bytes | bytearray) -> str:
    return base64.b64encode(gzip.compress(data, 4, mtime=0)).decode()


_CODINGS = {
    "code": lambda codes: codes.astype("<u4"),
    "float": lambda numbers: _in_order(numbers.astype(float)),
    "log10": _log10,
    "hundredths": _hundredths,
}
