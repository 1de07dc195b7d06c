"""Our table against a published one, to its printed digits."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import sheets
from pyquantbio.crosscheck._published_match import match_columns, match_rows
from pyquantbio.crosscheck._published_numbers import Printed, parse
from pyquantbio.errors import InputError, listing
from pyquantbio.stats.arrays import Floats

_BASES = {"natural log": math.log(2), "log10": math.log10(2)}
# A cause must explain nearly all of a column, but a misprint or two should not hide it.
_SHARE_EXPLAINED = 0.9
_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False)
class Agreement:
    """How far a table agrees with a published one. It is true only where `agrees` is.

    Attributes
    ----------
    n_compared, n_equal
        The values compared, and those equal to the printed digits.
    differences
        A row for each value that differs: ``row``, ``column``, ``published`` (as printed) and ``ours``.
    cause
        A flipped sign or another log base, in words, where that explains a column; else None.
    matched_by
        What identified the rows.
    unmatched
        The published rows that we lack.
    ignored
        The published columns of decimal numbers that we lack.
    """

    n_compared: int
    n_equal: int
    differences: pd.DataFrame
    cause: str | None
    matched_by: str
    unmatched: list[str]
    ignored: list[str]

    @property
    def agrees(self) -> bool:
        """Whether every published row was found, and every compared value is equal."""
        return self.n_equal == self.n_compared > 0 and not self.unmatched

    def __bool__(self) -> bool:
        return self.agrees

    def __repr__(self) -> str:
        lines = [
            f"{'Agrees' if self.agrees else 'Does not agree'}: {self.n_equal:,} of {self.n_compared:,} "
            f"values are equal to the printed digits, with rows matched by {self.matched_by}."
        ]
        if self.cause:
            lines.append(self.cause)
        if self.unmatched:
            lines.append(f"Published rows that we lack ({len(self.unmatched):,}): {listing(self.unmatched)}.")
        if self.ignored:
            lines.append(f"Columns not compared: {listing(self.ignored)}.")
        if len(self.differences):
            lines.append(self.differences.head(_SHOWN).to_string(index=False, float_format="{:.6g}".format))
        if len(self.differences) > _SHOWN:
            lines.append(f"{len(self.differences) - _SHOWN:,} more are in .differences.")
        return "\n".join(lines)


def published(ours: pd.DataFrame, table: pd.DataFrame | PathLike) -> Agreement:
    """Compare our table with a published one, value by value, to the digits that it prints.

    Parameters
    ----------
    ours
        A table from ``get.results`` or ``get.markers``, or any data frame with a row per gene.
    table
        A text or Excel file, or a data frame. Rows are matched by ID, name, position on the slide or
        1-based spot number, and columns by name, with ``topTable``'s names and their usual synonyms.
        A data frame of numbers has lost its trailing zeros, so a file or text gives a stricter check.

    Returns
    -------
    The counts of values compared and equal, the values that differ, and the cause where it is a flipped
    sign or another log base. Print it to read it, or ``assert`` it.
    """
    if not isinstance(ours, pd.DataFrame):
        raise InputError(
            f"ours must be a data frame, not {type(ours).__name__}. Pass get.results(adata, key) or "
            "get.markers(result)."
        )
    if isinstance(table, pd.DataFrame):
        table = table.apply(_as_printed)
    fields, source = sheets.read_table(table).rename(columns={"": "row names"}), str(sheets.describe(table))
    columns = match_columns(ours, fields)
    if not columns or fields.empty:
        raise InputError(
            f"Nothing to compare in {source}: it has {len(fields):,} rows, and the columns "
            f"{listing(fields)}. It needs rows, and columns named like ours: "
            f"{listing(ours.select_dtypes('number'))}."
        )
    numbers = ours[list(columns.values())].to_numpy(dtype=float, na_value=np.nan)
    printed = parse(fields[list(columns)], source)
    by, labels, rows = match_rows(ours, fields.drop(columns=list(columns)), numbers, printed)

    found, stated = np.flatnonzero(rows >= 0), printed.stated.any(axis=1)
    numbers, printed = numbers[rows[found]], printed[found]
    compared, equal = printed.compared(numbers), printed.holds(numbers)
    row, column = np.nonzero(compared & ~equal)
    names = np.array(list(columns))
    return Agreement(
        n_compared=int(compared.sum()),
        n_equal=int(equal.sum()),
        differences=pd.DataFrame(
            {
                "row": labels.to_numpy()[found[row]],
                "column": names[column],
                "published": fields[names].to_numpy()[found[row], column],
                "ours": numbers[row, column],
            }
        ),
        cause=_cause(numbers, printed, list(columns)),
        matched_by=by,
        unmatched=labels[(rows < 0) & stated].tolist(),
        ignored=[name for name in fields if name not in columns and _has_decimals(fields[name])],
    )


def _as_printed(column: pd.Series) -> pd.Series:
    """Decimals as text in which 12.0 keeps its zero, and with it its tolerance."""
    if column.dtype not in (np.float32, np.float64) or not (column.dropna() % 1).any():
        return column
    return pd.Series(column.to_numpy().astype(str), column.index, dtype=object).mask(column.isna().to_numpy())


def _has_decimals(column: pd.Series) -> bool:
    return bool(column.str.fullmatch(r"[-+<]?\d*[.,]\d+([eE][-+]?\d+)?").any())


def _cause(numbers: Floats, printed: Printed, columns: list[str]) -> str | None:
    """Name the changes of sign and base that make a column agree."""
    needed = np.maximum(_SHARE_EXPLAINED * printed.compared(numbers).sum(axis=0), 1)
    unexplained = printed.holds(numbers).sum(axis=0) < needed
    causes: dict[str, list[str]] = {}
    for base, factor in {"": 1.0, **_BASES}.items():
        for sign in (1, -1):
            explained = unexplained & (printed.holds(sign * factor * numbers).sum(axis=0) >= needed)
            unexplained &= ~explained
            for column in np.flatnonzero(explained):
                if sign < 0:
                    causes.setdefault("sign", []).append(columns[column])
                if base:
                    causes.setdefault(base, []).append(columns[column])
    sentences = [
        f"The sign is flipped in {listing(names)}: swap group and reference, or check the dyes."
        if cause == "sign"
        else f"The log base differs in {listing(names)}: the table is in {cause}, and ours in log2."
        for cause, names in causes.items()
    ]
    return " ".join(sentences) or None
