"""limma's test, for a methods paragraph."""

from pyquantbio._methods.limma.options import Options
from pyquantbio._results.wording import FDR_SENTENCE, Params, series

_PIPELINES = {
    "voom": "with precision weights by voom",
    "voomLmFit": "with precision weights by voomLmFit",
    "limma-trend": "with a prior count of 3, for limma-trend",
}


def _limma(p: Params) -> str:
    options, facts = Options.of(p), p.get("facts", {})
    hypothesis = f"{p['group']} against {p['reference']}" if "group" in p else facts["hypothesis"]
    said = []
    if p.get("kind") == "counts":
        how = _PIPELINES[options.pipeline] + f" at a span of {options.voom_span}" * bool(options.voom_span)
        said.append(f"Counts were turned into log2 counts per million {how} (Law et al. 2014).")
    if options.weights:
        said.append("Each sample was weighted by its estimated quality (Ritchie et al. 2006).")
    model = f", in the model {facts['model']}" if facts else ""
    test = "t-test" if facts.get("contrasts", True) else "F test"
    said.append(
        f"Each gene was tested for {hypothesis} by limma's moderated {test} (Ritchie et al. 2015){model}."
    )
    if facts.get("design", "").endswith("separate channels"):
        said.append("The two channels were fitted separately (Smyth and Altman 2013).")
    elif "correlation" in facts:
        alike = f"Spots with the same {options.replicates}" if options.replicates else None
        alike = alike or f"Samples with the same {facts['random'][0]}"
        said.append(f"{alike} were given one correlation, estimated from all genes (Smyth et al. 2005).")
    if prior := ["robustly"] * options.robust + ["with a trend in the mean level"] * options.trend:
        said.append(f"The prior variance was estimated {series(prior)}.")
    if options.lfc:
        said.append(f"Changes were tested against a log2 fold change of {options.lfc:g}, by limma's treat.")
    return " ".join([*said, FDR_SENTENCE])


SENTENCES = {"limma": _limma}
CITATIONS = {
    "Law et al. 2014": "voom: precision weights unlock linear model analysis tools for RNA-seq read counts. "
    "Genome Biology 15:R29.",
    "Ritchie et al. 2006": "Empirical array quality weights in the analysis of microarray data. BMC "
    "Bioinformatics 7:261.",
    "Smyth and Altman 2013": "Separate-channel analysis of two-channel microarrays: recovering inter-spot "
    "information. BMC Bioinformatics 14:165.",
    "Smyth et al. 2005": "The use of within-array replicate spots for assessing differential expression in "
    "microarray experiments. Bioinformatics 21:2067-2075.",
}
