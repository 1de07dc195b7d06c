"""What every test gives, whichever method made it.

A `Result` has a `Part` for each subset of ``by=``, or just one. A part has a `Test` for each hypothesis.
Every table and matrix has a row for each column of the AnnData, in its order.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pyquantbio.stats.arrays import Codes, Floats

# The columns of every test, and those that a single contrast adds. Effects and levels are in log2.
EVERY_TEST = ("F", "df_num", "df_den", "pvalue", "qvalue", "status")
ONE_CONTRAST = ("log2fc", "se", "ci_low", "ci_high", "t", "mean")

OK = "ok"
UNEXPRESSED = "unexpressed"  # left out by the count filter


@dataclass(frozen=True)
class Test:
    """One hypothesis: a contrast, or the joint F of several.

    `table` has `EVERY_TEST`, ``mean``, for one contrast `ONE_CONTRAST`, and then the method's own columns.
    """

    name: str
    table: pd.DataFrame
    direction: tuple[str, str] | None = None  # where ``log2fc`` is one group minus another

    @property
    def joint(self) -> bool:
        return "log2fc" not in self.table


@dataclass(frozen=True)
class Part:
    """The fit of one subset. It answers by default with its contrasts, unless a joint test comes first.

    `facts` go to ``uns``, so they hold only what h5ad can store, and a user's text is never a key. All have
    ``model`` as text, and the lists ``groups`` (tested) and ``random``, which may be empty. `matrices` have a
    column for each name in one of those lists:

    ``effects``
        Each of ``groups``, minus their mean.
    ``rest_log2fc``, ``rest_t``, ``rest_pvalue``, ``rest_qvalue``
        Each of ``groups`` against the mean of the others, for scanpy.
    ``variance``
        The variance component of each term in ``random``. The residual's is the column ``var_residual``.

    A method may add facts and 2-D matrices of its own. `weights` has a variance factor's inverse for each row
    that was fitted.
    """

    tests: list[Test]
    facts: dict[str, Any]
    matrices: dict[str, Floats] = field(default_factory=dict)
    weights: Floats | None = None
    subset: str | None = None


@dataclass(frozen=True)
class Result:
    """`method` is the step's name, and `params` are the step's.

    `shown` lists the columns that ``get.results`` gives, under the names that the method's users know; by
    default all, as they are. `gene` is a number that the replicate spots of a gene share.
    """

    key: str
    method: str
    params: dict[str, Any]
    parts: list[Part]
    shown: dict[str, str] | None = None
    gene: Codes | None = None


def contrast_columns(log2fc: Floats, se: Floats, df: Floats) -> dict[str, Floats]:
    """The estimate with its error, its 95% interval and its t."""
    distinct, place = np.unique(df, return_inverse=True)  # the quantile is slow, and most genes share theirs
    half_width = special.stdtrit(distinct, 0.975)[place] * se
    return {
        "log2fc": log2fc,
        "se": se,
        "ci_low": log2fc - half_width,
        "ci_high": log2fc + half_width,
        "t": log2fc / se,
    }
