"""The figures of the samples. `named` are the samples to point out."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from pyquantbio._data import layout
from pyquantbio._design.levels import is_numeric
from pyquantbio._drawing import canvas
from pyquantbio._methods.observed import ObservedSamples
from pyquantbio.errors import InputError
from pyquantbio.stats import sample_fit
from pyquantbio.stats.arrays import Floats

SIZE: canvas.Size = (3.9, 3.4)
_MOST_NAMED_POINTS, _MOST_TO_TRY = 10, 60
_MOST_NAMED_ROWS = 20
_MOST_IN_LEGEND = 14
_MOST_SHAPES = 5
_MOST_TERMS = 5
_BOX = (0.05, 0.25, 0.5, 0.75, 0.95)


def components(
    observed: ObservedSamples, color: str | None, ax: Axes | None, named: Sequence[str] = ()
) -> Axes:
    """The first two principal components, coloured by a column."""
    obs, scores, shares = _scores(observed)
    measured = color is not None and _is_measurement(observed, color)
    labels = None if color is None or measured else _labels(observed, obs, color)
    ax = canvas.axes(ax, SIZE)
    title = "Samples" if color is None else f"By {canvas.literal(color, 26)}"
    canvas.describe(ax, title, f"PC1, {shares[0]:.0%} of the variance", f"PC2, {shares[1]:.0%}")
    ax.margins(0.12)
    ax.locator_params(nbins=5)
    if measured:
        points = ax.scatter(
            scores[:, 0], scores[:, 1], c=layout.column(obs, str(color)).to_numpy(float), s=36, lw=0
        )
        ax.figure.colorbar(points, ax=ax, shrink=0.8).outline.set_visible(False)
    elif 1 < len(entries := _by_level(ax, scores, labels)) <= _MOST_IN_LEGEND:
        longest = max(map(len, entries))
        names = [canvas.literal(name, 20) for name in entries]
        canvas.legend_below(
            ax, list(entries.values()), names, int(np.clip(46 // (min(longest, 20) + 6), 1, 5))
        )
    elif len(entries) > 1:
        ax.set_title(f"{len(entries):,} levels", loc="right", size="small", color=canvas.SOFT)
    unexplained = labels is not None and len(labels.categories) > _MOST_IN_LEGEND
    few = len(obs) <= (_MOST_TO_TRY if unexplained else _MOST_NAMED_POINTS)
    shown = np.r_[np.flatnonzero(obs.index.isin(named)), np.flatnonzero(~obs.index.isin(named) & few)]
    canvas.name_nearby(ax, scores[shown], obs.index[shown], scores)
    return ax


def components_by_term(observed: ObservedSamples, ax: Axes | None) -> Figure:
    """`components` for each of the model's columns."""
    terms = colouring_terms(observed)
    _scores(observed)  # any refusal comes before a figure is opened
    figure, (panels,) = canvas.panels(ax, 1, len(terms), (SIZE[0] * len(terms), SIZE[1]))
    for panel, term in zip(panels, terms, strict=True):
        components(observed, term, panel)
    return figure


def colouring_terms(observed: ObservedSamples) -> list[str]:
    """The first of the model's columns. Slides are too many to tell by colour."""
    slide = layout.find_column(observed.obs, "array") if observed.data.two_colour else None
    return [term for term in observed.terms if term != slide][:_MOST_TERMS]


