"""A test's result as the page's lists."""

import numpy as np
import pandas as pd

from pyquantbio._methods import gene_points
from pyquantbio._results.schema import OK, UNEXPRESSED
from pyquantbio._results.tested import FDR, Tested
from pyquantbio._results.wording import count
from pyquantbio.report._findings import Column, Findings, Outcome, Overview, OverviewRow, View
from pyquantbio.report._subject import Subject
from pyquantbio.stats.arrays import Codes

_IN_OVERVIEW = 4
_UNTESTED = {
    UNEXPRESSED: Outcome("Too few counts", "It was not tested: too few samples have enough counts of it."),
    "constant": Outcome("Constant", "It was not tested: it has the same value in every sample."),
}
_EFFECTS = {
    "log2 range": "The highest group minus the lowest.",
    "Largest log2 change": "The size of the largest of the contrasts.",
    "log2 F": "The logarithm of the test statistic.",
}


def findings_of_tests(subject: Subject) -> Findings:
    """A view for each contrast in each subset. The page opens with the largest subset's first."""
    subsets = [observed.subset for observed in subject.observed]
    views = [_view(subject, shown, subsets.index(shown.part.subset)) for shown in subject.tests]
    sizes = [shown.part.facts.get("n_cells", shown.part.facts.get("n_samples", 0)) for shown in subject.tests]
    by, terms = subject.step.params.get("by"), subject.tests[0].part.facts.get("terms")
    scope = [
        count(len(views[0].order), subject.noun),
        *subject.rows_used(),
        *[f"model: {terms}"] * bool(terms),
    ]
    return Findings(
        scope,
        views,
        [gene_points.of_samples(observed) for observed in subject.observed],
        called=f"called at FDR {FDR:.0%}",
        views_of="Contrast",
        subsets_of=by,
        overview=_overview(subject, views) if len(views) > 1 else None,
        first=int(np.argmax(sizes)),
    )


def title_of(subject: Subject, shown: Tested) -> str:
    """What tells this test from the result's others."""
    name = shown.name if not (shown.test.joint and shown.contrasts) else "Any of the contrasts"
    if shown.part.subset is None:
        return name
    return shown.part.subset if len(shown.part.tests) == 1 else f"{shown.part.subset}: {name}"


def _view(subject: Subject, shown: Tested, evidence_index: int) -> View:
    calls, call = _calls(shown)
    title, effect = shown.effect
    columns = [Column(title, "decimal", effect, _EFFECTS.get(title) or _meaning(shown), True, "effect")]
    if shown.of_groups:
        groups, effects = np.array(shown.part.facts["groups"], object), shown.part.matrices["effects"]
        highest = np.where(np.isnan(effect), "", groups[np.nan_to_num(effects, nan=-np.inf).argmax(axis=1)])
        columns.insert(0, Column.of_words("Highest in", highest, "The group with the highest fitted level."))
    if shown.test.joint:
        columns.append(Column("F", "decimal", shown.column("F"), "The test statistic."))
    elif np.isfinite(ends := np.c_[shown.column("ci_low"), shown.column("ci_high")]).any():
        help = "The confidence interval of the log2 fold change."
        columns.append(Column("95% interval", "interval", ends, help, role="interval", parts=["low", "high"]))
    unit = subject.observed[evidence_index].unit
    columns += [
        Column("Mean", "decimal", shown.column("mean"), f"The average {unit}.", role="mean"),
        Column("P-value", "pvalue", shown.column("pvalue"), "For this gene alone.", role="pvalue"),
        Column(
            "Q-value", "pvalue", shown.column("qvalue"), "The false discovery rate down to this gene.", True
        ),
    ]
    name = shown.name if not (shown.test.joint and shown.contrasts) else "Any of the contrasts"
    return View(
        name,
        title_of(subject, shown),
        shown.order,
        calls,
        call,
        columns,
        shown.part.subset,
        evidence_index,
        shown.histogram.tolist(),
    )


def _meaning(shown: Tested) -> str:
    if shown.test.direction is None:
        return f"The estimate of {shown.test.name}; for a slope, the change for each unit."
    return "{} minus {}: 1 is twice as high, and -1 half as high.".format(*shown.test.direction)


def _calls(shown: Tested) -> tuple[list[Outcome], Codes]:
    passes, lfc = f"Its q-value is below {FDR:g}.", shown.result.params.get("lfc")
    claim = f"a change of more than {lfc:g} in log2" if lfc else "a difference"
    higher, lower = ("Differs", "Differs") if shown.test.joint else shown.ways
    status, names = pd.factorize(shown.test.table["status"])
    calls = [
        Outcome(higher, passes, "up"),
        Outcome(lower, passes, "down"),
        Outcome(f"Q-value above {FDR:g}", f"The data do not show {claim}. They do not rule one out, either."),
        *(
            _UNTESTED.get(name, Outcome("Not tested", f"Its status is “{name}”." * (name != OK)))
            for name in names
        ),
    ]
    called = shown.called()
    down = np.zeros_like(called) if shown.test.joint else shown.column("log2fc") < 0
    return calls, np.select(
        [called & ~down, called, np.isfinite(shown.column("qvalue"))], [0, 1, 2], 3 + status
    )


def _overview(subject: Subject, views: list[View]) -> Overview:
    by, rows = subject.step.params.get("by"), []
    directed = [shown for shown in subject.tests if not shown.test.joint]
    ways = {shown.ways for shown in directed}
    higher, lower = next(iter(ways)) if len(ways) == 1 else ("Up", "Down")
    for index, (shown, view) in enumerate(zip(subject.tests, views, strict=True)):
        called = shown.order[shown.called()[shown.order]]
        up, down = shown.up_and_down
        counts = {
            "Samples": subject.observed[view.evidence].n_rows if by else None,
            "Cells": shown.part.facts.get("n_cells") if by else None,
            "Tested": len(shown.pvalues),
            "Called": len(called),
            lower: None if shown.test.joint else down,
            higher: None if shown.test.joint else up,
        }
        best = ", ".join(subject.names[called[:_IN_OVERVIEW]].str[:20])
        rows.append((index, counts, down, up if not shown.test.joint else len(called) * (not directed), best))
    titles = [title for title in rows[0][1] if any(row[1][title] is not None for row in rows)]
    skipped = [
        f"{name} was not tested: {why}" for name, why in subject.step.params.get("skipped", {}).items()
    ]
    return Overview(
        by or "Contrast",
        titles,
        ["Samples", "Cells", "Tested"],
        [
            OverviewRow(index, [counts[title] for title in titles], down, up, best)
            for index, counts, down, up, best in rows
        ],
        " ".join([f"The false discovery rate of {FDR:.0%} holds for each row by itself.", *skipped]),
    )
