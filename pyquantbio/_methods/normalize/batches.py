"""What removeBatchEffect takes away, and what it keeps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyquantbio._data import layout
from pyquantbio._design import Request
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class BatchTerms:
    """`covariates` are centred, and `kept` is the model matrix of the groups."""

    batches: list[Codes]
    covariates: list[Floats]
    kept: Floats


def batch_terms(obs: pd.DataFrame, batch: list[str], groupby: str | None) -> BatchTerms:
    """Labels are batches and measurements are slopes, by the rule of every test's ``fixed=``."""
    if not batch:
        raise InputError("Name the column of batches, or several columns.")
    terms = [_term(obs, name) for name in batch]
    batches = [term for term in terms if term.dtype.kind == "i" and term.any()]
    covariates = [term - term.mean() for term in terms if term.dtype.kind == "f"]
    if len(batches) > 2:
        raise InputError(
            'limma removes two kinds of batch at most. Join columns with a colon, as "run:lane".'
        )
    if not batches and not covariates:
        raise InputError(f"All samples have the same {listing(batch)}, so there is nothing to remove.")
    kept = np.column_stack([np.ones(len(obs)), *([] if groupby is None else [_columns(_term(obs, groupby))])])
    removed = np.column_stack([_columns(term) for term in batches + covariates])
    rank = np.linalg.matrix_rank
    if rank(np.hstack([kept, removed])) < rank(kept) + rank(removed):
        raise InputError(
            f"{listing(batch)} cannot be told apart from {groupby!r}, so removing one removes the other. "
            "Name only batches that the groups share."
        )
    return BatchTerms(batches, covariates, kept)


def _term(obs: pd.DataFrame, name: str) -> NDArray[Any]:
    """Codes for labels, and floats for measurements."""
    request = Request(groupby=name)
    variables = request.formula(obs).terms[0]
    columns, labels = [variable.column for variable in variables], request.labels(obs)
    if obs[columns].isna().any(axis=None):
        raise InputError(f"Some samples have no {name!r}. Fill it in, or leave them out.")
    if columns[0] in labels or len(columns) > 1:
        return layout.labels(obs, ":".join(columns)).codes.astype(np.intp)
    return obs[columns[0]].to_numpy(dtype=float)


def _columns(term: NDArray[Any]) -> Floats:
    return term[:, None] if term.dtype.kind == "f" else 1.0 * (term[:, None] == np.arange(1, term.max() + 1))
