"""The F test, for a methods paragraph."""

from pyquantbio._results.wording import FDR_SENTENCE, Params, series


def _henderson(p: Params) -> str:
    facts = p.get("facts") or p | {"fixed": p["fixed"] + p["covariates"], "weighted": bool(p["weights"])}
    terms = [f"{series(facts[kind], most=12)} as {kind}" for kind in ("random", "fixed") if facts[kind]]
    said = []
    if facts.get("by_cells"):
        said.append(
            "The logarithms of the summed counts were corrected for the bias of small counts, centred on the "
            "typical gene, and weighted by their expected counts and numbers of cells."
        )
    elif p.get("kind") == "counts":
        said.append("Counts were weighted for their mean and variance by voom (Law et al. 2014).")
    said.append(
        f"Each gene was tested for an effect of {p['groupby']} by the F test from Henderson's method III "
        f"(Zou, Yang and Zhu 2006), with {series([*terms, facts['error_term'] + ' as the error term'])}."
    )
    if facts.get("unpaired"):
        said.append(f"As {facts['unpaired']}, those did not enter the comparison.")
    if p["replicates"]:
        pooled = "taken as independent" if p["independent_spots"] else "averaged"
        said.append(f"Spots with the same {p['replicates']} were {pooled}.")
    if p["weights"] == "arrays":
        said.append("Arrays were weighted by their estimated precision.")
    elif p["weights"] and p["by"]:
        said.append("Where samples differed in their noise, they were weighted by their estimated precision.")
    elif facts["weighted"]:
        said.append("Samples differed in their noise, and were weighted by their estimated precision.")
    if p["moderate"]:
        trend = ", along a trend in the mean level" * facts.get("trend", False)
        said.append(f"Variances were moderated with limma (Ritchie et al. 2015){trend}.")
    return " ".join([*said, FDR_SENTENCE])


SENTENCES = {"henderson": _henderson}
