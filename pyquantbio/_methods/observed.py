"""The samples behind a result, as figures and checks see them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import depth, layout, quality, values
from pyquantbio._data.description import Data, describe, describe_logs
from pyquantbio._data.pseudobulk import N_CELLS
from pyquantbio._design import Design
from pyquantbio._design.variables import Factor
from pyquantbio._methods.latest import latest_result
from pyquantbio._methods.study import Study, studies
from pyquantbio._results import store
from pyquantbio.stats import sample_fit
from pyquantbio.stats.arrays import Codes, Floats, Mask

MOST_SAMPLES, MOST_CELLS = 1000, 300
_MOST_VALUES = 2_000_000
_MOST_SPOTS = 30_000
_MILLION = 1e6
_FEWEST_CPM = 1
_FEWEST_DF = 3


@dataclass(frozen=True, eq=False)
class ObservedSamples:
    """`matrix` is in memory, and has the rows of `obs`: all that `group_sizes` counts, or an even sample."""

    obs: pd.DataFrame
    data: Data
    matrix: Any
    group_sizes: pd.Series
    expressed: Mask
    groups: pd.Categorical  # of one level where nothing is compared
    library_sizes: Floats | None = None
    effective_sizes: Floats | None = None
    unnormalized: Floats | None = None  # log2, at the `spots`
    terms: list[str] = field(default_factory=list)  # the model's columns, the tested ones first
    slope: str | None = None  # the measurement that was tested
    design: Design | None = None
    picked: Any = None  # the places of these rows among the design's
    subset: str | None = None

    @classmethod
    def of_study(cls, study: Study, adata: AnnData) -> "ObservedSamples":
        """What a test of `adata` was fitted to."""
        design, counts = study.design, study.counts
        tested = [part for place in design.tested for part in design.coding.terms[place]]
        factors = [column for part in tested if isinstance(part, Factor) for column in part.columns]
        slopes = [part.variable.column for part in tested if not isinstance(part, Factor)]
        rows = np.flatnonzero(design.rows)
        groups = _groups(study.samples.obs.iloc[rows], list(dict.fromkeys(factors)), _reference_first(design))
        picked = _even_sample(groups, study.data)
        found = cls(
            _without_subset(study.samples.obs.iloc[rows[picked]], study),
            study.data,
            values.in_memory(study.data.matrix[rows[picked]]),
            _sizes(groups),
            ~layout.controls(adata) if counts is None else counts.expressed,
            groups[picked],
            None if counts is None else counts.library_sizes[picked],
            None if counts is None else counts.effective_sizes[picked],
            terms=list(dict.fromkeys([*factors, *slopes, *design.columns])),
            slope=slopes[0] if slopes else None,
            design=design,
            picked=picked,
            subset=study.subset,
        )
        return found._completed(adata)

    @classmethod
    def of_samples(
        cls, adata: AnnData, groupby: str | None, layer: str | None = None, log_base: float | None = None
    ) -> "ObservedSamples":
        """Samples that have no test."""
        layer = layer or values.before_effects(adata)
        read = describe_logs if layer == values.BATCH_REMOVED else describe
        data = read(adata, layer=layer, log_base=log_base)
        groups = _groups(adata.obs, [groupby] if groupby else [], [])
        rows = _even_sample(groups, data)
        matrix, sizes = (
            values.in_memory(data.matrix[rows]),
            None if data.size_factors is None else data.size_factors[rows],
        )
        found = cls(
            adata.obs.iloc[rows],
            data,
            matrix,
            _sizes(groups),
            ~layout.controls(adata),
            groups[rows],
            None,
            sizes,
        )
        return replace(found, terms=[groupby] if groupby else [])._completed(adata)

    def _completed(self, adata: AnnData) -> "ObservedSamples":
        """With the library sizes that no test gave, and the values from before normalising."""
        if self.data.kind == "counts" and self.library_sizes is None:
            totals, own = np.ravel(self.matrix.sum(axis=1, dtype=float)), self.effective_sizes
            expressed = _MILLION * np.ravel(self.matrix.sum(axis=0, dtype=float)) > _FEWEST_CPM * totals.sum()
            effective = totals if own is None else own * totals.sum() / own.sum()
            return replace(self, library_sizes=totals, effective_sizes=effective, expressed=expressed)
        if self.data.kind == "counts" or self.data.cells or self.data.raw or not adata.obs_names.is_unique:
            return self
        before = quality.unnormalized(adata, self.spots)
        rows = adata.obs_names.get_indexer(self.obs.index)
        return self if before is None else replace(self, unnormalized=before[rows] * self.data.factor)

    def by(self, groupby: str | None) -> "ObservedSamples":
        """The same samples in the groups of another column, which then make the whole model."""
        if groupby is None:
            return self
        return replace(
            self, groups=_groups(self.obs, [groupby], []), terms=[groupby], slope=None, design=None
        )

    @property
    def n_rows(self) -> int:
        return int(self.group_sizes.sum())

    @property
    def names(self) -> list[str]:
        return list(self.obs.index)

    @property
    def unit(self) -> str:
        """Of `logs`."""
        if self.data.kind == "counts":
            return "log2 counts per million"
        return "log2 ratio" if self.data.kind == "log ratios" else "log2 level"

    def logs(self, genes: Codes) -> Floats:
        """Rows by `genes`, as they were normalised."""
        stored = values.dense(self.matrix[:, genes])
        if self.effective_sizes is None:
            return stored * self.data.factor
        return depth.scaled_logs(stored, self.effective_sizes) + np.log2(
            _MILLION / self.effective_sizes.mean()
        )

    @cached_property
    def spots(self) -> Codes:
        """The expressed genes, or an even sample of very many."""
        most = min(_MOST_SPOTS, _MOST_VALUES // len(self.obs))
        return quality.evenly(np.flatnonzero(self.expressed), most)

    @cached_property
    def at_spots(self) -> Floats:
        return self.logs(self.spots)

    @property
    def before(self) -> Floats | None:
        """As `at_spots`, before normalising, where that is known."""
        if self.data.kind == "counts":
            return np.log2(1 + values.dense(self.matrix[:, self.spots]))
        return self.unnormalized

    @cached_property
    def slides(self) -> layout.Slides | None:
        """Where the rows are both channels of two-colour slides."""
        whole = (
            self.data.two_colour and (layout.column(self.obs, "array").astype(str).value_counts() == 2).all()
        )
        return layout.slides(self.obs) if whole and layout.has_cyanines(self.obs) else None

    @cached_property
    def reference(self) -> str | None:
        """The group that is in one channel of every slide."""
        if self.slides is None:
            return None
        red, green = (self.groups.codes[rows] for rows in (self.slides.red, self.slides.green))
        shared = layout.common_reference(self.obs, self.groups)
        return shared if shared and (red != green).all() else None

    def profiles(self, logs: Floats) -> tuple[Codes, Floats]:
        """The rows that stand for samples, and their values. A channel has its ratio to the other one."""
        if self.slides is None:
            return np.arange(len(logs)), logs
        other = np.empty(len(logs), np.intp)
        other[self.slides.red], other[self.slides.green] = self.slides.green, self.slides.red
        rows = np.flatnonzero(np.asarray(self.groups, object) != self.reference)
        return rows, (logs - logs[other])[rows]

    @cached_property
    def fixed(self) -> Floats:
        """The matrix of the fixed terms."""
        if self.design is None:
            return sample_fit.indicators(self.groups.codes.astype(np.intp) + 1)
        return self.design.matrix[self.picked]

    @cached_property
    def blocks(self) -> list[Codes]:
        """The random intercepts."""
        terms = [] if self.design is None else self.design.random
        return [pd.factorize(term.codes[self.picked])[0] for term in terms if term.slope is None]

    @cached_property
    def model(self) -> Floats:
        """`fixed`, and the levels of as many random intercepts as leave some residuals to look at."""
        model = self.fixed
        for codes in self.blocks:
            wider = np.hstack([model, sample_fit.indicators(codes)])
            if len(wider) - np.linalg.matrix_rank(wider) >= _FEWEST_DF:
                model = wider
        return model


def observed_in(adata: AnnData, key: str | None, subset: str | None) -> ObservedSamples:
    """The samples of one subset of a stored test."""
    result = store.read(adata, key)
    subset = store.only_part(result, subset).subset
    found = studies(adata, latest_result(adata, result.key))
    return ObservedSamples.of_study(next(study for study in found if study.subset == subset), adata)


def _groups(obs: pd.DataFrame, columns: list[str], order: list[str]) -> pd.Categorical:
    if not columns:
        return pd.Categorical(["all"] * len(obs))
    groups = layout.labels(obs, ":".join(columns))
    first = [level for level in order if level in groups.categories]
    return groups.reorder_categories(first + [level for level in groups.categories if level not in first])


def _reference_first(design: Design) -> list[str]:
    return list(dict.fromkeys([*(design.pair or ())[1:], *design.levels]))


def _without_subset(obs: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The name of a sum of cells starts with its subset, which is the same for all."""
    summed = study.subset is not None and study.counts is not None and N_CELLS in obs
    short = obs.index.str.removeprefix(f"{study.subset}_") if summed else obs.index
    return obs.set_axis(short) if short.is_unique else obs


def _sizes(groups: pd.Categorical) -> pd.Series:
    sizes = pd.Series(
        np.bincount(groups.codes + 1, minlength=len(groups.categories) + 1), ["", *groups.categories]
    )
    return sizes[sizes > 0]


def _even_sample(groups: pd.Categorical, data: Data) -> Codes:
    """All rows, or of too many the same number from each group. Slides stay whole."""
    most = MOST_CELLS if data.cells else MOST_SAMPLES
    if len(groups) <= most or data.two_colour:
        return np.arange(len(groups))
    codes = np.unique(groups.codes)
    each = [
        quality.evenly(np.flatnonzero(groups.codes == code), max(1, most // len(codes))) for code in codes
    ]
    return np.sort(np.concatenate(each))
