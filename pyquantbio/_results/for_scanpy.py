"""A test's result as scanpy ranks genes: a list for each of some groups."""

from dataclasses import dataclass

import numpy as np

from pyquantbio._results import store
from pyquantbio._results.schema import Part, Result, Test
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Floats

_OF_CONTRAST = {"scores": "t", "logfoldchanges": "log2fc", "pvals": "pvalue", "pvals_adj": "qvalue"}


@dataclass(frozen=True)
class Lists:
    """`columns` are genes by `names`, which are levels of the term `groupby` where there is one."""

    names: list[str]
    groupby: str | None
    reference: str
    columns: dict[str, Floats]


def lists(result: Result, contrast: str | None, subset: str | None) -> Lists:
    """A list for each subset, or else for each group against the rest, or else for each contrast."""
    chosen, groupby = store.chosen(result, contrast, subset), result.params.get("groupby")
    part, test = chosen[0]
    if part.subset is not None and subset is None:
        return _by_subset(result, chosen)
    if test.joint:
        return _against_rest(result, part, groupby)
    tests = [test for _, test in chosen]
    directions = [test.direction for test in tests if test.direction]
    if len(directions) < len(tests) or len({reference for _, reference in directions}) > 1:
        of_groups = groupby if len(part.facts["groups"]) else None  # by which scanpy's plots split the rows
        return Lists([test.name for test in tests], of_groups, "zero", _side_by_side(tests))
    groups, reference = [group for group, _ in directions], directions[0][1]
    if {*part.facts["groups"]} != {groups[0], reference}:
        return Lists(groups, groupby, reference, _side_by_side(tests))
    names = list(part.facts["groups"])  # each of two groups is the other's rest
    columns, signs = _side_by_side([test, test]), np.where(np.array(names) == reference, -1, 1)
    signed = {name: columns[name] * signs for name in ("scores", "logfoldchanges")}
    return Lists(names, groupby, "rest", columns | signed)


def _by_subset(result: Result, chosen: list[tuple[Part, Test]]) -> Lists:
    tests = [test for _, test in chosen]
    if any(test.joint for test in tests) or len({test.name for test in tests}) > 1:
        subsets = listing(dict.fromkeys(part.subset for part, _ in chosen))
        raise InputError(
            "scanpy takes one list of genes for each subset, so it needs one contrast. Choose it with "
            f"contrast=, test with group= and reference=, or choose one subset with subset=: {subsets}."
        )
    reference = tests[0].direction[1] if tests[0].direction else "zero"
    return Lists(
        [str(part.subset) for part, _ in chosen], result.params["by"], reference, _side_by_side(tests)
    )


def _against_rest(result: Result, part: Part, groupby: str | None) -> Lists:
    if "rest_qvalue" not in part.matrices:
        raise InputError(
            f"The {result.key!r} result has no test of each group against the rest, "
            "which scanpy needs. Run the test again, with groupby= or with contrasts=."
        )
    columns = {theirs: part.matrices[f"rest_{ours}"] for theirs, ours in _OF_CONTRAST.items()}
    return Lists(list(part.facts["groups"]), groupby, "rest", columns)


def _side_by_side(tests: list[Test]) -> dict[str, Floats]:
    return {
        theirs: np.column_stack([test.table[ours].to_numpy() for test in tests])
        for theirs, ours in _OF_CONTRAST.items()
    }
