"""The normalisation, for a methods paragraph."""

from pyquantbio._results.wording import Params, series


def _normalize(p: Params) -> str:
    parts = (
        [f"background correction “{p['background']}” with an offset of {p['offset']:g}"]
        if p["background"]
        else []
    )
    span = f" (span {p['span']:g})" if "loess" in p["within"] else ""
    parts += [f"“{p['within']}” within arrays{span}"] * (p["within"] != "none")
    parts += [f"“{p['between']}” between arrays"] * (p["between"] != "none")
    parts += ["an iterated logarithm"] * p["iterated_log"]
    flags = f" Any spots flagged below {p['min_flag']:g} were left out." if p["background"] else ""
    using = series(parts) or "no adjustment"
    return f"Values were normalised with limma (Ritchie et al. 2015), using {using}.{flags}"


SENTENCES = {
    "normalize": _normalize,
    "remove_effects": lambda p: (
        "Effects that all genes share were removed by model (1) of Zou, Yang and Zhu 2006."
    ),
}
