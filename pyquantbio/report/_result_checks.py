"""Checks of a test's result."""

from collections.abc import Iterator

import numpy as np

from pyquantbio._results.schema import UNEXPRESSED
from pyquantbio._results.tested import Tested
from pyquantbio.report._check import Check

BALANCE, PVALUES = "One-sided results", "P-values"

_UNTESTED = 0.5
_FEWEST_GENES, _FEWEST_CALLED = 100, 20
_ONE_WAY, _LEANING, _WHOLESALE = 0.9, 0.7, 0.2
_EXCESS_NEAR_ONE = 1.5
_CHANCE_SDS = 5


def result_checks(tests: list[Tested]) -> Iterator[Check]:
    """Of the tests of one subset. Each check speaks for the contrast in which it fares worst."""
    if not tests:
        return
    first = tests[0]
    # Genes that are simply off are no fault.
    varying = (~first.test.table["status"].isin(["constant", UNEXPRESSED])).to_numpy()[first.order].sum()
    if len(first.pvalues) < (1 - _UNTESTED) * varying:
        message = f"Only {len(first.pvalues):,} of {varying:,} genes could be tested: look for gaps."
        yield Check(False, "Genes tested", message)
    tests = [shown for shown in tests if len(shown.pvalues) >= _FEWEST_GENES]
    if contrasts := [shown for shown in tests if not shown.test.joint]:
        yield _balance(contrasts)
    if tests and not first.result.params.get("lfc"):  # against a threshold, most p-values should be near 1
        yield _pile_up(tests)


def _balance(contrasts: list[Tested]) -> Check:
    """A real response can be all one way, but it leaves the other genes where they were."""
    shares = []
    for shown in contrasts:
        (up, down), changes = shown.up_and_down, shown.column("log2fc")[np.isfinite(shown.column("pvalue"))]
        shares.append((changes > 0).mean())
        most, leaning = max(up, down), shares[-1] if up > down else (changes < 0).mean()
        one_way = up + down >= _FEWEST_CALLED and most >= _ONE_WAY * (up + down)
        if one_way and (leaning > _LEANING or most > _WHOLESALE * len(shown.pvalues)):
            way, which = shown.ways[up < down], f" in {shown.name}" * (len(contrasts) > 1)
            message = (
                f"{most:,} of the {up + down:,} genes that are called{which} are {way[0].lower()}{way[1:]}, "
                f"and {leaning:.0%} of all genes lean that way, as when the groups differ in depth, "
                "brightness or loading: check the normalisation."
            )
            return Check(False, BALANCE, message)
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))
    return Check(True, BALANCE, f"The result is no shift of all genes one way: {span} of them lean upwards.")


def _pile_up(tests: list[Tested]) -> Check:
    shown = max(tests, key=lambda shown: (shown.pvalues > 0.8).mean())
    high, even = (shown.pvalues > 0.8).mean(), 0.2
    if high <= max(_EXCESS_NEAR_ONE * even, even + _CHANCE_SDS * np.sqrt(even / len(shown.pvalues))):
        most = "at most " * (len(tests) > 1)
        return Check(True, PVALUES, f"The p-values do not pile up near 1: {most}{high:.0%} are above 0.8.")
    which = f" of {shown.name}" * (len(tests) > 1)
    message = (
        f"{high:.0%} of the p-values{which} are above 0.8, where at most 20% are expected: the error is "
        "overestimated, as when a batch is missing from the model or a sample is mislabelled."
    )
    return Check(False, PVALUES, message)
