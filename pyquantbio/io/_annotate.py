"""Gene symbols into `var`."""

import pandas as pd
import polars as pl
from anndata import AnnData

from pyquantbio._data.gene_names import name_column
from pyquantbio._record import steps
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import sheets
from pyquantbio.errors import InputError, listing, unknown, warn
from pyquantbio.io import _gene_tables


def annotate(
    adata: AnnData,
    source: PathLike | pd.DataFrame,
    *,
    id_column: str | None = None,
    symbol_column: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Look up each gene's symbol, which tables, figures, reports and gene sets then use.

    The IDs are ``var["id"]``, or else ``var_names``. Ensembl's and RefSeq's versions are ignored. A warning
    gives the share of genes that were found.

    Parameters
    ----------
    adata
        Samples, cells or a result.
    source
        A table of IDs and symbols, a GTF file, a GEO platform, or the name of an installed Bioconductor
        package such as ``"org.Hs.eg.db"``.
    id_column, symbol_column
        The table's columns of IDs and of symbols, where its contents and headers leave a doubt.
    copy
        Return a changed copy instead of changing `adata`.

    Returns
    -------
    ``var["symbol"]``
        The first symbol of each ID. A gene that was not found keeps any name that it had, and is otherwise
        empty. If `adata` has its own column of that name, this one is ``annotated_symbol``.
    """
    steps.check_can_hold_results(adata, copy)
    own_ids = adata.var["id"] if "id" in adata.var else adata.var_names.to_series()
    ids = pl.Series([str(id) for id in own_ids], dtype=pl.String)
    if _gene_tables.is_orgdb(source) and ids.cast(pl.Int64, strict=False).diff().fill_null(0)[1:].eq(1).all():
        raise InputError(
            f"The genes are only numbered ({listing(ids[:3])} and so on), and {source} would take the "
            "numbers for Entrez IDs. Use the array's platform table, or a table of your own."
        )
    table = _gene_tables.read(source, ids)
    where = str(sheets.describe(source))
    keys = _gene_tables.key_columns(table, ids, where, id_column)
    column = _symbol_column(table, keys[0], where, symbol_column)
    symbols, *others = (_gene_tables.look_up(ids, table[key], table[column]) for key in keys)
    if rivals := [key for key, other in zip(keys[1:], others, strict=True) if not other.equals(symbols)]:
        raise InputError(
            f"The IDs are in both {keys[0]!r} and {rivals[0]!r} of {where}. Choose with id_column=."
        )
    if not (found := symbols.count()):
        raise InputError(
            f"Column {column!r} of {where} is empty for these genes. Choose with symbol_column=."
        )

    earlier = steps.find(adata, "annotate")
    free = "symbol" if "symbol" not in adata.var else "annotated_symbol"
    slot = earlier.writes[0] if earlier and earlier.writes else ("var", free)
    if former := name_column([name for name in adata.var if name != slot[1]]):
        names = adata.var[former].astype(object).fillna("")
        symbols = symbols.fill_null(pl.Series([str(name) for name in names], dtype=pl.String))
    adata = steps.to_change(adata, copy)
    params = {"source": where, "id_column": keys[0], "symbol_column": column, "found": found, "of": len(ids)}
    steps.commit(adata, "annotate", params=params, writes={slot: symbols.fill_null("").to_numpy()})
    warn(
        f"Found symbols for {found:,} of {len(ids):,} genes ({found / len(ids):.1%}) by {keys[0]} in {where}."
    )
    return adata if copy else None


def _symbol_column(table: pl.DataFrame, key: str, where: str, chosen: str | None) -> str:
    if chosen is not None:
        if chosen not in table.columns:
            raise unknown("column", chosen, table.columns)
        return chosen
    others = [name for name in table.columns if name not in (key, _gene_tables.ROW_NAMES)]
    if column := name_column(others) or (len(others) == 1 and others[0]):
        return column
    raise InputError(
        f"No header of {where} says that it has symbols: {listing(table.columns)}. Name the column with "
        "symbol_column=."
    )
