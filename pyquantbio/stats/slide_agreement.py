"""How well two-colour slides agree with each other, from the correlations of their log ratios.

Slide i has the group R(i) in its red channel and G(i) in its green. For gene g, its log ratio is

    M_ig = mu_R(i),g - mu_G(i),g + d_g + e_ig                                                    (1)

where mu is a group's true level, d is the gene's own dye bias and e is noise. Two slides share the terms of
the groups that they have in common, with a sign that says whether those groups are under the same dye:

    k_ij = [R(i) = R(j)] + [G(i) = G(j)] - [R(i) = G(j)] - [G(i) = R(j)]                         (2)

They are *replicates* if |k| = 2, and *related* if |k| = 1. Over genes, (1) gives replicates the covariance
sign(k) var(mu_R - mu_G) + var(d). So, with s_i the SD of slide i's ratios, right labels make this positive:

    r_ij = sign(k_ij) (cov(M_i, M_j) - var(d)) / (s_i s_j)                                       (3)

`slide_doubts` judges the labels from it.
"""

from dataclasses import dataclass

import numpy as np

from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import ratio

_INTENSITY_BINS = 20
_FEWEST_SPOTS = 5 * _INTENSITY_BINS
_CLIP_SDS = 5
_CLEAR_CORRELATION = 0.1
_CHANCE_SDS = 4
_FLAT = 1e-6


@dataclass(frozen=True)
class SlideAgreement:
    """The first three are slides by slides, and the next three have a value for each slide."""

    correlation: Floats  # r of (3)
    replicate: Mask
    related: Mask
    forward: Mask  # which way round the slide has its two groups
    dye_known: Mask  # whether two other dye swaps or more gave var(d)
    spread: Floats  # in proportion to s
    least: float  # a smaller correlation says nothing

    def mean(self, links: Mask) -> Floats:
        """Each slide's mean correlation over its `links`; NaN without any."""
        return ratio((self.correlation * links).sum(axis=1), links.sum(axis=1), np.nan)


def centred(m: Floats, a: Floats, block: Codes) -> Floats:
    """Slides by spots, without the trend in A, the print-tip means and wild values. Missing becomes 0."""
    result = np.zeros(m.shape)
    for slide, (ratios, levels) in enumerate(zip(m, a, strict=True)):
        spots = np.flatnonzero(np.isfinite(ratios))
        if len(spots) < _FEWEST_SPOTS:
            continue
        spots = spots[np.argsort(levels[spots])]
        intensity_bin = np.arange(len(spots)) * _INTENSITY_BINS // len(spots)
        left = _minus_means(_minus_means(ratios[spots], intensity_bin), block[spots])
        limit = _CLIP_SDS * left.std()
        result[slide, spots] = left.clip(-limit, limit)
    return result


def agreement(ratios: Floats, red: Codes, green: Codes) -> SlideAgreement:
    """Equation (3), from `centred` ratios and each slide's two groups, in which -1 is unknown."""
    covariance = ratios @ ratios.T
    spread = np.sqrt(covariance.diagonal())
    usable = (red != green) & (np.minimum(red, green) >= 0) & (spread > _FLAT)
    shared = _shared_groups(red, green) * np.outer(usable, usable)
    replicate, related, forward = np.abs(shared) == 2, np.abs(shared) == 1, red < green

    swaps = [slides for slides in replicate_sets(replicate) if 0 < forward[slides].sum() < len(slides)]
    dye_known = np.zeros(len(red), bool)
    for slides, variance in zip(swaps, _dye_variances(covariance, swaps, forward), strict=True):
        covariance[np.ix_(slides, slides)] -= variance
        dye_known[slides] = len(swaps) > 2

    correlation = (np.sign(shared) * ratio(covariance, np.outer(spread, spread))).clip(-1, 1)
    np.fill_diagonal(replicate, False)
    # A correlation over n spots has a standard error of 1 / sqrt(n) by chance.
    least = max(_CLEAR_CORRELATION, _CHANCE_SDS / np.sqrt(max(ratios.shape[1], 1)))
    return SlideAgreement(correlation, replicate, related, forward, dye_known, spread, least)


def replicate_sets(links: Mask) -> list[Codes]:
    """The slides of each pair of groups, from links that join each slide to itself too."""
    firsts = np.unique(links.argmax(axis=1)[links.any(axis=1)])
    return [np.flatnonzero(links[first]) for first in firsts]


def _minus_means(values: Floats, codes: Codes) -> Floats:
    return values - ratio(np.bincount(codes, values), np.bincount(codes))[codes]


def _shared_groups(red: Codes, green: Codes) -> Codes:
    """Equation (2)."""

    def equal(first: Codes, second: Codes) -> Codes:
        return np.equal.outer(first, second).astype(np.intp)

    return equal(red, red) + equal(green, green) - equal(red, green) - equal(green, red)


def _dye_variances(covariance: Floats, swaps: list[Codes], forward: Mask) -> Floats:
    """var(d) for each set of dye-swapped slides, or 0 for a lone set.

    In the mean of a set's forward and reverse ratios the groups cancel, which leaves D = d + noise. Two sets
    share only d, so cov(D, D') estimates var(d). The median over the other sets withstands a wrong label.
    """
    if len(swaps) < 2:
        return np.zeros(len(swaps))
    balance = np.zeros((len(swaps), len(forward)))
    for weights, slides in zip(balance, swaps, strict=True):
        way = forward[slides].astype(int)
        weights[slides] = 0.5 / np.bincount(way)[way]
    between = balance @ covariance @ balance.T
    np.fill_diagonal(between, np.nan)
    return np.nanmedian(between, axis=1).clip(0)