def components_of_each(subsets: list[ObservedSamples], ax: Axes | None) -> Figure:
    """A small panel for each subset, coloured by its groups."""
    columns = min(len(subsets), 6)
    rows = -(-len(subsets) // columns)
    figure, grid = canvas.panels(ax, rows, columns, (max(1.9 * columns, 5), 0.5 + 1.8 * rows))
    levels = list(dict.fromkeys(level for observed in subsets for level in observed.groups.categories))
    entries: dict[str, Artist] = {}
    for panel, observed in zip(grid.flat, subsets, strict=False):
        obs, scores, shares = _scores(observed)
        groups = pd.Series(observed.groups, observed.obs.index)[obs.index]
        entries |= _by_level(panel, scores, pd.Categorical(groups, levels))
        panel.set(xticks=[], yticks=[])
        panel.margins(0.12)
        panel.set_title(canvas.literal(observed.subset, 20), loc="left", size="small", weight="bold")
        panel.set_xlabel(f"PC1, {shares[0]:.0%}", size="small")
        panel.set_ylabel(f"PC2, {shares[1]:.0%}", size="small")
    for unused in grid.flat[len(subsets) :]:
        unused.remove()
    if 1 < len(entries) <= _MOST_IN_LEGEND:
        names = [canvas.literal(name, 20) for name in entries]
        canvas.legend(figure, list(entries.values()), names, loc="outside lower center", ncols=columns)
    return figure


def distributions(observed: ObservedSamples, ax: Axes | None, named: Sequence[str] = ()) -> Figure:
    """A box for each sample, or for each slide's log ratios, before and after normalising."""
    stages = {"Before": observed.before, "Normalised": observed.at_spots}
    stages = stages if stages["Before"] is not None else {"As given": observed.at_spots}
    slides, order = observed.slides, np.argsort(observed.groups.codes, kind="stable")
    names = [observed.names[row] for row in order] if slides is None else slides.names
    colours = _colours(observed)[order] if slides is None else canvas.BLUE
    figure, (panels,) = canvas.panels(ax, 1, len(stages), SIZE)
    for panel, (stage, logs) in zip(panels, stages.items(), strict=True):
        assert logs is not None
        logs = logs[order] if slides is None else logs[slides.red] - logs[slides.green]
        box = pd.DataFrame(logs.T).quantile(_BOX).to_numpy()
        rows, thickness = np.arange(len(names)), min(9, 130 / len(names))
        panel.hlines(rows, box[0], box[4], colours, lw=min(0.8, thickness / 2))
        panel.hlines(rows, box[1], box[3], colours, lw=thickness)
        panel.vlines(box[2], rows - 0.42, rows + 0.42, canvas.INK, lw=1.3)
        unit = "log2 count" if stage == "Before" and observed.data.kind == "counts" else observed.unit
        canvas.describe(
            panel, stage, unit.replace("counts per million", "CPM") if slides is None else "M", ""
        )
        panel.set(ylim=(len(names) - 0.4, -0.6), yticks=[])
        panel.locator_params("x", nbins=4)
    if len(panels) > 1 and observed.data.kind != "counts":
        panels[0].sharex(panels[1])
        panels[0].autoscale(axis="x")
    _name_rows(panels[0], names, named, "Sample" if slides is None else "Slide")
    return figure


def library_sizes(observed: ObservedSamples, ax: Axes | None, named: Sequence[str] = ()) -> Axes:
    """Each sample's total count, and the size that it was scaled by."""
    if observed.library_sizes is None or observed.effective_sizes is None:
        raise InputError(
            "Only counts have library sizes. Name their layer with layer=, or use pl.distributions."
        )
    order = np.argsort(observed.groups.codes, kind="stable")
    rows = np.arange(len(order))
    ax = canvas.axes(ax, SIZE)
    totals = ax.hlines(
        rows, 0, observed.library_sizes[order], _colours(observed)[order], lw=min(9, 120 / len(rows))
    )
    sizes = ax.plot(
        observed.effective_sizes[order], rows, "D", color=canvas.INK, ms=np.clip(90 / len(rows), 1, 4)
    )
    canvas.describe(ax, "Library sizes", "Counts", "")
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
    _name_rows(ax, [observed.names[row] for row in order], named, "Sample")
    canvas.legend_below(ax, [totals, *sizes], ["counted", "normalised"])
    return ax


def mean_variance(observed: ObservedSamples, ax: Axes | None) -> Axes:
    """Each gene's residual spread against its level, on the axes of limma's voom and plotSA."""
    logs = sample_fit.without_gaps(observed.at_spots)
    model = observed.model
    if observed.slides is not None:
        model = np.hstack(
            [model, sample_fit.indicators(pd.factorize(layout.column(observed.obs, "array"))[0])]
        )
    fit = sample_fit.OrdinaryFit.of(logs, model)
    if not fit.df or not logs.size:
        raise InputError("No group has replicates, so there is no variance to show. Choose another groupby=.")
    level, spread = logs.mean(axis=0), (fit.sums / fit.df) ** 0.25
    ax = canvas.axes(ax, SIZE)
    canvas.cloud(ax, level, spread)
    trend = ax.plot(*sample_fit.running_median(level, spread), color=canvas.RED, lw=2)
    canvas.describe(ax, "Mean and variance", f"Mean {observed.unit}", "Square root of the SD")
    ax.set_ylim(bottom=0)
    canvas.legend_below(ax, trend, ["running median"])
    return ax


def _scores(observed: ObservedSamples) -> tuple[pd.DataFrame, Floats, Floats]:
    rows, logs = observed.profiles(observed.at_spots)
    measured = np.isfinite(logs).any(axis=1)
    if measured.sum() < 3:
        raise InputError("Principal components need three samples or more. Use pl.ma to compare two.")
    return observed.obs.iloc[rows[measured]], *sample_fit.principal_components(logs[measured])


def _is_measurement(observed: ObservedSamples, color: str) -> bool:
    if not layout.find_column(observed.obs, color):
        return False
    column = layout.column(observed.obs, color)
    return (is_numeric(column) and column.nunique() > len(canvas.PALETTE)) or color == observed.slope


def _labels(observed: ObservedSamples, obs: pd.DataFrame, color: str) -> pd.Categorical:
    """In the order of the groups where they are those, so that a group has one colour in every figure."""
    labels = layout.labels(obs, color)
    same = set(labels.categories) <= set(observed.groups.categories)
    return labels.set_categories(observed.groups.categories) if same else labels


def _by_level(ax: Axes, scores: Floats, labels: pd.Categorical | None) -> dict[str, Artist]:
    labels = pd.Categorical([""] * len(scores)) if labels is None else labels
    size = np.interp(len(scores), [12, 100, 1000], [7, 5, 3])
    style: dict[str, Any] = {"ls": "none", "ms": size, "mec": "white", "mew": 0.4}
    if labels.isna().any():
        ax.plot(*scores[labels.isna()].T, marker="x", color=canvas.GREY, ls="none", ms=size)
    entries: dict[str, Artist] = {}
    for code, (name, colour) in enumerate(zip(labels.categories, cycle(canvas.LEVELS))):
        if (labels.codes == code).any():
            shape = "os^Dv"[code // len(canvas.LEVELS) % _MOST_SHAPES]
            entries[name] = ax.plot(*scores[labels.codes == code].T, marker=shape, color=colour, **style)[0]
    return entries


def _colours(observed: ObservedSamples) -> Any:
    return np.array(canvas.LEVELS)[observed.groups.codes % len(canvas.LEVELS)]


def _name_rows(ax: Axes, names: list[str], named: Sequence[str], noun: str) -> None:
    """All of a few, or else those of `named` that have room."""
    rows = list(range(len(names)))
    ax.set_ylabel(noun)
    if len(names) > _MOST_NAMED_ROWS:
        rows, wanted = [], set(named)
        for row, name in enumerate(names):
            if name in wanted and (not rows or row - rows[-1] >= len(names) / _MOST_NAMED_ROWS):
                rows.append(row)
        ax.set_ylabel(f"{len(names):,} {noun.lower()}s")
    ax.set_yticks(rows, [canvas.literal(names[row], 16) for row in rows], size="x-small")
    for row, label in zip(rows, ax.get_yticklabels(), strict=True):
        if names[row] in named:
            label.set(color=canvas.RED, weight="bold")
