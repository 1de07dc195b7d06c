"""Markers as the page's lists, and in plain words."""

from typing import Any

import numpy as np
import pandas as pd

from pyquantbio._methods import gene_points
from pyquantbio._methods.markers.columns import REASONS
from pyquantbio._methods.markers.ranking import Ranking, best_first
from pyquantbio._results.wording import count, series
from pyquantbio.report._findings import Column, Findings, Outcome, Overview, OverviewRow, View, Words
from pyquantbio.report._subject import Subject
from pyquantbio.stats.arrays import Codes

_FEWEST_COMPARISONS = 5
_MOST_IN_STRIP = 60
_IN_OVERVIEW = 6
_FAILURES = {
    "control": "It is a control spot.",
    "not measured": "It has too few values.",
    "not the highest": "Another group has as much of it, or more.",
    "too faint": "It is among the faintest in too many comparisons.",
    "below the quantile line": "Its ratio is not high enough for its intensity in too many comparisons.",
    "fold change too small": "The closest other group has nearly as much of it.",
    "in too few cells": "Too few of the group's cells express it.",
    "within sampling noise": "Its lead over the closest group could be chance.",
    "not significant": "Its lead does not hold up across the replicates.",
}
# The title, kind and help of each column that a result may have.
_COLUMNS: dict[str, tuple[str, Any, str]] = {
    "specificity": (
        "Specificity",
        "decimal",
        "How far above the other groups it is, and how much of it is here.",
    ),
    "score": (
        "Score",
        "decimal",
        "The mean continuous Z-score. It ranks genes, and is not a test statistic.",
    ),
    "n_passed": ("Passed, of {n}", "integer", "The comparisons in which it reached the line."),
    "m_min": (
        "log2 over closest",
        "decimal",
        "Against the closest other group: 1 is twofold, 3 is eightfold.",
    ),
    "closest": ("Closest", "words", "The other group whose level is nearest."),
    "share_in": ("Cells inside", "share", "The share of the group's cells that express it."),
    "share_out": ("Cells outside", "share", "The same for the other groups' cells."),
    "qvalue": ("Q-value", "pvalue", "For “higher than in every other group”, judged against the replicates."),
}
_COLUMNS["log2fc_closest"] = _COLUMNS["m_min"]


def findings_of_markers(subject: Subject, markers: Ranking) -> Findings:
    """A view for each group. Of several, the page opens with each gene under the group it marks best."""
    views = [_view(markers, group) for group in markers.groups]
    scope = [count(subject.data.n_vars, subject.noun), *subject.rows_used()]
    points, groupby = [gene_points.of_markers(markers)], subject.grouping.get("groupby", "group")
    called = "called markers or depleted"
    if len(views) == 1:
        return Findings([*scope, count(subject.data.n_obs, "comparison")], views, points, called, groupby)
    scope.append(count(len(views), "group"))
    overview = _overview(subject, markers, views)
    return Findings(scope, [_all_groups(markers, views), *views], points, called, groupby, overview=overview)


def words_of_markers(subject: Subject, markers: Ranking) -> Words:
    marker, noun, first = markers.columns["marker"], subject.noun, markers.groups[0]
    found, others = int(marker.any(axis=1).sum()), markers.others(first)
    start = f"{f'{found:,}' if found else 'None'} of {count(len(marker), noun)} "
    start += "are markers" if found > 1 else "is a marker"
    said, caveats = [markers.rule], _caveats(markers, len(others))
    if len(markers.groups) == 1:
        order, against = (
            markers.order(first),
            series(others) if len(others) <= 3 else f"{len(others)} other groups",
        )
        said += subject.strongest(order[marker[order, 0]])
        if depleted := int(markers.columns["depleted"].sum()):
            said.append(f"{count(depleted, noun)} {'is' if depleted == 1 else 'are'} depleted in {first}.")
        return Words(f"Markers of {first}", f"{start} of {first}, against {against}.", said, caveats)
    counts = pd.Series(marker.sum(axis=0), markers.groups).sort_values(ascending=False, kind="stable")
    if found:
        most = [f"{group} ({number:,})" for group, number in counts[counts > 0].head(3).items()]
        said.append(f"The most belong to {series(most)}.")
    if found and (counts == 0).any():
        said.append(f"None was found for {series(list(counts.index[counts == 0]))}.")
    title = f"Markers of each {markers.step.params['groupby']}"
    return Words(title, f"{start} of one of the {len(counts)} groups.", said, caveats)


