"""pyquantbio test."""

import re
from pathlib import Path
from typing import Any

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.cli._options import Options, flag, given_to
from pyquantbio.errors import InputError

_KIND = click.Choice(["fixed", "random"])
_OF_MIXED_MODEL = ("genes", "interaction", "chains", "draws", "rng")
_OF_TESTS = (
    "groupby", "group", "reference", "groups", "fixed", "random", "design", "contrasts", "by", "moderate",
    "weights", "treatment", "replicates", "independent_spots", "trend", "robust", "lfc", "pipeline",
    "voom_span", "factors", "layer", "log_base",
)  # fmt: skip


def _contrasts(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """``NAME=CONTRAST`` names one, as in limma's makeContrasts."""
    named = [re.fullmatch(r"\s*([^`=]+?)\s*=\s*(.+)", text) for text in texts]
    if not any(named):
        return list(texts) or None
    pairs = [
        (found[1], found[2]) if found else (text, text) for found, text in zip(named, texts, strict=True)
    ]
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter("Give each contrast a name of its own.")
    return dict(pairs)


@click.command()
@_options.INPUT
@flag("--groupby", str, "The column that holds the groups, or the measurements for a slope. [target]")
@flag("--group", str, "The group of interest; repeat for more.", multiple=True)
@flag("--reference", str, "The group to compare it with. [the first of two]")
@flag("--random", str, "A random term, such as donor; repeat for more, or say none.", multiple=True)
@flag("--fixed", str, "A term or covariate to subtract; repeat for more.", multiple=True)
@flag("--design", str, "An R formula, such as '~ batch + dose + (1 | donor)', instead.", metavar="FORMULA")
@click.option(
    "--contrast",
    "contrasts",
    multiple=True,
    callback=_contrasts,
    help="A contrast to test, such as 'B - A' or 'late=B - A'; repeat for more.",
)
@flag("--by", str, "Repeat the test in each level of this column, such as the cell type.")
@flag("--method", str, "henderson, reml or limma. [henderson where it uses all of the data, else reml]")
@flag("--gene-sets", Path, "Also test the gene sets in this GMT file, with camera.", metavar="FILE")
@_options.output("test-COLUMN")
@_options.NO_REPORT
@_options.EXCEL
@flag("--groups", str, "A group to test; repeat for more. [all but a common reference]", multiple=True)
@click.option("--moderate/--no-moderate", default=None, help="Share variances across genes. [moderate]")
@flag("--weights", click.Choice(["auto", "arrays", "none"]), "Weights of samples. [auto; limma: none]")
@flag("--replicates", str, "The gene column whose equal values are spots of one gene.")
@flag("--independent-spots", bool, "henderson: take those spots as independent, as the paper does.")
@flag("--effects", str, "henderson: an effect for model (1) to remove. [array, dye and pin]", multiple=True)
@flag("--trend", bool, "limma: let the prior variance depend on the mean level.")
@flag("--robust", bool, "limma: keep outlying variances from distorting the prior.")
@flag("--lfc", float, "limma: test for a change beyond this log2 fold change, with treat.")
@flag("--pipeline", click.Choice(["voom", "voomLmFit", "limma-trend"]), "limma, for counts. [voom]")
@flag("--voom-span", float, "limma, for counts: the span of voom's trend. [limma's own]")
@flag("--factors", str, "limma, for counts: TMM, TMMwsp, RLE, upperquartile or none. [TMM]")
@flag("--mixed-model", bool, "Also fit the full model (3) to the genes found.")
@flag("--genes", int, "Fit model (3) to this many of the best genes instead.")
@flag("--treatment", _KIND, "T in model (3), or without --mixed-model in Henderson's test. [fixed]")
@flag("--interaction", _KIND, "GT in model (3). [random]")
@flag("--chains", int, "Chains of the Gibbs sampler. [4]")
@flag("--draws", int, "Draws in each chain. [as many as converge]")
@flag("--rng", int, "The sampler's seed. [0]")
@_options.READING
@_options.NORMALIZING
@_options.VALUES
def test(**options: Any) -> None:
    """Test every gene for differences between groups.

    INPUT is a genes-by-samples table given with --scale, a sheet that lists count files or scanner files, a
    GEO file, a 10x folder, or an .h5ad, .zarr, .rds or .RData file. Writes genes.tsv, result.h5ad and
    report.html; with --gene-sets also gene_sets.tsv; and with --mixed-model also gene_effects.tsv and
    variance.tsv.

    \b
    Examples:
      pyquantbio test counts.tsv --scale counts --samples design.csv --groupby condition --fixed batch
      pyquantbio test cells.h5ad --groupby condition --random donor --by cell_type -o condition
      pyquantbio test SwirlSample.txt --gal fish.gal.gz --group swirl --method limma
    """
    from pyquantbio import bridge

    if options["moderate"] is not False:
        bridge.preload("limma")
    from pyquantbio._data.layout import has_dyes
    from pyquantbio.cli import _input, _method, _output

    given = _for_the_test(options)
    among = _method.candidates(options["method"], given)
    if options["effects"] and "henderson" not in among:
        raise InputError("--effects is a step before Henderson's test. Use --fixed with the other tests.")
    sets = options["gene_sets"] and pqb.io.read_gmt(options["gene_sets"])
    groupby = given.get("groupby", "")
    folder = _output.folder_for(options, "test", groupby or given["design"].strip("~ "))
    samples = _input.read(
        options["input_file"], options, stream=not (options["effects"] or options["mixed_model"])
    )
    _input.normalize(samples, options)

    method, reason = _method.choose(samples, ["henderson"] if options["effects"] else among, given)
    click.echo(f"Method: {method}" + ("" if options["method"] else f", because {reason}"))
    if method == "henderson" and options["layer"] is None and (options["effects"] or has_dyes(samples.obs)):
        pqb.pp.remove_effects(samples, groupby, **given_to(pqb.pp.remove_effects, options))
    _method.function_of(method)(samples, **given)
    click.echo(_model(samples))
    if sets:
        pqb.tl.gene_sets(samples, None, sets)
    if options["mixed_model"]:
        options |= {"rng": options["rng"] or 0, "random": given.get("random")}
        pqb.tl.mixed_model(samples, groupby, **given_to(pqb.tl.mixed_model, options))
        click.echo(f"Full model: {samples.uns['mixed_model']['model']}")
    _output.publish(samples, None, folder, report=not options["no_report"], excel=options["excel"])


def _for_the_test(options: Options) -> dict[str, Any]:
    """The keywords of the test, from the flags that were given."""
    if not options["mixed_model"] and (unused := [n for n in _OF_MIXED_MODEL if options[n] is not None]):
        raise InputError(f"--{unused[0]} is an option of the full model. Add --mixed-model.")
    if options["mixed_model"] and (options["design"] or options["by"]):
        raise InputError("--mixed-model takes --groupby, and no --design or --by. Leave one of them out.")
    given = {name: options[name] for name in _OF_TESTS if options[name] not in (None, ())}
    if options["mixed_model"]:
        given.pop("treatment", None)
    if options["design"] is None:
        given.setdefault("groupby", "target")
    if options["random"] == ("none",):
        given["random"] = []
    if options["weights"] == "none":
        given["weights"] = None
    return given


def _model(samples: Any) -> str:
    from pyquantbio._results import store

    result = store.read(samples)
    part, test = store.chosen(result)[0]
    lines = [
        f"Data: {result.params['data']}",
        f"Model: {part.facts['terms']}",
        f"Test: {part.facts['hypothesis']}",
    ]
    if columns := result.params["summed_by"]:
        lines.insert(1, f"Cells were summed for each combination of {', '.join(columns)}.")
    if "error_term" in part.facts and part.subset is None:
        df = test.table[["df_num", "df_den"]].median()
        lines.append(
            f"Error term: {part.facts['error_term']}; F on {df['df_num']:g} and {df['df_den']:.4g} degrees "
            "of freedom for the median gene"
        )
    return "\n".join(lines)
