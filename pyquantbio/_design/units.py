"""The guard against a forgotten unit: a column, such as the donor, whose rows are not independent."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._data.pseudobulk import N_CELLS
from pyquantbio._design import guard_sample
from pyquantbio._design.agreement import GuardSample, UnitEvidence
from pyquantbio._design.design import Design
from pyquantbio._design.levels import is_numeric
from pyquantbio._design.matrix import MOST_COEFFICIENTS
from pyquantbio._design.random_terms import repeats
from pyquantbio._design.syntax import in_backticks
from pyquantbio._design.variables import Numbers
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Codes
from pyquantbio.stats.factors import combine, n_levels, nested, per_level

# At 1.25, a test at 5% calls 8% of the genes that do not differ. In cells the median gene understates the
# harm, since a minority of genes carry most of what sets donors apart.
_INFLATED, _INFLATED_IN_CELLS, _GROSSLY_INFLATED = 1.25, 1.05, 2.0
# Repeated samples of one individual agree this much. Unrelated patients of one subtype seldom do.
_CLOSE, _VERY_CLOSE = 0.3, 0.6
_BY_CHANCE = 0.02

_UNIT_NAME = re.compile(
    r"(donor|patient|subject|individual|participant|animal|mouse|rat|litter|cage|sample|orig.ident)s?"
    r"[_. ]?(id|name|no|number)?"
)
_KIND_NAME = re.compile(
    r"type|cluster|leiden|louvain|snn|annot|class|lineage|phase|stage|grade|sex|gender|time|visit"
)


@dataclass(frozen=True)
class _Column:
    """A column of labels that some rows share. `codes` has one for each row that the test counts."""

    name: str
    labels: pd.Series
    codes: Codes

    @property
    def is_named_like_unit(self) -> bool:
        return bool(_UNIT_NAME.fullmatch(self.name.lower()))

    @property
    def is_numbered(self) -> bool:
        """Whether the labels are identifiers, such as 7, P12 or B, rather than words."""
        return is_numeric(self.labels) or all(
            re.search(r"^.$|[0-9]$", str(label)) for label in self.labels.dropna().unique()
        )

    @property
    def describes_rows(self) -> bool:
        """Rows of one kind, such as a cell type, agree too. No values can tell that from a unit."""
        is_flag = pd.api.types.infer_dtype(self.labels.dropna().astype(object)) == "boolean"
        return is_flag or self.labels.isna().mean() > 1 / 3 or bool(_KIND_NAME.search(self.name.lower()))


def check_no_forgotten_unit(
    obs: pd.DataFrame, design: Design, sample: Any, *, counts: bool = False, cells: bool = False
) -> None:
    """Refuse a design if rows that share a label in `obs` agree by enough to inflate its test.

    `sample` has a row for each of `obs`, and some or all genes, in any storage: log values, or `counts`.
    At most 2,000 rows are read, and none unless a column could be a unit. `cells` are single cells.
    """
    if design.request.random == [] or sum(design.coding.sizes) >= MOST_COEFFICIENTS:
        return
    rows = guard_sample.choose_rows(design)
    columns = _shared_labels(obs.iloc[rows.in_obs], design, rows)
    if not columns:
        return
    study, cells = guard_sample.read(design, rows, sample, counts), cells and not rows.are_merged
    judged = [(column, study.agreement(column.codes)) for column in columns]
    units = [(column, found) for column, found in judged if _is_unit(column, found, study, cells)]
    if units:
        units.sort(key=lambda unit: (not unit[0].is_named_like_unit, n_levels(unit[0].codes)))
        (unit, found), *others = units
        advice = _advice(design, unit, found, rows.treatment)
        treated = repr(":".join(_tested_columns(design))) if design.tested else "the treatment"
        also = f" (as does {listing((repr(other.name) for other, _ in others), 3)})" if others else ""
        raise InputError(
            f"{unit.name!r} looks like the unit that received {treated}{also}: rows that share it agree "
            f"across genes, so they are not independent. {advice} if it is no unit."
        )


def _shared_labels(obs: pd.DataFrame, design: Design, rows: guard_sample.ChosenRows) -> list[_Column]:
    """The columns that could be a unit: their labels are repeated in a way that the model does not know."""
    known = [p.variable.column for term in design.coding.terms for p in term if isinstance(p, Numbers)]
    known += [column for term in design.random if term.slope is not None for column in term.columns]
    known += [term.name for term in design.random if term.implied] + _tested_columns(design)
    known.append(N_CELLS)  # sums with as many cells have nothing else in common
    found = []
    for name, labels in obs.items():
        if name in known or (is_numeric(labels) and (labels.dropna() % 1 != 0).any()):
            continue
        codes = pd.factorize(labels if labels.dtype != object else labels.map(str, na_action="ignore"))[0]
        codes = np.where(codes < 0, -1 - rows.merged, codes)  # a row without a label shares it with no other
        if not nested(rows.merged, codes):
            continue
        column = _Column(str(name), labels, pd.factorize(per_level(rows.merged, codes))[0])
        # Of a term of the model, only its interaction with the treatment can be missing.
        shared = combine(column.codes, rows.treatment) if name in design.columns else column.codes
        if (
            repeats(shared)
            and column.codes.any()
            and (column.is_named_like_unit or not column.describes_rows)
        ):
            found.append(column)
    return found


def _tested_columns(design: Design) -> list[str]:
    parts = [part for place in design.tested for part in design.coding.terms[place]]
    columns = ([part.variable.column] if isinstance(part, Numbers) else part.columns for part in parts)
    return list(dict.fromkeys(chain.from_iterable(columns)))


def _is_unit(column: _Column, found: UnitEvidence, study: GuardSample, cells: bool) -> bool:
    """Only the values can make a column a unit. The less it looks like one, the more they must show."""
    if found.inflation < (_INFLATED_IN_CELLS if cells else _INFLATED):
        return False
    if column.is_named_like_unit:
        return True
    if cells:
        return column.is_numbered or nested(column.codes, study.treatment) or found.correlation >= _CLOSE
    spare = _spare_clusters(column.codes, study.treatment)
    if spare < 0.9 or (n_levels(column.codes) == 2 and not column.is_numbered):
        return False
    is_gross = column.is_numbered and spare >= 1.5 and found.inflation >= _GROSSLY_INFLATED
    # With one repeated label in each group, the other rows may only be outliers.
    n_repeated = (np.bincount(combine(column.codes, study.treatment)) > 1).sum()
    if found.correlation >= _VERY_CLOSE and n_repeated > n_levels(study.treatment):
        return True
    return (is_gross or found.correlation >= _CLOSE) and study.chance(column.codes) <= _BY_CHANCE


def _spare_clusters(codes: Codes, treatment: Codes) -> float:
    """The clusters beyond one in each group, as so many of equal size. A few odd rows add next to nothing."""
    clusters = combine(codes, treatment)
    sizes, group = np.bincount(clusters), per_level(clusters, treatment)
    return float((np.bincount(group, sizes) ** 2 / np.bincount(group, sizes**2) - 1).sum())


def _advice(design: Design, unit: _Column, found: UnitEvidence, treatment: Codes) -> str:
    """The term that the design lacks, as its user would write it."""
    request, in_group = design.request, [unit.name, *_tested_columns(design)]
    is_crossed = found.within_groups and not nested(unit.codes, treatment)
    is_in_model = unit.name in design.columns
    if request.design is not None:
        terms = [] if is_in_model else [[unit.name]]
        terms += [in_group] if is_crossed or is_in_model else []
        bars = " + ".join(f"(1 | {':'.join(map(in_backticks, term))})" for term in terms)
        way_out = "drop the column" if request.random else "pass random=[]"
        return f"Add {bars} to the formula, or {way_out}"
    # Labels that mean nothing across groups are numbers within each group.
    term = ":".join(in_group) if is_crossed and not (found.across_groups or is_in_model) else unit.name
    instead = " instead of naming it in fixed=" if is_in_model else ""
    if request.random:
        return f'Add "{term}" to random={instead}, or drop the column'
    return f'Pass random="{term}"{instead}, or random=[]'
