"""The guard against a forgotten unit: a column, such as the donor, whose rows are not independent."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._design import guard_sample
from pyquantbio._design.agreement import GuardSample, UnitEvidence
from pyquantbio._design.design import Design
from pyquantbio._design.levels import is_numeric
from pyquantbio._design.matrix import MOST_COEFFICIENTS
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
_KIND_NAME = re.compile(r"type|cluster|leiden|louvain|snn|annot|class|lineage|phase|stage|grade|sex|gender")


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
    columns = _shared_labels(obs.iloc[rows.in_obs], design, rows.merged)
    if not columns:
        return
    study, cells = guard_sample.read(design, rows, sample, counts), cells and not rows.are_merged
    judged = [(column, study.agreement(column.codes)) for column in columns]
    units = [(column, found) for column, found in judged if _is_unit(column, found, study, cells)]
    if units:
        units.sort(key=lambda unit: (not unit[0].is_named_like_unit, n_levels(unit[0].codes)))
        raise _refusal(design, *units[0], rows.treatment, [column.name for column, _ in units[1:]])


def _shared_labels(obs: pd.DataFrame, design: Design, merged: Codes) -> list[_Column]:
    slopes = [p.variable.column for term in design.coding.terms for p in term if isinstance(p, Numbers)]
    slopes += [column for term in design.random if term.slope is not None for column in term.columns]
    technical = [term.name for term in design.random if term.implied]
    found = []
    for name, labels in obs.items():
        if name in slopes + technical or (is_numeric(labels) and (labels.dropna() % 1 != 0).any()):
            continue
        codes = pd.factorize(labels if labels.dtype != object else labels.map(str, na_action="ignore"))[0]
        codes = np.where(codes < 0, -1 - merged, codes)  # a row without a label shares it with no other
        if nested(merged, codes):
            column = _Column(str(name), labels, pd.factorize(per_level(merged, codes))[0])
            shared = 1 < n_levels(column.codes) < len(column.codes)
            found += [column] * (shared and (column.is_named_like_unit or not column.describes_rows))
    return found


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


def _refusal(
    design: Design, unit: _Column, found: UnitEvidence, treatment: Codes, also: list[str]
) -> InputError:
    tested = [part for place in design.tested for part in design.coding.terms[place]]
    columns = [c for p in tested for c in ([p.variable.column] if isinstance(p, Numbers) else p.columns)]
    in_group, request = list(dict.fromkeys([unit.name, *columns])), design.request
    is_crossed = not nested(unit.codes, treatment) and found.within_groups
    is_fixed = unit.name in design.columns and not any(unit.name in term.columns for term in design.random)
    if request.design is None:
        # Labels that mean nothing across groups are numbers within each group.
        term = ":".join(in_group) if is_crossed and not found.across_groups and not is_fixed else unit.name
        advice = f'Pass random="{term}"' if not request.random else f'Add "{term}" to random='
        advice += " instead of naming it in fixed=" * is_fixed
    else:
        terms = [[unit.name]] * (unit.name not in design.columns) + [in_group] * is_crossed or [[unit.name]]
        bars = (f"(1 | {':'.join(map(in_backticks, term))})" for term in terms)
        advice = f"Add {' + '.join(bars)} to the formula"
    otherwise = (
        "drop the column" if request.random else "random=[]" if request.design is None else "pass random=[]"
    )
    treated = repr(":".join(dict.fromkeys(columns))) if columns else "the treatment"
    others = f" (as does {listing(map(repr, also), 3)})" if also else ""
    return InputError(
        f"{unit.name!r} looks like the unit that received {treated}{others}: rows "
        f"that share it agree across genes, so they are not independent. {advice}, or {otherwise} if it is "
        "no unit."
    )
