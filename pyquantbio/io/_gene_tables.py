"""Tables that say what an ID stands for: plain ones, GTF files, GEO platforms and Bioconductor's OrgDbs."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import polars as pl

from pyquantbio import bridge
from pyquantbio._runtime import limits
from pyquantbio._tables import body, headers, sheets, text_files
from pyquantbio._tables.headers import TextTable
from pyquantbio.bridge.install import missing_package
from pyquantbio.errors import InputError, listing, unknown
from pyquantbio.io import _samples, _soft

# After an Ensembl or RefSeq ID may come its version, or GENCODE's other names after a bar.
_VERSIONED = r"^(ENS[A-Z]*\d{6,}|[NX][MRP]_\d+)[.| ].*$"
_GTF_LINE = re.compile(rb'(?m)^([^\t\n]*\t){3}\d+\t\d+\t([^\t\n]*\t){3}[^\t\n]*gene_id "')
_GTF_ATTRIBUTES = {
    "gene_id": r'\bgene_id "([^"]*)"',
    "transcript_id": r'\btranscript_id "([^"]*)"',
    "entrez": r'\bdb_xref "GeneID:(\d+)"',
    "gene_name": r'\b(?:gene_name|gene_symbol|gene) "([^"]*)"',
}
ROW_NAMES = "row names"
_ORGDB = re.compile(r"org\.\w+\.\w+\.db")
_ORGDB_IDS = {
    "ENTREZID": ("genes", "gene_id"),
    "ENSEMBL": ("ensembl", "ensembl_id"),
    "ENSEMBLTRANS": ("ensembl_trans", "trans_id"),
    "ENSEMBLPROT": ("ensembl_prot", "prot_id"),
    "REFSEQ": ("refseq", "accession"),
    "UNIPROT": ("uniprot", "uniprot_id"),
}


def is_orgdb(source: sheets.Source) -> bool:
    """Whether `source` is the name of such a package."""
    return not isinstance(source, pd.DataFrame) and bool(_ORGDB.fullmatch(str(source)))


def read(source: sheets.Source, ids: pl.Series) -> pl.DataFrame:
    """Any kind of table, as text. `ids` are those that will be looked up in it."""
    if is_orgdb(source):
        return _from_orgdb(str(source), ids)
    if isinstance(source, pd.DataFrame):
        frame = sheets.read_table(source)
        return pl.DataFrame({name or ROW_NAMES: frame[name].tolist() for name in frame})
    path = text_files.find(source)
    if _GTF_LINE.search(text_files.beginning(path)):
        return _from_gtf(path)
    data = text_files.content(path, limits.MATRIX_BYTES)
    if _soft.is_soft(data):
        parts = [part for part in _soft.entities(path.name, data) if part.kind == "platform"]
        if not (tables := [from_platform(part.table) for part in parts if part.table]):
            raise InputError(f"{path.name} has no platform table. Download the platform's full table.")
        return max(tables, key=lambda table: count_found(ids, table[:, 0]))
    table = headers.by_shape(path.name, data, _after_comments(data))
    if count_found(pl.Series(table.header), ids):
        table = headers.without_header(table, [f"column {place + 1}" for place in range(len(table.header))])
    return from_platform(table)


def from_platform(table: TextTable) -> pl.DataFrame:
    """A located table, in which the symbols of Affymetrix's gene_assignment get a column of their own."""
    fields = body.read(table, range(len(table.header)), short_rows=table.data.endswith(b"\n"))
    columns: dict[str, pl.Series] = {}
    for place, name in enumerate(table.header):
        columns[_samples.free_name(name or ROW_NAMES, columns)] = body.text(fields[str(place)])
    if "gene_assignment" in columns:
        symbols = columns["gene_assignment"].str.extract(r"^\S+ // (\S+)").fill_null("")
        columns.setdefault("symbol", symbols)
    return pl.DataFrame(columns)


