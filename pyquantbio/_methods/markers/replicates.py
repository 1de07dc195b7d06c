"""P-values for "higher than in every other group", where there are replicates.

This is an intersection-union test (Berger 1982): the claim fails if any one of its comparisons does, so the
largest of their one-sided p-values is a p-value for all of it. The comparisons are those of `tl.reml`, in
``~ group + (1 | donor)``, on counts that are summed for each donor and group.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from pyquantbio._data import layout
from pyquantbio._data.counts import scaled_counts
from pyquantbio._data.shift import empty_rows
from pyquantbio._design import Design, Request, build
from pyquantbio._design.units import check_no_forgotten_unit
from pyquantbio._methods.markers.groups import Groups, joined
from pyquantbio._methods.reml.genes import WeightedGenes
from pyquantbio._methods.reml.model import Fitted, fit_genes
from pyquantbio._methods.reml.row_weights import row_weights, with_row_weights
from pyquantbio._methods.reml.weights import weighted_genes
from pyquantbio._methods.study import Study, rows_to_test
from pyquantbio.errors import InputError, warn
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.consensus import highest
from pyquantbio.stats.specificity import FEWEST_CELLS

Random = Sequence[str] | str | None

_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Asked:
    """The options of a step that say what to test. `members` were joined, and `names` are compared."""

    groupby: str
    members: list[str]
    names: list[str]
    random: Random


@dataclass(frozen=True)
class TopTests:
    """Each of `genes` in its `top` group, against every group. `rows` are their places in `var`."""

    design: Design
    genes: WeightedGenes
    row_weights: Floats | None
    rows: Codes
    top: Codes
    fitted: Fitted

    @property
    def pvalue(self) -> Floats:
        found = self.fitted.tests
        own = self.top[:, None] == np.arange(len(self.design.groups))
        t = found.estimate / np.where(own, 1, found.se)
        return np.where(own, 0, special.stdtr(found.df, -t)).max(axis=1)


def label_columns(obs: pd.DataFrame, groupby: str, random: Random) -> list[str]:
    """The columns of `obs` that are read, which must exist."""
    return Request(groupby, random=random).columns(obs)


def pvalues(adata: AnnData, groups: Groups, asked: Asked) -> tuple[dict[str, Floats], str | None]:
    """Each group's p-values, and the model in words; or none, without replicates.

    A gene has p = 1 in the groups where it is not highest. A group of one sample or donor has no p-values.
    """
    try:
        tests = tests_of(adata, groups, asked)
    except InputError as error:
        if asked.random:
            raise
        warn(f"The markers have no p-values. {error}")
        return {}, None
    if tests is None:
        return {}, None
    found, pvalue = {name: np.full(adata.n_vars, np.nan) for name in asked.names}, tests.pvalue
    for place, name in enumerate(tests.design.groups):
        if _n_units(tests.design, name) > 1:
            found[name][tests.rows] = np.where(tests.top == place, pvalue, 1)
    return found, tests.design.text


def tests_of(adata: AnnData, groups: Groups, asked: Asked) -> TopTests | None:
    data = groups.data
    if data.two_colour and asked.random:
        raise InputError(
            "Markers of two-colour slides are not tested. Leave out random=, or use tl.henderson."
        )
    sizes = groups.labels.value_counts()[asked.names]
    if data.two_colour or (not asked.random and (data.cells or sizes.max() < 2)):
        return None
    names = list(sizes.index[sizes >= (FEWEST_CELLS if data.cells else 1)])
    if len(names) < 2:
        raise InputError(f"A test needs two groups of at least {FEWEST_CELLS} cells. Leave out random=.")
    study = _study(adata, groups, replace(asked, names=names))
    genes, design = weighted_genes(study, auto=True)
    if max(_n_units(design, name) for name in design.groups) < 2:
        raise InputError(
            f"No group has more than one level of the random term in {design.text}. Leave out random=."
        )
    weights = None if study.data.cells else row_weights(genes, design)
    genes = with_row_weights(genes, design, weights)

    rows = np.arange(adata.n_vars) if study.counts is None else np.flatnonzero(study.counts.expressed)
    # By the plain means: on the log scale, a zero in a shallow sample looks like a high level.
    levels = groups.levels[groups.labels.categories.get_indexer(design.groups)]
    top, each = highest(levels[:, rows]), group_vectors(design)
    fitted = fit_genes(genes, -each, None, moderate=True, own_part=each.T[top])
    return TopTests(design, genes, weights, rows, top, fitted)


def group_vectors(design: Design) -> Floats:
    """Coefficients by groups, such that the difference of two columns is that of their groups."""
    return design.against_rest * (1 - 1 / len(design.groups))


def _study(adata: AnnData, groups: Groups, asked: Asked) -> Study:
    """A request that names its groups reads even numbered clusters as labels."""
    data, request = groups.data, Request(asked.groupby, groups=asked.names, random=asked.random)
    base = None if data.kind == "counts" else 2**data.factor
    rows = rows_to_test(adata, request.settled(adata.obs), [], data.layer, base, keep_logs=False)
    if not rows.data.cells:
        rows = rows.taken(~empty_rows(rows.data))
    obs: Any = rows.samples.obs
    labels = joined(layout.labels(obs, asked.groupby), asked.members)[0]
    obs = obs.drop(columns=label_columns(obs, asked.groupby, None))
    obs[asked.groupby] = labels
    design = build(obs, Request(asked.groupby, groups=asked.names, random=asked.random))
    check_no_forgotten_unit(
        obs, design, rows.data.matrix, counts=rows.data.kind == "counts", cells=rows.data.cells
    )
    if rows.data.kind != "counts":
        return Study(rows.samples, rows.data, design)
    # TMM assumes that few genes differ, which is false of cell types. The fold changes use totals too.
    factors = np.ones(design.rows.sum()) if rows.data.size_factors is None else "TMM"
    genes = None
    if data.cells and groups.expression:  # edgeR's filter would ask too much where most sums are of few cells
        share = groups.expression.share[groups.labels.categories.isin(asked.names)]
        genes = share.max(axis=0) >= _LEAST_SHARE
    counts = scaled_counts(rows.data, design.rows, design.matrix, genes=genes, factors=factors)
    return Study(rows.samples, rows.data, design, counts)


def _n_units(design: Design, group: str) -> int:
    """The group's samples, or the fewest levels of any random term among them."""
    own = design.treatment == design.levels.index(group)
    return min([own.sum(), *(len(np.unique(term.codes[own])) for term in design.random)])
