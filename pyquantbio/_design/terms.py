"""A design as plain factors, for the methods that need no matrix, and the names that keywords take."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import combine

Names = str | Iterable[str]


@dataclass(frozen=True)
class Terms:
    """A model's terms under their names in `obs`. Codes and covariates cover the `rows` in use."""

    rows: Mask
    groupby: str
    treatment: Codes
    levels: list[str]
    tested: list[str]
    reference: str | None
    fixed: dict[str, Codes]
    covariates: dict[str, Floats]
    random: dict[str, Codes]  # a term follows those that it is nested in
    technical: list[str]  # array and dye, on two-colour data
    units: list[str]  # the random terms within which the treatment is constant
    columns: dict[str, list[str]]  # the columns that make each term


def gene_of_spot(adata: AnnData, replicates: str | None) -> Codes:
    """Number the genes as they first appear. Controls and spots without a name stand alone."""
    if replicates is None:
        return np.arange(adata.n_vars)
    names = layout.column(adata.var, replicates)
    codes, distinct = pd.factorize(names)
    blank = [code for code, name in enumerate(distinct.tolist()) if not str(name).strip()]
    alone = np.isin(codes, [-1, *blank]) | layout.controls(adata)
    return pd.factorize(np.where(alone, -1 - np.arange(adata.n_vars), codes))[0]


def as_list(names: Names) -> list[str]:
    """One name, or several."""
    return [str(name) for name in names] if pd.api.types.is_list_like(names) else [str(names)]


def columns_of(obs: pd.DataFrame, terms: Names) -> dict[str, list[str]]:
    """The columns that make each term, with both spelt as the table has them."""
    split = ([term] if layout.find_column(obs, term) else term.split(":") for term in as_list(terms))
    spelt = ([str(layout.column(obs, part.strip()).name) for part in parts] for parts in split)
    return {":".join(parts): parts for parts in spelt}


def codes_of(obs: pd.DataFrame, parts: list[str]) -> Codes:
    """Each row's level of a term. A missing label is a level of its own."""
    return combine(*(pd.factorize(obs[part], use_na_sentinel=False)[0] for part in parts))
