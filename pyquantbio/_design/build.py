"""From a request to its design."""

import numpy as np
import pandas as pd

from pyquantbio._design.contrasts import read_contrasts
from pyquantbio._design.design import Design
from pyquantbio._design.hypotheses import Hypotheses
from pyquantbio._design.keywords import from_keywords
from pyquantbio._design.matrix import INTERCEPT, Coding
from pyquantbio._design.model_frame import ModelFrame
from pyquantbio._design.random_terms import random_terms
from pyquantbio._design.request import Contrasts, Request
from pyquantbio._design.variables import Factor
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import combine


def build(obs: pd.DataFrame, request: Request) -> Design:
    """The design of `request` on the rows of `obs` that have all its labels."""
    frame = ModelFrame.of(obs, request)
    return from_keywords(frame) if request.design is None else _from_formula(frame)


def _from_formula(frame: ModelFrame) -> Design:
    coding = _coding(frame)
    tested, asked, hypothesis = _question(coding, frame)
    factor = _only_factor(coding, tested)
    levels = factor.levels if factor else []
    factors = [part.codes for place in tested for part in coding.terms[place] if isinstance(part, Factor)]
    technical = [column for column in frame.technical if column not in frame.formula.columns]
    design = frame.design(
        coding=coding,
        random=random_terms(frame.obs, frame.formula.bars, technical, frame.is_sample),
        tested=tested,
        hypothesis=hypothesis,
        ask=lambda: asked,
        treatment=combine(np.zeros(coding.n_rows, np.intp), *factors),
        levels=levels,
        groups=[level for level in levels if level != frame.common_reference],
        groupby=factor.columns[0] if factor else None,
    )
    design.check_full_rank()
    return design


def _coding(frame: ModelFrame) -> Coding:
    formula = frame.formula
    if not formula.terms and (frame.technical or not formula.intercept):
        raise InputError('The formula has no term to test. Add one, as in design="~ condition".')
    values = {variable: variable.values(frame.obs, frame.levels) for variable in formula.variables}
    for part in values.values():
        if isinstance(part, Factor) and len(part.levels) == 1:
            raise InputError(f"The term {part.name!r} has only one level, {part.levels[0]!r}. Drop it.")
    terms = [[values[variable] for variable in term] for term in formula.terms]
    return Coding(terms, formula.intercept, len(frame.obs), formula.order)


def _question(coding: Coding, frame: ModelFrame) -> tuple[list[int], Hypotheses, str]:
    """The places of the terms that are tested, the hypotheses, and the same in words."""
    contrasts = frame.request.contrasts
    if coding.terms and (place := _tested_term(coding, contrasts)) is not None:
        return [place], *_of_term(coding, place, frame.common_reference)
    # With no term, the values are log ratios to be tested against zero.
    vectors = read_contrasts(INTERCEPT if contrasts is None else contrasts, coding.names, "coefficient")
    places = np.unique(coding.term_of[np.any(list(vectors.values()), axis=0)])
    tested = places[places >= 0].tolist()
    return tested, Hypotheses.of_contrasts(vectors, *_level_means(coding, tested)), ", ".join(vectors)


def _level_means(coding: Coding, tested: list[int]) -> tuple[list[str], Floats]:
    factor = _only_factor(coding, tested)
    return (factor.levels, coding.level_rows(tested[0])) if factor else ([], np.empty((0, len(coding.names))))


def _tested_term(coding: Coding, contrasts: Contrasts | None) -> int | None:
    """By default the last term, but ``~ 0 + group + lane`` is written to compare the groups."""
    if contrasts is None:
        is_means = not coding.intercept and _only_factor(coding, [0]) is not None
        return 0 if is_means else len(coding.terms) - 1
    if isinstance(contrasts, list | tuple) and len(contrasts) == 1:
        (contrasts,) = contrasts
    if not isinstance(contrasts, str) or contrasts.strip() in coding.names:
        return None
    names, wanted = (["".join(n.split()) for n in coding.term_names], "".join(contrasts.split()))
    return names.index(wanted) if wanted in names else None


def _only_factor(coding: Coding, tested: list[int]) -> Factor | None:
    """The factor, if just one is tested and no interaction makes its differences depend on another."""
    if len(tested) != 1 or len(coding.terms[tested[0]]) != 1:
        return None
    (part,) = coding.terms[tested[0]]
    alone = sum(other is part for term in coding.terms for other in term) == 1
    return part if isinstance(part, Factor) and alone else None


def _of_term(coding: Coding, place: int, common_reference: str | None) -> tuple[Hypotheses, str]:
    """The test that a term can be dropped, and the same in words."""
    name, columns = coding.term_names[place], coding.term_of == place
    levels, means = _level_means(coding, [place])
    if levels:
        rows = means[[level != common_reference for level in levels]]
        basis = (rows[1:] - rows[0]).T
    elif (
        not coding.intercept and all(isinstance(part, Factor) for part in coding.terms[place]) and place == 0
    ):
        indicators = np.eye(len(columns))[:, columns]  # the means of all combinations
        basis = indicators[:, 1:] - indicators[:, :1]
    else:
        basis = np.eye(len(columns))[:, columns]
    written = " - ".join(coding.names[row] for row in np.flatnonzero(basis[:, 0])[::-1])
    asked = Hypotheses.of_all(written, basis, levels, means)
    if not asked.contrasts:
        return asked, f"any effect of {name}"
    direction = asked.contrasts[0].direction
    return asked, f"{written} ({direction[0]} minus {direction[1]})" if direction else written
