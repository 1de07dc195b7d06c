"""Joining a sample sheet to the data, on the one column that certainly names the samples."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pyquantbio._tables import sheets
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing, unknown, warn
from pyquantbio.io._sample_names import NameMatcher
from pyquantbio.io._samples import combine

_SAMPLE_HEADER = re.compile(r"(target|sample|column|geoaccession)(id|name|no|number)?s?")
_NEAR_MATCHES_SHOWN = 3


@dataclass(frozen=True)
class _Join:
    """One way to join: each of the data's `names` has a row of the sheet's `column`, or -1."""

    column: str
    names: Sequence[str]
    rows: list[int]
    repeated: list[str]

    @property
    def fit(self) -> tuple[int, bool]:
        return sum(row >= 0 for row in self.rows), not self.repeated


@dataclass(frozen=True)
class SampleSheet:
    """A table of facts, and the `column` of sample names if the user chose it."""

    table: pd.DataFrame
    name: str
    column: str | None

    def listed(self, names: Sequence[str]) -> set[str]:
        """Those of `names` that the sheet has."""
        best = self._joins([names])[0]
        return {name for name, row in zip(names, best.rows, strict=True) if row >= 0}

    def add_to(
        self,
        obs: pd.DataFrame,
        spellings: Sequence[Sequence[str]],
        *,
        optional: str | None = None,
        may_omit: bool = False,
    ) -> tuple[pd.DataFrame, list[bool]]:
        """`obs` with the sheet's columns, joined on whichever `spellings` fit; and which rows were kept.

        The sample named `optional` needs no row, and then has its own name as every fact. With
        `may_omit`, samples without a row are left out, and the others are named as the sheet names them.
        """
        join = self._certain(self._joins(spellings))
        keys = self.table[join.column]
        matched = {name: keys[row] for name, row in zip(join.names, join.rows, strict=True) if row >= 0}
        absent = [name for name in dict.fromkeys(join.names) if name not in matched and name != optional]
        if join.repeated:
            raise InputError(
                f"More than one row of {self.name} is for {join.repeated[0]!r} in column {join.column!r}. "
                "Keep one, or name another column with sample_column=."
            )
        unused = [key for key in keys[~keys.isin(matched.values())] if key]
        # With names left over on both sides, a misspelling is likelier than an omission.
        if absent and (unused or not may_omit or not matched):
            raise self._unmatched(absent, unused)
        if unused:
            warn(f"{len(unused):,} of {len(keys):,} rows of {self.name} match no sample: {listing(unused)}.")
        if absent:
            warn(f"Left out {listing(map(repr, absent))}, which {self.name} does not list.")
        if loose := {name: key for name, key in matched.items() if name.lower() != key.lower()}:
            warn(f"In {self.name}, matched {listing((f'{a!r} to {b!r}' for a, b in loose.items()), 3)}.")

        facts = self.table.drop(columns=[name for name in self.table if name in ("", join.column)])
        if fold(join.column) == "target" and "target" not in obs:
            facts["target"] = keys
        facts = facts.reindex(join.rows).fillna(optional or "").set_axis(obs.index)
        kept = [name in matched or name == optional for name in join.names]
        return combine(obs[kept], facts[kept]).rename(index=loose if may_omit else {}), kept

    def _joins(self, spellings: Sequence[Sequence[str]]) -> list[_Join]:
        """Every way to join, best first."""
        joins = []
        for names in spellings:
            matcher = NameMatcher(names)
            for column in self.table if self.column is None else [self.column]:
                keys = self.table[column]
                pairs, row_of = matcher.pairs(keys), {key: row for row, key in enumerate(keys)}
                rows = [row_of[pairs[name]] if name in pairs else -1 for name in names]
                repeated = keys[keys.duplicated() & keys.isin(pairs.values())]
                joins.append(_Join(column, names, rows, list(repeated)))
        return sorted(joins, key=lambda join: (join.fit, self._says_sample(join.column)), reverse=True)

    def _certain(self, joins: list[_Join]) -> _Join:
        best = joins[0]
        if self.column is not None or best.repeated or not best.fit[0]:
            return best
        declared = self._says_sample(best.column)
        rivals = [
            join.column
            for join in joins
            if join.fit == best.fit and join.rows != best.rows and self._says_sample(join.column) == declared
        ]
        keys = self.table[best.column]
        if not declared and keys.str.isdigit().all():  # numbers can match by chance
            counts_rows = (keys.map(int).diff()[1:] == 1).all()
            agreeing = {join.column for join in joins if join.rows == best.rows}
            rivals += [
                column
                for column in self.table
                if column not in agreeing
                and self._could_be_names(column)
                and (counts_rows or self._says_sample(column))
            ]
        if rivals:
            other = rivals[0] or "the row names"
            raise InputError(
                f"In {self.name}, the samples {listing(map(repr, best.names), 3)} could be those of column "
                f"{best.column or 'the row names'!r} or of {other!r}. Say which with sample_column=."
            )
        return best

    def _says_sample(self, column: str) -> bool:
        """Whether the header says that a column names the samples. Row names do, unless they are numbers."""
        if not column:
            return not self.table[column].str.isdigit().all()
        return bool(_SAMPLE_HEADER.fullmatch(fold(column)))

    def _could_be_names(self, column: str) -> bool:
        keys = self.table[column]
        return keys.is_unique and not keys.str.fullmatch(r"-?\d*[.,]\d+").any()

    def _unmatched(self, absent: list[str], unused: list[str]) -> InputError:
        near = [
            f"{name!r} and {key!r}"
            for name in absent[:_NEAR_MATCHES_SHOWN]
            for key in difflib.get_close_matches(name, unused, n=1, cutoff=0.2)
        ]
        problem = f"No row of {self.name} is for {listing(map(repr, absent), 6)}"
        if not unused:
            return InputError(f"{problem}. Add a row for each sample.")
        return InputError(
            f"{problem}, and no sample for its rows {listing(map(repr, unused), 6)}. "
            + (f"The nearest are {'; '.join(near)}. " if near else "")
            + "Spell the names alike, or remove the rows."
        )


def read(samples: sheets.Source | None, column: str | None, *folders: Path) -> SampleSheet | None:
    """The sheet of a ``samples=`` option, from the working folder or else from one of `folders`."""
    if samples is None:
        if column is not None:
            raise InputError("sample_column= names a column of the sample sheet. Give that with samples=.")
        return None
    source = sheets.resolve(samples, *folders)
    table = sheets.read_table(source)
    if column is not None and column not in table:
        raise unknown("column", column, table.columns)
    return SampleSheet(table, str(sheets.describe(source)), column)
