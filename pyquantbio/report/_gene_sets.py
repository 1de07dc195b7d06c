"""The page's section on gene sets."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from pyquantbio import get
from pyquantbio._record import steps
from pyquantbio._results.tested import FDR, Tested
from pyquantbio.report._findings import Outcome
from pyquantbio.report._subject import Subject
from pyquantbio.stats.arrays import Codes

_SHOWN = 12


@dataclass(frozen=True)
class SetRow:
    name: str
    call: Outcome
    size: str
    pvalue: str
    qvalue: str
    members: int  # its place in `SetSection.members`


@dataclass
class SetSection:
    """For the place of each view, a sentence and the best rows of each of its tests of the sets."""

    tables: dict[int, list[tuple[str, list[SetRow]]]] = field(default_factory=dict)
    members: list[tuple[str, Codes]] = field(default_factory=list)


def step_of_sets(subject: Subject) -> steps.Step | None:
    """The latest test of gene sets that builds on the result."""
    ours = (step for step in reversed(subject.history) if step.params.get("test_key") == subject.step.key)
    return next(ours, None)


def gene_sets(subject: Subject) -> SetSection | None:
    if (step := step_of_sets(subject)) is None:
        return None
    table, section = get.gene_sets(subject.data, step.key), SetSection()
    table["subset"] = table.get("subset", "")
    places = {(shown.part.subset or "", shown.test.name): index for index, shown in enumerate(subject.tests)}
    # A joint test of groups has a test of the sets for each group against the rest.
    joint = {shown.part.subset or "": index for index, shown in enumerate(subject.tests) if shown.test.joint}
    names: dict[str, int] = {}
    for (subset, contrast), rows in table.groupby(["subset", "contrast"], sort=False):
        index = places.get((subset, contrast), joint.get(subset, 0))
        shown = subject.tests[index]
        best = [
            _row(name, row, shown, names.setdefault(name, len(names)))
            for name, row in rows.head(_SHOWN).iterrows()
        ]
        section.tables.setdefault(index, []).append(
            (_sentence(rows, "" if contrast == shown.test.name else contrast), best)
        )
    columns = pd.Index(subject.data.uns[step.key]["sets"]).get_indexer(list(names))
    members = sparse.csc_array(subject.data.varm[f"{step.key}_members"])[:, columns]
    section.members = list(zip(names, np.split(members.indices, members.indptr[1:-1]), strict=True))
    return section


def _sentence(rows: pd.DataFrame, of: str) -> str:
    found = int((rows["FDR"] < FDR).sum())
    which = f" The table has the best {_SHOWN}." * (len(rows) > _SHOWN)
    start = f"{of}: " * bool(of) + (f"{found:,}" if found else "None")
    verb, test = "are" if found > 1 else "is", rows["test"].iloc[0]
    return f"{start} of {len(rows):,} sets {verb} called by {test} at an FDR of {FDR:.0%}.{which}"


def _row(name: str, row: pd.Series, shown: Tested, members: int) -> SetRow:
    down = row["Direction"] == "Down"
    call = Outcome(shown.ways[down], tone="down" if down else "up")
    call = call if row["FDR"] < FDR else Outcome(f"Q-value above {FDR:g}")
    return SetRow(name, call, f"{row['NGenes']:,}", _rounded(row["PValue"]), _rounded(row["FDR"]), members)


def _rounded(pvalue: float) -> str:
    return np.format_float_scientific(pvalue, 1, False, exp_digits=1) if pvalue < 0.001 else f"{pvalue:#.2g}"
