"""pyquantbio markers."""

from typing import Any

import click

import pyquantbio as pqb
from pyquantbio.cli import _options
from pyquantbio.cli._options import flag, given_to
from pyquantbio.errors import InputError

_OF_ONE_GROUP = ("others", "se", "baselines", "fold_change", "level")


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FLOAT(part, option, context) for part in text.split(",")]


@click.command()
@_options.INPUT
@flag("--group", str, "The group to find markers of; repeat to join groups. [each in turn]", multiple=True)
@_options.GROUPBY
@_options.output("markers-NAME")
@_options.NO_REPORT
@_options.EXCEL
@flag("--others", str, "A group to compare it with; repeat for more. [all]", multiple=True)
@flag("--random", str, "The column of the donor, to test markers against; or say none.", multiple=True)
@flag("--rank-by", click.Choice(["specificity", "score"]), "[specificity for sequencing data, else score]")
@flag("--min-fold-change", float, "By specificity: the least fold change over the closest group. [2]")
@flag("--min-share", float, "By specificity: the least share of cells that express a marker. [0.1]")
@flag("--quantiles", str, "The lines to fit. [.01,.05,.1,.2,.5,.8,.9,.95,.99]", callback=_numbers)
@flag("--se", click.Choice(["nid", "none"]), "Standard errors of the lines. [nid]")
@flag("--spline-df", int, "Fit natural splines with this df instead of lines.")
@flag("--quantile", float, "The line that a marker must reach. [0.95]")
@flag("--max-misses", int, "Comparisons that a marker may miss. [none up to ten comparisons]")
@flag("--min-intensity-quantile", float, "Probes with A below this quantile do not pass. [0.1]")
@flag("--min-z-mean", float, "Select by mean Z-score instead of by the line.")
@flag("--max-z-sd", float, "With --min-z-mean, the largest SD of Z.")
@flag("--baselines", bool, "Add the fold-change and least-squares selections to the table.")
@flag("--fold-change", float, "The cut-off of the fold-change baseline. [2]")
@flag("--level", float, "The level of the least-squares prediction interval. [0.95]")
@_options.READING
@_options.NORMALIZING
@_options.VALUES
def markers(**options: Any) -> None:
    """Find the genes that mark tissues or cell types.

    INPUT is a targets file that lists scanner files, an .h5ad, .rds or .RData file, or a genes-by-samples
    table given with --scale. Writes markers.tsv, result.h5ad and report.html, and with --group samples.h5ad.

    \b
    Examples:
      pyquantbio markers targets.txt --group cartilage -o cartilage
      pyquantbio markers SwirlSample.txt --gal fish.gal.gz --group swirl
      pyquantbio markers hpa_tpm.tsv.gz --scale linear --group Liver
      pyquantbio markers cells.h5ad --groupby cell_type --random donor
      pyquantbio markers cells.h5ad --groupby cell_type --group "CD4 T" --group "CD8 T"
    """
    from pyquantbio import bridge

    bridge.preload("limma", "quantreg")
    from pyquantbio.cli import _input, _output

    groupby, group = options["groupby"], options["group"]
    written = {"report": not options["no_report"], "excel": options["excel"]}
    if not group and (unused := [name for name in _OF_ONE_GROUP if options[name] not in (None, ())]):
        raise InputError(f"--{unused[0].replace('_', '-')} is for the markers of one group. Add --group.")
    if options["random"] == ("none",):
        options["random"] = []
    folder = _output.folder_for(options, "markers", "+".join(group) or groupby)
    samples = _input.read(options["input_file"], options, stream=True)
    for name in group:
        _input.check_group(samples, groupby, name)
    # Looked up before normalising, so that its modules load while R is still loading its own.
    method = pqb.tl.markers if group else pqb.tl.rank_markers
    _input.normalize(samples, options)
    result = method(samples, groupby, **given_to(method, options))
    if not group:
        _output.publish(samples, None, folder, **written)
        return
    if (given := given_to(pqb.tl.baselines, options)) or options["baselines"]:
        pqb.tl.baselines(result, **given)
    _output.publish(result, samples, folder, **written)
