"""Illumina's tables, which have a detection p-value and other columns beside each sample's signal."""

import re
from dataclasses import replace

from pyquantbio._tables.headers import TextTable
from pyquantbio.errors import InputError


def _around_sample(words: str) -> re.Pattern[str]:
    """GenomeStudio writes ``c1.AVG_Signal``, BeadStudio ``AVG_Signal-c1``, and GEO often no sample."""
    return re.compile(rf"(?i)(?:(.+?)[-._: ]+)?(?:{words})(?:[-._: ]+(.+))?")


_SIGNAL = _around_sample("avg[_. ]signal")
_DETECTION = _around_sample(r"detection[-._ ]*p[-._ ]*val(?:ue)?s?|detection(?=-|$)")
_OTHER = _around_sample("bead_std(?:err|ev)|avg_nbeads|narrays|array_stdev|m(?:in|ax)_signal")


def split(table: TextTable) -> tuple[TextTable, dict[int, str], list[int], set[int]]:
    """The table with plain sample names, and the places of its detection, signal and other such columns.

    Each detection column comes with the sample that its header names, and counts among the others.
    """

    def find(pattern: re.Pattern[str]) -> dict[int, str]:
        matches = enumerate(map(pattern.fullmatch, table.header))
        return {place: match[1] or match[2] or "" for place, match in matches if match}

    signals, detection = find(_SIGNAL), find(_DETECTION)
    header = [signals.get(place) or name for place, name in enumerate(table.header)]
    return replace(table, header=header), detection, list(signals), {*detection, *find(_OTHER)}


def detection_of(table: TextTable, detection: dict[int, str], samples: list[int]) -> list[int]:
    """Each sample's detection column: the one with its name, or else the next."""
    by_name = {name: place for place, name in detection.items()}
    places = [by_name.get(table.header[place], place + 1) for place in samples]
    for sample, place in zip(samples, places, strict=True):
        if place not in detection:
            name = table.header[sample]
            raise InputError(
                f"Column {name!r} of {table.name} has no detection p-values, as the other samples have. If "
                f"it describes the genes, pass annotation=[{name!r}]; if not, remove the detection columns."
            )
    return places
