"""The mixed model, for a methods paragraph."""

from pyquantbio._methods.reml.weights import PSEUDOBULK
from pyquantbio._results.wording import FDR_SENTENCE, Params


def _reml(p: Params) -> str:
    facts = p["facts"]
    said = [
        f"Each gene was tested for {facts['hypothesis']} in the model {facts['terms']}, fitted by restricted "
        "maximum likelihood, with Satterthwaite's degrees of freedom (Kuznetsova et al. 2017)."
    ]
    if PSEUDOBULK in facts["random"]:
        said.append(
            "Log counts per million were corrected for the bias of small counts, centred on the typical "
            "gene, and weighted by the noise expected from their counts and numbers of cells."
        )
    elif p["kind"] == "counts":
        said.append("Log counts per million had precision weights from the same model (Law et al. 2014).")
    if p["weights"]:
        said.append("Samples or units were weighted by their estimated precision where it clearly differed.")
    if p["moderate"]:
        split = ", and so was their split between the random terms" if len(facts["random"]) else ""
        said.append(f"Variances were moderated across genes with limma (Ritchie et al. 2015){split}.")
        if set(facts["random"]) - {PSEUDOBULK}:
            said.append("A random term's variance was moderated less where it far exceeded other genes'.")
    return " ".join([*said, FDR_SENTENCE])


SENTENCES = {"reml": _reml}
CITATIONS = {
    "Kuznetsova et al. 2017": "lmerTest package: tests in linear mixed effects models. Journal of "
    "Statistical Software 82(13):1-26.",
}
