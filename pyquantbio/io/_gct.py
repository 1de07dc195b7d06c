"""The Broad Institute's GCT files: a version, the table's size, and in 1.3 rows of facts about samples."""

import re
from dataclasses import replace

import pandas as pd

from pyquantbio._tables import body, headers, numerals, sheets, text_files
from pyquantbio.errors import InputError
from pyquantbio.io import _gene_ids
from pyquantbio.io._matrix import Matrix, from_columns

_VERSION = re.compile(rb'\s*"?#1\.[23]"?[\t ,;]*\r?\n')
_SIZES = re.compile(rb'[\s,;]*("?\d[\d"\t ,;]{0,100})[\t ,;]*\r?\n')
_NO_FACT = ("na", "-666")  # Morpheus's and the Connectivity Map's


def is_gct(data: bytes) -> bool:
    """Whether the file starts as a GCT file does."""
    return _VERSION.match(data) is not None


def read(name: str, data: bytes, notation: headers.Notation) -> Matrix:
    """The table, which must have the size that its second line states."""
    text_files.check_text(data, name)
    version = _VERSION.match(data)
    sizes = version and _SIZES.match(data, version.end())
    numbers = [int(number) for number in re.findall(rb"\d+", sizes[1])] if sizes else []
    if not sizes or len(numbers) not in (2, 4):
        raise InputError(f"Line 2 of {name} should give its numbers of rows and columns. Export it again.")
    n_genes, n_samples, n_about, n_facts = numbers if len(numbers) == 4 else (*numbers, 1, 0)
    table = headers.by_shape(name, data, sizes.end(), notation=notation)
    width = max(headers.extent(table.header), 1)
    fields = body.read(table, range(width))
    if (fields.height, width) != (n_facts + n_genes, 1 + n_about + n_samples):
        raise InputError(
            f"Line 2 of {name} states {n_genes:,} genes and {n_samples:,} samples, but it has "
            f"{fields.height - n_facts:,} and {width - 1 - n_about:,}. It is truncated or was edited: copy "
            "it again, or correct the line."
        )
    if not n_genes or not n_samples:
        raise InputError(f"{name} has no values. Check that it is the right file.")
    about, positions = range(1 + n_about), range(1 + n_about, width)
    genes = _gene_ids.without_counters(fields[n_facts:], [0])
    numerals.check_not_grouped(table, genes, positions)
    matrix = from_columns(table, genes, about, positions)
    labels = body.text(fields["0"][:n_facts]).to_list()
    sheets.check_distinct(labels, name)
    facts = [body.text(fields[str(place)][:n_facts]).to_list() for place in positions]
    obs = pd.DataFrame(facts, index=matrix.obs.index, columns=labels, dtype=object)
    return replace(matrix, obs=obs.mask(obs.isin(_NO_FACT), ""))
