"""From ``groupby=``, ``random=``, ``fixed=``, ``groups=`` and ``replicates=`` to a model's terms."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data import layout
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.stats.arrays import Codes, Floats, Mask
from pyquantbio.stats.factors import combine, n_levels, nested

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


def resolve(
    obs: pd.DataFrame,
    groupby: str,
    *,
    random: Names | None = None,
    fixed: Names = (),
    groups: Names | None = None,
) -> Terms:
    """Add array, dye and the treatment's interactions, and refuse a design that forgets its unit."""
    (groupby, group_columns), *_ = columns_of(obs, [groupby]).items()
    fixed_columns, random_columns = columns_of(obs, fixed), columns_of(obs, () if random is None else random)
    _check_distinct([group_columns, *fixed_columns.values(), *random_columns.values()])
    technical = list(columns_of(obs, ["array", "dye"])) if layout.has_dyes(obs) else []
    columns = {name: [name] for name in technical} | random_columns | fixed_columns | {groupby: group_columns}

    labels = layout.labels(obs, groupby)
    reference = layout.common_reference(obs, labels)
    is_reference = np.asarray(labels == reference)
    rows = _labelled_rows(obs, columns, is_reference)
    labels, is_sample = labels[rows].remove_unused_categories(), ~is_reference[rows]
    treatment, tested = labels.codes.astype(np.intp), _tested(labels, groupby, groups, reference)
    obs = obs if rows.all() else obs[rows]

    covariates = {name: _covariate(obs, name) for name in fixed_columns if _is_covariate(obs, columns[name])}
    codes = {name: codes_of(obs, parts) for name, parts in columns.items()}
    if technical and not _repeats(codes[technical[0]]):
        raise InputError(
            f"Only one channel of each slide has labels. Give the other's rows a name in {groupby!r}, such "
            "as 'reference'."
        )
    if technical and nested(codes[technical[0]], treatment):
        raise InputError(
            f"{groupby!r} is the same in all channels of every slide, so the array effects hide it. "
            "Group by a column that describes each channel, such as the target."
        )
    if random is None:
        is_tested = np.asarray(labels.isin(tested))
        _check_no_unit(obs, groupby, treatment, is_tested, taken={*group_columns, *columns})

    terms = {
        name: codes[name]
        for name in [*technical, *random_columns]
        if name not in (groupby, *fixed_columns) and (name in technical or _repeats(codes[name][is_sample]))
    }
    for name in [name for name in terms if name not in technical]:
        cells = combine(terms[name], treatment)
        known = any(nested(cells, other) and nested(other, cells) for other in terms.values())
        if not known and _repeats(cells[is_sample]):
            terms[f"{name}:{groupby}"] = cells
            columns[f"{name}:{groupby}"] = list(dict.fromkeys(columns[name] + group_columns))
    terms = _outer_first(terms)
    return Terms(
        rows=rows,
        groupby=groupby,
        treatment=treatment,
        levels=list(labels.categories),
        tested=tested,
        reference=reference,
        fixed={name: codes[name] for name in fixed_columns if name not in covariates},
        covariates=covariates,
        random=terms,
        technical=technical,
        units=[name for name in terms if name not in technical and nested(terms[name], treatment)],
        columns={name: columns[name] for name in [groupby, *fixed_columns, *terms]},
    )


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


def _check_distinct(terms: list[list[str]]) -> None:
    for index, parts in enumerate(terms):
        if set(parts) in map(set, terms[:index]):
            raise InputError(
                f"{':'.join(parts)!r} is named twice. Keep it in one of groupby, fixed and random."
            )


def _labelled_rows(obs: pd.DataFrame, columns: dict[str, list[str]], is_reference: Mask) -> Mask:
    """A common reference is no patient and has no age, so its rows need no labels."""
    names = dict.fromkeys(part for parts in columns.values() for part in parts)
    gaps = {name: obs[name].isna().to_numpy() & ~is_reference for name in names}
    rows = ~np.any(list(gaps.values()), axis=0)
    lacking = listing(repr(name) for name, gap in gaps.items() if gap.any())
    if not rows.any():
        raise InputError(f"No row has a value in every column of the model. Fill in {lacking}.")
    if not rows.all():
        warn(f"{(~rows).sum():,} of {len(rows):,} rows were left out, for lack of a value in {lacking}.")
    return rows


def _tested(labels: pd.Categorical, groupby: str, groups: Names | None, reference: str | None) -> list[str]:
    if groups is None:
        tested = [level for level in labels.categories if level != reference]
    else:
        tested = list(dict.fromkeys(layout.level(labels, name) for name in as_list(groups)))
    if len(tested) < 2:
        found = f"only one group to test, {tested[0]!r}" if tested else "no group to test"
        raise InputError(f"{groupby!r} has {found}. A test needs two groups or more.")
    return tested


def _repeats(codes: Codes) -> bool:
    return bool(np.bincount(codes).max() > 1)


def _is_covariate(obs: pd.DataFrame, parts: list[str]) -> bool:
    measured = [part for part in parts if obs[part].dtype.kind in "fiu" and not _is_numbering(obs[part])]
    if measured and len(parts) > 1:
        raise InputError(
            f"The fixed term {':'.join(parts)!r} crosses the numbers in {measured[0]!r}. Make that column "
            "categorical, or give the product as a column of its own."
        )
    return bool(measured)


def _is_numbering(column: pd.Series) -> bool:
    """Batches 1, 2, 3 are labels: a slope through them would leave most of their effect in."""
    values = np.unique(column.dropna().to_numpy(dtype=float))
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all()) and 2 * len(values) <= column.count()


def _covariate(obs: pd.DataFrame, name: str) -> Floats:
    values = obs[name].to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        row = obs.index[np.isinf(values)][0]
        raise InputError(f"The covariate {name!r} is infinite in row {row!r}. Correct it or drop the row.")
    return np.where(np.isnan(values), np.nanmean(values), values)


def _check_no_unit(
    obs: pd.DataFrame, groupby: str, treatment: Codes, is_tested: Mask, taken: set[str]
) -> None:
    def looks_like_unit(column: pd.Series) -> bool:
        if column.dtype.kind == "f" and (column % 1 > 0).any():
            return False
        codes = pd.factorize(column)[0]
        known = is_tested & (codes >= 0)
        if not known.any():
            return False
        codes, groups = combine(codes[known]), treatment[known]
        if not (_repeats(codes) and nested(codes, groups)):
            return False
        per_group = np.bincount(groups[np.unique(codes, return_index=True)[1]], minlength=n_levels(treatment))
        return bool((per_group[treatment[is_tested]] > 1).all())

    units = [str(name) for name, column in obs.items() if name not in taken and looks_like_unit(column)]
    if units:
        also = f" (as does {listing(map(repr, units[1:]))})" if units[1:] else ""
        raise InputError(
            f"{units[0]!r} looks like the unit that received {groupby!r}{also}: rows that share it are not "
            f"independent. Pass random={units[:1]}, or random=[] if the rows are independent."
        )


def _outer_first(terms: dict[str, Codes]) -> dict[str, Codes]:
    """After a term that is nested in it, a term would have nothing left to explain."""
    order: list[str] = []
    for name, codes in terms.items():
        inner = (
            i for i, other in enumerate(order) if nested(terms[other], codes) > nested(codes, terms[other])
        )
        order.insert(next(inner, len(order)), name)
    return {name: terms[name] for name in order}
