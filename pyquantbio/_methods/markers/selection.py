"""One group's columns: the paper's, and for sequencing data those that select and order by specificity."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyquantbio._methods.markers.columns import first_failure
from pyquantbio._methods.markers.profile import Profile
from pyquantbio._methods.markers.rule import Grounds, QuantileRule
from pyquantbio.errors import InputError, check_choice
from pyquantbio.stats.arrays import Floats, Mask
from pyquantbio.stats.consensus import ROUNDING, highest, lowest, mean
from pyquantbio.stats.fdr import benjamini_hochberg
from pyquantbio.stats.specificity import FDR, Expression, gap, is_large, log2_ratio, specificity

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Selection:
    """The options of `tl.consensus`. `facts` are those of `Groups`, with the test's ``model``."""

    rank_by: str | None
    min_fold_change: float
    min_share: float
    paper: QuantileRule

    def settled(
        self, facts: dict[str, Any], expression: Expression | None, quantiles: Floats, n_comparisons: int
    ) -> "Selection":
        """Checked, and with the defaults that depend on the data."""
        rank_by = self.rank_by or ("specificity" if facts.get("sequencing") else "score")
        check_choice("ranking", rank_by, ("specificity", "score"))
        if rank_by == "specificity" and expression is None:
            raise InputError(
                "Ranking by specificity needs the groups' expression levels, which these data lack. Use "
                'rank_by="score".'
            )
        if not (1 <= self.min_fold_change < np.inf and 0 <= self.min_share <= 1):
            raise InputError(
                "min_fold_change must be at least 1 and min_share in [0, 1], "
                f"not {self.min_fold_change} and {self.min_share}."
            )
        paper = self.paper.settled(quantiles, n_comparisons, facts.get("flat", False))
        return replace(self, rank_by=rank_by, paper=paper)

    def params(self, facts: dict[str, Any], expression: Expression | None) -> dict[str, Any]:
        """For the record, with what the rule's sentence needs to know of the data."""
        own = asdict(self)
        about = {"noise": expression and expression.noise, "tested": bool(facts.get("model"))}
        return own.pop("paper") | own | about | {"flat": facts.get("flat", False)}

    def columns(self, grounds: Grounds, profile: Profile, controls: Mask) -> Columns:
        paper = self.paper.apply(grounds, controls)
        columns, expression = dict(paper), profile.expression
        if profile.pvalue is not None:
            columns |= {"pvalue": profile.pvalue, "qvalue": benjamini_hochberg(profile.pvalue)}
        if expression is None:
            return columns
        if expression.n_cells is not None:
            columns["share_in"] = expression.share[profile.group]
            columns["share_out"] = mean(expression.share, profile.others, expression.n_cells[profile.others])
        if self.rank_by == "specificity":
            columns |= {"marker_quantile": paper["marker"], "depleted_quantile": paper["depleted"]}
            columns |= self._by_specificity(expression, profile, columns.get("qvalue"), controls)
        return columns

    def _by_specificity(
        self, expression: Expression, profile: Profile, qvalue: Floats | None, controls: Mask
    ) -> Columns:
        group, rivals = profile.group, expression.rivals(profile.group, profile.others)
        own, theirs = expression.per_million[group], expression.per_million[rivals]
        up, down = (
            gap(expression, group, rivals[nearest(theirs)], sign, self.min_fold_change, self.min_share)
            for nearest, sign in ((highest, 1), (lowest, -1))
        )
        failures = {
            "control": controls,
            "not measured": np.isnan(up.log2fc),
            "not the highest": up.log2fc <= ROUNDING,
            "fold change too small": ~up.large,
        }
        if profile.weakest is not None:
            over_rival = up.log2fc + log2_ratio(profile.weakest, own)
            failures["not in every joined group"] = ~is_large(over_rival, self.min_fold_change)
        failures |= {"in too few cells": ~up.common, "within sampling noise": ~up.clear}
        # Between cells, sampling noise was the test. Between samples, it is only the least that can vary.
        if expression.n_cells is None and qvalue is not None and not np.isnan(qvalue).all():
            failures["not significant"] = ~(qvalue < FDR)
        failed = first_failure(failures)
        depleted = ~controls & down.large & down.common & down.clear
        place = np.zeros(len(expression.per_million), np.int16)
        place[profile.others] = np.arange(len(profile.others))
        return {
            "marker": failed == 0,
            "depleted": depleted,
            "failed": failed,
            "specificity": specificity(expression, group, rivals),
            "log2fc_rest": log2_ratio(own, mean(theirs)),
            "closest": np.where(
                np.isnan(up.log2fc), np.int16(-1), place[np.where(depleted, down.rival, up.rival)]
            ),
            "log2fc_closest": np.where(depleted, down.log2fc, up.log2fc),
        }
