"""Which of our columns and rows a published table's columns and rows are."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyquantbio._tables.headers import fold
from pyquantbio.crosscheck._published_numbers import Printed
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Floats

_SYNONYMS = (
    ("logfc", "log2fc", "m", "logfoldchange", "logfoldchanges", "log2foldchange", "logratio", "log2ratio"),
    ("aveexpr", "a", "amean"),
    ("t", "moderatedt", "tstatistic"),
    ("pvalue", "p", "pval", "pvals"),
    ("adjpval", "qvalue", "q", "fdr", "padj", "pvalsadj", "adjp", "adjpvalue", "adjustedp", "adjustedpvalue"),
    ("b", "lods"),
)
_USUAL_NAME = {name: names[0] for names in _SYNONYMS for name in names}
_POSITION = ("block", "row", "column")
_SPOT_NUMBER = ("row", "spot", "spotnumber", "index", "rownames")
_NUMBER_MARKS = r"[.,]0{1,2}$|[.,'\s](?=\d{3}\b)"
_IDENTIFIER = re.compile("id$|name|probe|gene|clone|symbol")


def match_columns(ours: pd.DataFrame, table: pd.DataFrame) -> dict[str, str]:
    """Our column of numbers for each of the table's columns that has one."""
    numbers = [
        name
        for name in ours.select_dtypes("number")
        if _plain(name) not in _POSITION and not _plain(name).endswith("id")
    ]
    by_usual_name = {_usual(name): name for name in numbers}
    found = {name: name if name in numbers else by_usual_name.get(_usual(name)) for name in table}
    return {theirs: name for theirs, name in found.items() if name is not None}


def match_rows(
    ours: pd.DataFrame, labels: pd.DataFrame, numbers: Floats, printed: Printed
) -> tuple[str, pd.Series, NDArray[np.intp]]:
    """What the rows were matched by, each one's label, and its place in `ours` (-1 for none).

    A number can be an ID, a spot or a rank, so every reading is tried, and the best agreement wins.
    """
    best, best_score = None, (0, 0)
    for by, theirs, keys in _readings(ours, labels):
        rows = _assign(theirs, keys, numbers, printed)
        found = np.flatnonzero(rows >= 0)
        score = (int(_likeness(numbers[rows[found]], printed[found]).sum()), len(found))
        if score > best_score:
            best, best_score = (by, theirs, rows), score
    if best is None:
        raise InputError(
            f"No row of the table matches ours by {listing(labels.columns) or 'anything'}; ours are named "
            f"{listing(ours.index, 3)}. The table needs a column of IDs or names, or, against a result of "
            "get.results, spot numbers in a column 'row'."
        )
    return best


def _readings(ours: pd.DataFrame, labels: pd.DataFrame) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """Each way to match: its description, the table's keys and ours."""
    their_names = {_plain(name): name for name in labels}
    our_names = {_plain(name): name for name in ours}
    if all(part in their_names and part in our_names for part in _POSITION):
        yield (
            "block, row and column",
            _joined(labels[[their_names[part] for part in _POSITION]]),
            _joined(ours[[our_names[part] for part in _POSITION]]),
        )
    # A column that few values fill, such as a chromosome, would let rows match by their numbers alone.
    our_keys = [
        ours[name].astype(object).fillna("").astype(str).str.strip()
        for plain, name in our_names.items()
        if plain in ("id", "name")
        or (ours[name].dtype.kind == "O" and 2 * ours[name].nunique() > len(ours))
        or (ours[name].dtype.kind == "i" and plain.endswith("id"))
    ]
    our_keys.append(ours.index.astype(str).to_series())
    var_names = ours.attrs.get("var_names")
    for plain, name in their_names.items():
        theirs = labels[name]
        whole = theirs.str.fullmatch(r"\d*").all()
        within_block = plain == "row" and {"block", "column", "col"} & their_names.keys()
        if plain in _SPOT_NUMBER and not within_block and var_names is not None:
            order = pd.Index(var_names.split("\0"))
            if order.is_unique:
                spots = pd.Series(order.get_indexer(ours.index) + 1).astype(str)
                yield f"spot number ({name})", theirs.str.replace(_NUMBER_MARKS, "", regex=True), spots
        if not whole or _IDENTIFIER.search(plain):
            yield from ((str(name), theirs, keys) for keys in our_keys)


def _assign(theirs: pd.Series, keys: pd.Series, numbers: Floats, printed: Printed) -> NDArray[np.intp]:
    """Where several spots share a key, the most alike of those that no other row has taken."""
    rows = np.full(len(theirs), -1, dtype=np.intp)
    wanted = np.flatnonzero(keys.isin(theirs[theirs != ""]))
    places = pd.Series(wanted).groupby(keys.to_numpy()[wanted]).indices
    for key, asking in theirs.groupby(theirs.to_numpy()).indices.items():
        if key not in places:
            continue
        free = wanted[places[key]]
        if len(free) == len(asking) == 1:
            rows[asking] = free
            continue
        # Rows that agree choose first, so that one wrong row cannot displace them.
        for only_whole in (True, False):
            for row in asking[rows[asking] < 0]:
                alike = _likeness(numbers[free], printed[row])
                if len(free) and (not only_whole or alike.max() >= 2 * np.isfinite(printed.high[row]).sum()):
                    rows[row] = free[alike.argmax()]
                    free = np.delete(free, alike.argmax())
    return rows


def _likeness(numbers: Floats, printed: Printed) -> NDArray[np.intp]:
    """Two for each equal value of a row, and one for each that is equal but for its sign."""
    return np.maximum(2 * printed.holds(numbers), printed.holds(-numbers)).sum(axis=1)


def _joined(frame: pd.DataFrame) -> pd.Series:
    block, row, column = (part.astype(str) for _, part in frame.items())
    return block + ":" + row + ":" + column


def _plain(name: object) -> str:
    return fold(str(name))


def _usual(name: object) -> str:
    return _USUAL_NAME.get(_plain(name), _plain(name))
