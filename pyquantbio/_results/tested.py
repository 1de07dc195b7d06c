"""One test of a result, as figures and the report show it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyquantbio._results import tables
from pyquantbio._results.schema import Part, Result, Test
from pyquantbio.stats.arrays import Codes, Floats, Mask

FDR = 0.05
_BARS = 20


@dataclass(frozen=True)
class Tested:
    """Every array has a value for each column of the AnnData, in its order."""

    result: Result
    part: Part
    test: Test

    def column(self, name: str) -> Floats:
        return self.test.table[name].to_numpy(float)

    @cached_property
    def order(self) -> Codes:
        """The genes, best first, each under its first spot."""
        return tables.best_first(self.result, self.test)

    def called(self, fdr: float = FDR) -> Mask:
        """The genes that pass, each at its first spot."""
        listed = np.bincount(self.order, minlength=len(self.test.table)) > 0
        return listed & (self.column("qvalue") < fdr)

    @property
    def up_and_down(self) -> tuple[int, int]:
        """How many of the called genes go each way. A joint test has no ways."""
        changes = np.zeros(0) if self.test.joint else self.column("log2fc")[self.called()]
        return int((changes >= 0).sum()), int((changes < 0).sum())

    @property
    def pvalues(self) -> Floats:
        """Those of the genes that were tested, best first."""
        pvalues = self.column("pvalue")[self.order]
        return pvalues[np.isfinite(pvalues)]

    @property
    def histogram(self) -> Codes:
        """The number of p-values in each twentieth of their range."""
        return np.histogram(self.pvalues, _BARS, (0, 1))[0]

    @property
    def contrasts(self) -> list[Test]:
        """The single contrasts of the same fit."""
        return [test for test in self.part.tests if not test.joint]

    @property
    def of_groups(self) -> bool:
        """Whether this is the joint test of groups whose effects are known."""
        return self.test.joint and np.size(self.part.matrices.get("effects", ())) > 0

    @cached_property
    def effect(self) -> tuple[str, Floats]:
        """The size of each gene's effect, and what to call that."""
        if not self.test.joint:
            return "log2 fold change", self.column("log2fc")
        if self.of_groups:
            effects = self.part.matrices["effects"]
            return "log2 range", np.fmax.reduce(effects, axis=1) - np.fmin.reduce(effects, axis=1)
        if self.contrasts:
            changes = np.column_stack([test.table["log2fc"] for test in self.contrasts])
            return "Largest log2 change", np.fmax.reduce(np.abs(changes), axis=1)
        return "log2 F", np.log2(self.column("F").clip(2.0**-10))

    @property
    def name(self) -> str:
        """In words, where the test compares two groups."""
        direction = self.test.direction
        plain = direction is not None and self.test.name == " - ".join(direction)
        return " against ".join(direction) if direction and plain else self.test.name

    @property
    def ways(self) -> tuple[str, str]:
        """What to call a positive effect, and a negative one."""
        if self.test.direction is None:
            return "Up", "Down"
        return f"Higher in {self.test.direction[0]}", f"Lower in {self.test.direction[0]}"
