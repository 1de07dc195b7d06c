"""What to call a gene in a figure or a sentence."""

from collections.abc import Sequence

import pandas as pd

from pyquantbio._data import layout

_COLUMNS = ("symbol", "gene_symbol", "gene_symbols", "gene symbol", "gene_name", "genename", "name")


def name_column(var: pd.DataFrame) -> str | None:
    """The column with the names that people use."""
    return next(filter(None, (layout.find_column(var, name) for name in _COLUMNS)), None)


def gene_names(var: pd.DataFrame) -> Sequence[str]:
    """Each row's name, or its index where it has none."""
    column = name_column(var)
    names = var.index if column is None else var[column]
    return [
        str(index if pd.isna(name) or not str(name).strip() else name)
        for index, name in zip(var.index, names, strict=True)
    ]
