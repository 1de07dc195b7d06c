"""Whether Henderson's test gets all that a design has to tell."""

import numpy as np

from pyquantbio._design import Design
from pyquantbio._design.terms import Terms
from pyquantbio.stats.arrays import Codes
from pyquantbio.stats.factors import combine, n_levels, per_level


def why_not_henderson(design: Design) -> str | None:
    """Why the general mixed model would make more of this design, to follow "because"; or else None."""
    if design.factor_view is None:
        return "the design is a formula" if design.request.design else f"{design.groupby!r} is a slope"
    if design.request.contrasts is not None:
        return "there are contrasts"
    terms = design.terms
    if unpaired := unpaired_levels(terms):
        return unpaired
    for name in _named(terms):
        sizes = _rows_by_group(terms, terms.random[name])
        if name in terms.units and len(np.unique(sizes.sum(axis=1))) > 1:
            return f"the levels of {name!r} have unequal numbers of samples"
        if (
            name not in terms.units
            and (sizes * sizes[0].sum() != sizes[0] * sizes.sum(axis=1)[:, None]).any()
        ):
            return f"the levels of {name!r} do not hold the groups in the same proportions"
    return None


def unpaired_levels(terms: Terms) -> str | None:
    """Groups are compared within the levels of a block, so a level that holds one group has no say."""
    for name in [name for name in _named(terms) if name not in terms.units]:
        codes = terms.random[name]
        n_groups = np.bincount(per_level(combine(codes, terms.treatment), codes))
        is_tested = _rows_by_group(terms, codes, keep_empty=True).any(axis=1)
        if alone := int((is_tested & (n_groups == 1)).sum()):
            return f"{alone:,} of the {is_tested.sum():,} levels of {name!r} are in only one group"
    return None


def _named(terms: Terms) -> list[str]:
    """A slide is no sample from a population, and limma too compares only within slides."""
    return [name for name in terms.random if name not in terms.technical]


def _rows_by_group(terms: Terms, codes: Codes, *, keep_empty: bool = False) -> Codes:
    sizes = np.zeros((n_levels(codes), len(terms.levels)), dtype=np.intp)
    np.add.at(sizes, (codes, terms.treatment), 1)
    sizes = sizes[:, [terms.levels.index(group) for group in terms.tested]]
    return sizes if keep_empty else sizes[sizes.any(axis=1)]
