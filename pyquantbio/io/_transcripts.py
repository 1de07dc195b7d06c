"""Estimates for transcripts to counts for genes, as in tximport (Soneson, Love and Robinson 2015)."""

import re

import numpy as np
import polars as pl

from pyquantbio._data.gene_names import name_column
from pyquantbio._tables import sheets
from pyquantbio._tables.headers import fold
from pyquantbio.errors import InputError, listing, warn
from pyquantbio.io import _gene_tables
from pyquantbio.io._count_formats import CountFile
from pyquantbio.stats.arrays import Floats

_GENE_HEADER = re.compile(r"(ensembl)?gene(stable)?(id)?")


class GeneSums:
    """Each sample's reads, TPM and length of every gene, added one file at a time."""

    def __init__(self, first: CountFile, mapping: sheets.Source | None, n_samples: int) -> None:
        genes, symbols = _genes_of(first, mapping)
        self._summing = mapping is not None or bool(first.about)
        self._mapped = genes.is_not_null().to_numpy()
        known = genes.drop_nulls()
        ids = known.unique().sort() if self._summing else known
        self._gene = known.replace_strict(ids, np.arange(len(ids))).to_numpy()
        self.columns = [("id", ids)]
        if symbols is not None:
            self.columns.append(("symbol", _gene_tables.look_up(ids, genes, symbols).fill_null("")))
        self._reads = np.empty(n_samples)
        self._tpm, self._length = np.empty((2, n_samples, len(ids)))

    def add(self, sample: int, numbers: dict[str, Floats]) -> None:
        """A gene's length in a sample is the mean of its transcripts', weighted by their TPM."""
        counts, tpm, length = (numbers[role][self._mapped] for role in ("counts", "tpm", "length"))
        self._reads[sample] = counts.sum()
        self._tpm[sample] = np.bincount(self._gene, tpm)
        if self._summing:
            with np.errstate(invalid="ignore"):
                length = np.bincount(self._gene, tpm * length) / self._tpm[sample]
        self._length[sample] = length

    def length_scaled_counts(self) -> Floats:
        """TPM times the gene's mean length over samples, scaled to each sample's number of reads."""
        known = ~np.isnan(self._length)
        with np.errstate(divide="ignore"):
            logs = np.log(self._length, where=known, out=np.zeros_like(self._length))
        # Where a gene is not expressed, it has the geometric mean of its other lengths.
        usual = np.exp(logs.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
        counts = self._tpm * np.where(known, self._length, usual).mean(axis=0)
        totals = counts.sum(axis=1)
        counts *= np.divide(self._reads, totals, out=np.zeros_like(totals), where=totals > 0)[:, None]
        return counts


def _genes_of(first: CountFile, mapping: sheets.Source | None) -> tuple[pl.Series, pl.Series | None]:
    """Each row's gene, null where it has none, and its gene's symbol if the mapping has symbols."""
    if mapping is None:
        if first.format.transcripts and not first.about:
            warn(f"The rows of {first.name} were kept as they are. Sum transcripts to genes with tx2gene=.")
        return dict(first.about).get("gene_id", first.ids), None
    where = str(sheets.describe(mapping))
    table = _gene_tables.read(mapping, first.ids)
    keys = _gene_tables.key_columns(table, first.ids, where)
    others = [name for name in table.columns if name not in keys and name != _gene_tables.ROW_NAMES]
    if not others:
        raise InputError(f"{where} has no genes. It needs a column of transcripts, and one of their genes.")
    gene = next((name for name in others if _GENE_HEADER.fullmatch(fold(name))), others[0])
    pairs = table.select(keys[0], gene).filter(pl.all_horizontal(pl.all() != "")).unique(maintain_order=True)
    if len(twice := pairs[keys[0]].filter(pairs[keys[0]].is_duplicated())):
        raise InputError(f"{where} gives {twice[0]!r} more than one gene in {gene!r}. Keep one.")
    genes = _gene_tables.look_up(first.ids, table[keys[0]], table[gene])
    if lost := genes.null_count():
        reads = first.numbers["counts"]
        share = reads[genes.is_null().to_numpy()].sum() / max(reads.sum(), 1)
        problem = (
            f"{lost:,} of {len(genes):,} transcripts, with {share:.1%} of the reads of {first.name}, are not "
            f"in {where} ({listing(first.ids.filter(genes.is_null()), 3)})"
        )
        if 2 * lost > len(genes):
            raise InputError(f"{problem}. Use the annotation that the index was built from.")
        warn(f"{problem}, and were left out.")
    symbol = name_column([name for name in others if name != gene])
    return genes, _gene_tables.look_up(first.ids, table[keys[0]], table[symbol]) if symbol else None
