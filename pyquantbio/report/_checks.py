"""Whether the experiment and the analysis can be trusted."""

from collections.abc import Iterator

import numpy as np
from anndata import AnnData

from pyquantbio._data import quality
from pyquantbio._methods.markers import comparisons
from pyquantbio._record import steps
from pyquantbio._results.wording import series
from pyquantbio.report._check import Check as Check
from pyquantbio.report._sample_checks import sample_checks
from pyquantbio.report._subject import Subject
from pyquantbio.stats.zscores import ON_LINE

LINES = "Fit of the lines"

_REGIONS = 10
_FAINT_REGIONS = 2
_TIMES_NOMINAL = 3
_CHANCE_SDS, _RARE_SDS = 5, 2.5
_UNTESTED = 0.5
_EXCESS_NEAR_ONE = 1.5


def checks(result: AnnData, samples: AnnData | None = None) -> list[Check]:
    """The quality checks that the data allow, failed ones first. They use up to 5,000 evenly spaced spots.

    Parameters
    ----------
    result, samples
        As in `write`. Without `samples`, comparisons get no checks of their slides.

    Returns
    -------
    Records with ``ok``, a ``title``, a ``message`` of one sentence, and the names of the ``suspects``.
    """
    return checks_of(Subject.of(result, samples))


def checks_of(subject: Subject) -> list[Check]:
    """As `checks`."""
    found: list[Check] = []
    if subject.samples is not None:
        grouped = steps.find(subject.data, "compare") or subject.step
        found += sample_checks(subject.samples, grouped.params.get("groupby"), grouped.params.get("layer"))
    if subject.step.name == "consensus":
        found += _lines(subject.data, subject.step.params["quantile"], subject.step.params["max_misses"])
    elif subject.step.name != "rank_markers":
        found += _pvalues(subject)
    if step := subject.latest("mixed_model"):
        found.append(_chains(subject.data, step.key))
    return sorted(found, key=lambda check: check.ok)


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
    span = f"{shown.min():.1%} to {shown.max():.1%} of probes pass the line (ideally {100 * nominal:.3g}%)"
    if ok:
        but = f"; the fit is poor against {series(bad)}, within the misses allowed" if bad else ""
        yield Check(True, LINES, f"Depending on intensity, {span}{but}.")
        return
    message = (
        f"The lines fit badly against {series(bad)}: depending on intensity, {span}, which favours "
        "some genes, so check the normalisation or try curves with spline_df."
    )
    yield Check(False, LINES, message, tuple(bad))


def _pvalues(subject: Subject) -> Iterator[Check]:
    table = subject.tested.test.table
    pvalue = table["pvalue"].to_numpy()
    known = pvalue[np.isfinite(pvalue)]
    constant = table["status"].isin(["constant", "unexpressed"]).sum()  # genes that are simply off
    if len(known) < (1 - _UNTESTED) * (len(pvalue) - constant):
        message = f"Only {len(known):,} of {len(pvalue):,} genes could be tested: look for gaps."
        yield Check(False, "Genes tested", message)
    if len(known) < 100:
        return
    high, even = (known > 0.8).mean(), 0.2
    if high > max(_EXCESS_NEAR_ONE * even, even + _CHANCE_SDS * np.sqrt(even / len(known))):
        message = (
            f"{high:.0%} of the p-values are above 0.8, where at most 20% are expected: the error is "
            "overestimated, as when a batch is missing from the model or a sample is mislabelled."
        )
        yield Check(False, "P-values", message)
    else:
        yield Check(True, "P-values", f"The p-values do not pile up near 1: {high:.0%} are above 0.8.")


def _chains(adata: AnnData, key: str) -> Check:
    facts, title = adata.uns[key], "Convergence"
    if not facts["converged"]:
        return Check(
            False, title, "The mixed model's chains have not converged: run it again with more draws."
        )
    return Check(
        True, title, f"The mixed model's chains agree (R-hat at most {facts['variance']['rhat'].max():.3f})."
    )
