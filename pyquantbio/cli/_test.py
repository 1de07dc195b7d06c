"""pyquantbio test."""

from typing import Any

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.cli._options import flag, given_to
from pyquantbio.errors import InputError

_KIND = click.Choice(["fixed", "random"])
_OF_MIXED_MODEL = ("genes", "treatment", "interaction", "chains", "draws", "rng")


@click.command()
@_options.INPUT
@_options.GROUPBY
@_options.output("test-COLUMN")
@_options.NO_REPORT
@flag("--random", str, "A random term, such as donor; repeat for more, or say none.", multiple=True)
@flag("--fixed", str, "A term or covariate to subtract; repeat for more.", multiple=True)
@flag("--groups", str, "A group to test; repeat for more. [all but a common reference]", multiple=True)
@flag("--replicates", str, "The gene column whose equal values are spots of one gene.")
@flag("--independent-spots", bool, "Take those spots as independent replicates, as the paper does.")
@flag("--weights", click.Choice(["arrays"]), "Estimate a weight for each array.")
@flag("--moderate", bool, "Shrink the denominators with limma's squeezeVar.")
@flag("--effects", str, "An effect for model (1) to remove. [array, dye and pin]", multiple=True)
@flag("--mixed-model", bool, "Also fit the full model (3) to the genes found.")
@flag("--genes", int, "Fit model (3) to this many of the best genes instead.")
@flag("--treatment", _KIND, "T in model (3). [fixed]")
@flag("--interaction", _KIND, "GT in model (3). [random]")
@flag("--chains", int, "Chains of the Gibbs sampler. [4]")
@flag("--draws", int, "Draws in each chain. [as many as converge]")
@flag("--rng", int, "The sampler's seed. [0]")
@_options.READING
@_options.NORMALIZING
@_options.VALUES
def test(**options: Any) -> None:
    """Test every gene for differences between groups (Zou, Yang and Zhu 2006).

    INPUT is a targets file that lists scanner files, an .h5ad, .rds or .RData file, or a genes-by-samples
    table given with --scale. Writes genes.tsv, result.h5ad and report.html, and with --mixed-model also
    gene_effects.tsv and variance.tsv.

    \b
    Examples:
      pyquantbio test SwirlSample.txt --gal fish.gal.gz --moderate
      pyquantbio test cells.h5ad --groupby condition --random donor -o condition
      pyquantbio test data.tsv.gz --scale log2 --samples design.tsv --groupby Sample --mixed-model
    """
    from pyquantbio import bridge

    if options["moderate"] or not (options["scale"] or options["input_file"].suffix.lower() == ".h5ad"):
        bridge.preload("limma")
    from pyquantbio._data.layout import has_dyes
    from pyquantbio.cli import _input, _output

    if not options["mixed_model"] and (unused := [n for n in _OF_MIXED_MODEL if options[n] is not None]):
        raise InputError(f"--{unused[0]} is an option of the full model. Add --mixed-model.")
    if options["random"] == ("none",):
        options["random"] = []
    groupby = options["groupby"]
    folder = _output.folder_for(options, "test", groupby)
    samples = _input.read(options["input_file"], options)
    _input.normalize(samples, options)
    if options["layer"] is None and (options["effects"] or has_dyes(samples.obs)):
        pqb.pp.remove_effects(samples, groupby, **given_to(pqb.pp.remove_effects, options))
    pqb.tl.henderson(samples, groupby, **given_to(pqb.tl.henderson, options))
    click.echo(_model(samples))
    if options["mixed_model"]:
        options["rng"] = options["rng"] or 0
        pqb.tl.mixed_model(samples, groupby, **given_to(pqb.tl.mixed_model, options))
        click.echo(f"Full model: {samples.uns['mixed_model']['model']}")
    _output.publish(samples, None, folder, report=not options["no_report"])


def _model(samples: Any) -> str:
    facts, df = samples.uns["henderson"], samples.varm["henderson"][["df_num", "df_den"]].median()
    return (
        f"Model: {facts['model']}\n"
        f"Error term: {facts['error_term']}; F on {df['df_num']:g} and {df['df_den']:.4g} degrees of freedom "
        "for the median gene"
    )
