"""What to show of any one gene: its value in each sample, or its level in each group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio._data.pseudobulk import N_CELLS
from pyquantbio._methods.markers import comparisons
from pyquantbio._methods.markers.ranking import Ranking
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio._results.wording import count
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.factors import nested

_JITTER = 0.17
_MOST_COLOURS = 7


@dataclass(frozen=True)
class GenePoints:
    """Points with `names`, whose values `read` gives as points by genes.

    A point stands near the number of its group in `groups`, or without groups at its value of the
    measurement `along`. The points of each of `lines` are joined.
    """

    kind: Literal["samples", "comparisons", "levels"]
    read: Callable[[Codes], Floats]
    names: list[str]
    groups: list[str]
    places: Floats
    colours: Codes
    unit: str
    caption: str
    along: str = ""
    lines: list[Codes] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)  # the colours' names, unless they are the groups'
    shares: Callable[[Codes], Floats] | None = None  # of the cells that express each gene


def of_samples(observed: ObservedSamples) -> GenePoints:
    """Each sample of a test, by group or along the tested slope."""
    unit, rows = observed.unit, np.arange(len(observed.obs))
    read = observed.logs
    if (
        observed.reference is not None
        and observed.design
        and observed.reference not in observed.design.groups
    ):
        unit, rows = f"log2 ratio to {observed.reference}", observed.profiles(np.zeros((len(rows), 0)))[0]

        def read(genes: Codes) -> Floats:
            return observed.profiles(observed.logs(genes))[1]

    obs, groups = observed.obs.iloc[rows], observed.groups[rows].remove_unused_categories()
    codes, names = groups.codes.astype(np.intp), list(groups.categories)
    places = obs[observed.slope].to_numpy(float) if observed.slope else codes.astype(float)
    column, pairs = _pairing(observed, obs, pd.factorize(places)[0])
    members = [np.flatnonzero(pairs == code) for code in np.unique(pairs[pairs >= 0])]
    lines = [each[np.argsort(places[each], kind="stable")] for each in members if np.ptp(places[each])]
    said = [_what_a_point_is(observed) + (", and a bar is a group's mean." if not observed.slope else ".")]
    said += [f"A line joins those with the same “{column}”."] * bool(lines)
    coloured = bool(observed.slope) and 1 < len(names) <= _MOST_COLOURS
    return GenePoints(
        "samples",
        read,
        list(obs.index),
        [] if observed.slope else names,
        places if observed.slope else places + _jitter(codes, pairs),
        codes * (coloured or not observed.slope),
        unit,
        " ".join(said),
        observed.slope or ":".join(term for term in observed.terms[:1]),
        lines,
        names * coloured,
    )


def of_markers(markers: Ranking) -> GenePoints:
    """From what the result keeps, so that no cell is read again."""
    if markers.step.name == "consensus":
        return _of_comparisons(markers.data, markers.groups[0])
    return _of_levels(markers)


def _of_comparisons(cmp: AnnData, group: str) -> GenePoints:
    """The level of both groups in each comparison."""
    points, n = comparisons.points(cmp), cmp.n_obs

    def read(genes: Codes) -> Floats:
        a, m = points.a[:, genes], points.m[:, genes]
        return np.vstack([a - m / 2, a + m / 2])

    others = list(cmp.obs_names)
    return GenePoints(
        "comparisons",
        read,
        others + [f"{group}, against {other}" for other in others],
        others,
        np.tile(np.arange(n, dtype=float), 2),
        np.repeat([0, 1], n),
        "log2 level",
        f"Each row is one comparison with {group}.",
        "Compared with",
        [np.array([row, n + row]) for row in range(n)],
        ["the group in that row", group],
    )


def _of_levels(markers: Ranking) -> GenePoints:
    step, groups, groupby = markers.step, markers.groups, markers.step.params["groupby"]
    if ("varm", f"{step.key}_level") in step.writes:
        levels = markers.data.varm[f"{step.key}_level"]
        unit = "log2 (1 + mean per million)" if step.params["sequencing"] else "mean log2 level"
    else:  # a group's mean ratio to the k - 1 others is k / (k - 1) times its distance from the mean of all
        levels = markers.data.varm[f"{step.key}_m_mean"] * (1 - 1 / len(groups))
        unit = "log2, minus the mean of the groups"
    shares = markers.columns.get("share_in")
    caption = f"The level in each {groupby}, highest first"
    return GenePoints(
        "levels",
        lambda genes: levels[genes].T,
        groups,
        groups,
        np.arange(len(groups), dtype=float),
        np.zeros(len(groups), np.intp),
        unit,
        caption + ("." if shares is None else ", with the share of its cells that express the gene."),
        groupby,
        shares=None if shares is None else lambda genes: shares[genes].T,
    )


def _what_a_point_is(observed: ObservedSamples) -> str:
    noun = "cell" if observed.data.cells else "sample"
    if len(observed.obs) < observed.n_rows:
        return f"The points are an even choice of {len(observed.obs):,} of the {count(observed.n_rows, noun)}"
    if N_CELLS in observed.obs and not observed.data.cells:
        return "A point is the sum of one sample's cells"
    return f"A point is {'a channel of a slide' if observed.data.two_colour else f'a {noun}'}"


def _pairing(observed: ObservedSamples, obs: pd.DataFrame, places: Codes) -> tuple[str, Codes]:
    """The finest unit that has samples in several places: a random term, or a block of a paired design."""
    random = [] if observed.design is None else observed.design.random
    units = {column for term in random for column in term.columns}
    dye = layout.find_column(obs, "dye") if observed.data.two_colour else None
    best, pairs = "", np.full(len(obs), -1)
    for column in [] if observed.data.cells else observed.terms:
        codes = pd.factorize(obs[column])[0]
        is_block = len(set(places)) < len(places) == len(set(zip(codes, places, strict=True)))
        is_unit = column not in (observed.slope, dye) and (column in units or is_block)
        if is_unit and not nested(codes, places) and codes.max() > max(pairs.max(), 0):
            best, pairs = column, codes
    return best, pairs


def _jitter(groups: Codes, pairs: Codes) -> Floats:
    """Each group's points side by side, with a unit's in the same place in every group."""
    order = pd.Series(pairs).groupby(groups).rank(method="dense" if pairs.max() >= 0 else "first")
    most = order.groupby(groups).transform("max")
    return (2 * _JITTER * ((order - 1) / (most - 1).clip(lower=1) - 0.5) * (most > 1)).to_numpy()
