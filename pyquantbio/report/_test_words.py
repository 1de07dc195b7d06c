"""A test's result in plain words."""

import numpy as np

from pyquantbio._results.schema import UNEXPRESSED
from pyquantbio._results.tested import FDR, Tested
from pyquantbio._results.wording import count, series
from pyquantbio.report._findings import Words
from pyquantbio.report._of_tests import title_of
from pyquantbio.report._subject import Subject

_MOST_GROUPS_NAMED = 4
_MOST_CONTRASTS, _MOST_SUBSETS = 12, 4
_NO_PROOF = "That does not show that there is no effect: the study may be too small to tell."


def words_of_tests(subject: Subject) -> Words:
    """Of the contrasts where there are any, and else of the joint tests."""
    main = [shown for shown in subject.tests if shown.test.joint == shown.part.tests[0].joint]
    called = np.any([shown.called() for shown in main], axis=0)
    tested = np.any([np.isfinite(shown.column("pvalue")) for shown in main], axis=0)[main[0].order]
    n_contrasts, by = len({shown.name for shown in main}), subject.step.params.get("by")
    verb, rest = (
        _claim(subject, main[0]) if n_contrasts == 1 else ("differ", f"in any of {n_contrasts} contrasts")
    )
    title = f"{subject.noun.capitalize()}s that {verb} {rest}" + (f", in each {by}" if by else "")
    where = f" in at least one {by}" if by else ""
    if lfc := subject.step.params.get("lfc"):
        where += f" by more than {2**lfc:.3g}-fold"
    finding = (
        f"{f'{called.sum():,}' if called.any() else 'None'} of {count(int(tested.sum()), subject.noun)} "
        f"{verb}{'s' * int(called.sum() < 2)} {rest}{where}, at a false discovery rate of {FDR:.0%}."
    )
    details = (
        [_NO_PROOF]
        if not called.any()
        else _one(subject, main[0])
        if len(main) == 1
        else _each(subject, main)
    )
    details += _not_tested(subject, main, tested) + _follow_up(subject)
    caveat = (
        f"Only {subject.data.n_vars:,} of the {subject.n_genes:,} genes that the test had are still in this "
        "object. The counts are of those, and their q-values are as they were."
    )
    return Words(title, finding, details, [caveat] * subject.sliced)


def _claim(subject: Subject, shown: Tested) -> tuple[str, str]:
    """A verb, and the rest of what the called genes do."""
    groups, params = list(shown.part.facts["groups"]), shown.result.params
    hypothesis = shown.part.facts.get("hypothesis", shown.test.name)
    if hypothesis.startswith("the interaction "):
        return "show", f"an interaction of {series(hypothesis.removeprefix('the interaction ').split(':'))}"
    design, asked = subject.observed[0].design, params.get("request", {}).get("contrasts")
    if design and not asked and not groups and len(term := design.coding.terms[design.tested[0]]) > 1:
        return "show", f"an interaction of {series([part.name for part in term])}"
    if shown.test.direction:
        return "differ", "between {} and {}".format(*shown.test.direction)
    if shown.test.joint and groups:
        many = f"the {len(groups)} groups of {params['groupby']}"
        return "differ", f"between {series(groups) if len(groups) <= _MOST_GROUPS_NAMED else many}"
    if asked:
        return "differ", f"in the contrast {shown.name}"
    return "change", f"with {hypothesis.removeprefix('any effect of ').removeprefix('the slope of ')}"


def _one(subject: Subject, shown: Tested) -> list[str]:
    said = []
    if not shown.test.joint:
        up, down = shown.up_and_down
        if direction := shown.test.direction:
            said.append(f"In {direction[0]}, {up:,} {'is' if up == 1 else 'are'} higher and {down:,} lower.")
        else:
            said.append(f"Of those, {up:,} {'goes' if up == 1 else 'go'} up and {down:,} down.")
    return said + subject.strongest(shown.order[shown.called()[shown.order]])


def _each(subject: Subject, tests: list[Tested]) -> list[str]:
    """The counts of each list that has any. Of many, only the longest are named."""
    found = [shown for shown in tests if shown.called().any()]
    most = _MOST_SUBSETS if subject.step.params.get("by") else _MOST_CONTRASTS
    if len(found) > most:
        found.sort(key=lambda shown: -shown.called().sum())
    each = [
        f"{title_of(subject, shown)} has "
        + (
            f"{shown.called().sum():,}"
            if shown.test.joint
            else "{:,} up and {:,} down".format(*shown.up_and_down)
        )
        for shown in found[:most]
    ]
    ways = {shown.test.direction for shown in tests}
    said = ["; ".join(each) + ("; the others have fewer." if found[most:] else ".")]
    if len(ways) == 1 and (direction := ways.pop()):
        said.append(f"Up means higher in {direction[0]}.")
    if none := [title_of(subject, shown) for shown in tests if not shown.called().any()]:
        said.append(f"None was found for {series(none)}.")
    return said


def _not_tested(subject: Subject, tests: list[Tested], tested: np.ndarray) -> list[str]:
    params, order, said = subject.step.params, tests[0].order, []
    faint = np.all([shown.test.table["status"] == UNEXPRESSED for shown in tests], axis=0)[order]
    other = f"other {subject.noun}"
    if faint.any():
        said.append(f"{count(int(faint.sum()), other)} had too few counts to test.")
    if (failed := ~tested & ~faint).any():
        said.append(f"{count(int(failed.sum()), other)} could not be tested.")
    if skipped := list(params.get("skipped", {})):
        said.append(f"{series(skipped)} could not be tested.")
    if empty := [name for shown in tests for name in shown.part.facts.get("empty", [])]:
        said.append(f"Samples without any value were left out: {series(list(dict.fromkeys(empty)))}.")
    if (reference := subject.observed[0].reference) and reference not in tests[0].part.facts["groups"]:
        said.append(f"The common reference, {reference}, was fitted but not tested.")
    return said


def _follow_up(subject: Subject) -> list[str]:
    said = []
    if step := subject.latest("mixed_model"):
        facts = subject.data.uns[step.key]
        if (share := facts["shares"]["share"].get(f"gene:{facts['groupby']}")) is not None:
            said.append(f"Differences by {facts['groupby']} make up {share:.0%} of a gene's variance.")
    if (step := subject.latest("cluster_samples")) and "truth" in (facts := subject.data.uns[step.key]):
        said.append(
            f"Clusters on {count(len(facts['genes']), 'gene')} match {facts['truth']} with an adjusted "
            f"Rand index of {facts['adjusted_rand']:.2f} (1 is perfect); genes chosen on the same samples "
            "make that optimistic."
        )
    return said
