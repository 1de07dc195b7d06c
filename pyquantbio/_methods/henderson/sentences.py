"""The F test, for a methods paragraph."""

from pyquantbio._results.wording import FDR_SENTENCE, Params, series


def _henderson(p: Params) -> str:
    terms = [
        f"{series(names, most=12)} as {kind}"
        for kind, names in (("random", p["random"]), ("fixed", p["fixed"] + p["covariates"]))
        if names
    ]
    said = [
        f"Each gene was tested for an effect of {p['groupby']} by the F test from Henderson's method III "
        f"(Zou, Yang and Zhu 2006), with {series([*terms, p['error_term'] + ' as the error term'])}."
    ]
    if p["replicates"]:
        pooled = "taken as independent" if p["independent_spots"] else "averaged"
        said.append(f"Spots with the same {p['replicates']} were {pooled}.")
    said += ["Arrays were weighted by their estimated precision."] * bool(p["weights"])
    said += ["Variances were moderated with limma (Ritchie et al. 2015)."] * p["moderate"]
    return " ".join([*said, FDR_SENTENCE])


SENTENCES = {"henderson": _henderson}
