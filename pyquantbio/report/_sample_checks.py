"""Checks of the slides or samples themselves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout, quality, values
from pyquantbio._data.raw import is_raw
from pyquantbio._record import steps
from pyquantbio._results.wording import count, series
from pyquantbio.report._check import Check
from pyquantbio.stats.arrays import Floats
from pyquantbio.stats.clustering import pearson_distances
from pyquantbio.stats.slide_doubts import Doubt, doubts

DYE_LABELS = "Dye labels"

_MOST_SAMPLES = 1000  # more than that are cells, which have checks of their own in scanpy
_ZEROS_OF_CELLS = 0.7
_LOST, _LOST_IF_UNUSUAL = 0.5, 0.15
_SATURATED = 0.02
_SCANNER_TOP, _NEAR_TOP = 65_535, 65_000
_TIMES_USUAL = 3
_FURTHER = 0.15


def sample_checks(samples: AnnData, groupby: str | None, layer: str | None) -> Iterator[Check]:
    """Those that the data allow."""
    two_colour = layout.has_dyes(samples.obs)
    spots = quality.sampled_spots(samples)
    if not len(spots) or (samples.n_obs > _MOST_SAMPLES and not two_colour):
        return
    names = (layout.column(samples.obs, "array") if two_colour else samples.obs_names).astype(str)
    units, noun = np.asarray(names), "slide" if two_colour else "sample"
    log = values.dense(quality.measured(samples, layer)[:, spots])
    if two_colour and layout.column(samples.obs, "dye").nunique() == 2:
        yield from _dye_labels(quality.swaps(samples, layer=layer))
    elif groupby and (log == 0).mean() < _ZEROS_OF_CELLS:
        yield from _outliers(log, layout.labels(samples.obs, groupby), samples.obs_names)
    yield _lost(_worst_channel(np.isnan(log), units), noun, "foreground" in samples.layers)
    if "foreground" not in samples.layers:
        return
    foreground = values.dense(samples.layers["foreground"][:, spots])
    if not (foreground > _SCANNER_TOP).any():  # a scanner of more than 16 bits has no known ceiling
        yield _saturated(_worst_channel(foreground >= _NEAR_TOP, units), noun)
    if not steps.find(samples, "normalize") and is_raw(samples[:, spots], values.before_effects(samples)):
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


def _outliers(log: Floats, groups: pd.Categorical, names: pd.Index) -> Iterator[Check]:
    """Each sample's median distance to the rest of its group, in groups that have a majority."""
    distance = pd.Series(np.nan, names)
    for code in np.flatnonzero(np.bincount(groups.codes[groups.codes >= 0]) >= 3):
        rows = np.flatnonzero(groups.codes == code)
        within = pearson_distances(log[rows])
        np.fill_diagonal(within, np.nan)
        # The lower median, so that in a group of three one bad sample does not taint the other two.
        distance.iloc[rows] = pd.DataFrame(within).quantile(0.5, interpolation="lower").to_numpy()
    if distance.isna().all():
        return
    usual, title = distance.median(), "Replicates"
    far = distance[distance > max(_TIMES_USUAL * usual, usual + _FURTHER)].sort_values(ascending=False)
    if far.empty:
        span = f"{1 - distance.max():.2f} to {1 - distance.min():.2f}"
        yield Check(True, title, f"No sample stands far from the rest of its group (correlation {span}).")
    else:
        listed = series([f"{name} ({1 - value:.2f})" for name, value in far.items()])
        message = (
            f"Samples usually correlate at {1 - usual:.2f} with the rest of their group, but not {listed}: "
            "check for a failed array or a wrong label."
        )
        yield Check(False, title, message, tuple(far.index))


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
