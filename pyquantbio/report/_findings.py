"""What the page shows of a result, of any kind. Arrays have a value for each gene, in `var` order."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyquantbio._methods.gene_points import GenePoints
from pyquantbio.stats.arrays import Codes


@dataclass(frozen=True)
class Outcome:
    """What a gene is called, or why it is not. Only a gene that is called has a `tone`."""

    label: str
    why: str = ""
    tone: Literal["up", "down", ""] = ""


@dataclass(frozen=True)
class Column:
    """A column of the gene table. One that is `main` stays on a phone's screen.

    `values` are codes for `words`, or have a column for each of `parts`. The figures find a column by `role`.
    """

    title: str
    kind: Literal["decimal", "integer", "share", "pvalue", "words", "interval", "strip"]
    values: NDArray[np.number]
    help: str
    main: bool = False
    role: str = ""
    words: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)

    @classmethod
    def of_words(
        cls, title: str, texts: ArrayLike, help: str, *, main: bool = False, role: str = ""
    ) -> "Column":
        codes, words = pd.factorize(pd.Series(texts, dtype=object).fillna(""))
        return cls(title, "words", codes, help, main, role, [str(word) for word in words])


@dataclass(frozen=True)
class View:
    """One list of genes: of a contrast in a subset, or of a group's markers. `call` has places in `calls`."""

    name: str
    title: str
    order: Codes
    calls: list[Outcome]
    call: Codes
    columns: list[Column]
    subset: str | None = None
    evidence: int = 0
    histogram: list[int] = field(default_factory=list)
    ordering: str = "best first"


@dataclass(frozen=True)
class OverviewRow:
    view: int
    counts: list[int | None]
    down: int
    up: int
    best: str


@dataclass(frozen=True)
class Overview:
    """A row for each view. `counts` are the titles of its numbers; a phone leaves out the `minor` ones."""

    title: str
    counts: list[str]
    minor: list[str]
    rows: list[OverviewRow]
    note: str

    @property
    def most(self) -> int:
        return max(1, *(max(row.down, row.up) for row in self.rows))

    @property
    def one_way(self) -> bool:
        return not any(row.down for row in self.rows)


@dataclass(frozen=True)
class Findings:
    """The page opens with the view `first`. `called` ends the phrase "Only those"."""

    scope: list[str]
    views: list[View]
    evidence: list[GenePoints]
    called: str
    views_of: str
    subsets_of: str | None = None
    overview: Overview | None = None
    first: int = 0


@dataclass(frozen=True)
class Words:
    """The result in plain words."""

    title: str
    finding: str
    details: list[str]
    caveats: list[str]
