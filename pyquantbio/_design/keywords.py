"""The design that ``groupby=``, ``fixed=``, ``random=`` and their companions describe."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from pyquantbio._design.contrasts import check_count, read_contrasts
from pyquantbio._design.design import Design
from pyquantbio._design.formula import Term
from pyquantbio._design.hypotheses import Hypotheses, minus
from pyquantbio._design.matrix import MOST_COEFFICIENTS, Coding, Values
from pyquantbio._design.model_frame import ModelFrame
from pyquantbio._design.random_terms import RandomTerm, random_terms
from pyquantbio._design.request import Request
from pyquantbio._design.syntax import shown
from pyquantbio._design.terms import Names, Terms, as_list, codes_of
from pyquantbio._design.variables import Factor, Numbers, factor_of
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.factors import nested, per_level


@dataclass(frozen=True)
class _Comparison:
    """The groups that are tested, and each (group, reference) that is asked for."""

    groups: list[str]
    pairs: list[tuple[str, str]]


def from_keywords(frame: ModelFrame) -> Design:
    """``~ fixed + groupby``; or, as limma's users write it for contrasts, ``~ 0 + groupby + fixed``."""
    _check_distinct([*map(_columns, frame.formula.terms), *(list(bar.columns) for bar in frame.formula.bars)])
    *fixed, tested = (_values(frame, term) for term in frame.formula.terms)
    _check_slides(frame, tested)
    taken = [":".join(_columns(term)) for term in frame.formula.terms]
    technical = [column for column in frame.technical if column not in taken]
    # A factor with one level is the intercept over again, as where a subset comes from one batch.
    terms: list[list[Values]] = [
        [part] for part in fixed if isinstance(part, Numbers) or len(part.levels) > 1
    ]
    if isinstance(tested, Numbers):
        random = random_terms(frame.obs, frame.formula.bars, technical, frame.is_sample)
        return _of_slope(frame, Coding([*terms, [tested]], True, len(frame.obs)), random, taken[-1])

    comparison = _comparison(frame.request, tested, frame.common_reference)
    random = random_terms(frame.obs, frame.formula.bars, technical, frame.is_sample, tested)
    if frame.request.contrasts is None:
        baseline = comparison.pairs[0][1] if comparison.pairs else comparison.groups[0]
        coded = tested.reordered(sorted(tested.levels, key=lambda level: level != baseline))
        coding, place = Coding([*terms, [coded]], True, len(frame.obs)), len(terms)
    else:  # M values lose the last column, which makes a common reference their baseline
        coded = tested.reordered(sorted(tested.levels, key=lambda level: level == frame.common_reference))
        coding, place = Coding([[coded], *terms], False, len(frame.obs)), 0
    margins = [part for part in fixed if isinstance(part, Factor) and {*part.columns} < {*tested.columns}]
    hypothesis, weights = _weights(frame.request, tested, comparison, margins)

    def ask() -> Hypotheses:
        means = coding.level_rows(place)[pd.Index(coded.levels).get_indexer(pd.Index(tested.levels))]
        if isinstance(weights, dict):
            return Hypotheses.of_contrasts(
                {name: w @ means for name, w in weights.items()}, tested.levels, means
            )
        return Hypotheses.of_all(taken[-1], means.T @ weights, tested.levels, means)

    return frame.design(
        coding=coding,
        random=random,
        tested=[place],
        hypothesis=hypothesis,
        ask=ask,
        treatment=tested.codes,
        levels=tested.levels,
        groups=comparison.groups,
        groupby=taken[-1],
        pair=comparison.pairs[0] if len(comparison.pairs) == 1 else None,
        factor_view=_factor_view(frame, fixed, tested, comparison.groups, random),
    )


def _columns(term: Term) -> list[str]:
    return [variable.column for variable in term]


def _check_distinct(terms: list[list[str]]) -> None:
    for index, parts in enumerate(terms):
        if set(parts) in map(set, terms[:index]):
            raise InputError(
                f"{':'.join(parts)!r} is named twice. Keep it in one of groupby, fixed and random."
            )


def _values(frame: ModelFrame, term: Term) -> Values:
    """An interaction is one factor, of the combinations that occur."""
    if len(term) == 1:
        return term[0].values(frame.obs, frame.levels)
    if measured := [variable.column for variable in term if not variable.is_factor(frame.levels)]:
        raise InputError(
            f"The term {':'.join(_columns(term))!r} crosses the numbers in {measured[0]!r}. Write "
            f"factor({measured[0]}) if they are labels, or use design= for a slope in each group."
        )
    return factor_of(":".join(variable.name for variable in term), frame.obs, _columns(term), frame.levels)


def _check_slides(frame: ModelFrame, tested: Values) -> None:
    if not frame.technical:
        return
    array = codes_of(frame.obs, frame.technical[:1])
    if nested(array, tested.codes if isinstance(tested, Factor) else pd.factorize(tested.measured)[0]):
        raise InputError(
            f"{frame.request.groupby!r} is the same in all channels of every slide, so the array effects "
            "hide it. Group by a column that describes each channel, such as the target."
        )


