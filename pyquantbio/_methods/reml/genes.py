"""Genes with their weights and their model, to be worked on in batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from pyquantbio._runtime.parallel import run_tasks
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.reml.layout import Layout
from pyquantbio.stats.reml.products import ByGene

Found = TypeVar("Found", bound=ByGene)

# Larger batches leave the CPU's cache, and smaller ones spend their time in Python.
_BATCH_VALUES = 750_000
_SECONDS_PER_VALUE, _SECONDS_PER_GENE = 1e-8, 1e-5  # of a pass, with one random term


@dataclass(frozen=True)
class WeightedGenes:
    """Log2 `values` and their precision `weights`, both genes by rows, and each gene's mean `level`."""

    layout: Layout
    values: Floats
    weights: Floats
    level: Floats

    def __getitem__(self, genes: Any) -> "WeightedGenes":
        return replace(self, values=self.values[genes], weights=self.weights[genes], level=self.level[genes])

    def __len__(self) -> int:
        return len(self.values)

    def each(self, fit: Callable[..., Found], *by_gene: Any, description: str) -> Found:
        """``fit(layout, values, weights, *by_gene)`` for each batch, as if for all genes at once."""
        size = self.layout.values_per_gene * len(self)
        ends = np.linspace(0, len(self), min(size // _BATCH_VALUES + 1, len(self)) + 1).astype(int)
        tasks = [
            (self.layout, *(array[cut] for array in (self.values, self.weights, *by_gene)))
            for cut in map(slice, ends[:-1], ends[1:])
        ]
        seconds = (size * _SECONDS_PER_VALUE + len(self) * _SECONDS_PER_GENE) * len(self.layout.terms) ** 2
        found = run_tasks(fit, tasks, n_jobs=None, description=description, seconds=seconds)
        return type(found[0]).joined(found)
