"""A count file for each sample to a samples object."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pyquantbio._data.build import from_values
from pyquantbio._record import steps
from pyquantbio._runtime import limits
from pyquantbio._runtime.files import PathLike
from pyquantbio._tables import sheets
from pyquantbio.errors import InputError, check_choice, warn
from pyquantbio.io import _count_formats, _gene_ids, _samples, _targets, _transcripts
from pyquantbio.io._count_formats import STRANDS, CountFile
from pyquantbio.stats.arrays import Floats

# The share of stranded reads in STAR's reverse column, for each kind of library.
_REVERSE_SHARE = {"forward": (0, 0.2), "unstranded": (0.4, 0.6), "reverse": (0.8, 1)}
# Takes a sample's index, and the numbers of its file.
_Use = Callable[[int, dict[str, Floats]], None]


def read_counts(
    sheet: PathLike | pd.DataFrame,
    *,
    strand: Literal["unstranded", "forward", "reverse"] | None = None,
    tx2gene: PathLike | pd.DataFrame | None = None,
    path: PathLike | None = None,
) -> AnnData:
    """Read a file of counts for each sample, from STAR, HTSeq, featureCounts, salmon, kallisto or RSEM.

    The format is recognised from the file. Estimates of salmon, kallisto and RSEM are corrected for
    changes in a gene's length between samples, as by tximport's ``countsFromAbundance="lengthScaledTPM"``.

    Parameters
    ----------
    sheet
        A text file, workbook or data frame with a row for each sample: its ``FileName``, optionally its
        name under ``Sample``, and any other facts.
    strand
        Which of STAR's three columns to read. By default their totals decide, and a warning says how.
    tx2gene
        A table of transcripts and their genes, or a GTF file, by which transcripts are summed to genes.
        It is looked for in the working folder and then beside `sheet`.
    path
        The folder of the files: by default that of `sheet`, or the working folder.

    Returns
    -------
    A row for each sample, and a column for each gene:

    ``layers["counts"]``
        The counts, without the rows that count unassigned reads.
    ``X``
        Their log2, scaled for depth.
    ``obs``
        The sheet's columns, and ``target``, which is each sample's name unless the sheet has one.
    ``var``
        ``id``, and the names or lengths that the files or `tx2gene` give.
    """
    if strand is not None:
        check_choice("strand", strand, STRANDS)
    listed = _targets.read_sheet(sheet, path, dyes=False)
    files, names = listed.find_files(), [row[0] for row in listed.files]
    obs = _targets.counted_obs(listed)
    first = _count_formats.read(files[0], names[0], annotate=True)
    if first.ids.n_unique() < len(first.ids):
        twice = first.ids.filter(first.ids.is_duplicated())[0]
        raise InputError(f"{first.name} has {twice!r} twice. Count reads for each gene, not for each exon.")
    if strand and "unstranded" not in first.numbers:
        raise InputError(f"strand= chooses among STAR's columns, but {first.name} has none. Leave it out.")
    if tx2gene is not None and not first.format.transcripts:
        raise InputError(f"{first.name} has counts of genes, not of transcripts. Leave out tx2gene=.")
    limits.check(len(files) * len(first.ids), limits.FIELDS, "counts", listed.name)
    mapping = None if tx2gene is None else sheets.resolve(tx2gene, listed.beside, listed.folder)

    def each_file(use: _Use) -> None:
        def read_one(index: int) -> None:
            file = _count_formats.read(files[index], names[index], annotate=False) if index else first
            use(index, _in_order(file, first))

        _targets.for_each_file(read_one, len(files), "Reading counts")

    if "tpm" in first.numbers:
        genes = _transcripts.GeneSums(first, mapping, len(files))
        each_file(genes.add)
        counts, columns, read_strand = genes.length_scaled_counts(), genes.columns, None
    else:
        counts, read_strand = _counted(each_file, first, names, strand)
        columns = [("id", first.ids), *first.about]
    var = _gene_ids.describe_genes(columns, counts.shape[1], first.name)
    adata = from_values(counts, "counts", _samples.typed(obs, listed.name), var, listed.name)
    params = {
        "sheet": listed.name,
        "files": [Path(name).name for name in names],
        "program": first.program,
        "strand": read_strand,
        "tx2gene": sheets.describe(mapping),
        "length_scaled": "tpm" in first.numbers,
    }
    steps.commit(adata, "read_counts", params=params, writes={})
    return adata


def _counted(
    each_file: Callable[[_Use], None], first: CountFile, names: list[str], strand: str | None
) -> tuple[Floats, str | None]:
    """Every file's counts, and for STAR the column that they are from."""
    counts, shares = np.empty((len(names), len(first.ids))), np.empty(len(names))
    column = None if "counts" in first.numbers else strand or _strand_of(first.numbers) or "unstranded"

    def store(index: int, numbers: dict[str, Floats]) -> None:
        counts[index], shares[index] = numbers[column or "counts"], _reverse_share(numbers)

    each_file(store)
    if column:
        _check_strand(column, shares, names, chosen=strand is not None)
    return counts, column


