"""Pieces of the sentences that describe a result."""

from typing import Any

Params = dict[str, Any]

FDR_SENTENCE = "P-values were adjusted for the false discovery rate (Benjamini and Hochberg 1995)."


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 slide" or "9,852 probes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def series(names: list[str], most: int = 6) -> str:
    """Names for a sentence: "a, b and c"."""
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
