"""The normalisation, for a methods paragraph."""

from pyquantbio._data.counts import FACTORS
from pyquantbio._results.wording import Params, series

_SCALING = {"own": "the size factors that came with them", "none": "their totals"}


def _normalize(p: Params) -> str:
    if p.get("counts") and p["between"] in (*FACTORS, *_SCALING):
        how = _SCALING.get(p["between"], f"edgeR's “{p['between']}” factors")
        return f"Counts were scaled for depth by {how}."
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
    if lost := p.get("lost_to_background"):
        flags += f" The background correction left {lost:,} spots at zero or below, which became missing."
    using = series(parts) or "no adjustment"
    return f"Values were normalised with limma (Ritchie et al. 2015), using {using}.{flags}"


SENTENCES = {
    "normalize": _normalize,
    "remove_effects": lambda p: (
        "Effects that all genes share were removed by model (1) of Zou, Yang and Zhu 2006."
    ),
    "remove_batch_effect": lambda p: (
        f"For figures only, the effects of {series(p['batch'])} were removed with limma's removeBatchEffect."
    ),
    "pseudobulk": lambda p: f"The counts of cells were summed for each {series(p['by'])}.",
}
