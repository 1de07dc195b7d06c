"""What to call a gene in a figure or a sentence."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyquantbio.errors import InputError, listing, unknown

# Headers without their case and punctuation, best first. io.annotate writes one of the first two.
_COLUMNS = (
    *("annotatedsymbol", "symbol", "genesymbol", "genesymbols", "hgncsymbol", "mgisymbol"),
    *("externalgenename", "genename", "genenames", "featurename", "name", "identifier"),
)


def name_column(var: Iterable[Any]) -> str | None:
    """The column with the names that people use, in a table or among its headers."""
    by_header = {re.sub(r"[\W_]+", "", str(name).lower()): name for name in reversed(list(var))}
    return next((by_header[name] for name in _COLUMNS if name in by_header), None)


def gene_position(var: pd.DataFrame, name: str) -> int:
    """The one row that has `name` as its index, or else in a column of text."""
    found = np.flatnonzero(var.index == name)
    if not len(found):
        found = np.flatnonzero(var.select_dtypes(exclude=["number", "bool"]).isin([name]).any(axis=1))
    if not len(found):
        raise unknown("gene", name, dict.fromkeys(gene_names(var)))
    if len(found) > 1:
        raise InputError(f"{len(found)} probes are called {name!r}. Name one: {listing(var.index[found])}.")
    return int(found[0])


def gene_names(var: pd.DataFrame) -> Sequence[str]:
    """Each row's name, or its index where it has none."""
    column = name_column(var)
    names = var.index if column is None else var[column]
    return [
        str(index if pd.isna(name) or str(name).strip() in ("", "NA", "---") else name)
        for index, name in zip(var.index.tolist(), names.tolist(), strict=True)
    ]
