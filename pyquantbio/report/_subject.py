"""What a report is about: the leading result, and the samples behind it."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, print_grid
from pyquantbio._data.gene_names import gene_names
from pyquantbio._methods.latest import latest_result
from pyquantbio._methods.markers import ranking
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio._methods.study import studies
from pyquantbio._record import steps
from pyquantbio._results import store
from pyquantbio._results.tested import Tested
from pyquantbio._results.wording import Params, count, series
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes

_NAMED = 5
_LONGEST_NAME = 60


@dataclass(frozen=True, eq=False)
class Subject:
    """`step` made the result, which is `tests` or else `markers`. `samples` is `data` itself, unless that
    holds comparisons."""

    data: AnnData
    step: steps.Step
    samples: AnnData | None
    history: list[steps.Step]
    tests: list[Tested]
    markers: ranking.Ranking | None

    @classmethod
    def of(cls, result: AnnData, samples: AnnData | None = None, key: str | None = None) -> "Subject":
        """The result under `key`, by default the latest, once it is known not to be stale."""
        if not isinstance(result, AnnData) or not isinstance(samples, AnnData | None):
            raise InputError(
                "A report needs the AnnData that holds the result, not a table or a file's name."
            )
        step, history = latest_result(result, key), steps.history(result)
        source = steps.find(result, "compare") if step.name == "consensus" else None
        # A test that knows how many genes it had can say so if some are gone.
        same: list[steps.Axis] = ["obs"] if "n_genes" in step.params else ["obs", "var"]
        steps.require(result, step.key, run=f"pqb.tl.{'markers' if source else step.name}", same=same)
        if step.params.get("summed_by") or (step.name == "rank_markers" and _are_of_cells(step)):
            # These keep all that the page shows, so the cells are not read again to see if they changed.
            result = AnnData(obs=result.obs, var=result.var, uns=result.uns, varm=dict(result.varm))
        if store.is_test(step):
            stored = store.read(result, step.key)
            tests = [Tested(stored, part, test) for part in stored.parts for test in part.tests]
            return cls(result, step, result, history, tests, None)
        if samples is not None and source and not source.saw(samples, "obs"):
            raise InputError("samples= has other rows than these comparisons came from. Give those samples.")
        samples = samples if step.name == "consensus" else result
        return cls(result, step, samples, history, [], ranking.read(result, step.key))

    @property
    def simulated(self) -> bool:
        histories = [self.history, [] if self.samples is None else steps.history(self.samples)]
        return any(history[0].name.startswith("simulate_") for history in histories if history)

    @property
    def n_genes(self) -> int:
        """How many the analysis had."""
        return self.step.params.get("n_genes", self.data.n_vars)

    @property
    def sliced(self) -> bool:
        """Whether genes were dropped after the test, so that those left may be a biased choice."""
        return self.n_genes != self.data.n_vars

    @property
    def grouping(self) -> Params:
        """The parameters of the step that read the samples."""
        return (steps.find(self.data, "compare") or self.step).params

    @property
    def of_cells(self) -> bool:
        """Whether single cells were compared, and not their sums."""
        return self.observed[0].data.cells if self.tests else _are_of_cells(self.step)

    @cached_property
    def observed(self) -> list[ObservedSamples]:
        """The samples of each subset of a test, or those that markers came from, if they are at hand."""
        if self.tests:
            return [ObservedSamples.of_study(study, self.data) for study in studies(self.data, self.step)]
        # The commands leave a large matrix in its own file.
        if self.samples is None or self.of_cells or (self.samples.X is None and not self.samples.layers):
            return []
        options = (self.grouping.get(name) for name in ("groupby", "layer", "log_base"))
        return [ObservedSamples.of_samples(self.samples, *options)]

    @cached_property
    def noun(self) -> str:
        """What a column of the data is."""
        printed = print_grid.blocks(self.data.var) is not None or layout.has_dyes(self.data.obs)
        pooled = any(shown.result.gene is not None for shown in self.tests)
        return "probe" if printed and not pooled else "gene"

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(gene_names(self.data.var))

    def strongest(self, genes: Codes) -> list[str]:
        """A sentence that names the first few, if there are any."""
        names = list(dict.fromkeys(gene_names(self.data.var.iloc[genes[:_NAMED]])))
        if any(" " in name or len(name) > _LONGEST_NAME for name in names):  # descriptions, not symbols
            names = [
                f'"{name[:_LONGEST_NAME].rstrip()}{"..." * (len(name) > _LONGEST_NAME)}"'
                for name in names[:3]
            ]
        return [f"The strongest {'is' if len(names) == 1 else 'are'} {series(names)}."] if names else []

    def group_sizes(self) -> pd.Series:
        """How many rows of each group the result came from. A test's rows in no group count under ""."""
        if self.markers is None:
            return pd.concat([each.group_sizes for each in self.observed]).groupby(level=0, sort=False).sum()
        if self.samples is None or "groupby" not in self.grouping:
            return pd.Series(dtype=int)
        first, params = self.markers.groups[0], self.grouping
        sizes = layout.labels(self.samples.obs, params["groupby"]).value_counts().rename(index=str)
        used = [*self.markers.groups, *self.markers.others(first), *(params.get("members") or [])]
        sizes = pd.Series({name: size for name, size in sizes.items() if name in used}, dtype=int)
        if shared := params.get("reference"):  # it is on each of the others' slides
            sizes[shared] = sizes.drop(shared, errors="ignore").sum()
        return sizes

    def n_cells(self) -> int:
        """How many cells the tested sums hold."""
        return sum({shown.part.subset: shown.part.facts.get("n_cells", 0) for shown in self.tests}.values())

    def rows_used(self) -> list[str]:
        """How many samples, slides or cells the result came from, if the samples are at hand."""
        if self.samples is None or not (number := int(self.group_sizes().sum())):
            return []
        if layout.has_dyes(self.samples.obs) and layout.has_cyanines(self.samples.obs):
            return [count(number // 2, "two-colour slide")]
        if self.n_cells() and not self.of_cells:
            return [f"{count(self.n_cells(), 'cell')}, summed into {count(number, 'sample')}"]
        return [count(number, "cell" if self.of_cells else "sample")]

    def latest(self, name: str) -> steps.Step | None:
        """The last step of that name, under any key, if it saw these rows and values."""
        named = (step for step in reversed(self.history) if step.name == name and step.saw(self.data, "obs"))
        return next((step for step in named if not steps.changed_sources(self.data, step)), None)


def _are_of_cells(markers: steps.Step) -> bool:
    return markers.params.get("noise") == "cells"
