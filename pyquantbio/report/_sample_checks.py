"""Checks of the slides or samples as they were measured: their dyes, their gaps and the scanner's range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, quality, values
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio._results.wording import count, series
from pyquantbio.report._check import Check
from pyquantbio.stats.slide_doubts import Doubt, doubts

DYE_LABELS = "Dye labels"

_LOST, _LOST_IF_UNUSUAL = 0.5, 0.15
_SATURATED = 0.02
_SCANNER_TOP, _NEAR_TOP = 65_535, 65_000
_TIMES_USUAL = 3


def sample_checks(samples: AnnData, observed: list[ObservedSamples], layer: str | None) -> Iterator[Check]:
    """Those that the data allow."""
    data, spots = observed[0].data, quality.sampled_spots(samples)
    if data.cells or data.kind == "counts" or not len(spots):
        return
    noun = "slide" if data.two_colour else "sample"
    if data.two_colour and layout.has_cyanines(samples.obs):
        yield from _dye_labels(quality.swaps(samples, layer=layer))
    lost = [_worst_channel(np.isnan(each.at_spots), _units(each.obs)) for each in observed if len(each.spots)]
    if lost:
        yield _lost(pd.concat(lost).sort_values(ascending=False), noun, "foreground" in samples.layers)
    if "foreground" not in samples.layers:
        return
    foreground = values.dense(samples.layers["foreground"][:, spots])
    if not (foreground > _SCANNER_TOP).any():  # a scanner of more than 16 bits has no known ceiling
        yield _saturated(_worst_channel(foreground >= _NEAR_TOP, _units(samples.obs)), noun)
    if data.raw:
        yield Check(
            False, "Normalisation", "These are raw scanner values: run pqb.pp.normalize, then the analysis."
        )


def _dye_labels(swaps: quality.Swaps) -> Iterator[Check]:
    found, names = swaps.agreement, np.array(swaps.slides.names, object)
    raised = doubts(found)
    for doubt in raised:
        yield Check(False, DYE_LABELS, _explain(doubt, swaps), tuple(names[doubt.slides]))
    if not raised and (has := found.replicate.any(axis=1)).any():
        low, high = (f"{bound:.2f}" for bound in np.quantile(found.mean(found.replicate)[has], [0, 1]))
        span = low if low == high else f"{low} to {high}"
        alone = f"; {count(int((~has).sum()), 'slide')} had none to compare with" if not has.all() else ""
        yield Check(
            True, DYE_LABELS, f"No slide contradicts its dye swap or replicates (correlation {span}){alone}."
        )


def _explain(doubt: Doubt, swaps: quality.Swaps) -> str:
    one = len(doubt.slides) == 1
    slides = f"{'slide' if one else 'slides'} {series([swaps.slides.names[index] for index in doubt.slides])}"
    r, look = (
        f"(correlation {doubt.correlation:.2f})",
        "check whether Cy3 and Cy5 are swapped in the sample sheet",
    )
    in_a_pair = swaps.agreement.replicate[doubt.slides[0]].sum() == 1
    against = f"its partner {r} and to other slides" if in_a_pair else f"the replicates {r}"
    return {
        "reversed": f"S{slides[1:]} {'looks' if one else 'look'} mislabelled: the ratios run opposite to "
        f"{against}, so {look}.",
        "either": f"S{slides[1:]} contradict each other {r}, and the data cannot tell which is right: check "
        "the Cy3 and Cy5 labels of each in the sample sheet.",
        "dye": f"The ratios on {slides} follow the dye and not the sample {r}: either the sample sheet lists "
        "a dye swap that was not made, or dye bias outweighs the difference between the groups.",
        "opposed": f"The ratios on {slides} run opposite to the others that share a group {r}: unless you "
        f"expect that of these samples, {look}.",
        "unlike": f"The ratios on {slides} hardly agree with the replicates {r}, although other slides do: "
        "check for a failed hybridisation or a wrong file.",
        "strayed": f"The ratios on {slides} match those of other groups {r} better than their own "
        "replicates: check the sample sheet for exchanged samples.",
    }[doubt.kind]


def _units(obs: pd.DataFrame) -> np.ndarray:
    return np.asarray((layout.column(obs, "array") if layout.has_dyes(obs) else obs.index).astype(str))


def _worst_channel(marked: np.ndarray, units: np.ndarray) -> pd.Series:
    return pd.Series(marked.mean(axis=1)).groupby(units, sort=False).max().sort_values(ascending=False)


def _lost(shares: pd.Series, noun: str, scanned: bool) -> Check:
    title, state = (
        ("Flagged spots", "flagged as bad or missing") if scanned else ("Missing values", "missing")
    )
    bad = shares[shares > min(_LOST, max(_LOST_IF_UNUSUAL, _TIMES_USUAL * shares.quantile(0.5, "lower")))]
    if bad.empty:
        return Check(True, title, _at_most(shares, noun, state))
    message = f"Many values are {state} on {_listed(bad, noun)}: look at the raw data."
    return Check(False, title, message, tuple(bad.index))


def _saturated(shares: pd.Series, noun: str) -> Check:
    title, bad = "Saturation", shares[shares > _SATURATED]
    if bad.empty:
        return Check(True, title, _at_most(shares, noun, "saturated"))
    message = (
        f"Many spots are saturated on {_listed(bad, noun)}, which flattens the ratios of the brightest "
        "genes: scan again at a lower gain if you can."
    )
    return Check(False, title, message, tuple(bad.index))


def _at_most(shares: pd.Series, noun: str, state: str) -> str:
    if not shares.any():
        return f"None of the values examined is {state}."
    return f"At most {max(shares.max(), 0.001):.1%} of a {noun}'s values are {state}."


def _listed(shares: pd.Series, noun: str) -> str:
    return f"{noun}{'s' * (len(shares) > 1)} " + series(
        [f"{name} ({share:.0%})" for name, share in shares.items()]
    )
