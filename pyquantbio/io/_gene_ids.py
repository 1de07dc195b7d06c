"""Genes' IDs: the `var` table made from them, and the rows that are no genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import polars as pl

from pyquantbio._tables import body
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.io import _samples, _spots

# HTSeq's, which had no underscores before version 0.6 and get an X in R, and STAR's.
_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_COUNTERS = [
    *(start + name for name in _HTSEQ for start in ("__", "", "X__")),
    *("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"),
]
_MONTH = "(Jan|Feb|Mar|Mrz|Mär|Apr|May|Jun|Jul|Aug|Sept?|Oct|Okt|Nov|Dec|Dez)"
# Oct4, Sep15 and the worm's oct-1 are genes.
_DATE = (
    rf"^(\d\d?[-./] ?(?i:{_MONTH})([-. ]\d{{2,4}})?|{_MONTH}[- ]\d\d"
    r"|20\d\d-\d\d-\d\d|\d\d?/\d\d?/(20)?\d\d|\d\d\.\d\d\.20\d\d)$"
)
_DAY_NUMBER = r"^(3[6-9]|4[0-9])\d{3}$"  # Excel's count of days, for the years 1998 to 2036


def is_counter(ids: pl.Series) -> pl.Series:
    """Which rows count the reads that no gene got."""
    return ids.is_in(_COUNTERS)


def without_counters(fields: pl.DataFrame, id_places: Sequence[int]) -> pl.DataFrame:
    """The rows that are genes, given the place of the ID column if there is one."""
    for place in id_places:
        counters = is_counter(body.text(fields[str(place)]))
        if counters.all():
            raise InputError("The table has rows of counters, but no genes. Check that it is not truncated.")
        fields = fields.filter(~counters) if counters.any() else fields
    return fields


def describe_genes(columns: list[tuple[str, pl.Series]], n_genes: int, where: str) -> pd.DataFrame:
    """The `var` table from named columns of text. The first has the IDs; without one, genes count from 1."""
    numbers = pl.int_range(n_genes + 1, eager=True).cast(pl.String)
    if len(columns) > 1 and fold(columns[0][0]) in ("", "unnamed0"):
        first = columns[0][1]
        if first.equals(numbers[1:]) or first.equals(numbers[:-1]):  # R's or pandas' row numbers
            columns = columns[1:]
    ids, others = (columns[0][1], columns[1:]) if columns else (numbers[1:], [])
    for text in [ids, *(text for name, text in others if fold(name).endswith(("symbol", "name", "gene")))]:
        _warn_of_dates(text, where)
    var = {"id": ids.to_numpy()}
    for name, text in others:
        column = _typed(name, text)
        [stored] = _samples.storable([name or "unnamed"], where)
        var[_samples.free_name(stored, var)] = column
    return pd.DataFrame(var, index=_spots.unique_names(ids.zip_with(ids != "", "row " + numbers[1:])))


def _warn_of_dates(names: pl.Series, where: str) -> None:
    dates, days = names.str.contains(_DATE), names.str.contains(_DAY_NUMBER)
    if days.any() and days.sum() == names.str.contains(r"^\d+$").sum() < len(names) / 2:
        dates |= days
    if dates.any():
        warn(
            f"{dates.sum():,} gene names in {where} look like dates ({listing(names.filter(dates), 3)}): a "
            "spreadsheet may have changed names such as MARCH1 and SEPT2. Export the table again from its "
            "source."
        )


def _typed(name: str, text: pl.Series) -> np.ndarray:
    """Text, but for the columns that other functions read as positions."""
    if name in ("block", "row", "column") and text.str.contains(r"^[0-9]{1,9}$").all():
        return text.cast(pl.Int64).to_numpy()
    return text.to_numpy()
