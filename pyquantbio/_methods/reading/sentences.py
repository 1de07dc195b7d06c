"""Sentences for count files and gene symbols."""

from pyquantbio._results.wording import Params


def _read_counts(params: Params) -> str:
    program = params["program"].split()[0]
    if params["length_scaled"]:
        summed = f"summed to genes by {params['tx2gene']} and " if params["tx2gene"] else ""
        return (
            f"The estimates of {program} were {summed}scaled by average transcript length, as tximport's "
            "lengthScaledTPM does (Soneson, Love and Robinson 2015)."
        )
    if params["strand"]:
        return f"The counts are those of STAR's {params['strand']} column."
    return "The counts were read from a file for each sample."


def _annotate(params: Params) -> str:
    return f"Symbols were found in {params['source']} for {params['found']:,} of {params['of']:,} genes."


SENTENCES = {"read_counts": _read_counts, "annotate": _annotate}
CITATIONS = {
    "Soneson, Love and Robinson 2015": "Differential analyses for RNA-seq: transcript-level estimates "
    "improve gene-level inferences. F1000Research 4:1521."
}
