"""Facts about samples: from a table's text to typed `obs` columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import pandas as pd

from pyquantbio._data.layout import find_column
from pyquantbio._tables.headers import fold
from pyquantbio._tables.sheets import check_distinct
from pyquantbio.errors import listing, warn

_DESIGN = ("array", "dye", "target")
_MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "#DIV/0!", "#NUM!", "#VALUE!")
# 1E3 may be a well of a plate, but 1e-04 is how R writes a dose.
_QUANTITY = re.compile(r"[-+]?(0|[1-9]\d{0,14})([.,]\d+([eE][-+]?\d+)?|[eE][-+]\d+)?")
# Numbers under these headers name things: as a covariate, batch 3 would count three times batch 1.
_LABEL = re.compile(
    r"(sample|slide|array|chip|batch|block|plate|lane|run|patient|donor|subject|individual|animal|mouse"
    r"|litter|pair|rep|replicate|group|cluster|)(id|no|nr|number|name)?s?"
)
# Alleles and genotypes, such as A and a or AaBb and aabb, differ only in case.
_GENOTYPE = re.compile(r".?|((.)/?\2 ?)+")


def combine(obs: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    """Both tables' columns, where a second column of one name is numbered unless it says the same."""
    columns = {str(name): obs[name] for name in obs}
    for name in facts:
        twin = next((other for other in columns if other.lower() == name.lower()), None)
        if twin is None:
            columns[name] = facts[name]
        elif not columns[twin].equals(facts[name]):
            columns[free_name(name, {name, *columns, *facts})] = facts[name]
    return pd.DataFrame(columns, index=obs.index)


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, with a number after it if it is taken."""
    numbered = (f"{name}_{count}" for count in range(2, len(taken) + 3))
    return next(new for new in numbered if new not in taken) if name in taken else name


def respell(fields: pd.Series, where: str) -> pd.Series:
    """One spelling, the commonest, for labels that differ only in case, spacing or a final full stop."""
    spellings: dict[str, list[str]] = {}
    counts = Counter(fields)
    for field in sorted(
        counts, key=lambda field: (-counts[field], field.isupper(), not field.isascii(), len(field))
    ):
        key = " ".join(unicodedata.normalize("NFKC", field).lower().split()).removesuffix(".")
        if not _GENOTYPE.fullmatch(key) and field not in _MISSING:
            spellings.setdefault(key, []).append(field)
    changes = {other: usual for usual, *others in spellings.values() for other in others}
    if changes:
        warn(f"In {where}, read {listing(f'{old!r} as {new!r}' for old, new in changes.items())}.")
    return fields.map(lambda field: changes.get(field, field))


def typed(
    obs: pd.DataFrame, where: str, *, reference: str | None = None, own_targets: bool = True
) -> pd.DataFrame:
    """Quantities as numbers and the rest as categories, under names that h5ad can store.

    ``target`` is the user's column of that name, in any letter case. Without one, and with `own_targets`,
    it is each sample's own name.
    """
    if own := find_column(obs, "target"):
        obs = obs.rename(columns={own: "target"})
    columns = {}
    for name, stored in zip(obs.columns, storable(list(obs.columns), where), strict=True):
        fields, design = obs[name], name.lower() in _DESIGN
        fields = fields if name.lower() == "array" else respell(fields, where)
        fields = fields.mask(fields.isin([""] if design else _MISSING))
        quantities = (
            fields.mask((fields == reference) & (obs["target"] == reference)) if reference else fields
        )
        if not design and not _LABEL.fullmatch(fold(name)) and _are_quantities(quantities.dropna(), where):
            columns[stored] = pd.to_numeric(quantities.map(_with_point, na_action="ignore"))
        else:
            columns[stored] = pd.Categorical(fields, categories=sorted(set(fields.dropna())))
    if own_targets:
        columns.setdefault("target", pd.Categorical(obs.index, categories=obs.index))
    return pd.DataFrame(columns, index=obs.index)


def storable(names: list[str], where: str) -> list[str]:
    """Column names without what HDF5 takes for a path, or anndata for its own."""
    stored = [f"{name}_" if name in (".", "_index") else name.replace("/", "_") for name in names]
    check_distinct(stored, where)
    return stored


def _with_point(field: str) -> str:
    return field.replace(",", ".")


def _are_quantities(fields: pd.Series, where: str) -> bool:
    distinct = set(fields)
    if others := [field for field in distinct if not _QUANTITY.fullmatch(field)]:
        if len(distinct) >= 4 * len(others) and not all(map(str.isdigit, others)):
            warn(f"Column {fields.name!r} of {where} is kept as text, since {min(others)!r} is not a number.")
        return False
    commas = [field for field in distinct if "," in field]
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", field) for field in commas):
        return False  # decimals or thousands
    return len({float(_with_point(field)) for field in distinct}) == len(distinct)