def _in_order(file: CountFile, first: CountFile) -> dict[str, Floats]:
    """The file's numbers in the order of the first file, whose genes it must have."""
    if len(file.ids) == len(first.ids) and file.program != first.program:
        raise InputError(
            f"{file.name} has the format {file.program!r}, but {first.name} has {first.program!r}. Use one "
            "program for all samples, and check that neither file is truncated."
        )
    if file.ids.equals(first.ids):
        return file.numbers
    if not file.ids.sort().equals(first.ids.sort()):
        shorter, longer = sorted((file, first), key=lambda one: len(one.ids))
        absent = longer.ids.filter(~longer.ids.is_in(shorter.ids.implode()) | longer.ids.is_duplicated())
        raise InputError(
            f"{shorter.name} has {len(shorter.ids):,} rows and {longer.name} has {len(longer.ids):,}, first "
            f"differing in {absent[0]!r}. One is truncated, or they were counted with different annotations."
        )
    order = file.ids.arg_sort().to_numpy()[first.ids.rank("ordinal").to_numpy() - 1]
    return {role: values[order] for role, values in file.numbers.items()}


def _reverse_share(numbers: dict[str, Floats]) -> float:
    forward, reverse = (numbers[role].sum() if role in numbers else 0 for role in ("forward", "reverse"))
    return reverse / (forward + reverse) if forward + reverse else np.nan


def _strand_of(numbers: dict[str, Floats]) -> str | None:
    share = _reverse_share(numbers)
    return next((strand for strand, (low, high) in _REVERSE_SHARE.items() if low <= share <= high), None)


def _check_strand(strand: str, shares: Floats, names: list[str], *, chosen: bool) -> None:
    """Say which column the totals chose, and refuse to choose one that does not suit every sample."""
    low, high = _REVERSE_SHARE[strand]
    odd = np.flatnonzero((shares < low) | (shares > high))
    if not odd.size:
        if not chosen and not np.isnan(shares).all():
            warn(
                f"Read STAR's {strand} column, since {np.nanmean(shares):.0%} of the stranded counts are in "
                f'its reverse column. Confirm it with strand="{strand}".'
            )
        return
    found = f"{shares[odd[0]]:.0%} of the stranded counts of {names[odd[0]]} are in STAR's reverse column"
    if not chosen:
        against = f", against {shares[0]:.0%} in {names[0]}" if odd[0] else ""
        raise InputError(
            f'{found}{against}, so the totals do not settle which column to read. Give strand="forward" or '
            '"reverse", or "unstranded", which suits any mixture of libraries.'
        )
    if strand != "unstranded":
        warn(f'{found}, which does not fit strand="{strand}".')
