"""Which columns hold labels, and the order and spelling of their levels."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

_FEW = 12
# Unicode's collation, which R follows: these come in this order, before the digits and the letters.
_SIGNS = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def could_be_labels(column: pd.Series) -> bool:
    """Whether numbers are repeated whole ones, like batches 1, 2, 4 or patients, and unlike ages."""
    values, counts = np.unique(column.dropna().to_numpy(dtype=float), return_counts=True)
    if not len(values) or not np.isfinite(values).all() or (values % 1).any():
        return False
    if len(values) <= _FEW:
        return bool(counts[counts > 1].sum() > counts.sum() / 2)
    # Among many measured values the rare ones occur once, and the others fill their range unevenly.
    filled = len(values) / (values[-1] - values[0] + 1)
    numbered = values[0] in (0, 1) and filled > 0.8
    balanced = np.bincount(counts).max() > len(values) / 2
    return bool((counts > 1).mean() >= 0.9 and (numbered or balanced or filled < 0.25))


def in_r_order(column: pd.Series) -> list[str]:
    """The levels that occur. Categories keep their order, and the rest is sorted as R's ``factor`` does."""
    found = pd.Categorical(column).remove_unused_categories().categories
    levels = list(dict.fromkeys(map(str, found)))
    is_text = not isinstance(column.dtype, pd.CategoricalDtype) and found.inferred_type == "string"
    return sorted(levels, key=_collation) if is_text else levels


def labelled(column: pd.Series, order: Sequence[str] = ()) -> pd.Categorical:
    """Each row's level as text, with the levels of `order` first."""
    codes, distinct = pd.factorize(column)
    texts = [str(value) for value in distinct]
    levels = pd.Index(dict.fromkeys([*order, *([] if {*texts} <= {*order} else in_r_order(column))]))
    places = np.append(levels.get_indexer(pd.Index(texts)), -1)
    return pd.Categorical.from_codes(places[codes], levels).remove_unused_categories()


def spelt_in_r(levels: pd.Index, column: pd.Series) -> pd.Index:
    """R writes ``TRUE`` and ``2`` where Python writes ``True`` and ``2.0``."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if pd.api.types.infer_dtype(values) == "boolean":
        return levels.str.upper()
    return levels.str.removesuffix(".0") if values.dtype.kind == "f" else levels


def _collation(text: str) -> tuple[list[int], str, list[bool]]:
    """Letters count first, then accents, and then case, with lower before upper."""
    lower = unicodedata.normalize("NFD", text.lower())
    letters = [
        _SIGNS.index(letter) - len(_SIGNS) if letter in _SIGNS else ord(letter)
        for letter in lower
        if not unicodedata.combining(letter)
    ]
    return letters, lower, [letter.isupper() for letter in text]
