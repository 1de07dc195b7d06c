"""What to call a gene in a figure or a sentence."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

# Headers without their case and punctuation, best first. io.annotate writes one of the first two.
_COLUMNS = (
    *("annotatedsymbol", "symbol", "genesymbol", "genesymbols", "hgncsymbol", "mgisymbol"),
    *("externalgenename", "genename", "genenames", "featurename", "name", "identifier"),
)


def name_column(var: Iterable[Any]) -> str | None:
    """The column with the names that people use, in a table or among its headers."""
    by_header = {re.sub(r"[\W_]+", "", str(name).lower()): name for name in reversed(list(var))}
    return next((by_header[name] for name in _COLUMNS if name in by_header), None)


def gene_names(var: pd.DataFrame) -> Sequence[str]:
    """Each row's name, or its index where it has none."""
    column = name_column(var)
    names = var.index if column is None else var[column]
    return [
        str(index if pd.isna(name) or str(name).strip() in ("", "NA", "---") else name)
        for index, name in zip(var.index, names, strict=True)
    ]
