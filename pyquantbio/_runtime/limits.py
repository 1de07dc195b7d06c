"""Limits on the size of input, well above real use, so that a runaway file is refused quickly."""

from pyquantbio.errors import InputError

MEGABYTE = 1_000_000

# Bytes of one file, after decompression.
SHEET_BYTES = 200 * MEGABYTE
SCANNER_BYTES = 1_000 * MEGABYTE
MATRIX_BYTES = 2_000 * MEGABYTE
GTF_BYTES = SPARSE_BYTES = 10_000 * MEGABYTE

COLUMNS = 100_000
FIELDS = 200_000_000
WORKBOOK_FIELDS = 50_000_000
SPARSE_COUNTS = 2_000_000_000
SCANNED_VALUES = 500_000_000

# All of MSigDB has about 35,000 sets, with 4 million genes.
GENE_SETS = 100_000
GENES_IN_SETS = 20_000_000

# Tables shrink about 3 times, and sparse counts about 100 times.
EXPANSION = 300
_ALWAYS_ALLOWED = 50 * MEGABYTE


def check(count: int, limit: int, what: str, where: str) -> None:
    """Refuse a `count` of `what` that is past `limit`."""
    if count > limit:
        raise InputError(
            f"{where} is past the limit of {limit:,} {what}. Check that it is the right file, or split it."
        )


def check_expansion(expanded: int, compressed: int, where: str) -> None:
    """Refuse a compressed file that grows as no real table does."""
    if expanded > max(_ALWAYS_ALLOWED, EXPANSION * compressed):
        raise InputError(
            f"{where} expands past the limit of {EXPANSION} times its compressed size. Check that it is "
            "the right file; if it is, decompress it first."
        )
