"""Whether the experiment and the analysis can be trusted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import quality
from pyquantbio._methods.markers import comparisons
from pyquantbio._results.wording import count, series
from pyquantbio.report._check import Check as Check
from pyquantbio.report._fit_checks import BATCHES, OUTLIERS, SHIFT, SWAPS, fit_checks
from pyquantbio.report._result_checks import result_checks
from pyquantbio.report._sample_checks import DYE_LABELS, sample_checks
from pyquantbio.report._subject import Subject
from pyquantbio.stats.specificity import FEWEST_CELLS
from pyquantbio.stats.zscores import ON_LINE

LINES = "Fit of the lines"

_REGIONS = 10
_FAINT_REGIONS = 2
_TIMES_NOMINAL = 3
_CHANCE_SDS, _RARE_SDS = 5, 2.5


def checks(result: AnnData, samples: AnnData | None = None, *, key: str | None = None) -> list[Check]:
    """The quality checks that the data allow, failed ones first.

    Parameters
    ----------
    result, samples, key
        As in `write`. Without `samples`, comparisons get no checks of their slides.

    Returns
    -------
    Records with ``ok``, a ``title``, a ``message`` of one sentence, and the names of the ``suspects``.
    One that fails in a level of ``by=`` has that ``subset``, and one that blames a column has the ``column``.
    """
    return checks_of(Subject.of(result, samples, key))


def checks_of(subject: Subject) -> list[Check]:
    """As `checks`."""
    found: list[Check] = []
    if subject.samples is not None and subject.observed:
        found += sample_checks(subject.samples, subject.observed, subject.grouping.get("layer"))
    derived = [slot[1] for step in subject.history for slot in step.writes if slot[0] == "obs"]
    in_subsets = []
    for observed in [] if subject.sliced else subject.observed:
        own = [] if observed.data.cells else list(fit_checks(observed, derived))
        own += result_checks([shown for shown in subject.tests if shown.part.subset == observed.subset])
        in_subsets += [replace(check, subset=observed.subset) for check in own]
    found += _over_subsets(in_subsets, len(subject.observed))
    if subject.step.name == "consensus" and subject.markers and subject.markers.ranked_by == "score":
        found += _lines(subject.data, subject.step.params["quantile"], subject.step.params["max_misses"])
    if subject.markers and subject.of_cells and len(subject.group_sizes()):
        found.append(_group_sizes(subject.group_sizes()))
    if step := subject.latest("mixed_model"):
        found.append(_chains(subject.data, step.key))
    return sorted(found, key=lambda check: check.ok)


def verdict(subject: Subject, found: list[Check]) -> tuple[str, str, str]:
    """For a page on which nothing failed: a headline, what was checked, and what was not."""
    titles = list(dict.fromkeys(check.title for check in found))
    if subject.of_cells:
        limits = "The cells themselves, and their labels, were not checked."
    elif not subject.observed:
        limits = (
            "The samples themselves were not checked, because the report was written without their values."
        )
    elif subject.sliced:
        limits = "The samples and the p-values were not checked, because genes were dropped after the test."
    else:
        usual = [DYE_LABELS] if subject.observed[0].data.two_colour else [OUTLIERS, SWAPS]
        usual += [SHIFT, BATCHES] * bool(subject.tests and not subject.observed[0].data.two_colour)
        absent = [title.lower() for title in usual if title not in titles]
        limits = f"Not checked, for want of samples or genes: {series(absent)}. " * bool(absent)
        if cut := next((each for each in subject.observed if len(each.obs) < each.n_rows), None):
            limits += f"The checks took an even choice of {len(cut.obs):,} of the {cut.n_rows:,} samples. "
        limits += "Small subsets allow fewer checks than large ones. " * (len(subject.observed) > 1)
        limits += "No check can see a batch that coincides with the groups."
    if not found:
        return "Nothing was checked", "", limits
    headline = f"No problem was found in {count(len(titles), 'check')}"
    return headline, f"Checked: {series([title.lower() for title in titles], most=20)}.", limits


def _over_subsets(found: list[Check], n_subsets: int) -> Iterator[Check]:
    """Each failure with its subset's name, or else one line for a check that passed wherever it was made."""
    for title in dict.fromkeys(check.title for check in found):
        same = [check for check in found if check.title == title]
        if same[0].subset is None:
            yield from same
        elif failed := [check for check in same if not check.ok]:
            yield from (replace(check, message=f"In {check.subset}: {check.message}") for check in failed)
        elif len(same) == n_subsets:
            yield Check(True, title, f"Nothing was found in any of the {count(n_subsets, 'subset')}.")
        else:
            where = series([str(check.subset) for check in same], most=12)
            said = f"Nothing was found in {where}; the other subsets are too small to judge."
            yield Check(True, title, said)


def _group_sizes(sizes: pd.Series) -> Check:
    small, title = sizes[sizes < FEWEST_CELLS], "Group sizes"
    if small.empty:
        return Check(True, title, f"The smallest group, {sizes.idxmin()}, has {sizes.min():,} cells.")
    message = (
        f"There are very few cells of {series([f'{name} ({size})' for name, size in small.items()])}, so one "
        "doublet can make a marker there: treat those lists with care."
    )
    return Check(False, title, message, tuple(small.index))


def _lines(cmp: AnnData, quantile: float, max_misses: int) -> Iterator[Check]:
    """The line that selects should leave the same share of probes above it at every intensity."""
    points, lines, spots = comparisons.points(cmp), comparisons.lines(cmp), quality.sampled_spots(cmp)
    line = np.abs(lines.quantiles - quantile).argmin()
    nominal, shares, bad = 1 - lines.quantiles[line], {}, []
    for row, other in enumerate(cmp.obs_names):
        used = spots[points.fitted[row, spots]]
        if len(used) < _REGIONS:
            continue
        used = used[np.argsort(points.a[row, used])]
        above = points.m[row, used] > lines.at(row, points.a[row, used])[line] + ON_LINE
        shares[other] = np.array([region.mean() for region in np.array_split(above, _REGIONS)])
        chance = np.sqrt(nominal * _REGIONS / len(used))
        crowded = shares[other] > max(_TIMES_NOMINAL * nominal, nominal + _CHANCE_SDS * chance)
        # Few pass among the faintest genes of good data too, and one empty region may be chance.
        empty = shares[other][_FAINT_REGIONS:] < min(nominal / _TIMES_NOMINAL, nominal - _RARE_SDS * chance)
        if crowded.any() or empty.sum() > 1:
            bad.append(other)
    if not shares:
        return
    bad.sort(key=lambda other: -shares[other].std())
    ok = len(bad) <= max_misses  # so few cannot cost a marker its place
    shown = np.array([shares[other] for other in (shares if ok else bad)])
    span = f"{shown.min():.1%} to {shown.max():.1%} of genes pass the line (ideally {100 * nominal:.3g}%)"
    if ok:
        but = f"; the fit is poor against {series(bad)}, within the misses allowed" if bad else ""
        yield Check(True, LINES, f"Depending on intensity, {span}{but}.")
        return
    message = (
        f"The lines fit badly against {series(bad)}: depending on intensity, {span}, which favours "
        "some genes, so check the normalisation or try curves with spline_df."
    )
    yield Check(False, LINES, message, tuple(bad))


def _chains(adata: AnnData, key: str) -> Check:
    facts, title = adata.uns[key], "Convergence"
    if not facts["converged"]:
        return Check(
            False, title, "The mixed model's chains have not converged: run it again with more draws."
        )
    return Check(
        True, title, f"The mixed model's chains agree (R-hat at most {facts['variance']['rhat'].max():.3f})."
    )
