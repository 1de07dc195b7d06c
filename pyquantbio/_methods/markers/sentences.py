"""The marker method, for a methods paragraph."""

from pyquantbio._results.wording import Params, series


def _compare(p: Params) -> str:
    through = (
        f", through the common reference {p['reference']}"
        if p["reference"] not in (None, p["group"], *p["others"])
        else ""
    )
    return (
        f"The log2 ratio (M) and mean log2 intensity (A) were computed for {p['group']} against "
        f"{series(p['others'], most=12)}{through}."
    )


def _lines(p: Params) -> str:
    shape = (
        f"natural splines with {p['spline_df']} degrees of freedom" if p["spline_df"] else "straight lines"
    )
    quantiles = series([f"{quantile:g}" for quantile in p["quantiles"]], most=12)
    return (
        f"In each comparison, the {quantiles} quantiles of M were fitted as {shape} in A with quantreg "
        "(Koenker 2005), and each probe's place among them gave its Z-score (Huang et al. 2008)."
    )


def _consensus(p: Params) -> str:
    needs = [f"M at or above the {p['quantile']:g} line"] if p["min_z_mean"] is None else ["an observed M"]
    needs += [f"A above its {p['min_intensity_quantile']:g} quantile"] * (p["min_intensity_quantile"] > 0)
    where = f"all but at most {p['max_misses']} of the comparisons" if p["max_misses"] else "every comparison"
    by_mean = "" if p["min_z_mean"] is None else f"a mean Z-score of at least {p['min_z_mean']:g}, "
    by_sd = "" if p["max_z_sd"] is None else f"an SD of Z of at most {p['max_z_sd']:g}, "
    return (
        f"A marker had {by_mean}{by_sd}{series(needs)} in {where}, and M above zero wherever it was "
        "observed. Controls were excluded. The scores are descriptive, and are not p-values."
    )


def _rank_markers(p: Params) -> str:
    through = f" through the common reference {p['reference']}" if p["reference"] else ""
    return (
        f"Each of the {len(p['groups'])} groups of {p['groupby']} was compared with every other{through}, by "
        f"the log2 ratio (M) and mean log2 intensity (A). {_lines(p)} {_consensus(p)}"
    )


SENTENCES = {
    "compare": _compare,
    "quantile_regression": _lines,
    "consensus": _consensus,
    "rank_markers": _rank_markers,
}
