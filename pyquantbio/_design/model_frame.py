"""The rows of the sample table that a design can use."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._data import layout
from pyquantbio._design.design import Design
from pyquantbio._design.formula import Formula
from pyquantbio._design.random_terms import repeats
from pyquantbio._design.request import Request, technical_columns
from pyquantbio._design.terms import codes_of
from pyquantbio._design.variables import Levels
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Mask


@dataclass(frozen=True)
class ModelFrame:
    """`obs` has the `rows` in use and the columns that are read. A common reference is no sample."""

    request: Request
    formula: Formula
    obs: pd.DataFrame
    rows: Mask
    technical: list[str]
    common_reference: str | None
    is_sample: Mask

    @classmethod
    def of(cls, obs: pd.DataFrame, request: Request) -> "ModelFrame":
        request = request.settled(obs)
        formula, technical = request.formula(obs), technical_columns(obs)
        reference, is_reference = _common_reference(obs, request, formula) if technical else (None, False)
        is_sample = ~np.broadcast_to(is_reference, len(obs))
        obs = obs[list(dict.fromkeys(formula.columns + technical))]
        rows = _labelled_rows(obs, is_sample)
        obs = obs if rows.all() else obs[rows]
        if technical and not repeats(codes_of(obs, technical[:1])):
            raise InputError(
                "Only one channel of each slide has labels. Give the other's rows a name in "
                f"{request.groupby or formula.columns[0]!r}, such as 'reference'."
            )
        return cls(request, formula, obs, rows, technical, reference, is_sample[rows])

    @property
    def levels(self) -> Levels:
        return self.request.levels or {}

    def design(self, **fields: Any) -> Design:
        """A design on these rows."""
        return Design(self.request, self.rows, self.obs.index, list(self.obs), **fields)


def _common_reference(obs: pd.DataFrame, request: Request, formula: Formula) -> tuple[str | None, Any]:
    """The level of `groupby`, or of a formula's factor, that is on every slide; and its rows."""
    terms = formula.terms[-1:] if request.design is None else [(v,) for v in formula.variables]
    for term in terms:
        if all(variable.is_factor(request.levels or {}) for variable in term):
            labels = layout.labels(obs, ":".join(variable.column for variable in term))
            if (reference := layout.common_reference(obs, labels)) is not None:
                return reference, np.asarray(labels == reference)
    return None, False


def _labelled_rows(obs: pd.DataFrame, is_sample: Mask) -> Mask:
    """A common reference is no patient and has no age, so its rows need no labels."""
    gaps = obs.isna().to_numpy(bool) & is_sample[:, None]
    rows = ~gaps.any(axis=1)
    lacking = listing(map(repr, obs.columns[gaps.any(axis=0)]))
    if not (rows & is_sample).any():
        advice = f"Fill in {lacking}." if lacking else "There are no samples."
        raise InputError(f"No row has a value in every column of the model. {advice}")
    if not rows.all():
        warn(f"{(~rows).sum():,} of {len(rows):,} rows were left out, for lack of a value in {lacking}.")
    return rows
