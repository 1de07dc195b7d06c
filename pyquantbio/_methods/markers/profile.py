"""A group's profile: what is known of it beside M and A, and how comparisons keep that."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._record import steps
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Codes, Floats
from pyquantbio.stats.specificity import Expression

BY_GENE = ("per_million", "share", "variance")
_BY_GROUP = ("n_cells", "depth")


@dataclass(frozen=True)
class Profile:
    """`group` and `others` are rows of `expression`. `weakest` is as in `Groups`."""

    expression: Expression | None
    group: int
    others: Codes
    weakest: Floats | None = None
    pvalue: Floats | None = None

    @classmethod
    def of(cls, cmp: AnnData) -> "Profile":
        """What `stored` left, for the rows and genes that the comparisons still have."""
        facts = compare_facts(cmp)
        weakest, pvalue = (
            np.ravel(cmp.varm[k]) if k in cmp.varm and facts else None for k in ("weakest", "pvalue")
        )
        if not (facts and all(name in cmp.varm for name in BY_GENE)):
            return cls(None, 0, np.arange(0), None, pvalue)
        others = pd.Index(facts["others"]).get_indexer(cmp.obs_names) + 1
        if not others.all():
            raise InputError("The comparisons were renamed after pp.compare. Rename the groups before it.")
        by_gene = {name: np.ascontiguousarray(np.asarray(cmp.varm[name]).T) for name in BY_GENE}
        by_group: dict[str, Any] = {
            name: None if facts[name] is None else np.array(facts[name]) for name in _BY_GROUP
        }
        return cls(Expression(**by_gene, **by_group), 0, others, weakest, pvalue)

    def stored(self) -> tuple[dict[str, Floats], dict[str, Any]]:
        """For `varm` and for the record, with the group first and then the others."""
        single = {"weakest": self.weakest, "pvalue": self.pvalue}
        varm = {name: column[:, None] for name, column in single.items() if column is not None}
        if self.expression is None:
            return varm, {}
        rows, parts = np.append(self.group, self.others), vars(self.expression)
        varm |= {name: parts[name][rows].T for name in BY_GENE}
        return varm, {name: None if parts[name] is None else parts[name][rows] for name in _BY_GROUP}


def compare_facts(cmp: AnnData) -> dict[str, Any]:
    """What `pp.compare` recorded. Comparisons that a user built have nothing."""
    step = steps.find(cmp, "compare")
    return step.params if step else {}
