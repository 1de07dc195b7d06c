"""A result as the tables that users see."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._record import steps
from pyquantbio._results.schema import Part, Result, Test

# pandas warns of a table in more than 100 pieces, and only a copy joins them.
_MOST_LOOSE_COLUMNS = 50


def columns_of(result: Result, part: Part, test: Test) -> pd.DataFrame:
    """A test's own columns under the names that its method's users know, with a row for each spot."""
    return pd.DataFrame(_columns(result, part, test), test.table.index)


def _columns(result: Result, part: Part, test: Test) -> dict[str, Any]:
    columns: dict[str, Any] = {name: column.array for name, column in test.table.items()}
    if result.shown is not None:
        # A single contrast's F is only the square of its t.
        names = [name for name in result.shown if name in columns and (test.joint or name != "F")]
        columns = {result.shown[name]: columns[name] for name in names}
    elif "variance" in part.matrices:
        terms = zip(part.facts["random"], part.matrices["variance"].T, strict=True)
        residual = {"var_residual": columns.pop("var_residual")} if "var_residual" in columns else {}
        columns |= {f"var_{term}": variance for term, variance in terms} | residual
    if "effects" in part.matrices and (result.shown is None or test.joint):
        groups = zip(part.facts["groups"], part.matrices["effects"].T, strict=True)
        columns |= {f"effect_{group}": effect for group, effect in groups}
    return columns


def best_first(result: Result, test: Test) -> NDArray[np.intp]:
    """The genes by their evidence, each under its first spot. Log odds lead where there are any."""
    table, genes = test.table, np.arange(len(test.table))
    if result.gene is not None:
        genes = np.sort(np.unique(result.gene, return_index=True)[1])
    if "B" in table:
        return genes[np.argsort(-table["B"].to_numpy()[genes], kind="stable")]
    pvalue, f = (table[name].to_numpy()[genes] for name in ("pvalue", "F"))
    # A plain sort is several times as quick as a stable one of two keys, which only the ties need.
    order = np.argsort(pvalue)
    ties_next = ~(np.diff(pvalue[order]) > 0)
    tied = np.append(ties_next, False) | np.append(False, ties_next)
    again = np.sort(order[tied])
    order[tied] = again[np.lexsort((-f[again], pvalue[again]))]
    return genes[order]


def annotation(adata: AnnData) -> pd.DataFrame:
    """The columns of `var` that no analysis wrote."""
    analyses = [step for step in steps.history(adata) if step.name != "annotate"]
    written = [slot[1] for step in analyses for slot in step.writes if slot[0] == "var"]
    return adata.var.drop(columns=written, errors="ignore")


def gene_table(adata: AnnData, result: Result, tests: list[tuple[Part, Test]]) -> pd.DataFrame:
    """The annotation and the columns of each test, best first, one test below another."""
    about, frames = annotation(adata), []
    several = len({test.name for _, test in tests}) > 1
    for part, test in tests:
        labels = ({} if part.subset is None else {"subset": part.subset}) | (
            {"contrast": test.name} if several else {}
        )
        own = _columns(result, part, test)
        notes = [f"{name}_annotation" if name in own or name in labels else name for name in about]
        order = best_first(result, test)
        front = about.take(order)
        columns = [*labels.values(), *(c for _, c in front.items()), *(c[order] for c in own.values())]
        # By place, since `var` may have two columns of one name.
        frame = pd.DataFrame(dict(enumerate(columns)), front.index, copy=len(columns) > _MOST_LOOSE_COLUMNS)
        frame.columns = pd.Index([*labels, *notes, *own])
        frames.append(frame)
    return frames[0] if len(frames) == 1 else pd.concat(frames)
