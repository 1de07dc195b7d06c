"""One comparison's points and lines, on the axes that the marker method's figures share."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from pyquantbio._drawing import canvas
from pyquantbio._methods.markers import comparisons
from pyquantbio.errors import InputError
from pyquantbio.stats.arrays import Floats

A_LABEL = "A, mean log2 intensity"
_MOST_IN_LEGEND = 11


@dataclass(frozen=True)
class Comparison:
    """The row of `cmp` that a figure shows, with its fitted probes."""

    cmp: AnnData
    row: int
    m: Floats
    a: Floats

    @classmethod
    def of(cls, cmp: AnnData, other: str | None) -> "Comparison":
        points = comparisons.points(cmp)
        row = 0 if other is None else comparisons.row_of(cmp, other)
        if not points.fitted[row].any():
            raise InputError(
                f"The comparison with {cmp.obs_names[row]!r} has no usable probe. Choose another."
            )
        return cls(cmp, row, *points.row(row))

    @property
    def other(self) -> str:
        return self.cmp.obs_names[self.row]

    @property
    def title(self) -> str:
        return f"{canvas.literal(group_of(self.cmp), 20)} against {canvas.literal(self.other, 20)}"

    def axes(self, ax: Axes | None, size: canvas.Size = canvas.SIZE) -> Axes:
        ax = canvas.axes(ax, size)
        canvas.describe(ax, self.title, A_LABEL, "M, log2 ratio")
        return ax

    def curves(self, span: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The quantiles, points along A, and each line's height there."""
        lines, span = comparisons.lines(self.cmp), self.a if span is None else span
        along = np.linspace(span.min(), span.max(), 60)
        return lines.quantiles, along, lines.at(self.row, along)


def group_of(cmp: AnnData) -> str:
    """The group of interest."""
    return str(cmp.obs["group"].iloc[0]) if "group" in cmp.obs else "group"


def percent(quantile: float) -> str:
    return f"{100 * quantile:g}%"


def quantile_colour(quantile: float) -> ColorType:
    """Blue below the median and red above, darker towards the tails."""
    if np.isclose(quantile, 0.5):
        return canvas.INK
    depth = np.interp(np.log(min(quantile, 1 - quantile)), np.log([0.01, 0.5]), [0.98, 0.35])
    return colormaps["Blues" if quantile < 0.5 else "Oranges"](depth)


def quantile_legend(ax: Axes, handles: list[Artist], quantiles: Floats) -> None:
    """Highest first, as the lines lie."""
    shown = np.unique(np.linspace(0, len(handles) - 1, _MOST_IN_LEGEND).round().astype(int))[::-1].tolist()
    labels = [percent(quantiles[index]) for index in shown]
    canvas.legend(ax, [handles[index] for index in shown], labels, title="Quantile", title_fontsize="small")
