"""The one design that every test takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pyquantbio._design.hypotheses import Contrast, Hypotheses
from pyquantbio._design.in_r import InR, in_r
from pyquantbio._design.matrix import Coding, Span, Values
from pyquantbio._design.random_terms import RandomTerm
from pyquantbio._design.request import Request
from pyquantbio._design.terms import Terms
from pyquantbio._design.variables import Factor
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Floats, Mask


@dataclass(frozen=True, eq=False)
class Design:
    """A model and what is asked of it. Every array but `rows` covers the rows in use.

    Whatever needs the model matrix is made on first use, so that a test of a million cells can do without.
    """

    request: Request  # settled
    rows: Mask
    row_names: pd.Index
    columns: list[str]  # of obs
    coding: Coding
    random: list[RandomTerm]
    tested: list[int]  # the places of the fixed terms that are tested
    hypothesis: str  # in words
    ask: Callable[[], Hypotheses]
    treatment: Codes  # the combinations of the tested terms' factors
    levels: list[str]  # of the treatment, where it is one term's factor
    groups: list[str]  # the levels that are tested
    groupby: str | None = None
    pair: tuple[str, str] | None = None  # the group and the reference, where keywords compare just two
    factor_view: Terms | None = None
    channels: tuple[Codes, Codes] | None = None

    @property
    def terms(self) -> Terms:
        """The design as factors, for the methods that need no matrix."""
        if self.factor_view is not None:
            return self.factor_view
        if self.request.design is not None:
            raise InputError(
                "This method takes groupby=, not a formula. For design=, use tl.reml or tl.limma."
            )
        raise InputError(
            f"{self.groupby!r} holds measurements, and this method compares groups. Test the slope with "
            f'tl.reml or tl.limma, or pass groupby="factor({self.groupby})" if its values are labels.'
        )

    @property
    def text(self) -> str:
        """The model, with each fixed term as a slope or with its levels."""
        named = zip(self.coding.term_names, self.coding.terms, strict=True)
        fixed = [f"{name} ({_in_words(term)})" for name, term in named]
        return " + ".join((fixed or ["1"]) + [term.text for term in self.random])

    @cached_property
    def in_r(self) -> InR:
        return in_r(self.coding, self.random, self.row_names)

    @property
    def formula(self) -> str:
        return self.in_r.formula

    def differences(self, red: Codes, green: Codes) -> "Design":
        """The same for the M values of slides, given the places of their channels among the rows in use."""
        return replace(self, channels=(red, green))

    @cached_property
    def matrix(self) -> Floats:
        """The model matrix without its aliased columns."""
        return self._full if self._span.kept.all() else self._full[:, self._span.kept]

    @cached_property
    def coefficients(self) -> list[str]:
        return [name for name, kept in zip(self.coding.names, self._span.kept, strict=True) if kept]

    @cached_property
    def term_of(self) -> Codes:
        """The place of each coefficient's term, or -1 for the intercept."""
        return np.asarray(self.coding.term_of)[self._span.kept]

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return [replace(c, vector=c.vector[self._span.kept]) for c in self._estimable.contrasts]

    @cached_property
    def joint(self) -> Floats | None:
        """Coefficients by independent contrasts: the F test, unless there is just one contrast."""
        if self._estimable.joint is None:
            return None
        basis = self._estimable.joint[self._span.kept]
        used = np.abs(basis).max(axis=1) > 1e-9
        # The coefficients themselves, where they say the same: with weights, limma is exact only for them.
        return np.eye(len(used))[:, used] if not self.contrasts and used.sum() == basis.shape[1] else basis

    @cached_property
    def against_rest(self) -> Floats:
        """Coefficients by `groups`: each minus the mean of the others, or NaN where that is not estimable."""
        means = self.asked.means[[self.levels.index(group) for group in self.groups]]
        vectors = (len(means) * means - means.sum(axis=0)) / (len(means) - 1)
        vectors[[self._span.obstacles(vector).any() for vector in vectors]] = np.nan
        return vectors.T[self._span.kept]

    def check_full_rank(self) -> None:
        """Refuse a formula with a coefficient that the others determine."""
        if self._span.kept.all():
            return
        column = int(np.argmin(self._span.kept))
        term = self.coding.term_of[column]
        start = f"The design is not of full rank: in the term {self.coding.term_names[term]!r},"
        if not self._full[:, column].any():
            raise InputError(
                f"{start} no row informs {self.coding.names[column]!r}. Drop the term, or make one column "
                "of the combinations that occur."
            )
        if others := self._terms_of(self._span.null[:, 0] != 0, but=[term]):
            raise InputError(
                f"{start} {self.coding.names[column]!r} cannot be told apart from {others}. Drop one of "
                "these terms, or make a unit such as the donor a random term."
            )
        raise InputError(
            f"{start} {self.coding.names[column]!r} is determined by the term's other coefficients or the "
            "intercept. Drop the term, add its main effects, or start the formula with 0 +."
        )

    @cached_property
    def _full(self) -> Floats:
        if self.channels is None:
            return self.coding.matrix()
        return self.coding.matrix(self.channels[0]) - self.coding.matrix(self.channels[1])

    @cached_property
    def _span(self) -> Span:
        return Span.of(self._full)

    @cached_property
    def asked(self) -> Hypotheses:
        """Over all of `coding`'s columns, and not checked."""
        return self.ask()

    @cached_property
    def _estimable(self) -> Hypotheses:
        asked = self.asked
        for contrast in asked.contrasts:
            self._check_estimable(f"The contrast {contrast.name!r}", contrast.vector, contrast.direction)
        for vector in () if asked.contrasts or asked.joint is None else asked.joint.T:
            self._check_estimable(f"The term {self.coding.term_names[self.tested[0]]!r}", vector, None)
        if len(self._full) <= self._span.kept.sum():
            rows = f"{len(self._full):,} {'samples' if self.channels is None else 'arrays'}"
            raise InputError(
                f"{rows} for the model {self.text} leave no replicates to estimate the variance from. "
                "It needs more samples or fewer terms; tl.markers works without replicates."
            )
        informative = self.coding.term_of[self._span.kept]
        if self.channels is None and (idle := self._terms_of(~self._span.kept, but=[*informative])):
            warn(f"{idle} adds nothing to the terms before it, so it is left out of the model.")
        return asked

    def _check_estimable(self, subject: str, vector: Floats, direction: tuple[str, str] | None) -> None:
        obstacles = self._span.obstacles(vector)
        if not obstacles.any():
            return
        tested = listing(repr(self.coding.term_names[place]) for place in self.tested) or "the intercept"
        if others := self._terms_of(obstacles, but=self.tested):
            raise InputError(
                f"{subject} cannot be estimated: {tested} cannot be told apart from {others}. Drop such a "
                "term, make it random if it is a unit, or compare only groups that share its levels."
            )
        if self.channels is None:
            raise InputError(f"{subject} cannot be estimated: {tested} does not vary. Test another column.")
        linked = f"{direction[0]!r} to {direction[1]!r}" if direction else f"the levels of {tested}"
        raise InputError(
            f"No chain of slides links {linked}, so M values cannot compare them. They must share a slide "
            "or a common reference; check each channel's group."
        )

    def _terms_of(self, columns: Mask, but: list[int]) -> str:
        places = np.setdiff1d(self.coding.term_of[columns], [-1, *but])
        return listing(repr(self.coding.term_names[place]) for place in places)


def _in_words(term: list[Values]) -> str:
    levels = " x ".join(str(len(part.levels)) for part in term if isinstance(part, Factor))
    widths = [part.matrix.shape[1] for part in term if not isinstance(part, Factor)]
    if not widths:
        return f"{levels} levels"
    shape = "slope" if max(widths) == 1 else "curve"
    return f"{shape} in each of {levels} levels" if levels else shape
