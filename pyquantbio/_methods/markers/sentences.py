"""The marker method in words: for a methods paragraph, and the rule for a summary."""

from pyquantbio._results.wording import FDR_SENTENCE, Params, series
from pyquantbio.stats.specificity import FDR, FEWEST_CELLS


def rule_in_brief(p: Params, n_comparisons: int) -> str:
    if p.get("rank_by") == "specificity":
        return f"A marker is {_needs(p)}."
    if p["min_z_mean"] is not None:
        return f"A marker has a mean Z-score of {p['min_z_mean']:g} or more."
    where = " in every comparison" * (n_comparisons > 1)
    if p["max_misses"]:
        where = f" in at least {n_comparisons - p['max_misses']} of the {n_comparisons} comparisons"
    among = " for its intensity" * (not p.get("flat"))
    return f"A marker's ratio is in the top {100 * (1 - p['quantile']):.3g}%{among}{where}."


def _needs(p: Params) -> str:
    needs = [f"at least {p['min_fold_change']:g} times as high as in every other group"]
    if p["noise"] == "cells":
        needs.append(f"expressed in at least {100 * p['min_share']:.3g}% of the group's cells")
    needs += ["above the closest group by more than sampling noise"] * (p["noise"] is not None)
    if p["tested"] and p["noise"] != "cells":
        needs.append(f"significant at a false discovery rate of {FDR:g} if its group has replicates")
    return series(needs)


def _scaled(p: Params) -> str:
    of_counts = p.get("sequencing") and p["log_base"] is None
    return "Counts were scaled to 10,000 a cell or a million a sample, and taken as log2(1 + x). " * bool(
        of_counts
    )


def _compare(p: Params) -> str:
    through = (
        f", through the common reference {p['reference']}"
        if p["reference"] not in (None, p["group"], *p["others"])
        else ""
    )
    return (
        f"{_scaled(p)}The log2 ratio (M) and mean log2 intensity (A) were computed for {p['group']} against "
        f"{series(p['others'], most=12)}{through}.{_test(p)}"
    )


def _lines(p: Params) -> str:
    shape = (
        f"as natural splines with {p['spline_df']} degrees of freedom in A"
        if p["spline_df"]
        else "without regard to A"
        if p.get("flat")
        else "as straight lines in A"
    )
    quantiles = series([f"{quantile:g}" for quantile in p["quantiles"]], most=12)
    return (
        f"In each comparison, the {quantiles} quantiles of M were fitted {shape} with quantreg "
        "(Koenker 2005), and each probe's place among them gave its Z-score (Huang et al. 2008)."
    )


def _consensus(p: Params) -> str:
    if p.get("rank_by") == "specificity":
        small = f" Groups with fewer than {FEWEST_CELLS} cells did not count against larger ones."
        return (
            "Genes were ranked by their mean log difference from the other groups, times the group's share "
            f"of the summed levels. A marker was {_needs(p)}.{small * (p['noise'] == 'cells')}"
        )
    needs = [f"M at or above the {p['quantile']:g} line"] if p["min_z_mean"] is None else ["an observed M"]
    needs += [f"A above its {p['min_intensity_quantile']:g} quantile"] * (p["min_intensity_quantile"] > 0)
    where = f"all but at most {p['max_misses']} of the comparisons" if p["max_misses"] else "every comparison"
    by_mean = "" if p["min_z_mean"] is None else f"a mean Z-score of at least {p['min_z_mean']:g}, "
    by_sd = "" if p["max_z_sd"] is None else f"an SD of Z of at most {p['max_z_sd']:g}, "
    return (
        f"A marker had {by_mean}{by_sd}{series(needs)} in {where}, and M above zero wherever it was "
        "observed. Controls were excluded. The scores are descriptive, and are not p-values."
    )


def _test(p: Params) -> str:
    if not p.get("model"):
        return ""
    return (
        f" Whether a gene is higher than in every other group was tested in the linear model {p['model']}, "
        "with moderated variances: its p-value is the largest of the one-sided pairwise p-values. "
        f"{FDR_SENTENCE}"
    )


def _rank_markers(p: Params) -> str:
    through = f" through the common reference {p['reference']}" if p["reference"] else ""
    return (
        f"{_scaled(p)}Each of the {len(p['groups'])} groups of {p['groupby']} was compared with every other"
        f"{through}, by the log2 ratio (M) and mean log2 intensity (A).{_test(p)} {_lines(p)} {_consensus(p)}"
    )


SENTENCES = {
    "compare": _compare,
    "quantile_regression": _lines,
    "consensus": _consensus,
    "rank_markers": _rank_markers,
}