def key_columns(table: pl.DataFrame, ids: pl.Series, where: str, chosen: str | None = None) -> list[str]:
    """The columns that have the most of `ids`, or else the `chosen` one."""
    if chosen is not None and chosen not in table.columns:
        raise unknown("column", chosen, table.columns)
    found = {name: count_found(ids, table[name]) for name in ([chosen] if chosen else table.columns)}
    if not (most := max(found.values())):
        raise InputError(
            f"{where} has none of the IDs {listing(ids[:3])} and so on: its first row is "
            f"{listing(table.row(0), 4)}. Use the annotation of the same species and kind of ID."
        )
    return [name for name, count in found.items() if count == most]


def count_found(ids: pl.Series, keys: pl.Series) -> int:
    """How many of `ids` are among `keys`, whatever their versions."""
    return int((_unversioned(ids).is_in(_unversioned(keys).implode()) & (ids != "")).sum())


def look_up(ids: pl.Series, keys: pl.Series, values: pl.Series) -> pl.Series:
    """Each ID's first value that is not blank, under that very ID or else another version; or null."""
    pairs = pl.DataFrame({"key": keys, "value": values})
    pairs = pairs.filter(pl.col("key") != "", ~pl.col("value").is_in(["", "NA", "---", "-"]))

    def first(ids: pl.Series, pairs: pl.DataFrame) -> pl.Series:
        pairs = pairs.unique("key", keep="first", maintain_order=True)
        return ids.to_frame("key").join(pairs, on="key", how="left", maintain_order="left")["value"]

    loose = first(_unversioned(ids), pairs.with_columns(_unversioned(pairs["key"])))
    return first(ids, pairs).fill_null(loose)


def _unversioned(ids: pl.Series) -> pl.Series:
    return ids.str.replace(_VERSIONED, "$1")


def _after_comments(data: bytes) -> int:
    """Where the table starts in a platform's download, below a ``#name = meaning`` for each column."""
    return next(re.finditer(rb"(#[^\n=]*=[^\n]*\n)*", data)).end()


def _from_gtf(path: Path) -> pl.DataFrame:
    found, last = [], b""
    for last in text_files.pieces(path, limits.GTF_BYTES):
        lines = pl.DataFrame({"line": last.decode(errors="replace").splitlines()})
        columns = {name: pl.col("line").str.extract(pattern) for name, pattern in _GTF_ATTRIBUTES.items()}
        found.append(lines.select(**columns).drop_nulls("gene_id").unique(maintain_order=True))
    if not last.endswith((b"\n", b"\r", b'";')):
        raise InputError(f"{path.name} is truncated: it ends inside a line. Download it again.")
    return pl.concat(found).fill_null("")


def _from_orgdb(package: str, ids: pl.Series) -> pl.DataFrame:
    """The symbols by the kind of ID that fits best, from the package's SQLite file."""
    [folder] = bridge.call("system.file", package=package)
    if not folder:
        raise missing_package(package, "it is not installed")
    file = Path(folder, "extdata", package.removesuffix(".db") + ".sqlite")
    tables = []
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            present = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            database.execute("CREATE TEMP TABLE wanted (id TEXT PRIMARY KEY)")
            database.executemany("INSERT INTO wanted VALUES (?)", zip(_unversioned(ids).unique()))
            for kind, (table, column) in _ORGDB_IDS.items():
                if table in present:
                    rows = database.execute(
                        f"SELECT {column}, symbol FROM {table} JOIN gene_info USING (_id) "
                        f"WHERE {column} IN wanted ORDER BY _id"
                    ).fetchall()
                    tables.append(pl.DataFrame(rows, {kind: pl.String, "symbol": pl.String}, orient="row"))
    except sqlite3.Error as error:
        raise InputError(f"{package} has no table of symbols ({error}). Use a GTF file instead.") from error
    if not any(table.height for table in tables):
        raise InputError(
            f"{package} has none of the IDs {listing(ids[:3])} and so on. It knows Entrez, Ensembl, RefSeq "
            "and UniProt IDs of one species: use that of the data's species, or the array's platform table."
        )
    return max(tables, key=lambda table: table[:, 0].n_unique())
