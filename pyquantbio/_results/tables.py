"""A result as the tables that users see."""

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio._record import steps
from pyquantbio._results.schema import Part, Result, Test


def columns_of(result: Result, part: Part, test: Test) -> pd.DataFrame:
    """A test's own columns under the names that its method's users know, with a row for each spot."""
    columns = {name: column.array for name, column in test.table.items()}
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
    return pd.DataFrame(columns, test.table.index)


def best_first(result: Result, test: Test) -> NDArray[np.intp]:
    """The genes by their evidence, each under its first spot. Log odds lead where there are any."""
    table, genes = test.table, np.arange(len(test.table))
    if result.gene is not None:
        genes = np.sort(np.unique(result.gene, return_index=True)[1])
    if "B" in table:
        return genes[np.argsort(-table["B"].to_numpy()[genes], kind="stable")]
    return genes[np.lexsort((-table["F"].to_numpy()[genes], table["pvalue"].to_numpy()[genes]))]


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
        own, first = columns_of(result, part, test), pd.DataFrame(labels, adata.var_names)
        renamed = about.rename(columns={name: f"{name}_annotation" for name in [*own, *labels]})
        frames.append(pd.concat([first, renamed, own], axis=1).take(best_first(result, test)))
    return frames[0] if len(frames) == 1 else pd.concat(frames)
