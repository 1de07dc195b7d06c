"""Which slides contradict their labels, from the correlations r of `slide_agreement`.

A wrong label turns the sign of a slide's r with every other. Replicates show that, but between two slides not
which one has it. Related slides settle it, as witnesses, in experiments where such slides do tend to agree:
they need not, if a group lies between two others.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.slide_agreement import SlideAgreement, replicate_sets

_STRONG = 0.25  # a correlation, or a gap between two
_GOOD_REPLICATES = 0.5
_CLOSE_MATCH = 0.75
_WEAK_SHARE = 0.25  # of the usual correlation
_SMALL_SHARE = 0.75  # of the usual spread
_NEARLY_ALL = 0.85
_SETS_TO_OUTVOTE = 4


@dataclass(frozen=True)
class Doubt:
    """Slides whose labels the data contradict.

    ``reversed``: each of them, against its replicates. ``either``: some of them, but which is unknown.
    ``dye``: as ``either``, and gene-specific dye bias would look the same. ``opposed``: all of them,
    against slides of other pairs. ``unlike``: they hardly agree with their replicates. ``strayed``: they
    agree better with slides of other pairs.
    """

    kind: Literal["reversed", "either", "dye", "opposed", "unlike", "strayed"]
    slides: Codes
    correlation: float


@dataclass(frozen=True)
class _Testimony:
    """What the sound slides of other sets say about one set of replicates."""

    votes: Floats  # each related witness j's mean of side_i r_ij over the set
    n_sets: int  # that the votes come from
    usual: Floats  # the witnesses' r with each other, where they are related


def doubts(found: SlideAgreement) -> list[Doubt]:
    """What contradicts the labels, one set of replicates at a time."""
    sets = replicate_sets(found.replicate | np.diag((found.replicate | found.related).any(axis=1)))
    sides = [_sides(found.correlation[np.ix_(slides, slides)], found.least) for slides in sets]
    sound: Mask = np.zeros(len(found.spread), np.bool_)
    for slides, side in zip(sets, sides, strict=True):
        sound[slides] = (side > 0).all()

    raised, firsts = [], [slides[0] for slides in sets]
    for slides, side in zip(sets, sides, strict=True):
        witnesses = sound.copy()
        witnesses[slides] = False
        voters = witnesses & found.related[slides[0]]
        heard = _Testimony(
            votes=(side @ found.correlation[slides] / len(slides))[voters],
            n_sets=int(voters[firsts].sum()),
            usual=found.correlation[found.related & witnesses & witnesses[:, None]],
        )
        if (side < 0).any():
            raised.append(_blame(found, slides, side, heard))
        elif _outvoted(heard):
            raised.append(Doubt("opposed", slides, float(heard.votes.mean())))
        elif len(weak := _weak(found, slides, witnesses)):
            raised.append(Doubt("unlike", weak, float(found.mean(found.replicate)[weak].mean())))
    return raised or _strays(found)


def _sides(correlation: Floats, least: float) -> Floats:
    """A side, 1 or -1, for each replicate, such that none disagrees with the rest.

    Slide i's support is side_i sum_j side_j r_ij. Turning the slide with the least raises the total, so the
    search ends.
    """
    side, others = np.ones(len(correlation)), correlation - np.diag(correlation.diagonal())
    while (support := side * (others @ side)).min() < -least * (len(side) - 1):
        side[support.argmin()] *= -1
    return side


def _lean(correlations: Floats, least: float) -> int:
    """The sign that nearly all of `correlations` have, if it is clear, or else 0."""
    for sign in (1, -1):
        if len(correlations) and (sign * correlations > 0).mean() >= _NEARLY_ALL:
            return sign if sign * correlations.mean() > least else 0
    return 0


def _blame(found: SlideAgreement, slides: Codes, side: Floats, heard: _Testimony) -> Doubt:
    """Replicates fall on two sides: the majority is right, or else the side that the witnesses take."""
    correlation = float(found.correlation[np.ix_(slides[side > 0], slides[side < 0])].mean())
    sides_follow_the_dye = len(np.unique(found.forward[slides] ^ (side < 0))) == 1
    if sides_follow_the_dye and not found.dye_known[slides[0]]:
        return Doubt("dye", slides, correlation)
    right_side = np.sign(side.sum())
    if not right_side and _lean(heard.usual, found.least) > 0:
        right_side = _lean(heard.votes, found.least)
    if not right_side:
        return Doubt("either", slides, correlation)
    return Doubt("reversed", slides[side != right_side], correlation)


def _outvoted(heard: _Testimony) -> bool:
    """Whether many witnesses, which agree with each other, are against the whole set."""
    credible = heard.n_sets >= _SETS_TO_OUTVOTE and _lean(heard.usual, _STRONG) > 0
    return credible and _lean(heard.votes, _STRONG) < 0


def _weak(found: SlideAgreement, slides: Codes, witnesses: Mask) -> Codes:
    """Slides that hardly agree with their replicates, in an experiment where the others do."""
    own, peers = found.mean(found.replicate), witnesses & found.replicate.any(axis=1)
    if len(slides) < 2 or not peers.any() or (usual := np.median(own[peers])) < _GOOD_REPLICATES:
        return slides[:0]
    # Groups that are alike leave only noise, which does not correlate, but then the ratios are small.
    if found.spread[slides].max() < _SMALL_SHARE * np.median(found.spread[peers]):
        return slides[:0]
    weak = slides[own[slides] < _WEAK_SHARE * usual]
    # Of a pair, the slide that agrees with no related slide either is the one that failed.
    outside = found.mean(found.related & witnesses)[weak]
    if len(weak) == len(slides) == 2 and outside.max() > _STRONG and abs(outside.min()) < found.least:
        return weak[[outside.argmin()]]
    return weak


def _strays(found: SlideAgreement) -> list[Doubt]:
    """Slides whose best match among the related is close, and much better than among their replicates."""
    own = np.where(found.replicate, found.correlation, -1).max(axis=1)
    other = np.where(found.related, found.correlation, -1).max(axis=1)
    strays = np.flatnonzero(found.replicate.any(axis=1) & (other > _CLOSE_MATCH) & (other > own + _STRONG))
    return [Doubt("strayed", strays, float(other[strays].mean()))] if len(strays) else []
