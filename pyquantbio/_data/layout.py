"""What `obs` and `var` say about the experiment: groups, slides, dyes, the reference and controls."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.stats.arrays import Mask

_GREEN = ("cy3", "green", "g", "532")
_RED = ("cy5", "red", "r", "635")


@dataclass(frozen=True)
class Slides:
    """Two-colour slides: each one's name, and the rows of its two channels."""

    names: list[str]
    red: NDArray[np.intp]
    green: NDArray[np.intp]


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """The column called `name`, or else the same name in another letter case."""
    if name in frame:
        return name
    return next((column for column in frame if str(column).lower() == name.lower()), None)


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column that the user named."""
    found = find_column(frame, name)
    if found is None:
        raise unknown("column", name, frame.columns)
    return frame[found]


def labels(obs: pd.DataFrame, term: str) -> pd.Categorical:
    """Each row's level of a column, or of an interaction such as ``"strain:diet"``, as text.

    Only levels that occur are kept, and a row that lacks any part is missing.
    """
    parts = [term] if find_column(obs, term) else term.split(":")
    factors = [pd.Categorical(column(obs, part.strip())).remove_unused_categories() for part in parts]
    codes = np.column_stack([factor.codes for factor in factors])
    complete = (codes >= 0).all(axis=1)
    sizes = [max(len(factor.categories), 1) for factor in factors]
    levels, inverse = np.unique(np.ravel_multi_index(tuple(codes[complete].T), sizes), return_inverse=True)
    names = [
        ":".join(str(factor.categories[code]) for factor, code in zip(factors, level, strict=True))
        for level in zip(*np.unravel_index(levels, sizes), strict=True)
    ]
    combined = np.full(len(obs), -1)
    combined[complete] = inverse
    return pd.Categorical.from_codes(combined, names)


def level(groups: pd.Categorical, name: object) -> str:
    """A group that the user named, as it is spelt in `groups`."""
    if str(name) not in groups.categories:
        raise unknown("group", name, groups.categories)
    return str(name)


def has_dyes(obs: pd.DataFrame) -> bool:
    """Whether samples share slides, under two dyes or more.

    Columns that only have these names, such as a plate and a stain, put one dye on an array many times.
    """
    array, dye = find_column(obs, "array"), find_column(obs, "dye")
    if not (array and dye):
        return False
    dyes, (slide, names) = obs[dye].unique(), pd.factorize(obs[array])
    if pd.notna(dyes).sum() < 2 or (slide >= 0).sum() == len(names):
        return False
    cyanines = {str(name).strip().lower() for name in dyes} == {"cy3", "cy5"}
    return cyanines or bool(obs.duplicated([array, dye], keep=False).mean() < 0.5)


def has_cyanines(obs: pd.DataFrame) -> bool:
    """Whether every row's dye is one that `slides` knows."""
    return bool(column(obs, "dye").astype(str).str.strip().str.lower().isin(_RED + _GREEN).all())


def slides(obs: pd.DataFrame) -> Slides:
    """Pair the rows of two-colour data, in the order in which the slides first appear."""
    dyes = column(obs, "dye").astype(str).str.strip().str.lower()
    is_red, is_green = dyes.isin(_RED).to_numpy(), dyes.isin(_GREEN).to_numpy()
    if not (is_red | is_green).all():
        others = listing(column(obs, "dye")[~(is_red | is_green)].unique())
        raise InputError(f"This step needs the dyes Cy3 and Cy5, but the dye column has {others}.")
    slide, names = pd.factorize(column(obs, "array").astype(str))
    rows = []
    for dye, mask in (("Cy5", is_red), ("Cy3", is_green)):
        counts = np.bincount(slide[mask], minlength=len(names))
        if (counts != 1).any():
            bad = np.flatnonzero(counts != 1)[0]
            raise InputError(
                f"Slide {names[bad]!r} has {counts[bad]} {dye} rows. Each slide needs one Cy3 and one Cy5 "
                "row: keep or drop whole slides."
            )
        rows.append(np.flatnonzero(mask)[np.argsort(slide[mask])])
    return Slides(list(names), *rows)


def common_reference(obs: pd.DataFrame, groups: pd.Categorical) -> str | None:
    """The group that is on every slide, where there are three groups or more."""
    if len(groups.categories) < 3 or not has_dyes(obs):
        return None
    slide, names = pd.factorize(column(obs, "array"))
    group_of_pair = np.unique([groups.codes, slide], axis=1)[0]
    everywhere = np.flatnonzero(np.bincount(group_of_pair[group_of_pair >= 0]) == len(names))
    return str(groups.categories[everywhere[0]]) if len(everywhere) == 1 else None


def controls(adata: AnnData) -> Mask:
    """Which spots are controls. A column of that name with anything but yes and no is the user's own."""
    if "control" not in adata.var or not set(adata.var["control"].dropna().unique()) <= {True, False}:
        return np.zeros(adata.n_vars, dtype=bool)
    return adata.var["control"].astype("boolean").to_numpy(dtype=bool, na_value=False)
