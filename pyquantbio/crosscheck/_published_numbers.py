"""Printed numbers as intervals: each stands for every value that would print that way."""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyquantbio._tables.numerals import MISSING
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats, Mask

# As in R's all.equal: digits past these differ from one machine to the next.
_NOISE = 1.5e-8
_TYPESET = str.maketrans("\u2212\u2013\u2010≤≥", "---<>", "*†‡=^ ")
_TIMES_TEN = re.compile("[x\u00d7·]10")
_NUMBER = re.compile(r"([<>]?)([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?|inf))")
_GROUPED = re.compile(r"[-+<>]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_BLANK = ("", "-", ".", "ns", "n.s.", "nd", "n.d.")


@dataclass(frozen=True)
class Printed:
    """Rows by columns. The bounds are NaN for a field that prints NA, and `stated` is false for a blank."""

    low: Floats
    high: Floats
    stated: Mask

    def __getitem__(self, rows: int | NDArray[np.intp]) -> "Printed":
        return Printed(self.low[rows], self.high[rows], self.stated[rows])

    def holds(self, ours: Floats) -> Mask:
        """Where our value would print as the field does."""
        return (self.low <= ours) & (ours <= self.high)

    def compared(self, ours: Floats) -> Mask:
        """Where there is a number on either side, since two missing values prove nothing."""
        return self.stated & ~(np.isnan(self.low) & np.isnan(ours))


def parse(fields: pd.DataFrame, source: str) -> Printed:
    """The intervals of a table of text."""
    low, high = np.full((2, *fields.shape), np.nan)
    stated = np.ones(fields.shape, dtype=bool)
    texts = fields.to_numpy(dtype=object)
    has_points = [any(re.search(r"\.\d+$", field) for field in column) for column in texts.T]
    for (row, column), field in np.ndenumerate(texts):
        text = _TIMES_TEN.sub("e", unicodedata.normalize("NFKC", field).translate(_TYPESET).lower())
        if not (has_points[column] and _GROUPED.fullmatch(text)):
            text = text.replace(",", ".")
        elif "." in text:  # without its own point, 1,234 is ambiguous here
            text = text.replace(",", "")
        if found := _NUMBER.fullmatch(text):
            low[row, column], high[row, column] = _interval(*found.groups())
        elif text in _BLANK:
            stated[row, column] = False
        elif text not in MISSING:
            raise InputError(
                f"Row {row + 1} of {source} has {field!r} in column {fields.columns[column]!r}, which is not "
                "a number as the other fields write them. Correct it, or leave it empty."
            )
    return Printed(low, high, stated)


def _interval(bound: str, digits: str) -> tuple[float, float]:
    value = float(digits)
    if bound:
        return (-np.inf, value) if bound == "<" else (value, np.inf)
    if np.isinf(value):
        return value, value
    half_unit = float(f"0.5e{Decimal(digits).as_tuple().exponent}")
    margin = max(half_unit + 2 * math.ulp(value), _NOISE * abs(value))  # a tie may round either way
    return value - margin, value + margin
