"""The names of a marker result's columns, and the reasons that a gene can fail for."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyquantbio.stats.arrays import Mask

# In the order of the table. A result has those that apply to its data.
COLUMNS = (
    *("marker", "depleted", "failed", "specificity", "log2fc_rest", "closest", "log2fc_closest"),
    *("share_in", "share_out", "pvalue", "qvalue", "marker_quantile", "depleted_quantile"),
    *("score", "n_passed", "m_min", "z_mean", "z_sd", "z_min", "z_max", "z_median"),
)
BASELINES = ("marker_fold_change", "marker_least_squares")

# Results store a reason's position, so new ones go at the end.
REASONS = (
    "",
    "control",
    "not measured",
    "not the highest",
    "too faint",
    "below the quantile line",
    "mean Z too low",
    "Z too variable",
    "fold change too small",
    "not in every joined group",
    "in too few cells",
    "within sampling noise",
    "not significant",
)


def first_failure(failures: Mapping[str, Mask]) -> NDArray[np.int8]:
    """The position in `REASONS` of each gene's first failure, or 0 for a marker."""
    return np.select(list(failures.values()), [np.int8(REASONS.index(name)) for name in failures], np.int8(0))


def labels_of(others: list[str]) -> dict[str, list[str]]:
    """The columns that are held as positions, with the text that each position stands for; -1 is none."""
    return {"failed": list(REASONS), "closest": others}


def as_text(columns: Mapping[str, NDArray[Any]], others: list[str]) -> dict[str, Any]:
    """One group's columns as users see them."""
    labels = labels_of(others)
    return {
        name: pd.Categorical.from_codes(columns[name], labels[name]) if name in labels else columns[name]
        for name in COLUMNS
        if name in columns
    }


def set_aside(var: pd.DataFrame, taken: Iterable[str]) -> pd.DataFrame:
    """A copy of the user's annotation, in which a name that is `taken` has the suffix ``_annotation``."""
    taken = set(taken)
    renamed = {name: name for name in taken.intersection(var.columns)}
    for name in renamed:
        while renamed[name] in var or renamed[name] in taken:
            renamed[name] += "_annotation"
    return var.rename(columns=renamed)
