"""What the figures share: axes, colours, and labels that stay text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, offset_copy
from numpy.typing import ArrayLike

from pyquantbio.errors import InputError

# Okabe and Ito's colours, which every common kind of colour blindness tells apart.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, SOFT, GREY, RULE = "#22303c", "#66717d", "#9aa5b1", "#e4e8ec"
PALETTE = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, "#f0e442")
LEVELS = PALETTE[:7]  # those that show as small points on white
DIVERGING = "RdBu_r"

Size = tuple[float, float]
SIZE: Size = (5.6, 4.0)

_detached = ContextVar("detached", default=False)


@contextmanager
def detached() -> Iterator[None]:
    """Make new figures without pyplot, which then neither picks a backend nor keeps them open."""
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


def axes(ax: Axes | None, size: Size = SIZE) -> Axes:
    """The user's axes, or those of a new pyplot figure, without the frame's top and right."""
    if ax is None and _detached.get():
        ax = Figure(figsize=size, layout="constrained").add_subplot()
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def panels(ax: Axes | None, rows: int, columns: int, size: Size, **grid: Any) -> tuple[Figure, Any]:
    """A figure, and a grid of axes that takes the place of `ax`."""
    ax = axes(ax, size)
    place, parent = ax.get_subplotspec(), ax.figure
    if place is None:
        raise InputError("This figure has several panels, so ax= must be a subplot, as from plt.subplots().")
    ax.remove()
    places = place.subgridspec(rows, columns, **grid)
    made = [[axes(parent.add_subplot(places[row, at])) for at in range(columns)] for row in range(rows)]
    return parent.figure, np.array(made)


def literal(name: object, most: int = 32) -> str:
    """A user's name on one line, cut to `most` characters, and never read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if len(text) > most:
        # A description says most at its start, but names in a series often differ only at the end.
        tail = 0 if text.count(" ") > 1 and not text[-1].isdigit() else most // 3
        text = f"{text[: most - tail - 1].rstrip()}…{text[len(text) - tail :]}"
    return text.replace("$", r"\$")


def describe(ax: Axes, title: str, x: str, y: str) -> None:
    """Set the title and the axis labels."""
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=x, ylabel=y)


def legend(owner: Axes | Figure, handles: Sequence[Artist], labels: Iterable[str], **options: Any) -> Legend:
    """A legend to the right of the data, unless `options` place it."""
    if "loc" not in options:
        options |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # matplotlib drops labels that start with an underscore, so the texts are set afterwards.
    made = owner.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)
    return made


def legend_below(ax: Axes, handles: Sequence[Artist], labels: Iterable[str], columns: int = 3) -> Legend:
    """A legend under the axis label, which leaves the data the whole width."""
    below = offset_copy(ax.transAxes, ax.figure.figure, y=-32, units="points")
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    return legend(ax, handles, labels, ncols=columns, columnspacing=1.2, handletextpad=0.5, **place)


def cloud(ax: Axes, x: ArrayLike, y: ArrayLike, colour: str = GREY) -> Artist:
    """Dense points, rasterised, and smaller and fainter the more there are."""
    crowd = np.log10(max(np.size(x), 1))
    size, alpha = np.interp(crowd, [2, 4, 5.5], [4.5, 2.4, 1.2]), np.interp(crowd, [2, 4], [0.9, 0.5])
    return ax.plot(x, y, "o", color=colour, ms=size, mew=0, alpha=alpha, rasterized=True)[0]


def highlight(ax: Axes, x: ArrayLike, y: ArrayLike, colour: str, shape: str = "o") -> Artist:
    """Points that stand out from the cloud."""
    crowded = np.size(x) > 500
    size, edge = (3, 0) if crowded else (5, 0.4)
    return ax.plot(x, y, shape, color=colour, ms=size, mec="white", mew=edge, rasterized=crowded, zorder=3)[0]


def name_points(ax: Axes, x: ArrayLike, y: ArrayLike, names: Sequence[str]) -> None:
    """Name points in a column beside the axes, where no name can cover another, or any data."""
    x, y = np.asarray(x), np.asarray(y)
    step = min(0.065, 0.95 / max(len(names), 1))
    leader = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (0, 0.5), "shrinkA": 1, "shrinkB": 2}
    for rank, point in enumerate(np.argsort(-y, kind="stable")):
        name, at, beside = literal(names[point], 22), (x[point], y[point]), (1.02, 0.97 - step * rank)
        ax.annotate(name, at, beside, "data", "axes fraction", leader, va="center", size="small")


def name_nearby(ax: Axes, points: ArrayLike, names: Iterable[str], others: ArrayLike) -> None:
    """Name each point on a side where the name covers no other name or point. The first have first choice."""
    ax.autoscale_view()
    in_axes = ax.transLimits.transform
    # Sizes are shares of the axes, for small type in a figure of about four inches.
    taken = [Bbox.from_bounds(x - 0.012, y - 0.015, 0.024, 0.03) for x, y in in_axes(others)]
    for point, name in zip(np.asarray(points), names, strict=True):
        (x, y), text = in_axes(point), literal(name, 16)
        width, height = 0.023 * len(text), 0.07
        sides = [
            (0.025, -height / 2),
            (-0.025 - width, -height / 2),
            (-width / 2, 0.025),
            (-width / 2, -0.025 - height),
        ]
        for box in (Bbox.from_bounds(x + dx, y + dy, width, height) for dx, dy in sides):
            if min(box.min) > 0 and max(box.max) < 1.02 and not box.count_overlaps(taken):
                align = "left" if box.x0 > x else "right" if box.x1 < x else "center"
                at = {"left": box.x0, "right": box.x1, "center": x}[align], box.intervaly.mean()
                ax.text(*at, text, transform=ax.transAxes, ha=align, va="center", size="x-small", color=SOFT)
                taken.append(box)
                break


def name_ticks(ax: Axes, axis: str, names: Iterable[object], most: int = 24) -> None:
    """A tick for each name, at 0, 1, 2 and so on. Along x, names that might touch are turned."""
    labels = [literal(name, most) for name in names]
    if axis == "y":
        ax.set_yticks(range(len(labels)), labels, size="small")
    else:
        turned = len(labels) * max(map(len, labels), default=0) > 36
        ax.set_xticks(range(len(labels)), labels, size="small", rotation=90 * turned)


def heat(ax: Axes, table: ArrayLike, limit: float, label: str, square: bool = False) -> None:
    """A table in colours from -`limit` to `limit`, grey where missing, with its scale on the right."""
    colour_scale(ax, ax.imshow(table, interpolation="none"), limit, label)
    ax.set_aspect("equal" if square else "auto")


def colour_scale(ax: Axes, drawn: ScalarMappable, limit: float, label: str) -> None:
    """Colour what was `drawn` as `heat` does."""
    drawn.set_cmap(colormaps[DIVERGING].with_extremes(bad="#b8bec5"))
    drawn.set_clim(-limit, limit)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    bar = ax.figure.colorbar(drawn, ax=ax, label=label, shrink=0.6, aspect=18, pad=0.03)
    bar.outline.set_visible(False)


def robust_limit(values: ArrayLike) -> float:
    """A colour limit that a few extreme values do not set."""
    sizes = np.abs(values)[np.isfinite(values)]
    return float(np.quantile(sizes, 0.98) or 1) if sizes.size else 1.0


def check_count(name: str, count: object, fewest: int, most: int) -> None:
    """Refuse an option that asks for more items than a figure can label."""
    if not isinstance(count, int | np.integer) or not fewest <= count <= most:
        raise InputError(f"{name} must be a whole number from {fewest} to {most}, not {count!r}.")
