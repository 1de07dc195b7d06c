"""GEO series matrix files: a table between two marks, below lines that describe the samples."""

import re

import pandas as pd

from pyquantbio._tables import headers
from pyquantbio.errors import InputError

_BEGIN, _END = b"!series_matrix_table_begin", b"!series_matrix_table_end"
_START = re.compile(rb'\s*"?!(Series_|Sample_|series_matrix)')
_FACT = re.compile(rb'^"?!Sample_(title|(?:source_name|characteristics)_ch\d)"?([\t,;])(.*?)\r?$', re.M)


def is_series_matrix(data: bytes) -> bool:
    """Whether the file starts as GEO's do."""
    return _START.match(data) is not None


def locate(name: str, data: bytes) -> headers.TextTable:
    """The table of values."""
    start, end = data.find(b"\n", data.find(_BEGIN)) + 1, data.rfind(_END)
    if not 0 < start <= end:
        raise InputError(f"{name} is truncated: it lacks {_END.decode()}. Download it again.")
    table = headers.by_shape(name, data, start, data.rfind(b"\n", 0, end) + 1)
    if table.start >= table.end:
        raise InputError(
            f"{name} describes the samples but has no values, as is usual for sequencing. Read the series' "
            "supplementary table instead."
        )
    return table


def sample_facts(table: headers.TextTable) -> pd.DataFrame:
    """Each sample's title, source and characteristics, the last under their own tags."""
    samples = table.header[1:]
    facts: dict[str, list[str]] = {}
    for match in _FACT.finditer(table.data, 0, table.start):
        line, separator, rest = (part.decode() for part in match.groups())
        fields = headers.split(rest, separator)
        if len(fields) != len(samples):
            raise InputError(
                f"!Sample_{line} in {table.name} has {len(fields)} entries for {len(samples)} samples. "
                "Download the file again."
            )
        line = line.removesuffix("_ch1")
        for sample, field in enumerate(fields):
            column, value = line, field
            if line.startswith("characteristics") and (tagged := re.fullmatch(r"([^:]+?) *: *(.*)", field)):
                # Samples need not list their tags in the same order.
                column, value = tagged[1] + line.removeprefix("characteristics"), tagged[2]
            if value:
                values = facts.setdefault(column, [""] * len(samples))
                values[sample] = f"{values[sample]}; {value}" if values[sample] else value
    return pd.DataFrame(facts, index=samples, dtype=object)
