"""Flags that commands share. A flag that is not given is not passed on, so defaults live in the API."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
Options = Mapping[str, Any]


def flag(name: str, kind: Any, text: str, **settings: Any) -> Decorator:
    """An option whose value is None unless it is given."""
    if kind is bool:
        return click.option(name, is_flag=True, default=None, help=text)
    return click.option(name, type=kind, help=text, **settings)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed in this order."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def given_to(function: Callable[..., Any], options: Options) -> dict[str, Any]:
    """The flags that were given and that `function` takes by keyword."""
    parameters = inspect.signature(function).parameters.values()
    taken = (parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)
    return {name: options[name] for name in taken if options.get(name) not in (None, ())}


def _column_names(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> Any:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Write each as ROLE=COLUMN, such as 'R=F635 Mean'.")
    return dict(pair.split("=", 1) for pair in pairs) or None


INPUT = click.argument("input_file", metavar="INPUT", type=click.Path(path_type=Path))

_SCALES = click.Choice(["counts", "linear", "log2", "ln", "log10", "log2ratio"])
_READING: dict[str, tuple[Any, str, dict[str, Any]]] = {
    "--scale": (_SCALES, "Read INPUT as an expression table on this scale.", {}),
    "--samples": (Path, "A table of facts about the samples.", {"metavar": "FILE"}),
    "--sample-column": (str, "Its column of sample names. [the one that fits]", {}),
    "--annotation": (str, "A numeric column of the table that is not a sample.", {"multiple": True}),
    "--samples-in": (click.Choice(["columns", "rows"]), "Where the table has its samples. [columns]", {}),
    "--sep": (str, "The character between the table's fields, or tab. [from the table]", {}),
    "--decimal": (click.Choice([".", ","]), "The table's decimal mark. [from the table]", {}),
    "--platform": (str, "The platform to read from a GEO series that has several.", {}),
    "--strand": (click.Choice(["unstranded", "forward", "reverse"]), "STAR's column. [from the totals]", {}),
    "--tx2gene": (Path, "A table or GTF file by which to sum transcripts to genes.", {"metavar": "FILE"}),
    "--cells": (Path, "A table of facts about the cells of a 10x matrix.", {"metavar": "FILE"}),
    "--annotate": (str, "Get symbols from a table, GTF file, GEO platform or OrgDb.", {"metavar": "SOURCE"}),
    "--id-column": (str, "That table's column of IDs. [the one that fits]", {}),
    "--symbol-column": (str, "That table's column of symbols. [from the header]", {}),
    "--gal": (Path, "A GAL file with the spots' IDs and names.", {"metavar": "FILE"}),
    "--gal-join": (click.Choice(["position", "row"]), "How to join it to files that have no IDs.", {}),
    "--path": (Path, "Where the scanner or count files are. [beside INPUT]", {"metavar": "DIR"}),
    "--source": (str, "The scanner format, such as genepix.mean. [from the header]", {}),
    "--columns": (str, "A column to read, as ROLE=COLUMN.", {"multiple": True, "callback": _column_names}),
    "--other-columns": (str, "A column of the scanner files to keep as a layer.", {"multiple": True}),
    "--name": (str, "The object in an .RData file.", {}),
    "--assay": (str, "The assay of a Bioconductor experiment.", {}),
}
READING = together(*(flag(name, kind, text, **settings) for name, (kind, text, settings) in _READING.items()))
READING_FLAGS = [name.removeprefix("--").replace("-", "_") for name in _READING]

NORMALIZING = together(
    flag("--background", str, "none, subtract, half, minimum, movingmin, edwards or normexp. [half]"),
    flag("--offset", float, "Added to the corrected intensities. [50]"),
    flag("--within", str, "none, median, loess, printtiploess or robustspline. [loess]"),
    flag("--between", str, "none, scale, quantile, Aquantile or another of limma's. [none]"),
    flag("--span", float, "The share of spots in each loess window. [0.3]"),
    flag("--min-flag", float, "Spots flagged below this are dropped. [-50]"),
    flag("--iterated-log", bool, "Normalise log2(log2(intensity))."),
)

VALUES = together(
    flag("--layer", str, "Use this layer of an .h5ad file instead of X."),
    flag("--log-base", float, "The base of the log values. [2, or scanpy's]"),
    flag("--n-jobs", int, "Worker processes; -1 for every core. [as many as pay]"),
)

NO_REPORT = flag("--no-report", bool, "Skip report.html.")
EXCEL = flag("--excel", bool, "Also write results.xlsx, a workbook in which gene names stay text.")
GROUPBY = click.option("--groupby", default="target", help="The column that holds the groups. [target]")


def output(default: str) -> Decorator:
    """The results folder."""
    kind = click.Path(path_type=Path, file_okay=False)
    return click.option("-o", "--output", type=kind, metavar="DIR", help=f"The results folder. [{default}]")
