"""pyquantbio verify."""

from pathlib import Path
from typing import Any

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.errors import InputError, PyQuantBioError, listing


@click.command()
@click.argument("results", metavar="DIR", type=click.Path(path_type=Path))
@_options.flag("--folder", Path, "Leave the R script and its data here, as a supplement.", metavar="DIR")
@_options.flag("--all-genes", bool, "Check every gene, where R would take long and gets a sample of them.")
@click.option("--input", "source", type=Path, metavar="FILE", help="The INPUT, if its matrix stayed on disk.")
def verify(results: Path, folder: Path | None, all_genes: bool | None, source: Path | None) -> None:
    """Redo a result in plain R, and compare every number.

    DIR is a results folder; those directly inside it are checked too. A separate Rscript runs stock limma,
    edgeR, quantreg, lm and lmerTest. The exit status is 1 if anything disagrees.

    \b
    Examples:
      pyquantbio verify cartilage
      pyquantbio verify cartilage --folder supplement
      pyquantbio verify markers-cell_type --input cells.h5ad
    """
    from pyquantbio.cli._output import RESULT, SAMPLES
    from pyquantbio.cli._stored import read_stored, with_matrices_of

    patterns = (RESULT, f"[!.]*/{RESULT}")  # a command that was killed leaves a hidden scratch folder
    places = [file.parent for pattern in patterns for file in sorted(results.glob(pattern))]
    if not places:
        raise InputError(f"There is no {RESULT} in {results}. Name a folder that markers or test wrote.")
    wrong, agreed = [], 0
    for place in places:
        click.secho(f"{place}: replaying in R", bold=True)
        result = read_stored(place / RESULT)
        samples = read_stored(place / SAMPLES) if (place / SAMPLES).exists() else None
        if source and samples is not None:
            samples = with_matrices_of(source, samples)
        elif source:
            result = with_matrices_of(source, result)
        kept = folder and folder / place.relative_to(results)
        table = pqb.crosscheck.replay(result, samples=samples, folder=kept, all_genes=bool(all_genes))
        click.echo(table.to_string(index=False, na_rep="", float_format="{:.1e}".format))
        named = table["quantity"].where(table["quantity"] != "", table["step"])
        wrong += [*named[table["status"] == "differs"], *_changed_tables(result, place)]
        agreed += (table["status"] == "agrees").sum()
    if wrong:
        raise PyQuantBioError(f"These do not agree: {listing(wrong)}. Run the analysis again from its input.")
    if not agreed:
        raise PyQuantBioError("Nothing could be checked; the notes above say why.")
    click.secho(f"All {agreed} quantities that could be checked agree with plain R.", fg="green")


def _changed_tables(result: Any, place: Path) -> list[str]:
    """The tables in the folder that no longer say what the result does."""
    import polars as pl

    from pyquantbio.cli._output import as_written, tables_of

    changed = []
    for name, table in tables_of(result).items():
        if (place / name).exists():
            expected = as_written(table).with_columns(pl.col(pl.String).replace("NA", None))
            try:
                found = pl.read_csv(
                    place / name, separator="\t", null_values="NA", schema_overrides=expected.schema
                )
                # Tables that were written with format 1 have fewer columns.
                same = found.equals(expected.select(found.columns))
            except pl.exceptions.PolarsError:
                same = False
            if not same:
                changed.append(f"{name} (against result.h5ad)")
    return changed