def _caveats(markers: Ranking, n_comparisons: int) -> list[str]:
    params = markers.step.params
    if markers.ranked_by != "score" or n_comparisons >= _FEWEST_COMPARISONS:
        return []
    top = "" if params["min_z_mean"] is not None else f" {100 * (1 - params['quantile']):.3g}%"
    return [
        f"With only {count(n_comparisons, 'comparison')}, the list is mostly the top{top} by construction, "
        "so it is no evidence of a difference. For that, use a test: pyquantbio test, or pqb.tl.limma."
    ]


def _view(markers: Ranking, group: str) -> View:
    table, others = markers.of(group), markers.others(group)
    outcomes = [
        Outcome("Marker", markers.rule, "up"),
        Outcome("Depleted", f"It is lowest in {group}.", "down"),
    ]
    outcomes += [
        Outcome(
            reason.capitalize().replace(" z ", " Z ") or "Not a marker", _FAILURES.get(reason, markers.rule)
        )
        for reason in REASONS
    ]
    failed = table["failed"].cat.codes.to_numpy() if "failed" in table else 0  # format 1 kept no reasons
    call = np.select([table["marker"], table["depleted"]], [0, 1], 2 + failed)
    fold = "log2fc_closest" if "log2fc_closest" in table else "m_min"
    names = [markers.ranked_by, *["n_passed"] * (markers.ranked_by == "score"), fold, "closest"]
    names += ["share_in", "share_out", "qvalue"]
    columns = [
        _column(name, table[name], len(others), main=name in (markers.ranked_by, fold))
        for name in names
        if name in table
    ]
    if len(markers.groups) == 1 and markers.ranked_by == "score" and 1 < len(others) <= _MOST_IN_STRIP:
        help = "The Z-score in each comparison, from blue (low) to red (high)."
        columns.append(Column("Z", "strip", markers.z(group), help, parts=others))
    return View(group, group, markers.order(group), outcomes, call, columns)


def _column(name: str, values: pd.Series, n_comparisons: int, main: bool) -> Column:
    title, kind, help = _COLUMNS[name]
    if kind == "words":
        return Column(title, kind, values.cat.codes.to_numpy() + 1, help, words=["", *values.cat.categories])
    return Column(title.format(n=n_comparisons), kind, values.to_numpy(), help, main)


def _all_groups(markers: Ranking, views: list[View]) -> View:
    """Each gene's row from the group that it marks, or else from the one where it ranks best."""
    marker, value = markers.columns["marker"], markers.columns[markers.ranked_by]
    best = np.where(
        marker.any(axis=1), marker.argmax(axis=1), np.nan_to_num(value, nan=-np.inf).argmax(axis=1)
    )
    genes = np.arange(len(best))

    def of_best(arrays: list[Any]) -> Any:
        return np.stack(arrays)[best, genes]

    columns = []
    for same in zip(*(view.columns for view in views), strict=True):
        first = same[0]
        if first.kind == "words":
            texts = of_best([np.array(column.words, object)[column.values] for column in same])
            columns.append(Column.of_words(first.title, texts, first.help))
        else:
            numbers = of_best([column.values for column in same])
            columns.append(Column(first.title, first.kind, numbers, first.help, first is views[0].columns[0]))
    groups = np.where(np.isnan(value[genes, best]), "", np.array(markers.groups, object)[best])
    help = "The group that the gene marks, or else the one where it ranks best."
    columns.insert(0, Column.of_words("Group", groups, help, main=True, role="group"))
    outcomes = [outcome if outcome.tone != "down" else Outcome("Not a marker") for outcome in views[0].calls]
    order = best_first(marker[genes, best], value[genes, best])
    found = order[marker[order, best[order]]]
    # Each group's first marker, then each one's second, so that no one group fills the page.
    order[: len(found)] = found[np.argsort(pd.Series(found).groupby(best[found]).cumcount(), kind="stable")]
    call, name = of_best([view.call for view in views]), "All groups"
    return View(name, name, order, outcomes, call, columns, ordering="each group's best first")


def _overview(subject: Subject, markers: Ranking, views: list[View]) -> Overview:
    groupby, sizes, rows = markers.step.params["groupby"], subject.group_sizes(), []
    for index, view in enumerate(views):
        found: Codes = view.order[markers.columns["marker"][view.order, index]]
        best = ", ".join(subject.names[found[:_IN_OVERVIEW]].str[:20])
        rows.append(OverviewRow(index + 1, [int(sizes[view.name]), len(found)], 0, len(found), best))
    titles = ["Cells" if subject.of_cells else "Samples", "Markers"]
    return Overview(
        groupby, titles, [], rows, "A group with a close relative among the others has few markers."
    )
