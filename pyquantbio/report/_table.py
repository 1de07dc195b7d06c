"""The gene table, packed for the page's script."""

import base64
import gzip
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyquantbio._data import layout
from pyquantbio._data.gene_names import name_column
from pyquantbio._methods.markers.ranking import best_first
from pyquantbio._record import steps
from pyquantbio._results.tested import FDR
from pyquantbio.report._subject import Subject

_MOST_ANNOTATIONS = 3
_MOST_IN_STRIP = 60
_ROWS_WITHOUT_SCRIPT = 15


@dataclass(frozen=True)
class Column:
    """`kind` says how the script shows it: text, call, integer, decimal, pvalue or strip."""

    title: str
    kind: str
    values: list[Any]
    help: str = ""


@dataclass(frozen=True)
class Table:
    """Rows are best first. The one column of kind ``call`` is empty for genes that were not selected."""

    columns: list[Column]
    selected: str
    comparisons: list[str]

    def packed(self) -> str:
        """JSON in gzip in base64, which is small and cannot be taken for markup."""
        columns = [{"kind": column.kind, "values": column.values} for column in self.columns]
        text = json.dumps({"columns": columns, "comparisons": self.comparisons}, separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()

    def first_rows(self) -> list[list[tuple[str, str]]]:
        """Each cell's kind and text, for mail previews that run no script."""
        return [
            [
                (c.kind, "" if c.kind == "strip" or c.values[row] is None else str(c.values[row]))
                for c in self.columns
            ]
            for row in range(min(_ROWS_WITHOUT_SCRIPT, len(self.columns[0].values)))
        ]


def gene_table(subject: Subject) -> Table:
    """Every gene, with the few columns that a reader needs."""
    return {"consensus": _markers, "rank_markers": _ranking}.get(subject.step.name, _test)(subject)


def _markers(subject: Subject) -> Table:
    cmp = subject.data
    order = best_first(cmp.var["marker"].to_numpy(), cmp.var["score"].to_numpy())
    var = cmp.var.iloc[order]
    call = np.select([var["marker"], var["depleted"]], ["marker", "depleted"], "")
    columns = [*_annotation(var, subject), Column("Result", "call", call.tolist())]
    columns += _consensus(var["score"], var["n_passed"], var["m_min"], cmp.n_obs)
    if 1 < cmp.n_obs <= _MOST_IN_STRIP:
        help = "The Z-score in each comparison, from blue (low) to red (high). Point at one for its name."
        columns.append(
            Column("Z by comparison", "strip", _strips(np.asarray(cmp.layers["z"]).T[order]), help)
        )
    return Table(columns, "Only markers and depleted", list(cmp.obs_names))


def _ranking(subject: Subject) -> Table:
    adata, key, groups = subject.data, subject.step.key, np.array(subject.step.params["groups"], object)
    marker, score = (adata.varm[f"{key}_{name}"] for name in ("marker", "score"))
    best = np.where(
        marker.any(axis=1), marker.argmax(axis=1), np.nan_to_num(score, nan=-np.inf).argmax(axis=1)
    )
    genes = np.arange(adata.n_vars)
    order = best_first(marker[genes, best], score[genes, best])
    marker, score, passed, least = (
        adata.varm[f"{key}_{name}"][order, best[order]] for name in ("marker", "score", "n_passed", "m_min")
    )
    group = np.where(np.isnan(score), "", groups[best[order]]).tolist()
    columns = [
        *_annotation(adata.var.iloc[order], subject),
        Column(
            "Group", "text", group, "The group that the gene marks, or else the one where it scores best."
        ),
        Column("Result", "call", np.where(marker, "marker", "").tolist()),
        *_consensus(score, passed, least, len(groups) - 1),
    ]
    return Table(columns, "Only markers", [])


def _test(subject: Subject) -> Table:
    shown = subject.tested
    table, (title, effect) = shown.test.table.iloc[shown.order], shown.effect
    call = np.where(effect > 0, *(("Differs", "Differs") if shown.test.joint else shown.ways))
    columns = [
        *_annotation(subject.data.var.iloc[shown.order], subject),
        Column("Result", "call", np.where(shown.called(), call, "")[shown.order].tolist()),
        _decimal(title, effect[shown.order], shown.test.name),
        _pvalue(
            "P-value", table["pvalue"], "For this gene alone. It is empty where the gene could not be tested."
        ),
        _pvalue("Q-value", table["qvalue"], "The false discovery rate of the list down to this p-value."),
    ]
    return Table(columns, f"Only those at FDR {FDR:.0%}", [])


def _annotation(var: pd.DataFrame, subject: Subject) -> list[Column]:
    """The name, the index, and a few other columns of text."""
    written = {slot[1] for step in steps.history(subject.data) for slot in step.writes if slot[0] == "var"}
    name, index = name_column(var), var.index.tolist()
    others = [
        c
        for c in var.select_dtypes(exclude=["number", "bool"])
        if c not in {name, layout.find_column(var, "id"), *written}
    ]
    texts = {
        c: var[c].astype(object).where(var[c].notna(), "").astype(str).tolist()
        for c in [name, *others[:_MOST_ANNOTATIONS]]
        if c
    }
    columns = [
        Column("Gene" if c == name else str(c), "text", text)
        for c, text in texts.items()
        if text != index and any(text)
    ]
    has_name = bool(columns) and columns[0].title == "Gene"
    columns.insert(has_name, Column("ID" if has_name else "Gene", "text", index))
    return columns


def _consensus(score: ArrayLike, passed: ArrayLike, least: ArrayLike, n: int) -> list[Column]:
    return [
        _decimal("Score", score, "The mean continuous Z-score. It ranks genes, and is not a test statistic."),
        Column(
            f"Passed, of {n}",
            "integer",
            np.asarray(passed).tolist(),
            "The comparisons in which it reached the line.",
        ),
        _decimal("Least log2 ratio", least, "Against the closest other group: 1 is twofold, 3 is eightfold."),
    ]


def _decimal(title: str, numbers: ArrayLike, help: str) -> Column:
    return Column(title, "decimal", _with_gaps(np.round(np.asarray(numbers, float), 2)), help)


def _pvalue(title: str, numbers: np.ndarray, help: str) -> Column:
    return Column(title, "pvalue", _with_gaps(np.array([float(f"{p:.2e}") for p in numbers.tolist()])), help)


def _with_gaps(numbers: np.ndarray) -> list[float | None]:
    return np.where(np.isfinite(numbers), numbers.astype(object), np.array(None)).tolist()


def _strips(z: np.ndarray) -> list[str]:
    """A character for each Z-score, in tenths from "O" at zero, and a space where there is none."""
    letters = np.where(np.isnan(z), ord(" "), ord("O") + (10 * z).round().clip(-40, 40)).astype(
        np.uint8, order="C"
    )
    return letters.view(f"S{z.shape[1]}")[:, 0].astype(str).tolist()
