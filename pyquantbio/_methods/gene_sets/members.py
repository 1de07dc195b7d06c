"""Which genes of a study are in which set."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from pyquantbio._data import layout
from pyquantbio._data.gene_names import name_column
from pyquantbio._runtime import limits
from pyquantbio.errors import InputError, listing

Sets = Mapping[str, Collection[str | int]]

# Below this share, what matches does so by chance, as a few mouse symbols match human ones.
_FEWEST_MATCHED = 0.05
_VERSIONED = re.compile(r"(ENS[A-Z]*[0-9]+)\.[0-9]+|([0-9]+)\.0")


@dataclass(frozen=True)
class Members:
    """`matrix` is genes by sets. Of the sets' `n_identifiers`, `n_matched` are in `column` of the genes."""

    names: list[str]
    matrix: sparse.csc_matrix
    column: str
    n_identifiers: int
    n_matched: int

    @property
    def sentence(self) -> str:
        return (
            f"{self.n_matched:,} of the {self.n_identifiers:,} identifiers in the gene sets match a gene by "
            f"{self.column}."
        )


def members_of(sets: Sets, var: pd.DataFrame, match: str | None) -> Members:
    """Match by the column `match`, or by whichever of `var_names` and the symbols matches more."""
    _check(sets)
    codes, written = pd.factorize(np.array([*map(str, chain.from_iterable(sets.values()))], dtype=object))
    renumbered, identifiers = pd.factorize(np.array([*map(_plain, written)], dtype=object))
    labels = _labels(var, match)
    places = {name: pd.Index(identifiers).get_indexer(pd.Index(each)) for name, each in labels.items()}
    matched = {name: len(np.unique(place[place >= 0])) for name, place in places.items()}
    column = max(matched, key=matched.__getitem__)
    if matched[column] < _FEWEST_MATCHED * min(len(identifiers), len(var)):
        raise _hardly_any(matched[column], identifiers.tolist(), labels)
    starts = np.cumsum([0, *map(len, sets.values())])
    shape = len(identifiers) + 1, len(sets)  # a gene that matches nothing takes the empty last row
    in_sets = sparse.csc_matrix((np.ones(len(codes)), renumbered[codes], starts), shape)
    matrix = (in_sets.tocsr()[places[column]] > 0).tocsc()
    return Members(list(map(str, sets)), matrix, column, len(identifiers), matched[column])


def _check(sets: Sets) -> None:
    if not isinstance(sets, Mapping) or not sets:
        raise InputError('The gene sets are a GMT file, or a dict such as {"hypoxia": ["VEGFA", "CA9"]}.')
    limits.check(len(sets), limits.GENE_SETS, "gene sets", "The collection")
    for name, genes in sets.items():
        if isinstance(genes, str | bytes) or not isinstance(genes, Collection):
            raise InputError(f"The gene set {name!r} must be a list of genes.")
    if len(set(map(str, sets))) < len(sets):
        raise InputError("Two gene sets have the same name as text. Rename one.")
    total = sum(map(len, sets.values()))
    limits.check(total, limits.GENES_IN_SETS, "genes in all sets", "The collection")
    if not total:
        raise InputError("Every gene set is empty. List the genes of each.")


def _labels(var: pd.DataFrame, match: str | None) -> dict[str, list[str | None]]:
    """The genes' identifiers of each kind that may match."""
    columns = {"var_names": var.index} if match in (None, "var_names") else {}
    if (name := name_column(var) if match is None else match) not in (None, "var_names"):
        column = layout.column(var, str(name))
        columns[f"the column {column.name!r}"] = column
    return {
        name: [None if pd.isna(label) else _plain(str(label)) or None for label in column]
        for name, column in columns.items()
    }


def _plain(identifier: str) -> str:
    """Without an Ensembl version, or the ``.0`` of a number in a column with gaps."""
    found = _VERSIONED.fullmatch(identifier.strip())
    return found[1] or found[2] if found else identifier.strip()


def _hardly_any(n_matched: int, identifiers: list[str], labels: dict[str, list[str | None]]) -> InputError:
    ours = [[label for label in column if label] for column in labels.values()]
    in_any_case = {name.upper() for name in identifiers} & {name.upper() for name in chain(*ours)}
    if len(in_any_case) > 5 * max(n_matched, 1):
        advice = "They differ in letter case, as those of two species do. Use sets of the study's species."
    else:
        advice = (
            "Add symbols with io.annotate, or name a column of var that has such identifiers with match=."
        )
    return InputError(
        f"Only {n_matched:,} of the {len(identifiers):,} identifiers in the gene sets match a gene. The sets "
        f"have {listing(identifiers[:3])}, and the genes have {listing(ours[-1][:3]) or 'none'}. {advice}"
    )
