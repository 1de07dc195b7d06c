"""Fields as numbers, with decimal commas and thousands marks where the table leaves no doubt."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from pyquantbio._tables import body
from pyquantbio._tables.headers import TextTable
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

MISSING = ["", "na", "n/a", "nan", "null", "#n/a", "#num!", "#div/0!", "#value!", "error", "-", "."]
NUMBER = r"(?i)^[-+\u2212]?(inf|[.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?)$"
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+({point}\d*)?$"
_COMMA_GROUPS = _GROUPED.format(mark=",", point=r"\.")
_POINT_GROUPS = _GROUPED.format(mark=r"\.", point=",")
_SPACE_GROUPS = _GROUPED.format(mark=r"['\u2019\s]", point="[.,]")
_FEWEST_OF_EACH = 5


def read(table: TextTable, fields: pl.DataFrame, positions: Sequence[int]) -> Floats:
    """The columns at `positions` as the rows of an array, NaN where missing or infinite."""
    columns = [fields[str(position)] for position in positions]
    if any(column.dtype == pl.String for column in columns):
        columns = [column if column.dtype == pl.String else column.cast(pl.String) for column in columns]
    stacked = pl.concat(columns, rechunk=False)

    def refuse(bad: pl.Series, problem: str) -> None:
        if bad.any():
            index = bad.arg_true()[0]
            column, row = divmod(index, fields.height)
            field = body.text(stacked[index : index + 1])[0]
            raise InputError(
                f"Line {fields[body.LINE][row]:,} of {table.name} has {field[:40]!r} in "
                f"column {table.header[positions[column]]!r}, {problem}"
            )

    numbers = stacked.cast(pl.Float64, strict=False)
    if table.decimal == "," and stacked.dtype == pl.String:  # a point is then no decimal mark
        numbers = _from_written(body.text(stacked), table, refuse)
    elif numbers.null_count() > stacked.null_count():
        odd = numbers.is_null() & stacked.is_not_null()
        # Most often the odd fields are all NA, and the rest need no second look.
        if not is_missing(body.text(stacked.filter(odd))).all():
            numbers = _from_written(body.text(stacked), table, refuse)
    values = numbers.to_numpy(writable=True).reshape(len(positions), -1)
    values[np.isinf(values)] = np.nan
    return values


def check_not_grouped(table: TextTable, fields: pl.DataFrame, positions: Sequence[int]) -> None:
    """Refuse counts such as 487 and 1.564, where a thousands mark would pass for a decimal one."""
    if table.decimal:
        return
    text = body.sample(fields.select(map(str, positions)))
    text = text.filter(~is_missing(text) & (text != "0"))
    whole, grouped = text.str.contains(r"^-?\d{1,3}$"), text.str.contains(r"^-?[1-9]\d{0,2}[.,]\d{3}$")
    if (whole | grouped).all() and min(whole.sum(), grouped.sum()) >= _FEWEST_OF_EACH:
        raise InputError(
            f"{table.name} has numbers such as {text.filter(whole)[0]} and {text.filter(grouped)[0]}, where "
            "the mark may stand for thousands or for decimals. Give the decimal mark with decimal=."
        )


def is_missing(text: pl.Series) -> pl.Series:
    """Which fields say that there is no value."""
    return text.str.to_lowercase().is_in(MISSING)


def _from_written(text: pl.Series, table: TextTable, refuse: Callable[[pl.Series, str], None]) -> pl.Series:
    missing = is_missing(text)
    text = text.str.replace("\u2212", "-", literal=True)
    text = _without(text, _SPACE_GROUPS, r"['\u2019\s]")
    commas = text.str.contains(",", literal=True) & text.str.contains(NUMBER)
    points = text.str.contains(".", literal=True) & ~missing
    decimal = table.decimal
    if decimal is None and commas.any():
        if (commas & ~text.str.contains(_COMMA_GROUPS)).any() or (
            table.separator == ";" and not points.any()
        ):
            decimal = ","
        elif not text.filter(commas).str.contains(r",.*[.,]").any():
            refuse(
                commas, "where the comma may mark decimals or thousands. Give the decimal mark with decimal=."
            )
    if decimal == ",":
        if (stray := points & ~text.str.contains(_POINT_GROUPS)).any():
            rarer = stray if table.decimal or points.sum() < commas.sum() else commas
            refuse(rarer, "but other numbers have another decimal mark. Use one throughout.")
        text = _without(text, _POINT_GROUPS, r"\.").str.replace(",", ".", literal=True)
    elif commas.any():
        text = _without(text, _COMMA_GROUPS, ",")
    numbers = text.cast(pl.Float64, strict=False)
    refuse(numbers.is_null() & ~missing, "which is not a number. Correct it, or write NA.")
    return numbers


def _without(text: pl.Series, pattern: str, mark: str) -> pl.Series:
    matches = text.str.contains(pattern)
    return text.str.replace_all(mark, "").zip_with(matches, text) if matches.any() else text