def _of_slope(frame: ModelFrame, coding: Coding, random: list[RandomTerm], groupby: str) -> Design:
    request = frame.request
    if (request.group, request.reference, request.groups, request.contrasts) != (None,) * 4:
        raise InputError(f"{groupby!r} is a slope, which has no groups to compare. Write factor({groupby}).")

    def ask() -> Hypotheses:
        last = np.eye(len(coding.names))[-1]
        return Hypotheses.of_contrasts({groupby: last}, [], np.empty((0, len(last))))

    return frame.design(
        coding=coding,
        random=random,
        tested=[len(coding.terms) - 1],
        hypothesis=f"the slope of {groupby}",
        ask=ask,
        treatment=np.zeros(coding.n_rows, np.intp),
        levels=[],
        groups=[],
        groupby=groupby,
    )


def _comparison(request: Request, factor: Factor, common_reference: str | None) -> _Comparison:
    def named(names: Names | None) -> list[str]:
        return [] if names is None else list(dict.fromkeys(map(factor.level, as_list(names))))

    if len(factor.levels) > MOST_COEFFICIENTS:
        raise InputError(
            f"{request.groupby!r} has {len(factor.levels):,} groups; the limit is {MOST_COEFFICIENTS:,}. "
            "Check that it is the right column."
        )
    chosen, references = named(request.group), named(request.reference)
    if len(references) > 1:
        raise InputError("reference= takes one group. For the mean of several, write contrasts=.")
    if both := set(chosen) & set(references):
        raise InputError(f"group and reference are both {both.pop()!r}. Name two different groups.")
    groups = [level for level in factor.levels if level != common_reference]
    groups = groups if request.groups is None else named(request.groups)
    if chosen and not references:
        references = [level for level in groups if level not in chosen]
        if len(references) > 1:
            raise InputError(
                f"{request.groupby!r} has {len(groups)} groups. Say which to compare with, such as "
                f'reference="{references[0]}".'
            )
    if references:
        chosen = chosen or [level for level in groups if level not in references]
        groups = references + chosen
    if len(groups) < 2:
        found = f"only one group to test, {groups[0]!r}" if groups else "no group to test"
        raise InputError(f"{request.groupby!r} has {found}. A test needs two groups or more.")
    if not references and len(groups) == 2 and request.contrasts is None:
        references, chosen = ([level] for level in sorted(groups, key=factor.levels.index))
    return _Comparison(groups, [(group, references[0]) for group in chosen])


def _weights(
    request: Request, factor: Factor, comparison: _Comparison, margins: list[Factor]
) -> tuple[str, dict[str, Floats] | Floats]:
    """The hypothesis in words, and its weights of the levels: by contrast, or for an F."""
    if request.contrasts is not None:
        contrasts = read_contrasts(request.contrasts, factor.levels, "group")
        for name, weights in contrasts.items():
            if abs(weights.sum()) > 1e-9 * np.abs(weights).sum():
                raise InputError(
                    f"The contrast {shown(name)} is no difference: its weights add up to "
                    f'{weights.sum():g}, not to 0. Write it like "(A + B)/2 - C".'
                )
        return ", ".join(contrasts), contrasts

    def indicators(groups: list[str]) -> Floats:
        return (np.array(factor.levels)[:, None] == np.array(groups)).astype(float)

    if comparison.pairs:
        check_count(len(comparison.pairs))
        names = {minus(*pair): list(pair) for pair in comparison.pairs}
        return ", ".join(names), {name: indicators(pair) @ [1, -1] for name, pair in names.items()}
    if not margins:
        first, *others = comparison.groups
        words = f"any difference between the {len(comparison.groups)} groups of {':'.join(factor.columns)}"
        return words, indicators(others) - indicators([first])
    words = f"the interaction {':'.join(factor.columns)}"
    return words, _interaction(factor, indicators(comparison.groups), margins)


def _interaction(factor: Factor, tested: Floats, margins: list[Factor]) -> Floats:
    """The contrasts of the `tested` levels that are blind to the main effects."""
    main = np.hstack([np.eye(len(part.levels))[per_level(factor.codes, part.codes)] for part in margins])
    basis = tested @ null_space(main.T @ tested)
    if not basis.size:
        raise InputError(
            f"{factor.name!r} cannot be told apart from its main effects, so there is nothing to test. Drop "
            "them from fixed=, or add samples of the other combinations."
        )
    if basis.shape[1] > 1:
        return basis
    # One difference of differences, with R's size and sign.
    weights = basis[:, 0]
    return np.round(basis / weights[np.abs(weights) > 1e-9][-1], 9)


def _factor_view(
    frame: ModelFrame, fixed: list[Values], tested: Factor, groups: list[str], random: list[RandomTerm]
) -> Terms:
    factors = {":".join(part.columns): part.columns for part in fixed if isinstance(part, Factor)}
    covariates = {part.variable.column: part.measured for part in fixed if isinstance(part, Numbers)}
    groupby = ":".join(tested.columns)
    columns = {groupby: tested.columns} | factors | {name: [name] for name in covariates}
    return Terms(
        rows=frame.rows,
        groupby=groupby,
        treatment=tested.codes,
        levels=tested.levels,
        tested=groups,
        reference=frame.common_reference,
        fixed={name: codes_of(frame.obs, parts) for name, parts in factors.items()},
        covariates=covariates,
        random={term.name: term.codes for term in random},
        technical=frame.technical,
        units=[t.name for t in random if t.name not in frame.technical and nested(t.codes, tested.codes)],
        columns=columns | {term.name: term.columns for term in random},
    )
