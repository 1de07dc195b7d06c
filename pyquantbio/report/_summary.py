"""The result in plain words."""

import pandas as pd
from anndata import AnnData

from pyquantbio._data.gene_names import gene_names
from pyquantbio._methods.markers.ranking import best_first
from pyquantbio._record import steps
from pyquantbio._results.tested import FDR
from pyquantbio._results.wording import count, series
from pyquantbio.report._subject import Subject

_FEWEST_COMPARISONS = 5
_NAMED = 5
_LONGEST_NAME = 60


def summary(result: AnnData) -> str:
    """The result in a few plain sentences, as the report opens with.

    Parameters
    ----------
    result
        As in `write`.
    """
    subject = Subject.of(result)
    return " ".join(["These data are simulated."] * subject.simulated + sentences(subject) + caveat(subject))


def title(subject: Subject) -> str:
    """The page's heading."""
    params = subject.step.params
    if subject.step.name == "consensus":
        return f"Markers of {subject.data.obs['group'].iloc[0]}"
    if subject.step.name == "rank_markers":
        return f"Markers of each {params['groupby']}"
    return f"Genes that differ: {subject.tested.name}"


def sentences(subject: Subject) -> list[str]:
    """The finding, then its details."""
    if subject.step.name == "consensus":
        return _markers(subject)
    return _ranking(subject) if subject.step.name == "rank_markers" else _test(subject) + _follow_up(subject)


def _markers(subject: Subject) -> list[str]:
    cmp, var = subject.data, subject.data.var
    group, marker = cmp.obs["group"].iloc[0], var["marker"].to_numpy()
    others = series(list(cmp.obs_names)) if cmp.n_obs <= 3 else f"{cmp.n_obs} other groups"
    found, depleted = int(marker.sum()), int(var["depleted"].sum())
    verb = "are markers" if found > 1 else "is a marker"
    said = [
        f"{f'{found:,}' if found else 'None'} of {cmp.n_vars:,} probes {verb} of {group}, against {others}."
    ]
    said.append(_rule(subject.step, cmp.n_obs))
    said += _best(var.iloc[best_first(marker, var["score"].to_numpy())[: min(found, _NAMED)]])
    if depleted:
        said.append(f"{count(depleted, 'probe')} {'is' if depleted == 1 else 'are'} depleted in {group}.")
    return said


def _ranking(subject: Subject) -> list[str]:
    step, marker = subject.step, subject.data.varm[f"{subject.step.key}_marker"]
    counts = pd.Series(marker.sum(axis=0), step.params["groups"]).sort_values(ascending=False, kind="stable")
    found, n = int(marker.any(axis=1).sum()), len(counts)
    verb = "are markers" if found > 1 else "is a marker"
    said = [f"{f'{found:,}' if found else 'None'} of {len(marker):,} genes {verb} of one of the {n} groups."]
    said.append(_rule(step, n - 1))
    if found:
        most = [f"{group} ({number:,})" for group, number in counts[counts > 0].head(3).items()]
        said.append(f"The most belong to {series(most)}.")
        if (counts == 0).any():
            said.append(f"None was found for {series(list(counts.index[counts == 0]))}.")
    return said


def _rule(step: steps.Step, n: int) -> str:
    rule = step.params
    if rule["min_z_mean"] is not None:
        return f"A marker has a mean Z-score of {rule['min_z_mean']:g} or more."
    where = f" in at least {n - rule['max_misses']} of the {n} comparisons" if rule["max_misses"] else ""
    where = where or " in every comparison" * (n > 1)
    return f"A marker's ratio is in the top {100 * (1 - rule['quantile']):.3g}% for its intensity{where}."


def caveat(subject: Subject) -> list[str]:
    """What to know about markers from few comparisons."""
    step = subject.step
    if step.name not in ("consensus", "rank_markers"):
        return []
    n = subject.data.n_obs if step.name == "consensus" else len(step.params["groups"]) - 1
    if n >= _FEWEST_COMPARISONS:
        return []
    top = (
        "the top"
        if step.params["min_z_mean"] is not None
        else f"the top {100 * (1 - step.params['quantile']):.3g}%"
    )
    return [
        f"With only {count(n, 'comparison')}, the list is mostly {top} by construction, so it is no "
        "evidence of a difference. For that, use a test: pyquantbio test, pqb.tl.henderson or pqb.tl.limma."
    ]


def _test(subject: Subject) -> list[str]:
    shown = subject.tested
    found = shown.called()
    said = [
        f"{found.sum():,} of {len(shown.pvalues):,} genes differ, at a false discovery rate of {FDR:.0%}."
    ]
    return said + _best(subject.data.var.iloc[shown.order[found[shown.order]][:_NAMED]])


def _follow_up(subject: Subject) -> list[str]:
    said = []
    if step := subject.latest("mixed_model"):
        facts = subject.data.uns[step.key]
        if (share := facts["shares"]["share"].get(f"gene:{facts['groupby']}")) is not None:
            said.append(f"Differences by {facts['groupby']} make up {share:.0%} of a gene's variance.")
    if (step := subject.latest("cluster_samples")) and "truth" in (facts := subject.data.uns[step.key]):
        said.append(
            f"Clusters on {count(len(facts['genes']), 'gene')} match {facts['truth']} with an adjusted "
            f"Rand index of {facts['adjusted_rand']:.2f} (1 is perfect); genes chosen on the same samples "
            "make that optimistic."
        )
    return said


def _best(var: pd.DataFrame) -> list[str]:
    names = list(dict.fromkeys(gene_names(var)))
    if any(" " in name or len(name) > _LONGEST_NAME for name in names):  # descriptions, not symbols
        names = [
            f'"{name[:_LONGEST_NAME].rstrip()}{"..." * (len(name) > _LONGEST_NAME)}"' for name in names[:3]
        ]
    return [f"The strongest {'is' if len(names) == 1 else 'are'} {series(names)}."] if names else []
